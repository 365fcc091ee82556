/*
 * check_worker.h
 *		Comparing each table with MySQL now and then, in the background.
 */
#ifndef WORKER_CHECK_WORKER_H
#define WORKER_CHECK_WORKER_H

#include "worker/stream.h"

/* 0 for never. */
extern int verify_interval_seconds;

/* For the stream worker, between batches. */
extern void check_worker_start_if_due(Stream *stream);

#endif
