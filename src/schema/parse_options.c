/*
 * parse_options.c
 *		Table options and partitioning, most of which have no bearing on the rows.
 */
#include "postgres.h"

#include "schema/changes.h"

/* Options that take one value, and are not kept. */
static const char *const ignored_options[] = {
	"AUTO_INCREMENT|ROW_FORMAT|KEY_BLOCK_SIZE|AVG_ROW_LENGTH|MAX_ROWS|MIN_ROWS|PACK_KEYS",
	"STATS_AUTO_RECALC|STATS_PERSISTENT|STATS_SAMPLE_PAGES|CHECKSUM|TABLE_CHECKSUM|PAGE_CHECKSUM",
	"COMPRESSION|ENCRYPTION|CONNECTION|PASSWORD|DATA DIRECTORY|INDEX DIRECTORY|DELAY_KEY_WRITE",
	"TABLESPACE|STORAGE|AUTOEXTEND_SIZE|INSERT_METHOD|TRANSACTIONAL",
	"ENGINE_ATTRIBUTE|SECONDARY_ENGINE_ATTRIBUTE|SECONDARY_ENGINE|SECONDARY_LOAD",
};

bool
parse_charset_option(Parser *parser, CharsetClause *clause)
{
	const char **setting;

	if (parser_accept(
			parser,
			"DEFAULT CHARSET|DEFAULT CHARACTER SET|DEFAULT CHAR SET|CHARSET|CHARACTER SET|CHAR SET"))
		setting = &clause->charset;
	else if (parser_accept(parser, "DEFAULT COLLATE|COLLATE"))
		setting = &clause->collation;
	else
		return false;
	parser_accept(parser, "=");
	*setting = parser_setting(parser);
	return true;
}

static const char *
parse_engine(Parser *parser)
{
	static const char *const aliases[][2] = {
		{"innobase", "innodb"}, {"heap", "memory"},	   {"merge", "mrg_myisam"},
		{"maria", "aria"},		{"ndb", "ndbcluster"},
	};
	const char *engine;

	parser_accept(parser, "=");
	engine = parser_setting(parser);
	for (size_t i = 0; i < lengthof(aliases); i++)
		if (strcmp(engine, aliases[i][0]) == 0)
			return aliases[i][1];
	return engine;
}

static bool
accept_ignored_option(Parser *parser)
{
	for (size_t i = 0; i < lengthof(ignored_options); i++)
		if (parser_accept(parser, ignored_options[i]))
			return true;

	/* MariaDB's engines define options of their own. */
	return parser->context->flavor.mariadb && token_is_name(parser_peek(parser, 0)) &&
		   token_is(parser_peek(parser, 1), "=") && parser_name(parser);
}

bool
parse_table_option(Parser *parser, Changes *changes)
{
	if (parse_charset_option(parser, &changes->charset))
		return true;

	if (parser_accept(parser, "ENGINE|STORAGE ENGINE"))
		changes->engine = parse_engine(parser);
	else if (parser_accept(parser, "COMMENT"))
	{
		parser_accept(parser, "=");
		changes->comment = parser_comment(parser);
		changes->sets_comment = true;
	}
	else if (parser_accept(parser, "WITH SYSTEM VERSIONING"))
		changes->adds_versioning = true;
	else if (parser_accept(parser, "SEQUENCE"))
	{
		parser_accept(parser, "=");
		changes->is_sequence = strcmp(parser_take(parser).text.data, "1") == 0;
	}
	else if (parser_accept(parser, "UNION"))
	{
		parser_accept(parser, "=");
		parser_skip(parser);
		changes->copy_reason = "the tables of a MERGE table changed";
	}
	else if (accept_ignored_option(parser))
	{
		parser_accept(parser, "=");
		parser_take(parser);
	}
	else
		return false;
	return true;
}

/*
 * Collects the text of a PARTITION BY clause, for partitioning.c to parse.  The clause ends with
 * the statement, or at the query of CREATE TABLE ... SELECT, or at the START TRANSACTION that MySQL
 * logs in place of that query.
 */
void
parse_partitioning(Parser *parser, Changes *changes)
{
	Expression clause = {0};

	if (!parser_accept(parser, "PARTITION BY"))
		return;
	while (
		!parser_at_end(parser) &&
		!parser_at(parser, "START TRANSACTION|AS|IGNORE|REPLACE|SELECT|( SELECT|WITH|TABLE|VALUES"))
		expression_take(parser, &clause);
	changes->partitions.action = PARTITIONS_DEFINE;
	changes->partitions.text = expression_text(parser, clause);
}
