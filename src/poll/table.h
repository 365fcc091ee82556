/*
 * table.h
 *		Bringing one table up to date by queries alone.
 */
#ifndef POLL_TABLE_H
#define POLL_TABLE_H

#include "catalog/poll.h"
#include "copy/sides.h"
#include "poll/glance.h"

/* What a worker remembers of a table from one visit to the next.  It starts as zeros. */
typedef struct PollNotes
{
	PollComparison comparison; /* the latest, which the catalog may not have */
	bool needs_comparison;	   /* it must be compared before it can be polled again */
	bool is_changing;		   /* the next comparison is likely to find differences */
	Probe probe;
} PollNotes;

/*
 * One visit to a table, which must be allocated in a memory context that outlasts its steps.  Each
 * step needs a transaction, and saves its own progress.
 */
typedef struct Poll
{
	Upstream *upstream;
	const TableRecord *table;
	WriteCare care;
	PollNotes *notes;
	bool stores_comparison; /* store the comparison even if it is short and finds nothing */
	TableCounts counts;		/* of the last step */

	/* Private. */
	const char *cursor;
	bool overlapping;
} Poll;

/*
 * Makes the target equal to what the upstream's connection sees.  `start` must be from before that
 * connection's snapshot was opened, since the table will count as current up to that time.
 */
extern void poll_compare(Poll *poll, TimestampTz start);

/*
 * Compares without writing, and so without checking the table's definition first.  If the
 * definition has changed, this may raise any error.  It counts as a comparison only if it returns
 * true.
 */
extern bool poll_finds_no_difference(Poll *poll);

/* Applies some of the rows that the poll column shows as changed.  False if those were the last. */
extern bool poll_changes(Poll *poll);

#endif
