/*
 * wait.c
 *		Waiting, from a procedure, until a source has caught up.
 *
 * wait(), run() and the cut-over all wait here.  We first set a "goal", which is the present end of
 * MySQL's log.  A polled source has no log, so its goal is a comparison of its tables that begins
 * after we have asked for it.  The wait succeeds once the stream worker has reached the goal, and
 * no table is still being loaded or mended, or is behind.
 *
 * We poll the worker's report in shared memory every few milliseconds, and the catalog less often.
 * We commit before each look at the catalog, so as not to hold one snapshot for the whole wait.
 * That is why the caller must be a procedure.
 *
 * The worker's report can mislead in two ways, which stream_has_arrived() guards against:
 *
 * - The source's address may have come to lead to another server, and positions in different
 *   servers' logs cannot be compared.  So the report counts only if the worker's connection has the
 *   same server fingerprint as ours.
 * - MySQL's log may have been reset, while the worker still reports a high position in the old log.
 *   So the report counts only if the server's log reaches that position.
 *
 * run() pauses the source when the wait ends, which discards whatever the workers have not
 * committed.  So for run() the wait goes into "overtime" after the deadline, until the work that
 * the workers had begun by then has been committed or has stalled.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "access/xlog_internal.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "api/destinations.h"
#include "api/holdup.h"
#include "api/unsent.h"
#include "api/wait.h"
#include "catalog/checks.h"
#include "catalog/totals.h"
#include "report/progress.h"
#include "report/waiting.h"
#include "worker/poll_worker.h"

#define STREAM_POLL_MS 2
#define CATALOG_POLL_MS 50
#define PROGRESS_POLL_MS 250
#define PROGRESS_PACE 30
#define RECONNECT_MS 1000
#define MAX_NAMED_TABLES 10

/*
 * A "piece" is what a worker does between two commits, such as a batch or an index build.  Being
 * busy with one counts as progress only after this time, since even an idle worker begins a short
 * piece at every heartbeat.
 */
#define LONG_PIECE_MS 250

/* After the deadline, we stop waiting for work that has shown no progress for this long. */
#define OVERTIME_PATIENCE_MS 3000

PG_FUNCTION_INFO_V1(mysql_cdc_wait);

typedef struct Progress
{
	TimestampTz at;
	SourceTotals totals;
	StreamReport report;
	uint64 bytes_copied;
} Progress;

typedef struct Waiter
{
	Upstream *upstream;
	TimestampTz connected_at;
	Goal goal;
	LogPoint verified; /* a place that the server's log is known to reach */
	Progress first;
	Progress last_change;
	TimestampTz measure_at;
	TimestampTz noticed_at;

	/* For a caller that will pause the source. */
	bool will_pause;
	TimestampTz cut_off; /* once set, pieces of work that begin later are not waited for */
	PieceSurvey pieces;
	TimestampTz pieces_moved_at;
} Waiter;

void
wait_begin_procedure(FunctionCallInfo fcinfo, const char *name)
{
	if (castNode(CallContext, fcinfo->context)->atomic)
		ereport(ERROR, errcode(ERRCODE_ACTIVE_SQL_TRANSACTION),
				errmsg("mysql_cdc.%s cannot run inside a transaction block", name),
				errdetail("The workers would not see what the transaction has done."),
				errhint("Commit first, and send the CALL as a statement of its own."));
	SPI_connect_ext(SPI_OPT_NONATOMIC);
}

TimestampTz
wait_deadline(FunctionCallInfo fcinfo, int number)
{
	if (PG_ARGISNULL(number))
		return DT_NOEND;
	return DatumGetTimestampTz(DirectFunctionCall2(timestamptz_pl_interval,
												   TimestampTzGetDatum(GetCurrentTimestamp()),
												   PG_GETARG_DATUM(number)));
}

void
wait_check_health(const SourceRecord *waited_for)
{
	SourceRecord *source = source_load(waited_for->id);
	const TableRecord *held;
	char *error;
	int failed;

	if (source == NULL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("source \"%s\" has been removed", waited_for->name));
	if (strcmp(source->state, "error") == 0)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("source \"%s\" has failed: %s", source->name, source->last_error));
	failed = table_first_failure(source->id, &error);
	if (failed != 0)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("table %s has failed: %s", table_label(table_load(failed)), error),
			errhint(
				"mysql_cdc.tables has the details.  Once the cause is mended, call mysql_cdc.resume()."));
	held = unsent_find_held_table(source->id);
	if (held != NULL)
		unsent_require_running(held);
	if (!source->running)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("source \"%s\" is paused", source->name),
				errhint("Call mysql_cdc.resume()."));
}

