/*
 * conversion.c
 *		The SQL behind the options "types" and "zero_dates".
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "target/conversion.h"
#include "types/compatibility.h"

#define UUID_BYTES 16

char *
conversion_sql(const char *operand, Oid from, Oid to)
{
	Oid base = getBaseType(to);
	const char *type = format_type_with_typemod(base, -1);
	bool from_text = from == TEXTOID || from == VARCHAROID;
	bool to_text = base == TEXTOID || base == VARCHAROID;
	bool from_integer = from == INT2OID || from == INT4OID || from == INT8OID || from == NUMERICOID;

	if (base == BOOLOID && from_integer)
		return psprintf("%s <> 0", operand);
	if (from == BOOLOID && (base == INT2OID || base == INT8OID))
		return psprintf("%s::integer", operand);
	if (base == UUIDOID && from == BYTEAOID)
		return psprintf("encode(%s, 'hex')::uuid", operand);
	if (base == BYTEAOID && from_text)
		return psprintf("convert_to(%s, 'UTF8')", operand);
	if (to_text && from == BYTEAOID)
		return psprintf("convert_from(%s, 'UTF8')", operand);
	if (to_text && (from == DATEOID || from == TIMESTAMPOID || from == TIMESTAMPTZOID))
		return psprintf("replace(%s::text, '-infinity', '0000-00-00%s')", operand,
						from == DATEOID ? "" : " 00:00:00");
	return psprintf("%s::%s", operand, type);
}

char *
conversion_of_zero_dates_sql(const char *operand, Oid type, const char *instead)
{
	return psprintf("CASE WHEN %s = '-infinity' THEN %s::%s ELSE %s END", operand,
					pg_strcasecmp(instead, "null") == 0 ? "NULL" : quote_literal_cstr(instead),
					format_type_be(type), operand);
}

bool
column_is_date(const SchemaColumn *column)
{
	return column->kind == COLUMN_DATE || column->kind == COLUMN_DATETIME ||
		   column->kind == COLUMN_TIMESTAMP;
}

bool
conversion_takes_original(const ValueCodec *from, Oid type)
{
	if (column_is_date(from->column))
		return type == TEXTOID;
	return type == BYTEAOID && (from->type == TEXTOID || from->type == VARCHAROID);
}

bool
conversion_is_faithful(const ValueCodec *from, Oid type, int32 typmod)
{
	const SchemaColumn *column = from->column;

	return conversion_takes_original(from, type) ||
		   type_holds(type, typmod, from->type, from->typmod) ||
		   (type == UUIDOID && column->kind == COLUMN_BINARY && column->length == UUID_BYTES);
}
