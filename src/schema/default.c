/*
 * default.c
 *		Turns a default as it was written into the value that the server stores.
 *
 * The log does not hold the values that ADD COLUMN gives to existing rows, and a minimal row image
 * omits columns that took their default.  So a constant default must be exactly the value that the
 * server stores, after its rounding, padding and conversion of character sets.
 *
 * The statement succeeded, so the value is known to be in range.  We make only those conversions
 * whose outcome is certain.  The helpers return NULL or false for anything else, and default_set()
 * then keeps the literal's text as a DEFAULT_EXPRESSION, which says that only the server knows the
 * value.
 */
#include "postgres.h"

#include <arpa/inet.h>
#include <float.h>
#include <math.h>
#include <sys/socket.h>

#include "common/shortest_dec.h"

#include "schema/apply.h"

#define DIGITS "0123456789"

/*
 * Rounds a decimal number without an exponent to `scale` digits, half away from zero.  If `scale`
 * is negative, the number keeps the digits that it has.  Returns NULL if the text is not such a
 * number.
 */
static char *
round_decimal(const char *text, int scale)
{
	bool negative = *text == '-';
	const char *whole = text + (negative || *text == '+');
	int whole_length = strspn(whole, DIGITS);
	const char *fraction = whole + whole_length + (whole[whole_length] == '.');
	int fraction_length = strspn(fraction, DIGITS);
	char *digits;
	int length;

	if (whole_length + fraction_length == 0 || fraction[fraction_length] != '\0')
		return NULL;
	if (scale < 0)
		scale = fraction_length;

	/* An extra leading digit leaves room for a carry from rounding. */
	length = 1 + whole_length + scale;
	digits = palloc0(length + 1);
	memset(digits, '0', length);
	memcpy(digits + 1, whole, whole_length);
	memcpy(digits + 1 + whole_length, fraction, Min(scale, fraction_length));
	if (fraction_length > scale && fraction[scale] >= '5')
		for (int i = length - 1; ++digits[i] > '9'; i--)
			digits[i] = '0';

	negative &= (int) strspn(digits, "0") < length;
	for (; *digits == '0' && length > scale + 1; length--)
		digits++;
	return psprintf("%s%.*s%s%s", negative ? "-" : "", length - scale, digits, scale > 0 ? "." : "",
					digits + length - scale);
}

static const char *
bytes_as_number(Bytes bytes)
{
	uint64 value = 0;

	for (int i = 0; i < bytes.length; i++)
	{
		if (value >> 56)
			return NULL;
		value = value << 8 | (uint8) bytes.data[i];
	}
	return psprintf(UINT64_FORMAT, value);
}

/*
 * Returns the literal's text without surrounding spaces, for a column type that treats numbers and
 * strings alike.  Returns NULL for a hexadecimal or binary literal, or for text that is invalid or
 * has a NUL.
 */
static const char *
plain_text(const Literal *literal)
{
	Bytes text = literal->value;

	if (literal->kind == LITERAL_STRING && !bytes_to_utf8(text, literal->charset, &text))
		return NULL;
	if (literal->kind == LITERAL_HEX_STRING || literal->kind == LITERAL_BINARY_NUMBER ||
		(int) strlen(text.data) != text.length)
		return NULL;
	text = bytes_trim_spaces(text);
	return text.data + strspn(text.data, " ");
}

static const char *
numeric_text(const Draft *draft, const Literal *literal)
{
	if (literal->kind == LITERAL_BINARY_NUMBER ||
		(literal->kind == LITERAL_HEX_STRING &&
		 flavor_has(draft->context->flavor, TRAIT_HEX_STRING_IS_NUMBER)))
		return literal->value.length < 8 ? bytes_as_number(literal->value) : NULL;
	return plain_text(literal);
}

static bool
read_double(const char *text, double *value)
{
	char *end;

	*value = strtod(text, &end);
	return end > text && *end == '\0' && text[strspn(text, DIGITS "+-.eE")] == '\0' &&
		   isfinite(*value);
}

static const char *
exact_number(const SchemaColumn *column, const char *text)
{
	double value;

	if (!strpbrk(text, "eE"))
		return round_decimal(text, column->scale);
	if (read_double(text, &value) && value == rint(value) && fabs(value) < 1e15)
		return round_decimal(psprintf("%.0f", value), column->scale);
	return NULL;
}

/* Gives the shortest text that reads back as the same bits. */
static const char *
approximate_number(const SchemaColumn *column, const char *text)
{
	double value;

	if (!read_double(text, &value) || (value == 0 && signbit(value)))
		return NULL;
	if (column->length > 0)
	{
		double unit = strtod(psprintf("1e%d", column->scale), NULL);

		value = floor(value) + rint((value - floor(value)) * unit) / unit;
	}
	if (column->kind == COLUMN_DOUBLE)
		return double_to_shortest_decimal(value);
	return fabs(value) <= FLT_MAX ? float_to_shortest_decimal((float) value) : NULL;
}

