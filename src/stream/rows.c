/*
 * rows.c
 *		Row events, and the changes that cascades derive from them, to a table's batch.
 *
 * With whole row images, only the key is decoded here, and the batch decodes the last image of
 * each key.  A minimal image or a JSON diff says less, and the rest is read from the target.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "stream/cascade.h"
#include "stream/generated.h"
#include "stream/rows.h"
#include "stream/shaped.h"
#include "target/blame.h"
#include "target/provisional.h"

/* Replaying a whole row does no harm where the copy already has it; replaying these would. */
#define NOT_REPLAYABLE "a change that cannot be applied twice may already be in the copy"

/* The row of an event that is being applied. */
typedef struct LoggedRow
{
	Applier *applier;
	TableWork *work;
	Mapping *mapping;
	const TableMap *map;
	bool in_window;
	bool after_is_partial;
	LogValue *before;
	LogValue *after;
	RowImage *image;			/* the after image, if it is whole */
	GeneratedValues *generated; /* NULL unless the event omits a generated column */
	int number;					/* of the row in its event */
} LoggedRow;

bool
rows_complete_from_target(Applier *applier, TableWork *work, Row *row)
{
	Row *stored;

	if (applier_in_window(applier, work->table))
		raise_needs_copy(NOT_REPLAYABLE, true);
	if (work->shaped != NULL)
		return shaped_complete(work, row);
	stored = batch_fetch(work->batch, row);
	if (stored != NULL)
		row_fill_from(row, stored, work->mapping->codec.column_count);
	return stored != NULL;
}

static void
require_from_target(Applier *applier, TableWork *work, Row *row)
{
	if (!rows_complete_from_target(applier, work, row))
		raise_needs_copy("the log has only part of a row that is missing from the target", false);
}

static void
put_new_key(Applier *applier, TableWork *work, const Row *row, const RowImage *image,
			Expectation expectation)
{
	const Mapping *mapping = work->mapping;

	/* In a window, a key that collides cannot be told from one that the copy has brought. */
	if (applier_in_window(applier, work->table))
	{
		Row *key = row_create(mapping->key.count);

		mapping_extract_key(mapping, row, key->values, key->nulls);
		if (mapping_key_may_be_altered(mapping, key->values))
			raise_needs_copy(NOT_REPLAYABLE, true);
	}
	batch_put(work->batch, row, image, row,
			  expectation == EXPECT_EITHER ? EXPECT_EITHER : EXPECT_ABSENT);
}

