/*
 * mend.h
 *		Describing differences, and putting them right.
 */
#ifndef COPY_MEND_H
#define COPY_MEND_H

#include "catalog/table.h"
#include "copy/differences.h"
#include "feed/outlet.h"

/* Returns a JSON array that names the keys and columns of the first few differences. */
extern char *mend_describe(Sides *sides, Differences *differences);

/*
 * Writes MySQL's rows to the target, wherever both sides are still as the comparison found them.
 * No other process may apply changes to the target meanwhile.  Returns how many rows it inserted,
 * updated and deleted.  If `stamp` is NULL, they count as ordinary changes made now.
 */
extern TableCounts mend_target(Sides *sides, Differences *differences, const Stamp *stamp,
							   WriteCare care);

/*
 * `foreign_key` belongs to a child, and refers to the table that is being mended.  Mending a row by
 * deleting it always sets sides->may_have_cascaded.  After this call, so does updating a column
 * that the key refers to, if the key has an ON UPDATE action.
 */
extern void mend_watch_child(Sides *sides, const SchemaForeignKey *foreign_key);

/* For a caller that has MySQL's rows at hand. */
typedef struct Mender Mender;

extern Mender *mend_begin(Sides *sides, const Stamp *stamp, WriteCare care);

/*
 * Like mend_begin(), for an empty target.  No key is looked up, so the caller must call
 * target_check_key() afterwards.
 */
extern Mender *mend_begin_filling(Sides *sides, const Stamp *stamp);

/*
 * These take rows in the target's form.  `old` is NULL if the target lacks the row, and `new` is
 * NULL if MySQL lacks it.
 */
extern void mend_change(Mender *mender, Row *old, Row *new);
extern void mend_resend(Mender *mender, const Row *row); /* only to the feed */
extern void mend_flush(Mender *mender);

/*
 * Makes the target have a row as MySQL has it, or, if `present` is false, not have that row.  The
 * table must have a key.
 */
extern void mend_row(Mender *mender, Row *source, bool present);
extern TableCounts mend_end(Mender *mender);

#endif
