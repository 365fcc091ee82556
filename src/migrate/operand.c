/*
 * operand.c
 *		Translated parts of an expression, and the ways to combine them that are exact.
 *
 * Left out on purpose: division, which MySQL rounds by a setting; the order of texts, and their
 * equality under most collations; changes of case; and all conversions between texts and numbers.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/datetime.h"

#include "base/collation.h"
#include "migrate/operand.h"
#include "schema/lexer.h"

/* MySQL rounds a decimal that has more digits after the point. */
#define MAX_DECIMAL_SCALE 30

static Operand
make(OperandSort sort, const char *sql)
{
	return (Operand){sort, sql};
}

Operand
operand_of_column(const SchemaColumn *column, const char *sql)
{
	Operand operand = {SORT_OPAQUE, sql, column->scale, column};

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
	else if (column->kind == COLUMN_VARCHAR || column->kind == COLUMN_TEXT ||
			 (column->kind == COLUMN_ENUM && column->collation != NULL))
		operand.sort = SORT_TEXT;
	else if (column->kind == COLUMN_CHAR)
		return (Operand){SORT_TEXT, psprintf("rtrim(%s)", sql), 0, column};
	return operand;
}

Operand
operand_of_number(const char *text)
{
	const char *point = strchr(text, '.');

	if (strpbrk(text, "eE") != NULL)
		return make(SORT_FLOAT, text);
	return (Operand){SORT_EXACT, text, point ? (int) strlen(point + 1) : 0, NULL, text};
}

/* The servers do not print other characters of a stored expression faithfully. */
Operand
operand_of_string(Bytes text)
{
	if (!bytes_are_ascii(text) || strlen(text.data) != (size_t) text.length ||
		strchr(text.data, '?') != NULL)
		return UNFIT;
	return (Operand){SORT_TEXT, quote_literal_cstr(text.data), 0, NULL, text.data};
}

static bool
is_number(Operand operand)
{
	return operand.sort == SORT_TRUTH || operand.sort == SORT_EXACT || operand.sort == SORT_FLOAT;
}

static Operand
as_number(Operand operand)
{
	if (operand.sort == SORT_TRUTH)
		return make(SORT_EXACT, psprintf("%s::integer", operand.sql));
	return is_number(operand) ? operand : UNFIT;
}

/* In a type that cannot overflow before MySQL's does. */
static const char *
widened(Operand number, OperandSort sort)
{
	return psprintf("%s::%s", number.sql, sort == SORT_FLOAT ? "float8" : "numeric");
}

Operand
operand_as_truth(Operand operand)
{
	if (operand.sort == SORT_TRUTH)
		return operand;
	return is_number(operand) ? make(SORT_TRUTH, psprintf("(%s <> 0)", operand.sql)) : UNFIT;
}

static Operand
infix(OperandSort sort, Operand left, const char *symbol, Operand right)
{
	if (left.sort == SORT_UNFIT || right.sort == SORT_UNFIT)
		return UNFIT;
	return make(sort, psprintf("(%s %s %s)", left.sql, symbol, right.sql));
}

Operand
operand_logic(Operand left, const char *connective, Operand right)
{
	return infix(SORT_TRUTH, operand_as_truth(left), connective, operand_as_truth(right));
}

Operand
operand_not(Operand operand)
{
	Operand truth = operand_as_truth(operand);

	return make(truth.sort, psprintf("(NOT %s)", truth.sql));
}

Operand
operand_is_null(Operand operand)
{
	return infix(SORT_TRUTH, operand, "IS", make(SORT_NULL, "NULL"));
}

static bool
is_label(const SchemaColumn *column, const char *literal)
{
	for (int i = 0; literal != NULL && i < column->label_count; i++)
		if (bytes_equal(column->labels[i], bytes_of(literal)))
			return true;
	return false;
}

static bool
ends_with(const char *text, const char *end)
{
	return strlen(text) >= strlen(end) && strcmp(text + strlen(text) - strlen(end), end) == 0;
}

static Operand
without_padding(Operand text)
{
	return make(SORT_TEXT, psprintf("rtrim(%s)", text.sql));
}

/* `left` is a column. */
static Operand
compare_texts(Operand left, const char *symbol, Operand right)
{
	const char *collation = left.column->collation;

	if (right.literal == NULL &&
		(right.column == NULL || strcmp(right.column->collation, collation) != 0))
		return UNFIT;

	/* No two labels are equal under the column's collation. */
	if (collation_is_bytewise(collation) || is_label(left.column, right.literal))
		return infix(SORT_TRUTH, left, symbol, right);

	/* The simple collations ignore no character, so only blanks equal nothing. */
	if (ends_with(collation, "_bin") ||
		(right.literal != NULL && right.literal[0] == '\0' &&
		 (ends_with(collation, "_general_ci") || strcmp(collation, "latin1_swedish_ci") == 0)))
		return infix(SORT_TRUTH, without_padding(left), symbol, without_padding(right));
	return UNFIT;
}

