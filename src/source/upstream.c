/*
 * upstream.c
 *		A source's server, and the questions that we put to it.
 *
 * A source's address can come to lead to another server while the old server lives on, as after a
 * failover by DNS or by a proxy.  The stream worker's connections then stay with a server that no
 * longer gets the writes, and positions in the two servers' logs must never be compared.  So every
 * connection to a source is opened here, and takes a fingerprint of its server.  The stream worker
 * publishes its fingerprint in shared memory.  A process that finds a different fingerprint makes
 * the stream worker start over.  That worker then checks the new server, and finds its position
 * there.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "utils/memutils.h"

#include "catalog/credentials.h"
#include "catalog/poll.h"
#include "catalog/shared.h"
#include "source/echo.h"
#include "source/literals.h"
#include "source/upstream.h"
#include "source/view.h"

/* A probe holds the stream up, so it must give up sooner than other connections do. */
#define PROBE_TIMEOUT_SECONDS "2"

/* The fields of each collation in Upstream.collations. */
typedef enum CollationField
{
	COLLATION_ID,
	COLLATION_NAME,
	COLLATION_CHARSET,
	COLLATION_IS_DEFAULT,
	COLLATION_FIELD_COUNT
} CollationField;

typedef struct Session
{
	Upstream *upstream;
	const char *time_zone;
} Session;

Upstream *
upstream_create(SourceRecord *source)
{
	Upstream *upstream = palloc0(sizeof(Upstream));

	upstream->source = source;
	upstream->dsn = credentials_load(source->server, source->owner);
	upstream->dsn->login_hint =
		credentials_renewal_hint("alter_source", source->name, source->server, source->owns_server);
	upstream->restore_command = source->restore_command;
	upstream->polled = source_is_polled(source->id);
	upstream->context = CurrentMemoryContext;
	return upstream;
}

/*
 * The fingerprint also changes if the server begins to apply replicated changes without logging
 * them, since it must then be checked again.  A fingerprint is never 0.
 */
static uint64
take_fingerprint(const Upstream *upstream, Connection *connection)
{
	const char *text = server_instance(connection);

	if (!upstream->polled && !server_logs_replica_updates(connection))
	{
		const char *applied = server_replica_position(connection);

		text = psprintf("%s %s", text,
						applied != NULL				  ? applied :
						server_is_replica(connection) ? "replica" :
														"");
	}
	return hash_bytes_extended((const unsigned char *) text, (int) strlen(text), 0) | 1;
}

/*
 * Returns the fingerprint of a connection's server.  If the stream worker has a different
 * fingerprint, makes it start over.
 */
static uint64
identify_server(const Upstream *upstream, Connection *connection)
{
	uint64 found = take_fingerprint(upstream, connection);
	uint64 followed = shared_read(upstream->source->id).report.fingerprint;

	if (followed != 0 && followed != found)
		shared_request(upstream->source->id);
	return found;
}

Connection *
upstream_open_connection(const Upstream *upstream)
{
	Connection *connection = connection_open(upstream->dsn);

	if (identify_server(upstream, connection) != upstream->fingerprint)
		ereport(ERROR, errcode(ERRCODE_CONNECTION_FAILURE),
				errmsg("the address of source \"%s\" has come to lead to another server",
					   upstream->source->name),
				errhint("The source's worker starts over there. Try again."));
	return connection;
}

/*
 * A worker may reconnect any number of times, so each new connection has a context of its own.  The
 * new context is a child of the caller's until the connection is open, so that an error frees it
 * too.
 */
void
upstream_reconnect(Upstream *upstream)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "connection", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);

	connection_close(upstream->connection);
	upstream->connection = upstream_open_connection(upstream);
	MemoryContextSwitchTo(caller);
	MemoryContextSetParent(context, upstream->context);
	if (upstream->reconnection_context != NULL)
		MemoryContextDelete(upstream->reconnection_context);
	upstream->reconnection_context = context;
}

bool
upstream_probe_address(const Upstream *upstream, ReplicaState *replica)
{
	Dsn hasty = *upstream->dsn;
	ConnectFailure failure;
	Connection *connection;

	dsn_set_option(&hasty, "connect_timeout", PROBE_TIMEOUT_SECONDS);
	connection = connection_try_open(&hasty, &failure);
	identify_server(upstream, connection != NULL ? connection : upstream->connection);
	*replica = server_replica_state(connection != NULL ? connection : upstream->connection);
	if (connection != NULL)
		connection_close(connection);
	return connection != NULL;
}

