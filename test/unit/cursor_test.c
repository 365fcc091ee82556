/*
 * cursor_test.c
 *		Tests of the byte cursor.
 */
#include "postgres.h"

#include "base/cursor.h"

#include "unit.h"

static Cursor cursor;

#define READ(bytes) (cursor = cursor_make(bytes, sizeof(bytes) - 1), &cursor)

int
main(void)
{
	CHECK_INT(cursor_u16(READ("\1\2")), 0x0201);
	CHECK(cursor_at_end(&cursor));
	CHECK_INT(cursor_u64(READ("\1\2\3\4\5\6\7\xff")), INT64CONST(0xff07060504030201));
	CHECK_INT(cursor_le(READ("\1\2\3\4"), 3), 0x030201);
	CHECK_INT(cursor_be(READ("\1\2\3\4"), 3), 0x010203);
	CHECK_INT(cursor_remaining(&cursor), 1);
	CHECK_STR(cursor_string(READ("abc"), 2), "ab");

	CHECK_INT(cursor_packed(READ("\xfa")), 250);
	CHECK_INT(cursor_packed(READ("\xfc\1\2")), 0x0201);
	CHECK_INT(cursor_packed(READ("\xfd\1\2\3")), 0x030201);
	CHECK_INT(cursor_packed(READ("\xfe\1\0\0\0\2\0\0\0")), INT64CONST(0x200000001));
	CHECK_RAISES(ERRCODE_DATA_CORRUPTED, cursor_packed(READ("\xfb\0")));

	CHECK_RAISES(ERRCODE_DATA_CORRUPTED, cursor_u32(READ("\1\2\3")));
	CHECK_RAISES(ERRCODE_DATA_CORRUPTED, cursor_take(READ("\1"), PG_UINT64_MAX));
	CHECK_RAISES(ERRCODE_DATA_CORRUPTED, cursor_packed_slice(READ("\3ab")));
	return unit_done();
}
