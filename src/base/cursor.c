/*
 * cursor.c
 *		The parts of the byte cursor that are not worth inlining.
 */
#include "postgres.h"

#include "base/cursor.h"

void
report_corruption(const char *detail, ...)
{
	char text[256];
	va_list arguments;

	va_start(arguments, detail);
	vsnprintf(text, sizeof(text), detail, arguments);
	va_end(arguments);
	ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED), errmsg("malformed data from MySQL"),
			errdetail_internal("%s", text));
}

void
cursor_overrun(uint64 wanted, size_t remaining)
{
	report_corruption("A field of " UINT64_FORMAT " bytes starts %zu bytes before the end.", wanted,
					  remaining);
}

char *
cursor_string(Cursor *cursor, uint64 length)
{
	const uint8 *bytes = cursor_take(cursor, length);
	char *copy = palloc(length + 1);

	memcpy(copy, bytes, length);
	copy[length] = '\0';
	return copy;
}
