/*
 * query.c
 *		Columns and their values in the queries that read MySQL's tables.
 *
 * The literals made here are for comparing with a column, so they must equal the stored value
 * exactly and sort as it does.  Literals for storing a value are another job, with other rules for
 * floats, text and values that do not fit: see literal.c.
 */
#include "postgres.h"

#include <float.h>

#include "catalog/pg_type.h"
#include "common/shortest_dec.h"
#include "common/string.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "base/quote.h"
#include "types/family.h"

char *
value_select_expression(const SchemaColumn *column)
{
	char *name = quote_mysql_name(column->name);

	switch (value_mapping(column)->select)
	{
		case SELECT_PLAIN:
			break;
		case SELECT_INTEGER:
			return psprintf("CAST(%s AS UNSIGNED)", name);
		case SELECT_DOUBLE:

			/*
			 * MySQL prints a bare column rounded.  MariaDB prints -0 without its sign, so there we
			 * select a string for that value.  That would not work on MySQL, which drops digits
			 * when it turns a double into a string.
			 */
			return psprintf("IF(%s = 0 AND ATAN2(%s, -1) < 0, "
							"/*M! COALESCE('-0', */ %s * 1e0 /*M! ) */, %s * 1e0)",
							name, name, name, name);
		case SELECT_NUMBERED_LABEL:
			return psprintf("CONCAT(CAST(%s AS UNSIGNED), ':', CAST(%s AS BINARY))", name, name);
	}
	return name;
}

char *
value_key_expression(const SchemaColumn *column)
{
	char *name = quote_mysql_name(column->name);

	/* MySQL compares a SET with a number as doubles, and may sort its 64th member as a sign. */
	if (column->kind == COLUMN_SET && column->label_count > DBL_MANT_DIG)
		return psprintf("CAST(%s AS UNSIGNED)", name);
	/*
	 * MySQL rounds a number before comparing it with a FLOAT(M,D), and the column's largest stored
	 * value may exceed M digits.  Comparing as doubles avoids the rounding.
	 */
	if (column->kind == COLUMN_FLOAT && column->length > 0)
		return psprintf("(%s * 1e0)", name);
	return name;
}

/* A literal of the column's character set takes on the column's collation. */
static char *
charset_literal(const SchemaColumn *column, const char *bytes, size_t length)
{
	return psprintf("_%s %s", column->charset != NULL ? column->charset : "utf8mb4",
					quote_mysql_bytes(bytes, length));
}

static bool
has_only(const char *text, size_t length, const char *allowed)
{
	return length > 0 && strspn(text, allowed) == length;
}

/*
 * Makes a literal of a value in the form that SELECT sends.  Numbers, dates and addresses go into
 * the query unescaped, so this returns NULL if they have a character that is foreign to their type.
 */
static char *
try_key_literal(const SchemaColumn *column, const char *text, size_t length)
{
	char *copy = pnstrdup(text, length);

	switch (value_mapping(column)->literal)
	{
		case LITERAL_BYTES:
			break;
		case LITERAL_TEXT:
			return charset_literal(column, text, length);
		case LITERAL_EXACT_NUMBER:
			return has_only(copy, length, "0123456789-.") ? copy : NULL;
		case LITERAL_DOUBLE:
			if (!has_only(copy, length, "0123456789+-.e"))
				return NULL;
			return strchr(copy, 'e') != NULL ? copy : psprintf("%se0", copy);
		case LITERAL_QUOTED:
			return has_only(copy, length, "0123456789abcdef-:. ") ? psprintf("'%s'", copy) : NULL;
		case LITERAL_LABEL_NUMBER:
			return psprintf(UINT64_FORMAT, label_take_number(&text, &length));
	}
	return quote_mysql_bytes(text, length);
}

char *
value_key_literal(const SchemaColumn *column, const char *text, size_t length)
{
	char *literal = try_key_literal(column, text, length);

	if (literal == NULL)
		value_report_malformed("key value", text, length);
	return literal;
}

/*
 * Returns NULL unless the text stands for exactly one string of the column's character set.  Some
 * of the older sets have more than one code for a character.
 */
static char *
utf8_literal(const SchemaColumn *column, const char *utf8)
{
	const Charset *charset = column->charset ? charset_find(column->charset) : NULL;
	StringInfoData bytes;

	if (charset == NULL || strcmp(column->charset, "binary") == 0)
		return NULL;
	if (charset_is_unicode(charset))
		return psprintf("CONVERT(%s USING %s) COLLATE %s", quote_mysql_string(utf8),
						quote_mysql_name(column->charset), quote_mysql_name(column->collation));
	initStringInfo(&bytes);
	if (!charset_from_utf8(charset, utf8, &bytes))
		return NULL;
	return charset_literal(column, bytes.data, bytes.len);
}

static char *
print_datum(const ValueCodec *codec, Datum value)
{
	Oid output;
	bool is_varlena;

	getTypeOutputInfo(codec->type, &output, &is_varlena);
	return OidOutputFunctionCall(output, value);
}

/*
 * Prints a number, date, time or address as SELECT would send it, or returns NULL for another type.
 * What MySQL has no value for, such as NaN, a year BC or an interval of months, is printed with
 * letters that try_key_literal() rejects.
 */
static char *
print_as_selected(const ValueCodec *codec, Datum value)
{
	char *printed;

	switch (codec->type)
	{
		case INT2OID:
		case INT4OID:
		case INT8OID:
		case NUMERICOID:
		case INTERVALOID:
		case INETOID:
		case UUIDOID:
			return print_datum(codec, value);
		case FLOAT4OID:
			return double_to_shortest_decimal(DatumGetFloat4(value));
		case FLOAT8OID:
			return double_to_shortest_decimal(DatumGetFloat8(value));
		case BITOID:
			return psprintf(UINT64_FORMAT, (uint64) strtou64(print_datum(codec, value), NULL, 2));
		case DATEOID:
		case TIMESTAMPOID:
		case TIMESTAMPTZOID:
			printed = print_datum(codec, value);
			if (pg_str_endswith(printed, "+00"))
				printed[strlen(printed) - strlen("+00")] = '\0';

			/* MySQL's years have four digits. */
			return printed[4] == '-' ? printed : NULL;
		default:
			return NULL;
	}
}

char *
value_datum_literal(const ValueCodec *codec, Datum value)
{
	const char *printed;

	if (value_may_be_altered(codec, value) || codec->column->kind == COLUMN_GEOMETRY)
		return NULL;
	if (codec->type == TEXTOID || codec->type == VARCHAROID)
		return utf8_literal(codec->column, TextDatumGetCString(value));
	if (codec->type == BYTEAOID)
	{
		const bytea *bytes = DatumGetByteaPP(value);

		return try_key_literal(codec->column, VARDATA_ANY(bytes), VARSIZE_ANY_EXHDR(bytes));
	}
	printed = print_as_selected(codec, value);
	return printed != NULL ? try_key_literal(codec->column, printed, strlen(printed)) : NULL;
}
