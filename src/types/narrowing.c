/*
 * narrowing.c
 *		Which values survive a change of type that does not keep them all.
 *
 * When ALTER TABLE changes a column to a type that cannot hold all values of the old type, the log
 * does not say what became of each value.  Often all the actual values fit.  This file builds an
 * SQL condition with which the caller can check that on the Postgres table, and an expression that
 * converts the values.
 *
 * Outside strict mode MySQL clamps, rounds and truncates the values that do not fit, and even in
 * strict mode it rounds numbers and times and drops trailing spaces.  We imitate none of that.
 * Each condition accepts only values that fit unchanged, on which all servers and modes agree.  For
 * a pair of types that is not handled here the condition is "false", so only a column of NULLs
 * passes.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "base/collation.h"
#include "schema/lexer.h"
#include "types/family.h"
#include "types/json.h"
#include "types/narrowing.h"

/* The characters of a character set, as the inside of a bracket expression. */
#define ASCII_CHARACTERS "\\u0001-\\u007F"
#define BMP_CHARACTERS "\\u0001-\\uFFFF"
#define LATIN1_CHARACTERS                                                                          \
	ASCII_CHARACTERS "\\u00A0-\\u00FF\\u0081\\u008D\\u008F\\u0090\\u009D"                          \
					 "€‚ƒ„…†‡ˆ‰Š‹ŒŽ‘’“”•–—˜™š›œžŸ"

/* The ASCII characters that all character sets have, including swe7 and the Japanese sets. */
#define INVARIANT_CHARACTERS "\\t\\n\\r -?A-Z_a-z"

/* A string in JSON text. */
#define JSON_STRING "\"(?:[^\"\\\\]|\\\\.)*\""

/* A number that MySQL's JSON would hold as a double, and print with other digits. */
#define JSON_INEXACT_NUMBER "[0-9][eE]|-0(?![.])|[.][0-9]*0(?![0-9])|[0-9.]{17}"

/* A deeper document becomes a string; see json_text.c. */
#define JSON_TOO_DEEP "strict $.**{" CppAsString2(JSON_MAX_DEPTH) "}"

static const Narrowing no_value = {"false", "NULL"};

static char *
both(const char *a, const char *b)
{
	return psprintf("%s AND %s", a, b);
}

static char *
lacks_pattern(const char *text, const char *pattern)
{
	return psprintf("%s COLLATE \"C\" !~ %s", text, quote_literal_cstr(pattern));
}

static char *
has_only(const char *text, const char *characters)
{
	return lacks_pattern(text, psprintf("[^%s]", characters));
}

static bool
is_integer(const SchemaColumn *column)
{
	return number_integer_bits(column->kind) > 0;
}

static bool
is_exact_number(const SchemaColumn *column)
{
	return is_integer(column) || column->kind == COLUMN_DECIMAL;
}

static bool
is_float(const SchemaColumn *column)
{
	return column->kind == COLUMN_FLOAT || column->kind == COLUMN_DOUBLE;
}

static bool
is_flag(const SchemaColumn *column)
{
	return column->kind == COLUMN_BIT && column->length == 1;
}

/*
 * Returns the condition that a number fits an integer or DECIMAL column.  MySQL converts other
 * types to an integer by way of a signed 64-bit integer, so they are limited to 63 bits even for
 * BIGINT UNSIGNED.
 */
static char *
exact_number_fits(const SchemaColumn *from, const SchemaColumn *to, const char *number)
{
	int bits = number_integer_bits(to->kind) - !to->is_unsigned;
	char *limit = is_integer(to) ?
					  psprintf("2::numeric ^ %d", is_integer(from) ? bits : Min(bits, 63)) :
					  psprintf("1e%d", to->length - to->scale);
	const char *lowest =
		to->is_unsigned ? ">= 0" : psprintf("%s -(%s)", is_integer(to) ? ">=" : ">", limit);

	return psprintf("%1$s %2$s AND %1$s < %3$s AND %1$s = round(%1$s, %4$d)", number, lowest, limit,
					to->scale);
}

/* FLOAT(M,D) rounds what it stores. */
static const char *
float_fits(const SchemaColumn *to, const char *number)
{
	const char *fits = to->is_unsigned ? psprintf("%s >= 0", number) : "true";

	if (to->kind == COLUMN_FLOAT)
		fits = psprintf("%1$s AND %2$s::float4::float8 = %2$s::float8", fits, number);
	return to->length == 0 ? fits : "false";
}

