/*
 * parser.h
 *		A cursor over tokens, and the phrases that every part of the grammar uses.
 *
 * The parser reports failure by setting `problem`, and does not raise an error.  From then on it
 * behaves as if the input had ended, so callers need not check for failure after each step.  The
 * DDL grammar has no recursion, and every list has a maximum length, which keeps the time linear in
 * the length of the statement.
 */
#ifndef SCHEMA_PARSER_H
#define SCHEMA_PARSER_H

#include "schema/lexer.h"

/* These limits guard against runaway input.  All are above what the servers accept. */
#define MAX_NESTING 65536  /* parentheses inside each other */
#define MAX_ELEMENTS 8192  /* columns, keys or actions of one kind */
#define MAX_KEY_PARTS 128  /* columns of one key */
#define MAX_NAME_SIZE 1024 /* bytes */
#define MAX_LOOKAHEAD 8

typedef struct Parser
{
	const StatementContext *context;
	bool stored; /* reading schema_render()'s form */
	const char *problem;
	int depth; /* current nesting of syntax_descend() calls */
	Lexer lexer;
	Token ahead[MAX_LOOKAHEAD];
	int ahead_count;
} Parser;

/*
 * Appends a zeroed element to an array, and returns a pointer to it.  The capacity is inferred from
 * the count, so the array must have been built by this macro alone.
 */
#define APPEND(array, count)                                                                       \
	((array) = array_grow((array), (count), sizeof(*(array))), &(array)[(count)++])
extern void *array_grow(void *array, int count, size_t element_size);

extern Parser *parser_create(const char *text, size_t length, const StatementContext *context);
extern void parser_fail(Parser *parser, const char *problem);
extern void parser_unexpected(Parser *parser);

extern Token parser_peek(Parser *parser, int ahead);
extern Token parser_take(Parser *parser);
extern bool parser_at_end(Parser *parser);

/*
 * A pattern is upper-case keywords and single symbols, with spaces between them.  Alternatives
 * are separated by "|", and the first that matches is taken: "PRIMARY KEY|KEY".
 */
extern bool parser_at(Parser *parser, const char *pattern);
extern bool parser_accept(Parser *parser, const char *pattern);
extern void parser_expect(Parser *parser, const char *pattern);
extern bool token_is(Token token, const char *word);
extern bool token_is_name(Token token);

extern const char *parser_name(Parser *parser);

/* The name of a table or of its database, in the case that the server keeps it in. */
extern const char *parser_table_word(Parser *parser);
extern TableName parser_table_name(Parser *parser);

/* A column's name, which may be qualified. */
extern const char *parser_column_name(Parser *parser);

/* Reads a name or a string, such as an engine or a character set, and folds it to lower case. */
extern const char *parser_setting(Parser *parser);

/* Reads a number, ignoring any fraction.  Fails above PG_UINT32_MAX, the longest column length. */
extern int64 parser_integer(Parser *parser);

/* A string as UTF-8. */
extern Bytes parser_text(Parser *parser);

/* Reads the string of a COMMENT clause as the server stores it.  Returns NULL if it is empty. */
extern const char *parser_comment(Parser *parser);

/* Skips one token, or all that is between a pair of parentheses. */
extern void parser_skip(Parser *parser);

/* Skips MariaDB's WAIT n or NOWAIT. */
extern void parser_skip_wait(Parser *parser);

#endif