void
upstream_connect(Upstream *upstream)
{
	MemoryContext caller = MemoryContextSwitchTo(upstream->context);

	upstream->connection = connection_open(upstream->dsn);
	upstream->server = server_describe(upstream->connection);
	upstream->fingerprint = identify_server(upstream, upstream->connection);

	/* Polling sees what a cascade has done as it sees any other change. */
	upstream->server->logs_cascades =
		upstream->polled || (upstream->server->logs_cascades && !upstream->source->omits_cascades);
	upstream->online = true;
	echo_note_server(upstream);
	MemoryContextSwitchTo(caller);
}

bool
upstream_has_log(const Upstream *upstream)
{
	return !upstream->polled;
}

LogPoint
upstream_log_end(const Upstream *upstream)
{
	return upstream->polled ? (LogPoint){0} : server_log_end(upstream->connection, NULL);
}

bool
upstream_mends_by_key(const Upstream *upstream)
{
	return !upstream->polled;
}

const char *
upstream_normal_name(const Upstream *upstream, const char *name)
{
	return upstream->server->lower_case_table_names != 0 ? schema_fold_name(name) : name;
}

char *
quote_mysql_table(const char *database, const char *name)
{
	return psprintf("%s.%s", quote_mysql_name(database), quote_mysql_name(name));
}

/*
 * Waits for DDL on the table to commit, since MySQL 8 sends DDL to replicas before that.  SHOW
 * waits for the commit, while information_schema does not.  If `name` is NULL, waits for DDL on the
 * database.
 */
static void
await_ddl(Upstream *upstream, const char *database, const char *name)
{
	if (!flavor_has(upstream->server->flavor, TRAIT_DATA_DICTIONARY))
		return;
	connection_try_query(upstream->connection,
						 name ?
							 psprintf("SHOW CREATE TABLE %s", quote_mysql_table(database, name)) :
							 psprintf("SHOW CREATE DATABASE %s", quote_mysql_name(database)));
}

List *
upstream_list_tables(Upstream *upstream, const char *database, const char *name)
{
	QueryResult *result;
	List *tables = NIL;

	if (name != NULL)
		await_ddl(upstream, database, name);
	result = connection_query(
		upstream->connection,
		psprintf(
			"SELECT table_name, engine, table_rows, table_schema FROM information_schema.tables"
			" WHERE table_schema = %s AND table_type IN ('BASE TABLE', 'SYSTEM VERSIONED'%s)%s%s"
			" ORDER BY BINARY table_name <> BINARY LOWER(table_name), BINARY table_name",
			quote_mysql_string(database), name && upstream->polled ? ", 'VIEW'" : "",
			name ? " AND table_name = " : "", name ? quote_mysql_string(name) : ""));
	for (int i = 0; i < result->row_count; i++)
	{
		char **values = result->rows[i].values;
		ListedTable *table = palloc(sizeof(ListedTable));

		/* Some servers compare these columns without regard to case. */
		table->name = upstream_normal_name(upstream, values[0]);
		if (strcmp(upstream_normal_name(upstream, values[3]), database) != 0 ||
			(name != NULL && strcmp(table->name, name) != 0) || echo_is_position_table(table->name))
			continue;
		table->engine = values[1];
		table->rows_estimated = values[2] ? strtoi64(values[2], NULL, 10) : 0;
		tables = lappend(tables, table);
	}
	return tables;
}

bool
upstream_denies_table(Upstream *upstream, const char *database, const char *name)
{
	Connection *connection = upstream->connection;
	char *sql = psprintf("SELECT 1 FROM %s LIMIT 0", quote_mysql_table(database, name));

	return connection_try_query(connection, sql) == NULL &&
		   (connection_error_number(connection) == MYSQL_ERROR_TABLE_DENIED ||
			connection_error_number(connection) == MYSQL_ERROR_DATABASE_DENIED);
}

bool
upstream_may_have_table(Upstream *upstream, const char *database, const char *name)
{
	return upstream_list_tables(upstream, upstream_normal_name(upstream, database),
								upstream_normal_name(upstream, name)) != NIL ||
		   upstream_denies_table(upstream, database, name);
}

bool
upstream_table_refers_to(Upstream *upstream, const char *database, const char *name,
						 const TableName *parent)
{
	return connection_query_value(
			   upstream->connection,
			   psprintf("SELECT 1 FROM information_schema.key_column_usage"
						" WHERE table_schema = %s AND table_name = %s"
						" AND referenced_table_schema = %s AND referenced_table_name = %s",
						quote_mysql_string(database), quote_mysql_string(name),
						quote_mysql_string(parent->database), quote_mysql_string(parent->name))) !=
		   NULL;
}

