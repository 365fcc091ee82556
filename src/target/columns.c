/*
 * columns.c
 *		The definitions of single columns of a target, as SQL.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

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

const char *
target_null_default_sql(Oid type)
{
	HeapTuple tuple = SearchSysCacheCopy1(TYPEOID, ObjectIdGetDatum(type));

	/* A domain that refuses NULL cannot do without its default. */
	if (tuple == NULL || ((Form_pg_type) GETSTRUCT(tuple))->typnotnull)
		return NULL;
	return get_typdefault(type) != NULL ? "NULL" : NULL;
}
