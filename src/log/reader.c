/*
 * reader.c
 *		Gathers whole source transactions from the log into a spool.
 *
 * Nothing is applied before its commit has been read.  So a logged ROLLBACK, or ROLLBACK TO
 * SAVEPOINT, only has to cut the spool short.  An XA transaction counts here as two: the first ends
 * at its PREPARE, and follow/dispatch.c stores its rows until the second commits or rolls them
 * back.
 *
 * The transactions of one call of reader_gather() are a "batch", which one Postgres transaction
 * applies.  A batch ends only between source transactions; batch_is_complete() says when.  In
 * particular it ends after a statement such as DDL, since that may change which tables are wanted.
 *
 * The reader keeps two places in the log.  ReaderState.offset moves with every event.
 * Reader.position moves only between transactions, so reading can always resume there.  A
 * transaction that is unfinished when its file ends is cut from the spool: the server crashed while
 * logging it, and rolled it back.
 *
 * Some transactions are "ignored".  The reader passes over them without spooling their changes:
 *
 * - Those that we have had already, as the position's offset or its GTID set shows.
 * - Those that a destination of this database has written to MySQL; see source/echo.h.
 * - MariaDB's START ALTER and ROLLBACK ALTER, which change nothing.
 *
 * Events come from the server, or from an archived file if the server no longer has the position
 * (see archive.c).  The choice is made again at the end of each archived file.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "catalog/shared.h"
#include "log/archive.h"
#include "log/reader.h"
#include "mysql/dump.h"
#include "source/echo.h"

/* Each table of a batch holds a lock until the commit. */
#define MAX_BATCH_TABLES 1000

/*
 * A batch also ends after this much input.  Rows of tables outside the lane take no room in the
 * spool, so a backlog of such rows would otherwise delay our own changes until the spool is full.
 */
#define MAX_BATCH_INPUT_BYTES (8 * SPOOL_BATCH_BYTES)

/*
 * When no input is waiting, a batch waits a little for more: one millisecond for every
 * BYTES_PER_LINGER_MS that it already has, up to MAX_LINGER_MS.  A batch older than
 * MAX_LINGERING_AGE_MS does not wait, since MySQL is then the slower side and can go on sending
 * while we apply.
 */
#define BYTES_PER_LINGER_MS ((size_t) 64 * 1024)
#define MAX_LINGER_MS 5
#define MAX_LINGERING_AGE_MS 40
#define NAP_MICROSECONDS 500

typedef struct Savepoint
{
	char *name;
	SpoolMark mark;
	bool announced;
	int statement_count;
} Savepoint;

/* The source transaction that is being read. */
typedef struct Transaction
{
	bool open;
	bool grouped; /* it has a BEGIN, and so does not end with its first statement */
	bool ignored;
	bool announced;		 /* its RECORD_TRANSACTION is in the spool */
	bool keeps_all_rows; /* which tables will be wanted is not known yet */
	List *statements;	 /* copies of its RECORD_STATEMENTs, for roll_back() */
	SpooledTransaction header;
	SpoolMark start;
	int64 event_count;
	List *savepoints;
} Transaction;

typedef struct ReaderState
{
	MemoryContext context;
	MemoryContext transaction_context;
	Upstream *upstream;
	MemoryContext input_context;
	LogInput *input; /* NULL at the end of an archived file */
	uint32 input_file;
	bool saw_shutdown;
	EventDecoder *decoder;
	LayoutCache *layouts;
	LaneId lane;
	Registry *registry;
	uint64 cascadeless_version; /* see check_cascades_are_logged() */
	uint64 offset;				/* of the next event in the position's file */
	Transaction transaction;
	uint64 batch_number;
	int batch_tables;
	size_t batch_input;
	TimestampTz batch_started;
} ReaderState;

static void
use_input(Reader *reader, LogInput *input)
{
	ReaderState *state = reader->state;

	state->input = input;
	state->input_file = reader->position.point.file;
	state->saw_shutdown = false;
	state->offset = input->offset;
	state->decoder = event_decoder_create(input->checksummed);
}

