/*
 * cutover.c
 *		Ends replication and hands the targets to the application, in one transaction.
 *
 * The targets are the Postgres tables that MySQL's tables are replicated into, and "the stream" is
 * the background worker that applies MySQL's binary log to them.  The cut-over must not lose a
 * write that MySQL has committed.  But we may not lock MySQL, and the end of its log keeps moving
 * with the changes of other databases.  So we let the stream tell us whether writes to our tables
 * have stopped.  migrate_cut_over() goes through these stages:
 *
 * - Wait until the stream has caught up, and has then applied nothing for the interval `quiet`.
 *   Note the stream's counters.
 * - Make the plan (plan.h), and refuse if anything blocks (gate.c).  This may read many rows, so it
 *   is done before readers are locked out.
 * - Begin the last transaction.  Lock every target exclusively, make the plan again, and run it.
 *   If asked, set up the way back, which sends later writes to MySQL (way_back.c).
 * - Still holding the locks, wait for the stream to reach the present end of MySQL's log.
 * - Lock the source, which keeps the stream from committing, and check that the counters are as
 *   they were noted, and that no comparison has found a difference meanwhile.  Then remove the
 *   source, and change the owners if asked (handover.c).
 *
 * A write to one of our tables can race with this in two ways.  If the stream applies it before we
 * have the locks, the counters differ in the last stage.  If it comes later, the stream blocks on
 * one of our locks, which await_end_of_log() notices.  Should the stream give up on that lock
 * first, it leaves the table behind and goes on to the end of the log; stop_stream() then finds a
 * table that is not ready.  In each case we raise an error, the transaction rolls back, and
 * replication goes on.  Unchanged counters also prove that the checks made before the locks still
 * hold.
 *
 * We cannot see a write that MySQL commits after we have read the end of its log.  The user has to
 * shut the writers out for that reason.
 *
 * This file also prints the plan as a script, for a dry run or for a subscriber (subscriber.c).
 * A dry run's script may be run much later, when its checks and its sequence values are out of
 * date.  So it carries the counters, and makes the last two stages' checks by calling
 * migrate_confirm_script().
 */
#include "postgres.h"

#include "access/xlog.h"
#include "miscadmin.h"
#include "storage/proc.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "catalog/checks.h"
#include "catalog/events.h"
#include "catalog/settings.h"
#include "catalog/shared.h"
#include "migrate/gate.h"
#include "migrate/handover.h"
#include "migrate/run.h"
#include "migrate/subscriber.h"
#include "migrate/text.h"
#include "migrate/views.h"
#include "migrate/way_back.h"
#include "relation/relation.h"
#include "report/progress.h"
#include "report/waiting.h"
#include "target/locks.h"

#define POLL_MS 5
#define QUIET_POLL_MS 50

/* How long we may keep the targets' readers waiting while we ourselves are only waiting. */
#define PATIENCE_MS 30000

/* Returns a text that changes whenever the stream applies anything, be it a row or DDL. */
static char *
describe_progress(const SourceRecord *source)
{
	SqlRows rows = catalog_query(
		"SELECT concat_ws(' ', count(*), sum(n.inserts + n.updates + n.deletes + copies + epoch),"
		"  sum((SELECT count FROM mysql_cdc.unchecked_changes u WHERE u.table_id = p.table_id)),"
		"  (SELECT max(id) FROM mysql_cdc.event_log WHERE source = $2 AND source_table IS NOT NULL))"
		" FROM mysql_cdc.table_progress p JOIN mysql_cdc.table_counts n USING (table_id)"
		" WHERE source_id = $1",
		param_int(source->id), param_text(source->name));
	SqlRow row = sql_row(&rows, 0);

	return sql_next_text(&row);
}

static void
raise_still_written(const SourceRecord *source, const char *detail)
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
			errmsg("MySQL's writes to the tables of source \"%s\" have not stopped", source->name),
			errdetail("%s", detail),
			errhint("Stop the application, and call this again.  Replication goes on meanwhile."));
}

