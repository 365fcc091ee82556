/*
 * literals.c
 *		The labels and defaults that SHOW CREATE TABLE does not print as they are.
 *
 * SHOW CREATE TABLE prints '?' for any character outside utf8mb3, and only six digits of a FLOAT.
 * But the stream needs the true labels and defaults, because the log has only the number of a
 * label, and a minimal row image omits defaults.
 *
 * An outer join on false yields a row that has a column's type and default, even if the table is
 * empty.  MariaDB keeps that type through a recursive query, so such a query can turn any number
 * into its label.  MySQL loses the type.  On MySQL we can therefore learn only the labels that some
 * row has, and the rest are marked as uncertain.
 *
 * Looking for such a row may scan the whole table, and every short read checks its table's
 * definition.  So a check keeps the labels that we know already, if they print as the server's do.
 * It thereby misses a change of one four-byte character to another, but types/label.c does not rely
 * on such labels when it reads a table.
 */
#include "postgres.h"

#include "common/shortest_dec.h"
#include "utils/builtins.h"

#include "base/charset.h"
#include "schema/lexer.h"
#include "source/literals.h"

/* One column that is being asked about. */
typedef struct Inquiry
{
	Upstream *upstream;
	SchemaColumn *column;
	const SchemaColumn *known; /* the column as we know it already, or NULL */
	const char *name;		   /* these two are quoted */
	const char *table;
	const char *typed_row; /* what follows FROM in a query for one row of NULLs */
} Inquiry;

static bool
holds_bytes(const SchemaColumn *column)
{
	return column->charset == NULL || strcmp(column->charset, "binary") == 0;
}

static bool
may_be_garbled(const SchemaColumn *column, Bytes printed)
{
	return memchr(printed.data, '?', printed.length) != NULL &&
		   (holds_bytes(column) || charset_max_char_size(charset_find(column->charset)) == 4);
}

/* In hexadecimal, so that the session's character set for results does not matter. */
static char *
select_text(const Inquiry *inquiry, const char *expression)
{
	return psprintf("HEX(CONVERT(%s USING %s))", expression,
					holds_bytes(inquiry->column) ? "binary" : "utf8mb4");
}

static Bytes
decode_text(const char *digits)
{
	char *text = palloc0(strlen(digits) / 2 + 1);

	return (Bytes){text, (int) hex_decode(digits, strlen(digits), text)};
}

/*
 * Returns NULL if the server refuses the query.  A lock that is in the way is no answer, though,
 * and we must not settle for the printed literal because of it.
 */
static QueryResult *
try_query(const Inquiry *inquiry, const char *sql)
{
	Connection *connection = inquiry->upstream->connection;
	QueryResult *result = connection_try_query(connection, sql);

	if (result == NULL && connection_error_number(connection) == MYSQL_ERROR_LOCK_TIMEOUT)
		connection_raise(connection);
	return result;
}

/*
 * Returns the query's first row.  Returns NULL if there is none, if its first value is NULL, or if
 * the server refuses the query.
 */
static char **
ask(const Inquiry *inquiry, const char *sql)
{
	QueryResult *result = try_query(inquiry, sql);

	if (result == NULL || result->row_count == 0 || result->rows[0].values[0] == NULL)
		return NULL;
	return result->rows[0].values;
}

static uint64
label_number(const SchemaColumn *column, int label)
{
	return column->kind == COLUMN_SET ? UINT64CONST(1) << label : (uint64) label + 1;
}

static void
ask_for_label(const Inquiry *inquiry, int label)
{
	char **row =
		ask(inquiry, psprintf("WITH RECURSIVE labels (step, label) AS (SELECT 0, t.%s FROM %s"
							  " UNION ALL SELECT 1, " UINT64_FORMAT " FROM labels WHERE step = 0)"
							  " SELECT %s FROM labels WHERE step = 1",
							  inquiry->name, inquiry->typed_row,
							  label_number(inquiry->column, label), select_text(inquiry, "label")));

	if (row != NULL)
		inquiry->column->labels[label] = decode_text(row[0]);
}

/* A condition for the rows that have an uncertain label, or NULL if none is. */
static char *
uncertain_condition(const Inquiry *inquiry)
{
	const SchemaColumn *column = inquiry->column;
	StringInfoData numbers;

	initStringInfo(&numbers);
	for (int i = 0; i < column->label_count; i++)
		if (schema_label_is_uncertain(column->labels[i]))
			appendStringInfo(&numbers, "%s" UINT64_FORMAT,
							 numbers.len == 0			? "" :
							 column->kind == COLUMN_SET ? " | " :
														  ", ",
							 label_number(column, i));
	if (numbers.len == 0)
		return NULL;
	return psprintf("CAST(%s AS UNSIGNED) %s (%s)", inquiry->name,
					column->kind == COLUMN_SET ? "&" : "IN", numbers.data);
}

/* Takes the labels from a value and its number.  Returns whether any became certain. */
static bool
learn_from_value(SchemaColumn *column, Bytes text, uint64 number)
{
	bool is_set = column->kind == COLUMN_SET;
	bool learnt = false;
	int start = 0;

	for (int i = 0; i < column->label_count && start <= text.length; i++)
	{
		int end = start;

		/* MySQL prints nothing for an empty member that comes first. */
		if (is_set ? (number >> i & 1) == 0 || (start == 0 && column->labels[i].length == 0) :
					 number != label_number(column, i))
			continue;
		while (end < text.length && !(is_set && text.data[end] == ','))
			end++;
		if (schema_label_is_uncertain(column->labels[i]))
		{
			column->labels[i] = (Bytes){
				memcpy(palloc0(end - start + 1), text.data + start, end - start), end - start};
			learnt |= !schema_label_is_uncertain(column->labels[i]);
		}
		start = end + 1;
	}
	return learnt;
}

