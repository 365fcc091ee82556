/*
 * column.c
 *		Completes one column as the server does: character set, size, labels and default.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"

#include "schema/apply.h"

#define MAX_VARCHAR_SIZE 65535
#define MARIADB_MAX_VARCHAR_SIZE 65532

static bool
holds_text(ColumnKind kind)
{
	return kind == COLUMN_CHAR || kind == COLUMN_VARCHAR || kind == COLUMN_TEXT ||
		   kind == COLUMN_ENUM || kind == COLUMN_SET || kind == COLUMN_JSON_TEXT;
}

static const Charset *
find_text_charset(const char *name)
{
	return name && strcmp(name, "binary") != 0 ? charset_find(name) : NULL;
}

int
column_char_size(const SchemaColumn *column)
{
	const Charset *charset = find_text_charset(column->charset);

	return charset ? charset_max_char_size(charset) : 1;
}

int64
column_capacity(const SchemaColumn *column)
{
	return (INT64CONST(1) << (8 * (column->kind == COLUMN_JSON_TEXT ? 4 : column->length))) - 1;
}

static int
length_prefix_for(int64 size)
{
	return size < (1 << 8) ? 1 : size < (1 << 16) ? 2 : size < (1 << 24) ? 3 : 4;
}

/* Returns false if the character set is known to lack a character of the UTF-8 text. */
static bool
charset_holds(const char *name, Bytes text)
{
	const Charset *charset = find_text_charset(name);
	bool basic_plane_only = strcmp(name, "utf8mb3") == 0 || strcmp(name, "ucs2") == 0;
	StringInfoData repertoire;
	bool holds = true;

	if (!charset || bytes_are_ascii(text))
		return true;

	/*
	 * List the characters of a single-byte set.  The East Asian sets are too large to list for each
	 * label, so they are assumed to hold any text.
	 */
	initStringInfo(&repertoire);
	if (charset_max_char_size(charset) == 1)
		for (int byte = 1; byte < 256; byte++)
			charset_to_utf8(charset, &(char){byte}, 1, &repertoire);

	for (int i = 0, size; holds && i < text.length; i += size)
	{
		char character[5] = {0};

		size = pg_utf_mblen((const unsigned char *) text.data + i);
		memcpy(character, text.data + i, size);
		holds = repertoire.len > 0 ? strstr(repertoire.data, character) != NULL :
									 size < 4 || !basic_plane_only;
	}
	pfree(repertoire.data);
	return holds;
}

bool
literal_to_text(const Literal *literal, const char *charset, Bytes *text)
{
	const Charset *source = literal->charset ? literal->charset : find_text_charset(charset);

	if (strcmp(charset, "binary") == 0)
	{
		*text = literal->value;
		return true;
	}
	return bytes_to_utf8(literal->value, source, text) && charset_holds(charset, *text);
}

/*
 * Sets a column's collation and character set.  With the collation "binary", CHAR, VARCHAR and TEXT
 * become BINARY, VARBINARY and BLOB, as they do in the server.
 */
static void
set_collation(SchemaColumn *column, const char *collation)
{
	column->collation = collation;
	column->charset = collation_charset_name(collation);
	if (strcmp(collation, "binary") != 0 || column->kind == COLUMN_ENUM ||
		column->kind == COLUMN_SET)
		return;

	if (column->kind == COLUMN_JSON_TEXT)
		column->length = 4;
	column->kind = column->kind == COLUMN_CHAR	  ? COLUMN_BINARY :
				   column->kind == COLUMN_VARCHAR ? COLUMN_VARBINARY :
													COLUMN_BLOB;
	column->charset = column->collation = NULL;
}

/* Outside strict mode, a VARCHAR that is too long becomes a TEXT. */
static void
promote_long_varchar(const Draft *draft, SchemaColumn *column, int old_char_size)
{
	int64 size = (int64) column->length * column_char_size(column);

	if ((column->kind == COLUMN_VARCHAR || column->kind == COLUMN_VARBINARY) &&
		size > (flavor_has(draft->context->flavor, TRAIT_VARCHAR_LIMIT_COUNTS_OVERHEAD) ?
					MARIADB_MAX_VARCHAR_SIZE :
					MAX_VARCHAR_SIZE))
	{
		column->kind = column->kind == COLUMN_VARCHAR ? COLUMN_TEXT : COLUMN_BLOB;

		/*
		 * In CONVERT TO, MySQL 8 treats the declared number of characters as a number of bytes in
		 * the old character set.
		 */
		if (flavor_has(draft->context->flavor, TRAIT_CONVERTS_LENGTH_AS_BYTES))
			size = (int64) column->length / old_char_size * column_char_size(column);
		column->length = length_prefix_for(size);
	}
}

