/*
 * syntax.h
 *		Expressions and queries as trees, read from the text that the servers print for them.
 *
 * The servers print what they have parsed, so the grammar here is much smaller than theirs: there
 * is no "*", USING or NATURAL, and every name is quoted.
 *
 * All nodes have one form, so that one function can compare them.  A node has operands in a fixed
 * order, its items, and optional parts that are found by name, its clauses:
 *
 *	Kind	Text				Items						Clauses
 *	NUMBER	the digits
 *	STRING	the value										charset
 *	WORD	"null", a unit
 *	COLUMN	its name			WORDs: [[database] table]
 *	CALL	function, operator	the arguments				distinct, order, separator, over
 *	QUERY						a SELECT, SET or QUERY		with, recursive, order, limit
 *	SET		"UNION ALL"			two of those
 *	SELECT						NAMEDs: the outputs			distinct, from, where, group, rollup,
 *															having, window
 *	JOIN	"LEFT JOIN"			two of TABLE, NAMED, JOIN	on
 *	TABLE	its name			WORD: [database]			alias
 *	NAMED	the name given		what is so named			columns, lateral
 *
 * Special forms are CALLs too: "between"(a, b, c), "cast as decimal"(a, 8, 2), "case"(when, then,
 * ..., else), "date_add"(a, 1, day), "any ="(a, query).  Their negations are wrapped in "not".
 * A window has the clauses base, partition, order and frame.  A sort key is a CALL of "asc" or
 * "desc".
 */
#ifndef SCHEMA_SYNTAX_H
#define SCHEMA_SYNTAX_H

#include "schema/parser.h"

/* Limits the height of a tree, and so the recursion depth of any code that parses or walks it. */
#define MAX_SYNTAX_DEPTH 400

typedef enum SyntaxKind
{
	SYNTAX_NUMBER,
	SYNTAX_STRING,
	SYNTAX_WORD,
	SYNTAX_COLUMN,
	SYNTAX_CALL,
	SYNTAX_QUERY,
	SYNTAX_SET,
	SYNTAX_SELECT,
	SYNTAX_JOIN,
	SYNTAX_TABLE,
	SYNTAX_NAMED,
	SYNTAX_CLAUSE
} SyntaxKind;

typedef struct Syntax
{
	SyntaxKind kind;
	const char *text;
	int count;
	struct Syntax **items;
	int clause_count;
	struct Syntax **clauses;
	int height;
} Syntax;

/* These read a whole text.  They give NULL, and set *problem, if it is not understood. */
extern const Syntax *syntax_of_expression(const char *text, const char **problem);

/*
 * Parses the output of SHOW CREATE VIEW.  The result is the view's QUERY node, which may have the
 * additional clauses "invoker", "columns" and "check".
 */
extern const Syntax *syntax_of_view(const char *text, const char **problem);

/* NULL if the node has no such clause. */
extern const Syntax *syntax_clause(const Syntax *node, const char *name);
extern bool syntax_equal(const Syntax *a, const Syntax *b);
extern bool syntax_is_call(const Syntax *node, const char *name);

/* The rest is for the files that parse.  They return a node even when they fail. */

extern Syntax *syntax_make(SyntaxKind kind, const char *text);

/*
 * Adds `part` to the node's clauses if it is a SYNTAX_CLAUSE, and otherwise to its items.  `part`
 * must be complete, because the node's height is computed from it now.  Returns `node`.
 */
extern Syntax *syntax_add(Parser *parser, Syntax *node, Syntax *part);

/* Makes a clause that holds `item`, or an empty clause if `item` is NULL. */
extern Syntax *syntax_make_clause(Parser *parser, const char *name, Syntax *item);

/* A clause with the items that `read` finds between commas. */
extern Syntax *syntax_read_list(Parser *parser, const char *name, Syntax *(*read)(Parser *) );

/* Calls `read`, unless the calls are nested too deeply. */
extern Syntax *syntax_descend(Parser *parser, Syntax *(*read)(Parser *) );

extern Syntax *parse_expression_tree(Parser *parser);
extern Syntax *parse_window(Parser *parser);
extern Syntax *parse_sort_key(Parser *parser);
extern Syntax *parse_query(Parser *parser);
extern Syntax *parse_view(Parser *parser);

/*
 * Continues a query whose first term, `first`, has already been read.  This is separate from
 * parse_query() because only the text after a parenthesized query, such as UNION, shows that it
 * starts a longer query.
 */
extern Syntax *parse_rest_of_query(Parser *parser, Syntax *first);

#endif
