/*
 * hint.h
 *		Hints for a name that may have been mistyped.  They are for use in ereport().
 */
#ifndef REPORT_HINT_H
#define REPORT_HINT_H

#include "nodes/pg_list.h"

#include "schema/table.h"

/* Adds a hint with the nearest of some names, or else `otherwise`. */
extern int errhint_nearest(const char *name, List *candidates, const char *otherwise);

/* The same, among a table's columns.  If it has the column, the hint is `otherwise`. */
extern int errhint_nearest_column(const char *name, const SchemaTable *definition,
								  const char *otherwise);

#endif
