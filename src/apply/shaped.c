/*
 * shaped.c
 *		Changes of source rows, for a table whose target does not hold them as they are.
 *
 * A shaped table has options that filter, omit, convert or compute values, or that keep a history
 * or a feed.  Each change of a source row becomes a change from `before` to `after`, which are rows
 * of the target.  Either is NULL if the row does not exist or the filter rejects it.  So an update
 * may become an insert, a delete, or nothing.
 *
 * With whole row images, both rows are simply shaped.  A minimal image or a cascade gives only some
 * columns, and the rest must come from the target's row:
 *
 * - A column that the target holds unchanged supplies the source's value.
 * - A computed column keeps its stored value, provided that none of its inputs has changed.
 *
 * If that is not enough, as when a transform has one changed input and one that is stored nowhere,
 * the change meets an obstacle: it is not applied, and the row is read from MySQL.  See suspect.c.
 */
#include "postgres.h"

#include "apply/shaped.h"
#include "apply/suspect.h"
#include "shape/source_key.h"
#include "target/contents.h"
#include "target/history.h"

#define TOO_LITTLE "the log has too little of a row to shape it"

typedef struct ShapedChange
{
	Applier *applier;
	TableWork *work;
	Shape *shape;
	Row *old;
	Row *new;
	bool *touched; /* the source columns that may have changed; NULL if `new` came whole */
	Admission was;
	Row *before;
} ShapedChange;

static int
source_count(const Shape *shape)
{
	return shape->source->codec.column_count;
}

void
shaped_begin(TableWork *work, Shape *shape, WriteCare care)
{
	ShapedWork *shaped = palloc0(sizeof(ShapedWork));
	bool by_key = options_need_only_outcome(&shape->source->table->options) &&
				  shape->rejection != REJECTION_IS_CHECKED;

	shaped->shape = shape;
	shaped->outlet = outlet_open(shape, care);
	shaped->links = links_of(shape);
	shaped->old_wanted = by_key ? shape->target->key.includes : NULL;
	shaped->columns = palloc(source_count(shape));
	shaped->old_columns = palloc(source_count(shape));
	for (int i = 0; i < source_count(shape); i++)
	{
		bool linking = (work->table->children != NIL && work->needed[i]) ||
					   (shaped->links != NULL && shaped->links->kept[i]);

		shaped->columns[i] = linking || shape->used[i];
		shaped->old_columns[i] = linking || shape->key_inputs[i] || shape->filter_inputs[i] ||
								 (!by_key && shape->used[i]);
	}
	work->shaped = shaped;
	if (shaped->links == NULL)
		return;
	work->mapping = shaped->links->mapping;
	work->batch = batch_create(work->mapping, care);
}

static void
complete_from_links(TableWork *work, Row *row)
{
	const Links *links = work->shaped->links;
	int count = source_count(work->shaped->shape);
	Row *stored;

	if (links == NULL || links->mapping->key.keyless || row_has_all(row, links->kept, count) ||
		(stored = batch_fetch(work->batch, row)) == NULL)
		return;
	links_restore(links, stored);
	row_fill_from(row, stored, count);
}

/*
 * `stored` is the target's row with the key of the source row `row`.  Returns whether it really
 * stands for `row`.  A key that the user named is unique only among the rows that pass the filter,
 * so `stored` may stand for another source row.
 */
static Admission
recognise(Shape *shape, const Row *row, const Row *stored)
{
	Row *own;

	if (!shape_key_is_named(shape) || shape_admits(shape, row) == ROW_IS_IN)
		return ROW_IS_IN;
	if (shape->identifying == NULL)
		return ROW_MAY_BE_IN;
	own = shape_columns(shape, row, shape->identifying);
	if (!row_has_all(own, shape->identifying, shape->data_count))
		return ROW_MAY_BE_IN;
	for (int i = 0; i < shape->data_count; i++)
		if (shape->identifying[i] && rows_differ(shape->target, own, stored, i))
			return ROW_IS_OUT;
	return ROW_IS_IN;
}

/*
 * Looks for a source row in the target.  If it is there, sets `found` to the target's row, and
 * fills in the missing columns of the source row that the target holds unchanged.
 */
static Admission
fetch(const ShapedWork *shaped, Row *row, Row **found)
{
	Shape *shape = shaped->shape;
	Admission admission;
	Row *stored;

	if (!row_has_all(row, shape->key_inputs, source_count(shape)))
		return ROW_MAY_BE_IN;
	stored =
		sink_fetch(shaped->outlet->sink, shape_columns(shape, row, shape->target->key.includes));
	admission = stored ? recognise(shape, row, stored) : ROW_IS_OUT;
	if (admission != ROW_IS_IN)
		return admission;
	for (int i = 0; i < shape->data_count; i++)
		if (shape->mirrored[i] >= 0 && !row_has(row, shape->mirrored[i]))
			row_take(row, shape->mirrored[i], stored, i);
	*found = stored;
	return ROW_IS_IN;
}

