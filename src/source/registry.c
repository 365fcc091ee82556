/*
 * registry.c
 *		The stream worker's picture of its source's tables.
 *
 * A source may have tens of thousands of tables, and a worker starts over after every configuring
 * call and every failed batch.  So the registry has two levels.  Every table has a small entry,
 * and one query reads them all: its name, its lane, and the names that its foreign keys refer to.
 * A table's record, with its definition and shape, is read when it is first asked for, and is
 * dropped again when the records take too much memory.
 *
 * Each name also lists the tables that refer to it, whether or not a replicated table has that
 * name.  So registry_links.c finds a table's children without looking at any other table.
 */
#include "postgres.h"

#include "access/xact.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "base/errcodes.h"
#include "catalog/deferred.h"
#include "catalog/pattern.h"
#include "relation/blame.h"
#include "shape/rules.h"
#include "source/registry_internal.h"
#include "source/watch.h"

/* A test builds with a lower limit. */
#ifndef MAX_RECORD_BYTES
#define MAX_RECORD_BYTES ((int64) 32 * 1024 * 1024)
#endif

/* Versions never repeat, even from one registry to the next. */
static uint64 last_version;

/*
 * The records that reloads have replaced, until the next commit or until the registry is trimmed.
 * An abort does not free them, since the error may be blamed on one of them; see relation/blame.h.
 */
static MemoryContext retired_records;
static int64 retired_bytes;

static uint32
hash_name(const void *key, Size size)
{
	const TableName *name = key;

	return hash_combine(string_hash(name->database, PG_INT32_MAX),
						string_hash(name->name, PG_INT32_MAX));
}

static int
compare_names(const void *a, const void *b, Size size)
{
	const TableName *first = a;
	const TableName *second = b;

	return strcmp(first->name, second->name) != 0 || strcmp(first->database, second->database) != 0;
}

static NameEntry *
search_name(Registry *registry, const char *database, const char *name, HASHACTION action)
{
	TableName key = {upstream_normal_name(registry->upstream, database),
					 upstream_normal_name(registry->upstream, name)};
	bool known;
	NameEntry *entry = hash_search(registry->by_name, &key, action, &known);

	if (entry != NULL && !known)
	{
		*entry = (NameEntry){{MemoryContextStrdup(registry->context, key.database),
							  MemoryContextStrdup(registry->context, key.name)}};
		dlist_init(&entry->references);
	}
	return entry;
}

/* Appends to one of the registry's own lists, in the registry's memory context. */
static List *
remember(const Registry *registry, List *list, void *member)
{
	MemoryContext caller = MemoryContextSwitchTo(registry->context);

	list = lappend(list, member);
	MemoryContextSwitchTo(caller);
	return list;
}

static void
note_if_missed(Registry *registry, NameEntry *entry)
{
	if (entry->is_missed || entry->table != NULL || dlist_is_empty(&entry->references))
		return;
	entry->is_missed = true;
	registry->missed_names = remember(registry, registry->missed_names, entry);
}

static void
enter_table(Registry *registry, Table *table, const TableOutline *outline, bool hides)
{
	NameEntry *entry = search_name(registry, outline->database, outline->name, HASH_ENTER);

	entry->table = table;
	table->entry = entry;
	table->name = entry->key;
	table->has_cascades = outline->has_cascades;
	table->hides = hides;
	if (hides)
		dlist_push_tail(&registry->hiders, &table->hider_node);
	for (int i = 0; i < list_length(outline->parent_names); i += 2)
	{
		Reference *reference = MemoryContextAlloc(registry->context, sizeof(Reference));

		reference->child = table;
		reference->parent = search_name(registry, list_nth(outline->parent_names, i),
										list_nth(outline->parent_names, i + 1), HASH_ENTER);
		dlist_push_tail(&reference->parent->references, &reference->node);
		table->references = remember(registry, table->references, reference);
		note_if_missed(registry, reference->parent);
	}
	if (!table->has_moved)
		registry->moved = remember(registry, registry->moved, table);
	table->has_moved = true;
}

static void
withdraw_table(Registry *registry, Table *table)
{
	ListCell *cell;

	foreach(cell, table->references)
		dlist_delete(&((Reference *) lfirst(cell))->node);
	list_free_deep(table->references);
	table->references = NIL;
	if (table->hides)
		dlist_delete(&table->hider_node);
	if (table->entry->table == table)
		table->entry->table = NULL;
	note_if_missed(registry, table->entry);
	table->entry = NULL;
}

