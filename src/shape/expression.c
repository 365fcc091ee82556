/*
 * expression.c
 *		Postgres expressions of the user's over the columns of a source row.
 *
 * The copy and the stream see a row at different times and must agree on it.  So an expression may
 * depend on nothing but the row: it cannot be volatile or read the clock, and it is parsed and run
 * with a fixed search_path and the settings of settings.h.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_coerce.h"
#include "parser/parse_collate.h"
#include "parser/parse_expr.h"
#include "parser/parser.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "base/compat.h"
#include "catalog/settings.h"
#include "report/hint.h"
#include "shape/charsets.h"
#include "shape/expression.h"

struct Evaluator
{
	const Mapping *source;
	Oid role;
	bool secret;
	TupleTableSlot *slot;
	ExprContext *context;
};

typedef struct ExpressionText
{
	const char *text;
	const char *purpose;
} ExpressionText;

/* An error's position refers to the expression, and not to the user's query. */
static void
describe_expression(void *arg)
{
	const ExpressionText *expression = arg;
	int position = geterrposition();

	if (position > 0)
	{
		errposition(0);
		internalerrposition(position);
		internalerrquery(expression->text);
	}
	errcontext("%s", expression->purpose);
}

static Node *
parse_raw(const char *text, const char *purpose)
{
	ExpressionText described = {text, purpose};
	ErrorContextCallback context = {error_context_stack, describe_expression, &described};
	SelectStmt *select;
	ResTarget *target;

	error_context_stack = &context;
	select = (SelectStmt *) linitial_node(RawStmt, raw_parser(text, RAW_PARSE_PLPGSQL_EXPR))->stmt;
	target = list_length(select->targetList) == 1 ? linitial(select->targetList) : NULL;
	error_context_stack = context.previous;

	if (target == NULL || target->name != NULL || select->distinctClause || select->fromClause ||
		select->whereClause || select->groupClause || select->havingClause ||
		select->windowClause || select->sortClause || select->limitCount || select->limitOffset ||
		select->lockingClause)
		ereport(ERROR, errcode(ERRCODE_SYNTAX_ERROR),
				errmsg("%s must be a single expression", purpose));
	return target->val;
}

/* NULL for anything but a bare name. */
static char *
referenced_name(const ColumnRef *reference)
{
	return list_length(reference->fields) == 1 && IsA(linitial(reference->fields), String) ?
			   strVal(linitial(reference->fields)) :
			   NULL;
}

static bool
collect_references(Node *node, void *references)
{
	if (node == NULL || IsA(node, SelectStmt))
		return false;
	if (IsA(node, ColumnRef) && referenced_name((ColumnRef *) node) != NULL)
		*(List **) references = lappend(*(List **) references, node);
	return raw_expression_tree_walker(node, collect_references, references);
}

List *
expression_names(const char *text, const char *purpose)
{
	List *references = NIL;
	ListCell *cell;

	collect_references(parse_raw(text, purpose), &references);
	foreach(cell, references)
		lfirst(cell) = referenced_name(lfirst(cell));
	return references;
}

static int
compare_locations(const ListCell *a, const ListCell *b)
{
	return ((ColumnRef *) lfirst(a))->location - ((ColumnRef *) lfirst(b))->location;
}

static const char *
skip_identifier(const char *at)
{
	if (*at != '"')
	{
		while (isalnum((unsigned char) *at) || *at == '_' || *at == '$' || IS_HIGHBIT_SET(*at))
			at++;
		return at;
	}
	while (*at == '"')
		at = strchr(at + 1, '"') + 1;
	return at;
}

char *
expression_respell(const char *text, OptionMap names)
{
	const char *done = text;
	List *references = NIL;
	StringInfoData renamed;
	ListCell *cell;

	collect_references(parse_raw(text, "an expression"), &references);
	list_sort(references, compare_locations);
	initStringInfo(&renamed);
	foreach(cell, references)
	{
		const ColumnRef *reference = lfirst(cell);
		const char *start = text + reference->location;
		const char *name = option_map_find(names, referenced_name(reference));

		if (name == NULL || start < done)
			continue;
		appendStringInfo(&renamed, "%.*s%s", (int) (start - done), done, quote_identifier(name));
		done = skip_identifier(start);
	}
	appendStringInfoString(&renamed, done);
	return renamed.data;
}

