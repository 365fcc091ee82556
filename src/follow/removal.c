/*
 * removal.c
 *		Deleting the rows that went with a partition.
 */
#include "postgres.h"

#include "feed/outlet.h"
#include "follow/removal.h"
#include "target/contents.h"
#include "target/partition.h"

#define MAX_BATCH_BYTES ((size_t) 16 * 1024 * 1024)

typedef struct Removal
{
	Outlet *outlet;
	const Stamp *stamp;
} Removal;

static void
delete_row(Row *row, void *arg)
{
	const Removal *removal = arg;
	Batch *batch = removal->outlet->sink->batch;

	outlet_change(removal->outlet, row, NULL, removal->stamp, false);
	if (batch_size(batch) > MAX_BATCH_BYTES)
		batch_flush(batch);
}

/* A history, soft deletes and a feed each need the rows themselves. */
static void
delete_row_by_row(Shape *shape, const char *condition, const Stamp *stamp)
{
	Removal removal = {outlet_open(shape, WRITE_QUICKLY), stamp};

	batch_expect_outcomes(removal.outlet->sink->batch);
	lookup_each(shape->target, sink_rows_sql(shape, "", condition), NIL, delete_row, &removal);
	batch_flush(removal.outlet->sink->batch);
}

bool
removal_delete_partitions(Shape *shape, const bool *emptied, const Stamp *stamp)
{
	const TableRecord *table = shape->target->table;

	/* A partitioned table has no link table to update, since no server allows it foreign keys. */
	const char *condition =
		OidIsValid(table->link_table) ? NULL : partition_rows_sql(table, emptied);

	if (condition == NULL)
		return false;
	if (options_need_only_outcome(&table->options))
		target_delete_rows_where(table, condition);
	else
		delete_row_by_row(shape, condition, stamp);
	return true;
}
