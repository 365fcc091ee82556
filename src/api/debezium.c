/*
 * debezium.c
 *		The SQL functions that give an event as Debezium and Kafka Connect's JSON converter would.
 *
 * A message is written as text, with its members in the converter's order and no spaces.  Kafka
 * partitions and compacts a topic by the bytes of a key, so a key is returned as just that text.
 *
 * A field that an event lacks is left out of its schema too.  That happens to one that was hidden
 * after the event was written.
 */
#include "postgres.h"

#include "access/xact.h"
#include "executor/executor.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/json.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "base/compat.h"
#include "feed/connect_types.h"

#define CONNECTOR_VERSION "3.6.0-mysql_cdc"

#define REQUIRED(type, name) "{\"type\":\"" type "\",\"optional\":false,\"field\":\"" name "\"}"
#define OPTIONAL(type, name) "{\"type\":\"" type "\",\"optional\":true,\"field\":\"" name "\"}"
#define STRUCT "{\"type\":\"struct\",\"fields\":["
#define NAMED(optional, name) "],\"optional\":" optional ",\"name\":\"" name "\",\"version\":1"

/* clang-format off */
static const char source_schema[] =
	STRUCT
	REQUIRED("string", "version") ","
	REQUIRED("string", "connector") ","
	REQUIRED("string", "name") ","
	REQUIRED("int64", "ts_ms") ","
	"{\"type\":\"string\",\"optional\":true,\"name\":\"io.debezium.data.Enum\",\"version\":1,"
	"\"parameters\":{\"allowed\":\"true,first,first_in_data_collection,last_in_data_collection,"
	"last,false,incremental\"},\"default\":\"false\",\"field\":\"snapshot\"},"
	REQUIRED("string", "db") ","
	OPTIONAL("string", "sequence") ","
	OPTIONAL("int64", "ts_us") ","
	OPTIONAL("int64", "ts_ns") ","
	OPTIONAL("string", "table") ","
	REQUIRED("int64", "server_id") ","
	OPTIONAL("string", "gtid") ","
	REQUIRED("string", "file") ","
	REQUIRED("int64", "pos") ","
	REQUIRED("int32", "row") ","
	OPTIONAL("int64", "thread") ","
	OPTIONAL("string", "query")
	NAMED("false", "io.debezium.connector.mysql.Source") ",\"field\":\"source\"}";

static const char envelope_schema_end[] =
	STRUCT
	REQUIRED("string", "id") ","
	REQUIRED("int64", "total_order") ","
	REQUIRED("int64", "data_collection_order")
	NAMED("true", "event.block") ",\"field\":\"transaction\"},"
	REQUIRED("string", "op") ","
	OPTIONAL("int64", "ts_ms") ","
	OPTIONAL("int64", "ts_us") ","
	OPTIONAL("int64", "ts_ns");

static const char ddl_schema_end[] =
	REQUIRED("int64", "ts_ms") ","
	OPTIONAL("string", "databaseName") ","
	OPTIONAL("string", "schemaName") ","
	OPTIONAL("string", "ddl") ","
	"{\"type\":\"array\",\"items\":" STRUCT REQUIRED("string", "type") "," REQUIRED("string", "id")
	NAMED("false", "io.debezium.connector.schema.Change") "},"
	"\"optional\":false,\"field\":\"tableChanges\"}"
	NAMED("false", "io.debezium.connector.mysql.SchemaChangeValue") "}";

static const char ddl_key_schema[] =
	STRUCT REQUIRED("string", "databaseName")
	NAMED("false", "io.debezium.connector.mysql.SchemaChangeKey") "}";
/* clang-format on */

/* A field, with its usual entry in a schema, and its entry if some row lacks the field. */
typedef struct Member
{
	ConnectField field;
	const char *schema;
	const char *optional_schema;
} Member;

/*
 * What we have derived from a description.  It is cached, since consecutive events mostly have the
 * same description.
 */
typedef struct Form
{
	MemoryContext context;
	Jsonb *description;
	List *members;
	List *key;
} Form;