static void
check_no_progress(const SourceRecord *source, const char *before)
{
	if (strcmp(describe_progress(source), before) != 0)
		raise_still_written(source, "Changes have arrived since the call.");
	if (catalog_query("SELECT FROM mysql_cdc.prepared_transactions WHERE source_id = $1"
					  " AND committed_at IS NULL AND event IS NOT NULL LIMIT 1",
					  param_int(source->id))
			.count > 0)
		raise_still_written(source, "An XA transaction is prepared.  XA RECOVER lists it.");
}

/*
 * A replica that lags may be quiet only because the primary's last writes have not reached it.  So
 * it must have applied all that the primary had committed when the cut-over was called.
 */
static void
check_replica_has_caught_up(const Upstream *upstream, TimestampTz called)
{
	int lag_seconds = server_replica_state(upstream->connection).lag_seconds;

	if (TimestampTzPlusMilliseconds(called, lag_seconds * INT64CONST(1000)) > GetCurrentTimestamp())
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("source \"%s\" is a replica that is %d s behind its primary",
					   upstream->source->name, lag_seconds),
				errhint("Let it catch up, and call this again.  Replication goes on meanwhile."));
}

/*
 * Waits for the stream to catch up, and raises an error if it applies anything during the interval
 * `quiet`. Returns the result of describe_progress(), for later calls of check_no_progress().
 */
static char *
await_quiet(const Cutover *cutover)
{
	const SourceRecord *source = cutover->upstream->source;
	TimestampTz called = GetCurrentTimestamp();
	TimestampTz until;
	char *progress;

	run_wait(cutover);
	progress = describe_progress(source);
	until = DatumGetTimestampTz(DirectFunctionCall2(
		timestamptz_pl_interval, TimestampTzGetDatum(GetCurrentTimestamp()), cutover->quiet));
	while (GetCurrentTimestamp() < until)
	{
		check_no_progress(source, progress);
		waiting_sleep(WAITING_SLEEP, QUIET_POLL_MS);
	}
	check_replica_has_caught_up(cutover->upstream, called);
	run_wait(cutover);
	check_no_progress(source, progress);
	return progress;
}

/*
 * Waits until the stream has applied all that MySQL has logged by now.  The caller may hold the
 * targets' locks, so this raises an error if the stream waits for one of those, or after
 * PATIENCE_MS.
 */
static void
await_end_of_log(Upstream *upstream)
{
	const SourceRecord *source = upstream->source;
	LogPoint end = server_log_end(upstream->connection, NULL);
	TimestampTz started = GetCurrentTimestamp();

	for (;;)
	{
		SourceSlot slot = shared_read(source->id);

		if (point_compare(slot.report.applied, end) >= 0 &&
			slot.report.fingerprint == upstream->fingerprint)
			return;
		if (catalog_query("SELECT WHERE pg_backend_pid() = ANY (pg_blocking_pids($1))",
						  param_int(slot.stream_pid))
				.count > 0)
			raise_still_written(source, "A change arrived during the cut-over.");
		if (TimestampDifferenceExceeds(started, GetCurrentTimestamp(), PATIENCE_MS))
			ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("source \"%s\" did not reach the end of MySQL's log", source->name),
					errhint("See mysql_cdc.sources, and call this again."));
		waiting_sleep(WAITING_SLEEP, POLL_MS);
	}
}

/*
 * Locks the source, so that no worker can commit until our transaction ends.  If that lock is not
 * free at once, the workers are terminated first.  Then raises an error if the source has been
 * reconfigured, if a table is not ready or is known to differ, or if the stream has applied
 * anything since describe_progress() returned `progress`.
 */
static void
stop_stream(const SourceRecord *source, const char *progress)
{
	const SourceRecord *now;
	List *faulty;

	if (!source_try_lock(source->id, ExclusiveLock))
		shared_terminate(MyDatabaseId, source->id);
	source_lock(source->id, ExclusiveLock);
	now = source_load(source->id);
	if (now == NULL || now->generation != source->generation || table_any_unready(source->id))
		ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
				errmsg("source \"%s\" was changed during the cut-over", source->name),
				errhint("See mysql_cdc.events, and call this again."));
	check_no_progress(source, progress);
	faulty = check_faulty_tables(source->id, true);
	if (faulty != NIL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("a comparison has found that table %s differs from MySQL",
					   table_label(table_load(linitial_int(faulty)))),
				errhint("Mend it with mysql_cdc.resync().  Replication goes on meanwhile."));
}

