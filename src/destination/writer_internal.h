/*
 * writer_internal.h
 *		What writer.c and writer_rows.c share.
 */
#ifndef DESTINATION_WRITER_INTERNAL_H
#define DESTINATION_WRITER_INTERNAL_H

#include "destination/effects.h"
#include "destination/writer.h"

struct Writer
{
	Connection *connection;
	const char *position_table; /* these two are quoted */
	const char *slot;
	WriterPosition position;
	int64 writes; /* what the column "writes" of the position's row should hold */
	size_t max_packet;
	bool in_transaction;
	int refusal; /* MySQL's error for the latest statement that it refused */
	const char *refusal_detail;
	EffectQueue queue;
};

/* All of these need the Writer's transaction to be open. */

/*
 * Runs a statement.  Returns false if it is too long to send, or if MySQL has refused it and kept
 * the transaction open.  Raises after a deadlock or a lock timeout, which say nothing about the
 * rows, and if MySQL has rolled the transaction back.
 */
extern bool writer_try_statement(Writer *writer, const char *sql);

/* Runs a statement that writes one row, and raises an error that names the row if it fails. */
extern void writer_run_for_row(Writer *writer, const Outbound *outbound, const char *sql,
							   const char *row);

/* Whether a row meets the condition.  If one does, it is locked. */
extern bool writer_locks_row(Writer *writer, const Outbound *outbound, const char *condition);

/* Carries out the Effects on one table. */
extern void writer_write_table(Writer *writer, const Pending *pending);

#endif
