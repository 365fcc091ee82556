/*
 * alter_worker.c
 *		The alter worker, which does to a target whatever takes too long for the stream worker.
 *
 * When work on a target outlasts its allowance (target/allowance.c), or cannot get a lock, the
 * stream worker rolls it back.  The stream worker leaves the table behind, notes in the table's
 * state what kind of work is due, and goes on with the other tables.  An alter worker claims the
 * table, and runs the very same code without a limit on time.  One transaction does the work and
 * clears the note.  The table then catches up like any other that is behind.
 *
 * That transaction changes the catalog for its own table alone.  It locks the source only to
 * commit, so no configuring call waits for it.  Anyone who changes the table in the meantime ends
 * this process (catalog/claims.c).
 *
 * We wait only briefly for a lock, because the target's readers queue up behind us.  A table that
 * is blocked is tried again later, after longer and longer pauses.  But work that has been done is
 * not given up for the lack of a lock; see lock_out_readers().
 */
#include "postgres.h"

#include "pgstat.h"
#include "storage/ipc.h"
#include "utils/memutils.h"

#include "catalog/claims.h"
#include "catalog/counts.h"
#include "follow/dispatch.h"
#include "follow/swap.h"
#include "relation/blame.h"
#include "source/doubt.h"
#include "target/alter.h"
#include "target/indexes.h"
#include "target/locks.h"
#include "target/provisional.h"
#include "worker/describe.h"
#include "worker/failure.h"
#include "worker/process.h"

/* The stream worker starts another alter worker when we exit, so wait this long after a failure. */
#define RESTART_DELAY_MS 1000

#define LOG_IS_GONE "the binary log no longer reaches back to the table's position"

typedef struct AlterJob
{
	Stream stream; /* stands in for the stream worker's, as of its last commit */
	int table_id;
	Reader *reader;
} AlterJob;

PGDLLEXPORT void mysql_cdc_alter_main(Datum argument);

/*
 * Raises an error unless the source is running and its position refers to the server that we are
 * connected to.
 */
static SourceRecord *
check_source(const Stream *stream)
{
	SourceRecord *source = source_load(stream->source_id);

	if (source == NULL || !source->running || source->server_identity == NULL ||
		(stream->upstream != NULL &&
		 strcmp(source->server_identity, stream->upstream->server->identity) != 0))
		raise_superseded();
	return source;
}

static void
connect_to_source(Stream *stream)
{
	SourceRecord *source;

	process_begin_unmarked(stream->source_id);
	source = check_source(stream);
	process_identify(source, NULL);
	stream->upstream = upstream_create(source);
	process_commit();
	stream_connect(stream);
}

/*
 * Claims a table that has slow work due; returns false if there is none.  Also saves the table's
 * counts of changes, since the stream worker does not touch a claimed table.  If more tables have
 * slow work, the stream worker starts another alter worker for them.
 */
static bool
claim_next_table(AlterJob *job)
{
	ListCell *cell;

	job->table_id = 0;
	process_begin_unmarked(job->stream.source_id);
	check_source(&job->stream);
	foreach(cell, table_ids_due_for_slow_work(job->stream.source_id))
	{
		if (!claim_table(job->stream.slot, lfirst_int(cell)))
			continue;
		job->table_id = lfirst_int(cell);
		counts_add(job->stream.source_id, list_make1_int(job->table_id), &(TableCounts){0}, false);
		break;
	}
	process_commit();
	shared_request_review(job->stream.slot);
	return job->table_id != 0;
}

/*
 * Applies the DDL statement that the table stopped at.  The table's position is just before that
 * statement's transaction.
 */
static void
follow_statement(AlterJob *job, Table *table)
{
	Stream *stream = &job->stream;
	SourcePosition start = {.point = table->record->life.position};

	strlcpy(start.file_name, point_file_name(start.point, stream->main.applied.file_name),
			LOG_FILE_NAME_SIZE);
	if (stream->upstream->restore_command == NULL && !upstream_has_place(stream->upstream, &start))
		raise_needs_definition(LOG_IS_GONE);
	table->lane = LANE_ALTER;
	job->reader = reader_open(stream->upstream, LANE_ALTER, &start);
	reader_gather(job->reader, stream->registry,
				  (LogPoint){start.point.file, start.point.offset + 1});
	applier_save_counts(dispatch_spool(stream->registry, LANE_ALTER, job->reader, NIL));
	table_advance_positions(list_make1_int(table->id), job->reader->position.point, 0);
}

