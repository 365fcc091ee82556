/*
 * decimal.c
 *		Builds numerics from scaled integers, MySQL's packed decimals and text.
 *
 * Postgres can make a numeric only from text or by arithmetic, and either costs more than
 * converting the rest of a row.  So this file writes numeric's on-disk format directly, which is
 * safe because pg_upgrade depends on that format not changing.  It consists of a header with the
 * sign, scale and weight, followed by base-10000 digits without leading or trailing zeros.  Those
 * digits are called "groups" here.  The result must be byte for byte what numeric_in() would give.
 *
 * MySQL's packed DECIMAL stores nine decimal digits in each big-endian "word" of four bytes; see
 * decimal_from_packed().
 */
#include "postgres.h"

#include "types/family.h"

#define GROUP_BASE 10000
#define GROUP_DIGITS 4

#define SHORT_FORM 0x8000
#define SHORT_NEGATIVE 0x2000
#define SHORT_SCALE_SHIFT 7
#define SHORT_SCALE_MAX 63
#define SHORT_WEIGHT_MASK 0x7F
#define SHORT_WEIGHT_MIN (-64)
#define SHORT_WEIGHT_MAX 63
#define LONG_NEGATIVE 0x4000
#define LONG_SCALE_MAX 0x3FFF

/* MySQL packs nine digits into four bytes.  A decimal inside JSON can have nine such words. */
#define WORD_DIGITS 9
#define PACKED_MAX_DIGITS (9 * WORD_DIGITS)

/* Any number with this many decimal digits fits a uint64. */
#define UINT64_DIGITS 19

const uint32 decimal_powers[10] = {1,	   10,		100,	  1000,		 10000,
								   100000, 1000000, 10000000, 100000000, 1000000000};

/* `weight` is the power of 10000 that the first group stands for. */
static Numeric
from_groups(bool negative, const uint16 *groups, int count, int weight, int scale)
{
	bool is_short;
	void *result;
	uint16 *out;

	for (; count > 0 && groups[0] == 0; count--, weight--)
		groups++;
	while (count > 0 && groups[count - 1] == 0)
		count--;
	if (count == 0)
	{
		negative = false;
		weight = 0;
	}

	is_short = scale <= SHORT_SCALE_MAX && weight >= SHORT_WEIGHT_MIN && weight <= SHORT_WEIGHT_MAX;
	result = value_allocate_varlena((count + (is_short ? 1 : 2)) * sizeof(uint16));
	out = (uint16 *) VARDATA(result);
	if (is_short)
		*out++ = SHORT_FORM | (negative ? SHORT_NEGATIVE : 0) | scale << SHORT_SCALE_SHIFT |
				 (weight & SHORT_WEIGHT_MASK);
	else
	{
		*out++ = (negative ? LONG_NEGATIVE : 0) | scale;
		*out++ = weight;
	}
	for (int i = 0; i < count; i++)
		out[i] = groups[i];
	return result;
}

/* The number magnitude / 10^scale. */
Numeric
decimal_from_scaled(bool negative, uint64 magnitude, int scale)
{
	uint16 groups[UINT64_DIGITS / GROUP_DIGITS + 2];
	int first = lengthof(groups);
	int odd_digits = scale % GROUP_DIGITS;
	int count;

	if (odd_digits > 0)
	{
		groups[--first] =
			magnitude % decimal_powers[odd_digits] * decimal_powers[GROUP_DIGITS - odd_digits];
		magnitude /= decimal_powers[odd_digits];
	}
	for (; magnitude > 0; magnitude /= GROUP_BASE)
		groups[--first] = magnitude % GROUP_BASE;
	count = lengthof(groups) - first;
	return from_groups(negative, groups + first, count,
					   count - 1 - (scale + GROUP_DIGITS - 1) / GROUP_DIGITS, scale);
}

/*
 * Builds a numeric from a string of digits, of which the first is worth 10^exponent.  A point among
 * them is skipped.  Returns NULL if numeric cannot hold the number.
 */
static Numeric
from_digits(bool negative, const char *digits, const char *end, int64 exponent, int64 scale)
{
	uint16 few_groups[PACKED_MAX_DIGITS / GROUP_DIGITS + 2];
	uint16 *groups = few_groups;
	int count = 0;
	int place;
	int64 weight;
	Numeric result;

	for (; digits < end && (*digits == '0' || *digits == '.'); digits++)
		exponent -= *digits == '0';
	if (digits == end)
		exponent = 0;
	place = exponent & (GROUP_DIGITS - 1);
	weight = (exponent - place) / GROUP_DIGITS;
	if (weight > PG_INT16_MAX || scale > LONG_SCALE_MAX)
		return NULL;

	if (end - digits > PACKED_MAX_DIGITS)
		groups = palloc(((end - digits) / GROUP_DIGITS + 2) * sizeof(uint16));
	groups[0] = 0;
	for (; digits < end; digits++)
	{
		if (*digits == '.')
			continue;
		if (place < 0)
		{
			groups[++count] = 0;
			place = GROUP_DIGITS - 1;
		}
		groups[count] += (*digits - '0') * decimal_powers[place--];
	}
	result = from_groups(negative, groups, count + 1, weight, scale);
	if (groups != few_groups)
		pfree(groups);
	return result;
}