static bool
source_has_stopped(int source_id)
{
	SourceRecord *source = source_load(source_id);

	return source == NULL || !source->running || strcmp(source->state, "error") == 0;
}

/* Whether a table is on its way to streaming, and no failed cascade parent holds it back. */
static bool
any_table_can_advance(Upstream *upstream)
{
	ListCell *cell;

	foreach(cell, sql_ints(catalog_query("SELECT table_id FROM mysql_cdc.table_progress"
										 " WHERE source_id = $1"
										 " AND state IN ('pending', 'copying', 'catching_up')",
										 param_int(upstream->source->id))))
	{
		const TableRecord *table = table_load(lfirst_int(cell));

		if (table != NULL && holdup_find_failed_parent(upstream, table) == NULL)
			return true;
	}
	return false;
}

Goal
goal_for_now(const Upstream *upstream, int table_id)
{
	return (Goal){upstream->source->id, table_id, upstream_log_end(upstream)};
}

bool
goal_is_reached(Goal *goal, const StreamReport *report)
{
	if (point_is_valid(goal->log_end))
		return point_compare(report->applied, goal->log_end) >= 0;
	return poll_worker_has_compared(goal->source_id, goal->table_id, &goal->ticket);
}

static void
set_goal(Waiter *waiter)
{
	waiter->connected_at = GetCurrentTimestamp();
	waiter->goal = goal_for_now(waiter->upstream, 0);
	waiter->verified = waiter->goal.log_end;
}

static bool
stream_has_arrived(Waiter *waiter)
{
	StreamReport report = shared_read(waiter->upstream->source->id).report;

	if (report.fingerprint != waiter->upstream->fingerprint)
	{
		/* Either we or the worker are on a server that the address no longer leads to. */
		if (report.fingerprint != 0 &&
			TimestampDifferenceExceeds(waiter->connected_at, GetCurrentTimestamp(), RECONNECT_MS))
		{
			connection_close(waiter->upstream->connection);
			upstream_connect(waiter->upstream);
			set_goal(waiter);
		}
		waiter->goal.ticket = 0;
		return false;
	}
	if (!goal_is_reached(&waiter->goal, &report))
		return false;

	/*
	 * If the worker reports a position beyond the end of the log, the log has been reset and the
	 * worker has yet to notice.  It has not arrived then.
	 */
	if (point_compare(report.applied, waiter->verified) > 0)
		waiter->verified = upstream_log_end(waiter->upstream);
	return point_compare(report.applied, waiter->verified) <= 0;
}

static void
notice_progress(int source_id, const Progress *first, const Progress *now)
{
	double seconds = (double) (now->at - first->at) / USECS_PER_SEC;
	double megabyte = 1024 * 1024;
	Share share = {.obstacle = holdup_describe(source_id)};
	double gained;

	if (now->totals.copying > 0)
	{
		share.work = psprintf("copying (tables left: %d)", now->totals.copying);
		share.unit = "rows";
		share.done = (double) now->totals.rows_copied;
		share.left = (double) now->totals.rows_to_copy;
		gained = share.done - (double) first->totals.rows_copied;
	}
	else
	{
		share.work = "reading the log";
		share.unit = "MB";
		share.left = (double) Max(now->report.lag_bytes, 0) / megabyte;
		share.done = gained = now->report.lag_bytes > 0 ?
								  (double) first->report.lag_bytes / megabyte - share.left :
								  0;
	}
	share.rate = gained > 0 ? gained / seconds : 0;
	progress_notice(share);
}

static void
measure_progress(Waiter *waiter, TimestampTz now)
{
	int id = waiter->upstream->source->id;
	SourceSlot slot = shared_read(id);
	Progress progress = {now, totals_of_source(id), slot.report, slot.bytes_copied};
	const Progress *last = &waiter->last_change;

	if (waiter->first.at == 0)
		waiter->first = progress;
	waiter->first.report.lag_bytes = Max(waiter->first.report.lag_bytes, progress.report.lag_bytes);
	if (progress.totals.rows_copied != last->totals.rows_copied ||
		progress.totals.copying != last->totals.copying ||
		progress.bytes_copied != last->bytes_copied ||
		point_compare(progress.report.applied, last->report.applied) > 0)
		waiter->last_change = progress;

	/* Adding up the totals of many tables is slow, so do it less often the longer it takes. */
	waiter->measure_at = Max(TimestampTzPlusMilliseconds(now, PROGRESS_POLL_MS),
							 now + PROGRESS_PACE * (GetCurrentTimestamp() - now));
	if (progress_is_due(&waiter->noticed_at, now))
		notice_progress(id, &waiter->first, &progress);
}

