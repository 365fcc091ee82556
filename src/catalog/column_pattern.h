/*
 * column_pattern.h
 *		The entries of exclude_columns that are more than the name of a column.
 */
#ifndef CATALOG_COLUMN_PATTERN_H
#define CATALOG_COLUMN_PATTERN_H

#include "catalog/options.h"

/* Moves such entries of a caller's exclude_columns to exclude_patterns. */
extern TableOptions column_patterns_separate(const TableOptions *given);

/* Whether the part of an entry before its last dot stands for this table. */
extern bool column_pattern_names_table(const char *qualifier, const char *database,
									   const char *name);

/* The options, with the "table.column" entries of `rules` that name this table put into force. */
extern TableOptions column_patterns_bind(const TableOptions *options, const TableOptions *rules,
										 const char *database, const char *name);

/* The patterns for a column's name alone that are in force. */
extern List *column_patterns_in_force(const TableOptions *options);

extern bool column_patterns_match(const TableOptions *options, const char *column);

#endif
