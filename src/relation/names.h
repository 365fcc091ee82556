/*
 * names.h
 *		The Postgres names of MySQL's databases, tables and columns.
 */
#ifndef RELATION_NAMES_H
#define RELATION_NAMES_H

#include "catalog/table.h"

/* The schema that a table's target belongs in. */
extern char *names_schema(const TableRecord *table);

/* The name that the target has if nothing is in the way. */
extern char *names_table(const TableRecord *table);

/* That name, or the first variant of it that no other relation or type of the schema has. */
extern char *names_free_table(const TableRecord *table, Oid schema, const char *plain_name);

/* A name for a column that is not among `taken`. */
extern char *names_column(const char *source_name, List *taken);

#endif
