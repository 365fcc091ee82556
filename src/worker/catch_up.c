/*
 * catch_up.c
 *		The second lane, for tables that have a position of their own.
 *
 * The catch-up lane starts at the earliest position of the tables that are behind, and never passes
 * the main lane.  One process runs both lanes, so they meet between two transactions, and there the
 * tables simply move to the main lane.  A table whose position the lane has already passed must
 * wait until the lane is opened again.
 *
 * A cascade needs the child's rows as of the parent's change, so a child must never be ahead of its
 * parent.  A table therefore enters the lane only if each of its cascade parents is in one of the
 * two lanes.
 *
 * A table that is being read from one snapshot is "held": the log may be applied to it only up to
 * that snapshot's place.  The lane closes there, and is opened again for the other tables.
 */
#include "postgres.h"

#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "base/scratch.h"
#include "catalog/deferred.h"
#include "source/doubt.h"
#include "target/history.h"
#include "target/locks.h"
#include "worker/catch_up.h"
#include "worker/lane.h"
#include "worker/process.h"

/*
 * The main lane waits during a turn of the catch-up lane, so turns and their batches are short.
 * But a turn lasts at least twice as long as the main lane's last turn, so that the gap between the
 * lanes closes under any load.
 */
#define SHORTEST_TURN_MS 200
#define LONGEST_TURN_MS 2000
#define BATCH_LOG_BYTES ((uint64) 4 * 1024 * 1024)

/* When the last turn ended, if the lane is still open; else 0. */
static TimestampTz turn_ended_at;

static bool
parents_are_applied(Registry *registry, Table *table)
{
	ListCell *cell;

	foreach(cell, registry_parents(registry, table))
	{
		const Link *link = lfirst(cell);

		if (link->parent != NULL && link->parent->lane == LANE_NONE)
			return false;
	}
	return true;
}

/*
 * Puts the candidates into the lane, and returns those that may stay.  A table may stay only if
 * each of its cascade parents is in the lane too, or is streaming.
 */
static List *
enter_lane(Stream *stream, List *candidates)
{
	bool shrunk = true;
	ListCell *cell;

	foreach(cell, candidates)
		((Table *) lfirst(cell))->lane = LANE_CATCH_UP;
	while (shrunk)
	{
		shrunk = false;
		foreach(cell, candidates)
		{
			Table *table = lfirst(cell);

			registry_trim(stream->registry);
			if (parents_are_applied(stream->registry, table))
				continue;
			table->lane = LANE_NONE;
			candidates = foreach_delete_current(candidates, cell);
			shrunk = true;
		}
	}
	return candidates;
}

/* Moves the lane's tables to the main lane.  The two lanes must be at the same place. */
static void
hand_over(Stream *stream)
{
	ListCell *cell;

	foreach(cell, registry_lane_ids(stream->registry, LANE_CATCH_UP))
	{
		MemoryContext caller = scratch_begin();

		table_rejoin(registry_get(stream->registry, lfirst_int(cell))->record);
		registry_reload(stream->registry, lfirst_int(cell));
		scratch_end(caller);
		registry_trim(stream->registry);
	}
	stream_save_position(stream, &stream->main.applied);
	prepared_prune(stream->source_id);
	stream_tend_soon(stream);
}

static bool
log_has(Stream *stream, LogPoint point)
{
	return stream->upstream->restore_command != NULL ||
		   server_bytes_after(stream->upstream->connection,
							  point_file_name(point, stream->main.applied.file_name),
							  point.offset) >= 0;
}

static void
open_lane(Stream *stream, List *tables)
{
	Lane *lane = &stream->catch_up;
	ListCell *cell;

	lane->applied = (SourcePosition){0};
	foreach(cell, tables)
	{
		LogPoint position = registry_open(stream->registry, lfirst(cell))->record->life.position;

		if (!point_is_valid(lane->applied.point) ||
			point_compare(position, lane->applied.point) < 0)
			lane->applied.point = position;
		registry_trim(stream->registry);
	}
	if (point_compare(lane->applied.point, stream->main.applied.point) == 0)
	{
		hand_over(stream);
		return;
	}
	if (!log_has(stream, lane->applied.point))
	{
		foreach(cell, tables)
		{
			Table *table = registry_open(stream->registry, lfirst(cell));

			table->lane = LANE_NONE;
			if (table->record->life.position.file == lane->applied.point.file)
				doubt_definition(stream->registry, table, (LogPoint){0},
								 "the binary log no longer reaches back to the table's position",
								 NULL);
			registry_trim(stream->registry);
		}
		stream_tend_soon(stream);
		return;
	}
	strlcpy(lane->applied.file_name,
			point_file_name(lane->applied.point, stream->main.applied.file_name),
			LOG_FILE_NAME_SIZE);
	lane->reader = reader_open(stream->upstream, LANE_CATCH_UP, &lane->applied);
}

