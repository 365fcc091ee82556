/*
 * partitioning.c
 *		Reads, prints and copies partitions.
 *
 * The statement's parser only collects partition clauses as normalised text (see expression.c).
 * This file reads that text with a separate Parser, so that a clause which we do not understand
 * leaves only the partitioning unknown, and not the whole definition.
 */
#include "postgres.h"

#include "datatype/timestamp.h"

#include "base/quote.h"
#include "schema/apply.h"

/* TO_DAYS('1970-01-01') */
#define DAYS_BEFORE_1970 719528

/* The most digits that a BIGINT UNSIGNED has. */
#define MAX_DIGITS 20

/* A date and time, with the values that YEAR(), TO_DAYS() and TO_SECONDS() return for it. */
typedef struct Instant
{
	const char *text;
	int year;
	int64 days;
	int64 seconds;
} Instant;

static int
field_at(const char *datetime, int offset)
{
	return (int) strtol(datetime + offset, NULL, 10);
}

/* A TIMESTAMP is read in the session's zone, and given in UTC. */
static bool
read_instant(const StatementContext *context, ColumnKind kind, const char *text, Instant *instant)
{
	static const int days_before[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365};
	const SchemaColumn column = {.kind = kind};
	const char *datetime =
		strchr(text, '.') ? NULL : default_temporal(context, &column, text, false);
	int year;
	int month;
	int day;
	int clock;
	bool leap;

	if (datetime == NULL || strlen(datetime) != strlen("YYYY-MM-DD hh:mm:ss"))
		return false;
	year = field_at(datetime, 0);
	month = field_at(datetime, 5);
	day = field_at(datetime, 8);
	leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
	if (year < 1 || month < 1 || month > MONTHS_PER_YEAR || day < 1 ||
		day > days_before[month] - days_before[month - 1] + (leap && month == 2) ||
		field_at(datetime, 11) >= HOURS_PER_DAY || field_at(datetime, 14) >= MINS_PER_HOUR ||
		field_at(datetime, 17) >= SECS_PER_MINUTE)
		return false;
	clock = field_at(datetime, 11) * SECS_PER_HOUR + field_at(datetime, 14) * SECS_PER_MINUTE +
			field_at(datetime, 17);

	instant->text = datetime;
	instant->year = year;
	instant->days = 365 * year + (year - 1) / 4 - (year - 1) / 100 + (year - 1) / 400 +
					days_before[month - 1] + (leap && month > 2) + day;
	instant->seconds = instant->days * SECS_PER_DAY + clock;
	return true;
}

const char *
bound_as_datetime(const Bound *bound)
{
	Instant instant;

	return bound->kind == BOUND_TEXT &&
				   read_instant(&canonical_context, COLUMN_DATETIME, bound->text, &instant) ?
			   instant.text :
			   NULL;
}

static Bound
number_bound(int64 number)
{
	return (Bound){BOUND_NUMBER, psprintf(INT64_FORMAT, number)};
}

/*
 * Evaluates a bound such as TO_DAYS('2020-01-01').  The server evaluates a bound once, when it
 * creates the partition, and keeps only the result, so we must do the same.
 */
static Bound
call_function(const StatementContext *context, Token function, const char *argument)
{
	bool zoned = token_is(function, "UNIX_TIMESTAMP");
	Instant instant;
	int64 since_1970;

	if (!read_instant(context, zoned ? COLUMN_TIMESTAMP : COLUMN_DATETIME, argument, &instant))
		return (Bound){BOUND_UNKNOWN};
	if (token_is(function, "TO_DAYS"))
		return number_bound(instant.days);
	if (token_is(function, "TO_SECONDS"))
		return number_bound(instant.seconds);
	if (token_is(function, "YEAR"))
		return number_bound(instant.year);

	/* The servers differ in what they make of a time beyond the range of TIMESTAMP. */
	since_1970 = instant.seconds - (int64) DAYS_BEFORE_1970 * SECS_PER_DAY;
	if (zoned && since_1970 > SECS_PER_DAY && since_1970 < PG_INT32_MAX - SECS_PER_DAY)
		return number_bound(since_1970);
	return (Bound){BOUND_UNKNOWN};
}

/*
 * Returns true for a string of printable ASCII without '?' or a backslash.  We do not trust other
 * strings as bounds, because a character set conversion may have changed them, or the server may
 * have printed '?' in place of a character.
 */
