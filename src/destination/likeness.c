/*
 * likeness.c
 *		Brings a value in MySQL and the literal that we would write there into a comparable form.
 *
 * Two callers ask whether MySQL already has the value that a destination would write: verify(), and
 * the check before a cut-over that values survive the round trip (migrate/round_trip.c).  The
 * Postgres side of that comparison is a MySQL literal, from outbound.c.
 *
 * MySQL's value is read into a Datum, as when a table is loaded, and is then printed as a literal
 * too.  Both literals are stripped of their quotes, and of any difference that MySQL does not
 * store: trailing zeros, the order of a SET's members, the spacing of JSON.  We call the result the
 * "form".
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/date.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "catalog/settings.h"
#include "destination/likeness.h"
#include "shape/conversion.h"

#define BINARY_PREFIX "_binary"
#define ZERO_DAY "0000-00-00"

struct Likeness
{
	const SchemaColumn *column;
	bool exact;
	ValueCodec reader;
	LiteralCodec *writer;
	ValueCodec *json;	   /* set if values are compared as JSON documents, not as text */
	bool is_truth;		   /* numbers are compared as booleans: 0 or not */
	const char *zero_date; /* what a zero date is compared as: a date, "null", or NULL for itself */
};

/*
 * The column definition by which to read MySQL's values, given their `type` in Postgres.  A text
 * column may be kept as bytea, and a date column as text, so that even invalid values survive.
 * Read those the same way here, or the comparison would not see the original.
 */
static const SchemaColumn *
column_to_read(const SchemaColumn *column, Oid type)
{
	SchemaColumn *read = palloc(sizeof(SchemaColumn));

	*read = *column;
	if (column_is_text(column) && type == BYTEAOID)
		*read = (SchemaColumn){column->name, COLUMN_BLOB, .length = 4};
	else if (column_is_date(column) && type == TEXTOID)
		*read = (SchemaColumn){column->name, COLUMN_TEXT, .length = 4, .charset = "ascii"};
	return read;
}

static char *
literal_of(const Likeness *likeness, Datum value)
{
	StringInfoData literal;

	initStringInfo(&literal);
	literal_append(&literal, likeness->writer, value);
	return literal.data;
}

/*
 * Prints the date that the option zero_dates substitutes, in the way of the column's type.  A
 * TIMESTAMP is printed in UTC, without a zone.
 */
static char *
stand_in_text(const SchemaColumn *column, const TableOptions *options)
{
	Datum text = CStringGetDatum(options->zero_dates);
	int guc_level = NewGUCNestLevel();

	if (options->date_order != NULL)
		setting_for_level("DateStyle", options->date_order);
	if (column->kind == COLUMN_DATE)
		text = DirectFunctionCall1(date_out, DirectFunctionCall1(date_in, text));
	else
		text = DirectFunctionCall1(
			timestamp_out,
			DirectFunctionCall3(column->kind == COLUMN_TIMESTAMP ? timestamptz_in : timestamp_in,
								text, ObjectIdGetDatum(InvalidOid), Int32GetDatum(column->scale)));
	AtEOXact_GUC(false, guc_level);
	return DatumGetCString(text);
}

Likeness *
likeness_create(const Outbound *outbound, const OutboundColumn *column, int server_version,
				bool exact)
{
	static const SchemaColumn document = {.name = "", .kind = COLUMN_JSON_TEXT};
	const char *zero_dates = outbound->published->options.zero_dates;
	bool lenient = !exact && !(column->inverse != NULL && column->inverse->is_users);
	ColumnKind kind = column->column->kind;
	Likeness *likeness = palloc0(sizeof(Likeness));

	likeness->column = column->column;
	likeness->exact = exact;
	value_codec_init(&likeness->reader,
					 column_to_read(column->column, column->inverse ?
														getBaseType(column->inverse->type) :
														column->type),
					 InvalidOid, server_version);
	likeness->writer = literal_codec_create(column->column, likeness->reader.type);
	if (kind == COLUMN_JSON || kind == COLUMN_JSON_TEXT || (!exact && column->type == JSONBOID))
	{
		likeness->json = palloc(sizeof(ValueCodec));
		value_codec_init(likeness->json, &document, InvalidOid, 0);
	}
	likeness->is_truth = lenient && column->type == BOOLOID && kind <= COLUMN_DECIMAL;
	if (lenient && zero_dates != NULL && column_is_date(column->column) && !column->in_key)
		likeness->zero_date = pg_strcasecmp(zero_dates, "null") == 0 ?
								  "null" :
								  stand_in_text(column->column, &outbound->published->options);
	return likeness;
}

