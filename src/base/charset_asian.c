/*
 * charset_asian.c
 *		The multi-byte character sets of China, Japan and Korea.
 *
 * This file decides which byte sequences are well formed, because that must follow MySQL's rules.
 * It then asks iconv for the code point of each well-formed character.
 */
#include "postgres.h"

#include "base/charset_table.h"

/*
 * The exceptions in charset_table.c list where MySQL differs from glibc's iconv, so we must call
 * glibc's implementation.  We declare the functions ourselves, because the <iconv.h> on Postgres's
 * include path may belong to GNU libiconv, whose macros would redirect the calls to that library.
 */
typedef void *iconv_t;
extern iconv_t iconv_open(const char *to, const char *from);
extern size_t iconv(iconv_t converter, char **in, size_t *in_left, char **out, size_t *out_left);

/*
 * From this lead byte on, GB18030's four-byte characters map in sequence to the code points from
 * U+10000 on.
 */
#define GB18030_SUPPLEMENTARY 0x90

static inline bool
within(uint8 byte, uint8 low, uint8 high)
{
	return byte >= low && byte <= high;
}

static bool
is_pair(Encoding encoding, uint8 lead, uint8 trail)
{
	switch (encoding)
	{
		case ENCODING_BIG5:
			return within(lead, 0xa1, 0xf9) &&
				   (within(trail, 0x40, 0x7e) || within(trail, 0xa1, 0xfe));
		case ENCODING_EUC_CN:
			return within(lead, 0xa1, 0xf7) && within(trail, 0xa1, 0xfe);
		case ENCODING_EUC_JP:
			return lead == 0x8e ? within(trail, 0xa1, 0xdf) :
								  within(lead, 0xa1, 0xfe) && within(trail, 0xa1, 0xfe);
		case ENCODING_EUC_KR:
			return within(lead, 0x81, 0xfe) &&
				   (within(trail, 'A', 'Z') || within(trail, 'a', 'z') ||
					within(trail, 0x81, 0xfe));
		case ENCODING_GBK:
			return within(lead, 0x81, 0xfe) && within(trail, 0x40, 0xfe) && trail != 0x7f;
		case ENCODING_SHIFT_JIS:
			return (within(lead, 0x81, 0x9f) || within(lead, 0xe0, 0xfc)) &&
				   within(trail, 0x40, 0xfc) && trail != 0x7f;
		default:
			return false;
	}
}

int
charset_asian_size(const Charset *charset, const uint8 *bytes, size_t available)
{
	if (!IS_HIGHBIT_SET(bytes[0]) ||
		(charset->encoding == ENCODING_SHIFT_JIS && within(bytes[0], 0xa1, 0xdf)))
		return 1;
	if (available >= 2 && is_pair(charset->encoding, bytes[0], bytes[1]))
		return 2;
	if (available >= 3 && charset->max_char_size == 3 && bytes[0] == 0x8f &&
		within(bytes[1], 0xa1, 0xfe) && within(bytes[2], 0xa1, 0xfe))
		return 3;
	if (available >= 4 && charset->max_char_size == 4 && within(bytes[0], 0x81, 0xfe) &&
		within(bytes[1], '0', '9') && within(bytes[2], 0x81, 0xfe) && within(bytes[3], '0', '9'))
		return 4;
	return 0;
}

/* Converters stay open for the life of the process. */
static iconv_t
get_converter(const Charset *charset)
{
	static iconv_t converters[CHARSET_COUNT];
	iconv_t *converter = &converters[charset - charset_table];

	if (*converter == NULL || *converter == (iconv_t) -1)
		*converter = iconv_open("UTF-8", charset->iconv_name);
	if (*converter == (iconv_t) -1)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("could not convert from character set \"%s\": %m", charset->name),
				errhint("Install iconv's module for %s.", charset->iconv_name));
	return *converter;
}

pg_wchar
charset_asian_code(const Charset *charset, const uint8 *bytes, int size)
{
	uint8 utf8[MAX_MULTIBYTE_CHAR_LEN];
	char *in = unconstify(char *, (const char *) bytes);
	char *out = (char *) utf8;
	size_t in_left = size;
	size_t out_left = sizeof(utf8);

	/*
	 * Compute supplementary characters without iconv, because editions of GB18030 differ in which
	 * of them count as assigned.
	 */
	if (size == 4 && bytes[0] >= GB18030_SUPPLEMENTARY)
	{
		pg_wchar code = (bytes[0] - GB18030_SUPPLEMENTARY) * 10 + bytes[1] - '0';

		code = 0x10000 + (code * 126 + bytes[2] - 0x81) * 10 + bytes[3] - '0';
		return code <= 0x10ffff ? code : '?';
	}
	if (iconv(get_converter(charset), &in, &in_left, &out, &out_left) != 0)
		return '?';
	return utf8_to_unicode(utf8);
}