typedef struct Message
{
	StringInfoData out;
	HeapTupleHeader change;
	const char *operation;
	const Form *form;
} Message;

PG_FUNCTION_INFO_V1(mysql_cdc_debezium_message);
PG_FUNCTION_INFO_V1(mysql_cdc_debezium_key);

/* A column of the event that is passed by reference, or NULL. */
static void *
column_pointer(const Message *message, const char *name)
{
	bool isnull;
	Datum value = GetAttributeByName(message->change, name, &isnull);

	return isnull ? NULL : PG_DETOAST_DATUM(value);
}

static const char *
column_text(const Message *message, const char *name, const char *otherwise)
{
	const text *value = column_pointer(message, name);

	return value != NULL ? text_to_cstring(value) : otherwise;
}

static JsonbContainer *
column_object(const Message *message, const char *name)
{
	Jsonb *value = column_pointer(message, name);

	return value != NULL ? &value->root : NULL;
}

static int64
column_int64(const Message *message, const char *name, int64 otherwise)
{
	bool isnull;
	Datum value = GetAttributeByName(message->change, name, &isnull);

	return isnull ? otherwise : DatumGetInt64(value);
}

static char *
schema_of(const ConnectField *field, bool optional)
{
	StringInfoData out;

	initStringInfo(&out);
	connect_write_schema(&out, field, optional);
	return pstrdup(out.data);
}

static List *
members_of(List *fields)
{
	List *members = NIL;
	ListCell *cell;

	foreach(cell, fields)
	{
		Member *member = palloc(sizeof(Member));

		member->field = connect_field(lfirst(cell));
		member->schema = schema_of(&member->field, !member->field.described->not_null);
		member->optional_schema = schema_of(&member->field, true);
		members = lappend(members, member);
	}
	return members;
}

static const Form *
form_of(FmgrInfo *function, Jsonb *description)
{
	Form *form = function->fn_extra;
	MemoryContext caller;
	Description read;

	if (form == NULL)
	{
		form = function->fn_extra = MemoryContextAllocZero(function->fn_mcxt, sizeof(Form));
		form->context = AllocSetContextCreate(function->fn_mcxt, "form", ALLOCSET_DEFAULT_SIZES);
	}
	if (form->description != NULL &&
		datumIsEqual(JsonbPGetDatum(form->description), JsonbPGetDatum(description), false, -1))
		return form;

	form->description = NULL;
	MemoryContextReset(form->context);
	caller = MemoryContextSwitchTo(form->context);
	description = DatumGetJsonbPCopy(JsonbPGetDatum(description));
	read = description_read(description);
	form->members = members_of(read.fields);
	form->key = members_of(read.key);
	form->description = description;
	MemoryContextSwitchTo(caller);
	return form;
}

static bool
is_operation(const Message *message, const char *operation)
{
	return strcmp(message->operation, operation) == 0;
}

static Message
begin_message(FunctionCallInfo fcinfo)
{
	static const Form no_fields;
	Message message = {.change = PG_GETARG_HEAPTUPLEHEADER(0), .form = &no_fields};
	Jsonb *description = column_pointer(&message, "description");

	initStringInfo(&message.out);
	message.operation = column_text(&message, "operation", "");
	if (description != NULL)
		message.form = form_of(fcinfo->flinfo, description);
	else if (!is_operation(&message, "ddl") && !is_operation(&message, "truncate"))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("event " INT64_FORMAT " does not say which types its fields had in MySQL",
					   column_int64(&message, "id", 0)),
				errdetail("It was written by version 1.0 of mysql_cdc."),
				errhint("Consume the events from before the upgrade without connect => true."));
	return message;
}

static void
append_text(Message *message, const char *before, const char *text)
{
	appendStringInfoString(&message->out, before);
	if (text != NULL)
		escape_json(&message->out, text);
	else
		appendStringInfoString(&message->out, "null");
}

