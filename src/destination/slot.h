/*
 * slot.h
 *		Creates and drops the replication slots of destinations as part of a transaction.
 */
#ifndef DESTINATION_SLOT_H
#define DESTINATION_SLOT_H

#include "replication/logical.h"

/*
 * Creates a temporary slot, and returns its name.  It is dropped at an error or a rollback, and at
 * the end of the session, unless slot_settle() has made it permanent.
 */
extern char *slot_reserve(void);

/*
 * Has the slot's fate decided when this transaction commits.  If a destination in the catalog then
 * names the slot, it becomes permanent.  Otherwise it is dropped.
 */
extern void slot_settle(const char *name);

/* Calls slot_settle() for each permanent slot of the extension in this database. */
extern void slot_settle_all(void);

/* Whether this database has a permanent slot of the extension.  Reads no catalog. */
extern bool slot_any_in_database(void);

/*
 * Waits until the workers of a database, which have been told to end, have let go of their slots.
 */
extern void slot_await_release(Oid database);

/* Takes a slot for the life of the process, and returns the position that it has confirmed. */
extern XLogRecPtr slot_acquire(const char *name);

/* Flushes the WAL, and returns a position that is after every commit so far. */
extern XLogRecPtr slot_flush_wal(void);

/*
 * Prepares to decode the transactions that commit from `start` on.  Call it in a transaction.
 * Otherwise Postgres marks this process as one that only decodes, and from then on ignores it when
 * computing snapshots, which is wrong for a worker that also writes to the catalog.
 */
extern LogicalDecodingContext *slot_start_decoding(XLogRecPtr start);

#endif
