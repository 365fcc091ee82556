/*
 * requirements.c
 *		Tests a server and an account, and says how to mend what is missing.
 *
 * Privileges are tested by using them, since SHOW GRANTS leaves roles and patterns to the reader.
 * Those on tables are tried on a table that does not exist: the server checks access first, so the
 * error tells the answer, and nothing is read or locked.
 */
#include "postgres.h"

#include "mysql/dump.h"
#include "mysql/requirements.h"
#include "mysql/server.h"
#include "mysql/session.h"

#define MIN_MYSQL_VERSION 50700
#define MIN_MARIADB_VERSION 100600

#define ABSENT_NAME "mysql_cdc_privilege_probe"
#define SYSTEM_DATABASES "('information_schema', 'performance_schema', 'mysql', 'sys')"

typedef struct Check
{
	Connection *connection;
	ServerInfo *server;
	const char *database; /* NULL if the DSN names none */
	const char *account;  /* quoted for GRANT */
	List *requirements;
} Check;

static void
report(Check *check, const char *name, bool ok, const char *detail, const char *fix)
{
	Requirement *requirement = palloc(sizeof(Requirement));

	*requirement = (Requirement){.name = name, .ok = ok, .detail = detail, .fix = ok ? NULL : fix};
	check->requirements = lappend(check->requirements, requirement);
}

static const char *const stage_names[] = {
	[CONNECT_REACH] = "reachable",
	[CONNECT_TLS] = "tls",
	[CONNECT_LOGIN] = "login",
	[CONNECT_SESSION] = "version",
};

/* Returns whether there is a connection to test the rest on. */
static bool
check_connection(Check *check, const Dsn *dsn)
{
	ConnectFailure failure;
	char *user;
	char *at;

	check->connection = connection_try_open(dsn, &failure);
	if (check->connection != NULL || failure.stage != CONNECT_REACH)
		report(check, stage_names[CONNECT_REACH], true, "The server answers.", NULL);
	if (check->connection == NULL)
	{
		report(check, stage_names[failure.stage], false, failure.detail, failure.hint);
		return false;
	}
	report(check, stage_names[CONNECT_TLS], true,
		   client_uses_tls(check->connection->client) ?
			   "The link is encrypted." :
			   "The link is not encrypted; it is local, or ssl_mode allows that.",
		   NULL);

	user = result_value(connection_query(check->connection, "SELECT CURRENT_USER()"), 0, 0);
	at = strrchr(user, '@');
	check->account = at == NULL ? quote_mysql_string(user) :
								  psprintf("%s@%s", quote_mysql_string(pnstrdup(user, at - user)),
										   quote_mysql_string(at + 1));
	report(check, stage_names[CONNECT_LOGIN], true, psprintf("Logged in as %s.", check->account),
		   NULL);
	return true;
}

static void
check_version(Check *check)
{
	int version = check->server->version;
	bool mariadb = check->server->mariadb;

	report(check, "version", version >= (mariadb ? MIN_MARIADB_VERSION : MIN_MYSQL_VERSION),
		   psprintf("The server is %s %d.%d.%d.", mariadb ? "MariaDB" : "MySQL", version / 10000,
					version / 100 % 100, version % 100),
		   "Upgrade to MySQL 5.7 or MariaDB 10.6, or later.");
}

static char *
grant(Check *check, const char *privilege, const char *database)
{
	return psprintf("GRANT %s ON %s.* TO %s;", privilege,
					database != NULL ? quote_mysql_name(database) : "*", check->account);
}

/* The server's error number for a statement, or 0. */
static int
refusal_of(Check *check, const char *sql)
{
	return connection_try_query(check->connection, sql) != NULL ?
			   0 :
			   connection_error_number(check->connection);
}

static void
check_database(Check *check)
{
	char *name = quote_mysql_name(check->database);
	int error = refusal_of(check, psprintf("USE %s", name));

	if (error == MYSQL_ERROR_DATABASE_DENIED)
		report(check, "database", false,
			   psprintf("Database %s does not exist, or the account may not see it.", name),
			   grant(check, "SELECT", check->database));
	else
		report(check, "database", error == 0,
			   psprintf(error == 0 ? "Database %s exists." : "Database %s does not exist.", name),
			   "Correct the database's name in the connection string.");
}

static void
check_log_settings(Check *check)
{
	QueryResult *settings =
		connection_query(check->connection, "SELECT @@global.log_bin, @@global.binlog_format");
	bool logs = strcmp(result_value(settings, 0, 0), "1") == 0;
	const char *format = result_value(settings, 0, 1);
	bool can_persist = !check->server->mariadb && check->server->version >= 80000;

	report(
		check, "log_bin", logs, psprintf("log_bin is %s.", logs ? "ON" : "OFF"),
		"Set log_bin = binlog and a server_id other than 0 under [mysqld] in the server's configuration, and restart it.");
	report(
		check, "binlog_format", strcmp(format, "ROW") == 0,
		psprintf("binlog_format is %s.", format),
		psprintf(
			"%s Then have the applications reconnect.",
			can_persist ?
				"SET PERSIST binlog_format = 'ROW';" :
				"SET GLOBAL binlog_format = 'ROW'; and set binlog_format = ROW under [mysqld] in the server's configuration."));
}

/*
 * Any filter will do harm: DDL is filtered by the session's default database, not by its table's.
 */
