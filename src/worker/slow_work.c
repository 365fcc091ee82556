/*
 * slow_work.c
 *		The stream worker's side of the work that it leaves to alter workers.
 *
 * alter_worker.c has the design.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "catalog/claims.h"
#include "worker/allotment.h"
#include "worker/catch_up.h"
#include "worker/housekeeping.h"
#include "worker/process.h"
#include "worker/slow_work.h"

#define POLL_MS 500

void
slow_work_hand_over(Stream *stream, Table *table, SlowWork work)
{
	table_hand_over(table->record, stream->main.applied.point, work, 0);
	stream_save_position(stream, &stream->main.applied);
	table->lane = LANE_NONE;
	registry_reload(stream->registry, table->id);
}

void
slow_work_hand_over_indexes(Stream *stream)
{
	ListCell *cell;

	foreach(cell, table_ids_lacking_indexes(stream->source_id))
		slow_work_hand_over(stream, registry_get(stream->registry, lfirst_int(cell)), SLOW_INDEXES);
}

/*
 * Whether any of the tables may still catch up.  Slow work on any table counts, since that table
 * may be a cascade parent.  The work of a table that is blocked by a lock is seldom due, and so
 * seldom counts.
 */
static bool
is_awaited(Stream *stream, List *ids)
{
	bool awaited = ids == NIL;
	ListCell *cell;

	stream_begin_unmarked(stream);
	foreach(cell, ids)
	{
		const TableLife *life = &table_load(lfirst_int(cell))->life;

		awaited |= table_can_catch_up(life) && life->setbacks == 0;
	}
	awaited = awaited && table_ids_due_for_slow_work(stream->source_id) != NIL;
	process_commit();
	return awaited;
}

void
slow_work_await(Stream *stream, List *ids)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext context = AllocSetContextCreate(caller, "await", ALLOCSET_DEFAULT_SIZES);
	bool awaited;

	/*
	 * Check again after each round: slow work may end just before housekeeping, and a table may
	 * meet more slow work as it catches up.
	 */
	MemoryContextSwitchTo(context);
	do
	{
		MemoryContextReset(context);
		awaited = is_awaited(stream, ids);
		housekeeping_run(stream);
		while (stream->catch_up.reader != NULL)
			catch_up_run(stream);
		if (awaited)
			process_sleep(POLL_MS);
	} while (awaited || is_awaited(stream, ids));
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
}

/*
 * Starts one alter worker at a time.  Each worker wakes us when it has claimed a table, and takes
 * further tables when it is done.
 */
bool
slow_work_start_worker(Stream *stream, List *due_ids)
{
	SourceSlot slot = shared_read(stream->source_id);
	MemoryContext caller;
	bool is_wanted = false;
	int running = 0;
	pid_t pid = 0;
	ListCell *cell;

	foreach(cell, due_ids)
		is_wanted |= !claim_is_held(lfirst_int(cell));
	if (stream->alter_worker != NULL &&
		GetBackgroundWorkerPid(stream->alter_worker, &pid) == BGWH_STOPPED)
	{
		pfree(stream->alter_worker);
		stream->alter_worker = NULL;
	}
	for (int i = 0; i < MAX_ALTER_WORKERS; i++)
	{
		running += slot.alter_pids[i] != 0;
		if (stream->alter_worker != NULL && slot.alter_pids[i] == pid && slot.alter_tables[i] != 0)
		{
			pfree(stream->alter_worker);
			stream->alter_worker = NULL;
		}
	}
	if (!is_wanted || stream->alter_worker != NULL || running == MAX_ALTER_WORKERS)
		return true;

	caller = MemoryContextSwitchTo(stream->upstream->context);
	if (!allotment_is_due_to_others(stream->slot))
		stream->alter_worker = shared_start_worker("alter", MyDatabaseId, stream->source_id);
	MemoryContextSwitchTo(caller);
	return stream->alter_worker != NULL || running > 0;
}
