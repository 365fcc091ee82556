/*
 * slow_work.h
 *		The stream worker's side of the work that it leaves to alter workers.
 */
#ifndef WORKER_SLOW_WORK_H
#define WORKER_SLOW_WORK_H

#include "worker/stream.h"

/* These take a table out of its lane, or all that lack indexes.  They need a transaction. */
extern void slow_work_hand_over(Stream *stream, Table *table, SlowWork work);
extern void slow_work_hand_over_indexes(Stream *stream);

/* With the main lane at a stand, lets these tables, or with NIL all, catch up unless stuck. */
extern void slow_work_await(Stream *stream, List *ids);

/* Starts a worker if any of these tables has none.  False if Postgres has no process for it. */
extern bool slow_work_start_worker(Stream *stream, List *due_ids);

#endif
