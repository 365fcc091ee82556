/*
 * copy_worker.c
 *		The copy worker, which claims one range of a table after another.
 *
 * A worker holds an advisory lock on its range, and takes it through these steps:
 *
 * - BEGIN checks that MySQL has the stored definition, and that MySQL's queries already see every
 *	 transaction that the stream has passed.  After that, no read needs a place in the log: the
 *	 stream takes care of every later change.
 * - READ loads or compares the range, one short read and one commit at a time.  The worker whose
 *	 range has no end hands pieces of it to the others (see copy/sharing.c).
 * - ONE_INDEX builds one index.  When a large load has all its rows, it gets such a range for each
 *	 index, so that the workers share the builds and an interruption loses no finished one.
 * - INDEX, for whichever worker ends the last range of a load, builds any other indexes and makes
 *	 the primary key.
 *
 * A table that is read whole has a single range, which whole_job.c takes from BEGIN to its end.
 *
 * A copy worker never changes a table's state.  It reports on the range, and asks the stream worker
 * to review the table.
 *
 * A step reads and writes its rows without locking the source or the table's row in table_progress.
 * So the stream worker may make the step worthless at any moment, as when it follows DDL.  The step
 * takes both locks at its end, in copy_job_confirm(), which raises an error if the table's epoch
 * has moved.  The rows commit together with the range's new start, so a worker that dies loses only
 * its present step, and the next worker goes on from there.  A whole read starts over instead.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/ipc.h"
#include "storage/lock.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "catalog/events.h"
#include "copy/compare.h"
#include "copy/load.h"
#include "copy/rate.h"
#include "copy/snapshot.h"
#include "copy/target_range.h"
#include "relation/blame.h"
#include "target/indexes.h"
#include "target/locks.h"
#include "worker/allotment.h"
#include "worker/copy_job.h"
#include "worker/delivery.h"
#include "worker/failure.h"
#include "worker/process.h"
#include "worker/whole_job.h"

#define RANGE_LOCK_CLASS 0x6D02

/* The stream worker starts another copy worker when we exit, so wait this long after a failure. */
#define RESTART_DELAY_MS 1000

/* With fewer rows, building an index takes less time than starting another worker. */
#define MIN_ROWS_TO_SHARE_INDEXES 100000

PGDLLEXPORT void mysql_cdc_copy_main(Datum argument);

static LOCKTAG
range_lock_tag(int64 id)
{
	LOCKTAG tag;

	SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, (uint32) (id >> 32), (uint32) id, RANGE_LOCK_CLASS);
	return tag;
}

static void
release_range(const CopyJob *job)
{
	LOCKTAG tag = range_lock_tag(job->range_id);

	LockRelease(&tag, ExclusiveLock, true);
}

static void
connect_to_source(void *arg)
{
	CopyJob *job = arg;
	SourceRecord *source;

	process_begin_unmarked(job->source_id);
	source = source_load(job->source_id);
	if (source == NULL || !source->running)
		raise_superseded();
	process_identify(source, NULL);
	job->upstream = upstream_create(source);
	process_commit();
	upstream_connect(job->upstream);
}

/* Leaves `range_id` at 0 if there is no work. */
static void
claim_range(CopyJob *job)
{
	const SourceRecord *source;
	ListCell *cell;

	process_begin_unmarked(job->source_id);
	source = source_load(job->source_id);
	if (source == NULL || !source->running || source->server_identity == NULL ||
		strcmp(source->server_identity, job->upstream->server->identity) != 0)
		raise_superseded();
	foreach(cell, ranges_due(job->source_id, 2 * MAX_COPY_WORKERS))
	{
		const RangeRecord *range = lfirst(cell);
		LOCKTAG tag = range_lock_tag(range->id);

		if (LockAcquire(&tag, ExclusiveLock, true, true) == LOCKACQUIRE_NOT_AVAIL)
			continue;
		job->range_id = range->id;
		shared_note_copy(job->slot, range->table_id);
		break;
	}
	process_commit();
}

