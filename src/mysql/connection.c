/*
 * connection.c
 *		Runs statements on an open connection, and reports what goes wrong.
 *
 * Every blocking call of the client library is made between connection_enter() and
 * connection_leave().  In between, watchdog.c breaks the call if an interrupt arrives or the server
 * is silent for too long.  It does so by shutting the socket down, so the connection is then
 * unusable.
 *
 * A failure is one of two kinds, which callers treat very differently.  A "lost link" means that
 * the session is gone or was killed, and connecting again may help.  A "refusal" is an error for
 * one statement in a session that is still good, and is mapped to the nearest SQLSTATE of Postgres.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "miscadmin.h"

#include "mysql/session.h"
#include "mysql/watchdog.h"

/*
 * We cannot tell a busy server from a hung one, so these limits are generous.  The second applies
 * to the first row of a large result, before which the server may have to sort a whole table.
 */
#define QUERY_PATIENCE_SECONDS (5 * 60)
#define SORT_PATIENCE_SECONDS (6 * 60 * 60)

/* How often we quadruple the sort buffer.  Seven times takes the default of 256 kB to 4 GB. */
#define MAX_SORT_BUFFER_RAISES 7

#define MYSQL_ERROR_SORT_MEMORY 1038
#define MYSQL_ERROR_COLUMN_DENIED 1143
#define MYSQL_ERROR_QUERY_KILLED 1317
#define MYSQL_ERROR_CONNECTION_KILLED 1927
#define MYSQL_ERROR_SESSION_KILLED 3169

void
connection_enter(Connection *connection, int patience_seconds)
{
	pgsocket socket = connection->client ? client_socket(connection->client) : PGINVALID_SOCKET;

	if (socket == PGINVALID_SOCKET)
		ereport(ERROR, (errcode(ERRCODE_CONNECTION_DOES_NOT_EXIST),
						errmsg("the connection to MySQL at %s is closed", connection->address)));
	if (connection->max_patience_seconds > 0)
		patience_seconds = Min(patience_seconds, connection->max_patience_seconds);
	connection->patience_seconds = patience_seconds;
	watchdog_enter(socket, patience_seconds);
}

void
connection_limit_patience(Connection *connection, int seconds)
{
	connection->max_patience_seconds = seconds;
}

void
connection_limit_lock_waits(Connection *connection, bool limited)
{
	connection_query(connection, limited ? "SET SESSION lock_wait_timeout = 1" :
										   "SET SESSION lock_wait_timeout = DEFAULT");
}

void
connection_leave(Connection *connection)
{
	connection->timed_out = watchdog_leave();
	CHECK_FOR_INTERRUPTS();
}

int
connection_error_number(Connection *connection)
{
	return client_error_number(connection->client);
}

char *
connection_error_detail(Connection *connection)
{
	const char *message = client_error_message(connection->client);
	int length = pg_encoding_verifymbstr(GetDatabaseEncoding(), message, strlen(message));

	if (connection->timed_out)
		return psprintf("The server sent nothing for %d s.", connection->patience_seconds);
	if (connection_error_number(connection) == 0)
		return pstrdup("The server ended the transfer.");
	length -= length > 0 && message[length - 1] == '.';
	return psprintf("MySQL error %d: %.*s.", connection_error_number(connection), length, message);
}

/* Whether the latest failure was more than a refusal of the statement. */
static bool
link_is_lost(Connection *connection)
{
	int error = connection_error_number(connection);

	return error == 0 || connection->timed_out ||
		   (error >= CLIENT_ERROR_FIRST && error <= CLIENT_ERROR_LAST) ||
		   error == MYSQL_ERROR_QUERY_KILLED || error == MYSQL_ERROR_CONNECTION_KILLED ||
		   error == MYSQL_ERROR_SESSION_KILLED ||
		   client_socket(connection->client) == PGINVALID_SOCKET ||
		   strncmp(client_error_sqlstate(connection->client), "08", 2) == 0;
}

