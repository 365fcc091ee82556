/*
 * server.c
 *		Asks a server about itself and its log, in the words that its version understands.
 */
#include "postgres.h"

#include "common/string.h"
#include "utils/builtins.h"
#include "utils/varlena.h"

#include "base/quote.h"
#include "mysql/server.h"
#include "mysql/session.h"

#define UUID_TEXT_LENGTH 36

/* MySQL's SHOW BINARY LOGS counts the header of an encrypted file, but positions do not. */
#define ENCRYPTED_COLUMN 2
#define ENCRYPTION_HEADER_SIZE 512

#define MARIADB_REPLICA_COUNTERS                                                                   \
	"SHOW GLOBAL STATUS WHERE Variable_name IN ('Slaves_running', 'Slave_running', "               \
	"'Slave_heartbeat_period')"

#define REPLICA_STOPPED                                                                            \
	"The server is a replica, and its replication has stopped. Run START %s there, or RESET %s "   \
	"ALL if it is the primary now."
#define REPLICA_HIDDEN                                                                             \
	"The server may be a replica, whose own lag does not show. For that, GRANT %s ON *.* to the "  \
	"MySQL account."
#define REPLICA_FILTERED                                                                           \
	"The server is a replica that skips some of its primary's changes, by %s. Make sure that no "  \
	"replicated table is affected."

static char *
ask(Connection *connection, const char *sql)
{
	return result_value(connection_quick_query(connection, sql), 0, 0);
}

/* A global variable, or "" if this server has none of that name. */
static const char *
find_variable(const QueryResult *variables, const char *name)
{
	for (int i = 0; i < variables->row_count; i++)
		if (strcmp(result_value(variables, i, 0), name) == 0)
			return result_value(variables, i, 1);
	return "";
}

ServerInfo *
server_describe(Connection *connection)
{
	ServerInfo *info = palloc0(sizeof(ServerInfo));
	QueryResult *variables = connection_quick_query(
		connection, "SHOW GLOBAL VARIABLES WHERE Variable_name IN ('server_id', 'server_uuid', "
					"'gtid_mode', 'innodb_native_foreign_keys', 'explicit_defaults_for_timestamp', "
					"'lower_case_table_names')");

	info->flavor = connection->flavor;
	info->identity = pstrdup(find_variable(
		variables, flavor_has(info->flavor, TRAIT_SERVER_UUID) ? "server_uuid" : "server_id"));
	info->server_id = (uint32) strtoul(find_variable(variables, "server_id"), NULL, 10);
	info->has_gtids = flavor_has(info->flavor, TRAIT_DOMAIN_GTIDS) ||
					  strcmp(find_variable(variables, "gtid_mode"), "ON") == 0;
	info->logs_cascades =
		strcmp(find_variable(variables, "innodb_native_foreign_keys"), "OFF") == 0;
	info->explicit_defaults_for_timestamp =
		strcmp(find_variable(variables, "explicit_defaults_for_timestamp"), "ON") == 0;
	info->lower_case_table_names =
		(int) strtol(find_variable(variables, "lower_case_table_names"), NULL, 10);
	return info;
}

char *
server_instance(Connection *connection)
{
	QueryResult *variables = connection_quick_query(
		connection, "SHOW GLOBAL VARIABLES WHERE Variable_name IN ('server_id', 'server_uuid', "
					"'hostname', 'port')");

	return psprintf("%s %s %s:%s", find_variable(variables, "server_id"),
					find_variable(variables, "server_uuid"), find_variable(variables, "hostname"),
					find_variable(variables, "port"));
}

static bool
has(const Connection *connection, Trait trait)
{
	return flavor_has(connection->flavor, trait);
}

const char *
server_replica_logging_setting(Connection *connection)
{
	return has(connection, TRAIT_REPLICA_SETTING_NAMES) ? "log_replica_updates" :
														  "log_slave_updates";
}

bool
server_logs_replica_updates(Connection *connection)
{
	char *sql = psprintf("SELECT @@global.%s + 0", server_replica_logging_setting(connection));

	return strcmp(ask(connection, sql), "1") == 0;
}

char *
server_replica_position(Connection *connection)
{
	return has(connection, TRAIT_DOMAIN_GTIDS) ? ask(connection, "SELECT @@global.gtid_slave_pos") :
												 NULL;
}

