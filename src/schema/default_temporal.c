/*
 * default_temporal.c
 *		Dates and times as defaults.
 *
 * The servers accept many spellings of a date or time.  We read only the common, unambiguous forms,
 * and return NULL for the rest, so that default.c treats the value as unknown.  The result is spelt
 * as SELECT prints it, with a TIMESTAMP converted from the session's time zone to UTC.
 */
#include "postgres.h"

#include "schema/apply.h"

#define DIGITS "0123456789"

typedef struct Moment
{
	int date[3];
	int clock[3];
	const char *fraction; /* its digits */
} Moment;

/* Reads up to `most` digits as a number.  Returns false if there are fewer than `fewest`. */
static bool
read_field(const char **text, int fewest, int most, int *value)
{
	int count = 0;

	for (*value = 0; count < most && is_digit(**text); count++)
		*value = *value * 10 + (*(*text)++ - '0');
	return count >= fewest;
}

static bool
skip_one_of(const char **text, const char *characters)
{
	if (**text == '\0' || !strchr(characters, **text))
		return false;
	(*text)++;
	return true;
}

static bool
read_fraction(const char *text, Moment *moment)
{
	moment->fraction = text + (*text == '.');
	return *text == '\0' || (*text == '.' && text[1 + strspn(text + 1, DIGITS)] == '\0');
}

/* Reads "h:m" or "h:m:s.f". */
static bool
read_clock(const char *text, int hour_digits, Moment *moment)
{
	if (!read_field(&text, 1, hour_digits, &moment->clock[0]) || !skip_one_of(&text, ":") ||
		!read_field(&text, 1, 2, &moment->clock[1]))
		return false;
	if (*text == '\0')
		return true;
	return skip_one_of(&text, ":") && read_field(&text, 1, 2, &moment->clock[2]) &&
		   read_fraction(text, moment);
}

/* Reads "hhmmss.f", where the leading digits may be missing. */
static bool
read_packed_clock(const char *text, Moment *moment)
{
	int packed;

	if (!read_field(&text, 1, 7, &packed))
		return false;
	moment->clock[0] = packed / 10000;
	moment->clock[1] = packed / 100 % 100;
	moment->clock[2] = packed % 100;
	return read_fraction(text, moment);
}

static bool
read_datetime(const char *text, bool is_number, Moment *moment)
{
	size_t digits = strspn(text, DIGITS);

	if (is_number && strcmp(text, "0") == 0)
		return true;
	if (digits == 8 || digits == 14)
	{
		/* A number loses its leading zeros, so the server would read a two-digit year here. */
		if (is_number && *text == '0')
			return false;
		read_field(&text, 4, 4, &moment->date[0]);
		read_field(&text, 2, 2, &moment->date[1]);
		read_field(&text, 2, 2, &moment->date[2]);
		return digits == 8 ? *text == '\0' : read_packed_clock(text, moment);
	}
	if (!read_field(&text, 4, 4, &moment->date[0]) || !skip_one_of(&text, "-/") ||
		!read_field(&text, 1, 2, &moment->date[1]) || !skip_one_of(&text, "-/") ||
		!read_field(&text, 1, 2, &moment->date[2]))
		return false;
	return *text == '\0' || (skip_one_of(&text, " T") && read_clock(text, 2, moment));
}

/*
 * Rounds or truncates fractional seconds to `scale` digits, as the server and its sql_mode dictate,
 * and returns them with the decimal point.  Returns NULL if rounding would carry into the seconds.
 */
static const char *
fit_fraction(const StatementContext *context, const char *digits, int scale)
{
	bool rounds = flavor_has(context->flavor, TRAIT_TRUNCATES_FRACTIONS) ?
					  (context->sql_mode & MODE_MARIADB_TIME_ROUND_FRACTIONAL) != 0 :
					  !(context->sql_mode & MODE_MYSQL_TIME_TRUNCATE_FRACTIONAL);
	int length = strlen(digits);
	char *fraction = psprintf(".%.*s", scale, "000000");

	/* With more than six digits the servers round twice, which we do not imitate. */
	if (length > 6)
		return NULL;
	memcpy(fraction + 1, digits, Min(length, scale));
	if (rounds && length > scale && digits[scale] >= '5')
	{
		int i = scale;

		for (; fraction[i] == '9'; i--)
			fraction[i] = '0';
		if (i == 0)
			return NULL;
		fraction[i]++;
	}
	return scale > 0 ? fraction : "";
}

static bool
is_zero(const char *text)
{
	return !strpbrk(text, "123456789");
}

const char *
default_temporal(const StatementContext *context, const SchemaColumn *column, const char *text,
				 bool is_number)
{
	Moment moment = {.fraction = ""};
	bool negative = column->kind == COLUMN_TIME && skip_one_of(&text, "-");
	const char *fraction;
	const char *result;

	if (column->kind != COLUMN_TIME ? !read_datetime(text, is_number, &moment) :
		strchr(text, ':')			? !read_clock(text, 3, &moment) :
									  !read_packed_clock(text, &moment))
		return NULL;
	if ((fraction = fit_fraction(context, moment.fraction, column->scale)) == NULL)
		return NULL;

	result = psprintf("%02d:%02d:%02d", moment.clock[0], moment.clock[1], moment.clock[2]);
	if (column->kind == COLUMN_TIME)
		return psprintf("%s%s%s", negative && !(is_zero(result) && is_zero(fraction)) ? "-" : "",
						result, fraction);

	result = psprintf("%04d-%02d-%02d %s", moment.date[0], moment.date[1], moment.date[2], result);
	if (column->kind == COLUMN_DATE)
		return pnstrdup(result, strlen("YYYY-MM-DD"));
	if (column->kind == COLUMN_TIMESTAMP && !is_zero(result) && context->to_utc)
		result = context->to_utc(context->arg, result);
	return result ? psprintf("%s%s", result, fraction) : NULL;
}
