/*
 * translate.c
 *		Walks the tree of one of MySQL's expressions, and writes it for Postgres.
 *
 * A table's own expressions need only this file and the operands.  A view's also have columns of
 * several tables, subqueries and aggregates, for which see query.h.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"

#include "migrate/query.h"
#include "migrate/translate.h"
#include "schema/expression.h"

/* Some operands are written out twice, so an expression may double in size at each level. */
#define MAX_TRANSLATION_SIZE 65536
#define MAX_EFFORT ((size_t) 64 * 1024 * 1024)

Operand
translation_refuse(Translation *translation, const char *sql, const char *problem)
{
	if (translation->problem == NULL)
		translation->problem = problem;
	return (Operand){SORT_UNFIT, sql};
}

Operand
translation_refuse_call(Translation *translation, const char *name, const Operand *arguments,
						int count)
{
	static const char *const sorts[] = {
		[SORT_UNFIT] = "",		 [SORT_NULL] = "NULL",		   [SORT_TRUTH] = "truth value",
		[SORT_EXACT] = "number", [SORT_FLOAT] = "float",	   [SORT_TEXT] = "text",
		[SORT_DATE] = "date",	 [SORT_DATETIME] = "datetime", [SORT_TIMESTAMP] = "timestamp",
		[SORT_JSON] = "JSON",	 [SORT_OPAQUE] = "other type"};
	bool is_infix = count > 1 && (!is_word_char(name[0]) || strcmp(name, "and") == 0 ||
								  strcmp(name, "or") == 0 || strcmp(name, "like") == 0);
	List *values = NIL;
	List *types = NIL;

	for (int i = 0; i < count; i++)
	{
		values = lappend(values, unconstify(char *, arguments[i].sql));
		types = lappend(types, unconstify(char *, sorts[arguments[i].sort]));
	}
	return translation_refuse(
		translation,
		is_infix ? psprintf("(%s)", join_texts(values, psprintf(" %s ", name))) :
				   psprintf("%s(%s)", quote_identifier(name), join_texts(values, ", ")),
		psprintf("we have no exact equal of \"%s\" for (%s)", name, join_texts(types, ", ")));
}

static Operand
translate_own_column(const Translation *translation, const char *name)
{
	const PlannedTable *table = translation->table;
	int number = table ? schema_find_column(table->definition, name) : -1;
	const char *sql =
		number >= 0 && table->columns[number].exact ? table->columns[number].name : NULL;

	/*
	 * In Postgres one generated column cannot use another, so we substitute the other column's
	 * expression.  MySQL allows only references to earlier generated columns, so the recursion
	 * ends.
	 */
	if (sql != NULL && translation->generating >= 0 && table->definition->columns[number].generated)
		sql = number < translation->generating ? translate_generated(table, number, true) : NULL;
	return sql ? operand_of_column(&table->definition->columns[number], sql) : UNFIT;
}

/*
 * We read a definition as UTF-8.  A string with the introducer of another character set, such as
 * _latin1'...', may mean other characters by the same bytes.  So it is refused, unless it is plain
 * ASCII in latin1 or ascii.
 */
static Operand
translate_string(Translation *translation, const Syntax *string)
{
	const Syntax *introducer = syntax_clause(string, "charset");
	const char *charset = introducer ? introducer->items[0]->text : "utf8";
	Operand text = operand_of_string(&translation->dialect, string->text);

	if (text.sort != SORT_UNFIT &&
		(strncmp(charset, "utf8", strlen("utf8")) == 0 ||
		 ((strcmp(charset, "latin1") == 0 || strcmp(charset, "ascii") == 0) &&
		  bytes_are_ascii(bytes_of(string->text)))))
		return text;
	return translation_refuse(translation, quote_literal_cstr(string->text),
							  "one of its strings is not in UTF-8");
}

/* A unit or a collation is passed to its function as a string. */
static Operand
translate_word(const char *word)
{
	if (strcmp(word, "null") == 0)
		return NULL_OPERAND;
	if (strcmp(word, "true") == 0 || strcmp(word, "false") == 0)
		return (Operand){SORT_TRUTH, word};
	return (Operand){SORT_TEXT, quote_literal_cstr(word), .literal = word};
}