static void
lock_targets(const SourceRecord *source)
{
	ListCell *cell;

	foreach(cell, run_owned_tables(source))
		target_lock(lfirst(cell), ((TableRecord *) lfirst(cell))->target, AccessExclusiveLock);
}

static void
append_step(List **steps, Oid role, const char *sql)
{
	*steps = lappend(*steps, plan_make_step(role, sql));
}

static void
append_renaming(List **steps, Rule *rule)
{
	const char *addition = rules_add_sql(list_make1(rule), ADD_FOR_GOOD);

	/* A name or an ENUM label may contain a line break, which would end the SQL comment. */
	append_step(steps, rule->table->owner,
				psprintf("-- Prepared: %s\n%s", pnstrdup(addition, strcspn(addition, "\r\n")),
						 rule_rename_sql(rule)));
}

static void
append_batch(List **steps, List *batch)
{
	Oid owner = ((Rule *) linitial(batch))->table->owner;
	List *missing = rules_in_state(batch, RULE_MISSING);
	List *unvalidated = rules_in_state(batch, RULE_UNVALIDATED);
	ListCell *cell;

	if (missing != NIL)
		append_step(steps, owner, rules_add_sql(missing, ADD_FOR_GOOD));
	if (unvalidated != NIL)
		append_step(steps, owner, rules_validate_sql(unvalidated));
	foreach(cell, list_concat(unvalidated, rules_in_state(batch, RULE_READY)))
		append_renaming(steps, lfirst(cell));
}

/*
 * Whether the target has no statistics, or over a tenth of its rows have changed since ANALYZE.  A
 * tenth is autovacuum's default scale factor.
 */
static bool
statistics_are_stale(const PlannedTable *table)
{
	return catalog_query("SELECT FROM pg_class WHERE oid = $1 AND (reltuples < 0"
						 " OR NOT EXISTS (SELECT FROM pg_statistic WHERE starelid = oid)"
						 " OR pg_stat_get_mod_since_analyze(oid) > reltuples / 10)",
						 param_oid(table->record->target))
			   .count > 0;
}

static List *
list_steps(const Migration *plan, List *retypings)
{
	List *steps =
		list_concat(list_concat_copy(plan->obsolete, plan->early_drops), plan->preliminaries);
	ListCell *cell;

	steps = list_concat(steps, retypings);
	foreach(cell, plan->tables)
	{
		const PlannedTable *table = lfirst(cell);

		if (table->retyping != NULL || statistics_are_stale(table))
			append_step(&steps, table->owner, psprintf("ANALYZE %s", table->name));
	}
	foreach(cell, rule_batches(plan))
		append_batch(&steps, lfirst(cell));
	return list_concat(steps, plan->steps);
}

static char *
removal_sql(const SourceRecord *source)
{
	return psprintf("SELECT mysql_cdc.remove_source(%s)", quote_literal_cstr(source->name));
}

/* Makes the plan, with the steps that create MySQL's views.  Raises if anything blocks. */
static Migration *
pass_gate(const Cutover *cutover, WayBack *way_back)
{
	List *tables = run_owned_tables(cutover->upstream->source);
	Migration *plan = plan_make(cutover->upstream, cutover->leave_out, cutover->compare_as);
	List *views = views_translate(plan);

	gate_check_rules(plan);
	gate_inspect(plan);
	if (way_back != NULL)
		way_back_inspect(way_back, plan, tables);
	gate_pass(plan);
	plan->last_steps = list_concat(plan->last_steps, views_make_steps(plan, views));
	return plan;
}

/*
 * Returns the steps that give everything to the new owner.  They run after the source is removed,
 * but must be made before that, because they are made from the source's rows in our catalog.
 */
