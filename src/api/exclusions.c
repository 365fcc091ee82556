/*
 * exclusions.c
 *		Catching mistakes in the patterns and "table.column" entries of exclude_columns.
 *
 * An entry that is mistyped hides nothing, so one without a wildcard is refused if it fits no
 * column.  An entry with a wildcard, or for a table that is yet to come, gets only a notice.
 */
#include "postgres.h"

#include "api/exclusions.h"
#include "catalog/column_pattern.h"
#include "catalog/pattern.h"
#include "report/hint.h"

static bool
may_hide_column_of(const char *entry, const TableRecord *table)
{
	TableOptions alone = {.exclude_patterns = list_make1(pstrdup(entry))};
	char *qualifier;
	char *column = pattern_split(entry, &qualifier);

	if (qualifier != NULL && column_pattern_names_table(qualifier, table->database, table->name))
		alone.own_patterns = list_make1(column);
	for (int i = 0; table->definition != NULL && i < table->definition->column_count; i++)
		if (column_patterns_match(&alone, table->definition->columns[i].name))
			return true;
	return table->definition == NULL;
}

/* For an entry "table.column" that hides nothing. */
static void
refuse_mistake(const char *entry, List *tables, bool more_may_come)
{
	char *qualifier;
	char *database;
	const char *column = pattern_split(entry, &qualifier);
	const char *name = pattern_split(qualifier ? qualifier : "", &database);
	bool mistyped = !more_may_come || name[0] == '\0' || strpbrk(entry, "`\" ") != NULL;
	List *names = NIL;
	ListCell *cell;

	foreach(cell, qualifier ? tables : NIL)
	{
		const TableRecord *table = lfirst(cell);

		if (column_pattern_names_table(qualifier, table->database, table->name))
			ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
					errmsg("MySQL table %s has no column \"%s\"", table_label(table), column),
					errhint_nearest_column(column, table->definition,
										   "Options name columns as MySQL does."));
		mistyped |= names_are_near_miss(name, table->name);
		names = lappend(names, pstrdup(table->name));
	}
	if (mistyped)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("\"%s\" in exclude_columns names none of the tables of this call", entry),
				errdetail("An entry for a table that is yet to come may have a %%, as in "
						  "\"%%.orders.card\"."),
				errhint_nearest(name, names, "Write it as table.column, without quotes."));
}

void
exclusions_check(const TableOptions *given, List *tables, bool more_may_come)
{
	ListCell *entry;
	ListCell *table;

	foreach(entry, given->exclude_patterns)
	{
		const char *text = lfirst(entry);
		bool hides = false;

		foreach(table, tables)
			hides = hides || may_hide_column_of(text, lfirst(table));
		if (hides)
			continue;
		if (strchr(text, '%') == NULL)
			refuse_mistake(text, tables, more_may_come);
		ereport(NOTICE, errmsg("\"%s\" in exclude_columns matches no column now", text),
				errdetail("Matching columns will be hidden when they are added."));
	}
}