/*
 * Looks at the pieces of work that the workers have in hand, and counts a piece that is computing
 * or reading as progress.  A large transaction or an index build shows no other progress before it
 * ends.  At the deadline, this also sets the cut-off for the overtime.
 */
static void
watch_pieces(Waiter *waiter, TimestampTz deadline, TimestampTz now)
{
	int id = waiter->upstream->source->id;
	StreamReport report = shared_read(id).report;
	uint64 bytes_read = waiter->pieces.bytes_read;

	/*
	 * However early the deadline is, give the stream worker one turn, in which it starts the other
	 * workers.
	 */
	if (now >= deadline && waiter->cut_off == 0 &&
		(point_is_valid(report.applied) || report.current_as_of != 0 ||
		 holdup_describe(id) != NULL))
		waiter->cut_off = waiter->pieces_moved_at = now;
	waiter->pieces = holdup_survey_pieces(
		id, waiter->cut_off ? waiter->cut_off : TimestampTzPlusMilliseconds(now, -LONG_PIECE_MS));
	if (waiter->pieces.computing || waiter->pieces.bytes_read != bytes_read)
		waiter->pieces_moved_at = waiter->last_change.at = now;
}

static bool
has_overtime(const Waiter *waiter, TimestampTz now)
{
	return waiter->will_pause && (waiter->cut_off == 0 || waiter->pieces.count > 0) &&
		   !TimestampDifferenceExceeds(waiter->pieces_moved_at, now, OVERTIME_PATIENCE_MS);
}

/* Whether a table is known to differ, and another session may be about to put that right. */
static bool
awaits_repair(int source_id)
{
	return check_repair_is_under_way(source_id) && check_faulty_tables(source_id, false) != NIL;
}

/*
 * Decides whether the wait is over.  If so, sets *outcome and returns true.  `arrived` says that
 * the stream worker has reached the goal.
 */
static bool
look_at_catalog(Waiter *waiter, bool arrived, TimestampTz deadline, int64 patience,
				WaitOutcome *outcome)
{
	int id = waiter->upstream->source->id;
	TimestampTz now = GetCurrentTimestamp();
	char *error;

	/* Ask this first, so that the other queries see all that a finished repair has done. */
	bool repairing = awaits_repair(id);
	bool has_failed_table = table_first_failure(id, &error) != 0;

	if (now >= waiter->measure_at || now - waiter->last_change.at > patience)
		measure_progress(waiter, now);
	if (waiter->will_pause)
		watch_pieces(waiter, deadline, now);

	/*
	 * A caller that will pause the source first lets the other tables get as far as they can.
	 * Otherwise a table that fails at every run would keep them from ever finishing a long job.
	 */
	if (source_has_stopped(id) || unsent_find_held_table(id) != NULL ||
		(has_failed_table &&
		 (!waiter->will_pause || (arrived && !any_table_can_advance(waiter->upstream)))))
		*outcome = WAIT_HOPELESS;
	else if (arrived && !repairing && !table_any_unready(id))
		*outcome = WAIT_ARRIVED;
	else if (now >= deadline && !has_overtime(waiter, now))
		*outcome = has_failed_table ? WAIT_HOPELESS : WAIT_TIMED_OUT;
	else if (now - waiter->last_change.at > patience)
		*outcome = has_failed_table ? WAIT_HOPELESS : WAIT_STALLED;
	else
		return false;
	return true;
}

/*
 * Flushes the WAL.  The workers commit asynchronously, but our caller may go on to purge MySQL's
 * log.
 */
static void
flush_workers_commits(void)
{
	XLogRecPtr next = GetXLogInsertRecPtr();

	/*
	 * At the start of a WAL page, the insert position points past the page's header.  That header
	 * is written only with the page's first record, so we can flush only up to the page's start.
	 */
	if (XLogSegmentOffset(next, wal_segment_size) == SizeOfXLogLongPHD ||
		next % XLOG_BLCKSZ == SizeOfXLogShortPHD)
		next -= next % XLOG_BLCKSZ;
	XLogFlush(next);
}

