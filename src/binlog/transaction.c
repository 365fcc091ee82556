/*
 * transaction.c
 *		Reads the events that name a transaction: GTIDs and XA ids.
 *
 * MySQL's GTID event has flags (1 byte), the server UUID (16), the transaction number (8) and a
 * logical clock for parallel replicas (17).  After 5.7, the commit time (7) follows.
 *
 * MySQL's tagged GTID event is built from variable-length integers; see read_varint().  Three of
 * them form a header, and then each field is an id followed by a value.
 *
 * MariaDB's GTID event has the sequence number (8 bytes), the domain (4) and flags (1).  Depending
 * on the flags, a commit id (8) and an XA id follow, and there may then be a byte of extra flags.
 * The GTID's server id comes from the event's header.
 *
 * An XA_PREPARE event has a one-phase flag (1 byte) and an XA id.  An XA id consists of a format
 * number (4), the lengths of its global and branch parts, and the bytes of both parts.  Each length
 * takes four bytes in XA_PREPARE, and one byte in MariaDB's GTID event.
 */
#include "postgres.h"

#include "port/pg_bitutils.h"

#include "base/quote.h"
#include "binlog/body.h"
#include "binlog/format.h"

#define XID_PART_MAX_SIZE 64

#define LOGICAL_CLOCK_SIZE 17
#define COMMIT_TIME_SIZE 7
#define COMMIT_TIME_MASK ((UINT64CONST(1) << 55) - 1)

#define MARIADB_STANDALONE 0x01
#define MARIADB_HAS_COMMIT_ID 0x02
#define MARIADB_PREPARES_XA 0x40
#define MARIADB_COMPLETES_XA 0x80
#define MARIADB_EXTRA_START_ALTER 0x02
#define MARIADB_EXTRA_ROLLBACK_ALTER 0x08

/* The first fields of a tagged GTID event, none of which is optional. */
enum
{
	TAGGED_FLAGS,
	TAGGED_UUID,
	TAGGED_NUMBER,
	TAGGED_TAG,
	TAGGED_LAST_COMMITTED,
	TAGGED_SEQUENCE,
	TAGGED_COMMIT_TIME
};

static char *
read_xid(Cursor *body, int length_size)
{
	uint32 format = cursor_u32(body);
	uint32 global_length = cursor_le(body, length_size);
	uint32 branch_length = cursor_le(body, length_size);

	if (Max(global_length, branch_length) > XID_PART_MAX_SIZE)
		report_corruption("Part of an XA id has %u bytes.", Max(global_length, branch_length));
	return quote_xid((const char *) cursor_take(body, global_length + branch_length), global_length,
					 branch_length, format);
}

static void
set_mysql_number(Gtid *id, uint64 number)
{
	if (number == 0 || number > PG_INT64_MAX)
		report_corruption("A GTID has the number " UINT64_FORMAT ".", number);
	id->kind = GTID_MYSQL;
	id->number = number;
}

void
transaction_read_gtid(Cursor body, Event *event)
{
	uint64 number;

	cursor_take(&body, 1); /* flags */
	memcpy(event->gtid.id.uuid, cursor_take(&body, GTID_UUID_SIZE), GTID_UUID_SIZE);
	number = cursor_u64(&body);
	if (event->type != LOGGED_ANONYMOUS_GTID)
		set_mysql_number(&event->gtid.id, number);

	/* MySQL 5.7 logs no time. */
	if (cursor_remaining(&body) > LOGICAL_CLOCK_SIZE)
	{
		cursor_take(&body, LOGICAL_CLOCK_SIZE);
		event->gtid.commit_time = cursor_le(&body, COMMIT_TIME_SIZE) & COMMIT_TIME_MASK;
	}
}

/*
 * Reads a variable-length integer.  The number of consecutive 1 bits at the low end of the first
 * byte says how many more bytes follow.  A 0 bit ends that run, and the bits above it are the
 * lowest bits of the value.
 */
static uint64
read_varint(Cursor *body)
{
	uint32 first = cursor_u8(body);
	int more = pg_rightmost_one_pos32(~first);
	uint64 rest = cursor_le(body, more);

	return more == 8 ? rest : rest << (7 - more) | first >> (more + 1);
}

/*
 * Checks that the next field has the given id, and returns the first integer of its value.  If the
 * value is longer, as a UUID or a tag is, the caller reads the rest.
 */
static uint64
read_tagged_field(Cursor *body, int id)
{
	if (read_varint(body) != id)
		report_corruption("A tagged GTID lacks field %d.", id);
	return read_varint(body);
}

void
transaction_read_tagged_gtid(Cursor body, Event *event)
{
	Gtid *id = &event->gtid.id;
	uint64 tag_length;

	/* The encoding's version, the size, and the last field that a replica must know. */
	for (int i = 0; i < 3; i++)
		read_varint(&body);

	read_tagged_field(&body, TAGGED_FLAGS);
	id->uuid[0] = read_tagged_field(&body, TAGGED_UUID);
	for (int i = 1; i < GTID_UUID_SIZE; i++)
		id->uuid[i] = read_varint(&body);

	/*
	 * The number is stored with its sign in the lowest bit.  Rotating that bit to the top makes a
	 * negative number so large that set_mysql_number() rejects it.
	 */
	id->number = read_tagged_field(&body, TAGGED_NUMBER);
	set_mysql_number(id, id->number >> 1 | id->number << 63);

	tag_length = read_tagged_field(&body, TAGGED_TAG);
	if (tag_length >= GTID_TAG_SIZE)
		report_corruption("A GTID has a tag of " UINT64_FORMAT " bytes.", tag_length);
	memcpy(id->tag, cursor_take(&body, tag_length), tag_length);

	read_tagged_field(&body, TAGGED_LAST_COMMITTED);
	read_tagged_field(&body, TAGGED_SEQUENCE);
	event->gtid.commit_time = read_tagged_field(&body, TAGGED_COMMIT_TIME) & COMMIT_TIME_MASK;
}

void
transaction_read_mariadb_gtid(Cursor body, uint32 server_id, Event *event)
{
	uint8 flags;

	event->gtid.id.kind = GTID_MARIADB;
	event->gtid.id.server_id = server_id;
	event->gtid.id.number = cursor_u64(&body);
	event->gtid.id.domain = cursor_u32(&body);
	flags = cursor_u8(&body);
	event->gtid.opens_transaction = !(flags & MARIADB_STANDALONE);

	if (flags & MARIADB_HAS_COMMIT_ID)
		cursor_take(&body, 8);
	if (flags & MARIADB_PREPARES_XA)
		event->gtid.xid = read_xid(&body, 1);
	else if (flags & MARIADB_COMPLETES_XA)
		read_xid(&body, 1);
	if (!cursor_at_end(&body))
		event->gtid.uncommitted_alter =
			(cursor_u8(&body) & (MARIADB_EXTRA_START_ALTER | MARIADB_EXTRA_ROLLBACK_ALTER)) != 0;
}

void
transaction_read_xa_prepare(Cursor body, Event *event)
{
	event->xa.one_phase = cursor_u8(&body) != 0;
	event->xa.xid = read_xid(&body, 4);
}
