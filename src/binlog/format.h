/*
 * format.h
 *		Numbers of the binary log's format that more than one file needs.
 *
 * Every size in the log is checked against the bytes that are there before anything is allocated
 * for it.  Beyond that, the only limits are the format's own: an event, also once decompressed, is
 * under 4 GB, and a table has at most 4096 columns and as many hidden ones.
 */
#ifndef BINLOG_FORMAT_H
#define BINLOG_FORMAT_H

#define EVENT_HEADER_SIZE 19
#define EVENT_LENGTH_OFFSET 9
#define TABLE_ID_SIZE 6
#define MAX_LOGGED_COLUMNS 8192

#define BITMAP_SIZE(bits) (((bits) + 7) / 8)

typedef enum EventType
{
	LOGGED_QUERY = 2,
	LOGGED_STOP = 3,
	LOGGED_ROTATE = 4,
	LOGGED_INTVAR = 5,
	LOGGED_APPEND_BLOCK = 9,
	LOGGED_DELETE_FILE = 11,
	LOGGED_RAND = 13,
	LOGGED_USER_VAR = 14,
	LOGGED_FORMAT = 15,
	LOGGED_XID = 16,
	LOGGED_BEGIN_LOAD = 17,
	LOGGED_EXECUTE_LOAD = 18,
	LOGGED_TABLE_MAP = 19,
	LOGGED_INSERT_V1 = 23,
	LOGGED_UPDATE_V1 = 24,
	LOGGED_DELETE_V1 = 25,
	LOGGED_INCIDENT = 26,
	LOGGED_HEARTBEAT = 27,
	LOGGED_IGNORABLE = 28,
	LOGGED_ROWS_QUERY = 29,
	LOGGED_INSERT = 30,
	LOGGED_UPDATE = 31,
	LOGGED_DELETE = 32,
	LOGGED_GTID = 33,
	LOGGED_ANONYMOUS_GTID = 34,
	LOGGED_PREVIOUS_GTIDS = 35,
	LOGGED_TRANSACTION_CONTEXT = 36,
	LOGGED_VIEW_CHANGE = 37,
	LOGGED_XA_PREPARE = 38,
	LOGGED_PARTIAL_UPDATE = 39,
	LOGGED_PAYLOAD = 40,
	LOGGED_HEARTBEAT_V2 = 41,
	LOGGED_TAGGED_GTID = 42,

	/* MariaDB's own. */
	LOGGED_ANNOTATE_ROWS = 160,
	LOGGED_CHECKPOINT = 161,
	LOGGED_MARIADB_GTID = 162,
	LOGGED_GTID_LIST = 163,
	LOGGED_START_ENCRYPTION = 164,
	LOGGED_COMPRESSED_QUERY = 165,
	LOGGED_COMPRESSED_INSERT_V1 = 166,
	LOGGED_COMPRESSED_UPDATE_V1 = 167,
	LOGGED_COMPRESSED_DELETE_V1 = 168,
	LOGGED_COMPRESSED_INSERT = 169,
	LOGGED_COMPRESSED_UPDATE = 170,
	LOGGED_COMPRESSED_DELETE = 171
} EventType;

static inline bool
bitmap_test(const uint8 *bitmap, unsigned bit)
{
	return bitmap[bit / 8] >> (bit % 8) & 1;
}

/*
 * Returns the number of bytes that MySQL stores for a DECIMAL.  The digits on each side of the
 * point are packed separately.  Each group of nine digits takes four bytes, and the remaining
 * digits take one byte for every two.
 */
static inline int
packed_decimal_size(int precision, int scale)
{
	int whole = precision - scale;

	return (whole / 9 + scale / 9) * 4 + (whole % 9 + 1) / 2 + (scale % 9 + 1) / 2;
}

#endif
