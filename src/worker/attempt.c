/*
 * attempt.c
 *		Running a transaction of the stream worker until it succeeds or its table is set aside.
 *
 * A failure aborts the whole transaction.  If it can be blamed on a table, the work is tried again
 * with that table written more carefully, and in the end without it: the table keeps the position
 * from before the transaction, and the others go on.  failure.c chooses the remedy for each error.
 *
 * The source is locked only just before the commit, so that pausing never waits for a long batch
 * or a locked target.  A call may have the lock then, and we keep our work while we wait for it.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/timestamp.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "apply/breadth.h"
#include "apply/work.h"
#include "base/scratch.h"
#include "catalog/events.h"
#include "catalog/generation.h"
#include "relation/blame.h"
#include "report/waiting.h"
#include "source/doubt.h"
#include "target/allowance.h"
#include "target/provisional.h"
#include "worker/attempt.h"
#include "worker/process.h"

/*
 * Before it is thrown away, finished work waits for a configuring call for PATIENCE_MS, plus a
 * multiple of the time that the work took.
 */
#define PATIENCE_MS 5000
#define PATIENCE 10
#define LOCK_POLL_MS 10

static bool
someone_waits_for_us(void)
{
	return catalog_query("SELECT FROM pg_locks WHERE CASE WHEN NOT granted"
						 " THEN pg_backend_pid() = ANY (pg_blocking_pids(pid)) END LIMIT 1")
			   .count > 0;
}

/*
 * Takes the source's lock, which a configuring call may hold.  That call may in turn come to wait
 * for rows that we have locked.  If we were in the lock's queue, that would be a deadlock, and
 * Postgres might cancel the user's call.  So we poll for the lock, and are the ones to give up.
 */
static void
lock_before_commit(const Stream *stream)
{
	TimestampTz deadline = 0;

	while (!source_try_lock(stream->source_id, ShareLock))
	{
		TimestampTz now = GetCurrentTimestamp();

		if (deadline == 0)
			deadline = TimestampTzPlusMilliseconds(now, PATIENCE_MS) +
					   PATIENCE * (now - GetCurrentTransactionStartTimestamp());
		if (now > deadline || someone_waits_for_us())
			raise_superseded();
		waiting_sleep(WAITING_SLEEP, LOCK_POLL_MS);
	}
}

void
attempt_confirm(const Stream *stream)
{
	lock_before_commit(stream);
	if (!generation_is_current(stream->upstream->source))
		raise_superseded();
}

void
attempt_confirm_rows(const Stream *stream, List *table_ids)
{
	lock_before_commit(stream);

	/*
	 * A call that advances the generation also counts a request in shared memory, which is cheaper
	 * to check.
	 */
	if (stream->requests != shared_peek(&stream->slot->requests) &&
		!generation_allows(stream->upstream->source, table_ids))
		raise_superseded();
}

static void
take_out_of_lane(Stream *stream, Table *table)
{
	stream_save_position(stream, &stream->main.applied);
	table->lane = LANE_NONE;
	registry_reload(stream->registry, table->id);
	stream_tend_soon(stream);
}

void
attempt_stop_table(Stream *stream, Table *table, const ErrorData *error)
{
	table_fail(table->record, stream->main.applied.point);
	if (error != NULL)
		process_record_table_error(table->record, error);
	take_out_of_lane(stream, table);
}

/*
 * Moves the tables out of the main lane.  The position is saved once for all of them, because each
 * further update of the same row within a transaction is slower than the last.
 */
static void
leave_all_behind(Stream *stream, List *tables)
{
	Registry *registry = stream->registry;
	ListCell *cell;

	foreach(cell, tables)
	{
		Table *table = lfirst(cell);
		MemoryContext caller;

		CHECK_FOR_INTERRUPTS();
		if (table->lane == LANE_NONE)
			continue;
		caller = scratch_begin();
		table_fall_behind(registry_open(registry, table)->record, stream->main.applied.point, 0);
		table->lane = LANE_NONE;
		registry_reload(registry, table->id);
		scratch_end(caller);
		registry_trim(registry);
	}
	stream_save_position(stream, &stream->main.applied);
	stream_tend_soon(stream);
}

void
attempt_hold_children_back(Stream *stream)
{
	List *ahead;

	while ((ahead = registry_take_tables_ahead(stream->registry)) != NIL)
		leave_all_behind(stream, ahead);
}

/*
 * Has the table's definition read from MySQL again.  A table that is behind cannot keep its
 * position, since the rows that the main lane has passed meanwhile may have yet another definition.
 */
static void
redefine_later(Stream *stream, Table *table, const ErrorData *error)
{
	bool is_repeated = table->record->life.wants_comparison;
	bool is_current = table->lane == LANE_MAIN;

	stream_save_position(stream, &stream->main.applied);
	doubt_definition(stream->registry, table,
					 is_current ? stream->main.applied.point : (LogPoint){0}, error->message, NULL);
	if (is_repeated)
		table_put_off(table->record, failure_retry_time());
}

/*
 * A corrected row may need a unique value that is held by a wrong row, which the mend has yet to
 * reach.  A mend from one snapshot corrects both together.
 */
static bool
may_clash_with_wrong_row(const TableRecord *table, const ErrorData *error)
{
	return (error->sqlerrcode == ERRCODE_UNIQUE_VIOLATION ||
			error->sqlerrcode == ERRCODE_EXCLUSION_VIOLATION) &&
		   table->options.copy && !table->life.first_fill && !table->life.whole;
}

