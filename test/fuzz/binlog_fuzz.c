/*
 * binlog_fuzz.c
 *		Feeds a run of events to the decoder, as the stream would.
 */
#include "postgres.h"

#include "binlog/event.h"
#include "binlog/format.h"
#include "binlog/rows.h"

#include "fuzz.h"

/* A few compressed bytes can stand for gigabytes, which are slow but not wrong. */
#define MAX_EVENTS 1000

static void
read_image(RowsEvent *rows, const TableMap *map, const ImageShape *shape, LogValue *values)
{
	rows_read_image(&rows->images, map, shape, values);
	for (int i = 0; i < map->column_count; i++)
		fuzz_touch(values[i].data, values[i].length);
}

static void
read_rows(const Event *event, const TableMap *map)
{
	LogValue *values = palloc(map->column_count * sizeof(LogValue));
	RowsEvent rows;

	rows_event_parse(event->type, event->body, event->body_length, &rows);
	while (!cursor_at_end(&rows.images))
	{
		if (rows.kind != ROWS_INSERT)
			read_image(&rows, map, &rows.before, values);
		if (rows.kind != ROWS_DELETE)
			read_image(&rows, map, &rows.after, values);
	}
}

static void
read_events(EventDecoder *decoder, TableMap **map)
{
	Event event;

	for (int i = 0; i < MAX_EVENTS && event_decoder_next(decoder, &event); i++)
	{
		fuzz_touch(event.body, event.body_length);
		if (event.kind == EVENT_QUERY)
		{
			fuzz_touch(event.query.text, event.query.length);
			fuzz_touch(event.query.accessed, event.query.accessed_size);
		}
		else if (event.kind == EVENT_ROWS && *map != NULL)
			read_rows(&event, *map);
		else if (event.kind == EVENT_TABLE_MAP)
			*map = table_map_parse(event.body, event.body_length,
								   (Flavor){.mariadb = event.timestamp % 2});
	}
}

static void
read_log(const uint8 *data, size_t size)
{
	Cursor log = cursor_make(data, size);
	EventDecoder *decoder = event_decoder_create(false);
	TableMap *map = NULL;

	while (!cursor_at_end(&log))
	{
		Cursor header = log;
		size_t length;

		cursor_take(&header, EVENT_LENGTH_OFFSET);
		length = cursor_u32(&header);
		length = Min(length, cursor_remaining(&log));

		/* A copy, so that the sanitizer sees where the event ends. */
		event_decoder_feed(decoder, memcpy(palloc(length), cursor_take(&log, length), length),
						   length);
		read_events(decoder, &map);
	}
}

int
LLVMFuzzerTestOneInput(const uint8 *data, size_t size)
{
	return fuzz_run(read_log, data, size);
}
