/*
 * row.c
 *		A source row as Datums of the mapped types.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"

#include "base/compat.h"
#include "types/row.h"

static inline size_t
row_size(int column_count)
{
	return MAXALIGN(sizeof(Row) + column_count * (sizeof(Datum) + sizeof(bool)));
}

static inline Row *
place_row(Row *row, int column_count)
{
	row->values = (Datum *) (row + 1);
	row->nulls = (bool *) (row->values + column_count);
	row->absent = NULL;
	row->altered = NIL;
	return row;
}

Row *
row_create(int column_count)
{
	return place_row(palloc(row_size(column_count)), column_count);
}

void
row_mark_absent(Row *row, int column, int column_count)
{
	if (row->absent == NULL)
		row->absent = palloc0(column_count * sizeof(bool));
	row->absent[column] = true;
	row->nulls[column] = true;
	row->values[column] = (Datum) 0;
}

Row *
row_create_empty(int column_count)
{
	Row *row = row_create(column_count);

	for (int i = 0; i < column_count; i++)
		row_mark_absent(row, i, column_count);
	return row;
}

void
row_note_altered(Row *row, int column, const AlteredValue *value)
{
	AlteredColumn *altered = palloc(sizeof(AlteredColumn));

	altered->column = column;
	altered->value = *value;
	altered->value.original = memcpy(palloc(value->length), value->original, value->length);
	row->altered = lappend(row->altered, altered);
}

/* Like get_typlenbyval(), but avoids a catalog lookup for the most common types. */
void
row_type_storage(Oid type, int16 *length, bool *by_value)
{
	switch (type)
	{
		case TEXTOID:
		case VARCHAROID:
		case NUMERICOID:
		case BYTEAOID:
		case JSONBOID:
			*length = -1;
			*by_value = false;
			break;
		case BOOLOID:
			*length = sizeof(bool);
			*by_value = true;
			break;
		case INT4OID:
		case DATEOID:
			*length = sizeof(int32);
			*by_value = true;
			break;
		case INT8OID:
		case TIMESTAMPOID:
		case TIMESTAMPTZOID:
			*length = sizeof(int64);
			*by_value = FLOAT8PASSBYVAL;
			break;
		default:
			get_typlenbyval(type, length, by_value);
	}
}

/* The bytes that a value takes outside its Datum. */
static inline size_t
referenced_size(const RowCodec *codec, const Row *row, int column)
{
	int16 length;
	bool by_value;

	if (row->nulls[column] || !row_has(row, column))
		return 0;
	row_type_storage(codec->columns[column].type, &length, &by_value);
	if (by_value)
		return 0;
	return length == -1 ? VARSIZE_ANY(DatumGetPointer(row->values[column])) :
						  datumGetSize(row->values[column], false, length);
}

/*
 * Copies a row and its values into a single allocation, which takes less memory and is quicker to
 * read when a batch is written.
 */
Row *
row_copy(const RowCodec *codec, const Row *row)
{
	int count = codec->column_count;
	size_t size = row_size(count);
	ListCell *cell;
	char *space;
	Row *copy;

	for (int i = 0; i < count; i++)
		size += MAXALIGN(referenced_size(codec, row, i));
	copy = place_row(palloc_extended(size, MCXT_ALLOC_HUGE), count);
	space = (char *) copy + row_size(count);
	for (int i = 0; i < count; i++)
	{
		size = referenced_size(codec, row, i);
		copy->nulls[i] = row->nulls[i];
		copy->values[i] = row->nulls[i] ? (Datum) 0 : row->values[i];
		if (!row_has(row, i))
			row_mark_absent(copy, i, count);
		else if (size > 0)
			copy->values[i] = PointerGetDatum(memcpy(space, DatumGetPointer(row->values[i]), size));
		space += MAXALIGN(size);
	}
	foreach(cell, row->altered)
	{
		const AlteredColumn *altered = lfirst(cell);

		row_note_altered(copy, altered->column, &altered->value);
	}
	return copy;
}

void
row_fill_from(Row *row, const Row *base, int column_count)
{
	ListCell *cell;

	foreach(cell, base->altered)
	{
		const AlteredColumn *altered = lfirst(cell);

		if (!row_has(row, altered->column))
			row_note_altered(row, altered->column, &altered->value);
	}
	for (int i = 0; i < column_count; i++)
	{
		if (row_has(row, i) || !row_has(base, i))
			continue;
		row->values[i] = base->values[i];
		row->nulls[i] = base->nulls[i];
		row->absent[i] = false;
	}
}

bool
row_is_whole(const Row *row, int column_count)
{
	return row->absent == NULL || memchr(row->absent, true, column_count) == NULL;
}

Row *
row_from_log(RowCodec *codec, const TableMap *map, const LogValue *values, const bool *wanted)
{
	Row *row = row_create(codec->column_count);

	for (int i = 0; i < codec->column_count; i++)
	{
		AlteredValue altered = {0};

		row->nulls[i] = values[i].state != VALUE_PRESENT;
		row->values[i] = (Datum) 0;
		if ((wanted != NULL && !wanted[i]) || values[i].state > VALUE_NULL)
			row_mark_absent(row, i, codec->column_count);
		if (row->nulls[i])
			continue;
		codec->converting = i;
		row->values[i] = value_from_log(&codec->columns[i], &map->columns[i], &values[i], &altered);
		if (unlikely(altered.reason != NULL))
			row_note_altered(row, i, &altered);
	}
	codec->converting = -1;
	return row;
}

Row *
row_from_image(RowCodec *codec, const RowImage *image)
{
	Cursor cursor = cursor_make(image->data, image->length);
	int count = image->map->column_count;
	ImageShape whole = {
		.column_count = count, .present_count = count, .null_bitmap_size = (count + 7) / 8};
	LogValue *values = palloc(count * sizeof(LogValue));

	rows_read_image(&cursor, image->map, &whole, values);
	return row_from_log(codec, image->map, values, NULL);
}

Row *
row_from_select(RowCodec *codec, char **values, const unsigned long *lengths)
{
	int count = codec->column_count;
	const ValueCodec *columns = codec->columns;
	Row *row = row_create(count);
	Datum *datums = row->values;
	bool *nulls = row->nulls;

	for (int i = 0; i < count; i++)
	{
		const char *value = values[i];
		AlteredValue altered = {0};

		codec->converting = i;
		nulls[i] = value == NULL;
		datums[i] = value ? value_from_select(&columns[i], value, lengths[i], &altered) : (Datum) 0;
		if (unlikely(altered.reason != NULL))
			row_note_altered(row, i, &altered);
	}
	codec->converting = -1;
	return row;
}
