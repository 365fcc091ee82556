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
	int limited_table; /* the table that read_limit and sharing refer to */
	int read_limit;
	Sharing sharing;

	/* Of the current step. */
	RangeRecord *range;
	TableRecord *table;
	Shape *shape;
	RangeOutcome outcome;
	bool has_news; /* the stream worker should review the table */
} CopyJob;

/*
 * Begins a transaction, and loads the range and its table.  If either is gone, ends the transaction
 * and returns false.
 */
extern bool copy_job_begin(CopyJob *job);

/*
 * Must be called before the range is saved.  Locks the table's row in table_progress, and raises an
 * error if the work is no longer wanted.
 */
extern void copy_job_confirm(const CopyJob *job);

/*
 * Deletes a range that has been read to its end.  With `indexes`, a table's last range is kept
 * instead, and its next step is to build the target's indexes.
 */
extern void copy_job_end_range(CopyJob *job, bool indexes);

extern TableScan *copy_job_scan(const CopyJob *job);
extern Stamp copy_job_stamp(const CopyJob *job, LogPoint point);

/* Waits, outside a transaction, until the log has been applied to the table up to a point. */
extern bool copy_job_await_stream(const CopyJob *job, LogPoint point);

#endif
