/*
 * sender.h
 *		Passes the rows of published tables to a writer: first as they are, then as they change.
 */
#ifndef DESTINATION_SENDER_H
#define DESTINATION_SENDER_H

#include "replication/reorderbuffer.h"
#include "utils/snapshot.h"

#include "destination/writer.h"

typedef struct Sender Sender;

/* Raises if a MySQL table is no longer fit.  A process can have only one sender. */
extern Sender *sender_create(Upstream *server, Writer *writer, List *published);

/* Whether any table after the one with this id asks for a copy. */
extern bool sender_needs_copy(const Sender *sender, int copied_up_to);

/*
 * Copies those tables, in the caller's transaction, and returns a position.  What the writer has is
 * a state that Postgres had only once the changes up to there have been sent too.
 */
extern XLogRecPtr sender_copy(Sender *sender, int copied_up_to);

/* For the output plugin.  A change may be a row that ALTER TABLE writes to a new heap. */
extern void sender_begin(Sender *sender, const ReorderBufferTXN *transaction);
extern void sender_change(Sender *sender, const ReorderBufferTXN *transaction, Relation relation,
						  ReorderBufferChange *change);
extern void sender_truncate(Sender *sender, const ReorderBufferTXN *transaction, int count,
							Relation *relations, const ReorderBufferChange *change);
extern void sender_note_empty_partition(Sender *sender, Oid partition);

/*
 * Sends what the transaction's DDL up to `lsn` has done to rows, or raises if that cannot be done.
 * Every change does this first, so the plugin need call it only where a run of changes ends.
 */
extern void sender_follow_ddl(Sender *sender, const ReorderBufferTXN *transaction, XLogRecPtr lsn);

/* Sends what the DDL of other transactions has done to this one's rows, or raises likewise. */
extern void sender_commit(Sender *sender, const ReorderBufferTXN *transaction, XLogRecPtr lsn);

#endif
