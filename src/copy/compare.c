/*
 * compare.c
 *		Comparing a range of a MySQL table with its target, and listing the keys that differ.
 *
 * The two sides are read at different moments while the stream goes on, and nothing is locked.  So
 * a key that differs is only a suspect, which the stream reads again (see refresh.c).  What counts
 * is that no wrong row is missed.  A row that agrees either is right, or has a logged change
 * between the two moments that makes it so.
 *
 * MySQL is read first, since its last key ends the range.  Where Postgres orders the keys in
 * another way, as it does text, there is no such range in the target.  MySQL is then read to its
 * end, still in short reads, and the two sides are paired by hashes in a temporary file.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "catalog/suspects.h"
#include "copy/compare.h"
#include "copy/differences.h"
#include "relation/blame.h"
#include "shape/source_key.h"
#include "target/links.h"

typedef struct RangeComparison
{
	Shape *shape;
	Links *links;
	Comparison *of_target;
	Comparison *of_links; /* NULL if the table has no link table */
} RangeComparison;

static bool
is_exact_number(Oid type)
{
	return type == INT2OID || type == INT4OID || type == INT8OID || type == NUMERICOID;
}

bool
compare_goes_by_ranges(Shape *shape)
{
	const SchemaTable *definition = shape->source->definition;
	const SchemaIndex *order = source_key_index(definition);
	Target *target = target_open(shape->target);
	bool aligned = !shape->target->key.hashed;

	for (int i = 0; aligned && i < order->part_count; i++)
	{
		ColumnKind kind = definition->columns[order->parts[i].column].kind;
		int place = shape_place_of(shape, order->parts[i].column);
		Oid type = place >= 0 ? target_attribute(target, place)->atttypid : InvalidOid;

		aligned = !order->parts[i].descending &&
				  (kind <= COLUMN_DECIMAL ?
					   is_exact_number(type) :
					   (kind == COLUMN_BINARY || kind == COLUMN_VARBINARY) && type == BYTEAOID);
	}
	target_close(target);
	return aligned;
}

/* Postgres's condition for one end of a range.  MySQL's literals are numbers, or X'...'. */
static char *
bound_sql(const Sides *sides, const SchemaIndex *order, List *bound, const char *operator)
{
	StringInfoData columns;
	StringInfoData values;
	ListCell *cell;

	if (bound == NIL)
		return "true";
	initStringInfo(&columns);
	initStringInfo(&values);
	foreach(cell, bound)
	{
		const char *literal = lfirst(cell);
		const char *comma = columns.len > 0 ? ", " : "";
		int place = shape_place_of(sides->shape, order->parts[foreach_current_index(cell)].column);

		appendStringInfo(&columns, "%st.%s", comma,
						 quote_identifier(list_nth(sides->mapping->column_names, place)));
		appendStringInfo(&values, "%s%s", comma,
						 literal[0] == 'X' ? psprintf("decode(%s, 'hex')", literal + 1) : literal);
	}
	return psprintf("(%s) %s (%s)", columns.data, operator, values.data);
}

static void
add_source_row(void *arg, const ResultRow *selected)
{
	const RangeComparison *range = arg;
	Row *source =
		row_from_select(&range->shape->source->codec, selected->values, selected->lengths);
	Row *row = range->shape->mode != MODE_NONE ? shape_row(range->shape, source) : NULL;

	if (row != NULL)
		comparison_add(range->of_target, SIDE_SOURCE, row, source);
	if (range->of_links != NULL)
		comparison_add(range->of_links, SIDE_SOURCE, links_row(range->links, source), source);
}

static void
add_target_row(void *comparison, Row *row)
{
	comparison_add(comparison, SIDE_TARGET, row, NULL);
}

/* Reads the target's side, and lists what differs.  False if MySQL cannot be asked for some row. */
static bool
list_differences(Sides *sides, Comparison *comparison, const SchemaIndex *order, KeyRange keys)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext context = AllocSetContextCreate(caller, "suspects", ALLOCSET_DEFAULT_SIZES);
	Differences differences;
	bool listed = true;
	Slice slice;

	sides_scan_target(sides,
					  psprintf("%s AND %s", bound_sql(sides, order, keys.after, ">"),
							   bound_sql(sides, order, keys.up_to, "<=")),
					  add_target_row, comparison);
	differences = comparison_end(comparison);
	MemoryContextSwitchTo(context);
	while (listed && (slice = differences_slice(sides, &differences, SUSPECTS_AT_ONCE)).count > 0)
	{
		Suspects suspects = {.kind = SUSPECT_KEYS};

		for (int i = 0; listed && i < slice.count; i++)
		{
			const Row *key = difference_source_key(sides, slice.items[i]);

			listed = key != NULL;
			if (listed)
				suspects.values = source_key_append_texts(suspects.values, sides->source, key);
		}
		suspects_add(sides->source->table, &suspects);
		MemoryContextReset(context);
	}
	MemoryContextSwitchTo(caller);
	differences_close(&differences);
	return listed;
}

static List *
copy_bound(List *bound)
{
	List *copy = NIL;
	ListCell *cell;

	foreach(cell, bound)
		copy = lappend(copy, pstrdup(lfirst(cell)));
	return copy;
}

RangeOutcome
compare_next_range(Shape *shape, TableScan *scan, int64 *rows)
{
	bool by_ranges = compare_goes_by_ranges(shape);
	KeyRange keys = {copy_bound(scan->range.after), scan->range.up_to};
	RangeComparison range = {shape, links_of(shape)};
	Sides *sides = sides_create(scan->origin, shape);
	Sides *link_sides = range.links ? sides_create(scan->origin, links_shape(range.links)) : NULL;
	bool fits;

	/* The user has given a key column another type since the table was cut into ranges. */
	if (!by_ranges && (keys.after != NIL || keys.up_to != NIL))
		return OUTCOME_NEEDS_WHOLE;

	range.of_target = comparison_begin(sides);
	range.of_links = link_sides ? comparison_begin(link_sides) : NULL;
	blame_rows_of(shape->source);
	do
	{
		fits = scan_read(scan, scan->definition, add_source_row, &range);
		*rows += fits ? scan->rows : 0;
	} while (fits && !by_ranges && !scan->finished);
	if (!fits)
		return OUTCOME_REDEFINED;

	if (!scan->finished)
		keys.up_to = scan->range.after;
	if (!list_differences(sides, range.of_target, scan->order, keys) ||
		(link_sides != NULL && !list_differences(link_sides, range.of_links, scan->order, keys)))
		return OUTCOME_NEEDS_WHOLE;
	return OUTCOME_NONE;
}
