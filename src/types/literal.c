/*
 * literal.c
 *		Datums to MySQL literals: the way back through the table of mappings.
 *
 * These literals are used to write Postgres values to MySQL.  Even in a strict sql_mode, MySQL
 * silently rounds, pads or trims some values.  Each kind of column therefore has an "appender",
 * which raises an error for such a value, and otherwise appends its literal.
 *
 * An appender takes Datums of one type, the codec's mapped_type.  A value of another type is first
 * converted to that type through its text form.  Except for conversions to text, to jsonb and a few
 * other special cases in convert(), the result must convert back to an equal value.
 */
#include "postgres.h"

#include <float.h>
#include <math.h>

#include "access/transam.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "common/shortest_dec.h"
#include "common/string.h"
#include "mb/pg_wchar.h"
#include "parser/parse_coerce.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/float.h"
#include "utils/jsonb.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "base/charset.h"
#include "types/appender.h"

#define FIRST_YEAR_VALUE 1901

void
literal_refuse(const LiteralCodec *codec, const char *reason)
{
	ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION),
			errmsg("MySQL column \"%s\" of type %s cannot hold a value: %s", codec->column->name,
				   schema_column_type(codec->column), reason));
}

static void
append_binary(StringInfo out, const void *bytes, size_t length)
{
	appendStringInfoString(out, "_binary");
	append_quoted_string(out, bytes, length);
}

static void
append_printed(StringInfo out, LiteralCodec *codec, Datum value)
{
	char *printed = OutputFunctionCall(&codec->mapped_output, value);

	append_quoted_string(out, printed, strlen(printed));
}

static void
append_exact_number(StringInfo out, LiteralCodec *codec, Datum value)
{
	const char *digits;
	const char *point;

	if (codec->type == BOOLOID)
		digits = DatumGetBool(value) ? "1" : "0";
	else
		digits = OutputFunctionCall(&codec->mapped_output, value);
	if (!isdigit((unsigned char) digits[digits[0] == '-']))
		literal_refuse(codec, "it is not finite");
	point = strchr(digits, '.');
	for (int place = 1; point != NULL && point[place] != '\0'; place++)
		if (place > codec->column->scale && point[place] != '0')
			literal_refuse(codec, "it has too many digits after the point");
	if (codec->column->kind == COLUMN_YEAR)
	{
		long year = strtol(digits, NULL, 10);

		if (year != 0 && year < FIRST_YEAR_VALUE)
			literal_refuse(codec, "it is out of range");
	}
	appendStringInfoString(out, digits);
}

static void
append_float(StringInfo out, LiteralCodec *codec, Datum value)
{
	const SchemaColumn *column = codec->column;
	double number = codec->mapped_type == FLOAT4OID ? DatumGetFloat4(value) : DatumGetFloat8(value);
	char digits[DOUBLE_SHORTEST_DECIMAL_LEN];

	if (!isfinite(number))
		literal_refuse(codec, "it is not finite");
	if (column->kind == COLUMN_FLOAT && (float) number != number)
	{
		/* A double such as 0.1 counts as the float that reads the same. */
		float_to_shortest_decimal_buf((float) number, digits);
		if (strtod(digits, NULL) != number)
			literal_refuse(codec, "it has too many digits");
		number = (float) number;
	}
	if (column->length > 0)
	{
		double unit = pow(10, column->scale);
		double stored = floor(number) + rint((number - floor(number)) * unit) / unit;
		double largest = pow(10, column->length - column->scale) - 1 / unit;

		/* MySQL's rounding may itself be off in the last bit. */
		if (column->kind == COLUMN_FLOAT ? (float) stored != (float) number :
										   fabs(stored - number) > Max(fabs(number), 1) * 1e-15)
			literal_refuse(codec, "it has too many digits after the point");

		/* The largest value may be stored as a float that is itself out of range. */
		if (column->kind == COLUMN_FLOAT && fabs(number) == (float) largest)
			number = copysign(largest, number);
	}
	double_to_shortest_decimal_buf(number, digits);
	appendStringInfo(out, strchr(digits, 'e') != NULL ? "%s" : "%se0", digits);
}

