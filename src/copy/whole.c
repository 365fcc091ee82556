/*
 * whole.c
 *		Bringing all of a target's rows into line with one snapshot, in one transaction.
 *
 * This is for the tables whose rows cannot be asked for one by one, and for others that need a
 * single snapshot; see must_be_read_whole().  Nothing else writes to the target meanwhile.  If the
 * source has a log, the table has been brought to the snapshot's place in the log and is "held"
 * there; see worker/whole_job.c.  So every difference is real, and is put right here and not by the
 * stream.
 */
#include "postgres.h"

#include "catalog/events.h"
#include "copy/mend.h"
#include "copy/whole.h"
#include "relation/blame.h"
#include "target/contents.h"
#include "target/history.h"
#include "target/links.h"
#include "target/provisional.h"

#define LINK_BATCH_BYTES ((size_t) 8 * 1024 * 1024)

typedef struct Pass
{
	Shape *shape;
	Mender *mender; /* NULL if the rows are needed only for the link table */
	bool resends;	/* the target has the rows; only the feed needs them */
	Links *links;
	Batch *link_batch;
	int64 rows;
} Pass;

static void
pass_row_on(void *arg, const ResultRow *selected)
{
	Pass *pass = arg;
	Row *source = row_from_select(&pass->shape->source->codec, selected->values, selected->lengths);
	Row *row = pass->mender ? shape_row(pass->shape, source) : NULL;

	if (pass->links != NULL)
	{
		batch_put(pass->link_batch, source, NULL, links_row(pass->links, source), EXPECT_EITHER);
		if (batch_size(pass->link_batch) >= LINK_BATCH_BYTES)
			batch_flush(pass->link_batch);
	}
	if (row == NULL)
		return;
	if (pass->resends)
		mend_resend(pass->mender, row);
	else
		mend_change(pass->mender, NULL, row);
	pass->rows++;
}

/*
 * Whether the target's rows must be replaced and not compared, because their key values are not
 * known.
 */
static bool
rows_are_void(const Shape *shape)
{
	const TableLife *life = &shape->source->table->life;

	return life->task == TASK_LOAD && !life->first_fill && !mode_keeps_past(shape->mode);
}

/* A copy worker has no registry to tell it the table's children, so it asks the catalog. */
static void
watch_children(Sides *sides, const TableRecord *table)
{
	ListCell *cell;

	foreach(cell, table_ids_of_children(table))
	{
		const TableRecord *child = table_load(lfirst_int(cell));
		const SchemaTable *definition = child != NULL ? child->definition : NULL;

		for (int i = 0; definition != NULL && i < definition->foreign_key_count; i++)
		{
			const SchemaForeignKey *key = &definition->foreign_keys[i];

			if (strcmp(key->parent_database, table->database) == 0 &&
				strcmp(key->parent_name, table->name) == 0)
				mend_watch_child(sides, key);
		}
	}
}

int64
whole_mend(Upstream *upstream, Shape *shape, TableScan *scan, const char *presence,
		   const Stamp *stamp, bool *may_have_cascaded)
{
	const TableRecord *table = shape->source->table;
	Sides *sides = sides_create(upstream, shape);
	Pass pass = {.shape = shape, .links = links_of(shape)};
	bool void_rows = rows_are_void(shape);
	bool feed_starts_anew;
	bool compares;
	int64 rows = 0;

	sides->presence = presence;
	sides->snapshot_scan = scan;
	*may_have_cascaded = false;
	provisional_drop_all(table);
	provisional_note_unchecked(table->id);
	if (void_rows)
	{
		target_delete_rows(table);
		history_end_rows(shape, stamp, "gap");
		altered_values_forget(table->id);
	}

	compares = !void_rows && shape->mode != MODE_NONE && target_has_rows(table);
	if (compares)
	{
		Differences differences;
		TableCounts counts;

		sides->records_altered = true;
		differences = differences_find(sides);
		sides->records_altered = false;
		if (differences.count > 0)
			watch_children(sides, table);
		counts = mend_target(sides, &differences, stamp, WRITE_CAREFULLY);
		*may_have_cascaded = (!table->life.first_fill && sides->may_have_cascaded) ||
							 (table->life.secondhand && counts.inserts > 0);
		rows = differences.source_rows;
		differences_close(&differences);
	}

	/* An adopted target may have rows that consumers have never heard of. */
	feed_starts_anew =
		table->options.feed &&
		(table->life.first_fill ? compares :
								  table->life.wants_all_rows || table->life.task == TASK_LOAD);
	pass.resends = compares && feed_starts_anew;
	if (feed_starts_anew || (shape->mode == MODE_NONE && table->life.task == TASK_MEND))
		outlet_announce(table, FEED_TRUNCATE, stamp, NULL);
	if (!compares || pass.resends)
		pass.mender = mend_begin_filling(sides, stamp);
	if (pass.links != NULL)
	{
		links_delete_rows(table);
		pass.link_batch = batch_create(pass.links->mapping, WRITE_QUICKLY);
	}
	if (pass.mender == NULL && pass.links == NULL)
		return rows;

	blame_rows_of(shape->source);
	sides_scan_selected(sides, pass_row_on, &pass);
	if (pass.mender != NULL)
		mend_end(pass.mender);
	if (pass.links != NULL)
		batch_flush(pass.link_batch);

	/* Check the key before the commit, so that the old rows stay if the new ones break it. */
	if (!compares)
		target_check_key(shape);
	return compares ? rows : pass.rows;
}
