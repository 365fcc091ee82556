/*
 * applier.h
 *		The state of applying one batch, shared by the files that handle each kind of change.
 */
#ifndef APPLY_APPLIER_H
#define APPLY_APPLIER_H

#include "catalog/deferred.h"
#include "log/reader.h"

/* A table's share of a batch. */
typedef struct TableWork
{
	Table *table;
	Mapping *mapping;
	Batch *batch;			   /* NULL while the table is being loaded */
	struct ShapedWork *shaped; /* NULL for a plain table; see shaped_begin() for the two above */
	bool *needed;	/* columns to decode at once: the key, and those that children refer to */
	List *cascades; /* into this table, as they come to be needed */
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
	MemoryContext work_context; /* until a statement, or the end */
	List *work;
	List *batches; /* all of theirs */
	List *counted_ids;
	TableCounts *counted;
	List *deferred_ids; /* of the tables for which changes have been stored, to be applied later */
	int64 unchecked_changes; /* since the batches were last added up */
	int64 most_flushes;		 /* of any one of the batches */

	SpooledTransaction transaction;
	int64 event_number;
	bool derives_cascades;
	int cascade_depth;
	int64 cascaded_rows;
	const char *file_name; /* of some file of the log */
	Stamp stamp;		   /* use applier_stamp() */
	LogPoint stamped;

	/* See postpone.c. */
	bool may_postpone;
	MemoryContext postponed_context;
	const SpooledTransaction *postponed_in; /* the last transaction with any, or NULL */

	const char *preparing; /* the xid of the transaction, if it is only being prepared */
	bool prepared_in_part;
	bool committed_prepared;

	List *journal; /* entries that have been taken, and the number replayed */
	int journal_next;
	bool journal_done;

	/* The batch must not commit before these tables have come to this place; see ddl_drop_table().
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

/* Whether a remote target may have had the current transaction already, before a crash. */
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

/* Of the current transaction; good until the next. */
extern const Stamp *applier_stamp(Applier *applier);

/* Writes every batch out if they hold too much between them, or in any case. */
extern void applier_limit_memory(Applier *applier);
extern void applier_flush(Applier *applier);

/* Limits memory after every so many changes. */
extern void applier_note_changes(Applier *applier, int64 count);

#endif
