/*
 * parse_expression.c
 *		Reads an expression into a tree; see syntax.h.
 *
 * MySQL prints parentheses around every operation, but MariaDB only where they are needed.  So the
 * precedence of the operators must be the servers' own.
 */
#include "postgres.h"

#include "schema/syntax.h"

typedef enum Precedence
{
	BINDS_OR,
	BINDS_XOR,
	BINDS_AND,
	BINDS_NOT,
	BINDS_COMPARISON,
	BINDS_PREDICATE,
	BINDS_BIT_OR,
	BINDS_BIT_AND,
	BINDS_SHIFT,
	BINDS_SUM,
	BINDS_PRODUCT,
	BINDS_BIT_XOR
} Precedence;

typedef struct Infix
{
	const char *pattern;
	const char *name;
	Precedence precedence;
} Infix;

/*
 * The first match wins, so an operator must come before any operator that is a prefix of it.  The
 * operator "|" is handled in find_infix(), because "|" separates alternatives in a pattern.
 */
static const Infix infixes[] = {
	{"OR", "or", BINDS_OR},
	{"XOR", "xor", BINDS_XOR},
	{"AND", "and", BINDS_AND},
	{"< <", "<<", BINDS_SHIFT},
	{"> >", ">>", BINDS_SHIFT},
	{"< = >", "<=>", BINDS_COMPARISON},
	{"< >|! =", "<>", BINDS_COMPARISON},
	{"< =", "<=", BINDS_COMPARISON},
	{"> =", ">=", BINDS_COMPARISON},
	{"<", "<", BINDS_COMPARISON},
	{">", ">", BINDS_COMPARISON},
	{"=", "=", BINDS_COMPARISON},
	{"IS", "is", BINDS_COMPARISON},
	{"NOT|BETWEEN|IN|LIKE|REGEXP", "", BINDS_PREDICATE},
	{"&", "&", BINDS_BIT_AND},
	{"+", "+", BINDS_SUM},
	{"-", "-", BINDS_SUM},
	{"*", "*", BINDS_PRODUCT},
	{"/", "/", BINDS_PRODUCT},
	{"%|MOD", "%", BINDS_PRODUCT},
	{"DIV", "div", BINDS_PRODUCT},
	{"^", "^", BINDS_BIT_XOR},
};

static Syntax *read_operation(Parser *parser, Precedence least);

/* `second` may be NULL. */
static Syntax *
make_call(Parser *parser, const char *name, Syntax *first, Syntax *second)
{
	Syntax *call = syntax_add(parser, syntax_make(SYNTAX_CALL, name), first);

	return second ? syntax_add(parser, call, second) : call;
}

static Syntax *
read_word(Parser *parser)
{
	return syntax_make(SYNTAX_WORD, parser_setting(parser));
}

static Syntax *
read_string(Parser *parser)
{
	Token token = parser_peek(parser, 0);
	Bytes text;

	if (token.kind != TOKEN_STRING)
		parser_unexpected(parser);
	else if (strlen(token.text.data) != (size_t) token.text.length ||
			 !bytes_to_utf8(token.text, NULL, &text))
		parser_fail(parser, "a string is not text");
	return syntax_make(SYNTAX_STRING, parser_take(parser).text.data);
}

Syntax *
parse_sort_key(Parser *parser)
{
	Syntax *key = parse_expression_tree(parser);

	parser_accept(parser, "ASC");
	return make_call(parser, parser_accept(parser, "DESC") ? "desc" : "asc", key, NULL);
}

/*
 * A window frame has the same syntax in Postgres, so we keep its words without parsing them.  A
 * frame with an INTERVAL would need translating, and is not accepted.
 */
static Syntax *
read_frame(Parser *parser)
{
	Syntax *frame = syntax_make_clause(parser, "frame", NULL);

	while (parser_at(parser, "ROWS|RANGE|BETWEEN|AND|UNBOUNDED|PRECEDING|FOLLOWING|CURRENT|ROW") ||
		   parser_peek(parser, 0).kind == TOKEN_NUMBER)
		syntax_add(parser, frame, syntax_make(SYNTAX_WORD, parser_take(parser).text.data));
	return frame;
}