static void
set_aside(Stream *stream, Table *table, Remedy remedy, const ErrorData *error, bool wrote_suspects)
{
	/*
	 * A missing row raises no error while the table is being mended.  So if REMEDY_MEND comes
	 * during a task, another mend would not help, and the table is stopped below.
	 */
	if (remedy == REMEDY_MEND && table->record->life.task == TASK_NONE &&
		upstream_mends_by_key(stream->upstream))
		doubt_table(table, error->message, NULL);
	else if (remedy == REMEDY_REDEFINE)
		redefine_later(stream, table, error);
	else if (remedy == REMEDY_LATER)
	{
		allowance_note_vain_wait();
		table_back_off(table->record, stream->main.applied.point);
		take_out_of_lane(stream, table);
		table_set_error(table->id, error);
	}
	else if (wrote_suspects && may_clash_with_wrong_row(table->record, error))
		table_restart_task(table->record, true);
	else
		attempt_stop_table(stream, table, error);
	attempt_hold_children_back(stream);
	stream_tend_soon(stream);
}

/*
 * Drops the constraints that prepare_cutover put on the target, if they may be what keeps a row
 * from being replicated.
 */
static bool
drop_provisional_constraints(const Table *table, const ErrorData *error)
{
	if (!provisional_drop_all(table->record))
		return false;
	process_log(error);
	return true;
}

static void
reload_registry(Stream *stream, List *catching_up)
{
	ListCell *cell;

	blame_table(NULL);
	registry_free(stream->registry);
	stream->registry = registry_load(stream->upstream);
	foreach(cell, catching_up)
	{
		Table *table = registry_get(stream->registry, lfirst_int(cell));

		if (table != NULL && table->record->life.place == PLACE_BEHIND)
			table->lane = LANE_CATCH_UP;
		registry_trim(stream->registry);
	}
}

static void
narrow_batch(Stream *stream, ErrorData *error)
{
	List *leaving = breadth_choose_tables_to_leave(stream->registry);

	if (leaving == NIL)
		ReThrowError(error);
	event_record(stream->source_id, "error",
				 psprintf("a transaction changes more tables than max_locks_per_transaction allows;"
						  " %d tables will catch up on it",
						  list_length(leaving)));
	leave_all_behind(stream, leaving);
}

static void
recover(Attempt *attempt, ErrorData *error, List *catching_up)
{
	Stream *stream = attempt->stream;
	const TableRecord *blamed = blame_current()->table;
	int culprit = blamed ? abs(blamed->id) : 0; /* a history has its table's id, negated */
	Remedy remedy = failure_decide(error, work_care(attempt->troubled, culprit));
	Table *table;

	if (remedy == REMEDY_RECONNECT ||
		(culprit == 0 && remedy != REMEDY_START_OVER && remedy != REMEDY_FEWER_TABLES))
		ReThrowError(error);

	/* stream_begin() raises an error if the configuration has really changed. */
	stream_begin(stream);
	blame_annotate(error);
	reload_registry(stream, catching_up);

	/* The failure may have come in the middle of a snapshot, or of a result. */
	if (attempt->reads_rows && stream->upstream->online)
		upstream_reconnect(stream->upstream);

	table = registry_get(stream->registry, culprit);
	if (remedy == REMEDY_FEWER_TABLES)
		narrow_batch(stream, error);
	else if (remedy == REMEDY_MORE_CARE)
		attempt->troubled = lappend_int(attempt->troubled, culprit);
	else if (remedy != REMEDY_START_OVER &&
			 (table == NULL || (table->lane == LANE_NONE && upstream_has_log(stream->upstream))))
		ReThrowError(error);
	else if (remedy != REMEDY_START_OVER &&
			 (remedy != REMEDY_STOP || !drop_provisional_constraints(table, error)))
	{
		set_aside(stream, table, remedy, error, attempt->writes_suspects);
		attempt->set_aside = true;
	}
	process_commit();
}

bool
attempt_run(Attempt *attempt, void (*work)(void *arg), void *arg)
{
	Stream *stream = attempt->stream;
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext context = AllocSetContextCreate(caller, "attempt", ALLOCSET_DEFAULT_SIZES);
	List *catching_up =
		stream->catch_up.reader ? registry_lane_ids(stream->registry, LANE_CATCH_UP) : NIL;
	ErrorData *error;

	MemoryContextSwitchTo(context);
	error = process_try(work, arg);
	MemoryContextSwitchTo(caller);
	if (error != NULL)
		recover(attempt, error, catching_up);
	breadth_forget_batch();
	MemoryContextDelete(context);
	return error == NULL;
}

bool
attempt_on_table(Stream *stream, Table *table, void (*work)(void *arg), void *arg)
{
	ErrorData *error;
	Remedy remedy;

	blame_table(table->record);
	error = sql_attempt(work, arg);
	if (error == NULL)
	{
		blame_table(NULL);
		return true;
	}
	blame_shift_to(table->record);
	remedy = failure_decide(error, WRITE_ONE_BY_ONE);
	if (remedy == REMEDY_RECONNECT || remedy == REMEDY_START_OVER)
		ReThrowError(error);
	blame_table(NULL);
	table = registry_reload(stream->registry, table->id);
	if (remedy == REMEDY_STOP && drop_provisional_constraints(table, error))
		stream_tend_soon(stream);
	else
		set_aside(stream, table, remedy, error, false);
	return false;
}