static void
do_slow_work(AlterJob *job, Table *table)
{
	TableRecord *record = table->record;
	TableLife due = record->life;

	table_hand_back(record);
	switch (due.slow_work)
	{
		case SLOW_STATEMENT:
			follow_statement(job, table);
			break;
		case SLOW_SWAP:
			swap_finish(job->stream.registry, table, due.donor);
			break;
		case SLOW_DEFINITION:
			describe_in_alter_worker(&job->stream, record);
			break;
		case SLOW_SETTLING:
			target_settle(record);
			table_save(record);
			break;
		case SLOW_INDEXES:
			indexes_build(record);
			break;
		case SLOW_NONE:
			break;
	}
}

static void
alter_table(void *arg)
{
	AlterJob *job = arg;
	Stream *stream = &job->stream;
	Table *table;

	process_begin(0);
	table_begin_revision(job->table_id);
	keep_work_through_lock_waits(stream->source_id);
	stream->main.applied = check_source(stream)->position;
	stream->registry = registry_load(stream->upstream);
	table = registry_get(stream->registry, job->table_id);
	if (table != NULL && table->record->life.slow_work != SLOW_NONE && !table->record->life.failed)
	{
		pgstat_report_activity(STATE_RUNNING, psprintf("altering %s", table_label(table->record)));
		blame_table(table->record);
		limit_lock_waits_for_ddl();
		do_slow_work(job, table);
	}

	lock_source_for_commit();
	check_source(stream);
	process_commit();
}

static void
record_failure(const AlterJob *job, ErrorData *error)
{
	bool is_purged = error->sqlerrcode == ERRCODE_LOG_POSITION_LOST;
	Registry *registry;
	Table *table;
	Remedy remedy;

	process_begin(job->stream.source_id);
	blame_annotate(error);
	registry = registry_load(job->stream.upstream);
	table = registry_get(registry, job->table_id);
	blame_table(table->record);
	remedy = failure_decide(error, WRITE_ONE_BY_ONE);
	limit_lock_waits_for_ddl();
	if (is_purged || remedy == REMEDY_MEND || remedy == REMEDY_REDEFINE)
		doubt_definition(registry, table, (LogPoint){0}, is_purged ? LOG_IS_GONE : error->message,
						 NULL);
	else if (remedy != REMEDY_STOP)
	{
		table_back_off(table->record, (LogPoint){0});
		table_set_error(table->id, error);
	}
	else if (provisional_drop_all(table->record))
		process_log(error);
	else
	{
		table_fail(table->record, (LogPoint){0});
		process_record_table_error(table->record, error);
	}
	process_commit();
	registry_free(registry);
}

/* Returns whether the connection to MySQL is still good for another table. */
static bool
run_job(AlterJob *job)
{
	ErrorData *error = process_try(alter_table, job);

	if (error != NULL && error->sqlerrcode == ERRCODE_SUPERSEDED)
		return false;
	if (error != NULL)
		record_failure(job, error);
	claim_table(job->stream.slot, 0);
	if (job->reader != NULL)
		reader_close(job->reader);
	if (job->stream.registry != NULL)
		registry_free(job->stream.registry);
	job->reader = NULL;
	job->stream.registry = NULL;
	return error == NULL || error_is_conflict(error);
}

static void
run_jobs(void *arg)
{
	AlterJob *job = arg;
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "table", ALLOCSET_DEFAULT_SIZES);

	connect_to_source(&job->stream);
	MemoryContextSwitchTo(context);
	while (claim_next_table(job) && run_job(job))
	{
		MemoryContextReset(context);
		process_serve_interrupts();
	}
}

/*
 * Stores our error with the tables that wait for an alter worker, so that the views show why they
 * wait.
 */
static void
record_failure_to_start(const AlterJob *job, const ErrorData *error)
{
	ListCell *cell;

	process_log(error);
	process_begin_unmarked(job->stream.source_id);
	foreach(cell, table_ids_due_for_slow_work(job->stream.source_id))
		table_set_error(lfirst_int(cell), error);
	process_commit();
	process_sleep(RESTART_DELAY_MS);
}

void
mysql_cdc_alter_main(Datum argument)
{
	static AlterJob job;
	ErrorData *error;

	job.stream.source_id = process_start(argument);
	job.stream.slot = shared_attach_alter_worker(job.stream.source_id);
	if (job.stream.slot == NULL)
		proc_exit(0);
	error = process_try(run_jobs, &job);
	blame_table(NULL);
	if (error != NULL && error->sqlerrcode != ERRCODE_SUPERSEDED)
		record_failure_to_start(&job, error);
	proc_exit(0);
}