static Narrowing
number_to_number(const SchemaColumn *from, const SchemaColumn *to, const char *value)
{
	char *exact = psprintf("%s::numeric", value);
	const char *fits = is_float(to) ? float_fits(to, value) : exact_number_fits(from, to, exact);

	/*
	 * Postgres's cast from float8 to numeric keeps 15 digits.  If a number survives that cast and
	 * the cast back, it has no more digits, and MySQL converts it to the same value.
	 */
	if (is_float(from) && !is_float(to))
		fits = psprintf("%1$s AND %2$s::float8 = %3$s::float8 AND abs(%2$s) < 1e15", fits, exact,
						value);
	else if (!is_float(from) && is_float(to))
		fits = psprintf("%s AND %s::float8::numeric = %s", fits, value, exact);
	return (Narrowing){fits, value};
}

static const char *
charset_has(const SchemaColumn *column, const char *text)
{
	if (column_charset_starts_with(column, "utf8mb3") || column_charset_starts_with(column, "ucs2"))
		return has_only(text, BMP_CHARACTERS);
	if (column_charset_starts_with(column, "utf"))
		return "true";
	if (column_charset_starts_with(column, "latin1"))
		return has_only(text, LATIN1_CHARACTERS);
	return has_only(text, column_charset_starts_with(column, "ascii") ? ASCII_CHARACTERS :
																		INVARIANT_CHARACTERS);
}

/* Returns the condition that a text fits a CHAR, VARCHAR or TEXT column unchanged. */
static char *
text_fits(const SchemaColumn *from, const SchemaColumn *to, const char *text)
{
	char *fits;

	if (to->kind == COLUMN_CHAR || to->kind == COLUMN_VARCHAR)
		fits = psprintf("length(%s) <= %d", text, to->length);
	else if (column_charset_starts_with(to, "utf8"))
		fits = psprintf("octet_length(%s) <= " UINT64_FORMAT, text, string_max_bytes(to));
	else
		fits = psprintf("length(%s) <= " UINT64_FORMAT, text,
						string_max_bytes(to) / charset_max_char_size(value_charset(to)));
	if (to->kind == COLUMN_CHAR)
		fits = both(fits, lacks_pattern(text, " $"));
	if (from->charset == NULL || strcmp(from->charset, to->charset) != 0)
		fits = both(fits, charset_has(to, text));
	return fits;
}

/* BINARY pads shorter values, so only a value of exactly its length stays unchanged. */
static char *
bytes_fit(const SchemaColumn *to, const char *bytes)
{
	return psprintf("octet_length(%s) %s " UINT64_FORMAT, bytes,
					to->kind == COLUMN_BINARY ? "=" : "<=", string_max_bytes(to));
}

/*
 * MySQL keeps the bytes when it converts between text and binary types.  Postgres has the text in
 * UTF-8, so we can reproduce the conversion only if the column's character set encodes the text
 * with the same bytes.  Returns that condition.
 */
static const char *
stored_as_utf8(const SchemaColumn *column, const char *text)
{
	if (column_charset_starts_with(column, "utf8"))
		return "true";
	if (column_charset_starts_with(column, "ascii") || column_charset_starts_with(column, "latin1"))
		return has_only(text, ASCII_CHARACTERS);
	return "false";
}

static Narrowing
from_number(const SchemaColumn *from, const SchemaColumn *to, const char *value)
{
	if (is_exact_number(to) || is_float(to))
		return number_to_number(from, to, value);
	if (is_integer(from) && is_flag(to))
		return (Narrowing){psprintf("%s IN (0, 1)", value), psprintf("(%s = 1)", value)};

	/*
	 * Unsigned columns are excluded because they may be ZEROFILL, which pads the text with zeros.
	 * Our definitions do not record ZEROFILL.
	 */
	if (is_exact_number(from) && !from->is_unsigned && column_is_text(to))
		return (Narrowing){text_fits(from, to, psprintf("%s::text", value)), value};
	return no_value;
}

