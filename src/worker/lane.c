/*
 * lane.c
 *		Applying a batch, and deciding what to do when that fails.
 *
 * A failure aborts the whole transaction.  If it can be blamed on a table, the batch is tried again
 * with that table written more carefully, and in the end without it: the table keeps the position
 * from before the batch, and the others go on.
 *
 * The source is locked only just before the commit, so that pausing never waits for a long batch
 * or a locked target.  Waiting for it then could deadlock with its holder, so we abort instead.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "catalog/events.h"
#include "stream/applier.h"
#include "target/blame.h"
#include "target/provisional.h"
#include "target/remote.h"
#include "worker/process.h"
#include "worker/stream.h"

/* How often the position is saved while none of the changes are ours. */
#define IDLE_SAVE_MS 10000

/* How long a table stays behind when its target could not be locked for DDL, or reached. */
#define LOCK_RETRY_MS 2000

typedef struct Attempt
{
	Stream *stream;
	Lane *lane;
	List *troubled;
	bool restructured;
} Attempt;

static bool
position_is_worth_saving(const Stream *stream, const SourcePosition *position)
{
	return point_compare(position->point, stream->saved) != 0 &&
		   (position->point.file != stream->saved.file ||
			TimestampDifferenceExceeds(stream->saved_at, GetCurrentTimestamp(), IDLE_SAVE_MS));
}

static void
apply_batch(void *arg)
{
	Attempt *attempt = arg;
	Stream *stream = attempt->stream;
	const Reader *reader = attempt->lane->reader;
	Applier *applier;

	/* DDL writes to the catalog as it goes, so it cannot leave the lock for last. */
	process_begin(reader->has_statement ? stream->source_id : 0);
	applier = apply_spool(stream->registry, attempt->lane->id, reader, attempt->troubled);
	if (!source_try_lock(stream->source_id, ShareLock) ||
		source_running_generation(stream->source_id) != stream->origin->source->generation)
		raise_superseded();

	applier_save_counts(applier);
	if (attempt->lane->id != LANE_MAIN)
		table_advance_positions(registry_lane_ids(stream->registry, attempt->lane->id),
								reader->position.point);
	else if (TransactionIdIsValid(GetTopTransactionIdIfAny()) ||
			 position_is_worth_saving(stream, &reader->position))
		stream_save_position(stream, &reader->position);
	if (applier->committed_prepared)
		prepared_prune(stream->source_id);
	process_commit();
	attempt->restructured |= applier->restructured;
}

void
lane_park(Stream *stream, Table *table, TableState state, TimestampTz not_before)
{
	TableRecord *record = table_load(table->id);

	if (record->state == TABLE_STREAMING)
	{
		record->position = stream->main.applied.point;
		stream_save_position(stream, &stream->main.applied);
	}
	record->state = state;
	record->not_before = not_before;
	table_save_progress(record);
	table->lane = LANE_NONE;
	registry_reload(stream->registry, table->id);
}

static void
reload_registry(Stream *stream, List *catching_up)
{
	ListCell *cell;

	blame_table(NULL);
	registry_free(stream->registry);
	stream->registry = registry_load(stream->origin);
	foreach(cell, catching_up)
	{
		Table *table = registry_get(stream->registry, lfirst_int(cell));

		if (table != NULL && table->record->state == TABLE_CATCHING_UP)
			table->lane = LANE_CATCH_UP;
	}
}

/* Whether a server that has rows of a target cannot be reached.  MySQL is not asked meanwhile. */
static bool
node_is_down(const ErrorData *error)
{
	return blame.writing && ERRCODE_TO_CATEGORY(error->sqlerrcode) == ERRCODE_CONNECTION_EXCEPTION;
}

void
lane_leave_behind(Stream *stream, Table *table, const ErrorData *error)
{
	bool exact = error->sqlerrcode == ERRCODE_NEEDS_EXACT_COPY;

	if (exact && table->record->copy_exact && !stream->origin->server->mariadb &&
		!relation_is_remote(table->record->target))
	{
		/* The last copy was to be exact already, so the lock for that must have been denied. */
		ErrorData hopeless = *error;

		hopeless.hint =
			"GRANT LOCK TABLES to the MySQL account, then call mysql_cdc.resync(). If it has that privilege, mysql_cdc.check_source() shows why the server refuses the lock.";
		lane_park(stream, table, TABLE_ERROR, 0);
		table_set_error(table->id, &hopeless);
	}
	else if (exact || error->sqlerrcode == ERRCODE_NEEDS_COPY)
		registry_recopy(stream->registry, table, error->message, NULL, exact);
	else if (error->sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE || error_is_transient(error))
	{
		lane_park(stream, table, TABLE_CATCHING_UP,
				  TimestampTzPlusMilliseconds(GetCurrentTimestamp(), LOCK_RETRY_MS));
		table_set_error(table->id, error);
	}
	else
	{
		process_log(error);
		lane_park(stream, table, TABLE_ERROR, 0);
		table_set_error(table->id, error);
		event_record_for(table->record, "error", error_summary(error), error_particulars(error));
	}
}

