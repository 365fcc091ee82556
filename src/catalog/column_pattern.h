/*
 * column_pattern.h
 *		The entries of exclude_columns that have a wildcard or name a table.
 */
#ifndef CATALOG_COLUMN_PATTERN_H
#define CATALOG_COLUMN_PATTERN_H

#include "catalog/options.h"

/* Moves the entries with a wildcard or a dot from exclude_columns to exclude_patterns. */
extern TableOptions column_patterns_separate(const TableOptions *given);

/* Whether `qualifier`, the part of an entry before its last dot, matches this table. */
extern bool column_pattern_names_table(const char *qualifier, const char *database,
									   const char *name);

/* Adds to own_patterns the column part of each entry in `rules` that names this table. */
extern TableOptions column_patterns_bind(const TableOptions *options, const TableOptions *rules,
										 const char *database, const char *name);

/* All patterns that the names of the table's columns are matched against. */
extern List *column_patterns_in_force(const TableOptions *options);

extern bool column_patterns_match(const TableOptions *options, const char *column);

#endif
