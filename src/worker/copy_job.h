/*
 * copy_job.h
 *		The range that a copy worker has claimed, and the transactions in which it works on it.
 */
#ifndef WORKER_COPY_JOB_H
#define WORKER_COPY_JOB_H

#include "catalog/shared.h"
#include "copy/sharing.h"

typedef struct CopyJob
{
	int source_id;
	SourceSlot *slot;
	Upstream *upstream;
	int64 range_id;
	int limited_table; /* the table that the next two are about */
	int read_limit;
	Sharing sharing;

	/* Of the current step. */
	RangeRecord *range;
	TableRecord *table;
	Shape *shape;
	RangeOutcome outcome;
	bool has_news; /* for the stream worker */
} CopyJob;

/*
 * Begins a transaction and loads the range and its table.  Gives false, with none, if it is gone.
 */
extern bool copy_job_begin(CopyJob *job);

/*
 * To be called before anything is saved of the range.  Locks the table's progress, and raises if
 * the work is no longer wanted.
 */
extern void copy_job_confirm(const CopyJob *job);

/* The range has been read.  With `indexes`, the last one of its table goes on to build those. */
extern void copy_job_end_range(CopyJob *job, bool indexes);

extern TableScan *copy_job_scan(const CopyJob *job);
extern Stamp copy_job_stamp(const CopyJob *job, LogPoint point);

/* Waits, outside a transaction, until the log has been applied to the table up to a point. */
extern bool copy_job_await_stream(const CopyJob *job, LogPoint point);

#endif