/*
 * Writes a BIT value as a decimal number, because MySQL 5.7 treats a 64-bit bit literal as signed
 * in comparisons.
 */
static void
append_bits(StringInfo out, LiteralCodec *codec, Datum value)
{
	const char *bits;

	if (codec->mapped_type == BOOLOID)
		bits = DatumGetBool(value) ? "1" : "0";
	else
		bits = OutputFunctionCall(&codec->mapped_output, value);
	if (strlen(bits) != (size_t) codec->column->length)
		literal_refuse(codec, "it has another number of bits");
	appendStringInfo(out, UINT64_FORMAT, (uint64) strtou64(bits, NULL, 2));
}

static void
append_text(StringInfo out, LiteralCodec *codec, Datum value)
{
	const SchemaColumn *column = codec->column;
	const text *string = DatumGetTextPP(value);
	const char *chars = VARDATA_ANY(string);
	int length = VARSIZE_ANY_EXHDR(string);

	while (codec->type == BPCHAROID && length > 0 && chars[length - 1] == ' ')
		length--;

	/* MySQL cuts off excess trailing white space silently, in every sql_mode. */
	if (length > 0 && isspace((unsigned char) chars[length - 1]))
	{
		const Charset *charset = column->kind == COLUMN_TEXT ? charset_find(column->charset) : NULL;

		/* The limit of a TEXT is in bytes, and that of a CHAR or VARCHAR in characters. */
		uint64 size = charset != NULL ? charset_size_of_text(charset, pnstrdup(chars, length)) :
										(size_t) pg_mbstrlen_with_len(chars, length);

		if (column->kind == COLUMN_CHAR && chars[length - 1] == ' ')
			literal_refuse(codec, "it ends in a space");
		if (size > (column->kind == COLUMN_TEXT ? string_max_bytes(column) : column->length))
			literal_refuse(codec, "it is too long");
	}
	append_quoted_string(out, chars, length);
}

static void
append_bytes(StringInfo out, LiteralCodec *codec, Datum value)
{
	const bytea *bytes = DatumGetByteaPP(value);
	int length = VARSIZE_ANY_EXHDR(bytes);

	if (codec->column->kind == COLUMN_BINARY && length < codec->column->length)
		literal_refuse(codec, "it is too short, and would be padded");
	append_binary(out, VARDATA_ANY(bytes), length);
}

/*
 * Returns the index of the label that matches exactly, or -1.  MySQL would also accept another
 * spelling of a label, or its number, but would then store a different text.
 */
static int
find_label(const SchemaColumn *column, const char *label)
{
	for (int i = 0; i < column->label_count; i++)
		if (strcmp(column->labels[i].data, label) == 0)
			return i;
	return -1;
}

/*
 * Returns true if the text is one of the column's labels.  If some label is uncertain (see
 * LABEL_UNKNOWN_MARK), any non-ASCII text might be that label, and is left for MySQL to check.
 */
static bool
may_be_label(const SchemaColumn *column, const char *label)
{
	for (int i = 0; i < column->label_count; i++)
		if (schema_label_is_uncertain(column->labels[i]) && !pg_is_ascii(label))
			return true;
	return find_label(column, label) >= 0;
}

static void
append_enum(StringInfo out, LiteralCodec *codec, Datum value)
{
	const char *label = TextDatumGetCString(value);

	/*
	 * An ENUM's error value '' may stay in a row that has it, but MySQL refuses to store it anew.
	 */
	if (label[0] != '\0' && !may_be_label(codec->column, label))
		literal_refuse(codec, "it is none of the labels");
	append_quoted_string(out, label, strlen(label));
}

