/*
 * rows.h
 *		Row events, and the changes that cascades derive from them, to a table's batch.
 */
#ifndef STREAM_ROWS_H
#define STREAM_ROWS_H

#include "stream/applier.h"

/* Replaying a whole row does no harm where a remote target has it already; replaying these would.
 */
#define NOT_REPLAYABLE "a change that cannot be applied twice may already be in the target"

/* Returns the number of changes. */
extern int64 rows_apply(Applier *applier, Table *table, TableLayout *layout, uint8 type,
						Bytes body);

/*
 * `old` is NULL for an insert, and otherwise has at least the key.  `new` is NULL for a delete.
 * Columns that it lacks keep their values, unless there is an `image`, which then has them all.
 * Carries cascades further.
 */
extern void rows_change(Applier *applier, TableWork *work, Row *old, Row *new,
						const RowImage *image, Expectation expectation);

/* Sets the obstacle for a change that needs a row which the target cannot give. */
extern void rows_note_missing(Applier *applier, TableWork *work);

/* Gives a row whatever it lacks from the target.  False if the target does not have it. */
extern bool rows_complete_from_target(Applier *applier, TableWork *work, Row *row);

#endif
