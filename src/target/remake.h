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
 * Saves an object's definition, and deletes its dependencies.  The transaction must not commit
 * until the object has been rebuilt.  Returns false and does nothing for a kind of object that we
 * cannot rebuild, or on a version of Postgres whose internals we have not checked.
 */
extern bool remake_detach(Dependent *dependent);

/*
 * Returns NULL, or why the definition is no longer valid.  An error that may not recur, such as a
 * lock timeout, is raised instead, and the caller must then restore its ban on DDL.
 */
extern ErrorData *remake_try(Dependent *dependent);

/*
 * To be called for each object, in the same order, once all have been rebuilt.  Returns as
 * remake_try() does.
 */
extern ErrorData *remake_try_finish(Dependent *dependent);

/* Refreshes a materialized view, as its owner.  False if its query fails. */
extern bool remake_try_refresh(Dependent *view);

#endif
