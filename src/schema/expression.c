/*
 * expression.c
 *		Expressions, kept as normalised text and never evaluated.
 *
 * A definition holds expressions for generated columns, defaults, functional indexes and
 * partitioning.  To follow DDL, we only need to compare them, and to find and rename the columns in
 * them.  So this file treats an expression as a list of tokens with balanced parentheses, and knows
 * no operators or functions. (syntax.h parses expressions into trees, for translation to Postgres.)
 *
 * "Normalised text" is that list printed in a fixed way: names in lower case and quoted only if
 * their characters require it, strings in UTF-8, and no blanks next to symbols.  It can be read
 * again without knowing the session that ran the statement.
 */
#include "postgres.h"

#include "base/quote.h"
#include "schema/expression.h"

const StatementContext canonical_context = {
	.flavor = {.version = 80400},
	.explicit_defaults_for_timestamp = true,
	.database = "",
	.client_charset = "utf8mb4",
};

static void
take_token(Parser *parser, Expression *expression)
{
	Token token = parser_take(parser);

	*APPEND(expression->tokens, expression->count) = token;
}

/* Takes the current token.  If it is `open`, takes everything through the matching `close`. */
static void
take_group(Parser *parser, Expression *expression, const char *open, const char *close)
{
	int depth = 0;

	do
	{
		depth += parser_at(parser, open) - parser_at(parser, close);
		if (depth > MAX_NESTING)
			parser_fail(parser, "an expression is nested too deeply");
		take_token(parser, expression);
	} while (depth > 0 && !parser->problem);
}

void
expression_take(Parser *parser, Expression *expression)
{
	if (parser_at(parser, ")"))
		parser_fail(parser, "parentheses are unbalanced");
	take_group(parser, expression, "(", ")");
}

static bool
at_literal(Parser *parser)
{
	TokenKind kind = parser_peek(parser, 0).kind;

	return kind == TOKEN_STRING || kind == TOKEN_HEX_STRING || kind == TOKEN_BINARY_NUMBER;
}

static void
take_operand(Parser *parser, Expression *expression)
{
	while (parser_at(parser, "+|-|@"))
		take_token(parser, expression);
	if (parser_at(parser, "NEXT VALUE FOR|PREVIOUS VALUE FOR"))
		for (int i = 0; i < 3; i++)
			take_token(parser, expression);

	if (parser_at(parser, "CASE"))
		take_group(parser, expression, "CASE", "END");
	else if (!parser_at(parser, "("))
	{
		if (parser_peek(parser, 0).kind == TOKEN_SYMBOL)
			parser_unexpected(parser);
		take_token(parser, expression);
		while (parser_at(parser, "."))
		{
			take_token(parser, expression);
			take_token(parser, expression);
		}
		while (at_literal(parser))
			take_token(parser, expression);
	}
	if (parser_at(parser, "("))
		take_group(parser, expression, "(", ")");
}

static Expression
strip_parentheses(Expression expression)
{
	int enclosing = 0;
	int trailing = 0;
	int depth;

	while (enclosing < expression.count && token_is(expression.tokens[enclosing], "("))
		enclosing++;
	while (trailing < expression.count &&
		   token_is(expression.tokens[expression.count - 1 - trailing], ")"))
		trailing++;

	/* A leading parenthesis that closes before the end, as in "(a) + (b)", must stay. */
	depth = enclosing;
	for (int i = enclosing; i < expression.count - trailing; i++)
	{
		depth += token_is(expression.tokens[i], "(") - token_is(expression.tokens[i], ")");
		enclosing = Min(enclosing, depth);
	}
	enclosing = Max(0, Min(enclosing, trailing));
	return (Expression){expression.count - 2 * enclosing, expression.tokens + enclosing};
}

Expression
expression_parse(Parser *parser)
{
	Expression expression = {0};

	take_operand(parser, &expression);
	return strip_parentheses(expression);
}

static void
append_name(StringInfo out, const char *name)
{
	char *folded = schema_fold_name(name);
	bool plain = *folded && !is_digit(*folded);

	for (const char *c = folded; *c; c++)
		plain &= is_word_char(*c);
	if (plain)
		appendStringInfoString(out, folded);
	else
		append_quoted_name(out, folded);
	pfree(folded);
}

static bool
is_implied_introducer(const Parser *parser, Token token, Token next)
{
	if (token.kind != TOKEN_WORD || token.text.data[0] != '_' || next.kind != TOKEN_STRING)
		return false;
	if (token_is(token, "_UTF8MB4") || token_is(token, "_UTF8MB3") || token_is(token, "_UTF8") ||
		token_is(token, "_LATIN1"))
		return bytes_are_ascii(next.text) ||
			   charset_find(schema_fold_name(token.text.data + 1)) == parser->lexer.charset;
	return false;
}

