/*
 * description.c
 *		What the fields of an event were in MySQL, as the column changes.description has it.
 *
 * An event may be read long after its table has changed or gone, so it carries all that is needed
 * to put it into another form.  Every row that a consumer reads has a copy, which is why it is
 * terse:
 *
 *		{"fields": [["total", "Total", "decimal(8,2)", "required"], ["size", "size", "enum", "",
 *		 "S", "M"]], "key": [0], "defaults": {"total": 0.00}}
 *
 * A field has its name in the event, its name and type in MySQL, some flags, and then any labels.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"
#include "utils/json.h"
#include "utils/lsyscache.h"

#include "base/compat.h"
#include "feed/description.h"
#include "feed/document.h"

#define FLAG_NOT_NULL "required"
#define FLAG_DEFAULTS_TO_NOW "now"

enum
{
	ITEM_FIELD,
	ITEM_COLUMN,
	ITEM_TYPE,
	ITEM_FLAGS,
	ITEM_FIRST_LABEL
};

/* Returns the MySQL type that is closest to a computed field's type, or text if none is close. */
static const char *
nearest_type(const ValueCodec *codec)
{
	static const struct
	{
		Oid type;
		const char *name;
	} types[] = {
		{BOOLOID, "bit(1)"},
		{INT2OID, "smallint"},
		{INT4OID, "int"},
		{INT8OID, "bigint"},
		{FLOAT4OID, "float"},
		{FLOAT8OID, "double"},
		{BYTEAOID, "blob"},
		{DATEOID, "date"},
		{TIMEOID, "time(6)"},
		{INTERVALOID, "time(6)"},
		{TIMESTAMPOID, "datetime(6)"},
		{TIMESTAMPTZOID, "timestamp(6)"},
		{JSONBOID, "json"},
		{JSONOID, "json"},
	};
	int32 typmod = codec->typmod;
	Oid type = getBaseTypeAndTypmod(codec->type, &typmod);

	if (type == NUMERICOID && typmod >= 0)
		return psprintf("decimal%s", DatumGetCString(DirectFunctionCall1(numerictypmodout,
																		 Int32GetDatum(typmod))));
	for (size_t i = 0; i < lengthof(types); i++)
		if (types[i].type == type)
			return types[i].name;
	return "text";
}

static void
append_item(StringInfo out, const char *text)
{
	appendStringInfoChar(out, ',');
	escape_json(out, text);
}

static void
append_type(StringInfo out, const SchemaColumn *column)
{
	append_item(out, column->kind == COLUMN_ENUM ? "enum" :
					 column->kind == COLUMN_SET	 ? "set" :
												   schema_column_type(column));
	appendStringInfo(out, ",\"%s%s\"", column->not_null ? FLAG_NOT_NULL : "",
					 column->default_kind == DEFAULT_NOW ? " " FLAG_DEFAULTS_TO_NOW : "");

	/* The labels of a binary ENUM or SET need not be text. */
	for (int i = 0; i < column->label_count; i++)
		if (pg_verify_mbstr(PG_UTF8, column->labels[i].data, column->labels[i].length, true))
			append_item(out, column->labels[i].data);
}

static void
append_defaults(StringInfo out, const RowCodec *codec, List *names, const Row *defaults)
{
	StringInfoData document;

	initStringInfo(&document);
	document_write(document_form(codec, names, NULL), defaults, &document);
	JsonbToCString(out, &((Jsonb *) document.data)->root, document.len);
}

char *
description_write(const RowCodec *codec, List *names, const FieldSource *field_sources,
				  const RowKey *key)
{
	Row *defaults = row_create_empty(codec->column_count);
	List *described = NIL;
	StringInfoData out;

	initStringInfo(&out);
	appendStringInfoString(&out, "{\"fields\":[");
	for (int i = 0; i < codec->column_count; i++)
	{
		const ValueCodec *own = &codec->columns[i];
		FieldSource field_source;

		if (list_nth(names, i) == NULL)
			continue;
		field_source = field_sources ? field_sources[i] : (FieldSource){own->column->name, own};
		appendStringInfoString(&out, described != NIL ? ",[" : "[");
		described = lappend_int(described, i);
		escape_json(&out, list_nth(names, i));
		append_item(&out, field_source.name);
		if (field_source.codec != NULL)
			append_type(&out, field_source.codec->column);
		else
			appendStringInfo(&out, ",\"%s\",\"\"", nearest_type(own));
		appendStringInfoChar(&out, ']');

		if (field_source.codec == NULL ||
			field_source.codec->column->default_kind != DEFAULT_CONSTANT)
			continue;
		defaults->values[i] = value_from_constant(
			field_source.codec, field_source.codec->column->default_value, &(AlteredValue){0});
		defaults->nulls[i] = defaults->absent[i] = false;
	}

	appendStringInfoString(&out, "],\"key\":[");
	for (int i = 0; !key->keyless && i < key->count; i++)
	{
		ListCell *cell;

		foreach(cell, described)
			if (lfirst_int(cell) == key->columns[i])
				appendStringInfo(&out, "%s%d", out.data[out.len - 1] == '[' ? "" : ",",
								 foreach_current_index(cell));
	}
	appendStringInfoString(&out, "],\"defaults\":");
	append_defaults(&out, codec, names, defaults);
	appendStringInfoChar(&out, '}');
	return out.data;
}

