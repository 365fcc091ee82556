/*
 * sender.h
 *		Passes the rows of published tables to a Writer: first a copy, then the decoded changes.
 */
#ifndef DESTINATION_SENDER_H
#define DESTINATION_SENDER_H

#include "replication/reorderbuffer.h"
#include "utils/snapshot.h"

#include "destination/writer.h"
#include "source/echo.h"

typedef struct Sender Sender;

/* Who has made the changes that are being decoded; see source/echo.h. */
typedef enum ChangeMaker
{
	MAKER_OTHER,  /* anyone but a source on the destination's server */
	MAKER_SOURCE, /* such a source */
	MAKER_TRIGGER /* a trigger that such a source has fired */
} ChangeMaker;

/*
 * `published` is a list of PublishedRecords.  Raises if one of those tables can no longer be sent,
 * say because its MySQL table is gone or has gained a trigger.  A process can have only one Sender,
 * since the cache callbacks that it registers cannot be removed.
 */
extern Sender *sender_create(Upstream *server, Writer *writer, List *published);

/* Whether any published table with an id above `copied_up_to` was published with a copy. */
extern bool sender_needs_copy(const Sender *sender, int copied_up_to);

/*
 * Passes all rows of those tables to the Writer, in the caller's transaction, and returns a WAL
 * position.  The caller must not commit in MySQL until it has decoded up to that position: before
 * that, the copied tables are ahead of the others.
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
 * Raises if a BEFORE trigger has edited or skipped a source's change in a column that is sent.
 * `count` is the length of edit->affected.
 */
extern void sender_check_edit(Sender *sender, const ReorderBufferTXN *transaction, XLogRecPtr lsn,
							  const TriggerEdit *edit, int count);

/* Says who has made the transaction's changes from `lsn` on.  At first it is MAKER_OTHER. */
extern void sender_set_maker(Sender *sender, const ReorderBufferTXN *transaction, XLogRecPtr lsn,
							 ChangeMaker maker);

/*
 * Call this at a commit.  If another transaction has altered a type while this one was writing
 * values of it, this corrects those values in MySQL, or raises if that cannot be done.
 */
extern void sender_commit(Sender *sender, const ReorderBufferTXN *transaction, XLogRecPtr lsn);

#endif
