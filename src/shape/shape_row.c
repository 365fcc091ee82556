/*
 * shape_row.c
 *		The one step from a source row to a target's row, which the copy and the stream share.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "commands/sequence.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "catalog/source.h"
#include "shape/conversion.h"
#include "shape/shape.h"

/* The increment of the sequence change_order. */
#define ORDER_BLOCK 1024

Admission
shape_admits(Shape *shape, const Row *source)
{
	bool isnull;
	Datum verdict;

	if (shape->filter == NULL)
		return ROW_IS_IN;
	if (!row_has_all(source, shape->filter_inputs, shape->source->codec.column_count))
		return ROW_MAY_BE_IN;
	verdict = expression_evaluate(shape->evaluator, shape->filter, source, &isnull);
	return !isnull && DatumGetBool(verdict) ? ROW_IS_IN : ROW_IS_OUT;
}

void
shape_refuse_unsure_filter(const Shape *shape)
{
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("the row_filter of MySQL table %s cannot call a STABLE function",
				   table_label(shape->source->table)),
			errdetail("A row that the filter rejects may have been let in earlier, and with this "
					  "table's mode or key, it cannot be looked up in the target."),
			errhint("If the function's answer for a row never changes, declare it IMMUTABLE, or "
					"call it from an IMMUTABLE function.  Otherwise choose another row_filter, or "
					"a target that keeps its rows under MySQL's key.  If the table has stopped, "
					"then call mysql_cdc.resume()."));
}

/* The original of an altered value is not kept if its column is transformed or left out. */
static void
carry_altered(const Shape *shape, const Row *source, Row *row)
{
	ListCell *cell;

	foreach(cell, source->altered)
	{
		const AlteredColumn *altered = lfirst(cell);

		for (int i = 0; i < shape->data_count; i++)
		{
			const Recipe *recipe = &shape->recipes[i];

			if (recipe->source_column != altered->column || recipe->transform != NULL ||
				!row_has(row, i))
				continue;
			if (recipe->takes_original)
				row->values[i] = PointerGetDatum(
					cstring_to_text_with_len(altered->value.original, (int) altered->value.length));
			else
				row_note_altered(row, i, &altered->value);
		}
	}
}

Row *
shape_columns(Shape *shape, const Row *source, const bool *wanted)
{
	int source_count = shape->source->codec.column_count;
	int count = shape->target->codec.column_count;
	Row *row = row_create(count);

	for (int i = 0; i < shape->data_count; i++)
	{
		const Recipe *recipe = &shape->recipes[i];

		if ((wanted != NULL && !wanted[i]) ||
			!(recipe->computed ? row_has_all(source, recipe->inputs, source_count) :
								 row_has(source, recipe->source_column)))
			row_mark_absent(row, i, count);
		else if (recipe->computed)
			conversion_fill(shape, i, source, row);
		else
			row_take(row, i, source, recipe->source_column);
	}
	for (int i = shape->data_count; i < count; i++)
	{
		row->values[i] = (Datum) 0;
		row->nulls[i] = true;
	}
	if (unlikely(source->altered != NIL))
		carry_altered(shape, source, row);
	return row;
}

Row *
shape_row(Shape *shape, Row *source)
{
	if (shape->plain)
		return source;
	return shape_admits(shape, source) == ROW_IS_IN ? shape_columns(shape, source, NULL) : NULL;
}

/*
 * Only one process at a time writes to a table, and each makes a new shape when its turn comes.  So
 * a table's values of _cdc_order always rise, although each shape takes a whole block of them from
 * the sequence.
 */
static int64
next_order(Shape *shape)
{
	if (shape->next_order == shape->order_limit)
	{
		shape->next_order = nextval_internal(
			get_relname_relid("change_order", get_namespace_oid(EXTENSION_NAME, false)), false);
		shape->order_limit = shape->next_order + ORDER_BLOCK;
	}
	return shape->next_order++;
}

void
shape_reserve_orders(int64 highest)
{
	Shape shape = {0};

	while (highest > 0 && next_order(&shape) <= highest)
		shape.next_order = shape.order_limit;
}

Stamp
stamp_of_mend(const TableRecord *table, LogPoint point, const char *file)
{
	return (Stamp){.time = GetCurrentTimestamp(),
				   .file = point_is_valid(point) ? point_file_name(point, file) : NULL,
				   .position = point.offset,
				   .found_as = table->life.first_fill ? "snapshot" : "gap"};
}

void
shape_stamp(Shape *shape, Row *row, const Stamp *stamp, const char *operation, bool deleted)
{
	Datum *values = row->values + shape->data_count;
	bool *nulls = row->nulls + shape->data_count;

	if (shape->data_count == shape->target->codec.column_count)
		return;
	memset(nulls, false, SYSTEM_COLUMN_COUNT * sizeof(bool));
	values[SYSTEM_OPERATION] = CStringGetTextDatum(stamp->found_as ? stamp->found_as : operation);
	values[SYSTEM_TIMESTAMP] = TimestampTzGetDatum(stamp->time);
	values[SYSTEM_FILE] = stamp->file ? CStringGetTextDatum(stamp->file) : (Datum) 0;
	nulls[SYSTEM_FILE] = nulls[SYSTEM_POSITION] = stamp->file == NULL;
	values[SYSTEM_POSITION] = Int64GetDatum((int64) stamp->position);
	values[SYSTEM_GTID] = stamp->gtid ? CStringGetTextDatum(stamp->gtid) : (Datum) 0;
	nulls[SYSTEM_GTID] = stamp->gtid == NULL;
	values[SYSTEM_ORDER] = Int64GetDatum(next_order(shape));
	values[SYSTEM_DELETED] = BoolGetDatum(deleted);
}
