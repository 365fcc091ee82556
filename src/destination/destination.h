/*
 * destination.h
 *		Setting up MySQL as a destination, for the SQL functions and for a cut-over's way back.
 *
 * A destination sends the changes of Postgres tables to MySQL.  After a cut-over it keeps MySQL
 * current, so that the application can return there: that is the "way back".  A table whose changes
 * are sent is "published"; Postgres's own publications play no part.
 *
 * Everything here is transactional.  The replication slot lasts only if the transaction that
 * creates its destination commits.  An error, a rollback or a crash before that drops the slot.
 * Nothing here writes to MySQL: only the destination's worker writes, after the commit.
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
	const char *database; /* in MySQL; NULL for the DSN's database */

	/*
	 * MySQL's table.  If NULL, the table that the relation is replicated from, or else the table
	 * that has the relation's name.
	 */
	const char *name;

	bool has_key; /* false to have the key chosen */
	List *key;	  /* names of the relation's columns; NIL for no key */
	bool copy;

	/* JSON, or NULL.  These override the options that the relation is replicated with. */
	const char *options;

	List *unsent; /* MySQL's names of transformed columns that are not to be sent */
} Publishing;

/*
 * Raises unless Postgres, the owner and the MySQL account meet the requirements of a destination.
 * Changes nothing.  Returns a connection to MySQL, which lasts as long as the memory context.
 */
extern Upstream *destination_check(const Dsn *dsn, Oid owner);

/*
 * A dry run of publishing one table.  Raises unless the relation's columns and key fit the MySQL
 * table, and returns the mapping between the two.  Changes nothing, and does not check the
 * account's privileges.
 */
extern struct Outbound *destination_try_table(Upstream *server, Oid owner,
											  const Publishing *publishing);

/* MySQL's names of a target's transformed columns that have no reverse transform in `options`. */
extern List *destination_one_way_columns(const TableRecord *table, const TableOptions *options);

/*
 * Creates a replication slot and returns its name.  The transaction must not have written yet.
 * Creating a slot waits for every transaction that has written, so the caller should hold no lock
 * that such a transaction may be waiting for.
 *
 * The slot outlives commits, so a procedure may call destination_create() in a later transaction.
 */
extern char *destination_reserve_slot(void);

/* Registers a running destination, and returns its id.  Raises if a destination has the name. */
extern int destination_create(const char *name, const Dsn *dsn, Oid owner, const char *slot);

/*
 * Publishes a list of distinct Publishings: every change to those tables from now on will be sent.
 * The tables stay locked until the commit.  The transaction must have called destination_create()
 * or destination_interrupt().
 *
 * If a table is the target of a source, each column is sent to the MySQL column that it came from,
 * and columns that only Postgres has are not sent.  That mapping is read from the source's catalog,
 * so call this before removing the table from its source.
 */
extern void destination_publish(int id, Upstream *server, List *publishings);

/*
 * Locks a destination for a change, and has its worker start over once the transaction has ended.
 */
extern void destination_interrupt(int id);

/*
 * Call this when a column of any table is renamed.  If it was added after its table was published,
 * this makes it keep the MySQL column that it has been sent to.
 */
extern void destination_keep_column_name(Oid relation, AttrNumber number, const char *old_name);

#endif
