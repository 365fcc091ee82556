/*
 * enrol.h
 *		Tables joining and leaving a source, and their targets' names keeping up.
 */
#ifndef SOURCE_ENROL_H
#define SOURCE_ENROL_H

#include "catalog/pattern.h"
#include "source/registry.h"

/* The newest pattern that takes in a name, or NULL. */
extern const PatternRecord *enrol_find_pattern(Registry *registry, const char *database,
											   const char *name);

/* A pattern for just this table's name, with its settings. */
extern PatternRecord enrol_pattern_like(const TableRecord *table);

/* The names of the databases that a pattern is for today. */
extern List *enrol_list_databases(Upstream *upstream, const PatternRecord *pattern);

/* Whether a pattern may take in tables of a database. */
extern bool enrol_wants_database(const Registry *registry, const char *database);

/* Pending records, not yet in the catalog, for the matching tables that are not replicated. */
extern List *enrol_list_matches(Upstream *upstream, const PatternRecord *pattern);

/* Gives NULL if the trouble is the table's own.  It will fail alone when it is to be copied. */
extern SchemaTable *enrol_try_to_describe(Upstream *upstream, const TableRecord *record);

/*
 * Raises if a cascade into a table cannot be followed, for want of its parent or because of
 * either's options.  `newcomers` are records that count as replicated, though they are not in the
 * catalog.
 */
extern void enrol_check_cascades(Upstream *upstream, const TableRecord *table,
								 const SchemaTable *definition, List *newcomers);

/* Likewise, and if a target on other servers does not suit the table. */
extern void enrol_check_table(Upstream *upstream, const TableRecord *table,
							  const SchemaTable *definition);

/* Raises if the table was added with copy => false. */
extern void enrol_check_may_copy(const TableRecord *table);

/* Readies the new target of a table that is not to be copied.  The caller saves the record. */
extern void enrol_start_empty(Upstream *upstream, TableRecord *table);

/* With `superseded`, its rows live on elsewhere, so a target that we made can go. */
extern void enrol_mark_dropped(Registry *registry, Table *table, const char *cause,
							   bool superseded);

/* Has the target of any dropped table of the same name make way. */
extern void enrol_claim_name(Registry *registry, TableRecord *table);

/* Gives a table another name in MySQL.  Its target follows when it is tidied. */
extern void enrol_rename(Registry *registry, Table *table, const TableName *name);

typedef enum TidyOutcome
{
	TIDY_DONE,
	TIDY_BLOCKED, /* some targets are locked, and are left for later */
	TIDY_NO_ROOM  /* in the lock table; the rest are for the next transaction */
} TidyOutcome;

/* Renames and drops the targets that are due for it. */
extern TidyOutcome enrol_tidy_targets(Registry *registry);

extern bool enrol_some_table_hides(Registry *registry);

/* What a table hides must not come in through a copy of it.  `model` is the original, if known. */
extern void enrol_inherit_rules(Registry *registry, TableRecord *record,
								const SchemaTable *definition, const Table *model);

/* For a table that a query has filled.  The log does not say which tables that query read. */
extern void enrol_inherit_from_all(Registry *registry, TableRecord *record,
								   const SchemaTable *definition);

/*
 * Has a table that was just renamed exclude what the patterns for its new name do.  Returns whether
 * its target must be fitted to the new options before it gets another row.
 */
extern bool enrol_hide_for_new_name(Registry *registry, Table *table, const TableName *former);

/* A table that no log has told of may be one that has vanished, under another name. */
extern void enrol_inherit_from_vanished(Registry *registry, Table *table);

/* Adds the tables that match a pattern and that no log has told of.  Returns whether it did. */
extern bool enrol_add_matches(Registry *registry);

/* Whatever takes a table's name later is wanted just as it was, whichever pattern matches. */
extern void enrol_keep_options_for_name(Registry *registry, const TableRecord *table,
										bool even_unmatched);

#endif
