/*
 * temporal.c
 *		DATE, TIME, DATETIME and TIMESTAMP.
 *
 * A DATE is three little-endian bytes, with 15 bits for the year, 4 for the month and 5 for the
 * day.  The other types each have three storage formats.
 *
 * The format of MySQL 5.6.4 and later is big-endian, and ends with one byte for every two digits of
 * fractional seconds:
 *
 *	TIME         3 bytes: a sign, the hour (10 bits), the minute (6) and the second (6)
 *	DATETIME     5 bytes: a sign, year * 13 + month (17 bits), the day (5), the hour (5),
 *	             the minute (6) and the second (6)
 *	TIMESTAMP    4 bytes: the seconds since 1970
 *
 * The old format is little-endian and has no fractions.  TIME is the decimal number hhmmss in 3
 * bytes, DATETIME is YYYYMMDDhhmmss in 8 bytes, and TIMESTAMP is the seconds since 1970 in 4.
 *
 * MariaDB 5.3's format is big-endian and has fractions.  It is logged under the same type codes as
 * the old format, so only the scale in the table's definition tells the two apart.
 *
 * MySQL allows the zero date, and dates that are not on the calendar, such as February 31.  All of
 * these become -infinity, and all but the zero date are reported as altered.
 */
#include "postgres.h"

#include "utils/date.h"
#include "utils/datetime.h"
#include "utils/timestamp.h"

#include "types/family.h"

#define MAX_SCALE 6
#define MAX_YEAR 9999

/* One more than the seconds in 838:59:59, the longest TIME. */
#define TIME_LIMIT_SECONDS INT64CONST(3020400)

/*
 * A "packed" value is the 64-bit form that MySQL uses inside JSON.  It has the same fields as the
 * 5.6.4 format, followed by this many bits of microseconds.
 */
#define PACKED_FRACTION_BITS 24
#define PACKED_FRACTION_MASK ((1 << PACKED_FRACTION_BITS) - 1)

/* A date and a time of day, or a TIME.  It need not be on the calendar. */
typedef struct Moment
{
	int year;
	int month;
	int day;
	int hour;
	int minute;
	int second;
	int microsecond;
} Moment;

void
temporal_setup_precision(ValueCodec *codec)
{
	codec->typmod = codec->column->scale;
}

bool
temporal_matches(const ValueCodec *codec, LogColumn *logged)
{
	if (logged->type == codec->state->mapping->other_log_type)
		table_map_set_old_temporal_scale(logged, codec->column->scale);
	return logged->scale == codec->column->scale;
}

static char *
print_clock(const Moment *moment, int scale)
{
	char *clock = psprintf("%02d:%02d:%02d", moment->hour, moment->minute, moment->second);

	if (scale == 0)
		return clock;
	return psprintf("%s.%0*u", clock, scale,
					moment->microsecond / decimal_powers[MAX_SCALE - scale]);
}

static char *
print_date(ColumnKind kind, const Moment *moment, int scale)
{
	char *date = psprintf("%04d-%02d-%02d", moment->year, moment->month, moment->day);

	return kind == COLUMN_DATE ? date : psprintf("%s %s", date, print_clock(moment, scale));
}

static inline int64
clock_microseconds(const Moment *moment)
{
	if (unlikely(moment->minute >= MINS_PER_HOUR || moment->second >= SECS_PER_MINUTE ||
				 moment->microsecond >= USECS_PER_SEC))
		report_corruption("%s is not a valid time.", print_clock(moment, MAX_SCALE));
	return moment->hour * USECS_PER_HOUR + moment->minute * USECS_PER_MINUTE +
		   moment->second * USECS_PER_SEC + moment->microsecond;
}

static pg_noinline Datum
off_calendar_datum(const SchemaColumn *column, const Moment *moment, AlteredValue *altered)
{
	static const Moment zero;

	if (memcmp(moment, &zero, sizeof(Moment)) != 0)
	{
		char *original = print_date(column->kind, moment, column->scale);

		value_report_altered(altered, "date not on the calendar", original, strlen(original));
	}
	return column->kind == COLUMN_DATE ? DateADTGetDatum(DATEVAL_NOBEGIN) :
										 TimestampGetDatum(DT_NOBEGIN);
}

/* MySQL's year 0 needs no adjustment: date2j() also accepts it, as 1 BC. */
static inline Datum
date_datum(const SchemaColumn *column, const Moment *moment, AlteredValue *altered)
{
	int days;

	if (unlikely(moment->year > MAX_YEAR || moment->month > MONTHS_PER_YEAR ||
				 moment->hour >= HOURS_PER_DAY))
		report_corruption("%s is not a valid date.", print_date(column->kind, moment, MAX_SCALE));
	if (unlikely(
			moment->month == 0 || moment->day == 0 ||
			(moment->day > 28 && moment->day > day_tab[isleap(moment->year)][moment->month - 1])))
		return off_calendar_datum(column, moment, altered);

	days = date2j(moment->year, moment->month, moment->day) - POSTGRES_EPOCH_JDATE;
	if (column->kind == COLUMN_DATE)
		return DateADTGetDatum(days);
	return TimestampGetDatum(days * USECS_PER_DAY + clock_microseconds(moment));
}

