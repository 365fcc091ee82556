/*
 * rows.c
 *		Splits row events into images, and images into values.
 *
 * An image holds the column values of one row, either before or after a change.  The body of a row
 * event is laid out as follows:
 *
 *	6 bytes    the table id, which refers to an earlier TABLE_MAP event
 *	2          flags
 *	2 + n      the length of the extra data, and that data; not in the V1 types
 *	packed     the number of columns, as a length-encoded integer
 *	bitmap     the columns that the before images have; not for an insert
 *	bitmap     the columns that the after images have; not for a delete
 *	...        the images, to the end of the body; MariaDB may compress them
 *
 * An image starts with a bitmap of NULLs, with one bit for each column that is present.  The values
 * that are not NULL follow.  Each has either a fixed size or a length prefix, and only the table
 * map says which, so an image cannot even be skipped without the map.
 *
 * In MySQL's partial update event, each after image is preceded by "value options".  They say which
 * JSON columns hold a list of edits (a diff) instead of a whole document.
 */
#include "postgres.h"

#include "binlog/body.h"
#include "binlog/compression.h"
#include "binlog/format.h"
#include "binlog/rows.h"

#define FLAG_NO_FOREIGN_KEY_CHECKS 0x02
#define FLAG_CASCADES_LOGGED 0x10

#define OPTION_PARTIAL_JSON 1

typedef struct RowsFormat
{
	EventType insert_type; /* the next two type numbers are the update and the delete */
	bool has_extra_data;
	bool compressed;
} RowsFormat;

static const RowsFormat formats[] = {
	{LOGGED_INSERT, true, false},
	{LOGGED_INSERT_V1, false, false},
	{LOGGED_COMPRESSED_INSERT_V1, false, true},
	{LOGGED_COMPRESSED_INSERT, true, true},
};

static const RowsFormat *
find_format(uint8 type, RowsKind *kind)
{
	if (type == LOGGED_PARTIAL_UPDATE)
		type = LOGGED_UPDATE;
	for (int i = 0; i < lengthof(formats); i++)
	{
		if (type >= formats[i].insert_type && type <= formats[i].insert_type + ROWS_DELETE)
		{
			*kind = type - formats[i].insert_type;
			return &formats[i];
		}
	}
	elog(ERROR, "event type %d has no rows", type);
}

static void
read_shape(Cursor *body, int column_count, ImageShape *shape)
{
	const uint8 *present = cursor_take(body, BITMAP_SIZE(column_count));
	int i = 0;

	while (i + 8 <= column_count && present[i / 8] == PG_UINT8_MAX)
		i += 8;
	for (shape->present_count = i; i < column_count; i++)
		shape->present_count += bitmap_test(present, i);
	shape->present = shape->present_count == column_count ? NULL : present;
	shape->null_bitmap_size = BITMAP_SIZE(shape->present_count);
}

/*
 * With binlog_row_image = MINIMAL, an inserted row that consists only of defaults has an image of
 * zero bytes, in an event of its own.  Callers read until the images run out, and would miss that
 * row.  So substitute an image of one dummy byte, which is consumed as the bitmap of NULLs.
 */
static void
make_empty_row_readable(RowsEvent *event)
{
	if (!cursor_at_end(&event->images))
		report_corruption("A row event has values, but no columns.");
	if (event->kind == ROWS_INSERT && event->column_count > 0)
	{
		event->images = cursor_make("", 1);
		event->after.null_bitmap_size = 1;
	}
}

