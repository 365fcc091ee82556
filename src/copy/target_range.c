/*
 * target_range.c
 *		The rows of a target that are to be compared with a range of MySQL's keys.
 *
 * Each bound of a range becomes a condition in Postgres, "the key is after this bound".  A range
 * has the rows that meet the condition for its start and not the condition for its end.  Each range
 * ends where the next starts, so every row of the target is in some range, whatever the conditions
 * are.  It is therefore harmless if Postgres orders text differently from MySQL, or if we can
 * translate only part of a bound.  A row that lands in the wrong range merely becomes a suspect.
 */
#include "postgres.h"

#include "access/genam.h"
#include "catalog/pg_am.h"
#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"
#include "utils/datetime.h"

#include "copy/target_range.h"
#include "relation/relation.h"
#include "shape/source_key.h"

static bool
is_exact_number(Oid type)
{
	return type == INT2OID || type == INT4OID || type == INT8OID || type == NUMERICOID;
}

/* A conversion to a type of the same kind keeps the order, but a transform need not. */
static int
find_column(const Shape *shape, int source_column)
{
	for (int i = 0; !shape->plain && i < shape->data_count; i++)
		if (shape->recipes[i].source_column == source_column && shape->recipes[i].faithful)
			return i;
	return shape_place_of(shape, source_column);
}

/* The target's column for a part of MySQL's key, or -1 if its order is unlikely to be the same. */
static int
find_ordered_column(const Shape *shape, const Target *target, int part)
{
	const SchemaIndex *order = source_key_index(shape->source->definition);
	ColumnKind kind = shape->source->definition->columns[order->parts[part].column].kind;
	int place = find_column(shape, order->parts[part].column);
	Oid type = place >= 0 ? target_attribute(target, place)->atttypid : InvalidOid;
	bool alike;

	if (kind <= COLUMN_DECIMAL)
		alike = is_exact_number(type);
	else if (kind == COLUMN_BINARY || kind == COLUMN_VARBINARY)
		alike = type == BYTEAOID;
	else if (kind == COLUMN_CHAR || kind == COLUMN_VARCHAR)
		alike = type == VARCHAROID || type == TEXTOID ||
				(place >= 0 && target_column_is_caseless(target, place));
	else
		alike = (kind == COLUMN_DATE && type == DATEOID) ||
				(kind == COLUMN_DATETIME && type == TIMESTAMPOID) ||
				(kind == COLUMN_TIMESTAMP && type == TIMESTAMPTZOID);
	return alike && !order->parts[part].descending ? place : -1;
}

bool
target_range_is_indexed(const Shape *shape)
{
	Target *target = target_open(shape->target);
	int first = find_ordered_column(shape, target, 0);
	int leading = shape->source->table->options.source_column != NULL ? 2 : 1;
	bool indexed = false;
	ListCell *cell;

	foreach(cell, first >= 0 ? RelationGetIndexList(target->relation) : NIL)
	{
		Relation index = index_open(lfirst_oid(cell), AccessShareLock);
		Form_pg_index form = index->rd_index;

		for (int i = 0; i < Min(leading, form->indnkeyatts); i++)
			indexed |= index->rd_rel->relam == BTREE_AM_OID && form->indisvalid &&
					   form->indkey.values[i] == target->attributes[first];
		index_close(index, AccessShareLock);
	}
	target_close(target);
	return indexed;
}

/*
 * Translates a literal such as _utf8mb4 x'6162', up to the first byte that is not valid text in
 * Postgres.
 */
static char *
text_sql(const char *literal)
{
	const char *digits = strchr(literal, '\'') + 1;
	size_t digit_count = strlen(digits) - 1;
	char *chars = palloc(digit_count / 2 + 1);
	int length = (int) hex_decode(digits, digit_count, chars);

	return quote_literal_cstr(pnstrdup(chars, pg_encoding_verifymbstr(PG_UTF8, chars, length)));
}

/*
 * Translates a literal such as '2020-02-03 04:05:06'.  Returns NULL for a day that does not exist.
 */
static char *
time_sql(const char *literal)
{
	int year = (int) strtol(literal + strlen("'"), NULL, 10);
	int month = (int) strtol(literal + strlen("'YYYY-"), NULL, 10);
	int day = (int) strtol(literal + strlen("'YYYY-MM-"), NULL, 10);

	if (year < 1 || month < 1 || day < 1 || day > day_tab[isleap(year)][month - 1])
		return NULL;
	return psprintf("%.*s UTC'", (int) strlen(literal) - 1, literal);
}

static const char *
value_sql(const char *literal)
{
	if (literal[0] == '_')
		return text_sql(literal);
	if (literal[0] == '\'')
		return time_sql(literal);
	return literal[0] == 'x' ? psprintf("decode(%s, 'hex')", literal + 1) : literal;
}

/* Returns the condition that a row is after the bound, or, if `after` is false, that it is not. */
static char *
bound_sql(const Shape *shape, const Target *target, List *bound, bool after)
{
	StringInfoData columns;
	StringInfoData values;
	ListCell *cell;

	initStringInfo(&columns);
	initStringInfo(&values);
	foreach(cell, bound)
	{
		int place = find_ordered_column(shape, target, foreach_current_index(cell));
		const char *value = place >= 0 ? value_sql(lfirst(cell)) : NULL;
		const char *comma = columns.len > 0 ? ", " : "";

		if (value == NULL)
			break;
		appendStringInfo(&columns, "%st.%s", comma, target_column_sql(target, place));
		appendStringInfo(&values, "%s%s", comma, value);
	}
	if (columns.len == 0)
		return after || bound == NIL ? "true" : "false";
	return psprintf("(%s) %s (%s)", columns.data, after ? ">" : "<=", values.data);
}

char *
target_range_sql(const Shape *shape, KeyRange keys)
{
	Target *target = target_open(shape->target);
	char *sql = psprintf("%s AND %s", bound_sql(shape, target, keys.after, true),
						 bound_sql(shape, target, keys.up_to, false));

	target_close(target);
	return sql;
}

bool
target_range_is_exact(const Shape *shape)
{
	const SchemaIndex *order = source_key_index(shape->source->definition);
	Target *target = target_open(shape->target);
	bool exact = true;

	for (int i = 0; exact && i < order->part_count; i++)
		exact = find_ordered_column(shape, target, i) >= 0 &&
				shape->source->definition->columns[order->parts[i].column].charset == NULL;
	target_close(target);
	return exact;
}
