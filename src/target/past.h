/*
 * past.h
 *		Altering a target that keeps the past, so that the past stays true.
 */
#ifndef TARGET_PAST_H
#define TARGET_PAST_H

#include "target/dropped.h"
#include "target/reshape.h"

/*
 * To be called before target_alter(), with the same arguments.  Removes from the present rows the
 * values that the new types cannot hold, and returns the new numbers of the columns that lost any.
 * Those rows must then be mended.
 */
extern Bitmapset *past_retire_misfits(TableRecord *table, SchemaTable *definition,
									  const int *sources, const ColumnFills *fills,
									  const Stamp *stamp);

/* target_alter() for a target in any mode.  A history also notes the time of the change. */
extern void past_alter(TableRecord *table, SchemaTable *definition, const int *sources,
					   const ColumnFills *fills, const Stamp *stamp);

/* A DroppedColumn for each column of the target that MySQL is known to have had. */
extern List *past_list_columns(Oid target);

/* Whether the option "exclude_columns" names or matches a column that is no longer written. */
extern bool past_is_excluded(const TableOptions *options, const DroppedColumn *column);

/* Whether options that replace `before` hide a column that is no longer written. */
extern bool past_hides_dropped(const TableOptions *options, const TableOptions *before,
							   const DroppedColumn *column);

#endif