/* Parses a string of 1 to 18 digits, which always fits an int64.  Returns -1 for anything else. */
static int64
whole_number(const char *text)
{
	size_t length = text ? strlen(text) : 0;

	if (length == 0 || length > 18 || strspn(text, DIGITS) != length)
		return -1;
	return strtoll(text, NULL, 10);
}

static const char *
bit_value(const Literal *literal)
{
	if (literal->kind == LITERAL_DECIMAL)
		return literal->value.data[strspn(literal->value.data, DIGITS)] ?
				   NULL :
				   round_decimal(literal->value.data, 0);
	if (literal->kind == LITERAL_FLOAT || literal->kind == LITERAL_TEMPORAL)
		return NULL;
	return bytes_as_number(literal->value);
}

static const char *
year_value(const Literal *literal)
{
	const char *text = plain_text(literal);
	int64 year = whole_number(text);

	if (year < 0 || year > 2155)
		return NULL;
	if (year == 0 && (literal->kind == LITERAL_DECIMAL || literal->value.length == 4))
		return "0000";
	return psprintf("%d", (int) (year < 70 ? year + 2000 : year < 100 ? year + 1900 : year));
}

static const char *
uuid_value(const char *text)
{
	char digits[33] = {0};
	int count = 0;

	for (; *text; text++)
	{
		if (*text == '-')
			continue;
		if (count == 32 || !strchr(DIGITS "abcdefABCDEF", *text))
			return NULL;
		digits[count++] = pg_ascii_tolower(*text);
	}
	if (count < 32)
		return NULL;
	return psprintf("%.8s-%.4s-%.4s-%.4s-%s", digits, digits + 8, digits + 12, digits + 16,
					digits + 20);
}

static const char *
address_value(int family, const char *text)
{
	struct in6_addr address;
	char printed[INET6_ADDRSTRLEN];

	if (inet_pton(family, text, &address) != 1 ||
		!inet_ntop(family, &address, printed, sizeof(printed)))
		return NULL;
	return pstrdup(printed);
}

/*
 * Returns the stored value as a C string, for a type other than the string types, ENUM and SET.
 * Returns NULL if the value is not certain.
 */
static const char *
scalar_value(const Draft *draft, const SchemaColumn *column, const Literal *literal)
{
	bool is_numeric = column->kind <= COLUMN_DOUBLE;
	const char *text = is_numeric ? numeric_text(draft, literal) : plain_text(literal);

	if (column->kind == COLUMN_BIT)
		return bit_value(literal);
	if (!text || (is_numeric && literal->kind == LITERAL_TEMPORAL))
		return NULL;

	switch (column->kind)
	{
		case COLUMN_FLOAT:
		case COLUMN_DOUBLE:
			return approximate_number(column, text);
		case COLUMN_YEAR:
			return year_value(literal);
		case COLUMN_DATE:
		case COLUMN_TIME:
		case COLUMN_DATETIME:
		case COLUMN_TIMESTAMP:
			return default_temporal(draft->context, column, text, literal->kind == LITERAL_DECIMAL);
		case COLUMN_UUID:
			return uuid_value(text);
		case COLUMN_INET4:
			return address_value(AF_INET, text);
		case COLUMN_INET6:
			return address_value(AF_INET6, text);
		default:
			return is_numeric ? exact_number(column, text) : NULL;
	}
}

static bool
string_value(const SchemaColumn *column, const Literal *literal, Bytes *value)
{
	if (literal->kind == LITERAL_FLOAT || literal->kind == LITERAL_TEMPORAL)
		return false;
	if (literal->kind == LITERAL_DECIMAL)
	{
		*value = bytes_of(round_decimal(literal->value.data, -1));
		if (literal->value.data[0] == '-' && value->data[0] != '-')
			return false;
	}
	else if (!column->charset)
		*value = literal->value;
	else if (!literal_to_text(literal, column->charset, value))
		return false;

	switch (column->kind)
	{
		case COLUMN_CHAR:
			*value = bytes_trim_spaces(*value);
			return bytes_count_characters(*value) <= column->length;
		case COLUMN_VARCHAR:
			return bytes_count_characters(*value) <= column->length;
		case COLUMN_BINARY:
			if (value->length > column->length)
				return false;
			*value = (Bytes){memcpy(palloc0(column->length + 1), value->data, value->length),
							 column->length};
			return true;
		case COLUMN_VARBINARY:
			return value->length <= column->length;
		default:
			return (int64) bytes_count_characters(*value) * column_char_size(column) <=
					   column_capacity(column) &&
				   value->length <= column_capacity(column);
	}
}

