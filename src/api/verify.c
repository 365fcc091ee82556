/*
 * verify.c
 *		The SQL function that compares targets with MySQL, and repairs them.
 *
 * This is verify() for a source; verify_destination.c handles a destination.  Replication goes on
 * meanwhile, so a row may differ only because the stream worker has yet to apply a change.
 * copy/judge.c tells such lag from real differences.  The call has three passes:
 *
 * 1. Compare each table.  Wait until the table is streaming, read MySQL, wait until the stream
 *    worker has applied all that MySQL had by then (line_up()), and read the target.  If DDL or a
 *    new copy changes the table meanwhile, its comparison starts over.
 * 2. If asked, repair each table by mending the keys that differ.  A repair runs in the caller's
 *    transaction, so that it can be rolled back and needs no running worker.  It locks the target
 *    against the stream worker, which leaves that table behind and goes on with the others.  These
 *    locks are held until the transaction ends, which is why no repair begins before all
 *    comparisons are done.
 * 3. Record the results in the catalog, where the view "status" shows them.
 *
 * While we wait for a worker, that worker may be waiting for a lock that our transaction holds.  We
 * wait by polling, so Postgres cannot detect this deadlock, and the loops that wait look for it
 * themselves.  If the lock may be the one that we took to read the target, we release it and start
 * the table over.  If the caller took the lock before the call, we raise an error.
 */
#include "postgres.h"

#include "access/xact.h"
#include "common/hashfn.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "tcop/utility.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/resowner.h"
#include "utils/rls.h"
#include "utils/timestamp.h"

#include "api/alter.h"
#include "api/arguments.h"
#include "api/destinations.h"
#include "api/holdup.h"
#include "api/unsent.h"
#include "api/wait.h"
#include "base/compat.h"
#include "base/scratch.h"
#include "catalog/checks.h"
#include "catalog/counts.h"
#include "catalog/events.h"
#include "catalog/oids.h"
#include "catalog/settings.h"
#include "catalog/totals.h"
#include "copy/judge.h"
#include "copy/mend.h"
#include "poll/columns.h"
#include "report/progress.h"
#include "report/waiting.h"
#include "shape/source_key.h"
#include "source/echo.h"
#include "target/provisional.h"

#define STREAM_POLL_MS 2
#define POLLS_PER_CATALOG_CHECK 25
#define POLLS_PER_ADDRESS_CHECK 500

typedef struct Verdict
{
	TableRecord *table; /* as it was compared; NULL until then, and if it has been dropped */
	const SchemaTable *present; /* as MySQL showed it then */
	Differences differences;
	char *sample;
	int64 repaired;
	int64 repaired_in_place; /* by an update or a delete */
	uint64 definition_hash;	 /* of the definition, which is kept only for a repair */
	TimestampTz began_at;
	bool caller_has_written; /* before the call, in the same transaction */
	bool inconclusive;		 /* the differences may be changes that have yet to be sent */
} Verdict;

/* When the call last began to wait for a table, or said that it was still waiting. */
static TimestampTz noticed_at;

PG_FUNCTION_INFO_V1(mysql_cdc_verify);

static void
report_table(const TableRecord *table, Phase phase)
{
	pgstat_progress_start_command(PROGRESS_COMMAND_COPY, table->target);
	pgstat_progress_update_param(PROGRESS_TABLE_ID, table->id);
	pgstat_progress_update_param(PROGRESS_PHASE, phase);
}

static void
require_not_blocked(const SourceRecord *source, int worker_pid)
{
	if (holdup_is_ours(worker_pid))
		ereport(ERROR, errcode(ERRCODE_ACTIVE_SQL_TRANSACTION),
				errmsg("source \"%s\" is waiting for this transaction", source->name),
				errhint("Commit first, and then call mysql_cdc.verify()."));
}

/*
 * Raises an error if waiting for the source's worker is futile.  Otherwise sends a notice now and
 * then, saying that we are waiting.
 */