char *
likeness_select_sql(const Likeness *likeness)
{
	return value_select_expression(likeness->reader.column);
}

bool
likeness_is_text(const Likeness *likeness)
{
	return likeness->reader.type != BYTEAOID && likeness->column->kind != COLUMN_VECTOR;
}

static Bytes
form_of(const char *text)
{
	return (Bytes){text, (int) strlen(text)};
}

static StringInfoData
unquote(const char *literal)
{
	StringInfoData form;

	initStringInfo(&form);
	if (strncmp(literal, BINARY_PREFIX, strlen(BINARY_PREFIX)) == 0)
		literal += strlen(BINARY_PREFIX);
	if (literal[0] != '\'')
		appendStringInfoString(&form, literal);
	for (const char *at = literal + 1; literal[0] == '\'' && (*at != '\'' || at[1] == '\''); at++)
	{
		bool escaped = *at == '\\' || *at == '\'';

		at += escaped;
		appendStringInfoCharMacro(&form, escaped && *at == '0' ? '\0' : *at);
	}
	return form;
}

static void
trim_fraction(StringInfo form)
{
	if (strchr(form->data, '.') == NULL)
		return;
	while (form->data[form->len - 1] == '0')
		form->len--;
	form->len -= form->data[form->len - 1] == '.';
	form->data[form->len] = '\0';
}

static int
compare_members(const ListCell *a, const ListCell *b)
{
	return strcmp(lfirst(a), lfirst(b));
}

static Bytes
sort_members(char *members)
{
	List *list = NIL;
	StringInfoData form;
	ListCell *cell;

	for (char *member; (member = strsep(&members, ",")) != NULL;)
		list = lappend(list, member);
	list_sort(list, compare_members);
	initStringInfo(&form);
	foreach(cell, list)
		appendStringInfo(&form, "%s%s", cell == list_head(list) ? "" : ",", (char *) lfirst(cell));
	return form_of(form.data);
}

static Bytes
form_of_date(const Likeness *likeness, const char *date)
{
	bool is_zero = date[strspn(date, "0-: ")] == '\0';

	if (is_zero && likeness->zero_date != NULL)
		return strcmp(likeness->zero_date, "null") == 0 ? (Bytes){0} : form_of(likeness->zero_date);
	return form_of(is_zero ? ZERO_DAY : date);
}

/* A JSON document's form is its jsonb hash, which, unlike its text, is equal for 1.5 and 1.50. */
static Bytes
form_of_document(const Likeness *likeness, Bytes text)
{
	Datum document = value_from_constant(likeness->json, text, &(AlteredValue){0});

	return form_of(psprintf(
		"JSON " UINT64_FORMAT,
		DatumGetUInt64(DirectFunctionCall2(jsonb_hash_extended, document, UInt64GetDatum(0)))));
}

Bytes
likeness_of_literal(const Likeness *likeness, const char *literal)
{
	ColumnKind kind = likeness->column->kind;
	StringInfoData form;

	if (strcmp(literal, "NULL") == 0)
		return (Bytes){0};
	form = unquote(literal);
	if (likeness->json != NULL)
		return form_of_document(likeness, (Bytes){form.data, form.len});
	if (kind <= COLUMN_DECIMAL || kind == COLUMN_YEAR || column_is_date(likeness->column))
		trim_fraction(&form);
	if (likeness->is_truth)
		return form_of(strcmp(form.data, "0") == 0 ? "0" : "1");
	if ((kind == COLUMN_FLOAT || kind == COLUMN_DOUBLE) && strtod(form.data, NULL) == 0)
		return form_of("0");
	if (kind == COLUMN_SET)
		return sort_members(form.data);
	if (column_is_date(likeness->column))
		return form_of_date(likeness, form.data);
	return (Bytes){form.data, form.len};
}

Bytes
likeness_of_selected(const Likeness *likeness, const char *text, size_t length)
{
	AlteredValue altered = {0};
	Datum value;

	if (text == NULL)
		return (Bytes){0};
	value = value_from_select(&likeness->reader, text, length, &altered);
	if (altered.reason != NULL && likeness->exact)
		return (Bytes){altered.original, (int) altered.length};
	return likeness_of_literal(likeness, literal_of(likeness, value));
}
