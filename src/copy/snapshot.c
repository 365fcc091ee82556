/*
 * snapshot.c
 *		A snapshot of one MySQL table, and its place in the log.
 *
 * The place is given by two "marks".  The snapshot sees every transaction up to the low mark, and
 * none after the high mark.
 *
 * A transaction is written to the log before it becomes visible, so a position read just before a
 * snapshot may be ahead of it.  There are three sound ways to a low mark:
 *
 * - MariaDB tells a snapshot's exact position.
 * - MySQL's gtid_executed is never ahead of a later snapshot.  The log from there to its end after
 *	 the snapshot is a window of transactions that the snapshot may have.
 * - While the table is locked, no transaction on it can be logged but not yet visible.
 *
 * A table that is not transactional is read as it is at the time, and its changes are visible
 * before they are logged.  So any place that the stream has passed is a low mark, and the high mark
 * is the end of the log after the reading.  For an exact place, the table stays locked until the
 * reading has begun.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/value.h"
#include "utils/timestamp.h"

#include "copy/rate.h"
#include "copy/snapshot.h"
#include "mysql/requirements.h"
#include "relation/mapping.h"
#include "report/waiting.h"

#define COMMIT_POLL_MS 2
#define COMMIT_PATIENCE_MS 1000
#define AGREEING_READS 5

static void
begin_transaction(Upstream *upstream)
{
	connection_query(upstream->connection, "START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY");
}

/* The stream may have read transactions whose commits are still under way. */
static void
await_commits(TimestampTz since)
{
	if (TimestampDifferenceExceeds(since, GetCurrentTimestamp(), COMMIT_PATIENCE_MS))
		ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
				errmsg("MySQL has logged transactions that it has yet to commit"),
				errhint("It may be waiting for a semi-synchronous replica."));
	waiting_sleep(WAITING_SLEEP, COMMIT_POLL_MS);
}

/*
 * MariaDB returns a snapshot's position through variables that all sessions share, so a concurrent
 * SHOW STATUS can overwrite it with another position.  We therefore ask until the same answer keeps
 * coming.
 */
static LogPoint
ask_snapshot_point(Upstream *upstream)
{
	LogPoint point = {0};
	int agreeing = 0;

	while (agreeing < AGREEING_READS)
	{
		QueryResult *status =
			connection_query(upstream->connection, "SHOW STATUS LIKE 'binlog\\_snapshot\\_%'");
		LogPoint told = point_in_file(result_value(status, 0, 1),
									  strtou64(result_value(status, 1, 1), NULL, 10));

		agreeing = point_compare(told, point) == 0 ? agreeing + 1 : 1;
		point = told;
	}
	return point;
}

static LogMarks
begin_at_told_point(Upstream *upstream, const SourcePosition *applied)
{
	for (TimestampTz since = GetCurrentTimestamp();; await_commits(since))
	{
		LogPoint point;

		begin_transaction(upstream);
		point = ask_snapshot_point(upstream);
		if (point_compare(point, applied->point) >= 0)
			return (LogMarks){.low = point, .high = point};
	}
}

static LogMarks
begin_by_gtids(Upstream *upstream, const SourcePosition *applied)
{
	TimestampTz since = GetCurrentTimestamp();
	GtidSet *committed = server_committed_gtids(upstream->connection);

	while (!gtid_set_contains_all(committed, applied->gtids))
	{
		await_commits(since);
		committed = server_committed_gtids(upstream->connection);
	}
	begin_transaction(upstream);
	return (LogMarks){applied->point, committed, server_log_end(upstream->connection, NULL)};
}

static bool
try_lock(Connection *locker, const char *name, const char *mode)
{
	return connection_try_query(locker, psprintf("LOCK TABLES %s %s", name, mode)) != NULL;
}

static bool
lock_was_denied(Connection *locker)
{
	return connection_error_number(locker) == MYSQL_ERROR_DATABASE_DENIED ||
		   connection_error_number(locker) == MYSQL_ERROR_TABLE_DENIED;
}

/*
 * New writers overtake a waiting READ lock, so it may never be granted.  Only a WRITE lock makes
 * them wait.
 */
static bool
try_write_lock(const Upstream *upstream, Connection *locker, const char *name)
{
	if (!rate_allows_stall(upstream->source->id))
		return false;
	if (try_lock(locker, name, "WRITE"))
		return true;
	if (connection_error_number(locker) == MYSQL_ERROR_LOCK_TIMEOUT)
		rate_note_stall(upstream->source->id);
	return false;
}

/*
 * Whether a later attempt can succeed.  That includes a missing table, since the stream will soon
 * see its DROP or RENAME.
 */
static bool
lock_failed_for_now(Connection *locker)
{
	int error = connection_error_number(locker);

	return error == MYSQL_ERROR_LOCK_TIMEOUT || error == MYSQL_ERROR_DEADLOCK ||
		   error == MYSQL_ERROR_NO_TABLE || error == MYSQL_ERROR_NO_DATABASE;
}

/*
 * Locks a table on the connection `locker`, which releases any earlier lock of that connection.
 * Gives false if the server refuses locks and the lock is not `required`.
 */
