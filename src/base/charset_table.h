/*
 * charset_table.h
 *		How a character set is described, private to charset*.c.
 */
#ifndef BASE_CHARSET_TABLE_H
#define BASE_CHARSET_TABLE_H

#include "mb/pg_wchar.h"

#include "base/charset.h"

typedef enum Encoding
{
	ENCODING_SINGLE_BYTE,
	ENCODING_UTF8,
	ENCODING_UTF16,
	ENCODING_UTF16LE,
	ENCODING_UTF32,
	ENCODING_BIG5,
	ENCODING_EUC_CN,
	ENCODING_EUC_JP,
	ENCODING_EUC_KR,
	ENCODING_GBK,
	ENCODING_SHIFT_JIS
} Encoding;

/*
 * A range of characters, each written as the big-endian number of its bytes.  MySQL maps them to
 * consecutive code points starting at `code`, or all to '?' if `code` is '?'.
 */
typedef struct CodeRange
{
	uint32 first;
	uint32 last;
	pg_wchar code;
} CodeRange;

struct Charset
{
	const char *name;
	Encoding encoding;
	int max_char_size;

	/* A single-byte set: the code points of the bytes from 128 on, or NULL if there are none. */
	const uint16 *upper_half;

	/* For an East Asian set, the name that iconv knows it by.  NULL for the other sets. */
	const char *iconv_name;

	/* Where MySQL departs from iconv, or from ASCII.  Ends with a zeroed entry. */
	const CodeRange *exceptions;
};

#define CHARSET_COUNT 41

extern const Charset charset_table[CHARSET_COUNT];

/* The size of the well-formed character of an East Asian set at `bytes`, or 0. */
extern int charset_asian_size(const Charset *charset, const uint8 *bytes, size_t available);

/*
 * Returns the code point of a well-formed East Asian character, or '?' if it has none.  The caller
 * must check the character set's exceptions first.
 */
extern pg_wchar charset_asian_code(const Charset *charset, const uint8 *bytes, int size);

#endif