static void
check_log_filters(Check *check, const QueryResult *status)
{
	const char *only = result_value(status, 0, 2);
	const char *ignored = result_value(status, 0, 3);
	bool ok = only[0] == '\0' && ignored[0] == '\0';

	report(
		check, "binlog_filters", ok,
		ok ?
			"The binary log is not filtered." :
			psprintf(
				"binlog_do_db is \"%s\" and binlog_ignore_db is \"%s\". A filter can drop schema changes even of the databases that it lets through.",
				only, ignored),
		"Remove binlog_do_db and binlog_ignore_db from the server's configuration, and restart it.");
}

/* Reported only for a server that is seen to be a replica. */
static void
check_replica_logging(Check *check)
{
	bool new_words = !check->server->mariadb && check->server->version >= 80026;
	const char *setting = new_words ? "log_replica_updates" : "log_slave_updates";
	QueryResult *channels =
		connection_try_query(check->connection, check->server->mariadb ? "SHOW ALL SLAVES STATUS" :
												new_words			   ? "SHOW REPLICA STATUS" :
																		 "SHOW SLAVE STATUS");
	bool ok;

	if (channels == NULL || channels->row_count == 0)
		return;
	ok = connection_query(check->connection,
						  psprintf("SELECT 1 FROM DUAL WHERE @@global.%s", setting))
			 ->row_count > 0;
	report(check, "log_replica_updates", ok,
		   psprintf("The server is a replica, and %s is %s.", setting, ok ? "ON" : "OFF"),
		   psprintf("Set %s = ON under [mysqld] in the server's configuration, and restart it.",
					setting));
}

static void
report_privilege(Check *check, const char *name, const char *privilege, bool ok,
				 const char *database)
{
	report(check, name, ok,
		   psprintf("The account %s the %s privilege.", ok ? "has" : "lacks", privilege),
		   grant(check, privilege, database));
}

/* A condition on a column of database names, for those that the source may take tables from. */
static char *
database_condition(Check *check, const char *column)
{
	if (check->database != NULL)
		return psprintf("%s = %s", column, quote_mysql_string(check->database));
	return psprintf("%s NOT IN " SYSTEM_DATABASES, column);
}

/* Whether a statement on an absent table, in any database of the source, escapes this refusal. */
static bool
passes_probe(Check *check, const char *before, const char *after, int refusal)
{
	List *databases = list_make1(pstrdup(check->database != NULL ? check->database : ABSENT_NAME));
	ListCell *cell;

	if (check->database == NULL)
	{
		QueryResult *visible = connection_query(
			check->connection,
			psprintf("SELECT schema_name FROM information_schema.schemata WHERE %s",
					 database_condition(check, "schema_name")));

		for (int i = 0; i < visible->row_count; i++)
			databases = lappend(databases, result_value(visible, i, 0));
	}
	foreach(cell, databases)
	{
		int error = refusal_of(check, psprintf("%s %s." ABSENT_NAME " %s", before,
											   quote_mysql_name(lfirst(cell)), after));

		if (error != refusal && error != MYSQL_ERROR_DATABASE_DENIED)
			return true;
	}
	return false;
}

static void
check_select(Check *check)
{
	/* A grant on single tables is enough to replicate those. */
	bool ok = passes_probe(check, "SELECT 1 FROM", "LIMIT 0", MYSQL_ERROR_TABLE_DENIED) ||
			  connection_query_value(check->connection,
									 psprintf("SELECT 1 FROM information_schema.columns "
											  "WHERE %s AND privileges LIKE '%%select%%' LIMIT 1",
											  database_condition(check, "table_schema"))) != NULL;

	report_privilege(check, "select", "SELECT", ok, check->database);
}

static void
check_lock_tables(Check *check)
{
	bool granted;

	if (check->server->mariadb)
	{
		report(check, "lock_tables", true, "MariaDB is copied without the LOCK TABLES privilege.",
			   NULL);
		return;
	}

	granted = passes_probe(check, "LOCK TABLES", "READ", MYSQL_ERROR_DATABASE_DENIED);
	if (!granted && check->server->has_gtids)
		report(
			check, "lock_tables", true,
			"The account lacks the LOCK TABLES privilege. With GTIDs, only tables without a key need it.",
			NULL);
	else
		report_privilege(check, "lock_tables", "LOCK TABLES", granted, check->database);
}

static void
check_log_and_privileges(Check *check)
{
	QueryResult *status =
		connection_try_query(check->connection, server_log_status_sql(check->connection));

	check_log_settings(check);
	if (status != NULL && status->row_count > 0)
		check_log_filters(check, status);
	check_replica_logging(check);
	check_select(check);
	check_lock_tables(check);
	report_privilege(check, "replication_client", "REPLICATION CLIENT", status != NULL, NULL);
	report_privilege(check, "replication_slave", "REPLICATION SLAVE",
					 dump_is_permitted(check->connection), NULL);
}

List *
requirements_check(const Dsn *dsn, bool polled)
{
	Check check = {.database = dsn->values[DSN_DATABASE]};

	if (!check_connection(&check, dsn))
		return check.requirements;
	connection_query(check.connection, "SET lock_wait_timeout = 1");
	check.server = server_describe(check.connection);

	check_version(&check);
	if (check.database != NULL)
		check_database(&check);
	if (polled)
		check_select(&check);
	else
		check_log_and_privileges(&check);

	connection_close(check.connection);
	return check.requirements;
}
