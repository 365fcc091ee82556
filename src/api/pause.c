/*
 * pause.c
 *		The SQL routines that stop and start a source: now, at a given place, or for one run.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "executor/spi.h"
#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "api/alter.h"
#include "api/destinations.h"
#include "api/poll.h"
#include "api/wait.h"
#include "catalog/counts.h"
#include "catalog/events.h"
#include "catalog/generation.h"
#include "catalog/shared.h"
#include "catalog/totals.h"
#include "log/stop.h"

PG_FUNCTION_INFO_V1(mysql_cdc_pause);
PG_FUNCTION_INFO_V1(mysql_cdc_resume);
PG_FUNCTION_INFO_V1(mysql_cdc_run);

static SourceRecord *
pause_now(FunctionCallInfo fcinfo)
{
	SourceRecord *source = argument_source_to_change(fcinfo, true);

	counts_save(source->id, 0);
	source_set_running(source->id, false);
	if (source->running)
		event_record(source->id, "configuration", "paused");
	return source;
}

/*
 * Whether the source has already passed `stop`.  The worker may be ahead of the saved position, but
 * only by changes to tables that we do not replicate, so the saved position is good enough.
 */
static bool
is_behind(const Stop *stop, const SourceRecord *source)
{
	const SourcePosition *position = &source->position;

	if (stop->gtids != NULL)
		return !gtid_set_contains_all(stop->gtids, position->gtids) &&
			   stop_is_reached(stop, position);
	if (point_is_valid(stop->point))
		return point_compare(stop->point, position->point) < 0;
	return stop->time + SetEpochTimestamp() < source->current_as_of - USECS_PER_SEC;
}

static void
pause_at(FunctionCallInfo fcinfo, const char *at)
{
	SourceRecord *source = argument_source_to_change(fcinfo, false);
	Stop stop = stop_parse(at);

	poll_require_log(source, "stopping at a given place");
	if (stop.gtids != NULL && source->position.gtids == NULL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("source \"%s\" has no GTIDs", source->name),
				errhint("Give a position, such as 'binlog.000012:3456', or a time."));
	if (is_behind(&stop, source))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("source \"%s\" is already beyond \"%s\"", source->name, at),
				errdetail("It is at %s:" UINT64_FORMAT ".", source->position.file_name,
						  source->position.point.offset));
	source_set_stop(source->id, stop_normalize(at));
	if (!source->running)
		ereport(NOTICE,
				errmsg("source \"%s\" is paused, and will run up to there when it is resumed",
					   source->name));
}

Datum
mysql_cdc_pause(PG_FUNCTION_ARGS)
{
	if (PG_ARGISNULL(1) && argument_is_destination(fcinfo))
		destination_pause_or_resume(fcinfo, false);
	else if (PG_ARGISNULL(1))
		source_set_stop(pause_now(fcinfo)->id, NULL);
	else
		pause_at(fcinfo, argument_required(fcinfo, 1, "at"));
	PG_RETURN_VOID();
}

static SourceRecord *
resume(FunctionCallInfo fcinfo)
{
	SourceRecord *source = argument_source_locked(fcinfo);
	List *troubled = table_ids_in_trouble(source->id);
	ListCell *cell;

	/*
	 * A monitoring job may call resume() often, and must not disturb a source that is doing well.
	 */
	if (source->running && source->last_error == NULL && troubled == NIL &&
		shared_read(source->id).stream_pid != 0)
		return source;

	generation_advance(source);
	source_mend(source->id);
	source_set_running(source->id, true);
	source_set_state(source->id, "streaming", NULL);
	foreach(cell, troubled)
		alter_retry(source, table_load(lfirst_int(cell)));
	if (!source->running)
		event_record(source->id, "configuration", "resumed");
	return source;
}

Datum
mysql_cdc_resume(PG_FUNCTION_ARGS)
{
	if (argument_is_destination(fcinfo))
		destination_pause_or_resume(fcinfo, true);
	else
		resume(fcinfo);
	PG_RETURN_VOID();
}

static Datum
report_run(FunctionCallInfo fcinfo, const SourceRecord *source, SourceTotals before, bool caught_up)
{
	SourceTotals after = totals_of_source(source->id);
	Datum values[] = {
		BoolGetDatum(caught_up),
		Int64GetDatum(Max(after.rows_copied - before.rows_copied, 0)),
		Int64GetDatum(after.counts.inserts - before.counts.inserts),
		Int64GetDatum(after.counts.updates - before.counts.updates),
		Int64GetDatum(after.counts.deletes - before.counts.deletes),
		CStringGetTextDatum(source->position.file_name),
		Int64GetDatum((int64) source->position.point.offset),
	};
	bool nulls[lengthof(values)] = {0};
	TupleDesc descriptor;

	get_call_result_type(fcinfo, NULL, &descriptor);
	return PointerGetDatum(SPI_returntuple(heap_form_tuple(descriptor, values, nulls), descriptor));
}

Datum
mysql_cdc_run(PG_FUNCTION_ARGS)
{
	TimestampTz deadline = wait_deadline(fcinfo, 1);
	int64 patience =
		PG_ARGISNULL(2) ? PG_INT64_MAX : wait_deadline(fcinfo, 2) - GetCurrentTimestamp();
	SourceRecord *source;
	SourceTotals before;
	WaitOutcome outcome;
	bool stopped;
	Datum result;

	wait_begin_procedure(fcinfo, "run");
	source = resume(fcinfo);
	before = totals_of_source(source->id);
	outcome = wait_for_source(source, deadline, patience, CALLER_RUN);

	stopped = source_running_generation(source->id) < 0;
	pause_now(fcinfo);
	SPI_commit();
	if (outcome == WAIT_HOPELESS && !stopped)
		wait_check_health(source);
	if (outcome == WAIT_ARRIVED)
		wait_check_differences(source);
	result = report_run(fcinfo, source_load(source->id), before, outcome == WAIT_ARRIVED);
	SPI_finish();
	return result;
}