static void
append_set(StringInfo out, LiteralCodec *codec, Datum value)
{
	ArrayIterator iterator = array_create_iterator(DatumGetArrayTypeP(value), 0, NULL);
	StringInfoData members;
	uint64 seen = 0;
	Datum member;
	bool isnull;

	initStringInfo(&members);
	while (array_iterate(iterator, &member, &isnull))
	{
		const char *label = isnull ? NULL : TextDatumGetCString(member);
		int number;

		if (label == NULL || !may_be_label(codec->column, label))
			literal_refuse(codec, "a member is none of the labels");
		number = find_label(codec->column, label);
		if (number >= 0 && (seen >> number & 1) != 0)
			literal_refuse(codec, "it has a member twice");
		seen |= number >= 0 ? UINT64CONST(1) << number : 0;
		appendStringInfo(&members, ",%s", label);
	}
	append_quoted_string(out, members.data + 1, Max(members.len - 1, 0));
}

/* MySQL reads a number into a 64-bit integer, or else into a double. */
static bool
json_number_fits(Numeric number)
{
	const char *digits = DatumGetCString(DirectFunctionCall1(numeric_out, NumericGetDatum(number)));
	char shortest[DOUBLE_SHORTEST_DECIMAL_LEN];
	char *end;

	errno = 0;
	if (digits[0] == '-')
		(void) strtoi64(digits, &end, 10);
	else
		(void) strtou64(digits, &end, 10);
	if (errno == 0 && *end == '\0')
		return true;

	/*
	 * The number fits if its double, printed with 15 to 17 digits, equals it.  Postgres's shortest
	 * output is not enough for this test, because for a number such as 1e23 it gives more digits
	 * than are needed.
	 */
	for (int precision = DBL_DIG; precision <= DBL_DIG + 2; precision++)
	{
		pg_strfromd(shortest, sizeof(shortest), precision, strtod(digits, NULL));
		if (DatumGetBool(DirectFunctionCall2(
				numeric_eq, NumericGetDatum(number),
				DirectFunctionCall3(numeric_in, CStringGetDatum(shortest), 0, Int32GetDatum(-1)))))
			return true;
	}
	return false;
}

static void
append_json(StringInfo out, LiteralCodec *codec, Datum value)
{
	Jsonb *document = DatumGetJsonbP(value);
	JsonbIterator *iterator = JsonbIteratorInit(&document->root);
	JsonbIteratorToken token;
	JsonbValue item;

	while (codec->column->kind == COLUMN_JSON &&
		   (token = JsonbIteratorNext(&iterator, &item, false)) != WJB_DONE)
		if ((token == WJB_VALUE || token == WJB_ELEM) && item.type == jbvNumeric &&
			!json_number_fits(item.val.numeric))
			literal_refuse(codec, "a number in it has too many digits");
	append_printed(out, codec, PointerGetDatum(document));
}

/* EWKB has the SRID after the type, and only if it is not 0.  MySQL has it before the WKB. */
static void
append_geometry(StringInfo out, LiteralCodec *codec, Datum value)
{
	const bytea *ewkb = DatumGetByteaPP(value);
	const uint8 *in = (const uint8 *) VARDATA_ANY(ewkb);
	size_t length = VARSIZE_ANY_EXHDR(ewkb);
	uint8 *stored = palloc0(sizeof(uint32) + length);
	size_t header = WKB_HEADER_SIZE;
	bool little_endian;
	int flags;

	if (length < WKB_HEADER_SIZE + sizeof(uint32))
		literal_refuse(codec, "it is not a geometry");
	little_endian = in[0] == WKB_LITTLE_ENDIAN;
	flags = little_endian ? WKB_HEADER_SIZE - 1 : 1;
	if ((in[flags] & ~EWKB_HAS_SRID) != 0)
		literal_refuse(codec, "it has more than two dimensions");
	if (in[flags] != 0)
	{
		for (size_t i = 0; i < sizeof(uint32); i++)
			stored[i] = in[header + (little_endian ? i : sizeof(uint32) - 1 - i)];
		header += sizeof(uint32);
	}
	memcpy(stored + sizeof(uint32), in, WKB_HEADER_SIZE);
	stored[sizeof(uint32) + flags] = 0;
	memcpy(stored + sizeof(uint32) + WKB_HEADER_SIZE, in + header, length - header);
	append_binary(out, stored, sizeof(uint32) + WKB_HEADER_SIZE + length - header);
}