static List *
all_collations(Upstream *upstream)
{
	MemoryContext caller;
	QueryResult *result;

	if (upstream->collations != NIL)
		return upstream->collations;
	caller = MemoryContextSwitchTo(upstream->context);

	/* Since 10.10, MariaDB has collations that serve several character sets. */
	result = connection_query(upstream->connection,
							  flavor_has(upstream->server->flavor, TRAIT_SHARED_COLLATIONS) ?
								  "SELECT id, full_collation_name, character_set_name, is_default"
								  " FROM information_schema.collation_character_set_applicability" :
								  "SELECT id, collation_name, character_set_name, is_default"
								  " FROM information_schema.collations");
	for (int i = 0; i < result->row_count; i++)
		for (int field = 0; field < COLLATION_FIELD_COUNT; field++)
			upstream->collations = lappend(upstream->collations, result_value(result, i, field));
	MemoryContextSwitchTo(caller);
	return upstream->collations;
}

static const char *
find_collation(Upstream *upstream, CollationField by, const char *value, CollationField wanted)
{
	List *fields = all_collations(upstream);

	for (int i = 0; i < list_length(fields); i += COLLATION_FIELD_COUNT)
		if (strcmp(list_nth(fields, i + (int) by), value) == 0 &&
			(by != COLLATION_CHARSET ||
			 strcmp(list_nth(fields, i + COLLATION_IS_DEFAULT), "Yes") == 0))
			return list_nth(fields, i + (int) wanted);
	return NULL;
}

void
upstream_remember(Upstream *upstream)
{
	const ServerInfo *known = source_recall_server(upstream->source->id, NULL);
	const ServerInfo *server = upstream->server;

	if (known == NULL || known->flavor.version != server->flavor.version ||
		known->server_id != server->server_id || strcmp(known->identity, server->identity) != 0 ||
		known->has_gtids != server->has_gtids || known->logs_cascades != server->logs_cascades)
		source_remember_server(upstream->source->id, server, all_collations(upstream));
}

void
upstream_recall(Upstream *upstream)
{
	MemoryContext caller = MemoryContextSwitchTo(upstream->context);

	upstream->connection = connection_unavailable(upstream->dsn);
	upstream->server = source_recall_server(upstream->source->id, &upstream->collations);
	upstream->fingerprint = 0;
	upstream->online = false;
	MemoryContextSwitchTo(caller);
}

bool
upstream_has_place(Upstream *upstream, const SourcePosition *position)
{
	return upstream->online && server_bytes_after(upstream->connection, position->file_name,
												  position->point.offset) >= 0;
}

const char *
upstream_collation_name(Upstream *upstream, int id)
{
	return find_collation(upstream, COLLATION_ID, psprintf("%d", id), COLLATION_NAME);
}

char *
upstream_database_collation(Upstream *upstream, const char *database)
{
	await_ddl(upstream, database, NULL);
	return connection_query_value(
		upstream->connection, psprintf("SELECT default_collation_name"
									   " FROM information_schema.schemata WHERE schema_name = %s",
									   quote_mysql_string(database)));
}

char *
upstream_convert_time(Upstream *upstream, const char *time, const char *from, const char *to)
{
	return connection_query_value(
		upstream->connection, psprintf("SELECT CONVERT_TZ(%s, %s, %s)", quote_mysql_string(time),
									   quote_mysql_string(from), quote_mysql_string(to)));
}

static const char *
session_database_collation(void *arg, const char *database)
{
	Upstream *upstream = ((Session *) arg)->upstream;

	return source_database_collation(upstream->source->id,
									 upstream_normal_name(upstream, database));
}

static const char *
session_default_collation(void *arg, const char *charset)
{
	Upstream *upstream = ((Session *) arg)->upstream;
	const char *collation = find_collation(upstream, COLLATION_CHARSET, charset, COLLATION_NAME);

	if (collation == NULL && strcmp(charset, "utf8mb3") == 0)
		return "utf8mb3_general_ci"; /* older servers call it utf8 */
	return collation;
}

static const char *
session_to_utc(void *arg, const char *local_datetime)
{
	Session *session = arg;

	if (session->time_zone == NULL)
		return NULL;
	if (strcmp(session->time_zone, "+00:00") == 0)
		return local_datetime;
	return upstream_convert_time(session->upstream, local_datetime, session->time_zone, "+00:00");
}

