/*
 * exactness.c
 *		The SQL that tells whether a conversion has kept a value.
 *
 * Postgres's casts round numbers, wrap times, and drop fractions, zones and trailing spaces, all
 * without a word.  The general test is to cast the result back, and to compare it with the
 * original.
 *
 * That is too strict for a text that is parsed: '007' is rightly 7, and a uuid may be in capitals.
 * So a text is read a second time, as the widest type of its kind, and compared with the result.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "parser/parse_coerce.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "shape/exactness.h"
#include "types/compatibility.h"
#include "types/equality.h"

/*
 * Matches times that even the widest types cannot keep: those with digits beyond the microsecond,
 * and words such as "now".
 */
#define UNREADABLE_TIME "\\.\\d{6}\\d*[1-9]|\\m(now|today|tomorrow|yesterday)\\M"

/* A date, which the input of a time of day skips. */
#define DATE_PART "\\d[-/.]\\w+[-/.]\\d"

static bool
type_is_integer(Oid type)
{
	return type == INT2OID || type == INT4OID || type == INT8OID;
}

static bool
type_is_float(Oid type)
{
	return type == FLOAT4OID || type == FLOAT8OID;
}

bool
type_is_number(Oid type)
{
	return type_is_integer(type) || type_is_float(type) || type == NUMERICOID || type == CASHOID ||
		   type == OIDOID;
}

/* Whether values of a type are texts, which a conversion parses. */
static bool
type_is_text(Oid type)
{
	return TypeCategory(type) == TYPCATEGORY_STRING || type == CHAROID || type == JSONOID;
}

bool
type_can_be_cast(Oid from, Oid to)
{
	return can_coerce_type(1, &from, &to, COERCION_EXPLICIT);
}

static char *
cast_sql(const char *sql, Oid type)
{
	return psprintf("%s::%s", sql, type_name_sql(type, -1));
}

/* The cast from a float keeps only 6 or 15 digits, while its text has all that it needs. */
static char *
as_numeric(TypedSql number)
{
	return psprintf("%s%s::numeric", number.sql,
					type_is_float(number.type) || number.type == OIDOID ? "::text" : "");
}

static char *
equal_as(const char *left, const char *right, Oid type)
{
	if (type_is_text(type) || !OidIsValid(lookup_type_cache(type, TYPECACHE_EQ_OPR)->eq_opr))
		return psprintf("%s::text = %s::text COLLATE \"C\"", left, right);
	return equality_sql(left, right, type);
}

static char *
equal_when_cast(const char *left, const char *right, Oid type)
{
	return equal_as(cast_sql(left, type), cast_sql(right, type), type);
}

static char *
parsed_time_sql(const char *text, TypedSql after, Oid widest)
{
	const char *refused = widest == TIMETZOID ? UNREADABLE_TIME "|" DATE_PART : UNREADABLE_TIME;

	return psprintf("%s AND %s COLLATE \"C\" !~* %s", equal_when_cast(text, after.sql, widest),
					text, quote_literal_cstr(refused));
}

/*
 * An array's elements cannot be tested one by one.  So unless they are numbers, the text must be
 * spelled exactly as Postgres prints it.
 */
static char *
parsed_array_sql(const char *text, TypedSql after)
{
	TypedSql element = {"element", .typmod = after.typmod};

	element.type = getBaseTypeAndTypmod(get_element_type(after.type), &element.typmod);
	if (exactness_sql((TypedSql){"element", TEXTOID, -1}, element) == NULL)
		return NULL;
	return equal_when_cast(text, cast_sql(after.sql, TEXTARRAYOID),
						   type_is_number(element.type) ? NUMERICARRAYOID : TEXTARRAYOID);
}

static char *
parsed_text_sql(const char *text, TypedSql after)
{
	if (type_is_array(after.type))
		return parsed_array_sql(text, after);
	switch (after.type)
	{
		case CASHOID:
			return psprintf("translate(%s, '$,', '')::numeric = %s", text, as_numeric(after));
		case FLOAT4OID:
		case FLOAT8OID:
		case OIDOID:
			return psprintf("%s::numeric = %s", text, as_numeric(after));
		case DATEOID:
		case TIMESTAMPOID:
		case TIMESTAMPTZOID:
			return parsed_time_sql(text, after, TIMESTAMPTZOID);
		case TIMEOID:
		case TIMETZOID:
			return parsed_time_sql(text, after, TIMETZOID);
		case INTERVALOID:
			return parsed_time_sql(text, after, INTERVALOID);
		default:
			return after.typmod < 0 ? NULL : equal_when_cast(text, after.sql, after.type);
	}
}

/* A length cuts trailing spaces off without an error, and these types cut more. */
static char *
kept_text_sql(TypedSql before, TypedSql after)
{
	if (after.typmod < 0 && after.type != BPCHAROID && after.type != NAMEOID &&
		after.type != CHAROID)
		return NULL;
	return equal_as(before.sql, after.sql, TEXTOID);
}

static char *
round_trip_sql(TypedSql before, TypedSql after)
{
	char *back = psprintf("%s::%s", after.sql,
						  type_name_sql(before.type, before.type == BITOID ? before.typmod : -1));

	if (!type_can_be_cast(after.type, before.type))
		ereport(ERROR, errcode(ERRCODE_CANNOT_COERCE),
				errmsg("type %s may not keep all of a value of type %s", format_type_be(after.type),
					   format_type_be(before.type)),
				errhint("Say how to make the one from the other with \"transforms\"."));

	/* A first bit that is set would become the sign. */
	if (before.type == BITOID && type_is_integer(after.type))
		return psprintf("%s = %s AND %s >= 0", before.sql, back, after.sql);
	return equal_as(before.sql, back, before.type);
}

static bool
is_whole_number(TypedSql value)
{
	/* The typmod of numeric(65, 0), which has as many digits as MySQL allows. */
	int32 widest = (65 << 16) + VARHDRSZ;

	return value.type == BOOLOID || type_holds(NUMERICOID, widest, value.type, value.typmod);
}

char *
exactness_sql(TypedSql before, TypedSql after)
{
	bool float_and_integer = (type_is_float(before.type) && type_is_integer(after.type)) ||
							 (type_is_integer(before.type) && type_is_float(after.type));

	if (type_holds(after.type, after.typmod, before.type, before.typmod) ||
		(type_is_integer(after.type) && is_whole_number(before)))
		return NULL;
	if (type_is_text(after.type))
		return kept_text_sql(before, after);
	if (type_is_text(before.type))
		return parsed_text_sql(cast_sql(before.sql, TEXTOID), after);
	if (before.type == JSONBOID)
		return psprintf("%s = to_jsonb(%s)", before.sql, after.sql);
	if (type_is_number(before.type) && type_is_number(after.type) && !float_and_integer)
		return psprintf("%s = %s", as_numeric(before), as_numeric(after));
	return round_trip_sql(before, after);
}
