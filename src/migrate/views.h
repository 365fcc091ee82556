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
 * Returns the Steps that create the views whose rows agree with MySQL's.  They are to run once the
 * tables are complete.  Views that no preparation has judged are compared now, for a few seconds in
 * all.  Warns of each view that will not be created.
 */
extern List *views_make_steps(Migration *plan, List *views);

/* Adds the report's findings about views.  `account` is the MySQL account, quoted for a GRANT. */
extern void views_report(Migration *plan, const char *account);

#endif
