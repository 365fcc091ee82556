/*
 * check_worker.c
 *		Comparing each table with MySQL now and then, in the background.
 *
 * A write that is kept out of MySQL's log, or that is made directly to a target, leaves no trace in
 * the stream.  So each table is compared once every mysql_cdc.verify_interval, in the way of
 * verify(), and the view "status" shows the result.  Nothing is repaired automatically, because the
 * target may hold the only good copy of a row.
 *
 * The stream worker starts a check worker when a table is due.  The check worker takes steps for a
 * moment, stores how long the source must rest to make up for them, and exits.  So it occupies a
 * process for only a small share of the time.  Each step compares the range of keys that one short
 * read covers, and commits how far it has come.
 *
 * Some tables are compared whole, in a single step that is followed by a longer rest.  These are
 * tables whose keys the two servers cannot divide into the same ranges.  They include a table with
 * text in its key, once some range has a key on only one side, because Postgres may have sorted
 * that key into another range.
 *
 * A check worker has the lowest priority.  It abandons its step if another worker needs its
 * process, or if the table stops streaming.  That covers DDL that waits for our lock on the target,
 * since the wait takes the table out of the stream.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/ipc.h"
#include "storage/lock.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "catalog/checks.h"
#include "catalog/claims.h"
#include "catalog/events.h"
#include "copy/judge.h"
#include "copy/mend.h"
#include "copy/target_range.h"
#include "relation/blame.h"
#include "shape/source_key.h"
#include "target/locks.h"
#include "worker/allotment.h"
#include "worker/check_worker.h"
#include "worker/delivery.h"
#include "worker/failure.h"
#include "worker/process.h"

/* The pause after some work lasts this many times as long, so comparing takes 2% of the time. */
#define REST_FACTOR 49

/* A worker begins no further step after this long. */
#define WORK_MS 100

/*
 * The longest and the shortest time between the stream worker's searches for a table that is due.
 */
#define MAX_LOOK_SECONDS 60
#define MIN_LOOK_MS 250

#define STREAM_POLL_MS 2
#define STREAM_PATIENCE_MS 10000
#define WANTED_CHECK_MS 100

/* A table that could not be compared is tried again after at most this long. */
#define RETRY_SECONDS 3600

#define CHECK_LOCK_CLASS 0x6D0C

typedef struct Check
{
	int source_id;
	Upstream *upstream;
	TableRecord *table; /* of the step under way, or NULL */
	TimestampTz started;
	int64 idle; /* microseconds since then that were not work */
} Check;

int verify_interval_seconds = 7 * SECS_PER_DAY;

static Check check;

PGDLLEXPORT void mysql_cdc_check_main(Datum argument);

static bool
process_is_needed(const SourceSlot *slot)
{
	return slot->copy_needed_since != 0 || allotment_is_due_to_others(slot);
}

void
check_worker_start_if_due(Stream *stream)
{
	static BackgroundWorkerHandle *worker;
	static TimestampTz look_at;
	static int looked_with_interval;
	TimestampTz now;
	TimestampTz due;
	pid_t pid;

	if (verify_interval_seconds == 0 || !stream->upstream->online)
		return;
	now = GetCurrentTimestamp();
	if (now < look_at && looked_with_interval == verify_interval_seconds)
		return;
	looked_with_interval = verify_interval_seconds;
	look_at = TimestampTzPlusMilliseconds(now, MIN_LOOK_MS);
	if (worker != NULL && GetBackgroundWorkerPid(worker, &pid) != BGWH_STOPPED)
		return;
	if (worker != NULL)
		pfree(worker);
	worker = NULL;

	process_begin_unmarked(0);
	if (check_find_next(stream->source_id, verify_interval_seconds, &due) == 0)
		due = now + verify_interval_seconds * USECS_PER_SEC;
	process_commit();
	if (due > now)
		look_at = Max(look_at, Min(due, now + MAX_LOOK_SECONDS * USECS_PER_SEC));
	else if (!process_is_needed(stream->slot))
	{
		MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

		worker = shared_start_worker("check", MyDatabaseId, stream->source_id);
		MemoryContextSwitchTo(caller);
	}
}

/* Raises an error if the step should be abandoned. */
static void
require_wanted(void)
{
	SourceSlot slot = shared_read(check.source_id);

	if (source_running_generation(check.source_id) < 0 || process_is_needed(&slot) ||
		slot.report.fingerprint != check.upstream->fingerprint ||
		!judge_table_is_unchanged(check.table))
		raise_superseded();
}

