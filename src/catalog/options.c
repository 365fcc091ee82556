/*
 * options.c
 *		The options of a replicated table, which are stored as one JSON object.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/jsonb.h"

#include "catalog/options.h"
#include "catalog/sql.h"

static JsonbValue *
find_option(Jsonb *object, const char *name)
{
	return getKeyJsonValueFromContainer(&object->root, name, (int) strlen(name), NULL);
}

/* The index of an option's value in `choices`; 0 if the option is not set. */
static int
choice_option(Jsonb *object, const char *name, const char *const *choices)
{
	JsonbValue *value = find_option(object, name);
	StringInfoData valid;
	char *word;

	if (value == NULL)
		return 0;
	word = pnstrdup(value->val.string.val, value->val.string.len);
	word = TextDatumGetCString(DirectFunctionCall1(btrim1, CStringGetTextDatum(word)));
	initStringInfo(&valid);
	for (int i = 0; choices[i] != NULL; i++)
	{
		if (pg_strcasecmp(word, choices[i]) == 0)
			return i;
		appendStringInfo(&valid, "%s\"%s\"", i > 0 ? ", " : "", choices[i]);
	}
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("invalid value for %s: \"%s\"", name, word),
			errhint("Valid values are %s.", valid.data));
}

static bool
boolean_option(Jsonb *object, const char *name, bool fallback)
{
	JsonbValue *value = find_option(object, name);

	return value ? value->val.boolean : fallback;
}

static List *
names_option(Jsonb *object, const char *name)
{
	JsonbValue *array = find_option(object, name);
	List *names = NIL;

	for (uint32 i = 0; array != NULL && i < JsonContainerSize(array->val.binary.data); i++)
	{
		JsonbValue *element = getIthJsonbValueFromContainer(array->val.binary.data, i);

		if (element->type != jbvString)
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("%s must be a list of column names", name),
					errhint("Write it as %s => '{a,b}'.", name));
		names = lappend(names, pnstrdup(element->val.string.val, element->val.string.len));
	}
	return names;
}

/* Gives NULL for a blank text too, since users unset an option by passing ''. */
static char *
text_option(Jsonb *object, const char *name)
{
	JsonbValue *value = find_option(object, name);
	char *text = value ? pnstrdup(value->val.string.val, value->val.string.len) : NULL;

	return text != NULL && text[strspn(text, " \t\r\n")] != '\0' ? text : NULL;
}

static OptionMap
map_option(Jsonb *object, const char *name, const char *example)
{
	JsonbValue *option = find_option(object, name);
	OptionMap map = {0};
	JsonbIterator *iterator;
	JsonbValue value;
	JsonbIteratorToken token;
	bool valid;

	if (option == NULL)
		return map;
	valid = option->type == jbvBinary && JsonContainerIsObject(option->val.binary.data);
	iterator = valid ? JsonbIteratorInit(option->val.binary.data) : NULL;
	while (valid && (token = JsonbIteratorNext(&iterator, &value, true)) != WJB_DONE)
	{
		char *text;

		if (token != WJB_KEY && token != WJB_VALUE)
			continue;
		valid = value.type == jbvString && value.val.string.len > 0;
		text = valid ? pnstrdup(value.val.string.val, value.val.string.len) : "";
		if (token == WJB_KEY && names_position(map.names, text) >= 0)
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("%s names \"%s\" twice", name, text));
		if (token == WJB_KEY)
			map.names = lappend(map.names, text);
		else
			map.texts = lappend(map.texts, text);
	}
	if (!valid)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s must be a JSON object of strings that are not empty", name),
				errhint("Write it as %s => '%s'.", name, example));
	return map;
}

