/*
 * row_change.c
 *		One row's change, to its table's batch or to the list of suspects.
 */
#include "postgres.h"

#include "apply/row_change.h"
#include "apply/shaped.h"
#include "apply/suspect.h"
#include "shape/source_key.h"

bool
row_require(Applier *applier, TableWork *work, Row *row)
{
	if (work->obstacle == NULL && !work_complete_row(applier, work, row))
		suspect_note_missing(applier, work);
	return work->obstacle == NULL;
}

static void
put_new_key(Applier *applier, TableWork *work, const Row *row, const RowImage *image,
			Expectation expectation)
{
	/*
	 * Two MySQL keys may have become this one key in Postgres.  When a remote target is replayed,
	 * finding the key there could mean such a collision, or only that we wrote it before the crash.
	 */
	if (applier_replays(applier, work) && source_key_may_be_altered(work->mapping, row))
		work->obstacle = NOT_REPLAYABLE;
	else
		batch_put(work->batch, row, image, row,
				  expectation == EXPECT_EITHER ? EXPECT_EITHER : EXPECT_ABSENT);
}

static void
update_plain_row(Applier *applier, TableWork *work, Row *old, Row *new, const RowImage *image,
				 Expectation expectation)
{
	const Mapping *mapping = work->mapping;
	int count = mapping->codec.column_count;
	bool moves = mapping->key.keyless || mapping_key_changes(mapping, old, new);

	if (image == NULL)
	{
		row_fill_from(new, old, count);
		if (moves && !row_is_whole(new, count))
		{
			if (!row_require(applier, work, old))
				return;
			row_fill_from(new, old, count);
		}
	}

	if (moves)
	{
		batch_remove(work->batch, old, expectation);
		put_new_key(applier, work, new, image, expectation);
	}
	else
		batch_put(work->batch, new, image, new, expectation);
}

static void
write_change(Applier *applier, TableWork *work, Row *old, Row *new, const RowImage *image,
			 Expectation expectation)
{
	if (work->shaped != NULL)
		shaped_change(applier, work, old, new, expectation);
	else if (old == NULL)
		put_new_key(applier, work, new, image, expectation);
	else if (work_has_cascades(applier, work) &&
			 !row_has_all(old, work->needed, work->mapping->codec.column_count) &&
			 !row_require(applier, work, old))
		return;
	else if (new == NULL)
		batch_remove(work->batch, old, expectation);
	else
		update_plain_row(applier, work, old, new, image, expectation);
}

/*
 * Whether a change leaves the target's row right whatever it was before; see source/watch.h.  This
 * must be asked before `new` is completed from the target, which would make any row look whole.
 */
static Touch
touch_of(const Applier *applier, const TableWork *work, const Row *new, const RowImage *image)
{
	const Shape *shape = work->table->shape;

	/*
	 * A cascade finds its rows in the target, which may be wrong.  And a filter may reject both the
	 * old and the new row, in which case a wrong row in the target is not touched.
	 */
	if (applier->cascade_depth > 0 || shape->filtered)
		return TOUCH_PART;
	return new == NULL || image != NULL ||
				   row_has_all(new, shape->used, shape->source->codec.column_count) ?
			   TOUCH_WHOLE :
			   TOUCH_PART;
}

void
row_change(Applier *applier, TableWork *work, Row *old, Row *new, const RowImage *image,
		   Expectation expectation)
{
	int count = work->mapping->codec.column_count;
	bool has_task = work->table->record->life.task != TASK_NONE;
	Touch touch = has_task ? touch_of(applier, work, new, image) : TOUCH_PART;

	if (likely(work->obstacle == NULL && !work_is_loading(work)))
		write_change(applier, work, old, new, image, expectation);
	if (unlikely(has_task || work->obstacle != NULL))
	{
		if (old != NULL && new != NULL && image == NULL)
			row_fill_from(new, old, count);
		suspect_note_change(applier, work, old, new, touch);
	}
	work->counts.inserts += old == NULL;
	work->counts.updates += old != NULL && new != NULL;
	work->counts.deletes += new == NULL;
}
