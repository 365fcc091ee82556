/*
 * parse_query.c
 *		Reads a view's definition into a tree; see syntax.h.
 */
#include "postgres.h"

#include "schema/syntax.h"

static Syntax *read_tables(Parser *parser);

static Syntax *
make_named(Parser *parser, const char *name, Syntax *item)
{
	return syntax_add(parser, syntax_make(SYNTAX_NAMED, name), item);
}

static Syntax *
make_pair(Parser *parser, SyntaxKind kind, const char *text, Syntax *left, Syntax *right)
{
	return syntax_add(parser, syntax_add(parser, syntax_make(kind, text), left), right);
}

static Syntax *
read_name(Parser *parser)
{
	return syntax_make(SYNTAX_WORD, parser_name(parser));
}

static void
accept_column_names(Parser *parser, Syntax *node)
{
	if (!parser_accept(parser, "("))
		return;
	syntax_add(parser, node, syntax_read_list(parser, "columns", read_name));
	parser_expect(parser, ")");
}

static void
accept_flag(Parser *parser, Syntax *node, const char *pattern, const char *name)
{
	if (parser_accept(parser, pattern))
		syntax_add(parser, node, syntax_make_clause(parser, name, NULL));
}

static void
accept_clause(Parser *parser, Syntax *node, const char *pattern, const char *name,
			  Syntax *(*read)(Parser *) )
{
	if (parser_accept(parser, pattern))
		syntax_add(parser, node, syntax_make_clause(parser, name, read(parser)));
}

static Syntax *
read_table(Parser *parser)
{
	Syntax *table = syntax_make(SYNTAX_TABLE, parser_name(parser));

	if (parser_accept(parser, "."))
	{
		syntax_add(parser, table, syntax_make(SYNTAX_WORD, table->text));
		table->text = parser_name(parser);
	}
	if (parser_peek(parser, 0).kind == TOKEN_NAME)
		syntax_add(parser, table, syntax_make_clause(parser, "alias", read_name(parser)));
	while (parser_accept(parser, "USE INDEX|FORCE INDEX|IGNORE INDEX"))
	{
		parser_accept(parser, "FOR JOIN|FOR ORDER BY|FOR GROUP BY");
		parser_skip(parser);
	}
	return table;
}

/* A query in parentheses that has no alias comes back as a QUERY, for the caller to continue. */
static Syntax *
read_factor(Parser *parser)
{
	bool is_lateral = parser_accept(parser, "LATERAL");
	Syntax *node;

	if (!parser_accept(parser, "("))
		return read_table(parser);
	node = parser_at(parser, "SELECT|WITH") ? parse_query(parser) : read_tables(parser);
	if (node->kind == SYNTAX_QUERY && !parser_at(parser, ")"))
		node = parse_rest_of_query(parser, node);
	parser_expect(parser, ")");
	if (node->kind != SYNTAX_QUERY || parser_peek(parser, 0).kind != TOKEN_NAME)
		return node;
	node = make_named(parser, parser_name(parser), node);
	accept_column_names(parser, node);
	return is_lateral ? syntax_add(parser, node, syntax_make_clause(parser, "lateral", NULL)) :
						node;
}

/* The servers print a RIGHT JOIN as a LEFT JOIN with its sides swapped, so we never see one. */
static Syntax *
read_joins(Parser *parser)
{
	Syntax *left = syntax_descend(parser, read_factor);

	for (;;)
	{
		bool is_outer = parser_accept(parser, "LEFT JOIN");

		if (!is_outer && !parser_accept(parser, "JOIN|STRAIGHT_JOIN"))
			return left;
		left = make_pair(parser, SYNTAX_JOIN, is_outer ? "LEFT JOIN" : "JOIN", left,
						 syntax_descend(parser, read_factor));
		accept_clause(parser, left, "ON", "on", parse_expression_tree);
	}
}

static Syntax *
read_tables(Parser *parser)
{
	Syntax *left = read_joins(parser);

	while (parser_accept(parser, ","))
		left = make_pair(parser, SYNTAX_JOIN, "JOIN", left, read_joins(parser));
	return left;
}

/* The outputs of a subquery in an expression have no names. */
static Syntax *
read_output(Parser *parser)
{
	Syntax *value = parse_expression_tree(parser);

	return make_named(parser, parser_accept(parser, "AS") ? parser_name(parser) : "", value);
}

static Syntax *
read_named_window(Parser *parser)
{
	const char *name = parser_setting(parser);

	parser_expect(parser, "AS");
	return make_named(parser, name, parse_window(parser));
}

