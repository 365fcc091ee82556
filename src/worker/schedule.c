/*
 * schedule.c
 *		Taking each table that has a task on to its next step.
 *
 * catalog/table_state.c describes the steps.  Copy workers do the reading, and mending.c deals with
 * the suspects.  This file decides when each step begins and ends.
 *
 * A read shows the table as it is today.  That is of no use while the main lane has yet to see DDL
 * on the table, or further reasons to doubt it.  So when a table is first found waiting, we note
 * the end of the log, and its reads begin only when the main lane has passed that place.  As a
 * result, one comparison also covers a whole backlog of statements that each ask for a mend.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/timestamp.h"

#include "catalog/events.h"
#include "catalog/suspects.h"
#include "copy/load.h"
#include "feed/outlet.h"
#include "shape/source_key.h"
#include "source/doubt.h"
#include "source/enrol.h"
#include "target/allowance.h"
#include "target/alter.h"
#include "target/links.h"
#include "worker/attempt.h"
#include "worker/delivery.h"
#include "worker/describe.h"
#include "worker/schedule.h"
#include "write/publication.h"

/* Each step holds locks until the commit, and the stream stands still meanwhile. */
#define MAX_STEPS_AT_ONCE 100

/*
 * The search for tables that await a step visits every table that has a task, and copy workers ask
 * for a search after each table.  So with many tasks, we reuse a search's result for a multiple of
 * the time that the search took.
 */
#define MANY_TASKS 300
#define SEARCH_PACE 20

/* The ids that the last search found and that have yet to be looked at, the next one last. */
static List *awaiting;
static TimestampTz next_search_at;

typedef struct Step
{
	Stream *stream;
	Table *table;
	LogPoint log_end; /* the end of the log, fetched on first use */
} Step;

static bool
may_read(Step *step)
{
	Upstream *upstream = step->stream->upstream;
	Table *table = step->table;

	if (!point_is_valid(table->reads_wait_for) && !point_is_valid(step->log_end))
		step->log_end = upstream_log_end(upstream);
	if (!point_is_valid(table->reads_wait_for))
		table->reads_wait_for = step->log_end;
	return stream_has_passed(step->stream, table->reads_wait_for);
}

static bool
must_be_read_whole(const Upstream *upstream, const TableRecord *record, Shape *shape)
{
	if (record->life.whole || !source_key_is_usable(shape))
		return true;
	if (record->life.task == TASK_LOAD)
		return !load_is_possible(shape);

	/*
	 * A published table may need a single snapshot too: rows that are corrected one by one can
	 * briefly break a subscriber's unique key.
	 */
	return !upstream_mends_by_key(upstream) ||
		   (!record->life.first_fill &&
			publication_needs_exact_copy(record->target, record->definition));
}

/*
 * A table without a target can be compared only through its link table, where a missed cascade
 * shows.
 */
static bool
can_be_compared(const TableRecord *record)
{
	return record->options.mode != MODE_NONE ||
		   (record->life.secondhand && OidIsValid(record->link_table));
}

/*
 * Makes every row a suspect.  This applies even to a first fill, since consumers have already
 * received the changes that were logged so far.
 */
static void
queue_all_rows(const Stream *stream, TableRecord *record)
{
	const TableLife *life = &record->life;
	Stamp stamp = stream_stamp(stream, record);
	bool starts_over = !life->first_fill || (life->wants_comparison && !can_be_compared(record));

	if (starts_over)
		outlet_announce(record, FEED_TRUNCATE, &stamp, NULL);
	if (starts_over && record->options.mode == MODE_NONE)
		links_delete_rows(record);
	suspects_add(record, &(Suspects){.kind = SUSPECT_ALL_ROWS, .resend = starts_over});
}

static void
begin_reading(void *arg)
{
	const Step *step = arg;
	Stream *stream = step->stream;
	TableRecord *record = step->table->record;
	const TableLife *life = &record->life;
	bool compares = life->wants_comparison && can_be_compared(record);
	bool whole;

	enrol_check_may_copy(record);
	whole =
		must_be_read_whole(stream->upstream, record, registry_shape(stream->registry, step->table));
	if (!whole && life->task == TASK_MEND && (life->wants_all_rows || !compares))
		queue_all_rows(stream, record);
	table_begin_reading(record, whole || life->task == TASK_LOAD || compares, whole);
	if (whole)
		table_fall_behind(record, stream->main.applied.point, 0);
}

static void
settle_target(void *record)
{
	target_settle(record);
	table_save(record);
}

static void
finish_task(void *arg)
{
	const Step *step = arg;
	TableRecord *record = step->table->record;
	bool is_copy = record->life.is_copy;
	bool doubts_children = record->life.doubts_children;
	bool leaves_gap = is_copy && !record->life.first_fill && options_keep_past(&record->options);

	/*
	 * If the work is slow, an alter worker does it.  We then come here again, and find the target
	 * finished.
	 */
	if (is_copy && allowance_try(record->target, settle_target, record) != NULL)
	{
		table_hand_over(record, step->stream->main.applied.point, SLOW_SETTLING, 0);
		return;
	}
	table_finish_task(record, !record->options.stream);
	if (leaves_gap)
		event_record_for(record, "gap",
						 "changes that the log did not show are known only by their outcome", NULL);
	if (is_copy)
		event_record_for(
			record, "copy",
			psprintf("copied " INT64_FORMAT " rows", table_load(record->id)->rows_copied), NULL);

	/*
	 * Do this last.  A table may be its own child, and table_finish_task() would clear the new
	 * doubt.
	 */
	if (doubts_children)
		doubt_children(step->stream->registry, step->table);
}

