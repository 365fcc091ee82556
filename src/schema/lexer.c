/*
 * lexer.c
 *		Splits a statement into tokens, as the session that ran it did.
 *
 * The text is read in the client's character set and not converted first, because a string may
 * hold raw bytes, and in some character sets a trailing byte looks like a quote or a backslash.
 *
 * The tokens also depend on the session's sql_mode, which decides what double quotes and
 * backslashes mean, and on the server's version.  A "version comment" is a block comment that
 * starts with "!" and an optional version number.  A server of at least that version executes its
 * content, so we must read that content as part of the statement too.
 */
#include "postgres.h"

#include "schema/lexer.h"

Bytes
bytes_copy(const char *data, int length)
{
	char *copy = palloc(length + 1);

	memcpy(copy, data, length);
	copy[length] = '\0';
	return (Bytes){copy, length};
}

bool
bytes_to_utf8(Bytes bytes, const Charset *charset, Bytes *result)
{
	StringInfoData out;
	bool valid;

	initStringInfo(&out);
	valid = charset_to_utf8(charset ? charset : charset_find("utf8mb4"), bytes.data, bytes.length,
							&out);
	*result = bytes_copy(out.data, out.len);
	pfree(out.data);
	return valid;
}

bool
bytes_are_ascii(Bytes bytes)
{
	for (int i = 0; i < bytes.length; i++)
		if (IS_HIGHBIT_SET(bytes.data[i]))
			return false;
	return true;
}

int
bytes_count_characters(Bytes text)
{
	int count = 0;

	for (int i = 0; i < text.length; i++)
		count += (text.data[i] & 0xC0) != 0x80;
	return count;
}

bool
bytes_equal(Bytes a, Bytes b)
{
	return a.length == b.length && memcmp(a.data, b.data, a.length) == 0;
}

Bytes
bytes_trim_spaces(Bytes bytes)
{
	while (bytes.length > 0 && bytes.data[bytes.length - 1] == ' ')
		bytes.length--;
	return bytes_copy(bytes.data, bytes.length);
}

void
lexer_init(Lexer *lexer, const char *text, size_t length, const StatementContext *context)
{
	const char *charset = context->client_charset;

	*lexer = (Lexer){.context = context, .next = text, .end = text + length};
	if (charset && strcmp(charset, "binary") != 0)
		lexer->charset = charset_find(charset);
	initStringInfo(&lexer->scratch);
}

/* Returns the byte `ahead` bytes after the current position, or NUL past the end. */
static char
peek(const Lexer *lexer, size_t ahead)
{
	return ahead < (size_t) (lexer->end - lexer->next) ? lexer->next[ahead] : '\0';
}

static int
char_size(const Lexer *lexer)
{
	size_t available = lexer->end - lexer->next;
	int size;

	if (!IS_HIGHBIT_SET(*lexer->next) || !lexer->charset)
		return 1;
	size = charset_char_size(lexer->charset, lexer->next, available);
	return Min((size_t) size, available);
}

static bool
is_space(char c)
{
	return c == ' ' || (c >= '\t' && c <= '\r');
}

static size_t
skip_digits(const Lexer *lexer, size_t ahead)
{
	while (is_digit(peek(lexer, ahead)))
		ahead++;
	return ahead;
}

/*
 * Skips to the end of a block comment, in which further comments may be nested `levels` deep.
 * Returns false if the comment is not closed.
 */
static bool
skip_comment_body(Lexer *lexer, int levels)
{
	int depth = 0;

	while (lexer->next < lexer->end)
	{
		if (peek(lexer, 0) == '*' && peek(lexer, 1) == '/')
		{
			lexer->next += 2;
			if (depth-- == 0)
				return true;
		}
		else if (depth < levels && peek(lexer, 0) == '/' && peek(lexer, 1) == '*')
		{
			lexer->next += 2;
			depth++;
		}
		else
			lexer->next++;
	}
	return false;
}

/*
 * Skips a block comment.  If it is a version comment that this server executes, skips only its
 * opening, so that the content is read as tokens.  Returns false if a skipped comment is not
 * closed.
 */
