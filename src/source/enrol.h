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

/* The names of the server's databases that a pattern matches today. */
extern List *enrol_list_databases(Upstream *upstream, const PatternRecord *pattern);

/* Whether a pattern may take in tables of a database. */
extern bool enrol_wants_database(const Registry *registry, const char *database);

/* Pending records, not yet in the catalog, for the matching tables that are not replicated. */
extern List *enrol_list_matches(Upstream *upstream, const PatternRecord *pattern);

/*
 * Like upstream_describe(), but returns NULL after an error that concerns only this table.  The
 * error comes again when the table is to be copied, and then stops only that table.
 */
extern SchemaTable *enrol_try_to_describe(Upstream *upstream, const TableRecord *record);

/*
 * Raises an error if we could not follow a cascade into the table, because its parent is not
 * replicated or because of either table's options.  `newcomers` are records that count as
 * replicated, though they are not yet in the catalog.
 */
extern void enrol_check_cascades(Upstream *upstream, const TableRecord *table,
								 const SchemaTable *definition, List *newcomers);

/* Whether enrol_check_cascades() would accept the options of a link's tables, which are open. */
extern bool enrol_options_allow_link(const Link *link);

/*
 * Like enrol_check_cascades(), but also raises an error if the target is on other servers and does
 * not suit the table.
 */
extern void enrol_check_table(Upstream *upstream, const TableRecord *table,
							  const SchemaTable *definition);

/* Raises if the table was added with copy => false. */
extern void enrol_check_may_copy(const TableRecord *table);

/* Readies the new target of a table that is not to be copied.  The caller saves the record. */
extern void enrol_start_empty(Upstream *upstream, TableRecord *table);

/* Like table_drop(), but records the event `gap` if a history or a feed thereby misses changes. */
extern void enrol_drop_record(TableRecord *record, const char *gap);

/*
 * Marks the table as dropped.  `superseded` means that its rows live on in another table, so that a
 * target which we created can be dropped.
 */
extern void enrol_mark_dropped(Registry *registry, Table *table, const char *cause,
							   bool superseded);

/*
 * Frees the table's name in Postgres, by having the target of any dropped table of that name
 * renamed.
 */
extern void enrol_claim_name(Registry *registry, TableRecord *table);

/* Gives a table another name in MySQL.  Its target follows when it is tidied. */
extern void enrol_rename(Registry *registry, Table *table, const TableName *name);

typedef enum TidyOutcome
{
	TIDY_DONE,
	TIDY_BLOCKED, /* some targets are locked, and are left for later */
	TIDY_NO_ROOM  /* the lock table is full; go on in the next transaction */
} TidyOutcome;

/* Renames and drops the targets that are due for it. */
extern TidyOutcome enrol_tidy_targets(Registry *registry);

extern bool enrol_some_table_hides(Registry *registry);

/*
 * Makes a new table hide the columns that are hidden in the table it was copied from.  `model` is
 * that original, if it is known.
 */
extern void enrol_inherit_rules(Registry *registry, TableRecord *record,
								const SchemaTable *definition, const Table *model);

/*
 * Like enrol_inherit_rules(), for a table that a query has filled.  The log does not say which
 * tables the query read, so it inherits from all.  Columns that `predecessor` shows are spared,
 * unless it is NULL.
 */
extern void enrol_inherit_from_all(Registry *registry, TableRecord *record,
								   const SchemaTable *definition, const TableRecord *predecessor);

/*
 * Makes a table that was just renamed exclude the columns that the patterns for its new name
 * exclude.  Returns whether its target must be fitted to the new options before it gets another
 * row.
 */
extern bool enrol_hide_for_new_name(Registry *registry, Table *table, const TableName *former);

/*
 * For a table that appeared with no DDL in the log.  It may be a replicated table under a new name,
 * so it inherits the hiding options of each table that it resembles and that MySQL no longer has.
 */
extern void enrol_inherit_from_vanished(Registry *registry, Table *table);

/*
 * Adds the tables that match a pattern and whose creation was not in the log.  Returns whether
 * there were any.
 */
extern bool enrol_add_matches(Registry *registry);

/*
 * Arranges that a table which takes this name later gets the same options, whichever pattern
 * matches it.  If no pattern matches the name, this is done only with `even_unmatched`.
 */
extern void enrol_keep_options_for_name(Registry *registry, const TableRecord *table,
										bool even_unmatched);

#endif
