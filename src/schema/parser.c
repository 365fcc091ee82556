/*
 * parser.c
 *		A cursor over tokens, and the phrases that every part of the grammar uses.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"

#include "schema/parser.h"

void *
array_grow(void *array, int count, size_t element_size)
{
	if (count == 0)
		array = palloc(element_size);
	else if ((count & (count - 1)) == 0)
		array = repalloc(array, 2 * (size_t) count * element_size);
	memset((char *) array + count * element_size, 0, element_size);
	return array;
}

Parser *
parser_create(const char *text, size_t length, const StatementContext *context)
{
	Parser *parser = palloc0(sizeof(Parser));

	parser->context = context;
	lexer_init(&parser->lexer, text, length, context);
	return parser;
}

void
parser_fail(Parser *parser, const char *problem)
{
	if (!parser->problem)
		parser->problem = problem;
}

void
parser_unexpected(Parser *parser)
{
	Token token = parser_peek(parser, 0);

	if (token.kind == TOKEN_END)
		parser_fail(parser, "the statement ends unexpectedly");
	else if (token_is_name(token) || token.kind == TOKEN_SYMBOL || token.kind == TOKEN_NUMBER)
		parser_fail(parser, psprintf("\"%s\" is not understood here", token.text.data));
	else
		parser_fail(parser, "a literal is not understood here");
}

Token
parser_peek(Parser *parser, int ahead)
{
	Assert(ahead < MAX_LOOKAHEAD);
	while (!parser->problem && parser->ahead_count <= ahead)
	{
		Token token = lexer_next(&parser->lexer);

		if (token.kind == TOKEN_INVALID)
			parser_fail(parser, "a quote, comment or name is malformed");
		parser->ahead[parser->ahead_count++] = token;
	}
	return parser->problem ? (Token){TOKEN_END, {"", 0}} : parser->ahead[ahead];
}

Token
parser_take(Parser *parser)
{
	Token token = parser_peek(parser, 0);

	if (token.kind == TOKEN_END)
		parser_unexpected(parser);
	else
		memmove(parser->ahead, parser->ahead + 1, --parser->ahead_count * sizeof(Token));
	return token;
}

bool
parser_at_end(Parser *parser)
{
	while (parser_accept(parser, ";"))
		;
	return parser_peek(parser, 0).kind == TOKEN_END;
}

static bool
token_matches(Token token, const char *word, int length)
{
	if ((token.kind != TOKEN_WORD && token.kind != TOKEN_SYMBOL) || token.text.length != length)
		return false;
	for (int i = 0; i < length; i++)
		if (pg_ascii_toupper(token.text.data[i]) != (unsigned char) word[i])
			return false;
	return true;
}

bool
token_is(Token token, const char *word)
{
	return token_matches(token, word, strlen(word));
}

bool
token_is_name(Token token)
{
	return token.kind == TOKEN_WORD || token.kind == TOKEN_NAME;
}

/* How many tokens the pattern matches, or 0. */
static int
match(Parser *parser, const char *pattern)
{
	int count = 0;

	while (pattern)
	{
		int length = strcspn(pattern, " |");

		if (!token_matches(parser_peek(parser, count++), pattern, length))
		{
			count = 0;
			if ((pattern = strchr(pattern, '|')) != NULL)
				pattern++;
		}
		else if (pattern[length] == ' ')
			pattern += length + 1;
		else
			break;
	}
	return count;
}

bool
parser_at(Parser *parser, const char *pattern)
{
	return match(parser, pattern) > 0;
}

bool
parser_accept(Parser *parser, const char *pattern)
{
	int count = match(parser, pattern);

	for (int i = 0; i < count; i++)
		parser_take(parser);
	return count > 0;
}

void
parser_expect(Parser *parser, const char *pattern)
{
	if (!parser_accept(parser, pattern))
		parser_unexpected(parser);
}

const char *
parser_name(Parser *parser)
{
	Token token = parser_peek(parser, 0);

	if (!token_is_name(token))
		parser_unexpected(parser);
	else if (token.text.length > MAX_NAME_SIZE)
		parser_fail(parser, "a name is too long");
	return parser_take(parser).text.data;
}

const char *
parser_table_word(Parser *parser)
{
	const char *name = parser_name(parser);

	return parser->context->folds_table_names ? schema_fold_name(name) : name;
}

TableName
parser_table_name(Parser *parser)
{
	TableName table = {parser->context->database ? parser->context->database : ""};

	parser_accept(parser, ".");
	table.name = parser_table_word(parser);
	if (parser_at(parser, ".") && token_is_name(parser_peek(parser, 1)))
	{
		parser_take(parser);
		table.database = table.name;
		table.name = parser_table_word(parser);
	}
	return table;
}

const char *
parser_column_name(Parser *parser)
{
	const char *name = parser_name(parser);

	while (parser_accept(parser, "."))
		name = parser_name(parser);
	return name;
}

const char *
parser_setting(Parser *parser)
{
	if (parser_peek(parser, 0).kind == TOKEN_STRING)
		return schema_fold_name(parser_text(parser).data);
	return schema_fold_name(parser_name(parser));
}

int64
parser_integer(Parser *parser)
{
	int64 value = 0;

	if (parser_peek(parser, 0).kind != TOKEN_NUMBER)
		parser_unexpected(parser);
	for (const char *c = parser_take(parser).text.data; is_digit(*c); c++)
	{
		value = value * 10 + (*c - '0');
		if (value > PG_UINT32_MAX)
		{
			parser_fail(parser, "a number is too large");
			return 0;
		}
	}
	return value;
}

Bytes
parser_text(Parser *parser)
{
	Bytes text;

	if (parser_peek(parser, 0).kind != TOKEN_STRING)
		parser_unexpected(parser);
	bytes_to_utf8(parser_take(parser).text, parser->lexer.charset, &text);
	return text;
}

const char *
parser_comment(Parser *parser)
{
	const char *text = parser_text(parser).data;
	char *comment = palloc0(strlen(text) + 1);
	char *out = comment;

	/* The server stores comments in utf8mb3, so a four-byte character becomes '?'. */
	while (*text)
	{
		int size = pg_utf_mblen((const unsigned char *) text);

		if (size == 4)
			*out++ = '?';
		else
			out = (char *) memcpy(out, text, size) + size;
		text += size;
	}
	return *comment ? comment : NULL;
}

void
parser_skip(Parser *parser)
{
	int depth = 0;

	do
	{
		Token token = parser_take(parser);

		depth += token_is(token, "(") - token_is(token, ")");
		if (depth < 0)
			parser_fail(parser, "parentheses are unbalanced");
		else if (depth > MAX_NESTING)
			parser_fail(parser, "parentheses are nested too deeply");
	} while (depth > 0 && !parser->problem);
}

void
parser_skip_wait(Parser *parser)
{
	if (parser_accept(parser, "WAIT"))
		parser_take(parser);
	else
		parser_accept(parser, "NOWAIT");
}
