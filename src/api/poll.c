/*
 * poll.c
 *		The arguments that make a source a polled one.
 */
#include "postgres.h"

#include "utils/fmgrprotos.h"

#include "api/arguments.h"
#include "api/poll.h"
#include "catalog/poll.h"

#define DEFAULT_INTERVAL "1 s"

bool
poll_method_argument(FunctionCallInfo fcinfo, int number)
{
	const char *method = PG_ARGISNULL(number) ? "binlog" : trimmed(argument_text(fcinfo, number));

	if (pg_strcasecmp(method, "poll") != 0 && pg_strcasecmp(method, "binlog") != 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("invalid value for method: \"%s\"", method),
				errhint("Valid values are \"binlog\", \"poll\"."));
	return pg_strcasecmp(method, "poll") == 0;
}

void
poll_interval_argument(FunctionCallInfo fcinfo, int number, int source_id, bool polled)
{
	const char *interval = DEFAULT_INTERVAL;

	if (!PG_ARGISNULL(number) && !polled)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("poll_interval is only for polled sources"),
				errhint("Add the source with method => 'poll'."));
	if (!PG_ARGISNULL(number))
		interval = DatumGetCString(DirectFunctionCall1(interval_out, PG_GETARG_DATUM(number)));
	if (polled)
		poll_set_interval(source_id, interval);
}

void
poll_require_log(const SourceRecord *source, const char *feature)
{
	if (source_is_polled(source->id))
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("%s needs the binary log, and source \"%s\" is polled", feature, source->name));
}