static void
measure_record(Registry *registry, Table *table)
{
	int64 bytes = (int64) MemoryContextMemAllocated(table->context, true);

	registry->record_bytes += bytes - table->bytes;
	table->bytes = bytes;
}

/* A record in a context of its own, or NULL if the table has been dropped or removed. */
static TableRecord *
read_record(int id, LogMarks *marks)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "table", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	TableRecord *record = table_load(id);

	*marks = record && table_is_held(&record->life) ? ranges_load_marks(id) : (LogMarks){0};
	MemoryContextSwitchTo(caller);
	if (record != NULL && !record->life.dropped)
		return record;
	MemoryContextDelete(context);
	return NULL;
}

static void
keep_record(Registry *registry, Table *table, TableRecord *record, LogMarks marks)
{
	table->record = record;
	table->marks = marks;
	table->context = GetMemoryChunkContext(record);
	MemoryContextSetParent(table->context, registry->context);
	dlist_push_tail(&registry->opened, &table->opened_node);
	measure_record(registry, table);
}

/* The caller disposes of the record's context. */
static void
forget_record(Registry *registry, Table *table)
{
	dlist_delete(&table->opened_node);
	registry->record_bytes -= table->bytes;
	table->bytes = 0;
	table->record = NULL;
	table->marks.low_gtids = NULL;
	table->shape = NULL;
	table->watch = NULL;
	table->parents = table->children = NIL;
	table->partitions_shown_at = (LogPoint){0};
}

Table *
registry_open(Registry *registry, Table *table)
{
	MemoryContext caller = CurrentMemoryContext;
	bool needs_transaction;
	TableRecord *record;
	LogMarks marks;

	if (table == NULL || likely(table->record != NULL))
		return table;
	needs_transaction = !IsTransactionState();
	if (needs_transaction)
		StartTransactionCommand();
	record = read_record(table->id, &marks);

	/* A batch runs without the source's lock, so a call may have changed the table under it. */
	if (record == NULL || (table->lane == LANE_MAIN) != (record->life.place == PLACE_MAIN))
		ereport(ERROR, errcode(ERRCODE_SUPERSEDED), errmsg("the configuration has changed"));
	keep_record(registry, table, record, marks);
	if (needs_transaction)
		CommitTransactionCommand();
	MemoryContextSwitchTo(caller);
	return table;
}

Table *
registry_peek(Registry *registry, int id)
{
	Table *table = hash_search(registry->by_id, &id, HASH_FIND, NULL);

	return table && table->entry ? table : NULL;
}

Table *
registry_peek_name(Registry *registry, const char *database, const char *name)
{
	NameEntry *entry = search_name(registry, database, name, HASH_FIND);

	return entry ? entry->table : NULL;
}

static bool
is_renamed_between(const Registry *registry, int id, LogPoint point, const ListCell *end)
{
	ListCell *cell;

	foreach(cell, registry->former_names)
	{
		const FormerName *former = lfirst(cell);

		if (cell == end)
			break;
		if (former->table_id == id && point_compare(point, former->until) <= 0)
			return true;
	}
	return false;
}

/* A table's name at a given point is the name that its next rename takes away. */
Table *
registry_peek_name_at(Registry *registry, const TableName *name, LogPoint point, LogPoint *until)
{
	TableName normal = {upstream_normal_name(registry->upstream, name->database),
						upstream_normal_name(registry->upstream, name->name)};
	Table *table;
	ListCell *cell;

	*until = (LogPoint){0};
	foreach(cell, registry->former_names)
	{
		const FormerName *former = lfirst(cell);

		if (point_compare(point, former->until) > 0)
			continue;
		if (!point_is_valid(*until))
			*until = former->until;
		if (compare_names(&former->name, &normal, 0) == 0 &&
			!is_renamed_between(registry, former->table_id, point, cell))
			return registry_peek(registry, former->table_id);
	}
	table = registry_peek_name(registry, name->database, name->name);
	return table != NULL && is_renamed_between(registry, table->id, point, NULL) ? NULL : table;
}