static const char *
skip_digits(const char *next, const char *end)
{
	while (next < end && *next >= '0' && *next <= '9')
		next++;
	return next;
}

/*
 * Reads digits with an optional sign, point and exponent.  NULL if the text is something else, or
 * beyond numeric.
 */
Numeric
decimal_from_text(const char *chars, size_t length, int least_scale)
{
	const char *end = chars + length;
	bool negative = length > 0 && chars[0] == '-';
	const char *digits = chars + negative;
	const char *point = skip_digits(digits, end);
	const char *digits_end = point < end && *point == '.' ? skip_digits(point + 1, end) : point;
	int64 fraction_digits = Max(digits_end - point - 1, 0);
	const char *next = digits_end;
	int64 exponent = 0;

	if (point == digits && fraction_digits == 0)
		return NULL;
	if (next < end && (*next == 'e' || *next == 'E'))
	{
		int sign = 1;

		if (++next < end && (*next == '-' || *next == '+'))
			sign = *next++ == '-' ? -1 : 1;
		if (next == end || skip_digits(next, end) != end)
			return NULL;
		for (; next < end; next++)
			exponent = Min(exponent * 10 + (*next - '0'), PG_INT32_MAX);
		exponent *= sign;
	}
	if (next != end)
		return NULL;
	return from_digits(negative, digits, digits_end, point - digits - 1 + exponent,
					   Max(fraction_digits - exponent, least_scale));
}

/*
 * The state of reading a packed decimal.  A number that fits a uint64 is accumulated in
 * `magnitude`, and a longer number is written to `digits`.
 */
typedef struct Unpacker
{
	Cursor *bytes;
	uint32 inversion; /* all ones for a negative number */
	uint32 sign_bit;  /* until the first byte has been read */
	uint64 magnitude;
	char *digits; /* NULL if the magnitude will do */
} Unpacker;

static pg_attribute_always_inline void
unpack_word(Unpacker *unpacker, int digit_count)
{
	static const uint8 word_sizes[WORD_DIGITS + 1] = {0, 1, 1, 2, 2, 3, 3, 4, 4, 4};
	int size = word_sizes[digit_count];
	uint32 word;

	if (size == 0)
		return;
	word = cursor_be(unpacker->bytes, size);
	word ^= (unpacker->inversion ^ unpacker->sign_bit) >> (32 - 8 * size);
	unpacker->sign_bit = 0;
	if (word >= decimal_powers[digit_count])
		report_corruption("A decimal has %u in a group of %d digits.", word, digit_count);

	if (unpacker->digits == NULL)
		unpacker->magnitude = unpacker->magnitude * decimal_powers[digit_count] + word;
	else
	{
		for (int i = digit_count - 1; i >= 0; i--, word /= 10)
			unpacker->digits[i] = '0' + word % 10;
		unpacker->digits += digit_count;
	}
}

/*
 * Reads a packed DECIMAL.  The digits are divided into words of nine, starting from the decimal
 * point in both directions, so the first and last words may have fewer digits and take fewer bytes.
 * The top bit of the first byte is set for a positive number.  A negative number is stored with all
 * its bits inverted.
 */
Numeric
decimal_from_packed(Cursor *bytes, int precision, int scale)
{
	char digits[PACKED_MAX_DIGITS] = {0};
	int whole = precision - scale;
	Cursor first = *bytes;
	bool negative = (cursor_u8(&first) & 0x80) == 0;
	Unpacker unpacker = {.bytes = bytes,
						 .inversion = negative ? PG_UINT32_MAX : 0,
						 .sign_bit = 1U << 31,
						 .digits = precision > UINT64_DIGITS ? digits : NULL};

	if (scale < 0 || whole < 0 || precision > PACKED_MAX_DIGITS)
		report_corruption("A decimal has precision %d and scale %d.", precision, scale);

	unpack_word(&unpacker, whole % WORD_DIGITS);
	for (int i = whole / WORD_DIGITS + scale / WORD_DIGITS; i > 0; i--)
		unpack_word(&unpacker, WORD_DIGITS);
	unpack_word(&unpacker, scale % WORD_DIGITS);

	if (precision <= UINT64_DIGITS)
		return decimal_from_scaled(negative, unpacker.magnitude, scale);
	return from_digits(negative, digits, unpacker.digits, whole - 1, scale);
}
