/*
 * destination_worker.c
 *		The worker that writes to MySQL, of which each running destination has one.
 *
 * The position is stored in MySQL, and commits with the rows.  The replication slot only keeps the
 * WAL.  It is advanced a second late, so that if MySQL loses its last commits in a crash, we can
 * send them again.  Like a stream worker, this worker exits at any failure or change of
 * configuration, and the launcher starts it again.
 *
 * A disk snapshot of the cluster has the slot too, and may look just like the original after a
 * crash.  Only one of the two may write to MySQL.  They are told apart by a counter, the "term",
 * which MySQL stores with the position.  The worker raises the term continually, first durably in
 * its own catalog and then in MySQL.  So if a cluster finds a higher term in MySQL than in its
 * catalog, another cluster has been writing, and this one stops.
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "pgstat.h"
#include "storage/ipc.h"
#include "utils/guc.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "catalog/credentials.h"
#include "catalog/shared.h"
#include "destination/decoder.h"
#include "destination/destination.h"
#include "destination/slot.h"
#include "source/echo.h"
#include "worker/failure.h"
#include "worker/process.h"

#define BATCH_MS 500
#define POLL_MS 10
#define CONFIRM_MS 1000

/*
 * How often the term is raised while there are changes to send, and how often while there are none.
 */
#define TERM_MS 1000
#define IDLE_TERM_MS 60000

PGDLLEXPORT void mysql_cdc_destination_main(Datum argument);

typedef struct Progress
{
	XLogRecPtr decoded;	  /* MySQL has every change before this */
	XLogRecPtr delivered; /* the position that MySQL has stored */
} Progress;

typedef struct Worker
{
	int id;
	SourceSlot *slot;
	uint32 requests;
	DestinationRecord *destination;
	List *published;
	Upstream *server;
	Writer *writer;
	WriterPosition position;
	XLogRecPtr copy_end; /* invalid unless a copy has yet to commit */
	bool declared;		 /* the catalog says that it streams */
	Progress progress;
	Progress to_confirm;
	TimestampTz confirmed_at;
	TimestampTz term_began;
	StreamReport report;
} Worker;

static void
check_still_wanted(const Worker *worker)
{
	if (worker->requests != shared_peek(&worker->slot->requests))
		raise_superseded();
}

/*
 * Logical decoding reads the system catalogs as they were at the time of the decoded transaction,
 * while our own transactions need them as they are now.  Both use the same caches, so this function
 * and the next flush the caches at each switch between the two.
 */
static void
begin_in_present(Worker *worker)
{
	InvalidateSystemCaches();
	process_begin(-worker->id);
	check_still_wanted(worker);
}

static void
commit_and_return_to_past(void)
{
	process_commit();
	InvalidateSystemCaches();
}

static void
set_state(Worker *worker, const char *state, const ErrorData *error)
{
	begin_in_present(worker);
	destination_set_state(worker->id, state, error);
	destination_save_progress(worker->id, worker->destination->delivered,
							  worker->report.current_as_of);
	commit_and_return_to_past();
}

static void
load_destination(void *arg)
{
	Worker *worker = arg;
	DestinationRecord *destination;

	worker->requests = shared_peek(&worker->slot->requests);
	process_begin(-worker->id);
	destination = destination_load(worker->id);
	if (destination == NULL || !destination->running)
		raise_superseded();
	published_note_round_trips(worker->id);
	worker->published = published_load_all(worker->id);
	process_commit();
	worker->destination = destination;
	pgstat_report_appname(psprintf("mysql_cdc %s", destination->name));
}

