/*
 * mend.h
 *		Describing differences, and putting them right.
 */
#ifndef VERIFY_MEND_H
#define VERIFY_MEND_H

#include "catalog/table.h"
#include "verify/differences.h"

/* A JSON array that names the keys and columns of the first few. */
extern char *mend_describe(Sides *sides, Differences *differences);

/*
 * Writes MySQL's rows to the target, wherever both sides are still as they were found.  No one else
 * may be applying changes meanwhile.  Returns how many rows it inserted, updated and deleted.
 */
extern TableCounts mend_target(Sides *sides, Differences *differences, WriteCare care);

/* For a caller that has MySQL's rows at hand.  The table must have a key. */
typedef struct Mender Mender;

extern Mender *mend_begin(Sides *sides, WriteCare care);

/* Makes the target agree with a row as MySQL has it, or unless `present`, lack it. */
extern void mend_row(Mender *mender, Row *source, bool present);
extern TableCounts mend_end(Mender *mender);

#endif