void
registry_keep_former_name(Registry *registry, const Table *table, LogPoint until)
{
	FormerName *former = MemoryContextAlloc(registry->context, sizeof(FormerName));

	*former = (FormerName){table->id, until, table->name};
	registry->former_names = remember(registry, registry->former_names, former);
	journal_note_statement(table->id, until, &table->name);
}

Table *
registry_get(Registry *registry, int id)
{
	return registry_open(registry, registry_peek(registry, id));
}

Table *
registry_find(Registry *registry, const char *database, const char *name)
{
	return registry_open(registry, registry_peek_name(registry, database, name));
}

List *
registry_peek_all(Registry *registry)
{
	List *tables = NIL;
	dlist_iter iterator;

	dlist_foreach(iterator, &registry->entries)
	{
		tables = lappend(tables, dlist_container(Table, node, iterator.cur));
	}
	return tables;
}

List *
registry_peek_hiders(Registry *registry)
{
	List *tables = NIL;
	dlist_iter iterator;

	dlist_foreach(iterator, &registry->hiders)
	{
		tables = lappend(tables, dlist_container(Table, hider_node, iterator.cur));
	}
	return tables;
}

List *
name_referrers(NameEntry *entry)
{
	List *tables = NIL;
	dlist_iter iterator;

	dlist_foreach(iterator, &entry->references)
	{
		Table *child = dlist_container(Reference, node, iterator.cur)->child;

		/* A table's references are entered together, so those to one name are adjacent. */
		if (tables == NIL || llast(tables) != child)
			tables = lappend(tables, child);
	}
	return tables;
}

List *
registry_peek_referrers(Registry *registry, const TableName *parent)
{
	NameEntry *entry = search_name(registry, parent->database, parent->name, HASH_FIND);

	return entry ? name_referrers(entry) : NIL;
}

List *
registry_lane_ids(Registry *registry, LaneId lane)
{
	List *ids = NIL;
	dlist_iter iterator;

	dlist_foreach(iterator, &registry->entries)
	{
		const Table *table = dlist_container(Table, node, iterator.cur);

		if (table->lane == lane)
			ids = lappend_int(ids, table->id);
	}
	return ids;
}

static Table *
add_table(Registry *registry, int id)
{
	bool known;
	Table *table = hash_search(registry->by_id, &id, HASH_ENTER, &known);

	*table = (Table){.id = id, .has_moved = known && table->has_moved};
	dlist_push_tail(&registry->entries, &table->node);
	return table;
}

static void
free_retired_records(void)
{
	if (retired_records != NULL)
		MemoryContextReset(retired_records);
	retired_bytes = 0;
}

static void
end_transaction(XactEvent event, void *arg)
{
	if (event == XACT_EVENT_COMMIT)
		free_retired_records();
}

static void
retire_record(Registry *registry, Table *table)
{
	if (retired_records == NULL)
	{
		retired_records =
			AllocSetContextCreate(TopMemoryContext, "retired records", ALLOCSET_SMALL_SIZES);
		RegisterXactCallback(end_transaction, NULL);
	}
	MemoryContextSetParent(table->context, retired_records);
	retired_bytes += table->bytes;
	forget_record(registry, table);
}

Table *
registry_reload(Registry *registry, int id)
{
	Table *table = registry_peek(registry, id);
	LogMarks marks;
	TableRecord *record = read_record(id, &marks);
	TableOutline outline;

	registry->version = ++last_version;
	if (table != NULL)
		withdraw_table(registry, table);
	else
		table = add_table(registry, id);
	if (table->record != NULL)
		retire_record(registry, table);
	if (record == NULL)
	{
		/* The struct stays, since a caller may be holding it. */
		dlist_delete(&table->node);
		table->lane = LANE_NONE;
		return NULL;
	}

	keep_record(registry, table, record, marks);
	if (record->life.place == PLACE_MAIN)
		table->lane = LANE_MAIN;
	else if (table->lane == LANE_MAIN || !table_can_catch_up(&record->life))
		table->lane = LANE_NONE;
	outline = table_outline(record);
	enter_table(registry, table, &outline, rules_hide_something(&record->options));
	return table;
}

void
registry_reload_patterns(Registry *registry)
{
	MemoryContext caller;

	/* A caller may be holding a pattern. */
	if (registry->pattern_context != NULL)
		MemoryContextSetParent(registry->pattern_context, CurTransactionContext);
	registry->pattern_context =
		AllocSetContextCreate(registry->context, "patterns", ALLOCSET_DEFAULT_SIZES);
	caller = MemoryContextSwitchTo(registry->pattern_context);
	registry->version = ++last_version;
	registry->patterns = pattern_load_all(registry->upstream->source->id);
	MemoryContextSwitchTo(caller);
}

