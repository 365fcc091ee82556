/*
 * rows.c
 *		Row events, as changes of single rows.
 *
 * A row event has a before image, an after image or both for each row.  If the after image is
 * whole, only the key and the columns that children refer to are decoded here.  The Batch keeps a
 * pointer to the image, and decodes only the last one of each key when it is flushed.
 *
 * With binlog_row_image = MINIMAL, or with partial JSON updates, an image has only part of a row.
 * The rest is then read from the target, if it is needed at all.  Where even that is not enough,
 * the change has met an "obstacle": it is not applied, and its row is read from MySQL instead.  See
 * suspect.c.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "apply/cascade.h"
#include "apply/generated.h"
#include "apply/row_change.h"
#include "apply/rows.h"
#include "apply/shaped.h"
#include "apply/suspect.h"
#include "relation/blame.h"
#include "target/provisional.h"

/* The row of an event that is being applied. */
typedef struct LoggedRow
{
	Applier *applier;
	TableWork *work;
	Mapping *mapping;
	const TableMap *map;
	bool after_is_partial;
	LogValue *before;
	LogValue *after;
	RowImage *image;			/* the after image, if it is whole */
	GeneratedValues *generated; /* NULL unless the event omits a generated column */
	int number;					/* of the row in its event */
} LoggedRow;

/*
 * What the Batch may assume about a key before this change.  It can assume nothing if the target
 * may be wrong.  And a table added with copy => false may lack any row from before it was added.
 */
static Expectation
expect(const LoggedRow *logged, Expectation expectation)
{
	bool copied = logged->mapping->table->options.copy;

	return !applier_trusts_target(logged->applier, logged->work) ||
				   (!copied && expectation == EXPECT_PRESENT) ?
			   EXPECT_EITHER :
			   expectation;
}

/*
 * A DELETE from several tables may log a child row after its parent.  We have then deleted the
 * child already, by the parent's cascade, and its absence is no conflict.
 */
static Expectation
expect_for_delete(const LoggedRow *logged)
{
	if (point_compare(logged->work->cascade_deleted_at, logged->applier->transaction.point) == 0)
		return EXPECT_EITHER;
	return expect(logged, EXPECT_PRESENT);
}

/* A minimal image leaves out the columns that took their defaults. */
static void
fill_defaults(TableWork *work, Row *row, const bool *wanted)
{
	const Mapping *mapping = work->mapping;

	for (int i = 0; i < mapping->codec.column_count; i++)
	{
		const SchemaColumn *column = &mapping->definition->columns[i];
		Bytes constant = {0};
		AlteredValue altered = {0};

		if (row_has(row, i) || (wanted != NULL && !wanted[i]))
			continue;
		if (!mapping_constant_default(column, &constant))
		{
			work->obstacle = psprintf(NOT_LOGGED, column->name);
			continue;
		}
		row->absent[i] = false;
		if (constant.data == NULL)
			continue;
		row->values[i] = value_from_constant(&mapping->codec.columns[i], constant, &altered);
		row->nulls[i] = false;
		if (altered.reason != NULL)
			row_note_altered(row, i, &altered);
	}
}

static Row *
decode_after(const LoggedRow *logged)
{
	const ShapedWork *shaped = logged->work->shaped;

	return row_from_log(&logged->mapping->codec, logged->map, logged->after,
						shaped										   ? shaped->columns :
						logged->image || work_is_loading(logged->work) ? logged->work->needed :
																		 NULL);
}

/*
 * Decodes as much of the before image as is needed.  A minimal image has only MySQL's own key.  If
 * the user has named another key, we learn that key's values by looking up the target's row by the
 * logged columns.  `new` is NULL for a delete.
 */
