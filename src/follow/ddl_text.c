/*
 * ddl_text.c
 *		Doubting whatever a statement that was logged as text may have changed.
 *
 * Through a trigger, a view or a function, a statement can change tables that it does not name.  We
 * call that a "detour".  An account that may only SELECT can see no triggers, so every table is
 * mended in each database that the statement writes to.  Other databases are mended if there is a
 * sign of a detour.  But MySQL may log the list of databases that the statement opened, and a
 * database that is not on that list is safe.
 *
 * We ask the server for such objects, and ddl_objects.c adds those that it knows from the log.
 * While the server is down, we assume that any statement may have taken a detour.
 *
 * A statement that merely reads a replicated table, as those of pt-table-checksum do, is no sign of
 * a detour.
 */
#include "postgres.h"

#include "nodes/value.h"

#include "catalog/detours.h"
#include "follow/ddl.h"
#include "schema/parser.h"
#include "source/enrol.h"
#include "source/objects.h"

/* What a statement's words say, given the objects that the server has. */
typedef struct Reach
{
	Upstream *upstream;
	const Statement *statement;
	const QueryEvent *query;
	bool examined;
	bool has_detour;
	bool writes_parent; /* it writes to the parent of a foreign key */
	bool reads_parent;
	List *read_databases;
	List *absent; /* the Detours that were looked for in vain */
} Reach;

/*
 * Whether the server noted which databases were opened, even if it then logged an empty list.
 * MariaDB never does, nor MySQL 5.7 for the DELETE that it logs for a MEMORY table after a restart.
 */
static bool
tracks_databases(const QueryEvent *query)
{
	return query->accessed != NULL;
}

/*
 * MySQL logs which databases a statement has opened, but logs an empty list if it opened a table
 * that a foreign key refers to.  Returns whether this table could explain an empty list.
 */
static bool
is_parent(const Reach *reach, const TableName *name)
{
	return tracks_databases(reach->query) && reach->query->accessed_size == 0 &&
		   objects_include(reach->upstream, KNOWN_PARENT_TABLE, name);
}

static bool
finds_detour(Reach *reach, DetourKind kind, const TableName *name)
{
	static const ObjectKind listed_as[] = {
		[DETOUR_TRIGGER] = KNOWN_TABLE_WITH_TRIGGER,
		[DETOUR_VIEW] = KNOWN_VIEW,
		[DETOUR_FUNCTION] = KNOWN_FUNCTION,
	};
	Detour *detour;
	ListCell *cell;

	/* A long INSERT may call the same function in each of its rows. */
	foreach(cell, reach->absent)
	{
		detour = lfirst(cell);
		if (detour->kind == kind && strcmp(detour->reached_by.name, name->name) == 0 &&
			strcmp(detour->reached_by.database, name->database) == 0)
			return false;
	}
	detour = palloc(sizeof(Detour));
	*detour = (Detour){kind, *name};
	if (objects_include(reach->upstream, listed_as[kind], name) ||
		detour_is_logged(reach->upstream->source->id, detour))
		return true;
	reach->absent = lappend(reach->absent, detour);
	return false;
}

static void
note_written(Reach *reach, const TableName *name)
{
	reach->has_detour |=
		finds_detour(reach, DETOUR_VIEW, name) || finds_detour(reach, DETOUR_TRIGGER, name);
	reach->writes_parent |= is_parent(reach, name);
}

static void
note_read(Reach *reach, const TableName *name)
{
	if (!objects_include(reach->upstream, KNOWN_TABLE, name))
		return;
	reach->read_databases =
		list_append_unique(reach->read_databases, makeString(pstrdup(name->database)));
	reach->reads_parent |= is_parent(reach, name);

	/* Assume that a view calls a function, since the account may not be allowed to see its text. */
	reach->has_detour |= objects_include(reach->upstream, KNOWN_VIEW, name) &&
						 objects_include_functions(reach->upstream);
}

/*
 * Whether a name that is followed by a parenthesis is a stored function.  It may also be the table
 * of an INSERT.
 */
static bool
is_stored_function(Reach *reach, const TableName *name, bool qualified)
{
	const Statement *statement = reach->statement;

	if (qualified &&
		(statement->table_count == 0 || strcmp(name->name, statement->tables[0].name) != 0))
		return true;
	return finds_detour(reach, DETOUR_FUNCTION, name);
}

