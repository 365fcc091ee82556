/*
 * poll_errand.c
 *		Visits to polled tables that are made by a process of their own.
 *
 * A comparison can take hours, and a view or a table without a key cannot be compared a piece at a
 * time.  So the stream worker starts a poll worker for any visit that may be slow, and goes on
 * polling the other tables.  That worker makes the one visit with the same code, and exits.
 *
 * A poll worker claims its table in the same way as an alter worker (catalog/claims.c).  Anyone who
 * changes the table's state therefore terminates the poll worker.  A call about another table, or a
 * restart of the stream worker, lets it go on.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/ipc.h"
#include "utils/memutils.h"

#include "catalog/claims.h"
#include "relation/blame.h"
#include "worker/allotment.h"
#include "worker/poll_errand.h"
#include "worker/process.h"

/* Errands and alter workers share the same slots; one is always left for an alter worker. */
#define MAX_ERRANDS (MAX_ALTER_WORKERS - 1)

/* The stream worker starts another errand when we exit, so wait this long after a failure. */
#define RESTART_DELAY_MS 1000

typedef struct Errand
{
	int table_id;
	VisitKind kind;
	bool is_changing;				/* see PollNotes */
	BackgroundWorkerHandle *handle; /* NULL if the entry is free */
} Errand;

static Errand errands[MAX_ERRANDS];

PGDLLEXPORT void mysql_cdc_poll_main(Datum argument);

Dispatch
errand_send(Stream *stream, const PolledTable *table, VisitKind kind)
{
	Errand *unused = NULL;
	int running = 0;

	for (Errand *errand = errands; errand < errands + MAX_ERRANDS; errand++)
	{
		running += errand->handle != NULL;
		if (errand->handle == NULL)
			unused = errand;
	}
	if (unused != NULL && !allotment_is_due_to_others(stream->slot))
	{
		MemoryContext caller = MemoryContextSwitchTo(stream->upstream->context);

		*unused = (Errand){table->id, kind, table->notes.is_changing};
		unused->handle =
			shared_start_job("poll", MyDatabaseId, stream->source_id, unused, sizeof(Errand));
		MemoryContextSwitchTo(caller);
		if (unused->handle != NULL)
			return ERRAND_SENT;
	}
	return running > 0 ? ERRAND_LATER : ERRAND_IMPOSSIBLE;
}

/*
 * Checks both shared memory and our own list: the previous stream worker may have sent an errand,
 * and an errand that we sent may not have claimed its table yet.
 */
bool
errand_has_table(const SourceSlot *slot, int table_id)
{
	bool has_it = false;

	for (int i = 0; i < MAX_ALTER_WORKERS; i++)
		has_it |= slot->alter_tables[i] == table_id;
	for (int i = 0; i < MAX_ERRANDS; i++)
		has_it |= errands[i].handle != NULL && errands[i].table_id == table_id;
	return has_it;
}

bool
errands_reap(Stream *stream)
{
	bool any = false;
	pid_t pid;

	for (Errand *errand = errands; errand < errands + MAX_ERRANDS; errand++)
	{
		if (errand->handle == NULL || GetBackgroundWorkerPid(errand->handle, &pid) != BGWH_STOPPED)
			continue;
		pfree(errand->handle);
		errand->handle = NULL;
		stream_begin_unmarked(stream);
		registry_reload(stream->registry, errand->table_id);
		registry_reload_patterns(stream->registry);
		process_commit();
		any = true;
	}
	return any;
}

/*
 * Claims the table.  We give up if the stream worker has restarted since it sent us, because the
 * new stream worker may have looked for claims before we made ours.
 */
static void
claim(Stream *stream, int table_id)
{
	SourceRecord *source;
	const TableRecord *table;

	process_begin_unmarked(stream->source_id);
	if (!claim_table(stream->slot, table_id) ||
		shared_read(stream->source_id).stream_pid != MyBgworkerEntry->bgw_notify_pid)
		raise_superseded();
	source = source_load(stream->source_id);
	table = table_load(table_id);
	if (source == NULL || !source->running || table == NULL || table->life.task != TASK_NONE ||
		table->life.slow_work != SLOW_NONE ||
		!(table->life.place == PLACE_MAIN || table_can_catch_up(&table->life)))
		raise_superseded();
	process_identify(source, NULL);
	stream->upstream = upstream_create(source);
	process_commit();
}

static void
run_errand(void *arg)
{
	Stream *stream = arg;
	PollNotes notes = {0};
	Errand errand;

	shared_read_job(&errand, sizeof(errand));
	notes.is_changing = errand.is_changing;
	claim(stream, errand.table_id);
	upstream_connect(stream->upstream);
	if (stream->upstream->fingerprint != shared_read(stream->source_id).report.fingerprint)
		raise_superseded();
	stream_begin_unmarked(stream);
	stream->registry = registry_load(stream->upstream);
	process_commit();
	poll_visit(stream, (Visit){errand.table_id, errand.kind, &notes, .is_errand = true});
}

/*
 * Stores the error with the table.  The source would not show it, since the stream worker's own
 * connection may be fine.
 */
static void
record_failure(Stream *stream, const ErrorData *error)
{
	Errand errand;

	shared_read_job(&errand, sizeof(errand));
	process_log(error);
	if (stream->upstream == NULL)
		return;
	process_begin(stream->source_id);
	table_back_off(table_load(errand.table_id), (LogPoint){0});
	table_set_error(errand.table_id, error);
	process_commit();
}

void
mysql_cdc_poll_main(Datum argument)
{
	static Stream stream;
	ErrorData *error = NULL;

	stream.source_id = process_start(argument);
	stream.slot = shared_attach_alter_worker(stream.source_id);
	if (stream.slot != NULL)
		error = process_try(run_errand, &stream);
	blame_table(NULL);
	if (error != NULL && error->sqlerrcode != ERRCODE_SUPERSEDED)
		record_failure(&stream, error);
	if (stream.upstream == NULL)
		process_sleep(RESTART_DELAY_MS);
	proc_exit(0);
}
