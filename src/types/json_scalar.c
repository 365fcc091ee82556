/*
 * json_scalar.c
 *		The scalars of MySQL's binary JSON, and how MySQL prints them.
 *
 * Numbers are stored little-endian, in the size that their type gives.  A string is a
 * variable-length count followed by UTF-8.  An "opaque" value holds an SQL type that JSON lacks,
 * and is a type byte, a variable-length count and the data.
 *
 * A document that is read from the log must give the same jsonb as the text that SELECT returns for
 * it.  So doubles and opaque values are converted exactly as MySQL prints them, which depends on
 * the server's version.
 */
#include "postgres.h"

#include <float.h>
#include <math.h>

#include "common/base64.h"
#include "common/shortest_dec.h"
#include "utils/fmgrprotos.h"

#include "types/json.h"

#define BASE64_LINE_BYTES 57
#define BASE64_LINE_LENGTH 76
#define DOUBLE_TEXT_SIZE 48

/* From this version on, a whole double is printed with ".0". */
#define VERSION_WITH_POINT_ZERO 80004

/* Before this version, the line breaks in base64 are printed as they are. */
#define VERSION_WITH_ESCAPED_BASE64 80000

/*
 * Reads a length, and returns that many following bytes.  Each byte of the length holds seven bits,
 * lowest first, and has its top bit set if another byte follows.
 */
static Cursor
read_counted(Cursor *bytes)
{
	uint64 length = 0;

	for (int shift = 0; shift < 32; shift += 7)
	{
		uint8 byte = cursor_u8(bytes);

		length |= (uint64) (byte & 0x7F) << shift;
		if (byte < 0x80)
			return cursor_slice(bytes, length);
	}
	report_corruption("A length in a JSON document does not end.");
}

/*
 * Finds the shortest digit string that reads back as `magnitude`, and returns its length.  Sets
 * *point to the position of the decimal point relative to the first digit.
 *
 * Postgres's shortest output never uses a decimal that lies exactly halfway between two doubles,
 * but MySQL does if that is shorter.  This matters only for integers from 2^53 on, so for those we
 * first try the shorter precisions with snprintf().
 */
static int
shortest_digits(double magnitude, char *digits, int *point)
{
	char printed[DOUBLE_TEXT_SIZE];
	bool found = false;
	const char *next = printed;
	int count = 0;

	for (int precision = DBL_DIG; magnitude >= 0x1p53 && !found && precision <= DBL_DIG + 1;
		 precision++)
	{
		snprintf(printed, sizeof(printed), "%.*e", precision - 1, magnitude);
		found = strtod(printed, NULL) == magnitude;
	}
	if (!found)
		double_to_shortest_decimal_buf(magnitude, printed);

	*point = strcspn(printed, ".e");
	for (; *next != '\0' && *next != 'e'; next++)
	{
		if (*next == '0' && count == 0)
			(*point)--;
		else if (*next != '.')
			digits[count++] = *next;
	}
	if (*next == 'e')
		*point += atoi(next + 1);
	while (count > 0 && digits[count - 1] == '0')
		count--;
	if (count == 0)
		*point = 1;
	return count;
}

/*
 * Prints a double exactly as MySQL does, because the printed digits determine the scale of the
 * resulting numeric.  Returns the length of the text.
 */
static int
print_double(const CodecState *state, Cursor bytes, char *printed)
{
	uint64 bits = cursor_u64(&bytes);
	char digits[DOUBLE_TEXT_SIZE];
	char *out = printed;
	double value;
	int count;
	int point;

	memcpy(&value, &bits, sizeof(value));
	if (!isfinite(value))
		report_corruption("A number in a JSON document is not finite.");
	if (signbit(value))
		*out++ = '-';
	count = shortest_digits(fabs(value), digits, &point);

	if (point <= -DBL_DIG || (point > DBL_DIG && point >= count))
		return out - printed +
			   sprintf(out, "%c%s%.*se%d", digits[0], count > 1 ? "." : "", count - 1, digits + 1,
					   point - 1);

	if (point >= count && state->server_version >= VERSION_WITH_POINT_ZERO)
	{
		while (count <= point)
			digits[count++] = '0';
	}
	for (int i = Min(point - 1, 0); i < Max(count, point); i++)
	{
		if (i == point)
			*out++ = '.';
		*out++ = i >= 0 && i < count ? digits[i] : '0';
	}
	return out - printed;
}

static char *
print_base64(uint8 field_type, Cursor bytes)
{
	StringInfoData out;

	initStringInfo(&out);
	appendStringInfo(&out, "base64:type%d:", field_type);
	while (!cursor_at_end(&bytes))
	{
		int size = Min(cursor_remaining(&bytes), BASE64_LINE_BYTES);
		const void *line = cursor_take(&bytes, size);
		char encoded[BASE64_LINE_LENGTH];

		appendBinaryStringInfo(&out, encoded, pg_b64_encode(line, size, encoded, sizeof(encoded)));
		if (!cursor_at_end(&bytes))
			appendStringInfoChar(&out, '\n');
	}
	return out.data;
}

