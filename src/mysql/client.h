/*
 * client.h
 *		One interface to Oracle's libmysqlclient and MariaDB Connector/C.  Private to this folder.
 *
 * Except for client_connect_step(), the calls that talk to the server block.  They never raise, and
 * return false on failure.  Bracket each with connection_enter() and connection_leave(), so that it
 * can be interrupted.
 */
#ifndef MYSQL_CLIENT_H
#define MYSQL_CLIENT_H

#include "lib/stringinfo.h"

#include "mysql/connection.h"

typedef struct Client Client;

/* Where to start a "dump", which is MySQL's word for streaming the binary log to a replica. */
typedef struct DumpRequest
{
	uint32 server_id;
	const char *file_name;
	uint32 offset;
	StringInfo gtids; /* an encoded MySQL GTID set to start after, in place of a file; or NULL */
} DumpRequest;

/* The library's resources are released with the current memory context, or by client_close(). */
extern Client *client_create(const Dsn *dsn, SslMode ssl_mode);
extern void client_close(Client *client);

/*
 * Takes one step of connecting, without blocking.  Pass 0 for `occurred` at first, and then the
 * WL_* events that have occurred.  Returns the socket events to wait for, or WL_TIMEOUT if the
 * caller should just call again shortly.  Returns 0 when the attempt has ended;
 * client_is_connected() then tells whether it succeeded.
 */
extern int client_connect_step(Client *client, const Dsn *dsn, int occurred);
extern bool client_is_connected(Client *client);

/* PGINVALID_SOCKET if there is none, as after a lost link. */
extern pgsocket client_socket(Client *client);
extern bool client_uses_tls(Client *client);

/* The version that the server gave in its greeting. */
extern const char *client_server_version(Client *client);

extern int client_error_number(Client *client);
extern const char *client_error_message(Client *client);
extern const char *client_error_sqlstate(Client *client);

/* If *column_count is not 0, call client_fetch_row() until it sets row->values to NULL. */
extern bool client_execute(Client *client, const char *sql, int *column_count);
extern bool client_fetch_row(Client *client, ResultRow *row);

/* The name of a column of the result that is being fetched. */
extern const char *client_column_name(Client *client, int column);

/*
 * Starting a dump takes two calls, because preparing the request may raise and sending it must not.
 * The memory that the request points to must stay valid until it has been sent.
 */
extern void client_prepare_dump(Client *client, const DumpRequest *request);
extern bool client_request_dump(Client *client);

/* When the server ends the dump, this fails with the error number 0. */
extern bool client_fetch_event(Client *client, const uint8 **event, size_t *length);

#endif
