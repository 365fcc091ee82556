/*
 * compression.c
 *		MariaDB's compressed events and MySQL's compressed transactions.
 *
 * MariaDB compresses the end of a single event with zlib: the text of a statement, or the row
 * images.  The compressed part consists of a header byte, the uncompressed length as a big-endian
 * integer of up to four bytes, and the zlib stream.
 *
 * MySQL wraps all the events of a transaction in one payload event.  Its body starts with a list of
 * fields, each of which is an id, a length and a value, all as length-encoded integers.  The id 0
 * ends the list.  The rest of the body holds the events, with their headers but without checksums,
 * either as one zstd stream or uncompressed.
 *
 * A decompressed transaction may be far larger than memory, so it is read through a sliding buffer
 * that need only hold the current event.  The buffer grows only when the stream has filled it.  A
 * corrupt length field therefore cannot cause a huge allocation by itself.
 */
#include "postgres.h"

#include <zlib.h>
#include <zstd.h>

#include "miscadmin.h"
#include "utils/memutils.h"

#include "binlog/compression.h"
#include "binlog/format.h"

/*
 * MariaDB's header byte holds a marker bit, the algorithm (0 for zlib), and the number of bytes in
 * the length that follows.
 */
#define DEFLATE_MARKER 0x80
#define DEFLATE_LENGTH_SIZE_MASK 0x07
#define DEFLATE_MAX_RATIO 1032

#define PAYLOAD_BUFFER_SIZE ((size_t) 128 * 1024)

enum
{
	PAYLOAD_FIELD_END = 0,
	PAYLOAD_FIELD_SIZE = 1,
	PAYLOAD_FIELD_ALGORITHM = 2,
	PAYLOAD_FIELD_UNCOMPRESSED_SIZE = 3
};

#define PAYLOAD_ZSTD 0
#define PAYLOAD_UNCOMPRESSED 255

struct PayloadReader
{
	MemoryContextCallback cleanup;
	ZSTD_DCtx *zstd;
	bool compressed;
	ZSTD_inBuffer input;
	ZSTD_outBuffer buffer;
	size_t consumed; /* how much of the buffer has been handed out */
	uint64 unread;	 /* bytes of the decompressed payload still to be handed out */
};

Cursor
compression_inflate(Cursor compressed)
{
	uint8 header = cursor_u8(&compressed);
	int length_size = header & DEFLATE_LENGTH_SIZE_MASK;
	uint64 length;
	uLongf inflated;
	uint8 *bytes;

	if (header - length_size != DEFLATE_MARKER || length_size > 4)
		report_corruption("A compressed event starts with byte %d.", header);
	length = cursor_be(&compressed, length_size);
	if (length / DEFLATE_MAX_RATIO > cursor_remaining(&compressed))
		report_corruption("A compressed event claims an impossible size.");

	bytes = MemoryContextAllocHuge(CurrentMemoryContext, length);
	inflated = length;
	if (uncompress(bytes, &inflated, compressed.next, cursor_remaining(&compressed)) != Z_OK ||
		inflated != length)
		report_corruption("A compressed event does not inflate to its stated size.");
	return cursor_make(bytes, length);
}

static void
free_zstd(void *reader)
{
	ZSTD_freeDCtx(((PayloadReader *) reader)->zstd);
}

PayloadReader *
payload_reader_create(void)
{
	PayloadReader *reader = palloc0(sizeof(PayloadReader));

	reader->buffer = (ZSTD_outBuffer){.dst = palloc(1), .size = 1};
	reader->cleanup = (MemoryContextCallback){.func = free_zstd, .arg = reader};
	MemoryContextRegisterResetCallback(CurrentMemoryContext, &reader->cleanup);
	return reader;
}

static void
resize_buffer(PayloadReader *reader, size_t size)
{
	reader->buffer.dst = repalloc_huge(reader->buffer.dst, size);
	reader->buffer.size = size;
}

