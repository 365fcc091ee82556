/*
 * ddl_cascades.c
 *		Noticing when the log brings a cascade that we cannot follow.
 *
 * enrol_check_cascades() refuses the child of such a cascade, but runs only when MySQL is asked for
 * the child's definition.  A statement in the log can create the foreign key, or its parent,
 * without MySQL being asked.  We then call ddl_give_up() on the child, so that the check runs.  If
 * the cascade still exists, the check stops the child with the reason.  If it is gone by then, the
 * child is mended.
 */
#include "postgres.h"

#include "follow/ddl.h"
#include "source/enrol.h"

#define PARENT_IS_MISSING "a cascade comes from a table that is not replicated"

/* A child that awaits its definition will be checked in any case. */
static void
give_up_on_children(const Ddl *ddl, List *children, const char *reason)
{
	ListCell *cell;

	foreach(cell, children)
	{
		Table *child = lfirst(cell);

		if (child->record->life.redefine != REDEFINE_LOST)
			ddl_give_up(ddl, child, reason);
	}
}

/* An alter worker may change the state of no table but its own. */
static bool
may_change(const Ddl *ddl, const Table *table)
{
	return ddl->applier->lane != LANE_ALTER || table->lane == LANE_ALTER;
}

/* Checks the links that come to or from the table with that name. */
static void
check_options(const Ddl *ddl, const TableName *name)
{
	Table *table = ddl_find(ddl, name);
	List *children = NIL;
	ListCell *cell;

	if (table == NULL)
		return;
	registry_link(ddl->registry, table);
	foreach(cell, list_concat_copy(table->parents, table->children))
	{
		const Link *link = lfirst(cell);

		if (link->parent != NULL && may_change(ddl, link->child) && !enrol_options_allow_link(link))
			children = list_append_unique_ptr(children, link->child);
	}
	give_up_on_children(ddl, children, "the options do not allow a cascade to be followed");
}

static void
check_loose_links(const Ddl *ddl)
{
	List *children = NIL;
	ListCell *cell;

	foreach(cell, registry_loose_links(ddl->registry))
	{
		const Link *link = lfirst(cell);
		const char *database = link->foreign_key->parent_database;
		const char *name = link->foreign_key->parent_name;

		/* A parent that does not exist yet will be taken in when it does, if a pattern says so. */
		if (link->child->lane != LANE_NONE && may_change(ddl, link->child) &&
			enrol_find_pattern(ddl->registry, database, name) == NULL &&
			upstream_may_have_table(ddl->registry->upstream, database, name))
			children = list_append_unique_ptr(children, link->child);
	}
	give_up_on_children(ddl, children, PARENT_IS_MISSING);
}

void
ddl_check_cascades(const Ddl *ddl)
{
	const Statement *statement = ddl->statement;

	for (int i = 0; i < statement->table_count; i++)
		check_options(ddl, &statement->tables[i]);
	if (statement->new_name != NULL)
		check_options(ddl, statement->new_name);
	check_loose_links(ddl);
}

/*
 * check_loose_links() can only ask about today's tables, and passes over a parent that has been
 * dropped since.  Rows in the log prove that the parent existed.
 */
void
ddl_check_unknown_parent(const Ddl *ddl, const TableName *name)
{
	Registry *registry = ddl->registry;
	List *children = NIL;
	ListCell *cell;

	check_options(ddl, name);
	foreach(cell, registry_loose_links(registry))
	{
		const Link *link = lfirst(cell);
		const SchemaForeignKey *key = link->foreign_key;

		if (ddl_names_are_equal(ddl, name, &(TableName){key->parent_database, key->parent_name}) &&
			!table_is_retired(&link->child->record->life))
			children = list_append_unique_ptr(children, link->child);
	}
	foreach(cell, children)
		ddl_doubt_rows(ddl->applier, lfirst(cell), PARENT_IS_MISSING, NULL);
	if (children != NIL && registry->upstream->online &&
		upstream_may_have_table(registry->upstream, name->database, name->name))
		give_up_on_children(ddl, children, PARENT_IS_MISSING);
}
