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

/* The statement that adds a rule under a name; with `online`, while the rows are still written. */
extern char *rule_add_sql(const Rule *rule, const char *name, bool online);
extern char *rule_validate_sql(const Rule *rule);

#endif
