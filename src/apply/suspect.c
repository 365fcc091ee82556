/*
 * suspect.c
 *		Listing the rows that a logged change leaves, or may leave, wrong in their target.
 *
 * A "suspect" is a key whose row may be wrong in the target.  Suspects are stored in the catalog,
 * in the transaction that applies the batch, and copy/refresh.c later reads their rows from MySQL.
 * This file lists a key in these cases:
 *
 * - Its table is being loaded.  The log is not applied during a load, and a copy worker may have
 *	 read the row before the change.
 * - The change cannot be applied, mostly because the log says too little.  The code that finds this
 *	 out puts the reason in TableWork.obstacle, and the change is skipped.
 * - Its table is being mended, and a change gave the row a new key while taking other values from
 *	 the target.  A wrong row could otherwise move from a range of keys that has yet to be compared
 *	 into one that has been.
 * - Its table is being mended, and other MySQL keys could become the same key in Postgres.
 *
 * If a row cannot be named, because its table has no usable key (see shape/source_key.h) or the log
 * omits the key, the whole table is compared with MySQL's instead; see source/doubt.c.
 */
#include "postgres.h"

#include "apply/suspect.h"
#include "catalog/suspects.h"
#include "shape/source_key.h"
#include "source/doubt.h"

/*
 * Comparing the whole table is cheaper than reading suspects one by one, once there are more than
 * MIN_LISTED_LIMIT of them and more than one for every LISTED_SHARE rows.
 */
#define MIN_LISTED_LIMIT 100000
#define LISTED_SHARE 16

/* Whether the table is being read from one snapshot, which has the transaction's changes. */
static bool
snapshot_has_transaction(const Applier *applier, const Table *table)
{
	return table_is_held(&table->record->life) &&
		   marks_include(&table->marks, applier->transaction.point, &applier->transaction.gtid);
}

void
suspect_every_row(Applier *applier, Table *table, const char *reason)
{
	if (!snapshot_has_transaction(applier, table))
		applier->restructured |= doubt_table(table, reason, NULL);
	if (table->watch != NULL)
		watch_note_unknown(table->watch);
	doubt_children_later(applier->registry, table);
}

void
suspect_children(Applier *applier, Table *table)
{
	/*
	 * A table that is mended only because of its parent has its own rules for passing doubt on to
	 * its children, so that the mends in a cycle of foreign keys end; see source/doubt.c.
	 */
	if (!table->record->life.secondhand)
		doubt_children_later(applier->registry, table);
}

void
suspect_check_snapshot(Applier *applier, Table *table)
{
	if (!table_is_held(&table->record->life) || snapshot_has_transaction(applier, table))
		return;
	table_restart_task(table->record, true);
	applier->restructured = true;
}

static void
add_entry(Applier *applier, Table *table, const Suspects *suspects)
{
	TableRecord *record = table->record;

	suspects_add(record, suspects);
	if (record->life.task == TASK_NONE)
	{
		table_doubt_rows(record);
		applier->restructured = true;
	}
	if (table->watch != NULL)
		watch_suspect_all(table->watch);
	applier->listed_suspects = true;
}

void
suspect_flush(Applier *applier, TableWork *work)
{
	Table *table = work->table;

	if (work->suspects == NIL)
		return;
	add_entry(applier, table, &(Suspects){.kind = SUSPECT_KEYS, .values = work->suspects});
	table->listed_count += list_length(work->suspects) / table->shape->source->key.count;
	list_free_deep(work->suspects);
	work->suspects = NIL;

	if (table->listed_count > Max(MIN_LISTED_LIMIT, table->record->rows_estimated / LISTED_SHARE))
	{
		if (table->record->life.task == TASK_LOAD)
			suspects_forget(table->id);
		doubt_table(table, "too many of its rows would have to be read one by one", NULL);
		table->listed_count = 0;
		applier->restructured = true;
	}
}

static void
list_key(Applier *applier, TableWork *work, const Row *row)
{
	const Mapping *source = work->table->shape->source;
	MemoryContext caller;
	List *texts;
	ListCell *cell;

	if (table_awaits_full_read(&work->table->record->life) ||
		table_is_held(&work->table->record->life))
		return;
	texts = source_key_append_texts(NIL, source, row);
	caller = MemoryContextSwitchTo(applier->work_context);
	foreach(cell, texts)
		work->suspects = lappend(work->suspects, pstrdup(lfirst(cell)));
	MemoryContextSwitchTo(caller);

	/*
	 * Store a table's first suspect at once.  That starts a mend, which tells the changes that
	 * follow not to trust the target.
	 */
	if (list_length(work->suspects) >= SUSPECTS_AT_ONCE ||
		work->table->record->life.task == TASK_NONE)
		suspect_flush(applier, work);
	else if (work->table->watch != NULL)
		watch_suspect_all(work->table->watch);
}

