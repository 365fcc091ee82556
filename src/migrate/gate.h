/*
 * gate.h
 *		Finds all that blocks a cut-over, and refuses while anything does.
 */
#ifndef MIGRATE_GATE_H
#define MIGRATE_GATE_H

#include "migrate/plan.h"

/* Adds the findings that take a look at MySQL's list of tables, or at the targets' rows. */
extern void gate_inspect(Migration *plan);

/* Gives the rules of a batch that no row breaks, and adds a finding for each of the others. */
extern List *gate_check_batch(Migration *plan, List *batch);
extern void gate_check_rules(Migration *plan);

/* Raises, with all the findings that block and are not left out, if there are any. */
extern void gate_pass(Migration *plan);

/* The rest is for the files that inspect. */

/* The names of the databases that the source is taken to consist of. */
extern List *gate_databases(const Migration *plan);

/*
 * "2 rows, with (id) = (1), (2)" for the rows of "t" that meet a condition, or NULL if there are
 * none.  The query runs as `role`, and values are shown only to a caller who has its privileges.
 */
extern char *gate_describe_rows(Oid relation, Oid role, const char *key, const char *condition);

/* The target's columns that tell its rows apart, with commas. */
extern char *gate_key_columns(const PlannedTable *table);

/*
 * Returns a text that changes whenever the stream writes to a relation.  With `unchecked_only`, it
 * changes only at writes that MySQL has not checked against its foreign keys.
 */
extern char *gate_activity(Oid relation, bool unchecked_only);

/*
 * `basis` describes everything that a scan's result depends on.  It must be computed before the
 * scan.
 */
extern bool gate_has_proof(const Migration *plan, const char *subject, const char *basis);
extern void gate_keep_proof(const Migration *plan, const char *subject, const char *basis);

extern void inspect_orphans(Migration *plan);
extern void inspect_triggers(Migration *plan, PlannedTable *table);

#endif
