/*
 * whole_job.c
 *		A copy worker's way with a table that is read from one snapshot.
 *
 * Such a table has been left behind, at a position before any snapshot that we can still open.  We
 * open a snapshot and store its low and high marks (see copy/snapshot.c).  Then we wait while the
 * catch-up lane brings the table to the high mark and holds it there.  So a history or a feed gets
 * every change that was logged before the snapshot, and the target can be compared with the
 * snapshot row for row.
 *
 * If we could not lock the table in MySQL, the two marks may differ.  Should the log have a change
 * to the table between them, we cannot tell whether the snapshot contains it.  The stream worker
 * then cancels the read, and the table starts over.
 */
#include "postgres.h"

#include "pgstat.h"
#include "utils/memutils.h"

#include "copy/load.h"
#include "copy/snapshot.h"
#include "copy/whole.h"
#include "relation/blame.h"
#include "target/locks.h"
#include "worker/process.h"
#include "worker/whole_job.h"

/*
 * A load commits after this many bytes, so that its progress shows.  It cannot resume from such a
 * commit.
 */
#define CHUNK_BYTES ((size_t) 8 * 1024 * 1024)

static void
begin_again(const CopyJob *job)
{
	process_begin(0);
	blame_table(job->table);
	limit_lock_waits_for_rows();
}

/* Leaves the transaction of the last chunk open. */
static void
load_in_chunks(CopyJob *job, TableScan *scan, const Stamp *stamp)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext chunk_context = AllocSetContextCreate(caller, "chunk", ALLOCSET_DEFAULT_SIZES);
	MemoryContext row_context = AllocSetContextCreate(caller, "row", ALLOCSET_DEFAULT_SIZES);

	load_start_over(job->table);
	scan_begin(scan, false);
	for (;;)
	{
		size_t end = scan->bytes + CHUNK_BYTES;
		Loader *loader;
		ResultRow row;
		int64 rows;

		MemoryContextReset(chunk_context);
		MemoryContextSwitchTo(chunk_context);
		loader = load_begin(job->shape, stamp);
		if (loader == NULL)
			raise_needs_definition("the target was changed while it was being loaded");
		MemoryContextSwitchTo(row_context);
		for (; scan->bytes < end && scan_next(scan, &row); MemoryContextReset(row_context))
			load_row(loader, &row);
		MemoryContextSwitchTo(chunk_context);
		rows = load_end(loader);
		copy_job_confirm(job);
		ranges_note_read(job->table->id, rows, (LogPoint){0});
		job->table->rows_copied += rows;
		if (scan->finished)
			break;
		process_commit();
		process_serve_interrupts();
		begin_again(job);
	}
	MemoryContextSwitchTo(caller);
}

/* Returns the high mark, once the table is held there. */
static LogPoint
hold_table(CopyJob *job, const LogMarks *marks)
{
	copy_job_confirm(job);
	ranges_save_marks(job->table->id, marks);
	process_commit();
	shared_request_review(job->slot);
	if (!copy_job_await_stream(job, marks->high))
		ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
				errmsg("the table did not catch up to the snapshot that it is to be copied from"));
	pgstat_report_activity(STATE_RUNNING, psprintf("copying %s", table_label(job->table)));
	begin_again(job);
	return marks->high;
}

void
whole_job_run(CopyJob *job)
{
	Upstream *upstream = job->upstream;
	const TableRecord *table = job->table;
	TableScan *scan = copy_job_scan(job);
	bool loads = table->life.task == TASK_LOAD && load_is_possible(job->shape);
	SourceSnapshot snapshot = snapshot_open(
		upstream, table->definition, &source_load(job->source_id)->position, PRECISION_EXACT);
	const SchemaTable *present =
		snapshot_describe(upstream, table->database, table->name, table->definition);
	bool fits = present != NULL && schema_tables_equal(present, table->definition);
	bool uses_snapshot = loads || upstream_has_log(upstream);
	Stamp stamp;

	if (fits && uses_snapshot && !table_is_transactional(table->definition))
	{
		scan_begin(scan, false);
		snapshot_reading(&snapshot);
		scan_freeze(scan);
	}
	if (!point_is_valid(snapshot.marks.high))
		snapshot.marks.high = upstream_log_end(upstream);
	if (!fits || !uses_snapshot || !table_is_transactional(table->definition))
		snapshot_close(upstream, &snapshot);

	/*
	 * Any DDL before the high mark would have cancelled this job.  So if the definition still
	 * differs, the log does not explain it.
	 */
	stamp = copy_job_stamp(job, hold_table(job, &snapshot.marks));
	if (!fits)
		raise_needs_definition("MySQL has another definition of the table than the log implied");

	if (loads)
		load_in_chunks(job, scan, &stamp);
	else
	{
		bool may_have_cascaded;
		int64 rows = whole_mend(upstream, job->shape, uses_snapshot ? scan : NULL, scan->condition,
								&stamp, &may_have_cascaded);

		copy_job_confirm(job);
		ranges_note_read(table->id, rows, (LogPoint){0});
		if (may_have_cascaded)
			table_doubt_children(job->table);
	}
	snapshot_close(upstream, &snapshot);
	copy_job_end_range(job, table->life.task == TASK_LOAD);
}
