/*
 * poll_worker.h
 *		What the stream worker of a polled source does instead of reading a log.
 */
#ifndef WORKER_POLL_WORKER_H
#define WORKER_POLL_WORKER_H

#include "worker/stream.h"

/* Needs a connected upstream.  Returns when the worker is to start over. */
extern void poll_worker_run(Stream *stream);

/*
 * Asks for a comparison of one table, or with 0 of all, and says whether it has been done.  Call it
 * until it has, with the same *ticket, which starts at 0.  Tables that are not streaming are left
 * out: they are compared before they stream again.
 */
extern bool poll_worker_has_compared(int source_id, int table_id, TimestampTz *ticket);

#endif