/*
 * Guesses whether MariaDB is a replica, for an account that may not list its replication channels.
 * That takes the privilege REPLICA MONITOR, which we do not require.
 *
 * Any account can see how many channels are running.  A stopped channel shows only by a nonzero
 * heartbeat period, but a channel that was removed since the server started leaves that behind too.
 * So we take the server for a stopped replica only if it has applied transactions that its own log
 * lacks.  Otherwise it has since logged beyond them, or logs all that it applies.
 */
static bool
mariadb_looks_like_replica(Connection *connection)
{
	QueryResult *status = connection_quick_query(connection, MARIADB_REPLICA_COUNTERS);

	return strtol(find_variable(status, "Slaves_running"), NULL, 10) > 0 ||
		   (strtod(find_variable(status, "Slave_heartbeat_period"), NULL) > 0 &&
			!gtid_set_contains_all(server_logged_gtids(connection),
								   gtid_set_parse(server_replica_position(connection))));
}

/* A row for each replication channel, or NULL if the account may not list them. */
static QueryResult *
list_channels(Connection *connection)
{
	if (has(connection, TRAIT_REPLICA_MONITOR))
		return connection_try_query(connection, "SHOW ALL SLAVES STATUS");
	return connection_try_query(connection, has(connection, TRAIT_START_REPLICA) ?
												"SHOW REPLICA STATUS" :
												"SHOW SLAVE STATUS");
}

bool
server_is_replica(Connection *connection)
{
	QueryResult *channels = list_channels(connection);

	if (channels != NULL)
		return channels->row_count > 0;
	return has(connection, TRAIT_REPLICA_MONITOR) && mariadb_looks_like_replica(connection);
}

static const char *
stopped_advice(const Connection *connection)
{
	const char *word = has(connection, TRAIT_START_REPLICA) ? "REPLICA" : "SLAVE";

	return psprintf(REPLICA_STOPPED, word, word);
}

/* Replicate_Rewrite_DB only renames a database.  All other such columns list what is filtered. */
static bool
is_filter_column(const char *name)
{
	return strncmp(name, "Replicate_", strlen("Replicate_")) == 0 &&
		   (strstr(name, "_Do_") != NULL || strstr(name, "_Ignore_") != NULL);
}

/* Columns are matched by a part of their names, since versions differ in "Slave" or "Replica". */
static ReplicaState
read_channels(const Connection *connection, const QueryResult *channels)
{
	ReplicaState state = {0};
	StringInfoData filters;

	initStringInfo(&filters);
	for (int column = 0; column < channels->column_count; column++)
	{
		const char *name = channels->column_names[column];

		for (int row = 0; row < channels->row_count; row++)
		{
			const char *value = result_value(channels, row, column);

			if (pg_str_endswith(name, "_IO_Running") || pg_str_endswith(name, "_SQL_Running"))
				state.stopped |= strcmp(value, "Yes") != 0;
			else if (strstr(name, "Seconds_Behind_") != NULL)
				state.lag_seconds = Max(state.lag_seconds, (int) strtol(value, NULL, 10));
			else if (is_filter_column(name) && value[0] != '\0')
				appendStringInfo(&filters, "%s%s = %s", filters.len > 0 ? " and " : "", name,
								 value);
		}
	}
	state.filter_advice = filters.len > 0 ? psprintf(REPLICA_FILTERED, filters.data) : NULL;
	state.advice = state.stopped ? stopped_advice(connection) : state.filter_advice;
	return state;
}

static bool
is_read_only(Connection *connection)
{
	return strcmp(ask(connection, "SELECT @@global.read_only + 0"), "1") == 0;
}

/*
 * The state of MariaDB's replication.  If the account may not list the channels, we infer it from
 * the status variables that any account can see, as mariadb_looks_like_replica() does.
 * Slaves_running counts the channels that are applying changes.  Slave_running says whether the
 * default channel, which has no name, is also receiving them.
 *
 * We look at those variables first, and try to list the channels only if the server may be a
 * replica.  On a primary, each refused attempt would count as a denied access.
 */