static List *
list_handover(const Cutover *cutover)
{
	if (cutover->owner == NULL)
		return NIL;
	return list_make2(
		plan_make_step(InvalidOid, handover_owners_sql(cutover)),
		plan_make_step(get_role_oid(cutover->owner, false), handover_path_sql(cutover)));
}

static void
print_statement(StringInfo script, const char *sql)
{
	if (sql != NULL)
		appendStringInfo(script, "%s;\n", sql);
}

static void
begin_script(StringInfo script)
{
	initStringInfo(script);
	print_statement(script, "BEGIN ISOLATION LEVEL READ COMMITTED");
	print_statement(script, "SET LOCAL search_path = " SAFE_SEARCH_PATH);
}

static char *
end_script(StringInfo script, const Cutover *cutover, const char *end)
{
	if (cutover->owner != NULL)
	{
		print_statement(script, handover_owners_sql(cutover));
		print_statement(script, psprintf("SET LOCAL ROLE %s", quote_identifier(cutover->owner)));
		print_statement(script, handover_path_sql(cutover));
	}
	print_statement(script, end);
	return script->data;
}

/* Makes the checks that read no rows.  Returns the way back, or NULL if none was asked for. */
static WayBack *
check_request(const Cutover *cutover)
{
	const SourceRecord *source = cutover->upstream->source;

	run_owned_tables(source);
	if (cutover->owner != NULL)
		handover_check(cutover);
	return cutover->way_back ? way_back_check(cutover->way_back, source) : NULL;
}

/* Only a source that is running can show that MySQL's writes have stopped. */
static void
require_running(const SourceRecord *source)
{
	if (!source->running || strcmp(source->state, "error") == 0)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("source \"%s\" %s", source->name, source->running ? "has failed" : "is paused"),
			errhint("See mysql_cdc.status, and call mysql_cdc.resume()."));
}

/* Adds the source's identity and configuration to a result of describe_progress(). */
static char *
describe_state(const SourceRecord *source, const char *progress)
{
	return psprintf("%d " INT64_FORMAT " %s", source->id, source->generation, progress);
}

void
migrate_confirm_script(SourceRecord *source, const char *state)
{
	Upstream *upstream = upstream_create(source);
	const char *progress = describe_progress(source);

	require_running(source);
	if (strcmp(describe_state(source, progress), state) != 0 || table_any_unready(source->id))
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("source \"%s\" has changed since this script was made, or has yet to catch up",
				   source->name),
			errhint("Stop the application, call mysql_cdc.wait(), and make the script again."));
	if (upstream_has_log(upstream))
	{
		upstream_connect(upstream);
		await_end_of_log(upstream);
		connection_close(upstream->connection);
	}
	stop_stream(source, progress);

	/*
	 * Terminate the workers before we lock the targets.  A worker that holds a target's lock would
	 * wait for our lock on the source, while we waited for that target.
	 */
	shared_terminate(MyDatabaseId, source->id);
	lock_targets(source);
}

static char *
confirmation_sql(const SourceRecord *source)
{
	return psprintf("SELECT mysql_cdc.confirm_script(%s, %s)", quote_literal_cstr(source->name),
					quote_literal_cstr(describe_state(source, describe_progress(source))));
}

char *
migrate_script(const Cutover *cutover)
{
	const SourceRecord *source = cutover->upstream->source;
	WayBack *way_back = check_request(cutover);
	const char *confirmation = confirmation_sql(source);
	bool has_log = upstream_has_log(cutover->upstream);
	const Migration *plan = pass_gate(cutover, way_back);
	StringInfoData script;
	ListCell *cell;

	begin_script(&script);

	/*
	 * A source with a log is confirmed at the end of the script, because the log then shows any
	 * write that came while the script ran.  A polled source is confirmed and stopped at the start,
	 * since its tables would fall behind as soon as the script locked them.
	 */
	if (!has_log)
		print_statement(&script, confirmation);
	foreach(cell, list_concat(list_steps(plan, text_script(plan)), plan->last_steps))
		print_statement(&script, ((Step *) lfirst(cell))->sql);
	if (way_back != NULL)
		appendStringInfoString(&script,
							   "-- The way back is set up here, which only cutover() can do.\n");
	if (has_log)
		print_statement(&script, confirmation);
	print_statement(&script, removal_sql(source));
	return end_script(&script, cutover, "COMMIT");
}

