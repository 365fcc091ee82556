/*
 * translate.c
 *		Reads MySQL's expressions as SHOW CREATE TABLE prints them, and writes them for Postgres.
 *
 * The grammar is only what operand.c can combine.  Whatever else there is remains unread, and so
 * fails the whole.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"

#include "migrate/operand.h"
#include "migrate/translate.h"
#include "schema/expression.h"

/* Generated columns that are built on each other may double in size with each. */
#define MAX_TRANSLATION_SIZE 65536

typedef struct Translation
{
	const PlannedTable *table;
	Parser *parser;
	int generating; /* the number of the column, or -1 */
} Translation;

typedef struct Spelling
{
	const char *pattern;
	const char *symbol;
} Spelling;

static Operand read_expression(Translation *translation);

/* The list ends with a null pattern. */
static const char *
accept_operator(Translation *translation, const Spelling *spellings)
{
	while (spellings->pattern != NULL && !parser_accept(translation->parser, spellings->pattern))
		spellings++;
	return spellings->symbol;
}

static Operand
read_column(Translation *translation)
{
	const PlannedTable *table = translation->table;
	int number = schema_find_column(table->definition, parser_name(translation->parser));
	const char *sql =
		number >= 0 && table->columns[number].exact ? table->columns[number].name : NULL;

	/* In Postgres one generated column cannot use another, which in MySQL must come before it. */
	if (sql != NULL && translation->generating >= 0 && table->definition->columns[number].generated)
		sql = number < translation->generating ? translate_generated(table, number, true) : NULL;
	return sql ? operand_of_column(&table->definition->columns[number], sql) : UNFIT;
}

static Operand
read_case_arms(Translation *translation, const Operand *subject)
{
	Parser *parser = translation->parser;
	Operand condition;
	Operand result = {SORT_NULL, "NULL"};

	check_stack_depth();
	if (!parser_accept(parser, "WHEN"))
	{
		if (parser_accept(parser, "ELSE"))
			result = read_expression(translation);
		parser_expect(parser, "END");
		return result;
	}
	condition = read_expression(translation);
	if (subject != NULL)
		condition = operand_compare(*subject, "=", condition);
	parser_expect(parser, "THEN");
	result = read_expression(translation);
	return operand_choose(condition, result, read_case_arms(translation, subject));
}

static Operand
read_call(Translation *translation)
{
	Parser *parser = translation->parser;
	const char *name = schema_fold_name(parser_name(parser));
	Operand *arguments = NULL;
	int count = 0;

	parser_expect(parser, "(");
	do
	{
		Operand argument = read_expression(translation);

		*APPEND(arguments, count) = argument;
	} while (parser_accept(parser, ","));
	if (strcmp(name, "cast") == 0 && parser_accept(parser, "AS DATE"))
		name = "date";
	parser_expect(parser, ")");
	return operand_call(name, arguments, count);
}

static Operand
read_primary(Translation *translation)
{
	Parser *parser = translation->parser;
	Operand operand;

	check_stack_depth();
	if (parser_accept(parser, "-"))
		return operand_calculate(operand_of_number("0"), "-", read_primary(translation));
	if (parser_accept(parser, "!"))
		return operand_not(read_primary(translation));
	if (parser_accept(parser, "NULL"))
		return (Operand){SORT_NULL, "NULL"};
	if (parser_at(parser, "TRUE|FALSE"))
		return (Operand){SORT_TRUTH, parser_take(parser).text.data};
	if (parser_accept(parser, "("))
	{
		operand = read_expression(translation);
		parser_expect(parser, ")");
		return operand;
	}
	if (parser_accept(parser, "CASE"))
	{
		if (parser_at(parser, "WHEN"))
			return read_case_arms(translation, NULL);
		operand = read_expression(translation);
		return read_case_arms(translation, &operand);
	}

	parser_accept(parser, "_UTF8MB4|_UTF8MB3|_UTF8|_LATIN1|_ASCII");
	switch (parser_peek(parser, 0).kind)
	{
		case TOKEN_NUMBER:
			return operand_of_number(parser_take(parser).text.data);
		case TOKEN_STRING:
			return operand_of_string(parser_take(parser).text);
		case TOKEN_NAME:
			return read_column(translation);
		default:
			return read_call(translation);
	}
}

static Operand
read_calculation(Translation *translation, const Spelling *spellings,
				 Operand (*read_operand)(Translation *))
{
	Operand result = read_operand(translation);
	const char *symbol;

	while ((symbol = accept_operator(translation, spellings)) != NULL)
		result = operand_calculate(result, symbol, read_operand(translation));
	return result;
}

static Operand
read_product(Translation *translation)
{
	static const Spelling spellings[] = {{"*", "*"}, {"%|MOD", "%"}, {"DIV", "div"}, {NULL}};

	return read_calculation(translation, spellings, read_primary);
}

