/*
 * casts.c
 *		The table of conversions from one type to another, each with its inverse.
 *
 * Most conversions are Postgres's own cast, whose result exactness.c checks.  The table has a step
 * for each pair of types where that will not do: Postgres has no cast, or not the one that people
 * expect, or one that the reverse cast does not undo.
 *
 * A value passes down the table once, and takes every step that applies to its type at that point.
 * The plain cast comes last.  For example, a time that is stored as BINARY(14) loses its padding,
 * becomes a text, gets a time zone, and is cast to timestamptz.  The way back takes the same steps
 * in reverse.
 *
 * In both directions the SQL needs nothing but pg_catalog and the settings of settings.h.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "common/string.h"
#include "lib/stringinfo.h"
#include "parser/parse_coerce.h"
#include "pgtime.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "shape/casts.h"
#include "types/equality.h"

/* The families of types that the table tells apart, as bits. */
enum
{
	INTEGER = 1 << 0,
	DECIMAL = 1 << 1,
	FLOAT = 1 << 2,
	TRUTH = 1 << 3,
	STRING = 1 << 4,
	STRINGS = 1 << 5,
	BYTES = 1 << 6,
	LABEL = 1 << 7,
	DOCUMENT = 1 << 8,
	UUID = 1 << 9,
	ADDRESS = 1 << 10,
	DAY_ONLY = 1 << 11,
	LOCAL_TIME = 1 << 12,
	INSTANT = 1 << 13,
	DURATION = 1 << 14,
	TIME_OF_DAY = 1 << 15,
	BITS = 1 << 16,
	LABELS = 1 << 17,

	NUMBER = INTEGER | DECIMAL | FLOAT,
	DATED = DAY_ONLY | LOCAL_TIME | INSTANT,
	READABLE = NUMBER | TRUTH | STRING | LABEL | DOCUMENT | UUID | ADDRESS | DATED
};

/* In the SQL of a step, {} is its operand.  For the other fields in braces, see expand(). */
typedef struct Step
{
	int from;
	int to;
	bool (*suits)(const SchemaColumn *column); /* or NULL for any column, and for a transform */
	Oid gives;								   /* the type of `forward` */
	const char *forward;					   /* NULL if the plain cast will do */
	const char *backward;
	const char *test;		/* whether {result} means the same as {}; or NULL */
	const char *alteration; /* if set, a value that fails the test passes, for this reason */
} Step;

#define UUID_DIGITS 32
#define UUID_CHARACTERS 36
#define COMPACT_TIME_DIGITS 14

/* Whether a text has a zone of its own, or is no time that a zone could apply to. */
#define HAS_ZONE                                                                                   \
	"({}::timestamptz <> {}::timestamp AT TIME ZONE 'UTC' OR {} COLLATE \"C\" ~* "                 \
	"'(z|utc|gmt|[-+]00(:?00)?|[a-z]/[a-z_]+|infinity|epoch)\\s*$')"

static bool
has_length(const SchemaColumn *column, int length)
{
	return column->length == length &&
		   (column->kind == COLUMN_CHAR || column->kind == COLUMN_VARCHAR ||
			column->kind == COLUMN_BINARY || column->kind == COLUMN_VARBINARY);
}

static bool
is_uuid_without_hyphens(const SchemaColumn *column)
{
	return has_length(column, UUID_DIGITS);
}

static bool
is_spelled_uuid(const SchemaColumn *column)
{
	return has_length(column, UUID_DIGITS) || has_length(column, UUID_CHARACTERS);
}

static bool
is_compact_time(const SchemaColumn *column)
{
	return has_length(column, COMPACT_TIME_DIGITS);
}

static bool
is_bit(const SchemaColumn *column)
{
	return column->kind == COLUMN_BIT;
}

static bool
is_enum(const SchemaColumn *column)
{
	return column->kind == COLUMN_ENUM;
}

static bool
is_set(const SchemaColumn *column)
{
	return column->kind == COLUMN_SET;
}

#define BYTES_AS_TEXT TEXTOID, "convert_from({unpadded}, 'UTF8')", "{padded}"

