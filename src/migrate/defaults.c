/*
 * defaults.c
 *		Plans the column defaults that a target lacks during replication: the current time,
 *		generated ids, other expressions, and the constants of converted columns.
 */
#include "postgres.h"

#include "parser/parse_coerce.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "migrate/translate.h"
#include "migrate/zone.h"
#include "schema/expression.h"
#include "shape/shape.h"
#include "target/columns.h"

#define RANDOM_UUID "gen_random_uuid()"
#define RANDOM_HEX "replace(" RANDOM_UUID "::text, '-', '')"

typedef enum ClockPart
{
	CLOCK_DATE_AND_TIME,
	CLOCK_DATE,
	CLOCK_TIME
} ClockPart;

/* A call of one of MySQL's functions that read the clock, perhaps with an interval added. */
typedef struct Reading
{
	ClockPart part;
	bool in_utc;
	int digits;		   /* fractional digits of a second */
	const char *shift; /* " + INTERVAL '1 day'", or NULL */
} Reading;

/* Truncates a time to `digits` fractional digits, as MySQL does.  Postgres would round it. */
static const char *
cut_time(const char *time, int digits)
{
	if (digits == 0)
		return psprintf("date_trunc('second', %s)", time);
	if (digits >= MAX_TIMESTAMP_PRECISION)
		return time;
	return psprintf("date_bin('0.%0*d seconds', %s, 'epoch')", digits, 1, time);
}

/*
 * Returns SQL for a Reading, or NULL if the column's type cannot hold such a value.  It uses
 * statement_timestamp(), because MySQL takes the time at which the statement began.
 */
static const char *
reading_sql(Migration *plan, const PlannedTable *table, int number, Reading reading)
{
	static const char *const formats[] = {[CLOCK_DATE_AND_TIME] = "YYYY-MM-DD HH24:MI:SS",
										  [CLOCK_DATE] = "YYYY-MM-DD",
										  [CLOCK_TIME] = "HH24:MI:SS"};
	const SchemaColumn *source = &table->definition->columns[number];
	Oid type = table->columns[number].attribute.atttypid;
	int digits = Min(reading.digits, source->scale);
	const char *time;

	/* MySQL's TIME does not wrap at midnight and has no date, so a shifted one would differ. */
	if (reading.part == CLOCK_TIME && reading.shift != NULL)
		return NULL;
	if (type == TIMESTAMPTZOID && reading.part != CLOCK_DATE && !reading.in_utc && !reading.shift)
		return cut_time("statement_timestamp()", digits);
	time = psprintf("(statement_timestamp() AT TIME ZONE %s)",
					reading.in_utc ? "'UTC'" : zone_sql(plan, table));
	time = reading.part == CLOCK_DATE ? psprintf("date_trunc('day', %s)", time) :
										cut_time(time, digits);
	if (reading.shift != NULL)
		time = psprintf("(%s%s)", time, reading.shift);
	if (source->kind == COLUMN_DATE && type != DATEOID)
		time = psprintf("date_trunc('day', %s)", time);

	if (type == TIMESTAMPOID)
		return time;
	if (type == TIMESTAMPTZOID)
		return psprintf("(%s AT TIME ZONE %s)", time, zone_sql(plan, table));
	if (type == DATEOID)
		return psprintf("%s::date", time);
	if (type == TIMEOID || (type == INTERVALOID && !reading.shift))
		return psprintf("%s::time", time);
	if (source->kind == COLUMN_YEAR && TypeCategory(type) == TYPCATEGORY_NUMERIC)
		return psprintf("extract(year FROM %s)", time);
	if (source->charset != NULL && TypeCategory(type) == TYPCATEGORY_STRING &&
		reading.digits == 0 && !reading.shift)
		return psprintf("to_char(%s, '%s')", time, formats[reading.part]);
	return NULL;
}

const char *
plan_now_sql(Migration *plan, const PlannedTable *table, int number)
{
	return reading_sql(plan, table, number, (Reading){.digits = MAX_TIMESTAMP_PRECISION});
}

