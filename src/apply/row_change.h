/*
 * row_change.h
 *		One row's change, to its table's batch or to the list of suspects.
 */
#ifndef APPLY_ROW_CHANGE_H
#define APPLY_ROW_CHANGE_H

#include "apply/work.h"

/*
 * Applies the change of one row, but not its cascades.  `old` is NULL for an insert, and otherwise
 * has at least the key.  `new` is NULL for a delete.  If `image` is given, it holds the whole new
 * row, undecoded.  Otherwise the columns that `new` lacks keep their values.
 */
extern void row_change(Applier *applier, TableWork *work, Row *old, Row *new, const RowImage *image,
					   Expectation expectation);

/*
 * Fills in a row's missing columns from the target.  If that fails, sets work->obstacle (see
 * suspect.c).  Returns whether the change is still free of obstacles.
 */
extern bool row_require(Applier *applier, TableWork *work, Row *row);

static inline bool
work_has_cascades(const Applier *applier, const TableWork *work)
{
	return work->table->children != NIL && applier->derives_cascades;
}

#endif