static Row *
decode_before(const LoggedRow *logged, const Row *new)
{
	Mapping *mapping = logged->mapping;
	const ShapedWork *shaped = logged->work->shaped;
	bool *logged_columns;
	List *stored;
	Row *old;

	old = row_from_log(&mapping->codec, logged->map, logged->before,
					   shaped == NULL			? logged->work->needed :
					   logged->after_is_partial ? shaped->columns :
												  shaped->old_columns);
	if (logged->generated != NULL)
		generated_complete_old(logged->generated, logged->number, old);
	if (shaped != NULL || work_is_loading(logged->work) ||
		likely(row_has_all(old, mapping->key.includes, mapping->codec.column_count)))
		return old;
	if (applier_replays(logged->applier, logged->work))
	{
		logged->work->obstacle = NOT_REPLAYABLE;
		return old;
	}

	old = row_from_log(&mapping->codec, logged->map, logged->before, NULL);
	cascade_check_recall(logged->applier, logged->work, old, new);
	logged_columns = palloc(mapping->codec.column_count);
	for (int i = 0; i < mapping->codec.column_count; i++)
		logged_columns[i] = row_has(old, i);
	batch_flush(logged->work->batch);
	stored = lookup_rows(lookup_prepare(mapping, logged_columns, NULL, false), old);
	if (list_length(stored) == 1)
		return linitial(stored);
	logged->work->obstacle = ROW_IS_UNKNOWN;
	return old;
}

static void
apply_insert(LoggedRow *logged)
{
	TableWork *work = logged->work;
	Row *row = decode_after(logged);

	if (logged->image == NULL && row->absent != NULL)
		fill_defaults(work, row,
					  work->shaped			? work->shaped->columns :
					  work_is_loading(work) ? work->needed :
											  NULL);
	cascade_change(logged->applier, work, NULL, row, logged->image, expect(logged, EXPECT_ABSENT));
}

static void
apply_json_diffs(LoggedRow *logged, Row *old, Row *new)
{
	RowCodec *codec = &logged->mapping->codec;

	for (int i = 0; i < codec->column_count; i++)
	{
		AlteredValue altered = {0};

		if (logged->after[i].state != VALUE_JSON_DIFF ||
			(logged->work->shaped != NULL && !logged->work->shaped->columns[i]))
			continue;
		if (logged->before[i].state == VALUE_PRESENT)
			old->values[i] = value_from_log(&codec->columns[i], &logged->map->columns[i],
											&logged->before[i], &altered);
		else if (suspect_may_be_wrong(logged->work, old) ||
				 (!row_has(old, i) && !row_require(logged->applier, logged->work, old)) ||
				 old->nulls[i])
		{
			/* The edits might not even fit the document that the target has. */
			logged->work->obstacle =
				"the log has edits to a JSON document that the target may lack";
			return;
		}
		new->values[i] =
			value_apply_json_diff(&codec->columns[i], old->values[i], &logged->after[i], &altered);
		Assert(!row_has(new, i));
		new->nulls[i] = new->absent[i] = false;
		if (altered.reason != NULL)
			row_note_altered(new, i, &altered);
	}
}

/* Whether the key, and the columns that children refer to, are the same in both images. */
static bool
needed_columns_stay(const LoggedRow *logged)
{
	for (int i = 0; i < logged->mapping->codec.column_count; i++)
		if (logged->work->needed[i] && log_values_differ(&logged->before[i], &logged->after[i]))
			return false;
	return true;
}

static void
apply_update(LoggedRow *logged)
{
	TableWork *work = logged->work;
	Expectation expectation = expect(logged, EXPECT_PRESENT);
	Row *new = decode_after(logged);
	Row *old;

	if (logged->image != NULL && work->shaped == NULL && !logged->mapping->key.keyless &&
		work->table->record->life.task == TASK_NONE && work->obstacle == NULL &&
		needed_columns_stay(logged))
	{
		batch_put(work->batch, new, logged->image, NULL, expectation);
		work->counts.updates++;
		return;
	}

	old = decode_before(logged, new);
	if (logged->generated != NULL)
		generated_complete_new(logged->generated, logged->number, new, logged->before,
							   logged->after);

	/*
	 * On a remote target that is being replayed, a repeated cascade may have deleted this row, and
	 * a partial image cannot bring it back.
	 */
	if (logged->image == NULL && applier_replays(logged->applier, work) &&
		work->table->parents != NIL && new->absent != NULL)
		work->obstacle = NOT_REPLAYABLE;
	if (logged->image == NULL && work->obstacle == NULL && !work_is_loading(work))
		apply_json_diffs(logged, old, new);
	cascade_change(logged->applier, work, old, new, logged->image, expectation);
}

