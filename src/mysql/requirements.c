/*
 * requirements.c
 *		Tests a server and an account, and says how to mend what is missing.
 *
 * Each test adds a Requirement to a list.  check_source() shows the whole list.  Other callers pass
 * it to requirements_enforce(), which names everything that is missing in one error.
 *
 * Privileges are tested by using them, because SHOW GRANTS would leave us to resolve roles and name
 * patterns ourselves.  Table privileges are tried on a table that does not exist.  The server
 * checks access before it looks for the table, so "access denied" or "no such table" gives the
 * answer, and nothing is read or locked.
 */
#include "postgres.h"

#include "mysql/dump.h"
#include "mysql/requirements.h"
#include "mysql/server.h"
#include "mysql/session.h"

#define ABSENT_NAME "mysql_cdc_privilege_probe"
#define SYSTEM_DATABASES "('information_schema', 'performance_schema', 'mysql', 'sys')"

typedef struct Check
{
	Connection *connection;
	const char *database; /* NULL if the DSN names none */
	const char *account;  /* quoted for GRANT */
	List *requirements;
} Check;

static Requirement *
report(Check *check, const char *name, bool ok, const char *detail, const char *fix)
{
	Requirement *requirement = palloc(sizeof(Requirement));

	*requirement = (Requirement){.name = name, .ok = ok, .detail = detail, .fix = ok ? NULL : fix};
	check->requirements = lappend(check->requirements, requirement);
	return requirement;
}