static void
append_vector(StringInfo out, LiteralCodec *codec, Datum value)
{
	ArrayType *array = DatumGetArrayTypeP(value);
	const uint32 *elements = (const uint32 *) ARR_DATA_PTR(array);
	StringInfoData bytes;

	if (ARR_NDIM(array) > 1 || array_contains_nulls(array))
		literal_refuse(codec, "it is not a plain list of numbers");
	initStringInfo(&bytes);
	for (int i = 0; i < ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array)); i++)
		for (size_t byte = 0; byte < sizeof(uint32); byte++)
			appendStringInfoChar(&bytes, (char) (elements[i] >> 8 * byte));
	append_binary(out, bytes.data, bytes.len);
}

static Appender *const appenders[COLUMN_KIND_COUNT] = {
	[COLUMN_TINYINT] = append_exact_number,
	[COLUMN_SMALLINT] = append_exact_number,
	[COLUMN_MEDIUMINT] = append_exact_number,
	[COLUMN_INT] = append_exact_number,
	[COLUMN_BIGINT] = append_exact_number,
	[COLUMN_DECIMAL] = append_exact_number,
	[COLUMN_FLOAT] = append_float,
	[COLUMN_DOUBLE] = append_float,
	[COLUMN_BIT] = append_bits,
	[COLUMN_YEAR] = append_exact_number,
	[COLUMN_DATE] = literal_append_date,
	[COLUMN_TIME] = literal_append_time,
	[COLUMN_DATETIME] = literal_append_timestamp,
	[COLUMN_TIMESTAMP] = literal_append_timestamp,
	[COLUMN_CHAR] = append_text,
	[COLUMN_VARCHAR] = append_text,
	[COLUMN_TEXT] = append_text,
	[COLUMN_BINARY] = append_bytes,
	[COLUMN_VARBINARY] = append_bytes,
	[COLUMN_BLOB] = append_bytes,
	[COLUMN_ENUM] = append_enum,
	[COLUMN_SET] = append_set,
	[COLUMN_JSON] = append_json,
	[COLUMN_JSON_TEXT] = append_json,
	[COLUMN_GEOMETRY] = append_geometry,
	[COLUMN_VECTOR] = append_vector,
	[COLUMN_UUID] = append_printed,
	[COLUMN_INET4] = append_printed,
	[COLUMN_INET6] = append_printed,
};

/*
 * Chooses the appender for a column.  A bytea value can be written to a text column, and a text
 * value to a date column, without conversion.
 */
static Appender *
choose_appender(const SchemaColumn *column, Oid type)
{
	Appender *appender = appenders[column->kind];

	if (appender == append_text && type == BYTEAOID)
		return append_bytes;
	if ((appender == literal_append_date || appender == literal_append_timestamp) &&
		type == TEXTOID)
		return literal_append_date_text;
	return appender;
}

/* The mapped type, unless the appender can take values of `type` as they are. */
static Oid
choose_mapped_type(const SchemaColumn *column, Appender *appender, Oid type)
{
	bool is_text = type == TEXTOID || type == VARCHAROID;

	if (appender == append_exact_number)
		return type == INT2OID || type == INT4OID || type == INT8OID || type == BOOLOID ?
				   type :
				   NUMERICOID;
	if (appender == append_float)
		return type == FLOAT4OID ? type : FLOAT8OID;
	if (appender == append_bits)
		return column->length == 1 && type != BITOID && type != VARBITOID ? BOOLOID : VARBITOID;
	if (appender == append_text)
		return is_text || type == BPCHAROID ? type : TEXTOID;
	if (appender == literal_append_date_text ||
		(appender == append_bytes && (is_text || type == BYTEAOID)))
		return type;
	return value_mapping(column)->type;
}

