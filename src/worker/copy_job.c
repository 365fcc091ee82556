/*
 * copy_job.c
 *		The range that a copy worker has claimed, and the transactions in which it works on it.
 *
 * The stream worker cancels a copy worker's step by advancing the table's epoch.  The copy worker
 * checks the epoch before every commit, and now and then during a long read.
 */
#include "postgres.h"

#include "access/xact.h"
#include "pgstat.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "catalog/claims.h"
#include "poll/columns.h"
#include "relation/blame.h"
#include "target/locks.h"
#include "worker/copy_job.h"
#include "worker/process.h"

#define STREAM_POLL_MS 5
#define CHECK_MS 250

/*
 * How long to wait for a stream that does not move.  There must be a limit, since the table may be
 * behind a cascade parent that is itself waiting for a free copy worker.
 */
#define STREAM_PATIENCE_MS 10000

static const CopyJob *current_job;

static void
check_wanted(const CopyJob *job, int64 epoch)
{
	if (source_running_generation(job->source_id) < 0 || epoch != job->table->life.epoch ||
		range_load(job->range_id) == NULL)
		raise_superseded();
}

static void
check_during_read(void)
{
	static TimestampTz checked_at;
	TimestampTz now = GetCurrentTimestamp();

	if (!IsTransactionState() || !TimestampDifferenceExceeds(checked_at, now, CHECK_MS))
		return;
	checked_at = now;
	check_wanted(current_job, table_epoch(current_job->table->id));
}

bool
copy_job_begin(CopyJob *job)
{
	process_begin(0);
	job->outcome = OUTCOME_NONE;
	job->has_news = false;
	job->range = source_running_generation(job->source_id) >= 0 ? range_load(job->range_id) : NULL;
	job->table = job->range ? table_load(job->range->table_id) : NULL;
	if (job->table == NULL)
	{
		job->range = NULL;
		process_commit();
		return false;
	}
	if (job->limited_table != job->table->id)
	{
		job->read_limit = 0;
		job->sharing = (Sharing){0};
	}
	job->limited_table = job->table->id;
	current_job = job;
	scan_check_hook = check_during_read;

	blame_table(job->table);
	limit_lock_waits_for_rows();
	job->shape =
		shape_create(job->table, job->table->definition, job->upstream->server->flavor.version);
	return true;
}

void
copy_job_confirm(const CopyJob *job)
{
	/*
	 * Wait for a configuring call however long it takes, or the lock timeout would discard our
	 * work.
	 */
	unlimit_lock_waits();
	source_lock(job->source_id, ShareLock);

	/*
	 * Check before locking too: if an alter worker has claimed the table, table_lock() would
	 * terminate it.
	 */
	if (claim_is_held(job->table->id))
		check_wanted(job, job->table->life.epoch);
	check_wanted(job, table_lock(job->table->id));
}

void
copy_job_end_range(CopyJob *job, bool indexes)
{
	bool is_last = ranges_count(job->range->table_id) == 1;

	if (indexes && is_last)
	{
		job->range->step = STEP_INDEX;
		range_save(job->range);
		return;
	}
	range_delete(job->range);
	job->range = NULL;
	job->has_news = is_last;
}

TableScan *
copy_job_scan(const CopyJob *job)
{
	TableScan *scan = scan_create(job->upstream, job->shape, NULL);

	scan->condition = poll_presence_sql(job->table, job->table->definition);
	return scan;
}

Stamp
copy_job_stamp(const CopyJob *job, LogPoint point)
{
	return stamp_of_mend(job->table, point, source_load(job->source_id)->position.file_name);
}

/* How far the log has been applied to the table.  Raises if the step is no longer wanted. */
static LogPoint
place_of_table(const CopyJob *job)
{
	SourceSlot slot = shared_read(job->source_id);
	TableLife life;

	if (!OidIsValid(slot.database) ||
		(slot.report.fingerprint != 0 && slot.report.fingerprint != job->upstream->fingerprint))
		raise_superseded();
	process_begin_unmarked(0);
	check_wanted(job, table_epoch(job->table->id));
	life = table_load(job->table->id)->life;
	process_commit();
	return life.place == PLACE_MAIN ? slot.report.applied : life.position;
}

bool
copy_job_await_stream(const CopyJob *job, LogPoint point)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext context;
	TimestampTz moved_at = GetCurrentTimestamp();
	LogPoint reached = {0};

	if (!point_is_valid(point))
		return true;
	pgstat_report_activity(STATE_RUNNING, "waiting for the stream");
	context = AllocSetContextCreate(caller, "await", ALLOCSET_DEFAULT_SIZES);
	MemoryContextSwitchTo(context);
	for (;; process_sleep(STREAM_POLL_MS))
	{
		LogPoint place = place_of_table(job);

		if (point_compare(place, reached) > 0)
			moved_at = GetCurrentTimestamp();
		reached = place;
		MemoryContextReset(context);
		if (point_compare(reached, point) >= 0 ||
			TimestampDifferenceExceeds(moved_at, GetCurrentTimestamp(), STREAM_PATIENCE_MS))
			break;
	}
	MemoryContextSwitchTo(caller);
	return point_compare(reached, point) >= 0;
}
