/*
 * connection.h
 *		A client connection to MySQL or MariaDB.
 *
 * Every call can be cancelled or terminated like any Postgres wait, notices a dead link, and needs
 * no Postgres transaction.  Failures raise.  A lost or refused link has the SQLSTATE class 08.
 *
 * Sessions are pinned: UTC, an empty sql_mode, REPEATABLE READ, quoted SHOW CREATE output,
 * generated invisible keys shown, no limits on time or rows, and utf8mb4 for statements and
 * results.  They have no default database.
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

/* Like connection_open(), but gives NULL and the reason if the server cannot be entered. */
extern Connection *connection_try_open(const Dsn *dsn, ConnectFailure *failure);

/* Runs a statement.  One that returns no rows gives an empty result. */
extern QueryResult *connection_query(Connection *connection, const char *sql);

/* The first value of the first row, or NULL. */
extern char *connection_query_value(Connection *connection, const char *sql);

/* Like connection_query(), but gives NULL if the server refuses.  A lost link still raises. */
extern QueryResult *connection_try_query(Connection *connection, const char *sql);
extern int connection_error_number(Connection *connection);

/* Like connection_query(), where any live server answers at once: a hung link shows sooner. */
extern QueryResult *connection_quick_query(Connection *connection, const char *sql);

/* What went wrong in the latest call, as a sentence for an error's detail. */
extern char *connection_error_detail(Connection *connection);

/* Raises the refusal that connection_try_query() passed over. */
extern __attribute__((noreturn)) void connection_raise(Connection *connection);

/* A value that must be there, with "" for NULL.  Raises if the result is too small. */
extern char *result_value(const QueryResult *result, int row, int column);

/* From now on a server that is silent for so long counts as hung.  0 takes the limit away. */
extern void connection_limit_patience(Connection *connection, int seconds);

/* Reads a result of any size.  Each row lasts until the next call; read to the end or close. */
extern void connection_begin_rows(Connection *connection, const char *sql);
extern bool connection_next_row(Connection *connection, ResultRow *row);

/*
 * The same for a table's rows: text comes in its own character set, invalid dates are allowed, and
 * a lock is awaited for a second.  The session stays that way until it runs a small query.
 */
extern void connection_begin_raw_rows(Connection *connection, const char *sql);

/* Of the result that is being read in that way; 0 if there is none. */
extern int connection_column_count(const Connection *connection);

#endif
