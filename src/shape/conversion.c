/*
 * conversion.c
 *		Columns that have another type in the target, or whose zero dates are replaced.
 *
 * The type comes from the option "types", or from the user's own target; see target/adoption.c.
 * casts.c says how to convert a value and how to convert it back.
 *
 * A conversion never changes a value silently.  Each result that might differ from its original is
 * tested, and a failed test stops the table.  The exception is a change that the chosen type
 * implies, such as from 2 to true.  In that case the original is stored in altered_values.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "base/compat.h"
#include "shape/casts.h"
#include "shape/charsets.h"
#include "shape/conversion.h"
#include "shape/rules.h"
#include "types/equality.h"

#define MISFIT_HINT                                                                                \
	"Change the value in MySQL and call mysql_cdc.resync(), or say what is to become of it with "  \
	"a transform in mysql_cdc.alter_table()."

typedef struct Conversion
{
	CastContext context;
	const Expression *operand;

	/* The tests, each NULL if it is not needed. */
	const Expression *fits;
	const ValueCodec *json; /* to parse a text that becomes jsonb */
	const Expression *is_unaltered;
	const char *alteration;
} Conversion;

static CastContext
context_of(const Shape *shape, const Recipe *recipe, bool type_is_targets)
{
	const Mapping *source = shape->source;

	return (CastContext){recipe->transform ? NULL :
											 &source->definition->columns[recipe->source_column],
						 source->table->options.time_zone, .texts_are_utc = !type_is_targets};
}

static const ValueCodec *
json_parser(void)
{
	static const SchemaColumn column = {.name = "", .kind = COLUMN_JSON_TEXT};
	ValueCodec *codec = palloc(sizeof(ValueCodec));

	value_codec_init(codec, &column, InvalidOid, 0);
	return codec;
}

/* If an object has a key twice, jsonb keeps only the last value. */
static bool
json_is_exact(Evaluator *evaluator, const Conversion *conversion, const Row *source)
{
	bool isnull;
	Datum text = expression_evaluate(evaluator, conversion->operand, source, &isnull);
	AlteredValue altered = {0};

	if (!isnull)
		value_from_constant(conversion->json,
							(Bytes){VARDATA(DatumGetPointer(text)),
									(int) VARSIZE(DatumGetPointer(text)) - VARHDRSZ},
							&altered);
	return altered.reason == NULL;
}

static const Expression *
compile_test(const Shape *shape, const Recipe *recipe, const char *operand, const char *test)
{
	Expression *expression;

	if (test == NULL)
		return NULL;
	expression =
		expression_compile(shape->evaluator, psprintf("(%s\n) IS NULL OR %s", operand, test),
						   recipe->expression->purpose, BOOLOID, -1);
	expression->secret = recipe->expression->secret;
	return expression;
}

/* Whether a type can hold the original of a column's altered value. */
static bool
takes_original(const ValueCodec *from, Oid type)
{
	if (column_is_date(from->column))
		return type == TEXTOID;
	return type == BYTEAOID && (from->type == TEXTOID || from->type == VARCHAROID);
}

static void
name_conversion(void *recipe)
{
	errcontext("the conversion of \"%s\"", ((const Recipe *) recipe)->label);
}

void
conversion_compile(const Shape *shape, Recipe *recipe, const char *text, Oid type, int32 typmod)
{
	const TableOptions *options = &shape->source->table->options;
	const Expression *operand = recipe->expression;
	Conversion *conversion = palloc0(sizeof(Conversion));
	Oid from = getBaseType(operand->type);
	ErrorContextCallback context = {error_context_stack, name_conversion, recipe};
	Cast cast;

	conversion->operand = operand;
	conversion->context =
		context_of(shape, recipe, option_map_find(options->target_types, recipe->label) != NULL);
	error_context_stack = &context;
	cast = cast_forward(&conversion->context, (TypedSql){text, operand->type, operand->typmod},
						type, typmod);
	error_context_stack = context.previous;
	recipe->conversion = conversion;
	recipe->expression =
		expression_compile(shape->evaluator, cast.sql,
						   psprintf("the conversion of \"%s\"", recipe->label), type, typmod);
	recipe->expression->secret = operand->secret;
	conversion->fits = compile_test(shape, recipe, text, cast.fits);
	if (getBaseType(type) == JSONBOID &&
		(from == TEXTOID || from == VARCHAROID || from == JSONOID || from == BYTEAOID))
		conversion->json = json_parser();

	/*
	 * Do not store the result of a transform as an original: it is the user's own value, and may
	 * have to stay hidden.
	 */
	if (recipe->transform != NULL)
		return;
	conversion->is_unaltered = compile_test(shape, recipe, text, cast.is_unaltered);
	conversion->alteration = cast.alteration;
	recipe->takes_original =
		recipe->faithful &&
		takes_original(&shape->source->codec.columns[recipe->source_column], type);
	recipe->faithful &= cast.faithful;
}

