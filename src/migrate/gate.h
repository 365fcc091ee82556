/*
 * gate.h
 *		Finds all that blocks a cut-over, and refuses while anything does.
 */
#ifndef MIGRATE_GATE_H
#define MIGRATE_GATE_H

#include "migrate/plan.h"

/*
 * Adds the findings that plan_make() does not look for: writes that the log has not shown, MySQL
 * tables that are not replicated, targets known to differ, orphaned rows, and columns that a
 * trigger has not filled.
 */
extern void gate_inspect(Migration *plan);

/*
 * Scans for rows that break the rules of a batch (see rule_batches()).  Adds a blocking finding for
 * each broken rule, and returns the other rules.  gate_check_rules() does this for every batch.
 */
extern List *gate_check_batch(Migration *plan, List *batch);
extern void gate_check_rules(Migration *plan);

/* Raises one error that lists every blocking finding that leave_out does not accept, if any. */
extern void gate_pass(Migration *plan);

/* The rest is for the files that look for blocking findings. */

/* Returns the names of the DSN's database and of every database that has a replicated table. */
extern List *gate_databases(const Migration *plan);

/*
 * Describes the rows that meet `condition`, in which the relation is called "t".  The result is
 * like "2 rows, with (id) = (1), (2)", or NULL if there are no such rows.  The query runs as
 * `role`, and the values of `key` are shown only if the caller has that role's privileges.
 */
extern char *gate_describe_rows(Oid relation, Oid role, const char *key, const char *condition);

/* Returns a comma-separated list of the target's columns that identify a row in a message. */
extern char *gate_key_columns(const PlannedTable *table);

/*
 * Returns a text that changes whenever the stream writes to a relation.  With `unchecked_only`, it
 * changes only at writes that MySQL has not checked against its foreign keys.
 */
extern char *gate_activity(Oid relation, bool unchecked_only);

/*
 * A proof is a stored note that a scan need not be repeated; see gate.c.  `subject` says what was
 * scanned, and `basis` describes everything that the result depends on.  The basis must be computed
 * before the scan, so that a change during the scan outdates the proof.  gate_keep_proof() does
 * nothing outside a preparation.
 */
extern bool gate_has_proof(const Migration *plan, const char *subject, const char *basis);
extern void gate_keep_proof(const Migration *plan, const char *subject, const char *basis);

extern void inspect_unseen(Migration *plan);
extern void inspect_orphans(Migration *plan);
extern void inspect_triggers(Migration *plan, PlannedTable *table);

#endif