bool
shaped_complete(TableWork *work, Row *row)
{
	Row *stored;

	complete_from_links(work, row);
	return shape_can_fetch(work->shaped->shape) && fetch(work->shaped, row, &stored) == ROW_IS_IN;
}

static void
note_touched(ShapedChange *change)
{
	const Mapping *source = change->shape->source;

	change->touched = palloc(source->codec.column_count);
	for (int i = 0; i < source->codec.column_count; i++)
		change->touched[i] =
			row_has(change->new, i) &&
			(!row_has(change->old, i) || rows_differ(source, change->old, change->new, i));
}

static bool
touches(const ShapedChange *change, const bool *inputs)
{
	for (int i = 0; i < source_count(change->shape); i++)
		if (inputs[i] && (change->touched == NULL || change->touched[i]))
			return true;
	return false;
}

static bool
children_are_served(const ShapedChange *change)
{
	return change->work->table->children == NIL || !change->applier->derives_cascades ||
		   row_has_all(change->old, change->work->needed, source_count(change->shape));
}

/*
 * Whether `old` and `new` already have all that the target, the feed and the children need, so that
 * the target need not be read.
 */
static bool
says_enough(const ShapedChange *change)
{
	const ShapedWork *shaped = change->work->shaped;
	const Shape *shape = change->shape;
	int count = source_count(shape);

	if (!children_are_served(change) || change->was == ROW_MAY_BE_IN)
		return false;
	return row_has_all(change->old, shaped->old_wanted ? shape->key_inputs : shape->used, count) &&
		   (change->new == NULL || row_has_all(change->new, shape->used, count));
}

static void
recall_before(ShapedChange *change)
{
	Shape *shape = change->shape;
	TableWork *work = change->work;

	if (applier_replays(change->applier, work))
		work->obstacle = NOT_REPLAYABLE;
	else if (!row_has_all(change->old, shape->key_inputs, source_count(shape)))
		work->obstacle = ROW_IS_UNKNOWN;
	else if (fetch(work->shaped, change->old, &change->before) == ROW_MAY_BE_IN)
		work->obstacle = TOO_LITTLE;
	if (work->obstacle == NULL && change->before == NULL && change->new != NULL &&
		change->was == ROW_IS_IN && work->table->record->options.copy)
		suspect_note_missing(change->applier, work);
	change->was = change->before ? ROW_IS_IN : ROW_IS_OUT;
	if (change->new != NULL)
		row_fill_from(change->new, change->old, source_count(shape));
}

static void
shape_before(ShapedChange *change)
{
	Shape *shape = change->shape;
	int count = source_count(shape);

	if (change->new != NULL && !row_has_all(change->new, change->work->shaped->columns, count))
		note_touched(change);
	complete_from_links(change->work, change->old);
	if (change->touched != NULL)
		row_fill_from(change->new, change->old, count);

	change->was = shape_admits(shape, change->old);

	/*
	 * A filter that calls a STABLE function may have let in a row that it rejects now, so the
	 * target has to be asked.  add_table() refuses a table whose target cannot be asked.  But the
	 * table may come from a pattern or from version 1.0, or its key or the function has changed.
	 */
	if (change->was == ROW_IS_OUT && shape->rejection == REJECTION_IS_UNSURE)
		shape_refuse_unsure_filter(shape);
	if (change->was == ROW_IS_OUT && shape->rejection == REJECTION_IS_CHECKED)
		change->was = ROW_MAY_BE_IN;
	if (change->was != ROW_IS_OUT && !says_enough(change) && shape_can_fetch(shape))
		recall_before(change);
	else if (change->was == ROW_MAY_BE_IN ||
			 (change->was == ROW_IS_IN && !row_has_all(change->old, shape->key_inputs, count)))
		change->work->obstacle = TOO_LITTLE;
	else if (change->was == ROW_IS_IN)
		change->before = shape_columns(shape, change->old, change->work->shaped->old_wanted);
}

/*
 * Fills in the columns of `after` that could not be made, from the row before the change.  Sets an
 * obstacle if such a column's inputs have changed, or its old value is unknown.  In mode "none"
 * there is no stored row, and the event may simply omit an unchanged column.
 */
