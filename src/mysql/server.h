/*
 * server.h
 *		What a server says about itself and its log.
 */
#ifndef MYSQL_SERVER_H
#define MYSQL_SERVER_H

#include "base/flavor.h"
#include "base/gtid.h"
#include "base/position.h"
#include "mysql/connection.h"

typedef struct ServerInfo
{
	Flavor flavor;
	uint32 server_id;
	char *identity;		/* server_uuid, or MariaDB's server_id */
	bool has_gtids;		/* gtid_mode is ON, or MariaDB */
	bool logs_cascades; /* foreign key actions have row events of their own */
	bool explicit_defaults_for_timestamp;
	int lower_case_table_names;
} ServerInfo;

extern ServerInfo *server_describe(Connection *connection);

/* A text that tells servers apart even if they share an id or a cloned UUID. */
extern char *server_instance(Connection *connection);

/* When the server was started, in Unix time by its own clock.  It may be a second too late. */
extern int64 server_start_time(Connection *connection);

/* The server's name for log_replica_updates, and whether that setting is on. */
extern const char *server_replica_logging_setting(Connection *connection);
extern bool server_logs_replica_updates(Connection *connection);

/* Whether the server is set up to apply another's changes, as far as the account can tell. */
extern bool server_is_replica(Connection *connection);

/*
 * How a server's own replication is doing.  All zeroes if it is not a replica.  If it has several
 * replication channels, this describes the worst.
 */
typedef struct ReplicaState
{
	bool stopped;
	bool hidden; /* it is a replica, but the account may not see its lag or its filters */
	int lag_seconds;
	const char *filter_advice; /* names the filters by which it skips changes; or NULL */
	const char *advice;		   /* how to start it or let us see its lag, else filter_advice */
} ReplicaState;

extern ReplicaState server_replica_state(Connection *connection);

/* A text that changes whenever MariaDB applies a transaction as a replica.  NULL on MySQL. */
extern char *server_replica_position(Connection *connection);

/*
 * Appends the ids of the prepared XA transactions to *xids, spelt as in a logged XA COMMIT. Returns
 * false if the account may not list them, which takes XA_RECOVER_ADMIN from MySQL 8.0 on.
 */
extern bool server_list_prepared(Connection *connection, List **xids);

/* Whether any XA transaction has been prepared since the server started.  This needs no grant. */
extern bool server_has_prepared_any(Connection *connection);

/* The account that the connection has logged in as, quoted for GRANT. */
extern char *server_account(Connection *connection);

/* The statement that shows the end of the log and its filters on this server. */
extern const char *server_log_status_sql(Connection *connection);

/* The end of the log.  Sets *file_name, if given, to the name of its last file. */
extern LogPoint server_log_end(Connection *connection, char **file_name);

/* The transactions that a snapshot opened from now on will see.  Needs has_gtids. */
extern GtidSet *server_committed_gtids(Connection *connection);

/*
 * The transactions in progress that already have a GTID, and may or may not be in the log yet.  A
 * commit moves its GTID from this set to server_logged_gtids().  So to miss none, call this first.
 */
extern GtidSet *server_owned_gtids(Connection *connection);

/* The transactions that are sure to have been written to the log. */
extern GtidSet *server_logged_gtids(Connection *connection);

/* Whether the log has, or once had, each of these transactions. */
extern bool server_has_gtids(Connection *connection, const GtidSet *gtids);

/*
 * Like server_has_gtids(), but also accepts transactions that are still committing.  The server
 * sends a transaction to replicas before it counts as executed, so we may already have applied it.
 */
extern bool server_may_have_gtids(Connection *connection, const GtidSet *gtids);

/* The bytes between a place and the end of the log, or -1 if the log does not have that place. */
extern int64 server_bytes_after(Connection *connection, const char *file_name, uint64 offset);

#endif