/*
 * Ends the reads.  A table that was read whole is exact at its present position, so its task must
 * end before it moves on in the log.
 */
static void
end_reading(void *arg)
{
	const Step *step = arg;
	TableRecord *record = step->table->record;
	bool was_whole = record->life.whole;

	table_end_reading(record);
	if ((was_whole || !upstream_mends_by_key(step->stream->upstream)) &&
		!record->life.wants_comparison)
		finish_task(arg);
}

/* Returns whether the table has moved on. */
static bool
act_on_outcome(Step *step, RangeOutcome outcome)
{
	Stream *stream = step->stream;
	Table *table = step->table;

	if (outcome == OUTCOME_FAILED)
		attempt_stop_table(stream, table, NULL);
	else if (outcome == OUTCOME_NEEDS_WHOLE)
		table_restart_task(table->record, true);
	else if (outcome == OUTCOME_REDEFINED)
		doubt_definition(stream->registry, table,
						 table->lane == LANE_MAIN ? stream->main.applied.point : (LogPoint){0},
						 "the table or its target is not as the log implied", NULL);
	return outcome != OUTCOME_NONE;
}

/*
 * The reads cannot end until the stream has passed the last of them.  A loaded row may already
 * contain changes that are still ahead in the log, and must not get them twice.  A compared row may
 * have matched only because of a change that we have yet to apply.
 */
static bool
may_end_reading(const Step *step)
{
	const TableLife *life = &step->table->record->life;

	if (life->whole)
		return true;
	return stream_may_advance(step->stream, step->table) &&
		   stream_has_passed(step->stream, ranges_read_up_to(step->table->id));
}

static bool
take_step(Step *step, void (*work)(void *arg))
{
	Stream *stream = step->stream;
	Table *table = step->table;

	table->reads_wait_for = (LogPoint){0};
	if (attempt_on_table(stream, table, work, step))
		registry_reload(stream->registry, table->id);
	return true;
}

/* Returns whether the table has moved on. */
static bool
advance(Step *step)
{
	Stream *stream = step->stream;
	Table *table = step->table;
	const TableLife *life = &table->record->life;
	RangeOutcome outcome;

	if (life->redefine != REDEFINE_NOTHING)
	{
		if (life->redefine == REDEFINE_LOST && !may_read(step))
			return false;
		describe_table(stream, table);
		return true;
	}
	if (life->reading && ranges_outcome(table->id, &outcome))
		return act_on_outcome(step, outcome);
	if (life->reading)
		return may_end_reading(step) && take_step(step, end_reading);

	if (!stream_may_advance(stream, table))
		return false;
	if (table_awaits_full_read(life) || life->wants_all_rows)
		return may_read(step) && !delivery_puts_off(stream->upstream, table->record, false) &&
			   take_step(step, begin_reading);
	return !suspects_exist(table->id) && take_step(step, finish_task);
}

static void
search_tables(Stream *stream)
{
	TimestampTz start = GetCurrentTimestamp();
	List *ids = table_ids_awaiting_step(stream->source_id);
	TimestampTz end = GetCurrentTimestamp();
	MemoryContext caller = MemoryContextSwitchTo(stream->upstream->context);

	list_free(awaiting);
	awaiting = NIL;
	for (int i = list_length(ids) - 1; i >= 0; i--)
		awaiting = lappend_int(awaiting, list_nth_int(ids, i));
	MemoryContextSwitchTo(caller);
	next_search_at = table_count_under_way(stream->source_id, MANY_TASKS) == MANY_TASKS ?
						 end + SEARCH_PACE * (end - start) :
						 0;
}

/* The table may have changed since it was found. */
static bool
still_awaits_step(const Table *table)
{
	return table != NULL && table->record->life.task != TASK_NONE && !table->record->life.failed &&
		   table->record->life.slow_work == SLOW_NONE &&
		   table->record->life.not_before <= GetCurrentTimestamp();
}

void
schedule_tasks(Stream *stream)
{
	Step step = {stream};
	int taken = 0;

	if (GetCurrentTimestamp() >= next_search_at)
		search_tables(stream);
	else if (stream->housekeeping_due == 0)
		stream->housekeeping_due = next_search_at;
	while (awaiting != NIL && taken < MAX_STEPS_AT_ONCE)
	{
		int id = llast_int(awaiting);

		CHECK_FOR_INTERRUPTS();
		awaiting = list_delete_last(awaiting);
		registry_trim(stream->registry);
		step.table = registry_get(stream->registry, id);

		/*
		 * An alter worker or an errand may have finished with the table since we read its record.
		 */
		if (step.table == NULL || step.table->record->life.slow_work != SLOW_NONE ||
			!upstream_has_log(stream->upstream))
			step.table = registry_reload(stream->registry, id);
		taken += still_awaits_step(step.table) && advance(&step);
	}
	if (taken == 0)
		return;

	/*
	 * Save the position, since a copy worker makes sure that its snapshot is later than the saved
	 * position.
	 */
	stream_save_position(stream, &stream->main.applied);
	stream_tend_soon(stream);
}
