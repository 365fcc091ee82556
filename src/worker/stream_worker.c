/*
 * stream_worker.c
 *		The stream worker, of which each running source has one.
 *
 * The worker connects, finds its place in the log (attach.c), and then takes turns at four things:
 *
 * - housekeeping, when that is due, which moves tables through their states and starts the copy and
 *	 alter workers (housekeeping.c);
 * - some batches of the catch-up lane, if any table is behind (catch_up.c);
 * - a refresh, if any rows are suspect (mending.c);
 * - a batch of the main lane (lane.c).
 *
 * One process does all four, so they never race with each other, but each keeps the others waiting.
 * For a polled source, poll_worker.c takes the place of this loop.
 *
 * The worker keeps nothing across a change of configuration or a failure of the source as a whole.
 * It exits, the launcher starts it again, and the new worker goes by the catalog.  That is safe
 * because rows commit together with their position.  A failure of a single table does not end the
 * worker; see attempt.c.
 *
 * A configuring call may come at any moment.  The worker notices between two turns, by the count of
 * requests in its slot (catalog/shared.c).  Work that is under way then is checked under the
 * source's lock before it commits (catalog/generation.c).  Copy and alter workers may outlive the
 * stream worker that started them, so a new stream worker must expect to find some running.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/ipc.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "catalog/events.h"
#include "catalog/standstill.h"
#include "catalog/unpublished.h"
#include "relation/blame.h"
#include "worker/attach.h"
#include "worker/catch_up.h"
#include "worker/check_worker.h"
#include "worker/failure.h"
#include "worker/housekeeping.h"
#include "worker/lane.h"
#include "worker/mending.h"
#include "worker/poll_worker.h"
#include "worker/process.h"
#include "worker/stream.h"
#include "worker/unlogged.h"
#include "target/allowance.h"
#include "worker/slow_work.h"
#include "catalog/counts.h"

#define LAG_MEASURE_MS 1000

/* See heartbeat_is_current().  This is several times the interval between heartbeats. */
#define NOTICEABLE_LAG_MS 500

/* See check_idle_log().  The first two checks may only have met heartbeats that were queued. */
#define MAX_STALLED_CHECKS 3

/* A worker that has lasted this long is no longer counted as failing. */
#define HEALTHY_AFTER_MS 1000

PGDLLEXPORT void mysql_cdc_stream_main(Datum argument);

/* What to add to MySQL's Unix time to get our own. */
static int64
measure_clock_offset(Upstream *upstream)
{
	QueryResult *now;

	if (!upstream->online)
		return SetEpochTimestamp();
	now = connection_quick_query(upstream->connection,
								 "SELECT ROUND(UNIX_TIMESTAMP(NOW(6)) * 1000000)");
	return GetCurrentTimestamp() - strtoi64(result_value(now, 0, 0), NULL, 10);
}

/*
 * A server may go on sending heartbeats after its log has been reset.  So while idle, we raise an
 * error if the log now ends before our position.  We also raise an error if check after check finds
 * more in the log, while our position does not move.  Returns the end of the log.
 */
static LogPoint
check_idle_log(Stream *stream)
{
	static LogPoint checked_at;
	static int stalled_checks;
	LogPoint applied = stream->main.applied.point;
	LogPoint end = server_log_end(stream->upstream->connection, NULL);
	int order = point_compare(applied, end);

	if (order > 0)
		ereport(ERROR, errcode(ERRCODE_LOG_POSITION_LOST), errmsg("the binary log has been reset"));
	if (point_compare(applied, checked_at) != 0)
		stalled_checks = 0;
	checked_at = applied;
	if (order < 0 && ++stalled_checks >= MAX_STALLED_CHECKS)
		ereport(ERROR, errcode(ERRCODE_CONNECTION_FAILURE),
				errmsg("MySQL has stopped sending its binary log"));
	return end;
}

