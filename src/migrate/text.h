/*
 * text.h
 *		How text columns compare after the cut-over.
 */
#ifndef MIGRATE_TEXT_H
#define MIGRATE_TEXT_H

#include "migrate/plan.h"

/* Chooses for every column, which must come before any rule is planned. */
extern void plan_comparisons(Migration *plan);

/* The rules and steps that follow from those choices, once the table's unique keys are planned. */
extern void plan_text(Migration *plan, PlannedTable *table);

/*
 * Returns an operand on which "=", GROUP BY and ORDER BY act as they will on the column after the
 * cut-over, whatever its type is now.  A query that uses it must be run through text_try().
 */
extern char *text_key_sql(const PlannedColumn *column, const char *operand);

/* The column, as an operand that tells spellings apart however the column is going to compare. */
extern const char *text_spelling_sql(const PlannedColumn *column);

/* Runs `work`, which only reads, as if the plan's collations had been created. */
extern void text_try(const Migration *plan, void (*work)(void *arg), void *arg);

/* Chooses, and has the workers alter the targets.  Commits, and does not wait for them. */
extern void text_prepare(Upstream *upstream, CompareAs compare_as);

/*
 * The Steps of a script that alter the columns.  It cannot carry the user's views along in place,
 * as the cut-over does, so it drops them and creates them again.  Raises for other such objects.
 */
extern List *text_script(const Migration *plan);

/* Adds a finding for each column that will not compare exactly as in MySQL. */
extern void text_report(Migration *plan, const PlannedTable *table);

#endif
