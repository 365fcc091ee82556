/*
 * index_workers.h
 *		Parallel workers that insert the index entries which the leader sends them.
 */
#ifndef WRITE_INDEX_WORKERS_H
#define WRITE_INDEX_WORKERS_H

#include "write/index_entry.h"

/* Enough work to repay the few milliseconds that a worker takes to start. */
#define INDEX_ENTRIES_PER_WORKER 16000

/* The most entries that one message takes. */
#define INDEX_ENTRIES_PER_MESSAGE 256

typedef struct IndexWorkers IndexWorkers;

/*
 * Whether another process may search an index or insert into it.  Only Postgres's own comparison
 * functions are known to be safe there.
 */
extern bool index_workers_accept(Relation index);

/* How many processes may help with one batch, given the settings and the machine's cores. */
extern int index_workers_available(void);

/*
 * Launches as many workers as `entries` would keep busy, for the indexes of `runs`.  Returns NULL
 * if no worker is wanted or allowed.  Otherwise we are in parallel mode until
 * index_workers_finish().
 */
extern IndexWorkers *index_workers_launch(const IndexRun *runs, int run_count, size_t entries);

/* How many have been launched, which may be none even if `workers` is not NULL. */
extern int index_workers_count(const IndexWorkers *workers);

/*
 * Whether a worker can be sent more entries now.  This call also pushes the worker's last message
 * into its queue, so it must be made often.
 */
extern bool index_workers_has_room(IndexWorkers *workers, int worker);

/*
 * Copies as many of `items` as fit into one message for a worker, which must have room, and returns
 * their number.  The other arguments are as for index_run_insert().
 */
extern size_t index_workers_send(IndexWorkers *workers, int worker, const IndexRun *run,
								 const OrderItem *items, size_t count, bool may_clean_up);

/* Sleeps until some worker may have room again. */
extern void index_workers_await_room(void);

/* Waits until all that was sent is in the indexes, and leaves parallel mode.  Accepts NULL. */
extern void index_workers_finish(IndexWorkers *workers);

#endif