static bool
lock_table(const Upstream *upstream, Connection *locker, const SchemaTable *definition,
		   bool required)
{
	const char *name = quote_mysql_table(definition->database, definition->name);
	const char *refusal;

	if (try_lock(locker, name, "READ"))
		return true;
	refusal = connection_error_detail(locker);
	if (!lock_failed_for_now(locker) && !required)
		return false;
	if (!lock_failed_for_now(locker))
		ereport(
			ERROR,
			errcode(lock_was_denied(locker) ? ERRCODE_INSUFFICIENT_PRIVILEGE :
											  ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("an exact copy of %s needs a brief lock on it", name), errdetail("%s", refusal),
			lock_was_denied(locker) ?
				errhint("GRANT LOCK TABLES to the MySQL account, then call mysql_cdc.resume().") :
				errhint(LOCK_REFUSED_HINT " Then call mysql_cdc.resume()."));

	if (!table_is_transactional(definition) || !try_write_lock(upstream, locker, name))
		ereport(
			ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
			errmsg("could not lock %s in MySQL for the moment that a snapshot takes", name),
			errdetail("%s", refusal),
			errhint(
				"A long or prepared transaction may have written to it.  The copy will be tried again."));
	return true;
}

/*
 * On MySQL 5.7 a cascade ignores a lock on the child table.  So we lock, in turn, each table that a
 * cascade can come from.  Once we have had each lock, all cascades that were logged earlier have
 * committed.
 */
static void
lock_ancestors_in_turn(Upstream *upstream, Connection *locker, const SchemaTable *child,
					   List **seen)
{
	check_stack_depth();
	for (int i = 0; i < child->foreign_key_count; i++)
	{
		const SchemaForeignKey *key = &child->foreign_keys[i];
		String *name = makeString(quote_mysql_table(key->parent_database, key->parent_name));
		const SchemaTable *parent;

		if (!foreign_key_cascades(key) || list_member(*seen, name))
			continue;
		*seen = lappend(*seen, name);
		parent = upstream_describe(upstream, key->parent_database, key->parent_name);
		if (parent == NULL)
			continue;
		lock_table(upstream, locker, parent, true);
		connection_query(locker, "UNLOCK TABLES");
		lock_ancestors_in_turn(upstream, locker, parent, seen);
	}
}

static bool
cascades_ignore_locks(const Upstream *upstream, const SchemaTable *definition)
{
	return !flavor_has(upstream->server->flavor, TRAIT_CASCADES_AWAIT_LOCKS) &&
		   first_cascade(definition) != NULL;
}

/* Gives false if the server refuses locks and they are not `required`. */
static bool
begin_under_lock(Upstream *upstream, const SchemaTable *definition, bool required,
				 SourceSnapshot *snapshot)
{
	LogMarks *marks = &snapshot->marks;

	snapshot->locker = upstream_open_connection(upstream);
	connection_limit_lock_waits(snapshot->locker, true);
	if (cascades_ignore_locks(upstream, definition))
	{
		marks->low = server_log_end(upstream->connection, NULL);
		lock_ancestors_in_turn(upstream, snapshot->locker, definition, &(List *){NIL});
	}
	if (!lock_table(upstream, snapshot->locker, definition, required))
	{
		snapshot_reading(snapshot);
		return false;
	}
	begin_transaction(upstream);
	marks->high = server_log_end(upstream->connection, NULL);
	if (!point_is_valid(marks->low))
		marks->low = marks->high;
	if (table_is_transactional(definition))
		snapshot_reading(snapshot);
	return true;
}

bool
snapshot_needs_lock(const Upstream *upstream, const SchemaTable *definition,
					const SourcePosition *applied)
{
	return table_is_transactional(definition) &&
		   !flavor_has(upstream->server->flavor, TRAIT_SNAPSHOT_POSITION) &&
		   (!upstream->server->has_gtids || applied->gtids == NULL);
}

SourceSnapshot
snapshot_open(Upstream *upstream, const SchemaTable *definition, const SourcePosition *applied,
			  Precision precision)
{
	SourceSnapshot snapshot = {0};
	bool exact = precision == PRECISION_EXACT;

	/* Waiting for a read lock blocks nobody in MySQL, but it delays our own other work. */
	connection_limit_lock_waits(upstream->connection, true);
	if (precision == PRECISION_NONE || !upstream_has_log(upstream))
		begin_transaction(upstream);
	else if (!table_is_transactional(definition))
	{
		if (!exact ||
			!begin_under_lock(upstream, definition,
							  !flavor_has(upstream->server->flavor, TRAIT_SNAPSHOT_POSITION),
							  &snapshot))
		{
			begin_transaction(upstream);
			snapshot.marks.low = applied->point;
		}
	}
	else if (snapshot_needs_lock(upstream, definition, applied))
		begin_under_lock(upstream, definition, true, &snapshot);
	else if (flavor_has(upstream->server->flavor, TRAIT_SNAPSHOT_POSITION))
		snapshot.marks = begin_at_told_point(upstream, applied);
	else if (!exact || cascades_ignore_locks(upstream, definition) ||
			 !begin_under_lock(upstream, definition, false, &snapshot))
		snapshot.marks = begin_by_gtids(upstream, applied);
	return snapshot;
}

const SchemaTable *
snapshot_describe(Upstream *upstream, const char *database, const char *name,
				  const SchemaTable *known)
{
	Connection *connection = upstream->connection;
	const char *read_nothing =
		psprintf("SELECT 1 FROM %s LIMIT 0", quote_mysql_table(database, name));

	if (connection_try_query(connection, read_nothing) == NULL &&
		connection_error_number(connection) != MYSQL_ERROR_NO_TABLE &&
		connection_error_number(connection) != MYSQL_ERROR_NO_DATABASE)
		connection_raise(connection);
	return upstream_describe_again(upstream, database, name, known);
}

void
snapshot_reading(SourceSnapshot *snapshot)
{
	if (snapshot->locker != NULL)
		connection_close(snapshot->locker);
	snapshot->locker = NULL;
}

void
snapshot_close(Upstream *upstream, SourceSnapshot *snapshot)
{
	snapshot_reading(snapshot);
	connection_query(upstream->connection, "COMMIT");
	connection_limit_lock_waits(upstream->connection, false);
}