static const Step steps[] = {
	/* Numbers and truth values */
	{INTEGER | DECIMAL, TRUTH, NULL, BOOLOID, "{} <> 0", "{}::integer", "{} IN (0, 1)",
	 "number other than 0 and 1"},
	{TRUTH, INTEGER, NULL, INT4OID, "{}::integer", "{}::text::boolean"},
	{FLOAT, DECIMAL, NULL, NUMERICOID, "{}::text::numeric", "{}"},

	/* A 64th bit would be the sign.  On the way back, a number with too many bits is refused. */
	{BITS, INTEGER | DECIMAL, is_bit, INT8OID, "{}::bigint",
	 "CASE WHEN {}::bit({length})::bigint = {} THEN {}::bit({length})::varbit"
	 " ELSE {}::bit(64)::varbit END",
	 "{result} >= 0"},

	/* Bytes and texts */
	{BYTES, UUID, is_spelled_uuid, BYTES_AS_TEXT},
	{BYTES, UUID, NULL, UUIDOID, "encode({}, 'hex')::uuid", "uuid_send({})"},
	{BYTES, READABLE, NULL, BYTES_AS_TEXT},
	{STRING, BYTES, NULL, BYTEAOID, "convert_to({}, 'UTF8')", "convert_from({}, 'UTF8')"},
	{STRINGS, STRING, is_set, TEXTOID, "array_to_string({}, ',')", "string_to_array({}, ',')"},

	/* Dates and times */
	{STRING, DATED, is_compact_time, TEXTOID,
	 "regexp_replace({} COLLATE \"C\", '^(\\d{8})(\\d{6})$', '\\1T\\2')",
	 "translate({}, '-: ', '')"},
	{STRING, INSTANT, NULL, TEXTOID,
	 "CASE WHEN " HAS_ZONE " THEN {} ELSE {} || ' ' || {zone name} END",
	 "{}::timestamptz AT TIME ZONE {zone}",
	 "{result} = {} OR {result}::timestamptz AT TIME ZONE {zone} = {}::timestamp"},
	{DAY_ONLY | LOCAL_TIME, INSTANT, NULL, TIMESTAMPTZOID, "{}::timestamp AT TIME ZONE {zone}",
	 "{} AT TIME ZONE {zone}", "{result} AT TIME ZONE {zone} = {}"},
	{INSTANT, DAY_ONLY | LOCAL_TIME, NULL, TIMESTAMPOID, "{} AT TIME ZONE {zone}",
	 "{} AT TIME ZONE {zone}", "{result} AT TIME ZONE {zone} = {}", "local time that occurs twice"},
	{DAY_ONLY, STRING, NULL, TEXTOID, "replace({}::text, '-infinity', '0000-00-00')",
	 "replace({}, '0000-00-00', '-infinity')::timestamp"},
	{LOCAL_TIME | INSTANT, STRING, NULL, TEXTOID,
	 "replace({}::text, '-infinity', '0000-00-00 00:00:00')",
	 "replace({}, '0000-00-00 00:00:00', '-infinity')::timestamptz"},

	/* Postgres would take the end of the day for its start. */
	{DURATION, TIME_OF_DAY, NULL, TIMEOID,
	 "CASE WHEN {} = '24:00' THEN '24:00'::time ELSE {}::time END", "{}",
	 "{result}::interval = {}"},

	/* Plain casts whose opposites would spell the value otherwise than MySQL has it */
	{STRING, UUID, is_uuid_without_hyphens, .backward = "replace({}::text, '-', '')"},
	{STRING, ADDRESS, .backward = "abbrev({})"},
	{STRING, TRUTH, is_enum, .backward = "CASE WHEN {} THEN {true} WHEN NOT {} THEN {false} END"},
	{DOCUMENT, NUMBER | TRUTH, .backward = "to_jsonb({})"},
	{STRINGS, LABELS, .backward = "{}::text[]"},
};

static int
family_of(Oid type)
{
	static const struct
	{
		Oid type;
		int family;
	} families[] = {
		{INT2OID, INTEGER},
		{INT4OID, INTEGER},
		{INT8OID, INTEGER},
		{NUMERICOID, DECIMAL},
		{FLOAT4OID, FLOAT},
		{FLOAT8OID, FLOAT},
		{BOOLOID, TRUTH},
		{TEXTARRAYOID, STRINGS},
		{BYTEAOID, BYTES},
		{JSONOID, DOCUMENT},
		{JSONBOID, DOCUMENT},
		{UUIDOID, UUID},
		{INETOID, ADDRESS},
		{DATEOID, DAY_ONLY},
		{TIMESTAMPOID, LOCAL_TIME},
		{TIMESTAMPTZOID, INSTANT},
		{INTERVALOID, DURATION},
		{TIMEOID, TIME_OF_DAY},
		{BITOID, BITS},
	};

	for (size_t i = 0; i < lengthof(families); i++)
		if (families[i].type == type)
			return families[i].family;
	if (type_is_enum(get_element_type(type)))
		return LABELS;
	return TypeCategory(type) == TYPCATEGORY_STRING ? STRING : type_is_enum(type) ? LABEL : 0;
}

