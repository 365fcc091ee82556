/*
 * inspect.c
 *		The events of a piece of a binary log, with no replication.
 *
 * This file implements read_binlog(), which shows the changes in a local log file or in a server's
 * log.  It uses the same reader as replication (log/reader.c), which groups events into
 * transactions and discards rolled-back work.  Rows are turned into events by the code that makes a
 * table's change feed, and handed to the caller's callback.
 *
 * Rows are decoded by the table's definition if definitions.c has one that fits the table map, and
 * otherwise by what the map itself says (infer.c).  The rows of a prepared XA transaction are held
 * back until its XA COMMIT is read.
 *
 * Unlike replication, there is no Postgres table in which to look up rows, so the events show only
 * what the log holds.  The effects of foreign key cascades are not derived, and columns that a
 * minimal row image omits stay missing.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "catalog/deferred.h"
#include "inspect/definitions.h"
#include "inspect/infer.h"
#include "inspect/inspect.h"
#include "log/reader.h"
#include "relation/names.h"

/*
 * The server gives a table a new id, and so a different table map, whenever it reopens the table.
 * A log can therefore hold any number of distinct maps, and the cache of Decodings is emptied when
 * it reaches this size.
 */
#define MAX_DECODINGS 500

/* What is needed to decode the rows of one TABLE_MAP event.  Cached by the event's bytes. */
typedef struct Decoding
{
	const Inspection *inspection;
	Bytes body;
	TableMap *map;
	RowCodec codec;
	InspectedTable table;
	Feed *feed;
} Decoding;

/* The row events of an XA transaction whose outcome is still to come, as PreparedEvents. */
typedef struct Prepared
{
	MemoryContext context;
	const char *xid;
	List *events;
} Prepared;

typedef struct Walk
{
	const Inspection *inspection;
	const ServerInfo *server;
	MemoryContext context;
	Definitions *definitions;
	MemoryContext decoding_context; /* holds `decodings`; reset when they are forgotten */
	List *decodings;
	List *prepared;
	Prepared *preparing;
	MemoryContext place_context;
	FeedPlace place;
} Walk;

static Bytes
bytes_copy(Bytes bytes)
{
	return (Bytes){memcpy(palloc(bytes.length), bytes.data, bytes.length), bytes.length};
}

static void
forget_decodings(Walk *walk)
{
	walk->decodings = NIL;
	MemoryContextReset(walk->decoding_context);
}

static Datum
jsonb_from_text(const char *json)
{
	return DirectFunctionCall1(jsonb_in, CStringGetDatum(json));
}

static void
codec_init(RowCodec *codec, const SchemaTable *definition, const ServerInfo *server)
{
	*codec = (RowCodec){.column_count = definition->column_count, .converting = -1};
	codec->columns = palloc(definition->column_count * sizeof(ValueCodec));
	for (int i = 0; i < definition->column_count; i++)
		value_codec_init(&codec->columns[i], &definition->columns[i], value_geometry_type(),
						 server->flavor.version);
}

static void
hand_over(void *arg, const FeedEvent *event)
{
	const Decoding *decoding = arg;

	decoding->inspection->take(decoding->inspection->arg, &decoding->table, event);
}

/*
 * Chooses the definition by which to decode a table map's rows, and sets up the codec for it.
 * Returns the table's key, which has no columns if the definition had to be inferred from a map
 * that names no primary key.
 */
static RowKey
choose_definition(Walk *walk, Decoding *decoding)
{
	static const TableOptions no_options;
	const TableName *name = &decoding->table.name;
	bool declared;
	const SchemaTable *definition = definitions_find(walk->definitions, name, &declared);

	if (definition != NULL)
	{
		int row_end_column;
		const char *problem;

		codec_init(&decoding->codec, definition, walk->server);
		problem =
			layout_contradiction(decoding->map, definition, &decoding->codec, &row_end_column);

		/*
		 * If a system-versioned table's row end column is hidden, the definition lacks it, and old
		 * row versions would look like current rows.  Use an inferred definition then, which shows
		 * every logged column.
		 */
		if (problem == NULL && row_end_column < definition->column_count)
			return row_key_choose(definition, &no_options);
		if (problem != NULL && declared)
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("the definition that was given for %s.%s does not fit: %s",
						   name->database, name->name, problem));
	}
	definition = infer_definition(decoding->map);
	codec_init(&decoding->codec, definition, walk->server);
	return definition->index_count > 0 ? row_key_choose(definition, &no_options) : (RowKey){0};
}

