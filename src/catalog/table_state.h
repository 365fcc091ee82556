/*
 * table_state.h
 *		The life of a replicated table.  table_state.c explains the states and the transitions.
 */
#ifndef CATALOG_TABLE_STATE_H
#define CATALOG_TABLE_STATE_H

#include "base/gtid.h"
#include "catalog/sql.h"

/* Where a table is in the log. */
typedef enum TablePlace
{
	PLACE_NOWHERE,
	PLACE_BEHIND, /* at a position of its own; if it is polled, waiting to be compared */
	PLACE_MAIN	  /* at its source's position */
} TablePlace;

/* What has to be done to make the target's rows right. */
typedef enum TableTask
{
	TASK_NONE, /* nothing: they are MySQL's as of the table's place */
	TASK_LOAD, /* they are missing or worthless, and the log is not applied to them */
	TASK_MEND  /* some may be wrong, and the log is applied to them */
} TableTask;

/* Why a table's target may have to be altered before the log can be applied again. */
typedef enum Redefinition
{
	REDEFINE_NOTHING,
	REDEFINE_OPTIONS, /* the user has changed the table's options */
	REDEFINE_LOST	  /* only the server can tell what the table looks like */
} Redefinition;

/* What an alter worker has to do to a table's target before the table can catch up. */
typedef enum SlowWork
{
	SLOW_NONE,
	SLOW_STATEMENT,	 /* follow the statement that comes next after its position */
	SLOW_SWAP,		 /* give it the definition and the rows of a table that took its name */
	SLOW_DEFINITION, /* fit it to MySQL's definition, or to new options */
	SLOW_SETTLING,	 /* run target_settle(), at the end of a load or mend */
	SLOW_INDEXES	 /* build the indexes that were put off */
} SlowWork;

typedef struct TableLife
{
	TablePlace place;
	LogPoint position; /* if it is behind, and its source has a log */
	bool dropped;
	bool failed;
	TimestampTz not_before; /* no work is tried before this time */
	int setbacks;			/* how often in a row it was blocked */

	SlowWork slow_work;
	int donor; /* for SLOW_SWAP, the id of the table that took the name */

	Redefinition redefine;
	LogPoint described_at; /* the definition may include any DDL up to here */

	TableTask task;
	bool first_fill;	   /* the target has never been complete */
	bool is_copy;		   /* the task concerns all rows, and counts in tables.copies */
	bool wants_comparison; /* all rows must be compared, by reads that have yet to begin */
	bool wants_all_rows;   /* all rows must be read and written, without comparing first */
	bool reading;		   /* copy workers have been given ranges */
	bool whole;			   /* the reads use one snapshot for the whole table */
	bool secondhand;	   /* it is mended only because a cascade may have been missed */
	bool doubts_children;  /* its children are to be mended when its own task ends */
	bool has_originals;	   /* some rows may still have values that a mask is to replace */

	/* Grows whenever the rows that a copy worker has in hand become worthless. */
	int64 epoch;
} TableLife;

struct TableRecord;

/* What table_state_read() expects of a query on table_progress. */
#define TABLE_STATE_COLUMNS                                                                        \
	"state, position, not_before, epoch, task, place, redefine, described_at,"                     \
	" first_fill, is_copy, wants_comparison, wants_all_rows, reading, whole, secondhand,"          \
	" doubts_children, has_originals, slow_work, donor, setbacks,"                                 \
	" window_end IS NOT NULL, copies > 0 OR EXISTS (SELECT FROM"                                   \
	" mysql_cdc.target_indexes i WHERE i.table_id = p.table_id)"

/* Whether table_state_read() would give PLACE_MAIN. */
#define TABLE_IS_IN_MAIN_STREAM                                                                    \
	"(place = 'main' OR task IS NULL AND position IS NULL AND state = 'streaming')"

/* Whether table_state_read() would give PLACE_BEHIND. */
#define TABLE_IS_BEHIND "(place = 'behind' OR task IS NULL AND position IS NOT NULL)"

extern TableLife table_state_read(SqlRow *row);

/* Whether the table has left the log for good, as happens after its copy with stream => false. */
static inline bool
table_is_retired(const TableLife *life)
{
	return life->place == PLACE_NOWHERE && life->redefine == REDEFINE_NOTHING;
}

/* Whether the table's rows are right, and it either streams or has left the log. */
static inline bool
table_is_settled(const TableLife *life)
{
	return life->place != PLACE_BEHIND && life->task == TASK_NONE && !life->failed &&
		   !life->dropped;
}

static inline bool
table_can_catch_up(const TableLife *life)
{
	return life->place == PLACE_BEHIND && life->redefine == REDEFINE_NOTHING && !life->failed;
}

/*
 * Whether the table is being read from one snapshot.  It is then "held": it catches up only as far
 * as that snapshot's place in the log, and waits there until the read has ended.
 */
static inline bool
table_is_held(const TableLife *life)
{
	return life->reading && life->whole;
}

