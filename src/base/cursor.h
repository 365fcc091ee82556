/*
 * cursor.h
 *		The one bounds-checked way to read bytes that came from MySQL.
 *
 * Reading past the end raises ERRCODE_DATA_CORRUPTED.  Integers are little-endian unless the
 * function says otherwise.
 */
#ifndef BASE_CURSOR_H
#define BASE_CURSOR_H

typedef struct Cursor
{
	const uint8 *next;
	const uint8 *end;
} Cursor;

/* Raises ERRCODE_DATA_CORRUPTED, with a detail that is a whole sentence. */
extern void report_corruption(const char *detail, ...)
	__attribute__((format(__printf__, 1, 2), noreturn, cold));
extern void cursor_overrun(uint64 wanted, size_t remaining) __attribute__((noreturn, cold));

static inline Cursor
cursor_make(const void *data, size_t length)
{
	return (Cursor){data, (const uint8 *) data + length};
}

static inline size_t
cursor_remaining(const Cursor *cursor)
{
	return cursor->end - cursor->next;
}

static inline bool
cursor_at_end(const Cursor *cursor)
{
	return cursor->next == cursor->end;
}

/* Steps over `length` bytes, and returns where they start. */
static inline const uint8 *
cursor_take(Cursor *cursor, uint64 length)
{
	const uint8 *start = cursor->next;

	if (unlikely(length > cursor_remaining(cursor)))
		cursor_overrun(length, cursor_remaining(cursor));
	cursor->next += length;
	return start;
}

/* Steps over `length` bytes, and returns a cursor over just those. */
static inline Cursor
cursor_slice(Cursor *cursor, uint64 length)
{
	return cursor_make(cursor_take(cursor, length), length);
}

/* A copy of the next `length` bytes, with a NUL after them. */
extern char *cursor_string(Cursor *cursor, uint64 length);

/* An unsigned integer of 0 to 8 bytes. */
static inline uint64
cursor_le(Cursor *cursor, int size)
{
	const uint8 *bytes = cursor_take(cursor, size);
	uint64 value = 0;

#ifndef WORDS_BIGENDIAN
	if (__builtin_constant_p(size))
	{
		memcpy(&value, bytes, size);
		return value;
	}
#endif
	while (size > 0)
		value = value << 8 | bytes[--size];
	return value;
}

/* A big-endian unsigned integer of 0 to 8 bytes. */
static inline uint64
cursor_be(Cursor *cursor, int size)
{
	const uint8 *bytes = cursor_take(cursor, size);
	uint64 value = 0;

	for (int i = 0; i < size; i++)
		value = value << 8 | bytes[i];
	return value;
}

static inline uint8
cursor_u8(Cursor *cursor)
{
	return *cursor_take(cursor, 1);
}

static inline uint16
cursor_u16(Cursor *cursor)
{
	return cursor_le(cursor, 2);
}

static inline uint32
cursor_u32(Cursor *cursor)
{
	return cursor_le(cursor, 4);
}

static inline uint64
cursor_u64(Cursor *cursor)
{
	return cursor_le(cursor, 8);
}

/*
 * Reads MySQL's length-encoded ("packed") integer.  A first byte below 251 is the value itself.  A
 * first byte of 252, 253 or 254 is followed by a value of 2, 3 or 8 bytes.
 */
static inline uint64
cursor_packed(Cursor *cursor)
{
	uint8 first = cursor_u8(cursor);

	if (likely(first < 251))
		return first;
	if (first == 251 || first == 255)
		report_corruption("A length-encoded integer starts with byte %d.", first);
	return cursor_le(cursor, first == 254 ? 8 : first - 250);
}

/* Reads a length-encoded integer, and returns a cursor over that many following bytes. */
static inline Cursor
cursor_packed_slice(Cursor *cursor)
{
	return cursor_slice(cursor, cursor_packed(cursor));
}

#endif
