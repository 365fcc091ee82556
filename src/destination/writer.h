/*
 * writer.h
 *		Writes changes to MySQL, in one transaction with the position.
 */
#ifndef DESTINATION_WRITER_H
#define DESTINATION_WRITER_H

#include "destination/outbound.h"

/* How far MySQL has got.  It is stored there, and commits together with the rows. */
typedef struct WriterPosition
{
	XLogRecPtr lsn;	  /* MySQL has all transactions that committed before this */
	int copied_up_to; /* and the initial copies of published tables up to this id */
	int64 term;		  /* tells copies of a cluster apart; see worker/destination_worker.c */
} WriterPosition;

typedef struct Writer Writer;

/*
 * Reads the position from MySQL into *position, which is all zeroes for a new destination.  If an
 * earlier worker's transaction is still open or committing there, this waits for its outcome.
 */
extern Writer *writer_open(Upstream *server, const char *slot, WriterPosition *position);

/*
 * These queue a change.  The Outbound must stay valid until the next flush.
 *
 * If the table has a key, an old row need have only the key's columns, and `old_row` may be NULL if
 * the key has not changed.  `changed` has the numbers of the columns to set, or is NULL for all.
 */
extern void writer_insert(Writer *writer, const Outbound *outbound, Literals row);
extern void writer_update(Writer *writer, const Outbound *outbound, Literals old_row, Literals row,
						  const Bitmapset *changed);
extern void writer_delete(Writer *writer, const Outbound *outbound, Literals row);
extern void writer_truncate(Writer *writer, const Outbound *outbound);

/* Whether a row meets a condition, once all changes so far are written. */
extern bool writer_has_row(Writer *writer, const Outbound *outbound, const char *condition);

/* Sets a column to an SQL expression, in every row that meets a condition. */
extern void writer_fill_column(Writer *writer, const Outbound *outbound,
							   const OutboundColumn *column, const char *expression,
							   const char *condition);

/* Whether there is anything to commit. */
extern bool writer_has_changes(const Writer *writer);

/* Sends the queued changes to MySQL, without committing. */
extern void writer_flush(Writer *writer);

/*
 * Writes the queued changes and the position, so that only writer_commit() remains.  It may be
 * called again with another position.  Raises if another session has written the position.
 */
extern void writer_prepare(Writer *writer, WriterPosition position);
extern void writer_commit(Writer *writer);

#endif
