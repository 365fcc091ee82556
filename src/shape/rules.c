/*
 * rules.c
 *		The names of columns in a table's shaping options, and keeping them true.
 *
 * A "rule" is an option's entry that names a column.  If a rename left a rule without its column,
 * the rule would silently hide nothing.  So ALTER TABLE is applied to the options too.  Where the
 * log could not be followed, a table stops if one of its rules has lost its column.  Five private
 * entries among the options make that work:
 *
 * - absent_columns: names that the table is known not to have, such as those of dropped columns,
 *	 or of columns that a transform adds.  Their rules come into force if such a column appears.
 * - matched_columns: the columns that a pattern in exclude_columns hides.  These can be lost to a
 *	 rename too.
 * - lenient: the options come from a pattern, and have not yet been checked against this table.
 * - doubt: why the names cannot be trusted, even if all of those columns exist.
 * - edition: how often the user has changed the rules.  Following a rename does not count.
 */
#include "postgres.h"

#include "catalog/column_pattern.h"
#include "report/hint.h"
#include "shape/charsets.h"
#include "shape/expression.h"
#include "shape/rules.h"

#define CONFIRM_HINT "Check the table's options, and give them again to mysql_cdc.alter_table()."

bool
rules_omit_column(const TableOptions *options, const char *name)
{
	return names_position(options->exclude_columns, name) >= 0 ||
		   column_patterns_match(options, name) ||
		   (options->columns != NIL && names_position(options->columns, name) < 0 &&
			option_map_find(options->transforms, name) == NULL);
}

bool
rules_omit_new_column(const TableOptions *options, const char *name)
{
	return names_position(options->exclude_columns, name) >= 0;
}

bool
rules_hide_column(const TableOptions *options, const char *name)
{
	return rules_omit_column(options, name) || option_map_find(options->transforms, name) != NULL;
}

bool
rules_hide_something(const TableOptions *options)
{
	ListCell *cell;

	foreach(cell, options->transforms.names)
	{
		if (names_position(options->absent_columns, lfirst(cell)) < 0)
			return true;
	}
	return options->columns != NIL || options->exclude_columns != NIL ||
		   column_patterns_in_force(options) != NIL || options->row_filter != NULL;
}

bool
rules_retire_values(const TableOptions *options, const char *name, const char *transform,
					bool added)
{
	const char *new_transform = option_map_find(options->transforms, name);

	if (options->source_column != NULL && strcmp(name, options->source_column) == 0)
		return false;
	if (added ? rules_omit_new_column(options, name) : rules_omit_column(options, name))
		return true;
	if (new_transform != NULL)
		return transform == NULL || strcmp(transform, new_transform) != 0;
	return added;
}

static char *
first_word(const char *type)
{
	return pnstrdup(type, strcspn(type, "( "));
}

/* "tinyint(1)" and "int unsigned" are more specific than "tinyint" and "int". */
const char *
rules_type_of(const TableOptions *options, const SchemaColumn *column)
{
	const char *type = option_map_find(options->types, column->name);

	if (type != NULL || options->types.names == NIL ||
		option_map_find(options->transforms, column->name) != NULL)
		return type;
	type = option_map_find(options->types, schema_column_type(column));
	return type ? type : option_map_find(options->types, first_word(schema_column_type(column)));
}

static bool
is_mysql_type(const char *name)
{
	static const char *const types =
		" tinyint smallint mediumint int bigint decimal float double bit year date time datetime"
		" timestamp char varchar tinytext text mediumtext longtext binary varbinary tinyblob blob"
		" mediumblob longblob enum set json geometry point linestring polygon multipoint"
		" multilinestring multipolygon geometrycollection vector uuid inet4 inet6 ";

	return strstr(types, psprintf(" %s ", schema_fold_name(first_word(name)))) != NULL;
}

char *
rules_transform_label(const char *name)
{
	return psprintf("the transform of \"%s\"", name);
}

static List *
add_missing(List *missing, List *names, const SchemaTable *definition)
{
	ListCell *cell;

	foreach(cell, names)
	{
		if (schema_find_column(definition, lfirst(cell)) < 0 &&
			names_position(missing, lfirst(cell)) < 0)
			missing = lappend(missing, lfirst(cell));
	}
	return missing;
}

