/*
 * statement.c
 *		Tells what kind of statement a text is, and which tables it names.
 *
 * This is the entry point of the DDL parser.  It recognizes a statement by its first words, and
 * leaves table definitions to the parse_*.c files, which record the requested changes.  Applying
 * those changes to a definition is a separate step; see apply.c.
 *
 * A statement that we do not understand must never be mistaken for a harmless one.  So a statement
 * counts as irrelevant only if it is recognized as such, and DDL must be parsed to its end.  After
 * a failure, a CREATE TABLE or ALTER TABLE that concerns just one table keeps its kind, and reports
 * the problem when it is applied.  Anything else becomes STATEMENT_UNKNOWN, which lists every name
 * in the text that could be a table's.
 */
#include "postgres.h"

#include "schema/apply.h"

/* How much of a statement is kept for messages. */
#define MAX_QUOTED_SIZE 16384

static const char *const irrelevant_statements[] = {
	"GRANT|REVOKE|FLUSH|OPTIMIZE|CHECK|CHECKSUM|INSTALL|UNINSTALL|RENAME USER|DELETE HISTORY FROM",
	"ANALYZE TABLE|ANALYZE TABLES|ANALYZE LOCAL|ANALYZE NO_WRITE_TO_BINLOG|REPAIR VIEW",
	"SET PASSWORD|SET DEFAULT ROLE|SET ROLE|SET RESOURCE GROUP",
};

/* What may follow CREATE, ALTER or DROP when the subject is no base table. */
static const char *const irrelevant_objects[] = {
	"TEMPORARY|VIEW|TRIGGER|FUNCTION|AGGREGATE|PROCEDURE|EVENT|PACKAGE|LIBRARY|SEQUENCE",
	"DEFINER|ALGORITHM|SQL SECURITY|JSON|USER|ROLE|SERVER|INSTANCE|RESOURCE GROUP",
	"TABLESPACE|UNDO TABLESPACE|LOGFILE GROUP|SPATIAL REFERENCE",
};

static bool
at_any(Parser *parser, const char *const *patterns, int count)
{
	for (int i = 0; i < count; i++)
		if (parser_at(parser, patterns[i]))
			return true;
	return false;
}

static const char *
readable_text(const Parser *parser, const char *text, size_t length)
{
	Bytes converted;
	char *result;

	bytes_to_utf8((Bytes){text, Min(length, MAX_QUOTED_SIZE)}, parser->lexer.charset, &converted);
	result = unconstify(char *, converted.data);
	for (int i = 0; i < converted.length; i++)
		if (result[i] == '\0')
			result[i] = ' ';
	return length > MAX_QUOTED_SIZE ? psprintf("%s...", result) : result;
}

static void
parse_database(Parser *parser, Statement *statement)
{
	const StatementContext *context = parser->context;
	CharsetClause clause = {0};
	const char *problem = NULL;

	statement->kind = STATEMENT_DEFINE_DATABASE;
	statement->if_not_exists = parser_accept(parser, "IF NOT EXISTS");
	statement->database = context->database;
	if (statement->creates_database ||
		!parser_at(parser, "DEFAULT|CHARACTER|CHAR|CHARSET|COLLATE|READ|ENCRYPTION =|COMMENT ="))
		statement->database = parser_name(parser);

	while (!parser_at_end(parser))
		if (!parse_charset_option(parser, &clause))
			parser_take(parser);
	if (clause.charset || clause.collation)
		statement->collation = collation_choose(context, clause, NULL, &problem);
}

