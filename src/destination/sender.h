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
extern Sender *sender_create(Origin *server, Writer *writer, List *published);

/* Whether any table after the one with this id asks for a copy. */
extern bool sender_needs_copy(const Sender *sender, int copied_up_to);

/*
 * Copies those tables, in the caller's transaction, and returns a position.  What the writer has is
 * a state that Postgres had only once the changes up to there have been sent too.
 */
extern XLogRecPtr sender_copy(Sender *sender, int copied_up_to);

/* For the output plugin. */
extern void sender_change(Sender *sender, const ReorderBufferTXN *transaction, Relation relation,
						  ReorderBufferChange *change);
extern void sender_truncate(Sender *sender, const ReorderBufferTXN *transaction, int count,
							Relation *relations, const ReorderBufferChange *change);

#endif