static List *
transform_inputs(const TableOptions *options)
{
	List *inputs = NIL;
	ListCell *name;
	ListCell *text;

	forboth(name, options->transforms.names, text, options->transforms.texts) inputs =
		list_concat(inputs, expression_names(lfirst(text), rules_transform_label(lfirst(name))));
	return inputs;
}

List *
rules_unknown_names(const TableOptions *options, const SchemaTable *definition)
{
	List *names = list_concat_copy(options->columns, options->rename.names);
	ListCell *cell;

	foreach(cell, options->types.names)
	{
		if (!is_mysql_type(lfirst(cell)))
			names = lappend(names, lfirst(cell));
	}
	foreach(cell, options->charsets.names)
	{
		if (!charsets_is_name(lfirst(cell)))
			names = lappend(names, lfirst(cell));
	}

	/* The options above may also name a column that a transform adds, which MySQL does not have. */
	foreach(cell, names)
	{
		if (option_map_find(options->transforms, lfirst(cell)) != NULL)
			names = foreach_delete_current(names, cell);
	}
	names = list_concat(list_concat(names, options->exclude_columns), transform_inputs(options));
	return add_missing(NIL, names, definition);
}

static List *
missing_names(const TableOptions *options, const SchemaTable *definition)
{
	return add_missing(rules_unknown_names(options, definition),
					   list_concat_copy(options->transforms.names, options->matched_columns),
					   definition);
}

static const char *
first_unexpected(const TableOptions *options, List *missing)
{
	ListCell *cell;

	foreach(cell, missing)
	{
		if (names_position(options->absent_columns, lfirst(cell)) < 0)
			return lfirst(cell);
	}
	return NULL;
}

/* Notes which of the options' names the table lacks, and which columns their patterns match. */
static void
note_columns(TableOptions *options, const SchemaTable *definition)
{
	List *matched = NIL;

	for (int i = 0; i < definition->column_count; i++)
		if (column_patterns_match(options, definition->columns[i].name))
			matched = lappend(matched, pstrdup(definition->columns[i].name));
	if (matched != NIL || options->matched_columns != NIL)
		*options = options_with_names(options, "matched_columns", matched);
	*options = options_with_names(options, "absent_columns", missing_names(options, definition));
}

static bool
is_word_character(char c)
{
	return isalnum((unsigned char) c) || c == '_';
}

/* Whether some SQL of MySQL's may have a name in it. */
static bool
mentions(const char *sql, const char *name)
{
	const char *text = schema_fold_name(sql);
	const char *word = schema_fold_name(name);

	for (const char *at = text; (at = strstr(at, word)) != NULL; at++)
		if ((at == text || !is_word_character(at[-1])) && !is_word_character(at[strlen(word)]))
			return true;
	return strpbrk(word, "`\"") != NULL;
}

/*
 * Refuses a generated column that reads a hidden column, since it would reveal the hidden values.
 */
static void
check_generated(const TableOptions *options, const SchemaTable *definition)
{
	for (int i = 0; i < definition->column_count; i++)
	{
		const SchemaColumn *column = &definition->columns[i];

		if (column->generated == NULL || options->columns != NIL ||
			rules_hide_column(options, column->name))
			continue;
		for (int j = 0; j < definition->column_count; j++)
			if (rules_omit_column(options, definition->columns[j].name) &&
				mentions(column->generated, definition->columns[j].name))
				ereport(
					ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg(
						"column \"%s\" of MySQL table %s.%s is generated from excluded column \"%s\"",
						column->name, definition->database, definition->name,
						definition->columns[j].name),
					errhint("Exclude it too, or list it in \"columns\" if it gives nothing away."));
	}
}

void
rules_check_new_column(const TableOptions *options, const char *name)
{
	const char *transform = option_map_find(options->transforms, name);
	ListCell *cell;

	foreach(cell, expression_names(transform, rules_transform_label(name)))
	{
		const char *input = lfirst(cell);

		if (!rules_hide_column(options, input) && names_are_near_miss(name, input))
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("%s would add a column, and leave \"%s\" unmasked",
						   rules_transform_label(name), input),
					errhint("Perhaps you meant \"%s\".  To have both columns, give the transform a "
							"name that is less alike, and \"rename\" it to \"%s\".",
							input, name));
	}
}

