/*
 * body.h
 *		Readers of the events' bodies, private to this folder.
 *
 * event.c reads an event's common header and passes the rest, its body, to one of these functions.
 * Each function fills its own members of an Event that the caller has zeroed.  Those members may
 * point into the body or into the current memory context, so both must outlive the Event.
 */
#ifndef BINLOG_BODY_H
#define BINLOG_BODY_H

#include "base/cursor.h"
#include "binlog/event.h"
#include "binlog/format.h"

/* Reads a name of `length` bytes and the NUL after it.  The result points into the body. */
static inline const char *
body_read_name(Cursor *body, size_t length)
{
	const char *name = (const char *) cursor_take(body, length + 1);

	if (name[length] != '\0')
		report_corruption("A name is not terminated.");
	return name;
}

/* Reads the start of a TABLE_MAP event's body: the table's id, database and name. */
static inline void
body_read_table(Cursor *body, Event *event)
{
	event->table.id = cursor_le(body, TABLE_ID_SIZE);
	cursor_take(body, 2); /* flags */
	event->table.database = body_read_name(body, cursor_u8(body));
	event->table.name = body_read_name(body, cursor_u8(body));
}

static inline int
body_read_column_count(Cursor *body)
{
	uint64 count = cursor_packed(body);

	if (count > MAX_LOGGED_COLUMNS)
		report_corruption("A table has " UINT64_FORMAT " columns.", count);
	return count;
}

extern void query_read(Cursor body, Flavor flavor, Event *event);

extern void transaction_read_gtid(Cursor body, Event *event);
extern void transaction_read_tagged_gtid(Cursor body, Event *event);
extern void transaction_read_mariadb_gtid(Cursor body, uint32 server_id, Event *event);
extern void transaction_read_xa_prepare(Cursor body, Event *event);

#endif