static inline JsonbValue
numeric_value(Numeric number)
{
	return (JsonbValue){.type = jbvNumeric, .val.numeric = number};
}

static inline JsonbValue
integer_value(int64 number)
{
	return numeric_value(
		decimal_from_scaled(number < 0, number < 0 ? -(uint64) number : number, 0));
}

/*
 * Reads an opaque value.  A DECIMAL becomes a number, a date or time becomes a string, and any
 * other type becomes a string in MySQL's base64 notation.
 */
static JsonbValue
read_opaque(Cursor bytes)
{
	uint8 field_type = cursor_u8(&bytes);
	char *printed;
	int precision;

	bytes = read_counted(&bytes);
	switch (field_type)
	{
		case LOG_DECIMAL:
			precision = cursor_u8(&bytes);
			return numeric_value(decimal_from_packed(&bytes, precision, cursor_u8(&bytes)));
		case LOG_DATE:
			printed = temporal_print_packed(COLUMN_DATE, cursor_u64(&bytes));
			break;
		case LOG_OLD_TIME:
			printed = temporal_print_packed(COLUMN_TIME, cursor_u64(&bytes));
			break;
		case LOG_OLD_DATETIME:
		case LOG_OLD_TIMESTAMP:
			printed = temporal_print_packed(COLUMN_DATETIME, cursor_u64(&bytes));
			break;
		default:
			printed = print_base64(field_type, bytes);
	}
	return json_string_value(printed, strlen(printed));
}

JsonbValue
json_read_scalar(const CodecState *state, Element element)
{
	Cursor *bytes = &element.bytes;
	char printed[DOUBLE_TEXT_SIZE];
	uint8 literal;

	switch (element.type)
	{
		case BINARY_LITERAL:
			literal = cursor_u8(bytes);
			if (literal > 2)
				report_corruption("A JSON document has the unknown literal %d.", literal);
			return (JsonbValue){.type = literal == 0 ? jbvNull : jbvBool,
								.val.boolean = literal == 1};
		case BINARY_INT16:
			return integer_value((int16) cursor_u16(bytes));
		case BINARY_UINT16:
			return integer_value(cursor_u16(bytes));
		case BINARY_INT32:
			return integer_value((int32) cursor_u32(bytes));
		case BINARY_UINT32:
			return integer_value(cursor_u32(bytes));
		case BINARY_INT64:
			return integer_value((int64) cursor_u64(bytes));
		case BINARY_UINT64:
			return numeric_value(decimal_from_scaled(false, cursor_u64(bytes), 0));
		case BINARY_DOUBLE:
			return numeric_value(
				decimal_from_text(printed, print_double(state, *bytes, printed), 0));
		case BINARY_STRING:
			*bytes = read_counted(bytes);
			return json_string_value(bytes->next, cursor_remaining(bytes));
		case BINARY_OPAQUE:
			return read_opaque(*bytes);
		default:
			report_corruption("A JSON document has a value of the unknown type %d.", element.type);
	}
}

void
json_print_string(StringInfo out, Cursor chars)
{
	static const char meanings[] = "\"\\\b\f\n\r\t";
	static const char letters[] = "\"\\bfnrt";

	appendStringInfoChar(out, '"');
	while (!cursor_at_end(&chars))
	{
		uint8 c = cursor_u8(&chars);
		const char *meaning = c != '\0' ? strchr(meanings, c) : NULL;

		if (meaning != NULL)
			appendStringInfo(out, "\\%c", letters[meaning - meanings]);
		else if (c < ' ')
			appendStringInfo(out, "\\u%04x", c);
		else
			appendStringInfoCharMacro(out, c);
	}
	appendStringInfoChar(out, '"');
}

void
json_print_scalar(const CodecState *state, Element element, StringInfo out)
{
	JsonbValue value = json_read_scalar(state, element);
	char printed[DOUBLE_TEXT_SIZE];

	if (element.type == BINARY_DOUBLE)
		appendBinaryStringInfo(out, printed, print_double(state, element.bytes, printed));
	else if (element.type == BINARY_STRING ||
			 (value.type == jbvString && state->server_version >= VERSION_WITH_ESCAPED_BASE64))
		json_print_string(out, cursor_make(value.val.string.val, value.val.string.len));
	else if (value.type == jbvString)
		appendStringInfo(out, "\"%s\"", value.val.string.val);
	else if (value.type == jbvNumeric)
		appendStringInfoString(out, DatumGetCString(DirectFunctionCall1(
										numeric_out, NumericGetDatum(value.val.numeric))));
	else if (value.type == jbvBool)
		appendStringInfoString(out, value.val.boolean ? "true" : "false");
	else
		appendStringInfoString(out, "null");
}