/*
 * Whether the heartbeat that ended the last batch shows that we have all of the log now.
 *
 * Heartbeats queue up while the worker is busy, and transactions may wait behind them in the client
 * library's buffer, where the reader cannot see them.  So before a heartbeat wipes out a noticeable
 * lag, we ask the server where its log ends.  A stream that keeps up asks only once a second.
 */
static bool
heartbeat_is_current(Stream *stream, TimestampTz now, TimestampTz *measured_at)
{
	static LogPoint log_end;
	LogPoint applied = stream->main.applied.point;

	if (TimestampDifferenceExceeds(*measured_at, now, LAG_MEASURE_MS) ||
		(point_compare(applied, log_end) >= 0 &&
		 TimestampDifferenceExceeds(stream->report.current_as_of, now, NOTICEABLE_LAG_MS)))
	{
		log_end = check_idle_log(stream);
		*measured_at = now;
	}
	return point_compare(applied, log_end) >= 0;
}

/*
 * Returns the time up to which a busy stream has applied MySQL's commits.  MariaDB and MySQL 5.7
 * log only the second of a commit.  If the reader ran out of input within that second, it had all
 * commits up to that moment.
 */
static TimestampTz
time_reached(const Stream *stream, TimestampTz now)
{
	const Reader *reader = stream->main.reader;
	TimestampTz committed = Min(reader->commit_time + stream->clock_offset, now);

	if (reader->commit_time % USECS_PER_SEC != 0)
		return committed;
	return Max(committed, Min(committed + USECS_PER_SEC, reader->ran_dry_at));
}

static void
report_progress(Stream *stream, TimestampTz started)
{
	static TimestampTz measured_at;
	Reader *reader = stream->main.reader;
	const SourcePosition *applied = &stream->main.applied;
	StreamReport *report = &stream->report;
	TimestampTz now = GetCurrentTimestamp();

	measured_at = Max(measured_at, started);
	if (reader->drained)
		reader->drained = heartbeat_is_current(stream, now, &measured_at);
	if (reader->drained && !report->drained)
		pgstat_report_stat(true);
	if (reader->drained != report->drained)
		pgstat_report_activity(reader->drained ? STATE_IDLE : STATE_RUNNING, "streaming");
	report->applied = applied->point;
	strlcpy(report->file_name, applied->file_name, LOG_FILE_NAME_SIZE);
	report->drained = reader->drained;
	if (reader->drained)
	{
		report->current_as_of = now;
		report->lag_bytes = 0;
	}
	else
	{
		if (reader->commit_time != 0)
			report->current_as_of = Max(report->current_as_of, time_reached(stream, now));
		if (stream->upstream->online &&
			TimestampDifferenceExceeds(measured_at, now, LAG_MEASURE_MS))
		{
			report->lag_bytes = server_bytes_after(stream->upstream->connection, applied->file_name,
												   applied->point.offset);
			measured_at = now;
		}
	}

	shared_lock(true);
	stream->slot->report = *report;
	if (TimestampDifferenceExceeds(started, now, HEALTHY_AFTER_MS))
		stream->slot->failures = 0;
	shared_unlock();
}

/*
 * Reports the source as streaming.  This waits until after the first batch, since the previous
 * worker may have failed at that very batch.
 */
static void
declare_streaming(Stream *stream)
{
	SourceRecord *source = stream->upstream->source;

	if (source->last_error == NULL)
		return;
	stream_begin(stream);
	source_set_state(stream->source_id, "streaming", NULL);
	event_record(stream->source_id, "reconnect", "streaming again");
	process_commit();
	source->last_error = NULL;
}

