/*
 * connect_types.c
 *		MySQL's types as Debezium maps them, and as Kafka Connect's JSON converter writes them.
 *
 * This follows the MySQL connector of Debezium 3.6, with both at their default settings.  Each
 * writer starts from the text that document.c has given a value.  Anyone can make up an event, so
 * the writers trust nothing about that text.
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "common/base64.h"
#include "common/shortest_dec.h"
#include "utils/builtins.h"
#include "utils/date.h"
#include "utils/json.h"
#include "utils/timestamp.h"

#include "base/compat.h"
#include "feed/connect_types.h"
#include "feed/moment.h"

#define WKB_LITTLE_ENDIAN 1
#define WKB_HEADER_SIZE 5 /* the byte order and the type */
#define WKB_POINT_SIZE (WKB_HEADER_SIZE + 2 * sizeof(double))
#define EWKB_HAS_SRID 0x20 /* in the most significant byte of the type */

#define MAX_MILLISECOND_DIGITS 3
#define MAX_FRACTION_DIGITS 6

typedef struct Input
{
	const DescribedField *field;
	const JsonbValue *value;
	const char *text;
	bool was_read;
} Input;

typedef struct ConnectType
{
	const char *mysql_type;
	const char *type;
	void (*write)(StringInfo out, const Input *input);
	const char *name;	 /* of the logical type, or NULL */
	const char *members; /* of a struct or an array, as the schema has them; or NULL */
	const char *doc;
} ConnectType;

static void
append_base64(StringInfo out, const void *bytes, int length)
{
	int room = pg_b64_enc_len(length);

	appendStringInfoChar(out, '"');
	enlargeStringInfo(out, room);
	out->len += pg_b64_encode(bytes, length, out->data + out->len, room);
	appendStringInfoChar(out, '"');
}

/* As Java prints the usual values: a whole number has ".0", and NaN is a string. */
static void
append_double(StringInfo out, double value)
{
	const char *digits = double_to_shortest_decimal(value);

	if (!isfinite(value))
		escape_json(out, digits);
	else
		appendStringInfo(out, "%s%s", digits, strpbrk(digits, ".e") ? "" : ".0");
}

static void
write_string(StringInfo out, const Input *input)
{
	escape_json(out, input->text);
}

/* A number, a boolean or an array, which the event has in the same form. */
static void
write_same(StringInfo out, const Input *input)
{
	if (input->value->type == jbvString)
		escape_json(out, input->text);
	else
		appendStringInfoString(out, input->text);
}

/* Debezium reads BIGINT UNSIGNED into a signed number, so that the upper half is negative. */
static void
write_wrapped(StringInfo out, const Input *input)
{
	appendStringInfo(out, INT64_FORMAT, (int64) strtou64(input->text, NULL, 10));
}

static void
write_double(StringInfo out, const Input *input)
{
	append_double(out, strtod(input->text, NULL));
}

/* FLOAT(M,D) becomes a double, with the digits that widening brings out. */
static void
write_widened(StringInfo out, const Input *input)
{
	append_double(out, strtof(input->text, NULL));
}

/* The digits without their point, as a big-endian two's complement number of the fewest bytes. */
static void
write_decimal(StringInfo out, const Input *input)
{
	Numeric number;
	const char *text;
	uint8 *bytes;
	int size;
	int first = 0;
	int sign;

	if (input->value->type != jbvNumeric)
	{
		appendStringInfoString(out, "null"); /* NaN, from a transform */
		return;
	}
	number = DatumGetNumeric(DirectFunctionCall2(numeric_round,
												 NumericGetDatum(input->value->val.numeric),
												 Int32GetDatum(input->field->scale)));
	text = DatumGetCString(DirectFunctionCall1(numeric_out, NumericGetDatum(number)));
	sign = text[0] == '-' ? -1 : 1;
	size = (int) strlen(text) / 2 + 2;
	bytes = palloc0(size);

	/* A negative scale leaves that many zeroes out. */
	for (int i = 0; i < (int) strlen(text) + Min(input->field->scale, 0); i++)
	{
		int carry = sign * (text[i] - '0');

		for (int place = size - 1; text[i] >= '0' && place >= 0; place--)
		{
			carry += bytes[place] * 10;
			bytes[place] = (uint8) carry;
			carry = (carry - bytes[place]) / 256;
		}
	}
	while (first < size - 1 && bytes[first] == (bytes[first + 1] & 0x80 ? 0xFF : 0))
		first++;
	append_base64(out, bytes + first, size - first);
}