/* Any name after the first FROM is taken for a table's, if there is such a table. */
static void
examine(Reach *reach)
{
	const Statement *statement = reach->statement;
	const QueryEvent *query = reach->query;
	Parser *parser = parser_create(query->text, query->length,
								   upstream_statement_context(reach->upstream, query));
	bool after_from = false;
	ListCell *cell;

	/* MySQL logs these statements only if they have written to some table, which takes a detour. */
	reach->has_detour = parser_at(parser, "SELECT|DO|CALL");
	for (int i = 0; statement->kind == STATEMENT_DML && i < statement->table_count; i++)
		note_written(reach, &statement->tables[i]);

	while (statement->fills_from_query && !parser_at_end(parser) &&
		   !parser_at(parser, "SELECT|VALUES"))
		parser_take(parser);
	while (!reach->has_detour && !parser_at_end(parser))
	{
		bool qualified = token_is(parser_peek(parser, 1), ".");
		TableName name;

		if (parser_at(parser, "FROM") || !token_is_name(parser_peek(parser, 0)))
		{
			after_from |= token_is(parser_take(parser), "FROM");
			continue;
		}
		name = parser_table_name(parser);
		if (parser_at(parser, "("))
			reach->has_detour = is_stored_function(reach, &name, qualified);
		else if (after_from)
			note_read(reach, &name);
	}
	reach->has_detour |= parser->problem != NULL || !reach->upstream->online;
	foreach(cell, reach->has_detour ? NIL : reach->absent)
		detour_assume_absent(reach->upstream->source->id, lfirst(cell));
	reach->examined = true;
}

static bool
is_written(const Ddl *ddl, const char *database)
{
	const Statement *statement = ddl->statement;

	for (int i = 0; statement->kind == STATEMENT_DML && i < statement->table_count; i++)
		if (strcmp(upstream_normal_name(ddl->registry->upstream, statement->tables[i].database),
				   database) == 0)
			return true;
	return false;
}

static bool
is_listed(const Ddl *ddl, const char *database)
{
	const char *end = ddl->query.accessed + ddl->query.accessed_size;

	for (const char *next = ddl->query.accessed; next < end; next += strlen(next) + 1)
		if (strcmp(upstream_normal_name(ddl->registry->upstream, next), database) == 0)
			return true;
	return false;
}

static bool
may_have_changed(const Ddl *ddl, Reach *reach, Table *table)
{
	const char *database = table->name.database;
	bool has_list = ddl->query.accessed_size > 0;

	if (is_written(ddl, database))
		return true;
	if (has_list && !is_listed(ddl, database))
		return false;
	if (!reach->examined)
		examine(reach);
	if (reach->has_detour || !tracks_databases(reach->query))
		return reach->has_detour;

	/*
	 * If the log lists a database that the text does not explain, the statement reached it by a
	 * detour or as a foreign key's parent.
	 */
	if (has_list)
		return !list_member(reach->read_databases, makeString(pstrdup(database)));
	if (!reach->reads_parent && !reach->writes_parent)
		return true;

	/*
	 * Only where the server logs cascades can we have a child without its parent.  Otherwise the
	 * parent is replicated too, and its mend spreads to the child.
	 */
	return reach->writes_parent && reach->upstream->server->logs_cascades &&
		   (table->has_cascades || registry_open(ddl->registry, table)->record->definition == NULL);
}

/* This runs for every table at every such statement, so it avoids opening the table. */
static bool
is_in_doubt_already(const Ddl *ddl, const Table *table)
{
	return (table->record ? table_is_in_full_doubt(&table->record->life) : table->was_in_doubt) &&
		   registry_peek_referrers(ddl->registry, &table->name) == NIL;
}

void
ddl_doubt_reached_tables(const Ddl *ddl)
{
	Reach reach = {ddl->registry->upstream, ddl->statement, &ddl->query};
	const char *detail = NULL;
	bool detail_is_known = false;
	ListCell *cell;

	/* MySQL lets the query of a CREATE TABLE write to no other table. */
	if (ddl->statement->fills_from_query &&
		!flavor_has(reach.upstream->server->flavor, TRAIT_CREATE_SELECT_MAY_WRITE))
		return;
	foreach(cell, registry_peek_all(ddl->registry))
	{
		Table *table = lfirst(cell);

		registry_trim(ddl->registry);
		if (table->lane != ddl->applier->lane || is_in_doubt_already(ddl, table) ||
			!may_have_changed(ddl, &reach, table) ||
			!applier_applies_to(ddl->applier, registry_open(ddl->registry, table)))
			continue;

		/*
		 * Leave out the statement's text if any table hides columns, since it may quote their
		 * values.
		 */
		if (!detail_is_known && !enrol_some_table_hides(ddl->registry))
			detail = ddl->statement->text;
		detail_is_known = true;
		ddl_doubt_rows(
			ddl->applier, table,
			"a statement that may have changed the table was logged as text, not as rows", detail);
	}
}
