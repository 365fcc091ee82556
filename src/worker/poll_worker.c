/*
 * poll_worker.c
 *		What the stream worker of a polled source does instead of reading a log.
 *
 * Tables are scheduled and loaded as for any source.  But no log says what changed during a load,
 * so a table catches up by being compared with MySQL.
 *
 * The worker takes a turn at every poll_interval, and whenever it is woken.  In each turn it runs a
 * cheap probe of the tables (poll/glance.c).  It then visits the tables whose probe shows a change,
 * and those that are due for a comparison (poll/agenda.c).  A visit that may be slow is left to a
 * separate process, and is called an errand (poll_errand.c).
 *
 * The stream worker must leave a table alone while an errand has it.  Such a table is "away", and
 * the others are "at hand".
 *
 * A caller that needs fresh rows requests a comparison through the source's slot in shared memory,
 * and its "ticket" is the time of that request.  The request is met once each table that it
 * concerns has had a comparison that began at that time or later.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "pgstat.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "catalog/events.h"
#include "catalog/poll_times.h"
#include "source/enrol.h"
#include "target/history.h"
#include "worker/housekeeping.h"
#include "worker/poll_errand.h"
#include "worker/poll_worker.h"
#include "worker/process.h"
#include "worker/unlogged.h"

/* How often to look for new tables, and to check the definitions of tables that show no changes. */
#define DISCOVERY_MS 5000

/*
 * How often the time of the last poll is stored.  The views compute the lag from it while no worker
 * runs.
 */
#define SAVE_TIME_MS 60000

/* How often an idle worker looks whether it is to start over. */
#define IDLE_CHECK_MS 50

/* If a poll of a table takes this long, its next poll is sent off as an errand. */
#define SLOW_POLL_MS 500

#define NO_TABLE (-1)

typedef struct Turn
{
	Stream *stream;
	TimestampTz start;
	bool polling; /* if not, only the comparisons that something waits for are made */
	bool discovering;
	int wanted; /* the table that a caller waits for, 0 for all, or NO_TABLE */
	TimestampTz wanted_at;

	List *tables;
	List *at_hand;		 /* those that the rest of the turn may visit */
	bool skipped_a_poll; /* as all errands were busy with other tables */

	/* Of the probes that run together. */
	List *probes;
	bool *found;
} Turn;

bool
poll_worker_has_compared(int source_id, int table_id, TimestampTz *ticket)
{
	SourceSlot *slot = shared_lock_slot(source_id);
	bool done = slot != NULL && *ticket != 0 && slot->comparison_done >= *ticket;

	/* Ask again if the slot no longer shows our request, as after it was freed and taken again. */
	bool asks = slot != NULL && (*ticket == 0 || slot->comparison_wanted < *ticket);

	if (asks)
	{
		if (slot->comparison_wanted != slot->comparison_done && slot->comparison_table != table_id)
			table_id = 0;
		slot->comparison_table = table_id;
		*ticket = slot->comparison_wanted = Max(GetCurrentTimestamp(), slot->comparison_wanted + 1);
	}
	shared_unlock();
	if (asks)
		shared_request_review(slot);
	return done;
}

/* Takes in the tables that have come back, or have been created and match a pattern. */
static void
discover_tables(Stream *stream)
{
	Upstream *upstream = stream->upstream;
	ListCell *cell;

	foreach(cell, poll_dropped_tables(stream->source_id))
	{
		TableRecord *table = table_load(lfirst_int(cell));

		if (table_find(stream->source_id, table->database, table->name) == 0 &&
			upstream_list_tables(upstream, table->database, table->name) != NIL)
		{
			Stamp stamp = stream_stamp(stream, table);

			/*
			 * We cannot tell when the table came back, so its history treats it as missing until
			 * now.
			 */
			history_note_drop(table, &stamp);
			event_record_for(table, "recopy", "the table exists in MySQL again", NULL);
			table_lose_definition(table, (LogPoint){0});
			stream_tend_soon(stream);
		}
	}
	if (enrol_add_matches(stream->registry))
		stream_tend_soon(stream);
}

static void
list_tables(Turn *turn)
{
	static TimestampTz discovered_at;
	Stream *stream = turn->stream;
	SourceSlot slot;
	ListCell *cell;

	stream_begin_unmarked(stream);
	turn->discovering = (turn->wanted == 0 && discovered_at < turn->wanted_at) ||
						TimestampDifferenceExceeds(discovered_at, turn->start, DISCOVERY_MS);
	if (turn->discovering)
	{
		discover_tables(stream);
		discovered_at = turn->start;
	}
	if (stream->report.current_as_of != 0 &&
		(turn->wanted == 0 ||
		 TimestampDifferenceExceeds(stream->saved_at, turn->start, SAVE_TIME_MS)))
	{
		source_note_current(stream->source_id, stream->report.current_as_of);
		stream->saved_at = turn->start;
	}

	/*
	 * Read the claims before the catalog, so that we see all the work of an errand whose claim has
	 * ended.
	 */
	slot = shared_read(stream->source_id);
	turn->tables = agenda_list(stream->source_id, turn->polling, turn->wanted, turn->wanted_at);
	process_commit();
	foreach(cell, turn->tables)
	{
		PolledTable *table = lfirst(cell);
		bool was_away = table->is_away;

		table->is_away = errand_has_table(&slot, table->id);
		if (!table->is_away)
			turn->at_hand = lappend(turn->at_hand, table);
		if (table->is_away && !was_away)
			table->sent_at = turn->start;
		if (was_away && !table->is_away)
			table->polls_slowly &=
				TimestampDifferenceExceeds(table->sent_at, turn->start, SLOW_POLL_MS);
	}
}