static void
require_wanted_now_and_then(void)
{
	static TimestampTz checked_at;
	TimestampTz now = GetCurrentTimestamp();
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext context;

	if (!TimestampDifferenceExceeds(checked_at, now, WANTED_CHECK_MS))
		return;
	checked_at = now;
	context = AllocSetContextCreate(caller, "wanted", ALLOCSET_DEFAULT_SIZES);
	MemoryContextSwitchTo(context);
	require_wanted();
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
}

/* Waits for the stream to catch up, but abandons the step if the stream is far behind. */
static void
await_stream(Sides *sides)
{
	LogPoint goal = server_log_end(check.upstream->connection, NULL);
	TimestampTz since = GetCurrentTimestamp();

	while (point_compare(shared_read(check.source_id).report.applied, goal) < 0)
	{
		if (TimestampDifferenceExceeds(since, GetCurrentTimestamp(), STREAM_PATIENCE_MS))
			raise_superseded();
		require_wanted_now_and_then();
		process_sleep(STREAM_POLL_MS);
	}
	require_wanted();
}

/*
 * A change that the table's way back has yet to send is no fault.  The application may go on
 * writing to the target, so we have the changes delivered and compare again, until the keys that
 * differ stay the same.  Raises an error if we cannot tell, and the table is then tried later.
 */
static void
rule_out_unsent_changes(Sides *sides, Differences *differences)
{
	bool steady = false;

	differences->steady_checks = 0;
	while (!steady && differences->count > 0 && !sides->outdated)
	{
		delivery_require(check.upstream, check.table);
		steady = judge_recheck(sides, differences);
	}
}

/* A change that reaches the source through a replica may be on its way for any length of time. */
static bool
can_judge(const TableRecord *table)
{
	return check_judges(table) &&
		   !delivery_may_arrive_late(check.upstream, delivery_ways_back(table));
}

static void
judge_again_later(Sides *sides, Differences *differences)
{
	TimestampTz since = GetCurrentTimestamp();

	while (!TimestampDifferenceExceeds(since, GetCurrentTimestamp(), CONFIRM_AFTER_MS))
	{
		require_wanted_now_and_then();
		process_sleep(WANTED_CHECK_MS);
	}
	check.idle += GetCurrentTimestamp() - since;
	judge_again(sides, differences);
}

static void
confirm_differences(Sides *sides, Differences *differences)
{
	if (judge_needs_confirming(sides))
		judge_again_later(sides, differences);
	if (delivery_ways_back(check.table) != NIL)
		rule_out_unsent_changes(sides, differences);
}

/*
 * Describes what the saved progress of a comparison depends on.  The progress stays valid through
 * any DDL that changes neither the key nor the rows.
 */
static char *
basis_of(const TableRecord *table)
{
	const SchemaIndex *order = source_key_index(table->definition);
	char *basis = psprintf(INT64_FORMAT, table->life.epoch);

	for (int i = 0; order != NULL && i < order->part_count; i++)
	{
		const SchemaColumn *column = &table->definition->columns[order->parts[i].column];

		basis = psprintf("%s, %s %s %s %d", basis, column->name, schema_column_type(column),
						 column->collation ? column->collation : "", order->parts[i].descending);
	}
	return basis;
}

/* Compares the next range, or without `by_ranges`, all rows.  `sample` is set if any differ. */
static RangeOutcome
compare(Shape *shape, CheckProgress *progress, bool by_ranges, char **sample)
{
	Sides *sides = sides_create(check.upstream, shape);
	Differences differences;
	bool is_sure;

	sides->line_up = await_stream;
	if (by_ranges)
	{
		sides->range.after = progress->compared_up_to;
		sides->ends_range = true;
		sides->read_limit = progress->read_limit;
	}
	differences = judge_differences(sides);
	is_sure = differences.unpaired == 0 ||
			  (sides->range.after == NIL && sides->range.up_to == NIL) ||
			  target_range_is_exact(shape);
	if (is_sure && differences.count > 0 && !sides->outdated)
		confirm_differences(sides, &differences);
	if (is_sure && differences.count > 0 && !sides->outdated)
		*sample = mend_describe(sides, &differences);
	differences_close(&differences);

	if (sides->outdated)
	{
		if (!judge_confirm_redefinition(sides))
			raise_superseded();
		return OUTCOME_REDEFINED;
	}
	if (!is_sure)
		return OUTCOME_UNORDERED;
	progress->found = (by_ranges ? progress->found : 0) + differences.row_count;
	progress->compared_up_to = sides->range.up_to;
	progress->read_limit = sides->read_limit;
	return OUTCOME_NONE;
}