/* A name that is known to be absent was accepted earlier, or has lost its column to DDL. */
static void
check_new_columns(const TableOptions *options, const SchemaTable *definition)
{
	ListCell *cell;

	foreach(cell, add_missing(NIL, options->transforms.names, definition))
	{
		if (names_position(options->absent_columns, lfirst(cell)) < 0)
			rules_check_new_column(options, lfirst(cell));
	}
}

void
rules_check_reverse_names(const TableOptions *given, const SchemaTable *definition)
{
	List *unknown =
		definition ? add_missing(NIL, given->reverse_transforms.names, definition) : NIL;

	if (unknown != NIL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
				errmsg("MySQL table %s.%s has no column \"%s\"", definition->database,
					   definition->name, (char *) linitial(unknown)),
				errhint_nearest_column(linitial(unknown), definition,
									   "reverse_transforms names columns as MySQL does."));
}

void
rules_meet_table(TableOptions *options, const SchemaTable *definition)
{
	if (!options->lenient)
		return;
	note_columns(options, definition);
	*options = options_with_text(options, "lenient", NULL);
}

void
rules_settle(TableOptions *options, const SchemaTable *definition)
{
	const char *mistake = first_unexpected(options, rules_unknown_names(options, definition));

	if (mistake != NULL && !options->lenient)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
				errmsg("MySQL table %s.%s has no column \"%s\"", definition->database,
					   definition->name, mistake),
				errhint_nearest_column(mistake, definition,
									   "Options name columns as MySQL does, before any rename."));
	if (options_are_plain(options) && !options->lenient && options->doubt == NULL)
		return;
	if (!options->lenient)
		check_new_columns(options, definition);
	check_generated(options, definition);
	note_columns(options, definition);
	*options = options_with_text(options, "lenient", NULL);
	*options = options_with_text(options, "doubt", NULL);
}

void
rules_check_names(const TableOptions *options, const SchemaTable *definition)
{
	const char *lost = first_unexpected(options, missing_names(options, definition));

	if (lost != NULL || options->doubt != NULL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("the options of MySQL table %s.%s may no longer fit it",
					   definition->database, definition->name),
				lost ?
					errdetail("Its column \"%s\" is gone, and may have another name now.", lost) :
					errdetail("%s", options->doubt),
				errhint(CONFIRM_HINT));
}

void
rules_check(const TableOptions *options, const SchemaTable *definition)
{
	rules_check_names(options, definition);
	check_generated(options, definition);
}

static List *
renamed_names(List *names, OptionMap renames)
{
	ListCell *cell;

	names = list_copy(names);
	foreach(cell, names)
	{
		const char *name = option_map_find(renames, lfirst(cell));

		if (name != NULL)
			lfirst(cell) = pstrdup(name);
	}
	return names;
}

static void
rename_in_map(TableOptions *options, const char *option, OptionMap map, OptionMap renames)
{
	map.names = renamed_names(map.names, renames);
	for (int i = 0; i < list_length(map.names); i++)
		if (names_position(map.names, list_nth(map.names, i)) != i)
			ereport(ERROR, errcode(ERRCODE_DUPLICATE_COLUMN),
					errmsg("two entries of %s come to apply to column \"%s\"", option,
						   (char *) list_nth(map.names, i)),
					errhint(CONFIRM_HINT));
	*options = options_with_map(options, option, map);
}

static void
rename_in_expressions(TableOptions *options, const char *option, OptionMap map, OptionMap renames)
{
	ListCell *cell;

	map.texts = list_copy(map.texts);
	foreach(cell, map.texts)
		lfirst(cell) = expression_respell(lfirst(cell), renames);
	rename_in_map(options, option, map, renames);
}