static bool
has_reached_stop(const Stream *stream)
{
	const Reader *reader = stream->main.reader;

	if (reader->stopped)
		return true;

	/* A commit may take a moment to show in the log, and MariaDB logs only whole seconds. */
	if (reader->stop.time == 0 || !reader->drained ||
		GetCurrentTimestamp() <= reader->stop.time + stream->clock_offset + 2 * USECS_PER_SEC)
		return false;

	/* The last heartbeat may be older than the stop, so only the server can tell what is left. */
	return point_compare(stream->main.applied.point,
						 server_log_end(stream->upstream->connection, NULL)) >= 0;
}

/*
 * Pauses the source at the place given to pause().  Tables that are behind catch up to that place
 * first.  Copies are not waited for.
 */
static void
pause_at_stop(Stream *stream)
{
	slow_work_await(stream, NIL);
	process_begin(0);
	source_lock(stream->source_id, ExclusiveLock);
	if (source_running_generation(stream->source_id) != stream->upstream->source->generation)
		raise_superseded();
	stream_save_position(stream, &stream->main.applied);
	counts_save(stream->source_id, 0);
	source_set_stop(stream->source_id, NULL);
	source_set_running(stream->source_id, false);
	event_record(stream->source_id, "configuration",
				 psprintf("paused at %s", stream->upstream->source->stop_at));
	process_commit();
}

/*
 * Whether to read from the main lane now.  A read can block until MySQL's next heartbeat, and our
 * latch does not wake it, so we do not start one while other work is due.  If the client library
 * cannot have buffered any input, we wait on the socket and the latch ourselves.
 */
static bool
main_lane_is_ready(Stream *stream, LogPoint first_end)
{
	Reader *reader = stream->main.reader;

	if (stream->catch_up.reader != NULL || stream_tending_is_due(stream) || mending_is_due(stream))
		return reader_has_input(reader);
	if (!reader->drained &&
		!(reader->saw_format && point_compare(reader->position.point, first_end) == 0))
		return true;
	return reader_await_input(reader);
}

/*
 * Saves the counts of changes, so that a shutdown loses none.  If a configuring call holds the
 * source's lock, the next worker saves them instead.
 */
static void
save_counts_at_exit(int code, Datum arg)
{
	const Stream *stream = (const Stream *) DatumGetPointer(arg);

	if (!stream->has_unsaved_counts)
		return;
	AbortOutOfAnyTransaction();
	StartTransactionCommand();
	if (source_try_lock(stream->source_id, ShareLock) && catalog_lock_extension())
		counts_save(stream->source_id, stream->counts_saved_at);
	CommitTransactionCommand();
}

static void
follow_log(Stream *stream)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "turn", ALLOCSET_DEFAULT_SIZES);
	TimestampTz started = GetCurrentTimestamp();
	LogPoint first_end = stream->upstream->online ?
							 server_log_end(stream->upstream->connection, NULL) :
							 (LogPoint){0};

	stream->upstream->first_end = first_end;
	stream->clock_offset = measure_clock_offset(stream->upstream);
	pgstat_report_activity(STATE_RUNNING, "streaming");
	stream->housekeeping_due = started;
	stream->has_unsaved_counts = true; /* the previous worker may have left some */
	before_shmem_exit(save_counts_at_exit, PointerGetDatum(stream));
	MemoryContextSwitchTo(context);
	while (stream->requests == shared_peek(&stream->slot->requests))
	{
		LogPoint until;

		process_serve_interrupts();
		registry_trim(stream->registry);
		stream_watch_address(stream);
		unlogged_watch(stream);
		stream_save_counts(stream);
		check_worker_start_if_due(stream);
		if (stream_tending_is_due(stream))
			housekeeping_run(stream);
		if (stream->catch_up.reader != NULL)
			catch_up_run(stream);
		until = mending_take_turn(stream);

		if (point_is_valid(until) || main_lane_is_ready(stream, first_end))
		{
			lane_advance(stream, &stream->main,
						 standstill_observe(stream->slot, stream->main.applied.point, until));
			if (stream->main.reader->drained || spool_size(stream->main.reader->spool) > 0)
				declare_streaming(stream);
			report_progress(stream, started);
		}
		if (has_reached_stop(stream))
		{
			pause_at_stop(stream);
			return;
		}
		shared_begin_piece();
		MemoryContextReset(context);
	}
}

