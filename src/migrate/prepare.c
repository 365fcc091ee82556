/*
 * prepare.c
 *		Adds a plan's rules to the targets while the stream goes on writing to them.
 *
 * Each step commits by itself, and the next call takes up whatever is missing.  The scans hold no
 * lock that the stream needs.  The locks that it does need are held for an instant, and awaited for
 * less time than it takes to suspect a deadlock, so that it is we who give way.
 */
#include "postgres.h"

#include "executor/spi.h"
#include "storage/proc.h"
#include "tcop/tcopprot.h"
#include "tcop/utility.h"
#include "utils/snapmgr.h"

#include "catalog/events.h"
#include "catalog/oids.h"
#include "catalog/settings.h"
#include "catalog/totals.h"
#include "migrate/gate.h"
#include "migrate/migrate.h"
#include "migrate/run.h"
#include "migrate/way_back.h"
#include "report/progress.h"
#include "report/waiting.h"

#define LOCK_RETRY_MS 200

static void
attempt_step(void *step)
{
	run_step(step);
}

static void
run_briefly_locked(const Step *step)
{
	for (;;)
	{
		ErrorData *error;

		setting_for_transaction("lock_timeout", psprintf("%d", Max(DeadlockTimeout / 2, 1)));
		error = sql_attempt(attempt_step, unconstify(Step *, step));
		if (error != NULL && error->sqlerrcode != ERRCODE_LOCK_NOT_AVAILABLE &&
			error->sqlerrcode != ERRCODE_T_R_DEADLOCK_DETECTED)
			ReThrowError(error);
		run_commit();
		if (error == NULL)
			return;
		waiting_sleep(WAITING_SLEEP, LOCK_RETRY_MS);
	}
}

/* SPI refuses this statement, as it commits.  Postgres builds the index as the table's owner. */
static void
build_concurrently(const char *sql)
{
	MemoryContext caller = CurrentMemoryContext;
	PlannedStmt *statement = makeNode(PlannedStmt);

	statement->commandType = CMD_UTILITY;
	statement->utilityStmt = linitial_node(RawStmt, pg_parse_query(sql))->stmt;
	run_commit();
	PushActiveSnapshot(GetTransactionSnapshot());
	ProcessUtility(statement, sql, false, PROCESS_UTILITY_TOPLEVEL, NULL, NULL, None_Receiver,
				   NULL);
	MemoryContextSwitchTo(caller);
}

static void
add_rule(const Rule *rule)
{
	Step step = {rule->table->owner};

	/* Commits that SPI knows nothing of would pull a calling routine's state from under it. */
	if (rule->kind == RULE_UNIQUE && SPI_inside_nonatomic_context())
	{
		step.sql = rule_add_sql(rule, rule->provisional_name, false);
		run_briefly_locked(&step);
		return;
	}
	step.sql = rule_add_sql(rule, rule->provisional_name, true);
	if (rule->kind == RULE_UNIQUE)
	{
		build_concurrently(step.sql);
		return;
	}
	if (rule->state == RULE_MISSING)
	{
		/* This wait is long enough to make autovacuum yield, and holds up no writer. */
		relation_lock(rule->table->record->target, ShareUpdateExclusiveLock);
		run_briefly_locked(&step);
	}
	step.sql = rule_validate_sql(rule);
	run_step(&step);
}

static bool
lacks_unique_key(const Rule *rule, List *unfinished)
{
	return rule->parent != NULL && list_member_ptr(unfinished, rule->parent);
}

/* A rule takes time in proportion to the rows that it has to check. */
static double
rows_to_check(const Rule *rule)
{
	if (rule->state == RULE_READY && !rule->loose)
		return 0;
	return (double) totals_estimate_rows(list_make1_int(rule->table->record->id));
}

static void
start_progress(const Migration *plan)
{
	double total = 0;
	ListCell *cell;

	foreach(cell, plan->rules)
		total += rows_to_check(lfirst(cell));
	progress_start("checking constraints", "rows", total);
}

void
migrate_prepare(const Cutover *cutover)
{
	Upstream *upstream = cutover->upstream;
	WayBack *way_back = NULL;
	List *unfinished = NIL;
	ListCell *cell;
	Migration *plan;

	run_owned_tables(upstream->source);
	if (cutover->way_back != NULL)
		way_back = way_back_check(cutover->way_back, upstream->source);
	run_wait(upstream->source, cutover->timeout);
	run_owned_tables(upstream->source);
	plan = plan_make(upstream, cutover->leave_out);
	start_progress(plan);
	run_commit();
	foreach(cell, plan->obsolete)
		run_briefly_locked(lfirst(cell));

	/* Looking first keeps a CHECK from refusing the stream's updates of rows that break it. */
	foreach(cell, plan->rules)
	{
		const Rule *rule = lfirst(cell);
		bool holds = gate_check_rule(plan, rule);

		run_commit();
		if (!holds && rule->kind == RULE_UNIQUE)
			unfinished = lappend(unfinished, rule->table);
		if (holds && rule->state != RULE_READY && !lacks_unique_key(rule, unfinished))
			add_rule(rule);
		progress_advance(rows_to_check(rule));
		run_commit();
	}
	foreach(cell, plan->tables)
	{
		const PlannedTable *table = lfirst(cell);

		run_step(&(Step){table->owner, psprintf("ANALYZE %s", table->name)});
		run_commit();
	}
	plan->is_preparing = true;
	gate_inspect(plan);
	run_commit();
	way_back_inspect(way_back, plan, run_owned_tables(upstream->source));
	gate_pass(plan);
	event_record(upstream->source->id, "cutover", "prepared");
}
