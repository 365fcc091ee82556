/*
 * rows.h
 *		Row events to the bytes of each value.
 */
#ifndef BINLOG_ROWS_H
#define BINLOG_ROWS_H

#include "base/cursor.h"
#include "binlog/format.h"
#include "binlog/table_map.h"

typedef enum RowsKind
{
	ROWS_INSERT, /* each row has an after image */
	ROWS_UPDATE, /* a before image, then an after image */
	ROWS_DELETE	 /* a before image */
} RowsKind;

/* Says which columns are present in an event's before images, or in its after images. */
typedef struct ImageShape
{
	const uint8 *present; /* a bitmap; NULL when every column is there */
	int present_count;
	int column_count;
	int null_bitmap_size;
	bool has_value_options; /* the after image of a partial JSON update */
} ImageShape;

typedef struct RowsEvent
{
	RowsKind kind;
	bool foreign_key_checks;
	bool cascades_logged; /* MySQL 9.6 logs what foreign key actions do to child rows */
	int column_count;
	ImageShape before;
	ImageShape after;
	Cursor images; /* decompressed; points into the body or the current memory context */
} RowsEvent;

typedef enum LogValueState
{
	VALUE_PRESENT,
	VALUE_NULL,
	VALUE_ABSENT,
	VALUE_JSON_DIFF
} LogValueState;

/* A value's bytes, without their length prefix. */
typedef struct LogValue
{
	const uint8 *data;
	uint32 length;
	LogValueState state;
} LogValue;

static inline bool
image_has_column(const ImageShape *shape, int column)
{
	return shape->present == NULL || bitmap_test(shape->present, column);
}

static inline bool
log_values_differ(const LogValue *a, const LogValue *b)
{
	return a->state != b->state ||
		   (a->state == VALUE_PRESENT &&
			(a->length != b->length || memcmp(a->data, b->data, a->length) != 0));
}

extern void rows_event_parse(uint8 type, const uint8 *bytes, size_t length, RowsEvent *event);

/* Reads one image, filling a value for each of the map's columns.  This is the hottest loop. */
extern void rows_read_image(Cursor *images, const TableMap *map, const ImageShape *shape,
							LogValue *values);

#endif