static void
look_up_output(Oid type, FmgrInfo *output)
{
	Oid function;
	bool is_varlena;

	getTypeOutputInfo(type, &function, &is_varlena);
	fmgr_info(function, output);
}

LiteralCodec *
literal_codec_create(const SchemaColumn *column, Oid type)
{
	LiteralCodec *codec = palloc(sizeof(LiteralCodec));
	bool fits;

	codec->column = column;
	codec->type = getBaseType(type);
	codec->append = choose_appender(column, codec->type);
	codec->mapped_type = choose_mapped_type(column, codec->append, codec->type);
	look_up_output(codec->type, &codec->output);
	look_up_output(codec->mapped_type, &codec->mapped_output);

	/*
	 * Refuse a user-defined type unless it is only printed as text, or is PostGIS's geometry.
	 * convert() would call the type's input function, which could run the CHECK constraints of a
	 * domain inside the type.
	 */
	fits = codec->type < FirstNormalObjectId || codec->mapped_type == TEXTOID ||
		   (column->kind == COLUMN_GEOMETRY && codec->type == value_geometry_type());
	if (!fits ||
		(codec->mapped_type == VARBITOID && TypeCategory(codec->type) == TYPCATEGORY_NUMERIC))
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("values of type %s cannot go into MySQL column \"%s\" of type %s",
					   format_type_be(type), column->name, schema_column_type(column)));
	return codec;
}

static Datum
read_as(Oid type, char *printed)
{
	Oid function;
	Oid parameter;

	getTypeInputInfo(type, &function, &parameter);
	return OidInputFunctionCall(function, printed, parameter, -1);
}

static Datum
convert(LiteralCodec *codec, Datum value)
{
	char *printed = OutputFunctionCall(&codec->output, value);
	TypeCacheEntry *type;
	Datum mapped;

	/* PostGIS prints EWKB in hexadecimal. */
	if (codec->column->kind == COLUMN_GEOMETRY)
		return read_as(BYTEAOID, psprintf("\\x%s", printed));
	if (codec->type == UUIDOID && codec->mapped_type == BYTEAOID)
		return DirectFunctionCall1(uuid_send, value);
	mapped = read_as(codec->mapped_type, printed);
	if (codec->mapped_type == TEXTOID || codec->mapped_type == JSONBOID ||
		(codec->mapped_type == BOOLOID && TypeCategory(codec->type) == TYPCATEGORY_NUMERIC))
		return mapped;

	type = lookup_type_cache(codec->type, TYPECACHE_EQ_OPR_FINFO);
	printed = OutputFunctionCall(&codec->mapped_output, mapped);
	if (!OidIsValid(type->eq_opr) ||
		!DatumGetBool(FunctionCall2Coll(&type->eq_opr_finfo, C_COLLATION_OID, value,
										read_as(codec->type, printed))))
		literal_refuse(codec, "it would not read back the same");
	return mapped;
}

void
literal_append(StringInfo out, LiteralCodec *codec, Datum value)
{
	codec->append(out, codec, codec->type == codec->mapped_type ? value : convert(codec, value));
}

bool
literal_may_be_altered(const SchemaColumn *column, const char *literal)
{
	Appender *appender = appenders[column->kind];

	if (appender == append_enum)
		return strcmp(literal, "''") == 0 && find_label(column, "") < 0;
	if (appender == literal_append_date || appender == literal_append_timestamp)
		return strcmp(literal, ZERO_DATE) == 0;
	return (appender == append_text || appender == append_json) &&
		   (strstr(literal, NUL_SYMBOL) != NULL || strstr(literal, REPLACEMENT_CHARACTER) != NULL);
}
