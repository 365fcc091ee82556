/*
 * applier.c
 *		Takes a spool's records in order to the code that applies each kind.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "stream/cascade.h"
#include "stream/ddl.h"
#include "stream/reconcile.h"
#include "stream/rows.h"
#include "stream/shaped.h"
#include "target/blame.h"
#include "target/remote.h"
#include "target/rules.h"
#include "stream/suspect.h"
#include "target/source_key.h"

#define MAX_FOLDED_BYTES ((size_t) 48 * 1024 * 1024)

/* Adding up the batches takes time, so it is done once in this many changes. */
#define CHANGES_PER_MEMORY_CHECK 1024

static WriteCare
care_for(const Applier *applier, const Table *table)
{
	WriteCare care = WRITE_QUICKLY;
	ListCell *cell;

	foreach(cell, applier->troubled)
		care += lfirst_int(cell) == table->id;
	return care;
}

static Batch *
target_batch(const TableWork *work)
{
	return work->shaped ? work->shaped->outlet->sink->batch : work->batch;
}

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
	applier->stamped = transaction->point;
	MemoryContextSwitchTo(caller);
	return stamp;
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
	registry_link(applier->registry);
	work = palloc0(sizeof(TableWork));
	work->table = table;
	work->mapping = registry_mapping(applier->registry, table);
	work->remote = relation_is_remote(table->record->target);
	if (work->remote)
		remote_check_shape(table->shape, false, applier->registry->origin->server->logs_cascades);
	work->needed = cascade_needed_columns(work);
	work->key_is_usable = source_key_is_usable(table->shape);

	/* The target of a load is left alone, so that building its indexes holds nothing up. */
	if (table->shape->plain && !work_is_loading(work))
		work->batch = batch_create(work->mapping, care_for(applier, table));
	else if (!work_is_loading(work))
		shaped_begin(work, table->shape, care_for(applier, table));
	if (work->batch != NULL)
		applier->batches = lappend(applier->batches, work->batch);
	if (work->shaped != NULL && target_batch(work) != NULL)
		applier->batches = lappend(applier->batches, target_batch(work));
	applier->work = lappend(applier->work, work);
	table->work = work;
	MemoryContextSwitchTo(caller);
	return work;
}

void
applier_flush(Applier *applier)
{
	ListCell *cell;

	foreach(cell, applier->batches)
		batch_flush(lfirst(cell));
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

		suspect_flush(applier, work);
		work->counts.conflicts = target_batch(work) ? batch_conflicts(target_batch(work)) : 0;
		applier->counted[count++] = work->counts;
		applier->counted_ids = lappend_int(applier->counted_ids, work->table->id);
		work->table->work = NULL;
	}
	MemoryContextSwitchTo(caller);
	applier->work = applier->batches = NIL;
	blame_table(NULL);
	MemoryContextReset(applier->work_context);
}

void
applier_save_counts(Applier *applier)
{
	table_add_counts(applier->counted_ids, applier->counted);
}

static int
source_id(const Applier *applier)
{
	return applier->registry->origin->source->id;
}

/* Returns the number of changes. */
static int64
apply_event(Applier *applier, TableLayout *layout, uint8 type, Bytes body)
{
	Table *table = layout_table(layout, applier->registry);

	if (table == NULL || table->lane != applier->lane)
		return 0;
	cascade_replay_journal(applier,
						   (EventPlace){applier->transaction.point, applier->event_number});
	return applier_applies_to(applier, table) ? rows_apply(applier, table, layout, type, body) : 0;
}

/* The rows were logged before anything that we have read, or in part as text. */
static void
doubt_for_unseen_rows(Applier *applier, const char *xid)
{
	ListCell *cell;

	applier_release_tables(applier);
	foreach(cell, list_copy(applier->registry->tables))
	{
		if (applier_applies_to(applier, lfirst(cell)))
			ddl_doubt_rows(
				applier, lfirst(cell),
				psprintf("XA transaction %s was committed, and its rows are not known", xid), NULL);
	}
}

static void
commit_prepared(Applier *applier, const char *xid)
{
	LogPoint point = applier->transaction.point;
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext context = AllocSetContextCreate(caller, "prepared", ALLOCSET_DEFAULT_SIZES);
	bool mariadb = applier->registry->origin->server->mariadb;
	PreparedEvent event = {0};

	applier->preparing = NULL;
	applier->committed_prepared = true;
	if (applier->lane == LANE_MAIN)
		prepared_commit(source_id(applier), xid, point);
	if (!prepared_is_whole(source_id(applier), xid, point))
	{
		doubt_for_unseen_rows(applier, xid);
		return;
	}

	MemoryContextSwitchTo(context);
	applier->event_number = 0;
	while (prepared_next_event(source_id(applier), xid, point, &event))
	{
		applier->event_number++;
		apply_event(applier, layout_from_stored(event.table_map, mariadb), (uint8) event.type,
					event.body);
		applier_flush(applier); /* the batches point into the event */
		blame_table(NULL);
		MemoryContextReset(context);
	}
	MemoryContextSwitchTo(caller);
}