/* The first step from `first` on that applies, or NULL. */
static const Step *
next_step(const Step *first, const CastContext *context, Oid from, Oid to)
{
	int from_family = family_of(from);
	int to_family = family_of(to);

	for (const Step *step = first; step < steps + lengthof(steps); step++)
		if ((step->from & from_family) != 0 && (step->to & to_family) != 0 &&
			(step->suits == NULL || (context->column != NULL && step->suits(context->column))))
			return step;
	return NULL;
}

static bool
is_utc_offset(const char *zone)
{
	return zone[0] == '+' || zone[0] == '-';
}

void
cast_check_time_zone(const char *zone)
{
	const char *digits = "0123456789";
	bool valid;

	/*
	 * Postgres reads "CET" as a fixed offset and "UTC+2" as west of Greenwich.  MySQL does neither.
	 */
	if (is_utc_offset(zone))
		valid = strlen(zone) == strlen("+00:00") && strspn(zone + 1, digits) == 2 &&
				zone[3] == ':' && strspn(zone + 4, digits) == 2 && zone[4] < '6' &&
				strcmp(zone + 1, "14:00") <= 0;
	else
		valid = pg_strcasecmp(zone, "UTC") == 0 ||
				(strchr(zone, '/') != NULL && pg_tzset(zone) != NULL &&
				 (strpbrk(zone, digits) == NULL || pg_strncasecmp(zone, "Etc/GMT", 7) == 0));
	if (!valid)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("invalid value for time_zone: \"%s\"", zone),
				errhint("Give 'UTC', a name such as 'Europe/Berlin', or an offset such as "
						"'+05:30'."));
}

static const char *
zone_for(const CastContext *context, const Step *step)
{
	if (context->time_zone == NULL && !(step->from == STRING && context->texts_are_utc))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a time %s a zone cannot become one %s, unless the zone is known",
					   step->to == INSTANT ? "without" : "with",
					   step->to == INSTANT ? "with a zone" : "without"),
				errhint("Name the zone of the application's times, as in time_zone => 'UTC'."));
	return context->time_zone ? context->time_zone : "UTC";
}

static const char *
label_for(const SchemaColumn *column, bool truth)
{
	for (int i = 0; i < column->label_count; i++)
	{
		bool meaning;

		if (parse_bool(column->labels[i].data, &meaning) && meaning == truth)
			return column->labels[i].data;
	}
	return truth ? "true" : "false";
}

const char *
cast_unpad(const SchemaColumn *column, const char *bytes)
{
	if (column == NULL || column->kind != COLUMN_BINARY)
		return bytes;
	return psprintf("rtrim(%s, '\\x00'::bytea)", bytes);
}

const char *
cast_pad(const SchemaColumn *column, const char *bytes)
{
	if (column == NULL || column->kind != COLUMN_BINARY)
		return bytes;
	return psprintf("(%1$s || decode(repeat('00', %2$d - length(%1$s)), 'hex'))", bytes,
					column->length);
}

static bool
take_field(const char **at, const char *field)
{
	if (strncmp(*at, field, strlen(field)) != 0)
		return false;
	*at += strlen(field);
	return true;
}

