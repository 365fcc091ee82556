/*
 * partition.c
 *		Finding the rows of MySQL's partitions in a target.
 *
 * MySQL puts a row into the first range whose bound is above the value of the partitioning
 * expression, or into the list that has that value.  NULL is below all bounds.  If the expression
 * rises with a date, we turn the bound back into a date, so that an index on the column can find
 * the rows.
 *
 * We cannot tell the partition of two kinds of rows, so the target must have none of them.  The
 * first kind has a date that is not on the calendar.  The second has a text that no list spells in
 * exactly that way, so that only MySQL's collation could place it.  For the same reason, ranges of
 * text are not translated at all.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "schema/expression.h"
#include "target/partition.h"
#include "target/proof.h"

/* An expression over one column, "c", that is a DATE or DATETIME unless it is `zoned`. */
typedef struct PartitionFunction
{
	const char *mysql; /* as normalised text */

	/* If it rises with the date: it is 0 at `zero_at`, grows by 1 each `step`, and ends at `limit`.
	 */
	const char *zero_at;
	const char *step;
	int64 limit;
	bool zoned;

	const char *postgres; /* otherwise its SQL, with the column as %1$s */
} PartitionFunction;

#define YEAR_ZERO "timestamp '0001-01-01 BC'"
#define DAYS_TO_YEAR_10000 INT64CONST(3652425)
#define YEAR_MONTH "(extract(year FROM %1$s) * 100 + extract(month FROM %1$s))"

static const PartitionFunction functions[] = {
	{"year(c)", YEAR_ZERO, "1 year", 10000},
	{"extract(year from c)", YEAR_ZERO, "1 year", 10000},
	{"to_days(c)", YEAR_ZERO, "1 day", DAYS_TO_YEAR_10000},
	{"to_seconds(c)", YEAR_ZERO, "1 second", DAYS_TO_YEAR_10000 * 86400},
	{"unix_timestamp(c)", "timestamptz 'epoch'", "1 second", PG_UINT32_MAX + INT64CONST(1), true},
	{"floor(unix_timestamp(c))", "timestamptz 'epoch'", "1 second", PG_UINT32_MAX + INT64CONST(1),
	 true},
	{"extract(year_month from c)", .postgres = YEAR_MONTH},
	{"year(c)*100+month(c)", .postgres = YEAR_MONTH},
	{"(year(c)*100)+month(c)", .postgres = YEAR_MONTH},
	{"quarter(c)", .postgres = "extract(quarter FROM %1$s)"},
	{"month(c)", .postgres = "extract(month FROM %1$s)"},
	{"day(c)", .postgres = "extract(day FROM %1$s)"},
	{"dayofmonth(c)", .postgres = "extract(day FROM %1$s)"},
	{"dayofyear(c)", .postgres = "extract(doy FROM %1$s)"},
	{"dayofweek(c)", .postgres = "(extract(dow FROM %1$s) + 1)"},
	{"weekday(c)", .postgres = "(extract(isodow FROM %1$s) - 1)"},
	{"hour(c)", .postgres = "extract(hour FROM %1$s::timestamp)"},
};

/* One member of the tuple by which rows are placed. */
typedef struct Operand
{
	const SchemaColumn *column;
	const PartitionFunction *function; /* or NULL */
	const char *sql;				   /* of the column, or of a function that has no `zero_at` */
} Operand;

typedef struct Translation
{
	const Partitioning *partitioning;
	Proof *proof;
	Operand *operands;
	bool has_text;
	bool failed; /* a bound was needed that could not be translated */
} Translation;

static bool
is_text(const SchemaColumn *column)
{
	return column->kind == COLUMN_CHAR || column->kind == COLUMN_VARCHAR;
}

static bool
is_integer(const SchemaColumn *column)
{
	return column->kind <= COLUMN_BIGINT || column->kind == COLUMN_YEAR;
}

static bool
find_operand(Translation *translation, const SchemaTable *table, const char *text, Operand *operand)
{
	const bool *named = expression_columns(text, table);
	const bool *first = memchr(named, true, table->column_count);
	const char **names = palloc0(table->column_count * sizeof(char *));
	int column = first ? (int) (first - named) : -1;

	if (column < 0 || memchr(first + 1, true, table->column_count - column - 1) != NULL ||
		(operand->sql = proof_column_sql(translation->proof, column)) == NULL)
		return false;
	operand->column = &table->columns[column];
	translation->has_text |= is_text(operand->column);
	if (column_is_date(operand->column))
		proof_demand(translation->proof,
					 psprintf("(%1$s IS NULL OR %1$s >= '0001-01-01')", operand->sql), "");

	names[column] = "c";
	text = expression_rename(text, table, names);
	for (size_t i = 0; i < lengthof(functions); i++)
		if (strcmp(text, functions[i].mysql) == 0)
			operand->function = &functions[i];
	if (operand->function == NULL)
		return strcmp(text, "c") == 0;
	if (operand->function->postgres != NULL)
		operand->sql = psprintf(operand->function->postgres, operand->sql);
	return column_is_date(operand->column) &&
		   operand->function->zoned == (operand->column->kind == COLUMN_TIMESTAMP);
}