static void
open_server(Worker *worker)
{
	const DestinationRecord *destination = worker->destination;
	Dsn *dsn;

	pgstat_report_activity(STATE_RUNNING, "connecting");
	process_begin(0);
	dsn = credentials_load(destination->server, destination->owner);
	dsn->login_hint =
		credentials_renewal_hint("alter_destination", destination->name, destination->server, true);
	worker->server = destination_check(dsn, destination->owner);
	process_commit();
	worker->writer = writer_open(worker->server, destination->slot, &worker->position);
	if (worker->position.term > destination->term)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("MySQL has been written to by another copy of this cluster"),
			errdetail("This cluster was cloned or restored, or a clone of it has been started."),
			errhint("In a clone, remove the destination.  Otherwise stop the clone, remove the "
					"destination, add it again, and publish its tables anew."));
	if (worker->position.lsn < destination->delivered)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("MySQL lacks transactions that were written to it"),
				errdetail("It is another server, or was restored, or its table %s was changed.",
						  echo_position_table()),
				errhint("Point the destination at the right server with "
						"mysql_cdc.alter_destination(), or remove it and add it again."));
}

static void
start_sending(Worker *worker)
{
	XLogRecPtr confirmed = slot_acquire(worker->destination->slot);
	Sender *sender;

	open_server(worker);
	begin_in_present(worker);
	destination_save_server_identity(worker->id, worker->server->server->identity);
	process_commit();

	/*
	 * Backdate the term so that the first batch begins a new one, while an idle worker writes
	 * nothing yet.
	 */
	worker->term_began = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), -TERM_MS);
	worker->progress = (Progress){Max(confirmed, worker->position.lsn), worker->position.lsn};
	worker->to_confirm = (Progress){confirmed, worker->destination->delivered};
	process_begin(0);
	sender = sender_create(worker->server, worker->writer, worker->published);
	process_commit();

	if (sender_needs_copy(sender, worker->position.copied_up_to))
	{
		pgstat_report_activity(STATE_RUNNING, "copying");
		if (worker->destination->last_error == NULL)
			set_state(worker, "copying", NULL);
		process_begin(0);
		worker->copy_end = sender_copy(sender, worker->position.copied_up_to);
		process_commit();
		worker->position.copied_up_to = ((PublishedRecord *) llast(worker->published))->id;
	}
	process_begin(0);
	decoder_start(sender, echo_server_name(worker->server), worker->progress.decoded);
	commit_and_return_to_past();
	pgstat_report_activity(STATE_RUNNING, "streaming");
}

static void
begin_term(Worker *worker)
{
	worker->position.term = ++worker->destination->term;
	worker->term_began = GetCurrentTimestamp();
	begin_in_present(worker);
	destination_save_term(worker->id, worker->position.term);
	commit_and_return_to_past();
	XLogFlush(XactLastCommitEnd);
}

static bool
term_is_older_than(const Worker *worker, int milliseconds)
{
	return TimestampDifferenceExceeds(worker->term_began, GetCurrentTimestamp(), milliseconds);
}

/*
 * Commits in MySQL while holding the destination's lock, so that nothing commits after a pause has.
 */
static void
commit_batch(Worker *worker, XLogRecPtr reached)
{
	MemoryContext caller = CurrentMemoryContext;

	worker->position.lsn = reached;
	writer_prepare(worker->writer, worker->position);

	/*
	 * Raise the term only after a successful write.  Otherwise a cluster whose writes fail could
	 * get ahead of the cluster that is writing.
	 */
	if (term_is_older_than(worker, TERM_MS))
	{
		begin_term(worker);
		writer_prepare(worker->writer, worker->position);
	}
	StartTransactionCommand();
	source_lock(-worker->id, ShareLock);
	check_still_wanted(worker);
	writer_commit(worker->writer);
	CommitTransactionCommand();
	MemoryContextSwitchTo(caller);
	worker->progress.delivered = reached;
	worker->copy_end = InvalidXLogRecPtr;
}

/*
 * Lets the replication slot release the WAL that MySQL already had at the previous call.  The
 * progress since then is kept in `to_confirm` for the next call.
 */
static void
confirm(Worker *worker)
{
	/*
	 * If the connection still works, MySQL has not crashed since the commits in `to_confirm`, and
	 * so has not lost them.
	 */
	connection_quick_query(worker->server->connection, "DO 0");
	if (worker->to_confirm.delivered != worker->destination->delivered)
	{
		worker->destination->delivered = worker->to_confirm.delivered;
		set_state(worker, "streaming", NULL);
	}
	LogicalConfirmReceivedLocation(worker->to_confirm.decoded);
	worker->to_confirm = worker->progress;
	worker->confirmed_at = GetCurrentTimestamp();
}

