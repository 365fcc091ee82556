/*
 * charset_test.c
 *		Tests of the conversion to UTF-8.  The expected texts are what MySQL gives.
 */
#include "postgres.h"

#include "base/charset_table.h"

#include "unit.h"

#define REPLACED "\uFFFD"

#define CHECK_CONVERSION(name, bytes, expected, valid)                                             \
	do                                                                                             \
	{                                                                                              \
		StringInfo out = makeStringInfo();                                                         \
		CHECK(charset_to_utf8(charset_find(name), bytes, sizeof(bytes) - 1, out) == valid);        \
		CHECK_BYTES(out->data, out->len, expected);                                                \
	} while (0)

#define IS_CLEAN(name, bytes) charset_is_clean_utf8(charset_find(name), bytes, sizeof(bytes) - 1)

static void
test_conversions(void)
{
	CHECK_CONVERSION("latin1", "a long run of ASCII \x80\x81\xe9\0z",
					 "a long run of ASCII €\xc2\x81é\0z", true);
	CHECK_CONVERSION("cp1251", "\xc0\x98", "А?", true);
	CHECK_CONVERSION("swe7", "a[", "aÄ", true);
	CHECK_CONVERSION("ascii", "a\x80", "a" REPLACED, false);

	CHECK_CONVERSION("utf8mb4", "é\0😀", "é\0😀", true);
	CHECK_CONVERSION("utf8mb4", "\xc0\x80z\xe2\x82", REPLACED REPLACED "z" REPLACED REPLACED,
					 false);
	CHECK_CONVERSION("utf8", "\xed\xa0\x80é", REPLACED "é", false);
	CHECK_CONVERSION("utf16", "\0a\xd8\x3d\xde\0", "a😀", true);
	CHECK_CONVERSION("utf16le", "a\0\x3d\xd8\0\xde", "a😀", true);
	CHECK_CONVERSION("utf16", "\xd8\x3d\0a\0", REPLACED "a" REPLACED, false);
	CHECK_CONVERSION("ucs2", "\xd8\x3d\xde\0", REPLACED REPLACED, false);
	CHECK_CONVERSION("utf32", "\0\0\0a\0\0\0", "a", true);
	CHECK_CONVERSION("utf32", "\0\1\xf6\0\0\x11\0\0", "😀" REPLACED, false);

	CHECK_CONVERSION("sjis", "\\~\x81\x5f\x95\x5c\xb1", "\\~\\表ｱ", true);
	CHECK_CONVERSION("cp932", "\x81\x5f\x87\x40", "＼①", true);
	CHECK_CONVERSION("ujis", "\xa4\xa2\x8e\xb1\x8f\xb0\xa1\xf5\xa2", "あｱ丂\uE001", true);
	CHECK_CONVERSION("big5", "\xa4\x40\xc6\xa6\xc8\x41", "一あ?", true);
	CHECK_CONVERSION("euckr", "\xb0\xa1\x81\x41", "가갂", true);
	CHECK_CONVERSION("gb2312", "\xd6\xd0\xd6", "中" REPLACED, false);
	CHECK_CONVERSION("gbk", "\x81\x40\x81 ", "丂" REPLACED " ", false);
	CHECK_CONVERSION("gb18030", "\x81\x30\x84\x36\x94\x39\xfc\x36\xa6\xd9", "¥😀\uE78D", true);
}

/* Whatever the bytes, Postgres can take the result. */
static bool
always_gives_utf8(const Charset *charset)
{
	StringInfo out = makeStringInfo();

	for (int pair = 0; pair <= PG_UINT16_MAX; pair++)
		charset_to_utf8(charset, (char[]){pair >> 8, pair}, 2, out);
	for (int i = 0; i < out->len; i++)
		if (out->data[i] == '\0')
			out->data[i] = ' ';
	return pg_encoding_verifymbstr(PG_UTF8, out->data, out->len) == out->len;
}

int
main(void)
{
	CHECK(charset_find("ebcdic") == NULL);
	CHECK_INT(charset_max_char_size(charset_find("utf8")), 3);
	CHECK_INT(charset_char_size(charset_find("sjis"), "\x95\\", 2), 2);
	CHECK_INT(charset_char_size(charset_find("sjis"), "\x95'", 2), 1);
	CHECK_INT(charset_char_size(charset_find("utf8mb4"), "\xe2''", 3), 1);
	CHECK_INT(charset_char_size(charset_find("binary"), "é", 2), 1);

	CHECK(IS_CLEAN("utf8mb4", "more than a word é😀"));
	CHECK(IS_CLEAN("gbk", "more than a word"));
	CHECK(!IS_CLEAN("utf8mb4", "more\0than a word"));
	CHECK(!IS_CLEAN("utf8mb4", "é\0"));
	CHECK(!IS_CLEAN("utf8mb3", "😀"));
	CHECK(!IS_CLEAN("latin1", "é"));
	CHECK(!IS_CLEAN("swe7", "["));
	CHECK(!IS_CLEAN("ucs2", "ab"));

	test_conversions();
	for (int i = 0; i < CHARSET_COUNT; i++)
		unit_check(always_gives_utf8(&charset_table[i]), __LINE__, charset_table[i].name);
	return unit_done();
}
