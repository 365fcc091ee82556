/*
 * writer_rows.c
 *		The statements that carry out one table's folded changes in MySQL.
 *
 * A table gets its DELETEs, and then one multi-row upsert for each set of changed columns.  Only
 * changed columns are assigned, because in the others MySQL may have an original that Postgres
 * holds only approximately, such as a 2 that became true.
 *
 * Folding loses the order of changes, so unique values that traded places in Postgres can collide
 * in MySQL.  If an upsert fails, we therefore write its rows one by one.  A row that MySQL still
 * refuses is "set aside": the values that we are not changing are saved in session variables, and
 * the row is deleted.  The rows that were set aside are inserted last.  By then a collision that
 * was due to folding is gone, and any error that remains names the row at fault.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"

#include "destination/writer_internal.h"

/* How many conditions are joined by OR.  With many more, MySQL stops using the index. */
#define CONDITIONS_PER_STATEMENT 200

#define MYSQL_ERROR_DUPLICATE 1062
#define MYSQL_ERROR_OUT_OF_RANGE 1690

/* The most bytes of a row that an error quotes. */
#define QUOTED_LENGTH 500

static void
name_row(void *arg)
{
	const char *row = arg;
	int length = pg_encoding_verifymbstr(PG_UTF8, row, (int) strnlen(row, QUOTED_LENGTH));

	errcontext("%.*s%s", length, row, row[length] != '\0' ? "..." : "");
}

/* Adds a row to the error context.  The caller must raise an error next, as this is not undone. */
static void
blame_row(const Outbound *outbound, const char *row)
{
	static ErrorContextCallback context = {.callback = name_row};

	context.arg = psprintf("row for MySQL table %s.%s: %s", outbound->definition->database,
						   outbound->definition->name, row);
	context.previous = error_context_stack;
	error_context_stack = &context;
}

void
writer_run_for_row(Writer *writer, const Outbound *outbound, const char *sql, const char *row)
{
	const SchemaTable *table = outbound->definition;

	if (writer_try_statement(writer, sql))
		return;
	blame_row(outbound, row);
	if (strlen(sql) + 1 >= writer->max_packet)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("a row is too large for MySQL's max_allowed_packet"),
				errhint("Raise that to more than %zu bytes.", strlen(sql) + 1));
	if (writer->refusal == MYSQL_ERROR_OUT_OF_RANGE || writer->refusal == MYSQL_ERROR_DUPLICATE)
		ereport(ERROR, errcode(ERRCODE_UNIQUE_VIOLATION),
				errmsg("a row is a duplicate of another in a unique key of MySQL table %s.%s",
					   table->database, table->name),
				errhint("MySQL may take texts as equal that differ in case, accents or trailing "
						"spaces.  Change or delete the other row in MySQL, or change the index."));
	ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION),
			errmsg("MySQL refused a row for table %s.%s", table->database, table->name),
			errdetail("%s", writer->refusal_detail),
			errhint("Change the table in MySQL so that it takes the row."));
}

static __attribute__((noreturn)) void
report_missing_row(const Outbound *outbound, const char *row)
{
	blame_row(outbound, row);
	ereport(
		ERROR, errcode(ERRCODE_DATA_EXCEPTION),
		errmsg("could not find a row in MySQL table %s.%s", outbound->definition->database,
			   outbound->definition->name),
		errdetail(
			"It may be there with other values, such as those that Postgres cannot hold, or spells in another way."),
		errhint("Give MySQL the row with the values that it had in Postgres."));
}

static void
delete_keyless(Writer *writer, const Outbound *outbound, const Effect *effect)
{
	writer_run_for_row(writer, outbound,
					   psprintf("DELETE FROM %s WHERE %s LIMIT " INT64_FORMAT, outbound->table,
								effect->condition, effect->fold.deletes),
					   effect->tuple);
	if (strtoi64(connection_query_value(writer->connection, "SELECT ROW_COUNT()"), NULL, 10) <
		effect->fold.deletes)
		report_missing_row(outbound, effect->tuple);
}

