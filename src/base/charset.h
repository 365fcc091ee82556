/*
 * charset.h
 *		MySQL's character sets and collations.
 */
#ifndef BASE_CHARSET_H
#define BASE_CHARSET_H

#include "lib/stringinfo.h"

typedef struct Charset Charset;

/* Finds a character set by its lower-case name, or returns NULL.  "utf8" means utf8mb3. */
extern const Charset *charset_find(const char *name);
extern int charset_max_char_size(const Charset *charset);

/*
 * Returns the size of the character at `bytes`, which is at least 1.  A lexer must step over whole
 * characters, because a trailing byte can look like a quote or a backslash.
 */
extern int charset_char_size(const Charset *charset, const char *bytes, size_t available);

/* A cheap test of whether the bytes can be used as UTF-8 without conversion, and hold no NUL. */
extern bool charset_is_clean_utf8(const Charset *charset, const char *bytes, size_t length);

/*
 * Appends the text as UTF-8, just as MySQL converts it.  NULs stay.  Invalid bytes become U+FFFD,
 * and make the result false.
 */
extern bool charset_to_utf8(const Charset *charset, const char *bytes, size_t length,
							StringInfo out);

extern bool charset_is_unicode(const Charset *charset);

/*
 * The inverse of charset_to_utf8(): appends the bytes that convert to the given UTF-8 text.
 * Returns false if no byte string converts to it, or if several do.  Must not be used if
 * charset_is_unicode() is true.
 */
extern bool charset_from_utf8(const Charset *charset, const char *text, StringInfo out);

/*
 * Returns the bytes that a UTF-8 text takes in the character set.  That may be overestimated if
 * charset_from_utf8() fails for the text.
 */
extern size_t charset_size_of_text(const Charset *charset, const char *text);

#endif