static int
count_failures(const Attempt *attempt, int table_id)
{
	int count = 0;
	ListCell *cell;

	foreach(cell, attempt->troubled)
		count += lfirst_int(cell) == table_id;
	return count;
}

/* Whether a constraint on the target may have refused a row or a change of its columns. */
static bool
error_may_be_of_constraint(const ErrorData *error)
{
	/* This class has busy locks and the need for a copy. */
	return ERRCODE_TO_CATEGORY(error->sqlerrcode) != ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE;
}

/* Makes ready for another attempt, or raises if the trouble is not a single table's. */
static void
recover(Attempt *attempt, ErrorData *error, List *catching_up)
{
	Stream *stream = attempt->stream;
	bool superseded = error->sqlerrcode == ERRCODE_SUPERSEDED;
	int culprit = blame.table && !superseded ? blame.table->id : 0;
	bool unreachable = node_is_down(error);
	bool care_may_help = blame.writing && error->sqlerrcode != ERRCODE_NEEDS_COPY && !unreachable;

	/* What is full may be shared memory, of which only the direct writer needs any. */
	bool may_lack_memory = care_may_help && error->sqlerrcode == ERRCODE_DISK_FULL &&
						   count_failures(attempt, culprit) == 0;
	Table *table;

	if (!superseded &&
		(culprit == 0 || (error_is_transient(error) && !unreachable && !may_lack_memory)))
		ReThrowError(error);
	stream_begin(stream);
	blame_annotate(error);
	reload_registry(stream, catching_up);

	table = registry_get(stream->registry, culprit);
	if (table != NULL && care_may_help && count_failures(attempt, culprit) < WRITE_ONE_BY_ONE)
		attempt->troubled = lappend_int(attempt->troubled, culprit);
	else if (table != NULL && !unreachable && error_may_be_of_constraint(error) &&
			 provisional_drop_all(table->record))
		process_log(error);
	else if (table != NULL && table->lane != LANE_NONE)
	{
		lane_leave_behind(stream, table, error);
		housekeeping_settle_cascades(stream);
		attempt->restructured = true;
	}
	else if (!superseded)
		ReThrowError(error);
	process_commit();
}

static void
note_applied(Stream *stream, Lane *lane)
{
	MemoryContext caller = CurrentMemoryContext;
	static MemoryContext gtid_context;

	lane->applied = lane->reader->position;
	if (lane->applied.gtids == NULL)
		return;
	if (gtid_context == NULL)
		gtid_context =
			AllocSetContextCreate(stream->origin->context, "GTIDs", ALLOCSET_SMALL_SIZES);
	MemoryContextReset(gtid_context);
	MemoryContextSwitchTo(gtid_context);
	lane->applied.gtids = gtid_set_copy(lane->applied.gtids);
	MemoryContextSwitchTo(caller);
}

void
lane_advance(Stream *stream, Lane *lane, LogPoint until)
{
	Attempt attempt = {stream, lane};
	MemoryContext caller = CurrentMemoryContext;
	bool done;

	reader_gather(lane->reader, stream->registry, until);
	done = lane->id == LANE_MAIN && spool_size(lane->reader->spool) == 0 &&
		   !position_is_worth_saving(stream, &lane->reader->position);
	while (!done)
	{
		List *catching_up =
			stream->catch_up.reader ? registry_lane_ids(stream->registry, LANE_CATCH_UP) : NIL;
		MemoryContext context = AllocSetContextCreate(caller, "attempt", ALLOCSET_DEFAULT_SIZES);
		ErrorData *error;

		MemoryContextSwitchTo(context);
		error = process_try(apply_batch, &attempt);
		MemoryContextSwitchTo(caller);
		done = error == NULL;
		if (!done)
			recover(&attempt, error, catching_up);
		MemoryContextDelete(context);
	}
	note_applied(stream, lane);
	if (attempt.restructured)
		housekeeping_run(stream);
}