/* Little-endian, in as many bytes as hold the column's bits. */
static void
write_bits(StringInfo out, const Input *input)
{
	int count = (int) strlen(input->text);
	uint8 *bytes = palloc0(count / BITS_PER_BYTE + 1);

	for (int i = 0; i < count; i++)
		bytes[i / BITS_PER_BYTE] |= (input->text[count - 1 - i] == '1') << i % BITS_PER_BYTE;
	append_base64(out, bytes, (count + BITS_PER_BYTE - 1) / BITS_PER_BYTE);
}

/* Takes hexadecimal digits, with "\x" before them as bytea has, or without as PostGIS has. */
static StringInfo
decode_hex(const char *text)
{
	StringInfo bytes = makeStringInfo();

	text += strncmp(text, "\\x", 2) == 0 ? 2 : 0;
	enlargeStringInfo(bytes, (int) strlen(text) / 2);
	bytes->len = (int) hex_decode(text, strlen(text), bytes->data);
	return bytes;
}

static void
write_bytes(StringInfo out, const Input *input)
{
	StringInfo bytes = decode_hex(input->text);

	append_base64(out, bytes->data, bytes->len);
}

/* Returns false for a zero date that is to be null.  In a NOT NULL column it becomes the epoch. */
static bool
count_from_epoch(const Input *input, Oid type, PGFunction parse, int64 unit, int64 *count)
{
	Moment moment = {
		type, DirectFunctionCall3(parse, CStringGetDatum(input->text), 0, Int32GetDatum(-1))};

	if (moment_to_epoch(moment, unit, moment_zone("UTC"), count))
		return true;
	*count = 0;
	return input->field->not_null;
}

static void
write_count(StringInfo out, const Input *input, Oid type, PGFunction parse, int64 unit)
{
	int64 count;

	if (count_from_epoch(input, type, parse, unit, &count))
		appendStringInfo(out, INT64_FORMAT, count);
	else
		appendStringInfoString(out, "null");
}

static void
write_days(StringInfo out, const Input *input)
{
	write_count(out, input, DATEOID, date_in, USECS_PER_DAY);
}

static void
write_time(StringInfo out, const Input *input)
{
	write_count(out, input, INTERVALOID, interval_in, 1);
}

static void
write_datetime(StringInfo out, const Input *input)
{
	write_count(out, input, TIMESTAMPOID, timestamp_in,
				input->field->length > MAX_MILLISECOND_DIGITS ? 1 : 1000);
}

/* In UTC, with just as many digits after the point as the column has. */
static void
write_zoned(StringInfo out, const Input *input)
{
	int digits = Min(input->field->length, MAX_FRACTION_DIGITS);
	struct pg_tm time;
	fsec_t microseconds;
	int64 count;

	if (!count_from_epoch(input, TIMESTAMPTZOID, timestamptz_in, 1, &count) ||
		timestamp2tm(moment_from_epoch(count, 1), NULL, &time, &microseconds, NULL, NULL) != 0)
	{
		appendStringInfoString(out, "null");
		return;
	}
	appendStringInfo(out, "\"%04d-%02d-%02dT%02d:%02d:%02d%.*sZ\"", time.tm_year, time.tm_mon,
					 time.tm_mday, time.tm_hour, time.tm_min, time.tm_sec,
					 digits > 0 ? digits + 1 : 0, psprintf(".%06d", microseconds));
}

/* With `escapes`, a comma within a text has a backslash before it. */
static void
append_joined(StringInfo out, List *texts, bool escapes)
{
	StringInfoData joined;
	ListCell *cell;

	initStringInfo(&joined);
	foreach(cell, texts)
	{
		if (foreach_current_index(cell) > 0)
			appendStringInfoChar(&joined, ',');
		for (const char *next = lfirst(cell); *next != '\0'; next++)
		{
			if (escapes && *next == ',')
				appendStringInfoChar(&joined, '\\');
			appendStringInfoChar(&joined, *next);
		}
	}
	escape_json(out, joined.data);
}

static void
write_set(StringInfo out, const Input *input)
{
	List *members = jsonb_elements(input->value);
	ListCell *cell;

	foreach(cell, members)
		lfirst(cell) = jsonb_value_text(lfirst(cell));
	append_joined(out, members, false);
}

/* A string.  From a snapshot it has MySQL's spacing, which is also jsonb's; from the log, none. */
static void
write_json(StringInfo out, const Input *input)
{
	Jsonb *document = JsonbValueToJsonb(unconstify(JsonbValue *, input->value));
	char *text = JsonbToCString(NULL, &document->root, VARSIZE(document));
	char *end = text;
	bool quoted = false;

	for (const char *next = text; *next != '\0'; next++)
	{
		if (*next == '\\')
			*end++ = *next++;
		else if (*next == '"')
			quoted = !quoted;
		if (*next != ' ' || quoted || input->was_read)
			*end++ = *next;
	}
	*end = '\0';
	escape_json(out, text);
}

