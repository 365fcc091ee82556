/*
 * recompute.c
 *		Having MariaDB compute a table's generated columns from the values in row images.
 *
 * Reading the row from its table would not do, since it may have changed or gone since the event.
 * So the images go back to the server in an anonymous block, which needs no privilege and writes
 * nothing.  The block has a variable with the name and type of each column.  An expression then
 * means what it means in the table, and its result is rounded and cut as the column would have it:
 *
 *		DECLARE `qty` int; DECLARE `total` decimal(9,2); ...
 *		DECLARE images CURSOR FOR VALUES (1, 7, 3), (3, 8, 5); ...
 *		LOOP
 *			FETCH images INTO <the image's number>, `id`, `qty`;
 *			SET `total` = `qty`*1.255;
 *			<check>
 *			SELECT <the image's number>, <the column's number>, `total`;
 *		END LOOP
 *
 * The check looks for the row in the table.  If the row is there with the same inputs, then the
 * result must equal the table's value.  If not, the result stands unless it may depend on something
 * that we do not know, such as the writer's time zone.  A result that fails is not returned.
 */
#include "postgres.h"

#include "schema/expression.h"
#include "source/recompute.h"
#include "types/literal.h"

/* The block's own variables.  A column with such a name makes the server refuse the block. */
#define IMAGE_NUMBER "`mysql_cdc image`"
#define AGREES "`mysql_cdc agrees`"
#define ZERO_FILLED "`mysql_cdc zerofill`"

/*
 * A statement longer than max_allowed_packet breaks the connection.  Any server accepts this size.
 */
#define SHORT_STATEMENT_BYTES 16000

typedef struct Block
{
	const Recomputation *job;
	const SchemaTable *table;
	bool *sent;				/* the ordinary columns whose values go to the server */
	const SchemaIndex *key; /* the check finds a row by it; NULL if there is none */
	LiteralCodec **codecs;	/* made as they are needed */
	StringInfoData sql;
} Block;

static bool
is_returned(const Block *block, int column)
{
	return block->job->computed[column] &&
		   (block->job->wanted == NULL || block->job->wanted[column]);
}

/* Chooses the index by which the check finds a row, since it must never scan a whole table. */
static void
choose_key(Block *block)
{
	const SchemaIndex *key = schema_row_key(block->table);

	if (key == NULL || key->long_hash)
		return;
	for (int i = 0; i < key->part_count; i++)
	{
		int column = key->parts[i].column;

		if (block->job->computed[column])
			continue;
		if (!image_has_column(block->job->logged, column))
			return;
		block->sent[column] = true;
	}
	block->key = key;
}

/* Returns whether any column that is wanted can be computed. */
static bool
choose_columns(Block *block)
{
	int count = block->table->column_count;
	bool any = false;

	block->sent = palloc0(count);
	block->codecs = palloc0(count * sizeof(LiteralCodec *));
	for (int i = 0; i < count; i++)
	{
		const bool *inputs = block->job->generated_from[i];

		for (int j = 0; block->job->computed[i] && j < count; j++)
			block->sent[j] |= inputs[j];
		any |= is_returned(block, i);
	}
	choose_key(block);
	return any;
}

static char *
variable_type(const SchemaColumn *column)
{
	if (column->collation == NULL)
		return schema_column_type(column);
	return psprintf("%s CHARACTER SET %s COLLATE %s",
					column->kind == COLUMN_JSON_TEXT ? "longtext" : schema_column_type(column),
					quote_mysql_name(column->charset), quote_mysql_name(column->collation));
}

static void
declare_columns(Block *block)
{
	for (int i = 0; i < block->table->column_count; i++)
	{
		const SchemaColumn *column = &block->table->columns[i];

		if (block->sent[i] || block->job->computed[i])
			appendStringInfo(&block->sql, " DECLARE %s %s;", quote_mysql_name(column->name),
							 variable_type(column));
	}
}

