/*
 * poll_visit.c
 *		One visit to a table of a polled source, by its stream worker or on an errand.
 *
 * Before anything is written, the table's definition is compared with MySQL's.  If they differ, the
 * target is fitted to MySQL's definition, and the table is mended.  A table that is behind has
 * caught up once it has been compared.
 */
#include "postgres.h"

#include "pgstat.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "apply/work.h"
#include "catalog/counts.h"
#include "copy/snapshot.h"
#include "relation/blame.h"
#include "source/echo.h"
#include "source/enrol.h"
#include "target/allowance.h"
#include "target/history.h"
#include "target/locks.h"
#include "worker/attempt.h"
#include "worker/delivery.h"
#include "worker/poll_visit.h"
#include "worker/process.h"

/*
 * Time limits for a brief visit: in total, and for one answer from MySQL.  The second must be
 * longer than MySQL's wait for a lock.
 */
#define BRIEF_MS 1000
#define BRIEF_SILENCE_SECONDS 2

typedef struct VisitAttempt
{
	Attempt attempt;
	Visit visit;
	VisitOutcome outcome;
	bool found_nothing;
} VisitAttempt;

/* When a brief visit must end; 0 if the work under way has no time limit. */
static TimestampTz break_off_at;

static bool
is_overdue(void)
{
	return break_off_at != 0 && GetCurrentTimestamp() >= break_off_at;
}

static void
break_off_if_overdue(void)
{
	if (is_overdue())
		raise_superseded();
}

static void
set_limits(const Stream *stream, bool is_brief)
{
	break_off_at = is_brief ? TimestampTzPlusMilliseconds(GetCurrentTimestamp(), BRIEF_MS) : 0;
	scan_check_hook = break_off_if_overdue;
	connection_limit_patience(stream->upstream->connection, is_brief ? BRIEF_SILENCE_SECONDS : 0);
}

static bool
try_reading(Stream *stream, void (*work)(void *arg), void *arg)
{
	if (process_try(work, arg) == NULL)
		return true;
	blame_table(NULL);
	upstream_reconnect(stream->upstream);
	return false;
}

bool
poll_try_reading(Stream *stream, void (*work)(void *arg), void *arg)
{
	bool succeeded;

	set_limits(stream, true);
	succeeded = try_reading(stream, work, arg);
	set_limits(stream, false);
	return succeeded;
}

static Poll *
create_poll(const VisitAttempt *visiting)
{
	const Visit *visit = &visiting->visit;
	Poll *poll = palloc(sizeof(Poll));

	*poll = (Poll){.upstream = visiting->attempt.stream->upstream,
				   .care = work_care(visiting->attempt.troubled, visit->table_id),
				   .notes = visit->notes,
				   .stores_comparison = visit->is_errand};
	return poll;
}

static void
begin_step(const Poll *poll, const char *activity)
{
	pgstat_report_activity(STATE_RUNNING, psprintf("%s %s", activity, table_label(poll->table)));
	process_begin_unmarked(0);
	limit_lock_waits(allowance_for_rows_ms());
	blame_table(poll->table);
}

/* Locks the source just before the commit, as for a batch from the log. */
static void
confirm_step(const Stream *stream, const Poll *poll)
{
	const TableCounts *counts = &poll->counts;
	List *ids = list_make1_int(poll->table->id);

	attempt_confirm_rows(stream, ids);
	if (counts->inserts + counts->updates + counts->deletes > 0)
		counts_add(stream->source_id, ids, counts, false);
}

static void
look_for_differences(void *arg)
{
	VisitAttempt *visiting = arg;
	Stream *stream = visiting->attempt.stream;
	Poll *poll = create_poll(visiting);

	stream_begin_unmarked(stream);
	poll->table = table_load(visiting->visit.table_id);
	process_commit();
	begin_step(poll, "comparing");
	visiting->found_nothing = poll_finds_no_difference(poll);
	confirm_step(stream, poll);
	process_commit();
}

