/*
 * slot.h
 *		The logical replication slots of destinations, made to follow transactions.
 */
#ifndef DESTINATION_SLOT_H
#define DESTINATION_SLOT_H

#include "replication/logical.h"

/* Makes a slot that lasts until it is settled, or until an error or a rollback. */
extern char *slot_reserve(void);

/* At the commit, keeps the slot for good if a destination has it, and else drops it. */
extern void slot_settle(const char *name);

/* Does so for all of our slots in this database. */
extern void slot_settle_all(void);

/* Whether this database has a slot of ours.  It reads no catalog. */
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
 * Decodes the transactions that commit from `start` on.  Call it in a transaction, or Postgres will
 * leave this process out of all snapshots from then on.
 */
extern LogicalDecodingContext *slot_start_decoding(XLogRecPtr start);

#endif
