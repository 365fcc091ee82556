/*
 * source_key.c
 *		MySQL's own key of a table, by which its rows are read in ranges and asked for again.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "fmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "mysql/connection.h"
#include "shape/rules.h"
#include "shape/source_key.h"
#include "types/compatibility.h"

/* See label_bound_condition(), which may have to list all of a column's values. */
#define MAX_LISTED_BITS 12

/* The values of an ENUM or a SET are numbered from 0, which is the empty value. */
static int
label_value_count(const SchemaColumn *column)
{
	return column->kind == COLUMN_SET ? 1 << column->label_count : column->label_count + 1;
}

/*
 * Whether MySQL can find a bound on the column in an index.  If not, each short read would go
 * through all the rows before its own.  A FLOAT(M,D) is compared by an expression; see
 * value_key_expression().
 */
static bool
can_be_bounded(const SchemaColumn *column)
{
	if (column->kind == COLUMN_SET)
		return column->label_count <= MAX_LISTED_BITS;
	return column->label_count < 1 << MAX_LISTED_BITS &&
		   !(column->kind == COLUMN_FLOAT && column->length > 0);
}

/*
 * MySQL cannot read in the order of a prefix index or a hash index, and it sorts long values by
 * their beginning only.
 */
const SchemaIndex *
source_key_index(const SchemaTable *definition)
{
	const SchemaIndex *key = schema_row_key(definition);

	if (key == NULL || key->long_hash)
		return NULL;
	for (int i = 0; i < key->part_count; i++)
		if (key->parts[i].prefix > 0 || !can_be_bounded(&definition->columns[key->parts[i].column]))
			return NULL;
	return key;
}

bool
source_key_is_usable(const Shape *shape)
{
	const SchemaTable *definition = shape->source->definition;
	const SchemaIndex *index = source_key_index(definition);

	/* MySQL looks for a key only in the partition where it belongs. */
	if (index == NULL || shape_lacks_own_key(shape) || shape->source->table->rows_misplaced)
		return false;
	for (int i = 0; i < definition->column_count; i++)
		if (shape->source->key.includes[i] ?
				rules_hide_column(&shape->source->table->options, definition->columns[i].name) :
				shape->key_inputs[i])
			return false;
	return true;
}

static bool
collations_equal(const SchemaColumn *a, const SchemaColumn *b)
{
	return strcmp(a->collation ? a->collation : "", b->collation ? b->collation : "") == 0;
}

static bool
key_parts_stay(const SchemaIndex *old, const SchemaIndex *new, const int *old_places)
{
	if (old == NULL || new == NULL)
		return old == new;
	if (old->part_count != new->part_count)
		return false;
	for (int i = 0; i < new->part_count; i++)
	{
		int column = new->parts[i].column;

		if ((old_places ? old_places[column] : column) != old->parts[i].column ||
			new->parts[i].descending != old->parts[i].descending)
			return false;
	}
	return true;
}

bool
source_key_stays(const SchemaTable *old, const SchemaTable *new, const int *old_places)
{
	const SchemaIndex *key = source_key_index(new);

	if (!key_parts_stay(source_key_index(old), key, old_places))
		return false;
	for (int i = 0; key != NULL && i < key->part_count; i++)
	{
		const SchemaColumn *after = &new->columns[key->parts[i].column];
		const SchemaColumn *before = &old->columns[old_places[key->parts[i].column]];

		/* Labels are sorted by their numbers. */
		if (!type_change_keeps_values(before, after) || !collations_equal(before, after) ||
			(before->kind != after->kind && after->kind > COLUMN_BIGINT) ||
			(after->label_count > 0 &&
			 strcmp(schema_column_type(before), schema_column_type(after)) != 0))
			return false;
	}
	return true;
}

bool
definitions_read_alike(const SchemaTable *a, const SchemaTable *b)
{
	if (a->column_count != b->column_count ||
		!key_parts_stay(schema_row_key(a), schema_row_key(b), NULL))
		return false;
	for (int i = 0; i < a->column_count; i++)
	{
		const SchemaColumn *one = &a->columns[i];
		const SchemaColumn *other = &b->columns[i];

		if (!schema_names_equal(one->name, other->name) || one->not_null != other->not_null ||
			!collations_equal(one, other) ||
			strcmp(schema_column_type(one), schema_column_type(other)) != 0)
			return false;
	}
	return true;
}

List *
source_key_append_texts(List *texts, const Mapping *source, const Row *row)
{
	for (int i = 0; i < source->key.count; i++)
	{
		int column = source->key.columns[i];

		texts = lappend(texts, mapping_value_text(source, column, row->values[column]));
	}
	return texts;
}

bool
source_key_may_be_altered(const Mapping *source, const Row *row)
{
	for (int i = 0; i < source->key.count; i++)
	{
		int column = source->key.columns[i];

		if (!row->nulls[column] &&
			value_may_be_altered(&source->codec.columns[column], row->values[column]))
			return true;
	}
	return false;
}

static void
set_from_text(const Mapping *source, Row *row, int column, char *text)
{
	const ValueCodec *codec = &source->codec.columns[column];
	Oid input;
	Oid parameter;

	/*
	 * Pass the typmod only for a numeric, which needs its scale to get the same bytes as MySQL's
	 * value.  A text might be too long for its typmod.
	 */
	getTypeInputInfo(codec->type, &input, &parameter);
	row->values[column] = OidInputFunctionCall(input, text, parameter,
											   codec->type == NUMERICOID ? codec->typmod : -1);
	row->nulls[column] = text == NULL;
	row->absent[column] = false;
}