Syntax *
parse_window(Parser *parser)
{
	Syntax *window = syntax_make(SYNTAX_WORD, "window");
	bool is_bare = !parser_accept(parser, "(");

	if (is_bare || parser_peek(parser, 0).kind == TOKEN_NAME)
		syntax_add(parser, window, syntax_make_clause(parser, "base", read_word(parser)));
	if (is_bare)
		return window;
	if (parser_accept(parser, "PARTITION BY"))
		syntax_add(parser, window, syntax_read_list(parser, "partition", parse_sort_key));
	if (parser_accept(parser, "ORDER BY"))
		syntax_add(parser, window, syntax_read_list(parser, "order", parse_sort_key));
	if (parser_at(parser, "ROWS|RANGE"))
		syntax_add(parser, window, read_frame(parser));
	parser_expect(parser, ")");
	return window;
}

static void
read_arguments(Parser *parser, Syntax *call)
{
	do
		syntax_add(parser, call, parse_expression_tree(parser));
	while (parser_accept(parser, ","));
}

static void
read_cast(Parser *parser, Syntax *call)
{
	call->text = psprintf("cast as %s", parser_setting(parser));
	if (parser_accept(parser, "("))
	{
		read_arguments(parser, call);
		parser_expect(parser, ")");
	}
	if (parser_accept(parser, "CHARSET"))
		call->text = psprintf("%s charset %s", call->text, parser_setting(parser));
}

/* What is between a function's parentheses. */
static void
read_parameters(Parser *parser, Syntax *call)
{
	if (syntax_is_call(call, "extract"))
	{
		call->text = psprintf("extract %s", parser_setting(parser));
		parser_expect(parser, "FROM");
	}
	else if (syntax_is_call(call, "timestampdiff"))
	{
		call->text = psprintf("timestampdiff %s", parser_setting(parser));
		parser_expect(parser, ",");
	}
	else if (parser_at(parser, "LEADING|TRAILING|BOTH"))
		call->text = psprintf("trim %s", parser_setting(parser));
	else if (parser_accept(parser, "DISTINCT"))
		syntax_add(parser, call, syntax_make_clause(parser, "distinct", NULL));

	read_arguments(parser, call);
	if (parser_accept(parser, "FROM"))
		read_arguments(parser, call);
	if (syntax_is_call(call, "cast") && parser_accept(parser, "AS"))
		read_cast(parser, call);
	if (syntax_is_call(call, "convert") && parser_accept(parser, "USING"))
		call->text = psprintf("cast as char charset %s", parser_setting(parser));
	if (parser_accept(parser, "ORDER BY"))
		syntax_add(parser, call, syntax_read_list(parser, "order", parse_sort_key));
	if (parser_accept(parser, "SEPARATOR"))
		syntax_add(parser, call, syntax_make_clause(parser, "separator", read_string(parser)));
}

static Syntax *
read_call(Parser *parser)
{
	Syntax *call = syntax_make(SYNTAX_CALL, parser_setting(parser));

	parser_expect(parser, "(");
	if (!parser_at(parser, ")"))
		read_parameters(parser, call);
	parser_expect(parser, ")");
	if (parser_accept(parser, "OVER"))
		syntax_add(parser, call, syntax_make_clause(parser, "over", parse_window(parser)));
	return call;
}

static Syntax *
read_column(Parser *parser)
{
	Syntax *column = syntax_make(SYNTAX_COLUMN, parser_name(parser));

	while (column->count < 2 && parser_accept(parser, "."))
	{
		syntax_add(parser, column, syntax_make(SYNTAX_WORD, column->text));
		column->text = parser_name(parser);
	}
	if (parser_at(parser, "("))
		parser_fail(parser, psprintf("it calls the stored function \"%s\"", column->text));
	return column;
}

