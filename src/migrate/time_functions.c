/*
 * time_functions.c
 *		MySQL's functions of dates that take a unit or a format.
 *
 * A target stores -infinity for a date that is not on the calendar, such as MySQL's zero date.
 * MySQL's functions return NULL for such a date, so the translations first turn -infinity into
 * NULL.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "migrate/operand.h"

typedef struct Unit
{
	const char *name;
	const char *interval;
	int months;
	int seconds;
} Unit;

static const Unit units[] = {
	{"year", "1 year", MONTHS_PER_YEAR},
	{"quarter", "3 months", 3},
	{"month", "1 month", 1},
	{"week", "7 days", 0, 7 * SECS_PER_DAY},
	{"day", "1 day", 0, SECS_PER_DAY},
	{"hour", "1 hour", 0, SECS_PER_HOUR},
	{"minute", "1 minute", 0, SECS_PER_MINUTE},
	{"second", "1 second", 0, 1},
};

/* The patterns of to_char() for the letters of DATE_FORMAT(). */
static const char *const patterns[] = {
	['Y'] = "YYYY",			['y'] = "YY", ['m'] = "MM",		['c'] = "FMMM",		  ['M'] = "FMMonth",
	['b'] = "Mon",			['d'] = "DD", ['e'] = "FMDD",	['D'] = "FMDDth",	  ['j'] = "DDD",
	['W'] = "FMDay",		['a'] = "Dy", ['H'] = "HH24",	['k'] = "FMHH24",	  ['h'] = "HH12",
	['I'] = "HH12",			['i'] = "MI", ['l'] = "FMHH12", ['s'] = "SS",		  ['S'] = "SS",
	['f'] = "US",			['p'] = "AM", ['v'] = "IW",		['T'] = "HH24:MI:SS", ['x'] = "IYYY",
	['r'] = "HH12:MI:SS AM"};

static const Unit *
find_unit(const char *name)
{
	for (size_t i = 0; i < lengthof(units); i++)
		if (strcmp(units[i].name, name) == 0)
			return &units[i];
	return NULL;
}

static Operand
on_the_calendar(const Dialect *dialect, Operand time)
{
	bool is_constant = time.literal != NULL;

	time = operand_as_local_time(dialect, time);
	time.sql =
		psprintf(is_constant ? "%s::timestamp" : "nullif(%s::timestamp, '-infinity')", time.sql);
	return dialect->purpose == PURPOSE_VIEW ? time : UNFIT;
}

Operand
time_add(const Dialect *dialect, Operand time, const char *sign, Operand amount,
		 const char *unit_name)
{
	const Unit *unit = find_unit(unit_name);
	const char *sql;

	time = on_the_calendar(dialect, time);
	if (time.sort == SORT_UNFIT || unit == NULL || amount.sort != SORT_EXACT || amount.scale > 0)
		return UNFIT;
	sql = psprintf("(%s %s %s * INTERVAL '%s')", time.sql, sign, amount.sql, unit->interval);
	if (time.sort == SORT_DATE && unit->seconds % SECS_PER_DAY == 0)
		return (Operand){SORT_DATE, psprintf("%s::date", sql)};
	return (Operand){SORT_DATETIME, sql, time.scale};
}

Operand
time_difference(const Dialect *dialect, const char *unit_name, Operand from, Operand to)
{
	const Unit *unit = find_unit(unit_name);
	const char *age;

	from = on_the_calendar(dialect, from);
	to = on_the_calendar(dialect, to);
	if (from.sort == SORT_UNFIT || to.sort == SORT_UNFIT || unit == NULL)
		return UNFIT;
	if (unit->months == 0)
		return operand_of_integer(
			psprintf("div(extract(epoch FROM %s - %s), %d)", to.sql, from.sql, unit->seconds));
	age = psprintf("age(%s, %s)", to.sql, from.sql);
	return operand_of_integer(psprintf(
		"div(extract(year FROM %s) * 12 + extract(month FROM %s), %d)", age, age, unit->months));
}

Operand
time_format(const Dialect *dialect, Operand time, const char *format)
{
	StringInfoData out;

	time = on_the_calendar(dialect, time);
	if (time.sort == SORT_UNFIT || format == NULL || format[0] == '\0')
		return UNFIT;
	initStringInfo(&out);
	for (const char *c = format; *c != '\0'; c++)
	{
		if (*c == '%' && *++c != '%')
		{
			if ((uint8) *c >= lengthof(patterns) || patterns[(uint8) *c] == NULL)
				return UNFIT;

			/* The quotes keep two patterns from being read as one. */
			appendStringInfo(&out, "%s%s", patterns[(uint8) *c], c[1] == '%' ? "\"\"" : "");
		}
		else if (IS_HIGHBIT_SET(*c) || strchr(" -:/", *c) != NULL)
			appendStringInfoChar(&out, *c);
		else
			appendStringInfo(&out, "\"\\%c\"", *c);
	}
	return (Operand){SORT_TEXT,
					 psprintf("to_char(%s, %s)", time.sql, quote_literal_cstr(out.data))};
}