/* A system-versioned row is current while its period ends at the highest possible value. */
static bool
is_current(const LogValue *row_end)
{
	static const uint8 highest[] = {0xFF, 0xFF, 0xFF};

	return row_end->length > sizeof(highest) && (row_end->data[0] | 0x80) == 0xFF &&
		   memcmp(row_end->data + 1, highest, sizeof(highest)) == 0;
}

static void
apply_row(LoggedRow *logged, RowsKind kind, int row_end_column)
{
	bool existed = kind != ROWS_INSERT;
	bool exists = kind != ROWS_DELETE;

	if (row_end_column >= 0)
	{
		if (existed && logged->before[row_end_column].state == VALUE_PRESENT)
			existed = is_current(&logged->before[row_end_column]);
		if (exists && logged->after[row_end_column].state == VALUE_PRESENT)
			exists = is_current(&logged->after[row_end_column]);
		else if (kind == ROWS_UPDATE)
			exists = existed;
	}

	if (existed && exists)
		apply_update(logged);
	else if (exists)
		apply_insert(logged);
	else if (existed)
		cascade_change(logged->applier, logged->work, decode_before(logged, NULL), NULL, NULL,
					   expect_for_delete(logged));
}

int64
rows_apply(Applier *applier, Table *table, TableLayout *layout, uint8 type, Bytes body)
{
	LoggedRow logged = {.applier = applier};
	RowImage image;
	RowsEvent event;
	const char *unreadable;
	bool images_last;

	logged.work = applier_work(applier, table);
	logged.mapping = logged.work->mapping;
	blame_rows_of(logged.mapping);
	suspect_check_snapshot(applier, table);
	unreadable = layout_check(layout, applier->registry, table);

	/*
	 * If the table map contradicts our definition, what to do depends on when MySQL gave us that
	 * definition.  If the event is later, there was DDL that the log does not show, and MySQL must
	 * be asked again.  An earlier event is merely older than the definition, and the table is
	 * mended.
	 */
	if (unreadable != NULL &&
		point_compare(applier->transaction.point, table->record->life.described_at) > 0)
		raise_needs_definition(unreadable);
	if (body.length == 0)
		unreadable = "an XA transaction changed rows that were not stored when it was prepared";
	if (applier_replays(applier, logged.work) && shape_lacks_own_key(table->shape))
		unreadable = NOT_REPLAYABLE;
	if (unreadable != NULL)
	{
		suspect_every_row(applier, table, unreadable);
		return 0;
	}

	logged.map = image.map = layout->map;
	rows_event_parse(type, (const uint8 *) body.data, body.length, &event);
	applier->derives_cascades = event.foreign_key_checks && !event.cascades_logged;
	if (!event.foreign_key_checks)
		provisional_note_unchecked(table->id);

	/* The Batch may point to images in the spool, but not to decompressed ones, which are freed. */
	images_last = event.images.end == (const uint8 *) body.data + body.length;
	logged.after_is_partial =
		event.kind != ROWS_DELETE && (event.after.present != NULL || event.after.has_value_options);
	if (images_last && event.kind != ROWS_DELETE && !logged.after_is_partial)
		logged.image = &image;

	if (!work_is_loading(logged.work))
		logged.generated = generated_recover(applier, logged.work, logged.map, &event);
	logged.before = palloc(2 * sizeof(LogValue) * logged.map->column_count);
	logged.after = logged.before + logged.map->column_count;
	for (; !cursor_at_end(&event.images); logged.number++)
	{
		if (event.kind != ROWS_INSERT)
			rows_read_image(&event.images, logged.map, &event.before, logged.before);
		image.data = event.images.next;
		if (event.kind != ROWS_DELETE)
			rows_read_image(&event.images, logged.map, &event.after, logged.after);
		image.length = event.images.next - image.data;
		apply_row(&logged, event.kind, layout->row_end_column);
	}
	return logged.number;
}
