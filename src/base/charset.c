/*
 * charset.c
 *		Converts text from MySQL's character sets to UTF-8, and keys back again.
 *
 * We cannot use Postgres's own conversions.  They lack a third of MySQL's character sets, differ
 * from MySQL in most of the others, and raise an error where MySQL gives '?'.
 *
 * Single-byte sets are converted by the tables in charset_table.c, and the Unicode encodings are
 * decoded here.  East Asian sets go through iconv (charset_asian.c), except for the characters that
 * charset_table.c lists as exceptions because MySQL maps them differently.  Runs of bytes that need
 * no conversion are copied whole, and the rest is converted a character at a time.
 *
 * The conversion back from UTF-8 uses a table that is built on first use, by decoding every
 * candidate byte sequence, so the two directions cannot disagree.  A byte sequence that decodes to
 * a code point is called a "spelling" of it.  Some code points have several spellings, and cannot
 * be converted back.
 */
#include "postgres.h"

#include <limits.h>

#include "miscadmin.h"
#include "port/pg_bitutils.h"
#include "port/pg_bswap.h"
#include "utils/memutils.h"

#include "base/charset_table.h"
#include "base/cursor.h"

#define REPLACEMENT_CHARACTER 0xfffd
#define MAX_CODE_POINT 0x10ffff
#define ILL_FORMED PG_UINT32_MAX
#define SEVERAL_SPELLINGS PG_UINT32_MAX

/* EUC-JP's three-byte characters all begin with the byte 0x8f. */
#define EUC_JP_TRIPLES 0x8f0000

typedef struct Character
{
	pg_wchar code; /* or ILL_FORMED */
	int size;
} Character;

const Charset *
charset_find(const char *name)
{
	if (strcmp(name, "utf8") == 0)
		name = "utf8mb3";
	for (int i = 0; i < CHARSET_COUNT; i++)
		if (strcmp(charset_table[i].name, name) == 0)
			return &charset_table[i];
	return NULL;
}

int
charset_max_char_size(const Charset *charset)
{
	return charset->max_char_size;
}

/* The code point of a character that the set lists as an exception, or 0. */
static pg_wchar
find_exception(const Charset *charset, uint32 number)
{
	for (const CodeRange *range = charset->exceptions; range != NULL && range->last != 0; range++)
		if (number >= range->first && number <= range->last)
			return range->code == '?' ? '?' : range->code + number - range->first;
	return 0;
}

static Character
read_single_byte(const Charset *charset, uint8 byte)
{
	pg_wchar exception = find_exception(charset, byte);

	if (exception != 0)
		return (Character){exception, 1};
	if (!IS_HIGHBIT_SET(byte))
		return (Character){byte, 1};
	return (Character){charset->upper_half ? charset->upper_half[byte - HIGHBIT] : ILL_FORMED, 1};
}

static Character
read_utf8(const Charset *charset, const uint8 *bytes, size_t available)
{
	int size = pg_utf_mblen(bytes);

	if (size > available || (size == 4 && charset->max_char_size == 3))
		return (Character){ILL_FORMED, 1};
	if (pg_utf8_islegal(bytes, size))
		return (Character){utf8_to_unicode(bytes), size};

	/* MySQL accepts an encoded surrogate as one character, so replace its three bytes together. */
	if (bytes[0] == 0xed && (bytes[1] & 0xc0) == 0x80 && (bytes[2] & 0xc0) == 0x80)
		return (Character){ILL_FORMED, size};
	return (Character){ILL_FORMED, 1};
}

static pg_wchar
read_code_unit(const Charset *charset, Cursor *text, int size)
{
	return charset->encoding == ENCODING_UTF16LE ? cursor_u16(text) : cursor_be(text, size);
}

/* Reads a character of UTF-32, UTF-16 or UCS-2.  UCS-2 is UTF-16 without surrogate pairs. */
static Character
read_wide(const Charset *charset, const uint8 *bytes, size_t available)
{
	Cursor text = cursor_make(bytes, available);
	int size = charset->encoding == ENCODING_UTF32 ? 4 : 2;
	pg_wchar code;

	if (available < size)
		return (Character){ILL_FORMED, available};
	code = read_code_unit(charset, &text, size);
	if (is_utf16_surrogate_first(code) && Min(available, charset->max_char_size) >= 2 * size)
	{
		pg_wchar second = read_code_unit(charset, &text, size);

		if (is_utf16_surrogate_second(second))
			return (Character){surrogate_pair_to_codepoint(code, second), 2 * size};
	}
	if (is_utf16_surrogate_first(code) || is_utf16_surrogate_second(code) || code > MAX_CODE_POINT)
		code = ILL_FORMED;
	return (Character){code, size};
}

