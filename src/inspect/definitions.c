/*
 * definitions.c
 *		The definitions of tables, as far as one reading of a log knows them.
 *
 * By default, row events carry no column names, signedness or character sets, so read_binlog()
 * needs each table's definition to decode them.  A definition comes from a CREATE TABLE that the
 * user supplied or that was found in the log, and later DDL in the log is applied to it.  If a
 * statement cannot be followed, the table's definition becomes unknown.
 *
 * For an unknown table we ask the server, if there is one.  Its answer already reflects all the DDL
 * in the log, so logged statements must not be applied to it again.  The caller must check any
 * definition against the table map, since it may not be the one that the rows were written under.
 *
 * Decoding a value depends on its character set but not on its collation.  So where a statement
 * does not name a collation, the character set's _bin collation can stand in for the default.
 */
#include "postgres.h"

#include "inspect/collation_ids.h"
#include "inspect/definitions.h"

/* A table or, with an empty name, a database. */
typedef struct Entry
{
	TableName name;
	const SchemaTable *table; /* NULL if it is not known */
	const char *collation;
	bool was_dropped; /* a database that the log has dropped, and not created again */
	bool declared;
	bool is_current; /* read from the server, so it already reflects all logged DDL */
} Entry;

struct Definitions
{
	MemoryContext context;
	const ServerInfo *server;
	Upstream *upstream;
	List *entries;
	const char *server_collation; /* as of the last statement */
};

Definitions *
definitions_create(const ServerInfo *server, Upstream *upstream)
{
	Definitions *definitions = palloc(sizeof(Definitions));

	*definitions = (Definitions){CurrentMemoryContext, server, upstream, NIL, "utf8mb4_bin"};
	return definitions;
}

static bool
names_match(const Definitions *definitions, const char *a, const char *b)
{
	return definitions->server->lower_case_table_names ? schema_names_equal(a, b) :
														 strcmp(a, b) == 0;
}

static Entry *
find_entry(const Definitions *definitions, const char *database, const char *name)
{
	ListCell *cell;

	foreach(cell, definitions->entries)
	{
		Entry *entry = lfirst(cell);

		if (names_match(definitions, entry->name.name, name) &&
			names_match(definitions, entry->name.database, database))
			return entry;
	}
	return NULL;
}

/*
 * Finds or creates the entry for a name.  If the user declared a table of that name without a
 * database, a new entry starts as a copy of that declaration.
 */
static Entry *
entry_for(Definitions *definitions, const char *database, const char *name)
{
	Entry *entry = find_entry(definitions, database, name);
	const Entry *general;
	MemoryContext caller;

	if (entry != NULL)
		return entry;
	general = find_entry(definitions, "", name);
	caller = MemoryContextSwitchTo(definitions->context);
	entry = palloc(sizeof(Entry));
	*entry = general ? *general : (Entry){0};
	entry->name = (TableName){pstrdup(database), pstrdup(name)};
	definitions->entries = lappend(definitions->entries, entry);
	MemoryContextSwitchTo(caller);
	return entry;
}

static Entry *
define(Definitions *definitions, const TableName *name, const SchemaTable *table)
{
	Entry *entry = entry_for(definitions, name->database, name->name);
	MemoryContext caller = MemoryContextSwitchTo(definitions->context);

	*entry = (Entry){entry->name, table ? schema_table_copy(table) : NULL};
	MemoryContextSwitchTo(caller);
	return entry;
}

/*
 * Returns the definition to which logged DDL should be applied.  Returns NULL if the definition is
 * unknown, or was read from the server and so already reflects that DDL.
 */
static const SchemaTable *
followed(Definitions *definitions, const TableName *name)
{
	const Entry *entry = entry_for(definitions, name->database, name->name);

	return entry->is_current ? NULL : entry->table;
}

static const char *
any_collation(void *arg, const char *charset)
{
	return psprintf("%s_bin", charset);
}

static const char *
database_collation(void *arg, const char *database)
{
	Definitions *definitions = arg;
	const char *collation = entry_for(definitions, database, "")->collation;

	if (collation == NULL && definitions->upstream != NULL)
		collation = upstream_database_collation(definitions->upstream, database);
	return collation ? collation : definitions->server_collation;
}

static const char *
unknown_time(void *arg, const char *local_datetime)
{
	return NULL;
}

