/*
 * expression.h
 *		Expressions, kept as normalised text and never evaluated.
 */
#ifndef SCHEMA_EXPRESSION_H
#define SCHEMA_EXPRESSION_H

#include "schema/parser.h"

typedef struct Expression
{
	int count;
	Token *tokens;
} Expression;

/* Reads "(...)", or MariaDB's bare operand such as "uuid()", and drops enclosing parentheses. */
extern Expression expression_parse(Parser *parser);

/* Adds one token to an expression, or all that is between a pair of parentheses. */
extern void expression_take(Parser *parser, Expression *expression);

/*
 * Equal texts mean equal expressions.  Case, quoting, blanks and the introducers that the server
 * adds when it prints an expression make no difference.
 */
extern char *expression_text(const Parser *parser, Expression expression);

/* Reads an expression in parentheses as its text. */
extern const char *expression_parse_text(Parser *parser);

/* The text with each column of `table` called what `new_names` says, where that is not NULL. */
extern char *expression_rename(const char *text, const SchemaTable *table, const char **new_names);

/* For each column of `table`, whether the text may name it. */
extern bool *expression_columns(const char *text, const SchemaTable *table);

/* Whether the text names a column of `table` that is set in `columns`. */
extern bool expression_mentions(const char *text, const SchemaTable *table, const bool *columns);

/* The text as a server can read it: with the columns of `table` quoted, which may be reserved. */
extern char *expression_to_sql(const char *text, const SchemaTable *table);

/* The session in which normalised text and the stored form are read. */
extern const StatementContext canonical_context;

#endif