/* Opens a snapshot.  Returns the table as it is now, or NULL if MySQL no longer has it. */
static const TableRecord *
check_definition(Stream *stream, const Visit *visit, SourceSnapshot *snapshot,
				 TimestampTz *opened_at)
{
	int id = visit->table_id;
	const SchemaTable *definition;
	TableRecord *record;

	stream_begin_unmarked(stream);
	record = table_load(id);
	blame_table(record);
	if (visit->kind != VISIT_DEFINITION)
		delivery_require(stream->upstream, record);
	*opened_at = GetCurrentTimestamp();
	*snapshot = snapshot_open(stream->upstream, record->definition, NULL, PRECISION_NONE);
	definition =
		snapshot_describe(stream->upstream, record->database, record->name, record->definition);
	if (definition == NULL)
	{
		Stamp stamp = stream_stamp(stream, record);

		echo_mark_transaction();
		history_note_drop(record, &stamp);
		enrol_mark_dropped(stream->registry, registry_reload(stream->registry, id),
						   "the table does not exist in MySQL", false);
		stream_tend_soon(stream);
	}
	else if (!schema_tables_equal(definition, record->definition))
		raise_needs_definition("its definition has changed in MySQL");
	process_commit();
	return definition ? record : NULL;
}

static void
compare(Stream *stream, Poll *poll, TimestampTz opened_at)
{
	TableRecord *now;

	begin_step(poll, "comparing");
	poll_compare(poll, opened_at);
	confirm_step(stream, poll);

	/* A call may have given the table a task meanwhile. */
	now = poll->table->life.place == PLACE_BEHIND ? table_load(poll->table->id) : NULL;
	if (now != NULL && table_can_catch_up(&now->life) && now->life.task == TASK_NONE)
	{
		table_rejoin(now);
		registry_reload(stream->registry, now->id);
	}
	process_commit();
}

/* Each step has a snapshot of its own, and a comparison has many.  Returns whether more are due. */
static bool
take_step(VisitAttempt *visiting, Poll *poll)
{
	Stream *stream = visiting->attempt.stream;
	const Visit *visit = &visiting->visit;
	SourceSnapshot snapshot;
	TimestampTz opened_at;
	bool more = false;

	poll->table = check_definition(stream, visit, &snapshot, &opened_at);
	if (poll->table != NULL && visit->kind == VISIT_POLL)
	{
		begin_step(poll, "polling");
		more = poll_changes(poll);
		confirm_step(stream, poll);
		process_commit();
	}
	else if (poll->table != NULL && visit->kind != VISIT_DEFINITION)
		compare(stream, poll, opened_at);
	snapshot_close(stream->upstream, &snapshot);

	visiting->outcome = poll->table == NULL ? VISIT_TABLE_LEFT :
						more				? VISIT_BROKEN_OFF :
											  VISIT_DONE;
	return more && !is_overdue();
}

static void
take_steps(VisitAttempt *visiting)
{
	Poll *poll = create_poll(visiting);
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext context = AllocSetContextCreate(caller, "step", ALLOCSET_DEFAULT_SIZES);

	MemoryContextSwitchTo(context);
	while (take_step(visiting, poll))
	{
		shared_begin_piece();
		MemoryContextReset(context);
	}
	MemoryContextSwitchTo(caller);
}

/*
 * If MySQL does not answer in time during a brief visit, the visit was merely slow.  Should the
 * server really hang, the reconnection will fail.
 */
static void
visit_table(void *arg)
{
	PG_TRY();
	{
		take_steps(arg);
	}
	PG_CATCH();
	{
		if (geterrcode() != ERRCODE_LINK_HUNG || !is_overdue())
			PG_RE_THROW();
		FlushErrorState();
		raise_superseded();
	}
	PG_END_TRY();
}

static bool
is_confirmed(VisitAttempt *visiting)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext context = AllocSetContextCreate(caller, "confirm", ALLOCSET_DEFAULT_SIZES);
	bool confirmed;

	MemoryContextSwitchTo(context);
	confirmed = try_reading(visiting->attempt.stream, look_for_differences, visiting) &&
				visiting->found_nothing;
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
	return confirmed;
}

static VisitOutcome
attempt_visit(VisitAttempt *visiting)
{
	if (visiting->visit.kind == VISIT_CONFIRM && is_confirmed(visiting))
		return VISIT_DONE;
	while (!visiting->attempt.set_aside && !is_overdue())
	{
		set_limits(visiting->attempt.stream, visiting->visit.is_brief);
		if (attempt_run(&visiting->attempt, visit_table, visiting))
			return visiting->outcome;
	}
	return visiting->attempt.set_aside ? VISIT_TABLE_LEFT : VISIT_BROKEN_OFF;
}

VisitOutcome
poll_visit(Stream *stream, Visit visit)
{
	VisitOutcome outcome;

	set_limits(stream, visit.is_brief);
	outcome = attempt_visit(&(VisitAttempt){{stream, .reads_rows = true}, visit});
	set_limits(stream, false);
	return outcome;
}