Evaluator *
evaluator_create(const Mapping *source, Oid role, bool secret)
{
	const RowCodec *codec = &source->codec;
	TupleDesc descriptor = CreateTemplateTupleDesc(codec->column_count);
	Evaluator *evaluator = palloc(sizeof(Evaluator));

	for (int i = 0; i < codec->column_count; i++)
		TupleDescInitEntry(descriptor, (AttrNumber) (i + 1), NULL, codec->columns[i].type,
						   codec->columns[i].typmod, 0);
	*evaluator =
		(Evaluator){source, role, secret, MakeSingleTupleTableSlot(descriptor, &TTSOpsVirtual),
					CreateStandaloneExprContext()};
	evaluator->context->ecxt_scantuple = ExecStoreVirtualTuple(evaluator->slot);
	return evaluator;
}

static Node *
resolve_operand(ParseState *parse, ParamRef *reference)
{
	return copyObject((Node *) parse->p_ref_hook_state);
}

static Node *
read_in_charset(Node *value, const SchemaColumn *column, const char *charset)
{
	ParseState *parse = make_parsestate(NULL);

	parse->p_paramref_hook = resolve_operand;
	parse->p_ref_hook_state = value;
	value = transformExpr(parse, parse_raw(charsets_read_sql(column, charset, "$1"), "charsets"),
						  EXPR_KIND_GENERATED_COLUMN);
	free_parsestate(parse);
	return value;
}

static Node *
resolve_column(ParseState *parse, ColumnRef *reference)
{
	const Mapping *source = parse->p_ref_hook_state;
	const char *name = referenced_name(reference);
	int column = name ? schema_find_column(source->definition, name) : -1;
	const ValueCodec *codec;
	const char *charset;
	Node *value;

	if (column < 0)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
				errmsg("MySQL table %s has no column \"%s\"", table_label(source->table),
					   NameListToString(reference->fields)),
				errhint_nearest_column(NameListToString(reference->fields), source->definition,
									   "Name a column as MySQL does, without its table."));
	codec = &source->codec.columns[column];
	value = (Node *) makeVar(1, (AttrNumber) (column + 1), codec->type, codec->typmod,
							 get_typcollation(codec->type), 0);
	charset = charsets_of(&source->table->options, codec->column);
	return charset ? read_in_charset(value, codec->column, charset) : value;
}

static bool
function_varies(Oid function, void *context)
{
	return func_volatile(function) == PROVOLATILE_VOLATILE || function == F_NOW ||
		   function == F_TRANSACTION_TIMESTAMP || function == F_STATEMENT_TIMESTAMP ||
		   function == F_AGE_TIMESTAMP || function == F_AGE_TIMESTAMPTZ;
}

/* The parser has replaced a literal such as 'today' by its value. */
static bool
is_clock_literal(const Const *constant, const char *text)
{
	static const char *const words[] = {"now", "today", "tomorrow", "yesterday"};
	const char *start;
	const char *literal;

	if (constant->location < 0 || TypeCategory(constant->consttype) != TYPCATEGORY_DATETIME)
		return false;
	start = text + constant->location;
	start += strcspn(start, "'") + (strchr(start, '\'') != NULL);
	literal = schema_fold_name(pnstrdup(start, strcspn(start, "'")));
	for (size_t i = 0; i < lengthof(words); i++)
		if (strstr(literal, words[i]) != NULL)
			return true;
	return false;
}

static bool
varies(Node *node, void *text)
{
	return node != NULL && (IsA(node, SQLValueFunction) ||
							(IsA(node, Const) && is_clock_literal((Const *) node, text)) ||
							check_functions_in_node(node, function_varies, NULL) ||
							expression_tree_walker(node, varies, text));
}

/* Postgres's other STABLE functions depend on settings that we pin, or on the system catalogs. */
static bool
function_wavers(Oid function, void *context)
{
	return function == F_CURRENT_SETTING_TEXT || function == F_CURRENT_SETTING_TEXT_BOOL ||
		   (function >= FirstNormalObjectId && func_volatile(function) != PROVOLATILE_IMMUTABLE);
}

static bool
wavers(Node *node, void *context)
{
	return node != NULL && (check_functions_in_node(node, function_wavers, NULL) ||
							expression_tree_walker(node, wavers, NULL));
}

static bool
is_users_or_mutable(Oid function, void *context)
{
	return function >= FirstNormalObjectId || func_volatile(function) != PROVOLATILE_IMMUTABLE;
}

/* Postgres's own immutable functions can reach user code only through a user-defined type. */
static bool
may_run_users_code(Node *node, void *context)
{
	return node != NULL && ((!IsA(node, List) && exprType(node) >= FirstNormalObjectId) ||
							check_functions_in_node(node, is_users_or_mutable, NULL) ||
							expression_tree_walker(node, may_run_users_code, NULL));
}

