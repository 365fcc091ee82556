/*
 * moment.c
 *		Dates and times to and from text and epoch numbers, whatever the session's settings.
 */
#include "postgres.h"

#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "common/int.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/date.h"
#include "utils/datetime.h"
#include "utils/json.h"

#include "feed/moment.h"

#define EPOCH_PREFIX "epoch_"
#define UNIX_TO_POSTGRES_USECS ((POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE) * USECS_PER_DAY)

pg_tz *
moment_zone(const char *name)
{
	pg_tz *zone = NULL;
	int west;

	/* Postgres would take the sign of an offset the other way round, as POSIX does. */
	if (name[0] != '+' && name[0] != '-')
		zone = pg_tzset(name);
	else if (DecodeTimezone(pstrdup(name), &west) == 0)
		zone = pg_tzset_offset(west);
	if (zone == NULL || !pg_tz_acceptable(zone))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("time zone \"%s\" not recognized", name),
				errhint("Use a name such as Europe/Berlin, or an offset such as +02:00."));
	return zone;
}

int64
moment_unit(const char *name)
{
	if (strcmp(name, "s") == 0)
		return USECS_PER_SEC;
	if (strcmp(name, "ms") == 0)
		return 1000;
	if (strcmp(name, "us") == 0)
		return 1;
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("unit \"%s\" not recognized", name), errhint("Use s, ms or us."));
}

int64
moment_format_unit(const char *format)
{
	if (strncmp(format, EPOCH_PREFIX, strlen(EPOCH_PREFIX)) == 0)
		return moment_unit(format + strlen(EPOCH_PREFIX));
	if (pg_strncasecmp(format, "epoch", strlen("epoch")) == 0 ||
		(pg_strncasecmp(format, "iso", strlen("iso")) == 0 && strcmp(format, "iso") != 0))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("format \"%s\" not recognized", format),
				errhint("Use iso, epoch_s, epoch_ms, epoch_us, or a pattern of to_char()."));
	return 0;
}

/* Calls a function of up to three arguments under fixed settings.  False if it returns NULL. */
static bool
call_in_zone(PGFunction function, pg_tz *zone, Datum first, Datum second, Datum *result)
{
	LOCAL_FCINFO(call, 3);
	pg_tz *session_zone = session_timezone;
	int date_order = DateOrder;
	int interval_style = IntervalStyle;

	InitFunctionCallInfoData(*call, NULL, 3, C_COLLATION_OID, NULL, NULL);
	call->args[0] = (NullableDatum){first, false};
	call->args[1] = (NullableDatum){second, false};
	call->args[2] = (NullableDatum){Int32GetDatum(-1), false};
	session_timezone = zone;
	DateOrder = DATEORDER_YMD;
	IntervalStyle = INTSTYLE_POSTGRES;
	PG_TRY();
	{
		*result = function(call);
	}
	PG_FINALLY();
	{
		session_timezone = session_zone;
		DateOrder = date_order;
		IntervalStyle = interval_style;
	}
	PG_END_TRY();
	return !call->isnull;
}

/* As a timestamp, a timestamptz or an interval. */
static Moment
widen(Moment moment)
{
	switch (moment.type)
	{
		case DATEOID:
			return (Moment){TIMESTAMPOID, DirectFunctionCall1(date_timestamp, moment.value)};
		case TIMEOID:
			return (Moment){INTERVALOID, DirectFunctionCall1(time_interval, moment.value)};
		case TIMESTAMPOID:
		case TIMESTAMPTZOID:
		case INTERVALOID:
			return moment;
		default:
			ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
					errmsg("type %s is not a date or a time", format_type_be(moment.type)));
	}
}

static __attribute__((noreturn)) void
raise_out_of_range(void)
{
	ereport(ERROR, errcode(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE),
			errmsg("date or time out of range"));
}

bool
moment_to_epoch(Moment moment, int64 unit, pg_tz *zone, int64 *result)
{
	int64 microseconds;

	moment = widen(moment);
	if (moment.type == INTERVALOID)
	{
		const Interval *span = DatumGetIntervalP(moment.value);
		int64 days = (int64) span->month * DAYS_PER_MONTH + span->day;

		if (pg_mul_s64_overflow(days, USECS_PER_DAY, &microseconds) ||
			pg_add_s64_overflow(microseconds, span->time, &microseconds))
			raise_out_of_range();
	}
	else
	{
		if (moment.type == TIMESTAMPOID)
			call_in_zone(timestamp_timestamptz, zone, moment.value, 0, &moment.value);
		if (TIMESTAMP_NOT_FINITE(DatumGetTimestampTz(moment.value)))
			return false;
		if (pg_add_s64_overflow(DatumGetTimestampTz(moment.value), UNIX_TO_POSTGRES_USECS,
								&microseconds))
			raise_out_of_range();
	}
	*result = microseconds / unit - (microseconds % unit < 0);
	return true;
}

TimestampTz
moment_from_epoch(int64 count, int64 unit)
{
	TimestampTz result;

	if (pg_mul_s64_overflow(count, unit, &result) ||
		pg_sub_s64_overflow(result, UNIX_TO_POSTGRES_USECS, &result) || !IS_VALID_TIMESTAMP(result))
		raise_out_of_range();
	return result;
}

static Datum
encode_iso(PG_FUNCTION_ARGS)
{
	if (PG_GETARG_OID(1) == INTERVALOID)
		return interval_out(fcinfo);
	PG_RETURN_CSTRING(JsonEncodeDateTime(NULL, PG_GETARG_DATUM(0), PG_GETARG_OID(1), NULL));
}

char *
moment_format(Moment moment, const char *format, pg_tz *zone)
{
	Moment wide = widen(moment);
	int64 unit = moment_format_unit(format);
	int64 count;
	Datum result;

	if (unit != 0)
		return moment_to_epoch(moment, unit, zone, &count) ? psprintf(INT64_FORMAT, count) : NULL;
	if (strcmp(format, "iso") == 0)
	{
		call_in_zone(encode_iso, zone, moment.value, ObjectIdGetDatum(moment.type), &result);
		return DatumGetCString(result);
	}
	if (!call_in_zone(wide.type == INTERVALOID	? interval_to_char :
					  wide.type == TIMESTAMPOID ? timestamp_to_char :
												  timestamptz_to_char,
					  zone, wide.value, CStringGetTextDatum(format), &result))
		return NULL;
	return TextDatumGetCString(result);
}

TimestampTz
moment_parse(const char *text, const char *format, pg_tz *zone)
{
	int64 unit = moment_format_unit(format);
	Datum result;

	if (unit != 0)
		return moment_from_epoch(DatumGetInt64(DirectFunctionCall1(int8in, CStringGetDatum(text))),
								 unit);
	if (strcmp(format, "iso") != 0)
		call_in_zone(to_timestamp, zone, CStringGetTextDatum(text), CStringGetTextDatum(format),
					 &result);
	else if (strspn(text, "0123456789") >= 4 || strstr(text, "infinity") != NULL)
		call_in_zone(timestamptz_in, zone, CStringGetDatum(text), 0, &result);
	else /* Postgres would accept "now" and the like, whose value differs at each call. */
		ereport(ERROR, errcode(ERRCODE_INVALID_DATETIME_FORMAT),
				errmsg("\"%s\" is not a date or a time in ISO 8601", text));
	return DatumGetTimestampTz(result);
}
