/*
 * slow_work.h
 *		The stream worker's side of the work that it leaves to alter workers.
 */
#ifndef WORKER_SLOW_WORK_H
#define WORKER_SLOW_WORK_H

#include "worker/stream.h"

/*
 * The first takes a table out of its lane and marks it for an alter worker.  The second does that
 * for every table that lacks indexes.  Both need a transaction.
 */
extern void slow_work_hand_over(Stream *stream, Table *table, SlowWork work);
extern void slow_work_hand_over_indexes(Stream *stream);

/*
 * Keeps the main lane still while these tables catch up, or all tables if `ids` is NIL.  Does not
 * wait for a table that is stuck.
 */
extern void slow_work_await(Stream *stream, List *ids);

/*
 * Starts an alter worker if any of these tables is not claimed yet.  Returns false if Postgres has
 * no free process.
 */
extern bool slow_work_start_worker(Stream *stream, List *due_ids);

#endif