/* Whether a text is a day of the calendar, with perhaps a time, written in full. */
static bool
is_plain_date(const char *text, bool with_time)
{
	static const char shape[] = "9999-99-99 29:59:59";
	size_t length = strlen(text);
	long year = strtol(text, NULL, 10);
	long month;
	long day;

	if (length != strlen("9999-99-99") && !(with_time && length == strlen(shape)))
		return false;
	for (size_t i = 0; i < length; i++)
		if (is_digit(shape[i]) ? !is_digit(text[i]) || text[i] > shape[i] : text[i] != shape[i])
			return false;
	month = strtol(text + strlen("9999-"), NULL, 10);
	day = strtol(text + strlen("9999-99-"), NULL, 10);
	return year > 0 && month >= 1 && month <= MONTHS_PER_YEAR && day >= 1 &&
		   day <= day_tab[isleap(year)][month - 1];
}

static bool
is_local_time(Operand operand)
{
	return operand.sort == SORT_DATE || operand.sort == SORT_DATETIME;
}

static bool
times_compare_alike(Operand time, Operand other)
{
	if (time.sort == SORT_TIMESTAMP)
		return other.sort == SORT_TIMESTAMP;
	return is_local_time(time) &&
		   (is_local_time(other) || (other.sort == SORT_TEXT && other.literal != NULL &&
									 is_plain_date(other.literal, time.sort == SORT_DATETIME)));
}

Operand
operand_compare(Operand left, const char *symbol, Operand right)
{
	bool orders = strchr("<>", symbol[0]) != NULL && strcmp(symbol, "<>") != 0;

	if (is_number(left) && is_number(right))
		return infix(SORT_TRUTH, as_number(left), symbol, as_number(right));
	if (times_compare_alike(left, right) || times_compare_alike(right, left))
		return infix(SORT_TRUTH, left, symbol, right);
	if (left.sort != SORT_TEXT || right.sort != SORT_TEXT || orders)
		return UNFIT;
	if (left.column != NULL)
		return compare_texts(left, symbol, right);
	return right.column != NULL ? compare_texts(right, symbol, left) : UNFIT;
}

Operand
operand_calculate(Operand left, const char *symbol, Operand right)
{
	Operand result = {left.sort == SORT_FLOAT || right.sort == SORT_FLOAT ? SORT_FLOAT :
																			SORT_EXACT};
	bool quotient = strcmp(symbol, "div") == 0;

	left = as_number(left);
	right = as_number(right);
	if (left.sort == SORT_UNFIT || right.sort == SORT_UNFIT)
		return UNFIT;

	/* MySQL may divide by zero, and gets NULL. */
	if ((quotient || symbol[0] == '%') &&
		(result.sort == SORT_FLOAT || right.literal == NULL || strtod(right.literal, NULL) == 0))
		return UNFIT;
	if (result.sort == SORT_EXACT && !quotient)
		result.scale = symbol[0] == '*' ? left.scale + right.scale : Max(left.scale, right.scale);
	result.sql = quotient ? psprintf("div(%s, %s)", left.sql, right.sql) :
							psprintf("(%s %s %s)", widened(left, result.sort), symbol, right.sql);
	return result.scale <= MAX_DECIMAL_SCALE ? result : UNFIT;
}

/* Brings two alternatives to one sort, which it returns. */
static OperandSort
unify(Operand *a, Operand *b)
{
	if (is_number(*a) && is_number(*b))
	{
		*a = as_number(*a);
		*b = as_number(*b);
		if (a->sort == SORT_EXACT && b->sort == SORT_EXACT)
			return SORT_EXACT;

		/* MySQL would make an exact number single precision to go with a FLOAT column. */
		return (a->column && a->column->kind == COLUMN_FLOAT) ||
					   (b->column && b->column->kind == COLUMN_FLOAT) ?
				   SORT_UNFIT :
				   SORT_FLOAT;
	}
	if (a->sort == SORT_NULL || b->sort == SORT_NULL)
		return a->sort == SORT_NULL ? b->sort : a->sort;
	return a->sort == b->sort && a->sort != SORT_OPAQUE ? a->sort : SORT_UNFIT;
}

Operand
operand_choose(Operand condition, Operand then, Operand otherwise)
{
	OperandSort sort = unify(&then, &otherwise);

	condition = operand_as_truth(condition);
	return (Operand){
		condition.sort == SORT_UNFIT || sort == SORT_NULL ? SORT_UNFIT : sort,
		psprintf("(CASE WHEN %s THEN %s ELSE %s END)", condition.sql, then.sql, otherwise.sql),
		Max(then.scale, otherwise.scale)};
}

