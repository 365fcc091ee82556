/*
 * options.c
 *		Named arguments that are options of a table.
 */
#include "postgres.h"

#include "funcapi.h"
#include "miscadmin.h"
#include "utils/syscache.h"

#include "api/options.h"
#include "catalog/sql.h"

char *
options_from_arguments(FunctionCallInfo fcinfo, int first)
{
	HeapTuple function = SearchSysCache1(PROCOID, ObjectIdGetDatum(fcinfo->flinfo->fn_oid));
	int count = PG_NARGS() - first;
	Datum *values = palloc(count * sizeof(Datum));
	char *nulls = palloc(count);
	StringInfoData pairs;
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
	rows = sql_run_prepared(
		psprintf("SELECT jsonb_strip_nulls(jsonb_build_object(%s))::text", pairs.data), count,
		types + first, values, nulls, NULL);
	role_scope_leave(&scope);
	row = sql_row(&rows, 0);
	return sql_next_text(&row);
}