static int
refusal_sqlstate(int error)
{
	switch (error)
	{
		case MYSQL_ERROR_DATABASE_DENIED:
		case MYSQL_ERROR_LOGIN_DENIED:
		case MYSQL_ERROR_TABLE_DENIED:
		case MYSQL_ERROR_COLUMN_DENIED:
		case MYSQL_ERROR_PRIVILEGE_NEEDED:
			return ERRCODE_INSUFFICIENT_PRIVILEGE;
		case MYSQL_ERROR_NO_DATABASE:
			return ERRCODE_UNDEFINED_SCHEMA;
		case MYSQL_ERROR_NO_TABLE:
			return ERRCODE_UNDEFINED_TABLE;
		case MYSQL_ERROR_LOCK_TIMEOUT:
			return ERRCODE_LOCK_NOT_AVAILABLE;
		case MYSQL_ERROR_DEADLOCK:
			return ERRCODE_T_R_DEADLOCK_DETECTED;
		case MYSQL_ERROR_TABLE_CHANGED:
			return ERRCODE_T_R_SERIALIZATION_FAILURE;
		default:
			return ERRCODE_FDW_ERROR;
	}
}

void
connection_raise(Connection *connection)
{
	int sqlstate = refusal_sqlstate(connection_error_number(connection));

	if (link_is_lost(connection))
		ereport(ERROR,
				(errcode(connection->timed_out ? ERRCODE_LINK_HUNG : ERRCODE_CONNECTION_FAILURE),
				 errmsg("lost the connection to MySQL at %s", connection->address),
				 errdetail("%s", connection_error_detail(connection)), errhidestmt(true)));
	ereport(ERROR, (errcode(sqlstate), errmsg("MySQL at %s refused a request", connection->address),
					errdetail("%s", connection_error_detail(connection)),
					sqlstate == ERRCODE_INSUFFICIENT_PRIVILEGE ?
						errhint("mysql_cdc.check_source() shows what to grant.") :
						0,
					errhidestmt(true)));
}

static bool
execute(Connection *connection, const char *sql, int patience_seconds, int *column_count)
{
	bool ok;

	connection_enter(connection, patience_seconds);
	ok = client_execute(connection->client, sql, column_count);
	connection_leave(connection);
	return ok;
}

static bool
fetch_row(Connection *connection, int patience_seconds, ResultRow *row)
{
	bool ok;

	connection_enter(connection, patience_seconds);
	ok = client_fetch_row(connection->client, row);
	connection_leave(connection);
	return ok;
}

static ResultRow
copy_row(const ResultRow *row, int column_count)
{
	ResultRow copy = {.values = palloc0(sizeof(char *) * column_count),
					  .lengths = palloc(sizeof(unsigned long) * column_count)};

	for (int i = 0; i < column_count; i++)
	{
		copy.lengths[i] = row->lengths[i];
		if (row->values[i] != NULL)
			copy.values[i] = memcpy(palloc0(row->lengths[i] + 1), row->values[i], row->lengths[i]);
	}
	return copy;
}

/*
 * Switches the session to or from the settings of connection_begin_raw_rows().  We switch back only
 * when another kind of query needs it, so that consecutive raw reads cost no extra round trips.
 */
static void
set_raw(Connection *connection, bool raw)
{
	int column_count;

	if (connection->is_raw != raw &&
		!execute(connection,
				 raw ? "SET character_set_results = binary, sql_mode = 'ALLOW_INVALID_DATES',"
					   " lock_wait_timeout = 1" :
					   "SET character_set_results = utf8mb4, sql_mode = ''",
				 QUERY_PATIENCE_SECONDS, &column_count))
		connection_raise(connection);
	connection->is_raw = raw;
}

/* Gives NULL on any failure. */
static QueryResult *
collect(Connection *connection, const char *sql, int patience_seconds)
{
	QueryResult *result = palloc0(sizeof(QueryResult));
	int capacity = 1;
	bool ok;

	set_raw(connection, false);
	ok = execute(connection, sql, patience_seconds, &result->column_count);
	result->rows = palloc(sizeof(ResultRow) * capacity);
	result->column_names = palloc(sizeof(char *) * result->column_count);
	for (int i = 0; ok && i < result->column_count; i++)
		result->column_names[i] = pstrdup(client_column_name(connection->client, i));
	while (ok && result->column_count > 0)
	{
		ResultRow row;

		ok = fetch_row(connection, patience_seconds, &row);
		if (row.values == NULL)
			break;
		if (result->row_count == capacity)
		{
			capacity *= 2;
			result->rows = repalloc(result->rows, sizeof(ResultRow) * capacity);
		}
		result->rows[result->row_count++] = copy_row(&row, result->column_count);
	}
	watchdog_rest();
	return ok ? result : NULL;
}

