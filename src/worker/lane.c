/*
 * lane.c
 *		Reading one batch of the log, and applying it to the tables of a lane.
 *
 * A batch is first gathered into the reader's spool, with no Postgres transaction open.  One
 * transaction then applies the spool and saves the new position: the source's for the main lane,
 * and each table's for the catch-up lane.  If that transaction fails, attempt.c deals with the
 * table at fault, and the same spool is applied again.  Lane.applied moves only after the commit.
 *
 * A main lane that has nothing to write saves its position only now and then, so the saved position
 * may be earlier than Lane.applied.  After a restart that part of the log is read again, to no
 * effect.
 *
 * A statement that drops a table may find that the table must catch up first; see
 * follow/ddl_tables.c.  The batch is then rolled back, and await_tables() takes the main lane to
 * just before the statement.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "follow/dispatch.h"
#include "target/allowance.h"
#include "target/locks.h"
#include "worker/attempt.h"
#include "worker/freed_memory.h"
#include "worker/lane.h"
#include "worker/process.h"
#include "worker/slow_work.h"

/*
 * How often the position is saved while the log has only changes to tables that we do not
 * replicate.
 */
#define IDLE_SAVE_MS 10000

/* See limit_next_batch(). */
#define FIRST_TRANSACTIONS 1024
#define TRANSACTIONS_GROWTH 8
#define MAX_FLUSHES 256

typedef struct LaneAttempt
{
	Attempt attempt;
	Lane *lane;
	bool restructured;
	int64 most_flushes;
	MemoryContext context; /* holds awaited_ids, which must outlast the aborted transaction */
	List *awaited_ids;	   /* tables that must catch up before the batch's statement is applied */
} LaneAttempt;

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
	LaneAttempt *batch = arg;
	Stream *stream = batch->attempt.stream;
	const Reader *reader = batch->lane->reader;
	Applier *applier;

	/*
	 * A batch with DDL writes to the catalog on the way, so it must lock the source first and not
	 * last.
	 */
	if (reader->has_statement)
		stream_begin(stream);
	else
		process_begin(0);
	limit_lock_waits(allowance_for_rows_ms());
	applier = dispatch_spool(stream->registry, batch->lane->id, reader, batch->attempt.troubled);
	if (applier->awaited_ids != NIL)
	{
		MemoryContextSwitchTo(batch->context);
		batch->awaited_ids = list_copy(applier->awaited_ids);
		stream->upstream->waited_at = applier->awaited_at;
		raise_superseded();
	}
	limit_lock_waits_for_rows();
	attempt_confirm_rows(stream, list_concat_copy(applier->counted_ids, applier->deferred_ids));

	applier_save_counts(applier);

	/* Events, and rows for a remote target, have not taken a transaction id by now. */
	if (batch->lane->id != LANE_MAIN)
		table_advance_positions(
			registry_lane_ids(stream->registry, batch->lane->id), reader->position.point,
			reader->commit_time ? reader->commit_time + stream->clock_offset : 0);
	else if (applier->counted_ids != NIL || TransactionIdIsValid(GetTopTransactionIdIfAny()) ||
			 position_is_worth_saving(stream, &reader->position))
		stream_save_position(stream, &reader->position);
	if (applier->committed_prepared)
		prepared_prune(stream->source_id);
	process_commit();
	batch->restructured = applier->restructured;
	batch->most_flushes = applier->most_flushes;
	stream->has_unsaved_counts |= applier->counted_ids != NIL;
	stream->has_suspects |= applier->listed_suspects;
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
			AllocSetContextCreate(stream->upstream->context, "GTIDs", ALLOCSET_SMALL_SIZES);
	MemoryContextReset(gtid_context);
	MemoryContextSwitchTo(gtid_context);
	lane->applied.gtids = gtid_set_copy(lane->applied.gtids);
	MemoryContextSwitchTo(caller);
}

/*
 * Sets the size of the next batch.  A table whose changes cannot be folded, such as one with
 * triggers, is written once for each change.  A row that changes often then grows a chain of
 * versions, and each update has to walk that chain until the commit.  So a backlog starts with a
 * short batch, and batches grow only while tables are seldom flushed.
 */
static void
limit_next_batch(Reader *reader, int64 most_flushes)
{
	if (reader->drained || most_flushes > MAX_FLUSHES)
		reader->max_transactions = FIRST_TRANSACTIONS;
	else if (reader->transactions == reader->max_transactions)
		reader->max_transactions *= TRANSACTIONS_GROWTH;
}

/*
 * The batch's statement must wait for tables that are behind.  Applies the batch again without the
 * statement, and lets those tables catch up to it.
 */
static void
await_tables(Stream *stream, List *ids)
{
	Lane *lane = &stream->main;
	Reader *ahead = lane->reader;

	lane->reader = reader_open(stream->upstream, LANE_MAIN, &lane->applied);
	lane->reader->stop = ahead->stop;
	reader_close(ahead);
	while (point_compare(lane->applied.point, stream->upstream->waited_at) < 0)
		lane_advance(stream, lane, stream->upstream->waited_at);
	slow_work_await(stream, ids);
}

void
lane_advance(Stream *stream, Lane *lane, LogPoint until)
{
	LaneAttempt batch = {{stream}, lane, .context = CurrentMemoryContext};
	bool done;

	if (lane->reader->max_transactions == 0)
		lane->reader->max_transactions = FIRST_TRANSACTIONS;
	reader_gather(lane->reader, stream->registry, until);
	freed_memory_expect_batch(spool_size(lane->reader->spool));
	done = lane->id == LANE_MAIN && spool_size(lane->reader->spool) == 0 &&
		   !position_is_worth_saving(stream, &lane->reader->position);
	while (!done && batch.awaited_ids == NIL)
		done = attempt_run(&batch.attempt, apply_batch, &batch);
	if (!done)
	{
		await_tables(stream, batch.awaited_ids);
		return;
	}
	note_applied(stream, lane);
	limit_next_batch(lane->reader, batch.most_flushes);
	if (!batch.restructured)
		return;

	/*
	 * Do this before the next batch, which must not take a child past a parent that has stayed
	 * behind.
	 */
	stream_begin(stream);
	attempt_hold_children_back(stream);
	process_commit();
	stream_tend_soon(stream);
}