/* Ends a struct's schema, but for its closing brace. */
static void
append_struct_name(Message *message, bool optional, const char *suffix)
{
	appendStringInfo(&message->out, "],\"optional\":%s", optional ? "true" : "false");
	append_text(message, ",\"name\":",
				psprintf("%s.%s.%s.%s", column_text(message, "source", "mysql"),
						 column_text(message, "source_database", ""),
						 column_text(message, "source_table", ""), suffix));
}

/*
 * Appends the schemas of the members that row `a` or row `b` has.  A member that only one of them
 * has is made optional.  A row that is NULL is ignored.
 */
static void
append_members(Message *message, List *members, JsonbContainer *a, JsonbContainer *b)
{
	const char *separator = "";
	ListCell *cell;

	appendStringInfoString(&message->out, STRUCT);
	foreach(cell, members)
	{
		const Member *member = lfirst(cell);
		bool in_a = jsonb_member(a, member->field.described->field) != NULL;
		bool in_b = jsonb_member(b, member->field.described->field) != NULL;
		bool is_lacking = (a != NULL && !in_a) || (b != NULL && !in_b);

		if (is_lacking && !in_a && !in_b)
			continue;
		appendStringInfoString(&message->out, separator);
		appendStringInfoString(&message->out,
							   is_lacking ? member->optional_schema : member->schema);
		separator = ",";
	}
}

/* `side` is the column of the event whose entry in json_nulls applies. */
static bool
is_json_null(const Message *message, const char *side, const char *field)
{
	ListCell *cell;

	foreach(cell, jsonb_elements(jsonb_member(column_object(message, "json_nulls"), side)))
		if (strcmp(jsonb_value_text(lfirst(cell)), field) == 0)
			return true;
	return false;
}

static void
append_row(Message *message, List *members, JsonbContainer *row, const char *side)
{
	bool has_json_nulls = column_object(message, "json_nulls") != NULL;
	const char *separator = "";
	ListCell *cell;

	appendStringInfoString(&message->out, row != NULL ? "{" : "null");
	foreach(cell, members)
	{
		const ConnectField *field = &((Member *) lfirst(cell))->field;
		const JsonbValue *value = jsonb_member(row, field->described->field);

		if (value == NULL)
			continue;
		append_text(message, separator, field->described->column);
		appendStringInfoChar(&message->out, ':');
		if (value->type != jbvNull ||
			(has_json_nulls && is_json_null(message, side, field->described->field)))
			connect_write_value(&message->out, field, value, is_operation(message, "snapshot"));
		else
			appendStringInfoString(&message->out, "null");
		separator = ",";
	}
	appendStringInfoString(&message->out, row != NULL ? "}" : "");
}

static void
append_times(Message *message, TimestampTz time)
{
	int64 microseconds = time - SetEpochTimestamp();

	appendStringInfo(&message->out,
					 ",\"ts_ms\":" INT64_FORMAT ",\"ts_us\":" INT64_FORMAT
					 ",\"ts_ns\":" INT64_FORMAT,
					 microseconds / 1000, microseconds, microseconds * 1000);
}

static void
append_source(Message *message)
{
	int64 thread = column_int64(message, "thread_id", -1);

	appendStringInfoString(&message->out, "\"source\":{\"version\":\"" CONNECTOR_VERSION
										  "\",\"connector\":\"mysql\"");
	append_text(message, ",\"name\":", column_text(message, "source", "mysql"));
	append_times(message, column_int64(message, "commit_time", SetEpochTimestamp()));
	append_text(message, ",\"snapshot\":", is_operation(message, "snapshot") ? "true" : "false");
	append_text(message, ",\"db\":", column_text(message, "source_database", ""));
	append_text(message,
				",\"sequence\":null,\"table\":", column_text(message, "source_table", NULL));
	append_text(message, ",\"gtid\":", column_text(message, "gtid", NULL));
	append_text(message, ",\"file\":", column_text(message, "binlog_file", ""));
	appendStringInfo(
		&message->out,
		",\"server_id\":" INT64_FORMAT ",\"pos\":" INT64_FORMAT ",\"row\":" INT64_FORMAT
		",\"thread\":%s,\"query\":null}",
		column_int64(message, "server_id", 0), column_int64(message, "binlog_position", 0),
		column_int64(message, "ordinal", 0), thread >= 0 ? psprintf(INT64_FORMAT, thread) : "null");
}