void
conversion_check_target_type(const Shape *shape, int column, Oid type, int32 typmod)
{
	const Recipe *recipe = &shape->recipes[column];
	const ValueCodec *codec = &shape->target->codec.columns[column];
	const Expression *operand = recipe->conversion ? recipe->conversion->operand : NULL;
	CastContext context = context_of(shape, recipe, true);

	cast_forward(&context,
				 operand ? (TypedSql){"", operand->type, operand->typmod} :
						   (TypedSql){"", codec->type, codec->typmod},
				 type, typmod);
}

static char *
operand_text(const Shape *shape, const Conversion *conversion, const Row *source)
{
	bool isnull;
	Datum value = expression_evaluate(shape->evaluator, conversion->operand, source, &isnull);
	Oid output;
	bool is_varlena;

	getTypeOutputInfo(conversion->operand->type, &output, &is_varlena);
	return OidOutputFunctionCall(output, value);
}

static const char *
row_label(const Mapping *mapping, const Row *source)
{
	Row *key = row_create(mapping->key.count);

	for (int i = 0; i < mapping->key.count; i++)
		if (!row_has(source, mapping->key.columns[i]) ||
			rules_hide_column(&mapping->table->options,
							  mapping->definition->columns[mapping->key.columns[i]].name))
			return "one row";
	mapping_extract_key(mapping, source, key->values, key->nulls);
	return psprintf("the row with key %s", mapping_key_text(mapping, key->values, key->nulls));
}

static const char *
type_label(const Recipe *recipe)
{
	return format_type_with_typemod(recipe->expression->type, recipe->expression->typmod);
}

/* Postgres's own message names neither the row nor the column, and may quote the value. */
static __attribute__((noreturn)) void
report_misfit(const Shape *shape, const Recipe *recipe, const Row *source, ErrorData *cause)
{
	const char *row = row_label(shape->source, source);

	/* The transform itself may be at fault rather than the type, so its message stays. */
	if (recipe->transform != NULL)
	{
		cause->detail = psprintf("In %s, for column \"%s\" of type %s.%s%s", row, recipe->label,
								 type_label(recipe), cause->detail ? "  " : "",
								 cause->detail ? cause->detail : "");
		ReThrowError(cause);
	}
	ereport(ERROR, errcode(cause->sqlerrcode),
			errmsg("a value in column \"%s\" of MySQL table %s does not fit type %s", recipe->label,
				   table_label(shape->source->table), type_label(recipe)),
			errdetail("In %s: %s.", row, cause->message), errhint(MISFIT_HINT));
}

/* Evaluates a recipe's expression or one of its tests, and names the row if a value is at fault. */
static Datum
evaluate(const Shape *shape, const Recipe *recipe, const Expression *expression, const Row *source,
		 bool *isnull)
{
	MemoryContext caller = CurrentMemoryContext;
	volatile Datum value = 0;

	PG_TRY();
	{
		value = expression_evaluate(shape->evaluator, expression, source, isnull);
	}
	PG_CATCH();
	{
		int category = ERRCODE_TO_CATEGORY(geterrcode());
		ErrorData *cause;

		if (category != ERRCODE_DATA_EXCEPTION &&
			category != ERRCODE_INTEGRITY_CONSTRAINT_VIOLATION)
			PG_RE_THROW();
		MemoryContextSwitchTo(caller);
		cause = CopyErrorData();
		FlushErrorState();
		report_misfit(shape, recipe, source, cause);
	}
	PG_END_TRY();
	return value;
}