static void
parse_create(Parser *parser, Statement *statement)
{
	static const char *const index_words[] = {
		[INDEX_UNIQUE] = "UNIQUE INDEX",	 [INDEX_PLAIN] = "INDEX",
		[INDEX_FULLTEXT] = "FULLTEXT INDEX", [INDEX_SPATIAL] = "SPATIAL INDEX",
		[INDEX_VECTOR] = "VECTOR INDEX",
	};
	bool or_replace = parser_accept(parser, "OR REPLACE");

	for (IndexKind kind = INDEX_UNIQUE; kind <= INDEX_VECTOR; kind++)
		if (parser_accept(parser, index_words[kind]))
		{
			parse_create_index(parser, statement, kind, or_replace);
			return;
		}

	statement->or_replace = or_replace;
	if (parser_accept(parser, "TABLE"))
		parse_create_table(parser, statement);
	else if (parser_accept(parser, "DATABASE|SCHEMA"))
	{
		statement->creates_database = true;
		parse_database(parser, statement);
	}
	else if (parser_accept(parser, "TEMPORARY TABLE"))
	{
		statement->kind = STATEMENT_IRRELEVANT;
		while (!statement->fills_from_query && !parser_at_end(parser))
			statement->fills_from_query = token_is(parser_take(parser), "SELECT");
	}
	else if (at_any(parser, irrelevant_objects, lengthof(irrelevant_objects)))
		statement->kind = STATEMENT_IRRELEVANT;
}

static void
parse_alter(Parser *parser, Statement *statement)
{
	bool ignore = false;

	while (parser_at(parser, "ONLINE|IGNORE"))
		ignore |= token_is(parser_take(parser), "IGNORE");

	if (parser_accept(parser, "TABLE"))
		parse_alter_table(parser, statement, ignore);
	else if (parser_accept(parser, "DATABASE|SCHEMA"))
		parse_database(parser, statement);
	else if (at_any(parser, irrelevant_objects, lengthof(irrelevant_objects)))
		statement->kind = STATEMENT_IRRELEVANT;
}

static void
parse_drop(Parser *parser, Statement *statement)
{
	if (parser_accept(parser, "TABLE|TABLES"))
	{
		statement->kind = STATEMENT_DROP_TABLES;
		parser_accept(parser, "IF EXISTS");
		do
			parse_table_name(parser, statement);
		while (parser_accept(parser, ","));
		parser_skip_wait(parser);
		parser_accept(parser, "RESTRICT|CASCADE");
	}
	else if (parser_accept(parser, "INDEX"))
		parse_drop_index(parser, statement);
	else if (parser_accept(parser, "DATABASE|SCHEMA"))
	{
		statement->kind = STATEMENT_DROP_DATABASE;
		parser_accept(parser, "IF EXISTS");
		statement->database = parser_name(parser);
	}
	else if (at_any(parser, irrelevant_objects, lengthof(irrelevant_objects)))
		statement->kind = STATEMENT_IRRELEVANT;
}

static void
parse_rename(Parser *parser, Statement *statement)
{
	statement->kind = STATEMENT_RENAME_TABLES;
	parser_accept(parser, "IF EXISTS");
	do
	{
		parse_table_name(parser, statement);
		parser_skip_wait(parser);
		parser_expect(parser, "TO");
		parse_table_name(parser, statement);
	} while (parser_accept(parser, ","));
}

/*
 * Lists the tables of an UPDATE or DELETE, up to the word `end`.  Since any table of a join may be
 * written to under an alias, all are listed, at the price of some names that are not tables.
 */
static void
parse_joined_tables(Parser *parser, Statement *statement, const char *end)
{
	bool expects_table = true;
	int depth = 0;

	while (!parser_at_end(parser) && !(depth == 0 && parser_at(parser, end)))
	{
		if (parser_accept(parser, ",|JOIN|STRAIGHT_JOIN|FROM|USING|{ OJ"))
			expects_table = true;
		else if (parser_accept(parser, "("))
			depth++;
		else
		{
			if (expects_table && (token_is_name(parser_peek(parser, 0)) || parser_at(parser, ".")))
				parse_table_name(parser, statement);
			else
				depth -= token_is(parser_take(parser), ")");
			expects_table = false;
		}
	}
}

