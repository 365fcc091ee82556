/*
 * syntax.c
 *		Building and comparing the trees of expressions and queries.
 */
#include "postgres.h"

#include "schema/expression.h"
#include "schema/syntax.h"

#define TOO_DEEP "it is nested too deeply"

Syntax *
syntax_make(SyntaxKind kind, const char *text)
{
	Syntax *node = palloc(sizeof(Syntax));

	*node = (Syntax){kind, text};
	return node;
}

Syntax *
syntax_add(Parser *parser, Syntax *node, Syntax *part)
{
	if (part->kind == SYNTAX_CLAUSE)
		*APPEND(node->clauses, node->clause_count) = part;
	else
		*APPEND(node->items, node->count) = part;
	node->height = Max(node->height, part->height + 1);
	if (node->height > MAX_SYNTAX_DEPTH)
		parser_fail(parser, TOO_DEEP);
	return node;
}

Syntax *
syntax_make_clause(Parser *parser, const char *name, Syntax *item)
{
	Syntax *clause = syntax_make(SYNTAX_CLAUSE, name);

	return item ? syntax_add(parser, clause, item) : clause;
}

Syntax *
syntax_read_list(Parser *parser, const char *name, Syntax *(*read)(Parser *) )
{
	Syntax *clause = syntax_make(SYNTAX_CLAUSE, name);

	do
		syntax_add(parser, clause, read(parser));
	while (parser_accept(parser, ","));
	return clause;
}

Syntax *
syntax_descend(Parser *parser, Syntax *(*read)(Parser *) )
{
	Syntax *node;

	if (parser->depth >= MAX_SYNTAX_DEPTH)
		parser_fail(parser, TOO_DEEP);
	if (parser->problem != NULL)
		return syntax_make(SYNTAX_WORD, "");
	parser->depth++;
	node = read(parser);
	parser->depth--;
	return node;
}

static const Syntax *
read_whole(const char *text, Syntax *(*read)(Parser *), const char **problem)
{
	Parser *parser = parser_create(text, strlen(text), &canonical_context);
	const Syntax *tree = read(parser);

	if (!parser_at_end(parser))
		parser_unexpected(parser);
	*problem = parser->problem;
	return parser->problem ? NULL : tree;
}

const Syntax *
syntax_of_expression(const char *text, const char **problem)
{
	return read_whole(text, parse_expression_tree, problem);
}

const Syntax *
syntax_of_view(const char *text, const char **problem)
{
	return read_whole(text, parse_view, problem);
}

const Syntax *
syntax_clause(const Syntax *node, const char *name)
{
	for (int i = 0; i < node->clause_count; i++)
		if (strcmp(node->clauses[i]->text, name) == 0)
			return node->clauses[i];
	return NULL;
}

bool
syntax_equal(const Syntax *a, const Syntax *b)
{
	if (a->kind != b->kind || strcmp(a->text, b->text) != 0 || a->count != b->count ||
		a->clause_count != b->clause_count)
		return false;
	for (int i = 0; i < a->count; i++)
		if (!syntax_equal(a->items[i], b->items[i]))
			return false;
	for (int i = 0; i < a->clause_count; i++)
		if (!syntax_equal(a->clauses[i], b->clauses[i]))
			return false;
	return true;
}

bool
syntax_is_call(const Syntax *node, const char *name)
{
	return node->kind == SYNTAX_CALL && strcmp(node->text, name) == 0;
}
