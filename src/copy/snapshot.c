/*
 * snapshot.c
 *		A snapshot of MySQL, and its place in the log.
 *
 * A transaction is written to the log before it becomes visible, so a position read just before a
 * snapshot may be ahead of it.  There are three sound ways:
 *
 * - MariaDB tells a snapshot's exact position.
 * - MySQL's gtid_executed is never ahead of a later snapshot.  The log from there to its end after
 *	 the snapshot is a window of transactions that the snapshot may have.
 * - While the tables are locked, no transaction on them is in between.
 *
 * A table that is not transactional is read as it is at the time, so its lock is held until the
 * reading has begun, and without one its window lasts until the reading has ended.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/value.h"

#include "catalog/poll.h"
#include "copy/snapshot.h"
#include "mysql/requirements.h"
#include "report/waiting.h"
#include "stream/registry.h"

#define COMMIT_POLL_MS 2
#define AGREEING_READS 5

static bool
all_transactional(List *definitions)
{
	ListCell *cell;

	foreach(cell, definitions)
	{
		if (strcmp(((SchemaTable *) lfirst(cell))->engine, "innodb") != 0)
			return false;
	}
	return true;
}

static void
begin_transaction(Origin *origin)
{
	connection_query(origin->connection, "START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY");
}

/*
 * MariaDB hands the answer over in variables that all sessions share, so a SHOW STATUS that runs at
 * the same moment can put its own position there.  Ours is the one that keeps coming.
 */
static LogPoint
mariadb_snapshot_point(Origin *origin)
{
	LogPoint point = {0};
	int agreeing = 0;

	while (agreeing < AGREEING_READS)
	{
		QueryResult *status =
			connection_query(origin->connection, "SHOW STATUS LIKE 'binlog\\_snapshot\\_%'");
		LogPoint told = point_in_file(result_value(status, 0, 1),
									  strtou64(result_value(status, 1, 1), NULL, 10));

		agreeing = point_compare(told, point) == 0 ? agreeing + 1 : 1;
		point = told;
	}
	return point;
}

/* On 5.7 a cascade ignores the lock on its child, so the tables that it can come from are added. */
static List *
add_lock_names(Origin *origin, List *names, const SchemaTable *definition)
{
	String *name = makeString(quote_mysql_table(definition->database, definition->name));

	if (list_member(names, name))
		return names;
	names = lappend(names, name);
	for (int i = 0; origin->server->version < 80000 && i < definition->foreign_key_count; i++)
	{
		const SchemaForeignKey *foreign_key = &definition->foreign_keys[i];
		const SchemaTable *parent =
			foreign_key_cascades(foreign_key) ?
				origin_describe(origin, foreign_key->parent_database, foreign_key->parent_name) :
				NULL;

		if (parent != NULL)
			names = add_lock_names(origin, names, parent);
	}
	return names;
}

static bool
try_lock(Connection *locker, List *names, const char *mode)
{
	StringInfoData sql;
	ListCell *cell;

	initStringInfo(&sql);
	foreach(cell, names)
		appendStringInfo(&sql, "%s %s %s", sql.len > 0 ? "," : "LOCK TABLES", strVal(lfirst(cell)),
						 mode);
	return connection_try_query(locker, sql.data) != NULL;
}

static bool
lock_was_denied(Connection *locker)
{
	return connection_error_number(locker) == MYSQL_ERROR_DATABASE_DENIED ||
		   connection_error_number(locker) == MYSQL_ERROR_TABLE_DENIED;
}

/* Whether a later attempt can succeed.  Of a table that is gone, the stream will soon tell. */
static bool
lock_failed_for_now(Connection *locker)
{
	int error = connection_error_number(locker);

	return error == MYSQL_ERROR_LOCK_TIMEOUT || error == MYSQL_ERROR_DEADLOCK ||
		   error == MYSQL_ERROR_NO_TABLE || error == MYSQL_ERROR_NO_DATABASE;
}

