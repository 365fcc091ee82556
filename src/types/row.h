/*
 * row.h
 *		A source row as Datums of the mapped types.
 */
#ifndef TYPES_ROW_H
#define TYPES_ROW_H

#include "nodes/pg_list.h"

#include "types/value.h"

typedef struct RowCodec
{
	int column_count;
	ValueCodec *columns;
	int converting; /* the column being converted, or -1; for error context */
} RowCodec;

typedef struct AlteredColumn
{
	int column;
	AlteredValue value;
} AlteredColumn;

typedef struct Row
{
	Datum *values;
	bool *nulls;
	bool *absent;  /* columns whose value is not known; NULL if the row is whole */
	List *altered; /* of AlteredColumn */
} Row;

/*
 * A logged row image that has all its columns and has not been decoded yet.  Decoding is put off
 * because a later change to the same row may make it unnecessary.
 */
typedef struct RowImage
{
	const TableMap *map;
	const uint8 *data;
	size_t length;
} RowImage;

static inline bool
row_has(const Row *row, int column)
{
	return row->absent == NULL || !row->absent[column];
}

static inline bool
row_has_all(const Row *row, const bool *columns, int column_count)
{
	for (int i = 0; row->absent != NULL && i < column_count; i++)
		if (row->absent[i] && columns[i])
			return false;
	return true;
}

/*
 * row_create() makes a row with no absent columns, whose values and nulls the caller must fill in.
 * row_create_empty() makes a row in which every column is absent.
 */
extern Row *row_create(int column_count);
extern Row *row_create_empty(int column_count);

extern void row_mark_absent(Row *row, int column, int column_count);

/* Sets a column to the value of a column of another row, without copying the value's data. */
static inline void
row_take(Row *row, int column, const Row *from, int from_column)
{
	row->values[column] = from->values[from_column];
	row->nulls[column] = from->nulls[from_column];
	if (row->absent != NULL)
		row->absent[column] = false;
}

extern void row_type_storage(Oid type, int16 *length, bool *by_value);
extern Row *row_copy(const RowCodec *codec, const Row *row);

/* Gives `row` the values that it lacks and `base` has, without copying them. */
extern void row_fill_from(Row *row, const Row *base, int column_count);
extern bool row_is_whole(const Row *row, int column_count);

extern void row_note_altered(Row *row, int column, const AlteredValue *value);

/* Decodes the `wanted` columns, or all if NULL.  A JSON diff comes out as absent. */
extern Row *row_from_log(RowCodec *codec, const TableMap *map, const LogValue *values,
						 const bool *wanted);
extern Row *row_from_image(RowCodec *codec, const RowImage *image);
extern Row *row_from_select(RowCodec *codec, char **values, const unsigned long *lengths);

#endif
