/*
 * operators.c
 *		Logic, comparisons, arithmetic and CASE on translated operands.
 *
 * MySQL shows a quotient with div_precision_increment more digits than its dividend has.  But it
 * computes in groups of nine digits, truncates after a whole group, and uses all of those digits in
 * further arithmetic.  So 2 / 3 is shown as 0.6667, and 2 / 3 * 1000000 as 666666.6660.  An operand
 * therefore records both numbers of digits, and is rounded only where MySQL rounds it.
 *
 * MySQL 9.6 instead rounds each quotient at once, so there the same product is 666700.0000.
 */
#include "postgres.h"

#include <float.h>

#include "utils/builtins.h"

#include "migrate/operand.h"

/* MySQL rounds a decimal that has more digits after the point. */
#define MAX_DECIMAL_SCALE 30
#define DIGITS_PER_GROUP 9

static Operand
make_truth(Operand left, const char *symbol, Operand right)
{
	if (left.sort == SORT_UNFIT || right.sort == SORT_UNFIT || symbol == NULL)
		return UNFIT;
	return (Operand){SORT_TRUTH, psprintf("(%s %s %s)", left.sql, symbol, right.sql)};
}

Operand
operand_logic(Operand left, const char *connective, Operand right)
{
	return make_truth(operand_as_truth(left), connective, operand_as_truth(right));
}

/* MySQL reads a string as a number to compare it with one.  That is exact for a short integer. */
static Operand
as_compared_number(const Dialect *dialect, Operand operand)
{
	const char *digits = operand.literal;

	if (operand.sort == SORT_TEXT && dialect->purpose == PURPOSE_VIEW && digits != NULL &&
		digits[0] != '\0' && strlen(digits) < DBL_DIG &&
		digits[strspn(digits, "0123456789")] == '\0')
		return operand_of_number(digits);
	return operand_as_number(dialect->rounds_to_compare ? operand_settled(operand) : operand);
}

/*
 * Whether a YEAR is compared with a short constant such as 24, which MySQL takes for a year of this
 * century or the last.
 */
static bool
is_short_year(Operand year, Operand other)
{
	return year.column != NULL && year.column->kind == COLUMN_YEAR && other.literal != NULL &&
		   strlen(other.literal) < strlen("1901");
}

/*
 * Converts one side of a comparison of times.  A TIMESTAMP is left as it is and the other side is
 * converted, so that an index on the TIMESTAMP can be used.
 */
static Operand
as_compared_time(const Dialect *dialect, Operand operand, Operand other)
{
	Operand local = operand_as_local_time(dialect, operand);

	if (operand.sort == SORT_TIMESTAMP)
		return operand;
	if (dialect->purpose == PURPOSE_VIEW && operand.literal != NULL &&
		(strcmp(operand.literal, "0000-00-00") == 0 ||
		 strcmp(operand.literal, "0000-00-00 00:00:00") == 0))
		return operand_like(other, "'-infinity'");
	if (other.sort == SORT_TIMESTAMP)
		return dialect->purpose != PURPOSE_VIEW || local.sort == SORT_UNFIT ?
				   UNFIT :
				   (Operand){SORT_TIMESTAMP,
							 psprintf("(%s::timestamp AT TIME ZONE %s)", local.sql, dialect->zone)};

	/*
	 * MySQL's versions and MariaDB disagree on whether a string's time of day counts when the
	 * string is compared with a DATE.
	 */
	return other.sort == SORT_DATE && operand.literal && local.sort == SORT_DATETIME ? UNFIT :
																					   local;
}

/* Whether an opaque value's type has MySQL's equality, and if `in_order`, its order too. */
static bool
compares_alike(Operand operand, bool in_order)
{
	Oid type = operand.model ? operand.model->attribute.atttypid : InvalidOid;

	return type == BYTEAOID || type == INTERVALOID || type == BITOID || type == FLOAT8OID ||
		   type == FLOAT4OID || type == TIMESTAMPTZOID || type == TIMESTAMPOID ||
		   (!in_order && (type == UUIDOID || type == INETOID || type == TEXTARRAYOID));
}

const char *
operand_make_comparable(Dialect *dialect, Operand *left, const char *symbol, Operand *right)
{
	bool is_equality = strcmp(symbol, "=") == 0 || strcmp(symbol, "<>") == 0;
	Operand first = *left;

	if (strcmp(symbol, "<=>") == 0)
	{
		symbol = "IS NOT DISTINCT FROM";
		is_equality = true;
	}
	if (left->sort == SORT_NULL || right->sort == SORT_NULL)
		return dialect->purpose == PURPOSE_VIEW ? symbol : NULL;
	if (is_short_year(*left, *right) || is_short_year(*right, *left))
		return NULL;
	if (operand_is_number(*left) || operand_is_number(*right))
	{
		*left = as_compared_number(dialect, *left);
		*right = as_compared_number(dialect, *right);
	}
	else if (operand_is_time(*left) || operand_is_time(*right))
	{
		*left = as_compared_time(dialect, first, *right);
		*right = as_compared_time(dialect, *right, first);
	}
	else if (left->sort == SORT_TEXT && right->sort == SORT_TEXT)
		return is_equality || dialect->purpose == PURPOSE_VIEW ?
				   text_make_comparable(dialect, left, symbol, right) :
				   NULL;
	else if (operand_common_type(dialect, *left, *right).sort != SORT_OPAQUE ||
			 !compares_alike(*left, !is_equality))
		return NULL;
	return left->sort == SORT_UNFIT || right->sort == SORT_UNFIT ? NULL : symbol;
}

