/*
 * writer.h
 *		Folds changes, and writes them to MySQL in one transaction with the position.
 */
#ifndef DESTINATION_WRITER_H
#define DESTINATION_WRITER_H

#include "destination/outbound.h"

/* What MySQL has. */
typedef struct WriterPosition
{
	XLogRecPtr lsn;	  /* the transactions that committed before this */
	int copied_up_to; /* the first rows of the published tables up to this id */
	int64 term;		  /* of the latest write; see destination_worker.c */
} WriterPosition;

typedef struct Writer Writer;

/* Reads the position, which is all zeroes at first, once any earlier writer's commit is over. */
extern Writer *writer_open(Upstream *server, const char *slot, WriterPosition *position);

/*
 * An outbound table must last until the next flush.  Of an old row with a key, only the key is
 * needed, and `old_row` may be NULL if that has stayed the same.  `changed` has the numbers of the
 * columns to set, or is NULL for all.
 */
extern void writer_insert(Writer *writer, const Outbound *outbound, Literals row);
extern void writer_update(Writer *writer, const Outbound *outbound, Literals old_row, Literals row,
						  const Bitmapset *changed);
extern void writer_delete(Writer *writer, const Outbound *outbound, Literals row);
extern void writer_truncate(Writer *writer, const Outbound *outbound);

/* Whether a row meets a condition, once all changes so far are written. */
extern bool writer_has_row(Writer *writer, const Outbound *outbound, const char *condition);

/* Assigns an expression to one of the outbound table's columns, in every row that meets a
 * condition. */
extern void writer_fill_column(Writer *writer, const Outbound *outbound,
							   const OutboundColumn *column, const char *expression,
							   const char *condition);

/* Whether there is anything to commit. */
extern bool writer_has_changes(const Writer *writer);

extern void writer_flush(Writer *writer);

/*
 * Writes all that is left and the position, after which there is only the commit to do.  It may be
 * called again with another position.  Raises if another session has written the position.
 */
extern void writer_prepare(Writer *writer, WriterPosition position);
extern void writer_commit(Writer *writer);

#endif
