/*
 * lexer.h
 *		Splits a statement into tokens, as the session that ran it did.
 */
#ifndef SCHEMA_LEXER_H
#define SCHEMA_LEXER_H

#include "base/charset.h"
#include "schema/statement.h"

/* Bits of sql_mode. */
#define MODE_REAL_AS_FLOAT (UINT64CONST(1) << 0)
#define MODE_ANSI_QUOTES (UINT64CONST(1) << 2)
#define MODE_ORACLE (UINT64CONST(1) << 9)
#define MODE_MSSQL (UINT64CONST(1) << 10)
#define MODE_MAXDB (UINT64CONST(1) << 12)
#define MODE_NO_BACKSLASH_ESCAPES (UINT64CONST(1) << 20)
#define MODE_PAD_CHAR_TO_FULL_LENGTH (UINT64CONST(1) << 31)
#define MODE_MYSQL_TIME_TRUNCATE_FRACTIONAL (UINT64CONST(1) << 32)
#define MODE_MARIADB_EMPTY_STRING_IS_NULL (UINT64CONST(1) << 32)
#define MODE_MARIADB_TIME_ROUND_FRACTIONAL (UINT64CONST(1) << 34)

typedef enum TokenKind
{
	TOKEN_END,
	TOKEN_INVALID, /* an unclosed quote or comment, or a name that is not text */
	TOKEN_WORD,	   /* a keyword or a name, in UTF-8 */
	TOKEN_NAME,	   /* quoted or next to a dot, so never a keyword */
	TOKEN_STRING,  /* unescaped, still in the client's character set */
	TOKEN_NUMBER,
	TOKEN_HEX_STRING,	 /* the bytes of x'41' */
	TOKEN_BINARY_NUMBER, /* the bytes of 0x41, 0b1 or b'1' */
	TOKEN_SYMBOL
} TokenKind;

typedef struct Token
{
	TokenKind kind;
	Bytes text;
} Token;

typedef struct Lexer
{
	const StatementContext *context;
	const Charset *charset; /* the client's; NULL if it is "binary" or unknown */
	const char *next;
	const char *end;
	bool in_version_comment;
	const char *name_end;	/* just past the last word or name */
	const char *name_start; /* just past the last dot; a word here is always a name */
	StringInfoData scratch;
} Lexer;

extern void lexer_init(Lexer *lexer, const char *text, size_t length,
					   const StatementContext *context);
extern Token lexer_next(Lexer *lexer);

/* A copy of the bytes, with a NUL after them. */
extern Bytes bytes_copy(const char *data, int length);

/* Converts from `charset`, or from UTF-8 if that is NULL.  False if some bytes were invalid. */
extern bool bytes_to_utf8(Bytes bytes, const Charset *charset, Bytes *result);

extern bool bytes_are_ascii(Bytes bytes);
extern int bytes_count_characters(Bytes text);
extern bool bytes_equal(Bytes a, Bytes b);
extern Bytes bytes_trim_spaces(Bytes bytes);

static inline Bytes
bytes_of(const char *text)
{
	return (Bytes){text, (int) strlen(text)};
}

static inline bool
is_digit(char c)
{
	return c >= '0' && c <= '9';
}

static inline bool
is_word_char(char c)
{
	return is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' ||
		   c == '$' || IS_HIGHBIT_SET(c);
}

#endif
