/*
 * session.h
 *		The inside of a connection.  Private to this folder.
 */
#ifndef MYSQL_SESSION_H
#define MYSQL_SESSION_H

#include "mysql/client.h"

/* How long a link may be silent when the server has no reason to be. */
#define PROMPT_PATIENCE_SECONDS 20

#define MYSQL_ERROR_LOGIN_DENIED 1045
#define MYSQL_ERROR_PRIVILEGE_NEEDED 1227

/* The numbers of the errors that the library itself reports. */
#define CLIENT_ERROR_FIRST 2000
#define CLIENT_ERROR_LAST 2999

struct Connection
{
	Client *client;
	char *address; /* for messages */
	bool mariadb;
	int version;
	int patience_seconds; /* of the latest call */
	bool timed_out;
	int64 known_input; /* bytes of a dump that are known to be waiting */
};

/* Bracket each blocking call of the client.  Leaving serves interrupts. */
extern void connection_enter(Connection *connection, int patience_seconds);
extern void connection_leave(Connection *connection);

#endif
