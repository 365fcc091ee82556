/*
 * whole_job.h
 *		A copy worker's way with a table that is read from one snapshot.
 */
#ifndef WORKER_WHOLE_JOB_H
#define WORKER_WHOLE_JOB_H

#include "worker/copy_job.h"

/*
 * Like any other step, this is called in a transaction and returns in one.  But it commits
 * transactions in between.
 */
extern void whole_job_run(CopyJob *job);

#endif