/* Every CASE gets an ELSE.  The form with a subject is "case of"(subject, when, then, ...). */
static Syntax *
read_case(Parser *parser)
{
	Syntax *call = syntax_make(SYNTAX_CALL, "case");

	if (!parser_at(parser, "WHEN"))
	{
		call->text = "case of";
		syntax_add(parser, call, parse_expression_tree(parser));
	}
	do
	{
		parser_expect(parser, "WHEN");
		syntax_add(parser, call, parse_expression_tree(parser));
		parser_expect(parser, "THEN");
		syntax_add(parser, call, parse_expression_tree(parser));
	} while (parser_at(parser, "WHEN"));
	syntax_add(parser, call,
			   parser_accept(parser, "ELSE") ? parse_expression_tree(parser) :
											   syntax_make(SYNTAX_WORD, "null"));
	parser_expect(parser, "END");
	return call;
}

/* A subquery, or else a "row" of one or more expressions. */
static Syntax *
read_parenthesized(Parser *parser)
{
	Syntax *node = syntax_make(SYNTAX_CALL, "row");

	parser_expect(parser, "(");
	if (parser_at(parser, "SELECT|WITH"))
		node = parse_query(parser);
	else
	{
		read_arguments(parser, node);
		if (node->count == 1 && node->items[0]->kind == SYNTAX_QUERY && !parser_at(parser, ")"))
			node = parse_rest_of_query(parser, node->items[0]);
	}
	parser_expect(parser, ")");
	return node;
}

static Syntax *
read_introduced_string(Parser *parser)
{
	const char *word = parser_setting(parser);
	Syntax *string = read_string(parser);

	if (word[0] != '_')
		return make_call(parser, psprintf("%s literal", word), string, NULL);
	return syntax_add(parser, string,
					  syntax_make_clause(parser, "charset", syntax_make(SYNTAX_WORD, word + 1)));
}

static Syntax *
read_primary(Parser *parser)
{
	TokenKind kind = parser_peek(parser, 0).kind;

	if (parser_at(parser, "("))
	{
		Syntax *node = read_parenthesized(parser);

		return syntax_is_call(node, "row") && node->count == 1 ? node->items[0] : node;
	}
	if (parser_at(parser, "NULL|TRUE|FALSE"))
		return read_word(parser);
	if (parser_accept(parser, "CASE"))
		return read_case(parser);
	if (parser_accept(parser, "EXISTS"))
		return make_call(parser, "exists", read_parenthesized(parser), NULL);
	if (kind == TOKEN_NUMBER)
		return syntax_make(SYNTAX_NUMBER, parser_take(parser).text.data);
	if (kind == TOKEN_STRING)
		return read_string(parser);
	if (kind == TOKEN_WORD && parser_peek(parser, 1).kind == TOKEN_STRING)
		return read_introduced_string(parser);
	if (kind == TOKEN_WORD && token_is(parser_peek(parser, 1), "("))
		return read_call(parser);
	return read_column(parser);
}

static Syntax *
read_operand(Parser *parser)
{
	Syntax *operand;

	if (parser_accept(parser, "-"))
		return make_call(parser, "negate", syntax_descend(parser, read_operand), NULL);
	if (parser_accept(parser, "!"))
		return make_call(parser, "not", syntax_descend(parser, read_operand), NULL);
	operand = read_primary(parser);
	while (parser_accept(parser, "COLLATE"))
		operand = make_call(parser, "collate", operand, read_word(parser));
	return operand;
}

static Syntax *
negate_if(Parser *parser, bool negated, Syntax *condition)
{
	return negated ? make_call(parser, "not", condition, NULL) : condition;
}

static Syntax *
read_in(Parser *parser, Syntax *subject)
{
	Syntax *list = read_parenthesized(parser);
	Syntax *call = make_call(parser, "in", subject, NULL);

	if (list->kind == SYNTAX_QUERY)
		return make_call(parser, "any =", subject, list);
	for (int i = 0; i < list->count; i++)
		syntax_add(parser, call, list->items[i]);
	return call;
}