static ReplicaState
mariadb_replica_state(Connection *connection)
{
	QueryResult *status = connection_quick_query(connection, MARIADB_REPLICA_COUNTERS);
	bool applies = strtol(find_variable(status, "Slaves_running"), NULL, 10) > 0;
	bool has_unnamed = strtod(find_variable(status, "Slave_heartbeat_period"), NULL) > 0;
	const char *applied = server_replica_position(connection);
	ReplicaState state = {.advice = psprintf(REPLICA_HIDDEN, "REPLICA MONITOR")};
	QueryResult *channels;

	if (!applies && !has_unnamed && applied[0] == '\0')
		return (ReplicaState){0};
	channels = list_channels(connection);
	if (channels != NULL)
		return read_channels(connection, channels);

	if (applies)
		state.stopped = has_unnamed && strcmp(find_variable(status, "Slave_running"), "ON") != 0;
	else
		state.stopped =
			applied[0] != '\0' &&
			gtid_set_contains_all(gtid_set_parse(applied), server_logged_gtids(connection));

	/*
	 * A stopped replica that has logged a transaction of its own looks like a promoted one, except
	 * that it is usually read-only.
	 */
	state.hidden = applies || (has_unnamed && is_read_only(connection));
	if (state.stopped)
		state.advice = psprintf("%s If that is not so, GRANT REPLICA MONITOR ON *.* to the MySQL "
								"account, which can then see it.",
								stopped_advice(connection));
	return applies || has_unnamed || state.stopped ? state : (ReplicaState){0};
}

ReplicaState
server_replica_state(Connection *connection)
{
	QueryResult *channels;

	if (connection->imitator != NULL)
		return (ReplicaState){0};
	if (has(connection, TRAIT_REPLICA_MONITOR))
		return mariadb_replica_state(connection);
	channels = list_channels(connection);
	if (channels != NULL)
		return read_channels(connection, channels);

	/*
	 * The account lacks REPLICATION CLIENT, which is allowed only for a polled source.  A read-only
	 * server is probably a replica, so advise the grant.
	 */
	if (is_read_only(connection))
		return (ReplicaState){.advice = psprintf(REPLICA_HIDDEN, "REPLICATION CLIENT")};
	return (ReplicaState){0};
}

bool
server_list_prepared(Connection *connection, List **xids)
{
	QueryResult *result = connection_try_query(connection, "XA RECOVER");

	/* The columns are the format, the lengths of the id's two parts, and both parts as bytes. */
	for (int i = 0; result != NULL && i < result->row_count; i++)
	{
		const char *parts = result_value(result, i, 3);
		size_t length = result->rows[i].lengths[3];
		size_t first = Min(length, strtoul(result_value(result, i, 1), NULL, 10));
		uint32 format = strtoul(result_value(result, i, 0), NULL, 10);

		*xids = lappend(*xids, quote_xid(parts, first, length - first, format));
	}
	return result != NULL;
}

bool
server_has_prepared_any(Connection *connection)
{
	QueryResult *count = connection_query(connection, "SHOW GLOBAL STATUS LIKE 'Com_xa_prepare'");

	return strcmp(result_value(count, 0, 1), "0") != 0;
}

char *
server_account(Connection *connection)
{
	char *user = connection_query_value(connection, "SELECT CURRENT_USER()");
	const char *at = strrchr(user, '@');

	if (at == NULL)
		return user;
	return psprintf("%s@%s", quote_mysql_name(pnstrdup(user, at - user)), quote_mysql_name(at + 1));
}

const char *
server_log_status_sql(Connection *connection)
{
	return has(connection, TRAIT_BINARY_LOG_STATUS) ? "SHOW BINARY LOG STATUS" :
													  "SHOW MASTER STATUS";
}

LogPoint
server_log_end(Connection *connection, char **file_name)
{
	QueryResult *status = connection_quick_query(connection, server_log_status_sql(connection));

	if (status->row_count == 0)
		ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
						errmsg("MySQL at %s keeps no binary log", connection->address),
						errhint("Set log_bin in the server's configuration, and restart it.")));
	if (file_name != NULL)
		*file_name = result_value(status, 0, 0);
	return point_in_file(result_value(status, 0, 0),
						 strtoull(result_value(status, 0, 1), NULL, 10));
}

GtidSet *
server_committed_gtids(Connection *connection)
{
	QueryResult *place;
	char *gtids;

	if (!has(connection, TRAIT_DOMAIN_GTIDS))
		return gtid_set_parse(ask(connection, "SELECT @@global.gtid_executed"));

	/*
	 * MariaDB's GTID variables include transactions that are logged but not yet visible.  So take
	 * the log position of the latest commit, and convert it.  That makes the server scan the log
	 * file.
	 */
	place = connection_quick_query(connection, "SHOW STATUS LIKE 'binlog\\_snapshot\\_%'");
	gtids = connection_query_value(
		connection, psprintf("SELECT BINLOG_GTID_POS(%s, %s)",
							 quote_mysql_string(find_variable(place, "Binlog_snapshot_file")),
							 quote_mysql_string(find_variable(place, "Binlog_snapshot_position"))));
	if (gtids == NULL)
		ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
						errmsg("MariaDB at %s has no GTID position for its latest commit",
							   connection->address)));
	return gtid_set_parse(gtids);
}

