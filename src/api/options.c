/*
 * options.c
 *		Named arguments that are options of a table.
 */
#include "postgres.h"

#include "utils/varlena.h"
#include "access/transam.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "parser/parse_type.h"
#include "utils/syscache.h"

#include "api/options.h"
#include "api/poll.h"
#include "catalog/poll.h"
#include "catalog/sql.h"
#include "types/equality.h"
#include "shape/casts.h"
#include "shape/charsets.h"
#include "catalog/column_pattern.h"
#include "shape/expression.h"
#include "shape/shape.h"

/*
 * Adds schemas to the names of types.  The caller's search_path finds them now, but the workers
 * have no search_path.
 */
static char *
qualify_types(char *json)
{
	TableOptions options = options_parse(json);
	ListCell *cell;

	foreach(cell, options.types.texts)
	{
		Oid type;
		int32 typmod;

		parseTypeString(lfirst(cell), &type, &typmod, 0);
		if (type >= FirstNormalObjectId)
			lfirst(cell) = type_name_sql(type, typmod);
	}
	if (options.types.names == NIL)
		return json;
	return pstrdup(options_with_map(&options, "types", options.types).json);
}

char *
options_from_arguments(FunctionCallInfo fcinfo, int first)
{
	HeapTuple function = SearchSysCache1(PROCOID, ObjectIdGetDatum(fcinfo->flinfo->fn_oid));
	int count = PG_NARGS() - first;
	Datum *values = palloc(count * sizeof(Datum));
	char *nulls = palloc(count);
	StringInfoData pairs;
	TableOptions given;
	RoleScope scope;
	SqlRows rows;
	SqlRow row;
	Oid *types;
	char **names;
	char *modes;

	get_func_arg_info(function, &types, &names, &modes);
	ReleaseSysCache(function);
	initStringInfo(&pairs);
	for (int i = 0; i < count; i++)
	{
		values[i] = PG_GETARG_DATUM(first + i);
		nulls[i] = PG_ARGISNULL(first + i) ? 'n' : ' ';
		appendStringInfo(&pairs, "%s'%s', $%d", i > 0 ? ", " : "", names[first + i], i + 1);
	}

	role_scope_enter(&scope, GetUserId());
	rows =
		sql_run_prepared(psprintf("SELECT coalesce(jsonb_object_agg(key, value), '{}')::text"
								  " FROM jsonb_each(jsonb_build_object(%s)) WHERE value <> 'null'",
								  pairs.data),
						 count, types + first, values, nulls, NULL);
	role_scope_leave(&scope);
	row = sql_row(&rows, 0);
	given = options_parse(qualify_types(sql_next_text(&row)));
	return pstrdup(column_patterns_separate(&given).json);
}

void
options_check_conversions(const TableOptions *options)
{
	ListCell *cell;

	if (options->time_zone != NULL)
		cast_check_time_zone(options->time_zone);
	charsets_check(options);
	foreach(cell, options->reverse_transforms.texts)
		expression_names(lfirst(cell), "a reverse transform");
}

List *
parse_postgres_name(const char *text, const char *argument, int most_parts)
{
	List *parts;

	if (!SplitIdentifierString(pstrdup(text), '.', &parts) || parts == NIL ||
		list_length(parts) > most_parts)
		ereport(ERROR, errcode(ERRCODE_INVALID_NAME),
				errmsg("invalid name for %s: \"%s\"", argument, text),
				errhint("Write it as in SQL, with double quotes around a part that needs them."));
	return parts;
}

void
options_check(const SourceRecord *source, const TableOptions *options)
{
	const char *problem = NULL;

	if (options->mode == MODE_NONE && !options->feed)
		problem = "mode \"none\" without a feed would replicate nothing";
	else if (!options->copy && !options->stream)
		problem = "copy and stream cannot both be false";
	else if (options->copy && options->start_at != NULL)
		problem = "start_at needs copy => false";
	else if (options->source_column != NULL && options->drop_target)
		problem = "a shard cannot drop the target that it shares";
	else if (options->source_column != NULL && options->adopt)
		problem = "shards cannot be adopted by name; give add_table() a target";
	else if (options->history_target != NULL && options->mode != MODE_MIRROR)
		problem = "history_target needs mode \"mirror\"";
	else if (options->compare_as == COMPARE_AS_MYSQL &&
			 (options->mode != MODE_MIRROR || options->source_column != NULL))
		problem =
			"compare_as => 'mysql' needs mode \"mirror\", and a target that shards do not share";
	if (options->history_target != NULL)
		parse_postgres_name(options->history_target, "history_target", 2);
	if (problem != NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("%s", problem));
	options_check_conversions(options);
	if (options->mode == MODE_NONE)
		poll_require_log(source, "mode \"none\"");
	if (!options->copy)
		poll_require_log(source, "copy => false");
}

TableOptions
options_for_new_table(const SourceRecord *source, FunctionCallInfo fcinfo, int first)
{
	TableOptions options = options_parse(options_from_arguments(fcinfo, first));

	options_check(source, &options);
	return options;
}

void
options_check_filter(const TableRecord *table, const SchemaTable *definition)
{
	const Shape *shape;

	if (table->options.row_filter == NULL || !table->options.stream ||
		source_is_polled(table->source_id))
		return;
	shape = shape_create(table, definition, 0);
	if (shape->rejection == REJECTION_IS_UNSURE)
		shape_refuse_unsure_filter(shape);
}
