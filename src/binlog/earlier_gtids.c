/*
 * earlier_gtids.c
 *		The event at the start of a file that lists the transactions of the files before it.
 *
 * MariaDB's GTID_LIST event has a 4-byte count, whose top four bits are flags.  Each entry is a
 * domain (4 bytes), a server id (4) and a sequence number (8).
 *
 * MySQL's PREVIOUS_GTIDS event has an 8-byte count of issuers, where an issuer is a server UUID
 * with an optional tag.  Each issuer is laid out as follows:
 *
 *	16 bytes    the UUID
 *	1 + n       twice the tag's length, and the tag; only in the tagged format
 *	8           the number of intervals
 *	16 each     an interval's first transaction number, and its last number plus one
 *
 * gtid_set_encode() writes the same layout.  Only the last GTID of each interval is kept here.
 */
#include "postgres.h"

#include "base/cursor.h"
#include "binlog/event.h"
#include "binlog/format.h"

#define MARIADB_COUNT_MASK 0x0FFFFFFF

/*
 * In the tagged format, the first and last of the eight bytes are 1, and the six bytes between them
 * hold the count of issuers.
 */
#define IS_TAGGED(count) ((count) >> 56 == 1)
#define TAGGED_COUNT(count) ((count) << 8 >> 16)

static void
read_mariadb_list(Cursor *body, GtidSet *set)
{
	for (uint32 count = cursor_u32(body) & MARIADB_COUNT_MASK; count > 0; count--)
	{
		Gtid gtid = {.kind = GTID_MARIADB};

		gtid.domain = cursor_u32(body);
		gtid.server_id = cursor_u32(body);
		gtid.number = cursor_u64(body);
		gtid_set_add(set, &gtid);
	}
}

static void
read_mysql_set(Cursor *body, GtidSet *set)
{
	uint64 count = cursor_u64(body);
	bool tagged = IS_TAGGED(count);

	for (count = tagged ? TAGGED_COUNT(count) : count; count > 0; count--)
	{
		Gtid gtid = {.kind = GTID_MYSQL};
		size_t tag_length;

		memcpy(gtid.uuid, cursor_take(body, GTID_UUID_SIZE), GTID_UUID_SIZE);
		tag_length = tagged ? cursor_u8(body) / 2 : 0;
		if (tag_length >= GTID_TAG_SIZE)
			report_corruption("The tag of a GTID has %zu bytes.", tag_length);
		memcpy(gtid.tag, cursor_take(body, tag_length), tag_length);
		for (uint64 intervals = cursor_u64(body); intervals > 0; intervals--)
		{
			cursor_u64(body);
			gtid.number = cursor_u64(body) - 1;
			gtid_set_add(set, &gtid);
		}
	}
}

GtidSet *
event_earlier_gtids(const Event *event)
{
	Cursor body = cursor_make(event->body, event->body_length);
	GtidSet *set;

	if (event->type != LOGGED_GTID_LIST && event->type != LOGGED_PREVIOUS_GTIDS)
		return NULL;
	set = gtid_set_parse("");
	if (event->type == LOGGED_GTID_LIST)
		read_mariadb_list(&body, set);
	else
		read_mysql_set(&body, set);
	return set;
}