static void
require_progress(const SourceRecord *source, const TableRecord *table)
{
	if (!source->running || strcmp(source->state, "error") == 0)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("source \"%s\" is behind MySQL, and %s", source->name,
					   source->running ? "has failed" : "is paused"),
				errhint("Lag cannot be told from a difference.  Call mysql_cdc.resume() first."));
	if (progress_is_due(&noticed_at, GetCurrentTimestamp()))
	{
		const char *obstacle = holdup_describe(source->id);

		ereport(NOTICE, errmsg("waiting for table %s to catch up", table_label(table)),
				obstacle ? errdetail_internal("%s", obstacle) : 0, errhidecontext(true));
	}
}

/* Raises an error if the table cannot get back to streaming while we wait. */
static void
require_way_to_streaming(Upstream *upstream, const TableRecord *table)
{
	SourceSlot slot = shared_read(table->source_id);
	const TableRecord *parent;

	if (table->life.failed)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot verify table %s, which has failed", table_label(table)),
				errhint("mysql_cdc.tables has the cause."));
	parent = holdup_find_failed_parent(upstream, table);
	if (parent != NULL)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("cannot verify table %s, because %s has failed", table_label(table),
				   table_label(parent)),
			errdetail("A table cannot get ahead of one whose changes cascade to it."),
			errhint(
				"mysql_cdc.tables has the cause.  Once it is mended, call mysql_cdc.resume()."));
	if (table->life.task != TASK_NONE || !upstream_has_log(upstream))
		unsent_require_running(table);
	require_not_blocked(upstream->source, slot.stream_pid);
	for (int i = 0; i < MAX_COPY_WORKERS; i++)
		require_not_blocked(upstream->source, slot.copy_pids[i]);
	for (int i = 0; i < MAX_ALTER_WORKERS; i++)
		require_not_blocked(upstream->source, slot.alter_pids[i]);
}

static SourceRecord *
reload_source(const Upstream *upstream)
{
	SourceRecord *source = source_load(upstream->source->id);

	if (source == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("source \"%s\" has been removed", upstream->source->name));
	return source;
}

/*
 * Whether the stream worker is connected to the server that is being compared.  If it is not, we
 * open a new connection to see which of us is on the wrong server.  That makes the worker start
 * over, or raises an error here.
 */
static bool
worker_follows(const Upstream *upstream, const StreamReport *report, int polls)
{
	if (report->fingerprint != 0 && report->fingerprint != upstream->fingerprint &&
		polls % POLLS_PER_ADDRESS_CHECK == 0)
		connection_close(upstream_open_connection(upstream));
	return report->fingerprint == upstream->fingerprint;
}

/*
 * Like require_progress(), but also checks whether the stream worker waits for a lock of ours.
 * With `holds_target`, that may be our lock on the target, which keeps the worker from following
 * DDL.  We then return false, so that the caller gives the comparison up and releases the lock.
 * Without `holds_target`, the lock is one that we cannot release, so we raise an error.
 */
static bool
may_keep_waiting(const SourceRecord *source, const TableRecord *table, bool holds_target)
{
	int worker_pid = shared_read(source->id).stream_pid;

	require_progress(source, table);
	if (holds_target)
		return !holdup_is_ours(worker_pid);
	require_not_blocked(source, worker_pid);
	return true;
}

/*
 * Waits until a streaming table has all the changes that MySQL has now.  Returns false if the
 * stream worker is blocked by a lock of ours; see may_keep_waiting().
 */
