/*
 * alter.h
 *		Bringing a target from one definition to another.
 *
 * These change the record and leave saving it to the caller.  They never cascade: an object of the
 * user's that is in the way makes them raise.
 */
#ifndef TARGET_ALTER_H
#define TARGET_ALTER_H

#include "target/shape.h"

/*
 * Follows a change that keeps every value.  `origins` gives each new column's old number, or -1,
 * and then `fills` gives the constant that existing rows get, with no data for NULL.
 */
extern void target_alter(TableRecord *table, SchemaTable *definition, const int *origins,
						 const Bytes *fills);

/* Why a shaped target cannot follow such a change in place, or NULL if it can. */
extern const char *target_alter_obstacle(TableRecord *table, SchemaTable *definition,
										 const int *origins, const Bytes *fills);

/*
 * Makes the target hold just the rows of another relation, whose `columns` are those that the
 * options make of `definition`.  Rows that are the same stay untouched, and readers see all of it
 * or none.  A target that keeps the past needs a staging table, and records the differences.
 */
extern void target_replace_rows(TableRecord *table, SchemaTable *definition, Oid relation,
								List *columns, const Stamp *stamp);

/* Whether the target has a NULL in a source column, or cannot tell. */
extern bool target_has_nulls(const TableRecord *table, int column);

extern void target_delete_rows(const TableRecord *table);

/* Copies a target's rows into a new staging table. */
extern Oid target_stage_rows(const Mapping *mapping);

/* Raises if a key occurs twice in the mapping's relation. */
extern void target_check_key(const Mapping *mapping);

#endif