/* The number of the label that `text` stands for, or -1. */
static int
find_label(const SchemaColumn *column, Bytes text)
{
	size_t length = strlen(column->collation);
	bool ignores_case = length > 3 && strcmp(column->collation + length - 3, "_ci") == 0;
	int found = -1;

	for (int i = 0; i < column->label_count; i++)
	{
		Bytes label = column->labels[i];

		if (bytes_equal(label, text))
			return found < 0 ? i : found;
		if (found < 0 && ignores_case && label.length == text.length &&
			!memchr(text.data, '\0', text.length) && schema_names_equal(label.data, text.data))
			found = i;
	}
	return found;
}

static bool
label_text(const SchemaColumn *column, const Literal *literal, Bytes *text)
{
	if (literal->kind != LITERAL_STRING && literal->kind != LITERAL_HEX_STRING)
		return false;
	if (!literal_to_text(literal, column->charset, text))
		return false;
	if (strcmp(column->charset, "binary") != 0)
		*text = bytes_trim_spaces(*text);
	return true;
}

static bool
enum_value(const SchemaColumn *column, const Literal *literal, Bytes *value)
{
	int64 number = -1;

	/*
	 * A number normally selects a label by position.  But in UCS-2, UTF-16 and UTF-32 the server
	 * first converts the number to a string, and then looks for a label with that text.
	 */
	if (literal->kind == LITERAL_DECIMAL && column_charset_extends_ascii(column->charset))
		number = whole_number(literal->value.data) - 1;
	else if (literal->kind == LITERAL_DECIMAL)
		number = find_label(column, literal->value);
	else if (label_text(column, literal, value))
		number = find_label(column, *value);
	if (number < 0 || number >= column->label_count)
		return false;
	*value = column->labels[number];
	return true;
}

static bool
set_value(const SchemaColumn *column, const Literal *literal, Bytes *value)
{
	uint64 members = 0;
	StringInfoData out;
	Bytes text;

	if (literal->kind == LITERAL_DECIMAL && whole_number(literal->value.data) >= 0)
		members = whole_number(literal->value.data);
	else if (!label_text(column, literal, &text))
		return false;
	else
		for (int start = 0, end; text.length > 0 && start <= text.length; start = end + 1)
		{
			int number;

			for (end = start; end < text.length && text.data[end] != ',';)
				end++;
			if ((number = find_label(column, bytes_copy(text.data + start, end - start))) < 0)
				return false;
			members |= UINT64CONST(1) << number;
		}

	initStringInfo(&out);
	for (int i = 0; i < column->label_count; i++)
		if (members >> i & 1)
		{
			if (out.len > 0)
				appendStringInfoChar(&out, ',');
			appendBinaryStringInfo(&out, column->labels[i].data, column->labels[i].length);
		}
	*value = (Bytes){out.data, out.len};
	return true;
}

/* Returns true if the default's real value may differ from the literal that we read. */
static bool
is_doubtful(const Draft *draft, const SchemaColumn *column, const Literal *literal)
{
	Bytes value = literal->value;

	/*
	 * MySQL keeps a default in parentheses as the text of an expression.  It may misprint
	 * backslashes and non-ASCII characters in that text, the latter as '?', and it evaluates a
	 * TIMESTAMP in the time zone of each session.
	 */
	return literal->parenthesized &&
		   flavor_has(draft->context->flavor, TRAIT_KEEPS_DEFAULTS_AS_TEXT) &&
		   (!bytes_are_ascii(value) || memchr(value.data, '\\', value.length) ||
			(draft->changes->creates && memchr(value.data, '?', value.length)) ||
			column->kind == COLUMN_TIMESTAMP);
}

/*
 * Recognizes an empty array or object as the default of a JSON column, and otherwise returns NULL.
 * We do not evaluate other documents, because the server may store their numbers differently from
 * how they were written.
 */
static const char *
empty_document(const SchemaColumn *column, const Literal *literal)
{
	if (column->kind != COLUMN_JSON && column->kind != COLUMN_JSON_TEXT)
		return NULL;
	if (strcmp(literal->expression, "json_array()") == 0 ||
		strcmp(literal->expression, "'[]'") == 0)
		return "[]";
	if (strcmp(literal->expression, "json_object()") == 0 ||
		strcmp(literal->expression, "'{}'") == 0)
		return "{}";
	return NULL;
}

static bool
constant_value(const Draft *draft, const SchemaColumn *column, const Literal *literal, Bytes *value)
{
	const char *text;

	switch (column->kind)
	{
		case COLUMN_CHAR:
		case COLUMN_VARCHAR:
		case COLUMN_TEXT:
		case COLUMN_JSON_TEXT:
		case COLUMN_BINARY:
		case COLUMN_VARBINARY:
		case COLUMN_BLOB:
			return string_value(column, literal, value);
		case COLUMN_ENUM:
			return enum_value(column, literal, value);
		case COLUMN_SET:
			return set_value(column, literal, value);
		default:
			if ((text = scalar_value(draft, column, literal)) != NULL)
				*value = bytes_of(text);
			return text != NULL;
	}
}

