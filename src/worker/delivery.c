/*
 * delivery.c
 *		Keeps a worker from reading a table's rows from MySQL before its way back has delivered.
 *
 * A table has a "way back" if a destination sends its target's own changes to the MySQL table that
 * it is replicated from.  A change that has yet to be sent looks like a wrong row, so a mend, a new
 * load or a poll would undo it.  These therefore read MySQL only once each way back has passed the
 * present end of the WAL.  We do not know which tables the unsent WAL has changed, so a destination
 * that is stopped holds up all of its tables.  A change that commits after the check can still be
 * undone in the target, though it reaches MySQL.
 *
 * This cannot deadlock.  A destination never waits for a table's task, and we wait for a
 * destination for only a moment before we give up the transaction's locks.  If a destination cannot
 * get past a change, unpublishing the table lets both go on.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "catalog/destination.h"
#include "catalog/shared.h"
#include "destination/slot.h"
#include "report/waiting.h"
#include "worker/delivery.h"
#include "worker/failure.h"

#define POLL_MS 2
#define PATIENCE_MS 1000

static XLogRecPtr
sent_up_to(int destination_id)
{
	return shared_read(-destination_id).report.applied.offset;
}

/* Returns whether the destination has sent all that was committed before the call. */
static bool
await_destination(int id)
{
	/*
	 * The goal of the last wait that was in vain.  We do not wait for a destination that has yet to
	 * get that far, or else one with many tables would keep the stream worker waiting all the time.
	 */
	static XLogRecPtr missed_goal;

	TimestampTz began_at = GetCurrentTimestamp();
	XLogRecPtr goal;

	if (sent_up_to(id) < missed_goal)
		return false;
	goal = slot_flush_wal();
	while (sent_up_to(id) < goal)
	{
		if (TimestampDifferenceExceeds(began_at, GetCurrentTimestamp(), PATIENCE_MS))
		{
			missed_goal = goal;
			return false;
		}
		waiting_sleep(WAITING_WORKER, POLL_MS);
	}
	return true;
}

static ErrorData *
describe_obstacle(const DestinationRecord *destination, const char *obstacle, const char *remedy)
{
	ErrorData *error = palloc0(sizeof(ErrorData));

	error->sqlerrcode = ERRCODE_LOCK_NOT_AVAILABLE;
	error->message =
		psprintf("the table waits for destination \"%s\", which %s", destination->name, obstacle);
	error->detail = "Reading MySQL's rows now would undo the target's changes that MySQL lacks.";
	error->hint =
		psprintf("%s  To give those changes up, call mysql_cdc.unpublish_table().", remedy);
	return error;
}

List *
delivery_ways_back(const TableRecord *table)
{
	/* A first load fills an empty target, so it has nothing to undo. */
	if (table->life.first_fill && table->life.task == TASK_LOAD)
		return NIL;
	return published_ways_back(table->id);
}

bool
delivery_may_arrive_late(const Upstream *upstream, List *destinations)
{
	bool all_direct = true;
	ListCell *cell;

	foreach(cell, destinations)
		all_direct &= destination_writes_to(lfirst_int(cell), upstream->server->identity);

	/*
	 * If the account may not list the replication channels, the only sign of a likely replica is
	 * that server_replica_state() advises granting that privilege.
	 */
	return !all_direct && (server_is_replica(upstream->connection) ||
						   server_replica_state(upstream->connection).advice != NULL);
}

/* Returns why the table's rows must not be read yet, or NULL. */
static ErrorData *
find_obstacle(const Upstream *upstream, const TableRecord *table, bool reads_now)
{
	ListCell *cell;

	foreach(cell, delivery_ways_back(table))
	{
		const DestinationRecord *destination = destination_load(lfirst_int(cell));
		const char *stoppage;

		if (destination == NULL)
			continue;
		stoppage = destination_stoppage(destination);
		if (stoppage != NULL)
			return describe_obstacle(
				destination, stoppage,
				psprintf("See mysql_cdc.destinations, and call mysql_cdc.resume(%s).",
						 quote_literal_cstr(destination->name)));
		if (reads_now && !await_destination(destination->id))
			return describe_obstacle(destination, "is behind",
									 "The table goes on once the destination has caught up.");
		if (!destination_writes_to(destination->id, upstream->server->identity) &&
			server_replica_state(upstream->connection).stopped)
			return describe_obstacle(destination, "reaches the source through a stopped replica",
									 "Start replication on the source's server.");
	}
	return NULL;
}

void
delivery_require(const Upstream *upstream, const TableRecord *table)
{
	const ErrorData *error = find_obstacle(upstream, table, true);

	if (error != NULL)
		ereport(ERROR, errcode(error->sqlerrcode), errmsg("%s", error->message),
				errdetail("%s", error->detail), errhint("%s", error->hint));
}

bool
delivery_puts_off(const Upstream *upstream, TableRecord *table, bool reads_now)
{
	const ErrorData *error = find_obstacle(upstream, table, reads_now);

	if (error != NULL)
		table_put_off(table, failure_retry_time());

	/* If the table was put off before and may now go on, this takes the error back. */
	if (table->life.not_before != 0)
		table_set_error(table->id, error);
	return error != NULL;
}
