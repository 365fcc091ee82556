/*
 * columns.c
 *		The columns that the options poll_column and deleted_column name.
 *
 * add_tables() gives the same options to every table that matches its pattern.  A table that lacks
 * the named column then ignores the option.
 */
#include "postgres.h"

#include "catalog/poll.h"
#include "mysql/connection.h"
#include "poll/columns.h"
#include "report/hint.h"

#define POLL_COLUMN "poll_column"
#define FLAG_COLUMN "deleted_column"

static bool
is_number_or_date(const SchemaColumn *column)
{
	return column->kind <= COLUMN_DECIMAL || column->kind == COLUMN_BIT || column_is_date(column);
}

/* Gives -1 if there is no `name` or, unless `strict`, no such column. */
static int
find_column(const TableRecord *table, const SchemaTable *definition, const char *option,
			const char *name, bool strict)
{
	int column = name ? schema_find_column(definition, name) : -1;

	if (name != NULL && column < 0 && strict)
		ereport(
			ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
			errmsg("%s \"%s\" does not exist in MySQL table %s", option, name, table_label(table)),
			errhint_nearest_column(name, definition, "Options name columns as MySQL does."));
	if (column >= 0 && !is_number_or_date(&definition->columns[column]))
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("%s \"%s\" of MySQL table %s must be an exact number or a time", option,
					   name, table_label(table)),
				errdetail("It is %s.", schema_column_type(&definition->columns[column])));
	return column;
}

List *
poll_column_names(const TableOptions *options)
{
	char *names[] = {poll_option(options, POLL_COLUMN), poll_option(options, FLAG_COLUMN)};
	List *given = NIL;

	for (size_t i = 0; i < lengthof(names); i++)
		if (names[i] != NULL)
			given = lappend(given, names[i]);
	return given;
}

void
poll_check_method(int source_id, const TableOptions *options)
{
	if (!source_is_polled(source_id) && poll_column_names(options) != NIL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("poll_column and deleted_column are only for polled sources"),
				errhint("Leave them out, or add the source with method => 'poll'."));
}

void
poll_check_columns(const TableRecord *table, const TableOptions *given,
				   const SchemaTable *definition, bool strict)
{
	/* If the call takes the key away, the table's existing poll column must be checked again. */
	const char *poll_column =
		poll_option(options_mention(given, "key") ? &table->options : given, POLL_COLUMN);

	poll_check_method(table->source_id, given);
	if (definition == NULL)
		return;
	find_column(table, definition, FLAG_COLUMN, poll_option(given, FLAG_COLUMN), strict);
	if (find_column(table, definition, POLL_COLUMN, poll_column,
					strict && options_mention(given, POLL_COLUMN)) >= 0 &&
		strict && table->options.key == NIL && schema_row_key(definition) == NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("poll_column needs a key, and MySQL table %s has none", table_label(table)),
				errhint("Name one with key => '{id}', or leave poll_column out."));
}

int
poll_column_number(const TableRecord *table)
{
	return find_column(table, table->definition, POLL_COLUMN,
					   poll_option(&table->options, POLL_COLUMN), false);
}

char *
poll_presence_sql(const TableRecord *table, const SchemaTable *definition)
{
	int column = find_column(table, definition, FLAG_COLUMN,
							 poll_option(&table->options, FLAG_COLUMN), false);

	if (column < 0)
		return NULL;
	return psprintf("COALESCE(%s + 0, 0) = 0", quote_mysql_name(definition->columns[column].name));
}
