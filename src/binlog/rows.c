/*
 * rows.c
 *		Splits row events into images, and images into values.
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
	EventType insert_type; /* those of an update and a delete follow it */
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
 * The minimal image of a row of nothing but defaults takes no bytes, and has an event to itself.
 * Lend it one, so that a caller who reads until the images end does not miss it.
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

	/* MariaDB, which writes no extra data, has another use for this flag. */
	event->cascades_logged = format->has_extra_data && (flags & FLAG_CASCADES_LOGGED);

	/* The length counts itself.  One that is too small wraps, and so overruns. */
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

/* A bit for each JSON column of the table, set where a diff stands for the value; or NULL. */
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

	/* Local copies stay in registers, though `values` might alias the originals. */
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