static bool
skip_block_comment(Lexer *lexer)
{
	const StatementContext *context = lexer->context;
	bool for_mariadb = context->flavor.mariadb && peek(lexer, 2) == 'M' && peek(lexer, 3) == '!';
	size_t digits;
	int version = 0;

	lexer->next += for_mariadb ? 3 : 2;
	if (peek(lexer, 0) != '!')
		return skip_comment_body(lexer, 0);
	lexer->next++;

	digits = skip_digits(lexer, 0);
	if (digits >= 6 &&
		(context->flavor.mariadb || (context->flavor.version >= 80034 && is_space(peek(lexer, 6)))))
		digits = 6;
	else
		digits = digits >= 5 ? 5 : 0;
	while (digits-- > 0)
		version = version * 10 + (*lexer->next++ - '0');

	/*
	 * MariaDB ignores version comments for MySQL 5.7 and later, although its own version number is
	 * higher.
	 */
	if (version > context->flavor.version ||
		(context->flavor.mariadb && !for_mariadb && version >= 50700 && version <= 99999))
		return skip_comment_body(lexer, 1);
	lexer->in_version_comment = true;
	return true;
}

static bool
skip_blanks(Lexer *lexer)
{
	while (lexer->next < lexer->end)
	{
		char c = peek(lexer, 0);
		char after = peek(lexer, 1);

		if (is_space(c))
			lexer->next++;
		else if (c == '#' || (c == '-' && after == '-' && (uint8) peek(lexer, 2) <= ' '))
		{
			while (lexer->next < lexer->end && *lexer->next != '\n')
				lexer->next++;
		}
		else if (c == '/' && after == '*')
		{
			if (!skip_block_comment(lexer))
				return false;
		}
		else if (c == '*' && after == '/' && lexer->in_version_comment)
		{
			lexer->next += 2;
			lexer->in_version_comment = false;
		}
		else
			break;
	}
	return true;
}

static Token
make_token(TokenKind kind, const char *data, int length)
{
	return (Token){kind, bytes_copy(data, length)};
}

static Token
invalid_token(void)
{
	return (Token){TOKEN_INVALID, {"", 0}};
}

static Token
make_name(Lexer *lexer, TokenKind kind, const char *data, int length)
{
	Token token = make_token(kind, data, length);

	lexer->name_end = lexer->next;
	if (memchr(data, '\0', length) ||
		(!bytes_are_ascii(token.text) && !bytes_to_utf8(token.text, lexer->charset, &token.text)))
		return invalid_token();
	return token;
}

static void
append_escape(StringInfo out, char c)
{
	static const char letters[] = {'0', 'b', 'n', 'r', 't', 'Z'};
	static const char meanings[] = {'\0', '\b', '\n', '\r', '\t', '\032'};
	const char *letter = memchr(letters, c, sizeof(letters));

	if (c == '%' || c == '_')
		appendStringInfoChar(out, '\\');
	appendStringInfoChar(out, letter ? meanings[letter - letters] : c);
}

/* Reads from an opening quote into the scratch buffer.  False if it is not closed. */
static bool
read_quoted(Lexer *lexer, char quote, bool escapes)
{
	StringInfo out = &lexer->scratch;

	resetStringInfo(out);
	lexer->next++;
	while (lexer->next < lexer->end)
	{
		int size = char_size(lexer);
		char c = *lexer->next;

		if (c == '\\' && escapes && lexer->end - lexer->next > 1)
		{
			append_escape(out, lexer->next[1]);
			lexer->next += 2;
			continue;
		}
		if (c == quote)
		{
			lexer->next++;
			if (peek(lexer, 0) != quote)
				return true;
		}
		appendBinaryStringInfo(out, lexer->next, size);
		lexer->next += size;
	}
	return false;
}

/* Packs digits of `width` bits each into big-endian bytes. */
static Token
pack_digits(TokenKind kind, const char *digits, int count, int width)
{
	int per_byte = 8 / width;
	int length = (count + per_byte - 1) / per_byte;
	char *bytes = palloc0(length + 1);

	for (int i = 0; i < count; i++)
	{
		char c = pg_ascii_tolower(digits[count - 1 - i]);
		int value = is_digit(c) ? c - '0' : c >= 'a' && c <= 'f' ? c - 'a' + 10 : 16;

		if (value >= 1 << width)
			return invalid_token();
		bytes[length - 1 - i / per_byte] |= value << (i % per_byte * width);
	}
	return (Token){kind, {bytes, length}};
}

