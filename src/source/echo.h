/*
 * echo.h
 *		Keeps changes from going round between a source and a destination on the same MySQL.
 *
 * What a destination writes to MySQL begins with a change to its position table, whose name is
 * peculiar to this Postgres database, and the reader skips such a transaction.  What a source's
 * workers write to Postgres begins with a logical message that names the server, and a destination
 * on that server skips such a transaction.
 *
 * But such a transaction may also have "derived" changes, which MySQL lacks: those that a user's
 * trigger makes, and those to a table that is published to another MySQL table than it comes from.
 * Sending them could start an endless loop, through a second database that replicates from the same
 * server, or through a source that polls it.  So the destination stops at them.  Two further
 * messages enclose each call of a trigger, so that the destination can tell a trigger's changes
 * from the source's.  What a BEFORE trigger does to the replicated row itself is logged after its
 * call, as part of the source's change.  So if a trigger edits or skips its row, a TriggerEdit
 * message says which columns that affects, and the destination stops if it sends any of them.
 *
 * Core's replication origins cannot take the place of that message:
 *
 * - A process must hold an origin to commit under it, and only one can hold it at a time.  But a
 *	 source's rows are written at once by its stream worker, by copy, alter and poll workers, and by
 *	 sessions that repair.  From version 16 others can join the holder, but only while it lives.
 * - A cluster has room for only a few origins, 10 by default, which subscriptions need too.  So
 *	 each process cannot have its own.  Origins are also not dumped, and outlive a dropped database.
 * - A subscription with origin = none skips all changes that have an origin, so it would silently
 *	 get none of MySQL's rows.  That goes for DoNotReplicateId too, which also names no server: the
 *	 rows from one MySQL must still reach a destination on another.
 */
#ifndef SOURCE_ECHO_H
#define SOURCE_ECHO_H

#include "source/upstream.h"

#define ECHO_MESSAGE_PREFIX "mysql_cdc"
#define TRIGGER_START_MESSAGE_PREFIX "mysql_cdc trigger start"
#define TRIGGER_END_MESSAGE_PREFIX "mysql_cdc trigger end"
#define TRIGGER_EDIT_MESSAGE_PREFIX "mysql_cdc trigger edit"

/* The message that names the columns in which a BEFORE trigger has altered a change. */
typedef struct TriggerEdit
{
	Oid relation;
	NameData trigger;
	bool affected[FLEXIBLE_ARRAY_MEMBER]; /* for each of the relation's attributes */
} TriggerEdit;

/* The name of the table in MySQL that this database's destinations keep their positions in. */
extern const char *echo_position_table(void);

/* Whether a name is that of any database's position table, which is never replicated. */
extern bool echo_is_position_table(const char *name);

/* A text that tells a server from all others. */
extern char *echo_server_name(Upstream *upstream);

/*
 * The first remembers which server's changes this process applies.  The second marks the current
 * transaction as coming from that server.
 */
extern void echo_note_server(Upstream *upstream);
extern void echo_mark_transaction(void);

/*
 * In a user's transaction: the changes that follow come from this server, or with NULL from none.
 */
extern void echo_mark_changes(Upstream *upstream);

#endif
