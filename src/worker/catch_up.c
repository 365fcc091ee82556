/*
 * catch_up.c
 *		The second lane, for tables that have a position of their own.
 *
 * It starts at the earliest of their positions and never passes the main lane.  As one process
 * runs both, they meet between two transactions, and there its tables simply change lanes.  A table
 * that the lane has already passed waits for the next round.
 */
#include "postgres.h"

#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "catalog/deferred.h"
#include "worker/process.h"
#include "worker/stream.h"

/* Enough longer than a batch of the main lane that the gap closes under any load. */
#define TURN_MS 2000

static bool
parents_are_applied(const Table *table)
{
	ListCell *cell;

	foreach(cell, table->parents)
	{
		const Link *link = lfirst(cell);

		if (link->parent != NULL && link->parent->lane == LANE_NONE)
			return false;
	}
	return true;
}

/* Returns the candidates that stay in: those whose cascade parents do, or stream. */
static List *
enter_lane(Stream *stream, List *candidates)
{
	bool shrunk = true;
	ListCell *cell;

	registry_link(stream->registry);
	foreach(cell, candidates)
		((Table *) lfirst(cell))->lane = LANE_CATCH_UP;
	while (shrunk)
	{
		shrunk = false;
		foreach(cell, candidates)
		{
			Table *table = lfirst(cell);

			if (parents_are_applied(table))
				continue;
			table->lane = LANE_NONE;
			candidates = foreach_delete_current(candidates, cell);
			shrunk = true;
		}
	}
	return candidates;
}

static void
hand_over(Stream *stream)
{
	List *ids = registry_lane_ids(stream->registry, LANE_CATCH_UP);
	ListCell *cell;

	table_start_streaming(ids);
	stream_save_position(stream, &stream->main.applied);
	prepared_prune(stream->source_id);
	foreach(cell, ids)
		registry_reload(stream->registry, lfirst_int(cell));
}

static bool
log_has(Stream *stream, LogPoint point)
{
	return stream->origin->restore_command != NULL ||
		   server_bytes_after(stream->origin->connection,
							  point_file_name(point, stream->main.applied.file_name),
							  point.offset) >= 0;
}

static void
open_lane(Stream *stream, List *tables)
{
	Lane *lane = &stream->catch_up;
	Table *earliest = linitial(tables);
	ListCell *cell;

	foreach(cell, tables)
	{
		Table *table = lfirst(cell);

		if (point_compare(table->record->position, earliest->record->position) < 0)
			earliest = table;
	}
	lane->applied = (SourcePosition){.point = earliest->record->position};
	if (point_compare(lane->applied.point, stream->main.applied.point) == 0)
	{
		hand_over(stream);
		return;
	}
	if (!log_has(stream, lane->applied.point))
	{
		foreach(cell, tables)
		{
			Table *table = lfirst(cell);

			table->lane = LANE_NONE;
			if (table->record->position.file == lane->applied.point.file)
				registry_recopy(stream->registry, table,
								"the binary log no longer reaches back to the table's position",
								NULL, false);
		}
		stream->housekeeping_due = GetCurrentTimestamp();
		return;
	}
	strlcpy(lane->applied.file_name,
			point_file_name(lane->applied.point, stream->main.applied.file_name),
			LOG_FILE_NAME_SIZE);
	lane->reader = reader_open(stream->origin, LANE_CATCH_UP, &lane->applied);
}

void
catch_up_admit(Stream *stream)
{
	const Lane *lane = &stream->catch_up;
	LogPoint main_point = stream->main.applied.point;
	List *candidates = NIL;
	ListCell *cell;

	foreach(cell, table_ids_catching_up(stream->source_id))
	{
		Table *table = registry_get(stream->registry, lfirst_int(cell));

		if (table == NULL || table->lane != LANE_NONE)
			continue;
		table = registry_reload(stream->registry, table->id);

		/* After a restart, the main lane may have to make up what it had not saved. */
		if (point_compare(table->record->position, main_point) <= 0 &&
			point_compare(table->record->window_end, main_point) <= 0 &&
			(lane->reader == NULL ||
			 point_compare(table->record->position, lane->applied.point) >= 0))
			candidates = lappend(candidates, table);
	}
	candidates = enter_lane(stream, candidates);
	if (candidates != NIL && lane->reader == NULL)
		open_lane(stream, candidates);
}

void
catch_up_run(Stream *stream)
{
	Lane *lane = &stream->catch_up;
	LogPoint goal = stream->main.applied.point;
	TimestampTz started = GetCurrentTimestamp();

	while (point_compare(lane->applied.point, goal) < 0 &&
		   registry_lane_ids(stream->registry, LANE_CATCH_UP) != NIL)
	{
		if (TimestampDifferenceExceeds(started, GetCurrentTimestamp(), TURN_MS))
			return;
		lane_advance(stream, lane, goal);
	}

	stream_begin(stream);
	hand_over(stream);
	process_commit();
	reader_close(lane->reader);
	lane->reader = NULL;
	stream->housekeeping_due = started;
}
