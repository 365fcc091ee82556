/*
 * connection.h
 *		A client connection to MySQL or MariaDB.
 *
 * Every call can be cancelled or terminated like any Postgres wait, notices a dead link, and needs
 * no Postgres transaction.  Failures raise.  A lost or refused connection has the SQLSTATE class
 * 08.
 *
 * Every session gets the same settings, whatever the server's defaults are: time zone UTC, an empty
 * sql_mode, REPEATABLE READ, quoted names in SHOW CREATE, generated invisible primary keys shown,
 * no limits on time or rows, and utf8mb4 for statements and results.  A session has no default
 * database.
 *
 * A call's "patience" is how long the server may be silent before we take the link to be hung.
 */
#ifndef MYSQL_CONNECTION_H
#define MYSQL_CONNECTION_H

#include "base/errcodes.h"
#include "base/quote.h"
#include "mysql/dsn.h"

/* The server's error numbers that callers act on. */
#define MYSQL_ERROR_DATABASE_DENIED 1044
#define MYSQL_ERROR_NO_DATABASE 1049
#define MYSQL_ERROR_TABLE_DENIED 1142
#define MYSQL_ERROR_NO_TABLE 1146
#define MYSQL_ERROR_LOCK_TIMEOUT 1205
#define MYSQL_ERROR_DEADLOCK 1213
#define MYSQL_ERROR_READ_ONLY 1290
#define MYSQL_ERROR_TABLE_CHANGED 1412

typedef struct Connection Connection;

/* One row in the text protocol.  Values end in a NUL that `lengths` omits; SQL NULL is NULL. */
typedef struct ResultRow
{
	char **values;
	unsigned long *lengths;
} ResultRow;

static inline size_t
result_row_size(const ResultRow *row, int column_count)
{
	size_t size = 0;

	for (int i = 0; i < column_count; i++)
		size += row->lengths[i];
	return size;
}

/* A whole result, in the caller's memory context. */
typedef struct QueryResult
{
	int column_count;
	int row_count;
	ResultRow *rows;
	char **column_names;
} QueryResult;

/* How far an attempt to connect got. */
typedef enum ConnectStage
{
	CONNECT_REACH,
	CONNECT_TLS,
	CONNECT_LOGIN,
	CONNECT_SESSION
} ConnectStage;

typedef struct ConnectFailure
{
	ConnectStage stage;
	const char *detail;
	const char *hint;
} ConnectFailure;

/* The connection closes with the current memory context, unless it is closed earlier. */
extern Connection *connection_open(const Dsn *dsn);
extern void connection_close(Connection *connection);

/* Stands in for a server that is down: every use of it raises as a lost link does. */
extern Connection *connection_unavailable(const Dsn *dsn);

/* Like connection_open(), but on failure returns NULL and fills in *failure. */
extern Connection *connection_try_open(const Dsn *dsn, ConnectFailure *failure);

/* Runs a statement.  One that returns no rows gives an empty result. */
extern QueryResult *connection_query(Connection *connection, const char *sql);

/* The first value of the first row, or NULL. */
extern char *connection_query_value(Connection *connection, const char *sql);

/* Like connection_query(), but gives NULL if the server refuses.  A lost link still raises. */
extern QueryResult *connection_try_query(Connection *connection, const char *sql);
extern int connection_error_number(Connection *connection);

/*
 * Like connection_query(), for a statement that any live server answers at once.  It has less
 * patience, so that a hung link is noticed sooner.
 */
extern QueryResult *connection_quick_query(Connection *connection, const char *sql);

/* What went wrong in the latest call, as a sentence for an error's detail. */
extern char *connection_error_detail(Connection *connection);

/* Raises the error for which connection_try_query() has just returned NULL. */
extern __attribute__((noreturn)) void connection_raise(Connection *connection);

/* One value of a result, with "" for NULL.  Raises if the result has no such row or column. */
extern char *result_value(const QueryResult *result, int row, int column);

/* Caps the patience of all later calls on this connection. 0 removes the cap. */
extern void connection_limit_patience(Connection *connection, int seconds);

/* Limits the server's waits for a table's lock to a second, or restores the default limit. */
extern void connection_limit_lock_waits(Connection *connection, bool limited);

/*
 * Runs a query, and reads its result row by row without buffering it.  Each row is valid until the
 * next call.  The caller must read all rows, or else close the connection.
 */
extern void connection_begin_rows(Connection *connection, const char *sql);
extern bool connection_next_row(Connection *connection, ResultRow *row);

/*
 * Like connection_begin_rows(), for reading a table's rows as they are stored: text comes in its
 * column's character set, and invalid dates are allowed.  The query waits at most a second for a
 * lock.
 *
 * The next query of any other kind restores the character set and sql_mode, but not the lock
 * timeout.
 */
extern void connection_begin_raw_rows(Connection *connection, const char *sql);

/* The number of columns in the result that is being read row by row, or 0 if there is none. */
extern int connection_column_count(const Connection *connection);

#endif