static Decoding *
decoding_for(Walk *walk, Bytes body)
{
	MemoryContext caller;
	Decoding *decoding;
	RowKey key;
	List *names = NIL;
	ListCell *cell;

	foreach(cell, walk->decodings)
	{
		decoding = lfirst(cell);
		if (decoding->body.length == body.length &&
			memcmp(decoding->body.data, body.data, body.length) == 0)
			return decoding;
	}
	if (list_length(walk->decodings) >= MAX_DECODINGS)
		forget_decodings(walk);

	caller = MemoryContextSwitchTo(walk->decoding_context);
	decoding = palloc(sizeof(Decoding));
	decoding->inspection = walk->inspection;
	decoding->body = bytes_copy(body);
	decoding->map = table_map_parse((const uint8 *) body.data, body.length, walk->server->flavor);
	decoding->table.name = (TableName){decoding->map->database, decoding->map->name};
	key = choose_definition(walk, decoding);
	for (int i = 0; i < decoding->codec.column_count; i++)
		names = lappend(names, names_column(NULL, decoding->codec.columns[i].column->name, names));
	decoding->feed = feed_create(&decoding->codec, names, key.includes, hand_over, decoding);
	decoding->table.temporal_fields = jsonb_from_text(feed_temporal_fields(decoding->feed));
	decoding->table.description =
		jsonb_from_text(description_write(&decoding->codec, names, NULL, &key));
	walk->decodings = lappend(walk->decodings, decoding);
	MemoryContextSwitchTo(caller);
	return decoding;
}

/* A string of no known character set is shown as bytes unless it is UTF-8. */
static Row *
read_row(Decoding *decoding, RowsEvent *event, const ImageShape *shape, LogValue *values)
{
	Row *row;
	ListCell *cell;

	rows_read_image(&event->images, decoding->map, shape, values);
	row = row_from_log(&decoding->codec, decoding->map, values, NULL);
	foreach(cell, row->altered)
	{
		const AlteredColumn *altered = lfirst(cell);
		const SchemaColumn *column = decoding->codec.columns[altered->column].column;
		char *hex;

		if (column->kind != COLUMN_TEXT || column->charset != NULL)
			continue;
		hex = palloc0(2 * altered->value.length + 1);
		hex_encode(altered->value.original, altered->value.length, hex);
		row->values[altered->column] = CStringGetTextDatum(psprintf("\\x%s", hex));
	}
	return row;
}

static void
complete_update(const Decoding *decoding, Row *new, const Row *old, const LogValue *after)
{
	row_fill_from(new, old, decoding->codec.column_count);
	for (int i = 0; i < decoding->codec.column_count; i++)
	{
		AlteredValue altered = {0};

		if (after[i].state == VALUE_JSON_DIFF && row_has(old, i) && !old->nulls[i])
			new->values[i] = value_apply_json_diff(&decoding->codec.columns[i], old->values[i],
												   &after[i], &altered);
	}
}

static void
emit_rows(Walk *walk, const PreparedEvent *logged)
{
	Decoding *decoding = decoding_for(walk, logged->table_map);
	LogValue *values = palloc(decoding->map->column_count * sizeof(LogValue));
	RowsEvent event;

	rows_event_parse(logged->type, (const uint8 *) logged->body.data, logged->body.length, &event);
	while (!cursor_at_end(&event.images))
	{
		Row *old =
			event.kind != ROWS_INSERT ? read_row(decoding, &event, &event.before, values) : NULL;
		Row *new =
			event.kind != ROWS_DELETE ? read_row(decoding, &event, &event.after, values) : NULL;

		CHECK_FOR_INTERRUPTS();
		if (old != NULL && new != NULL)
			complete_update(decoding, new, old, values);
		feed_emit(decoding->feed,
				  old == NULL ? FEED_INSERT :
				  new == NULL ? FEED_DELETE :
								FEED_UPDATE,
				  &walk->place, new, old);
	}
}

