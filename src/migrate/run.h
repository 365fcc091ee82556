/*
 * run.h
 *		Carrying out the parts of a plan, and the waits in between.
 */
#ifndef MIGRATE_RUN_H
#define MIGRATE_RUN_H

#include "migrate/plan.h"

extern void run_step(const Step *step);

/* Commits, and begins a READ COMMITTED transaction. */
extern void run_commit(void);

/* Calls mysql_cdc.wait(), which commits. */
extern void run_wait(const SourceRecord *source, Datum timeout);

/* The source's tables that have a target.  Raises unless the caller owns all of those. */
extern List *run_owned_tables(const SourceRecord *source);

/*
 * The plan's rules in lists that one statement can add, and that one scan can check.  All the
 * checks of a table are one batch, and any other rule is a batch by itself.
 */
extern List *rule_batches(const Migration *plan);
extern List *rules_in_state(List *rules, RuleState state);

typedef enum Addition
{
	ADD_FOR_GOOD,
	ADD_PROVISIONAL, /* and NOT VALID, if its kind allows that */
	ADD_CONCURRENTLY /* the same, and an index is built while the rows are still written */
} Addition;

/* These take some rules of one batch. */
extern char *rules_add_sql(List *rules, Addition addition);
extern char *rules_validate_sql(List *rules);

/* Gives a rule's provisional object its lasting name. */
extern char *rule_rename_sql(const Rule *rule);

#endif
