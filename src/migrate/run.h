/*
 * run.h
 *		Carrying out the parts of a plan, and the waits in between.
 */
#ifndef MIGRATE_RUN_H
#define MIGRATE_RUN_H

#include "migrate/migrate.h"

extern void run_step(const Step *step);

/* Commits, and begins a READ COMMITTED transaction. */
extern void run_commit(void);

/* Waits for the source to catch up, and commits. */
extern void run_wait(const Cutover *cutover);

/*
 * Returns the TableRecords of the source's tables that have a target.  Raises an error unless the
 * caller owns all of those targets.
 */
extern List *run_owned_tables(const SourceRecord *source);

/*
 * Groups the plan's rules into batches: lists that one statement can add, and that one scan can
 * check.  All the checks of a table are one batch, and any other rule is a batch by itself.
 */
extern List *rule_batches(const Migration *plan);
extern List *rules_in_state(List *rules, RuleState state);

typedef enum Addition
{
	ADD_FOR_GOOD,
	ADD_PROVISIONAL, /* under the provisional name, and NOT VALID if its kind allows */
	ADD_CONCURRENTLY /* like ADD_PROVISIONAL, but an index is built CONCURRENTLY */
} Addition;

/* These return one statement for `rules`, which must all belong to the same batch. */
extern char *rules_add_sql(List *rules, Addition addition);
extern char *rules_validate_sql(List *rules);

/* Returns the statement that gives a rule's provisional object its final name. */
extern char *rule_rename_sql(const Rule *rule);

#endif