/* Runs "<head> WHERE a OR b ... <tail>" for some Effects, and counts the rows that it returns. */
static int
run_for_effects(Writer *writer, List *effects, const char *head, const char *tail)
{
	StringInfoData sql;
	int row_count = 0;

	initStringInfo(&sql);
	for (int first = 0; first < list_length(effects); first += CONDITIONS_PER_STATEMENT)
	{
		resetStringInfo(&sql);
		appendStringInfoString(&sql, head);
		for (int i = first; i < Min(first + CONDITIONS_PER_STATEMENT, list_length(effects)); i++)
			appendStringInfo(&sql, " %s %s", i == first ? "WHERE" : "OR",
							 ((Effect *) list_nth(effects, i))->condition);
		appendStringInfoString(&sql, tail);
		row_count += connection_query(writer->connection, sql.data)->row_count;
	}
	return row_count;
}

bool
writer_locks_row(Writer *writer, const Outbound *outbound, const char *condition)
{
	return connection_query_value(writer->connection,
								  psprintf("SELECT 1 FROM %s WHERE %s LIMIT 1 FOR UPDATE",
										   outbound->table, condition)) != NULL;
}

/*
 * Raises if MySQL lacks a row whose Effect has `must_exist`.  The row is probably there under a key
 * that our literal does not match.  An upsert would then add a second row, and a delete would miss.
 */
static void
check_rows_exist(Writer *writer, const Pending *pending)
{
	const Outbound *outbound = pending->outbound;
	List *expected = NIL;
	ListCell *cell;

	for (size_t i = 0; i < pending->effects.count; i++)
	{
		Effect *effect = pending->effects.items[i].item;

		if (effect->must_exist)
			expected = lappend(expected, effect);
	}
	if (expected == NIL ||
		run_for_effects(writer, expected, psprintf("SELECT 1 FROM %s", outbound->table),
						" FOR UPDATE") == list_length(expected))
		return;
	foreach(cell, expected)
	{
		const Effect *effect = lfirst(cell);

		if (!writer_locks_row(writer, outbound, effect->condition))
			report_missing_row(outbound, effect->condition);
	}
}

static void
delete_rows(Writer *writer, const Pending *pending)
{
	const Outbound *outbound = pending->outbound;
	List *deleted = NIL;

	for (size_t i = 0; i < pending->effects.count; i++)
	{
		Effect *effect = pending->effects.items[i].item;

		if (effect->fold.deletes > 0 && outbound->key_count == 0)
			delete_keyless(writer, outbound, effect);
		/* If MySQL has no unique index on the key, a whole row is replaced by delete and insert. */
		else if (effect->fold.deletes > 0 || (outbound->key_count > 0 && !outbound->key_is_unique &&
											  effect->fold.changed == NULL))
			deleted = lappend(deleted, effect);
	}
	run_for_effects(writer, deleted, psprintf("DELETE FROM %s", outbound->table), "");
}

static const char *
tuple_of(const Outbound *outbound, const Effect *effect)
{
	return effect->tuple ? effect->tuple : outbound_tuple(outbound, effect->row, false);
}

static int64
rows_to_write(const Outbound *outbound, const Effect *effect)
{
	return fold_puts(&effect->fold, outbound->key_count == 0);
}

/* The Effects must all have changed the same columns. */
static char *
upsert_sql(const Outbound *outbound, List *effects)
{
	StringInfoData sql;
	char separator = ' ';
	ListCell *cell;

	initStringInfo(&sql);
	appendStringInfo(&sql, "INSERT INTO %s %s VALUES", outbound->table,
					 outbound_names(outbound, false));
	foreach(cell, effects)
		for (int64 i = 0; i < rows_to_write(outbound, lfirst(cell)); i++)
		{
			appendStringInfoChar(&sql, separator);
			appendStringInfoString(&sql, tuple_of(outbound, lfirst(cell)));
			separator = ',';
		}
	appendStringInfoString(
		&sql, outbound_upsert_clause(outbound, ((Effect *) linitial(effects))->fold.changed));
	return sql.data;
}