char *
jsonb_value_text(const JsonbValue *value)
{
	Jsonb *whole;

	if (value->type == jbvString)
		return pnstrdup(value->val.string.val, value->val.string.len);
	if (value->type == jbvNumeric)
		return DatumGetCString(
			DirectFunctionCall1(numeric_out, NumericGetDatum(value->val.numeric)));
	whole = JsonbValueToJsonb(unconstify(JsonbValue *, value));
	return JsonbToCString(NULL, &whole->root, VARSIZE(whole));
}

JsonbValue *
jsonb_member(JsonbContainer *object, const char *name)
{
	if (object == NULL || !JsonContainerIsObject(object))
		return NULL;
	return getKeyJsonValueFromContainer(object, name, (int) strlen(name), NULL);
}

List *
jsonb_elements(const JsonbValue *array)
{
	List *elements = NIL;

	if (array == NULL || array->type != jbvBinary || !JsonContainerIsArray(array->val.binary.data))
		return NIL;
	for (uint32 i = 0; i < JsonContainerSize(array->val.binary.data); i++)
		elements = lappend(elements, getIthJsonbValueFromContainer(array->val.binary.data, i));
	return elements;
}

static void
require_well_formed(bool condition)
{
	if (!condition)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("the description of an event is not one that mysql_cdc has written"));
}

static DescribedField *
read_field(List *items, JsonbContainer *defaults)
{
	DescribedField *field = palloc0(sizeof(DescribedField));
	const char *flags;
	char *type;
	char *rest;

	require_well_formed(list_length(items) >= ITEM_FIRST_LABEL);
	field->field = jsonb_value_text(list_nth(items, ITEM_FIELD));
	field->column = jsonb_value_text(list_nth(items, ITEM_COLUMN));
	field->default_value = jsonb_member(defaults, field->field);

	type = jsonb_value_text(list_nth(items, ITEM_TYPE));
	rest = type + strcspn(type, "( ");
	field->type = pnstrdup(type, rest - type);
	field->is_unsigned = strstr(rest, "unsigned") != NULL;
	if (*rest == '(')
		field->length = (int) strtol(rest + 1, &rest, 10);
	if (*rest == ',')
		field->scale = (int) strtol(rest + 1, NULL, 10);

	flags = jsonb_value_text(list_nth(items, ITEM_FLAGS));
	field->not_null = strstr(flags, FLAG_NOT_NULL) != NULL;
	field->defaults_to_now = strstr(flags, FLAG_DEFAULTS_TO_NOW) != NULL;
	for (int i = ITEM_FIRST_LABEL; i < list_length(items); i++)
		field->labels = lappend(field->labels, jsonb_value_text(list_nth(items, i)));
	return field;
}

Description
description_read(Jsonb *description)
{
	const JsonbValue *defaults = jsonb_member(&description->root, "defaults");
	Description result = {0};
	ListCell *cell;

	require_well_formed(defaults != NULL && defaults->type == jbvBinary);
	foreach(cell, jsonb_elements(jsonb_member(&description->root, "fields")))
		result.fields = lappend(
			result.fields, read_field(jsonb_elements(lfirst(cell)), defaults->val.binary.data));
	foreach(cell, jsonb_elements(jsonb_member(&description->root, "key")))
	{
		int place = pg_strtoint32(jsonb_value_text(lfirst(cell)));

		require_well_formed(result.fields != NIL && place >= 0 &&
							place < list_length(result.fields));
		result.key = lappend(result.key, list_nth(result.fields, place));
	}
	return result;
}
