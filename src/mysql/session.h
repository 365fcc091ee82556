/*
 * session.h
 *		The inside of a connection.  Private to this folder.
 */
#ifndef MYSQL_SESSION_H
#define MYSQL_SESSION_H

#include "base/flavor.h"
#include "mysql/client.h"

/* How long the server may be silent when it should answer at once, or send heartbeats. */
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
	Flavor flavor;
	const char *imitator; /* the name of a product that only speaks MySQL's protocol, or NULL */
	ResultRow first_row;  /* of a large result, while has_first_row */
	bool has_first_row;
	int column_count;		  /* of the large result that is being read; 0 if there is none */
	int patience_seconds;	  /* of the latest call */
	int max_patience_seconds; /* 0 for no limit */
	bool timed_out;
	bool is_raw;	   /* see connection_begin_raw_rows() */
	int64 known_input; /* bytes of a dump that are known to be waiting */
};

/* Runs a SET statement, and returns false if the server refuses.  A lost link raises. */
extern bool connection_try_setting(Connection *connection, const char *sql);

/*
 * Call these around each blocking call of the client library.  The call is broken off if the server
 * is silent for `patience_seconds`.  connection_leave() processes pending interrupts, so it may
 * raise.
 */
extern void connection_enter(Connection *connection, int patience_seconds);
extern void connection_leave(Connection *connection);

#endif