static void
compare_next_rows(const TableRecord *table)
{
	Shape *shape = shape_create(table, table->definition, check.upstream->server->flavor.version);
	CheckProgress progress = check_load_progress(table->id, basis_of(table));
	bool had_found = progress.found > 0;
	RangeOutcome outcome = OUTCOME_UNORDERED;
	char *sample = NULL;

	pgstat_report_activity(STATE_RUNNING, psprintf("comparing %s", table_label(table)));
	if (source_key_is_usable(shape) && target_range_is_indexed(shape))
		outcome = compare(shape, &progress, true, &sample);
	if (outcome == OUTCOME_UNORDERED)
		outcome = compare(shape, &progress, false, &sample);

	source_lock(check.source_id, ShareLock);

	/*
	 * If an alter worker has claimed the table meanwhile, locking the table would terminate that
	 * worker.
	 */
	if (claim_is_held(table->id))
		raise_superseded();
	table_lock(table->id);
	require_wanted();
	if (outcome == OUTCOME_REDEFINED)
	{
		event_record_for(table, "difference", "MySQL's definition is not what the log implied",
						 NULL);
		check_note_redefinition(table);
		check_end_turn(table->id, GetCurrentTimestamp(), false);
		return;
	}
	if (sample != NULL && !had_found)
		event_record_for(table, "difference", "rows differ from MySQL's", sample);
	if (progress.compared_up_to != NIL)
		check_save_progress(table, &progress);
	else
	{
		check_note_differences(table, progress.found, GetCurrentTransactionStartTimestamp());
		check_end_turn(table->id, GetCurrentTimestamp(), true);
	}
}

/* Returns false if no table is due. */
static bool
take_step(void)
{
	TimestampTz due;
	int id;

	process_begin_unmarked(0);
	limit_lock_waits_for_rows();
	id = check_find_next(check.source_id, verify_interval_seconds, &due);
	if (id != 0 && due <= GetCurrentTimestamp() && verify_interval_seconds > 0)
		check.table = table_load(id);
	if (check.table != NULL && can_judge(check.table))
	{
		blame_table(check.table);
		compare_next_rows(check.table);
	}
	else if (check.table != NULL)
		check_end_turn(id, GetCurrentTimestamp(), false);
	process_commit();
	return check.table != NULL;
}

static void
take_steps(void *arg)
{
	SourceRecord *source;

	process_begin_unmarked(check.source_id);
	source = source_load(check.source_id);
	if (source == NULL || !source->running)
		raise_superseded();
	process_identify(source, NULL);
	check.upstream = upstream_create(source);
	process_commit();
	upstream_connect(check.upstream);

	scan_check_hook = require_wanted_now_and_then;
	while (take_step() &&
		   !TimestampDifferenceExceeds(check.started + check.idle, GetCurrentTimestamp(), WORK_MS))
		check.table = NULL;
}

/* A table that cannot be compared must not keep the others from their turns. */
static void
put_table_off(const TableRecord *table, const ErrorData *error)
{
	int64 sooner = Max(verify_interval_seconds - RETRY_SECONDS, 0) * USECS_PER_SEC;

	check_end_turn(table->id, GetCurrentTimestamp() - sooner, false);
	event_record_for(table, "error",
					 psprintf("could not be compared with MySQL: %s", error_summary(error)),
					 error_particulars(error));
}

static void
rest(void *arg)
{
	const ErrorData *error = arg;
	Remedy remedy = error != NULL ? failure_decide(error, WRITE_ONE_BY_ONE) : REMEDY_START_OVER;
	TimestampTz now = GetCurrentTimestamp();

	process_begin_unmarked(check.source_id);
	check_rest_until(check.source_id, now + REST_FACTOR * (now - check.started - check.idle));
	if (remedy != REMEDY_START_OVER)
		process_log(error);

	/* An alter worker that has claimed the table may keep its row locked for hours. */
	if (remedy != REMEDY_START_OVER && check.table != NULL && !claim_is_held(check.table->id))
		put_table_off(check.table, error);
	process_commit();
}

void
mysql_cdc_check_main(Datum argument)
{
	ErrorData *error;
	LOCKTAG tag;

	check.source_id = process_start(argument);
	check.started = GetCurrentTimestamp();

	/*
	 * Allow one check worker for each source.  A restarted stream worker does not know whether one
	 * is still running.
	 */
	SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, 0, check.source_id, CHECK_LOCK_CLASS);
	if (LockAcquire(&tag, ExclusiveLock, true, true) == LOCKACQUIRE_NOT_AVAIL)
		proc_exit(0);

	error = process_try(take_steps, NULL);
	blame_table(NULL);
	(void) process_try(rest, error);
	proc_exit(0);
}
