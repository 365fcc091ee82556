/*
 * blocker.h
 *		Naming the process that a worker has waited for in vain.
 */
#ifndef WORKER_BLOCKER_H
#define WORKER_BLOCKER_H

/* A worker's handler for SIGINT. */
extern void blocker_handle_cancel(SIGNAL_ARGS);

/*
 * For an error context callback: if the error is a lock timeout, adds a detail and a hint that name
 * the blockers.
 */
extern void blocker_annotate_error(void);

#endif
