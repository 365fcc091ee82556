/*
 * from.c
 *		Translates a query's FROM and WITH, and finds what the names of columns refer to.
 *
 * Every table gets an alias that is unique in the whole view, and every column is qualified with
 * it.  So a name cannot come to mean something else under Postgres's rules of scope and case, which
 * differ from MySQL's.
 */
#include "postgres.h"

#include "commands/defrem.h"
#include "miscadmin.h"
#include "nodes/value.h"
#include "utils/builtins.h"

#include "migrate/query.h"
#include "relation/names.h"

/*
 * Returns the operand for a target's column.  If an option has converted the column to another
 * type, the operand is opaque, except that a number which became a boolean is a truth value.
 */
static Operand
operand_of_target(const PlannedTable *table, int number)
{
	const SchemaColumn *source = &table->definition->columns[number];
	const PlannedColumn *column = &table->columns[number];
	const char *shown = shown_find(table->shown, PART_COLUMN, source->name)->text;
	Oid type = column->attribute.atttypid;
	Operand value = operand_of_column(source, column->name);

	if (!column->exact && type != table->mapping->codec.columns[number].type)
		value = (Operand){type == BOOLOID && value.sort == SORT_EXACT ? SORT_TRUTH : SORT_OPAQUE,
						  column->name};
	else if (source->kind == COLUMN_YEAR)
	{
		value.sort = SORT_EXACT;
		value.is_integer = true;
	}
	value.is_zerofill = source->is_unsigned && shown != NULL && strstr(shown, " zerofill") != NULL;
	value.model = column;
	value.not_null = column->attribute.attnotnull;
	return value;
}

static void
note_index(Rowset *rows, const SchemaTable *definition, const SchemaIndex *index)
{
	Bitmapset *key = NULL;

	if (index->kind <= INDEX_PLAIN && index->parts[0].column >= 0)
		rows->fields[index->parts[0].column].value.is_indexed = true;
	if (index->kind != INDEX_PRIMARY && index->kind != INDEX_UNIQUE)
		return;
	for (int i = 0; i < index->part_count; i++)
	{
		if (index->parts[i].column < 0 || !definition->columns[index->parts[i].column].not_null)
			return;
		key = bms_add_member(key, index->parts[i].column);
	}
	rows->keys = lappend(rows->keys, key);
}

Rowset *
rowset_of_table(const PlannedTable *table)
{
	const SchemaTable *definition = table->definition;
	Rowset *rows = palloc(sizeof(Rowset));

	*rows = (Rowset){table->name, definition->column_count,
					 palloc(definition->column_count * sizeof(Field)), .is_updatable = true};
	for (int i = 0; i < rows->count; i++)
	{
		const char *name = definition->columns[i].name;

		if (table->columns[i].name != NULL)
			rows->fields[i] = (Field){name, table->columns[i].name, operand_of_target(table, i)};
		else
			rows->fields[i] = (Field){name, quote_identifier(name), UNFIT,
									  psprintf("it reads %s.%s, which is excluded or transformed",
											   table->record->name, name)};
	}
	for (int i = 0; i < definition->index_count; i++)
		note_index(rows, definition, &definition->indexes[i]);
	return rows;
}

const char *
translation_alias(Translation *translation, const char *name)
{
	char *spelled = names_spell(translation->options, name);
	char *alias = makeObjectName(spelled, NULL, NULL);

	for (int attempt = 2; list_member(translation->aliases, makeString(alias)); attempt++)
		alias = makeObjectName(spelled, NULL, psprintf("%d", attempt));
	translation->aliases = lappend(translation->aliases, makeString(alias));
	return quote_identifier(alias);
}

static bool
tables_are_named_alike(const Translation *translation, const char *a, const char *b)
{
	return translation->folds_names ? schema_names_equal(a, b) : strcmp(a, b) == 0;
}

static const char *
add_range(Translation *translation, Range range, const char *sql)
{
	Level *level = translation->level;

	range.alias = translation_alias(translation, range.name);
	range.first_field = level->field_count;
	level->field_count += range.rows->count;
	level->ranges = lappend(level->ranges, memcpy(palloc(sizeof(Range)), &range, sizeof(Range)));
	return psprintf("%s AS %s", sql, range.alias);
}

