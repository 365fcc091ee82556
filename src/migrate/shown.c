/*
 * shown.c
 *		What SHOW CREATE TABLE says that the model of a table leaves out.
 *
 * The server quotes every name and no keyword, so the parts can be told apart without a grammar.
 */
#include "postgres.h"

#include "migrate/shown.h"
#include "schema/expression.h"

static const char *
text_between(const char *start, const char *end)
{
	Bytes text;

	start += strspn(start, " \n");
	while (end > start && (end[-1] == ' ' || end[-1] == '\n'))
		end--;
	bytes_to_utf8((Bytes){start, (int) (end - start)}, NULL, &text);
	return pnstrdup(text.data, text.length);
}

static bool
is_last(Token token)
{
	return token.kind == TOKEN_END || token.kind == TOKEN_INVALID;
}

/* Reads on from an opening parenthesis, and gives the text of the whole group. */
static const char *
read_group(Lexer *lexer)
{
	const char *start = lexer->next - 1;

	for (int depth = 1; depth > 0;)
	{
		Token token = lexer_next(lexer);

		if (is_last(token))
			break;
		depth += token_is(token, "(") - token_is(token, ")");
	}
	return text_between(start, lexer->next);
}

static void
read_key_parts(const char *group, ShownPart *part)
{
	Lexer lexer;
	Token previous;

	lexer_init(&lexer, group, strlen(group), &canonical_context);
	previous = lexer_next(&lexer);
	for (Token token = lexer_next(&lexer); !is_last(token);
		 previous = token, token = lexer_next(&lexer))
	{
		part->without_overlaps |= token_is(token, "OVERLAPS");
		if (token_is(token, "(") && previous.kind != TOKEN_NAME)
			part->expressions = lappend(part->expressions, pstrdup(read_group(&lexer)));
	}
}

/* MariaDB checks that a period starts before it ends, under the period's name. */
static const char *
period_check(const char *group)
{
	Parser *parser = parser_create(group, strlen(group), &canonical_context);
	StringInfoData check;

	initStringInfo(&check);
	parser_expect(parser, "(");
	append_quoted_name(&check, parser_name(parser));
	parser_expect(parser, ",");
	appendStringInfoString(&check, " < ");
	append_quoted_name(&check, parser_name(parser));
	return psprintf("(%s)", check.data);
}

/* Reads one column, index or constraint.  Returns whether another part follows. */
static bool
read_part(Lexer *lexer, ShownPart *part)
{
	const char *start = lexer->next;
	Token token = lexer_next(lexer);
	Token previous = token;
	bool is_period = token_is(token, "PERIOD");

	part->kind = token.kind == TOKEN_NAME					? PART_COLUMN :
				 token_is(token, "CONSTRAINT") || is_period ? PART_CONSTRAINT :
															  PART_INDEX;
	part->name = token_is(token, "PRIMARY") ? "PRIMARY" : "";
	for (; !is_last(token) && !token_is(token, ",") && !token_is(token, ")");
		 previous = token, token = lexer_next(lexer))
	{
		if (token.kind == TOKEN_NAME && part->name[0] == '\0')
			part->name = token.text.data;
		else if (token_is(previous, "NOT") && token_is(token, "ENFORCED"))
			part->unenforced = true;
		else if (token_is(token, "("))
		{
			const char *group = read_group(lexer);

			if (token_is(previous, "CHECK"))
				part->check = group;
			else if (token_is(previous, "AS"))
				part->generated = group;
			else if (is_period && previous.kind == TOKEN_NAME)
				part->check = period_check(group);
			else if (part->kind == PART_INDEX)
				read_key_parts(group, part);
		}
	}
	part->text = text_between(start, lexer->next - (is_last(token) ? 0 : 1));
	return token_is(token, ",");
}

static void
read_options(Lexer *lexer, ShownTable *table)
{
	for (Token token = lexer_next(lexer); !is_last(token); token = lexer_next(lexer))
	{
		if (token_is(token, "AUTO_INCREMENT") && token_is(lexer_next(lexer), "="))
			table->auto_increment = strtou64(lexer_next(lexer).text.data, NULL, 10);
		else if (token_is(token, "PARTITION"))
		{
			const char *start = lexer->next - token.text.length;

			table->partitioning =
				text_between(start, lexer->end - (lexer->in_version_comment ? strlen("*/") : 0));
			return;
		}
	}
}

ShownTable *
shown_read(Upstream *upstream, const char *database, const char *name)
{
	ShownTable *table = palloc0(sizeof(ShownTable));
	QueryResult *result = connection_try_query(
		upstream->connection, psprintf("SHOW CREATE TABLE %s", quote_mysql_table(database, name)));
	const char *text;
	Lexer lexer;
	Token token;

	if (result == NULL && connection_error_number(upstream->connection) == MYSQL_ERROR_NO_TABLE)
		return table;
	if (result == NULL)
		connection_raise(upstream->connection);

	text = result_value(result, 0, 1);
	lexer_init(&lexer, text, result->rows[0].lengths[1], &canonical_context);
	table->text = text_between(text, lexer.end);
	do
		token = lexer_next(&lexer);
	while (!is_last(token) && !token_is(token, "("));
	do
		table->parts = lappend(table->parts, palloc0(sizeof(ShownPart)));
	while (read_part(&lexer, llast(table->parts)));
	read_options(&lexer, table);
	return table;
}

const ShownPart *
shown_find(const ShownTable *table, PartKind kind, const char *name)
{
	ShownPart *part;
	ListCell *cell;

	foreach(cell, table->parts)
	{
		part = lfirst(cell);
		if (part->kind == kind && schema_names_equal(part->name, name))
			return part;
	}
	part = palloc(sizeof(ShownPart));
	*part = (ShownPart){.kind = kind, .name = name};
	return part;
}

const char *
shown_text(const char *text)
{
	return text_between(text, text + strlen(text));
}
