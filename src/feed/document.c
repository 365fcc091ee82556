/*
 * document.c
 *		Rows as jsonb objects.
 *
 * Every row of a table has the same keys, so they are sorted once, and each object is then written
 * straight in jsonb's stored format (see utils/jsonb.h), with no tree in between.
 *
 * Values look as to_jsonb() gives them in UTC and with default settings, so jsonb_populate_record()
 * reads them back.  That function is not used, as it is slow and would run users' casts.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "common/shortest_dec.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/datetime.h"
#include "utils/json.h"
#include "utils/jsonb.h"
#include "utils/lsyscache.h"
#include "utils/numeric.h"

#include "base/compat.h"
#include "feed/document.h"

typedef struct ValueForm
{
	Oid type; /* never a domain */
	FmgrInfo output;
	struct ValueForm *element; /* of an array */
} ValueForm;

typedef struct Field
{
	const char *name;
	int name_length;
	int column;
	ValueForm value;
} Field;

struct DocumentForm
{
	int count;
	Field fields[FLEXIBLE_ARRAY_MEMBER];
};

/* An object or an array that is being written. */
typedef struct Container
{
	StringInfo out;
	int entries; /* offsets in `out` */
	int data;
	int child_start;
	int child_count;
} Container;

static JEntry write_value(StringInfo out, ValueForm *form, Datum value);

static void
value_form_init(ValueForm *form, Oid type)
{
	Oid output;
	bool is_varlena;

	form->type = getBaseType(type);
	getTypeOutputInfo(form->type, &output, &is_varlena);
	fmgr_info(output, &form->output);
	if (type_is_array(form->type))
	{
		form->element = palloc0(sizeof(ValueForm));
		value_form_init(form->element, get_element_type(form->type));
	}
}

static int
compare_fields(const void *left, const void *right)
{
	const Field *a = left;
	const Field *b = right;

	return a->name_length != b->name_length ? a->name_length - b->name_length :
											  strcmp(a->name, b->name);
}

DocumentForm *
document_form(const RowCodec *codec, List *names, const bool *wanted)
{
	DocumentForm *form = palloc0(sizeof(DocumentForm) + codec->column_count * sizeof(Field));

	for (int i = 0; i < codec->column_count; i++)
	{
		const char *name = list_nth(names, i);

		if (name != NULL && (wanted == NULL || wanted[i]))
			form->fields[form->count++] = (Field){pstrdup(name), (int) strlen(name), i};
	}
	qsort(form->fields, form->count, sizeof(Field), compare_fields);
	for (int i = 0; i < form->count; i++)
		value_form_init(&form->fields[i].value, codec->columns[form->fields[i].column].type);
	return form;
}

char *
document_temporal_fields(const DocumentForm *form)
{
	StringInfoData json;

	initStringInfo(&json);
	for (int i = 0; i < form->count; i++)
	{
		Oid type = form->fields[i].value.type;
		const char *kind = type == DATEOID						  ? "date" :
						   type == INTERVALOID || type == TIMEOID ? "time" :
						   type == TIMESTAMPOID					  ? "datetime" :
						   type == TIMESTAMPTZOID				  ? "timestamp" :
																	NULL;

		if (kind == NULL)
			continue;
		appendStringInfoString(&json, json.len > 0 ? "," : "");
		escape_json(&json, form->fields[i].name);
		appendStringInfo(&json, ":\"%s\"", kind);
	}
	return psprintf("{%s}", json.data);
}

/* Returns the offset of the new bytes. */
static inline int
reserve(StringInfo out, size_t length)
{
	int start = out->len;

	if (unlikely(length + start > JENTRY_OFFLENMASK))
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("row is too large for an event"),
				errdetail("A jsonb value holds at most %d bytes.", JENTRY_OFFLENMASK),
				errhint("Leave the large column out with \"exclude_columns\"."));
	if (unlikely(start + length >= (size_t) out->maxlen))
		enlargeStringInfo(out, (int) length);
	out->len += (int) length;
	return start;
}

static inline void
append(StringInfo out, const void *bytes, size_t length)
{
	int start = reserve(out, length);

	memcpy(out->data + start, bytes, length);
}

static inline void
align(StringInfo out)
{
	append(out, "\0\0\0", INTALIGN(out->len) - out->len);
}

static Container
container_begin(StringInfo out, uint32 flag, int count)
{
	uint32 header = flag | count;
	Container container = {out};

	align(out);
	append(out, &header, sizeof(header));
	container.entries = reserve(out, sizeof(JEntry) * count * (flag == JB_FOBJECT ? 2 : 1));
	container.data = container.child_start = out->len;
	return container;
}

/* Adds the bytes written since the previous child as the container's next child. */
static inline void
container_add(Container *container, JEntry type)
{
	StringInfo out = container->out;
	JEntry entry = container->child_count % JB_OFFSET_STRIDE == 0 ?
					   type | JENTRY_HAS_OFF | (out->len - container->data) :
					   type | (out->len - container->child_start);

	memcpy(out->data + container->entries + sizeof(JEntry) * container->child_count++, &entry,
		   sizeof(entry));
	container->child_start = out->len;
}

static JEntry
write_string(StringInfo out, const char *string)
{
	append(out, string, strlen(string));
	return JENTRY_ISSTRING;
}

static JEntry
write_numeric(StringInfo out, Numeric number)
{
	if (numeric_is_nan(number) || numeric_is_inf(number))
		return write_string(
			out, DatumGetCString(DirectFunctionCall1(numeric_out, NumericGetDatum(number))));
	align(out);
	append(out, number, VARSIZE(number));
	return JENTRY_ISNUMERIC;
}