static bool
is_plain_text(Token token)
{
	for (int i = 0; i < token.text.length; i++)
		if (token.text.data[i] < ' ' || token.text.data[i] > '~' ||
			strchr("?\\", token.text.data[i]))
			return false;
	return token.kind == TOKEN_STRING;
}

static bool
is_integer(Token token)
{
	return token.kind == TOKEN_NUMBER && token.text.length <= MAX_DIGITS &&
		   strspn(token.text.data, "0123456789") == token.text.length;
}

static Bound
read_bound(Parser *parser, const StatementContext *context)
{
	Expression value = {0};
	const Token *tokens;

	do
		expression_take(parser, &value);
	while (!parser->problem && !parser_at(parser, ",|)"));
	tokens = value.tokens;

	if (value.count == 1 && token_is(tokens[0], "NULL"))
		return (Bound){BOUND_NULL};
	if (value.count == 1 && token_is(tokens[0], "MAXVALUE"))
		return (Bound){BOUND_MAXVALUE};
	if (value.count == 1 && is_plain_text(tokens[0]))
		return (Bound){BOUND_TEXT, tokens[0].text.data};
	if (value.count == 1 && is_integer(tokens[0]))
		return (Bound){BOUND_NUMBER, tokens[0].text.data};
	if (value.count == 2 && token_is(tokens[0], "-") && is_integer(tokens[1]))
		return (Bound){BOUND_NUMBER, psprintf("-%s", tokens[1].text.data)};
	if (value.count == 4 && token_is(tokens[1], "(") && is_plain_text(tokens[2]))
		return call_function(context, tokens[0], tokens[2].text.data);
	return (Bound){BOUND_UNKNOWN};
}

static void
add_bound(Partition *partition, Bound bound)
{
	*APPEND(partition->bounds, partition->bound_count) = bound;
}

/*
 * Reads a partition's values into one flat list.  The parentheses around each tuple are optional,
 * because a stored definition is written without them.
 */
static void
read_bounds(Parser *parser, const StatementContext *context, int tuple_size, Partition *partition)
{
	parser_expect(parser, "(");
	do
	{
		bool is_tuple = tuple_size > 1 && parser_accept(parser, "(");

		do
			add_bound(partition, read_bound(parser, context));
		while (is_tuple && parser_accept(parser, ","));
		if (is_tuple)
			parser_expect(parser, ")");
	} while (parser_accept(parser, ","));
	parser_expect(parser, ")");
}

static Partition
read_partition(Parser *parser, const StatementContext *context, const Partitioning *partitioning)
{
	int tuple_size = partitioning->tuple_size;
	Partition partition = {0};

	parser_accept(parser, "PARTITION");
	partition.name = parser_name(parser);
	if (parser_accept(parser, "DEFAULT|VALUES IN ( DEFAULT )"))
	{
		for (int i = 0; i < tuple_size; i++)
			add_bound(&partition, (Bound){BOUND_UNKNOWN});
	}
	else if (parser_accept(parser, "VALUES LESS THAN MAXVALUE"))
		add_bound(&partition, (Bound){BOUND_MAXVALUE});
	else
	{
		parser_expect(parser, partitioning->by_list ? "VALUES IN" : "VALUES LESS THAN");
		read_bounds(parser, context, tuple_size, &partition);
	}
	if (partitioning->by_list ? partition.bound_count % tuple_size != 0 :
								partition.bound_count != tuple_size)
		parser_fail(parser, "a partition has the wrong number of values");

	/* Options and subpartitions. */
	while (!parser_at_end(parser) && !parser_at(parser, ",|)"))
		parser_skip(parser);
	return partition;
}

static bool
read_partitions(Parser *parser, const StatementContext *context, Partitioning *partitioning)
{
	partitioning->partition_count = 0;
	parser_expect(parser, "(");
	do
	{
		Partition partition = read_partition(parser, context, partitioning);

		*APPEND(partitioning->partitions, partitioning->partition_count) = partition;
	} while (partitioning->partition_count < MAX_ELEMENTS && parser_accept(parser, ","));
	parser_expect(parser, ")");
	return parser_at_end(parser) && !parser->problem;
}