static void
keep_untouched(const ShapedChange *change, Row *after)
{
	const Shape *shape = change->shape;

	for (int i = 0; i < shape->data_count; i++)
	{
		const Recipe *recipe = &shape->recipes[i];

		if (row_has(after, i))
			continue;
		if (change->before == NULL || (recipe->computed && touches(change, recipe->inputs)))
		{
			change->work->obstacle = TOO_LITTLE;
			return;
		}
		if (row_has(change->before, i))
			row_take(after, i, change->before, i);
		else if (shape->mode != MODE_NONE ||
				 mapping_key_changes(shape->target, change->before, after))
			change->work->obstacle = TOO_LITTLE;
	}
}

/*
 * Whether to skip an update because the table was added with copy => false, the target lacks the
 * row, and the log has too few columns to make it.  But if the row may have just moved into the
 * filter, the target must get it, so the change goes on to meet an obstacle.  Without a usable key,
 * only a copy could bring the row, and enrol_check_may_copy() then stops the table.
 */
static bool
stays_uncopied(const ShapedChange *change)
{
	Shape *shape = change->shape;

	if (change->old == NULL || change->before != NULL ||
		change->work->table->record->options.copy ||
		row_has_all(change->new, shape->used, source_count(shape)))
		return false;
	return !touches(change, shape->filter_inputs) ||
		   (!source_key_is_usable(shape) && shape_admits(shape, change->old) == ROW_IS_IN);
}

static Row *
shape_after(const ShapedChange *change)
{
	Admission is = shape_admits(change->shape, change->new);
	Row *after;

	if (is == ROW_MAY_BE_IN && touches(change, change->shape->filter_inputs))
		change->work->obstacle = TOO_LITTLE;
	if ((is == ROW_MAY_BE_IN ? change->was : is) == ROW_IS_OUT || stays_uncopied(change))
		return NULL;
	after = shape_columns(change->shape, change->new, NULL);
	if (after->absent != NULL)
		keep_untouched(change, after);
	return after;
}

static void
update_links(const ShapedChange *change, Expectation expectation)
{
	const Links *links = change->work->shaped->links;
	const Mapping *mapping = links->mapping;
	int count = mapping->codec.column_count;
	bool moves = change->old == NULL || change->new == NULL;

	/*
	 * Missing columns have been sought in the link table already.  If some are still missing, the
	 * link table lacks the row, which was never copied, and there is nothing to update.
	 */
	if (change->new != NULL && !row_has_all(change->new, links->kept, count))
		return;
	for (int i = 0; !moves && i < count; i++)
		moves = links->kept[i] &&
				(!row_has(change->old, i) || rows_differ(mapping, change->old, change->new, i));
	if (!moves && expectation != EXPECT_EITHER)
		return;
	if (change->old != NULL)
		batch_remove(change->work->batch, change->old, EXPECT_EITHER);
	if (change->new != NULL)
		batch_put(change->work->batch, change->new, NULL, links_row(links, change->new),
				  EXPECT_EITHER);
}

void
shaped_change(Applier *applier, TableWork *work, Row *old, Row *new, Expectation expectation)
{
	ShapedWork *shaped = work->shaped;
	ShapedChange change = {applier, work, shaped->shape, old, new};
	Row *after = NULL;

	if (old != NULL)
		shape_before(&change);
	if (new != NULL && work->obstacle == NULL)
		after = shape_after(&change);

	/*
	 * The link table lacks this row, and the change has too little to add it.  No later cascade
	 * would find the row, so consumers must not be told of it until it has been read from MySQL.
	 */
	if (work->obstacle == NULL && after != NULL && shaped->shape->mode == MODE_NONE &&
		shaped->links != NULL && work->table->record->options.copy &&
		!row_has_all(new, shaped->links->kept, source_count(shaped->shape)))
		work->obstacle = ROW_IS_MISSING;
	if (work->obstacle == NULL && old != NULL && shaped->links != NULL &&
		!row_has_all(old, shaped->links->mapping->key.includes, source_count(shaped->shape)))
		work->obstacle = TOO_LITTLE;
	if (work->obstacle != NULL)
		return;
	if (shaped->links != NULL)
		update_links(&change, expectation);
	outlet_change(shaped->outlet, change.before, after, applier_stamp(applier),
				  expectation != EXPECT_EITHER);
}

void
shaped_truncate(Applier *applier, Table *table)
{
	const TableRecord *record = table->record;
	Shape *shape = registry_shape(applier->registry, table);

	if (mode_keeps_past(shape->mode))
		sink_remove_rows(shape, applier_stamp(applier), "truncate");
	else
		target_delete_rows(record);
	history_end_rows(shape, applier_stamp(applier), "truncate");
	links_delete_rows(record);
	outlet_announce(record, FEED_TRUNCATE, applier_stamp(applier), NULL);
}