/* The shortest digits that read back as the same bits. */
static JEntry
write_float(StringInfo out, Oid type, Datum value)
{
	char digits[DOUBLE_SHORTEST_DECIMAL_LEN];

	if (type == FLOAT4OID)
		float_to_shortest_decimal_buf(DatumGetFloat4(value), digits);
	else
		double_to_shortest_decimal_buf(DatumGetFloat8(value), digits);
	return write_numeric(out, DatumGetNumeric(DirectFunctionCall3(
								  numeric_in, CStringGetDatum(digits), 0, Int32GetDatum(-1))));
}

static JEntry
write_bytes(StringInfo out, const bytea *bytes)
{
	size_t length = VARSIZE_ANY_EXHDR(bytes);
	int start;

	write_string(out, "\\x");
	start = reserve(out, 2 * length);
	hex_encode(VARDATA_ANY(bytes), length, out->data + start);
	return JENTRY_ISSTRING;
}

static JEntry
write_interval(StringInfo out, ValueForm *form, Datum value)
{
	int style = IntervalStyle;
	const char *text;

	IntervalStyle = INTSTYLE_POSTGRES;
	text = OutputFunctionCall(&form->output, value);
	IntervalStyle = style;
	return write_string(out, text);
}

static JEntry
write_jsonb(StringInfo out, Jsonb *document)
{
	JsonbValue scalar;

	if (!JsonbExtractScalar(&document->root, &scalar))
	{
		align(out);
		append(out, &document->root, VARSIZE(document) - VARHDRSZ);
		return JENTRY_ISCONTAINER;
	}
	if (scalar.type == jbvNumeric)
		return write_numeric(out, scalar.val.numeric);
	if (scalar.type == jbvBool)
		return scalar.val.boolean ? JENTRY_ISBOOL_TRUE : JENTRY_ISBOOL_FALSE;
	if (scalar.type == jbvNull)
		return JENTRY_ISNULL;
	append(out, scalar.val.string.val, scalar.val.string.len);
	return JENTRY_ISSTRING;
}

static JEntry
write_array(StringInfo out, ValueForm *form, ArrayType *array)
{
	int dimensions = ARR_NDIM(array);
	Container container = container_begin(out, JB_FARRAY, dimensions > 0 ? ARR_DIMS(array)[0] : 0);
	ArrayIterator iterator = array_create_iterator(array, Max(dimensions - 1, 0), NULL);
	Datum element;
	bool isnull;

	while (array_iterate(iterator, &element, &isnull))
		container_add(&container,
					  isnull ? JENTRY_ISNULL :
							   write_value(out, dimensions > 1 ? form : form->element, element));
	return JENTRY_ISCONTAINER;
}

static JEntry
write_value(StringInfo out, ValueForm *form, Datum value)
{
	static const int utc = 0;
	char buffer[MAXDATELEN + 1];

	switch (form->type)
	{
		case BOOLOID:
			return DatumGetBool(value) ? JENTRY_ISBOOL_TRUE : JENTRY_ISBOOL_FALSE;
		case INT2OID:
			return write_numeric(out, int64_to_numeric(DatumGetInt16(value)));
		case INT4OID:
			return write_numeric(out, int64_to_numeric(DatumGetInt32(value)));
		case INT8OID:
			return write_numeric(out, int64_to_numeric(DatumGetInt64(value)));
		case NUMERICOID:
			return write_numeric(out, DatumGetNumeric(value));
		case FLOAT4OID:
		case FLOAT8OID:
			return write_float(out, form->type, value);
		case TEXTOID:
		case VARCHAROID:
		{
			const text *string = DatumGetTextPP(value);

			append(out, VARDATA_ANY(string), VARSIZE_ANY_EXHDR(string));
			return JENTRY_ISSTRING;
		}
		case BYTEAOID:
			return write_bytes(out, DatumGetByteaPP(value));
		case DATEOID:
		case TIMESTAMPOID:
		case TIMESTAMPTZOID:
			return write_string(out, JsonEncodeDateTime(buffer, value, form->type, &utc));
		case INTERVALOID:
			return write_interval(out, form, value);
		case JSONBOID:
			return write_jsonb(out, DatumGetJsonbP(value));
		case JSONOID:
			return write_jsonb(out, DatumGetJsonbP(DirectFunctionCall1(
										jsonb_in, CStringGetDatum(TextDatumGetCString(value)))));
		default:
			if (form->element != NULL)
				return write_array(out, form, DatumGetArrayTypeP(value));
			return write_string(out, OutputFunctionCall(&form->output, value));
	}
}

List *
document_write(const DocumentForm *form, const Row *row, StringInfo out)
{
	Field *fields = unconstify(DocumentForm *, form)->fields;
	int count = form->count;
	List *json_nulls = NIL;
	Container object;

	for (int i = 0; row->absent != NULL && i < form->count; i++)
		count -= row->absent[fields[i].column];
	out->len = VARHDRSZ;
	object = container_begin(out, JB_FOBJECT, count);
	for (int i = 0; i < form->count; i++)
	{
		if (!row_has(row, fields[i].column))
			continue;
		append(out, fields[i].name, fields[i].name_length);
		container_add(&object, JENTRY_ISSTRING);
	}
	for (int i = 0; i < form->count; i++)
	{
		int column = fields[i].column;
		JEntry entry = JENTRY_ISNULL;

		if (!row_has(row, column))
			continue;
		if (!row->nulls[column])
			entry = write_value(out, &fields[i].value, row->values[column]);
		if (unlikely(entry == JENTRY_ISNULL && !row->nulls[column]))
			json_nulls = lappend(json_nulls, unconstify(char *, fields[i].name));
		container_add(&object, entry);
	}
	SET_VARSIZE(out->data, out->len);
	return json_nulls;
}