static void
rename_everywhere(TableOptions *options, OptionMap renames, const SchemaTable *new)
{
	TableOptions old = *options;
	List *excluded = renamed_names(old.exclude_columns, renames);
	ListCell *cell;

	/*
	 * A column that is left out stays out after a rename, even if its new name no longer matches
	 * the pattern, or is among the wanted columns.
	 */
	foreach(cell, renames.names)
	{
		char *name = list_nth(renames.texts, foreach_current_index(cell));

		if ((column_patterns_match(&old, lfirst(cell)) && !column_patterns_match(&old, name)) ||
			(rules_omit_column(&old, lfirst(cell)) && names_position(old.columns, name) >= 0 &&
			 names_position(renames.names, name) < 0))
			excluded = names_union(excluded, list_make1(name));
	}

	/* The old name stays hidden too, in case a column gets it again. */
	excluded = add_missing(excluded, old.exclude_columns, new);
	*options = options_with_names(options, "exclude_columns", excluded);
	*options = options_with_names(options, "columns", renamed_names(old.columns, renames));
	*options = options_with_names(options, "key", renamed_names(old.key, renames));
	rename_in_map(options, "rename", old.rename, renames);
	rename_in_map(options, "types", old.types, renames);
	rename_in_map(options, "target_types", old.target_types, renames);
	rename_in_map(options, "charsets", old.charsets, renames);

	rename_in_expressions(options, "transforms", old.transforms, renames);
	rename_in_expressions(options, "reverse_transforms", old.reverse_transforms, renames);
	if (old.row_filter != NULL)
		*options =
			options_with_text(options, "row_filter", expression_respell(old.row_filter, renames));
}

/* A dropped column's entry in target_types must not apply to a new column of the same name. */
static void
forget_target_types(TableOptions *options, const SchemaTable *old, const SchemaTable *new,
					const int *old_places)
{
	OptionMap kept = {0};
	ListCell *name;
	ListCell *type;

	forboth(name, options->target_types.names, type, options->target_types.texts)
	{
		int column = schema_find_column(old, lfirst(name));
		bool survives = column < 0;

		for (int i = 0; i < new->column_count; i++)
			survives |= old_places[i] == column;
		if (!survives)
			continue;
		kept.names = lappend(kept.names, lfirst(name));
		kept.texts = lappend(kept.texts, lfirst(type));
	}
	if (list_length(kept.names) < list_length(options->target_types.names))
		*options = options_with_map(options, "target_types", kept);
}

void
rules_follow(TableOptions *options, const SchemaTable *old, const SchemaTable *new,
			 const int *old_places)
{
	OptionMap renames = {0};

	for (int i = 0; i < new->column_count; i++)
	{
		const char *name = new->columns[i].name;

		if (old_places[i] < 0 || schema_names_equal(old->columns[old_places[i]].name, name))
			continue;
		renames.names = lappend(renames.names, pstrdup(old->columns[old_places[i]].name));
		renames.texts = lappend(renames.texts, pstrdup(name));
	}
	forget_target_types(options, old, new, old_places);
	if (renames.names != NIL)
		rename_everywhere(options, renames, new);
	if (options_are_plain(options))
		return;
	note_columns(options, new);
	check_generated(options, new);
}

/* Whether some SQL of MySQL's may have a name in it that a pattern in exclude_columns matches. */
static bool
mentions_match(const TableOptions *options, const char *sql)
{
	static const char *const separators[] = {"`\"", "`\"' \t\r\n,;().*/"};

	for (size_t i = 0; i < lengthof(separators); i++)
	{
		for (const char *at = sql; *at != '\0'; at += strspn(at, separators[i]))
		{
			char *name = pnstrdup(at, strcspn(at, separators[i]));

			/*
			 * When splitting at quotes alone, skip the text before the first quote, which is no
			 * name.
			 */
			if ((i > 0 || at > sql) && column_patterns_match(options, name))
				return true;
			at += strlen(name);
		}
	}
	return false;
}

/* In an executable comment, a version number may come directly before a keyword. */
static bool
has_keyword(const char *text, const char *keyword)
{
	for (const char *at = text; (at = strstr(at, keyword)) != NULL; at++)
		if ((at == text || isdigit((uint8) at[-1]) || !is_word_character(at[-1])) &&
			!is_word_character(at[strlen(keyword)]))
			return true;
	return false;
}