static const Rowset *
find_rows(Translation *translation, const Syntax *table)
{
	const char *database = table->count > 0 ? table->items[0]->text : NULL;
	const Rowset *rows = NULL;
	Rowset *unknown;
	ListCell *cell;

	foreach(cell, database ? NIL : translation->common_tables)
	{
		CommonTable *common = lfirst(cell);

		if (common->rows != NULL && schema_names_equal(common->syntax->text, table->text))
		{
			common->is_read = true;
			return common->rows;
		}
	}
	rows = translation->find_table(translation, database, table->text);
	if (rows != NULL)
		return rows;
	unknown = palloc0(sizeof(Rowset));
	unknown->sql = quote_qualified_identifier(database, table->text);
	return unknown;
}

static const char *
translate_table(Translation *translation, const Syntax *table, bool is_optional)
{
	const Syntax *alias = syntax_clause(table, "alias");
	Range range = {!alias && table->count > 0 ? table->items[0]->text : NULL,
				   alias ? alias->items[0]->text : table->text,
				   .rows = find_rows(translation, table), .is_optional = is_optional};

	return add_range(translation, range, range.rows->sql);
}

static const char *
translate_derived_table(Translation *translation, const Syntax *named, bool is_optional)
{
	bool is_lateral = syntax_clause(named, "lateral") != NULL;
	Level *level = translation->level;
	Rowset *rows;
	const char *sql;

	translation->level = is_lateral ? level : level->outer;
	rows = translate_query(translation, named->items[0], false);
	translation->level = level;
	rowset_rename(rows, syntax_clause(named, "columns"));
	sql = psprintf("%s(%s)", is_lateral ? "LATERAL " : "", rows->sql);

	/* A lateral query's keys hold only for one row of the tables before it. */
	if (is_lateral)
		rows->keys = NIL;
	return add_range(translation,
					 (Range){NULL, named->text, .rows = rows, .is_optional = is_optional}, sql);
}

static const char *
translate_join(Translation *translation, const Syntax *join, bool is_optional)
{
	Level *level = translation->level;
	bool is_outer = strcmp(join->text, "JOIN") != 0;
	const Syntax *on = syntax_clause(join, "on");
	const char *left = translate_from(translation, join->items[0], is_optional);
	int first_right = level->field_count;
	const char *right = translate_from(translation, join->items[1], is_optional || is_outer);
	const char *condition;

	if (join->items[1]->kind == SYNTAX_JOIN)
		right = psprintf("(%s)", right);
	level->read_fields = NULL;
	condition = on ? translate_truth(translation, on->items[0]) : "true";
	if (on != NULL)
		grouping_learn(translation, on->items[0], is_outer ? first_right : -1, !is_optional);
	return psprintf("%s %s %s ON %s", left, join->text, right, condition);
}

const char *
translate_from(Translation *translation, const Syntax *node, bool is_optional)
{
	check_stack_depth();
	if (node->kind == SYNTAX_TABLE)
		return translate_table(translation, node, is_optional);
	if (node->kind == SYNTAX_JOIN)
		return translate_join(translation, node, is_optional);
	if (node->kind == SYNTAX_NAMED)
		return translate_derived_table(translation, node, is_optional);
	return translation_refuse(translation, "...", "a query in its FROM has no name").sql;
}

const char *
translate_with(Translation *translation, const Syntax *query)
{
	const Syntax *with = syntax_clause(query, "with");
	bool is_recursive = syntax_clause(query, "recursive") != NULL;
	List *parts = NIL;

	for (int i = 0; with != NULL && i < with->count; i++)
	{
		CommonTable *table = palloc0(sizeof(CommonTable));
		const Syntax *body = with->items[i]->items[0];
		Rowset *rows;

		table->syntax = with->items[i];
		table->alias = translation_alias(translation, table->syntax->text);
		translation->common_tables = lcons(table, list_copy(translation->common_tables));
		rows = is_recursive && body->clause_count == 0 && body->items[0]->kind == SYNTAX_SET ?
				   translate_recursive(translation, table) :
				   translate_query(translation, body, false);
		rowset_rename(rows, syntax_clause(table->syntax, "columns"));
		parts = lappend(parts, psprintf("%s AS (%s)", table->alias, rows->sql));
		rows->sql = table->alias;
		table->rows = rows;
	}
	return with ?
			   psprintf("WITH %s%s ", is_recursive ? "RECURSIVE " : "", join_texts(parts, ", ")) :
			   "";
}

