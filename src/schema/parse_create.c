/*
 * parse_create.c
 *		CREATE TABLE.
 */
#include "postgres.h"

#include "schema/changes.h"

void
parse_table_name(Parser *parser, Statement *statement)
{
	TableName table = parser_table_name(parser);

	*APPEND(statement->tables, statement->table_count) = table;
}

/* Reads columns and constraints, up to the parenthesis that closes them. */
void
parse_elements(Parser *parser, Changes *changes, bool conditional)
{
	do
	{
		if (!parse_constraint(parser, changes))
			parse_column(parser, changes, parser_column_name(parser), conditional);
	} while (parser_accept(parser, ","));
	parser_expect(parser, ")");
}

static bool
at_query(Parser *parser)
{
	return parser_at(
		parser, "AS|IGNORE|REPLACE|SELECT|WITH|TABLE|VALUES|( SELECT|( WITH|( TABLE|( VALUES|( (");
}

void
parse_create_table(Parser *parser, Statement *statement)
{
	Changes *changes = statement->body;

	statement->kind = STATEMENT_CREATE_TABLE;
	statement->if_not_exists = parser_accept(parser, "IF NOT EXISTS");
	changes->creates = true;
	parse_table_name(parser, statement);

	if (parser_accept(parser, "LIKE|( LIKE"))
	{
		statement->like = palloc(sizeof(TableName));
		*statement->like = parser_table_name(parser);
		parser_accept(parser, ")");
		return;
	}

	if (!at_query(parser) && parser_accept(parser, "("))
		parse_elements(parser, changes, false);
	while (parse_table_option(parser, changes))
		parser_accept(parser, ",");
	parse_partitioning(parser, changes);
	parser_accept(parser, "START TRANSACTION");

	if (changes->is_sequence)
		statement->kind = STATEMENT_IRRELEVANT;
	else if (at_query(parser))
	{
		statement->fills_from_query = true;
		parser_fail(parser, "the table's columns come from a query");
	}
}
