/*
 * alter.h
 *		Bringing a target from one definition to another.
 *
 * These change the record and leave saving it to the caller.  They never cascade: an object of the
 * user's that is in the way makes them raise.
 */
#ifndef TARGET_ALTER_H
#define TARGET_ALTER_H

#include "target/contents.h"

/*
 * Follows a change that keeps every value.  `sources` gives each new column's old number, or -1,
 * and then `fills` gives the constant that existing rows get, with no data for NULL.
 */
extern void target_alter(TableRecord *table, SchemaTable *definition, const int *sources,
						 const Bytes *fills);

/* Why a shaped target cannot follow such a change in place, or NULL if it can. */
extern const char *target_alter_obstacle(TableRecord *table, SchemaTable *definition,
										 const int *sources, const Bytes *fills);

/*
 * Makes the target hold just the rows of another relation, whose `columns` are those that the
 * options make of `definition`.  Rows that are the same stay untouched, and readers see all of it
 * or none.  A target that keeps the past needs a staging table, and records the differences.
 */
extern void target_replace_rows(TableRecord *table, SchemaTable *definition, Oid relation,
								List *columns, const Stamp *stamp);

#endif
