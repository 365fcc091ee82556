/*
 * ddl_objects.c
 *		Following the statements that create and drop triggers, views and functions.
 *
 * Through such an object, a statement that was logged as text can change tables in another
 * database.  So ddl_text.c asks the server whether such objects exist.  But the answer lacks
 * objects that have been dropped since, and those that the account may not see, which usually
 * includes every trigger.  The log makes up for that in two ways:
 *
 * - An object that is created in the log is remembered until it is dropped in the log.
 * - An older object is revealed when it is dropped in the log.  If we had judged a statement
 *	 harmless because we knew of no such object, every table is then mended.
 */
#include "postgres.h"

#include "apply/work.h"
#include "catalog/detours.h"
#include "follow/ddl.h"
#include "schema/parser.h"
#include "source/doubt.h"

static int
source_id(const Ddl *ddl)
{
	return ddl->registry->upstream->source->id;
}

/* Reads up to the object's name.  Gives false if the statement is about anything else. */
static bool
parse_kind(Parser *parser, DetourKind *kind)
{
	if (parser_at(parser, "ALGORITHM|DEFINER|SQL SECURITY|AGGREGATE"))
		while (!parser_at_end(parser) &&
			   !parser_at(parser, "TRIGGER|VIEW|FUNCTION|PROCEDURE|EVENT|PACKAGE"))
			parser_take(parser);
	if (parser_accept(parser, "TRIGGER"))
		*kind = DETOUR_TRIGGER;
	else if (parser_accept(parser, "VIEW"))
		*kind = DETOUR_VIEW;
	else if (parser_accept(parser, "FUNCTION"))
		*kind = DETOUR_FUNCTION;
	else
		return false;
	parser_accept(parser, "IF NOT EXISTS|IF EXISTS");
	return true;
}

/* Tables of both lanes are doubted, since either lane may have made the assumption. */
static void
follow_drop(const Ddl *ddl, DetourKind kind, const TableName *name)
{
	const char *reason;
	ListCell *cell;

	if ((ddl->applier->lane == LANE_MAIN && detour_remove(source_id(ddl), kind, name)) ||
		!detour_refute_absence(source_id(ddl), kind, name))
		return;
	reason = psprintf(
		"a statement that was logged as text may have reached the table through %s.%s, which has been dropped since",
		name->database, name->name);
	applier_release_tables(ddl->applier);
	foreach(cell, registry_peek_all(ddl->registry))
	{
		Table *table = lfirst(cell);

		registry_trim(ddl->registry);
		if (registry_open(ddl->registry, table)->record->options.stream)
			ddl->applier->restructured |= doubt_table(table, reason, NULL);
	}
}

static void
follow_create(const Ddl *ddl, Parser *parser, DetourKind kind, bool replaces)
{
	TableName name = parser_table_name(parser);
	Detour detour = {kind, name};

	if (kind == DETOUR_TRIGGER)
	{
		while (!parser_at_end(parser) && !parser_accept(parser, "ON"))
			parser_take(parser);
		detour.reached_by.name = parser_table_name(parser).name;
	}
	if (parser->problem != NULL)
		return;
	if (replaces)
		follow_drop(ddl, kind, &name);
	if (ddl->applier->lane == LANE_MAIN)
		detour_add(source_id(ddl), &detour, name.name);
}

static void
follow_object(const Ddl *ddl)
{
	Parser *parser =
		parser_create(ddl->query.text, ddl->query.length,
					  upstream_statement_context(ddl->registry->upstream, &ddl->query));
	bool replaces = parser_accept(parser, "CREATE OR REPLACE");
	DetourKind kind;

	if (replaces || parser_accept(parser, "CREATE"))
	{
		if (parse_kind(parser, &kind))
			follow_create(ddl, parser, kind, replaces);
	}
	else if (parser_accept(parser, "DROP") && parse_kind(parser, &kind))
		do
		{
			TableName name = parser_table_name(parser);

			follow_drop(ddl, kind, &name);
		} while (parser_accept(parser, ","));
}

/* A trigger is renamed or dropped along with its table. */
static void
follow_tables(const Ddl *ddl)
{
	const Statement *statement = ddl->statement;
	const TableName *tables = statement->tables;

	if (statement->kind == STATEMENT_RENAME_TABLES)
		for (int i = 0; i < statement->table_count; i += 2)
			detours_rename(source_id(ddl), &tables[i], &tables[i + 1]);
	else if (statement->kind == STATEMENT_ALTER_TABLE && statement->new_name != NULL)
		detours_rename(source_id(ddl), &tables[0], statement->new_name);
	else if (statement->kind == STATEMENT_DROP_TABLES && ddl->query.error_code == 0)
		for (int i = 0; i < statement->table_count; i++)
			detours_remove_with(source_id(ddl), tables[i].database, tables[i].name);
	else if (statement->kind == STATEMENT_DROP_DATABASE)
		detours_remove_with(source_id(ddl), statement->database, NULL);
}

void
ddl_follow_objects(const Ddl *ddl)
{
	if (ddl->statement->kind == STATEMENT_IRRELEVANT)
		follow_object(ddl);
	else if (ddl->applier->lane == LANE_MAIN)
		follow_tables(ddl);
}