void
rows_event_parse(uint8 type, const uint8 *bytes, size_t length, RowsEvent *event)
{
	Cursor body = cursor_make(bytes, length);
	const RowsFormat *format;
	uint16 flags;

	memset(event, 0, sizeof(RowsEvent));
	format = find_format(type, &event->kind);
	cursor_take(&body, TABLE_ID_SIZE);
	flags = cursor_u16(&body);
	event->foreign_key_checks = !(flags & FLAG_NO_FOREIGN_KEY_CHECKS);

	/*
	 * MariaDB gives this flag another meaning.  Its events are recognized by their lack of extra
	 * data.
	 */
	event->cascades_logged = format->has_extra_data && (flags & FLAG_CASCADES_LOGGED);

	/*
	 * The length includes its own two bytes.  A corrupt length below 2 wraps around to a huge
	 * number, which cursor_take() rejects.
	 */
	if (format->has_extra_data)
		cursor_take(&body, (uint64) cursor_u16(&body) - 2);

	event->column_count = body_read_column_count(&body);
	if (event->kind != ROWS_INSERT)
		read_shape(&body, event->column_count, &event->before);
	if (event->kind != ROWS_DELETE)
		read_shape(&body, event->column_count, &event->after);
	event->before.column_count = event->after.column_count = event->column_count;
	event->after.has_value_options = type == LOGGED_PARTIAL_UPDATE;
	event->images = format->compressed ? compression_inflate(body) : body;
	if (event->before.present_count + event->after.present_count == 0)
		make_empty_row_readable(event);
}

/*
 * Reads the value options of an after image.  Returns a bitmap with a bit for each JSON column of
 * the table, which is set if the column's value is a diff.  Returns NULL if the image has no such
 * bitmap.
 */
static const uint8 *
read_value_options(Cursor *images, const TableMap *map)
{
	uint64 options = cursor_packed(images);
	int json_count = 0;

	if (options == 0)
		return NULL;
	if (options != OPTION_PARTIAL_JSON)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("unknown row value options " UINT64_FORMAT " in the binary log", options),
				errhint("Set binlog_row_value_options to ''."));
	for (int i = 0; i < map->column_count; i++)
		json_count += map->columns[i].type == LOG_JSON;
	return cursor_take(images, BITMAP_SIZE(json_count));
}

static void
mark_json_diffs(const uint8 *diffs, const TableMap *map, LogValue *values)
{
	int json_index = 0;

	for (int i = 0; i < map->column_count; i++)
		if (map->columns[i].type == LOG_JSON && bitmap_test(diffs, json_index++) &&
			values[i].state == VALUE_PRESENT)
			values[i].state = VALUE_JSON_DIFF;
}

static inline LogValue
read_value(Cursor *image, const LogColumn *column)
{
	uint32 length;

	if (column->prefix_size == 0)
		length = column->size;
	else if (column->prefix_size == 1)
		length = cursor_u8(image);
	else if (column->prefix_size == 2)
		length = cursor_u16(image);
	else
		length = cursor_le(image, column->prefix_size);
	return (LogValue){cursor_take(image, length), length, VALUE_PRESENT};
}

void
rows_read_image(Cursor *images, const TableMap *map, const ImageShape *shape, LogValue *values)
{
	const uint8 *diffs = shape->has_value_options ? read_value_options(images, map) : NULL;
	const uint8 *nulls = cursor_take(images, shape->null_bitmap_size);
	unsigned null_index = 0;

	/*
	 * The compiler must assume that a store into `values` may change the originals of these
	 * variables.  It can keep local copies in registers.
	 */
	Cursor image = *images;
	const uint8 *present = shape->present;
	const LogColumn *columns = map->columns;
	int column_count = map->column_count;

	if (unlikely(shape->column_count != column_count))
		report_corruption("A row has %d columns, but its table map has %d.", shape->column_count,
						  column_count);

	for (int i = 0; i < column_count; i++)
	{
		if (present != NULL && !bitmap_test(present, i))
			values[i] = (LogValue){.state = VALUE_ABSENT};
		else if (bitmap_test(nulls, null_index++))
			values[i] = (LogValue){.state = VALUE_NULL};
		else
			values[i] = read_value(&image, &columns[i]);
	}
	if (diffs != NULL)
		mark_json_diffs(diffs, map, values);
	*images = image;
}