static bool
find_operands(Translation *translation, const SchemaTable *table)
{
	const Partitioning *partitioning = translation->partitioning;
	const char *rest = partitioning->expression;

	translation->operands = palloc0(partitioning->tuple_size * sizeof(Operand));
	for (int i = 0; i < partitioning->tuple_size; i++)
	{
		size_t length = strcspn(rest, partitioning->by_columns ? "," : "");

		if (!find_operand(translation, table, pnstrdup(rest, length), &translation->operands[i]))
			return false;
		rest += length + 1;
	}
	return partitioning->by_list || !translation->has_text;
}

static bool
rises_with_date(const Operand *operand)
{
	return operand->function != NULL && operand->function->zero_at != NULL;
}

/* The first moment at which a rising function has reached a number, plus `ahead`. */
static char *
moment_sql(const PartitionFunction *function, const char *number, int ahead)
{
	int64 steps = strtoll(number, NULL, 10);

	steps = Max(-1, Min(steps, function->limit)) + ahead;
	return psprintf("(%s + " INT64_FORMAT " * interval '%s')", function->zero_at, steps,
					function->step);
}

/* What to compare an operand with, or NULL. */
static const char *
bound_sql(const Operand *operand, const Bound *bound)
{
	const SchemaColumn *column = operand->column;
	const char *datetime;

	if (bound->kind == BOUND_NUMBER && rises_with_date(operand))
		return moment_sql(operand->function, bound->text, 0);
	if (operand->function != NULL || is_integer(column))
		return bound->kind == BOUND_NUMBER ? bound->text : NULL;
	if (is_text(column) && bound->kind == BOUND_TEXT)
		return psprintf("%s COLLATE \"C\"", quote_literal_cstr(bound->text));

	/* The servers differ in what a time of day means in the bound of a DATE. */
	datetime = bound_as_datetime(bound);
	if (datetime != NULL && (column->kind == COLUMN_DATETIME ||
							 (column->kind == COLUMN_DATE && strstr(datetime, " 00:00:00"))))
		return psprintf("timestamp '%s'", datetime);
	return NULL;
}

/* The condition that a row's tuple lies below a bound.  It is never NULL. */
static const char *
below_sql(Translation *translation, const Bound *tuple)
{
	const char *below = NULL;

	for (int i = translation->partitioning->tuple_size - 1; i >= 0; i--)
	{
		const char *operand = translation->operands[i].sql;
		const char *bound = bound_sql(&translation->operands[i], &tuple[i]);

		if (tuple[i].kind == BOUND_MAXVALUE)
			below = "true";
		else if (bound == NULL)
		{
			translation->failed = true;
			below = "false";
		}
		else
			below = psprintf("(%1$s IS NULL OR %1$s < %2$s%3$s)", operand, bound,
							 below ? psprintf(" OR %s = %s AND %s", operand, bound, below) : "");
	}
	return below;
}

static const char *
in_range_sql(Translation *translation, int number)
{
	const Partition *partitions = translation->partitioning->partitions;
	const char *below = below_sql(translation, partitions[number].bounds);

	if (number == 0)
		return below;
	return psprintf("%s AND NOT %s", below, below_sql(translation, partitions[number - 1].bounds));
}

static const char *
equal_sql(Translation *translation, const Operand *operand, const Bound *bound)
{
	const char *value = bound_sql(operand, bound);

	if (bound->kind == BOUND_NULL)
		return psprintf("%s IS NULL", operand->sql);
	translation->failed |= value == NULL;
	if (value == NULL)
		return "false";
	if (rises_with_date(operand))
		return psprintf("%1$s >= %2$s AND %1$s < %3$s", operand->sql, value,
						moment_sql(operand->function, bound->text, 1));
	return psprintf("%s = %s", operand->sql, value);
}

static const char *
in_list_sql(Translation *translation, int number)
{
	const Partition *partition = &translation->partitioning->partitions[number];
	int size = translation->partitioning->tuple_size;
	StringInfoData sql;

	initStringInfo(&sql);
	for (int i = 0; i < partition->bound_count; i++)
	{
		if (i > 0)
			appendStringInfoString(&sql, i % size == 0 ? " OR " : " AND ");
		appendStringInfoString(
			&sql, equal_sql(translation, &translation->operands[i % size], &partition->bounds[i]));
	}
	return sql.data;
}

/* `chosen` may be NULL for all. */
static char *
in_partitions_sql(Translation *translation, const bool *chosen)
{
	const Partitioning *partitioning = translation->partitioning;
	StringInfoData sql;

	initStringInfo(&sql);
	for (int i = 0; i < partitioning->partition_count; i++)
		if (chosen == NULL || chosen[i])
			appendStringInfo(&sql, "%s%s", sql.len > 0 ? " OR " : "",
							 partitioning->by_list ? in_list_sql(translation, i) :
													 in_range_sql(translation, i));
	return psprintf("(%s)", sql.data);
}

const char *
partition_rows_sql(const TableRecord *table, const bool *chosen)
{
	Translation translation = {table->definition->partitioning, proof_begin(table)};
	const char *condition;

	if (!find_operands(&translation, table->definition))
		return NULL;
	condition = in_partitions_sql(&translation, chosen);
	if (translation.failed)
		return NULL;

	/*
	 * Add a demand even though every row meets it, since the proof also fails if the target does
	 * not have all of the table's rows.
	 */
	proof_demand(translation.proof,
				 translation.has_text ? in_partitions_sql(&translation, NULL) : "true", "");
	return proof_check(translation.proof) == NULL ? condition : NULL;
}