/* The Effects that write a row, in a list for each set of changed columns. */
static List *
group_by_columns(const Pending *pending)
{
	List *groups = NIL;

	for (size_t i = 0; i < pending->effects.count; i++)
	{
		Effect *effect = pending->effects.items[i].item;
		ListCell *group;

		if (rows_to_write(pending->outbound, effect) == 0)
			continue;
		foreach(group, groups)
		{
			if (bms_equal(((Effect *) linitial((List *) lfirst(group)))->fold.changed,
						  effect->fold.changed))
				break;
		}
		if (group != NULL)
			lfirst(group) = lappend(lfirst(group), effect);
		else
			groups = lappend(groups, list_make1(effect));
	}
	return groups;
}

/*
 * Deletes a row that is in the way of another's unique value, and returns the INSERT that brings it
 * back with its changes applied.  Its other values wait in session variables, whose names include
 * `number`.
 */
static char *
set_aside(Writer *writer, const Outbound *outbound, const Effect *effect, int number)
{
	StringInfoData names;
	StringInfoData values;
	StringInfoData kept;
	StringInfoData variables;

	initStringInfo(&names);
	initStringInfo(&values);
	initStringInfo(&kept);
	initStringInfo(&variables);
	for (int i = 0; i < outbound->definition->column_count; i++)
	{
		const SchemaColumn *column = &outbound->definition->columns[i];
		int sent = outbound_find_column(outbound, column);
		const char *value = psprintf("@kept_%d_%d", number, i);

		if (column_is_computed(column))
			continue;
		if (sent >= 0 &&
			(effect->fold.changed == NULL || bms_is_member(sent, effect->fold.changed)))
			value = effect->row[sent];
		else
		{
			appendStringInfo(&kept, ",%s", quote_mysql_name(column->name));
			appendStringInfo(&variables, ",%s", value);
		}
		appendStringInfo(&names, ",%s", quote_mysql_name(column->name));
		appendStringInfo(&values, ",%s", value);
	}
	if (kept.len > 0)
		connection_query(writer->connection,
						 psprintf("SELECT %s INTO %s FROM %s WHERE %s LIMIT 1 FOR UPDATE",
								  kept.data + 1, variables.data + 1, outbound->table,
								  effect->condition));
	connection_query(writer->connection, psprintf("DELETE FROM %s WHERE %s LIMIT 1",
												  outbound->table, effect->condition));
	return psprintf("INSERT INTO %s (%s) VALUES (%s)", outbound->table, names.data + 1,
					values.data + 1);
}

/* The slow path, for rows that one upsert could not write.  See the top of the file. */
static void
write_one_by_one(Writer *writer, const Outbound *outbound, List *effects)
{
	List *refused = NIL;
	List *statements = NIL;
	ListCell *cell;
	ListCell *statement;

	foreach(cell, effects)
	{
		Effect *effect = lfirst(cell);
		bool exists =
			outbound->key_count > 0 && writer_locks_row(writer, outbound, effect->condition);
		char *sql = exists ? outbound_update_sql(outbound, effect->row, effect->fold.changed,
												 effect->condition) :
							 upsert_sql(outbound, list_make1(effect));

		if (writer_try_statement(writer, sql))
			continue;
		refused = lappend(refused, effect);
		statements = lappend(
			statements, exists ? set_aside(writer, outbound, effect, list_length(refused)) : sql);
	}
	forboth(cell, refused, statement, statements)
	{
		const Effect *effect = lfirst(cell);

		writer_run_for_row(writer, outbound, lfirst(statement),
						   outbound->key_count > 0 ? effect->condition : effect->tuple);
	}
}

static void
write_rows(Writer *writer, const Pending *pending)
{
	const Outbound *outbound = pending->outbound;
	List *remaining = NIL;
	ListCell *cell;

	foreach(cell, group_by_columns(pending))
	{
		List *effects = lfirst(cell);
		bool may_upsert =
			outbound->key_is_unique || ((Effect *) linitial(effects))->fold.changed == NULL;

		if (!may_upsert || !writer_try_statement(writer, upsert_sql(outbound, effects)))
			remaining = list_concat(remaining, effects);
	}
	write_one_by_one(writer, outbound, remaining);
}

void
writer_write_table(Writer *writer, const Pending *pending)
{
	check_rows_exist(writer, pending);
	delete_rows(writer, pending);
	write_rows(writer, pending);
}