static bool
range_is_meant(const Translation *translation, const Range *range, const Syntax *column)
{
	return column->count == 0 ||
		   (tables_are_named_alike(translation, range->name,
								   column->items[column->count - 1]->text) &&
			(column->count == 1 || range->database == NULL ||
			 tables_are_named_alike(translation, range->database, column->items[0]->text)));
}

/* Returns the range that has a column, or NULL.  Sets *number to the field's place in the range. */
static const Range *
find_range(const Translation *translation, const Level *level, const Syntax *column, int *number)
{
	ListCell *cell;

	foreach(cell, level->ranges)
	{
		const Range *range = lfirst(cell);

		if (!range_is_meant(translation, range, column))
			continue;
		for (*number = 0; *number < range->rows->count; ++*number)
			if (schema_names_equal(range->rows->fields[*number].name, column->text))
				return range;
	}
	return NULL;
}

int
find_field(const Translation *translation, const Syntax *node)
{
	int number;
	const Range *range = node->kind == SYNTAX_COLUMN ?
							 find_range(translation, translation->level, node, &number) :
							 NULL;

	return range ? range->first_field + number : -1;
}

static const Syntax *
find_output(const Translation *translation, const Syntax *column, NameOrder order)
{
	const Syntax *select = translation->level->select;

	if (column->kind != SYNTAX_COLUMN || column->count > 0 || order == COLUMNS_ONLY ||
		(order == COLUMNS_FIRST && find_field(translation, column) >= 0))
		return NULL;
	for (int i = 0; i < select->count; i++)
		if (schema_names_equal(select->items[i]->text, column->text))
			return select->items[i]->items[0];
	return NULL;
}

const Syntax *
resolve_output(const Translation *translation, const Syntax *key, NameOrder order)
{
	const Syntax *select = translation->level->select;
	const Syntax *output = find_output(translation, key, order);
	int place =
		key->kind == SYNTAX_NUMBER ? operand_literal_count(operand_of_number(key->text)) : 0;

	if (place >= 1 && place <= select->count)
		return select->items[place - 1]->items[0];
	return output ? output : key;
}

static Operand
read_field(Translation *translation, Level *level, const Range *range, int number)
{
	const Field *field = &range->rows->fields[number];
	const char *name = psprintf("%s.%s", range->alias, field->sql_name);
	Operand value = operand_as_column(field->value, name);

	if (field->problem != NULL)
		return translation_refuse(translation, name, field->problem);
	value.not_null &= !range->is_optional;
	level->read_fields = bms_add_member(level->read_fields, range->first_field + number);
	return level->sees_groups ?
			   grouping_read_field(translation, level, range->first_field + number, value) :
			   value;
}

Operand
translate_column(Translation *translation, const Syntax *column)
{
	NameOrder order = translation->level->name_order;
	const Syntax *output = find_output(translation, column, order);
	const char *table = column->count > 0 ? column->items[column->count - 1]->text : NULL;

	if (output != NULL)
	{
		Operand value;

		translation->level->name_order = COLUMNS_ONLY;
		value = translate_tree(translation, output);
		translation->level->name_order = order;
		return value;
	}
	for (Level *level = translation->level; level != NULL; level = level->outer)
	{
		int number;
		const Range *range = find_range(translation, level, column, &number);

		if (range != NULL)
			return read_field(translation, level, range, number);
	}
	return translation_refuse(translation, quote_qualified_identifier(table, column->text),
							  psprintf("its column %s is not found", column->text));
}