/*
 * Probes the target's lock.  Finding out by a failed write would hold up the lane's other tables,
 * and waste their work.
 */
static bool
is_still_locked(const TableRecord *table)
{
	return table->life.setbacks > 0 && history_or_target_is_locked(table, RowExclusiveLock);
}

static bool
may_enter(Stream *stream, const Table *table)
{
	const TableLife *life = &table->record->life;
	const Lane *lane = &stream->catch_up;

	if (!table_can_catch_up(life) || life->slow_work != SLOW_NONE ||
		is_still_locked(table->record) ||
		(table_is_held(life) && point_compare(life->position, table->marks.high) >= 0) ||
		(lane->reader != NULL && point_compare(life->position, lane->applied.point) < 0))
		return false;

	/*
	 * After a restart the main lane may be behind the table, since the main lane's position is not
	 * saved at every batch.
	 */
	return stream_has_passed(stream, life->position) &&
		   stream_has_passed(stream, table->record->added_at) &&
		   stream_has_passed(stream, life->described_at) &&
		   stream_has_passed(stream, table->marks.high);
}

void
catch_up_admit(Stream *stream)
{
	const Lane *lane = &stream->catch_up;
	List *candidates = NIL;
	ListCell *cell;

	foreach(cell, table_ids_behind(stream->source_id,
								   lane->reader != NULL ? lane->applied.point : (LogPoint){0}))
	{
		Table *table = registry_peek(stream->registry, lfirst_int(cell));

		if (table != NULL && table->lane == LANE_NONE &&
			may_enter(stream, registry_reload(stream->registry, table->id)))
			candidates = lappend(candidates, table);
		registry_trim(stream->registry);
	}
	candidates = enter_lane(stream, candidates);
	if (candidates != NIL && lane->reader == NULL)
		open_lane(stream, candidates);
}

/*
 * Returns the earliest place at which one of the lane's tables must stop for a snapshot, or an
 * invalid point if there is none.
 */
static LogPoint
find_hold(const Stream *stream, List *ids)
{
	LogPoint hold = {0};
	ListCell *cell;

	foreach(cell, ids)
	{
		const Table *table = registry_peek(stream->registry, lfirst_int(cell));

		if (point_is_valid(table->marks.high) &&
			(table->record == NULL || table_is_held(&table->record->life)) &&
			(!point_is_valid(hold) || point_compare(table->marks.high, hold) < 0))
			hold = table->marks.high;
	}
	return hold;
}

void
catch_up_run(Stream *stream)
{
	Lane *lane = &stream->catch_up;
	TimestampTz started = GetCurrentTimestamp();
	long main_turn = turn_ended_at ? TimestampDifferenceMilliseconds(turn_ended_at, started) : 0;
	int turn = (int) Min(Max(2 * main_turn, SHORTEST_TURN_MS), LONGEST_TURN_MS);
	LogPoint hold;
	List *ids;
	ListCell *cell;

	for (;;)
	{
		LogPoint goal = stream->main.applied.point;
		LogPoint near = {lane->applied.point.file, lane->applied.point.offset + BATCH_LOG_BYTES};

		ids = registry_lane_ids(stream->registry, LANE_CATCH_UP);
		hold = find_hold(stream, ids);
		if (point_is_valid(hold) && point_compare(hold, goal) < 0)
			goal = hold;
		if (ids == NIL || point_compare(lane->applied.point, goal) >= 0)
			break;
		turn_ended_at = GetCurrentTimestamp();
		if (TimestampDifferenceExceeds(started, turn_ended_at, turn))
			return;
		lane_advance(stream, lane, point_compare(near, goal) < 0 ? near : goal);
	}

	turn_ended_at = 0;
	stream_begin(stream);
	foreach(cell, point_is_valid(hold) ? ids : NIL)
	{
		registry_reload(stream->registry, lfirst_int(cell))->lane = LANE_NONE;
		registry_trim(stream->registry);
	}
	hand_over(stream);
	process_commit();
	reader_close(lane->reader);
	lane->reader = NULL;
}