static Parser *
clause_parser(const Changes *changes)
{
	const char *text = changes->partitions.text;
	Parser *parser = parser_create(text, strlen(text), &canonical_context);

	parser->stored = changes->stored;
	return parser;
}

Partitioning *
partitioning_read(const Changes *changes)
{
	Parser *parser = clause_parser(changes);
	Partitioning *partitioning = palloc0(sizeof(Partitioning));

	partitioning->by_list = parser_at(parser, "LIST");
	parser_expect(parser, "RANGE|LIST");
	partitioning->by_columns = parser_accept(parser, "COLUMNS|FIELDS");
	partitioning->expression = expression_parse_text(parser);
	partitioning->tuple_size = 1;
	for (const char *c = partitioning->expression; partitioning->by_columns && *c; c++)
		partitioning->tuple_size += *c == ',';
	if (partitioning->tuple_size > MAX_KEY_PARTS)
		return NULL;

	if (parser_accept(parser, "PARTITIONS"))
		parser_take(parser);
	if (parser_accept(parser, "SUBPARTITION BY"))
	{
		while (!parser->problem && !parser_at(parser, "("))
			parser_take(parser);
		parser_skip(parser);
		if (parser_accept(parser, "SUBPARTITIONS"))
			parser_take(parser);
	}
	return read_partitions(parser, changes->context, partitioning) ? partitioning : NULL;
}

Partitioning *
partitioning_read_additions(const Changes *changes, const Partitioning *old)
{
	Partitioning *added = memcpy(palloc(sizeof(Partitioning)), old, sizeof(Partitioning));

	return read_partitions(clause_parser(changes), changes->context, added) ? added : NULL;
}

static void
render_bound(StringInfo out, const Bound *bound)
{
	static const char *const words[] = {
		[BOUND_UNKNOWN] = "UNKNOWN", [BOUND_NULL] = "NULL", [BOUND_MAXVALUE] = "MAXVALUE"};

	if (bound->kind == BOUND_TEXT)
		append_quoted_string(out, bound->text, strlen(bound->text));
	else
		appendStringInfoString(out, bound->kind == BOUND_NUMBER ? bound->text : words[bound->kind]);
}

void
partitioning_render(StringInfo out, const Partitioning *partitioning)
{
	if (partitioning == NULL)
		return;
	appendStringInfo(out, " PARTITION BY %s%s (", partitioning->by_list ? "LIST" : "RANGE",
					 partitioning->by_columns ? " COLUMNS" : "");
	append_quoted_string(out, partitioning->expression, strlen(partitioning->expression));
	appendStringInfoString(out, ") (");
	for (int i = 0; i < partitioning->partition_count; i++)
	{
		const Partition *partition = &partitioning->partitions[i];

		appendStringInfo(out, "%s\n  PARTITION ", i > 0 ? "," : "");
		append_quoted_name(out, partition->name);
		appendStringInfoString(out, partitioning->by_list ? " VALUES IN (" : " VALUES LESS THAN (");
		for (int j = 0; j < partition->bound_count; j++)
		{
			appendStringInfoString(out, j > 0 ? ", " : "");
			render_bound(out, &partition->bounds[j]);
		}
		appendStringInfoChar(out, ')');
	}
	appendStringInfoString(out, "\n)");
}

bool
partitionings_equal(const Partitioning *a, const Partitioning *b)
{
	StringInfoData one;
	StringInfoData other;

	initStringInfo(&one);
	initStringInfo(&other);
	partitioning_render(&one, a);
	partitioning_render(&other, b);
	return strcmp(one.data, other.data) == 0;
}

Partitioning *
partitioning_copy(const Partitioning *partitioning)
{
	Partitioning *copy;

	if (partitioning == NULL)
		return NULL;
	copy = memcpy(palloc(sizeof(Partitioning)), partitioning, sizeof(Partitioning));
	copy->expression = pstrdup(partitioning->expression);
	copy->partitions = palloc0(copy->partition_count * sizeof(Partition));
	for (int i = 0; i < copy->partition_count; i++)
	{
		const Partition *partition = &partitioning->partitions[i];

		copy->partitions[i].name = pstrdup(partition->name);
		for (const Bound *bound = partition->bounds;
			 bound < partition->bounds + partition->bound_count; bound++)
			add_bound(&copy->partitions[i],
					  (Bound){bound->kind, bound->text ? pstrdup(bound->text) : NULL});
	}
	return copy;
}