TableOptions
options_parse(const char *json)
{
	static const char *const on_drop_choices[] = {"keep", "drop", NULL};
	static const char *const comparisons[] = {"postgres", "mysql", NULL};
	static const char *const names_choices[] = {"lower", "keep", NULL};
	static const char *const modes[] = {"mirror", "soft_delete", "history", "none", NULL};
	Jsonb *object = DatumGetJsonbP(DirectFunctionCall1(jsonb_in, CStringGetDatum(json)));
	TableMode mode = choice_option(object, "mode", modes);
	const char *edition = text_option(object, "edition");
	bool adopt = boolean_option(object, "adopt", false);

	return (TableOptions){
		.json = pstrdup(json),
		.key = names_option(object, "key"),
		.drop_target = choice_option(object, "on_drop", on_drop_choices) == 1,
		.adopt = adopt,
		.follow_ddl = boolean_option(object, "follow_ddl", !adopt),
		.copy = boolean_option(object, "copy", true),
		.start_at = text_option(object, "start_at"),
		.stream = boolean_option(object, "stream", true),
		.compare_as = find_option(object, "compare_as") == NULL ?
						  COMPARE_AS_UNSAID :
						  COMPARE_AS_POSTGRES + choice_option(object, "compare_as", comparisons),
		.exact_columns = names_option(object, "exact_columns"),
		.mode = mode,
		.system_columns = boolean_option(object, "system_columns", false) || mode_keeps_past(mode),
		.feed = boolean_option(object, "feed", mode == MODE_NONE),
		.keep_names = choice_option(object, "names", names_choices) == 1,
		.history_target = text_option(object, "history_target"),
		.columns = names_option(object, "columns"),
		.exclude_columns = names_option(object, "exclude_columns"),
		.exclude_patterns = names_option(object, "exclude_patterns"),
		.own_patterns = names_option(object, "own_patterns"),
		.rename = map_option(object, "rename", "{\"old\": \"new\"}"),
		.types = map_option(object, "types", "{\"flag\": \"boolean\"}"),
		.target_types = map_option(object, "target_types", "{}"),
		.time_zone = text_option(object, "time_zone"),
		.charsets = map_option(object, "charsets", "{\"latin1\": \"utf8mb4\"}"),
		.transforms = map_option(object, "transforms", "{\"name\": \"upper(name)\"}"),
		.reverse_transforms =
			map_option(object, "reverse_transforms", "{\"price\": \"price * 100\"}"),
		.row_filter = text_option(object, "row_filter"),
		.zero_dates = text_option(object, "zero_dates"),
		.date_order = text_option(object, "date_order"),
		.source_column = text_option(object, "source_column"),
		.shard = text_option(object, "shard"),
		.lenient = find_option(object, "lenient") != NULL,
		.absent_columns = names_option(object, "absent_columns"),
		.matched_columns = names_option(object, "matched_columns"),
		.doubt = text_option(object, "doubt"),
		.edition = edition ? pg_strtoint32(edition) : 0,
	};
}

bool
options_mention(const TableOptions *options, const char *option)
{
	Datum object = DirectFunctionCall1(jsonb_in, CStringGetDatum(options->json));

	return find_option(DatumGetJsonbP(object), option) != NULL;
}

static TableOptions
options_from_query(SqlRows rows)
{
	SqlRow row = sql_row(&rows, 0);

	return options_parse(sql_next_text(&row));
}

TableOptions
options_merge(const TableOptions *options, const char *json)
{
	return options_from_query(catalog_query("SELECT ($1::jsonb || $2::jsonb)::text",
											param_text(options->json), param_text(json)));
}

TableOptions
options_without(const TableOptions *options, const char *json)
{
	return options_from_query(
		catalog_query("SELECT ($1::jsonb - ARRAY(SELECT jsonb_object_keys($2::jsonb)))::text",
					  param_text(options->json), param_text(json)));
}

TableOptions
options_beyond(const TableOptions *options, const TableOptions *other)
{
	return options_from_query(
		catalog_query("SELECT coalesce(jsonb_object_agg(key, value), '{}')::text"
					  " FROM jsonb_each($1::jsonb) WHERE value IS DISTINCT FROM $2::jsonb -> key",
					  param_text(options->json), param_text(other->json)));
}