static uint64
read_wkb_number(const StringInfoData *wkb, int offset, int size)
{
	uint64 number = 0;

	if (offset + size > wkb->len)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a geometry in an event is too short"));
	for (int i = 0; i < size; i++)
		number = number << BITS_PER_BYTE |
				 (uint8) wkb->data[offset + (wkb->data[0] == WKB_LITTLE_ENDIAN ? size - 1 - i : i)];
	return number;
}

/* Turns EWKB into WKB, and returns the SRID that it had, or 0. */
static uint32
remove_srid(StringInfo wkb)
{
	char *flags = &wkb->data[wkb->data[0] == WKB_LITTLE_ENDIAN ? WKB_HEADER_SIZE - 1 : 1];
	char *body = wkb->data + WKB_HEADER_SIZE;
	uint32 srid;

	if (wkb->len < WKB_HEADER_SIZE || (*flags & EWKB_HAS_SRID) == 0)
		return 0;
	srid = (uint32) read_wkb_number(wkb, WKB_HEADER_SIZE, sizeof(srid));
	*flags &= ~EWKB_HAS_SRID;
	wkb->len -= sizeof(srid);
	memmove(body, body + sizeof(srid), wkb->len - WKB_HEADER_SIZE);
	return srid;
}

static void
write_geometry(StringInfo out, const Input *input)
{
	StringInfo wkb = decode_hex(input->text);
	uint32 srid = remove_srid(wkb);

	appendStringInfoChar(out, '{');
	for (int i = 0; i < 2 && strcmp(input->field->type, "point") == 0; i++)
	{
		/* A NOT NULL column that was given no value has no coordinates. */
		uint64 bits =
			wkb->len == WKB_POINT_SIZE ?
				read_wkb_number(wkb, WKB_HEADER_SIZE + i * (int) sizeof(bits), sizeof(bits)) :
				0;
		double coordinate;

		memcpy(&coordinate, &bits, sizeof(coordinate));
		appendStringInfo(out, "\"%c\":", "xy"[i]);
		append_double(out, coordinate);
		appendStringInfoChar(out, ',');
	}
	appendStringInfoString(out, "\"wkb\":");
	append_base64(out, wkb->data, wkb->len);
	appendStringInfo(out, ",\"srid\":%s}", srid != 0 ? psprintf("%d", (int32) srid) : "null");
}

#define MEMBER(type, optional, name)                                                               \
	"{\"type\":\"" type "\",\"optional\":" optional ",\"field\":\"" name "\"}"
#define SRID_MEMBER MEMBER("int32", "true", "srid")
#define POINT_MEMBERS                                                                              \
	"\"fields\":[" MEMBER("double", "false", "x") "," MEMBER("double", "false", "y") "," MEMBER(   \
		"bytes", "true", "wkb") "," SRID_MEMBER "]"
#define GEOMETRY_MEMBERS "\"fields\":[" MEMBER("bytes", "false", "wkb") "," SRID_MEMBER "]"

/* By the names that variant_of() gives.  Whatever is not here is a string. */
static const ConnectType types[] = {
	{"text", "string", write_string},
	{"tinyint", "int16", write_same},
	{"smallint", "int16", write_same},
	{"smallint unsigned", "int32", write_same},
	{"mediumint", "int32", write_same},
	{"int", "int32", write_same},
	{"int unsigned", "int64", write_same},
	{"bigint", "int64", write_same},
	{"bigint unsigned", "int64", write_wrapped},
	{"decimal", "bytes", write_decimal, "org.apache.kafka.connect.data.Decimal"},
	{"float", "float", write_double},
	{"float(m,d)", "double", write_widened},
	{"double", "double", write_double},
	{"bit(1)", "boolean", write_same},
	{"bit", "bytes", write_bits, "io.debezium.data.Bits"},
	{"year", "int32", write_same, "io.debezium.time.Year"},
	{"date", "int32", write_days, "io.debezium.time.Date"},
	{"time", "int64", write_time, "io.debezium.time.MicroTime"},
	{"datetime", "int64", write_datetime, "io.debezium.time.Timestamp"},
	{"datetime(6)", "int64", write_datetime, "io.debezium.time.MicroTimestamp"},
	{"timestamp", "string", write_zoned, "io.debezium.time.ZonedTimestamp"},
	{"blob", "bytes", write_bytes},
	{"enum", "string", write_string, "io.debezium.data.Enum"},
	{"set", "string", write_set, "io.debezium.data.EnumSet"},
	{"json", "string", write_json, "io.debezium.data.Json"},
	{"point", "struct", write_geometry, "io.debezium.data.geometry.Point", POINT_MEMBERS,
	 "Geometry (POINT)"},
	{"geometry", "struct", write_geometry, "io.debezium.data.geometry.Geometry", GEOMETRY_MEMBERS,
	 "Geometry"},
	{"vector", "array", write_same, "io.debezium.data.FloatVector",
	 "\"items\":{\"type\":\"float\",\"optional\":false}"},
};

