/*
 * ranges.h
 *		The pieces of work that copy workers claim, and what they report back.
 *
 * When a table's reads begin, it gets one row in table_ranges that covers all its keys.  Copy
 * workers split that range, move its start as they read, and delete it at its end.  So the rows are
 * always the keys that are still to be read, and the reads have ended when none are left.  At the
 * end of a load, the rows stand for the index builds that are still to be done.
 *
 * Copy workers never change a table's state.  If one cannot go on, it stores an outcome in the
 * table's ranges, and the stream worker acts on that; see worker/schedule.c.
 */
#ifndef CATALOG_RANGES_H
#define CATALOG_RANGES_H

#include "catalog/table.h"

/*
 * The keys after one bound and up to another, in MySQL's order.  A bound has a MySQL literal for
 * each of the key's first columns.  NIL stands for the start or the end of the table.
 */
typedef struct KeyRange
{
	List *after;
	List *up_to;
} KeyRange;

typedef enum RangeStep
{
	STEP_BEGIN, /* check that MySQL shows all that the stream has passed */
	STEP_READ,
	STEP_COMPARE_AT_ONCE, /* compare all rows in one step, since ranges will not do */
	STEP_ONE_INDEX,		  /* build one index of a large load, while other workers build others */
	STEP_INDEX			  /* end a load, by building whatever indexes it still lacks */
} RangeStep;

/* Why a worker has handed a table back to the stream worker. */
typedef enum RangeOutcome
{
	OUTCOME_NONE,
	OUTCOME_NEEDS_WHOLE, /* a row cannot be fetched by key: use one snapshot */
	OUTCOME_REDEFINED,	 /* the table or its target is not what the catalog says */
	OUTCOME_FAILED,		 /* the table's last_error says why */
	OUTCOME_UNORDERED	 /* never stored: the worker turns to STEP_COMPARE_AT_ONCE */
} RangeOutcome;

/*
 * Where a snapshot of MySQL lies in the log.  It sees every transaction up to `low`, and those in
 * `low_gtids`.  It sees none after `high`, and may or may not see the others in between.
 */
typedef struct LogMarks
{
	LogPoint low;
	GtidSet *low_gtids; /* may be NULL */
	LogPoint high;
} LogMarks;

static inline bool
marks_include(const LogMarks *marks, LogPoint point, const Gtid *gtid)
{
	return point_compare(point, marks->low) <= 0 ||
		   (marks->low_gtids != NULL && gtid_set_contains(marks->low_gtids, gtid));
}

typedef struct RangeRecord
{
	int64 id;
	int table_id;
	RangeStep step;
	KeyRange keys;
	int index_number; /* for STEP_ONE_INDEX; see indexes_build_one() */
} RangeRecord;

static inline bool
range_builds_indexes(const RangeRecord *range)
{
	return range->step == STEP_ONE_INDEX || range->step == STEP_INDEX;
}

/* Only table_state.c calls these, as part of its transitions. */
extern void ranges_create(const TableRecord *table);
extern void ranges_forget(int table_id);
extern void ranges_retry(int table_id);

/* RangeRecords that a worker could take up now, those of the oldest table first. */
extern List *ranges_due(int source_id, int limit);

/*
 * NULL if the range is gone, or if the worker that has claimed it is to stop for now.  An index
 * build may have taken hours, so it does not stop for a mere delay.
 */
extern RangeRecord *range_load(int64 id);

/* The caller of the remaining functions should hold table_lock() if they write. */
extern void range_save(const RangeRecord *range);
extern void range_delete(const RangeRecord *range);
extern int ranges_count(int table_id);

/* Splits off the keys up to `bound` as a new range.  The caller must save the shortened `range`. */
extern void range_split(RangeRecord *range, List *bound);

/*
 * Has this range build one index of a load, and adds a range for each of the other indexes.  The
 * key's index comes last, since its rows are mostly in order and the shortest job is best left to
 * the end.
 */
extern void range_split_by_index(RangeRecord *range, int index_count);

/*
 * Deletes the table's other ranges, and has this one start over with all keys, at `step`.  If
 * another range has just done the same, and so has deleted this range, the other range stays.
 */
extern void range_take_all(RangeRecord *range, RangeStep step);

/* Counts rows as copied, and notes where the log ended after they had been read. */
extern void ranges_note_read(int table_id, int64 rows, LogPoint log_end);

/* The latest `log_end` that was noted.  The rows that were read may include changes up to there. */
extern LogPoint ranges_read_up_to(int table_id);

extern void ranges_put_off(int table_id, TimestampTz not_before);
extern void ranges_report(int table_id, RangeOutcome outcome);

/* Fetches what a worker has reported, if anything.  Returns false if no ranges are left. */
extern bool ranges_outcome(int table_id, RangeOutcome *outcome);

/* For a table that is read whole, the marks of its snapshot; all zeroes until that is open. */
extern void ranges_save_marks(int table_id, const LogMarks *marks);
extern LogMarks ranges_load_marks(int table_id);

#endif