static void
begin_range(CopyJob *job)
{
	const TableRecord *table = job->table;
	SourceSnapshot snapshot = snapshot_open(
		job->upstream, table->definition, &source_load(job->source_id)->position, PRECISION_WINDOW);
	const SchemaTable *present =
		snapshot_describe(job->upstream, table->database, table->name, table->definition);

	snapshot_close(job->upstream, &snapshot);
	if (present == NULL || !schema_tables_equal(present, table->definition))
	{
		job->outcome = OUTCOME_REDEFINED;
		return;
	}
	if (table->life.task == TASK_LOAD)
		load_start_over(table);
	job->range->step = table->life.task == TASK_LOAD || target_range_is_indexed(job->shape) ?
						   STEP_READ :
						   STEP_COMPARE_AT_ONCE;

	/*
	 * copy_job_confirm() comes last because it locks the source and lifts the lock timeout.  If we
	 * waited for the target afterwards, we could keep the source locked without end.
	 */
	copy_job_confirm(job);
	range_save(job->range);
}

/* Returns the number of rows. */
static int64
load_range(CopyJob *job, TableScan *scan)
{
	Stamp stamp = copy_job_stamp(job, source_load(job->source_id)->position.point);
	Loader *loader = load_begin(job->shape, &stamp);

	if (loader == NULL || !scan_read(scan, scan->definition, load_row, loader))
		job->outcome = OUTCOME_REDEFINED;
	return loader ? load_end(loader) : 0;
}

/* Hands out the index builds, if a large load has just read its last range. */
static void
share_index_builds(CopyJob *job)
{
	int index_count;

	/* Other workers may have loaded rows since this step began. */
	if (job->range == NULL || table_load(job->table->id)->rows_copied < MIN_ROWS_TO_SHARE_INDEXES)
		return;
	index_count = indexes_count_wanted(job->table);
	if (index_count == 1)
		return;
	range_split_by_index(job->range, index_count);
	job->has_news = true;
}

static void
read_range(CopyJob *job)
{
	RangeRecord *range = job->range;
	bool loads = job->table->life.task == TASK_LOAD;
	TableScan *scan = copy_job_scan(job);
	TimestampTz started = GetCurrentTimestamp();
	List *split = NIL;
	int64 rows = 0;

	scan->range = range->keys;
	scan->notes_log_end = true;
	if (job->read_limit > 0)
		scan->limit = job->read_limit;
	if (loads)
		rows = load_range(job, scan);
	else
		job->outcome = compare_next_range(job->shape, scan, range->step == STEP_READ, &rows);
	if (job->outcome == OUTCOME_UNORDERED)
	{
		job->outcome = OUTCOME_NONE;
		copy_job_confirm(job);
		range_take_all(range, STEP_COMPARE_AT_ONCE);
		return;
	}
	if (job->outcome != OUTCOME_NONE)
		return;
	job->read_limit = scan->limit;
	if (!scan->finished && range->keys.up_to == NIL)
		split = sharing_next_piece(&job->sharing, job->table, scan, started);

	copy_job_confirm(job);
	ranges_note_read(range->table_id, rows, scan->log_end);
	if (scan->finished)
	{
		copy_job_end_range(job, loads);
		share_index_builds(job);
		return;
	}
	range->keys.after = scan->range.after;
	if (split != NIL)
		range_split(range, split);
	range_save(range);
	job->has_news = split != NIL;
}

static void
index_target(CopyJob *job)
{
	bool is_last = job->range->step == STEP_INDEX;

	/*
	 * Hint bits cannot be set until the rows' commits are on disk, and without them every index
	 * build's scan is slow.
	 */
	XLogFlush(XactLastCommitEnd);
	pgstat_report_activity(STATE_RUNNING, psprintf("indexing %s", table_label(job->table)));
	limit_lock_waits_for_ddl();
	keep_work_through_lock_waits(job->source_id);
	if (is_last)
		load_build_indexes(job->shape);
	else
		load_build_one_index(job->shape, job->range->index_number);
	copy_job_confirm(job);
	copy_job_end_range(job, !is_last);
}

/*
 * Tells the stream worker that the range could not be read.  If the reason is a changed definition,
 * first lets the stream reach the end of the log, since DDL there may explain the change.
 */
static void
report_outcome(CopyJob *job)
{
	bool is_current = job->outcome != OUTCOME_REDEFINED ||
					  copy_job_await_stream(job, upstream_log_end(job->upstream));

	process_begin_unmarked(0);
	copy_job_confirm(job);
	if (is_current)
		ranges_report(job->table->id, job->outcome);
	else
		ranges_put_off(job->table->id, failure_retry_time());
	process_commit();
}