static Operand
translate_call(Translation *translation, const Syntax *call)
{
	Operand *arguments = palloc((call->count + 1) * sizeof(Operand));
	bool is_fit = call->clause_count == 0;
	Operand result = UNFIT;

	for (int i = 0; i < call->count; i++)
	{
		arguments[i] = translate_tree(translation, call->items[i]);
		is_fit &= arguments[i].sort != SORT_UNFIT;
	}
	if (is_fit)
		result = operand_call(&translation->dialect, call->text, arguments, call->count);
	return result.sort != SORT_UNFIT ?
			   result :
			   translation_refuse_call(translation, call->text, arguments, call->count);
}

static bool
has_subquery(const Syntax *node)
{
	return node->kind == SYNTAX_QUERY ||
		   (node->kind == SYNTAX_CALL && node->count > 0 &&
			(syntax_is_call(node, "exists") || strncmp(node->text, "any ", strlen("any ")) == 0 ||
			 strncmp(node->text, "all ", strlen("all ")) == 0));
}

static Operand
translate_node(Translation *translation, const Syntax *node)
{
	Operand key;

	if (node->kind == SYNTAX_NUMBER)
		return operand_of_number(node->text);
	if (node->kind == SYNTAX_STRING)
		return translate_string(translation, node);
	if (node->kind == SYNTAX_WORD)
		return translate_word(node->text);
	if (translation->level == NULL)
		return node->kind == SYNTAX_COLUMN ? translate_own_column(translation, node->text) :
			   node->kind == SYNTAX_CALL   ? translate_call(translation, node) :
											 UNFIT;
	if (node->kind == SYNTAX_COLUMN)
		return translate_column(translation, node);
	if (grouping_read_key(translation, node, &key))
		return key;
	if (has_subquery(node))
		return translate_subquery(translation, node);
	return is_aggregate(node) ? translate_aggregate(translation, node) :
								translate_call(translation, node);
}

Operand
translate_tree(Translation *translation, const Syntax *node)
{
	int outer_vagueness = translation->vagueness;
	Operand result = UNFIT;
	size_t size;

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	translation->vagueness = 0;
	if (translation->effort <= MAX_EFFORT)
		result = translate_node(translation, node);

	/* Whatever is made from a vague text is vague. */
	result.vagueness |= translation->vagueness;
	translation->vagueness = outer_vagueness | result.vagueness;

	size = strlen(result.sql);
	translation->effort += sizeof(Operand) + size;
	if (size > MAX_TRANSLATION_SIZE || translation->effort > MAX_EFFORT)
		return translation_refuse(translation, "...", "its translation would be too long");
	return result;
}

const char *
translate_truth(Translation *translation, const Syntax *node)
{
	Operand value = translate_tree(translation, node);
	Operand truth = operand_as_truth(value);

	if (truth.sort != SORT_UNFIT)
		return truth.sql;
	return translation_refuse(translation, value.sql, "one of its conditions is not a number").sql;
}

static Operand
translate_text(const PlannedTable *table, const char *text, Purpose purpose, int generating)
{
	Translation translation = {{purpose}, .table = table, .generating = generating};
	const Syntax *tree = syntax_of_expression(text, &translation.problem);

	return tree ? translate_tree(&translation, tree) : UNFIT;
}

const char *
translate_condition(const PlannedTable *table, const char *text)
{
	Operand condition = operand_as_truth(translate_text(table, text, PURPOSE_STORED, -1));

	return condition.sort == SORT_UNFIT ? NULL : condition.sql;
}

const char *
translate_generated(const PlannedTable *table, int column, bool as_stored)
{
	const SchemaColumn *source = &table->definition->columns[column];
	const FormData_pg_attribute *attribute = &table->columns[column].attribute;
	const char *text = shown_find(table->shown, PART_COLUMN, source->name)->generated;
	Operand value =
		text ? operand_assign(translate_text(table, text, PURPOSE_STORED, column), source) : UNFIT;

	if (value.sort == SORT_UNFIT)
		return NULL;

	/*
	 * We avoid a cast to the column's type for texts and exact numbers.  It would silently cut a
	 * text that the column refuses, and would raise an error for a number that MySQL clipped.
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
	Operand value = translate_text(table, text, PURPOSE_INDEX, -1);

	return value.sort == SORT_UNFIT || value.sort == SORT_NULL ? NULL : value.sql;
}

const char *
translate_default(const PlannedTable *table, int column, const char *text)
{
	Operand value = operand_assign(translate_text(NULL, text, PURPOSE_STORED, -1),
								   &table->definition->columns[column]);

	return value.sort == SORT_UNFIT ? NULL : value.sql;
}