static void
start_zstd(PayloadReader *reader)
{
	if (reader->zstd == NULL)
		reader->zstd = ZSTD_createDCtx();
	if (reader->zstd == NULL)
		ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of memory"));
	ZSTD_DCtx_reset(reader->zstd, ZSTD_reset_session_only);

	/* If an earlier event made the buffer grow, this also releases the extra memory. */
	if (reader->buffer.size != PAYLOAD_BUFFER_SIZE)
		resize_buffer(reader, PAYLOAD_BUFFER_SIZE);
	reader->buffer.pos = reader->consumed = 0;
}

void
payload_reader_open(PayloadReader *reader, Cursor body)
{
	uint64 algorithm = PAYLOAD_UNCOMPRESSED;
	uint64 size = 0;
	uint64 uncompressed_size = 0;
	uint64 field;

	while ((field = cursor_packed(&body)) != PAYLOAD_FIELD_END)
	{
		Cursor value = cursor_packed_slice(&body);

		if (field == PAYLOAD_FIELD_SIZE)
			size = cursor_packed(&value);
		else if (field == PAYLOAD_FIELD_ALGORITHM)
			algorithm = cursor_packed(&value);
		else if (field == PAYLOAD_FIELD_UNCOMPRESSED_SIZE)
			uncompressed_size = cursor_packed(&value);
	}
	if (algorithm != PAYLOAD_ZSTD && algorithm != PAYLOAD_UNCOMPRESSED)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("unknown compression type " UINT64_FORMAT " in the binary log", algorithm),
				errhint("Turn binlog_transaction_compression off."));
	if (size != cursor_remaining(&body))
		report_corruption("A compressed transaction does not have its stated size.");

	reader->input = (ZSTD_inBuffer){.src = body.next, .size = size};
	reader->compressed = algorithm == PAYLOAD_ZSTD;
	reader->unread = reader->compressed ? uncompressed_size : size;
	if (reader->compressed)
		start_zstd(reader);
}

/* Decompresses until the buffer has `wanted` bytes to hand out, or the stream ends. */
static void
fill_buffer(PayloadReader *reader, size_t wanted)
{
	ZSTD_outBuffer *buffer = &reader->buffer;

	while (buffer->pos - reader->consumed < wanted)
	{
		size_t progress;
		size_t result;

		CHECK_FOR_INTERRUPTS();
		if (reader->consumed > 0)
		{
			buffer->pos -= reader->consumed;
			memmove(buffer->dst, (char *) buffer->dst + reader->consumed, buffer->pos);
			reader->consumed = 0;
		}
		if (buffer->pos == buffer->size)
			resize_buffer(reader, Min(buffer->size * 2, wanted));

		progress = buffer->pos + reader->input.pos;
		result = ZSTD_decompressStream(reader->zstd, buffer, &reader->input);
		if (ZSTD_isError(result))
			report_corruption("A transaction cannot be decompressed: %s.",
							  ZSTD_getErrorName(result));
		if (buffer->pos + reader->input.pos == progress)
			return;
	}
}

/*
 * Returns the bytes that have not been handed out yet, without consuming them.  The result has at
 * least `wanted` bytes, unless the payload ends sooner.
 */
static Cursor
peek(PayloadReader *reader, size_t wanted)
{
	if (!reader->compressed)
		return cursor_make((const char *) reader->input.src + reader->input.size - reader->unread,
						   reader->unread);
	fill_buffer(reader, wanted);
	return cursor_make((char *) reader->buffer.dst + reader->consumed,
					   reader->buffer.pos - reader->consumed);
}

Cursor
payload_reader_next(PayloadReader *reader, bool *is_last)
{
	Cursor ahead = peek(reader, EVENT_HEADER_SIZE);
	Cursor event;
	size_t length;

	cursor_take(&ahead, EVENT_LENGTH_OFFSET);
	length = cursor_u32(&ahead);
	if (length > reader->unread)
		report_corruption("An event overruns its compressed transaction.");

	/* Ask for one extra byte, to check that the stream ends exactly at its stated size. */
	ahead = peek(reader, length + 1);
	event = cursor_slice(&ahead, length);
	reader->consumed += length;
	reader->unread -= length;
	*is_last = reader->unread == 0;
	if (*is_last != cursor_at_end(&ahead))
		report_corruption("A transaction does not decompress to its stated size.");
	return event;
}
