/*
 * quote.c
 *		Names, strings and bytes as MySQL reads them in the default sql_mode.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "base/quote.h"

void
append_quoted_name(StringInfo out, const char *name)
{
	appendStringInfoChar(out, '`');
	for (; *name != '\0'; name++)
	{
		if (*name == '`')
			appendStringInfoChar(out, '`');
		appendStringInfoChar(out, *name);
	}
	appendStringInfoChar(out, '`');
}

/*
 * Every text value that is written back to MySQL passes through here, so for speed the buffer is
 * enlarged just once, for the worst case.
 */
void
append_quoted_string(StringInfo out, const char *chars, size_t length)
{
	char *next;

	enlargeStringInfo(out, (int) Min(2 * length + 2, MaxAllocSize));
	next = out->data + out->len;
	*next++ = '\'';
	for (const char *end = chars + length; chars < end; chars++)
	{
		if (unlikely(*chars == '\'' || *chars == '\\' || *chars == '\0'))
			*next++ = *chars == '\'' ? '\'' : '\\';
		*next++ = *chars == '\0' ? '0' : *chars;
	}
	*next++ = '\'';
	*next = '\0';
	out->len = (int) (next - out->data);
}

static void
append_hex_digits(StringInfo out, const char *bytes, size_t length)
{
	static const char digits[] = "0123456789abcdef";

	for (size_t i = 0; i < length; i++)
	{
		appendStringInfoCharMacro(out, digits[(uint8) bytes[i] >> 4]);
		appendStringInfoCharMacro(out, digits[(uint8) bytes[i] & 0xF]);
	}
}

void
append_hex_string(StringInfo out, const char *bytes, size_t length)
{
	appendStringInfoString(out, "x'");
	append_hex_digits(out, bytes, length);
	appendStringInfoChar(out, '\'');
}

char *
quote_mysql_name(const char *name)
{
	StringInfoData out;

	initStringInfo(&out);
	append_quoted_name(&out, name);
	return out.data;
}

char *
quote_mysql_string(const char *text)
{
	StringInfoData out;

	initStringInfo(&out);
	append_quoted_string(&out, text, strlen(text));
	return out.data;
}

char *
quote_mysql_bytes(const char *bytes, size_t length)
{
	StringInfoData out;

	initStringInfo(&out);
	append_hex_string(&out, bytes, length);
	return out.data;
}

/* `bytes` has the id's global part, followed by its branch part. */
char *
quote_xid(const char *bytes, size_t global_length, size_t branch_length, uint32 format)
{
	StringInfoData out;

	initStringInfo(&out);
	appendStringInfoString(&out, "X'");
	append_hex_digits(&out, bytes, global_length);
	appendStringInfoString(&out, "',X'");
	append_hex_digits(&out, bytes + global_length, branch_length);
	appendStringInfo(&out, "',%u", format);
	return out.data;
}