static bool
holds_string(const SchemaColumn *column)
{
	return (column->kind >= COLUMN_CHAR && column->kind <= COLUMN_BLOB) ||
		   column->kind == COLUMN_JSON_TEXT || column->kind == COLUMN_GEOMETRY;
}

static void
append_datum(Block *block, int number, Datum datum)
{
	const ValueCodec *codec = &block->job->mapping->codec.columns[number];

	if (block->codecs[number] == NULL)
		block->codecs[number] = literal_codec_create(codec->column, codec->type);
	literal_append(&block->sql, block->codecs[number], datum);
}

/*
 * These two append a value as a literal, or return false if it cannot be sent exactly.  Logged
 * strings and labels go as MySQL stores them, since their form in Postgres may have lost something.
 */
static bool
append_logged(Block *block, int number, const LogValue *value)
{
	const SchemaColumn *column = &block->table->columns[number];
	AlteredValue altered = {0};
	Datum datum;

	if (value->state == VALUE_NULL)
		appendStringInfoString(&block->sql, "NULL");
	else if (column->kind == COLUMN_ENUM || column->kind == COLUMN_SET)
	{
		Cursor bytes = cursor_make(value->data, value->length);

		appendStringInfo(&block->sql, UINT64_FORMAT, cursor_le(&bytes, (int) value->length));
	}
	else if (holds_string(column) && !column->compressed)
		append_hex_string(&block->sql, (const char *) value->data, value->length);
	else
	{
		datum = value_from_log(&block->job->mapping->codec.columns[number],
							   &block->job->map->columns[number], value, &altered);
		if (altered.reason != NULL || column->kind == COLUMN_JSON_TEXT)
			return false;
		append_datum(block, number, datum);
	}
	return true;
}

static bool
append_stored(Block *block, int number, const Row *stored)
{
	if (stored == NULL || !row_has(stored, number))
		return false;
	if (stored->nulls[number])
		appendStringInfoString(&block->sql, "NULL");
	else if (value_may_be_altered(&block->job->mapping->codec.columns[number],
								  stored->values[number]))
		return false;
	else
		append_datum(block, number, stored->values[number]);
	return true;
}

/* Returns whether any image could be sent. */
static bool
declare_images(Block *block, List *images)
{
	StringInfo sql = &block->sql;
	bool any = false;
	ListCell *cell;

	appendStringInfoString(sql, " DECLARE images CURSOR FOR VALUES ");
	foreach(cell, images)
	{
		const RecomputeInput *image = lfirst(cell);
		int start = sql->len;
		bool exact = image != NULL;

		appendStringInfo(sql, "%s(%d", any ? "," : "", foreach_current_index(cell));
		for (int i = 0; exact && i < block->table->column_count; i++)
		{
			if (!block->sent[i])
				continue;
			appendStringInfoChar(sql, ',');
			exact = image->logged[i].state == VALUE_ABSENT ?
						append_stored(block, i, image->stored) :
						append_logged(block, i, &image->logged[i]);
		}
		appendStringInfoChar(sql, ')');
		if (!exact)
			sql->data[sql->len = start] = '\0';
		any |= exact;
	}
	appendStringInfoChar(sql, ';');
	return any;
}

/* ZEROFILL changes how a number reads as text, and our definitions keep only UNSIGNED. */
static void
find_zero_filled(Block *block)
{
	StringInfoData names;

	initStringInfo(&names);
	for (int i = 0; i < block->table->column_count; i++)
		if ((block->sent[i] || block->job->computed[i]) && block->table->columns[i].is_unsigned)
			appendStringInfo(&names, ",%s", quote_mysql_string(block->table->columns[i].name));
	if (names.len > 0)
		appendStringInfo(&block->sql,
						 " SELECT COUNT(*) INTO " ZERO_FILLED " FROM information_schema.columns c"
						 " WHERE c.table_schema = %s AND c.table_name = %s"
						 " AND c.column_name IN (%s) AND c.column_type LIKE '%%zerofill';",
						 quote_mysql_string(block->table->database),
						 quote_mysql_string(block->table->name), names.data + 1);
}