static void
parse_dml(Parser *parser, Statement *statement)
{
	Token verb;

	if (parser_accept(parser, "WITH"))
		while (!parser_at_end(parser) && !parser_at(parser, "UPDATE|DELETE|SELECT"))
			parser_skip(parser);
	if (!parser_at(parser, "INSERT|REPLACE|UPDATE|DELETE|LOAD DATA|LOAD XML|SELECT|DO|CALL"))
		return;

	statement->kind = STATEMENT_DML;
	verb = parser_take(parser);
	if (token_is(verb, "LOAD"))
		while (!parser->problem && !parser_accept(parser, "INTO TABLE"))
			parser_take(parser);
	while (parser_accept(parser, "LOW_PRIORITY|HIGH_PRIORITY|DELAYED|IGNORE|INTO") ||
		   (token_is(verb, "DELETE") && parser_accept(parser, "QUICK")))
		;

	if (token_is(verb, "UPDATE"))
		parse_joined_tables(parser, statement, "SET");
	else if (token_is(verb, "DELETE"))
		parse_joined_tables(parser, statement, "WHERE|ORDER|LIMIT|RETURNING");
	else if (token_is(verb, "INSERT") || token_is(verb, "REPLACE") || token_is(verb, "LOAD"))
		parse_table_name(parser, statement);
	else if (token_is(parser_peek(parser, 1), "."))
	{
		/* A function that writes is logged as SELECT db.name(...), and only its database counts. */
		parse_table_name(parser, statement);
	}
}

static void
parse_statement(Parser *parser, Statement *statement)
{
	while (parser_accept(parser, "SET STATEMENT"))
		while (!parser->problem && !parser_accept(parser, "FOR"))
			parser_skip(parser);

	if (parser_at_end(parser) ||
		at_any(parser, irrelevant_statements, lengthof(irrelevant_statements)))
		statement->kind = STATEMENT_IRRELEVANT;
	else if (parser_accept(parser, "CREATE"))
		parse_create(parser, statement);
	else if (parser_accept(parser, "ALTER"))
		parse_alter(parser, statement);
	else if (parser_accept(parser, "DROP"))
		parse_drop(parser, statement);
	else if (parser_accept(parser, "RENAME TABLE|RENAME TABLES"))
		parse_rename(parser, statement);
	else if (parser_accept(parser, "TRUNCATE TABLE|TRUNCATE"))
	{
		statement->kind = STATEMENT_TRUNCATE;
		parse_table_name(parser, statement);
		parser_skip_wait(parser);
		parser_accept(parser, "DROP STORAGE|REUSE STORAGE");
	}
	else
	{
		/* MariaDB's ANALYZE runs the statement that follows it. */
		parser_accept(parser, "ANALYZE FORMAT = JSON|ANALYZE");
		parse_dml(parser, statement);
	}

	if (statement->kind != STATEMENT_IRRELEVANT && statement->kind != STATEMENT_DML &&
		!parser_at_end(parser))
		parser_unexpected(parser);
}

/*
 * Adds every name in the text to the statement's tables, skipping malformed tokens.  Returns true
 * if the words TABLE and RENAME occur more than once in total, which in an ALTER TABLE suggests
 * that a second table is involved.
 */
static bool
list_possible_names(Statement *statement, const char *text, size_t length)
{
	const StatementContext *context = statement->body->context;
	Token previous = {TOKEN_END};
	Token qualifier = {TOKEN_END};
	int table_words = 0;
	Lexer lexer;

	lexer_init(&lexer, text, length, context);
	for (Token token; (token = lexer_next(&lexer)).kind != TOKEN_END; previous = token)
	{
		table_words += token_is(token, "TABLE") || token_is(token, "RENAME");
		if (token_is_name(token))
			*APPEND(statement->tables, statement->table_count) =
				(TableName){token_is_name(qualifier) ? qualifier.text.data : context->database,
							token.text.data};
		qualifier = token_is(token, ".") ? previous : token;
		if (!token_is(token, "."))
			qualifier.kind = TOKEN_END;
	}
	return table_words > 1;
}

/*
 * Decides what to return for a statement that could not be parsed.  A CREATE TABLE or ALTER TABLE
 * keeps its kind if we read its table's name, and for ALTER if no second table seems to be
 * involved.  Any other statement becomes STATEMENT_UNKNOWN.
 */
static Statement *
not_understood(Statement *statement, const char *text, size_t length)
{
	Statement *unknown = palloc0(sizeof(Statement));
	bool has_subject = statement->table_count > 0 && statement->tables[0].name[0] != '\0';
	bool names_others;

	if (has_subject && statement->kind == STATEMENT_CREATE_TABLE)
		return statement;

	unknown->kind = STATEMENT_UNKNOWN;
	unknown->text = statement->text;
	unknown->body = statement->body;
	names_others = list_possible_names(unknown, text, length);
	return has_subject && statement->kind == STATEMENT_ALTER_TABLE && !names_others ? statement :
																					  unknown;
}