static Narrowing
from_bytes(const SchemaColumn *from, const SchemaColumn *to, const char *value)
{
	char *text = psprintf("convert_from(%s, 'UTF8')", value);

	if (column_is_bytes(to))
		return (Narrowing){bytes_fit(to, value), value};
	if (column_is_text(to))
		return (Narrowing){both(stored_as_utf8(to, text), text_fits(from, to, text)), text};
	return no_value;
}

static bool
has_label(const SchemaColumn *column, Bytes label)
{
	for (int i = 0; i < column->label_count; i++)
		if (bytes_equal(column->labels[i], label))
			return true;
	return false;
}

/*
 * Returns, as an array in their order, the new labels that a value is sure to keep.  MySQL finds a
 * label by the collation, so a label that could be taken for another is left out.  The empty label
 * is left out too unless the old type also has it, since '' is also the error value.
 */
static char *
safe_labels(const SchemaColumn *from, const ValueCodec *to)
{
	const SchemaColumn *column = to->column;
	bool bytewise =
		collation_is_bytewise(from->collation) && collation_is_bytewise(column->collation);
	StringInfoData *folded = palloc(column->label_count * sizeof(StringInfoData));
	StringInfoData labels;

	for (int i = 0; i < column->label_count; i++)
	{
		if (to->state->labels[i] == NULL)
			return "ARRAY[]::text[]";
		initStringInfo(&folded[i]);
		if (bytewise)
			appendStringInfoString(&folded[i], column->labels[i].data);
		else
			collation_fold(column->labels[i].data, column->labels[i].length, &folded[i]);
	}

	initStringInfo(&labels);
	for (int i = 0; i < column->label_count; i++)
	{
		bool safe = column->labels[i].length > 0 || has_label(from, column->labels[i]);

		for (int j = 0; safe && j < column->label_count; j++)
			safe = j == i || strcmp(folded[i].data, folded[j].data) != 0;
		if (safe)
			appendStringInfo(&labels, "%s%s", labels.len > 0 ? ", " : "",
							 quote_literal_cstr(column->labels[i].data));
	}
	return psprintf("ARRAY[%s]::text[]", labels.data);
}

/*
 * A SET value survives if all its members are safe labels, and the new type lists them in the same
 * order.  If either type has an empty label, no value is accepted, because an empty member can be
 * present without showing in the text.
 */
static Narrowing
set_to_set(const ValueCodec *from, const ValueCodec *to, const char *value)
{
	if (from->state->has_empty_label || to->state->has_empty_label)
		return no_value;
	return (Narrowing){
		psprintf(
			"%1$s::text[] COLLATE \"C\" = ARRAY(SELECT label FROM unnest(%2$s) WITH ORDINALITY"
			" labels (label, place) WHERE label COLLATE \"C\" = ANY (%1$s::text[]) ORDER BY place)",
			value, safe_labels(from->column, to)),
		value};
}

static char *
without_json_strings(const char *json)
{
	return psprintf("regexp_replace(%s COLLATE \"C\", %s, '', 'g')", json,
					quote_literal_cstr(JSON_STRING));
}

static char *
count_json_keys(const char *json)
{
	return psprintf("regexp_count(%s, ':')", without_json_strings(json));
}

/*
 * Documents with duplicate keys are rejected, because the servers differ in which duplicate they
 * keep.  jsonb drops duplicates, so we detect them by counting the keys before and after the cast.
 */
static Narrowing
text_to_json(const SchemaColumn *to, const char *text)
{
	char *json = psprintf("%s::jsonb", text);
	char *fits =
		psprintf("%s = %s", count_json_keys(text), count_json_keys(psprintf("%s::text", json)));

	if (to->kind == COLUMN_JSON)
		fits = both(fits, lacks_pattern(without_json_strings(text), JSON_INEXACT_NUMBER));
	else
		fits = psprintf("%s AND %s AND NOT jsonb_path_exists(%s, '" JSON_TOO_DEEP "')", fits,
						charset_has(to, text), json);
	return (Narrowing){fits, json};
}

