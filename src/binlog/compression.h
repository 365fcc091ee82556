/*
 * compression.h
 *		MariaDB's compressed events and MySQL's compressed transactions.
 */
#ifndef BINLOG_COMPRESSION_H
#define BINLOG_COMPRESSION_H

#include "base/cursor.h"

/* The compressed end of a MariaDB event, inflated into the current memory context. */
extern Cursor compression_inflate(Cursor compressed);

/* Yields the events of a MySQL transaction payload, holding only one at a time. */
typedef struct PayloadReader PayloadReader;

/* Lives, with its library state, in the current memory context. */
extern PayloadReader *payload_reader_create(void);

/* The body must last until the final event has been read. */
extern void payload_reader_open(PayloadReader *reader, Cursor body);

/* The next event, which lasts until the next call.  A payload has at least one. */
extern Cursor payload_reader_next(PayloadReader *reader, bool *is_last);

#endif
