/*
 * row_change.h
 *		One row's change, to its table's batch or to the list of suspects.
 */
#ifndef APPLY_ROW_CHANGE_H
#define APPLY_ROW_CHANGE_H

#include "apply/work.h"

/*
 * `old` is NULL for an insert, and otherwise has at least the key.  `new` is NULL for a delete.
 * Columns that it lacks keep their values, unless there is an `image`, which then has them all.
 */
extern void row_change(Applier *applier, TableWork *work, Row *old, Row *new, const RowImage *image,
					   Expectation expectation);

/* Completes a row from the target, or else sets an obstacle and gives false. */
extern bool row_require(Applier *applier, TableWork *work, Row *row);

static inline bool
work_has_cascades(const Applier *applier, const TableWork *work)
{
	return work->table->children != NIL && applier->derives_cascades;
}

#endif