static void
write_ddl(Message *message)
{
	const JsonbValue *statement = jsonb_member(column_object(message, "value"), "statement");

	appendStringInfo(&message->out, "{\"schema\":" STRUCT "%s,%s,\"payload\":{", source_schema,
					 ddl_schema_end);
	append_source(message);
	appendStringInfo(&message->out, ",\"ts_ms\":" INT64_FORMAT,
					 (GetCurrentStatementStartTimestamp() - SetEpochTimestamp()) / 1000);
	append_text(message, ",\"databaseName\":", column_text(message, "source_database", ""));
	append_text(message, ",\"schemaName\":null,\"ddl\":",
				statement != NULL ? jsonb_value_text(statement) : NULL);
	appendStringInfoString(&message->out, ",\"tableChanges\":[]}}");
}

static void
write_change(Message *message)
{
	StringInfo out = &message->out;
	List *members = message->form->members;
	JsonbContainer *before = column_object(message, "old_value");
	JsonbContainer *after = column_object(message, "value");

	appendStringInfoString(out, "{\"schema\":" STRUCT);
	for (int i = 0; i < 2; i++)
	{
		append_members(message, members, before, after);
		append_struct_name(message, true, "Value");
		appendStringInfo(out, ",\"field\":\"%s\"},", i == 0 ? "before" : "after");
	}
	appendStringInfo(out, "%s,%s", source_schema, envelope_schema_end);
	append_struct_name(message, false, "Envelope");

	appendStringInfoString(out, ",\"version\":2},\"payload\":{\"before\":");
	append_row(message, members, before, "old_value");
	appendStringInfoString(out, ",\"after\":");
	append_row(message, members, after, "value");
	appendStringInfoChar(out, ',');
	append_source(message);
	append_text(message, ",\"transaction\":null,\"op\":",
				is_operation(message, "snapshot") ? "r" :
				is_operation(message, "insert")	  ? "c" :
													pnstrdup(message->operation, 1));
	append_times(message, GetCurrentStatementStartTimestamp());
	appendStringInfoString(out, "}}");
}

Datum
mysql_cdc_debezium_message(PG_FUNCTION_ARGS)
{
	Message message;

	if (PG_GETARG_BOOL(1))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("fields, types and zone cannot be given with connect => true"),
				errdetail("That form has Debezium's own encodings of dates and times."));
	message = begin_message(fcinfo);
	if (is_operation(&message, "ddl"))
		write_ddl(&message);
	else
		write_change(&message);
	return DirectFunctionCall1(jsonb_in, CStringGetDatum(message.out.data));
}

Datum
mysql_cdc_debezium_key(PG_FUNCTION_ARGS)
{
	Message message = {.change = PG_GETARG_HEAPTUPLEHEADER(0)};
	JsonbContainer *key = column_object(&message, "key");

	if (!PG_GETARG_BOOL(1) && key == NULL)
		PG_RETURN_NULL();
	if (!PG_GETARG_BOOL(1))
		return CStringGetTextDatum(JsonbToCString(NULL, key, 0));

	message = begin_message(fcinfo);
	if (is_operation(&message, "ddl"))
	{
		appendStringInfo(&message.out, "{\"schema\":%s,\"payload\":{", ddl_key_schema);
		append_text(&message, "\"databaseName\":", column_text(&message, "source_database", ""));
		appendStringInfoChar(&message.out, '}');
	}
	else if (key == NULL || message.form->key == NIL)
		PG_RETURN_NULL();
	else
	{
		appendStringInfoString(&message.out, "{\"schema\":");
		append_members(&message, message.form->key, key, NULL);
		append_struct_name(&message, false, "Key");
		appendStringInfoString(&message.out, "},\"payload\":");
		append_row(&message, message.form->key, key,
				   is_operation(&message, "delete") ? "old_value" : "value");
	}
	appendStringInfoChar(&message.out, '}');
	return CStringGetTextDatum(message.out.data);
}
