/*
 * event.c
 *		Bytes of the binary log to events: headers, checksums, and the choice of a body's reader.
 *
 * Every event starts with a 19-byte header of little-endian integers:
 *
 *	4 bytes    the time, in Unix seconds
 *	1          the type (see format.h)
 *	4          the id of the server where the event originated
 *	4          the length of the whole event
 *	4          the offset in the file at which the event ends
 *	2          flags
 *
 * The body follows, in a layout that depends on the type, and then possibly a 4-byte CRC-32 of the
 * header and the body.
 *
 * The format event at the start of each file says whether the events of that file have checksums.
 * The server also sends events that are in no file: heartbeats, and the rotate event that names the
 * file about to be sent.  These have a checksum if the most recently read file has checksums.
 * Before the first format event, they have one if the client asked for checksums, which the caller
 * tells event_decoder_create().  The events inside a compressed transaction never have checksums.
 *
 * An event of an unknown type might change data, so it is an error unless its header marks it as
 * ignorable.
 */
#include "postgres.h"

#include <gcrypt.h>

#include "utils/memutils.h"

#include "base/position.h"
#include "binlog/body.h"
#include "binlog/compression.h"
#include "binlog/format.h"

#define FLAGS_OFFSET 17
#define FLAG_FILE_IN_USE 0x01
#define FLAG_THREAD_SPECIFIC 0x04
#define FLAG_ARTIFICIAL 0x20
#define FLAG_IGNORABLE 0x80

#define FORMAT_VERSION 4
#define SERVER_VERSION_SIZE 50

#define CHECKSUM_SIZE 4
#define CHECKSUM_OFF 0
#define CHECKSUM_CRC32 1

enum
{
	HEARTBEAT_FIELD_END = 0,
	HEARTBEAT_FIELD_FILE = 1,
	HEARTBEAT_FIELD_OFFSET = 2
};

typedef struct Header
{
	uint32 timestamp;
	uint8 type;
	uint32 server_id;
	uint32 end_offset;
	uint16 flags;
} Header;

struct EventDecoder
{
	MemoryContext scratch; /* holds data of the current event; reset for the next */
	bool checksummed;
	Flavor flavor;

	bool was_fed;
	Cursor fed;

	PayloadReader *payload;
	bool in_payload;
	uint32 payload_end_offset;
};

EventDecoder *
event_decoder_create(bool checksummed)
{
	EventDecoder *decoder = palloc0(sizeof(EventDecoder));

	decoder->scratch =
		AllocSetContextCreate(CurrentMemoryContext, "binlog event", ALLOCSET_DEFAULT_SIZES);
	decoder->checksummed = checksummed;
	decoder->payload = payload_reader_create();
	return decoder;
}

void
event_decoder_feed(EventDecoder *decoder, const uint8 *bytes, size_t length)
{
	decoder->fed = cursor_make(bytes, length);
	decoder->was_fed = true;
	decoder->in_payload = false;
}

static Header
read_header(Cursor *bytes)
{
	size_t length = cursor_remaining(bytes);
	Cursor fields = cursor_slice(bytes, EVENT_HEADER_SIZE);
	Header header;
	uint32 stated_length;

	header.timestamp = cursor_u32(&fields);
	header.type = cursor_u8(&fields);
	header.server_id = cursor_u32(&fields);
	stated_length = cursor_u32(&fields);
	header.end_offset = cursor_u32(&fields);
	header.flags = cursor_u16(&fields);
	if (stated_length != length)
		report_corruption("An event of %zu bytes claims to have %u.", length, stated_length);
	return header;
}

/* Removes the last `size` bytes from the body, and returns a cursor over the removed bytes. */
static Cursor
cut_end(Cursor *body, size_t size)
{
	Cursor end = *body;

	*body = cursor_slice(&end, cursor_remaining(&end) - Min(size, cursor_remaining(&end)));
	return cursor_slice(&end, size);
}

/*
 * Returns a CRC-32 context that is ready for a new event.  We use Libgcrypt because it uses the
 * processor's carry-less multiplication, and is four times as fast as zlib.  With zlib, a backlog
 * of updates to a few keys takes 4% longer.
 */
static gcry_md_hd_t
begin_crc(void)
{
	static gcry_md_hd_t crc;

	if (unlikely(crc == NULL) &&
		(gcry_check_version(NULL) == NULL || gcry_md_open(&crc, GCRY_MD_CRC32, 0) != 0))
		elog(ERROR, "could not set Libgcrypt up for CRC-32");
	gcry_md_reset(crc);
	return crc;
}

