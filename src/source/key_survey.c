/*
 * key_survey.c
 *		Telling which tables of a database lack a usable key.
 *
 * Asking for the definitions of thousands of tables would take too long.  So one query lists the
 * tables and another their unique keys.  That gives an outline of each definition, which is enough
 * for source_key_index() to judge.
 */
#include "postgres.h"

#include "shape/source_key.h"
#include "source/echo.h"
#include "source/key_survey.h"

#define MAX_NAMED_TABLES 20

/* Both lists are in the order of strcmp(). */
#define TABLES_SQL                                                                                 \
	"SELECT table_name, engine FROM information_schema.tables"                                     \
	" WHERE table_schema = %s AND table_type IN ('BASE TABLE', 'SYSTEM VERSIONED')"                \
	" ORDER BY CAST(table_name AS BINARY)"

/* As in a definition, the primary key comes first and hashed keys come last. */
#define KEYS_SQL                                                                                   \
	"SELECT CAST(table_name AS BINARY), MAX(index_name = 'PRIMARY'), MAX(index_type = 'HASH'),"    \
	" MAX(column_name IS NULL), MAX(sub_part IS NOT NULL), MAX(nullable = 'YES')"                  \
	" FROM information_schema.statistics WHERE table_schema = %s AND non_unique = 0"               \
	" GROUP BY CAST(table_name AS BINARY), index_name ORDER BY 1, 2 DESC, 3"

typedef enum KeyField
{
	KEY_TABLE,
	KEY_IS_PRIMARY,
	KEY_IS_HASHED,
	KEY_HAS_EXPRESSION,
	KEY_HAS_PREFIX,
	KEY_IS_NULLABLE
} KeyField;

static bool
key_flag(const QueryResult *keys, int row, KeyField field)
{
	return strcmp(result_value(keys, row, field), "1") == 0;
}

/*
 * Builds the outline.  Each key gets a single part on a made-up column, which has the flaws of all
 * the key's real parts.
 */
static SchemaTable
outline_table(const char *engine, const QueryResult *keys, int first, int count)
{
	SchemaTable table = {.column_count = count, .index_count = count};
	IndexPart *parts = palloc0(count * sizeof(IndexPart));

	table.columns = palloc0(count * sizeof(SchemaColumn));
	table.indexes = palloc0(count * sizeof(SchemaIndex));
	for (int i = 0; i < count; i++)
	{
		int row = first + i;

		table.columns[i].not_null = !key_flag(keys, row, KEY_IS_NULLABLE);
		parts[i].column = key_flag(keys, row, KEY_HAS_EXPRESSION) ? -1 : i;
		parts[i].prefix = key_flag(keys, row, KEY_HAS_PREFIX) ? 1 : 0;
		table.indexes[i] = (SchemaIndex){
			.kind = key_flag(keys, row, KEY_IS_PRIMARY) ? INDEX_PRIMARY : INDEX_UNIQUE,
			.long_hash = key_flag(keys, row, KEY_IS_HASHED) &&
						 !key_flag(keys, row, KEY_IS_PRIMARY) &&
						 pg_strcasecmp(engine, "memory") != 0,
			.part_count = 1,
			.parts = &parts[i],
		};
	}
	return table;
}

static List *
tables_without_usable_key(const QueryResult *tables, const QueryResult *keys)
{
	List *names = NIL;
	int next = 0;

	for (int i = 0; i < tables->row_count; i++)
	{
		char *name = result_value(tables, i, 0);
		SchemaTable outline;
		int first;

		while (next < keys->row_count && strcmp(result_value(keys, next, KEY_TABLE), name) < 0)
			next++;
		first = next;
		while (next < keys->row_count && strcmp(result_value(keys, next, KEY_TABLE), name) == 0)
			next++;
		outline = outline_table(result_value(tables, i, 1), keys, first, next - first);
		if (source_key_index(&outline) == NULL && !echo_is_position_table(name))
			names = lappend(names, name);
	}
	return names;
}

static const char *
describe_tables(List *names)
{
	StringInfoData text;

	if (names == NIL)
		return "Every table has a usable key, and can be read in short snapshots.";
	initStringInfo(&text);
	appendStringInfoString(&text, "These tables lack a usable key: ");
	for (int i = 0; i < Min(list_length(names), MAX_NAMED_TABLES); i++)
		appendStringInfo(&text, "%s%s", i > 0 ? ", " : "", quote_mysql_name(list_nth(names, i)));
	if (list_length(names) > MAX_NAMED_TABLES)
		appendStringInfo(&text, " and %d more", list_length(names) - MAX_NAMED_TABLES);
	appendStringInfoString(
		&text,
		". Each needs one long snapshot whenever it is copied or compared, and DDL on it waits meanwhile. Give the large ones a primary key over whole columns.");
	return text.data;
}

static const char *
survey_database(const Dsn *dsn)
{
	Connection *connection = connection_open(dsn);
	const char *database = quote_mysql_string(dsn->values[DSN_DATABASE]);
	QueryResult *tables;
	QueryResult *keys;
	const char *detail;

	connection_limit_lock_waits(connection, true);
	tables = connection_try_query(connection, psprintf(TABLES_SQL, database));
	keys = tables ? connection_try_query(connection, psprintf(KEYS_SQL, database)) : NULL;
	if (keys != NULL)
		detail = describe_tables(tables_without_usable_key(tables, keys));
	else
		detail = psprintf("The keys could not be listed. %s", connection_error_detail(connection));
	connection_close(connection);
	return detail;
}

Requirement *
key_survey(const Dsn *dsn)
{
	Requirement *requirement = palloc(sizeof(Requirement));

	*requirement = (Requirement){
		.name = "usable_keys",
		.ok = true,
		.detail =
			dsn->values[DSN_DATABASE] != NULL ?
				survey_database(dsn) :
				"A table without a usable key needs one long snapshot. Name a database in the connection string to have such tables listed.",
	};
	return requirement;
}