static Token
read_word(Lexer *lexer)
{
	const char *start = lexer->next;
	bool after_dot = start == lexer->name_start;
	int length;

	while (is_word_char(peek(lexer, 0)))
		lexer->next += char_size(lexer);
	length = lexer->next - start;

	if (!after_dot && length > 2 && start[0] == '0' && (start[1] == 'x' || start[1] == 'b'))
	{
		Token token =
			pack_digits(TOKEN_BINARY_NUMBER, start + 2, length - 2, start[1] == 'x' ? 4 : 1);

		if (token.kind != TOKEN_INVALID)
			return token;
	}
	if (after_dot || (peek(lexer, 0) == '.' && is_word_char(peek(lexer, 1))))
		return make_name(lexer, TOKEN_NAME, start, length);
	return make_name(lexer, TOKEN_WORD, start, length);
}

/* The length of the number that starts here, or 0: a name may start with digits too. */
static size_t
number_length(const Lexer *lexer)
{
	size_t length = skip_digits(lexer, 0);
	bool has_point = peek(lexer, length) == '.';

	if (lexer->next == lexer->name_start ||
		(length == 0 &&
		 (!has_point || !is_digit(peek(lexer, 1)) || lexer->next == lexer->name_end)))
		return 0;
	if (has_point)
		length = skip_digits(lexer, length + 1);
	if (pg_ascii_tolower(peek(lexer, length)) == 'e')
	{
		char sign = peek(lexer, length + 1);
		size_t exponent = length + (sign == '+' || sign == '-' ? 2 : 1);

		if (is_digit(peek(lexer, exponent)))
			return skip_digits(lexer, exponent);
	}
	return !has_point && is_word_char(peek(lexer, length)) ? 0 : length;
}

Token
lexer_next(Lexer *lexer)
{
	uint64 mode = lexer->context->sql_mode;
	StringInfo scratch = &lexer->scratch;
	size_t length;
	char c;

	if (!skip_blanks(lexer))
		return invalid_token();
	if (lexer->next == lexer->end)
		return (Token){TOKEN_END, {"", 0}};
	c = pg_ascii_tolower(*lexer->next);

	if (c == '`' || (c == '"' && (mode & MODE_ANSI_QUOTES)) ||
		(c == '[' && lexer->context->flavor.mariadb && (mode & MODE_MSSQL)))
	{
		if (!read_quoted(lexer, c == '[' ? ']' : c, false))
			return invalid_token();
		return make_name(lexer, TOKEN_NAME, scratch->data, scratch->len);
	}
	if (c == '\'' || c == '"')
	{
		if (!read_quoted(lexer, c, !(mode & MODE_NO_BACKSLASH_ESCAPES)))
			return invalid_token();
		return make_token(TOKEN_STRING, scratch->data, scratch->len);
	}
	if (c == 'n' && peek(lexer, 1) == '\'')
	{
		/* N'...' means the same as _utf8mb3'...', so return that character set introducer. */
		lexer->next++;
		return (Token){TOKEN_WORD, bytes_of("_utf8mb3")};
	}
	if ((c == 'x' || c == 'b') && peek(lexer, 1) == '\'')
	{
		lexer->next++;
		if (!read_quoted(lexer, '\'', false))
			return invalid_token();
		return c == 'x' ? pack_digits(TOKEN_HEX_STRING, scratch->data, scratch->len, 4) :
						  pack_digits(TOKEN_BINARY_NUMBER, scratch->data, scratch->len, 1);
	}
	if ((length = number_length(lexer)) > 0)
	{
		lexer->next += length;
		return make_token(TOKEN_NUMBER, lexer->next - length, length);
	}
	if (is_word_char(c))
		return read_word(lexer);

	if (c == '.')
		lexer->name_start = lexer->next + 1;
	lexer->next++;
	return c == '\0' ? invalid_token() : make_token(TOKEN_SYMBOL, &c, 1);
}