char *
migrate_subscriber_script(const Cutover *cutover, bool is_rehearsal)
{
	const SourceRecord *source = cutover->upstream->source;
	const char *progress = NULL;
	XLogRecPtr lsn = InvalidXLogRecPtr;
	const Migration *plan;
	StringInfoData script;
	ListCell *cell;

	run_owned_tables(source);
	if (!is_rehearsal)
		progress = await_quiet(cutover);
	plan = pass_gate(cutover, NULL);
	if (!is_rehearsal)
	{
		run_wait(cutover);
		check_no_progress(source, progress);

		/*
		 * The script waits until the subscriber has received the WAL up to `lsn`. Committing an
		 * event takes the WAL past that position, so that a subscriber can reach it on an idle
		 * server.
		 */
		lsn = GetXLogInsertRecPtr();
		event_record(source->id, "cutover", "made the script for a subscriber");
	}

	begin_script(&script);
	print_statement(&script, subscriber_check_sql(run_owned_tables(source), lsn));
	print_statement(&script, subscriber_obsolete_sql(plan));
	foreach(cell, list_concat(list_concat_copy(plan->early_drops, plan->preliminaries),
							  text_script(plan)))
		print_statement(&script, ((Step *) lfirst(cell))->subscriber_sql);
	foreach(cell, plan->rules)
		print_statement(&script, subscriber_rule_sql(lfirst(cell)));
	foreach(cell, list_concat_copy(plan->steps, plan->last_steps))
		print_statement(&script, ((Step *) lfirst(cell))->subscriber_sql);
	return end_script(&script, cutover, is_rehearsal ? "ROLLBACK" : "COMMIT");
}

/*
 * Adds the constraints, defaults and so on to the locked targets.  The plan is made once more,
 * since the targets could still be altered after pass_gate() made the plan `inspected`.
 */
static void
complete_targets(const Cutover *cutover, const Migration *inspected)
{
	Migration *plan = plan_make(cutover->upstream, cutover->leave_out, cutover->compare_as);
	List *steps = list_concat(list_steps(plan, plan->retypings), inspected->last_steps);
	ListCell *cell;

	/* An entry of leave_out is not mistyped if it has matched a finding of the inspection. */
	plan->met_entries = bms_union(plan->met_entries, inspected->met_entries);
	gate_pass(plan);
	progress_start("completing the targets", "steps", list_length(steps));
	foreach(cell, steps)
	{
		run_step(lfirst(cell));
		progress_advance(1);
	}
}

void
migrate_cut_over(const Cutover *cutover)
{
	const SourceRecord *source = cutover->upstream->source;
	WayBack *way_back = check_request(cutover);
	const Migration *inspected;
	List *handover;
	const char *progress;
	ListCell *cell;

	progress = await_quiet(cutover);
	inspected = pass_gate(cutover, way_back);
	run_commit();
	if (way_back != NULL)
		way_back_reserve(way_back);

	if (LockTimeout == 0)
		setting_for_transaction("lock_timeout", psprintf("%d", PATIENCE_MS));

	/*
	 * The views on the targets get the new owner too, which locks them.  A reader locks a view
	 * before its tables, so we take the locks in the same order to avoid a deadlock.
	 */
	foreach(cell, cutover->owner ? run_owned_tables(source) : NIL)
		lock_views_on(((TableRecord *) lfirst(cell))->target);
	lock_targets(source);
	complete_targets(cutover, inspected);
	if (way_back != NULL)
		way_back_open(way_back);

	await_end_of_log(cutover->upstream);
	stop_stream(source, progress);
	event_record(source->id, "cutover", way_back ? "cut over, with a way back" : "cut over");
	handover = list_handover(cutover);
	run_step(&(Step){InvalidOid, removal_sql(source)});
	foreach(cell, handover)
		run_step(lfirst(cell));
}