static bool
await_stream(const Upstream *upstream, const TableRecord *table, bool holds_target)
{
	Goal goal;

	if (table_is_retired(&table->life))
		return true;
	noticed_at = GetCurrentTimestamp();
	goal = goal_for_now(upstream, table->id);
	for (int polls = 1;; polls++)
	{
		StreamReport report = shared_read(upstream->source->id).report;

		if (worker_follows(upstream, &report, polls) && goal_is_reached(&goal, &report))
			return true;
		if (polls % POLLS_PER_CATALOG_CHECK == 0)
		{
			const SourceRecord *source = reload_source(upstream);

			if (point_is_valid(goal.log_end) && source->server_identity != NULL &&
				strcmp(source->server_identity, upstream->server->identity) == 0 &&
				point_compare(source->position.point, goal.log_end) >= 0)
				return true;
			if (!may_keep_waiting(source, table, holds_target))
				return false;
		}
		waiting_sleep(WAITING_WORKER, STREAM_POLL_MS);
	}
}

/*
 * Waits until a table is neither behind nor being loaded or mended, and returns its record.
 * Returns NULL if the table has been removed or dropped, or if its mode keeps no rows.
 */
static TableRecord *
await_streaming(Upstream *upstream, int id)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext context = AllocSetContextCreate(caller, "await", ALLOCSET_DEFAULT_SIZES);
	TableRecord *table;

	noticed_at = GetCurrentTimestamp();
	MemoryContextSwitchTo(context);
	while ((table = table_load(id)) != NULL && !table_is_settled(&table->life))
	{
		if (table->life.dropped)
		{
			table = NULL;
			break;
		}
		require_way_to_streaming(upstream, table);
		report_table(table, PHASE_WAITING);
		require_progress(reload_source(upstream), table);
		for (int i = 0; i < POLLS_PER_CATALOG_CHECK; i++)
			waiting_sleep(WAITING_WORKER, STREAM_POLL_MS);
		MemoryContextReset(context);
	}
	MemoryContextSwitchTo(caller);
	return table != NULL && table->options.mode != MODE_NONE ? table : NULL;
}

/* The callback that a comparison makes after it has read MySQL, and before it reads the target. */
static void
line_up(Sides *sides)
{
	const TableRecord *table = sides->source->table;

	sides->outdated |=
		!await_stream(sides->upstream, table, true) || !judge_table_is_unchanged(table);
}

static Sides *
create_sides(Upstream *upstream, const TableRecord *table, const SchemaTable *present)
{
	Sides *sides = sides_create(
		upstream, shape_create(table, table->definition, upstream->server->flavor.version));

	sides->presence = poll_presence_sql(table, table->definition);
	sides->expected = present;
	sides->line_up = line_up;
	return sides;
}

/*
 * Raises the error for a table that MySQL has altered without our having followed.  We do not
 * compare such a table, since its old columns could all agree and so hide the problem.
 */
static void
report_redefinition(const TableRecord *table)
{
	ereport(
		ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		errmsg(
			"cannot verify table %s, whose definition in MySQL is not the one that was replicated",
			table_label(table)),
		table->options.stream ? errdetail("It has been altered without a trace in the log.") :
								errdetail("It has been altered since it was copied."),
		errhint("Call mysql_cdc.resync() for the table."));
}

/*
 * Locks the target, and prepares to compare it with MySQL.  Returns NULL if the table has changed
 * since the record `table` was loaded, in which case the caller starts over.
 */
static Sides *
open_sides(Upstream *upstream, const TableRecord *table)
{
	const SchemaTable *present =
		upstream_describe_again(upstream, table->database, table->name, table->definition);
	Sides *sides;

	/*
	 * If MySQL's definition is newer than ours, the stream will now reach the DDL that explains it.
	 */
	if (upstream_has_log(upstream) || present == NULL ||
		!schema_tables_equal(present, table->definition))
		await_stream(upstream, table, false);
	report_table(table, PHASE_COMPARING);
	relation_lock_if_exists(table->target, AccessShareLock);
	if (!judge_table_is_unchanged(table))
		return NULL;
	if (present == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("MySQL has no table %s that the account may read", table_label(table)));
	sides = create_sides(upstream, table, present);
	if (definitions_read_alike(present, table->definition))
		return sides;
	if (judge_confirm_redefinition(sides))
		report_redefinition(table);
	return NULL;
}