static pg_wchar
look_up_asian(const Charset *charset, const uint8 *bytes, int size, uint32 number)
{
	pg_wchar exception = find_exception(charset, number);

	return exception != 0 ? exception : charset_asian_code(charset, bytes, size);
}

static Character
read_asian(const Charset *charset, const uint8 *bytes, size_t available)
{
	static uint16 *caches[CHARSET_COUNT];
	uint16 **cache = &caches[charset - charset_table];
	int size = charset_asian_size(charset, bytes, available);
	Cursor text = cursor_make(bytes, size);
	uint32 number = cursor_be(&text, size);
	uint16 *code;

	if (size == 0)
		return (Character){ILL_FORMED, 1};
	if (number < HIGHBIT)
		return (Character){number, 1};
	if (size == 4)
		return (Character){look_up_asian(charset, bytes, size, number), size};

	/*
	 * Cache the result, to avoid calling iconv again.  A two-byte character has its top bit set,
	 * and so indexes the upper half of the cache.  Characters of one or three bytes use their low
	 * 15 bits to index the lower half.
	 */
	if (*cache == NULL)
		*cache = MemoryContextAllocZero(TopMemoryContext, (PG_UINT16_MAX + 1) * sizeof(uint16));
	code = &(*cache)[size == 2 ? number : number & PG_INT16_MAX];
	if (*code == 0)
		*code = look_up_asian(charset, bytes, size, number);
	return (Character){*code, size};
}

static inline Character
read_character(const Charset *charset, const uint8 *bytes, size_t available)
{
	switch (charset->encoding)
	{
		case ENCODING_SINGLE_BYTE:
			return read_single_byte(charset, bytes[0]);
		case ENCODING_UTF8:
			return read_utf8(charset, bytes, available);
		case ENCODING_UTF16:
		case ENCODING_UTF16LE:
		case ENCODING_UTF32:
			return read_wide(charset, bytes, available);
		default:
			return read_asian(charset, bytes, available);
	}
}

int
charset_char_size(const Charset *charset, const char *bytes, size_t available)
{
	if (charset->max_char_size == 1 || available == 0)
		return 1;
	return read_character(charset, (const uint8 *) bytes, available).size;
}

static inline bool
extends_ascii(const Charset *charset)
{
	if (charset->encoding == ENCODING_SINGLE_BYTE)
		return charset->exceptions == NULL;
	return charset->encoding == ENCODING_UTF8 || charset->iconv_name != NULL;
}

/* How many bytes at the start are ASCII other than NUL. */
static inline size_t
ascii_prefix(const char *bytes, size_t length)
{
	size_t done = 0;

	for (uint64 word; length - done >= sizeof(word); done += sizeof(word))
	{
		/* Taking 1 from a NUL sets its high bit. */
		memcpy(&word, bytes + done, sizeof(word));
		if ((word | (word - UINT64CONST(0x0101010101010101))) & UINT64CONST(0x8080808080808080))
			break;
	}
	while (done < length && (int8) bytes[done] > 0)
		done++;
	return done;
}

/* Returns the length of a prefix that is unchanged by conversion to UTF-8 and has no NUL. */
static inline size_t
clean_prefix(const Charset *charset, const char *bytes, size_t length)
{
	size_t done = extends_ascii(charset) ? ascii_prefix(bytes, length) : 0;

	if (done == length || charset->encoding != ENCODING_UTF8)
		return done;
	if (charset->max_char_size == 3)
	{
		size_t end = done;

		while (end < length && (uint8) bytes[end] < 0xf0)
			end++;
		length = end;
	}
	return done + pg_encoding_verifymbstr(PG_UTF8, bytes + done, Min(length - done, INT_MAX));
}

bool
charset_is_clean_utf8(const Charset *charset, const char *bytes, size_t length)
{
	return clean_prefix(charset, bytes, length) == length;
}

