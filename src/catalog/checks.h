/*
 * checks.h
 *		When each table is next compared with MySQL in the background, and what has been found.
 */
#ifndef CATALOG_CHECKS_H
#define CATALOG_CHECKS_H

#include "catalog/table.h"

/* How far the comparison of a table has come. */
typedef struct CheckProgress
{
	const char *basis;	  /* the epoch and key that `compared_up_to` is valid for */
	List *compared_up_to; /* a bound as in KeyRange; NIL at the start */
	int read_limit;		  /* for the next short read, or 0 */
	int64 found;
} CheckProgress;

/*
 * Whether the table is meant to have exactly MySQL's rows, so that any lasting difference is a
 * fault.  No other table is compared in the background.
 */
extern bool check_judges(const TableRecord *table);

/* The streaming table whose turn is next, or 0.  Sets the time at which it may be read. */
extern int check_find_next(int source_id, int interval_seconds, TimestampTz *due);

/* No table of the source is compared before this time. */
extern void check_rest_until(int source_id, TimestampTz time);

/* Starts over if the stored progress has another basis. */
extern CheckProgress check_load_progress(int table_id, const char *basis);
extern void check_save_progress(const TableRecord *table, const CheckProgress *progress);

/* Counts the table's next turn from `time`.  With `verified`, all its rows have been compared. */
extern void check_end_turn(int table_id, TimestampTz time, bool verified);

/*
 * Records that all rows have been compared or mended, and that `differences` of them are wrong now.
 * If none are, an earlier finding is cleared, unless it was made after `began_at`.  Pass DT_NOEND
 * to clear it in any case.
 */
extern void check_note_differences(const TableRecord *table, int64 differences,
								   TimestampTz began_at);

/* The stream has met so many conflicts, so at least that many rows count as wrong. */
extern void check_note_conflicts(const TableRecord *table, int64 conflicts);

/* The rows cannot be compared, as MySQL's table has been altered without a word in the log. */
extern void check_note_redefinition(const TableRecord *table);

/* Whether differing rows, a conflict or a changed definition are on record for the table. */
extern bool check_found_fault(int table_id);

/*
 * The ids of the source's tables for which check_found_fault() is true.  A table in the state
 * "copied" is meant to go stale, so it is listed only with `with_copied`, which a cut-over passes.
 */
extern List *check_faulty_tables(int source_id, bool with_copied);

/*
 * Lets other processes see, until this transaction ends, that it is repairing tables of the source.
 */
extern void check_begin_repair(int source_id);
extern bool check_repair_is_under_way(int source_id);

#endif
