/*
 * remake.h
 *		Building a view, rule, policy, trigger or function again from its text, in place.
 */
#ifndef TARGET_REMAKE_H
#define TARGET_REMAKE_H

#include "catalog/objectaddress.h"

typedef struct Dependent
{
	ObjectAddress address; /* for a view, that of its rule */
	Oid relation;		   /* that it is a part of, if any; must be locked exclusively */
	bool is_view;		   /* or a materialized one */

	const char *definition; /* set by remake_detach() */
	Oid owner;
	int firing; /* of a rule: its ev_enabled */

	Query *query;	  /* set by remake_try(), for a view */
	bool was_emptied; /* likewise, for a materialized one */
} Dependent;

/*
 * Notes an object's definition, and makes Postgres forget what it depends on.  The transaction must
 * not commit until it has been made again.  False, with nothing done, for other kinds of object,
 * and for all on a version of Postgres whose internals we do not know.
 */
extern bool remake_detach(Dependent *dependent);

/*
 * Returns NULL, or why the definition is no longer valid.  An error that may not recur, such as a
 * lock timeout, is raised instead, and the caller must then restore its ban on DDL.
 */
extern ErrorData *remake_try(Dependent *dependent);

/* To be called for each object, in the same order, once all have been made.  Returns likewise. */
extern ErrorData *remake_try_finish(Dependent *dependent);

/* Refreshes a materialized view, as its owner.  False if its query fails. */
extern bool remake_try_refresh(Dependent *view);

#endif