/* Returns the connection that holds the locks, or NULL if they are refused and not `required`. */
static Connection *
lock_tables(Origin *origin, List *definitions, bool required)
{
	Connection *locker = origin_open_connection(origin);
	List *names = NIL;
	const char *refusal;
	ListCell *cell;

	foreach(cell, definitions)
		names = add_lock_names(origin, names, lfirst(cell));
	connection_query(locker, "SET SESSION lock_wait_timeout = 1");
	if (try_lock(locker, names, "READ"))
		return locker;
	refusal = connection_error_detail(locker);
	if (!lock_failed_for_now(locker) && !required)
	{
		connection_close(locker);
		return NULL;
	}
	if (!lock_failed_for_now(locker))
		ereport(
			ERROR,
			errcode(lock_was_denied(locker) ? ERRCODE_INSUFFICIENT_PRIVILEGE :
											  ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("an exact copy of %s needs a brief lock on it", strVal(linitial(names))),
			errdetail("%s", refusal),
			lock_was_denied(locker) ?
				errhint("GRANT LOCK TABLES to the MySQL account, then call mysql_cdc.resume().") :
				errhint(LOCK_REFUSED_HINT " Then call mysql_cdc.resume()."));

	/* New writers overtake a waiting READ lock, but not a WRITE lock. */
	if (!all_transactional(definitions) || !try_lock(locker, names, "WRITE"))
		ereport(
			ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
			errmsg("could not lock %s in MySQL for the moment that a snapshot takes",
				   strVal(linitial(names))),
			errdetail("%s", refusal),
			errhint(
				"A long or prepared transaction may have written to it.  The copy will be tried again."));
	return locker;
}

/* The stream may have read transactions whose commits are still under way. */
static GtidSet *
await_commits(Origin *origin, const GtidSet *streamed)
{
	for (;;)
	{
		GtidSet *committed = server_committed_gtids(origin->connection);

		if (gtid_set_contains_all(committed, streamed))
			return committed;
		waiting_sleep(WAITING_SLEEP, COMMIT_POLL_MS);
	}
}

SourceSnapshot
snapshot_open(Origin *origin, List *definitions, bool exact)
{
	const SourcePosition *streamed = &origin->source->position;
	bool transactional = all_transactional(definitions);
	bool mariadb = origin->server->mariadb;
	bool by_gtid = !mariadb && origin->server->has_gtids && streamed->gtids != NULL;
	SourceSnapshot snapshot = {.polled = source_is_polled(origin->source->id)};

	/* The comparison that follows such a copy makes up for its having no place. */
	if (snapshot.polled)
	{
		begin_transaction(origin);
		snapshot.start = snapshot.window_end = POLL_POINT;
		return snapshot;
	}
	if (!transactional || (!mariadb && (exact || !by_gtid)))
		snapshot.locker = lock_tables(origin, definitions, !mariadb && !by_gtid);

	if (snapshot.locker != NULL)
	{
		begin_transaction(origin);
		snapshot.start = snapshot.window_end = server_log_end(origin->connection, NULL);
		if (transactional)
			snapshot_reading(&snapshot);
	}
	else if (mariadb)
	{
		begin_transaction(origin);
		snapshot.start = snapshot.window_end = mariadb_snapshot_point(origin);
	}
	else
	{
		snapshot.start = streamed->point;
		snapshot.start_gtids = await_commits(origin, streamed->gtids);
		begin_transaction(origin);
		snapshot.window_end = server_log_end(origin->connection, NULL);
	}

	/* Unknown until the reading has ended. */
	if (!transactional && snapshot.locker == NULL)
		snapshot.window_end = (LogPoint){0};
	return snapshot;
}

void
snapshot_reading(SourceSnapshot *snapshot)
{
	if (snapshot->locker != NULL)
		connection_close(snapshot->locker);
	snapshot->locker = NULL;
}

LogPoint
snapshot_close(Origin *origin, SourceSnapshot *snapshot)
{
	LogPoint end;

	snapshot_reading(snapshot);
	connection_query(origin->connection, "COMMIT");
	end = snapshot->polled ? (LogPoint){0} : server_log_end(origin->connection, NULL);
	if (!point_is_valid(snapshot->window_end))
		snapshot->window_end = end;
	return end;
}
