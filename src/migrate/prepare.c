/*
 * prepare.c
 *		Adds a plan's rules to the targets while the stream goes on writing to them.
 *
 * This is prepare_cutover().  It does the slow part of a cut-over while the application still runs
 * on MySQL.  It makes text columns ignore case (text.c), adds the constraints and indexes ("rules")
 * under provisional names (plan.h), and stores the results of the scans that the cut-over would
 * otherwise have to make (gate.c).  A rule that some rows break is skipped, and the error about all
 * that blocks is raised only at the end.
 *
 * Each step commits by itself, and a later call adds whatever is still missing.  So the preparation
 * can be cancelled at any point.
 *
 * The stream, which is the worker that applies MySQL's changes, must not be held up.  The scans
 * hold no lock that it needs.  Locks that it does need are held only for an instant.  We wait for
 * them for less than deadlock_timeout, so that in a deadlock we give up and the stream does not.
 * There are two exceptions.  An exclusion constraint locks its table while it is built, since
 * Postgres has no other way to add one.  And an index cannot be built concurrently if another
 * routine has called us.
 *
 * A change from MySQL may later break a provisional constraint.  The stream then drops the table's
 * provisional objects (target/provisional.h), and the cut-over finds those rules missing.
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
#include "migrate/text.h"
#include "migrate/views.h"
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

/*
 * Runs CREATE INDEX CONCURRENTLY, which SPI refuses because it commits.  We need not switch roles,
 * since Postgres builds the index as the table's owner.
 */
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
add_rules(List *rules)
{
	const Rule *first = linitial(rules);
	Oid owner = first->table->owner;
	List *missing = rules_in_state(rules, RULE_MISSING);
	List *unvalidated = list_concat_copy(missing, rules_in_state(rules, RULE_UNVALIDATED));

	/*
	 * A concurrent build commits without SPI's knowledge, which would destroy the state of a
	 * routine that has called us.
	 */
	if (missing != NIL && rule_is_index(first) && !SPI_inside_nonatomic_context())
		build_concurrently(rules_add_sql(missing, ADD_CONCURRENTLY));
	else if (missing != NIL)
	{
		/*
		 * Autovacuum yields only to a process that has waited for deadlock_timeout, which
		 * run_briefly_locked() never does.  So first wait for this weaker lock, which holds up no
		 * writer.
		 */
		relation_lock(first->table->record->target, ShareUpdateExclusiveLock);
		run_briefly_locked(&(Step){owner, rules_add_sql(missing, ADD_PROVISIONAL)});
	}
	if (unvalidated != NIL && (first->kind == RULE_CHECK || first->kind == RULE_FOREIGN_KEY))
		run_step(&(Step){owner, rules_validate_sql(unvalidated)});
}

/* Whether a foreign key's parent is among the tables on which a unique key could not be built. */
static bool
lacks_unique_key(const Rule *rule, List *unfinished)
{
	return rule->parent != NULL && list_member_ptr(unfinished, rule->parent);
}

/* A batch takes time in proportion to the rows that it has to check. */
static double
rows_to_check(List *batch)
{
	const Rule *first = linitial(batch);

	if (list_length(rules_in_state(batch, RULE_READY)) == list_length(batch) && !first->loose)
		return 0;
	return (double) totals_estimate_rows(list_make1_int(first->table->record->id));
}

static void
start_progress(const Migration *plan)
{
	double total = 0;
	ListCell *cell;

	foreach(cell, rule_batches(plan))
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
	run_wait(cutover);
	run_owned_tables(upstream->source);
	text_prepare(upstream, cutover->compare_as);
	run_wait(cutover);
	plan = plan_make(upstream, cutover->leave_out, cutover->compare_as);
	if (plan->retypings != NIL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
				errmsg("the target of MySQL table %s was changed during the preparation",
					   table_label(((Step *) linitial(plan->retypings))->retyped->record)),
				errhint("Call mysql_cdc.prepare_cutover() again."));
	start_progress(plan);
	run_commit();
	foreach(cell, list_concat_copy(plan->obsolete, plan->preliminaries))
		run_briefly_locked(lfirst(cell));

	/*
	 * Scan before adding a CHECK.  If some rows broke it, it would refuse the stream's updates of
	 * those rows.
	 */
	foreach(cell, rule_batches(plan))
	{
		List *batch = lfirst(cell);
		const Rule *first = linitial(batch);
		List *holding = gate_check_batch(plan, batch);

		run_commit();
		if (holding == NIL && first->kind == RULE_UNIQUE)
			unfinished = lappend(unfinished, first->table);
		if (holding != NIL && !lacks_unique_key(first, unfinished))
			add_rules(holding);
		progress_advance(rows_to_check(batch));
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
	views_prepare(plan);
	way_back_inspect(way_back, plan, run_owned_tables(upstream->source));
	gate_pass(plan);
	event_record(upstream->source->id, "cutover", "prepared");
}
