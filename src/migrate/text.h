/*
 * text.h
 *		How text columns compare after the cut-over.
 */
#ifndef MIGRATE_TEXT_H
#define MIGRATE_TEXT_H

#include "migrate/plan.h"

/* Chooses how every column will compare.  This must come before any rule is planned. */
extern void plan_comparisons(Migration *plan);

/*
 * Adds the rules and steps that follow from plan_comparisons().  The table's unique keys must have
 * been planned.
 */
extern void plan_text(Migration *plan, PlannedTable *table);

/*
 * Returns an operand on which "=", GROUP BY and ORDER BY act as they will on the column after the
 * cut-over, whatever its type is now.  A query that uses it must be run through text_try().
 */
extern char *text_key_sql(const PlannedColumn *column, const char *operand);

/* Returns the column as an operand that compares bytes, even if the column will ignore case. */
extern const char *text_spelling_sql(const PlannedColumn *column);

/* Runs `work`, which only reads, as if the plan's collations had been created. */
extern void text_try(const Migration *plan, void (*work)(void *arg), void *arg);

/*
 * Chooses how the columns will compare, and has the background workers alter the targets to match.
 * Commits, and does not wait for the workers.
 */
extern void text_prepare(Upstream *upstream, CompareAs compare_as);

/*
 * Returns the Steps by which a script alters the text columns.  The cut-over itself rebuilds the
 * user's views on those columns in place, but plain SQL cannot, so these Steps drop the views and
 * create them again.  Raises an error if any other kind of object is in the way.
 */
extern List *text_script(const Migration *plan);

/* Adds a finding for each column that will not compare exactly as in MySQL. */
extern void text_report(Migration *plan, const PlannedTable *table);

#endif
