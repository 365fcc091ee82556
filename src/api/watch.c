/*
 * watch.c
 *		The SQL routines that watch a source: its worker's report, and waiting for it.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "executor/spi.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "storage/latch.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "api/arguments.h"
#include "worker/shared.h"

#define CATALOG_POLL_MS 20

#define NO_WORKER_PROBLEM                                                                          \
	"no background worker is free for %s\nHINT: Raise max_worker_processes, and restart the server."

PG_FUNCTION_INFO_V1(mysql_cdc_activity);
PG_FUNCTION_INFO_V1(mysql_cdc_wait);

static char *
slot_problem(const SourceSlot *slot)
{
	if (slot->lacks_stream_worker || slot->report.lacks_copy_worker)
		return psprintf(NO_WORKER_PROBLEM, slot->lacks_stream_worker ? "streaming" : "copying");
	return NULL;
}

Datum
mysql_cdc_activity(PG_FUNCTION_ARGS)
{
	SourceSlot slot = shared_read(PG_GETARG_INT32(0));
	const StreamReport *report = &slot.report;
	bool connected = point_is_valid(report->applied);
	TimestampTz now = GetCurrentTimestamp();
	const char *problem = slot_problem(&slot);

	/* A heartbeat says that nothing is missing, but only for as long as they keep coming. */
	bool current = report->drained && !TimestampDifferenceExceeds(report->current_as_of, now, 1000);
	Datum values[] = {
		Int32GetDatum(slot.stream_pid),
		CStringGetTextDatum(report->file_name),
		Int64GetDatum((int64) report->applied.offset),
		DirectFunctionCall2(timestamp_mi, TimestampTzGetDatum(now),
							TimestampTzGetDatum(current ? now : report->current_as_of)),
		Int64GetDatum(report->lag_bytes),
		problem ? CStringGetTextDatum(problem) : (Datum) 0,
	};
	bool nulls[] = {slot.stream_pid == 0,
					!connected,
					!connected,
					report->current_as_of == 0,
					!connected || report->lag_bytes < 0,
					problem == NULL};
	TupleDesc descriptor;

	get_call_result_type(fcinfo, NULL, &descriptor);
	PG_RETURN_DATUM(HeapTupleGetDatum(heap_form_tuple(BlessTupleDesc(descriptor), values, nulls)));
}

typedef struct Waiter
{
	Origin *origin;
	LogPoint goal;
	LogPoint verified; /* a place that the server's log is known to reach */
} Waiter;

/* Raises if the source will not get there by itself.  Returns it as it is now. */
static SourceRecord *
check_health(const SourceRecord *waited_for)
{
	SourceRecord *source = source_load(waited_for->id);
	char *error;
	int failed;

	if (source == NULL || !source->running)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg(source ? "source \"%s\" is paused" : "source \"%s\" has been removed",
					   waited_for->name),
				source ? errhint("Call mysql_cdc.resume().") : 0);
	if (strcmp(source->state, "error") == 0)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("source \"%s\" has failed: %s", source->name, source->last_error));
	failed = table_first_failure(source->id, &error);
	if (failed != 0)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("table %s has failed: %s", table_label(table_load(failed)), error),
			errhint(
				"mysql_cdc.tables has the details.  Once the cause is mended, call mysql_cdc.resume()."));
	return source;
}

static bool
stream_has_arrived(Waiter *waiter)
{
	StreamReport report = shared_read(waiter->origin->source->id).report;

	if (point_compare(report.applied, waiter->goal) < 0 ||
		strcmp(report.server_identity, waiter->origin->server->identity) != 0)
		return false;

	/* The worker may not have noticed yet that the log has been reset. */
	if (point_compare(report.applied, waiter->verified) > 0)
		waiter->verified = server_log_end(waiter->origin->connection, NULL);
	return point_compare(report.applied, waiter->verified) <= 0;
}

static void
report_timeout(const SourceRecord *source)
{
	SourceSlot slot = shared_read(source->id);
	const char *problem = slot_problem(&slot) ? slot_problem(&slot) : source->last_error;
	int under_way = table_count_under_way(source->id);

	ereport(ERROR, errcode(ERRCODE_QUERY_CANCELED),
			errmsg("timed out waiting for source \"%s\"", source->name),
			problem ? errdetail("It is retrying: %s", problem) :
			under_way > 0 ?
					  errdetail_plural("%d table is not streaming yet.",
									   "%d tables are not streaming yet.", under_way, under_way) :
					  errdetail("It has not reached the end of the log yet."),
			errhint("It goes on meanwhile.  See mysql_cdc.sources and mysql_cdc.tables."));
}

Datum
mysql_cdc_wait(PG_FUNCTION_ARGS)
{
	SourceRecord *source = argument_source(fcinfo);
	TimestampTz deadline = DT_NOEND;
	TimestampTz checked_at = 0;
	MemoryContext context;
	Waiter waiter;

	if (castNode(CallContext, fcinfo->context)->atomic)
		ereport(ERROR, errcode(ERRCODE_ACTIVE_SQL_TRANSACTION),
				errmsg("mysql_cdc.wait cannot run inside a transaction block"),
				errdetail("The workers would not see what the transaction has done."),
				errhint("Commit first, and send the CALL as a statement of its own."));
	source_check_owner(source);
	if (!PG_ARGISNULL(1))
		deadline = DatumGetTimestampTz(
			DirectFunctionCall2(timestamptz_pl_interval, TimestampTzGetDatum(GetCurrentTimestamp()),
								PG_GETARG_DATUM(1)));
	check_health(source);

	SPI_connect_ext(SPI_OPT_NONATOMIC);
	waiter.origin = source_connect(source_load(source->id));
	waiter.goal = waiter.verified = server_log_end(waiter.origin->connection, NULL);
	context = AllocSetContextCreate(CurrentMemoryContext, "wait", ALLOCSET_DEFAULT_SIZES);
	for (;;)
	{
		TimestampTz now = GetCurrentTimestamp();
		bool arrived;

		MemoryContextSwitchTo(context);
		MemoryContextReset(context);

		/* Tables come last, as the stream may find more work for them on its way. */
		arrived = stream_has_arrived(&waiter);
		if (TimestampDifferenceExceeds(checked_at, now, arrived ? 0 : CATALOG_POLL_MS) ||
			now >= deadline)
		{
			/* Holding a snapshot all this time would keep the targets from being pruned. */
			SPI_commit();
			PushActiveSnapshot(GetTransactionSnapshot());
			source = check_health(waiter.origin->source);
			if (arrived && table_count_unready(source->id) == 0)
				break;
			if (now >= deadline)
				report_timeout(source);
			PopActiveSnapshot();
			checked_at = now;
		}
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
						 arrived ? CATALOG_POLL_MS / 2 : 2, PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
	}
	PopActiveSnapshot();
	SPI_finish();
	PG_RETURN_VOID();
}
