/*
 * mariadb.c
 *		MariaDB's UUID, INET4 and INET6, and its COMPRESSED columns.
 *
 * MariaDB reorders the parts of some UUIDs in its tables, but logs them all in the order in which
 * they are printed.  Like BINARY, these types are logged without their trailing zero bytes.
 *
 * A value of a COMPRESSED column starts with a header byte, unless it is empty.  The high four bits
 * give the method, where 0 means that the rest is not compressed.  For zlib, the next bit says
 * whether the stream lacks zlib's wrapper, and the low three bits give the size of the big-endian
 * uncompressed length that precedes the stream.
 */
#include "postgres.h"

#include <arpa/inet.h>
#include <zlib.h>

#include "utils/builtins.h"
#include "utils/inet.h"
#include "utils/uuid.h"

#include "types/family.h"

#define FIXED_MAX_SIZE 16
#define UUID_TEXT_LENGTH 36

/* The header byte of a compressed value. */
#define HEADER_METHOD_MASK 0xF0
#define HEADER_ZLIB 0x80
#define HEADER_NO_WRAPPER 0x08
#define HEADER_LENGTH_SIZE_MASK 0x07

/* Deflate cannot compress by more than this ratio, so a larger stated length is corrupt. */
#define ZLIB_MAX_RATIO 1032

static int
fixed_size(const ValueCodec *codec)
{
	return codec->column->kind == COLUMN_INET4 ? 4 : FIXED_MAX_SIZE;
}

bool
mariadb_matches_fixed(const ValueCodec *codec, LogColumn *logged)
{
	return logged->size == fixed_size(codec);
}

static Datum
fixed_datum(const ValueCodec *codec, const uint8 *bytes)
{
	inet *address;

	if (codec->column->kind == COLUMN_UUID)
		return UUIDPGetDatum(memcpy(palloc(UUID_LEN), bytes, UUID_LEN));

	address = palloc0(sizeof(inet));
	ip_family(address) = codec->column->kind == COLUMN_INET4 ? PGSQL_AF_INET : PGSQL_AF_INET6;
	ip_bits(address) = ip_maxbits(address);
	memcpy(ip_addr(address), bytes, fixed_size(codec));
	SET_INET_VARSIZE(address);
	return InetPGetDatum(address);
}

Datum
mariadb_fixed_from_log(const ValueCodec *codec, const LogColumn *logged, Cursor bytes,
					   AlteredValue *altered)
{
	uint8 padded[FIXED_MAX_SIZE] = {0};
	size_t length = cursor_remaining(&bytes);

	if (length > fixed_size(codec))
		report_corruption("A value of type %s has %zu bytes.", schema_column_type(codec->column),
						  length);
	memcpy(padded, bytes.next, length);
	return fixed_datum(codec, padded);
}

Datum
mariadb_uuid_from_text(const ValueCodec *codec, const char *chars, size_t length,
					   AlteredValue *altered)
{
	char digits[UUID_TEXT_LENGTH];
	uint8 bytes[UUID_LEN];
	int count = 0;

	for (size_t i = 0; i < length && length <= sizeof(digits); i++)
	{
		if (chars[i] != '-')
			digits[count++] = chars[i];
	}
	if (count != 2 * UUID_LEN || hex_decode(digits, count, (char *) bytes) != UUID_LEN)
		value_report_malformed("UUID", chars, length);
	return fixed_datum(codec, bytes);
}

Datum
mariadb_inet_from_text(const ValueCodec *codec, const char *chars, size_t length,
					   AlteredValue *altered)
{
	char terminated[INET6_ADDRSTRLEN] = {0};
	uint8 bytes[FIXED_MAX_SIZE];

	if (length < sizeof(terminated))
		memcpy(terminated, chars, length);
	if (inet_pton(codec->column->kind == COLUMN_INET4 ? AF_INET : AF_INET6, terminated, bytes) != 1)
		value_report_malformed("network address", chars, length);
	return fixed_datum(codec, bytes);
}

/* The value of a COMPRESSED column.  Sets *buffer to what the caller may free, or to NULL. */
Cursor
mariadb_decompress(Cursor stored, char **buffer)
{
	uint8 header = cursor_at_end(&stored) ? 0 : cursor_u8(&stored);
	z_stream stream = {0};
	uint64 length;
	int status;

	*buffer = NULL;
	if ((header & HEADER_METHOD_MASK) == 0)
		return stored;
	if ((header & HEADER_METHOD_MASK) != HEADER_ZLIB)
		report_corruption("A compressed value has the unknown method %d.", header >> 4);
	length = cursor_be(&stored, header & HEADER_LENGTH_SIZE_MASK);
	if (length / ZLIB_MAX_RATIO > cursor_remaining(&stored))
		report_corruption("A compressed value claims an impossible length.");
	*buffer = value_allocate_varlena(length);

	/* Nothing may raise while zlib holds memory of its own. */
	stream.next_in = unconstify(uint8 *, stored.next);
	stream.avail_in = cursor_remaining(&stored);
	stream.next_out = (uint8 *) VARDATA(*buffer);
	stream.avail_out = length;
	status = inflateInit2(&stream, (header & HEADER_NO_WRAPPER) != 0 ? -MAX_WBITS : MAX_WBITS);
	if (status == Z_OK)
	{
		status = inflate(&stream, Z_FINISH);
		inflateEnd(&stream);
	}
	if (status == Z_MEM_ERROR)
		ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of memory"));
	if (status != Z_STREAM_END || stream.avail_out != 0)
		report_corruption("A compressed value does not decompress to its stated length.");
	return cursor_make(VARDATA(*buffer), length);
}
