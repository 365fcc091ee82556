/*
 * grouping.c
 *		Translates GROUP BY, and the columns that a grouped query reads outside its aggregates.
 *
 * MySQL lets a grouped query read any column that the group's keys determine, through unique keys
 * and the equalities of joins.  Postgres follows only a table's primary key.  So we work out which
 * columns are determined, and add those that are read to the GROUP BY, which changes no group.  For
 * any other column MySQL would give an arbitrary value, and we refuse the query.
 *
 * The texts in a group may be equal and still be spelled differently.  We then use the least of
 * them, unless a unique key shows that they all come from one row.
 */
#include "postgres.h"

#include "migrate/query.h"

/* Rows that agree in all the fields of `from` agree in the field `to`. */
typedef struct Implication
{
	Bitmapset *from;
	int to;
} Implication;

typedef struct GroupKey
{
	const Syntax *syntax;
	int field; /* the field's number if the key is a column; else -1 */
	Operand value;
	const char *sql;
} GroupKey;

static void
imply(Level *level, Bitmapset *from, int to)
{
	Implication *implication = palloc(sizeof(Implication));

	*implication = (Implication){from, to};
	level->implications = lappend(level->implications, implication);
}

/*
 * Returns the members of `fields` below `end`. Whether an outer join finds a match depends on all
 * the fields that its condition reads from the left side, so only all of them together determine a
 * field on the right.
 */
static Bitmapset *
fields_before(const Bitmapset *fields, int end)
{
	Bitmapset *before = NULL;

	for (int i = bms_next_member(fields, -1); i >= 0 && i < end; i = bms_next_member(fields, i))
		before = bms_add_member(before, i);
	return before;
}

static void
learn_equality(Translation *translation, const Syntax *known, const Syntax *sought,
			   int first_optional, bool always_holds)
{
	Level *level = translation->level;
	int from = find_field(translation, known);
	int to = find_field(translation, sought);
	bool is_constant = known->kind == SYNTAX_NUMBER || known->kind == SYNTAX_STRING;

	if (to < 0 || (from < 0 && !is_constant))
		return;
	if (first_optional >= 0)
	{
		Bitmapset *left = fields_before(level->read_fields, first_optional);

		if (to >= first_optional && from < first_optional && (always_holds || left != NULL))
			imply(level, left, to);
	}
	else if (from >= 0 || always_holds)
		imply(level, from >= 0 ? bms_make_singleton(from) : NULL, to);
}

void
grouping_learn(Translation *translation, const Syntax *condition, int first_optional,
			   bool always_holds)
{
	for (int i = 0; i < condition->count; i++)
	{
		if (syntax_is_call(condition, "and"))
			grouping_learn(translation, condition->items[i], first_optional, always_holds);
		else if (syntax_is_call(condition, "=") && condition->count == 2)
			learn_equality(translation, condition->items[i], condition->items[1 - i],
						   first_optional, always_holds);
	}
}

static bool
has_key_among(const Range *range, const Bitmapset *fields)
{
	ListCell *cell;

	foreach(cell, range->rows->keys)
	{
		int i = bms_next_member(lfirst(cell), -1);

		while (i >= 0 && bms_is_member(range->first_field + i, fields))
			i = bms_next_member(lfirst(cell), i);
		if (i < 0)
			return true;
	}
	return false;
}

/*
 * Adds to *fields every field that they determine.  Returns the fields of the ranges in which they
 * determine a unique key, and so a single row.
 */
static Bitmapset *
add_determined(const Level *level, Bitmapset **fields)
{
	Bitmapset *identical = NULL;
	int count;
	ListCell *cell;

	do
	{
		count = bms_num_members(*fields);
		foreach(cell, level->implications)
		{
			const Implication *implication = lfirst(cell);

			if (bms_is_subset(implication->from, *fields))
				*fields = bms_add_member(*fields, implication->to);
		}
		foreach(cell, level->ranges)
		{
			const Range *range = lfirst(cell);

			if (has_key_among(range, *fields))
				identical = bms_add_range(identical, range->first_field,
										  range->first_field + range->rows->count - 1);
		}
		*fields = bms_add_members(*fields, identical);
	} while (bms_num_members(*fields) > count);
	return identical;
}

static bool
has_rollup(const Level *level)
{
	return syntax_clause(level->select, "rollup") != NULL;
}

