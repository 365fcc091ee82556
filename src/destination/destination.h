/*
 * destination.h
 *		Setting up MySQL as a destination, for the SQL functions and for a cut-over's way back.
 *
 * All of it is transactional.  A slot lasts only if the transaction that creates its destination
 * commits; any error, a rollback or a crash before that takes it away.  Nothing here writes to
 * MySQL: the destination's worker does, after the commit.
 */
#ifndef DESTINATION_DESTINATION_H
#define DESTINATION_DESTINATION_H

#include "nodes/pg_list.h"

#include "catalog/table.h"
#include "mysql/dsn.h"
#include "source/upstream.h"

/* What to publish, and where to. */
typedef struct Publishing
{
	Oid relation;
	const char *database; /* NULL for that of the DSN */
	const char *name;	  /* NULL for the one it is replicated from, else the relation's own */
	bool has_key;		  /* false to have the key chosen */
	List *key;			  /* names of the relation's columns; NIL for no key */
	bool copy;
	const char *options; /* as JSON, to put over those that it is replicated with; or NULL */
	List *unsent;		 /* MySQL's names of transformed columns that are to stay behind */
} Publishing;

/*
 * Raises, with the fix, unless Postgres, the role and the MySQL account are fit for a destination.
 * Changes nothing.  The connection that it returns lasts as long as the memory context.
 */
extern Upstream *destination_check(const Dsn *dsn, Oid owner);

/*
 * Raises unless the two tables fit each other, and gives the outbound table that they would have.
 * Changes nothing, and leaves the account unchecked.
 */
extern struct Outbound *destination_try_table(Upstream *server, Oid owner,
											  const Publishing *publishing);

/* MySQL's names of a target's transformed columns for which `options` have no way back. */
extern List *destination_one_way_columns(const TableRecord *table, const TableOptions *options);

/*
 * Makes a slot and returns its name.  The transaction must not have written yet, and should hold no
 * lock that a writer may wait for, since this waits for all transactions that have written.  The
 * slot outlives commits, so a procedure may call destination_create() in a later transaction.
 */
extern char *destination_reserve_slot(void);

/* Registers a running destination, and returns its id.  Raises if a destination has the name. */
extern int destination_create(const char *name, const Dsn *dsn, Oid owner, const char *slot);

/*
 * Sends every change that is made to these Publishings, which must be distinct, from now on, and
 * locks their writers out until the commit.  The transaction must have created or interrupted the
 * destination.  While a table is the target of a source, its columns go back to those that they
 * came from, and any others are not sent; so call this before the source forgets it.
 */
extern void destination_publish(int id, Upstream *server, List *publishings);

/*
 * Locks a destination for a change, and has its worker start over once the transaction has ended.
 */
extern void destination_interrupt(int id);

#endif
