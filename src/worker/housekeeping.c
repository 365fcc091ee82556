/*
 * housekeeping.c
 *		Looking after the tables that are not streaming, between batches.
 *
 * It runs when a copy worker nudges us, after a table's state or definition has changed, and every
 * second as long as any table is on its way.  With all tables streaming, only unlogged.c calls for
 *it.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "stream/confirm.h"
#include "stream/ddl.h"
#include "stream/enrol.h"
#include "stream/reconcile.h"
#include "target/indexes.h"
#include "worker/process.h"
#include "worker/stream.h"
#include "worker/unlogged.h"

#define INTERVAL_MS 1000
#define TIDY_INTERVAL_MS 2000

static bool
awaits_scheduling(const TableRecord *record)
{
	return record->state == TABLE_PENDING && record->copy_group == 0;
}

/* Returns whether it had to move the child. */
static bool
settle_link(Stream *stream, Table *parent, Table *child)
{
	const TableRecord *above = parent->record;
	const TableRecord *below = child->record;
	bool has_position = point_is_valid(above->position) && above->copy_group == 0;

	if (parent->lane == LANE_MAIN || awaits_scheduling(below) ||
		(below->state == TABLE_ERROR && !point_is_valid(below->position)))
		return false;
	if (!has_position && (above->copy_group == 0 || above->copy_group != below->copy_group))
	{
		registry_recopy(
			stream->registry, child,
			psprintf("it depends by a cascade on %s, which is to be copied", table_label(above)),
			NULL, false);
		return true;
	}
	if (child->lane == LANE_NONE || child->lane == parent->lane)
		return false;
	lane_park(stream, child, TABLE_CATCHING_UP, 0);
	return true;
}

void
housekeeping_settle_cascades(Stream *stream)
{
	Registry *registry = stream->registry;
	List *linked = NIL;
	bool moved = true;
	ListCell *cell;

	/* Copy workers publish or give up a whole group at once, so lock before looking. */
	registry_link(registry);
	foreach(cell, registry->tables)
	{
		const Table *table = lfirst(cell);

		if (table->lane == LANE_NONE && (table->parents != NIL || table->children != NIL))
			linked = lappend_int(linked, table->id);
	}
	foreach(cell, linked)
		table_lock(lfirst_int(cell));
	foreach(cell, linked)
		registry_reload(registry, lfirst_int(cell));

	while (moved)
	{
		moved = false;
		registry_link(registry);
		foreach(cell, registry->links)
		{
			const Link *link = lfirst(cell);

			if (link->parent != NULL && link->parent != link->child)
				moved |= settle_link(stream, link->parent, link->child);
		}
	}
}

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

	/* Some may be from before our own start, and some of ours may not have attached yet. */
	return Max(attached, started);
}

static void
start_copy_workers(Stream *stream, int wanted)
{
	MemoryContext caller = MemoryContextSwitchTo(stream->origin->context);
	int running = count_copy_workers(stream);

	for (int i = 0; i < MAX_COPY_WORKERS && running < wanted; i++)
	{
		if (stream->copy_workers[i] != NULL)
			continue;
		stream->copy_workers[i] = shared_start_worker("copy", MyDatabaseId, stream->source_id);
		if (stream->copy_workers[i] == NULL)
			break;
		running++;
	}
	stream->report.lacks_copy_worker = wanted > 0 && running == 0;
	MemoryContextSwitchTo(caller);
}

static void
build_indexes(void *record)
{
	indexes_build(record);
}

/* One table's at a time, in a transaction that takes no lock that readers would mind. */
static void
build_lacking_indexes(Stream *stream)
{
	int id = table_find_lacking_indexes(stream->source_id);
	Table *table;
	ErrorData *error;

	if (id == 0)
		return;
	table = registry_reload(stream->registry, id);
	ddl_limit_lock_waits();
	error = sql_attempt(build_indexes, table->record);
	if (error != NULL)
	{
		lane_leave_behind(stream, table, error);
		housekeeping_settle_cascades(stream);
	}
	process_commit();
	stream_begin(stream);
	stream->housekeeping_due = GetCurrentTimestamp();
}

void
housekeeping_run(Stream *stream)
{
	TimestampTz now = GetCurrentTimestamp();
	int due_groups;
	bool under_way;
	int wait_ms = 0;

	stream->nudges = shared_peek(&stream->slot->nudges);
	stream->housekeeping_due = 0;

	stream_begin(stream);
	unlogged_stop_tables(stream);
	build_lacking_indexes(stream);
	if (stream->origin->online && reconcile_renames(stream->registry, stream->main.applied.point))
		wait_ms = INTERVAL_MS;
	if (stream->origin->online && confirm_cascades(stream->registry, stream->main.applied.point))
		wait_ms = INTERVAL_MS;
	housekeeping_settle_cascades(stream);
	if (!stream->origin->polled)
		catch_up_admit(stream);
	if (stream->origin->online)
		schedule_copies(stream);
	due_groups = list_length(table_due_copy_groups(stream->source_id, max_copy_workers));
	under_way = table_count_under_way(stream->source_id) > 0;
	if (under_way)
		wait_ms = INTERVAL_MS;
	ddl_limit_lock_waits();
	if (enrol_tidy_targets(stream->registry) && wait_ms == 0)
		wait_ms = TIDY_INTERVAL_MS;
	process_commit();

	shared_lock(true);
	stream->slot->has_tables_under_way = under_way;
	shared_unlock();
	start_copy_workers(stream, due_groups);
	if (wait_ms != 0 && stream->housekeeping_due == 0)
		stream->housekeeping_due = TimestampTzPlusMilliseconds(now, wait_ms);
}
