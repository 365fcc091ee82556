/*
 * activity.c
 *		The SQL functions behind the live columns of the views.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/array.h"
#include "access/htup_details.h"
#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "catalog/counts.h"
#include "catalog/poll_times.h"
#include "catalog/shared.h"
#include "catalog/version.h"

PG_FUNCTION_INFO_V1(mysql_cdc_activity);
PG_FUNCTION_INFO_V1(mysql_cdc_live_counts);
PG_FUNCTION_INFO_V1(mysql_cdc_polled_lag);

Datum
mysql_cdc_activity(PG_FUNCTION_ARGS)
{
	SourceSlot slot = shared_read(PG_GETARG_INT32(0));
	const StreamReport *report = &slot.report;
	bool connected = point_is_valid(report->applied);
	TimestampTz now = GetCurrentTimestamp();
	const char *problem = version_differs() ? version_problem() : shared_problem(&slot);

	/* A heartbeat shows that we have everything, but only as long as heartbeats keep coming. */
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

Datum
mysql_cdc_live_counts(PG_FUNCTION_ARGS)
{
	TableCounts totals;

	if (!counts_find(PG_GETARG_INT32(0), &totals))
		PG_RETURN_NULL();
	PG_RETURN_ARRAYTYPE_P(
		construct_array((Datum[]){Int64GetDatum(totals.inserts), Int64GetDatum(totals.updates),
								  Int64GetDatum(totals.deletes)},
						3, INT8OID, sizeof(int64), FLOAT8PASSBYVAL, TYPALIGN_DOUBLE));
}

Datum
mysql_cdc_polled_lag(PG_FUNCTION_ARGS)
{
	TimestampTz current_as_of = poll_times_find(PG_GETARG_INT32(0));

	if (current_as_of == 0)
		PG_RETURN_NULL();
	return DirectFunctionCall2(timestamp_mi, TimestampTzGetDatum(GetCurrentTimestamp()),
							   TimestampTzGetDatum(current_as_of));
}
