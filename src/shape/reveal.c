/*
 * reveal.c
 *		Keeping new options from showing what earlier ones hid.
 *
 * An option that is given replaces the old value whole.  But a user who passes exclude_columns =>
 * '{phone}' means to hide the phone, and not to reveal the ssn that was excluded before.  The same
 * goes for a "mask", which is a transform of a column that MySQL has.  So a column stops being
 * hidden only if the new options say so explicitly: by an empty value, or by naming the column in
 * "columns" or "transforms".
 */
#include "postgres.h"

#include "lib/stringinfo.h"

#include "catalog/column_pattern.h"
#include "shape/expression.h"
#include "shape/reveal.h"
#include "shape/rules.h"

#define REVEAL_HINT                                                                                \
	"Repeat the earlier rules along with the new ones.  To show a column, first take the option "  \
	"away with '{}', and give the rules that are to stay in the same transaction."

static bool
has_column(const SchemaTable *definition, const char *name)
{
	return definition != NULL && schema_find_column(definition, name) >= 0;
}

static bool
takes_exclusions_away(const TableOptions *options)
{
	return options->exclude_columns == NIL && options->exclude_patterns == NIL &&
		   options_mention(options, "exclude_columns");
}

static List *
lapsing_exclusions(const TableOptions *options, const TableOptions *old)
{
	List *names = NIL;
	ListCell *cell;

	if (takes_exclusions_away(options))
		return NIL;
	foreach(cell, names_union(old->exclude_columns, old->matched_columns))
	{
		bool newly_listed = names_position(options->columns, lfirst(cell)) >= 0 &&
							names_position(old->columns, lfirst(cell)) < 0;

		if (!rules_hide_column(options, lfirst(cell)) && !newly_listed)
			names = lappend(names, lfirst(cell));
	}
	return names;
}

static List *
lapsing_transforms(const TableOptions *options, const TableOptions *old)
{
	List *names = NIL;
	ListCell *cell;

	if (options->transforms.names == NIL && options_mention(options, "transforms"))
		return NIL;
	foreach(cell, old->transforms.names)
	{
		if (!rules_hide_column(options, lfirst(cell)) && !rules_omit_column(old, lfirst(cell)))
			names = lappend(names, lfirst(cell));
	}
	return names;
}

/*
 * A transform that reads the column of its own name is a mask even while MySQL lacks that column.
 * It does not add a column.
 */
static bool
is_mask(const TableOptions *options, const char *name, const SchemaTable *definition)
{
	List *inputs =
		expression_names(option_map_find(options->transforms, name), rules_transform_label(name));

	return definition == NULL || has_column(definition, name) || names_position(inputs, name) >= 0;
}

/*
 * Copies to `options` the exclusions and masks of `old` that would lapse, except those for the
 * columns in `lost`.  Returns whether `options` changed.
 */
static bool
carry_over(TableOptions *options, const TableOptions *old, const SchemaTable *definition,
		   List *lost)
{
	const TableOptions given = *options;
	List *excluded = list_copy(given.exclude_columns);
	OptionMap masks = {list_copy(given.transforms.names), list_copy(given.transforms.texts)};
	ListCell *cell;

	if (column_patterns_in_force(old) != NIL && !takes_exclusions_away(&given))
	{
		*options = options_with_names(options, "exclude_patterns",
									  names_union(given.exclude_patterns, old->exclude_patterns));
		*options = options_with_names(options, "own_patterns",
									  names_union(given.own_patterns, old->own_patterns));
	}
	foreach(cell, lapsing_exclusions(options, old))
	{
		if (names_position(lost, lfirst(cell)) < 0)
			excluded = lappend(excluded, lfirst(cell));
	}
	foreach(cell, lapsing_transforms(&given, old))
	{
		if (names_position(lost, lfirst(cell)) >= 0 || !is_mask(old, lfirst(cell), definition))
			continue;
		masks.names = lappend(masks.names, lfirst(cell));
		masks.texts = lappend(masks.texts, pstrdup(option_map_find(old->transforms, lfirst(cell))));
	}
	if (list_length(excluded) > list_length(given.exclude_columns))
		*options = options_with_names(options, "exclude_columns", excluded);
	if (list_length(masks.names) > list_length(given.transforms.names))
		*options = options_with_map(options, "transforms", masks);
	return !options_shape_alike(options, &given);
}

bool
reveal_prevent(TableOptions *options, const TableOptions *old, const SchemaTable *definition)
{
	bool takes_list = old->columns != NIL && !options_mention(options, "columns");
	bool changed = carry_over(options, old, definition, NIL);

	if (takes_list)
		*options = options_with_names(options, "columns", old->columns);
	return changed || takes_list;
}

static char *
quoted_list(List *names)
{
	StringInfoData text;
	ListCell *cell;

	initStringInfo(&text);
	foreach(cell, names)
		appendStringInfo(&text, "%s\"%s\"", text.len > 0 ? ", " : "", (char *) lfirst(cell));
	return text.data;
}

/*
 * A hidden column that is gone may have been renamed to any of the columns that are new since the
 * target was last fitted.
 */
static void
check_newcomers(const TableRecord *table, const SchemaTable *definition, List *lost)
{
	List *shown = NIL;
	int hidden = 0;

	for (int i = 0; table->definition != NULL && i < definition->column_count; i++)
	{
		const char *name = definition->columns[i].name;

		if (has_column(table->definition, name))
			continue;
		if (rules_hide_column(&table->options, name))
			hidden++;
		else
			shown = lappend(shown, pstrdup(name));
	}
	if (shown != NIL && hidden < list_length(lost))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("the new options may reveal a hidden column of MySQL table %s",
					   table_label(table)),
				errdetail("It no longer has %s, and has gained %s.", quoted_list(lost),
						  quoted_list(shown)),
				errhint(REVEAL_HINT));
}

void
reveal_refuse(TableRecord *table, const TableOptions *old, const SchemaTable *definition)
{
	List *revealed = NIL;
	List *lost = NIL;
	ListCell *cell;

	foreach(cell, list_concat(lapsing_exclusions(&table->options, old),
							  lapsing_transforms(&table->options, old)))
	{
		if (has_column(definition, lfirst(cell)))
			revealed = lappend(revealed, lfirst(cell));
		else if (definition != NULL && names_position(old->absent_columns, lfirst(cell)) < 0)
			lost = lappend(lost, lfirst(cell));
	}

	/*
	 * If a hidden column has been renamed, it no longer matches its pattern, even if the pattern is
	 * given again.
	 */
	foreach(cell, takes_exclusions_away(&table->options) ? NIL : old->matched_columns)
	{
		if (definition != NULL && !has_column(definition, lfirst(cell)))
			lost = names_union(lost, list_make1(lfirst(cell)));
	}
	if (revealed != NIL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg_plural("the new options would reveal column %s of MySQL table %s",
							  "the new options would reveal columns %s of MySQL table %s",
							  list_length(revealed), quoted_list(revealed), table_label(table)),
				errdetail("An option that is given replaces the earlier one."),
				errhint(REVEAL_HINT));
	if (lost != NIL)
		check_newcomers(table, definition, lost);
	carry_over(&table->options, old, definition, lost);
}
