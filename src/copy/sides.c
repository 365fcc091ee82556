/*
 * sides.c
 *		A MySQL table and its target, each read as the rows that the target should hold.
 */
#include "postgres.h"

#include "commands/progress.h"
#include "miscadmin.h"
#include "pgstat.h"

#include "copy/rendering.h"
#include "copy/sides.h"
#include "copy/snapshot.h"
#include "copy/target_range.h"
#include "relation/blame.h"
#include "report/progress.h"
#include "shape/source_key.h"

/* A scan of a whole target takes long, so it checks this often whether its work is still wanted. */
#define ROWS_PER_CHECK 8192

typedef struct SidesState
{
	MemoryContext context;
	Rendering *rendering;
	TableScan *scan;
	int64 rows_read;
} SidesState;

typedef struct Visitor
{
	Sides *sides;
	RowVisitor *visit;
	void *arg;
} Visitor;

Sides *
sides_create(Upstream *upstream, Shape *shape)
{
	Sides *sides = palloc0(sizeof(Sides));

	sides->upstream = upstream;
	sides->shape = shape;
	sides->source = shape->source;
	sides->mapping = shape->target;
	sides->hasher = row_hasher_create(shape->target, shape->data_count);
	sides->expected = shape->source->definition;
	sides->state = palloc0(sizeof(SidesState));
	sides->state->context = CurrentMemoryContext;

	/* The lock that this takes also keeps the target's columns from changing. */
	target_close(target_open(shape->target));
	return sides;
}

static void
count_row(Sides *sides)
{
	CHECK_FOR_INTERRUPTS();
	pgstat_progress_update_param(PROGRESS_COPY_TUPLES_PROCESSED, ++sides->state->rows_read);
	progress_advance(1);
}

static TableScan *
scan_of(Sides *sides)
{
	SidesState *state = sides->state;
	MemoryContext caller;

	if (sides->snapshot_scan != NULL || state->scan != NULL)
		return sides->snapshot_scan ? sides->snapshot_scan : state->scan;
	caller = MemoryContextSwitchTo(state->context);
	if (sides->rendered)
		state->rendering = rendering_create(sides->shape);
	state->scan = scan_create(sides->upstream, sides->shape,
							  sides->rendered ? rendering_select_list(state->rendering) : NULL);
	MemoryContextSwitchTo(caller);
	return state->scan;
}

List *
sides_copy_bound(List *bound)
{
	List *copy = NIL;
	ListCell *cell;

	foreach(cell, bound)
		copy = lappend(copy, pstrdup(lfirst(cell)));
	return copy;
}

static void
read_selected(Sides *sides, KeyRange range, const char *condition, ScanVisitor *visit, void *arg)
{
	TableScan *scan = scan_of(sides);
	bool ends_range = sides->ends_range;

	scan->range = range;
	scan->condition =
		sides->presence ? psprintf("(%s) AND (%s)", condition, sides->presence) : condition;
	if (scan == sides->snapshot_scan)
	{
		scan_read_in_snapshot(scan, false, visit, arg);
		return;
	}
	if (ends_range && sides->read_limit > 0)
		scan->limit = sides->read_limit;
	do
		sides->outdated |= !scan_read(scan, sides->expected, visit, arg);
	while (!sides->outdated && !scan->finished && !ends_range);
	if (ends_range && !scan->finished)
	{
		sides->range.up_to = sides_copy_bound(scan->range.after);
		sides->read_limit = scan->limit;
	}
	sides->ends_range = false;
	if (sides->outdated && sides->line_up == NULL)
		raise_needs_definition("its definition has changed in MySQL");
}

void
sides_scan_selected(Sides *sides, ScanVisitor *visit, void *arg)
{
	read_selected(sides, sides->range, "TRUE", visit, arg);
}

static void
visit_source_row(void *arg, const ResultRow *selected)
{
	const Visitor *visitor = arg;
	Sides *sides = visitor->sides;
	Row *row = shape_row(sides->shape, sides->rendered ?
										   rendering_read(sides->state->rendering, selected) :
										   row_from_select(&sides->source->codec, selected->values,
														   selected->lengths));

	count_row(sides);
	if (row != NULL && sides->records_altered)
		mapping_record_altered(sides->mapping, row);
	if (row != NULL)
		visitor->visit(visitor->arg, row);
}

static void
visit_target_row(Row *row, void *arg)
{
	const Visitor *visitor = arg;

	count_row(visitor->sides);
	if (scan_check_hook != NULL && visitor->sides->state->rows_read % ROWS_PER_CHECK == 0)
		scan_check_hook();
	visitor->visit(visitor->arg, row);
}

void
sides_scan_target(Sides *sides, const char *condition, RowVisitor *visit, void *arg)
{
	lookup_each(sides->mapping, sink_rows_sql(sides->shape, "", condition), NIL, visit_target_row,
				&(Visitor){sides, visit, arg});
}

void
sides_scan(Sides *sides, Side side, RowVisitor *visit, void *arg)
{
	if (sides->read != NULL)
		sides->read(sides, side, visit, arg);
	else if (side == SIDE_SOURCE)
		read_selected(sides, sides->range, "TRUE", visit_source_row, &(Visitor){sides, visit, arg});
	else if (sides->range.after != NIL || sides->range.up_to != NIL)
		sides_scan_target(sides, target_range_sql(sides->shape, sides->range), visit, arg);
	else
		sides_scan_target(sides, "true", visit, arg);
}

/* MySQL's condition for the row that a key of the target stands for, or NULL. */
static char *
key_condition(const Sides *sides, const Row *row)
{
	const Mapping *source = sides->source;
	const Row *key = source_key_of_target_row(sides->shape, row);

	/* Rows are fetched only by MySQL's own key, since MySQL may have no index for any other. */
	if (key == NULL || source->key.keyless || source->key.declared || source->table->rows_misplaced)
		return NULL;
	return source_row_condition(source, source->key.columns, source->key.count, key);
}

bool
sides_can_fetch(const Sides *sides, const Row *key)
{
	/* A table without snapshots is read from a file, which has no index. */
	if (sides->snapshot_scan != NULL && !table_is_transactional(sides->source->definition))
		return false;
	return sides->read == NULL && !sides->mapping->key.keyless && key_condition(sides, key) != NULL;
}

void
sides_fetch(Sides *sides, Side side, List *keys, RowVisitor *visit, void *arg)
{
	Visitor visitor = {sides, visit, arg};
	StringInfoData sql;
	ListCell *cell;

	if (side == SIDE_TARGET)
	{
		char *from;
		char *condition;

		lookup_keys_sql(sides->mapping, &from, &condition);
		lookup_each(sides->mapping, sink_rows_sql(sides->shape, from, condition), keys,
					visit_target_row, &visitor);
		return;
	}
	initStringInfo(&sql);
	foreach(cell, keys)
		appendStringInfo(&sql, "%s%s", sql.len > 0 ? " OR " : "",
						 key_condition(sides, lfirst(cell)));
	scan_of(sides)->lists_keys = true;
	read_selected(sides, (KeyRange){0}, sql.data, visit_source_row, &visitor);
	scan_of(sides)->lists_keys = false;
}