/* Drops the differences that only mean that the target is ahead; see CONFIRM_AFTER_MS. */
static void
confirm_differences(Sides *sides, Differences *differences, TimestampTz began_at)
{
	TimestampTz visible_at =
		TimestampTzPlusMilliseconds(counts_last_change(sides->source->table->id), CONFIRM_AFTER_MS);

	if (differences->count == 0 || sides->outdated || !judge_needs_confirming(sides))
		return;
	while (GetCurrentTimestamp() < visible_at)
		waiting_sleep(WAITING_SLEEP, STREAM_POLL_MS);
	if (visible_at > began_at)
		judge_again(sides, differences);
}

/*
 * Compares a table once, and fills in *verdict.  Returns false if the comparison must start over.
 */
static bool
try_to_compare(Upstream *upstream, TableRecord *table, bool repair, Verdict *verdict)
{
	Sides *sides;
	const char *doubt;

	report_table(table, PHASE_WAITING);
	sides = open_sides(upstream, table);
	if (sides == NULL)
		return false;
	verdict->present = sides->expected;
	verdict->began_at = GetCurrentTimestamp();
	verdict->differences = judge_differences(sides);
	confirm_differences(sides, &verdict->differences, verdict->began_at);
	doubt = unsent_rule_out(sides, &verdict->differences, verdict->caller_has_written);
	if (sides->outdated)
		return false;
	verdict->inconclusive = doubt != NULL;
	if (verdict->inconclusive && repair)
		unsent_refuse_repair(table, doubt);
	if (verdict->inconclusive)
		unsent_warn(table, doubt);
	verdict->sample = mend_describe(sides, &verdict->differences);
	return true;
}

/*
 * Unless the table is to be repaired, no lock on it is kept.  Such locks would keep the stream from
 * following DDL, and those of thousands of tables would overflow the lock table.
 */
static void
compare_table(Upstream *upstream, int id, bool repair, Verdict *verdict)
{
	MemoryContext caller = CurrentMemoryContext;
	ResourceOwner outer = CurrentResourceOwner;
	TableRecord *table;

	while (verdict->table == NULL && (table = await_streaming(upstream, id)) != NULL)
	{
		MemoryContext context = AllocSetContextCreate(caller, "table", ALLOCSET_DEFAULT_SIZES);
		ResourceOwner owner = ResourceOwnerCreate(outer, "verify");

		MemoryContextSwitchTo(context);
		CurrentResourceOwner = owner;
		if (try_to_compare(upstream, table, repair, verdict))
		{
			verdict->table = table;
			verdict->sample = MemoryContextStrdup(caller, verdict->sample);
		}
		MemoryContextSwitchTo(caller);
		if (verdict->table == NULL || !repair || verdict->differences.count == 0)
		{
			differences_close(&verdict->differences);
			for (int phase = RESOURCE_RELEASE_BEFORE_LOCKS; phase <= RESOURCE_RELEASE_AFTER_LOCKS;
				 phase++)
				ResourceOwnerRelease(owner, phase, false, false);
			CurrentResourceOwner = outer;
			ResourceOwnerDelete(owner);
			MemoryContextDelete(context);
		}
		CurrentResourceOwner = outer;
	}
}

static uint64
hash_definition(const SchemaTable *definition)
{
	const char *text = schema_render(definition);

	return hash_bytes_extended((const unsigned char *) text, (int) strlen(text), 0);
}

/*
 * Keeps little in memory about a table that is not to be repaired, since there may be tens of
 * thousands.
 */
