/*
 * column_pattern.c
 *		The entries of exclude_columns that have a wildcard or name a table.
 *
 * Such an entry has the form [[database.]table.]column, and each part may be a LIKE pattern.  These
 * entries are stored apart from plain names, in the option exclude_patterns.  The reason is that
 * plain names follow renames in MySQL, and a column may be renamed to something with a "%" or a
 * dot, which must not turn into a pattern.  The views show both lists as one.
 *
 * An entry with a table part does nothing by itself.  When a table gets a name that the entry
 * matches, the column part is added to the table's option own_patterns.  It stays there whatever
 * the table is called later, and tables that MySQL makes as copies of this one inherit it.
 */
#include "postgres.h"

#include "catalog/column_pattern.h"
#include "catalog/pattern.h"

TableOptions
column_patterns_separate(const TableOptions *given)
{
	TableOptions options;
	List *names = NIL;
	List *patterns = NIL;
	ListCell *cell;

	if (!options_mention(given, "exclude_columns"))
		return *given;
	foreach(cell, given->exclude_columns)
	{
		if (strpbrk(lfirst(cell), "%*.") != NULL)
			patterns = lappend(patterns, pattern_from_text(lfirst(cell)));
		else
			names = lappend(names, lfirst(cell));
	}

	/* Set both lists even if one is empty, so that new options replace both of the old lists. */
	options = options_with_names(given, "exclude_columns", names);
	options = options_with_names(&options, "exclude_patterns", patterns);
	return options_merge(
		&(TableOptions){.json = "{\"exclude_columns\": [], \"exclude_patterns\": []}"},
		options.json);
}

/*
 * An underscore is common in names, so it is a wildcard only in a part that has a % or an escape.
 */
static bool
part_matches(const char *part, const char *name)
{
	return strpbrk(part, "%\\") ? name_is_like(name, part) : schema_names_equal(name, part);
}

bool
column_pattern_names_table(const char *qualifier, const char *database, const char *name)
{
	char *database_part;
	const char *table_part = pattern_split(qualifier, &database_part);

	return schema_names_equal(qualifier, name) ||
		   (part_matches(table_part, name) &&
			(database_part == NULL || part_matches(database_part, database)));
}

TableOptions
column_patterns_bind(const TableOptions *options, const TableOptions *rules, const char *database,
					 const char *name)
{
	List *own = options->own_patterns;
	ListCell *cell;

	foreach(cell, rules->exclude_patterns)
	{
		char *qualifier;
		char *column = pattern_split(lfirst(cell), &qualifier);

		if (qualifier != NULL && column_pattern_names_table(qualifier, database, name))
			own = names_union(own, list_make1(column));
	}
	if (list_length(own) == list_length(options->own_patterns))
		return *options;
	return options_with_names(options, "own_patterns", own);
}

/* An entry with a dot is also tried as a whole, since a column's name may contain a dot. */
List *
column_patterns_in_force(const TableOptions *options)
{
	return list_concat_copy(options->exclude_patterns, options->own_patterns);
}

bool
column_patterns_match(const TableOptions *options, const char *column)
{
	ListCell *cell;

	foreach(cell, column_patterns_in_force(options))
	{
		if (part_matches(lfirst(cell), column))
			return true;
	}
	return false;
}
