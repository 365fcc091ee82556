/*
 * compression.h
 *		MariaDB's compressed events and MySQL's compressed transactions.
 */
#ifndef BINLOG_COMPRESSION_H
#define BINLOG_COMPRESSION_H

#include "base/cursor.h"

/* Decompresses the compressed part of a MariaDB event into the current memory context. */
extern Cursor compression_inflate(Cursor compressed);

/* Yields the events of a MySQL transaction payload, holding only one at a time. */
typedef struct PayloadReader PayloadReader;

/*
 * Creates a reader in the current memory context.  Resetting or deleting that context also frees
 * the reader's zstd state.
 */
extern PayloadReader *payload_reader_create(void);

/* Starts on a payload event's body, which must stay valid until its last event has been read. */
extern void payload_reader_open(PayloadReader *reader, Cursor body);

/*
 * Returns the bytes of the next event, which stay valid until the next call.  A payload holds at
 * least one event, and the caller must stop once *is_last is set.
 */
extern Cursor payload_reader_next(PayloadReader *reader, bool *is_last);

#endif
