/*
 * registry.c
 *		The stream worker's picture of its source's tables, and of the cascades among them.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "catalog/pattern.h"
#include "source/registry.h"
#include "source/watch.h"

/* MySQL's names have at most 64 characters, of 3 bytes each. */
#define MYSQL_NAME_SIZE 200

typedef struct NameKey
{
	char database[MYSQL_NAME_SIZE];
	char name[MYSQL_NAME_SIZE];
} NameKey;

typedef struct NameEntry
{
	NameKey key;
	Table *table;
} NameEntry;

/* Versions never repeat, even from one registry to the next. */
static uint64 last_version;

static NameEntry *
search_name(Registry *registry, const char *database, const char *name, HASHACTION action)
{
	NameKey key = {0};

	strlcpy(key.database, origin_normal_name(registry->origin, database), MYSQL_NAME_SIZE);
	strlcpy(key.name, origin_normal_name(registry->origin, name), MYSQL_NAME_SIZE);
	return hash_search(registry->by_name, &key, action, NULL);
}

Table *
registry_find(Registry *registry, const char *database, const char *name)
{
	NameEntry *entry = search_name(registry, database, name, HASH_FIND);

	return entry ? entry->table : NULL;
}

Table *
registry_get(Registry *registry, int id)
{
	Table *table = hash_search(registry->by_id, &id, HASH_FIND, NULL);

	return table && table->record ? table : NULL;
}

List *
registry_lane_ids(const Registry *registry, LaneId lane)
{
	List *ids = NIL;
	ListCell *cell;

	foreach(cell, registry->tables)
	{
		const Table *table = lfirst(cell);

		if (table->lane == lane)
			ids = lappend_int(ids, table->id);
	}
	return ids;
}

static void
withdraw(Registry *registry, Table *table)
{
	const TableRecord *record = table->record;

	if (registry_find(registry, record->database, record->name) == table)
		search_name(registry, record->database, record->name, HASH_REMOVE);
	MemoryContextSetParent(table->context, CurTransactionContext);
	table->record = NULL;
	table->shape = NULL;
	table->watch = NULL;
}