static bool
passes(const Shape *shape, const Recipe *recipe, const Expression *test, const Row *source)
{
	bool isnull = false;

	return test == NULL ||
		   (DatumGetBool(evaluate(shape, recipe, test, source, &isnull)) && !isnull);
}

static void
check_result(const Shape *shape, int column, const Row *source, Row *row)
{
	const Recipe *recipe = &shape->recipes[column];
	const Conversion *conversion = recipe->conversion;
	const char *original;

	if (!passes(shape, recipe, conversion->fits, source) ||
		(conversion->json != NULL && !json_is_exact(shape->evaluator, conversion, source)))
		ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION),
				errmsg("type %s would change a value in column \"%s\" of MySQL table %s",
					   type_label(recipe), recipe->label, table_label(shape->source->table)),
				recipe->expression->secret ?
					errdetail("That is in %s.", row_label(shape->source, source)) :
					errdetail("In %s, \"%s\" would become \"%s\".",
							  row_label(shape->source, source),
							  operand_text(shape, conversion, source),
							  row->nulls[column] ?
								  "null" :
								  mapping_value_text(shape->target, column, row->values[column])),
				errhint(MISFIT_HINT));
	if (passes(shape, recipe, conversion->is_unaltered, source))
		return;
	original = operand_text(shape, conversion, source);
	row_note_altered(row, column,
					 &(AlteredValue){.reason = conversion->alteration,
									 .original = original,
									 .length = strlen(original)});
}

/* Any other date that is not on the calendar has its original noted already. */
static void
note_zero_date(const Shape *shape, int column, const Row *source, Row *row)
{
	int source_column = shape->recipes[column].source_column;
	const ValueCodec *codec = &shape->source->codec.columns[source_column];
	const char *original = codec->type == DATEOID ? "0000-00-00" : "0000-00-00 00:00:00";
	ListCell *cell;

	if (source->nulls[source_column] || !value_may_be_altered(codec, source->values[source_column]))
		return;
	foreach(cell, source->altered)
	{
		if (((const AlteredColumn *) lfirst(cell))->column == source_column)
			return;
	}
	row_note_altered(row, column, &(AlteredValue){"zero date", original, strlen(original)});
}

void
conversion_fill(const Shape *shape, int column, const Row *source, Row *row)
{
	const Recipe *recipe = &shape->recipes[column];

	row->values[column] = evaluate(shape, recipe, recipe->expression, source, &row->nulls[column]);
	if (recipe->conversion != NULL)
		check_result(shape, column, source, row);
	if (recipe->loses_zero_dates)
		note_zero_date(shape, column, source, row);
}

const char *
conversion_inverse_sql(const char *operand, const SchemaColumn *column, Oid type,
					   const TableOptions *options)
{
	CastContext context = {column, options->time_zone ? options->time_zone : "UTC"};
	const char *charset = charsets_of(options, column);
	const char *undone;
	ValueCodec mapped;

	/* The text of a TIMESTAMP ends in UTC's offset, which MySQL's own spelling lacks. */
	if (column->kind == COLUMN_TIMESTAMP && type == TEXTOID)
		return psprintf("regexp_replace(%s COLLATE \"C\", '[+]00$', '')", operand);
	value_codec_init(&mapped, column, InvalidOid, 0);
	if (takes_original(&mapped, type) || column->kind == COLUMN_GEOMETRY)
		return NULL;
	if (charset != NULL && mapped.type == BYTEAOID)
		mapped.type = TEXTOID;
	undone = cast_backward(&context, (TypedSql){operand, type, -1}, mapped.type);
	if (charset == NULL)
		return undone;
	return charsets_write_sql(
		column, charset,
		psprintf("(%s)::%s", undone ? undone : operand, type_name_sql(mapped.type, -1)));
}

char *
conversion_of_zero_dates_sql(const char *operand, Oid type, const char *instead)
{
	return psprintf("CASE WHEN %s = '-infinity' THEN %s::%s ELSE %s END", operand,
					pg_strcasecmp(instead, "null") == 0 ? "NULL" : quote_literal_cstr(instead),
					type_name_sql(type, -1), operand);
}
