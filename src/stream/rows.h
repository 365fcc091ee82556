/*
 * rows.h
 *		Row events, and the changes that cascades derive from them, to a table's batch.
 */
#ifndef STREAM_ROWS_H
#define STREAM_ROWS_H

#include "stream/applier.h"

/* Returns the number of changes. */
extern int64 rows_apply(Applier *applier, Table *table, TableLayout *layout, uint8 type,
						Bytes body);

/*
 * `old` has at least the key.  Columns that `new` lacks keep their values, unless there is an
 * `image`, which then has them all.  Both carry cascades further.
 */
extern void rows_update(Applier *applier, TableWork *work, Row *old, Row *new,
						const RowImage *image, Expectation expectation);
extern void rows_delete(Applier *applier, TableWork *work, Row *old, Expectation expectation);

/* Gives a row whatever it lacks from the target.  False if the target does not have it. */
extern bool rows_complete_from_target(Applier *applier, TableWork *work, Row *row);

#endif
