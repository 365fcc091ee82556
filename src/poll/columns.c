/*
 * columns.c
 *		The columns that the options poll_column and deleted_column name.
 *
 * A pattern gives its options to every table, so one that lacks such a column does without it.
 */
#include "postgres.h"

#include "catalog/poll.h"
#include "mysql/connection.h"
#include "poll/columns.h"

#define POLL_COLUMN "poll_column"
#define FLAG_COLUMN "deleted_column"

static bool
is_number_or_date(const SchemaColumn *column)
{
	return column->kind <= COLUMN_DECIMAL || column->kind == COLUMN_BIT ||
		   column->kind == COLUMN_DATE || column->kind == COLUMN_DATETIME ||
		   column->kind == COLUMN_TIMESTAMP;
}

/* Gives -1 if the option is not set or, unless `strict`, names no column. */
static int
find_column(const TableRecord *table, const SchemaTable *definition, const char *option,
			bool strict)
{
	const char *name = poll_option(&table->options, option);
	int column = name ? schema_find_column(definition, name) : -1;

	if (name != NULL && column < 0 && strict)
		ereport(
			ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
			errmsg("%s \"%s\" does not exist in MySQL table %s", option, name, table_label(table)));
	if (column >= 0 && !is_number_or_date(&definition->columns[column]))
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("%s \"%s\" of MySQL table %s must be an exact number or a time", option,
					   name, table_label(table)),
				errdetail("It is %s.", schema_column_type(&definition->columns[column])));
	return column;
}

void
poll_check_method(int source_id, const TableOptions *options)
{
	if (!source_is_polled(source_id) &&
		(poll_option(options, POLL_COLUMN) != NULL || poll_option(options, FLAG_COLUMN) != NULL))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("poll_column and deleted_column are only for polled sources"),
				errhint("Leave them out, or add the source with method => 'poll'."));
}

void
poll_check_columns(const TableRecord *table)
{
	poll_check_method(table->source_id, &table->options);
	if (table->definition == NULL)
		return;
	find_column(table, table->definition, FLAG_COLUMN, true);
	if (find_column(table, table->definition, POLL_COLUMN, true) >= 0 &&
		table->options.key == NIL && schema_row_key(table->definition) == NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("poll_column needs a key, and MySQL table %s has none", table_label(table)),
				errhint("Name one with key => '{id}', or leave poll_column out."));
}

int
poll_column_number(const TableRecord *table)
{
	return find_column(table, table->definition, POLL_COLUMN, false);
}

char *
poll_presence_sql(const TableRecord *table, const SchemaTable *definition)
{
	int column = find_column(table, definition, FLAG_COLUMN, false);

	if (column < 0)
		return NULL;
	return psprintf("COALESCE(%s + 0, 0) = 0", quote_mysql_name(definition->columns[column].name));
}