static Syntax *
read_select(Parser *parser)
{
	Syntax *select = syntax_make(SYNTAX_SELECT, "");

	parser_expect(parser, "SELECT");
	parser_accept(parser, "STRAIGHT_JOIN");
	accept_flag(parser, select, "DISTINCT", "distinct");
	while (parser_accept(parser, "SQL_SMALL_RESULT|SQL_BIG_RESULT|SQL_BUFFER_RESULT|SQL_NO_CACHE"))
		;
	do
		syntax_add(parser, select, read_output(parser));
	while (parser_accept(parser, ","));
	if (!parser_accept(parser, "FROM DUAL"))
		accept_clause(parser, select, "FROM", "from", read_tables);
	accept_clause(parser, select, "WHERE", "where", parse_expression_tree);
	if (parser_accept(parser, "GROUP BY"))
		syntax_add(parser, select, syntax_read_list(parser, "group", parse_sort_key));
	accept_flag(parser, select, "WITH ROLLUP", "rollup");
	accept_clause(parser, select, "HAVING", "having", parse_expression_tree);
	if (parser_accept(parser, "WINDOW"))
		syntax_add(parser, select, syntax_read_list(parser, "window", read_named_window));
	return select;
}

static Syntax *
read_term(Parser *parser)
{
	Syntax *query;

	if (!parser_accept(parser, "("))
		return read_select(parser);
	query = parse_query(parser);
	parser_expect(parser, ")");
	return query;
}

static const char *
read_set_operator(Parser *parser)
{
	const char *name = parser_at(parser, "UNION")  ? "UNION" :
					   parser_at(parser, "EXCEPT") ? "EXCEPT" :
													 "INTERSECT";

	parser_take(parser);
	parser_accept(parser, "DISTINCT");
	return parser_accept(parser, "ALL") ? psprintf("%s ALL", name) : name;
}

static Syntax *
read_intersections(Parser *parser, Syntax *left)
{
	while (parser_at(parser, "INTERSECT"))
	{
		const char *name = read_set_operator(parser);

		left = make_pair(parser, SYNTAX_SET, name, left, read_term(parser));
	}
	return left;
}

static Syntax *
read_count(Parser *parser)
{
	if (parser_peek(parser, 0).kind != TOKEN_NUMBER)
		parser_unexpected(parser);
	return syntax_make(SYNTAX_NUMBER, parser_take(parser).text.data);
}

Syntax *
parse_rest_of_query(Parser *parser, Syntax *first)
{
	Syntax *body = read_intersections(parser, first);
	Syntax *query = syntax_make(SYNTAX_QUERY, "");

	while (parser_at(parser, "UNION|EXCEPT"))
	{
		const char *name = read_set_operator(parser);

		body = make_pair(parser, SYNTAX_SET, name, body,
						 read_intersections(parser, read_term(parser)));
	}
	syntax_add(parser, query, body);
	if (parser_accept(parser, "ORDER BY"))
		syntax_add(parser, query, syntax_read_list(parser, "order", parse_sort_key));
	if (parser_accept(parser, "LIMIT"))
		syntax_add(parser, query, syntax_read_list(parser, "limit", read_count));
	return query;
}

static Syntax *
read_common_table(Parser *parser)
{
	Syntax *table = syntax_make(SYNTAX_NAMED, parser_name(parser));

	accept_column_names(parser, table);
	parser_expect(parser, "AS (");
	syntax_add(parser, table, parse_query(parser));
	parser_expect(parser, ")");
	return table;
}

static Syntax *
read_query(Parser *parser)
{
	bool is_recursive = parser_accept(parser, "WITH RECURSIVE");
	Syntax *with = is_recursive || parser_accept(parser, "WITH") ?
					   syntax_read_list(parser, "with", read_common_table) :
					   NULL;
	Syntax *query = parse_rest_of_query(parser, read_term(parser));

	if (is_recursive)
		syntax_add(parser, query, syntax_make_clause(parser, "recursive", NULL));
	return with ? syntax_add(parser, query, with) : query;
}

Syntax *
parse_query(Parser *parser)
{
	return syntax_descend(parser, read_query);
}

Syntax *
parse_view(Parser *parser)
{
	Syntax *head = syntax_make(SYNTAX_WORD, "");
	Syntax *query;

	parser_expect(parser, "CREATE");
	while (parser->problem == NULL && !parser_accept(parser, "SQL SECURITY"))
		parser_take(parser);
	accept_flag(parser, head, "INVOKER", "invoker");
	parser_expect(parser, "DEFINER VIEW|VIEW");
	parser_table_name(parser);
	accept_column_names(parser, head);
	parser_expect(parser, "AS");
	query = parse_query(parser);
	if (parser_at(parser, "WITH LOCAL|WITH CASCADED"))
	{
		accept_clause(parser, head, "WITH", "check", read_name);
		parser_expect(parser, "CHECK OPTION");
	}
	for (int i = 0; i < head->clause_count; i++)
		syntax_add(parser, query, head->clauses[i]);
	return query;
}
