/*
 * render.c
 *		The SQL functions that give dates and times other forms.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/jsonb.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "api/arguments.h"
#include "feed/moment.h"

PG_FUNCTION_INFO_V1(mysql_cdc_format_time);
PG_FUNCTION_INFO_V1(mysql_cdc_parse_time);
PG_FUNCTION_INFO_V1(mysql_cdc_to_epoch);
PG_FUNCTION_INFO_V1(mysql_cdc_from_epoch);
PG_FUNCTION_INFO_V1(mysql_cdc_render_fields);

typedef struct TemporalType
{
	const char *name; /* MySQL's */
	Oid type;
	PGFunction input;
} TemporalType;

static const TemporalType temporal_types[] = {
	{"date", DATEOID, date_in},
	{"time", INTERVALOID, interval_in},
	{"datetime", TIMESTAMPOID, timestamp_in},
	{"timestamp", TIMESTAMPTZOID, timestamptz_in},
};

typedef struct Rendering
{
	Jsonb *temporal_fields; /* these three are objects of strings, or NULL */
	Jsonb *by_field;
	Jsonb *by_type;
	pg_tz *zone;
} Rendering;

static Moment
argument_moment(FunctionCallInfo fcinfo)
{
	return (Moment){getBaseType(get_fn_expr_argtype(fcinfo->flinfo, 0)), PG_GETARG_DATUM(0)};
}

static pg_tz *
argument_zone(FunctionCallInfo fcinfo, int number)
{
	return moment_zone(argument_required(fcinfo, number, "zone"));
}

Datum
mysql_cdc_format_time(PG_FUNCTION_ARGS)
{
	char *text = moment_format(argument_moment(fcinfo), argument_required(fcinfo, 1, "format"),
							   argument_zone(fcinfo, 2));

	if (text == NULL)
		PG_RETURN_NULL();
	return CStringGetTextDatum(text);
}

Datum
mysql_cdc_parse_time(PG_FUNCTION_ARGS)
{
	PG_RETURN_TIMESTAMPTZ(moment_parse(trimmed(argument_text(fcinfo, 0)),
									   argument_required(fcinfo, 1, "format"),
									   argument_zone(fcinfo, 2)));
}

Datum
mysql_cdc_to_epoch(PG_FUNCTION_ARGS)
{
	int64 count;

	if (!moment_to_epoch(argument_moment(fcinfo), moment_unit(argument_text(fcinfo, 1)),
						 argument_zone(fcinfo, 2), &count))
		PG_RETURN_NULL();
	PG_RETURN_INT64(count);
}

Datum
mysql_cdc_from_epoch(PG_FUNCTION_ARGS)
{
	PG_RETURN_TIMESTAMPTZ(
		moment_from_epoch(PG_GETARG_INT64(0), moment_unit(argument_text(fcinfo, 1))));
}

static char *
string_of(const JsonbValue *value)
{
	return pnstrdup(value->val.string.val, value->val.string.len);
}

static const TemporalType *
temporal_type_named(const char *name)
{
	for (size_t i = 0; i < lengthof(temporal_types); i++)
		if (strcmp(temporal_types[i].name, name) == 0)
			return &temporal_types[i];
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("\"%s\" is not a temporal type", name),
			errhint("Use date, time, datetime or timestamp."));
}

static Jsonb *
argument_strings(FunctionCallInfo fcinfo, int number, const char *name, bool keys_are_types)
{
	Jsonb *object;
	JsonbIterator *iterator;
	JsonbIteratorToken token;
	JsonbValue value;

	if (PG_ARGISNULL(number))
		return NULL;
	object = PG_GETARG_JSONB_P(number);
	iterator = JsonbIteratorInit(&object->root);
	while ((token = JsonbIteratorNext(&iterator, &value, true)) != WJB_DONE)
	{
		if (token == WJB_BEGIN_ARRAY ||
			(token == WJB_VALUE && (value.type != jbvString || value.val.string.len == 0)))
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("%s must be a JSON object of strings that are not empty", name));
		if (token == WJB_KEY && keys_are_types)
			temporal_type_named(string_of(&value));
	}
	return object;
}

static const char *
member(Jsonb *object, const char *key)
{
	JsonbValue value;

	if (object == NULL ||
		getKeyJsonValueFromContainer(&object->root, key, (int) strlen(key), &value) == NULL)
		return NULL;
	return string_of(&value);
}

static void
render_field(const Rendering *rendering, const char *field, JsonbValue *value)
{
	const char *type_name = member(rendering->temporal_fields, field);
	const TemporalType *type;
	const char *format;
	Moment moment;
	char *text;

	if (type_name == NULL || value->type != jbvString)
		return;
	type = temporal_type_named(type_name);
	format = member(rendering->by_field, field);
	if (format == NULL)
		format = member(rendering->by_type, type_name);
	if (format == NULL)
		format = "iso";
	moment =
		(Moment){type->type, DirectFunctionCall3(type->input, CStringGetDatum(string_of(value)), 0,
												 Int32GetDatum(-1))};
	text = moment_format(moment, format, rendering->zone);
	if (text == NULL)
		value->type = jbvNull;
	else if (moment_format_unit(format) != 0)
		*value = (JsonbValue){.type = jbvNumeric,
							  .val.numeric = int64_to_numeric(strtoi64(text, NULL, 10))};
	else
		*value = (JsonbValue){.type = jbvString, .val.string = {(int) strlen(text), text}};
}

Datum
mysql_cdc_render_fields(PG_FUNCTION_ARGS)
{
	Rendering rendering = {
		.temporal_fields = argument_strings(fcinfo, 1, "temporal_fields", false),
		.by_field = argument_strings(fcinfo, 2, "fields", false),
		.by_type = argument_strings(fcinfo, 3, "types", true),
		.zone = argument_zone(fcinfo, 4),
	};
	JsonbParseState *state = NULL;
	Jsonb *document;
	JsonbIterator *iterator;
	JsonbValue key;
	JsonbValue value;

	if (PG_ARGISNULL(0))
		PG_RETURN_NULL();
	document = PG_GETARG_JSONB_P(0);
	iterator = JsonbIteratorInit(&document->root);
	if (JsonbIteratorNext(&iterator, &key, true) != WJB_BEGIN_OBJECT)
		PG_RETURN_JSONB_P(document);
	pushJsonbValue(&state, WJB_BEGIN_OBJECT, NULL);
	while (JsonbIteratorNext(&iterator, &key, true) == WJB_KEY)
	{
		JsonbIteratorNext(&iterator, &value, true);
		render_field(&rendering, string_of(&key), &value);
		pushJsonbValue(&state, WJB_KEY, &key);
		pushJsonbValue(&state, WJB_VALUE, &value);
	}
	PG_RETURN_JSONB_P(JsonbValueToJsonb(pushJsonbValue(&state, WJB_END_OBJECT, NULL)));
}
