/*
 * conversion.c
 *		The options "types" and "zero_dates".
 *
 * A conversion never changes a value unseen.  Each result that might differ from its original is
 * put to a test from exactness.c, and one that fails stops the table.  The exception is a number
 * that becomes true, since that is what the user has asked for: its original goes to
 * altered_values.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "base/compat.h"
#include "shape/conversion.h"
#include "shape/exactness.h"
#include "shape/rules.h"
#include "types/compatibility.h"
#include "types/equality.h"

#define UUID_BYTES 16

typedef struct Conversion
{
	Evaluator *evaluator;
	const Expression *operand;
	const Expression *is_exact; /* NULL if that needs no test */
	const ValueCodec *json;		/* to parse a text that becomes jsonb, or NULL */
	bool to_truth;				/* of a number, of which only zero is false */
} Conversion;

/*
 * The first half of a conversion for which Postgres has no cast, or not the one that people expect.
 * It loses nothing, and a plain cast does the rest.
 */
static TypedSql
prepare(TypedSql value, Oid to)
{
	const char *sql = value.sql;
	Oid from = value.type;
	bool from_text = from == TEXTOID || from == VARCHAROID;
	bool to_text = to == TEXTOID || to == VARCHAROID;

	if (from == BOOLOID && (to == INT2OID || to == INT8OID))
		return (TypedSql){psprintf("%s::integer", sql), INT4OID, -1};
	if (type_is_float(from) && to == NUMERICOID)
		return (TypedSql){psprintf("%s::text::numeric", sql), NUMERICOID, -1};
	if (from == BYTEAOID && to == UUIDOID)
		return (TypedSql){psprintf("encode(%s, 'hex')", sql), TEXTOID, -1};
	if (from_text && to == BYTEAOID)
		return (TypedSql){psprintf("convert_to(%s, 'UTF8')", sql), BYTEAOID, -1};
	if (from == BYTEAOID && to_text)
		return (TypedSql){psprintf("convert_from(%s, 'UTF8')", sql), TEXTOID, -1};
	if (to_text && (from == DATEOID || from == TIMESTAMPOID || from == TIMESTAMPTZOID))
		return (TypedSql){psprintf("replace(%s::text, '-infinity', '0000-00-00%s')", sql,
								   from == DATEOID ? "" : " 00:00:00"),
						  TEXTOID, -1};
	return value;
}

static bool
converts_to_truth(Oid from, Oid to)
{
	return to == BOOLOID &&
		   (from == INT2OID || from == INT4OID || from == INT8OID || from == NUMERICOID);
}

/* Without a length, as an explicit cast would cut a text short where an assignment fails. */
static char *
cast_sql(TypedSql value, Oid to)
{
	if (converts_to_truth(value.type, to))
		return psprintf("%s <> 0", value.sql);

	/* Postgres would take the end of the day for its start. */
	if (value.type == INTERVALOID && to == TIMEOID)
		return psprintf("CASE WHEN %1$s = '24:00' THEN '24:00'::time ELSE %1$s::time END",
						value.sql);
	return psprintf("%s::%s", value.sql, type_name_sql(to, -1));
}

static const ValueCodec *
json_parser(void)
{
	static const SchemaColumn column = {.name = "", .kind = COLUMN_JSON_TEXT};
	ValueCodec *codec = palloc(sizeof(ValueCodec));

	value_codec_init(codec, &column, InvalidOid, 0);
	return codec;
}