/* Some SQL of a step with its fields filled in, and in parentheses. */
static char *
expand(const CastContext *context, const Step *step, const char *at, const char *operand,
	   const char *result)
{
	StringInfoData sql;

	initStringInfo(&sql);
	while (*at != '\0')
	{
		const char *text;

		if (take_field(&at, "{}"))
			text = operand;
		else if (take_field(&at, "{result}"))
			text = result;
		else if (take_field(&at, "{zone name}"))
			text = quote_literal_cstr(zone_for(context, step));
		else if (take_field(&at, "{zone}"))
			text = psprintf("%s%s", is_utc_offset(zone_for(context, step)) ? "INTERVAL " : "",
							quote_literal_cstr(zone_for(context, step)));
		else if (take_field(&at, "{length}"))
			text = psprintf("%d", context->column->length);
		else if (take_field(&at, "{unpadded}"))
			text = cast_unpad(context->column, operand);
		else if (take_field(&at, "{padded}"))
			text = cast_pad(context->column, psprintf("convert_to(%s, 'UTF8')", operand));
		else if (take_field(&at, "{true}"))
			text = quote_literal_cstr(label_for(context->column, true));
		else if (take_field(&at, "{false}"))
			text = quote_literal_cstr(label_for(context->column, false));
		else
			text = pnstrdup(at++, 1);
		appendStringInfoString(&sql, text);
	}
	return psprintf("(%s)", sql.data);
}

static const char *
both(const char *a, const char *b)
{
	return a == NULL ? b : b == NULL ? a : psprintf("%s AND (%s)", a, b);
}

/*
 * A cast that passes its test loses nothing, except that parsing a text forgets how it was spelled.
 * A uuid without hyphens can vary only in its letter case, which most collations ignore.
 */
static bool
plain_cast_is_faithful(const CastContext *context, Oid from, Oid to)
{
	const SchemaColumn *column = context->column;

	if (type_is_enum(to))
		return true;
	if (family_of(from) == STRING && to == UUIDOID)
		return column != NULL && is_uuid_without_hyphens(column) && column->collation != NULL &&
			   pg_str_endswith(column->collation, "_ci");
	return type_is_built_in(to) && !type_is_array(to) &&
		   (family_of(from) != STRING || family_of(to) == STRING);
}

Cast
cast_forward(const CastContext *context, TypedSql value, Oid type, int32 typmod)
{
	Cast cast = {.faithful = true};
	TypedSql after = {.typmod = typmod};

	value.sql = psprintf("(%s\n)", value.sql);
	value.type = getBaseTypeAndTypmod(value.type, &value.typmod);
	after.type = getBaseTypeAndTypmod(type, &after.typmod);
	for (const Step *step = next_step(steps, context, value.type, after.type);
		 step != NULL && step->forward != NULL;
		 step = next_step(step + 1, context, value.type, after.type))
	{
		char *result = expand(context, step, step->forward, value.sql, NULL);
		char *test = step->test ? expand(context, step, step->test, value.sql, result) : NULL;

		if (step->alteration != NULL)
			cast = (Cast){.fits = cast.fits, .is_unaltered = test, .alteration = step->alteration};
		else
			cast.fits = both(cast.fits, test);
		value = (TypedSql){result, step->gives, -1};
	}
	if (!type_can_be_cast(value.type, after.type))
		ereport(ERROR, errcode(ERRCODE_CANNOT_COERCE),
				errmsg("there is no conversion from type %s to %s", format_type_be(value.type),
					   format_type_be(type)),
				errhint("Say how to make the one from the other with \"transforms\"."));

	/*
	 * Cast without the length.  An explicit cast would silently cut a long text, while the later
	 * assignment fails.
	 */
	cast.sql = psprintf("%s::%s", value.sql, type_name_sql(after.type, -1));
	after.sql = psprintf("%s::%s", cast.sql, type_name_sql(after.type, after.typmod));
	cast.fits = both(cast.fits, exactness_sql(value, after));
	cast.faithful &= plain_cast_is_faithful(context, value.type, after.type);
	return cast;
}

/* Undoes the steps from `first` on, the last of them first.  NULL if there are none. */
static const char *
undo_steps(const Step *first, const CastContext *context, TypedSql value, Oid type)
{
	const Step *step = next_step(first, context, type, value.type);
	const char *sql = value.sql;

	if (step == NULL)
		return NULL;
	if (step->forward != NULL)
	{
		const char *undone = undo_steps(step + 1, context, value, step->gives);

		sql = psprintf("%s::%s", undone ? undone : sql, type_name_sql(step->gives, -1));
	}
	return expand(context, step, step->backward, sql, NULL);
}

const char *
cast_backward(const CastContext *context, TypedSql value, Oid type)
{
	value.type = getBaseType(value.type);
	value.sql = psprintf("(%s)::%s", value.sql, type_name_sql(value.type, -1));
	return undo_steps(steps, context, value, type);
}