static VisitOutcome
visit(const Turn *turn, PolledTable *table, VisitKind kind, bool is_brief)
{
	VisitOutcome outcome =
		poll_visit(turn->stream, (Visit){table->id, kind, &table->notes, .is_brief = is_brief});

	if (outcome == VISIT_BROKEN_OFF && kind != VISIT_POLL)
		agenda_note_overrun(table);
	if (table->notes.needs_comparison)
		stream_tend_soon(turn->stream);
	registry_trim(turn->stream->registry);
	return outcome;
}

/*
 * Starts an errand.  Returns false if the table must wait until another errand has ended.  If
 * Postgres has no free process at all, the stream worker makes the visit itself, and the other
 * tables wait.
 */
static bool
send_off(const Turn *turn, PolledTable *table, VisitKind kind)
{
	Dispatch dispatch = errand_send(turn->stream, table, kind);

	if (dispatch == ERRAND_IMPOSSIBLE)
	{
		visit(turn, table, kind, false);
		table->polls_slowly = false;
	}
	else if (dispatch == ERRAND_SENT)
	{
		table->is_away = true;
		table->sent_at = turn->start;
		probe_set(&table->notes.probe, NULL, 0, false);
	}
	return dispatch != ERRAND_LATER;
}

static void
check_definitions(Turn *turn)
{
	Connection *connection = turn->stream->upstream->connection;
	List *changed = NIL;
	bool begun = false;
	ListCell *cell;

	foreach(cell, turn->at_hand)
	{
		PolledTable *table = lfirst(cell);

		if (table->record.is_in_trouble || !(turn->discovering || table->glimpse.digest == 0))
			continue;
		if (!begun)
			glimpses_begin(connection);
		begun = true;
		if (glimpse_renew(&table->glimpse, connection,
						  quote_mysql_table(table->record.database, table->record.name)))
			changed = lappend(changed, table);
	}
	foreach(cell, changed)
	{
		if (visit(turn, lfirst(cell), VISIT_DEFINITION, true) == VISIT_TABLE_LEFT)
			turn->at_hand = list_delete_ptr(turn->at_hand, lfirst(cell));
	}
}

static int
order_by_last_errand(const ListCell *a, const ListCell *b)
{
	const PolledTable *first = lfirst(a);
	const PolledTable *second = lfirst(b);

	if (first->sent_at != second->sent_at)
		return first->sent_at < second->sent_at ? -1 : 1;
	return first->id - second->id;
}

static void
send_slow_comparisons(Turn *turn)
{
	ListCell *cell;

	list_sort(turn->at_hand, order_by_last_errand);
	foreach(cell, turn->at_hand)
	{
		PolledTable *table = lfirst(cell);

		if (table->due == VISIT_NONE || !agenda_is_slow(table))
			continue;
		if (send_off(turn, table, table->due) || table->record.is_behind)
			turn->at_hand = foreach_delete_current(turn->at_hand, cell);
		table->due = VISIT_NONE;
	}
}

static void
run_probes(void *arg)
{
	Turn *turn = arg;

	turn->found = probes_run(turn->stream->upstream->connection, turn->probes);
}

/* Returns the tables in which a poll may find changes. */
static List *
probe_tables(Turn *turn)
{
	List *probed = NIL;
	List *promising = NIL;
	ListCell *cell;

	foreach(cell, turn->at_hand)
	{
		PolledTable *table = lfirst(cell);

		if (!table->record.has_place || table->due == VISIT_COMPARE ||
			(table->due != VISIT_NONE && table->polls_slowly))
			continue;
		if (!table->polls_slowly && table->notes.probe.sql != NULL &&
			turn->start < table->notes.probe.until)
			probed = lappend(probed, table);
		else
			promising = lappend(promising, table);
	}
	while (probed != NIL)
	{
		List *group = agenda_take_probe_group(&probed);
		bool answered;

		turn->probes = NIL;
		foreach(cell, group)
			turn->probes = lappend(turn->probes, &((PolledTable *) lfirst(cell))->notes.probe);
		answered = poll_try_reading(turn->stream, run_probes, turn);
		foreach(cell, group)
		{
			if (!answered || turn->found[foreach_current_index(cell)])
				promising = lappend(promising, lfirst(cell));
		}
	}
	return promising;
}

