/*
 * generated.c
 *		The values of generated columns that a row event leaves out.
 *
 * MariaDB 11.8 omits every generated column from the images of an update or a delete, even with
 * binlog_row_image = FULL.  The images still have the inputs, that is, the columns that the
 * generated columns are computed from.  So the server can compute the values again (see
 * recompute.c).  An image that is completed in this way is as good as one that was logged whole,
 * whatever has happened to its row since.  If a minimal image omits an input too, then the update
 * has left that input alone, and the target supplies it.
 *
 * Asking the server costs a round trip for the event, so this file asks only for the images that
 * need it.  An update of a plain target that leaves a generated column's inputs alone needs
 * nothing: the target keeps the value that it has.
 */
#include "postgres.h"

#include "apply/generated.h"
#include "apply/shaped.h"
#include "apply/work.h"
#include "schema/expression.h"
#include "source/recompute.h"

struct GeneratedValues
{
	TableWork *work;
	int column_count;
	const bool *kept; /* the columns that the target has a use for; NULL for all */
	List *rows;		  /* for each image in the event's order, a Row or NULL */
	int images_per_row;
};

/* For each generated column, the ordinary columns that it comes from, directly or not. */
static bool **
find_inputs(const SchemaTable *definition)
{
	int count = definition->column_count;
	bool **inputs = palloc0(count * sizeof(bool *));

	for (int i = 0; i < count; i++)
	{
		bool *named;
		bool *own;

		if (definition->columns[i].generated == NULL)
			continue;
		named = expression_columns(definition->columns[i].generated, definition);
		own = palloc0(count);
		for (int j = 0; j < count; j++)
		{
			own[j] |= named[j] && definition->columns[j].generated == NULL;
			for (int k = 0; named[j] && inputs[j] != NULL && k < count; k++)
				own[k] |= inputs[j][k];
		}
		inputs[i] = own;
	}
	return inputs;
}

static bool
omits_generated(const SchemaTable *definition, const ImageShape *shape)
{
	for (int i = 0; shape->present != NULL && i < definition->column_count; i++)
		if (definition->columns[i].generated != NULL && !image_has_column(shape, i))
			return true;
	return false;
}

/* Whether an image lacks a generated column that is in `columns`.  NULL stands for all columns. */
static bool
lacks_any(const GeneratedValues *values, const LogValue *image, const bool *columns)
{
	for (int i = 0; i < values->column_count; i++)
		if (values->work->generated_from[i] != NULL && image[i].state == VALUE_ABSENT &&
			(columns == NULL || columns[i]))
			return true;
	return false;
}

/* Whether an update omits a generated column that the target needs, yet changes its inputs. */
static bool
changes_unsaid(const GeneratedValues *values, int column, const LogValue *before,
			   const LogValue *after)
{
	const bool *inputs = values->work->generated_from[column];

	if (inputs == NULL || after[column].state != VALUE_ABSENT ||
		(values->kept != NULL && !values->kept[column]))
		return false;
	for (int i = 0; i < values->column_count; i++)
		if (inputs[i] && after[i].state != VALUE_ABSENT && log_values_differ(&before[i], &after[i]))
			return true;
	return false;
}

static bool
old_row_needs_values(const GeneratedValues *values, const LogValue *before)
{
	const TableWork *work = values->work;

	return lacks_any(values, before, work->shaped ? work->shaped->old_columns : work->needed);
}

/* `in_target` says that the target is sure to have the row as it was before the update. */
static bool
new_row_needs_values(const GeneratedValues *values, bool in_target, const LogValue *before,
					 const LogValue *after)
{
	const TableWork *work = values->work;

	if (work->shaped != NULL || !in_target)
		return lacks_any(values, after, values->kept);
	for (int i = 0; i < values->column_count; i++)
		if (changes_unsaid(values, i, before, after))
			return true;
	return lacks_any(values, after, work->needed);
}

/*
 * Chooses the generated columns to compute: those whose inputs are all in the before image, and
 * those that the update omits although it sets one of their inputs.  If one of the latter also has
 * an input that is not logged, sets *recalls: the row must then be read from the target.
 */
static bool *
choose_columns(const GeneratedValues *values, const RowsEvent *event, bool *recalls)
{
	bool *computed = palloc0(values->column_count);

	for (int i = 0; i < values->column_count; i++)
	{
		const bool *inputs = values->work->generated_from[i];
		bool omitted = event->kind == ROWS_UPDATE && !image_has_column(&event->after, i);
		bool all_logged = inputs != NULL;
		bool may_change = false;

		for (int j = 0; inputs != NULL && j < values->column_count; j++)
		{
			all_logged &= !inputs[j] || image_has_column(&event->before, j);
			may_change |= omitted && inputs[j] && image_has_column(&event->after, j);
		}
		computed[i] = all_logged || may_change;
		*recalls |= may_change && !all_logged;
	}

	/* A column that is computed needs the generated columns that it names, which come before it. */
	for (int i = values->column_count - 1; *recalls && i >= 0; i--)
	{
		const SchemaTable *definition = values->work->mapping->definition;
		bool *named =
			computed[i] ? expression_columns(definition->columns[i].generated, definition) : NULL;

		for (int j = 0; named != NULL && j < i; j++)
			computed[j] |= named[j] && definition->columns[j].generated != NULL;
	}
	return computed;
}