static void
verify_checksum(const uint8 *start, const Header *header, Cursor checksum)
{
	size_t length = checksum.next - start;
	gcry_md_hd_t crc = begin_crc();
	Cursor digest;

	if (header->type == LOGGED_FORMAT)
	{
		/*
		 * The server clears the in-use flag in place when it closes the file, without updating the
		 * checksum.  So the checksum is always computed as if the flag were clear.
		 */
		uint8 flags = header->flags & ~FLAG_FILE_IN_USE;

		gcry_md_write(crc, start, FLAGS_OFFSET);
		gcry_md_write(crc, &flags, 1);
		gcry_md_write(crc, start + FLAGS_OFFSET + 1, length - FLAGS_OFFSET - 1);
	}
	else
		gcry_md_write(crc, start, length);

	digest = cursor_make(gcry_md_read(crc, GCRY_MD_CRC32), sizeof(uint32));
	if (cursor_be(&digest, sizeof(uint32)) != cursor_u32(&checksum))
		ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED), errmsg("wrong checksum in the binary log"),
				errdetail("The event has type %d and ends at offset %u.", header->type,
						  header->end_offset));
}

/* Verifies the checksum, if there is one, and takes it off the body. */
static void
strip_checksum(EventDecoder *decoder, const Header *header, Cursor *body)
{
	Cursor checksum;

	if (!decoder->checksummed && header->type != LOGGED_FORMAT)
		return;
	checksum = cut_end(body, CHECKSUM_SIZE);

	/*
	 * A format event has the four bytes of a checksum even if checksums are off.  The byte before
	 * them names the checksum algorithm of the whole file.
	 */
	if (header->type == LOGGED_FORMAT)
	{
		Cursor last = cut_end(body, 1);
		uint8 algorithm = cursor_u8(&last);

		if (algorithm != CHECKSUM_OFF && algorithm != CHECKSUM_CRC32)
			report_corruption("The checksum algorithm %d is unknown.", algorithm);
		decoder->checksummed = algorithm == CHECKSUM_CRC32;
	}
	if (decoder->checksummed)
		verify_checksum(decoder->fed.next, header, checksum);
}

static void
read_format(EventDecoder *decoder, Cursor body, Event *event)
{
	int version = cursor_u16(&body);
	char *server_version = cursor_string(&body, SERVER_VERSION_SIZE);

	cursor_take(&body, 4); /* the time of creation */
	if (version != FORMAT_VERSION || cursor_u8(&body) != EVENT_HEADER_SIZE)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("unknown format of the binary log"),
				errdetail("The format has version %d.", version));
	decoder->flavor = event->format = flavor_parse(server_version);
}

static const char *
read_file_name(Cursor name)
{
	if (cursor_remaining(&name) >= LOG_FILE_NAME_SIZE)
		report_corruption("A log file's name has %zu bytes.", cursor_remaining(&name));
	return cursor_string(&name, cursor_remaining(&name));
}

static void
read_heartbeat(Cursor body, Event *event)
{
	uint64 field;

	/*
	 * A heartbeat is not stored in the file.  The offset in its header is where the preceding event
	 * ended, so report it as the server's position and not as the heartbeat's own end.
	 */
	event->place.offset = event->end_offset;
	event->end_offset = 0;
	if (event->type == LOGGED_HEARTBEAT)
	{
		event->place.file_name = read_file_name(body);
		return;
	}

	while (!cursor_at_end(&body) && (field = cursor_packed(&body)) != HEARTBEAT_FIELD_END)
	{
		Cursor value = cursor_packed_slice(&body);

		if (field == HEARTBEAT_FIELD_FILE)
			event->place.file_name = read_file_name(value);
		else if (field == HEARTBEAT_FIELD_OFFSET)
			event->place.offset = cursor_packed(&value);
	}
	if (event->place.file_name == NULL)
		report_corruption("A heartbeat names no file.");
}

