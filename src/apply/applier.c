/*
 * applier.c
 *		What all the tables of a batch share: the stamp of the transaction, and the limit on memory.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "apply/applier.h"
#include "catalog/counts.h"

#define MAX_FOLDED_BYTES ((size_t) 48 * 1024 * 1024)

/* Adding up the sizes of all Batches takes time, so it is done once in this many changes. */
#define CHANGES_PER_MEMORY_CHECK 1024

const Stamp *
applier_stamp(Applier *applier)
{
	const SpooledTransaction *transaction = &applier->transaction;
	Stamp *stamp = &applier->stamp;
	MemoryContext caller;

	if (point_compare(transaction->point, applier->stamped) == 0)
		return stamp;
	caller = MemoryContextSwitchTo(applier->context);
	if (transaction->point.file != applier->stamped.file)
		stamp->file = point_file_name(transaction->point, applier->file_name);
	if (stamp->gtid != NULL)
		pfree(unconstify(char *, stamp->gtid));
	stamp->gtid = transaction->gtid.kind != GTID_NONE ? gtid_format(&transaction->gtid) : NULL;
	stamp->position = transaction->point.offset;
	stamp->time = time_t_to_timestamptz(0) + transaction->commit_time;
	stamp->server_id = transaction->server_id;
	stamp->thread_id = transaction->thread_id;
	applier->stamped = transaction->point;
	MemoryContextSwitchTo(caller);
	return stamp;
}

void
applier_flush(Applier *applier)
{
	ListCell *cell;

	foreach(cell, applier->batches)
	{
		batch_flush(lfirst(cell));
		applier->most_flushes = Max(applier->most_flushes, batch_flush_count(lfirst(cell)));
	}
}

void
applier_limit_memory(Applier *applier)
{
	size_t total = 0;
	ListCell *cell;

	foreach(cell, applier->batches)
		total += batch_size(lfirst(cell));
	if (total > MAX_FOLDED_BYTES)
		applier_flush(applier);
}

void
applier_note_changes(Applier *applier, int64 count)
{
	applier->unchecked_changes += count;
	if (applier->unchecked_changes < CHANGES_PER_MEMORY_CHECK)
		return;
	applier->unchecked_changes = 0;
	applier_limit_memory(applier);
}

void
applier_save_counts(Applier *applier)
{
	counts_add(applier->registry->upstream->source->id, applier->counted_ids, applier->counted,
			   true);
}

void
applier_note_deferred(Applier *applier, const Table *table)
{
	MemoryContext caller = MemoryContextSwitchTo(applier->context);

	applier->deferred_ids = list_append_unique_int(applier->deferred_ids, table->id);
	MemoryContextSwitchTo(caller);
}