/* MySQL prints a negative count as -(3), and MariaDB as -3. */
static const char *
read_shift(Parser *parser)
{
	bool backwards = parser_at(parser, "-");
	bool parenthesized;
	const char *count;

	if (!parser_accept(parser, "+ INTERVAL|- INTERVAL"))
		return NULL;
	backwards ^= parser_accept(parser, "-");
	parenthesized = parser_accept(parser, "(");
	count = parser_take(parser).text.data;
	if (parenthesized)
		parser_expect(parser, ")");
	if (!parser_at(parser, "SECOND|MINUTE|HOUR|DAY|WEEK|MONTH|YEAR") || count[0] == '\0' ||
		count[strspn(count, "0123456789")] != '\0')
	{
		parser_unexpected(parser);
		return NULL;
	}
	return psprintf(" %c INTERVAL '%s %s'", backwards ? '-' : '+', count,
					parser_take(parser).text.data);
}

/* Parses `text` into *reading.  Returns false unless the whole text is such a Reading. */
static bool
read_clock(const char *text, const SchemaColumn *column, Reading *reading)
{
	Parser *parser = parser_create(text, strlen(text), &canonical_context);
	bool takes_year = column->kind == COLUMN_YEAR && parser_accept(parser, "YEAR (");
	bool takes_date = parser_accept(parser, "CAST (");

	*reading = (Reading){.in_utc = parser_at(parser, "UTC_TIMESTAMP|UTC_DATE|UTC_TIME")};
	if (parser_accept(parser, "CURDATE|UTC_DATE"))
		reading->part = CLOCK_DATE;
	else if (parser_accept(parser, "CURTIME|UTC_TIME"))
		reading->part = CLOCK_TIME;
	else
		parser_expect(parser, "NOW|CURRENT_TIMESTAMP|LOCALTIMESTAMP|SYSDATE|UTC_TIMESTAMP");
	parser_expect(parser, "(");
	if (!parser_at(parser, ")"))
		reading->digits = (int) parser_integer(parser);
	parser_expect(parser, ")");
	if (takes_date)
	{
		parser_expect(parser, "AS DATE )");
		reading->part = CLOCK_DATE;
	}
	reading->shift = read_shift(parser);
	if (takes_year)
		parser_expect(parser, ")");
	return parser_at_end(parser) && parser->problem == NULL;
}

/*
 * Translates the common defaults that make a new value for each row, or returns NULL.  The UUIDs
 * that Postgres makes are random, whereas MySQL's UUID() is based on the time.
 */
static const char *
generator_sql(const char *text, Oid type)
{
	static const struct
	{
		const char *texts[6]; /* as expression_text() gives them */
		const char *for_text;
		const char *for_bytes;
		const char *for_uuid;
		const char *for_number;
	} generators[] = {
		{{"ucase(uuid())", "upper(uuid())"}, "upper(" RANDOM_UUID "::text)", NULL, RANDOM_UUID},
		{{"uuid()", "uuid_v4()", "lcase(uuid())", "lower(uuid())"},
		 RANDOM_UUID,
		 "convert_to(" RANDOM_UUID "::text, 'UTF8')",
		 RANDOM_UUID},
		{{"sys_guid()", "replace(uuid(),'-','')"},
		 RANDOM_HEX,
		 "convert_to(" RANDOM_HEX ", 'UTF8')",
		 RANDOM_UUID},
		{{"uuid_to_bin(uuid())", "uuid_to_bin(uuid(),1)", "uuid_to_bin(uuid(),true)",
		  "unhex(sys_guid())", "unhex(replace(uuid(),'-',''))"},
		 NULL,
		 "uuid_send(" RANDOM_UUID ")",
		 RANDOM_UUID},
		{{"rand()"}, .for_number = "random()"},
		{{"unix_timestamp()", "unix_timestamp(now())", "unix_timestamp(current_timestamp())"},
		 .for_number = "floor(extract(epoch FROM statement_timestamp()))"},
	};

	for (size_t i = 0; i < lengthof(generators); i++)
		for (const char *const *known = generators[i].texts; *known != NULL; known++)
		{
			if (strcmp(*known, text) != 0)
				continue;
			if (type == BYTEAOID || type == UUIDOID)
				return type == BYTEAOID ? generators[i].for_bytes : generators[i].for_uuid;
			if (TypeCategory(type) == TYPCATEGORY_STRING)
				return generators[i].for_text;
			return TypeCategory(type) == TYPCATEGORY_NUMERIC ? generators[i].for_number : NULL;
		}
	return NULL;
}

