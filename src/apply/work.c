/*
 * work.c
 *		A table's TableWork, from its first change until a statement or the batch's end.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "apply/breadth.h"
#include "apply/shaped.h"
#include "apply/suspect.h"
#include "apply/work.h"
#include "catalog/checks.h"
#include "catalog/destination.h"
#include "relation/blame.h"
#include "write/remote.h"

WriteCare
work_care(List *troubled, int table_id)
{
	WriteCare care = WRITE_QUICKLY;
	ListCell *cell;

	foreach(cell, troubled)
		care += lfirst_int(cell) == table_id;
	return care;
}

static Batch *
target_batch(const TableWork *work)
{
	return work->shaped ? work->shaped->outlet->sink->batch : work->batch;
}

/* A table's key, and the columns that its children refer to. */
static bool *
find_needed_columns(const TableWork *work)
{
	const Mapping *mapping = work->mapping;
	bool *needed = palloc(mapping->codec.column_count);
	ListCell *cell;

	memcpy(needed, mapping->key.includes, mapping->codec.column_count);
	foreach(cell, work->table->children)
	{
		const Link *link = lfirst(cell);

		for (int i = 0; i < link->foreign_key->column_count; i++)
			if (link_parent_column(link, mapping, i) >= 0)
				needed[link_parent_column(link, mapping, i)] = true;
	}
	return needed;
}

TableWork *
applier_work(Applier *applier, Table *table)
{
	TableWork *work = table->work;
	MemoryContext caller;

	if (likely(work != NULL))
		return work;
	caller = MemoryContextSwitchTo(applier->work_context);
	blame_table(table->record);
	breadth_note_table(table->id);
	registry_link(applier->registry, table);
	work = palloc0(sizeof(TableWork));
	work->table = table;
	work->mapping = registry_mapping(applier->registry, table);
	work->remote =
		!target_is_known_plain(work->mapping) && relation_is_remote(table->record->target);
	if (work->remote)
		remote_check_shape(table->shape, false, applier->registry->upstream->server->logs_cascades);
	work->needed = find_needed_columns(work);

	/*
	 * A table that is being loaded gets no Batch.  Its target is left alone, so that building its
	 * indexes does not hold up the stream.
	 */
	if (table->shape->plain && !work_is_loading(work))
		work->batch = batch_create(work->mapping, work_care(applier->troubled, table->id));
	else if (!work_is_loading(work))
		shaped_begin(work, table->shape, work_care(applier->troubled, table->id));
	if (work->batch != NULL)
		applier->batches = lappend(applier->batches, work->batch);
	if (work->shaped != NULL && target_batch(work) != NULL)
		applier->batches = lappend(applier->batches, target_batch(work));
	applier->work = lappend(applier->work, work);
	table->work = work;
	MemoryContextSwitchTo(caller);
	return work;
}

/*
 * Has a table mended after a conflict, in which the target had a row that the log said it lacked,
 * or the reverse.  That is our only sign of writes that were kept out of the log, and those may
 * have reached any row.
 *
 * There are two exceptions.  A table that was added with copy => false is not meant to equal
 * MySQL's.  And if a destination sends the target's own changes back to MySQL, both sides may have
 * changed the row at once.  The application then writes to the target, and a mend would race with
 * those writes.  So such a table is only recorded as differing, and the user decides when to mend.
 */
static void
doubt_after_conflict(Applier *applier, const TableWork *work)
{
	const TableRecord *record = work->table->record;

	if (!record->options.copy)
		return;
	if (published_ways_back(record->id) == NIL)
		suspect_every_row(applier, work->table,
						  "the log and the target disagree on whether a row was there");
	else
	{
		/* If verify() has the finding locked, only this table is to fall behind. */
		blame_table(record);
		check_note_conflicts(record, work->counts.conflicts);
		blame_table(NULL);
	}
}

void
applier_release_tables(Applier *applier)
{
	int count = list_length(applier->counted_ids);
	MemoryContext caller;
	ListCell *cell;

	applier_flush(applier);
	caller = MemoryContextSwitchTo(applier->context);
	applier->counted =
		repalloc(applier->counted, (count + list_length(applier->work)) * sizeof(TableCounts));
	foreach(cell, applier->work)
	{
		TableWork *work = lfirst(cell);

		Assert(work->postponed == NULL);
		suspect_flush(applier, work);
		work->counts.conflicts += target_batch(work) ? batch_conflicts(target_batch(work)) : 0;
		if (unlikely(work->counts.conflicts > 0))
			doubt_after_conflict(applier, work);
		applier->counted[count++] = work->counts;
		applier->counted_ids = lappend_int(applier->counted_ids, work->table->id);
		work->table->work = NULL;
	}
	MemoryContextSwitchTo(caller);
	applier->work = applier->batches = NIL;
	blame_table(NULL);
	MemoryContextReset(applier->work_context);
}

bool
work_complete_row(Applier *applier, TableWork *work, Row *row)
{
	Row *stored;

	if (applier_replays(applier, work) || work_is_loading(work))
		return false;
	if (work->shaped != NULL)
		return shaped_complete(work, row);
	stored = batch_fetch(work->batch, row);
	if (stored != NULL)
		row_fill_from(row, stored, work->mapping->codec.column_count);
	return stored != NULL;
}