char *
expression_text(const Parser *parser, Expression expression)
{
	StringInfoData out;
	bool after_symbol = true;

	initStringInfo(&out);
	for (int i = 0; i < expression.count; i++)
	{
		Token token = expression.tokens[i];
		Bytes text;

		if (i + 1 < expression.count &&
			is_implied_introducer(parser, token, expression.tokens[i + 1]))
			continue;
		if (!after_symbol && token.kind != TOKEN_SYMBOL)
			appendStringInfoChar(&out, ' ');
		after_symbol = token.kind == TOKEN_SYMBOL;

		if (token_is_name(token))
			append_name(&out, token.text.data);
		else if (token.kind == TOKEN_NUMBER || token.kind == TOKEN_SYMBOL)
			appendStringInfoString(&out, token.text.data);
		else if (token.kind == TOKEN_STRING &&
				 bytes_to_utf8(token.text, parser->lexer.charset, &text))
			append_quoted_string(&out, text.data, text.length);
		else
			append_hex_string(&out, token.text.data, token.text.length);
	}
	return out.data;
}

const char *
expression_parse_text(Parser *parser)
{
	const char *text;

	if (!parser_at(parser, "("))
		parser_unexpected(parser);
	if (!parser->stored)
		return expression_text(parser, expression_parse(parser));

	parser_expect(parser, "(");
	text = parser_text(parser).data;
	parser_expect(parser, ")");
	return text;
}

/* Takes the next token.  Returns the number of the column that it names, or -1. */
static int
take_column(Parser *parser, Expression *expression, const SchemaTable *table)
{
	Token token = parser_peek(parser, 0);

	take_token(parser, expression);
	if (!token_is_name(token) || parser_at(parser, "("))
		return -1;
	return schema_find_column(table, token.text.data);
}

char *
expression_rename(const char *text, const SchemaTable *table, const char **new_names)
{
	Parser *parser = parser_create(text, strlen(text), &canonical_context);
	Expression expression = {0};
	bool renamed = false;

	while (!parser_at_end(parser))
	{
		int column = take_column(parser, &expression, table);

		if (column >= 0 && new_names[column])
		{
			expression.tokens[expression.count - 1].text = bytes_of(new_names[column]);
			renamed = true;
		}
	}
	return renamed ? expression_text(parser, expression) : pstrdup(text);
}

bool *
expression_columns(const char *text, const SchemaTable *table)
{
	Parser *parser = parser_create(text, strlen(text), &canonical_context);
	Expression expression = {0};
	bool *named = palloc0(table->column_count);

	while (!parser_at_end(parser))
	{
		int column = take_column(parser, &expression, table);

		if (column >= 0)
			named[column] = true;
	}
	if (parser->problem != NULL)
		memset(named, true, table->column_count);
	return named;
}

bool
expression_mentions(const char *text, const SchemaTable *table, const bool *columns)
{
	bool *named = expression_columns(text, table);

	for (int i = 0; i < table->column_count; i++)
		if (named[i] && columns[i])
			return true;
	return false;
}

/*
 * Normalised text does not tell a column from a keyword of the same name.  The keywords listed here
 * are left unquoted: they need no quotes as a column's name, and must have none as a type or a
 * unit.
 */
char *
expression_to_sql(const char *text, const SchemaTable *table)
{
	Parser *parser = parser_create(text, strlen(text), &canonical_context);
	Expression expression = {0};
	StringInfoData out;

	initStringInfo(&out);
	while (!parser_at_end(parser))
	{
		bool may_be_keyword = parser_at(
			parser,
			"DATE|TIME|DATETIME|TIMESTAMP|YEAR|QUARTER|MONTH|WEEK|DAY|HOUR|MINUTE|SECOND|MICROSECOND|SIGNED|CHARSET|END");
		int column = take_column(parser, &expression, table);
		Expression token = {1, &expression.tokens[expression.count - 1]};

		if (expression.count > 1 && token.tokens[-1].kind != TOKEN_SYMBOL &&
			token.tokens[0].kind != TOKEN_SYMBOL)
			appendStringInfoChar(&out, ' ');
		if (column >= 0 && !may_be_keyword)
			append_quoted_name(&out, table->columns[column].name);
		else
			appendStringInfoString(&out, expression_text(parser, token));
	}
	return out.data;
}