/* Like report(), for a requirement without which changes are silently missing from the log. */
static void
report_gap(Check *check, const char *name, bool ok, const char *detail, const char *fix)
{
	report(check, name, ok, detail, fix)->leaves_gaps = true;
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

/* Returns false for a product that only imitates MySQL, where the other tests would mislead. */
static bool
check_version(Check *check, bool polled)
{
	const char *imitator = check->connection->imitator;
	Flavor flavor = check->connection->flavor;

	if (imitator != NULL)
	{
		report(
			check, "version", polled,
			psprintf("The server is %s, which has no binary log like MySQL's.", imitator),
			"Replicate from a MySQL or MariaDB server. Or try method => 'poll', which needs no log.");
		return polled;
	}
	report(check, "version", flavor_has(flavor, TRAIT_SUPPORTED),
		   psprintf("The server is %s.", flavor_name(flavor)),
		   "Upgrade to MySQL 5.7 or MariaDB 10.6, or later.");
	return true;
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
	else if (error != 0 && error != MYSQL_ERROR_NO_DATABASE)
		report(check, "database", false, connection_error_detail(check->connection),
			   "Check the database's name in the connection string.");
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
	bool can_persist = flavor_has(check->connection->flavor, TRAIT_SET_PERSIST);

	report_gap(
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
 * No filter is safe, even one that lets our databases through.  The server filters DDL by the
 * session's default database, not by the database of the table that the DDL changes.
 */
static void
check_log_filters(Check *check, const QueryResult *status)
{
	const char *only = result_value(status, 0, 2);
	const char *ignored = result_value(status, 0, 3);
	bool ok = only[0] == '\0' && ignored[0] == '\0';

	report_gap(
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
	const char *setting = server_replica_logging_setting(check->connection);
	bool ok = server_logs_replica_updates(check->connection);

	if (!server_is_replica(check->connection))
		return;
	report_gap(
		check, "log_replica_updates", ok,
		psprintf("The server is a replica, and %s is %s.", setting, ok ? "ON" : "OFF"),
		psprintf(
			"Set %s = ON under [mysqld] in the server's configuration, and restart it.%s", setting,
			flavor_has(check->connection->flavor, TRAIT_REPLICA_MONITOR) ?
				" If it has just stopped being a replica, GRANT REPLICA MONITOR to the account, which can then see that." :
				""));
}

/* Reported only where it is not met.  MariaDB can keep its log in InnoDB since 12.3. */
static bool
check_log_storage(Check *check)
{
	QueryResult *engine = connection_query(
		check->connection, "SHOW GLOBAL VARIABLES WHERE Variable_name = 'binlog_storage_engine'");

	if (engine->row_count == 0 || pg_strcasecmp(result_value(engine, 0, 1), "innodb") != 0)
		return true;
	report_gap(
		check, "binlog_storage_engine", false,
		"The server uses MariaDB's InnoDB-based binlog, which cannot be read by file and offset.",
		"Remove binlog_storage_engine from the server's configuration, and restart it. Or use method => 'poll', which needs no log.");
	return false;
}

/* Returns whether the account may see where the log ends. */
static bool
check_log(Check *check)
{
	QueryResult *status =
		connection_try_query(check->connection, server_log_status_sql(check->connection));

	if (status == NULL &&
		connection_error_number(check->connection) != MYSQL_ERROR_PRIVILEGE_NEEDED)
		connection_raise(check->connection);
	check_log_settings(check);
	if (status != NULL && status->row_count > 0)
		check_log_filters(check, status);
	check_replica_logging(check);
	return status != NULL;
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

/*
 * Runs "<before> database.absent_table <after>" in each database that the source may read.
 * `denial` is the error by which the server denies that statement.
 *
 * Returns the first error number that is not a denial, which shows that the account has the
 * privilege in at least one database.  Otherwise returns MYSQL_ERROR_DATABASE_DENIED.
 */
static int
probe(Check *check, const char *before, const char *after, int denial)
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

		if (error != denial && error != MYSQL_ERROR_DATABASE_DENIED)
			return error;
	}
	return MYSQL_ERROR_DATABASE_DENIED;
}

/*
 * SELECT on a whole database is not required: a grant on single tables is enough to replicate those
 * tables.  A grant on single columns is not, because it does not allow SHOW CREATE TABLE.
 */
static void
check_select(Check *check)
{
	bool ok = probe(check, "SELECT 1 FROM", "LIMIT 0", MYSQL_ERROR_TABLE_DENIED) !=
			  MYSQL_ERROR_DATABASE_DENIED;
	QueryResult *readable =
		ok ? NULL :
			 connection_query(check->connection,
							  psprintf("SELECT DISTINCT table_schema, table_name"
									   " FROM information_schema.columns"
									   " WHERE %s AND privileges LIKE '%%select%%'",
									   database_condition(check, "table_schema")));

	for (int i = 0; !ok && i < readable->row_count; i++)
	{
		const char *database = result_value(readable, i, 0);
		const char *name = result_value(readable, i, 1);

		/* SHOW CREATE fails for a view without another privilege, so accept any view. */
		ok = refusal_of(check, psprintf("SHOW CREATE TABLE %s.%s", quote_mysql_name(database),
										quote_mysql_name(name))) == 0 ||
			 connection_query_value(check->connection,
									psprintf("SELECT 1 FROM information_schema.views"
											 " WHERE table_schema = %s AND table_name = %s",
											 quote_mysql_string(database),
											 quote_mysql_string(name))) != NULL;
	}
	if (!ok && readable->row_count > 0)
		report(
			check, "select", false,
			"The account has SELECT only on single columns, with which MySQL does not show a table's definition.",
			psprintf("%s Then hide columns with exclude_columns.",
					 grant(check, "SELECT", check->database)));
	else
		report_privilege(check, "select", "SELECT", ok, check->database);
}

static void
check_lock_tables(Check *check)
{
	static const char *const without_key = "With GTIDs, only tables without a key need it.";
	bool has_gtids;
	int error;

	if (flavor_has(check->connection->flavor, TRAIT_SNAPSHOT_POSITION))
	{
		report(check, "lock_tables", true, "MariaDB is copied without the LOCK TABLES privilege.",
			   NULL);
		return;
	}

	has_gtids = server_describe(check->connection)->has_gtids;
	error = probe(check, "LOCK TABLES", "READ", MYSQL_ERROR_DATABASE_DENIED);
	if (error == MYSQL_ERROR_DATABASE_DENIED && has_gtids)
		report(check, "lock_tables", true,
			   psprintf("The account lacks the LOCK TABLES privilege. %s", without_key), NULL);
	else if (error != MYSQL_ERROR_DATABASE_DENIED && error != MYSQL_ERROR_TABLE_DENIED &&
			 error != MYSQL_ERROR_NO_TABLE && error != MYSQL_ERROR_NO_DATABASE &&
			 error != MYSQL_ERROR_LOCK_TIMEOUT)
		report(check, "lock_tables", has_gtids,
			   psprintf("The server refuses LOCK TABLES. %s %s",
						connection_error_detail(check->connection), without_key),
			   LOCK_REFUSED_HINT);
	else
		report_privilege(check, "lock_tables", "LOCK TABLES", error != MYSQL_ERROR_DATABASE_DENIED,
						 check->database);
}

static void
check_log_and_privileges(Check *check)
{
	bool sees_log = check_log(check);
	Requirement *last;

	check_select(check);
	check_lock_tables(check);
	report_privilege(check, "replication_client", "REPLICATION CLIENT", sees_log, NULL);
	report_privilege(check, "replication_slave", "REPLICATION SLAVE",
					 dump_is_permitted(check->connection), NULL);

	/* Append the alternative as an SQL comment, so that the fix can still be run as it is. */
	last = llast(check->requirements);
	if (!last->ok)
		last->fix = psprintf(
			"%s -- or add the source with method => 'poll', which needs only SELECT", last->fix);
}

List *
requirements_check(const Dsn *dsn, bool polled)
{
	Check check = {.database = dsn->values[DSN_DATABASE]};

	if (!check_connection(&check, dsn))
		return check.requirements;
	if (check_version(&check, polled))
	{
		connection_limit_lock_waits(check.connection, true);
		if (check.database != NULL)
			check_database(&check);
		if (polled)
			check_select(&check);
		else if (check_log_storage(&check))
			check_log_and_privileges(&check);
	}
	connection_close(check.connection);
	return check.requirements;
}

List *
requirements_check_server(Connection *connection, bool polled)
{
	Check check = {.connection = connection};

	if (check_version(&check, polled) && !polled && check_log_storage(&check))
		check_log(&check);
	return check.requirements;
}

void
requirements_enforce(List *requirements, const Dsn *dsn)
{
	StringInfoData details;
	StringInfoData fixes;
	ListCell *cell;

	initStringInfo(&details);
	initStringInfo(&fixes);
	foreach(cell, requirements)
	{
		const Requirement *requirement = lfirst(cell);

		if (requirement->ok)
			continue;
		appendStringInfo(&details, "%s%s: %s", details.len > 0 ? "\n" : "", requirement->name,
						 requirement->detail);
		if (requirement->fix != NULL)
			appendStringInfo(&fixes, "%s%s", fixes.len > 0 ? "\n" : "", requirement->fix);
	}
	if (details.len > 0)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot replicate from %s", dsn_describe(dsn)),
				errdetail("%s", details.data), errhint("%s", fixes.data));
}
