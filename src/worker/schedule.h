/*
 * schedule.h
 *		Taking each table that has a task on to its next step.
 */
#ifndef WORKER_SCHEDULE_H
#define WORKER_SCHEDULE_H

#include "worker/stream.h"

/* Needs a transaction. */
extern void schedule_tasks(Stream *stream);

#endif
