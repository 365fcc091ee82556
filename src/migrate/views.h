/*
 * views.h
 *		MySQL's views, which the cut-over creates if their translations give the same rows.
 */
#ifndef MIGRATE_VIEWS_H
#define MIGRATE_VIEWS_H

#include "migrate/plan.h"

/* The setting mysql_cdc.view_timeout. */
extern int view_timeout_ms;

/* The views of the source's databases, each after those that it reads. */
extern List *views_translate(Migration *plan);

/* Compares every view, and keeps the verdicts.  Commits after each. */
extern void views_prepare(Migration *plan);

/*
 * The Steps that create the views whose rows agree, for when the tables are complete.  Those that
 * no preparation has judged are compared now, for a few seconds in all.  Warns of the rest.
 */
extern List *views_make_steps(Migration *plan, List *views);

/* Adds the findings.  `account` is quoted for a GRANT. */
extern void views_report(Migration *plan, const char *account);

#endif
