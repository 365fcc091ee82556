/*
 * unsent.c
 *		Telling a published target's faults from changes that it has yet to send to MySQL.
 *
 * A source's target can also be published to a destination, which sends the target's own changes to
 * MySQL.  Until such a change has been sent, the target differs from MySQL.  That is no fault, and
 * a repair would undo the change.  So verify() waits for the destination to catch up, and compares
 * again.  Writers may go on meanwhile, since a recheck keeps only the keys that have differed all
 * along.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "api/holdup.h"
#include "api/unsent.h"
#include "base/scratch.h"
#include "catalog/destination.h"
#include "catalog/poll.h"
#include "catalog/shared.h"
#include "copy/judge.h"
#include "destination/slot.h"
#include "report/progress.h"
#include "report/waiting.h"
#include "worker/delivery.h"

#define POLL_MS 2
#define STALL_MS 10000

/* Why it is futile to wait for a destination, or NULL. */
static const char *
find_obstacle(const DestinationRecord *destination, int worker_pid, TimestampTz advanced_at)
{
	const char *stoppage = destination_stoppage(destination);

	if (stoppage != NULL)
		return stoppage;
	if (holdup_is_ours(worker_pid))
		return "is waiting for this transaction";

	/*
	 * The destination may have no worker, or its worker may be queued behind another process that
	 * waits for our lock on the target.
	 */
	if (TimestampDifferenceExceeds(advanced_at, GetCurrentTimestamp(), STALL_MS))
		return "is making no progress";
	return NULL;
}

/* Waits until a destination has sent all that is committed.  If it cannot, says why. */
static const char *
await_destination(int id)
{
	MemoryContext caller = scratch_begin();
	XLogRecPtr goal = slot_flush_wal();
	XLogRecPtr reached = InvalidXLogRecPtr;
	TimestampTz advanced_at = GetCurrentTimestamp();
	TimestampTz noticed_at = advanced_at;
	const DestinationRecord *destination;
	const char *doubt = NULL;

	while ((destination = destination_load(id)) != NULL)
	{
		SourceSlot slot = shared_read(-id);
		const char *obstacle;

		if (slot.report.applied.offset >= goal)
			break;
		if (slot.report.applied.offset > reached)
		{
			reached = slot.report.applied.offset;
			advanced_at = GetCurrentTimestamp();
		}
		obstacle = find_obstacle(destination, slot.stream_pid, advanced_at);
		if (obstacle != NULL)
		{
			doubt = MemoryContextStrdup(
				caller, psprintf("destination \"%s\" %s", destination->name, obstacle));
			break;
		}
		if (progress_is_due(&noticed_at, GetCurrentTimestamp()))
			ereport(NOTICE, errmsg("waiting for destination \"%s\" to catch up", destination->name),
					errhidecontext(true));
		MemoryContextReset(CurrentMemoryContext);
		waiting_sleep(WAITING_WORKER, POLL_MS);
	}
	scratch_end(caller);
	return doubt;
}

const char *
unsent_rule_out(Sides *sides, Differences *differences, bool caller_has_written)
{
	List *destinations =
		differences->count > 0 ? published_ways_back(sides->source->table->id) : NIL;
	bool steady = false;
	ListCell *cell;

	if (destinations == NIL)
		return NULL;
	differences->steady_checks = 0;
	while (!steady && differences->count > 0 && !sides->outdated)
	{
		foreach(cell, destinations)
		{
			const char *doubt = await_destination(lfirst_int(cell));

			if (doubt != NULL)
				return doubt;
		}
		steady = judge_recheck(sides, differences);
	}
	if (differences->count == 0 || sides->outdated)
		return NULL;
	if (caller_has_written)
		return "this transaction has made changes, which are not sent until it commits";

	if (delivery_may_arrive_late(sides->upstream, destinations))
		return "the source reads from a replica, which may not have applied those changes yet";
	return NULL;
}

void
unsent_warn(const TableRecord *table, const char *doubt)
{
	ereport(WARNING,
			errmsg("table %s may differ from MySQL only by changes that have yet to be sent",
				   table_label(table)),
			errdetail("Its differences are not recorded, because %s.", doubt),
			errhint("Once the changes have been sent, call mysql_cdc.verify() again in a new "
					"transaction."));
}

void
unsent_refuse_repair(const TableRecord *table, const char *doubt)
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("cannot repair table %s, which may have changes that have yet to be sent",
				   table_label(table)),
			errdetail("A repair could undo those changes, because %s.", doubt),
			errhint("Call mysql_cdc.wait() for the destination, and repair in a new transaction.  "
					"If the source reads from a replica, let that catch up too, and call "
					"mysql_cdc.resync() instead."));
}

static void
report_held_table(const TableRecord *table, const DestinationRecord *destination,
				  const char *obstacle)
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("table %s cannot catch up, because destination \"%s\" %s", table_label(table),
				   destination->name, obstacle),
			errdetail("The table is not read from MySQL until its own changes have been sent."),
			errhint("See mysql_cdc.destinations.  If the destination has stopped, call "
					"mysql_cdc.resume(%s).",
					quote_literal_cstr(destination->name)));
}

void
unsent_require_running(const TableRecord *table)
{
	ListCell *cell;

	foreach(cell, delivery_ways_back(table))
	{
		const DestinationRecord *destination = destination_load(lfirst_int(cell));
		const char *obstacle =
			destination ? find_obstacle(destination, shared_read(-destination->id).stream_pid,
										GetCurrentTimestamp()) :
						  NULL;

		if (obstacle != NULL)
			report_held_table(table, destination, obstacle);
	}
}

/* Whether a way back of the table is paused or has failed, and so needs the user to go on. */
static bool
has_halted_way_back(const TableRecord *table)
{
	ListCell *cell;

	foreach(cell, delivery_ways_back(table))
	{
		const DestinationRecord *destination = destination_load(lfirst_int(cell));

		if (destination != NULL &&
			(!destination->running || strcmp(destination->state, "error") == 0))
			return true;
	}
	return false;
}

const TableRecord *
unsent_find_held_table(int source_id)
{
	ListCell *cell;

	/* A worker stores an error with each table that it holds up. */
	foreach(cell, sql_ints(catalog_query("SELECT table_id FROM mysql_cdc.table_progress"
										 " WHERE source_id = $1 AND last_error IS NOT NULL"
										 " AND state IN ('pending', 'copying', 'catching_up')"
										 " AND EXISTS (SELECT FROM mysql_cdc.published_config)",
										 param_int(source_id))))
	{
		const TableRecord *table = table_load(lfirst_int(cell));

		if (table != NULL && (table->life.task != TASK_NONE || source_is_polled(source_id)) &&
			has_halted_way_back(table))
			return table;
	}
	return NULL;
}
