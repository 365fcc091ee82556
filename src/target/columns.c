/*
 * columns.c
 *		The definitions of single columns of a target, as SQL.
 */
#include "postgres.h"

#include "utils/builtins.h"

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