static bool
contains_any(const char *expression, const char *const *parts)
{
	for (; *parts != NULL; parts++)
		if (strstr(expression, *parts) != NULL)
			return true;
	return false;
}

/*
 * Whether the block may compute another value for the column than the table did.  The writer's time
 * zone matters to a TIMESTAMP, and the sql_mode under which the column was defined decides what ||
 * means.  Variables also differ from columns: a variable goes into a JSON document as a string, and
 * an ENUM or SET variable does not always count as an integer.
 */
static bool
needs_confirmation(const Block *block, int number)
{
	static const char *const doubtful[] = {"||",		  "json_array",	  "json_object", "json_set",
										   "json_insert", "json_replace", NULL};
	static const char *const doubtful_for_labels[] = {"*", "/", "cast(", "convert(", NULL};
	const SchemaColumn *column = &block->table->columns[number];
	bool *named = expression_columns(column->generated, block->table);

	if (column->kind == COLUMN_TIMESTAMP || contains_any(column->generated, doubtful))
		return true;
	for (int i = 0; i < block->table->column_count; i++)
	{
		const SchemaColumn *input = &block->table->columns[i];

		if (!named[i])
			continue;
		if (input->kind == COLUMN_TIMESTAMP ||
			(input->label_count > 0 && contains_any(column->generated, doubtful_for_labels)) ||
			(i < number && block->job->computed[i] && needs_confirmation(block, i)))
			return true;
	}
	return false;
}

/* A condition that the table's row holds exactly what the column's variable holds. */
static char *
holds_the_same(const Block *block, int number)
{
	const SchemaColumn *column = &block->table->columns[number];
	const char *name = quote_mysql_name(column->name);

	if (holds_string(column))
		return psprintf("CAST(t.%s AS BINARY) <=> CAST(%s AS BINARY)", name, name);
	return psprintf("t.%s <=> %s", name, name);
}

/* Leaves AGREES null if the row has changed, or if its table is gone, altered or locked. */
static void
append_check(Block *block, int number)
{
	StringInfo sql = &block->sql;

	appendStringInfo(sql,
					 " SET " AGREES " = NULL;"
					 " BEGIN DECLARE EXIT HANDLER FOR NOT FOUND, SQLEXCEPTION BEGIN END;"
					 " SELECT %s INTO " AGREES " FROM %s t WHERE TRUE",
					 holds_the_same(block, number),
					 quote_mysql_table(block->table->database, block->table->name));
	for (int i = 0; i < block->key->part_count; i++)
	{
		const char *name =
			quote_mysql_name(block->table->columns[block->key->parts[i].column].name);

		appendStringInfo(sql, " AND t.%s = %s", name, name);
	}
	for (int i = 0; i < block->table->column_count; i++)
		if (block->job->generated_from[number][i])
			appendStringInfo(sql, " AND %s", holds_the_same(block, i));
	appendStringInfoString(sql, "; END;");
}

/* Like value_select_expression(), whose cast would turn a variable's label into a number. */
static char *
select_variable(const SchemaColumn *column)
{
	const char *name = quote_mysql_name(column->name);

	if (column->label_count > 0)
		return psprintf("CONCAT(%s | 0, ':', CAST(%s AS BINARY))", name, name);
	return value_select_expression(column);
}