/* From CHAR, VARCHAR, TEXT or ENUM.  To a number or a binary type, an ENUM may give its number. */
static Narrowing
from_text(const SchemaColumn *from, const ValueCodec *codec, const char *value)
{
	const SchemaColumn *to = codec->column;
	char *number = psprintf("%s::numeric", value);
	char *bytes = psprintf("convert_to(%s, 'UTF8')", value);

	if (column_is_text(to))
		return (Narrowing){text_fits(from, to, value), value};
	if (to->kind == COLUMN_ENUM)
		return (Narrowing){psprintf("%s COLLATE \"C\" = ANY (%s)", value, safe_labels(from, codec)),
						   value};
	if (from->kind == COLUMN_ENUM)
		return no_value;
	if (is_exact_number(to))
		return (Narrowing){psprintf("round(%s, %d)::text = %s COLLATE \"C\" AND %s", number,
									to->scale, value, exact_number_fits(from, to, number)),
						   number};
	if (column_is_bytes(to))
		return (Narrowing){both(stored_as_utf8(from, value), bytes_fit(to, bytes)), bytes};
	if (to->kind == COLUMN_JSON || to->kind == COLUMN_JSON_TEXT)
		return text_to_json(to, value);
	return no_value;
}

bool
narrowing_needs_zone(const SchemaColumn *from, const SchemaColumn *to)
{
	return (from->kind == COLUMN_DATETIME && to->kind == COLUMN_TIMESTAMP) ||
		   (from->kind == COLUMN_TIMESTAMP && to->kind == COLUMN_DATETIME);
}

/*
 * From DATETIME or TIMESTAMP.  The zero date stays the zero date.  The servers differ at the edges
 * of TIMESTAMP's range, and their calendar differs from ours in the year 0.
 */
static Narrowing
from_moment(const SchemaColumn *from, const SchemaColumn *to, const char *utc_offset,
			const char *value)
{
	const char *result = value;
	char *fits;

	if (narrowing_needs_zone(from, to) && utc_offset != NULL)
		result = psprintf("timezone(%s::interval, %s)", quote_literal_cstr(utc_offset), value);
	else if (to->kind != from->kind && (from->kind != COLUMN_DATETIME || to->kind != COLUMN_DATE))
		return no_value;

	if (to->kind == COLUMN_DATE)
		fits = psprintf("%1$s::date = %1$s", value);
	else
		fits = psprintf("%1$s::%2$s(%3$d) = %1$s", result,
						to->kind == COLUMN_TIMESTAMP ? "timestamptz" : "timestamp", to->scale);
	if (to->kind == COLUMN_TIMESTAMP && from->kind != COLUMN_TIMESTAMP)
		fits = psprintf("%s AND %s BETWEEN '1970-01-03' AND '2038-01-17'", fits, value);
	return (Narrowing){
		psprintf("(%1$s = '-infinity' OR %1$s >= '0001-01-01' AND %2$s)", value, fits), result};
}

Narrowing
narrowing_sql(const ValueCodec *from, const ValueCodec *to, const char *utc_offset,
			  const char *value)
{
	const SchemaColumn *old = from->column;
	const SchemaColumn *new = to->column;
	Narrowing narrowing = no_value;

	/* The labels of a binary ENUM or SET are not converted, and need not be text. */
	if (column_charset_starts_with(old, "binary") || column_charset_starts_with(new, "binary"))
		return no_value;

	if (is_exact_number(old) || is_float(old))
		narrowing = from_number(old, new, value);
	else if (is_flag(old) && is_integer(new))
		narrowing = (Narrowing){"true", psprintf("%s::int", value)};
	else if (column_is_bytes(old))
		narrowing = from_bytes(old, new, value);
	else if (old->kind == COLUMN_DATETIME || old->kind == COLUMN_TIMESTAMP)
		narrowing = from_moment(old, new, utc_offset, value);
	else if (old->kind == COLUMN_TIME && new->kind == COLUMN_TIME)
		narrowing = (Narrowing){psprintf("%1$s::interval(%2$d) = %1$s", value, new->scale), value};
	else if (old->kind == COLUMN_SET && new->kind == COLUMN_SET)
		narrowing = set_to_set(from, to, value);
	else if (column_is_text(old) || old->kind == COLUMN_ENUM)
	{
		/*
		 * If the text has a stand-in for a NUL or for invalid bytes, we do not know MySQL's real
		 * value.
		 */
		narrowing = from_text(old, to, value);
		narrowing.condition = both(lacks_pattern(value, "[" NUL_SYMBOL REPLACEMENT_CHARACTER "]"),
								   narrowing.condition);
	}
	return narrowing;
}