static void
load_source(void *arg)
{
	Stream *stream = arg;
	SourceRecord *source;

	/*
	 * Read the count of requests before locking the source.  A call locks the source before it
	 * makes its request, so once we have the lock, we see the changes of every call that we have
	 * counted.
	 */
	stream->requests = shared_peek(&stream->slot->requests);
	process_begin(stream->source_id);
	source = source_load(stream->source_id);
	if (source == NULL || !source->running)
		raise_superseded();
	process_identify(source, &stream->main.applied);
	stream->upstream = upstream_create(source);
	unpublished_mark_all();
	process_commit();
}

static void
run_source(void *arg)
{
	Stream *stream = arg;

	pgstat_report_activity(STATE_RUNNING, "connecting");
	stream_connect(stream);
	if (stream->upstream->online)
	{
		attach_check_server(stream);
		stream_save_replica_state(stream, server_replica_state(stream->upstream->connection));
	}
	stream->report.fingerprint = stream->upstream->fingerprint;
	shared_lock(true);
	stream->slot->report.fingerprint = stream->upstream->fingerprint;
	shared_unlock();
	if (!upstream_has_log(stream->upstream))
	{
		poll_worker_run(stream);
		return;
	}
	attach_to_log(stream);
	follow_log(stream);
}

static void
record_failure(Stream *stream, const ErrorData *error)
{
	const char *summary = error_summary(error);
	SourceRecord *source;

	process_begin(stream->source_id);
	source = source_load(stream->source_id);
	if (source != NULL &&
		(stream->upstream == NULL || stream->upstream->source->generation == source->generation))
	{
		if (source->last_error == NULL || strcmp(source->last_error, summary) != 0)
			event_record(stream->source_id, "error", summary);
		source_note_current(stream->source_id, stream->report.current_as_of);
		source_set_state(stream->source_id,
						 failure_decide(error, WRITE_ONE_BY_ONE) == REMEDY_RECONNECT ? "retrying" :
																					   "error",
						 summary);
	}
	process_commit();
}

void
mysql_cdc_stream_main(Datum argument)
{
	static Stream stream = {.main.id = LANE_MAIN, .catch_up.id = LANE_CATCH_UP};
	ErrorData *error;

	stream.source_id = process_start(argument);
	stream.slot = shared_attach(stream.source_id, true);
	if (stream.slot == NULL)
		proc_exit(0);

	allowance_impose();
	error = process_try(load_source, &stream);
	if (error != NULL && error->sqlerrcode == ERRCODE_SUPERSEDED)
		shared_give_up(stream.slot, stream.requests);
	if (error == NULL)
		error = process_try(run_source, &stream);
	blame_table(NULL);
	if (error == NULL || error->sqlerrcode == ERRCODE_SUPERSEDED)
		proc_exit(0);

	/* While the server is down, report the outage, not that the archive has no more files. */
	if (stream.outage != NULL && error->sqlerrcode == ERRCODE_NOT_IN_ARCHIVE)
		error = stream.outage;
	process_log(error);
	if (error->sqlerrcode == ERRCODE_LOG_POSITION_LOST)
		attach_give_up_position(&stream, error->message);
	else if (error->sqlerrcode == ERRCODE_CASCADES_OMITTED)
		attach_distrust_cascade_logging(&stream, error->message);
	else
		record_failure(&stream, error);

	/*
	 * End the copy workers too.  They would wait much longer on a dead link, or go on assuming that
	 * the server logs cascades.
	 */
	if (error->sqlerrcode == ERRCODE_LINK_HUNG || error->sqlerrcode == ERRCODE_CASCADES_OMITTED)
		shared_terminate(MyDatabaseId, stream.source_id);
	proc_exit(0);
}
