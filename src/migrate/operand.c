/*
 * operand.c
 *		Translated values of each sort, and the conversions between them that are exact.
 *
 * operand.h explains operands and their sorts.  MySQL turns a text into a number by reading
 * whatever digits it begins with.  Postgres has no such cast, so we never translate that
 * conversion.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/datetime.h"

#include "migrate/operand.h"
#include "schema/lexer.h"
#include "types/equality.h"

#define DATE_SHAPE "9999-99-99"

/* Any integer of at most this many digits fits a bigint. */
#define BIGINT_DIGITS 18

Operand
operand_of_column(const SchemaColumn *column, const char *sql)
{
	Operand operand = {SORT_OPAQUE, sql, column->scale, column, .collation = column->collation};

	operand.is_integer =
		column->kind < COLUMN_BIGINT || (column->kind == COLUMN_BIGINT && !column->is_unsigned);
	if (column->kind <= COLUMN_DECIMAL)
		operand.sort = SORT_EXACT;
	else if ((column->kind == COLUMN_FLOAT || column->kind == COLUMN_DOUBLE) && column->length == 0)
		operand.sort = SORT_FLOAT;
	else if (column->kind == COLUMN_BIT && column->length == 1)
		operand.sort = SORT_TRUTH;
	else if (column->kind == COLUMN_DATE)
		operand.sort = SORT_DATE;
	else if (column->kind == COLUMN_DATETIME)
		operand.sort = SORT_DATETIME;
	else if (column->kind == COLUMN_TIMESTAMP)
		operand.sort = SORT_TIMESTAMP;
	else if (column->kind == COLUMN_JSON || column->kind == COLUMN_JSON_TEXT)
		operand.sort = SORT_JSON;
	else if (column->kind == COLUMN_CHAR || column->kind == COLUMN_VARCHAR ||
			 column->kind == COLUMN_TEXT ||
			 (column->kind == COLUMN_ENUM && column->collation != NULL))
		operand.sort = SORT_TEXT;
	return operand_as_column(operand, sql);
}

Operand
operand_of_number(const char *text)
{
	const char *point = strchr(text, '.');
	const char *sql = text[0] == '-' ? psprintf("(%s)", text) : text;

	if (strpbrk(text, "eE") != NULL)
		return (Operand){SORT_FLOAT, psprintf("%s::float8", sql)};
	return (Operand){SORT_EXACT, sql, point ? (int) strlen(point + 1) : 0, .literal = text,
					 .is_integer = point == NULL && strlen(text) <= BIGINT_DIGITS};
}

/*
 * MySQL and MariaDB do not print non-ASCII characters in a table's expressions faithfully, and may
 * print "?" in their place.  So a literal with either is unfit there.  In a view, non-ASCII
 * characters are trusted if the view was created over a UTF-8 connection.
 */
Operand
operand_of_string(const Dialect *dialect, const char *text)
{
	if (!dialect->keeps_literals && (!bytes_are_ascii(bytes_of(text)) ||
									 (dialect->purpose != PURPOSE_VIEW && strchr(text, '?'))))
		return UNFIT;
	return (Operand){SORT_TEXT, quote_literal_cstr(text), .literal = text};
}

Operand
operand_of_integer(const char *sql)
{
	return (Operand){SORT_EXACT, sql, .is_integer = true};
}

Operand
operand_like(Operand operand, const char *sql)
{
	operand.sql = sql;
	operand.column = NULL;
	operand.literal = operand.bare = NULL;
	operand.is_indexed = operand.not_null = false;
	return operand;
}

/*
 * A CHAR column is read through rtrim(), since MySQL drops trailing spaces and the target does not.
 */
Operand
operand_as_column(Operand operand, const char *name)
{
	bool is_padded =
		operand.sort == SORT_TEXT && operand.column != NULL && operand.column->kind == COLUMN_CHAR;

	if (operand.sort == SORT_NULL)
		return NULL_OPERAND;
	operand.sql = is_padded ? psprintf("rtrim(%s)", name) : name;
	operand.bare = name;
	operand.literal = NULL;
	operand.carried = 0;
	operand.is_collated = false;
	return operand;
}

bool
operand_is_number(Operand operand)
{
	return operand.sort == SORT_TRUTH || operand.sort == SORT_EXACT || operand.sort == SORT_FLOAT;
}

bool
operand_is_time(Operand operand)
{
	return operand.sort == SORT_DATE || operand.sort == SORT_DATETIME ||
		   operand.sort == SORT_TIMESTAMP;
}