static Statement *
parse(Parser *parser, const char *text, size_t length)
{
	Statement *statement = palloc0(sizeof(Statement));
	Changes *changes = palloc0(sizeof(Changes));

	statement->kind = STATEMENT_UNKNOWN;
	statement->text = readable_text(parser, text, length);
	statement->body = changes;
	changes->context = parser->context;
	changes->stored = parser->stored;

	parse_statement(parser, statement);
	if (changes->column_count > MAX_ELEMENTS || changes->edit_count > MAX_ELEMENTS ||
		changes->index_count > MAX_ELEMENTS || changes->foreign_key_count > MAX_ELEMENTS)
		parser_fail(parser, "the statement has too many parts");

	changes->problem = parser->problem;
	if (parser->problem || statement->kind == STATEMENT_UNKNOWN)
		return not_understood(statement, text, length);
	return statement;
}

static bool
has_printed_layout(Bytes text, const StatementContext *context)
{
	return context->connection_charset && strncmp(text.data, "CREATE ", strlen("CREATE ")) == 0 &&
		   (strstr(text.data, "` (\n  `") || strstr(text.data, "\" (\n  \""));
}

/*
 * For CREATE TABLE ... SELECT, the server logs the text that SHOW CREATE TABLE would print.  That
 * text is in UTF-8, uses backslash escapes and may have inexact literals, whatever the event says
 * about the session.  But a CREATE TABLE from a restored dump looks the same, and does follow the
 * session's settings.  Returns true if the two interpretations could differ, in which case the
 * caller trusts only the table's name.
 */
static bool
may_be_misprinted(Bytes text, const StatementContext *context)
{
	return strchr(text.data, '?') || strstr(text.data, " float ") ||
		   (strchr(text.data, '\\') && (context->sql_mode & MODE_NO_BACKSLASH_ESCAPES)) ||
		   (!bytes_are_ascii(text) && strncmp(context->client_charset, "utf8", 4) != 0);
}

Statement *
statement_parse(const char *text, size_t length, const StatementContext *context)
{
	Statement *statement = parse(parser_create(text, length, context), text, length);
	Bytes whole = {0};
	Bytes converted;

	if (statement->kind == STATEMENT_CREATE_TABLE)
		whole = bytes_copy(text, length);
	statement->looks_printed = whole.data && has_printed_layout(whole, context);
	if (!statement->looks_printed || !may_be_misprinted(whole, context))
		return statement;
	if (bytes_to_utf8(whole, NULL, &converted))
	{
		StatementContext *in_utf8 = palloc(sizeof(StatementContext));

		*in_utf8 = *context;
		in_utf8->client_charset = "utf8mb4";
		statement = parse(parser_create(text, length, in_utf8), text, length);
		statement->looks_printed = true;
	}
	statement->body->problem = "the server may have printed the definition inexactly";
	return statement;
}

bool
statement_declares_foreign_key(const Statement *statement)
{
	return statement->body != NULL && statement->body->foreign_key_count > 0;
}

bool
statement_changes_partitions(const Statement *statement)
{
	return statement->body != NULL && statement->body->partitions.action != PARTITIONS_KEEP;
}

SchemaTable *
schema_parse_stored(const char *text, const char *database, const char *name)
{
	Parser *parser = parser_create(text, strlen(text), &canonical_context);
	const char *problem;
	SchemaTable *table;

	parser->stored = true;
	table = statement_create_table(parse(parser, text, strlen(text)), NULL, &problem);
	if (!table)
		ereport(ERROR, (errcode(ERRCODE_DATA_CORRUPTED),
						errmsg("stored definition of table \"%s.%s\" is damaged", database, name),
						errdetail("It cannot be read because %s.", problem),
						errhint("Remove the table from its source and add it again.")));
	table->database = pstrdup(database);
	table->name = pstrdup(name);
	return table;
}
