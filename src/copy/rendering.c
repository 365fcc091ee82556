/*
 * rendering.c
 *		Rows as MySQL itself prints them, read by Postgres's own input functions.
 *
 * Replication turns MySQL's values into Datums with our own decoder and converters.  This file is a
 * second way to do so, which is used only for comparing.  It deliberately shares no code with the
 * first way, so that a comparison can find a bug in the decoder or in a converter.
 *
 * Our converters are used only for a value that one of the two servers cannot represent exactly as
 * text.  If that server is MySQL, the query has a further field with the stored value.
 */
#include "postgres.h"

#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "common/string.h"
#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "copy/rendering.h"

typedef struct RenderedColumn
{
	const ValueCodec *codec;
	FmgrInfo input;
	Oid input_parameter;
	int field;
	int stored_field; /* 0 if the text is always faithful */
} RenderedColumn;

struct Rendering
{
	StringInfoData select_list;
	int column_count;
	RenderedColumn columns[FLEXIBLE_ARRAY_MEMBER];
};

static bool
needs_conversion(const SchemaColumn *column)
{
	return column->charset != NULL && !column_charset_starts_with(column, "utf8") &&
		   !column_charset_starts_with(column, "binary");
}

/*
 * MySQL stores an SRID and then WKB.  EWKB has the SRID after the geometry type, and sets a flag in
 * the type to say so.
 */
static char *
ewkb_sql(const char *stored)
{
	return psprintf("IF(LEFT(%1$s, 4) = X'00000000', SUBSTRING(%1$s, 5),"
					" CONCAT(SUBSTRING(%1$s, 5, 4), X'20', LEFT(%1$s, 4), SUBSTRING(%1$s, 10)))",
					stored);
}

static const char *
text_sql(const ValueCodec *codec)
{
	const SchemaColumn *column = codec->column;
	const char *name = quote_mysql_name(column->name);

	switch (column->kind)
	{
		case COLUMN_FLOAT:
		case COLUMN_DOUBLE:
			return psprintf("%s + 0e0", name);
		case COLUMN_BIT:
			return psprintf("LPAD(BIN(%s + 0), %d, '0')", name, column->length);
		case COLUMN_GEOMETRY:
			return psprintf(codec->type == BYTEAOID ? "%s" : "HEX(%s)",
							ewkb_sql(psprintf("CAST(%s AS BINARY)", name)));
		default:
			return needs_conversion(column) ? psprintf("CONVERT(%s USING utf8mb4)", name) : name;
	}
}

/*
 * Returns the condition under which MySQL's text for the column loses information, or NULL if it
 * never does.
 */
static const char *
unfaithful_sql(const SchemaColumn *column)
{
	const char *name = quote_mysql_name(column->name);

	if (column->kind == COLUMN_VECTOR)
		return "TRUE";
	if (column->kind == COLUMN_GEOMETRY)
		return psprintf("SUBSTRING(CAST(%s AS BINARY), 5, 1) <> X'01'", name);
	for (int i = 0; column->kind == COLUMN_SET && i < column->label_count; i++)
		if (column->labels[i].length == 0)
			return "TRUE";
	if (!needs_conversion(column) || column_charset_starts_with(column, "latin1"))
		return NULL;
	return psprintf("NOT (CAST(CONVERT(CONVERT(%1$s USING utf8mb4) USING %2$s) AS BINARY)"
					" <=> CAST(%1$s AS BINARY))",
					name, quote_mysql_name(column->charset));
}

/*
 * Whether a column of the target is made from this column's original value, as it was before our
 * converters altered it to fit Postgres.  Only the converters can supply the original.
 */
static bool
original_is_taken(const Shape *shape, int column)
{
	for (int i = 0; !shape->plain && i < shape->data_count; i++)
		if (shape->recipes[i].source_column == column && shape->recipes[i].takes_original)
			return true;
	return false;
}

