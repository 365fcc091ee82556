/*
 * whole_job.h
 *		A copy worker's way with a table that is read from one snapshot.
 */
#ifndef WORKER_WHOLE_JOB_H
#define WORKER_WHOLE_JOB_H

#include "worker/copy_job.h"

/* Begins and ends in a transaction, like any other step, but commits others on the way. */
extern void whole_job_run(CopyJob *job);

#endif
