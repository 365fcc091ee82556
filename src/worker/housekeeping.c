/*
 * housekeeping.c
 *		Looking after the tables that are not streaming, between batches.
 *
 * Housekeeping runs when a copy worker asks for a review, after a table's state or definition has
 * changed, and every second as long as any table is not yet streaming.  With all tables streaming,
 * it runs only when unlogged.c asks for it.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "catalog/claims.h"
#include "catalog/suspects.h"
#include "follow/reconcile.h"
#include "source/confirm.h"
#include "source/enrol.h"
#include "target/history.h"
#include "target/locks.h"
#include "worker/allotment.h"
#include "worker/attempt.h"
#include "worker/catch_up.h"
#include "worker/housekeeping.h"
#include "worker/process.h"
#include "worker/schedule.h"
#include "worker/slow_work.h"
#include "worker/unlogged.h"

#define INTERVAL_MS 1000
#define NO_WORKER_INTERVAL_MS 200
#define TIDY_INTERVAL_MS 2000

static int
count_copy_workers(Stream *stream)
{
	SourceSlot slot = shared_read(stream->source_id);
	int attached = 0;
	int started = 0;

	for (int i = 0; i < MAX_COPY_WORKERS; i++)
	{
		BackgroundWorkerHandle **handle = &stream->copy_workers[i];
		pid_t pid;

		if (*handle != NULL && GetBackgroundWorkerPid(*handle, &pid) == BGWH_STOPPED)
		{
			pfree(*handle);
			*handle = NULL;
		}
		started += *handle != NULL;
		attached += slot.copy_pids[i] != 0;
	}

	/*
	 * Neither count is complete: the previous stream worker may have started some copy workers, and
	 * some that we started may not have attached yet.
	 */
	return Max(attached, started);
}

/* Returns false if copy workers are needed and Postgres has no free process for any. */
static bool
start_copy_workers(Stream *stream, int wanted)
{
	MemoryContext caller = MemoryContextSwitchTo(stream->upstream->context);
	int running = count_copy_workers(stream);

	for (int i = 0; i < MAX_COPY_WORKERS && running < wanted; i++)
	{
		if (stream->copy_workers[i] != NULL)
			continue;
		if (allotment_is_due_to_others(stream->slot))
			break;
		stream->copy_workers[i] = shared_start_worker("copy", MyDatabaseId, stream->source_id);
		if (stream->copy_workers[i] == NULL)
			break;
		running++;
	}
	MemoryContextSwitchTo(caller);
	return wanted == 0 || running > 0;
}

/*
 * Ends the pause of each table that backed off from a locked target, if that lock is free by now.
 */
static void
recall_unblocked_tables(Stream *stream)
{
	static List *locked_ids;
	List *locked_now = NIL;
	MemoryContext caller;
	ListCell *cell;

	foreach(cell, table_ids_backed_off(stream->source_id))
	{
		TableRecord *table = table_load(lfirst_int(cell));
		LOCKMODE mode = table->life.slow_work != SLOW_NONE ? AccessExclusiveLock : RowExclusiveLock;

		if (history_or_target_is_locked(table, mode))
			locked_now = lappend_int(locked_now, table->id);
		else if (list_member_int(locked_ids, table->id) && !claim_is_held(table->id))
			table_put_off(table, 0);
	}
	list_free(locked_ids);
	caller = MemoryContextSwitchTo(stream->upstream->context);
	locked_ids = list_copy(locked_now);
	MemoryContextSwitchTo(caller);
}

void
housekeeping_run(Stream *stream)
{
	TimestampTz now = GetCurrentTimestamp();
	uint32 review_requests = shared_peek(&stream->slot->review_requests);
	int due_ranges;
	List *due_slow_work;
	bool under_way;
	TidyOutcome tidied;
	int wait_ms = 0;

	stream->last_review_was_requested = stream->review_requests != review_requests;
	stream->review_requests = review_requests;
	stream->housekeeping_due = 0;
	stream->housekeeping_place = (LogPoint){0};

	stream_begin(stream);
	unlogged_stop_tables(stream);
	recall_unblocked_tables(stream);
	slow_work_hand_over_indexes(stream);
	if (stream->upstream->online && reconcile_renames(stream->registry, stream->main.applied.point))
		wait_ms = INTERVAL_MS;
	if (stream->upstream->online && confirm_cascades(stream->registry, stream->main.applied.point))
		wait_ms = INTERVAL_MS;
	attempt_hold_children_back(stream);
	limit_lock_waits_for_ddl();
	if (stream->upstream->online)
		schedule_tasks(stream);
	attempt_hold_children_back(stream);
	if (upstream_has_log(stream->upstream))
		catch_up_admit(stream);
	due_ranges = list_length(ranges_due(stream->source_id, max_copy_workers));
	due_slow_work = table_ids_due_for_slow_work(stream->source_id);
	stream->has_suspects = suspects_next_table(stream->source_id) != 0;
	under_way = table_count_under_way(stream->source_id, 1) > 0;
	if (under_way)
		wait_ms = INTERVAL_MS;
	tidied = enrol_tidy_targets(stream->registry);
	if (tidied == TIDY_NO_ROOM)
		stream_tend_soon(stream);
	else if (tidied == TIDY_BLOCKED && wait_ms == 0)
		wait_ms = TIDY_INTERVAL_MS;
	process_commit();

	shared_lock(true);
	stream->slot->has_tables_under_way = under_way;
	shared_unlock();
	stream->report.lacks_copy_worker = !slow_work_start_worker(stream, due_slow_work);
	stream->report.lacks_copy_worker |= !start_copy_workers(stream, due_ranges);
	allotment_note_need(stream->slot, stream->report.lacks_copy_worker);
	if (stream->report.lacks_copy_worker)
		wait_ms = NO_WORKER_INTERVAL_MS;
	if (wait_ms != 0 && stream->housekeeping_due == 0)
		stream->housekeeping_due = TimestampTzPlusMilliseconds(now, wait_ms);
}
