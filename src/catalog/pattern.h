/*
 * pattern.h
 *		The patterns of add_tables(), which also take in tables that are created later.
 */
#ifndef CATALOG_PATTERN_H
#define CATALOG_PATTERN_H

#include "catalog/table.h"

typedef struct PatternRecord
{
	int source_id;
	const char *database;
	bool many_databases; /* `database` is a pattern too */
	const char *pattern; /* as for LIKE, without regard to case */
	List *exclude;		 /* patterns too; with many_databases, may be "database.table" */
	const char *target_schema;
	Oid owner;
	TableOptions options;
	Oid author;
	LogPoint added_at;
} PatternRecord;

/* Inserts a pattern, or replaces the one with the same texts.  Returns whether anything changed. */
extern bool pattern_save(const PatternRecord *pattern);

/* Newest first. */
extern List *pattern_load_all(int source_id);

/* LIKE, without regard to case. */
extern bool name_is_like(const char *name, const char *pattern);

extern bool pattern_matches_database(const PatternRecord *pattern, const char *database);
extern bool pattern_matches(const PatternRecord *pattern, const char *database, const char *name);

/* A pending table, not yet in the catalog, with the pattern's settings. */
extern TableRecord *pattern_make_table(const PatternRecord *pattern, const char *database,
									   const char *name);

/* Turns a user's text into a LIKE pattern, with "*" standing for "%".  Raises if it is invalid. */
extern char *pattern_from_text(const char *text);

/*
 * Join two patterns into "qualifier.name", and split such a text at its last unescaped dot.
 * Without a dot, *qualifier is NULL.
 */
extern char *pattern_join(const char *qualifier, const char *name);
extern char *pattern_split(const char *text, char **qualifier);

/* The pattern that matches only this name. */
extern char *pattern_for_name(const char *name);

/* Keeps a removed table from coming back when MySQL next creates or swaps it. */
extern void pattern_exclude_table(const TableRecord *table);

/* Whether the user has removed a table, or has named it in the "exclude" of any pattern. */
extern bool pattern_table_is_excluded(int source_id, const char *database, const char *name);

#endif