bool
rules_may_be_misled(const TableOptions *options, const char *statement)
{
	const char *text = schema_fold_name(statement);
	List *names = list_concat(list_concat_copy(options->columns, options->exclude_columns),
							  options->transforms.names);
	ListCell *cell;

	if (!has_keyword(text, "rename") && !has_keyword(text, "change"))
		return false;
	if (options->row_filter != NULL)
		names = list_concat(names, expression_names(options->row_filter, "row_filter"));
	foreach(cell, names)
	{
		if (mentions(statement, lfirst(cell)))
			return true;
	}
	return mentions_match(options, statement);
}

void
rules_add_exclusions(TableOptions *options, const TableOptions *pattern)
{
	*options = options_with_names(options, "absent_columns",
								  names_union(options->absent_columns, pattern->exclude_columns));
	*options = options_with_names(options, "exclude_columns",
								  names_union(options->exclude_columns, pattern->exclude_columns));
	*options =
		options_with_names(options, "exclude_patterns",
						   names_union(options->exclude_patterns, pattern->exclude_patterns));
}

void
rules_inherit(TableOptions *options, const TableOptions *model)
{
	List *excluded = list_concat_copy(options->exclude_columns, model->exclude_columns);
	List *absent =
		model->lenient ? missing_names(model, &(SchemaTable){0}) : list_copy(model->absent_columns);
	OptionMap transforms = options->transforms;
	ListCell *name;
	ListCell *text;

	/*
	 * The table may lack the columns that the pattern names, but must have those that the model
	 * names.
	 */
	foreach(name, missing_names(options, &(SchemaTable){0}))
	{
		if (names_position(missing_names(model, &(SchemaTable){0}), lfirst(name)) < 0)
			absent = lappend(absent, lfirst(name));
	}
	transforms = (OptionMap){list_copy(transforms.names), list_copy(transforms.texts)};
	forboth(name, model->transforms.names, text, model->transforms.texts)
	{
		if (option_map_find(transforms, lfirst(name)) != NULL)
			continue;
		transforms.names = lappend(transforms.names, lfirst(name));
		transforms.texts = lappend(transforms.texts, lfirst(text));
	}
	*options = options_with_map(options, "transforms", transforms);
	*options = options_with_names(options, "exclude_columns", excluded);
	*options = options_with_names(options, "exclude_patterns",
								  names_union(options->exclude_patterns, model->exclude_patterns));
	*options = options_with_names(options, "own_patterns",
								  names_union(options->own_patterns, model->own_patterns));
	*options = options_with_names(options, "matched_columns", model->matched_columns);
	if (model->columns != NIL)
		*options = options_with_names(options, "columns", model->columns);
	if (model->key != NIL)
		*options = options_with_names(options, "key", model->key);
	if (model->row_filter != NULL &&
		strcmp(model->row_filter, options->row_filter ? options->row_filter : "") != 0)
		*options = options_with_text(
			options, "row_filter",
			options->row_filter ?
				psprintf("(%s\n) AND (%s\n)", options->row_filter, model->row_filter) :
				model->row_filter);
	if (model->date_order != NULL && (model->transforms.names != NIL || model->row_filter != NULL))
		*options = options_with_text(options, "date_order", model->date_order);
	if (model->doubt != NULL)
		*options = options_with_text(options, "doubt", model->doubt);
	*options = options_with_names(options, "absent_columns", absent);
	*options = options_with_text(options, "lenient", NULL);
}

void
rules_hand_over(TableOptions *options, const TableOptions *successor)
{
	bool covers = successor->columns == NIL || options->columns != NIL;
	ListCell *cell;

	foreach(cell,
			list_concat(list_concat_copy(successor->exclude_columns, successor->matched_columns),
						successor->transforms.names))
		covers &= rules_hide_column(options, lfirst(cell)) ||
				  names_position(successor->absent_columns, lfirst(cell)) >= 0;
	foreach(cell, successor->columns ? options->columns : NIL)
		covers &= names_position(successor->columns, lfirst(cell)) >= 0;
	if (!covers || successor->doubt != NULL ||
		(successor->row_filter != NULL && options->row_filter == NULL))
		*options = options_with_text(options, "doubt",
									 "A table that hides something else has taken its name.");
}