/*
 * Whether NOW() is the plain CURRENT_TIMESTAMP default for this column, and not an expression of
 * another precision or type.
 */
static bool
is_own_clock(const Draft *draft, const SchemaColumn *column, const Literal *literal)
{
	if (column->kind != COLUMN_DATETIME && column->kind != COLUMN_TIMESTAMP)
		return false;
	if (flavor_has(draft->context->flavor, TRAIT_NOW_TAKES_COLUMN_PRECISION))
		return literal->precision <= 0 || literal->precision >= column->scale;
	return !literal->parenthesized || Max(literal->precision, 0) == column->scale;
}

/* Outside strict mode, MySQL accepts an empty default for these types and drops it. */
static bool
is_dropped(const Draft *draft, const SchemaColumn *column, const Literal *literal)
{
	return !flavor_has(draft->context->flavor, TRAIT_BLOB_DEFAULTS) && !draft->changes->stored &&
		   !literal->parenthesized &&
		   (column->kind == COLUMN_TEXT || column->kind == COLUMN_BLOB ||
			column->kind == COLUMN_JSON || column->kind == COLUMN_GEOMETRY);
}

void
default_set(const Draft *draft, SchemaColumn *column, const Literal *literal)
{
	column->default_value = (Bytes){0};
	if (column->generated || column->auto_increment || literal->kind == LITERAL_ABSENT ||
		literal->kind == LITERAL_NULL || is_dropped(draft, column, literal))
		column->default_kind = DEFAULT_NONE;
	else if (literal->kind == LITERAL_NOW && is_own_clock(draft, column, literal))
		column->default_kind = DEFAULT_NOW;
	else if (literal->kind < LITERAL_NOW && draft->changes->stored)
	{
		column->default_kind = DEFAULT_CONSTANT;
		column->default_value = literal->value;
	}
	else if (empty_document(column, literal))
	{
		column->default_kind = DEFAULT_CONSTANT;
		column->default_value = bytes_of(empty_document(column, literal));
	}
	else if (literal->kind < LITERAL_NOW && !is_doubtful(draft, column, literal) &&
			 constant_value(draft, column, literal, &column->default_value))
		column->default_kind = DEFAULT_CONSTANT;
	else
	{
		column->default_kind = DEFAULT_EXPRESSION;
		column->default_value = bytes_of(literal->expression);
	}
}

bool
schema_implicit_default(const SchemaColumn *column, Bytes *value)
{
	const char *fraction =
		psprintf("%s%.*s", column->scale > 0 ? "." : "", column->scale, "000000");

	switch (column->kind)
	{
		case COLUMN_TINYINT:
		case COLUMN_SMALLINT:
		case COLUMN_MEDIUMINT:
		case COLUMN_INT:
		case COLUMN_BIGINT:
		case COLUMN_FLOAT:
		case COLUMN_DOUBLE:
		case COLUMN_BIT:
			*value = bytes_of("0");
			return true;
		case COLUMN_DECIMAL:
			*value = bytes_of(round_decimal("0", column->scale));
			return true;
		case COLUMN_YEAR:
			*value = bytes_of("0000");
			return true;
		case COLUMN_DATE:
			*value = bytes_of("0000-00-00");
			return true;
		case COLUMN_TIME:
			*value = bytes_of(psprintf("00:00:00%s", fraction));
			return true;
		case COLUMN_DATETIME:
		case COLUMN_TIMESTAMP:
			*value = bytes_of(psprintf("0000-00-00 00:00:00%s", fraction));
			return true;
		case COLUMN_CHAR:
		case COLUMN_VARCHAR:
		case COLUMN_TEXT:
		case COLUMN_VARBINARY:
		case COLUMN_BLOB:
		case COLUMN_SET:
			*value = bytes_of("");
			return true;
		case COLUMN_BINARY:
			*value = (Bytes){palloc0(column->length + 1), column->length};
			return true;
		case COLUMN_ENUM:
			*value = column->labels[0];
			return !schema_label_is_uncertain(*value);
		case COLUMN_JSON:
			*value = bytes_of("null");
			return true;
		case COLUMN_UUID:
			*value = bytes_of("00000000-0000-0000-0000-000000000000");
			return true;
		case COLUMN_INET4:
			*value = bytes_of("0.0.0.0");
			return true;
		case COLUMN_INET6:
			*value = bytes_of("::");
			return true;
		default:
			return false;
	}
}
