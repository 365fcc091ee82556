/*
 * collation.h
 *		Which strings MySQL may take for equal.
 */
#ifndef BASE_COLLATION_H
#define BASE_COLLATION_H

#include "lib/stringinfo.h"

/* Whether strings are equal under the named collation only when their bytes are. */
extern bool collation_is_bytewise(const char *collation);

/* Whether a collation of text ignores trailing spaces. */
extern bool collation_pads(const char *collation);

/*
 * Appends the "coarse key" of a text, which is UTF-8 without NULs.  Strings that are equal under
 * any of the collations listed below have the same key.  Unequal strings may share a key too, so
 * MySQL must confirm a match.  The key depends on neither the locale nor the version of Postgres,
 * and so may be indexed.
 *
 * The collations covered are _bin, general_ci, unicode_ci, unicode_520_ci, 0900 and uca1400, with
 * their German, Swedish and Turkish forms, in Unicode and latin1.  There are two exceptions, where
 * equal strings get different keys because no key could satisfy all collations at once: a
 * supplementary character that equals an ordinary character (mathematical letters under 0900), and
 * a lone iota subscript that equals the letter iota.
 *
 * Working memory is left in the current context.
 */
extern void collation_fold(const char *utf8, size_t length, StringInfo out);

#endif
