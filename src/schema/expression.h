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
 * Returns the expression's normalised text.  Equal texts mean equal expressions.  The text does not
 * depend on case, quoting, blanks, or the character set introducers (such as _utf8mb4) that the
 * server adds when it prints an expression.
 */
extern char *expression_text(const Parser *parser, Expression expression);

/* Reads an expression in parentheses as its text. */
extern const char *expression_parse_text(Parser *parser);

/*
 * Returns the text with columns renamed. `new_names` has an entry for each column of `table`, which
 * is NULL if the column keeps its name.
 */
extern char *expression_rename(const char *text, const SchemaTable *table, const char **new_names);

/* For each column of `table`, whether the text may name it. */
extern bool *expression_columns(const char *text, const SchemaTable *table);

/* Whether the text names a column of `table` that is set in `columns`. */
extern bool expression_mentions(const char *text, const SchemaTable *table, const bool *columns);

/*
 * Converts normalised text to SQL that MySQL can run.  The names of the table's columns are quoted,
 * because they may be reserved words.
 */
extern char *expression_to_sql(const char *text, const SchemaTable *table);

/*
 * The fixed session settings under which normalised text and stored definitions (see render.c) are
 * parsed.
 */
extern const StatementContext canonical_context;

#endif
