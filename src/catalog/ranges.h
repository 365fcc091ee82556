/*
 * ranges.h
 *		The pieces of work that copy workers claim, and what they report back.
 *
 * A table whose reads have begun has one row in table_ranges for each range of keys that is still
 * to be read.  Its reads have ended when it has none left.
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
	STEP_BEGIN, /* see that MySQL shows all that the stream has passed */
	STEP_READ,
	STEP_COMPARE_AT_ONCE, /* of a table that cannot be compared range by range */
	STEP_INDEX			  /* of the one range that is left when a load has all rows */
} RangeStep;

/* Why a worker has handed a table back to the stream worker. */
typedef enum RangeOutcome
{
	OUTCOME_NONE,
	OUTCOME_NEEDS_WHOLE, /* a row cannot be asked for by its key */
	OUTCOME_REDEFINED,	 /* the table or its target is not what the catalog says */
	OUTCOME_FAILED,		 /* the table's last_error says why */
	OUTCOME_UNORDERED	 /* never stored: the worker goes on to compare the table at once */
} RangeOutcome;

/* A snapshot has every transaction up to `low`, those in `low_gtids`, and none after `high`. */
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
} RangeRecord;

/* For table_state.c. */
extern void ranges_create(const TableRecord *table);
extern void ranges_forget(int table_id);
extern void ranges_retry(int table_id);

/* RangeRecords that a worker could take up now, those of the oldest table first. */
extern List *ranges_due(int source_id, int limit);

/* NULL if the range is gone, or is not to be worked on now. */
extern RangeRecord *range_load(int64 id);

/* The rest are to be called under the lock on the table's progress. */
extern void range_save(const RangeRecord *range);
extern void range_delete(const RangeRecord *range);
extern int ranges_count(int table_id);

/* Makes a new range of the keys up to `bound`, and starts this one after that. */
extern void range_split(RangeRecord *range, List *bound);

/* Makes a range the only one of its table, to be compared at once from the start. */
extern void range_take_all(RangeRecord *range);

/* Counts rows as copied, and notes where the log ended after they had been read. */
extern void ranges_note_read(int table_id, int64 rows, LogPoint log_end);

/* The rows that were loaded or compared may have any change up to this place in the log. */
extern LogPoint ranges_read_up_to(int table_id);

extern void ranges_put_off(int table_id, TimestampTz not_before);
extern void ranges_report(int table_id, RangeOutcome outcome);

/* False if the table has no ranges left. */
extern bool ranges_outcome(int table_id, RangeOutcome *outcome);

/* The marks of the one snapshot that a table is being read from; all zeroes until there is one. */
extern void ranges_save_marks(int table_id, const LogMarks *marks);
extern LogMarks ranges_load_marks(int table_id);

#endif