Operand
operand_compare(Dialect *dialect, Operand left, const char *symbol, Operand right)
{
	symbol = operand_make_comparable(dialect, &left, symbol, &right);
	return make_truth(left, symbol, right);
}

static int
digits_of(Operand number)
{
	return Max(number.scale, number.carried);
}

static int
in_whole_groups(int digits)
{
	return (digits + DIGITS_PER_GROUP - 1) / DIGITS_PER_GROUP * DIGITS_PER_GROUP;
}

static Operand
divide_exactly(const Dialect *dialect, Operand left, Operand right)
{
	int digits =
		Max(in_whole_groups(digits_of(left)) + in_whole_groups(digits_of(right)),
			in_whole_groups(digits_of(left) + digits_of(right) + dialect->division_digits));
	Operand quotient = {
		SORT_EXACT, psprintf("(div(%s * 1e%d, %s) * 1e-%d)", left.sql, digits, right.sql, digits),
		left.scale + dialect->division_digits, .carried = digits};

	return dialect->rounds_quotients ? operand_settled(quotient) : quotient;
}

Operand
operand_calculate(const Dialect *dialect, Operand left, const char *symbol, Operand right)
{
	Operand result = {left.sort == SORT_FLOAT || right.sort == SORT_FLOAT ? SORT_FLOAT :
																			SORT_EXACT};
	bool is_whole_quotient = strcmp(symbol, "div") == 0;
	bool takes_only_exact = is_whole_quotient || symbol[0] == '%';
	bool may_divide_by_zero = (takes_only_exact || symbol[0] == '/') &&
							  (right.literal == NULL || strtod(right.literal, NULL) == 0);

	left = operand_as_number(left);
	right = operand_as_number(right);
	if (left.sort == SORT_UNFIT || right.sort == SORT_UNFIT ||
		(takes_only_exact && result.sort == SORT_FLOAT) ||
		((may_divide_by_zero || symbol[0] == '/') && dialect->purpose != PURPOSE_VIEW))
		return UNFIT;
	if (may_divide_by_zero)
		right.sql = psprintf("nullif(%s, 0)", right.sql);

	if (is_whole_quotient)
		return (Operand){SORT_EXACT, psprintf("div(%s, %s)", left.sql, right.sql),
						 .is_integer = left.is_integer};
	result.sql = psprintf("(%s %s %s)", operand_widened(left, result.sort), symbol, right.sql);
	if (result.sort == SORT_FLOAT)
		return result;
	result.is_integer = left.is_integer && right.is_integer;
	result.scale = symbol[0] == '*' ? left.scale + right.scale : Max(left.scale, right.scale);
	result.carried = symbol[0] == '*' ? digits_of(left) + digits_of(right) :
										Max(digits_of(left), digits_of(right));
	if (symbol[0] == '/')
		result = divide_exactly(dialect, left, right);
	return result.scale <= MAX_DECIMAL_SCALE ? result : UNFIT;
}

Operand
operand_choose(const Dialect *dialect, const Operand *arms, int count)
{
	Operand type = arms[count - 1];
	StringInfoData sql;

	for (int i = 1; i < count; i += 2)
		type = operand_common_type(dialect, arms[i], type);
	if (type.sort == SORT_UNFIT || type.sort == SORT_NULL)
		return UNFIT;
	initStringInfo(&sql);
	for (int i = 1; i < count; i += 2)
	{
		Operand condition = operand_as_truth(arms[i - 1]);

		if (condition.sort == SORT_UNFIT)
			return UNFIT;
		appendStringInfo(&sql, " WHEN %s THEN %s", condition.sql,
						 operand_convert(dialect, arms[i], type).sql);
	}
	return operand_like(type, psprintf("(CASE%s ELSE %s END)", sql.data,
									   operand_convert(dialect, arms[count - 1], type).sql));
}

static bool
is_enum(Operand operand)
{
	return operand.sort == SORT_TEXT && operand.column && operand.column->kind == COLUMN_ENUM;
}

const char *
operand_group_key(Dialect *dialect, Operand operand)
{
	/* Postgres would take a bare constant for the number of an output. */
	if (operand.sort == SORT_NULL || operand.literal != NULL)
		return psprintf("%s::text", operand.sql);
	if (operand.sort == SORT_TEXT)
		return is_enum(operand) ? operand.sql : text_key(dialect, operand);
	if (operand.sort == SORT_UNFIT || operand.sort == SORT_JSON ||
		(operand.sort == SORT_OPAQUE && !compares_alike(operand, false)))
		return NULL;
	return operand_settled(operand).sql;
}

const char *
operand_sort_key(Dialect *dialect, Operand operand)
{
	List *labels = list_make1("''");

	if (operand.sort == SORT_OPAQUE && !compares_alike(operand, true))
		return NULL;
	if (!is_enum(operand))
		return operand_group_key(dialect, operand);
	for (int i = 0; i < operand.column->label_count; i++)
		labels = lappend(labels, quote_literal_cstr(operand.column->labels[i].data));
	return psprintf("array_position(ARRAY[%s], %s::text)", join_texts(labels, ", "), operand.sql);
}
