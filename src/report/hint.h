/*
 * hint.h
 *		Hints for a name that may have been mistyped.  The errhint functions are for ereport().
 */
#ifndef REPORT_HINT_H
#define REPORT_HINT_H

#include "nodes/pg_list.h"

#include "schema/table.h"

/* Adds a hint with the nearest of some names, or else `otherwise`. */
extern int errhint_nearest(const char *name, List *candidates, const char *otherwise);

/* The same, among a table's columns.  If the name is one of them, the hint is `otherwise`. */
extern int errhint_nearest_column(const char *name, const SchemaTable *definition,
								  const char *otherwise);

/*
 * Whether two names differ by at most one typing error: a character that is wrong, missing or
 * extra, or two neighbours that have traded places.  Case and underscores are ignored.
 */
extern bool names_are_near_miss(const char *a, const char *b);

#endif