/* Only the last of these queries can read the whole table. */
static void
learn_from_rows(const Inquiry *inquiry)
{
	const char *condition;

	while ((condition = uncertain_condition(inquiry)) != NULL)
	{
		char **row =
			ask(inquiry, psprintf("SELECT %s, CAST(%s AS UNSIGNED) FROM %s WHERE %s LIMIT 1",
								  select_text(inquiry, inquiry->name), inquiry->name,
								  inquiry->table, condition));

		if (row == NULL || row[1] == NULL ||
			!learn_from_value(inquiry->column, decode_text(row[0]), strtou64(row[1], NULL, 10)))
			return;
	}
}

/* Returns the uncertain label that we would get from SHOW CREATE TABLE for this true one. */
static Bytes
as_uncertain(Bytes label)
{
	StringInfoData printed;

	initStringInfo(&printed);
	for (int i = 0; i < label.length; i++)
	{
		bool is_lost = (uint8) label.data[i] >= UTF8_FIRST_OF_FOUR;

		appendStringInfoChar(&printed, is_lost ? '?' : label.data[i]);
		i += is_lost ? 3 : 0;
	}
	return schema_label_make_uncertain((Bytes){printed.data, printed.len});
}

/* Takes the uncertain labels from the known column.  Returns false if that has other labels. */
static bool
recall_labels(SchemaColumn *column, const SchemaColumn *known)
{
	if (known == NULL || known->label_count != column->label_count)
		return false;
	for (int i = 0; i < column->label_count; i++)
	{
		if (!schema_label_is_uncertain(column->labels[i]))
			continue;
		if (!bytes_equal(as_uncertain(known->labels[i]), column->labels[i]))
			return false;
		column->labels[i] = known->labels[i];
	}
	return true;
}

static void
correct_labels(const Inquiry *inquiry)
{
	SchemaColumn *column = inquiry->column;

	for (int i = 0; i < column->label_count; i++)
	{
		if (!may_be_garbled(column, column->labels[i]))
			continue;
		column->labels[i] = schema_label_make_uncertain(column->labels[i]);
		if (flavor_has(inquiry->upstream->server->flavor, TRAIT_RECURSION_KEEPS_ENUMS))
			ask_for_label(inquiry, i);
	}
	if (!recall_labels(column, inquiry->known))
		learn_from_rows(inquiry);
}

static bool
default_is_in_doubt(const SchemaColumn *column)
{
	/* A literal whose true bytes were printed matches none of the labels as they were printed. */
	if (column->default_kind == DEFAULT_EXPRESSION)
		return column->label_count > 0 && (column->default_value.data[0] == '\'' ||
										   strncmp(column->default_value.data, "x'", 2) == 0);
	if (column->default_kind != DEFAULT_CONSTANT)
		return false;
	if (column->kind == COLUMN_FLOAT)
		return strcmp(column->default_value.data, "0") != 0;
	return may_be_garbled(column, column->default_value);
}

/*
 * The LIMIT makes the server materialize the row.  Otherwise a NOT NULL column's default would come
 * out as NULL.
 */
static void
correct_default(const Inquiry *inquiry)
{
	SchemaColumn *column = inquiry->column;
	bool is_float = column->kind == COLUMN_FLOAT;
	char *value = psprintf("DEFAULT(%s)", inquiry->name);
	char **row;

	/*
	 * A default that is an expression is printed as it was written, and must stay so.  MySQL tells
	 * us that by refusing DEFAULT(), but only in a query on the table itself.
	 */
	if (try_query(inquiry, psprintf("SELECT %s FROM %s LIMIT 0", value, inquiry->table)) == NULL)
		return;
	row =
		ask(inquiry, psprintf("SELECT %s FROM (SELECT t.%s FROM %s LIMIT 1) stored_row",
							  is_float ? psprintf("%s * 1e0", value) : select_text(inquiry, value),
							  inquiry->name, inquiry->typed_row));
	if (row == NULL)
		return;
	column->default_kind = DEFAULT_CONSTANT;
	if (is_float)
	{
		value = float_to_shortest_decimal((float) strtod(row[0], NULL));
		column->default_value = (Bytes){value, (int) strlen(value)};
	}
	else
		column->default_value = decode_text(row[0]);
}

void
literals_correct(Upstream *upstream, SchemaTable *table, const SchemaTable *known)
{
	Inquiry inquiry = {.upstream = upstream,
					   .table = quote_mysql_table(table->database, table->name)};

	inquiry.typed_row = psprintf("(SELECT 1) one LEFT JOIN %s t ON FALSE", inquiry.table);
	for (int i = 0; i < table->column_count; i++)
	{
		inquiry.column = &table->columns[i];
		inquiry.known = known != NULL && i < known->column_count ? &known->columns[i] : NULL;
		inquiry.name = quote_mysql_name(inquiry.column->name);
		if (inquiry.column->label_count > 0)
			correct_labels(&inquiry);
		if (default_is_in_doubt(inquiry.column))
			correct_default(&inquiry);
	}
}
