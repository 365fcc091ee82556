/*
 * literal_temporal.c
 *		Dates and times as MySQL literals.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/date.h"
#include "utils/datetime.h"

#include "types/appender.h"

#define LAST_YEAR 9999
#define LAST_TIME_HOUR 838

static void
append_clock(StringInfo out, LiteralCodec *codec, int64 time)
{
	int fraction = (int) (time % USECS_PER_SEC);

	if (fraction % decimal_powers[MAX_TIMESTAMP_PRECISION - codec->column->scale] != 0)
		literal_refuse(codec, "its seconds have too many digits");
	appendStringInfo(out, "%02d:%02d:%02d", (int) (time / USECS_PER_HOUR),
					 (int) (time / USECS_PER_MINUTE % MINS_PER_HOUR),
					 (int) (time / USECS_PER_SEC % SECS_PER_MINUTE));
	if (fraction != 0)
		appendStringInfo(out, ".%06d", fraction);
}

static void
append_day(StringInfo out, LiteralCodec *codec, int64 days)
{
	int64 julian = days + POSTGRES_EPOCH_JDATE;
	int year;
	int month;
	int day;

	if (julian < date2j(0, 1, 1) || julian > date2j(LAST_YEAR, MONTHS_PER_YEAR, 31))
		literal_refuse(codec, "it is out of range");
	j2date((int) julian, &year, &month, &day);
	appendStringInfo(out, "'%04d-%02d-%02d", year, month, day);
}

void
literal_append_date(StringInfo out, LiteralCodec *codec, Datum value)
{
	if (DATE_IS_NOBEGIN(DatumGetDateADT(value)))
	{
		appendStringInfoString(out, ZERO_DATE);
		return;
	}
	append_day(out, codec, DatumGetDateADT(value));
	appendStringInfoChar(out, '\'');
}

void
literal_append_timestamp(StringInfo out, LiteralCodec *codec, Datum value)
{
	Timestamp timestamp = DatumGetTimestamp(value);
	int64 time = timestamp % USECS_PER_DAY;

	if (TIMESTAMP_IS_NOBEGIN(timestamp))
	{
		appendStringInfoString(out, ZERO_DATE);
		return;
	}

	/* MySQL stores the epoch itself as the zero date. */
	if (codec->column->kind == COLUMN_TIMESTAMP && timestamp <= SetEpochTimestamp())
		literal_refuse(codec, "it is out of range");
	append_day(out, codec, timestamp / USECS_PER_DAY - (time < 0));
	appendStringInfoChar(out, ' ');
	append_clock(out, codec, time < 0 ? time + USECS_PER_DAY : time);
	appendStringInfoChar(out, '\'');
}

/* Text keeps a date as MySQL prints it, even one that is not on the calendar. */
void
literal_append_date_text(StringInfo out, LiteralCodec *codec, Datum value)
{
	const char *printed = TextDatumGetCString(value);
	const char *form =
		codec->column->kind == COLUMN_DATE ? "0000-00-00" : "0000-00-00 00:00:00.000000";
	size_t length = strlen(printed);

	for (size_t i = 0; i < length; i++)
		if ((isdigit((unsigned char) printed[i]) ? '0' : printed[i]) != form[i] ||
			(i >= sizeof("0000-00-00 00:00:00") + codec->column->scale && printed[i] != '0'))
			literal_refuse(codec, "it is not written as MySQL would");
	append_quoted_string(out, printed, length);
}

void
literal_append_time(StringInfo out, LiteralCodec *codec, Datum value)
{
	const Interval *interval = DatumGetIntervalP(value);
	double hours =
		(double) interval->day * HOURS_PER_DAY + (double) interval->time / USECS_PER_HOUR;
	int64 time;

	if (interval->month != 0 || fabs(hours) >= LAST_TIME_HOUR + 1)
		literal_refuse(codec, "it is out of range");
	time = interval->day * USECS_PER_DAY + interval->time;
	appendStringInfoString(out, time < 0 ? "'-" : "'");
	append_clock(out, codec, time < 0 ? -time : time);
	appendStringInfoChar(out, '\'');
}