static Syntax *
read_predicate(Parser *parser, Syntax *subject)
{
	bool negated = parser_accept(parser, "NOT");
	Syntax *call;

	if (parser_accept(parser, "IN"))
		return negate_if(parser, negated, read_in(parser, subject));
	if (!parser_at(parser, "BETWEEN|LIKE|REGEXP"))
		parser_unexpected(parser);
	call = make_call(parser, parser_setting(parser), subject, NULL);
	syntax_add(parser, call, read_operation(parser, BINDS_BIT_OR));
	if (syntax_is_call(call, "between") && !parser_at(parser, "AND"))
		parser_unexpected(parser);
	if (parser_accept(parser, syntax_is_call(call, "between") ? "AND" : "ESCAPE"))
		syntax_add(parser, call, read_operation(parser, BINDS_BIT_OR));
	return negate_if(parser, negated, call);
}

static Syntax *
read_test(Parser *parser, Syntax *subject)
{
	bool negated = parser_accept(parser, "NOT");
	const char *name = parser_accept(parser, "NULL|UNKNOWN") ?
						   "isnull" :
						   psprintf("is %s", parser_setting(parser));

	return negate_if(parser, negated, make_call(parser, name, subject, NULL));
}

static Syntax *
read_right_side(Parser *parser, Syntax *left, const Infix *infix)
{
	Syntax *right;

	if (infix->precedence == BINDS_PREDICATE)
		return read_predicate(parser, left);
	parser_take(parser);
	for (const char *c = infix->pattern; *c != '\0' && *c != '|'; c++)
		if (*c == ' ')
			parser_take(parser);

	if (strcmp(infix->name, "is") == 0)
		return read_test(parser, left);
	if (infix->precedence == BINDS_COMPARISON && parser_at(parser, "ANY (|ALL ("))
	{
		const char *name = psprintf("%s %s", parser_setting(parser), infix->name);

		return make_call(parser, name, left, read_parenthesized(parser));
	}
	if (infix->precedence == BINDS_SUM && parser_accept(parser, "INTERVAL"))
	{
		right = make_call(parser, infix->name[0] == '+' ? "date_add" : "date_sub", left,
						  parse_expression_tree(parser));
		return syntax_add(parser, right, read_word(parser));
	}
	right = read_operation(parser, infix->precedence + 1);

	/*
	 * Collect a chain of the same AND, OR or XOR in one node.  As nested nodes, a long chain would
	 * exceed MAX_SYNTAX_DEPTH.
	 */
	if (infix->precedence <= BINDS_AND && syntax_is_call(left, infix->name))
		return syntax_add(parser, left, right);
	return make_call(parser, infix->name, left, right);
}

static const Infix *
find_infix(Parser *parser)
{
	static const Infix bit_or = {"", "|", BINDS_BIT_OR};

	if (token_is(parser_peek(parser, 0), "|"))
		return &bit_or;
	for (size_t i = 0; i < lengthof(infixes); i++)
		if (parser_at(parser, infixes[i].pattern))
			return &infixes[i];
	return NULL;
}

static Syntax *
read_negated(Parser *parser)
{
	return read_operation(parser, BINDS_NOT);
}

/* Reads an expression, stopping at the first operator whose precedence is below `least`. */
static Syntax *
read_operation(Parser *parser, Precedence least)
{
	Syntax *left = least <= BINDS_NOT && parser_accept(parser, "NOT") ?
					   make_call(parser, "not", syntax_descend(parser, read_negated), NULL) :
					   syntax_descend(parser, read_operand);
	const Infix *infix;

	while ((infix = find_infix(parser)) != NULL && infix->precedence >= least)
		left = read_right_side(parser, left, infix);
	return left;
}

static Syntax *
read_expression(Parser *parser)
{
	return read_operation(parser, BINDS_OR);
}

Syntax *
parse_expression_tree(Parser *parser)
{
	return syntax_descend(parser, read_expression);
}