int
operand_literal_count(Operand operand)
{
	if (!operand.is_integer || operand.literal == NULL || operand.literal[0] == '-' ||
		strlen(operand.literal) > 6)
		return -1;
	return (int) strtol(operand.literal, NULL, 10);
}

Operand
operand_as_truth(Operand operand)
{
	if (operand.sort == SORT_TRUTH)
		return operand;
	if (operand.sort == SORT_NULL)
		return (Operand){SORT_TRUTH, "NULL::boolean"};
	return operand_is_number(operand) ? (Operand){SORT_TRUTH, psprintf("(%s <> 0)", operand.sql)} :
										UNFIT;
}

Operand
operand_as_number(Operand operand)
{
	if (operand.sort == SORT_TRUTH)
		return operand_of_integer(psprintf("%s::integer", operand.sql));
	return operand_is_number(operand) ? operand : UNFIT;
}

const char *
operand_widened(Operand number, OperandSort sort)
{
	return psprintf("%s::%s", number.sql, sort == SORT_FLOAT ? "float8" : "numeric");
}

Operand
operand_settled(Operand operand)
{
	if (operand.carried > operand.scale)
		operand.sql = psprintf("round(%s, %d)", operand.sql, operand.scale);
	operand.carried = 0;
	return operand;
}

Operand
operand_as_text(const Dialect *dialect, Operand operand)
{
	if (operand.sort == SORT_TEXT)
		return operand;
	if (dialect->purpose != PURPOSE_VIEW)
		return UNFIT;
	if (operand.sort == SORT_NULL)
		return (Operand){SORT_TEXT, "NULL::text"};
	if (operand.sort == SORT_DATE)
		return time_format(dialect, operand, "%Y-%m-%d");
	if (operand_is_time(operand))
	{
		Operand text =
			time_format(dialect, operand, operand.scale ? "%Y-%m-%d %T.%f" : "%Y-%m-%d %T");

		return operand.scale == 0 ?
				   text :
				   operand_like(text,
								psprintf("left(%s, %d)", text.sql,
										 (int) strlen(DATE_SHAPE " 99:99:99.") + operand.scale));
	}
	operand = operand_as_number(operand);
	if (operand.sort != SORT_EXACT || operand.is_zerofill)
		return UNFIT;
	return (Operand){
		SORT_TEXT,
		psprintf("%s::text", operand.is_integer ? operand.sql : operand_typed_sql(operand))};
}

/* Whether a text is a day of the calendar, with perhaps a time, written in full. */
static bool
is_plain_date(const char *text)
{
	static const char shape[] = DATE_SHAPE " 29:59:59";
	size_t length = strlen(text);
	long year = strtol(text, NULL, 10);
	long month;
	long day;

	if (length != strlen(DATE_SHAPE) && length != strlen(shape))
		return false;
	for (size_t i = 0; i < length; i++)
		if (is_digit(shape[i]) ? !is_digit(text[i]) || text[i] > shape[i] : text[i] != shape[i])
			return false;
	month = strtol(text + strlen("9999-"), NULL, 10);
	day = strtol(text + strlen("9999-99-"), NULL, 10);
	return year > 0 && month >= 1 && month <= MONTHS_PER_YEAR && day >= 1 &&
		   day <= day_tab[isleap(year)][month - 1] &&
		   (length == strlen(DATE_SHAPE) ||
			strtol(text + strlen(DATE_SHAPE), NULL, 10) < HOURS_PER_DAY);
}

Operand
operand_as_local_time(const Dialect *dialect, Operand operand)
{
	if (operand.sort == SORT_DATE || operand.sort == SORT_DATETIME)
		return operand;
	if (operand.sort == SORT_TIMESTAMP && dialect->purpose == PURPOSE_VIEW)
		return (Operand){SORT_DATETIME,
						 psprintf("(%s AT TIME ZONE %s)", operand.sql, dialect->zone),
						 operand.scale};
	if (operand.sort != SORT_TEXT || operand.literal == NULL || !is_plain_date(operand.literal))
		return UNFIT;
	if (strlen(operand.literal) == strlen(DATE_SHAPE))
		return (Operand){SORT_DATE, psprintf("%s::date", operand.sql)};
	return (Operand){SORT_DATETIME, psprintf("%s::timestamp", operand.sql)};
}

