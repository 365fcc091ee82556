/*
 * contents.h
 *		Statements on all the rows that a table has in its target.
 */
#ifndef TARGET_CONTENTS_H
#define TARGET_CONTENTS_H

#include "target/shape.h"

/* Whether two rows that meet a condition agree in the `key` among these columns, or in all. */
extern bool target_has_repeated_key(Oid relation, List *names, const bool *key,
									const char *condition);

/* The FROM item that gives some columns of a relation as "c". */
extern char *target_rows_sql(const Mapping *mapping, Oid relation, List *columns);

/*
 * Adds the rows of another relation.  If they can be `paired` with the target's by key, those that
 * it lacks are deleted, and the others are updated if they differ or the target `gains_columns`.
 */
extern void target_merge_rows(const Shape *shape, Oid relation, List *columns, bool paired,
							  bool gains_columns);

/* Whether the target has a NULL in a source column, or cannot tell. */
extern bool target_has_nulls(const TableRecord *table, int column);

/* Raises if deleting the rows would lose what the user has put in columns of their own. */
extern void target_check_own_columns(const TableRecord *table);

extern void target_delete_rows(const TableRecord *table);

/* Copies a target's rows into a new staging table. */
extern Oid target_stage_rows(const Mapping *mapping);

/* Raises if a key occurs twice in the mapping's relation. */
extern void target_check_key(const Mapping *mapping);

#endif