static Statement *
parse(Definitions *definitions, const QueryEvent *query)
{
	StatementContext *context = palloc(sizeof(StatementContext));
	const char *charset = collation_id_charset(query->client_collation);

	*context = (StatementContext){
		.flavor = definitions->server->flavor,
		.sql_mode = query->sql_mode,
		.explicit_defaults_for_timestamp = query->explicit_defaults_for_timestamp != 0,
		.database = query->database,
		.client_charset = charset ? charset : "utf8mb4",
		.arg = definitions,
		.database_collation = database_collation,
		.default_collation = any_collation,
		.to_utc = unknown_time,
	};
	return statement_parse(query->text, query->length, context);
}

static SchemaTable *
create_table(Definitions *definitions, const Statement *statement, const char **problem)
{
	const SchemaTable *like = statement->like ? followed(definitions, statement->like) : NULL;

	if (statement->kind != STATEMENT_CREATE_TABLE || statement->fills_from_query ||
		(statement->like != NULL && like == NULL))
		return NULL;
	return statement_create_table(statement, like, problem);
}

void
definitions_declare(Definitions *definitions, const char *text)
{
	QueryEvent query = {"", text, strlen(text), .explicit_defaults_for_timestamp = 1};
	const Statement *statement = parse(definitions, &query);
	const char *problem = "It is not a CREATE TABLE with columns of its own.";
	const SchemaTable *table = create_table(definitions, statement, &problem);

	if (table == NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("could not understand the definition \"%s\"", text),
				errdetail("%s", problem));
	define(definitions, &statement->tables[0], table)->declared = true;
}

static void
rename_table(Definitions *definitions, const TableName *from, const TableName *to)
{
	const SchemaTable *table = followed(definitions, from);

	define(definitions, from, NULL);
	define(definitions, to, table);
}

static void
follow_alter(Definitions *definitions, const Statement *statement)
{
	const TableName *name = &statement->tables[0];
	const SchemaTable *table = followed(definitions, name);

	if (table != NULL)
		define(definitions, name, statement_alter_table(statement, table)->table);
	if (statement->new_name != NULL)
		rename_table(definitions, name, statement->new_name);
}

static void
drop_database(Definitions *definitions, const char *database)
{
	ListCell *cell;

	foreach(cell, definitions->entries)
	{
		Entry *entry = lfirst(cell);

		if (names_match(definitions, entry->name.database, database))
			*entry = (Entry){entry->name};
	}
	entry_for(definitions, database, "")->was_dropped = true;
}

static void
follow_database(Definitions *definitions, const Statement *statement)
{
	Entry *entry = entry_for(definitions, statement->database, "");
	const char *collation = statement->collation;

	if (statement->or_replace)
		drop_database(definitions, statement->database);
	if (collation == NULL && statement->creates_database)
		collation = definitions->server_collation;

	/* IF NOT EXISTS is logged even where the database did exist, and then changes nothing. */
	if (collation != NULL && (!statement->if_not_exists || entry->was_dropped))
		entry->collation = MemoryContextStrdup(definitions->context, collation);
	entry->was_dropped = false;
}

Statement *
definitions_follow(Definitions *definitions, const QueryEvent *query)
{
	const char *charset = collation_id_charset(query->server_collation);
	const char *problem;
	Statement *statement;

	if (charset != NULL)
		definitions->server_collation =
			MemoryContextStrdup(definitions->context, any_collation(NULL, charset));
	statement = parse(definitions, query);
	switch (statement->kind)
	{
		case STATEMENT_CREATE_TABLE:
			/* MySQL logs IF NOT EXISTS even where the table did exist. */
			if (!statement->if_not_exists || followed(definitions, statement->tables) == NULL)
				define(definitions, statement->tables,
					   create_table(definitions, statement, &problem));
			break;
		case STATEMENT_ALTER_TABLE:
			follow_alter(definitions, statement);
			break;
		case STATEMENT_RENAME_TABLES:
			for (int i = 0; i < statement->table_count; i += 2)
				rename_table(definitions, &statement->tables[i], &statement->tables[i + 1]);
			break;
		case STATEMENT_DROP_TABLES:
		case STATEMENT_UNKNOWN:
			for (int i = 0; i < statement->table_count; i++)
				define(definitions, &statement->tables[i], NULL);
			break;
		case STATEMENT_DEFINE_DATABASE:
			follow_database(definitions, statement);
			break;
		case STATEMENT_DROP_DATABASE:
			drop_database(definitions, statement->database);
			break;
		default:
			break;
	}
	return statement;
}

const SchemaTable *
definitions_find(Definitions *definitions, const TableName *name, bool *declared)
{
	Entry *entry = entry_for(definitions, name->database, name->name);

	if (entry->table == NULL && !entry->is_current && definitions->upstream != NULL)
		define(definitions, name,
			   upstream_describe(definitions->upstream, name->database, name->name))
			->is_current = true;
	*declared = entry->declared;
	return entry->table;
}