static void
open_input(Reader *reader)
{
	ReaderState *state = reader->state;
	Upstream *upstream = state->upstream;
	const SourcePosition *position = &reader->position;
	MemoryContext caller = MemoryContextSwitchTo(state->input_context);

	MemoryContextReset(state->input_context);
	if (upstream->restore_command != NULL && !upstream_has_place(upstream, position))
		use_input(reader, archive_open(upstream, position));
	else
		use_input(reader, input_from_server(upstream_open_connection(upstream), position->file_name,
											position->point.offset));
	MemoryContextSwitchTo(caller);
}

static void
open_next_input(Reader *reader)
{
	ReaderState *state = reader->state;

	if (reader->position.point.file == state->input_file)
		reader->position =
			archive_successor(state->upstream, &reader->position, state->saw_shutdown);
	open_input(reader);
}

static Reader *
create_reader(MemoryContext parent, const SourcePosition *start)
{
	MemoryContext context = AllocSetContextCreate(parent, "reader", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	Reader *reader = palloc0(sizeof(Reader));
	ReaderState *state = reader->state = palloc0(sizeof(ReaderState));

	reader->spool = spool_create();
	reader->position = *start;
	reader->position.gtids = start->gtids ? gtid_set_copy(start->gtids) : NULL;
	state->context = context;
	state->transaction_context =
		AllocSetContextCreate(context, "transaction", ALLOCSET_SMALL_SIZES);
	state->layouts = layout_cache_create();
	state->input_context = AllocSetContextCreate(context, "input", ALLOCSET_DEFAULT_SIZES);
	MemoryContextSwitchTo(caller);
	return reader;
}

Reader *
reader_open(Upstream *upstream, LaneId lane, const SourcePosition *start)
{
	Reader *reader = create_reader(upstream->context, start);

	reader->state->lane = lane;
	reader->state->upstream = upstream;
	open_input(reader);
	return reader;
}

Reader *
reader_open_input(LogInput *input, const SourcePosition *start)
{
	Reader *reader = create_reader(CurrentMemoryContext, start);

	reader->state->lane = LANE_MAIN;
	use_input(reader, input);
	return reader;
}

void
reader_close(Reader *reader)
{
	MemoryContextDelete(reader->state->context);
}

bool
reader_has_input(Reader *reader)
{
	LogInput *input = reader->state->input;

	return input == NULL || input->has_more(input, 0);
}

bool
reader_await_input(Reader *reader)
{
	LogInput *input = reader->state->input;

	/* After a long silence, have the caller read anyway: only a read notices a dead link. */
	return input == NULL || input->has_more(input, 2 * DUMP_HEARTBEAT_MS) ||
		   TimestampDifferenceExceeds(reader->state->batch_started, GetCurrentTimestamp(),
									  2 * DUMP_HEARTBEAT_MS);
}

static SpoolRecord *
add_record(Reader *reader, RecordKind kind, const void *data, size_t length)
{
	Transaction *transaction = &reader->state->transaction;
	SpoolRecord *record;

	if (!transaction->announced)
	{
		transaction->announced = true;
		add_record(reader, RECORD_TRANSACTION, &transaction->header, sizeof(SpooledTransaction));
	}
	record = spool_append(reader->spool, kind, length);
	if (data != NULL)
		memcpy(record->data, data, length);
	return record;
}

static void
add_xa_record(Reader *reader, RecordKind kind, const char *xid)
{
	if (!reader->state->transaction.ignored)
		add_record(reader, kind, xid, strlen(xid) + 1);
}

static void
start_xa(Reader *reader, const char *xid)
{
	reader->state->transaction.grouped = true;
	reader->state->transaction.keeps_all_rows = reader->state->lane == LANE_MAIN;
	add_xa_record(reader, RECORD_XA_START, xid);
}

static void
advance_position(Reader *reader)
{
	reader->position.point.offset = Max(reader->position.point.offset, reader->state->offset);
}

static void
begin_transaction(Reader *reader, const Event *event)
{
	ReaderState *state = reader->state;
	Transaction *transaction = &state->transaction;
	const Gtid *gtid = &event->gtid.id;

	if (transaction->open)
		report_corruption("A transaction begins before the last one has ended.");
	*transaction = (Transaction){
		.open = true,
		.grouped = event->gtid.opens_transaction,
		.header = {{reader->position.point.file, state->offset},
				   *gtid,
				   event->timestamp,
				   event->gtid.commit_time ? event->gtid.commit_time :
											 event->timestamp * USECS_PER_SEC,
				   event->server_id},
		.start = spool_mark(reader->spool),
	};

	/* After a failover, transactions that we have may come later in the new server's log. */
	transaction->ignored = state->offset <= reader->position.point.offset ||
						   event->gtid.uncommitted_alter ||
						   (gtid->kind == GTID_MYSQL && reader->position.gtids != NULL &&
							gtid_set_contains(reader->position.gtids, gtid));
	if (event->gtid.xid != NULL && event->gtid.opens_transaction)
		start_xa(reader, event->gtid.xid);
}

/* A server that crashed may have left half a transaction, which it then rolled back. */
static void
abandon_transaction(Reader *reader)
{
	Transaction *transaction = &reader->state->transaction;

	if (transaction->open)
		spool_truncate(reader->spool, transaction->start);
	transaction->open = false;
}

static void
end_transaction(Reader *reader)
{
	Transaction *transaction = &reader->state->transaction;
	LogPoint end = {reader->position.point.file, reader->state->offset};

	if (!transaction->ignored && stop_excludes(&reader->stop, end, transaction->header.commit_time))
	{
		abandon_transaction(reader);
		reader->stopped = true;
		return;
	}
	if (reader->position.gtids != NULL && reader->state->offset > reader->position.point.offset)
		gtid_set_add(reader->position.gtids, &transaction->header.gtid);
	advance_position(reader);
	reader->commit_time = transaction->header.commit_time;
	reader->has_statement |= transaction->statements != NIL;
	reader->stopped = stop_is_reached(&reader->stop, &reader->position);
	reader->transactions += transaction->announced;
	transaction->open = false;
	MemoryContextReset(reader->state->transaction_context);
}

/*
 * MySQL 9.6 logs the cascades of its own sessions, and marks their events.  But when it replicates
 * from an older primary, InnoDB carries out the cascades and nothing is logged.  We check the
 * events of all tables, since with such a server we replicate a child without its parent.
 *
 * If no cascade can reach a replicated table, the omission does no harm.  cascadeless_version then
 * turns this check off until the registry changes.
 */
static void
check_cascades_are_logged(ReaderState *state, const Event *event)
{
	RowsEvent rows;

	if (state->cascadeless_version == state->registry->version)
		return;
	rows_event_parse(event->type, event->body, event->body_length, &rows);
	if (rows.cascades_logged || !rows.foreign_key_checks || rows.kind == ROWS_INSERT)
		return;
	if (registry_has_cascades(state->registry))
		ereport(
			ERROR, errcode(ERRCODE_CASCADES_OMITTED),
			errmsg(
				"MySQL has logged a change without its cascades, as it does for an older primary"));
	state->cascadeless_version = state->registry->version;
}

static void
add_rows(Reader *reader, const Event *event)
{
	ReaderState *state = reader->state;
	Transaction *transaction = &state->transaction;
	TableLayout *layout;
	SpoolRecord *record;

	transaction->event_count++;
	if (transaction->ignored)
		return;
	layout = layout_cache_get(state->layouts, event->table.id);
	if (state->registry != NULL)
	{
		const Table *table =
			layout_table(layout, state->registry, state->lane, transaction->header.point);

		if (state->registry->upstream->server->logs_cascades)
			check_cascades_are_logged(state, event);
		if (table == NULL && state->lane == LANE_MAIN &&
			layout_is_unannounced(layout, state->registry, transaction->header.point))
			reader->has_statement = true;
		else if (!transaction->keeps_all_rows && (table == NULL || table->lane != state->lane))
			return;
	}

	record = add_record(reader, RECORD_ROWS, event->body, event->body_length);
	record->event_type = event->type;
	record->event_number = transaction->event_count;
	record->layout = layout;
	state->batch_tables += layout->last_batch != state->batch_number;
	layout->last_batch = state->batch_number;
}

static void
add_statement(Reader *reader, const Event *event)
{
	const QueryEvent *query = &event->query;
	const char *time_zone = query->time_zone ? query->time_zone : "";
	size_t strings =
		strlen(query->database) + 1 + strlen(time_zone) + 1 + query->length + query->accessed_size;
	SpoolRecord *record =
		add_record(reader, RECORD_STATEMENT, NULL, offsetof(SpooledStatement, strings) + strings);
	SpooledStatement *statement = (SpooledStatement *) record->data;
	Transaction *transaction = &reader->state->transaction;
	size_t size = spool_record_size(record->length);
	char *next = statement->strings;

	statement->query = *query;
	statement->timestamp = event->timestamp;
	statement->grouped = transaction->grouped;
	statement->before = transaction->event_count == 0 && transaction->statements == NIL ?
							reader->position.point :
							(LogPoint){0};
	next = stpcpy(next, query->database) + 1;
	next = stpcpy(next, time_zone) + 1;
	memcpy(next, query->text, query->length);
	if (query->accessed_size > 0)
		memcpy(next + query->length, query->accessed, query->accessed_size);
	transaction->statements = lappend(transaction->statements, memcpy(palloc(size), record, size));

	/* In CREATE TABLE ... SELECT, rows follow for a table that is not in the registry yet. */
	transaction->keeps_all_rows = true;
}

QueryEvent
statement_unpack(const SpooledStatement *statement)
{
	QueryEvent query = statement->query;
	const char *time_zone = statement->strings + strlen(statement->strings) + 1;

	query.database = statement->strings;
	query.time_zone = time_zone[0] ? time_zone : NULL;
	query.text = time_zone + strlen(time_zone) + 1;
	query.accessed = query.accessed ? query.text + query.length : NULL;
	return query;
}

/* The server writes these statements itself, so their spelling is fixed. */
static inline bool
query_is(const QueryEvent *query, const char *text)
{
	return query->length == strlen(text) && memcmp(query->text, text, query->length) == 0;
}

static char *
text_after(const QueryEvent *query, const char *prefix)
{
	size_t length = strlen(prefix);

	if (query->length < length || memcmp(query->text, prefix, length) != 0)
		return NULL;
	return pnstrdup(query->text + length, query->length - length);
}

static char *
unquote_savepoint(char *name)
{
	if (name[0] != '`' && name[0] != '"')
		return name;
	name[strlen(name) - 1] = '\0';
	return name + 1;
}

static void
set_savepoint(Reader *reader, char *name)
{
	Transaction *transaction = &reader->state->transaction;
	Savepoint *savepoint = palloc(sizeof(Savepoint));

	*savepoint = (Savepoint){unquote_savepoint(name), spool_mark(reader->spool),
							 transaction->announced, list_length(transaction->statements)};
	transaction->savepoints = lappend(transaction->savepoints, savepoint);
}

/*
 * Discards the rows since the savepoint, but keeps the statements.  MySQL logged them precisely
 * because it could not undo them.
 */
static void
roll_back(Reader *reader, const Savepoint *savepoint)
{
	Transaction *transaction = &reader->state->transaction;

	spool_truncate(reader->spool, savepoint->mark);
	transaction->announced = savepoint->announced;
	for (int i = savepoint->statement_count; i < list_length(transaction->statements); i++)
	{
		const SpoolRecord *statement = list_nth(transaction->statements, i);

		add_record(reader, RECORD_STATEMENT, statement->data, statement->length);
	}
}

static void
roll_back_to(Reader *reader, char *quoted_name)
{
	Transaction *transaction = &reader->state->transaction;
	const char *name = unquote_savepoint(quoted_name);

	while (transaction->savepoints != NIL)
	{
		const Savepoint *savepoint = llast(transaction->savepoints);

		if (schema_names_equal(savepoint->name, name))
		{
			roll_back(reader, savepoint);
			return;
		}
		transaction->savepoints = list_delete_last(transaction->savepoints);
	}
	report_corruption("A transaction rolls back to a savepoint that it has not set.");
}

/* Returns whether the statement ends the transaction. */
static bool
handle_query(Reader *reader, const Event *event)
{
	Transaction *transaction = &reader->state->transaction;
	const QueryEvent *query = &event->query;
	char *rest;

	transaction->header.thread_id = query->thread_id;
	if (query_is(query, "BEGIN"))
		transaction->grouped = true;
	else if (query_is(query, "COMMIT"))
		return true;
	else if (query_is(query, "ROLLBACK"))
	{
		roll_back(reader, &(Savepoint){.mark = transaction->start});
		return true;
	}
	else if ((rest = text_after(query, "SAVEPOINT ")) != NULL)
		set_savepoint(reader, rest);
	else if ((rest = text_after(query, "ROLLBACK TO ")) != NULL)
		roll_back_to(reader, rest);
	else if ((rest = text_after(query, "XA START ")) != NULL)
		start_xa(reader, rest);
	else if ((rest = text_after(query, "XA COMMIT ")) != NULL)
	{
		add_xa_record(reader, RECORD_XA_COMMIT, rest);
		return true;
	}
	else if ((rest = text_after(query, "XA ROLLBACK ")) != NULL)
	{
		add_xa_record(reader, RECORD_XA_ROLLBACK, rest);
		return true;
	}
	else if (text_after(query, "XA END ") == NULL && !transaction->ignored)
		add_statement(reader, event);
	return !transaction->grouped;
}

/* Returns whether the event ends the transaction. */
static bool
handle_transaction_event(Reader *reader, const Event *event)
{
	if (!reader->state->transaction.open)
		report_corruption("An event of type %d is outside of any transaction.", event->type);
	switch (event->kind)
	{
		case EVENT_TABLE_MAP:
			layout_cache_note(reader->state->layouts, event);
			if (strcmp(event->table.name, echo_position_table()) == 0)
				reader->state->transaction.ignored = true;
			return false;
		case EVENT_ROWS:
			add_rows(reader, event);
			return false;
		case EVENT_QUERY:
			return handle_query(reader, event);
		case EVENT_XA_PREPARE:
			add_xa_record(reader, RECORD_XA_PREPARE, event->xa.xid);
			if (event->xa.one_phase)
				add_xa_record(reader, RECORD_XA_COMMIT, event->xa.xid);
			return true;
		default:
			return true;
	}
}

static void
handle_rotate(Reader *reader, const Event *event)
{
	SourcePosition *position = &reader->position;

	if (strcmp(event->place.file_name, position->file_name) == 0)
		return;

	abandon_transaction(reader);
	strlcpy(position->file_name, event->place.file_name, LOG_FILE_NAME_SIZE);
	position->point = point_in_file(event->place.file_name, event->place.offset);
	position->file_created = 0;
	reader->state->offset = event->place.offset;
}

static void
handle_format(Reader *reader, const Event *event)
{
	SourcePosition *position = &reader->position;

	if (position->file_created != 0 && position->file_created != event->timestamp)
		ereport(ERROR, errcode(ERRCODE_LOG_POSITION_LOST),
				errmsg("binary log file \"%s\" is not the one that was being read",
					   position->file_name));
	position->file_created = event->timestamp;
	reader->saw_format = true;
}

static void
handle_event(Reader *reader, const Event *event)
{
	ReaderState *state = reader->state;

	/* Offsets in the log have 32 bits, and wrap around in a larger file. */
	if (event->end_offset != 0 && event->kind != EVENT_HEARTBEAT && event->kind != EVENT_ROTATE &&
		(event->kind != EVENT_FORMAT || state->offset == LOG_FIRST_OFFSET))
		state->offset += (uint32) (event->end_offset - (uint32) state->offset);

	switch (event->kind)
	{
		case EVENT_ROTATE:
			handle_rotate(reader, event);
			break;
		case EVENT_FORMAT:
			handle_format(reader, event);
			break;
		case EVENT_HEARTBEAT:
			reader->drained = true;
			break;
		case EVENT_GTID:
			begin_transaction(reader, event);
			break;
		case EVENT_INCIDENT:
			ereport(ERROR, errcode(ERRCODE_LOG_POSITION_LOST),
					errmsg("MySQL reports that changes are missing from its binary log"));
			break;
		case EVENT_OTHER:
			state->saw_shutdown = event_is_shutdown(event);
			break;
		default:
			if (handle_transaction_event(reader, event))
				end_transaction(reader);
			return;
	}
	if (!state->transaction.open)
		advance_position(reader);
}

/* Whether to end the batch here.  To be called only between transactions. */
static bool
batch_is_complete(Reader *reader, LogPoint until)
{
	ReaderState *state = reader->state;
	size_t size = spool_size(reader->spool);

	/* A heartbeat with input behind it was sent while we were busy, and says nothing about now. */
	if (reader->drained && state->input->has_more(state->input, 0))
		reader->drained = false;
	if (reader->has_statement || reader->drained || size >= SPOOL_BATCH_BYTES ||
		state->batch_tables >= MAX_BATCH_TABLES || state->batch_input >= MAX_BATCH_INPUT_BYTES ||
		(reader->max_transactions > 0 && reader->transactions >= reader->max_transactions))
		return true;
	if (point_is_valid(until))
		return point_compare(reader->position.point, until) >= 0;
	if (state->input->has_more(state->input, 0))
		return false;
	reader->ran_dry_at = GetCurrentTimestamp();
	if (size < BYTES_PER_LINGER_MS ||
		TimestampDifferenceExceeds(state->batch_started, reader->ran_dry_at, MAX_LINGERING_AGE_MS))
		return true;

	/*
	 * Nap instead of waiting on the socket: waking us for each packet would slow down a server that
	 * is sending a backlog.
	 */
	pg_usleep(NAP_MICROSECONDS);
	return !state->input->has_more(state->input,
								   (int) Min(size / BYTES_PER_LINGER_MS, MAX_LINGER_MS));
}

void
reader_gather(Reader *reader, Registry *registry, LogPoint until)
{
	ReaderState *state = reader->state;
	MemoryContext caller = MemoryContextSwitchTo(state->transaction_context);

	spool_clear(reader->spool);
	layout_cache_trim(state->layouts);
	state->registry = registry;
	state->batch_number++;
	state->batch_tables = 0;
	state->batch_input = 0;
	reader->has_statement = false;
	reader->transactions = 0;
	reader->stopped |= stop_is_reached(&reader->stop, &reader->position);
	if (state->input == NULL && !reader->stopped)
		open_next_input(reader);
	while (!reader->stopped)
	{
		size_t length;
		const uint8 *bytes = state->input->next(state->input, &length);
		Event event;

		CHECK_FOR_INTERRUPTS();
		reader->drained = false;
		if (bytes == NULL)
		{
			abandon_transaction(reader);
			state->input = NULL;
			reader->stopped = state->upstream == NULL;
			break;
		}
		if (state->batch_input == 0)
			state->batch_started = GetCurrentTimestamp();
		state->batch_input += length;
		event_decoder_feed(state->decoder, bytes, length);
		while (event_decoder_next(state->decoder, &event))
			handle_event(reader, &event);
		if (state->transaction.open)
			shared_note_read(length);
		else if (batch_is_complete(reader, until))
			break;
	}
	MemoryContextSwitchTo(caller);
}