/* Takes one step in one transaction.  Leaves `range` NULL if there is no more to do. */
static void
take_step(void *arg)
{
	CopyJob *job = arg;

	while (!rate_await(job->source_id))
		process_serve_interrupts();
	if (!copy_job_begin(job))
		return;
	pgstat_report_activity(STATE_RUNNING, psprintf("copying %s", table_label(job->table)));

	/* A comparison by ranges writes nothing to the target, so it cannot undo unsent changes. */
	if (!range_builds_indexes(job->range) &&
		(job->table->life.whole || job->table->life.task == TASK_LOAD))
		delivery_require(job->upstream, job->table);
	if (range_builds_indexes(job->range))
		index_target(job);
	else if (job->table->life.whole)
		whole_job_run(job);
	else if (job->range->step == STEP_BEGIN)
		begin_range(job);
	else
		read_range(job);

	if (job->outcome == OUTCOME_NONE)
	{
		process_commit();
		return;
	}
	process_abort();
	report_outcome(job);
	job->range = NULL;
}

static void
record_failure(CopyJob *job, Remedy remedy, ErrorData *error)
{
	process_begin_unmarked(job->source_id);
	blame_annotate(error);
	if (table_lock(job->table->id) != job->table->life.epoch)
		remedy = REMEDY_START_OVER;
	if (remedy == REMEDY_LATER || remedy == REMEDY_RECONNECT)
	{
		ranges_put_off(job->table->id, failure_retry_time());

		/* The same error may come back every few seconds, and would crowd out the other events. */
		if (table_set_error(job->table->id, error))
			process_record_table_error(job->table, error);
	}
	else if (remedy == REMEDY_REDEFINE)
		ranges_report(job->table->id, OUTCOME_REDEFINED);
	else if (remedy != REMEDY_START_OVER)
	{
		/* Rows that repeat a key can only be put right in MySQL, and must then be read again. */
		if (error->sqlerrcode == ERRCODE_UNIQUE_VIOLATION && job->range != NULL &&
			range_builds_indexes(job->range))
			range_take_all(job->range, STEP_BEGIN);
		ranges_report(job->table->id, OUTCOME_FAILED);
		process_record_table_error(job->table, error);
	}
	process_commit();
}

/*
 * Stores our error with the tables that wait for a copy worker, so that the views show why they
 * wait.
 */
static void
record_failure_to_start(int source_id, const ErrorData *error)
{
	ListCell *cell;

	process_begin_unmarked(source_id);
	process_log(error);
	foreach(cell, ranges_due(source_id, MAX_COPY_WORKERS))
		table_set_error(((RangeRecord *) lfirst(cell))->table_id, error);
	process_commit();
}

/* After an error the connection may be in the middle of a result, so the worker then exits. */
static void
give_up(CopyJob *job, ErrorData *error)
{
	Remedy remedy;

	if (job->table != NULL)
		blame_shift_to(job->table);
	remedy = failure_decide(error, WRITE_ONE_BY_ONE);
	if (remedy == REMEDY_START_OVER)
		return;
	if (job->upstream != NULL && job->upstream->connection != NULL)
		connection_close(job->upstream->connection);
	if (job->table != NULL)
		record_failure(job, remedy, error);
	else
	{
		record_failure_to_start(job->source_id, error);
		process_sleep(RESTART_DELAY_MS);
	}
}

static void
run_jobs(void *arg)
{
	CopyJob *job = arg;
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "step", ALLOCSET_DEFAULT_SIZES);

	connect_to_source(job);
	MemoryContextSwitchTo(context);
	for (claim_range(job); job->range_id != 0; claim_range(job))
	{
		do
		{
			job->table = NULL;
			MemoryContextReset(context);
			process_serve_interrupts();
			take_step(job);
			shared_begin_piece();
			if (job->has_news)
				shared_request_review(job->slot);
			if (allotment_turn_is_over(job->slot))
				return;
		} while (job->range != NULL);

		release_range(job);
		if (job->outcome != OUTCOME_NONE)
			shared_request_review(job->slot);
		job->range_id = 0;
		job->table = NULL;
	}
}

void
mysql_cdc_copy_main(Datum argument)
{
	static CopyJob job;
	ErrorData *error;

	job.source_id = process_start(argument);
	job.slot = shared_attach(job.source_id, false);
	if (job.slot == NULL)
		proc_exit(0);
	error = process_try(run_jobs, &job);
	if (error != NULL)
		give_up(&job, error);
	proc_exit(0);
}
