/*
 * string.c
 *		Text and binary strings, which SELECT sends just as the log stores them.
 */
#include "postgres.h"

#include <limits.h>

#include "types/family.h"

/* The most bytes that MySQL stores for a value of a text or binary type. */
uint64
string_max_bytes(const SchemaColumn *column)
{
	switch (column->kind)
	{
		case COLUMN_CHAR:
		case COLUMN_VARCHAR:
			return (uint64) column->length * charset_max_char_size(value_charset(column));
		case COLUMN_TEXT:
		case COLUMN_BLOB:
			return (UINT64CONST(1) << 8 * column->length) - 1;
		case COLUMN_JSON_TEXT:
			return PG_UINT32_MAX;
		default:
			return column->length;
	}
}

/* Postgres has no varchar(0). */
void
string_setup_varchar(ValueCodec *codec)
{
	codec->typmod = Max(codec->column->length, 1) + VARHDRSZ;
}

bool
string_matches(const ValueCodec *codec, LogColumn *logged)
{
	uint64 size = string_max_bytes(codec->column);

	if (codec->state->mapping->log_type == LOG_BLOB)
		return (UINT64CONST(1) << 8 * logged->prefix_size) - 1 == size;
	/* A compressed value has a header of one byte. */
	return logged->size == size + codec->column->compressed;
}

/* Replaces each NUL from `start` on with NUL_SYMBOL, in place.  Returns true if there were any. */
static bool
replace_nuls(StringInfo out, int start)
{
	int64 growth = 0;
	char *from;
	char *to;

	if (memchr(out->data + start, '\0', out->len - start) == NULL)
		return false;
	for (int i = start; i < out->len; i++)
		growth += out->data[i] == '\0' ? STAND_IN_SIZE - 1 : 0;
	enlargeStringInfo(out, Min(growth, INT_MAX));

	from = out->data + out->len;
	to = from + growth;
	out->len += growth;
	*to = '\0';
	while (to > from)
	{
		if (*--from != '\0')
			*--to = *from;
		else
			to = memcpy(to - STAND_IN_SIZE, NUL_SYMBOL, STAND_IN_SIZE);
	}
	return true;
}

/* Appends text in a form that Postgres accepts.  Returns why it had to be altered, or NULL. */
const char *
string_append_utf8(const Charset *charset, const char *chars, size_t length, StringInfo out)
{
	int start = out->len;
	bool valid = charset_to_utf8(charset, chars, length, out);
	bool had_nuls = replace_nuls(out, start);

	if (!valid)
		return REASON_INVALID_BYTES;
	return had_nuls ? REASON_NUL : NULL;
}

static inline void *
copy_to_varlena(const char *chars, size_t length)
{
	void *result = value_allocate_varlena(length);

	memcpy(VARDATA(result), chars, length);
	return result;
}

text *
string_to_text(const Charset *charset, const char *chars, size_t length, AlteredValue *altered)
{
	StringInfoData converted;
	const char *reason;
	text *result;

	if (likely(charset_is_clean_utf8(charset, chars, length)))
		return copy_to_varlena(chars, length);

	/* The buffer has room to spare, which a batch of many values should not have to keep. */
	initStringInfo(&converted);
	reason = string_append_utf8(charset, chars, length, &converted);
	result = copy_to_varlena(converted.data, converted.len);
	pfree(converted.data);
	if (reason != NULL)
		value_report_altered(altered, reason, chars, length);
	return result;
}

/*
 * Whether a text, or the text within an array or jsonb, has a character that stands in for others.
 */
bool
string_has_stand_in(Datum value)
{
	struct varlena *plain = PG_DETOAST_DATUM_PACKED(value);
	const char *data = VARDATA_ANY(plain);
	int length = VARSIZE_ANY_EXHDR(plain);

	for (int i = 0; i + STAND_IN_SIZE <= length; i++)
	{
		if (IS_HIGHBIT_SET(data[i]) &&
			(memcmp(data + i, NUL_SYMBOL, STAND_IN_SIZE) == 0 ||
			 memcmp(data + i, REPLACEMENT_CHARACTER, STAND_IN_SIZE) == 0))
			return true;
	}
	return false;
}

/*
 * Converts a text value.  A CHAR's trailing spaces are removed after the conversion to UTF-8,
 * because a space takes several bytes in some of MySQL's character sets.
 */
static inline Datum
text_datum(const ValueCodec *codec, const Charset *charset, const char *chars, size_t length,
		   AlteredValue *altered)
{
	text *result = string_to_text(charset, chars, length, altered);

	if (codec->column->kind == COLUMN_CHAR)
	{
		size_t size = VARSIZE(result);

		while (size > VARHDRSZ && ((char *) result)[size - 1] == ' ')
			size--;
		SET_VARSIZE(result, size);
	}
	return PointerGetDatum(result);
}

Datum
string_text_from_select(const ValueCodec *codec, const char *chars, size_t length,
						AlteredValue *altered)
{
	return text_datum(codec, codec->state->charset, chars, length, altered);
}

Datum
string_text_from_constant(const ValueCodec *codec, const char *chars, size_t length,
						  AlteredValue *altered)
{
	return text_datum(codec, codec->state->utf8, chars, length, altered);
}

/* The log leaves out the zero bytes that pad BINARY. */
Datum
string_bytes_from_text(const ValueCodec *codec, const char *chars, size_t length,
					   AlteredValue *altered)
{
	size_t size = codec->column->length;
	bytea *result;

	if (codec->column->kind != COLUMN_BINARY)
		return PointerGetDatum(copy_to_varlena(chars, length));
	if (length > size)
		report_corruption("A value of BINARY(%zu) has %zu bytes.", size, length);
	result = value_allocate_varlena(size);
	memcpy(VARDATA(result), chars, length);
	memset(VARDATA(result) + length, 0, size - length);
	return PointerGetDatum(result);
}

/* For every type whose stored bytes are what SELECT sends. */
Datum
string_from_log(const ValueCodec *codec, const LogColumn *logged, Cursor bytes,
				AlteredValue *altered)
{
	return codec->state->mapping->from_select(codec, (const char *) bytes.next,
											  cursor_remaining(&bytes), altered);
}
