/*
 * parse_literal.c
 *		Defaults and labels: tells literals from expressions.
 */
#include "postgres.h"

#include "schema/changes.h"

static LiteralKind
bytes_kind(Token token)
{
	switch (token.kind)
	{
		case TOKEN_STRING:
			return LITERAL_STRING;
		case TOKEN_HEX_STRING:
			return LITERAL_HEX_STRING;
		case TOKEN_BINARY_NUMBER:
			return LITERAL_BINARY_NUMBER;
		default:
			return LITERAL_EXPRESSION;
	}
}

static bool
read_number(const Token *tokens, int count, Literal *literal)
{
	const Token *last = &tokens[count - 1];
	bool negative = false;

	if (count == 1 && (token_is(*last, "TRUE") || token_is(*last, "FALSE")))
	{
		literal->kind = LITERAL_DECIMAL;
		literal->value = bytes_of(token_is(*last, "TRUE") ? "1" : "0");
		return true;
	}
	/* MySQL prints -1 in an expression as -(1). */
	if (count == 4 && token_is(tokens[1], "(") && token_is(*last, ")"))
		last--;
	if (last->kind != TOKEN_NUMBER)
		return false;
	for (; tokens < last; tokens++)
	{
		if (token_is(*tokens, "-"))
			negative = !negative;
		else if (!token_is(*tokens, "+") && !token_is(*tokens, "("))
			return false;
	}
	literal->kind = strpbrk(last->text.data, "eE") ? LITERAL_FLOAT : LITERAL_DECIMAL;
	literal->value = bytes_of(psprintf("%s%s", negative ? "-" : "", last->text.data));
	return true;
}

/*
 * Returns true if the name is a synonym of NOW().  Newer versions of MariaDB have fewer synonyms:
 * LOCALTIME became a time of day, and later LOCALTIMESTAMP became a separate function, which does
 * not adopt the precision of its column.
 */
static bool
names_now(const StatementContext *context, Token name, bool called)
{
	if (token_is(name, "LOCALTIME"))
		return !flavor_has(context->flavor, TRAIT_LOCALTIME_IS_TIME);
	if (token_is(name, "LOCALTIMESTAMP"))
		return !flavor_has(context->flavor, TRAIT_OWN_LOCALTIMESTAMP);
	return token_is(name, "CURRENT_TIMESTAMP") || (token_is(name, "NOW") && called);
}

static bool
read_now(const StatementContext *context, const Token *tokens, int count, Literal *literal)
{
	if (!names_now(context, tokens[0], count > 1))
		return false;
	if (count == 4 && tokens[2].kind == TOKEN_NUMBER && tokens[2].text.length == 1)
		literal->precision = tokens[2].text.data[0] - '0';
	else if (count != 1 && count != 3)
		return false;
	if (count > 1 && !(token_is(tokens[1], "(") && token_is(tokens[count - 1], ")")))
		return false;
	literal->kind = LITERAL_NOW;
	return true;
}

/*
 * Reads adjacent strings as one literal.  They may be preceded by a character set introducer such
 * as _latin1, or by DATE, TIME or TIMESTAMP.
 */
static bool
read_string(const Parser *parser, const Token *tokens, int count, Literal *literal)
{
	const Token *end = tokens + count;
	LiteralKind kind = bytes_kind(*tokens);
	const Charset *charset = kind == LITERAL_STRING ? parser->lexer.charset : NULL;
	StringInfoData value;

	if (count > 1 && tokens->kind == TOKEN_WORD)
	{
		Token word = *tokens++;

		kind = LITERAL_STRING;
		if (token_is(word, "DATE") || token_is(word, "TIME") || token_is(word, "TIMESTAMP"))
			kind = LITERAL_TEMPORAL;
		else if (word.text.data[0] != '_')
			return false;
		else if (!token_is(word, "_BINARY") &&
				 (charset = charset_find(schema_fold_name(word.text.data + 1))) == NULL)
			return false;
	}
	if (bytes_kind(*tokens) == LITERAL_EXPRESSION)
		return false;

	initStringInfo(&value);
	for (const Token *token = tokens; token < end; token++)
	{
		if (token > tokens && token->kind != TOKEN_STRING)
			return false;
		appendBinaryStringInfo(&value, token->text.data, token->text.length);
	}
	literal->kind = kind;
	literal->value = bytes_copy(value.data, value.len);
	literal->charset = charset;
	pfree(value.data);
	return true;
}

/*
 * Returns true if the server had to convert a non-ASCII string from the client's character set to
 * the connection's.  Characters may have been lost in that conversion, so the value is not certain.
 */
static bool
is_converted_on_entry(const Parser *parser, const Literal *literal)
{
	const char *connection = parser->context->connection_charset;

	return literal->kind == LITERAL_STRING && !bytes_are_ascii(literal->value) && connection &&
		   strcmp(connection, parser->context->client_charset) != 0;
}

Literal
parse_default(Parser *parser)
{
	const StatementContext *context = parser->context;
	Literal literal = {
		.kind = LITERAL_EXPRESSION, .precision = -1, .parenthesized = parser_at(parser, "(")};
	Expression expression;

	if (parser->stored && literal.parenthesized)
	{
		literal.expression = expression_parse_text(parser);
		return literal;
	}

	expression = expression_parse(parser);
	literal.expression = expression_text(parser, expression);
	if (expression.count == 0)
		parser_fail(parser, "a default is empty");
	else if (expression.count == 1 && token_is(expression.tokens[0], "NULL"))
		literal.kind = LITERAL_NULL;
	else if (!read_number(expression.tokens, expression.count, &literal) &&
			 !read_now(context, expression.tokens, expression.count, &literal))
		read_string(parser, expression.tokens, expression.count, &literal);

	if (literal.kind == LITERAL_STRING && literal.value.length == 0 && context->flavor.mariadb &&
		(context->sql_mode & MODE_MARIADB_EMPTY_STRING_IS_NULL))
		literal.kind = LITERAL_NULL;
	if (is_converted_on_entry(parser, &literal))
		literal.kind = LITERAL_EXPRESSION;
	return literal;
}

Literal
parse_label(Parser *parser)
{
	Literal label = {.kind = bytes_kind(parser_peek(parser, 0))};

	if (label.kind == LITERAL_EXPRESSION)
		parser_unexpected(parser);
	label.value = parser_take(parser).text;
	label.charset = label.kind == LITERAL_STRING ? parser->lexer.charset : NULL;
	if (is_converted_on_entry(parser, &label))
		parser_fail(parser, "a label was converted to the character set of the connection");
	return label;
}