static void
poll_tables(Turn *turn)
{
	ListCell *cell;

	foreach(cell, probe_tables(turn))
	{
		PolledTable *table = lfirst(cell);
		TimestampTz start = GetCurrentTimestamp();
		VisitOutcome outcome =
			table->polls_slowly ? VISIT_BROKEN_OFF : visit(turn, table, VISIT_POLL, true);

		table->polls_slowly |=
			TimestampDifferenceExceeds(start, GetCurrentTimestamp(), SLOW_POLL_MS);
		if (outcome == VISIT_BROKEN_OFF && !send_off(turn, table, VISIT_POLL))
			turn->skipped_a_poll = true;
		if (outcome != VISIT_DONE)
			table->due = VISIT_NONE;
	}
}

/* A time as of which the table is current, going by this turn and its last comparison. */
static TimestampTz
time_reached(const Turn *turn, const PolledTable *table)
{
	TimestampTz compared_at = table->notes.comparison.began_at;

	if (!table->record.has_place || !turn->polling || turn->skipped_a_poll)
		return compared_at;
	return Max(compared_at, table->is_away ? table->sent_at : turn->start);
}

/*
 * Publishes the turn's progress.  A table that has left the stream during this turn delays a
 * waiting caller only until the next turn, which starts at once.
 */
static void
report_turn(const Turn *turn)
{
	Stream *stream = turn->stream;
	TimestampTz compared_since = turn->wanted_at;
	TimestampTz polled_at = turn->start;
	TimestampTz unpolled_as_of = DT_NOEND;
	ListCell *cell;

	foreach(cell, turn->tables)
	{
		const PolledTable *table = lfirst(cell);

		if (turn->wanted == 0 || turn->wanted == table->id)
			compared_since = Min(compared_since, table->notes.comparison.began_at);

		/* A table that is behind has a lag of its own in the catalog. */
		if (table->record.is_behind)
			continue;
		poll_times_advance(table->id, time_reached(turn, table));
		if (!table->record.has_place)
			unpolled_as_of = Min(unpolled_as_of, table->notes.comparison.began_at);
		else if (table->is_away)
			polled_at = Min(polled_at, table->sent_at);
	}
	if (turn->polling && !turn->skipped_a_poll)
		stream->report.current_as_of = Max(stream->report.current_as_of, polled_at);
	if (turn->wanted == 0)
		stream->report.current_as_of = Max(stream->report.current_as_of, compared_since);

	/*
	 * A table without a poll column is only as current as the start of its last comparison.  Short
	 * comparisons are not stored, so a new worker may know better from the source's saved time.
	 */
	unpolled_as_of = Max(unpolled_as_of, stream->upstream->source->current_as_of);
	stream->report.current_as_of = Min(stream->report.current_as_of, unpolled_as_of);

	shared_lock(true);
	stream->slot->report = stream->report;
	stream->slot->comparison_done = Max(stream->slot->comparison_done, compared_since);
	stream->slot->failures = 0;
	shared_unlock();
}

static void
take_turn(Stream *stream, bool polling)
{
	SourceRecord *source = stream->upstream->source;
	SourceSlot slot = shared_read(stream->source_id);
	Turn turn = {
		.stream = stream,
		.start = GetCurrentTimestamp(),
		.polling = polling,
		.wanted = slot.comparison_wanted != slot.comparison_done ? slot.comparison_table : NO_TABLE,
		.wanted_at = slot.comparison_wanted,
	};
	ListCell *cell;

	list_tables(&turn);
	check_definitions(&turn);
	send_slow_comparisons(&turn);
	if (polling)
		poll_tables(&turn);
	foreach(cell, turn.at_hand)
	{
		PolledTable *table = lfirst(cell);

		if (table->due != VISIT_NONE)
			visit(&turn, table, table->due, true);
	}

	if (source->last_error != NULL)
	{
		stream_begin(stream);
		event_record(stream->source_id, "reconnect", "polling again");
		source_set_state(stream->source_id, "streaming", NULL);
		process_commit();
		source->last_error = NULL;
	}
	report_turn(&turn);
}

void
poll_worker_run(Stream *stream)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "turn", ALLOCSET_DEFAULT_SIZES);
	TimestampTz poll_due = 0;
	int64 interval;

	stream_begin(stream);
	poll_attach(stream->source_id, stream->upstream->server->identity);
	interval = poll_interval_ms(stream->source_id);
	stream->registry = registry_load(stream->upstream);
	process_commit();

	stream_tend_soon(stream);
	MemoryContextSwitchTo(context);
	while (stream->requests == shared_peek(&stream->slot->requests))
	{
		TimestampTz now = GetCurrentTimestamp();
		bool polling = now >= poll_due;
		bool tending = errands_reap(stream) || stream_tending_is_due(stream);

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
