/*
 * query.c
 *		Columns and their values in the queries that the copy sends to MySQL.
 */
#include "postgres.h"

#include <float.h>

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
			 * A bare column is printed rounded.  MariaDB prints -0 without its sign, so it sends
			 * a string instead.  MySQL must not: it drops digits when it makes one of a double.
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
	/* It rounds a number to compare it with FLOAT(M,D), whose largest value may be beyond M. */
	if (column->kind == COLUMN_FLOAT && column->length > 0)
		return psprintf("(%s * 1e0)", name);
	return name;
}

/* Text that goes into a query as it is must consist of these characters. */
static char *
checked_text(const char *chars, size_t length, const char *allowed)
{
	char *copy = pnstrdup(chars, length);

	if (length == 0 || strspn(copy, allowed) != length)
		value_report_malformed("key value", chars, length);
	return copy;
}

char *
value_key_literal(const SchemaColumn *column, const char *text, size_t length)
{
	char *number;

	switch (value_mapping(column)->literal)
	{
		case LITERAL_BYTES:
			break;
		case LITERAL_TEXT:
			/* A literal of the column's character set takes on the column's collation. */
			return psprintf("_%s %s", column->charset != NULL ? column->charset : "utf8mb4",
							quote_mysql_bytes(text, length));
		case LITERAL_EXACT_NUMBER:
			return checked_text(text, length, "0123456789-.");
		case LITERAL_DOUBLE:
			number = checked_text(text, length, "0123456789+-.e");
			return strchr(number, 'e') != NULL ? number : psprintf("%se0", number);
		case LITERAL_QUOTED:
			return psprintf("'%s'", checked_text(text, length, "0123456789abcdef-:. "));
		case LITERAL_LABEL_NUMBER:
			return psprintf(UINT64_FORMAT, label_take_number(&text, &length));
	}
	return quote_mysql_bytes(text, length);
}
