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
 * Appends a coarse key, itself UTF-8 without NULs, on which strings agree if they are equal under
 * any usual collation.  Unequal strings may agree too, so MySQL must confirm a match.  The key
 * depends on neither the locale nor the version of Postgres, and so may be indexed.
 *
 * The usual collations are _bin, general_ci, unicode_ci, unicode_520_ci, 0900 and uca1400, with
 * their German, Swedish and Turkish forms, in Unicode and latin1.  Two equalities cannot be kept
 * along with the rest: of a supplementary character with an ordinary one (mathematical letters
 * under 0900), and of a lone iota subscript with the letter.
 *
 * Working memory is left in the current context.
 */
extern void collation_fold(const char *utf8, size_t length, StringInfo out);

#endif
