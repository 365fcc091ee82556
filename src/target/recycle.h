/*
 * recycle.h
 *		Adding a column to a target that has used up its column numbers.
 */
#ifndef TARGET_RECYCLE_H
#define TARGET_RECYCLE_H

#include "catalog/table.h"

/*
 * Whether adding this many columns would run out of column numbers, and a dropped column's number
 * can be reused.
 */
extern bool recycle_is_needed(Oid target, int new_columns);

/*
 * Locks readers out, and returns the actions of ALTER TABLE that stand for ADD COLUMN.  They
 * rewrite the target, and must be run before it is read.  `fill` is SQL for the existing rows.
 */
extern char *recycle_column(const TableRecord *table, const char *name, const char *type,
							const char *fill);

#endif