/* Gives NULL on a refusal, and raises on a lost link. */
static QueryResult *
try_collect(Connection *connection, const char *sql, int patience_seconds)
{
	QueryResult *result = collect(connection, sql, patience_seconds);

	if (result == NULL && link_is_lost(connection))
		connection_raise(connection);
	return result;
}

QueryResult *
connection_try_query(Connection *connection, const char *sql)
{
	return try_collect(connection, sql, QUERY_PATIENCE_SECONDS);
}

bool
connection_try_setting(Connection *connection, const char *sql)
{
	return try_collect(connection, sql, PROMPT_PATIENCE_SECONDS) != NULL;
}

QueryResult *
connection_query(Connection *connection, const char *sql)
{
	QueryResult *result = collect(connection, sql, QUERY_PATIENCE_SECONDS);

	if (result == NULL)
		connection_raise(connection);
	return result;
}

QueryResult *
connection_quick_query(Connection *connection, const char *sql)
{
	QueryResult *result = collect(connection, sql, PROMPT_PATIENCE_SECONDS);

	if (result == NULL)
		connection_raise(connection);
	return result;
}

char *
connection_query_value(Connection *connection, const char *sql)
{
	QueryResult *result = connection_query(connection, sql);

	return result->row_count > 0 ? result->rows[0].values[0] : NULL;
}

char *
result_value(const QueryResult *result, int row, int column)
{
	if (row >= result->row_count || column >= result->column_count)
		ereport(ERROR, (errcode(ERRCODE_PROTOCOL_VIOLATION),
						errmsg("MySQL returned fewer rows or columns than expected")));
	return result->rows[row].values[column] != NULL ? result->rows[row].values[column] :
													  pstrdup("");
}

/*
 * Starts a query whose rows are to be read one by one.
 *
 * MySQL 8 sorts JSON and geometry values whole, and fails with "Out of sort memory" if a row does
 * not fit its sort buffer.  We then retry with a larger buffer.  We do not start with a large one,
 * because a big sort uses all the memory that it is given.  The error arrives in place of the first
 * row, so we read that row here, and keep it for connection_next_row().
 */
static void
begin_rows(Connection *connection, const char *sql, bool raw)
{
	int column_count;

	set_raw(connection, raw);
	for (int raises = 0; !execute(connection, sql, SORT_PATIENCE_SECONDS, &column_count) ||
						 !fetch_row(connection, SORT_PATIENCE_SECONDS, &connection->first_row);
		 raises++)
	{
		if (connection_error_number(connection) != MYSQL_ERROR_SORT_MEMORY ||
			raises == MAX_SORT_BUFFER_RAISES)
			connection_raise(connection);
		connection_quick_query(connection, "SET sort_buffer_size = 4 * @@sort_buffer_size");
		set_raw(connection, raw);
	}
	connection->has_first_row = true;
	connection->column_count = column_count;
}

void
connection_begin_rows(Connection *connection, const char *sql)
{
	begin_rows(connection, sql, false);
}

void
connection_begin_raw_rows(Connection *connection, const char *sql)
{
	begin_rows(connection, sql, true);
}

bool
connection_next_row(Connection *connection, ResultRow *row)
{
	if (unlikely(connection->has_first_row))
	{
		*row = connection->first_row;
		connection->has_first_row = false;
	}
	else if (!fetch_row(connection, QUERY_PATIENCE_SECONDS, row))
		connection_raise(connection);
	if (row->values != NULL)
		return true;
	watchdog_rest();
	connection->column_count = 0;
	return false;
}

int
connection_column_count(const Connection *connection)
{
	return connection->column_count;
}