static bool
is_single_precision(Operand operand)
{
	return operand.column != NULL && operand.column->kind == COLUMN_FLOAT;
}

Operand
operand_common_type(const Dialect *dialect, Operand a, Operand b)
{
	Operand type;

	if (a.sort == SORT_NULL || b.sort == SORT_NULL)
		return operand_like(a.sort == SORT_NULL ? b : a, "");
	if (operand_is_number(a) && operand_is_number(b))
	{
		/* MySQL would make an exact number single precision to go with a FLOAT column. */
		if (dialect->purpose != PURPOSE_VIEW && (is_single_precision(a) || is_single_precision(b)))
			return UNFIT;
		a = operand_as_number(a);
		b = operand_as_number(b);
		type = (Operand){a.sort == SORT_FLOAT ? SORT_FLOAT : b.sort, "",
						 .is_integer = a.is_integer && b.is_integer,
						 .carried = Max(a.carried, b.carried)};
	}
	else if (a.sort == SORT_TEXT || b.sort == SORT_TEXT)
	{
		type = operand_like(operand_as_text(dialect, a), "");
		b = operand_as_text(dialect, b);
		text_merge_collation(&type, b);
		return b.sort == SORT_UNFIT ? UNFIT : type;
	}
	else if (a.sort != b.sort)
		type = operand_is_time(a) && operand_is_time(b) && dialect->purpose == PURPOSE_VIEW ?
				   (Operand){SORT_DATETIME, ""} :
				   UNFIT;
	else if (a.sort != SORT_OPAQUE ||
			 (a.model && b.model && a.model->attribute.atttypid == b.model->attribute.atttypid))
		type = operand_like(a, "");
	else
		return UNFIT;
	type.scale = Max(a.scale, b.scale);
	return type;
}

Operand
operand_convert(const Dialect *dialect, Operand operand, Operand type)
{
	if (operand.sort == SORT_NULL)
		return operand_like(type, "NULL");
	if (type.sort == SORT_TEXT)
		operand = operand_as_text(dialect, operand);
	else if (type.sort == SORT_EXACT || type.sort == SORT_FLOAT)
		operand = operand_as_number(operand);
	else if (type.sort == SORT_DATETIME)
		operand = operand_as_local_time(dialect, operand);
	else if (operand.sort != type.sort)
		return UNFIT;
	return operand.sort == SORT_UNFIT ? UNFIT : operand_like(type, operand.sql);
}

const char *
operand_typed_sql(Operand operand)
{
	static const char *const types[] = {
		[SORT_TRUTH] = "boolean", [SORT_EXACT] = "bigint",		 [SORT_FLOAT] = "float8",
		[SORT_DATE] = "date",	  [SORT_DATETIME] = "timestamp", [SORT_TIMESTAMP] = "timestamptz",
		[SORT_JSON] = "jsonb"};
	const PlannedColumn *model = operand.model;

	if (operand.sort == SORT_UNFIT || operand.sort == SORT_NULL)
		return operand.sql;
	if (operand.sort == SORT_OPAQUE)
		return psprintf("%s::%s", operand.sql, type_name_sql(model->attribute.atttypid, -1));
	if (operand.sort == SORT_EXACT && !operand.is_integer)
		return psprintf("round(%s::numeric, %d)", operand.sql, operand.scale);
	if (operand.sort != SORT_TEXT)
		return psprintf("%s::%s", operand.sql, types[operand.sort]);

	/* A query on the view is to compare the text as it does the column that it was made from. */
	return psprintf("%s::%s COLLATE %s", operand.sql,
					model && model->citext ? model->citext : "text",
					model && model->collation ? model->collation : "\"default\"");
}

Operand
operand_assign(Operand operand, const SchemaColumn *column)
{
	OperandSort sort = operand_of_column(column, "").sort;

	if (sort == SORT_EXACT && operand_as_number(operand).sort == SORT_EXACT)
		return operand_as_number(operand);
	if (sort == SORT_FLOAT && operand_is_number(operand))
		return (Operand){SORT_FLOAT, operand_widened(operand_as_number(operand), SORT_FLOAT)};
	if (sort == SORT_TEXT && operand.sort == SORT_TEXT && column->kind != COLUMN_ENUM)
		return column->kind == COLUMN_CHAR ?
				   operand_like(operand, psprintf("rtrim(%s)", operand.sql)) :
				   operand;
	return sort == operand.sort && (sort == SORT_DATE || sort == SORT_TRUTH) ? operand : UNFIT;
}
