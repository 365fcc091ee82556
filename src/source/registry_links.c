/*
 * registry_links.c
 *		The cascades among the tables of a registry.
 *
 * A Link stands for a foreign key whose actions MySQL does not log, so that we must carry them out.
 * A link is allocated with the child's record, and is listed in both the child's `parents` and the
 * parent's `children`.  These lists are made when they are first needed.  Any change to the
 * registry advances its version, which has registry_link() renew them, so no list has to be kept up
 * to date.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "source/registry_internal.h"

/* Opens a table, and returns its links.  Their parents are not opened. */
static List *
links_to_parents(Registry *registry, Table *child)
{
	const TableRecord *record;
	ListCell *cell;

	if (!child->has_cascades || registry->upstream->server->logs_cascades)
		return NIL;
	record = registry_open(registry, child)->record;
	if (child->parents == NIL && record->definition != NULL && record->options.stream)
	{
		MemoryContext caller = MemoryContextSwitchTo(child->context);

		for (int i = 0; i < record->definition->foreign_key_count; i++)
		{
			Link link = {.child = child, .foreign_key = &record->definition->foreign_keys[i]};

			if (foreign_key_cascades(link.foreign_key))
				child->parents =
					lappend(child->parents, memcpy(palloc(sizeof(Link)), &link, sizeof(Link)));
		}
		MemoryContextSwitchTo(caller);
	}
	foreach(cell, child->parents)
	{
		Link *link = lfirst(cell);

		link->parent = registry_peek_name(registry, link->foreign_key->parent_database,
										  link->foreign_key->parent_name);
	}
	return child->parents;
}

static int
compare_ids(const ListCell *a, const ListCell *b)
{
	return ((const Table *) lfirst(a))->id - ((const Table *) lfirst(b))->id;
}

static void
link_to_children(Registry *registry, Table *parent)
{
	List *referrers = name_referrers(parent->entry);
	List *links = NIL;
	MemoryContext caller;
	int64 bytes = 0;
	ListCell *referrer;
	ListCell *cell;

	list_sort(referrers, compare_ids);
	foreach(referrer, referrers)
	{
		CHECK_FOR_INTERRUPTS();
		foreach(cell, links_to_parents(registry, lfirst(referrer)))
		{
			if (((Link *) lfirst(cell))->parent == parent)
				links = lappend(links, lfirst(cell));
		}
		bytes += ((Table *) lfirst(referrer))->bytes;
	}
	caller = MemoryContextSwitchTo(parent->context);
	list_free(parent->children);
	parent->children = list_copy(links);
	MemoryContextSwitchTo(caller);

	/*
	 * Every change to the parent needs its children's records, so closing them would only make us
	 * read them again.
	 */
	registry->needed_bytes = Max(registry->needed_bytes, bytes);
}

List *
registry_parents(Registry *registry, Table *table)
{
	ListCell *cell;

	foreach(cell, links_to_parents(registry, table))
		registry_open(registry, ((Link *) lfirst(cell))->parent);
	return table->parents;
}

void
registry_link(Registry *registry, Table *table)
{
	if (table->linked_version == registry->version || table->entry == NULL)
		return;
	registry_parents(registry, registry_open(registry, table));
	link_to_children(registry, table);
	table->linked_version = registry->version;
}

static List *
add_descendants(Registry *registry, List *tables, Table *table, uint64 walk)
{
	ListCell *cell;

	if (table->last_walk == walk)
		return tables;
	check_stack_depth();
	table->last_walk = walk;
	tables = lappend(tables, table);
	registry_link(registry, table);
	foreach(cell, table->children)
		tables = add_descendants(registry, tables, ((Link *) lfirst(cell))->child, walk);
	return tables;
}

List *
registry_descendants(Registry *registry, Table *table)
{
	return add_descendants(registry, NIL, table, ++registry->last_walk);
}

static bool
is_ahead(const Table *child, const Table *parent)
{
	return parent != NULL && parent->lane != LANE_MAIN && child->lane != LANE_NONE &&
		   child->lane != parent->lane;
}

static bool
is_ahead_of_a_parent(Registry *registry, Table *child)
{
	bool may_be = false;
	ListCell *cell;

	foreach(cell, child->references)
		may_be |= is_ahead(child, ((Reference *) lfirst(cell))->parent->table);
	foreach(cell, may_be ? links_to_parents(registry, child) : NIL)
	{
		if (is_ahead(child, ((Link *) lfirst(cell))->parent))
			return true;
	}
	return false;
}

List *
registry_take_tables_ahead(Registry *registry)
{
	List *ahead = NIL;
	ListCell *moved;
	ListCell *cell;

	foreach(moved, registry->moved)
	{
		Table *table = lfirst(moved);

		table->has_moved = false;
		if (table->entry == NULL)
			continue;
		foreach(cell, lappend(table->lane != LANE_MAIN ? name_referrers(table->entry) : NIL, table))
		{
			if (is_ahead_of_a_parent(registry, lfirst(cell)))
				ahead = lappend(ahead, lfirst(cell));
		}
	}
	list_free(registry->moved);
	registry->moved = NIL;
	return ahead;
}

List *
registry_loose_links(Registry *registry)
{
	List *links = NIL;
	ListCell *missed;
	ListCell *referrer;
	ListCell *cell;

	foreach(missed, registry->missed_names)
	{
		NameEntry *entry = lfirst(missed);

		entry->is_missed = entry->table == NULL && !dlist_is_empty(&entry->references);
		if (!entry->is_missed)
		{
			registry->missed_names = foreach_delete_current(registry->missed_names, missed);
			continue;
		}
		foreach(referrer, name_referrers(entry))
		{
			foreach(cell, links_to_parents(registry, lfirst(referrer)))
			{
				if (((Link *) lfirst(cell))->parent == NULL)
					links = lappend(links, lfirst(cell));
			}
		}
	}
	return links;
}

bool
registry_has_cascades(Registry *registry)
{
	dlist_iter iterator;

	dlist_foreach(iterator, &registry->entries)
	{
		Table *table = dlist_container(Table, node, iterator.cur);

		if (table->has_cascades && registry_open(registry, table)->record->options.stream &&
			table->record->life.place != PLACE_NOWHERE)
			return true;
	}
	return false;
}
