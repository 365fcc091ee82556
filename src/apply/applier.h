/*
 * applier.h
 *		The state of applying one batch, shared by the files that handle each kind of change.
 *
 * "Batch" has two senses here.  The Applier's batch is the group of source transactions that one
 * Postgres transaction applies.  A Batch (see write/batch.h) holds the pending changes to one
 * table.
 *
 * follow/dispatch.c reads the batch's records in order, and a row event then passes through these
 * files:
 *
 *		postpone.c		may keep the event, to apply it later with others of its table
 *		rows.c			decodes it into changes of single rows
 *		cascade.c		repeats each change's foreign key actions on the child tables
 *		row_change.c	adds each change to its table's Batch, by way of shaped.c if need be
 *		suspect.c		lists the rows that have to be read from MySQL instead
 */
#ifndef APPLY_APPLIER_H
#define APPLY_APPLIER_H

#include "catalog/deferred.h"
#include "log/reader.h"

/* What the applier keeps for one table that the batch changes; see work.c. */
typedef struct TableWork
{
	Table *table;
	Mapping *mapping;
	Batch *batch; /* NULL while the table is being loaded */

	/*
	 * NULL for a plain table.  For a shaped one, `mapping` and `batch` are those of its link table,
	 * and `batch` is NULL if it has none; see shaped_begin().
	 */
	struct ShapedWork *shaped;

	bool *needed;	/* columns to decode at once: the key, and those that children refer to */
	List *cascades; /* cascade.c's state for each foreign key that has cascaded into this table */
	bool **generated_from;		 /* the inputs of each generated column; set by generated.c */
	bool remote;				 /* see write/remote.c */
	LogPoint cascade_deleted_at; /* the last transaction in which a cascade deleted a row */
	StringInfo postponed;		 /* see postpone.c */
	TableCounts counts;

	/* See suspect.c. */
	const char *obstacle; /* why the change at hand cannot be applied, or NULL */
	List *suspects;
} TableWork;

typedef struct Applier
{
	Registry *registry;
	LaneId lane;
	List *troubled; /* a table's id, once for each time that writing to it has failed */
	LogPoint end;	/* of the batch */

	MemoryContext context;		/* lasts for the batch */
	MemoryContext work_context; /* lasts until applier_release_tables() */
	List *work;
	List *batches; /* the Batches of all those TableWorks */
	List *counted_ids;
	TableCounts *counted;
	List *deferred_ids; /* of the tables for which changes have been stored, to be applied later */
	int64 unchecked_changes; /* since the memory of the Batches was last checked */
	int64 most_flushes;		 /* the highest flush count of any Batch */

	SpooledTransaction transaction;
	int64 event_number;

	/* Whether MySQL may have run foreign key actions for the current event without logging them. */
	bool derives_cascades;
	int cascade_depth;
	int64 cascaded_rows;
	const char *file_name; /* any of the log's file names, from which to derive the others */
	Stamp stamp;		   /* use applier_stamp() */
	LogPoint stamped;

	/* See postpone.c. */
	bool may_postpone;
	MemoryContext postponed_context;
	const SpooledTransaction *postponed_in; /* the last transaction that postponed any, or NULL */

	const char *preparing; /* the xid of the transaction, if it is only being prepared */
	bool prepared_in_part;
	bool committed_prepared;

	List *journal; /* the cascades read from the journal; see cascade.c */
	int journal_next;
	bool journal_done;

	/*
	 * Tables that must first catch up to `awaited_at`.  If there are any, the batch is rolled back
	 * and tried again afterwards; see ddl_take_leave().
	 */
	List *awaited_ids;
	LogPoint awaited_at;

	bool listed_suspects;
	bool restructured; /* some table's state or definition has changed */
} Applier;

/* Whether the current transaction is to be applied to a table. */
static inline bool
applier_applies_to(const Applier *applier, const Table *table)
{
	const TableRecord *record = table->record;

	if (table->lane != applier->lane)
		return false;
	return applier->lane == LANE_MAIN ||
		   (point_compare(applier->transaction.point, record->life.position) > 0 &&
			!(record->position_gtids != NULL &&
			  gtid_set_contains(record->position_gtids, &applier->transaction.gtid)));
}

/*
 * Whether a remote target may have had the current transaction already, before a crash.  That is
 * possible for all that MySQL had logged when this worker started; see write/remote.c.
 */
static inline bool
applier_replays(const Applier *applier, const TableWork *work)
{
	LogPoint first_end = applier->registry->upstream->first_end;

	return unlikely(work->remote) && (!point_is_valid(first_end) ||
									  point_compare(applier->transaction.point, first_end) <= 0);
}

/* Whether the target is sure to have its rows as they were just before the current change. */
static inline bool
applier_trusts_target(const Applier *applier, const TableWork *work)
{
	return work->table->record->life.task == TASK_NONE && !applier_replays(applier, work);
}

static inline bool
work_is_loading(const TableWork *work)
{
	return work->table->record->life.task == TASK_LOAD;
}

extern void applier_save_counts(Applier *applier);
extern void applier_note_deferred(Applier *applier, const Table *table);

/* The time and place of the current transaction.  Valid until the next transaction begins. */
extern const Stamp *applier_stamp(Applier *applier);

/*
 * applier_limit_memory() flushes all Batches if together they take too much memory.
 * applier_flush() flushes them in any case.
 */
extern void applier_limit_memory(Applier *applier);
extern void applier_flush(Applier *applier);

/* Counts applied changes, and calls applier_limit_memory() after every so many. */
extern void applier_note_changes(Applier *applier, int64 count);

#endif