void
grouping_begin(Translation *translation)
{
	Level *level = translation->level;
	const Syntax *clause = syntax_clause(level->select, "group");

	for (int i = 0; clause != NULL && i < clause->count; i++)
	{
		GroupKey *key = palloc(sizeof(GroupKey));

		key->syntax = resolve_output(translation, clause->items[i]->items[0], COLUMNS_FIRST);
		key->field = find_field(translation, key->syntax);
		key->value = operand_settled(translate_tree(translation, key->syntax));
		key->sql = translate_key(translation, key->value);
		level->group_keys = lappend(level->group_keys, key);
		if (key->field >= 0)
			level->determined = bms_add_member(level->determined, key->field);
	}

	/* The rows of a ROLLUP's totals have only some of the keys. */
	if (!has_rollup(level))
		level->identical = add_determined(level, &level->determined);
	level->sees_groups = clause != NULL;
}

const char *
grouping_clause(const Level *level)
{
	List *keys = NIL;
	ListCell *cell;

	foreach(cell, level->group_keys)
		keys = lappend(keys, pstrdup(((GroupKey *) lfirst(cell))->sql));
	if (keys == NIL)
		return "";
	return psprintf(has_rollup(level) ? " GROUP BY ROLLUP (%s)" : " GROUP BY %s",
					join_texts(list_concat(keys, level->further_keys), ", "));
}

static Operand
least_spelling(Operand text)
{
	text = operand_like(text, psprintf("min(%s::text COLLATE \"C\")", text.sql));
	text.vagueness |= VAGUE_SPELLING;
	return text;
}

static Operand
value_of_key(const Level *level, const GroupKey *key)
{
	Operand value = key->value;

	value.not_null &= !has_rollup(level);
	if (value.sort != SORT_TEXT || strcmp(value.sql, key->sql) == 0)
		return value;
	value = least_spelling(value);
	if (has_rollup(level))
		value.sql = psprintf("(CASE WHEN grouping(%s) = 0 THEN %s END)", key->sql, value.sql);
	return value;
}

bool
grouping_read_key(Translation *translation, const Syntax *node, Operand *value)
{
	const Level *level = translation->level;
	ListCell *cell;

	foreach(cell, level->sees_groups ? level->group_keys : NIL)
	{
		if (syntax_equal(((GroupKey *) lfirst(cell))->syntax, node))
		{
			*value = value_of_key(level, lfirst(cell));
			return true;
		}
	}
	return false;
}

Operand
grouping_read_field(Translation *translation, Level *level, int field, Operand value)
{
	bool is_identical = bms_is_member(field, level->identical);
	ListCell *cell;

	if (value.bare == NULL)
		return value;
	foreach(cell, level->group_keys)
	{
		const GroupKey *key = lfirst(cell);

		if (key->field == field && (!is_identical || strcmp(key->sql, value.bare) == 0))
			return value_of_key(level, key);
	}
	if (!bms_is_member(field, level->determined))
		return translation_refuse(
			translation, value.sql,
			psprintf("its GROUP BY does not determine %s, of which MySQL takes any value",
					 value.bare));
	if (value.sort == SORT_TEXT && !is_identical)
		return least_spelling(value);
	foreach(cell, level->further_keys)
	{
		if (strcmp(lfirst(cell), value.bare) == 0)
			return value;
	}
	level->further_keys = lappend(level->further_keys, pstrdup(value.bare));
	return value;
}

/* Returns the positions of the GROUP BY keys in the select list, or NULL if one is not selected. */
static Bitmapset *
find_outputs_of_keys(const Level *level)
{
	Bitmapset *outputs = NULL;
	ListCell *cell;

	foreach(cell, level->group_keys)
	{
		int i = 0;

		while (i < level->select->count && !syntax_equal(level->select->items[i]->items[0],
														 ((GroupKey *) lfirst(cell))->syntax))
			i++;
		if (i == level->select->count)
			return NULL;
		outputs = bms_add_member(outputs, i);
	}
	return outputs;
}

List *
grouping_find_keys(Translation *translation)
{
	const Level *level = translation->level;
	List *keys = NIL;

	if (level->group_keys != NIL)
	{
		Bitmapset *outputs = has_rollup(level) ? NULL : find_outputs_of_keys(level);

		return outputs ? list_make1(outputs) : NIL;
	}
	for (int i = 0; i < level->select->count; i++)
	{
		int field = find_field(translation, level->select->items[i]->items[0]);
		Bitmapset *fields = field >= 0 ? bms_make_singleton(field) : NULL;

		if (field >= 0 && bms_num_members(add_determined(level, &fields)) == level->field_count)
			keys = lappend(keys, bms_make_singleton(i));
	}
	return keys;
}
