/*
 * compare.c
 *		Comparing a range of a MySQL table with its target, and listing the keys that differ.
 *
 * The two sides are read at different moments while the stream goes on, and nothing is locked.  So
 * a key that differs is only a suspect, which the stream worker reads again (see refresh.c).  What
 * matters is that no wrong row is missed.  If a row agrees, either it is right, or the log has a
 * change between the two moments that will make it right.
 *
 * MySQL is read first, since its last key ends the range.  Ranges are of no use if Postgres orders
 * the keys very differently, or has no index to read a range by.  The table is then compared in one
 * pass: MySQL is read to its end, still in short reads, and the two sides are paired in a temporary
 * file.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "catalog/suspects.h"
#include "copy/compare.h"
#include "copy/differences.h"
#include "copy/target_range.h"
#include "relation/blame.h"
#include "shape/source_key.h"
#include "target/links.h"

/*
 * We stop comparing by ranges if the keys that only one side has are more than MIN_UNPAIRED_LIMIT,
 * and more than one in UNPAIRED_SHARE of MySQL's rows in the range.
 */
#define MIN_UNPAIRED_LIMIT 100
#define UNPAIRED_SHARE 8

typedef struct RangeComparison
{
	Shape *shape;
	Links *links;
	Comparison *of_target;
	Comparison *of_links; /* NULL if the table has no link table */
} RangeComparison;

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

/* Reads the target's side, and lists what differs. */
static RangeOutcome
list_differences(Sides *sides, Comparison *comparison, KeyRange keys)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext context = AllocSetContextCreate(caller, "suspects", ALLOCSET_DEFAULT_SIZES);
	Differences differences;
	bool listed = true;
	Slice slice;

	sides_scan_target(sides, target_range_sql(sides->shape, keys), add_target_row, comparison);
	differences = comparison_end(comparison);
	if ((keys.after != NIL || keys.up_to != NIL) &&
		differences.unpaired > Max(MIN_UNPAIRED_LIMIT, differences.source_rows / UNPAIRED_SHARE) &&
		!target_range_is_exact(sides->shape))
	{
		differences_close(&differences);
		return OUTCOME_UNORDERED;
	}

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
	return listed ? OUTCOME_NONE : OUTCOME_NEEDS_WHOLE;
}

RangeOutcome
compare_next_range(Shape *shape, TableScan *scan, bool by_ranges, int64 *rows)
{
	KeyRange keys = {sides_copy_bound(scan->range.after), scan->range.up_to};
	RangeComparison range = {shape, links_of(shape)};
	Sides *sides = sides_create(scan->upstream, shape);
	Sides *link_sides = range.links ? sides_create(scan->upstream, links_shape(range.links)) : NULL;
	RangeOutcome outcome;
	bool fits;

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
	outcome = list_differences(sides, range.of_target, keys);
	if (link_sides == NULL)
		return outcome;
	if (outcome == OUTCOME_NONE)
		return list_differences(link_sides, range.of_links, keys);
	comparison_close(range.of_links);
	return outcome;
}