/* Whether a load or comparison of all rows is due and has not begun, and so will see any change. */
static inline bool
table_awaits_full_read(const TableLife *life)
{
	return life->wants_comparison || (life->task == TASK_LOAD && !life->reading);
}

/* Whether a mend of all rows is due already, so that doubt_table() would change nothing. */
static inline bool
table_is_in_full_doubt(const TableLife *life)
{
	return table_awaits_full_read(life) && !life->secondhand;
}

/*
 * The transitions.  Each locks the table's row in table_progress, saves the new state, and updates
 * table->life.  `main` is the position of the main stream, where a table that leaves it stays
 * behind.  The caller must save that position for the source in the same transaction, or a restart
 * would find the table ahead of its source.
 */

/* For a table that is new to the catalog. */
extern void table_state_create(struct TableRecord *table);

/*
 * For a new table that needs no copy.  It joins the main stream, or starts behind at `position` if
 * that is valid.  It then skips the transactions in `gtids`, which may be NULL.
 */
extern void table_start_empty(struct TableRecord *table, LogPoint position, const GtidSet *gtids);

/*
 * The first takes a table out of the main stream, the second saves the progress of the catch-up
 * lane, and the third returns the table to the main stream.
 */
extern void table_fall_behind(struct TableRecord *table, LogPoint main, TimestampTz not_before);
extern void table_advance_positions(List *ids, LogPoint point, TimestampTz committed_at);
extern void table_rejoin(struct TableRecord *table);

/*
 * Leaves work on the target to an alter worker.  That worker calls table_hand_back() in the
 * transaction that does the work.
 */
extern void table_hand_over(struct TableRecord *table, LogPoint main, SlowWork work, int donor);
extern void table_hand_back(struct TableRecord *table);

/* For a table that is blocked, as by a lock.  It falls behind, and waits longer each time. */
extern void table_back_off(struct TableRecord *table, LogPoint main);
extern List *table_ids_backed_off(int source_id);

extern void table_put_off(struct TableRecord *table, TimestampTz not_before);
extern void table_fail(struct TableRecord *table, LogPoint main);

/* Ends a failure, or a wait for the next attempt. */
extern void table_retry(struct TableRecord *table);

extern void table_change_options(struct TableRecord *table, LogPoint main);

/*
 * Arranges for the definition to be read from MySQL again, and for all rows to be mended.  The
 * table waits at `position`.  If `position` is invalid, the table loses its place in the log, and
 * goes on from wherever the main stream is when the definition has been read.
 */
extern void table_lose_definition(struct TableRecord *table, LogPoint position);

/*
 * The target now fits the definition that MySQL showed when its log ended at `described_at`.  A
 * table without a place is put behind at `main`.
 */
extern void table_take_definition(struct TableRecord *table, LogPoint main, LogPoint described_at);

/*
 * Has all rows compared with MySQL.  `secondhand` says that the only cause is a cascade that may
 * have been missed.  With `back_off`, a table that is copied again and again waits longer each
 * time.
 */
extern void table_doubt(struct TableRecord *table, bool secondhand, bool back_off);

/* Starts a mend without a comparison, because some rows have been listed as suspects. */
extern void table_doubt_rows(struct TableRecord *table);

/* Has the table's cascade children mended once its own rows are right. */
extern void table_doubt_children(struct TableRecord *table);

/* The target has rows from before a mask.  The table must have a task that will correct them. */
extern void table_note_originals(struct TableRecord *table);

/* The table has been given a new, empty target. */
extern void table_start_over(struct TableRecord *table);

/* Has every row read, and written or sent to the feed, even if the target seems to have it. */
extern void table_want_all_rows(struct TableRecord *table);

/* For a target that copy workers cannot load.  The stream worker fills it, as in a mend. */
extern void table_mend_instead_of_load(struct TableRecord *table, bool target_is_empty);

/* The rows cannot be paired with MySQL's any more, so they are to be replaced all at once. */
extern void table_replace_rows(struct TableRecord *table);

/* Discards the ranges and the suspects.  With `whole`, the next reads use one snapshot. */
extern void table_restart_task(struct TableRecord *table, bool whole);

/* Advances the epoch, which discards only what copy workers have not committed yet. */
extern void table_void_reads(struct TableRecord *table);

/* `by_workers` is false if the stream does all of the reading itself. */
extern void table_begin_reading(struct TableRecord *table, bool by_workers, bool whole);
extern void table_end_reading(struct TableRecord *table);

/*
 * Ends a load or mend.  With `retire`, the table leaves the log, as for stream => false.  But if
 * its feed was cut off because of originals, a mend begins that sends the feed every row.
 */
extern void table_finish_task(struct TableRecord *table, bool retire);

extern void table_drop(struct TableRecord *table);

/*
 * A table's last error, and whether its foreign keys are unconfirmed, are stored beside its state,
 * and some transitions clear them.  See source/confirm.c for unconfirmed foreign keys.
 * table_set_error() takes NULL to clear the error, and returns whether it has changed anything.
 */
extern bool table_set_error(int id, const ErrorData *error);
extern void table_set_keys_unconfirmed(int id, bool unconfirmed);

#endif
