/*
 * charset.h
 *		MySQL's character sets and collations.
 */
#ifndef BASE_CHARSET_H
#define BASE_CHARSET_H

#include "lib/stringinfo.h"

typedef struct Charset Charset;

/* By lower-case name, "utf8" included; NULL if unknown. */
extern const Charset *charset_find(const char *name);
extern int charset_max_char_size(const Charset *charset);

/* The size of the character at `bytes`, at least 1; a lexer must not look inside one. */
extern int charset_char_size(const Charset *charset, const char *bytes, size_t available);

/* Whether the bytes are their own conversion to UTF-8, and hold no NUL.  This is cheap. */
extern bool charset_is_clean_utf8(const Charset *charset, const char *bytes, size_t length);

/*
 * Appends the text as UTF-8, just as MySQL converts it.  NULs stay.  Invalid bytes become U+FFFD,
 * and make the result false.
 */
extern bool charset_to_utf8(const Charset *charset, const char *bytes, size_t length,
							StringInfo out);

extern bool charset_is_unicode(const Charset *charset);

/*
 * Appends the bytes that charset_to_utf8() makes this text of.  False if there are none, or if
 * several would do.  Not for Unicode's own character sets.
 */
extern bool charset_from_utf8(const Charset *charset, const char *text, StringInfo out);

#endif