void
wait_check_differences(const SourceRecord *source)
{
	List *ids = check_faulty_tables(source->id, false);
	int count = list_length(ids);
	const TableRecord *first = NULL;
	StringInfoData names;

	initStringInfo(&names);
	for (int i = 0; i < Min(count, MAX_NAMED_TABLES); i++)
	{
		const TableRecord *table = table_load(list_nth_int(ids, i));

		if (table == NULL)
			continue;
		appendStringInfo(&names, "%s%s", first ? ", " : "", table_label(table));
		first = first ? first : table;
	}
	if (first == NULL)
		return;
	if (count > MAX_NAMED_TABLES)
		appendStringInfo(&names, " and %d more", count - MAX_NAMED_TABLES);
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg_plural("%d table of source \"%s\" is known to differ from MySQL",
						  "%d tables of source \"%s\" are known to differ from MySQL", count, count,
						  source->name),
			errdetail("A comparison or a conflict has shown differences in %s.  All changes have "
					  "arrived, but they do not undo a write to a target, or one that MySQL has "
					  "not logged.",
					  names.data),
			errhint("Mend each table with a call such as SELECT mysql_cdc.resync(%s, %s);",
					quote_literal_cstr(source->name),
					quote_literal_cstr(quote_mysql_table(first->database, first->name))));
}

WaitOutcome
wait_for_source(SourceRecord *source, TimestampTz deadline, int64 patience, WaitCaller waiting)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext context = AllocSetContextCreate(caller, "wait", ALLOCSET_DEFAULT_SIZES);
	Waiter waiter = {.upstream = source_connect(source), .will_pause = waiting == CALLER_RUN};
	TimestampTz looked_at = 0;
	WaitOutcome outcome;
	bool decided = false;

	/* A cut-over waits many times, and reports a stopped replica once, as a finding. */
	if (waiting != CALLER_CUTOVER)
		holdup_warn_of_stopped_replica(waiter.upstream);
	set_goal(&waiter);
	waiter.noticed_at = waiter.last_change.at = waiter.pieces_moved_at = GetCurrentTimestamp();
	waiter.measure_at = TimestampTzPlusMilliseconds(waiter.noticed_at, PROGRESS_POLL_MS);
	for (;;)
	{
		bool arrived;

		MemoryContextSwitchTo(context);
		MemoryContextReset(context);

		/*
		 * Check the stream's position before the tables' states.  On its way to the goal the stream
		 * may add a table or start a mend, which we would miss in the other order.
		 */
		arrived = stream_has_arrived(&waiter);
		if ((arrived && !shared_read(source->id).has_tables_under_way) ||
			TimestampDifferenceExceeds(looked_at, GetCurrentTimestamp(), CATALOG_POLL_MS))
		{
			/* Holding a snapshot all this time would keep the targets from being pruned. */
			SPI_commit();
			decided = look_at_catalog(&waiter, arrived, deadline, patience, &outcome);
			looked_at = GetCurrentTimestamp();
		}
		if (decided)
			break;
		waiting_sleep(WAITING_WORKER, STREAM_POLL_MS);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
	connection_close(waiter.upstream->connection);
	if (outcome == WAIT_ARRIVED)
		flush_workers_commits();
	return outcome;
}

static void
report_timeout(const SourceRecord *source)
{
	const char *obstacle = holdup_describe(source->id);
	int under_way = table_count_under_way(source->id, PG_INT32_MAX);

	if (obstacle == NULL && awaits_repair(source->id))
		obstacle =
			"A table is known to differ, and a repair by mysql_cdc.verify() has yet to commit.";
	ereport(ERROR, errcode(ERRCODE_QUERY_CANCELED),
			errmsg("timed out waiting for source \"%s\"", source->name),
			obstacle ? errdetail_internal("%s", obstacle) :
			under_way > 0 ?
					   errdetail_plural("%d table is not streaming yet.",
										"%d tables are not streaming yet.", under_way, under_way) :
					   errdetail("It has not reached the end of the log yet."),
			errhint("It goes on meanwhile.  See mysql_cdc.sources and mysql_cdc.tables."));
}

static void
wait_until_caught_up(SourceRecord *source, TimestampTz deadline, WaitCaller waiting)
{
	WaitOutcome outcome;

	do
	{
		wait_check_health(source);
		outcome = wait_for_source(source, deadline, PG_INT64_MAX, waiting);
	} while (outcome == WAIT_HOPELESS);
	if (outcome != WAIT_ARRIVED)
		report_timeout(source);
}

void
wait_for_cutover(SourceRecord *source, TimestampTz deadline)
{
	wait_until_caught_up(source, deadline, CALLER_CUTOVER);
}

Datum
mysql_cdc_wait(PG_FUNCTION_ARGS)
{
	TimestampTz deadline = wait_deadline(fcinfo, 1);
	SourceRecord *source;

	wait_begin_procedure(fcinfo, "wait");
	if (argument_is_destination(fcinfo))
	{
		destination_wait(fcinfo, deadline);
		SPI_finish();
		PG_RETURN_VOID();
	}
	source = argument_source(fcinfo);
	source_check_owner(source);
	wait_until_caught_up(source, deadline, CALLER_WAIT);
	wait_check_differences(source);
	SPI_finish();
	PG_RETURN_VOID();
}
