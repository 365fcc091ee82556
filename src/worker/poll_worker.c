/*
 * poll_worker.c
 *		What the stream worker of a polled source does instead of reading a log.
 *
 * Tables are scheduled and loaded as for any source.  No log says what changed meanwhile, so a
 * table catches up by being compared, and then streams.  Each visit to a table starts with a look
 * at its definition, and any change there has it described and mended anew.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "pgstat.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "catalog/events.h"
#include "copy/snapshot.h"
#include "poll/table.h"
#include "relation/blame.h"
#include "source/echo.h"
#include "source/enrol.h"
#include "target/locks.h"
#include "worker/attempt.h"
#include "worker/housekeeping.h"
#include "worker/poll_worker.h"
#include "worker/process.h"
#include "worker/unlogged.h"
#include "catalog/counts.h"

#define DISCOVERY_MS 5000

/* How often the time of the last poll is stored, to tell the lag by while no worker runs. */
#define SAVE_TIME_MS 60000

/* How often an idle worker looks whether it is to start over. */
#define IDLE_CHECK_MS 50

#define NO_TABLE (-1)

typedef struct Visit
{
	Attempt attempt;
	const PollTask *task;
} Visit;

bool
poll_worker_has_compared(int source_id, int table_id, TimestampTz *ticket)
{
	SourceSlot *slots = shared_lock(true);
	SourceSlot *asked = NULL;
	bool done = false;

	for (SourceSlot *slot = slots; slot < slots + MAX_SOURCES; slot++)
	{
		if (slot->database != MyDatabaseId || slot->source_id != source_id)
			continue;
		done = *ticket != 0 && slot->comparison_done >= *ticket;

		/* A slot that has been given up and taken again has forgotten the request. */
		if (*ticket != 0 && slot->comparison_wanted >= *ticket)
			break;
		if (slot->comparison_wanted != slot->comparison_done && slot->comparison_table != table_id)
			table_id = 0;
		slot->comparison_table = table_id;
		*ticket = slot->comparison_wanted = Max(GetCurrentTimestamp(), slot->comparison_wanted + 1);
		asked = slot;
	}
	shared_unlock();
	if (asked != NULL)
		shared_nudge(asked);
	return done;
}

/* As for a batch from the log, the source is locked last. */
static void
commit_step(const Stream *stream, const Poll *poll)
{
	const TableCounts *counts = &poll->counts;

	attempt_confirm(stream);
	if (counts->inserts + counts->updates + counts->deletes > 0)
		counts_add(stream->source_id, list_make1_int(poll->table->id), counts, false);
	process_commit();
}

/* Opens a snapshot.  Returns the table as it is now, or NULL if MySQL no longer has it. */
static const TableRecord *
check_definition(Stream *stream, int id, SourceSnapshot *snapshot)
{
	const SchemaTable *definition;
	TableRecord *record;

	stream_begin_unmarked(stream);
	record = table_load(id);
	blame_table(record);
	*snapshot = snapshot_open(stream->origin, record->definition, NULL, PRECISION_NONE);
	definition = snapshot_describe(stream->origin, record->database, record->name);
	if (definition == NULL)
	{
		echo_mark_transaction();
		enrol_mark_dropped(stream->registry, registry_reload(stream->registry, id),
						   "the table does not exist in MySQL", false);
	}
	else if (!schema_tables_equal(definition, record->definition))
		raise_needs_definition("its definition has changed in MySQL");
	process_commit();
	return definition ? record : NULL;
}

/* Each step has a snapshot of its own, and a comparison has many.  Returns whether more are due. */
static bool
take_step(const Visit *visit, Poll *poll)
{
	Stream *stream = visit->attempt.stream;
	SourceSnapshot snapshot;
	bool more = false;

	poll->table = check_definition(stream, visit->task->table_id, &snapshot);
	if (poll->table == NULL)
		stream_tend_soon(stream);
	else
	{
		pgstat_report_activity(STATE_RUNNING,
							   psprintf(visit->task->compare ? "comparing %s" : "polling %s",
										table_label(poll->table)));
		process_begin_unmarked(0);
		limit_lock_waits_for_rows();
		blame_table(poll->table);
		if (visit->task->compare)
			poll_compare(poll);
		else
			more = poll_changes(poll);
		commit_step(stream, poll);
	}
	snapshot_close(stream->origin, &snapshot);
	return more;
}

