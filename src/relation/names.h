/*
 * names.h
 *		The Postgres names of MySQL's databases, tables and columns.
 */
#ifndef RELATION_NAMES_H
#define RELATION_NAMES_H

#include "catalog/table.h"

/* A name from MySQL in the letter case that the options ask for.  `options` may be NULL. */
extern char *names_spell(const TableOptions *options, const char *name);

/* The schema that a table's target belongs in. */
extern char *names_schema(const TableRecord *table);

/* The name that the target has if nothing is in the way. */
extern char *names_table(const TableRecord *table);

/*
 * Returns `plain_name`, or the first variant of it that no other relation or type of the schema
 * has.
 */
extern char *names_free_table(const TableRecord *table, Oid schema, const char *plain_name);

/* Whether a list of C strings has exactly this name.  The list may contain NULLs. */
extern bool names_include(List *names, const char *name);

/* A name for a column that is not among `taken`. */
extern char *names_column(const TableOptions *options, const char *source_name, List *taken);

/*
 * Like names_column(), but if the relation has the column only in another letter case, returns the
 * relation's spelling.
 */
extern char *names_existing_column(const TableRecord *table, Oid relation, const char *source_name,
								   List *taken);

#endif
