/*
 * columns.h
 *		The columns that the options poll_column and deleted_column name.
 */
#ifndef POLL_COLUMNS_H
#define POLL_COLUMNS_H

#include "catalog/table.h"

/* Raises if the options are given for a source that reads the log. */
extern void poll_check_method(int source_id, const TableOptions *options);

/*
 * Like poll_check_method(), but also raises an error if a column that the `given` options name is
 * unsuitable.  A missing column is an error only if `strict` is set.
 */
extern void poll_check_columns(const TableRecord *table, const TableOptions *given,
							   const SchemaTable *definition, bool strict);

/* The names that the two options give. */
extern List *poll_column_names(const TableOptions *options);

/* The number of the poll column, or -1 if the table has none. */
extern int poll_column_number(const TableRecord *table);

/* MySQL's condition for the rows that are not marked as deleted, or NULL if there is no mark. */
extern char *poll_presence_sql(const TableRecord *table, const SchemaTable *definition);

#endif
