/*
 * contents.h
 *		Statements on all the rows that a table has in its target.
 */
#ifndef TARGET_CONTENTS_H
#define TARGET_CONTENTS_H

#include "shape/shape.h"

/* Whether two rows that meet a condition agree in the `key` among these columns, or in all. */
extern bool target_has_repeated_key(const TableRecord *table, List *names, const bool *key,
									const char *condition);

extern bool target_has_rows(const TableRecord *table);

/* Whether any of the table's rows has a value in a column of the target. */
extern bool target_has_values(const TableRecord *table, const char *name);

/* Raises if deleting the rows would lose what the user has put in columns of their own. */
extern void target_check_own_columns(const TableRecord *table);

/* The second deletes only the rows "t" that meet a condition. */
extern void target_delete_rows(const TableRecord *table);
extern void target_delete_rows_where(const TableRecord *table, const char *condition);

/*
 * Raises an error if two rows of a mirror have the same key.  That can happen if the user named the
 * key, or if we altered a value in it.
 */
extern void target_check_key(const Shape *shape);

#endif