static Datum
interval_datum(int64 microseconds)
{
	Interval *result = palloc(sizeof(Interval));

	*result = (Interval){.time = microseconds};
	return IntervalPGetDatum(result);
}

static inline Moment
unpack_time(uint64 packed)
{
	uint64 clock = packed >> PACKED_FRACTION_BITS;

	return (Moment){.hour = clock >> 12 & 0x3FF,
					.minute = clock >> 6 & 0x3F,
					.second = clock & 0x3F,
					.microsecond = packed & PACKED_FRACTION_MASK};
}

static inline Moment
unpack_datetime(uint64 packed)
{
	Moment moment = unpack_time(packed);
	uint32 date = packed >> (PACKED_FRACTION_BITS + 17);

	moment.hour &= 0x1F;
	moment.day = date & 0x1F;
	moment.month = (date >> 5) % 13;
	moment.year = (date >> 5) / 13;
	return moment;
}

/* As MySQL prints a date or time inside JSON. */
char *
temporal_print_packed(ColumnKind kind, int64 packed)
{
	uint64 magnitude = packed < 0 ? -(uint64) packed : packed;
	Moment moment = kind == COLUMN_TIME ? unpack_time(magnitude) : unpack_datetime(magnitude);

	if (kind == COLUMN_TIME)
		return psprintf("%s%s", packed < 0 ? "-" : "", print_clock(&moment, MAX_SCALE));
	return print_date(kind, &moment, MAX_SCALE);
}

/* Takes the lowest digit off a number in the given base. */
static inline int
take_digit(uint64 *number, int base)
{
	int digit = *number % base;

	*number /= base;
	return digit;
}

/* A fraction takes a byte for every two digits. */
static inline int
fraction_size(int scale)
{
	int size = (scale + 1) / 2;

	Assert(size >= 0 && size <= 3);
	return size;
}

/* The microseconds that one unit of a stored fraction stands for. */
static inline uint32
fraction_unit(const LogColumn *logged, bool old_format)
{
	return decimal_powers[MAX_SCALE -
						  (old_format ? logged->scale : 2 * fraction_size(logged->scale))];
}

static inline int
checked_fraction(uint64 microseconds)
{
	if (unlikely(microseconds >= USECS_PER_SEC))
		report_corruption("A fraction of a second has " UINT64_FORMAT " microseconds.",
						  microseconds);
	return microseconds;
}

static inline int
read_fraction(Cursor *bytes, const LogColumn *logged, bool old_format)
{
	return checked_fraction(cursor_be(bytes, fraction_size(logged->scale)) *
							fraction_unit(logged, old_format));
}

Datum
temporal_date_from_log(const ValueCodec *codec, const LogColumn *logged, Cursor bytes,
					   AlteredValue *altered)
{
	uint32 date = cursor_le(&bytes, 3);
	Moment moment = {.year = date >> 9, .month = date >> 5 & 0xF, .day = date & 0x1F};

	return date_datum(codec->column, &moment, altered);
}

static Moment
read_old_datetime(const LogColumn *logged, Cursor *bytes)
{
	Moment moment = {0};
	bool is_decimal = logged->scale == 0; /* YYYYMMDDhhmmss */
	uint64 number;

	if (is_decimal)
		number = cursor_u64(bytes);
	else
	{
		number = cursor_be(bytes, logged->size) * fraction_unit(logged, true);
		moment.microsecond = take_digit(&number, USECS_PER_SEC);
	}
	moment.second = take_digit(&number, is_decimal ? 100 : SECS_PER_MINUTE);
	moment.minute = take_digit(&number, is_decimal ? 100 : MINS_PER_HOUR);
	moment.hour = take_digit(&number, is_decimal ? 100 : HOURS_PER_DAY);
	moment.day = take_digit(&number, is_decimal ? 100 : 32);
	moment.month = take_digit(&number, is_decimal ? 100 : 13);
	moment.year = Min(number, MAX_YEAR + 1);
	return moment;
}

Datum
temporal_datetime_from_log(const ValueCodec *codec, const LogColumn *logged, Cursor bytes,
						   AlteredValue *altered)
{
	Moment moment;

	if (unlikely(logged->type == LOG_OLD_DATETIME))
		moment = read_old_datetime(logged, &bytes);
	else
	{
		moment = unpack_datetime((cursor_be(&bytes, 5) ^ UINT64CONST(0x8000000000))
								 << PACKED_FRACTION_BITS);
		moment.microsecond = read_fraction(&bytes, logged, false);
	}
	return date_datum(codec->column, &moment, altered);
}