static void
fail_on_label(Draft *draft, const SchemaColumn *column)
{
	draft_fail(draft,
			   psprintf("a label of column \"%s\" does not fit its character set", column->name));
}

static void
define_labels(Draft *draft, SchemaColumn *column, const Literal *labels)
{
	bool verbatim = draft->changes->stored;

	column->labels = palloc(column->label_count * sizeof(Bytes));
	for (int i = 0; i < column->label_count; i++)
	{
		Bytes *label = &column->labels[i];

		*label = labels[i].value;
		if (!verbatim && !literal_to_text(&labels[i], column->charset, label))
			fail_on_label(draft, column);
		if (!verbatim && strcmp(column->charset, "binary") != 0)
			*label = bytes_trim_spaces(*label);
	}
}

SchemaColumn
column_define(Draft *draft, const ColumnChange *change)
{
	const StatementContext *context = draft->context;
	SchemaColumn column = change->column;

	if (holds_text(column.kind))
	{
		const char *problem = NULL;
		const char *collation =
			collation_choose(context, change->charset, draft->table->collation, &problem);

		if (!collation)
		{
			draft_fail(draft, problem);
			return column;
		}
		if (draft->conversion && strcmp(collation, "binary") != 0)
			collation = collation_choose(context, (CharsetClause){.binary = change->charset.binary},
										 draft->conversion, &problem);
		set_collation(&column, collation);
	}

	if (change->capacity > 0)
		column.length = length_prefix_for(change->capacity * column_char_size(&column));
	if (!draft->changes->stored)
		promote_long_varchar(draft, &column, 1);
	if (change->checked_as_json && column.kind == COLUMN_TEXT && column.length == 4)
	{
		column.kind = COLUMN_JSON_TEXT;
		column.length = 0;
	}
	if (column.label_count > 0)
		define_labels(draft, &column, change->labels);

	if (column.kind == COLUMN_TIMESTAMP && !context->explicit_defaults_for_timestamp &&
		!change->explicit_null &&
		!(column.generated && flavor_has(context->flavor, TRAIT_GENERATED_TIMESTAMP_IS_NULLABLE)))
		column.not_null = true;

	/*
	 * MariaDB makes an AUTO_INCREMENT column NOT NULL regardless.  In MySQL, a NULL attribute after
	 * AUTO_INCREMENT keeps the column nullable.
	 */
	column.not_null |= column.auto_increment &&
					   flavor_has(context->flavor, TRAIT_AUTO_INCREMENT_IS_NOT_NULL) &&
					   !context->shown;
	default_set(draft, &column, &change->default_value);
	return column;
}

bool
column_charset_extends_ascii(const char *charset)
{
	return strcmp(charset, "ucs2") != 0 && strncmp(charset, "utf16", 5) != 0 &&
		   strcmp(charset, "utf32") != 0;
}

static bool
has_same_bytes(Bytes text, const char *from, const char *to)
{
	if (strncmp(from, "utf8", 4) == 0 && strncmp(to, "utf8", 4) == 0)
		return charset_holds(to, text);
	return strcmp(from, to) == 0 || (bytes_are_ascii(text) && column_charset_extends_ascii(from) &&
									 column_charset_extends_ascii(to));
}

/* Applies CONVERT TO CHARACTER SET to a column that the statement does not define anew. */
void
column_convert(Draft *draft, SchemaColumn *column)
{
	const char *old_charset = column->charset;
	int old_char_size = column_char_size(column);
	bool to_binary = strcmp(draft->conversion, "binary") == 0;

	if (!old_charset || !find_text_charset(old_charset))
		return;
	set_collation(column, draft->conversion);

	/* A TEXT column keeps room for as many characters as it had. */
	if (column->kind == COLUMN_TEXT || column->kind == COLUMN_BLOB)
	{
		int needed =
			length_prefix_for(column_capacity(column) / old_char_size * column_char_size(column));

		column->length = Max(column->length, needed);
	}
	promote_long_varchar(draft, column, old_char_size);

	/*
	 * Some servers do not convert labels, but reinterpret their bytes in the new character set.  So
	 * the result is certain only if a label has the same bytes in both sets.
	 */
	for (int i = 0; i < column->label_count; i++)
		if (!has_same_bytes(column->labels[i], old_charset,
							collation_charset_name(draft->conversion)))
			fail_on_label(draft, column);

	if (to_binary && column->default_kind == DEFAULT_CONSTANT && column->label_count == 0)
		draft_fail(draft, psprintf("the default of column \"%s\" became binary", column->name));
}