typedef struct Conversion
{
	const PlannedTable *table;
	int column;
	Bytes constant;
	const char *sql;
} Conversion;

static void
convert_constant(void *arg)
{
	Conversion *conversion = arg;
	const SchemaTable *definition = conversion->table->definition;
	int column = conversion->column;
	Shape *shape = shape_create(conversion->table->record, definition, 0);
	Row *source = row_create_empty(definition->column_count);
	AlteredValue altered = {0};
	Row *row;

	source->values[column] =
		value_from_constant(&shape->source->codec.columns[column], conversion->constant, &altered);
	source->nulls[column] = source->absent[column] = false;
	row = shape_columns(shape, source, NULL);
	for (int i = 0; i < shape->data_count; i++)
	{
		if (shape->recipes[i].source_column == column && row_has(row, i) && !row->nulls[i])
			conversion->sql =
				quote_literal_cstr(mapping_value_text(shape->target, i, row->values[i]));
	}
}

/*
 * Converts a constant in the same way as the column's values.  Returns NULL if the new type has no
 * such value.
 */
static const char *
constant_sql(const PlannedTable *table, int number, Bytes constant)
{
	Conversion conversion = {table, number, constant, "NULL"};

	if (!table->columns[number].converted && table->definition->columns[number].kind != COLUMN_JSON)
		return target_constant_sql(table->mapping, number, constant);
	return sql_attempt(convert_constant, &conversion) == NULL ? conversion.sql : NULL;
}

/*
 * Translates a default that is an expression, or returns NULL.  The expression is read from SHOW
 * CREATE TABLE, which has only one spelling for each function.
 */
static const char *
expression_sql(Migration *plan, const PlannedTable *table, int number, const ShownPart *shown)
{
	const PlannedColumn *column = &table->columns[number];
	Parser *parser;
	const char *text;
	const char *sql;
	Expression expression;
	Token literal;
	Reading reading;

	if (shown->text == NULL)
		return NULL;
	parser = parser_create(shown->text, strlen(shown->text), &canonical_context);
	while (!parser_at_end(parser) && !parser_accept(parser, "DEFAULT"))
		parser_skip(parser);
	expression = expression_parse(parser);
	text = expression_text(parser, expression);
	if (parser->problem != NULL)
		return NULL;

	/* MySQL takes a constant for JSON only as an expression. */
	literal = parser_take(parser_create(text, strlen(text), &canonical_context));
	if (table->definition->columns[number].kind == COLUMN_JSON && expression.count <= 2 &&
		literal.kind == TOKEN_STRING && bytes_are_ascii(literal.text))
		return constant_sql(table, number, literal.text);
	if (read_clock(text, &table->definition->columns[number], &reading))
		return reading_sql(plan, table, number, reading);
	sql = generator_sql(text, column->attribute.atttypid);
	return sql != NULL || !column->exact ? sql : translate_default(table, number, text);
}

void
plan_default(Migration *plan, PlannedTable *table, int number, const ShownPart *shown)
{
	const SchemaColumn *source = &table->definition->columns[number];
	const PlannedColumn *column = &table->columns[number];
	const char *sql = NULL;
	Bytes label;

	if (column->attribute.atthasdef || column->has_sequence)
		return;
	if (source->default_kind == DEFAULT_NOW)
		sql = plan_now_sql(plan, table, number);
	else if (source->default_kind == DEFAULT_EXPRESSION)
		sql = expression_sql(plan, table, number, shown);
	else if (source->default_kind == DEFAULT_CONSTANT)
		sql = column->converted ? constant_sql(table, number, source->default_value) : NULL;
	else if (source->kind == COLUMN_ENUM && source->not_null)
	{
		/* This is the one implicit default that MySQL applies in strict mode too. */
		if (schema_implicit_default(source, &label))
			sql = constant_sql(table, number, label);
	}
	else if (!source->auto_increment)
		return;

	if (sql != NULL)
		plan_add_step(plan, table->owner,
					  psprintf("ALTER TABLE %s ALTER COLUMN %s SET DEFAULT %s", table->name,
							   column->name, sql));
	else
		finding_add(plan, table, SEVERITY_CHANGES, "default", shown,
					psprintf("The column has no default.  Give it one with ALTER TABLE %s ALTER "
							 "COLUMN %s SET DEFAULT ...",
							 table->name, column->name));
}
