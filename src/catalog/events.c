/*
 * events.c
 *		Records for people to read: the event log, and the originals of values that we had to alter.
 */
#include "postgres.h"

#include "catalog/events.h"

#define EVENTS_KEPT 10000
#define MAX_EVENT_TEXT 4000

static void
insert_event(int source_id, const TableRecord *table, const char *event, const char *message,
			 const char *detail)
{
	/* Also prune old events.  SKIP LOCKED keeps two workers from waiting for each other. */
	catalog_query("WITH added AS (INSERT INTO mysql_cdc.event_log (source, source_database,"
				  "  source_table, target, event, message, detail)"
				  "  SELECT name, $2, $3, $4, $5, left($6, $8), left($7, $8)"
				  "  FROM mysql_cdc.source_config WHERE id = $1 RETURNING id)"
				  " DELETE FROM mysql_cdc.event_log WHERE id = ANY (ARRAY("
				  "  SELECT id FROM mysql_cdc.event_log WHERE id <= (SELECT id - $9 FROM added)"
				  "  ORDER BY id LIMIT 100 FOR UPDATE SKIP LOCKED))",
				  param_int(source_id), param_text(table ? table->database : NULL),
				  param_text(table ? table->name : NULL),
				  param_oid(table ? table->target : InvalidOid), param_text(event),
				  param_text(message), param_text(detail), param_int(MAX_EVENT_TEXT),
				  param_int(EVENTS_KEPT));
}

void
event_record(int source_id, const char *event, const char *message)
{
	insert_event(source_id, NULL, event, message, NULL);
}

void
event_record_for(const TableRecord *table, const char *event, const char *message,
				 const char *detail)
{
	insert_event(table->source_id, table, event, message, detail);
}

static void
append_part(StringInfo out, const char *label, const char *part)
{
	if (part != NULL)
		appendStringInfo(out, "%s%s%s", out->len > 0 ? "\n" : "", label, part);
}

/* In these classes of error, Postgres puts the failing row in the detail, and so do we. */
static bool
detail_may_hold_data(const ErrorData *error)
{
	int category = ERRCODE_TO_CATEGORY(error->sqlerrcode);

	return category == ERRCODE_DATA_EXCEPTION ||
		   category == ERRCODE_INTEGRITY_CONSTRAINT_VIOLATION || category == ERRCODE_PLPGSQL_ERROR;
}

char *
error_summary(const ErrorData *error)
{
	StringInfoData out;

	initStringInfo(&out);
	append_part(&out, "", error->message);
	if (!detail_may_hold_data(error))
		append_part(&out, "DETAIL: ", error->detail);

	/* Postgres would suggest CASCADE, for a statement that the user did not write. */
	if (error->sqlerrcode == ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST)
		append_part(&out,
					"HINT: ", "Drop or change what is in the way, then call mysql_cdc.resume().");
	else
		append_part(&out, "HINT: ", error->hint);
	return out.data;
}

/*
 * Removes our own SQL from an error's context, since the user never wrote it and would only be
 * misled.  The server's log still has it.
 *
 * Ours is the outermost "SQL statement", unless a PL/pgSQL function ran that statement.  A "remote
 * SQL command" is postgres_fdw's translation of ours, and is removed too.
 */
static const char *
omit_own_statement(const char *context)
{
	const char *statement = NULL;
	const char *rest;

	for (const char *line = context; line != NULL; line = strchr(line + 1, '\n'))
	{
		const char *text = line + (*line == '\n');

		if (strncmp(text, "SQL statement \"", strlen("SQL statement \"")) == 0)
			statement = line;
		if (strncmp(text, "remote SQL command: ", strlen("remote SQL command: ")) == 0)
		{
			statement = line;
			break;
		}
	}
	if (statement == NULL || strstr(statement, "\"\nPL/pgSQL function ") != NULL)
		return context;
	rest = strstr(statement, "\"\nmysql_cdc ");
	rest = rest != NULL ? rest + strlen(statement == context ? "\"\n" : "\"") : "";
	context = psprintf("%.*s%s", (int) (statement - context), context, rest);
	return context[0] != '\0' ? context : NULL;
}

char *
error_particulars(const ErrorData *error)
{
	StringInfoData out;

	initStringInfo(&out);
	if (detail_may_hold_data(error))
		append_part(&out, "DETAIL: ", error->detail);
	append_part(&out, "CONTEXT: ", omit_own_statement(error->context));
	return out.len > 0 ? out.data : NULL;
}

void
altered_value_record(int table_id, const char *key, const char *column, const char *reason,
					 Bytes original)
{
	catalog_query("INSERT INTO mysql_cdc.altered_value_log"
				  " VALUES ($1, $2, sha256(convert_to($2, 'UTF8')), $3, $4, $5)"
				  " ON CONFLICT (table_id, key_digest, source_column)"
				  " DO UPDATE SET reason = $4, original = $5, at = excluded.at",
				  param_int(table_id), param_text(key), param_text(column), param_text(reason),
				  param_bytes(&original));
}

void
altered_values_forget(int table_id)
{
	catalog_query("DELETE FROM mysql_cdc.altered_value_log WHERE table_id = $1",
				  param_int(table_id));
}

bool
altered_values_exist(int table_id, const char *column)
{
	return catalog_query("SELECT FROM mysql_cdc.altered_value_log WHERE table_id = $1"
						 " AND ($2 IS NULL OR source_column = $2) LIMIT 1",
						 param_int(table_id), param_text(column))
			   .count > 0;
}