static Operand
read_sum(Translation *translation)
{
	static const Spelling spellings[] = {{"+", "+"}, {"-", "-"}, {NULL}};

	return read_calculation(translation, spellings, read_product);
}

static Operand
read_membership(Translation *translation, Operand subject)
{
	Parser *parser = translation->parser;
	Operand result;

	if (parser_accept(parser, "BETWEEN"))
	{
		result = operand_compare(subject, ">=", read_sum(translation));
		parser_expect(parser, "AND");
		return operand_logic(result, "AND", operand_compare(subject, "<=", read_sum(translation)));
	}
	parser_expect(parser, "IN (");
	result = operand_compare(subject, "=", read_expression(translation));
	while (parser_accept(parser, ","))
		result = operand_logic(result, "OR",
							   operand_compare(subject, "=", read_expression(translation)));
	parser_expect(parser, ")");
	return result;
}

static Operand
read_predicate(Translation *translation)
{
	static const Spelling spellings[] = {{"< = >", "IS NOT DISTINCT FROM"},
										 {"< >|! =", "<>"},
										 {"< =", "<="},
										 {"> =", ">="},
										 {"<", "<"},
										 {">", ">"},
										 {"=", "="},
										 {NULL}};
	Parser *parser = translation->parser;
	Operand subject;
	const char *symbol;

	check_stack_depth();
	if (parser_accept(parser, "NOT"))
		return operand_not(read_predicate(translation));
	subject = read_sum(translation);
	if ((symbol = accept_operator(translation, spellings)) != NULL)
		return operand_compare(subject, symbol, read_sum(translation));
	if (parser_accept(parser, "IS NULL"))
		return operand_is_null(subject);
	if (parser_accept(parser, "IS NOT NULL"))
		return operand_not(operand_is_null(subject));
	if (parser_accept(parser, "NOT"))
		return operand_not(read_membership(translation, subject));
	return parser_at(parser, "BETWEEN|IN") ? read_membership(translation, subject) : subject;
}

static Operand
read_conjunction(Translation *translation)
{
	Operand result = read_predicate(translation);

	while (parser_accept(translation->parser, "AND"))
		result = operand_logic(result, "AND", read_predicate(translation));
	return result;
}

static Operand
read_expression(Translation *translation)
{
	Operand result;

	if (translation->parser->problem != NULL)
		return UNFIT;
	result = read_conjunction(translation);
	while (parser_accept(translation->parser, "OR"))
		result = operand_logic(result, "OR", read_conjunction(translation));
	return strlen(result.sql) <= MAX_TRANSLATION_SIZE ? result : UNFIT;
}

static Operand
read_whole(const PlannedTable *table, const char *text, int generating)
{
	Translation translation = {table, parser_create(text, strlen(text), &canonical_context),
							   generating};
	Operand result = read_expression(&translation);

	return parser_at_end(translation.parser) && !translation.parser->problem ? result : UNFIT;
}

const char *
translate_condition(const PlannedTable *table, const char *text)
{
	Operand condition = operand_as_truth(read_whole(table, text, -1));

	return condition.sort == SORT_UNFIT ? NULL : condition.sql;
}

const char *
translate_generated(const PlannedTable *table, int column, bool as_stored)
{
	const SchemaColumn *source = &table->definition->columns[column];
	const FormData_pg_attribute *attribute = &table->columns[column].attribute;
	const char *text = shown_find(table->shown, PART_COLUMN, source->name)->generated;
	Operand value = text ? operand_assign(read_whole(table, text, column), source) : UNFIT;

	CHECK_FOR_INTERRUPTS();
	if (value.sort == SORT_UNFIT)
		return NULL;

	/*
	 * A cast would cut a text that the column refuses, and raise over a number that MySQL clipped.
	 */
	if (!as_stored || value.sort == SORT_TEXT)
		return value.sql;
	if (value.sort == SORT_EXACT)
		return psprintf("round(%s::numeric, %d)", value.sql, source->scale);
	return psprintf("%s::%s", value.sql,
					format_type_with_typemod(attribute->atttypid, attribute->atttypmod));
}

const char *
translate_index_part(const PlannedTable *table, const char *text)
{
	Operand value = read_whole(table, text, -1);

	return value.sort == SORT_UNFIT || value.sort == SORT_NULL ? NULL : value.sql;
}

const char *
translate_default(const PlannedTable *table, int column, const char *text)
{
	PlannedTable without_columns = {.definition = &(SchemaTable){0}};
	Operand value =
		operand_assign(read_whole(&without_columns, text, -1), &table->definition->columns[column]);

	return value.sort == SORT_UNFIT ? NULL : value.sql;
}