Table *
registry_reload(Registry *registry, int id)
{
	MemoryContext context = AllocSetContextCreate(registry->context, "table", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	TableRecord *record = table_load(id);
	LogMarks marks = record && table_is_held(&record->life) ? ranges_load_marks(id) : (LogMarks){0};
	bool known;
	Table *table = hash_search(registry->by_id, &id, HASH_ENTER, &known);
	bool listed = known && table->record != NULL;

	registry->version = ++last_version;
	if (listed)
		withdraw(registry, table);
	else
		*table = (Table){.id = id};

	MemoryContextSwitchTo(registry->context);
	if (record == NULL || record->life.dropped)
	{
		/* Its entry stays, since a caller may be holding it. */
		registry->tables = list_delete_ptr(registry->tables, table);
		table->lane = LANE_NONE;
		MemoryContextSwitchTo(caller);
		MemoryContextDelete(context);
		return NULL;
	}
	if (!listed)
		registry->tables = lappend(registry->tables, table);
	MemoryContextSwitchTo(caller);

	table->record = record;
	table->context = context;
	table->partitions_shown_at = (LogPoint){0};
	table->marks = marks;
	if (record->life.place == PLACE_MAIN)
		table->lane = LANE_MAIN;
	else if (table->lane == LANE_MAIN || !table_can_catch_up(&record->life))
		table->lane = LANE_NONE;
	search_name(registry, record->database, record->name, HASH_ENTER)->table = table;
	return table;
}

void
registry_reload_patterns(Registry *registry)
{
	MemoryContext caller = MemoryContextSwitchTo(registry->context);

	registry->version = ++last_version;
	registry->patterns = pattern_load_all(registry->origin->source->id);
	MemoryContextSwitchTo(caller);
}

Registry *
registry_load(Origin *origin)
{
	MemoryContext context =
		AllocSetContextCreate(origin->context, "registry", ALLOCSET_DEFAULT_SIZES);
	Registry *registry = MemoryContextAllocZero(context, sizeof(Registry));
	HASHCTL ids = {.keysize = sizeof(int), .entrysize = sizeof(Table), .hcxt = context};
	HASHCTL names = {.keysize = sizeof(NameKey), .entrysize = sizeof(NameEntry), .hcxt = context};
	int flags = HASH_ELEM | HASH_BLOBS | HASH_CONTEXT;
	ListCell *cell;

	registry->origin = origin;
	registry->context = context;
	registry->link_context = AllocSetContextCreate(context, "links", ALLOCSET_DEFAULT_SIZES);
	registry->by_id = hash_create("tables by id", 64, &ids, flags);
	registry->by_name = hash_create("tables by name", 64, &names, flags);
	registry_reload_patterns(registry);
	foreach(cell, table_ids(origin->source->id))
	{
		CHECK_FOR_INTERRUPTS();
		registry_reload(registry, lfirst_int(cell));
	}
	return registry;
}

void
registry_free(Registry *registry)
{
	MemoryContextDelete(registry->context);
}

Shape *
registry_shape(Registry *registry, Table *table)
{
	if (table->shape == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(table->context);

		table->shape = shape_create(table->record, table->record->definition,
									registry->origin->server->version);
		MemoryContextSwitchTo(caller);
	}
	return table->shape;
}

Mapping *
registry_mapping(Registry *registry, Table *table)
{
	return registry_shape(registry, table)->source;
}

static void
link_to_parents(Registry *registry, Table *child)
{
	const TableRecord *record = child->record;
	const SchemaTable *definition = record->definition;

	for (int i = 0;
		 definition != NULL && record->options.stream && i < definition->foreign_key_count; i++)
	{
		const SchemaForeignKey *foreign_key = &definition->foreign_keys[i];
		Link *link;

		if (!foreign_key_cascades(foreign_key))
			continue;
		link = palloc(sizeof(Link));
		link->child = child;
		link->foreign_key = foreign_key;
		link->parent =
			registry_find(registry, foreign_key->parent_database, foreign_key->parent_name);
		registry->links = lappend(registry->links, link);
		child->parents = lappend(child->parents, link);
		if (link->parent != NULL)
			link->parent->children = lappend(link->parent->children, link);
	}
}

void
registry_link(Registry *registry)
{
	MemoryContext caller;
	ListCell *cell;

	if (registry->linked_version == registry->version || registry->origin->server->logs_cascades)
		return;
	MemoryContextReset(registry->link_context);
	caller = MemoryContextSwitchTo(registry->link_context);
	registry->links = NIL;
	foreach(cell, registry->tables)
	{
		Table *table = lfirst(cell);

		table->parents = table->children = NIL;
	}
	foreach(cell, registry->tables)
		link_to_parents(registry, lfirst(cell));
	registry->linked_version = registry->version;
	MemoryContextSwitchTo(caller);
}

List *
registry_add_descendants(List *tables, Table *table)
{
	ListCell *cell;

	if (list_member_ptr(tables, table))
		return tables;
	check_stack_depth();
	tables = lappend(tables, table);
	foreach(cell, table->children)
		tables = registry_add_descendants(tables, ((Link *) lfirst(cell))->child);
	return tables;
}

bool
registry_has_cascades(const Registry *registry)
{
	ListCell *cell;

	foreach(cell, registry->tables)
	{
		const TableRecord *record = ((Table *) lfirst(cell))->record;
		const SchemaTable *definition =
			record->life.place != PLACE_NOWHERE ? record->definition : NULL;

		if (definition != NULL && record->options.stream && first_cascade(definition) != NULL)
			return true;
	}
	return false;
}

void
registry_watch(Table *table, Watch *watch)
{
	if (table->watch != NULL)
		watch_free(table->watch);
	table->watch = watch;
}
