/*
 * table.h
 *		Bringing one table up to date by queries alone.
 */
#ifndef POLL_TABLE_H
#define POLL_TABLE_H

#include "catalog/poll.h"
#include "copy/sides.h"

/*
 * One visit to a table, which must be allocated in a memory context that outlasts its steps.  Each
 * step needs a transaction, and saves its own progress.
 */
typedef struct Poll
{
	Origin *origin;
	const TableRecord *table;
	WriteCare care;
	TableCounts counts; /* of the last step */

	/* Private. */
	const char *cursor;
	bool overlapping;
} Poll;

/* Makes the target equal to what the origin's connection sees. */
extern void poll_compare(Poll *poll);

/* Applies some of the rows that the poll column shows as changed.  False if those were the last. */
extern bool poll_changes(Poll *poll);

#endif