StatementContext *
upstream_statement_context(Upstream *upstream, const QueryEvent *query)
{
	StatementContext *context = palloc(sizeof(StatementContext));
	Session *session = palloc(sizeof(Session));

	*session = (Session){upstream, query->time_zone};
	*context = (StatementContext){
		.flavor = upstream->server->flavor,
		.sql_mode = query->sql_mode,
		.explicit_defaults_for_timestamp = query->explicit_defaults_for_timestamp >= 0 ?
											   query->explicit_defaults_for_timestamp :
											   upstream->server->explicit_defaults_for_timestamp,
		.folds_table_names = upstream->server->lower_case_table_names != 0,
		.database = query->database,
		.client_charset = "utf8mb4",
		.arg = session,
		.database_collation = session_database_collation,
		.default_collation = session_default_collation,
		.to_utc = session_to_utc,
	};
	if (query->client_collation != 0)
		context->client_charset = find_collation(
			upstream, COLLATION_ID, psprintf("%d", query->client_collation), COLLATION_CHARSET);
	if (context->client_charset == NULL)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("a statement was logged with the unknown collation %d",
					   query->client_collation));
	if (query->connection_collation != 0)
		context->connection_charset = find_collation(
			upstream, COLLATION_ID, psprintf("%d", query->connection_collation), COLLATION_CHARSET);
	if (query->utf8mb4_collation != 0)
		context->utf8mb4_collation = upstream_collation_name(upstream, query->utf8mb4_collation);
	return context;
}

/*
 * RENAME TABLE also accepts views and sequences, whose definitions the account may not be allowed
 * to read.
 */
static bool
is_view_or_sequence(Upstream *upstream, const char *database, const char *name)
{
	await_ddl(upstream, database, name);
	return connection_query_value(
			   upstream->connection,
			   psprintf("SELECT 1 FROM information_schema.tables WHERE table_schema = %s"
						" AND table_name = %s AND table_type IN ('VIEW', 'SEQUENCE')",
						quote_mysql_string(database), quote_mysql_string(name))) != NULL &&
		   upstream_list_tables(upstream, database, name) == NIL;
}

SchemaTable *
upstream_describe_again(Upstream *upstream, const char *database, const char *name,
						const SchemaTable *known)
{
	Connection *connection = upstream->connection;
	QueryEvent session = {
		.database = database, .time_zone = "+00:00", .explicit_defaults_for_timestamp = 1};
	QueryResult *result;
	const char *problem = "It is not an ordinary table.";
	StatementContext *context;
	Statement *statement;
	SchemaTable *table = NULL;

	if (is_view_or_sequence(upstream, database, name))
		return NULL;
	result = upstream->polled ? view_show_as_table(connection, database, name) : NULL;
	if (result == NULL)
		result = connection_try_query(
			connection, psprintf("SHOW CREATE TABLE %s", quote_mysql_table(database, name)));
	if (result == NULL && (connection_error_number(connection) == MYSQL_ERROR_NO_TABLE ||
						   connection_error_number(connection) == MYSQL_ERROR_NO_DATABASE))
		return NULL;
	if (result == NULL && connection_error_number(connection) == MYSQL_ERROR_TABLE_DENIED)
		ereport(
			ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			errmsg("MySQL does not show the definition of table %s.%s", database, name),
			errdetail("%s", connection_error_detail(connection)),
			errhint(
				"GRANT SELECT ON %s to the MySQL account. A grant on single columns is not enough; hide columns with exclude_columns.",
				quote_mysql_table(database, name)));
	if (result == NULL)
		connection_raise(connection);
	if (result->column_count != 2)
		return NULL; /* a view */

	context = upstream_statement_context(upstream, &session);
	context->shown = true;
	statement = statement_parse(result->rows[0].values[1], result->rows[0].lengths[1], context);
	if (statement->kind == STATEMENT_CREATE_TABLE)
		table = statement_create_table(statement, NULL, &problem);
	if (table == NULL)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("could not understand the definition of MySQL table %s.%s", database, name),
				errdetail("%s", problem));
	table->database = pstrdup(database);
	table->name = pstrdup(name);
	literals_correct(upstream, table, known);
	return table;
}

SchemaTable *
upstream_describe(Upstream *upstream, const char *database, const char *name)
{
	return upstream_describe_again(upstream, database, name, NULL);
}

bool
upstream_texts_are_equal(Upstream *upstream, const SchemaColumn *column, const char *a,
						 const char *b)
{
	const char *charset = quote_mysql_name(column->charset);
	const char *answer = connection_query_value(
		upstream->connection,
		psprintf("SELECT CONVERT(%s USING %s) COLLATE %s = CONVERT(%s USING %s)",
				 quote_mysql_string(a), charset, quote_mysql_name(column->collation),
				 quote_mysql_string(b), charset));

	return answer != NULL && strcmp(answer, "1") == 0;
}