static void
append_loop(Block *block)
{
	const SchemaTable *table = block->table;
	StringInfo sql = &block->sql;

	appendStringInfoString(sql, " OPEN images; LOOP FETCH images INTO " IMAGE_NUMBER);
	for (int i = 0; i < table->column_count; i++)
		if (block->sent[i])
			appendStringInfo(sql, ", %s", quote_mysql_name(table->columns[i].name));
	appendStringInfoChar(sql, ';');

	/* A generated column can name only those generated columns that come before it. */
	for (int i = 0; i < table->column_count; i++)
		if (block->job->computed[i])
			appendStringInfo(sql, " SET %s = (%s);", quote_mysql_name(table->columns[i].name),
							 expression_to_sql(table->columns[i].generated, table));

	for (int i = 0; i < table->column_count; i++)
	{
		if (!is_returned(block, i))
			continue;
		if (block->key != NULL)
			append_check(block, i);
		appendStringInfo(sql,
						 " IF COALESCE(" AGREES ", %s) THEN"
						 " SELECT " IMAGE_NUMBER ", %d, CONVERT(%s USING binary); END IF;",
						 needs_confirmation(block, i) ? "FALSE" : "NOT " ZERO_FILLED, i,
						 select_variable(&table->columns[i]));
	}
	appendStringInfoString(sql, " END LOOP;");
}

/* Returns false if there is nothing to ask. */
static bool
write_block(Block *block, List *images)
{
	initStringInfo(&block->sql);
	appendStringInfoString(&block->sql, "SET STATEMENT lock_wait_timeout = 0 FOR BEGIN NOT ATOMIC"
										" DECLARE " IMAGE_NUMBER ", " AGREES " int;"
										" DECLARE " ZERO_FILLED " int DEFAULT 0;");
	declare_columns(block);
	if (!declare_images(block, images))
		return false;
	appendStringInfoString(&block->sql, " DECLARE EXIT HANDLER FOR NOT FOUND BEGIN END;");
	find_zero_filled(block);
	append_loop(block);
	appendStringInfoString(&block->sql, " END");
	return true;
}

static bool
fits_in_packet(Upstream *upstream, const StringInfoData *sql)
{
	return sql->len <= SHORT_STATEMENT_BYTES ||
		   strcmp(result_value(
					  connection_query(upstream->connection,
									   psprintf("SELECT @@max_allowed_packet > %d + 1", sql->len)),
					  0, 0),
				  "1") == 0;
}

static void
take_result(RowCodec *codec, const ResultRow *result, List *rows)
{
	long image = result->values[0] ? strtol(result->values[0], NULL, 10) : -1;
	long column = result->values[1] ? strtol(result->values[1], NULL, 10) : -1;
	AlteredValue altered = {0};
	Row *row;

	if (image < 0 || image >= list_length(rows) || column < 0 || column >= codec->column_count)
		ereport(ERROR, errcode(ERRCODE_PROTOCOL_VIOLATION),
				errmsg("MySQL returned a value that was not asked for"));
	row = list_nth(rows, image);
	row->absent[column] = false;
	if (result->values[2] == NULL)
		return;
	codec->converting = column;
	row->values[column] =
		value_from_select(&codec->columns[column], result->values[2], result->lengths[2], &altered);
	codec->converting = -1;
	row->nulls[column] = false;
	if (altered.reason != NULL)
		row_note_altered(row, column, &altered);
}

List *
recompute_images(const Recomputation *job, List *images)
{
	Block block = {.job = job, .table = job->mapping->definition};
	QueryResult *result;
	List *rows = NIL;

	if (!choose_columns(&block) || !write_block(&block, images) ||
		!fits_in_packet(job->upstream, &block.sql))
		return NIL;
	result = connection_try_query(job->upstream->connection, block.sql.data);
	if (result == NULL)
		elog(DEBUG1, "MySQL refused to compute generated columns, with error %d",
			 connection_error_number(job->upstream->connection));
	if (result == NULL || result->column_count != 3)
		return NIL;
	for (int i = 0; i < list_length(images); i++)
		rows = lappend(rows, row_create_empty(block.table->column_count));
	for (int i = 0; i < result->row_count; i++)
		take_result(&job->mapping->codec, &result->rows[i], rows);
	return rows;
}