/* The columns by which the target finds a row. */
static const bool *
key_columns(const TableWork *work)
{
	return work->shaped ? work->shaped->shape->key_inputs : work->mapping->key.includes;
}

/*
 * Returns a before image as a Row that has been completed from the target, or NULL if it cannot be.
 */
static Row *
recall(Applier *applier, TableWork *work, const TableMap *map, const LogValue *before)
{
	RowCodec *codec = &work->mapping->codec;
	Row *row = row_from_log(codec, map, before, key_columns(work));

	if (!row_has_all(row, key_columns(work), codec->column_count))
		return NULL;
	return work_complete_row(applier, work, row) ? row : NULL;
}

static RecomputeInput *
make_input(LogValue *logged, Row *stored)
{
	RecomputeInput *input = palloc(sizeof(RecomputeInput));

	*input = (RecomputeInput){logged, stored};
	return input;
}

/* For each image of the event, the values to compute from, or NULL if it needs nothing. */
static List *
choose_images(Applier *applier, const GeneratedValues *values, const TableMap *map, RowsEvent event,
			  bool recalls)
{
	TableWork *work = values->work;
	bool in_target = work->table->record->options.copy && applier_trusts_target(applier, work);
	List *images = NIL;

	while (!cursor_at_end(&event.images))
	{
		LogValue *before = palloc(values->images_per_row * sizeof(LogValue) * map->column_count);
		LogValue *after = before + map->column_count;
		RecomputeInput *input = NULL;

		rows_read_image(&event.images, map, &event.before, before);
		images =
			lappend(images, old_row_needs_values(values, before) ? make_input(before, NULL) : NULL);
		if (event.kind == ROWS_DELETE)
			continue;
		rows_read_image(&event.images, map, &event.after, after);
		if (new_row_needs_values(values, in_target, before, after))
			input = make_input(after, recalls ? recall(applier, work, map, before) : NULL);
		images = lappend(images, input);

		for (int i = 0; i < values->column_count; i++)
		{
			if (after[i].state == VALUE_ABSENT)
				after[i] = before[i];
			/*
			 * No row of this event has been applied yet.  So once one of them changes its key, a
			 * later row's key could find the wrong row in the target.
			 */
			if (recalls && key_columns(work)[i] && log_values_differ(&before[i], &after[i]))
				recalls = false;
		}
	}
	return images;
}

GeneratedValues *
generated_recover(Applier *applier, TableWork *work, const TableMap *map, const RowsEvent *event)
{
	const SchemaTable *definition = work->mapping->definition;
	Upstream *upstream = applier->registry->upstream;
	bool is_update = event->kind == ROWS_UPDATE;
	GeneratedValues *values;

	if (event->kind == ROWS_INSERT || !(omits_generated(definition, &event->before) ||
										(is_update && omits_generated(definition, &event->after))))
		return NULL;
	if (work->generated_from == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(applier->work_context);

		work->generated_from = find_inputs(definition);
		MemoryContextSwitchTo(caller);
	}

	values = palloc(sizeof(GeneratedValues));
	*values = (GeneratedValues){.work = work,
								.column_count = definition->column_count,
								.kept = work->shaped ? work->shaped->columns : NULL,
								.images_per_row = is_update ? 2 : 1};
	if (upstream->online && flavor_has(upstream->server->flavor, TRAIT_OMITS_GENERATED_VALUES))
	{
		bool recalls = false;
		Recomputation job = {.upstream = upstream,
							 .mapping = work->mapping,
							 .map = map,
							 .logged = &event->before,
							 .generated_from = work->generated_from,
							 .computed = choose_columns(values, event, &recalls),
							 .wanted = values->kept};

		recalls &= applier_trusts_target(applier, work);
		values->rows = recompute_images(&job, choose_images(applier, values, map, *event, recalls));
	}
	return values;
}

static void
complete(const GeneratedValues *values, int image, Row *row)
{
	const Row *recovered = values->rows != NIL ? list_nth(values->rows, image) : NULL;

	if (recovered == NULL)
		return;
	row_fill_from(row, recovered, values->column_count);
	if (row_is_whole(row, values->column_count))
		row->absent = NULL;
}

void
generated_complete_old(const GeneratedValues *values, int number, Row *old)
{
	complete(values, number * values->images_per_row, old);
}

void
generated_complete_new(const GeneratedValues *values, int number, Row *new, const LogValue *before,
					   const LogValue *after)
{
	complete(values, number * values->images_per_row + 1, new);
	for (int i = 0; i < values->column_count; i++)
		if (!row_has(new, i) && changes_unsaid(values, i, before, after))
			values->work->obstacle =
				psprintf(NOT_LOGGED, values->work->mapping->definition->columns[i].name);
}
