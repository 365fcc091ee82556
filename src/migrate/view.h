/*
 * view.h
 *		One of MySQL's views: its translation, and the comparison of its rows.
 */
#ifndef MIGRATE_VIEW_H
#define MIGRATE_VIEW_H

#include "migrate/query.h"

typedef enum Verdict
{
	VERDICT_NONE,
	VERDICT_AGREES,
	VERDICT_DIFFERS,
	VERDICT_UNSETTLED, /* the rows differed, but MySQL was being written to */
	VERDICT_SLOW,
	VERDICT_FAILS
} Verdict;

typedef struct PlannedView
{
	const char *database;
	const char *name;
	const char *definition; /* NULL if the account may not see it */
	const char *client_charset;
	const char *collation;
	bool is_updatable;

	/* Set by views_translate(). */
	bool is_begun;
	const PlannedTable *anchor; /* the table whose schema, owner and time zone it gets */
	Rowset *rows;				/* its columns, for other views; NULL if it was not understood */
	const char *sql;	 /* CREATE VIEW, which is only a best attempt if there is a problem */
	List *requirements;	 /* statements to run before `sql` */
	List *inputs;		 /* the views that it reads, directly or not, in order of creation */
	uint64 basis;		 /* a hash of everything that its verdict depends on */
	const char *problem; /* why it is not created, or NULL */
	bool is_unwanted;	 /* the user has left it out or replaced it, so we do not warn */

	Verdict verdict;
} PlannedView;

extern Connection *view_open_connection(const Upstream *upstream);

/* Adds the Steps that create the view, but not those for its inputs. */
extern List *view_add_steps(List *steps, const PlannedView *view);

/* Runs the view on both sides, and leaves nothing behind.  Sets *error for VERDICT_FAILS. */
extern Verdict view_compare(Migration *plan, const PlannedView *view, TimestampTz deadline,
							const char **error);

#endif