static Node *
analyse(const Evaluator *evaluator, Node *raw, const char *text, Oid type, int32 typmod)
{
	ParseState *parse = make_parsestate(NULL);
	Node *node;
	Node *assigned;

	parse->p_sourcetext = text;
	parse->p_pre_columnref_hook = resolve_column;
	parse->p_ref_hook_state = unconstify(Mapping *, evaluator->source);
	node = transformExpr(parse, raw, EXPR_KIND_GENERATED_COLUMN);
	if (!OidIsValid(type))
	{
		type = exprType(node) == UNKNOWNOID ? TEXTOID : exprType(node);
		typmod = exprTypmod(node);
	}
	assigned = coerce_to_target_type(parse, node, exprType(node), type, typmod, COERCION_ASSIGNMENT,
									 COERCE_IMPLICIT_CAST, -1);
	if (assigned == NULL || get_typtype(type) == TYPTYPE_PSEUDO)
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("the expression is of type %s", format_type_be(exprType(node))),
				assigned ? errhint("Cast it to a type that a column can have.") :
						   errhint("It must be of type %s.", format_type_be(type)));
	if (varies(assigned, unconstify(char *, text)))
		ereport(ERROR, errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
				errmsg("the expression must depend on nothing but the row"),
				errdetail("It calls a volatile function, or reads the clock or the session."),
				errhint("Declare a function of your own IMMUTABLE, if it is."));
	assign_expr_collations(parse, assigned);
	free_parsestate(parse);
	return assigned;
}

/*
 * Takes on the role and the settings under which expressions are parsed and run.  A table from
 * version 1.0 may read dates in another order than month first; see mend_source().
 */
static void
enter_scope(const Evaluator *evaluator, RoleScope *scope)
{
	const char *date_order = evaluator->source->table->options.date_order;

	role_scope_enter_for_row(scope, evaluator->role);
	if (date_order != NULL)
		setting_for_level("DateStyle", date_order);
}

Expression *
expression_compile(Evaluator *evaluator, const char *text, const char *purpose, Oid type,
				   int32 typmod)
{
	Node *node = parse_raw(text, purpose);
	ExpressionText described = {text, purpose};
	ErrorContextCallback context = {error_context_stack, describe_expression, &described};
	Expression *expression = palloc(sizeof(Expression));
	Expr *planned;
	RoleScope scope;

	error_context_stack = &context;
	enter_scope(evaluator, &scope);
	node = analyse(evaluator, node, text, type, typmod);
	planned = expression_planner((Expr *) node);
	*expression = (Expression){purpose,
							   ExecInitExpr(planned, NULL),
							   exprType(node),
							   exprTypmod(node),
							   get_typlen(exprType(node)) == -1,
							   evaluator->secret,
							   may_run_users_code((Node *) planned, NULL),
							   wavers(node, NULL)};
	role_scope_leave(&scope);
	error_context_stack = context.previous;
	return expression;
}

static void
name_purpose(void *purpose)
{
	errcontext("%s", (const char *) purpose);
}

static Datum
evaluate_in_secret(Evaluator *evaluator, const Expression *expression, bool *isnull)
{
	volatile Datum value = 0;

	PG_TRY();
	{
		value = ExecEvalExpr(expression->state, evaluator->context, isnull);
	}
	PG_CATCH();
	{
		int code = geterrcode();

		if (code == ERRCODE_QUERY_CANCELED)
			PG_RE_THROW();
		MemoryContextSwitchTo(TopTransactionContext);
		FlushErrorState();
		ereport(ERROR, errcode(code),
				errmsg("%s failed on a row, with SQLSTATE %s", expression->purpose,
					   unpack_sql_state(code)),
				errhint("The message is withheld, as it may quote a hidden value.  Change the "
						"expression with mysql_cdc.alter_table()."));
	}
	PG_END_TRY();
	return value;
}

Datum
expression_evaluate(Evaluator *evaluator, const Expression *expression, const Row *row,
					bool *isnull)
{
	ErrorContextCallback context = {error_context_stack, name_purpose,
									unconstify(char *, expression->purpose)};
	RoleScope scope;
	Datum value;

	/*
	 * Switching the role and the settings costs more than most expressions do, so skip it where
	 * that is safe.  A function that reads DateStyle is not immutable, and so gets the switch.
	 */
	bool needs_scope = expression->may_run_users_code || !settings_are_pinned_for_worker();

	evaluator->slot->tts_values = row->values;
	evaluator->slot->tts_isnull = row->nulls;
	error_context_stack = &context;
	if (needs_scope)
		enter_scope(evaluator, &scope);
	value = expression->secret ? evaluate_in_secret(evaluator, expression, isnull) :
								 ExecEvalExpr(expression->state, evaluator->context, isnull);
	if (needs_scope)
		role_scope_leave(&scope);
	error_context_stack = context.previous;
	if (*isnull)
		return (Datum) 0;
	return expression->is_varlena ? PointerGetDatum(PG_DETOAST_DATUM(value)) : value;
}