/* The main lane stores what is prepared, and every lane takes it from there at the commit. */
static void
apply_xa_record(Applier *applier, RecordKind kind, const char *xid)
{
	bool stores = applier->lane == LANE_MAIN;

	if (kind == RECORD_XA_START)
	{
		applier->preparing = xid;
		applier->prepared_in_part = false;
	}
	else if (kind == RECORD_XA_COMMIT)
		commit_prepared(applier, xid);
	else if (kind == RECORD_XA_PREPARE && stores && !applier->prepared_in_part)
		prepared_mark_whole(source_id(applier), applier->preparing);
	else if (kind == RECORD_XA_ROLLBACK && stores)
		prepared_roll_back(source_id(applier), xid);
}

static int64
apply_rows_record(Applier *applier, const SpoolRecord *record)
{
	PreparedEvent event = {
		.table_map = record->layout->body,
		.type = record->event_type,
		.body = {(const char *) record->data, (int) record->length},
	};
	const Table *table = layout_table(record->layout, applier->registry);

	applier->event_number = record->event_number;
	if (table == NULL && applier->lane == LANE_MAIN &&
		reconcile_is_stray(record->layout, applier->registry, applier->transaction.point))
	{
		reconcile_stray(applier, record->layout);
		table = layout_table(record->layout, applier->registry);
	}
	if (applier->preparing == NULL)
		return apply_event(applier, record->layout, record->event_type, event.body);
	if (applier->lane != LANE_MAIN)
		return 0;

	/* The rows would be stored as they were logged, with all that is to be hidden. */
	if (table != NULL && rules_hide_something(&table->record->options))
		event.body.length = 0;
	prepared_add_event(source_id(applier), applier->preparing, &event);
	return 0;
}

/* Returns the number of changes. */
static int64
apply_record(Applier *applier, const SpoolRecord *record)
{
	blame_table(NULL);
	switch (record->kind)
	{
		case RECORD_TRANSACTION:
			memcpy(&applier->transaction, record->data, sizeof(SpooledTransaction));
			applier->preparing = NULL;
			break;
		case RECORD_ROWS:
			return apply_rows_record(applier, record);
		case RECORD_STATEMENT:
			applier->prepared_in_part = true;
			cascade_replay_journal(applier, (EventPlace){applier->transaction.point, 0});
			ddl_apply(applier, (const SpooledStatement *) record->data);
			break;
		default:
			apply_xa_record(applier, record->kind,
							MemoryContextStrdup(applier->context, (const char *) record->data));
			break;
	}
	return 0;
}

Applier *
apply_spool(Registry *registry, LaneId lane, const Reader *reader, List *troubled)
{
	Applier *applier = palloc0(sizeof(Applier));
	MemoryContext context = CurrentMemoryContext;
	MemoryContext record_context = AllocSetContextCreate(context, "record", ALLOCSET_DEFAULT_SIZES);
	int64 unchecked = 0;

	applier->registry = registry;
	applier->lane = lane;
	applier->troubled = troubled;
	applier->end = reader->position.point;
	applier->file_name = reader->position.file_name;
	applier->context = context;
	applier->work_context = AllocSetContextCreate(context, "work", ALLOCSET_DEFAULT_SIZES);
	applier->counted = palloc(0);
	applier->journal_done = lane == LANE_MAIN;

	MemoryContextSwitchTo(record_context);
	for (int i = 0; i < spool_piece_count(reader->spool); i++)
	{
		SpoolPiece piece = spool_load_piece(reader->spool, i);
		const SpoolRecord *record;

		while ((record = spool_next_record(&piece)) != NULL)
		{
			CHECK_FOR_INTERRUPTS();
			unchecked += apply_record(applier, record);
			MemoryContextReset(record_context);
			if (unchecked >= CHANGES_PER_MEMORY_CHECK)
			{
				applier_limit_memory(applier);
				unchecked = 0;
			}
		}
		applier_flush(applier); /* the batches point into the piece */
	}
	cascade_replay_journal(applier, (EventPlace){applier->end, PG_INT64_MAX});
	applier_release_tables(applier);
	MemoryContextSwitchTo(context);
	return applier;
}