static Operand
first_not_null(Operand first, Operand second)
{
	OperandSort sort = unify(&first, &second);

	return (Operand){sort == SORT_NULL ? SORT_UNFIT : sort,
					 psprintf("coalesce(%s, %s)", first.sql, second.sql),
					 Max(first.scale, second.scale)};
}

static Operand
concatenate(Operand first, Operand second)
{
	return first.sort == SORT_TEXT && second.sort == SORT_TEXT ?
			   infix(SORT_TEXT, first, "||", second) :
			   UNFIT;
}

static Operand
call_with_one(const char *name, Operand argument)
{
	static const struct
	{
		const char *name;
		const char *translation;
		OperandSort takes;
		OperandSort gives;
	} functions[] = {
		{"abs", "abs", SORT_EXACT, SORT_EXACT},
		{"abs", "abs", SORT_FLOAT, SORT_FLOAT},
		{"ceiling", "ceil", SORT_EXACT, SORT_EXACT},
		{"floor", "floor", SORT_EXACT, SORT_EXACT},
		{"round", "round", SORT_EXACT, SORT_EXACT},
		{"char_length", "char_length", SORT_TEXT, SORT_EXACT},
		{"ltrim", "ltrim", SORT_TEXT, SORT_TEXT},
		{"rtrim", "rtrim", SORT_TEXT, SORT_TEXT},
		{"trim", "btrim", SORT_TEXT, SORT_TEXT},
		{"date", "date", SORT_DATETIME, SORT_DATE},
	};

	if ((strcmp(name, "length") == 0 || strcmp(name, "octet_length") == 0) &&
		argument.sort == SORT_TEXT && argument.column != NULL &&
		strncmp(argument.column->charset, "utf8", strlen("utf8")) == 0)
		return make(SORT_EXACT, psprintf("octet_length(%s)", argument.sql));
	for (size_t i = 0; i < lengthof(functions); i++)
		if (strcmp(name, functions[i].name) == 0 && argument.sort == functions[i].takes)
			return (Operand){
				functions[i].gives,
				psprintf("%s(%s)", functions[i].translation,
						 is_number(argument) ? widened(argument, argument.sort) : argument.sql),
				is_number(argument) ? argument.scale : 0};
	return UNFIT;
}

/* The value of a small whole number that is written out, or -1. */
static int
literal_count(Operand operand)
{
	if (operand.sort != SORT_EXACT || operand.literal == NULL || operand.scale > 0 ||
		strlen(operand.literal) > 6)
		return -1;
	return (int) strtol(operand.literal, NULL, 10);
}

Operand
operand_call(const char *name, const Operand *arguments, int count)
{
	bool concatenates = strcmp(name, "concat") == 0;
	Operand result = arguments[0];
	int digits = count == 2 ? literal_count(arguments[1]) : -1;

	if (count == 1)
		return call_with_one(name, result);
	if (concatenates || strcmp(name, "coalesce") == 0 || strcmp(name, "ifnull") == 0)
	{
		for (int i = 1; i < count; i++)
			result = (concatenates ? concatenate : first_not_null)(result, arguments[i]);
		return result;
	}
	if (strcmp(name, "if") == 0 && count == 3)
		return operand_choose(arguments[0], arguments[1], arguments[2]);
	if (strcmp(name, "round") == 0 && result.sort == SORT_EXACT && digits >= 0)
		return (Operand){SORT_EXACT, psprintf("round(%s, %d)", widened(result, SORT_EXACT), digits),
						 digits};
	if ((strcmp(name, "left") == 0 || strcmp(name, "right") == 0) && result.sort == SORT_TEXT &&
		digits >= 0)
		return make(SORT_TEXT, psprintf("%s(%s, %d)", name, result.sql, digits));
	return UNFIT;
}

Operand
operand_assign(Operand operand, const SchemaColumn *column)
{
	OperandSort sort = operand_of_column(column, "").sort;

	if (sort == SORT_EXACT && as_number(operand).sort == SORT_EXACT)
		return as_number(operand);
	if (sort == SORT_FLOAT && is_number(operand))
		return make(SORT_FLOAT, widened(as_number(operand), SORT_FLOAT));
	if (sort == SORT_TEXT && operand.sort == SORT_TEXT && column->kind != COLUMN_ENUM)
		return column->kind == COLUMN_CHAR ? without_padding(operand) : operand;
	return sort == operand.sort && (sort == SORT_DATE || sort == SORT_TRUTH) ? operand : UNFIT;
}
