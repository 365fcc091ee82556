/*
 * client.h
 *		One face for Oracle's libmysqlclient and MariaDB Connector/C.  Private to this folder.
 *
 * Calls that talk to the server block, never raise, and return false on failure.
 */
#ifndef MYSQL_CLIENT_H
#define MYSQL_CLIENT_H

#include "lib/stringinfo.h"

#include "mysql/connection.h"

typedef struct Client Client;

typedef struct DumpRequest
{
	uint32 server_id;
	const char *file_name;
	uint32 offset;
	StringInfo gtids; /* an encoded MySQL set, which overrides the place; or NULL */
} DumpRequest;

/* The library's resources are released with the current memory context, or by client_close(). */
extern Client *client_create(const Dsn *dsn, SslMode ssl_mode);
extern void client_close(Client *client);

/*
 * Connects without blocking.  Pass 0 at first, then the WL_* events that have occurred.  Returns
 * the socket events to wait for, WL_TIMEOUT to be polled, or 0 when it is over, well or badly.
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

/* If the statement has columns, fetch until the row's values are NULL. */
extern bool client_execute(Client *client, const char *sql, int *column_count);
extern bool client_fetch_row(Client *client, ResultRow *row);

/* Of the result that is being fetched. */
extern const char *client_column_name(Client *client, int column);

/* Preparing may raise.  What the request points to must last until it is sent. */
extern void client_prepare_dump(Client *client, const DumpRequest *request);
extern bool client_request_dump(Client *client);

/* When the server ends the dump, this fails with the error number 0. */
extern bool client_fetch_event(Client *client, const uint8 **event, size_t *length);

#endif