void
conversion_compile(Evaluator *evaluator, Recipe *recipe, const char *text, Oid type, int32 typmod)
{
	const char *purpose = psprintf("the conversion of \"%s\"", recipe->label);
	Conversion *conversion = palloc0(sizeof(Conversion));
	TypedSql before = {psprintf("(%s\n)", text), .typmod = recipe->expression->typmod};
	TypedSql after = {.typmod = typmod};
	const char *cast;
	const char *test;

	before.type = getBaseTypeAndTypmod(recipe->expression->type, &before.typmod);
	after.type = getBaseTypeAndTypmod(type, &after.typmod);
	*conversion = (Conversion){evaluator, recipe->expression,
							   .to_truth = converts_to_truth(before.type, after.type)};
	if (after.type == JSONBOID &&
		(before.type == TEXTOID || before.type == VARCHAROID || before.type == JSONOID))
		conversion->json = json_parser();
	before = prepare(before, after.type);
	cast = cast_sql(before, after.type);
	recipe->expression = expression_compile(evaluator, cast, purpose, type, typmod);

	/* What a transform gives is the user's own truth value, and may have to stay hidden. */
	after.sql = psprintf("(%s)::%s", cast, type_name_sql(after.type, after.typmod));
	if (conversion->to_truth)
		test = recipe->transform == NULL ? psprintf("%s IN (0, 1)", before.sql) : NULL;
	else
		test = exactness_sql(before, after);
	if (test != NULL)
		conversion->is_exact = expression_compile(
			evaluator, psprintf("%s IS NULL OR %s", before.sql, test), purpose, BOOLOID, -1);
	if (conversion->is_exact != NULL || conversion->json != NULL)
		recipe->conversion = conversion;
}

/* Of a key that an object has twice, jsonb keeps only the last value. */
static bool
json_is_exact(const Conversion *conversion, const Row *source)
{
	bool isnull;
	Datum text = expression_evaluate(conversion->evaluator, conversion->operand, source, &isnull);
	AlteredValue altered = {0};

	if (!isnull)
		value_from_constant(conversion->json,
							(Bytes){VARDATA(DatumGetPointer(text)),
									(int) VARSIZE(DatumGetPointer(text)) - VARHDRSZ},
							&altered);
	return altered.reason == NULL;
}

static bool
is_exact(const Conversion *conversion, const Row *source)
{
	bool isnull;
	Datum verdict;

	if (conversion->json != NULL)
		return json_is_exact(conversion, source);
	verdict = expression_evaluate(conversion->evaluator, conversion->is_exact, source, &isnull);
	return !isnull && DatumGetBool(verdict);
}

static char *
operand_text(const Conversion *conversion, const Row *source)
{
	bool isnull;
	Datum value = expression_evaluate(conversion->evaluator, conversion->operand, source, &isnull);
	Oid output;
	bool is_varlena;

	getTypeOutputInfo(conversion->operand->type, &output, &is_varlena);
	return OidOutputFunctionCall(output, value);
}

static int
errdetail_change(const Shape *shape, int column, const Row *source, const Row *row)
{
	const Mapping *mapping = shape->source;
	Row *key = row_create(mapping->key.count);

	if (rules_hide_something(&mapping->table->options) ||
		!row_has_all(source, mapping->key.includes, mapping->codec.column_count))
		return 0;
	mapping_extract_key(mapping, source, key->values, key->nulls);
	return errdetail("In the row with key %s, \"%s\" would become \"%s\".",
					 mapping_key_text(mapping, key->values, key->nulls),
					 operand_text(shape->recipes[column].conversion, source),
					 row->nulls[column] ?
						 "null" :
						 mapping_value_text(shape->target, column, row->values[column]));
}

void
conversion_check(const Shape *shape, int column, const Row *source, Row *row)
{
	const Recipe *recipe = &shape->recipes[column];
	const char *original;

	if (is_exact(recipe->conversion, source))
		return;
	if (!recipe->conversion->to_truth)
		ereport(
			ERROR, errcode(ERRCODE_DATA_EXCEPTION),
			errmsg("type %s would change a value in column \"%s\" of MySQL table %s",
				   format_type_with_typemod(recipe->expression->type, recipe->expression->typmod),
				   recipe->label, table_label(shape->source->table)),
			errdetail_change(shape, column, source, row),
			errhint("With mysql_cdc.alter_table(), choose a type that holds the value, or add a "
					"transform that says how to change it.  Or change it in MySQL, and call "
					"mysql_cdc.resync()."));
	original = operand_text(recipe->conversion, source);
	row_note_altered(row, column,
					 &(AlteredValue){.reason = "number other than 0 and 1",
									 .original = original,
									 .length = strlen(original)});
}

char *
conversion_of_zero_dates_sql(const char *operand, Oid type, const char *instead)
{
	return psprintf("CASE WHEN %s = '-infinity' THEN %s::%s ELSE %s END", operand,
					pg_strcasecmp(instead, "null") == 0 ? "NULL" : quote_literal_cstr(instead),
					type_name_sql(type, -1), operand);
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
