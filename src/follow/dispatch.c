/*
 * dispatch.c
 *		Takes a spool's records in order to the code that applies each kind.
 *
 * Both lanes and the alter workers apply their batches through here, and a row event is applied
 * only if its table is in the caller's lane.  Three things do not simply take effect in the spool's
 * order:
 *
 * - The rows of an XA transaction are stored in the catalog when it is prepared, and applied at its
 *	 commit; see catalog/deferred.c.
 * - For a child that is behind, its parent's changes come from the cascade journal.  They are
 *	 replayed before each event, up to that event's place.
 * - The main lane may postpone a table's row events, to apply them table by table; see
 *	 apply/postpone.c.  All postponed events are applied before any statement or XA record, and at
 *	 the end of each piece of the spool.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "apply/cascade.h"
#include "apply/postpone.h"
#include "apply/rows.h"
#include "apply/work.h"
#include "follow/ddl.h"
#include "follow/dispatch.h"
#include "follow/reconcile.h"
#include "relation/blame.h"

static int
source_id(const Applier *applier)
{
	return applier->registry->upstream->source->id;
}

static Table *
table_of(const Applier *applier, TableLayout *layout)
{
	return layout_table(layout, applier->registry, applier->lane, applier->transaction.point);
}

/* Returns the number of changes. */
static int64
apply_event(Applier *applier, TableLayout *layout, uint8 type, Bytes body)
{
	Table *table = table_of(applier, layout);

	if (table == NULL || table->lane != applier->lane)
		return 0;
	cascade_replay_journal(applier,
						   (EventPlace){applier->transaction.point, applier->event_number});
	registry_open(applier->registry, table);
	if (!applier_applies_to(applier, table) || postpone_rows(applier, table, layout, type, body))
		return 0;
	return rows_apply(applier, table, layout, type, body);
}

/*
 * An XA transaction has committed, but we lack some of its rows: it was prepared before replication
 * began, or was logged partly as SQL statements.  So every table is compared with MySQL.
 */
static void
doubt_for_unseen_rows(Applier *applier, const char *xid)
{
	ListCell *cell;

	applier_release_tables(applier);
	foreach(cell, registry_peek_all(applier->registry))
	{
		registry_trim(applier->registry);
		if (applier_applies_to(applier, registry_open(applier->registry, lfirst(cell))))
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
	Flavor flavor = applier->registry->upstream->server->flavor;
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
		apply_event(applier, layout_from_stored(event.table_map, flavor), (uint8) event.type,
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
	const Table *table = table_of(applier, record->layout);

	applier->event_number = record->event_number;
	if (table == NULL && applier->lane == LANE_MAIN &&
		layout_is_unannounced(record->layout, applier->registry, applier->transaction.point))
	{
		postponed_apply(applier);
		reconcile_unannounced(applier, record->layout);
		table = table_of(applier, record->layout);
	}
	if (applier->preparing == NULL)
		return apply_event(applier, record->layout, record->event_type, event.body);
	if (applier->lane != LANE_MAIN)
		return 0;

	/*
	 * Store no rows that would include hidden values, nor those of a table that is not replicated.
	 * The empty event has the table mended at the commit, if it is replicated by then.
	 */
	if (table == NULL || table->hides)
		event.body.length = 0;
	else
		applier_note_deferred(applier, table);
	prepared_add_event(source_id(applier), applier->preparing, &event);
	return 0;
}

/* Returns the number of changes. */
static int64
apply_record(Applier *applier, const SpoolRecord *record)
{
	bool is_ordinary = record->kind == RECORD_TRANSACTION || record->kind == RECORD_ROWS;

	blame_table(NULL);

	/*
	 * The catch-up lane merges the journal in by log order, so only the main lane may postpone
	 * changes.
	 */
	applier->may_postpone = is_ordinary && applier->lane == LANE_MAIN;
	if (!is_ordinary)
		postponed_apply(applier);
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
dispatch_spool(Registry *registry, LaneId lane, const Reader *reader, List *troubled)
{
	Applier *applier = palloc0(sizeof(Applier));
	MemoryContext context = CurrentMemoryContext;
	MemoryContext record_context = AllocSetContextCreate(context, "record", ALLOCSET_DEFAULT_SIZES);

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
			applier_note_changes(applier, apply_record(applier, record));
			MemoryContextReset(record_context);
			if (unlikely(registry_is_full(registry)))
			{
				postponed_apply(applier);
				applier_release_tables(applier);
				registry_trim(registry);
			}
		}
		postponed_apply(applier);
		applier_flush(applier); /* the batches point into the piece */
	}
	cascade_replay_journal(applier, (EventPlace){applier->end, PG_INT64_MAX});
	applier_release_tables(applier);
	MemoryContextSwitchTo(context);
	return applier;
}