static void
enter_all_tables(Registry *registry)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "outlines", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	TableOptions options = {.json = ""};
	ListCell *cell;

	foreach(cell, table_load_outlines(registry->upstream->source->id))
	{
		const TableOutline *outline = lfirst(cell);
		Table *table = add_table(registry, outline->id);

		CHECK_FOR_INTERRUPTS();
		if (strcmp(options.json, outline->options) != 0)
			options = options_parse(outline->options);
		table->lane = outline->in_main_stream ? LANE_MAIN : LANE_NONE;

		/*
		 * Keep the tables of the main lane out of the list `moved`, which enter_table() skips if
		 * has_moved is set.  Such a table can be ahead of its parent only if the parent is behind,
		 * and registry_take_tables_ahead() then finds it through that parent.
		 */
		table->has_moved = outline->in_main_stream;
		enter_table(registry, table, outline, rules_hide_something(&options));
		table->has_moved = !outline->in_main_stream;
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
}

Registry *
registry_load(Upstream *upstream)
{
	MemoryContext context =
		AllocSetContextCreate(upstream->context, "registry", ALLOCSET_DEFAULT_SIZES);
	Registry *registry = MemoryContextAllocZero(context, sizeof(Registry));
	HASHCTL ids = {.keysize = sizeof(int), .entrysize = sizeof(Table), .hcxt = context};
	HASHCTL names = {.keysize = sizeof(TableName),
					 .entrysize = sizeof(NameEntry),
					 .hash = hash_name,
					 .match = compare_names,
					 .hcxt = context};
	MemoryContext caller = MemoryContextSwitchTo(context);

	registry->former_names = journal_former_names(upstream->source->id);
	MemoryContextSwitchTo(caller);
	registry->upstream = upstream;
	registry->context = context;
	registry->by_id = hash_create("tables by id", 64, &ids, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	registry->by_name = hash_create("tables by name", 64, &names,
									HASH_ELEM | HASH_FUNCTION | HASH_COMPARE | HASH_CONTEXT);
	dlist_init(&registry->entries);
	dlist_init(&registry->opened);
	dlist_init(&registry->hiders);
	registry_reload_patterns(registry);
	enter_all_tables(registry);
	return registry;
}

void
registry_free(Registry *registry)
{
	MemoryContextDelete(registry->context);
}

/*
 * Whether the table's record is in use, or has state in memory that could not be read back from the
 * catalog.
 */
static bool
must_stay_open(const Table *table)
{
	return table->watch != NULL || table->record == blame_current()->table ||
		   point_is_valid(table->partitions_shown_at);
}

bool
registry_is_full(const Registry *registry)
{
	return registry->record_bytes + retired_bytes > registry->needed_bytes + MAX_RECORD_BYTES;
}

void
registry_trim(Registry *registry)
{
	dlist_mutable_iter iterator;

	if (likely(!registry_is_full(registry)))
		return;
	dlist_foreach_modify(iterator, &registry->opened)
	{
		Table *table = dlist_container(Table, opened_node, iterator.cur);

		Assert(table->work == NULL);
		if (must_stay_open(table))
			continue;
		table->was_in_doubt = table_is_in_full_doubt(&table->record->life);
		forget_record(registry, table);
		MemoryContextDelete(table->context);
	}
	if (blame_current()->table == NULL)
		free_retired_records();
	registry->needed_bytes = registry->record_bytes + retired_bytes;
	registry->version = ++last_version;
}

Shape *
registry_shape(Registry *registry, Table *table)
{
	if (table->shape == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(table->context);

		table->shape = shape_create(table->record, table->record->definition,
									registry->upstream->server->flavor.version);
		MemoryContextSwitchTo(caller);
		measure_record(registry, table);
	}
	return table->shape;
}

Mapping *
registry_mapping(Registry *registry, Table *table)
{
	return registry_shape(registry, table)->source;
}

void
registry_watch(Table *table, Watch *watch)
{
	if (table->watch != NULL)
		watch_free(table->watch);
	table->watch = watch;
}
