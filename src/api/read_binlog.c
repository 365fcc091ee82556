/*
 * read_binlog.c
 *		The SQL function that gives a piece of a binary log as events.
 */
#include "postgres.h"

#include "catalog/pg_authid.h"
#include "funcapi.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "api/arguments.h"
#include "base/compat.h"
#include "inspect/inspect.h"

PG_FUNCTION_INFO_V1(mysql_cdc_read_binlog);

enum
{
	ARGUMENT_SOURCE,
	ARGUMENT_FILE,
	ARGUMENT_START_POSITION,
	ARGUMENT_STOP_FILE,
	ARGUMENT_STOP_POSITION,
	ARGUMENT_DEFINITIONS
};

/* The number of the column thread_id in the view mysql_cdc.changes, counted from 0. */
#define THREAD_ID_COLUMN 15

typedef struct Output
{
	ReturnSetInfo *result;
	const char *source;
	int64 count;
	EventCounter counter;
} Output;

static Datum
text_or_null(const char *text)
{
	return text ? CStringGetTextDatum(pg_any_to_server(text, (int) strlen(text), PG_UTF8)) : 0;
}

static void
put_event(void *arg, const InspectedTable *table, const FeedEvent *event)
{
	Output *output = arg;
	Datum values[] = {
		Int64GetDatum(++output->count),
		text_or_null(output->source),
		text_or_null(table->name.database),
		text_or_null(table->name.name),
		text_or_null(feed_operation_names[event->operation]),
		event->key,
		event->value,
		event->old_value,
		TimestampTzGetDatum(event->place->commit_time),
		text_or_null(event->place->gtid),
		text_or_null(event->place->file),
		Int64GetDatum((int64) event->place->position),
		table->temporal_fields,
		event->json_nulls,
		Int64GetDatum(event->place->server_id),
		Int64GetDatum(event->place->thread_id),
		Int64GetDatum(event_counter_next(&output->counter, event->place)),
		table->description,
	};
	bool nulls[lengthof(values)];

	for (size_t i = 0; i < lengthof(values); i++)
		nulls[i] = values[i] == 0 && !TupleDescAttr(output->result->setDesc, i)->attbyval;
	nulls[THREAD_ID_COLUMN] = event->place->thread_id == 0;
	tuplestore_putvalues(output->result->setResult, output->result->setDesc, values, nulls);
}

static uint64
argument_offset(FunctionCallInfo fcinfo, int number, uint64 otherwise)
{
	if (PG_ARGISNULL(number))
		return otherwise;
	if (PG_GETARG_INT64(number) < LOG_FIRST_OFFSET)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a position must be at least %d", LOG_FIRST_OFFSET));
	return PG_GETARG_INT64(number);
}

static void
aim_at_file(FunctionCallInfo fcinfo, Inspection *inspection)
{
	if (!has_privs_of_role(GetUserId(), ROLE_PG_READ_SERVER_FILES))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("must have privileges of pg_read_server_files to read a binary log file"));
	if (!PG_ARGISNULL(ARGUMENT_STOP_FILE))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("stop_file needs a source"),
				errhint("Call read_binlog() once for each file."));
	inspection->file = argument_required(fcinfo, ARGUMENT_FILE, "file");
	inspection->stop.offset = argument_offset(fcinfo, ARGUMENT_STOP_POSITION, 0);
}

static void
aim_at_source(FunctionCallInfo fcinfo, Inspection *inspection)
{
	SourceRecord *source = argument_source(fcinfo);
	const char *stop_file = argument_text(fcinfo, ARGUMENT_STOP_FILE);
	Connection *connection;

	source_check_owner(source);
	inspection->upstream = source_connect(source);
	connection = inspection->upstream->connection;
	inspection->file = argument_text(fcinfo, ARGUMENT_FILE);
	if (inspection->file == NULL)
		inspection->file = connection_query_value(connection, "SHOW BINARY LOGS");
	inspection->stop = server_log_end(connection, NULL);
	if (server_bytes_after(connection, inspection->file, inspection->start) < 0)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_FILE),
				errmsg("source \"%s\" has no position " UINT64_FORMAT " in a file \"%s\"",
					   source->name, inspection->start, inspection->file),
				errhint("SHOW BINARY LOGS in MySQL lists its files."));

	if (stop_file != NULL || !PG_ARGISNULL(ARGUMENT_STOP_POSITION))
	{
		LogPoint stop =
			point_in_file(stop_file ? stop_file : inspection->file,
						  argument_offset(fcinfo, ARGUMENT_STOP_POSITION, PG_INT64_MAX));

		if (point_compare(stop, inspection->stop) < 0)
			inspection->stop = stop;
	}
}

Datum
mysql_cdc_read_binlog(PG_FUNCTION_ARGS)
{
	Output output = {(ReturnSetInfo *) fcinfo->resultinfo};
	Inspection inspection = {
		.start = argument_offset(fcinfo, ARGUMENT_START_POSITION, LOG_FIRST_OFFSET),
		.take = put_event,
		.arg = &output,
	};

	if (GetDatabaseEncoding() != PG_UTF8)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("a binary log can only be read in a database with ENCODING 'UTF8'"));
	if (!PG_ARGISNULL(ARGUMENT_DEFINITIONS))
		inspection.definitions = list_difference_ptr(
			text_array_to_list(PG_GETARG_DATUM(ARGUMENT_DEFINITIONS)), list_make1(NULL));
	if (PG_ARGISNULL(ARGUMENT_SOURCE))
		aim_at_file(fcinfo, &inspection);
	else
	{
		aim_at_source(fcinfo, &inspection);
		output.source = inspection.upstream->source->name;
	}
	begin_materialized_result(fcinfo);
	inspect_log(&inspection);
	PG_RETURN_VOID();
}