static void
emit_statement(const Walk *walk, TableName name, FeedOperation operation, const char *text)
{
	FeedEvent event = feed_table_event(operation, &walk->place, text);

	walk->inspection->take(walk->inspection->arg, &(InspectedTable){name, jsonb_from_text("{}")},
						   &event);
}

static void
follow_statement(Walk *walk, const SpooledStatement *spooled)
{
	QueryEvent query = statement_unpack(spooled);
	const Statement *statement = definitions_follow(walk->definitions, &query);
	int step = statement->kind == STATEMENT_RENAME_TABLES ? 2 : 1;

	/*
	 * Do not show statements that affect no table.  They include account management statements,
	 * whose text contains password hashes.
	 */
	if (statement->kind == STATEMENT_IRRELEVANT)
		return;
	forget_decodings(walk);
	if (statement->table_count == 0 || statement->kind == STATEMENT_UNKNOWN)
		emit_statement(walk, (TableName){statement->database}, FEED_DDL, statement->text);
	else
		for (int i = 0; i < statement->table_count; i += step)
			emit_statement(walk, statement->tables[i],
						   statement->kind == STATEMENT_TRUNCATE ? FEED_TRUNCATE : FEED_DDL,
						   statement->text);
}

static void
start_prepared(Walk *walk, const char *xid)
{
	MemoryContext caller = MemoryContextSwitchTo(walk->context);
	MemoryContext context = AllocSetContextCreate(walk->context, "prepared", ALLOCSET_SMALL_SIZES);

	walk->preparing = MemoryContextAlloc(context, sizeof(Prepared));
	*walk->preparing = (Prepared){context, MemoryContextStrdup(context, xid)};
	walk->prepared = lcons(walk->preparing, walk->prepared);
	MemoryContextSwitchTo(caller);
}

static void
end_prepared(Walk *walk, const char *xid, bool committed)
{
	ListCell *cell;

	walk->preparing = NULL;
	foreach(cell, walk->prepared)
	{
		Prepared *prepared = lfirst(cell);

		if (strcmp(prepared->xid, xid) != 0)
			continue;
		for (int i = 0; committed && i < list_length(prepared->events); i++)
			emit_rows(walk, list_nth(prepared->events, i));
		walk->prepared = list_delete_cell(walk->prepared, cell);
		MemoryContextDelete(prepared->context);
		return;
	}

	/*
	 * The transaction was prepared before the point where we started reading, so we do not have its
	 * rows.  Report just the commit.
	 */
	if (committed)
		emit_statement(walk, (TableName){0}, FEED_DDL, psprintf("XA COMMIT %s", xid));
}

static void
take_rows(Walk *walk, const SpoolRecord *record)
{
	PreparedEvent event = {
		.table_map = record->layout->body,
		.type = record->event_type,
		.body = {(const char *) record->data, (int) record->length},
	};
	MemoryContext caller;
	PreparedEvent *kept;

	if (walk->preparing == NULL)
	{
		emit_rows(walk, &event);
		return;
	}
	caller = MemoryContextSwitchTo(walk->preparing->context);
	kept = palloc(sizeof(PreparedEvent));
	*kept = (PreparedEvent){0, bytes_copy(event.table_map), event.type, bytes_copy(event.body)};
	walk->preparing->events = lappend(walk->preparing->events, kept);
	MemoryContextSwitchTo(caller);
}

static void
begin_transaction(Walk *walk, const SpooledTransaction *transaction)
{
	const char *file = walk->inspection->file;
	const char *directory_end = last_dir_separator(file);
	MemoryContext caller = MemoryContextSwitchTo(walk->place_context);

	MemoryContextReset(walk->place_context);
	walk->preparing = NULL;
	walk->place = (FeedPlace){
		.commit_time = time_t_to_timestamptz(0) + transaction->commit_time,
		.gtid = transaction->gtid.kind != GTID_NONE ? gtid_format(&transaction->gtid) : NULL,
		.file = directory_end ? directory_end + 1 : file,
		.position = transaction->point.offset,
		.server_id = transaction->server_id,
		.thread_id = transaction->thread_id,
	};
	if (walk->inspection->upstream != NULL)
		walk->place.file = point_file_name(transaction->point, file);
	MemoryContextSwitchTo(caller);
}