Row *
source_row_from_texts(const Mapping *source, const int *columns, int count, List *texts, int first)
{
	Row *row = row_create_empty(source->codec.column_count);

	for (int i = 0; i < count; i++)
		set_from_text(source, row, columns[i], list_nth(texts, first + i));
	return row;
}

static const char *
literal_of(const Mapping *source, int column, const Row *row)
{
	if (row->nulls[column])
		return NULL;
	return value_datum_literal(&source->codec.columns[column], row->values[column]);
}

char *
source_row_condition(const Mapping *source, const int *columns, int count, const Row *row)
{
	StringInfoData sql;

	initStringInfo(&sql);
	for (int i = 0; i < count; i++)
	{
		const ValueCodec *codec = &source->codec.columns[columns[i]];
		const char *literal = literal_of(source, columns[i], row);

		if (literal == NULL)
			return NULL;
		appendStringInfo(&sql, "%s%s = %s", i > 0 ? " AND " : "",
						 value_key_expression(codec->column), literal);
	}
	return sql.data;
}

/*
 * Uses IN where possible: MySQL does a binary search in a list, but tries OR alternatives one by
 * one.
 */
char *
source_keys_condition(const Mapping *source, List *rows)
{
	const RowKey *key = &source->key;
	bool as_list = key->count == 1;
	StringInfoData sql;
	ListCell *cell;

	initStringInfo(&sql);
	foreach(cell, rows)
	{
		const Row *row = lfirst(cell);
		const char *term = as_list ? literal_of(source, key->columns[0], row) :
									 source_row_condition(source, key->columns, key->count, row);

		if (term == NULL)
			return NULL;
		if (sql.len > 0)
			appendStringInfoString(&sql, as_list ? ", " : " OR ");
		appendStringInfoString(&sql, term);
	}
	if (!as_list)
		return sql.data;
	return psprintf("%s IN (%s)",
					value_key_expression(&source->definition->columns[key->columns[0]]), sql.data);
}

/*
 * The values of an ENUM or a SET that lie beyond `number`, or equal it where `if_equal` holds.
 *
 * For these types, MySQL uses an index for a list of values, but not for < or >.  And it sorts the
 * rows anew if it sees that only one value is wanted.  Listing that value twice hides this from
 * MySQL, and adding a value that does not exist hides it from MariaDB.
 */
static char *
label_bound_condition(const SchemaColumn *column, int number, bool greater, const char *if_equal)
{
	const char *name = quote_mysql_name(column->name);
	int count = label_value_count(column);
	int first = greater ? number + 1 : 0;
	int end = greater ? count : number;
	StringInfoData sql;

	initStringInfo(&sql);
	if (first < end)
	{
		appendStringInfo(&sql, "%s IN (%d", name, first);
		for (int i = first + 1; i < end; i++)
			appendStringInfo(&sql, ", %d", i);
		appendStringInfoString(&sql, ") OR ");
	}
	appendStringInfo(&sql, "%s IN (%d, %d /*M! , %d */) AND (%s)", name, number, number, count,
					 if_equal);
	return sql.data;
}

/* "a > 1 OR a = 1 AND (b > 2)", which MySQL turns into ranges of the index. */
char *
source_bound_condition(const SchemaTable *definition, const SchemaIndex *order, List *bound,
					   bool after)
{
	const char *at_bound = after ? "FALSE" : "TRUE";
	char *condition = NULL;

	for (int i = list_length(bound) - 1; i >= 0; i--)
	{
		const SchemaColumn *column = &definition->columns[order->parts[i].column];
		const char *operand = value_key_expression(column);
		const char *literal = list_nth(bound, i);
		char sign = after != order->parts[i].descending ? '>' : '<';

		if (column->label_count > 0 && can_be_bounded(column))
			condition = label_bound_condition(column, pg_strtoint32(literal), sign == '>',
											  condition ? condition : at_bound);
		else if (condition == NULL)
			condition = psprintf("%s %c%s %s", operand, sign, after ? "" : "=", literal);
		else
			condition = psprintf("%s %c %s OR %s = %s AND (%s)", operand, sign, literal, operand,
								 literal, condition);
	}
	return condition ? condition : "TRUE";
}

char *
source_order_sql(const SchemaTable *definition, const SchemaIndex *order, bool backwards)
{
	StringInfoData sql;

	initStringInfo(&sql);
	for (int i = 0; i < order->part_count; i++)
		appendStringInfo(&sql, "%s%s%s", i > 0 ? ", " : "",
						 value_key_expression(&definition->columns[order->parts[i].column]),
						 order->parts[i].descending != backwards ? " DESC" : "");
	return sql.data;
}

Row *
source_key_of_target_row(const Shape *shape, const Row *row)
{
	const Mapping *source = shape->source;
	Row *key = row_create_empty(source->codec.column_count);

	for (int i = 0; i < shape->target->key.count; i++)
	{
		int column = shape->target->key.columns[i];

		if (shape->mirrored[column] >= 0 && !row->nulls[column])
			row_take(key, shape->mirrored[column], row, column);
	}
	return row_has_all(key, source->key.includes, source->codec.column_count) ? key : NULL;
}
