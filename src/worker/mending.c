/*
 * mending.c
 *		The stream worker's turns at the queue of suspect rows.
 *
 * One refresh (see copy/refresh.c) is under way at a time.  Nothing of it is stored until its rows
 * are written, so it can be dropped at any point, and its suspects are then simply read again.
 * That happens whenever its table is reloaded, as it is by DDL and by any failure.
 */
#include "postgres.h"

#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "apply/work.h"
#include "catalog/suspects.h"
#include "copy/rate.h"
#include "copy/refresh.h"
#include "relation/blame.h"
#include "source/doubt.h"
#include "target/allowance.h"
#include "target/locks.h"
#include "worker/attempt.h"
#include "worker/delivery.h"
#include "worker/mending.h"
#include "worker/process.h"

static MemoryContext refresh_context;
static Refresh *refresh;

/*
 * When max_copy_rate allows our next read.  We count only our own reads, since copy workers would
 * always get ahead of us if we waited for theirs too.
 */
static TimestampTz next_read_at;

/* Remembers the failures since the last successful refresh, all of which tried the same rows. */
static Attempt attempt;

static void
read_suspects(void *arg)
{
	Stream *stream = arg;
	int id;

	stream_begin_unmarked(stream);
	id = suspects_next_table(stream->source_id);
	stream->has_suspects = id != 0;
	if (id != 0)
	{
		Table *table = registry_get(stream->registry, id);

		blame_table(table->record);
		limit_lock_waits(allowance_for_rows_ms());
		if (!delivery_puts_off(stream->upstream, table->record, true))
		{
			MemoryContext caller = MemoryContextSwitchTo(refresh_context);

			refresh = refresh_read(stream->registry, table, &stream->main.applied);
			MemoryContextSwitchTo(caller);
		}
	}
	process_commit();
}

static void
write_suspects(void *arg)
{
	Stream *stream = arg;
	Table *table = registry_get(stream->registry, refresh->table_id);
	Stamp stamp = stream_stamp(stream, table->record);

	process_begin(0);
	limit_lock_waits_for_rows();
	if (refresh->outcome == OUTCOME_REDEFINED)
		doubt_definition(stream->registry, table, stream->main.applied.point,
						 "MySQL has another definition of the table than the log implied", NULL);
	else if (refresh->outcome == OUTCOME_NEEDS_WHOLE)
		table_restart_task(table->record, true);
	else
	{
		limit_lock_waits(allowance_for_rows_ms());
		refresh_write(refresh, stream->registry, table, &stamp,
					  work_care(attempt.troubled, table->id));
		limit_lock_waits_for_rows();
	}
	blame_table(NULL);
	attempt_confirm(stream);
	if (refresh->outcome != OUTCOME_NONE)
		attempt_hold_children_back(stream);
	if (!suspects_exist(table->id))
		stream_tend_soon(stream);
	table->listed_count = 0;
	stream_save_position(stream, &stream->main.applied);
	process_commit();
}

static bool
run(Stream *stream, void (*work)(void *arg))
{
	MemoryContext caller = MemoryContextSwitchTo(stream->upstream->context);
	bool succeeded;

	attempt.stream = stream;
	attempt.reads_rows = work == read_suspects;
	attempt.writes_suspects = work == write_suspects;
	succeeded = attempt_run(&attempt, work, stream);
	MemoryContextSwitchTo(caller);
	return succeeded;
}

static void
drop_refresh(void)
{
	refresh = NULL;
	MemoryContextReset(refresh_context);
}

/* Returns whether the refresh has ended, either written or abandoned. */
static bool
finish_refresh(Stream *stream)
{
	const Table *table = registry_peek(stream->registry, refresh->table_id);
	bool is_valid = table != NULL && table->lane == LANE_MAIN && table->watch != NULL &&
					table->record->life.task == TASK_MEND;

	if (is_valid && point_compare(stream->main.applied.point, refresh->high) < 0)
		return false;
	if (is_valid && run(stream, write_suspects))
	{
		list_free(attempt.troubled);
		attempt.troubled = NIL;
	}
	drop_refresh();
	return true;
}

bool
mending_is_due(const Stream *stream)
{
	return refresh == NULL && stream->has_suspects && stream->upstream->online &&
		   (max_copy_rate == 0 || GetCurrentTimestamp() >= next_read_at);
}

LogPoint
mending_take_turn(Stream *stream)
{
	/*
	 * If the refresh that ends here has emptied a table's queue, let housekeeping finish its task
	 * before new suspects can arrive.
	 */
	if (refresh != NULL && finish_refresh(stream) && stream_tending_is_due(stream))
		return (LogPoint){0};
	if (mending_is_due(stream))
	{
		if (refresh_context == NULL)
			refresh_context =
				AllocSetContextCreate(stream->upstream->context, "refresh", ALLOCSET_DEFAULT_SIZES);
		if (!run(stream, read_suspects))
			drop_refresh();
		next_read_at =
			TimestampTzPlusMilliseconds(GetCurrentTimestamp(), rate_delay(stream->source_id));
		if (refresh != NULL)
			finish_refresh(stream);
	}
	return refresh != NULL ? refresh->high : (LogPoint){0};
}