/*
 * Parses @@gtid_owned, in which each transaction number is followed by "#" and a thread id.  The
 * next UUID may follow that thread id without a separator, so we find its start by counting back
 * from the colon that ends it.
 */
static GtidSet *
parse_owned_gtids(const char *text)
{
	StringInfoData plain;

	initStringInfo(&plain);
	while (*text != '\0')
	{
		if (*text == '#')
		{
			size_t length = strcspn(text, ":");

			if (length > UUID_TEXT_LENGTH)
			{
				appendStringInfoChar(&plain, ',');
				length -= UUID_TEXT_LENGTH;
			}
			text += length;
		}
		else
			appendStringInfoChar(&plain, *text++);
	}
	return gtid_set_parse(plain.data);
}

GtidSet *
server_owned_gtids(Connection *connection)
{
	return parse_owned_gtids(
		has(connection, TRAIT_DOMAIN_GTIDS) ? "" : ask(connection, "SELECT @@global.gtid_owned"));
}

GtidSet *
server_logged_gtids(Connection *connection)
{
	if (has(connection, TRAIT_DOMAIN_GTIDS))
		return gtid_set_parse(ask(connection, "SELECT @@global.gtid_binlog_pos"));
	return server_committed_gtids(connection);
}

/* Whether two MariaDB GTIDs, "domain-server-number", have the same domain and server. */
static bool
same_mariadb_issuer(const char *a, const char *b)
{
	size_t length = strrchr(a, '-') - a + 1;

	return strncmp(a, b, length) == 0;
}

bool
server_has_gtids(Connection *connection, const GtidSet *gtids)
{
	List *wanted;
	List *logged;
	ListCell *cell;
	ListCell *entry;

	if (!has(connection, TRAIT_DOMAIN_GTIDS))
		return gtid_set_contains_all(server_logged_gtids(connection), gtids);

	/*
	 * On MariaDB, comparing sequence numbers is not enough: a server whose history has diverged has
	 * high numbers too.  So look for a GTID that is at least as high and has the same server id.
	 */
	SplitGUCList(gtid_set_format(gtids), ',', &wanted);
	SplitGUCList(ask(connection, "SELECT @@global.gtid_binlog_state"), ',', &logged);
	foreach(cell, wanted)
	{
		bool found = false;

		foreach(entry, logged)
			found |=
				same_mariadb_issuer(lfirst(cell), lfirst(entry)) &&
				gtid_set_contains_all(gtid_set_parse(lfirst(entry)), gtid_set_parse(lfirst(cell)));
		if (!found)
			return false;
	}
	return true;
}

bool
server_may_have_gtids(Connection *connection, const GtidSet *gtids)
{
	GtidSet *begun;

	if (has(connection, TRAIT_DOMAIN_GTIDS))
		return server_has_gtids(connection, gtids);
	begun = server_owned_gtids(connection);
	gtid_set_add_all(begun, server_logged_gtids(connection));
	return gtid_set_contains_all(begun, gtids);
}

int64
server_bytes_after(Connection *connection, const char *file_name, uint64 offset)
{
	QueryResult *files = connection_quick_query(connection, "SHOW BINARY LOGS");
	int64 bytes = -1;

	for (int i = 0; i < files->row_count; i++)
	{
		uint64 size = strtoull(result_value(files, i, 1), NULL, 10);

		if (files->column_count > ENCRYPTED_COLUMN &&
			strcmp(result_value(files, i, ENCRYPTED_COLUMN), "Yes") == 0)
			size -= Min(size, ENCRYPTION_HEADER_SIZE);
		if (bytes >= 0)
			bytes += (int64) size;
		else if (strcmp(result_value(files, i, 0), file_name) == 0 && offset <= size)
			bytes = (int64) (size - offset);
	}
	return bytes;
}

int64
server_start_time(Connection *connection)
{
	QueryResult *uptime = connection_query(connection, "SHOW GLOBAL STATUS LIKE 'Uptime'");
	QueryResult *now = connection_query(connection, "SELECT UNIX_TIMESTAMP()");

	return strtoi64(result_value(now, 0, 0), NULL, 10) -
		   strtoi64(result_value(uptime, 0, 1), NULL, 10);
}