Rendering *
rendering_create(const Shape *shape)
{
	const RowCodec *codec = &shape->source->codec;
	Rendering *rendering =
		palloc0(offsetof(Rendering, columns) + codec->column_count * sizeof(RenderedColumn));
	int field = 0;

	initStringInfo(&rendering->select_list);
	rendering->column_count = codec->column_count;
	for (int i = 0; i < codec->column_count; i++)
	{
		RenderedColumn *rendered = &rendering->columns[i];
		const SchemaColumn *column = codec->columns[i].column;
		const char *unfaithful = original_is_taken(shape, i) ? "TRUE" : unfaithful_sql(column);
		const char *stored = value_select_expression(column);
		Oid input;

		rendered->codec = &codec->columns[i];
		getTypeInputInfo(rendered->codec->type, &input, &rendered->input_parameter);
		fmgr_info(input, &rendered->input);
		rendered->field = field++;
		appendStringInfo(&rendering->select_list, "%s%s", i > 0 ? ", " : "",
						 shape->used[i] ? text_sql(rendered->codec) : "NULL");
		if (unfaithful == NULL || !shape->used[i])
			continue;
		rendered->stored_field = field++;
		appendStringInfo(&rendering->select_list, ", IF(%s, CAST(%s AS BINARY), NULL)", unfaithful,
						 stored);
	}
	return rendering;
}

const char *
rendering_select_list(const Rendering *rendering)
{
	return rendering->select_list.data;
}

static Datum
call_input(const RenderedColumn *rendered, const char *text)
{
	return InputFunctionCall(unconstify(FmgrInfo *, &rendered->input), unconstify(char *, text),
							 rendered->input_parameter, rendered->codec->typmod);
}

/* These input functions hold nothing but memory, so their refusals need no subtransaction. */
static bool
try_input(const RenderedColumn *rendered, const char *text, Datum *value)
{
	MemoryContext caller = CurrentMemoryContext;
	volatile bool accepted = true;

	PG_TRY();
	{
		*value = call_input(rendered, text);
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(caller);
		if (ERRCODE_TO_CATEGORY(geterrcode()) != ERRCODE_DATA_EXCEPTION &&
			geterrcode() != ERRCODE_STATEMENT_TOO_COMPLEX)
			PG_RE_THROW();
		FlushErrorState();
		accepted = false;
	}
	PG_END_TRY();
	return accepted;
}

/* False if Postgres cannot hold the value. */
static bool
read_text(const RenderedColumn *rendered, const char *text, int length, Datum *value)
{
	Oid type = rendered->codec->type;

	if (type != BYTEAOID && pg_encoding_verifymbstr(PG_UTF8, text, length) != length)
		return false;
	switch (type)
	{
		case BYTEAOID:
		case TEXTOID:
		case VARCHAROID:
			*value = PointerGetDatum(cstring_to_text_with_len(text, length));
			return true;
		case TEXTARRAYOID:
			*value = OidFunctionCall2Coll(F_STRING_TO_ARRAY_TEXT_TEXT, C_COLLATION_OID,
										  CStringGetTextDatum(text), CStringGetTextDatum(","));
			return true;
		case FLOAT4OID:
			*value =
				DirectFunctionCall1(dtof, DirectFunctionCall1(float8in, CStringGetDatum(text)));
			return true;
		case TIMESTAMPTZOID:
			return try_input(rendered, psprintf("%s+00", text), value);
		case DATEOID:
		case TIMESTAMPOID:
		case JSONBOID:
			return try_input(rendered, text, value);
		default:
			*value = call_input(rendered, text);
			return true;
	}
}

Row *
rendering_read(const Rendering *rendering, const ResultRow *selected)
{
	Row *row = row_create(rendering->column_count);

	for (int i = 0; i < rendering->column_count; i++)
	{
		const RenderedColumn *rendered = &rendering->columns[i];
		bool is_stored =
			rendered->stored_field != 0 && selected->values[rendered->stored_field] != NULL;
		int field = is_stored ? rendered->stored_field : rendered->field;
		Bytes text = {selected->values[field], (int) selected->lengths[field]};
		AlteredValue altered = {0};

		row->nulls[i] = text.data == NULL;
		row->values[i] = (Datum) 0;
		if (is_stored)
			row->values[i] = value_from_select(rendered->codec, text.data, text.length, &altered);
		else if (!row->nulls[i] && !read_text(rendered, text.data, text.length, &row->values[i]))
			row->values[i] = value_from_constant(rendered->codec, text, &altered);
		if (altered.reason != NULL)
			row_note_altered(row, i, &altered);
	}
	return row;
}
