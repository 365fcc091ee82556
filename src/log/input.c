/*
 * input.c
 *		Where a reader gets its events: from a server, or from one binary log file.
 */
#include "postgres.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "storage/fd.h"
#include "utils/memutils.h"

#include "base/cursor.h"
#include "base/position.h"
#include "log/input.h"
#include "mysql/dump.h"

#define FILE_MAGIC                                                                                 \
	"\xFE"                                                                                         \
	"bin"
#define EVENT_HEADER_SIZE 19
#define EVENT_LENGTH_OFFSET 9
#define READ_AHEAD_BYTES ((size_t) 256 * 1024)

typedef struct ServerInput
{
	LogInput input;
	Connection *connection;
} ServerInput;

typedef struct FileInput
{
	LogInput input;
	const char *label;
	int descriptor;
	uint64 unread; /* bytes of the file that have not been handed out */
	uint8 *buffer;
	size_t capacity;
	Cursor buffered;
	MemoryContextCallback cleanup;
} FileInput;

static const uint8 *
next_from_server(LogInput *input, size_t *length)
{
	return dump_next(((ServerInput *) input)->connection, length);
}

static bool
server_has_more(LogInput *input, int wait_ms)
{
	return dump_has_input(((ServerInput *) input)->connection, wait_ms);
}

LogInput *
input_from_server(Connection *connection, const char *file_name, uint64 offset)
{
	ServerInput *server = palloc(sizeof(ServerInput));

	/*
	 * The request has only 32 bits for the offset.  For a larger one, we start earlier and skip
	 * events.
	 */
	if (offset > PG_UINT32_MAX)
		offset = LOG_FIRST_OFFSET;
	server->connection = connection;
	server->input =
		(LogInput){next_from_server, server_has_more,
				   dump_start_at(server->connection, file_name, (uint32) offset), offset};
	return &server->input;
}

/* Makes the next `length` bytes of the file available, and returns where they start. */
static const uint8 *
peek(FileInput *file, size_t length)
{
	size_t held = cursor_remaining(&file->buffered);

	if (held >= length)
		return file->buffered.next;
	if (length > file->unread)
		ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
				errmsg("binary log file \"%s\" is partial", file->label),
				errdetail("It ends in the middle of an event."));

	memmove(file->buffer, file->buffered.next, held);
	if (length > file->capacity)
	{
		file->capacity = length;
		file->buffer = repalloc_huge(file->buffer, length);
	}
	while (held < length)
	{
		ssize_t count = read(file->descriptor, file->buffer + held, file->capacity - held);

		if (count <= 0)
			ereport(ERROR, errcode(ERRCODE_IO_ERROR),
					errmsg("could not read binary log file \"%s\": %m", file->label));
		held += count;
	}
	file->buffered = cursor_make(file->buffer, held);
	return file->buffer;
}

static const uint8 *
take(FileInput *file, size_t length)
{
	peek(file, length);
	file->unread -= length;
	return cursor_take(&file->buffered, length);
}

static const uint8 *
next_from_file(LogInput *input, size_t *length)
{
	FileInput *file = (FileInput *) input;
	Cursor field;

	if (file->unread == 0)
		return NULL;
	field = cursor_make(peek(file, EVENT_HEADER_SIZE) + EVENT_LENGTH_OFFSET, sizeof(uint32));
	*length = cursor_u32(&field);
	if (*length < EVENT_HEADER_SIZE)
		report_corruption("An event of \"%s\" is shorter than its header.", file->label);
	return take(file, *length);
}

static bool
file_has_more(LogInput *input, int wait_ms)
{
	return true;
}

static void
close_file(void *arg)
{
	close(((FileInput *) arg)->descriptor);
	ReleaseExternalFD();
}

LogInput *
input_from_file(const char *path, const char *label)
{
	FileInput *file = palloc0(sizeof(FileInput));
	struct stat status;

	file->input = (LogInput){next_from_file, file_has_more, false, LOG_FIRST_OFFSET};
	file->label = pstrdup(label);
	file->capacity = READ_AHEAD_BYTES;
	file->buffer = palloc(file->capacity);
	file->buffered = cursor_make(file->buffer, 0);
	file->descriptor = BasicOpenFile(path, O_RDONLY | O_CLOEXEC);
	if (file->descriptor < 0)
		ereport(ERROR, errcode_for_file_access(),
				errmsg("could not open binary log file \"%s\": %m", label));
	ReserveExternalFD();
	file->cleanup = (MemoryContextCallback){.func = close_file, .arg = file};
	MemoryContextRegisterResetCallback(CurrentMemoryContext, &file->cleanup);

	if (fstat(file->descriptor, &status) != 0)
		ereport(ERROR, errcode_for_file_access(),
				errmsg("could not stat binary log file \"%s\": %m", label));
	file->unread = status.st_size;
	if (memcmp(take(file, LOG_FIRST_OFFSET), FILE_MAGIC, LOG_FIRST_OFFSET) != 0)
		ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
				errmsg("\"%s\" is not a binary log file", label),
				errhint("A compressed or encrypted file has to be unpacked first."));
	return &file->input;
}