static bool
has_key(const Mapping *source, const Row *row)
{
	return row == NULL || row_has_all(row, source->key.includes, source->codec.column_count);
}

/* Lists a key that has changed during a load.  The watch serves only to list each key once. */
static void
list_key_of_load(Applier *applier, TableWork *work, const Row *row)
{
	Table *table = work->table;

	if (row == NULL || table_awaits_full_read(&table->record->life))
		return;
	if (table->watch == NULL)
		registry_watch(table, watch_create(table->shape, NULL));
	if (!watch_note_key(table->watch, row, TOUCH_PART))
		list_key(applier, work, row);
}

bool
suspect_may_be_wrong(const TableWork *work, const Row *row)
{
	const Table *table = work->table;

	return table->record->life.task != TASK_NONE &&
		   (table->watch == NULL || !has_key(table->shape->source, row) ||
			watch_suspects(table->watch, row));
}

static bool
is_watched(const Applier *applier, const Table *table)
{
	return table->watch != NULL && table->record->life.task == TASK_MEND &&
		   watch_concerns(table->watch, applier->transaction.point, &applier->transaction.gtid);
}

/*
 * Handles a change whose row cannot be listed by key.  If the change was not applied, the whole
 * table has to be compared, unless the table is held for a snapshot that includes the change.
 */
static void
note_without_key(Applier *applier, Table *table, const char *obstacle)
{
	if (obstacle != NULL && !table_is_held(&table->record->life))
		applier->restructured |= doubt_table(table, obstacle, NULL);
	if (table->watch != NULL)
		watch_note_unknown(table->watch);
}

void
suspect_note_change(Applier *applier, TableWork *work, const Row *old, const Row *new, Touch touch)
{
	Table *table = work->table;
	const Mapping *source = table->shape->source;
	const char *obstacle = work->obstacle;
	bool key_is_usable = source_key_is_usable(table->shape);
	bool moves;

	work->obstacle = NULL;
	if (!key_is_usable || !has_key(source, old) || !has_key(source, new))
	{
		if (key_is_usable && obstacle == NULL)
			obstacle = ROW_IS_UNKNOWN;
		note_without_key(applier, table, obstacle);
		return;
	}
	moves = old != NULL && new != NULL &&mapping_key_changes(source, old, new);
	if (table->record->life.task == TASK_LOAD)
	{
		list_key_of_load(applier, work, old);
		list_key_of_load(applier, work, new);
		return;
	}

	if (obstacle != NULL && old != NULL)
		list_key(applier, work, old);
	if (new != NULL &&
		(obstacle != NULL ? old == NULL || moves :
							source_key_may_be_altered(source, new) ||
								(moves && touch != TOUCH_WHOLE && suspect_may_be_wrong(work, old))))
		list_key(applier, work, new);

	if (!is_watched(applier, table))
		return;
	if (obstacle != NULL)
		touch = TOUCH_PART;
	if (old != NULL)
		watch_note_key(table->watch, old, touch);
	if (new != NULL)
		watch_note_key(table->watch, new, touch);
}

/*
 * If ON UPDATE CASCADE changes a part of the child's key, lists all rows that have the new values.
 * The cascade also moves rows that the target still lacks, perhaps into a range of keys that has
 * been read already, where nothing else would find them.
 */
static void
list_moved_children(Applier *applier, TableWork *work, const SchemaForeignKey *foreign_key,
					const Row *new)
{
	const Mapping *source = work->table->shape->source;
	Suspects suspects = {.kind = SUSPECT_CHILDREN, .foreign_key = foreign_key->name};
	bool moves = false;

	for (int i = 0; i < foreign_key->column_count; i++)
	{
		int column = foreign_key->columns[i];

		if (new->nulls[column])
			return;
		moves |= source->key.includes[column];
		suspects.values =
			lappend(suspects.values, mapping_value_text(source, column, new->values[column]));
	}
	if (moves && source_key_is_usable(work->table->shape) &&
		!table_is_held(&work->table->record->life) &&
		!table_awaits_full_read(&work->table->record->life))
		add_entry(applier, work->table, &suspects);
}

void
suspect_note_cascade(Applier *applier, TableWork *work, const SchemaForeignKey *foreign_key,
					 const Row *old, const Row *new)
{
	Table *table = work->table;

	suspect_children(applier, table);
	if (is_watched(applier, table))
		watch_note_cascade(table->watch, foreign_key, old);
	if (new != NULL &&
		(table->watch == NULL || watch_suspects_children(table->watch, foreign_key, old)))
		list_moved_children(applier, work, foreign_key, new);
}

void
suspect_note_missing(Applier *applier, TableWork *work)
{
	work->obstacle = applier_replays(applier, work) ? NOT_REPLAYABLE : ROW_IS_MISSING;

	/* If the target has lost one row, it may have lost others. */
	if (applier_trusts_target(applier, work))
		suspect_every_row(applier, work->table, ROW_IS_MISSING);
}
