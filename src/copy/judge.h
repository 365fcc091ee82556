/*
 * judge.h
 *		Telling the rows that are wrong in a streaming table from those that only lag.
 */
#ifndef COPY_JUDGE_H
#define COPY_JUDGE_H

#include "copy/differences.h"

/* The view verify_progress reads these, which COPY's own view leaves unused. */
#define PROGRESS_TABLE_ID 10
#define PROGRESS_PHASE 11
#define PROGRESS_SUSPECTS 12

typedef enum Phase
{
	PHASE_WAITING,
	PHASE_COMPARING,
	PHASE_RECHECKING,
	PHASE_REPAIRING
} Phase;

/*
 * The sides' `line_up` must wait for the stream.  The result is worthless if they are outdated
 * afterwards, but has to be closed in any case.
 */
extern Differences judge_differences(Sides *sides);

/* Whether a table's rows are still taken for right, and are those of the same table. */
extern bool judge_table_is_same(const TableRecord *table, const TableRecord *now);

/* Whether that is so by the catalog, and the table is not behind either. */
extern bool judge_table_is_unchanged(const TableRecord *table);

#endif
