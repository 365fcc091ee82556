/*
 * translate.h
 *		Translates the expressions in a MySQL table's definition into SQL for Postgres.
 *
 * Each function returns NULL unless its translation gives MySQL's value for every row that MySQL
 * accepts.
 */
#ifndef MIGRATE_TRANSLATE_H
#define MIGRATE_TRANSLATE_H

#include "migrate/plan.h"

extern const char *translate_condition(const PlannedTable *table, const char *text);

/* A generated column's expression; with `as_stored`, rounded as the column rounds it. */
extern const char *translate_generated(const PlannedTable *table, int column, bool as_stored);

/* A part of a functional index. */
extern const char *translate_index_part(const PlannedTable *table, const char *text);

/* A value to assign to a column.  A default in Postgres can name no column. */
extern const char *translate_default(const PlannedTable *table, int column, const char *text);

#endif
