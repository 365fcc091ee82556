/*
 * columns.c
 *		Single columns of a target: their definitions as SQL, and what keeps them from being
 *dropped.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "relation/relation.h"
#include "target/columns.h"

char *
target_type_sql(const Mapping *mapping, int column)
{
	const ValueCodec *codec = &mapping->codec.columns[column];

	return format_type_with_typemod(codec->type, codec->typmod);
}

char *
target_constant_sql(const Mapping *mapping, int column, Bytes constant)
{
	AlteredValue altered = {0};
	Datum value = value_from_constant(&mapping->codec.columns[column], constant, &altered);

	return quote_literal_cstr(mapping_value_text(mapping, column, value));
}

char *
target_default_sql(const Mapping *mapping, int column)
{
	const SchemaColumn *source = &mapping->definition->columns[column];

	if (source->default_kind != DEFAULT_CONSTANT)
		return NULL;
	return target_constant_sql(mapping, column, source->default_value);
}

/* Postgres would drop the indexes on a column along with it.  Ours are gone by now. */
void
target_check_column_can_go(Oid relation, const char *column)
{
	SqlRows rows = catalog_query(
		"SELECT indexrelid FROM pg_index WHERE indrelid = $1 AND ($2 = ANY (indkey) OR EXISTS ("
		" SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = indexrelid"
		" AND refclassid = classid AND refobjid = $1 AND refobjsubid = $2)) AND $2 > 0 LIMIT 1",
		"oi", relation, (int) get_attnum(relation, column));
	SqlRow row = sql_row(&rows, 0);

	if (rows.count > 0)
		ereport(ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
				errmsg("cannot drop column \"%s\" of target %s because index %s depends on it",
					   column, target_qualified_name(relation),
					   target_qualified_name(sql_next_oid(&row))));
}