static EventKind
read_body(EventDecoder *decoder, const Header *header, Cursor body, Event *event)
{
	switch (header->type)
	{
		case LOGGED_INSERT_V1:
		case LOGGED_UPDATE_V1:
		case LOGGED_DELETE_V1:
		case LOGGED_INSERT:
		case LOGGED_UPDATE:
		case LOGGED_DELETE:
		case LOGGED_PARTIAL_UPDATE:
		case LOGGED_COMPRESSED_INSERT_V1:
		case LOGGED_COMPRESSED_UPDATE_V1:
		case LOGGED_COMPRESSED_DELETE_V1:
		case LOGGED_COMPRESSED_INSERT:
		case LOGGED_COMPRESSED_UPDATE:
		case LOGGED_COMPRESSED_DELETE:
			event->table.id = cursor_le(&body, TABLE_ID_SIZE);
			return EVENT_ROWS;
		case LOGGED_TABLE_MAP:
			body_read_table(&body, event);
			return EVENT_TABLE_MAP;
		case LOGGED_QUERY:
		case LOGGED_COMPRESSED_QUERY:
		case LOGGED_EXECUTE_LOAD:
			query_read(body, decoder->flavor, event);
			return EVENT_QUERY;
		case LOGGED_GTID:
		case LOGGED_ANONYMOUS_GTID:
			transaction_read_gtid(body, event);
			return EVENT_GTID;
		case LOGGED_TAGGED_GTID:
			transaction_read_tagged_gtid(body, event);
			return EVENT_GTID;
		case LOGGED_MARIADB_GTID:
			transaction_read_mariadb_gtid(body, header->server_id, event);
			return EVENT_GTID;
		case LOGGED_XID:
			return EVENT_COMMIT;
		case LOGGED_XA_PREPARE:
			transaction_read_xa_prepare(body, event);
			return EVENT_XA_PREPARE;
		case LOGGED_FORMAT:
			read_format(decoder, body, event);
			return EVENT_FORMAT;
		case LOGGED_ROTATE:
			event->place.offset = cursor_u64(&body);
			event->place.file_name = read_file_name(body);
			return EVENT_ROTATE;
		case LOGGED_HEARTBEAT:
		case LOGGED_HEARTBEAT_V2:
			read_heartbeat(body, event);
			return EVENT_HEARTBEAT;
		case LOGGED_INCIDENT:
			return EVENT_INCIDENT;
		case LOGGED_STOP:
		case LOGGED_INTVAR:
		case LOGGED_APPEND_BLOCK:
		case LOGGED_DELETE_FILE:
		case LOGGED_RAND:
		case LOGGED_USER_VAR:
		case LOGGED_BEGIN_LOAD:
		case LOGGED_IGNORABLE:
		case LOGGED_ROWS_QUERY:
		case LOGGED_PREVIOUS_GTIDS:
		case LOGGED_TRANSACTION_CONTEXT:
		case LOGGED_VIEW_CHANGE:
		case LOGGED_ANNOTATE_ROWS:
		case LOGGED_CHECKPOINT:
		case LOGGED_GTID_LIST:
		case LOGGED_START_ENCRYPTION:
			return EVENT_OTHER;
		case LOGGED_PAYLOAD:
			report_corruption("A compressed transaction holds another.");
	}
	if (!(header->flags & FLAG_IGNORABLE))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("unknown event type %d in the binary log", header->type),
				errdetail("The event may change data, so it cannot be skipped."),
				errhint("A newer version of mysql_cdc may support this server."));
	return EVENT_OTHER;
}

static void
read_event(EventDecoder *decoder, const Header *header, Cursor body, Event *event)
{
	MemoryContext caller = MemoryContextSwitchTo(decoder->scratch);

	memset(event, 0, sizeof(Event));
	event->timestamp = header->timestamp;
	event->server_id = header->server_id;
	event->end_offset = header->flags & FLAG_ARTIFICIAL ? 0 : header->end_offset;
	event->type = header->type;
	event->body = body.next;
	event->body_length = cursor_remaining(&body);
	event->kind = read_body(decoder, header, body, event);
	if (event->kind == EVENT_QUERY)
		event->query.session_specific = (header->flags & FLAG_THREAD_SPECIFIC) != 0;
	MemoryContextSwitchTo(caller);
}

static void
read_payload_event(EventDecoder *decoder, Event *event)
{
	bool is_last;
	Cursor bytes = payload_reader_next(decoder->payload, &is_last);
	Header header = read_header(&bytes);

	header.end_offset = is_last ? decoder->payload_end_offset : 0;
	decoder->in_payload = !is_last;
	read_event(decoder, &header, bytes, event);
}

bool
event_decoder_next(EventDecoder *decoder, Event *event)
{
	if (!decoder->was_fed && !decoder->in_payload)
		return false;
	MemoryContextReset(decoder->scratch);

	if (decoder->was_fed)
	{
		Cursor body = decoder->fed;
		Header header;

		decoder->was_fed = false;
		header = read_header(&body);
		strip_checksum(decoder, &header, &body);
		if (header.type != LOGGED_PAYLOAD)
		{
			read_event(decoder, &header, body, event);
			return true;
		}
		payload_reader_open(decoder->payload, body);
		decoder->payload_end_offset = header.end_offset;
	}
	read_payload_event(decoder, event);
	return true;
}

bool
event_is_shutdown(const Event *event)
{
	return event->type == LOGGED_STOP;
}
