/*
 * charsets.c
 *		The option "charsets": text that MySQL has under the wrong character set.
 *
 * An application that sends UTF-8 to a latin1 column gets it back intact, although MySQL takes each
 * byte for a character.  We first decode a column as MySQL does, since keys, collations and
 * cascades go by what MySQL sees.  The option then turns those characters back into bytes, and
 * decodes the bytes in their true character set.
 *
 * That is done in SQL, like any other conversion.  Postgres's LATIN1 maps each byte to the code
 * point of the same number, so translate() can lead from any of MySQL's single-byte sets to the
 * bytes.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "utils/builtins.h"

#include "base/charset.h"
#include "shape/casts.h"
#include "shape/charsets.h"

/* What stands in for NUL in a text, and the LATIN1 characters for the bytes of that symbol. */
#define NUL_SYMBOL_SQL "U&'\\2400'"
#define NUL_SYMBOL_BYTES_SQL "U&'\\00E2\\0090\\0080'"

/* Postgres's name for a character set of several bytes, or NULL. */
static const char *
encoding_of(const char *charset)
{
	static const char *const names[][2] = {
		{"utf8mb4", "UTF8"}, {"utf8mb3", "UTF8"}, {"utf8", "UTF8"},		  {"big5", "BIG5"},
		{"cp932", "SJIS"},	 {"sjis", "SJIS"},	  {"eucjpms", "EUC_JP"},  {"ujis", "EUC_JP"},
		{"euckr", "UHC"},	 {"gb2312", "GBK"},	  {"gb18030", "GB18030"}, {"gbk", "GBK"},
	};

	for (size_t i = 0; i < lengthof(names); i++)
		if (strcmp(charset, names[i][0]) == 0)
			return names[i][1];
	return NULL;
}

static bool
is_single_byte(const char *charset)
{
	return charset_find(charset) != NULL && charset_max_char_size(charset_find(charset)) == 1 &&
		   strcmp(charset, "binary") != 0 && strcmp(charset, "ascii") != 0 &&
		   strcmp(charset, "swe7") != 0;
}

static bool
is_utf8(const char *charset)
{
	return strncmp(charset, "utf8", strlen("utf8")) == 0;
}

bool
charsets_is_name(const char *key)
{
	return schema_names_equal(key, "binary") || charset_find(schema_fold_name(key)) != NULL;
}

void
charsets_check(const TableOptions *options)
{
	ListCell *cell;

	foreach(cell, options->charsets.texts)
	{
		const char *charset = schema_fold_name(lfirst(cell));

		if (encoding_of(charset) == NULL && !is_single_byte(charset))
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("charsets cannot read text as \"%s\"", (char *) lfirst(cell)),
					errhint("Give MySQL's name of the character set that the text is really in, "
							"as in charsets => '{\"latin1\": \"utf8mb4\"}'."));
	}
}

const char *
charsets_of(const TableOptions *options, const SchemaColumn *column)
{
	const char *declared = column_is_bytes(column) ? "binary" : column->charset;
	const char *charset;

	if (options->charsets.names == NIL || declared == NULL)
		return NULL;
	charset = option_map_find(options->charsets, column->name);
	if (charset == NULL)
		charset = option_map_find(options->charsets, declared);
	if (charset == NULL && strcmp(declared, "utf8mb3") == 0)
		charset = option_map_find(options->charsets, "utf8");
	if (charset == NULL)
		return NULL;
	charset = schema_fold_name(charset);
	return strcmp(charset, declared) == 0 || (is_utf8(charset) && is_utf8(declared)) ? NULL :
																					   charset;
}

/* Replaces the characters of a single-byte set by those of LATIN1 for the same bytes, or back. */
static const char *
translate_sql(const char *text, const char *charset, bool to_latin1)
{
	StringInfoData own;
	StringInfoData latin1;

	initStringInfo(&own);
	initStringInfo(&latin1);
	for (int code = HIGHBIT; code <= PG_UINT8_MAX; code++)
	{
		char byte = (char) code;
		int start = own.len;

		/* A byte that the set does not define comes out as '?', which is to stay itself. */
		if (charset_to_utf8(charset_find(charset), &byte, 1, &own) && own.data[start] != '?' &&
			utf8_to_unicode((unsigned char *) own.data + start) != (pg_wchar) code)
			appendStringInfo(&latin1, "%c%c", 0xC0 | code >> 6, 0x80 | (code & 0x3F));
		else
			own.data[own.len = start] = '\0';
	}
	return psprintf("translate(%s, %s, %s)", text,
					quote_literal_cstr(to_latin1 ? own.data : latin1.data),
					quote_literal_cstr(to_latin1 ? latin1.data : own.data));
}

/*
 * A constant of type "name" would give the result the collation "C", and a transform would then use
 * that collation.
 */
static const char *
decode_sql(const char *bytes, const char *charset)
{
	if (encoding_of(charset) != NULL)
		return psprintf("convert_from(%s, '%s'::text)", bytes, encoding_of(charset));
	return translate_sql(psprintf("convert_from(%s, 'LATIN1'::text)", bytes), charset, false);
}

static const char *
encode_sql(const char *text, const char *charset)
{
	if (encoding_of(charset) != NULL)
		return psprintf("convert_to(%s, '%s')", text, encoding_of(charset));
	return psprintf("convert_to(%s, 'LATIN1')", translate_sql(text, charset, true));
}

static const char *
joined(const SchemaColumn *column, const char *value)
{
	return column->kind == COLUMN_SET ? psprintf("array_to_string(%s, ',')", value) : value;
}

static const char *
split(const SchemaColumn *column, const char *text)
{
	return column->kind == COLUMN_SET ? psprintf("string_to_array(%s, ',')", text) : text;
}

const char *
charsets_read_sql(const SchemaColumn *column, const char *charset, const char *value)
{
	if (column_is_bytes(column))
		return decode_sql(cast_unpad(column, value), charset);
	if (!is_single_byte(column->charset))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("column \"%s\" is in %s, which cannot hold the bytes of a text in %s",
					   column->name, column->charset, charset),
				errhint("Take it out of \"charsets\".  Text that was encoded twice can be repaired "
						"with \"transforms\"."));
	value = translate_sql(joined(column, value), column->charset, true);
	if (is_utf8(charset))
		value = psprintf("replace(%s, " NUL_SYMBOL_SQL ", " NUL_SYMBOL_BYTES_SQL ")", value);
	return split(column, decode_sql(psprintf("convert_to(%s, 'LATIN1')", value), charset));
}

const char *
charsets_write_sql(const SchemaColumn *column, const char *charset, const char *text)
{
	const char *bytes = encode_sql(joined(column, text), charset);

	if (column_is_bytes(column))
		return cast_pad(column, bytes);
	return split(column, decode_sql(bytes, column->charset));
}