static void
compare_and_forget(Upstream *upstream, int id, bool repair, Verdict *verdict)
{
	MemoryContext caller = scratch_begin();
	MemoryContext scratch = CurrentMemoryContext;
	const TableRecord *table;

	compare_table(upstream, id, repair, verdict);
	if (verdict->table != NULL)
		verdict->definition_hash = hash_definition(verdict->table->definition);
	MemoryContextSwitchTo(caller);
	if (verdict->differences.file != NULL)
		return;
	table = verdict->table;
	if (table != NULL)
	{
		verdict->table = palloc(sizeof(TableRecord));
		*verdict->table = (TableRecord){.id = table->id,
										.database = pstrdup(table->database),
										.name = pstrdup(table->name),
										.target = table->target,
										.life = table->life};
		verdict->sample = pstrdup(verdict->sample);
	}
	MemoryContextDelete(scratch);
}

static void
repair_table(Upstream *upstream, Verdict *verdict)
{
	const TableRecord *table = verdict->table;
	SourcePosition position = reload_source(upstream)->position;
	Stamp stamp = stamp_of_mend(table, position.point, position.file_name);
	TableCounts counts;
	Sides *sides;

	report_table(table, PHASE_REPAIRING);
	target_lock(table, table->target, ShareRowExclusiveLock);
	if (!judge_table_is_same(table, table_load(table->id)))
		return;

	/*
	 * Our lock blocks the stream, so we cannot wait for it here.  If DDL cuts a read short, fewer
	 * rows are repaired.
	 */
	sides = create_sides(upstream, table, verdict->present);
	judge_await_commits(sides);
	echo_mark_changes(upstream);
	counts = mend_target(sides, &verdict->differences, &stamp, WRITE_CAREFULLY);
	echo_mark_changes(NULL);

	/* A key that the target has twice takes both a delete and an insert. */
	verdict->repaired =
		Min(counts.inserts + counts.updates + counts.deletes, verdict->differences.row_count);
	verdict->repaired_in_place = counts.updates + counts.deletes;
	event_record_for(table, "repair",
					 psprintf("repaired " INT64_FORMAT " of " INT64_FORMAT " differences",
							  verdict->repaired, verdict->differences.row_count),
					 verdict->sample);
}

/*
 * Records in the catalog that a table has been repaired.  The locks that this takes can hold up the
 * whole stream until we commit, so it is called only after all repairs.
 */
static void
note_repair(FunctionCallInfo fcinfo, const TableRecord *table)
{
	provisional_note_unchecked(table->id);

	/*
	 * A repair does not update the link table (target/links.h), by which cascades find child rows.
	 * So have the workers mend the table, which updates the link table too.
	 */
	if (OidIsValid(table->link_table))
	{
		argument_source_to_change(fcinfo, false);
		alter_copy_again(table_load(table->id), "it was repaired, and cascades reach it");
	}
}

static bool
may_see_rows(Oid target)
{
	bool missing = false;

	return pg_class_aclcheck_ext(target, GetUserId(), ACL_SELECT, &missing) == ACLCHECK_OK &&
		   check_enable_rls(target, InvalidOid, true) != RLS_ENABLED;
}

static void
return_verdict(const Verdict *verdict, ReturnSetInfo *result)
{
	Datum values[] = {CStringGetTextDatum(verdict->table->database),
					  CStringGetTextDatum(verdict->table->name),
					  Int64GetDatum(verdict->differences.source_rows),
					  Int64GetDatum(verdict->differences.row_count),
					  Int64GetDatum(verdict->repaired),
					  DirectFunctionCall1(jsonb_in, CStringGetDatum(verdict->sample))};
	bool nulls[lengthof(values)] = {[5] = !may_see_rows(verdict->table->target)};

	tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}

static List *
tables_argument(FunctionCallInfo fcinfo, const SourceRecord *source)
{
	const TableRecord *table;

	if (PG_ARGISNULL(1))
		return table_ids(source->id);
	table = find_replicated_table(source, argument_required(fcinfo, 1, "table_name"));
	if (table->life.dropped)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot verify table %s, which MySQL has dropped", table_label(table)));
	if (table->options.mode == MODE_NONE)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot verify table %s, whose mode keeps no rows", table_label(table)));
	return list_make1_int(table->id);
}

