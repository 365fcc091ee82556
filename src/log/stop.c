/*
 * stop.c
 *		A place at which reading the log is to stop: a position, a GTID set or a time.
 */
#include "postgres.h"

#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/json.h"
#include "utils/timestamp.h"

#include "log/stop.h"

#define POSITION_FORM "^\\S.*\\.\\d{6,}\\s*[:/ ]\\s*\\d+$"
#define MYSQL_GTID_FORM "^[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}\\s*:"

/*
 * A date such as 2024-01-02 has this form too.  We take it for a date, since such a domain id is
 * unlikely.
 */
#define MARIADB_GTID_FORM                                                                          \
	"^(?!(19|20)\\d\\d-\\d\\d?-\\d\\d?$)\\d+-\\d+-\\d+(\\s*,\\s*\\d+-\\d+-\\d+)*$"

static bool
has_form(const char *text, const char *form)
{
	return DatumGetBool(DirectFunctionCall2Coll(
		textregexeq, C_COLLATION_OID, CStringGetTextDatum(text), CStringGetTextDatum(form)));
}

static LogPoint
parse_position(const char *text)
{
	const char *offset = text + strlen(text);
	const char *name_end;

	while (isdigit((unsigned char) offset[-1]))
		offset--;
	for (name_end = offset; !isdigit((unsigned char) name_end[-1]);)
		name_end--;
	return point_in_file(pnstrdup(text, name_end - text),
						 Max(strtou64(offset, NULL, 10), LOG_FIRST_OFFSET));
}

static void
explain_forms(void *arg)
{
	errcontext("reading a place to stop at, such as 'binlog.000012:3456', a GTID or a timestamp");
}

static TimestampTz
parse_time(const char *text)
{
	ErrorContextCallback context = {.previous = error_context_stack, .callback = explain_forms};
	TimestampTz time;

	error_context_stack = &context;
	time = DatumGetTimestampTz(DirectFunctionCall3(
		timestamptz_in, CStringGetDatum(text), ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1)));
	if (TIMESTAMP_NOT_FINITE(time))
		ereport(ERROR, errcode(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE),
				errmsg("the time must be finite"));
	error_context_stack = context.previous;
	return time;
}

Stop
stop_parse(const char *text)
{
	Stop stop = {0};

	if (text == NULL)
		return stop;
	if (has_form(text, MYSQL_GTID_FORM) || has_form(text, MARIADB_GTID_FORM))
		stop.gtids = gtid_set_parse(text);
	else if (has_form(text, POSITION_FORM))
		stop.point = parse_position(text);
	else
		stop.time = parse_time(text) - SetEpochTimestamp();
	return stop;
}

char *
stop_normalize(const char *text)
{
	Stop stop = stop_parse(text);

	if (stop.time == 0)
		return pstrdup(text);
	return JsonEncodeDateTime(NULL, TimestampTzGetDatum(stop.time + SetEpochTimestamp()),
							  TIMESTAMPTZOID, &(int){0});
}