Datum
temporal_timestamp_from_log(const ValueCodec *codec, const LogColumn *logged, Cursor bytes,
							AlteredValue *altered)
{
	bool old_format = logged->type == LOG_OLD_TIMESTAMP;
	int64 seconds = old_format && logged->scale == 0 ? cursor_u32(&bytes) : cursor_be(&bytes, 4);
	int64 since_1970 = seconds * USECS_PER_SEC + read_fraction(&bytes, logged, old_format);

	if (since_1970 == 0)
		return TimestampTzGetDatum(DT_NOBEGIN);
	return TimestampTzGetDatum(since_1970 -
							   (POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE) * USECS_PER_DAY);
}

static int64
read_old_time(const LogColumn *logged, Cursor *bytes)
{
	Moment moment = {0};
	int64 number;
	uint64 digits;

	if (logged->scale > 0)
		return cursor_be(bytes, logged->size) * fraction_unit(logged, true) -
			   TIME_LIMIT_SECONDS * USECS_PER_SEC;

	/* The decimal number hhmmss, in 24 bits with a sign. */
	number = (int64) (cursor_le(bytes, 3) ^ 0x800000) - 0x800000;
	digits = number < 0 ? -number : number;
	moment.second = take_digit(&digits, 100);
	moment.minute = take_digit(&digits, 100);
	moment.hour = digits;
	return number < 0 ? -clock_microseconds(&moment) : clock_microseconds(&moment);
}

/*
 * Reads a TIME in the 5.6.4 format, as microseconds.  The time and its fraction form a single
 * signed number, which is stored with half its range added.
 */
static int64
read_time(const LogColumn *logged, Cursor *bytes)
{
	int size = fraction_size(logged->scale);
	int64 number = cursor_be(bytes, 3 + size) - (INT64CONST(0x800000) << 8 * size);
	uint64 magnitude = number < 0 ? -number : number;
	Moment moment = unpack_time(magnitude >> 8 * size << PACKED_FRACTION_BITS);

	moment.microsecond =
		checked_fraction((magnitude & ((1 << 8 * size) - 1)) * fraction_unit(logged, false));
	return number < 0 ? -clock_microseconds(&moment) : clock_microseconds(&moment);
}

Datum
temporal_time_from_log(const ValueCodec *codec, const LogColumn *logged, Cursor bytes,
					   AlteredValue *altered)
{
	return interval_datum(logged->type == LOG_OLD_TIME ? read_old_time(logged, &bytes) :
														 read_time(logged, &bytes));
}

/* Reads one to `most` digits, after the separator unless that is NUL. */
static inline bool
scan_field(Cursor *chars, char separator, int most, int *field)
{
	int count = 0;

	if (separator != '\0' && (cursor_at_end(chars) || cursor_u8(chars) != (uint8) separator))
		return false;
	for (*field = 0; count < most && !cursor_at_end(chars); count++)
	{
		uint8 digit = *chars->next - '0';

		if (digit > 9)
			break;
		*field = *field * 10 + digit;
		chars->next++;
	}
	return count > 0;
}

/* Reads hh:mm:ss and any fraction, which must end the text. */
static inline bool
scan_clock(Cursor *chars, char separator, Moment *moment)
{
	size_t digits;

	if (!scan_field(chars, separator, 3, &moment->hour) ||
		!scan_field(chars, ':', 2, &moment->minute) || !scan_field(chars, ':', 2, &moment->second))
		return false;
	if (cursor_at_end(chars))
		return true;
	digits = cursor_remaining(chars) - 1;
	if (!scan_field(chars, '.', MAX_SCALE, &moment->microsecond) || !cursor_at_end(chars))
		return false;
	moment->microsecond *= decimal_powers[MAX_SCALE - digits];
	return true;
}

/* Parses the text of a DATE, a DATETIME, or a TIMESTAMP in UTC. */
Datum
temporal_date_from_text(const ValueCodec *codec, const char *chars, size_t length,
						AlteredValue *altered)
{
	Cursor rest = cursor_make(chars, length);
	Moment moment = {0};

	if (!scan_field(&rest, '\0', 4, &moment.year) || !scan_field(&rest, '-', 2, &moment.month) ||
		!scan_field(&rest, '-', 2, &moment.day) ||
		!(cursor_at_end(&rest) ||
		  (codec->column->kind != COLUMN_DATE && scan_clock(&rest, ' ', &moment))))
		value_report_malformed("date", chars, length);
	return date_datum(codec->column, &moment, altered);
}

Datum
temporal_time_from_text(const ValueCodec *codec, const char *chars, size_t length,
						AlteredValue *altered)
{
	Cursor rest = cursor_make(chars, length);
	bool negative = length > 0 && chars[0] == '-';
	Moment moment = {0};

	if (!scan_clock(&rest, negative ? '-' : '\0', &moment))
		value_report_malformed("time", chars, length);
	return interval_datum(negative ? -clock_microseconds(&moment) : clock_microseconds(&moment));
}