/* The rows that are still wrong.  A table that was never copied is meant to lack some. */
static int64
count_faults(const Verdict *verdict, const TableRecord *table)
{
	const Differences *differences = &verdict->differences;

	if (table->options.copy)
		return differences->row_count - verdict->repaired;
	return Max(differences->row_count - differences->missing - verdict->repaired_in_place, 0);
}

/*
 * Records how many rows of a table are still wrong.  Records nothing if the table has changed since
 * it was compared, or if its differences may be changes that a destination has yet to send.
 */
static void
note_differences(const Verdict *verdict)
{
	MemoryContext caller = scratch_begin();
	const TableRecord *now = table_load(verdict->table->id);
	TableRecord compared = *verdict->table;

	if (now != NULL && now->definition != NULL &&
		hash_definition(now->definition) == verdict->definition_hash)
	{
		int64 faults = count_faults(verdict, now);

		compared.definition = now->definition;
		if (judge_table_is_same(&compared, now) && (faults == 0 || !verdict->inconclusive))
			check_note_differences(now, faults, verdict->began_at);
	}
	scratch_end(caller);
}

static void
verify_source(FunctionCallInfo fcinfo)
{
	SourceRecord *source = argument_source(fcinfo);
	bool repair = !PG_ARGISNULL(2) && PG_GETARG_BOOL(2);
	bool has_written = TransactionIdIsValid(GetTopTransactionIdIfAny());
	Verdict *verdicts;
	Upstream *upstream;
	List *ids;
	int level;

	source_check_owner(source);
	if (repair)
	{
		PreventCommandIfReadOnly("a repair");
		check_begin_repair(source->id);
	}
	ids = tables_argument(fcinfo, source);
	verdicts = palloc0(list_length(ids) * sizeof(Verdict));
	begin_materialized_result(fcinfo);
	upstream = source_connect(source);
	holdup_warn_of_stopped_replica(upstream);
	level = NewGUCNestLevel();
	settings_pin_for_rows();
	setting_for_level("deadlock_timeout", "2s"); /* in a deadlock, the stream is to give way */
	progress_start("reading both sides", "rows", (double) (SIDE_COUNT * totals_estimate_rows(ids)));

	for (int i = 0; i < list_length(ids); i++)
	{
		verdicts[i].caller_has_written = has_written;
		compare_and_forget(upstream, list_nth_int(ids, i), repair, &verdicts[i]);
	}
	for (int i = 0; i < list_length(ids); i++)
	{
		Verdict *verdict = &verdicts[i];

		if (verdict->differences.file != NULL)
		{
			repair_table(upstream, verdict);
			differences_close(&verdict->differences);
		}
		if (verdict->table != NULL)
			return_verdict(verdict, (ReturnSetInfo *) fcinfo->resultinfo);
	}
	for (int i = 0; i < list_length(ids); i++)
		if (verdicts[i].repaired > 0)
			note_repair(fcinfo, verdicts[i].table);
	for (int i = 0; i < list_length(ids) && !XactReadOnly; i++)
		if (verdicts[i].table != NULL)
			note_differences(&verdicts[i]);
	pgstat_progress_end_command();
	AtEOXact_GUC(false, level);
	connection_close(upstream->connection);
}

Datum
mysql_cdc_verify(PG_FUNCTION_ARGS)
{
	PreventCommandDuringRecovery("mysql_cdc.verify()");
	if (IsolationUsesXactSnapshot())
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("mysql_cdc.verify needs the isolation level READ COMMITTED"),
				errdetail("It has to see what the stream commits while it runs."));
	if (argument_is_destination(fcinfo))
		destination_verify(fcinfo);
	else
		verify_source(fcinfo);
	return (Datum) 0;
}