#define REPLACE_OPTION(value)                                                                      \
	"SELECT jsonb_strip_nulls($1::jsonb || jsonb_build_object($2, " value "))::text"

TableOptions
options_with_names(const TableOptions *options, const char *option, List *names)
{
	return options_from_query(catalog_query(REPLACE_OPTION("nullif($3, '{}')"),
											param_text(options->json), param_text(option),
											param_texts(names)));
}

TableOptions
options_with_map(const TableOptions *options, const char *option, OptionMap map)
{
	return options_from_query(catalog_query(REPLACE_OPTION("nullif(jsonb_object($3, $4), '{}')"),
											param_text(options->json), param_text(option),
											param_texts(map.names), param_texts(map.texts)));
}

TableOptions
options_with_text(const TableOptions *options, const char *option, const char *text)
{
	return options_from_query(catalog_query(REPLACE_OPTION("$3"), param_text(options->json),
											param_text(option), param_text(text)));
}

TableOptions
options_with_copy(const TableOptions *options)
{
	return options_from_query(
		catalog_query("SELECT ($1::jsonb - 'copy' - 'start_at')::text", param_text(options->json)));
}

static bool
texts_are_equal(const char *a, const char *b)
{
	return strcmp(a ? a : "", b ? b : "") == 0;
}

static bool
lists_are_equal(List *a, List *b)
{
	for (int i = 0; i < Min(list_length(a), list_length(b)); i++)
		if (!texts_are_equal(list_nth(a, i), list_nth(b, i)))
			return false;
	return list_length(a) == list_length(b);
}

bool
option_maps_are_equal(OptionMap a, OptionMap b)
{
	return lists_are_equal(a.names, b.names) && lists_are_equal(a.texts, b.texts);
}

bool
options_shape_alike(const TableOptions *a, const TableOptions *b)
{
	return a->mode == b->mode && a->system_columns == b->system_columns && a->feed == b->feed &&
		   a->keep_names == b->keep_names && lists_are_equal(a->key, b->key) &&
		   lists_are_equal(a->columns, b->columns) &&
		   lists_are_equal(a->exclude_columns, b->exclude_columns) &&
		   lists_are_equal(a->exclude_patterns, b->exclude_patterns) &&
		   lists_are_equal(a->own_patterns, b->own_patterns) &&
		   option_maps_are_equal(a->rename, b->rename) &&
		   option_maps_are_equal(a->types, b->types) &&
		   option_maps_are_equal(a->target_types, b->target_types) &&
		   texts_are_equal(a->time_zone, b->time_zone) &&
		   option_maps_are_equal(a->charsets, b->charsets) &&
		   option_maps_are_equal(a->transforms, b->transforms) &&
		   texts_are_equal(a->history_target, b->history_target) &&
		   texts_are_equal(a->row_filter, b->row_filter) &&
		   texts_are_equal(a->zero_dates, b->zero_dates) &&
		   texts_are_equal(a->source_column, b->source_column);
}

bool
options_are_plain(const TableOptions *options)
{
	return options_shape_alike(options, &(TableOptions){.key = options->key,
														.keep_names = options->keep_names,
														.time_zone = options->time_zone});
}

int
names_position(List *names, const char *name)
{
	for (int i = 0; i < list_length(names); i++)
		if (schema_names_equal(list_nth(names, i), name))
			return i;
	return -1;
}

const char *
option_map_find(OptionMap map, const char *name)
{
	int position = names_position(map.names, name);

	return position >= 0 ? list_nth(map.texts, position) : NULL;
}

List *
names_union(List *names, List *more)
{
	ListCell *cell;

	names = list_copy(names);
	foreach(cell, more)
	{
		if (names_position(names, lfirst(cell)) < 0)
			names = lappend(names, lfirst(cell));
	}
	return names;
}