static const ConnectType *
find_type(const char *name)
{
	for (size_t i = 0; i < lengthof(types); i++)
		if (strcmp(types[i].mysql_type, name) == 0)
			return &types[i];
	return NULL;
}

/* One name for the types that are mapped alike, and another where a length makes a difference. */
static const char *
variant_of(const DescribedField *field)
{
	const char *type = field->type;

	if (field->is_unsigned && find_type(psprintf("%s unsigned", type)) != NULL)
		return psprintf("%s unsigned", type);
	if (strcmp(type, "float") == 0 && field->length > 0)
		return "float(m,d)";
	if (strcmp(type, "bit") == 0 && field->length == 1)
		return "bit(1)";
	if (strcmp(type, "datetime") == 0 && field->length > MAX_MILLISECOND_DIGITS)
		return "datetime(6)";
	if (strstr(type, "blob") || strstr(type, "binary"))
		return "blob";
	if (strstr(type, "geom") || strstr(type, "multi") || strstr(type, "linestring") ||
		strstr(type, "polygon"))
		return "geometry";
	return find_type(type) != NULL ? type : "text";
}

ConnectField
connect_field(const DescribedField *described)
{
	return (ConnectField){described, find_type(variant_of(described))};
}

void
connect_write_value(StringInfo out, const ConnectField *field, const JsonbValue *value,
					bool was_read)
{
	const ConnectType *type = field->type;
	bool takes_text = type->write != write_json && type->write != write_set;

	type->write(out, &(Input){field->described, value, takes_text ? jsonb_value_text(value) : NULL,
							  was_read});
}

static void
write_parameters(StringInfo out, const ConnectField *field)
{
	const DescribedField *described = field->described;

	if (field->type->write == write_decimal)
		appendStringInfo(out,
						 ",\"parameters\":{\"scale\":\"%d\",\"connect.decimal.precision\":\"%d\"}",
						 described->scale, described->length);
	else if (field->type->write == write_bits)
		appendStringInfo(out, ",\"parameters\":{\"length\":\"%d\"}", described->length);
	else if (described->labels != NIL)
	{
		appendStringInfoString(out, ",\"parameters\":{\"allowed\":");
		append_joined(out, described->labels, true);
		appendStringInfoChar(out, '}');
	}
}

/* The epoch stands for CURRENT_TIMESTAMP.  A zero date that becomes null is no default. */
static void
write_default(StringInfo out, const ConnectField *field)
{
	static char epoch[] = "1970-01-01 00:00:00+00";
	const JsonbValue now = {.type = jbvString, .val.string = {sizeof(epoch) - 1, epoch}};
	const JsonbValue *value =
		field->described->defaults_to_now ? &now : field->described->default_value;
	StringInfoData written;

	if (value == NULL)
		return;
	initStringInfo(&written);
	connect_write_value(&written, field, value, true);
	if (strcmp(written.data, "null") != 0)
		appendStringInfo(out, ",\"default\":%s", written.data);
}

void
connect_write_schema(StringInfo out, const ConnectField *field, bool optional)
{
	const ConnectType *type = field->type;

	appendStringInfo(out, "{\"type\":\"%s\",", type->type);
	if (type->members != NULL)
		appendStringInfo(out, "%s,", type->members);

	/* Debezium makes every geometry but a point optional. */
	optional |= strcmp(type->mysql_type, "geometry") == 0;
	appendStringInfo(out, "\"optional\":%s", optional ? "true" : "false");
	if (type->name != NULL)
		appendStringInfo(out, ",\"name\":\"%s\",\"version\":1", type->name);
	if (type->doc != NULL)
		appendStringInfo(out, ",\"doc\":\"%s\"", type->doc);
	write_parameters(out, field);
	write_default(out, field);
	appendStringInfoString(out, ",\"field\":");
	escape_json(out, field->described->column);
	appendStringInfoChar(out, '}');
}
