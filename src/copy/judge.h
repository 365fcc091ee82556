/*
 * judge.h
 *		Telling the rows that are wrong in a streaming table from those that only lag.
 */
#ifndef COPY_JUDGE_H
#define COPY_JUDGE_H

#include "copy/differences.h"

/*
 * Parameters of COPY's progress report that Postgres leaves unused.  The view verify_progress reads
 * them.
 */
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
 * Returns the differences that lag does not explain. sides->line_up must wait for the stream.  If
 * sides->outdated is set afterwards, the result means nothing, but must still be closed.
 */
extern Differences judge_differences(Sides *sides);

/*
 * Waits until MySQL's queries see all that the stream has applied, if the server can tell.
 * judge_recheck() does that, and then calls differences_recheck().
 */
extern void judge_await_commits(const Sides *sides);
extern bool judge_recheck(Sides *sides, Differences *differences);

/*
 * We cannot ask whether a logged transaction is visible yet on MySQL without GTIDs, or for a table
 * that is not InnoDB.  judge_needs_confirming() is true in those cases.  A difference then counts
 * only if judge_again() still finds it CONFIRM_AFTER_MS after the table's last change.
 */
#define CONFIRM_AFTER_MS 1000

extern bool judge_needs_confirming(const Sides *sides);
extern void judge_again(Sides *sides, Differences *differences);

/*
 * To be called when MySQL has shown other columns or another key than our definition has.  Returns
 * true if no DDL in the log explains the difference.  If it returns false, the comparison has to
 * start over.  sides->line_up must wait for the stream, and set sides->outdated or raise an error
 * if our record of the table has changed.
 */
extern bool judge_confirm_redefinition(Sides *sides);

/* Whether `now` is still the same table, and its rows are still believed to be right. */
extern bool judge_table_is_same(const TableRecord *table, const TableRecord *now);

/*
 * Like judge_table_is_same(), with the table's present record.  Also false if the table is behind.
 */
extern bool judge_table_is_unchanged(const TableRecord *table);

#endif