bool
charset_to_utf8(const Charset *charset, const char *bytes, size_t length, StringInfo out)
{
	size_t done = clean_prefix(charset, bytes, length);
	bool valid = true;

	/*
	 * MySQL 5.7 can truncate a TEXT value in the middle of a UTF-32 character.  It never returns
	 * the incomplete character, so we drop it too.
	 */
	if (charset->encoding == ENCODING_UTF32)
		length -= length % sizeof(uint32);
	appendBinaryStringInfo(out, bytes, Min(done, MaxAllocSize));
	while (done < length)
	{
		Character character = read_character(charset, (const uint8 *) bytes + done, length - done);
		uint8 *end;

		if (character.code == ILL_FORMED)
		{
			character.code = REPLACEMENT_CHARACTER;
			valid = false;
		}
		if (out->maxlen - out->len <= MAX_MULTIBYTE_CHAR_LEN)
		{
			CHECK_FOR_INTERRUPTS();
			enlargeStringInfo(out, MAX_MULTIBYTE_CHAR_LEN);
		}
		end = (uint8 *) out->data + out->len;
		out->len += pg_utf_mblen(unicode_to_utf8(character.code, end));
		done += character.size;

		if (done < length && !IS_HIGHBIT_SET(bytes[done]) && extends_ascii(charset))
		{
			size_t run = ascii_prefix(bytes + done, length - done);

			appendBinaryStringInfo(out, bytes + done, Min(run, MaxAllocSize));
			done += run;
		}
	}
	out->data[out->len] = '\0';
	return valid;
}

static int
spelling_size(uint32 number)
{
	return pg_leftmost_one_pos32(number) / 8 + 1;
}

/*
 * If the big-endian bytes of `number` form exactly one character, records them as a spelling of its
 * code point.
 */
static void
note_spelling(const Charset *charset, uint32 *spellings, uint32 number)
{
	uint32 big_endian = pg_hton32(number);
	int size = spelling_size(number);
	Character character;

	if (size > charset->max_char_size)
		return;
	character = read_character(charset, (uint8 *) &big_endian + sizeof(uint32) - size, size);
	if (character.size == size && character.code <= PG_UINT16_MAX)
		spellings[character.code] = spellings[character.code] == 0 ? number : SEVERAL_SPELLINGS;
}

/*
 * Returns a table that gives, for each code point below 65536, its spelling as a big-endian number.
 * The entry is 0 if there is no spelling, and SEVERAL_SPELLINGS if there is more than one.
 */
static const uint32 *
find_spellings(const Charset *charset)
{
	static uint32 *caches[CHARSET_COUNT];
	uint32 *spellings = caches[charset - charset_table];

	if (spellings != NULL)
		return spellings;
	spellings = MemoryContextAllocZero(TopMemoryContext, (PG_UINT16_MAX + 1) * sizeof(uint32));
	for (uint32 pair = 1; pair <= PG_UINT16_MAX; pair++)
	{
		note_spelling(charset, spellings, pair);
		note_spelling(charset, spellings, EUC_JP_TRIPLES | pair);

		/*
		 * These lead bytes cover all four-byte characters of GB18030 with code points below 65536.
		 */
		for (uint32 lead = 0x81; lead <= 0x84; lead++)
			for (uint32 digit = '0'; digit <= '9'; digit++)
				note_spelling(charset, spellings, lead << 24 | digit << 16 | pair);
	}
	return caches[charset - charset_table] = spellings;
}

bool
charset_is_unicode(const Charset *charset)
{
	return charset->encoding != ENCODING_SINGLE_BYTE && charset->iconv_name == NULL;
}

bool
charset_from_utf8(const Charset *charset, const char *text, StringInfo out)
{
	const uint32 *spellings = find_spellings(charset);

	for (const uint8 *next = (const uint8 *) text; *next != '\0'; next += pg_utf_mblen(next))
	{
		pg_wchar code = utf8_to_unicode(next);
		uint32 number = code <= PG_UINT16_MAX ? spellings[code] : 0;

		if (number == 0 || number == SEVERAL_SPELLINGS)
			return false;
		for (int i = spelling_size(number) - 1; i >= 0; i--)
			appendStringInfoChar(out, (char) (number >> 8 * i));
	}
	return true;
}

size_t
charset_size_of_text(const Charset *charset, const char *text)
{
	size_t size = 0;
	StringInfoData bytes;

	if (charset->encoding == ENCODING_UTF8)
		return strlen(text);
	initStringInfo(&bytes);
	if (!charset_is_unicode(charset) && charset_from_utf8(charset, text, &bytes))
		return bytes.len;
	for (const uint8 *next = (const uint8 *) text; *next != '\0'; next += pg_utf_mblen(next))
	{
		bool is_utf16 =
			charset->encoding == ENCODING_UTF16 || charset->encoding == ENCODING_UTF16LE;

		size += is_utf16 && utf8_to_unicode(next) <= PG_UINT16_MAX ? 2 : charset->max_char_size;
	}
	return size;
}
