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

/* The number of the word that an option has among `choices`, whose first is the default. */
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

TableOptions
options_parse(const char *json)
{
	static const char *const on_drop_choices[] = {"keep", "drop", NULL};
	Jsonb *object = DatumGetJsonbP(DirectFunctionCall1(jsonb_in, CStringGetDatum(json)));

	return (TableOptions){
		.json = pstrdup(json),
		.key = names_option(object, "key"),
		.drop_target = choice_option(object, "on_drop", on_drop_choices) == 1,
		.follow_ddl = boolean_option(object, "follow_ddl", true),
	};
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
	return options_from_query(
		catalog_query("SELECT ($1::jsonb || $2::jsonb)::text", "tt", options->json, json));
}

TableOptions
options_with_key(const TableOptions *options, List *key)
{
	return options_from_query(catalog_query(
		"SELECT ($1::jsonb || jsonb_build_object('key', $2))::text", "tT", options->json, key));
}
