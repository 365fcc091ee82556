/*
 * spool.c
 *		Source transactions that have been read and not yet applied.
 *
 * The spool is a sequence of "pieces", each a buffer of whole records.  Only the last piece is in
 * memory.  When a record does not fit into it, the piece is appended to a temporary file, and a new
 * piece is begun.  Earlier pieces are read back one at a time, into a second buffer.
 *
 * spool_truncate() may cut back to a mark in a piece that is in the file.  That piece then becomes
 * the last piece again, and its place in the file is reused.
 */
#include "postgres.h"

#include "nodes/pg_list.h"
#include "storage/buffile.h"
#include "utils/memutils.h"

#include "log/spool.h"

/*
 * A piece has spare room for the transaction that ends a batch, so only a huge transaction spills
 * to the file.
 */
#define PIECE_BYTES (SPOOL_BATCH_BYTES + SPOOL_BATCH_BYTES / 4)

typedef struct Buffer
{
	uint8 *data;
	size_t length;
	size_t capacity;
} Buffer;

typedef struct FiledPiece
{
	int segment;
	off_t offset;
	size_t length;
} FiledPiece;

struct Spool
{
	MemoryContext context;
	Buffer last;   /* the piece being written */
	Buffer loaded; /* a piece that was read back from the file */
	BufFile *file;
	List *filed;
	size_t filed_bytes;
};

static void
close_file(void *arg)
{
	Spool *spool = arg;

	if (spool->file != NULL)
		BufFileClose(spool->file);
	spool->file = NULL;
}

Spool *
spool_create(void)
{
	Spool *spool = palloc0(sizeof(Spool));
	MemoryContextCallback *callback = palloc(sizeof(MemoryContextCallback));

	spool->context = CurrentMemoryContext;
	*callback = (MemoryContextCallback){close_file, spool};
	MemoryContextRegisterResetCallback(CurrentMemoryContext, callback);
	return spool;
}

static void
release_buffer(Buffer *buffer)
{
	if (buffer->data != NULL)
		pfree(buffer->data);
	*buffer = (Buffer){0};
}

/* Empties a buffer and makes room in it.  Pages that are never touched cost nothing. */
static void
renew_buffer(Spool *spool, Buffer *buffer, size_t needed)
{
	needed = Max(needed, PIECE_BYTES);
	if (buffer->capacity != needed)
	{
		release_buffer(buffer);
		buffer->data = MemoryContextAllocHuge(spool->context, needed);
		buffer->capacity = needed;
	}
	buffer->length = 0;
}

void
spool_clear(Spool *spool)
{
	close_file(spool);
	list_free_deep(spool->filed);
	spool->filed = NIL;
	spool->filed_bytes = 0;
	release_buffer(&spool->loaded);
	renew_buffer(spool, &spool->last, 0);
}

size_t
spool_size(const Spool *spool)
{
	return spool->filed_bytes + spool->last.length;
}

static void
seek_file(Spool *spool, int segment, off_t offset)
{
	if (BufFileSeek(spool->file, segment, offset, SEEK_SET) != 0)
		ereport(ERROR, errcode_for_file_access(), errmsg("could not seek in temporary file"));
}

static void
file_last_piece(Spool *spool)
{
	MemoryContext caller = MemoryContextSwitchTo(spool->context);
	FiledPiece *piece = palloc(sizeof(FiledPiece));

	if (spool->file == NULL)
		spool->file = BufFileCreateTemp(true);
	BufFileTell(spool->file, &piece->segment, &piece->offset);
	piece->length = spool->last.length;
	BufFileWrite(spool->file, spool->last.data, piece->length);
	spool->filed = lappend(spool->filed, piece);
	spool->filed_bytes += piece->length;
	MemoryContextSwitchTo(caller);
}

static void
read_filed_piece(Spool *spool, const FiledPiece *piece, Buffer *buffer)
{
	renew_buffer(spool, buffer, piece->length);
	seek_file(spool, piece->segment, piece->offset);
	buffer->length = BufFileRead(spool->file, buffer->data, piece->length);
	if (buffer->length != piece->length)
		ereport(ERROR, errcode_for_file_access(), errmsg("could not read from temporary file"));
}

SpoolRecord *
spool_append(Spool *spool, RecordKind kind, size_t length)
{
	Buffer *buffer = &spool->last;
	size_t size = spool_record_size(length);
	SpoolRecord *record;

	if (unlikely(size > buffer->capacity - buffer->length))
	{
		if (buffer->length > 0)
			file_last_piece(spool);
		renew_buffer(spool, buffer, size);
	}
	record = (SpoolRecord *) (buffer->data + buffer->length);
	memset(record, 0, offsetof(SpoolRecord, data));
	record->kind = kind;
	record->length = length;
	buffer->length += size;
	return record;
}

SpoolMark
spool_mark(const Spool *spool)
{
	return (SpoolMark){list_length(spool->filed), spool->last.length};
}

void
spool_truncate(Spool *spool, SpoolMark mark)
{
	if (mark.piece < list_length(spool->filed))
	{
		const FiledPiece *piece = list_nth(spool->filed, mark.piece);

		read_filed_piece(spool, piece, &spool->last);
		seek_file(spool, piece->segment, piece->offset);
	}
	while (mark.piece < list_length(spool->filed))
	{
		spool->filed_bytes -= ((FiledPiece *) llast(spool->filed))->length;
		pfree(llast(spool->filed));
		spool->filed = list_delete_last(spool->filed);
	}
	spool->last.length = mark.offset;
}

int
spool_piece_count(const Spool *spool)
{
	return list_length(spool->filed) + 1;
}

SpoolPiece
spool_load_piece(Spool *spool, int number)
{
	Buffer *buffer = &spool->last;

	if (number < list_length(spool->filed))
	{
		buffer = &spool->loaded;
		read_filed_piece(spool, list_nth(spool->filed, number), buffer);
	}
	return (SpoolPiece){buffer->data, buffer->data + buffer->length};
}