/* Returns false at the first transaction that is not wanted. */
static bool
take_record(Walk *walk, const SpoolRecord *record)
{
	const Inspection *inspection = walk->inspection;
	const SpooledTransaction *transaction = (const SpooledTransaction *) record->data;

	switch (record->kind)
	{
		case RECORD_TRANSACTION:
			if (point_is_valid(inspection->stop) &&
				point_compare(transaction->point, inspection->stop) >= 0)
				return false;
			begin_transaction(walk, transaction);
			break;
		case RECORD_ROWS:
			take_rows(walk, record);
			break;
		case RECORD_STATEMENT:
			follow_statement(walk, (const SpooledStatement *) record->data);
			break;
		case RECORD_XA_START:
			start_prepared(walk, (const char *) record->data);
			break;
		case RECORD_XA_COMMIT:
		case RECORD_XA_ROLLBACK:
			end_prepared(walk, (const char *) record->data, record->kind == RECORD_XA_COMMIT);
			break;
		case RECORD_XA_PREPARE:
			break;
	}
	return true;
}

static void
take_spool(Walk *walk, Spool *spool)
{
	MemoryContext context = AllocSetContextCreate(walk->context, "record", ALLOCSET_DEFAULT_SIZES);
	bool wanted = true;

	MemoryContextSwitchTo(context);
	for (int i = 0; wanted && i < spool_piece_count(spool); i++)
	{
		SpoolPiece piece = spool_load_piece(spool, i);
		const SpoolRecord *record;

		while (wanted && (record = spool_next_record(&piece)) != NULL)
		{
			wanted = take_record(walk, record);
			MemoryContextReset(context);
		}
	}
	MemoryContextSwitchTo(walk->context);
	MemoryContextDelete(context);
}

/* The server that wrote a file, as its first event describes it. */
static ServerInfo *
describe_writer(const char *path)
{
	LogInput *input = input_from_file(path, path);
	EventDecoder *decoder = event_decoder_create(input->checksummed);
	ServerInfo *server = palloc0(sizeof(ServerInfo));
	size_t length;
	const uint8 *bytes = input->next(input, &length);
	Event event = {0};

	if (bytes != NULL)
	{
		event_decoder_feed(decoder, bytes, length);
		event_decoder_next(decoder, &event);
	}
	if (event.kind != EVENT_FORMAT)
		report_corruption("The file does not start by describing its format.");
	server->flavor = event.format;
	return server;
}

/*
 * The start offset need not be on an event boundary, because the file is read from its beginning
 * and the reader skips the transactions before that offset.
 */
static Reader *
open_reader(const Inspection *inspection)
{
	SourcePosition start = {.point = {0, Max(inspection->start, LOG_FIRST_OFFSET + 1) - 1}};

	strlcpy(start.file_name, inspection->file, LOG_FILE_NAME_SIZE);
	if (inspection->upstream == NULL)
		return reader_open_input(input_from_file(inspection->file, inspection->file), &start);
	start.point = point_in_file(inspection->file, start.point.offset);
	return reader_open_input(input_from_server(upstream_open_connection(inspection->upstream),
											   inspection->file, LOG_FIRST_OFFSET),
							 &start);
}

void
inspect_log(const Inspection *inspection)
{
	MemoryContext caller = CurrentMemoryContext;
	Walk walk = {inspection};
	Reader *reader;
	ListCell *cell;

	walk.context = AllocSetContextCreate(caller, "inspection", ALLOCSET_DEFAULT_SIZES);
	walk.decoding_context =
		AllocSetContextCreate(walk.context, "decodings", ALLOCSET_DEFAULT_SIZES);
	walk.place_context = AllocSetContextCreate(walk.context, "place", ALLOCSET_SMALL_SIZES);
	MemoryContextSwitchTo(walk.context);
	walk.server =
		inspection->upstream ? inspection->upstream->server : describe_writer(inspection->file);
	walk.definitions = definitions_create(walk.server, inspection->upstream);
	foreach(cell, inspection->definitions)
		definitions_declare(walk.definitions, lfirst(cell));

	reader = open_reader(inspection);
	while (!reader->stopped && (!point_is_valid(inspection->stop) ||
								point_compare(reader->position.point, inspection->stop) < 0))
	{
		reader_gather(reader, NULL, inspection->stop);
		take_spool(&walk, reader->spool);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(walk.context);
}