static void
update_plain_row(Applier *applier, TableWork *work, Row *old, Row *new, const RowImage *image,
				 Expectation expectation)
{
	const Mapping *mapping = work->mapping;
	int count = mapping->codec.column_count;
	bool cascades = work->table->children != NIL && applier->derives_cascades;
	bool moves = mapping->key.keyless || mapping_key_changes(mapping, old, new);

	if (cascades && !row_has_all(old, work->needed, count))
		require_from_target(applier, work, old);
	if (image == NULL)
	{
		row_fill_from(new, old, count);
		if (moves && !row_is_whole(new, count))
		{
			require_from_target(applier, work, old);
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

void
rows_update(Applier *applier, TableWork *work, Row *old, Row *new, const RowImage *image,
			Expectation expectation)
{
	if (work->shaped != NULL)
		shaped_change(applier, work, old, new, expectation);
	else
		update_plain_row(applier, work, old, new, image, expectation);
	work->counts.updates++;
	if (work->table->children != NIL && applier->derives_cascades)
		cascade_from(applier, work, old, new);
}

void
rows_delete(Applier *applier, TableWork *work, Row *old, Expectation expectation)
{
	bool cascades = work->table->children != NIL && applier->derives_cascades;

	if (work->shaped != NULL)
		shaped_change(applier, work, old, NULL, expectation);
	else
	{
		if (cascades && !row_has_all(old, work->needed, work->mapping->codec.column_count))
			require_from_target(applier, work, old);
		batch_remove(work->batch, old, expectation);
	}
	work->counts.deletes++;
	if (cascades)
		cascade_from(applier, work, old, NULL);
}

static Expectation
expect(const LoggedRow *logged, Expectation expectation)
{
	bool copied = logged->mapping->table->options.copy;

	return logged->in_window || (!copied && expectation == EXPECT_PRESENT) ? EXPECT_EITHER :
																			 expectation;
}

/* A minimal image leaves out the columns that took their defaults. */
static void
fill_defaults(const Mapping *mapping, Row *row, const bool *wanted)
{
	for (int i = 0; i < mapping->codec.column_count; i++)
	{
		const SchemaColumn *column = &mapping->definition->columns[i];
		Bytes constant = column->default_value;
		AlteredValue altered = {0};

		if (row_has(row, i) || (wanted != NULL && !wanted[i]))
			continue;
		row->absent[i] = false;
		if (column->default_kind == DEFAULT_NONE && !column->not_null && column->generated == NULL)
			continue;
		if (column->generated != NULL ||
			(column->default_kind == DEFAULT_NONE ? !schema_implicit_default(column, &constant) :
													column->default_kind != DEFAULT_CONSTANT))
			raise_needs_copy(psprintf(NOT_LOGGED, column->name), false);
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
						shaped		  ? shaped->columns :
						logged->image ? logged->work->needed :
										NULL);
}

/* A minimal image has MySQL's own key, which is not ours if the user has named another. */
static Row *
decode_before(const LoggedRow *logged)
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
	if (shaped != NULL ||
		likely(row_has_all(old, mapping->key.includes, mapping->codec.column_count)))
		return old;
	if (logged->in_window)
		raise_needs_copy(NOT_REPLAYABLE, true);

	old = row_from_log(&mapping->codec, logged->map, logged->before, NULL);
	logged_columns = palloc(mapping->codec.column_count);
	for (int i = 0; i < mapping->codec.column_count; i++)
		logged_columns[i] = row_has(old, i);
	batch_flush(logged->work->batch);
	stored = lookup_rows(lookup_prepare(mapping, logged_columns, NULL, false), old);
	if (list_length(stored) != 1)
		raise_needs_copy("the log does not say which row was changed", false);
	return linitial(stored);
}

static void
apply_insert(LoggedRow *logged)
{
	const ShapedWork *shaped = logged->work->shaped;
	Row *row = decode_after(logged);

	if (logged->image == NULL && row->absent != NULL)
		fill_defaults(logged->mapping, row, shaped ? shaped->columns : NULL);
	if (shaped != NULL)
		shaped_change(logged->applier, logged->work, NULL, row, expect(logged, EXPECT_ABSENT));
	else
		put_new_key(logged->applier, logged->work, row, logged->image,
					expect(logged, EXPECT_ABSENT));
	logged->work->counts.inserts++;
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
		else if (!row_has(old, i))
			require_from_target(logged->applier, logged->work, old);
		if (logged->before[i].state != VALUE_PRESENT && old->nulls[i])
			raise_needs_copy("the log has edits to a JSON document that the target lacks", false);
		new->values[i] =
			value_apply_json_diff(&codec->columns[i], old->values[i], &logged->after[i], &altered);
		new->nulls[i] = new->absent[i] = false;
		if (altered.reason != NULL)
			row_note_altered(new, i, &altered);
	}
}

/* Whether the columns that are needed at once are the same in both images. */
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
		needed_columns_stay(logged))
	{
		batch_put(work->batch, new, logged->image, NULL, expectation);
		work->counts.updates++;
		return;
	}

	old = decode_before(logged);
	if (logged->generated != NULL)
		generated_complete_new(logged->generated, logged->number, new, logged->before,
							   logged->after);
	if (logged->image == NULL)
	{
		/* A cascade that was replayed may have taken the row that this would have restored. */
		if (logged->in_window && work->table->parents != NIL && new->absent != NULL)
			raise_needs_copy(NOT_REPLAYABLE, true);
		apply_json_diffs(logged, old, new);
	}
	rows_update(logged->applier, work, old, new, logged->image, expectation);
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
		rows_delete(logged->applier, logged->work, decode_before(logged),
					expect(logged, EXPECT_PRESENT));
}

int64
rows_apply(Applier *applier, Table *table, TableLayout *layout, uint8 type, Bytes body)
{
	LoggedRow logged = {.applier = applier};
	RowImage image;
	RowsEvent event;
	bool images_last;

	logged.work = applier_work(applier, table);
	logged.in_window = applier_in_window(applier, table);
	logged.mapping = logged.work->mapping;
	blame_rows_of(logged.mapping);
	layout_check(layout, applier->registry, table);
	logged.map = image.map = layout->map;
	if (logged.in_window && shape_needs_exact_copy(table->shape))
		raise_needs_copy(NOT_REPLAYABLE, true);

	if (body.length == 0)
		raise_needs_copy("an XA transaction changed rows that have something to hide", false);
	rows_event_parse(type, (const uint8 *) body.data, body.length, &event);
	applier->derives_cascades = event.foreign_key_checks && !event.cascades_logged;
	if (!event.foreign_key_checks)
		provisional_note_unchecked(table->id);

	/* Images that had to be decompressed do not outlast this call. */
	images_last = event.images.end == (const uint8 *) body.data + body.length;
	logged.after_is_partial =
		event.kind != ROWS_DELETE && (event.after.present != NULL || event.after.has_value_options);
	if (images_last && event.kind != ROWS_DELETE && !logged.after_is_partial)
		logged.image = &image;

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