static void
report_progress(Worker *worker, bool drained, TimestampTz looked_at)
{
	StreamReport *report = &worker->report;

	report->applied.offset = worker->progress.decoded;
	report->drained = drained;
	report->current_as_of = drained ? looked_at : Max(report->current_as_of, decoder_commit_time());
	shared_lock(true);
	worker->slot->report = *report;
	if (drained)
		worker->slot->failures = 0;
	shared_unlock();
}

static void
take_turn(Worker *worker)
{
	TimestampTz now = GetCurrentTimestamp();
	XLogRecPtr end = GetFlushRecPtr(NULL);
	XLogRecPtr reached = decoder_run(end, BATCH_MS);
	bool has_changes = writer_has_changes(worker->writer) ||
					   worker->copy_end != InvalidXLogRecPtr ||
					   term_is_older_than(worker, IDLE_TERM_MS);

	/*
	 * The changes just decoded may belong to a table that was published after we loaded the
	 * configuration.
	 */
	check_still_wanted(worker);
	if (reached < worker->copy_end)
		return;
	if (has_changes)
		commit_batch(worker, reached);
	worker->progress.decoded = reached;

	/* Report "streaming" only now, since the previous worker may have failed at this very batch. */
	if (!worker->declared && (has_changes || reached >= end))
	{
		set_state(worker, "streaming", NULL);
		worker->declared = true;
	}
	report_progress(worker, reached >= end, now);
	if (worker->declared && TimestampDifferenceExceeds(worker->confirmed_at, now, CONFIRM_MS))
		confirm(worker);
	if (!has_changes && reached >= end)
		process_sleep(POLL_MS);
}

static void
run_destination(void *arg)
{
	MemoryContext context;

	start_sending(arg);
	context = AllocSetContextCreate(CurrentMemoryContext, "turn", ALLOCSET_DEFAULT_SIZES);
	for (;;)
	{
		MemoryContextSwitchTo(context);
		process_serve_interrupts();
		take_turn(arg);
		MemoryContextReset(context);
	}
}

static void
name_destination(void *arg)
{
	const Worker *worker = arg;

	if (worker->destination != NULL)
		errcontext("mysql_cdc destination \"%s\"", worker->destination->name);
}

static bool
will_pass(const Worker *worker, const ErrorData *error)
{
	/* MySQL is often read-only for a while after a cut-over. */
	return failure_decide(error, WRITE_ONE_BY_ONE) == REMEDY_RECONNECT ||
		   (worker->server != NULL &&
			connection_error_number(worker->server->connection) == MYSQL_ERROR_READ_ONLY);
}

/*
 * Whether a published table has become a source's target since the worker started.  If so, the
 * worker has mistaken that source's changes for derived changes (see source/echo.h), and need only
 * start over.
 */
static bool
has_new_target(Worker *worker)
{
	bool found;

	begin_in_present(worker);
	found = published_note_round_trips(worker->id);
	commit_and_return_to_past();
	return found;
}

void
mysql_cdc_destination_main(Datum argument)
{
	static Worker worker;
	static ErrorContextCallback context = {.callback = name_destination, .arg = &worker};
	ErrorData *error;

	worker.id = -process_start(argument);
	worker.slot = shared_attach(-worker.id, true);
	if (worker.slot == NULL)
		proc_exit(0);
	error_context_stack = &context;
	error = process_try(load_destination, &worker);
	if (error != NULL && error->sqlerrcode == ERRCODE_SUPERSEDED)
		shared_give_up(worker.slot, worker.requests);
	if (error == NULL)
		error = process_try(run_destination, &worker);
	if (error->sqlerrcode == ERRCODE_SUPERSEDED ||
		(error->sqlerrcode == ERRCODE_DERIVED_CHANGE && has_new_target(&worker)))
		proc_exit(0);

	process_log(error);
	if (worker.destination != NULL)
		set_state(&worker, will_pass(&worker, error) ? "retrying" : "error", error);
	proc_exit(0);
}
