/*
 * alter.h
 *		Bringing a target from one definition to another.
 *
 * These functions change the record, and leave saving it to the caller.  They never use CASCADE:
 * they raise an error if an object of the user's is in the way.
 */
#ifndef TARGET_ALTER_H
#define TARGET_ALTER_H

#include "target/contents.h"
#include "target/reshape.h"

/*
 * `sources` gives each new column's old number, or -1.  If the change is not exact, the table must
 * have a load or a mend that will correct its rows.
 */
extern void target_alter(TableRecord *table, SchemaTable *definition, const int *sources,
						 const ColumnFills *fills);

/* Why a shaped target cannot follow a change exactly, or NULL if it can. */
extern const char *target_alter_obstacle(TableRecord *table, SchemaTable *definition,
										 const int *sources, const ColumnFills *fills);

/*
 * Whether, after a change, each of the target's rows can be paired with MySQL's by its key, and be
 * mended.  If not, the rows have to be replaced.
 */
extern bool target_rows_can_be_paired(TableRecord *table, SchemaTable *definition,
									  const int *sources, const ColumnFills *fills);

/* Whether, after a change, a mirror's rows may have values that a mask is to replace. */
extern bool target_keeps_originals(TableRecord *table, SchemaTable *definition, const int *sources,
								   const ColumnFills *fills);

/* Does what had to wait until all rows were right: names pending columns, and sets NOT NULL. */
extern void target_settle(TableRecord *table);

/* The `sources` and `fills` for target_alter(), if no statement tells how the table changed. */
extern int *target_sources_by_names(const SchemaTable *old, const SchemaTable *new,
									ColumnFills *fills);

#endif