static void
visit_table(void *arg)
{
	const Visit *visit = arg;
	Stream *stream = visit->attempt.stream;
	Poll *poll = palloc(sizeof(Poll));
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext context = AllocSetContextCreate(caller, "step", ALLOCSET_DEFAULT_SIZES);

	*poll = (Poll){stream->origin, NULL, attempt_care(&visit->attempt, visit->task->table_id)};
	MemoryContextSwitchTo(context);
	while (take_step(visit, poll))
		MemoryContextReset(context);
	if (poll->table != NULL && poll->table->life.place == PLACE_BEHIND)
	{
		stream_begin(stream);
		table_rejoin(table_load(poll->table->id));
		registry_reload(stream->registry, poll->table->id);
		process_commit();
	}
	MemoryContextSwitchTo(caller);
}

static void
run_task(Stream *stream, const PollTask *task)
{
	Visit visit = {{stream, .reads_rows = true}, task};
	bool done = false;

	while (!done)
		done = attempt_run(&visit.attempt, visit_table, &visit) || visit.attempt.set_aside;
}

/* Takes in the tables that have come back, or have been created and match a pattern. */
static void
discover_tables(Stream *stream)
{
	Origin *origin = stream->origin;
	ListCell *cell;

	foreach(cell, poll_dropped_tables(stream->source_id))
	{
		TableRecord *table = table_load(lfirst_int(cell));

		if (table_find(stream->source_id, table->database, table->name) == 0 &&
			origin_list_tables(origin, table->database, table->name) != NIL)
		{
			event_record_for(table, "recopy", "the table exists in MySQL again", NULL);
			table_lose_definition(table, (LogPoint){0});
			stream_tend_soon(stream);
		}
	}
	if (enrol_add_matches(stream->registry))
		stream_tend_soon(stream);
}

/* Without `polling`, only the comparisons that something waits for are made. */
static void
take_turn(Stream *stream, bool polling)
{
	static TimestampTz discovered_at;
	SourceRecord *source = stream->origin->source;
	SourceSlot slot = shared_read(stream->source_id);
	int wanted = slot.comparison_wanted != slot.comparison_done ? slot.comparison_table : NO_TABLE;
	TimestampTz start = GetCurrentTimestamp();
	List *tasks;
	ListCell *cell;

	stream_begin_unmarked(stream);
	if (wanted == 0 || TimestampDifferenceExceeds(discovered_at, start, DISCOVERY_MS))
	{
		discover_tables(stream);
		discovered_at = start;
	}
	if (stream->report.current_as_of != 0 &&
		(wanted == 0 || TimestampDifferenceExceeds(stream->saved_at, start, SAVE_TIME_MS)))
	{
		poll_set_current(stream->source_id, stream->report.current_as_of);
		stream->saved_at = start;
	}
	tasks = poll_tasks(stream->source_id, wanted, !polling);
	process_commit();
	foreach(cell, tasks)
		run_task(stream, lfirst(cell));

	if (source->last_error != NULL)
	{
		stream_begin(stream);
		event_record(stream->source_id, "reconnect", "polling again");
		source_set_state(stream->source_id, "streaming", NULL);
		process_commit();
		source->last_error = NULL;
	}
	if (polling || wanted == 0)
		stream->report.current_as_of = start;
	shared_lock(true);
	stream->slot->report = stream->report;
	stream->slot->comparison_done = slot.comparison_wanted;
	stream->slot->failures = 0;
	shared_unlock();
}

void
poll_worker_run(Stream *stream)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "turn", ALLOCSET_DEFAULT_SIZES);
	TimestampTz poll_due = 0;
	int64 interval;

	stream_begin(stream);
	poll_attach(stream->source_id, stream->origin->server->identity);
	interval = poll_interval_ms(stream->source_id);
	stream->registry = registry_load(stream->origin);
	process_commit();

	/* A table that fails keeps a position, so that it is not mended when it is resumed. */
	stream->main.applied.point = POLL_POINT;
	stream_tend_soon(stream);
	MemoryContextSwitchTo(context);
	while (stream->requests == shared_peek(&stream->slot->requests))
	{
		TimestampTz now = GetCurrentTimestamp();
		bool polling = now >= poll_due;
		bool tending = stream_tending_is_due(stream);

		if (polling)
			stream_watch_address(stream);
		if (tending)
			housekeeping_run(stream);
		if (polling)
			poll_due = TimestampTzPlusMilliseconds(now, interval);
		if (polling || tending)
		{
			take_turn(stream, polling);
			pgstat_report_activity(STATE_IDLE, "polling");
			pgstat_report_stat(true);
		}
		shared_begin_piece();
		MemoryContextReset(context);
		registry_trim(stream->registry);
		unlogged_watch(stream);
		if (!stream_tending_is_due(stream))
			process_sleep(Min(IDLE_CHECK_MS,
							  TimestampDifferenceMilliseconds(GetCurrentTimestamp(), poll_due)));
	}
}
