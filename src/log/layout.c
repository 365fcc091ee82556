/*
 * layout.c
 *		TABLE_MAP events, which come again with every statement, each parsed and checked once.
 *
 * The log repeats a table's TABLE_MAP event before every statement.  This cache lets us parse and
 * check each distinct map only once.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "utils/memutils.h"

#include "log/layout.h"
#include "source/enrol.h"

#define MAX_CACHE_BYTES ((size_t) 32 * 1024 * 1024)

typedef struct LayoutSlot
{
	uint64 table_id;
	TableLayout *layout;
	char status;
} LayoutSlot;

#define SH_PREFIX slots
#define SH_ELEMENT_TYPE LayoutSlot
#define SH_KEY_TYPE uint64
#define SH_KEY table_id
#define SH_HASH_KEY(table, key) murmurhash32((uint32) (key))
#define SH_EQUAL(table, a, b) ((a) == (b))
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

struct LayoutCache
{
	MemoryContext context;
	slots_hash *slots;
};

LayoutCache *
layout_cache_create(void)
{
	LayoutCache *cache = palloc(sizeof(LayoutCache));

	cache->context = AllocSetContextCreate(CurrentMemoryContext, "layouts", ALLOCSET_DEFAULT_SIZES);
	cache->slots = slots_create(cache->context, 64, NULL);
	return cache;
}

void
layout_cache_trim(LayoutCache *cache)
{
	if (MemoryContextMemAllocated(cache->context, false) <= MAX_CACHE_BYTES)
		return;
	MemoryContextReset(cache->context);
	cache->slots = slots_create(cache->context, 64, NULL);
}

void
layout_cache_note(LayoutCache *cache, const Event *table_map)
{
	bool known;
	LayoutSlot *slot = slots_insert(cache->slots, table_map->table.id, &known);
	size_t length = table_map->body_length;
	TableLayout *layout;

	if (known && (size_t) slot->layout->body.length == length &&
		memcmp(slot->layout->body.data, table_map->body, length) == 0)
		return;

	/* A layout that is replaced is not freed, since spooled events may point to it. */
	layout = MemoryContextAllocZero(cache->context, sizeof(TableLayout) + length);
	layout->context = cache->context;
	layout->body = (Bytes){memcpy(layout + 1, table_map->body, length), (int) length};
	layout->database = MemoryContextStrdup(cache->context, table_map->table.database);
	layout->name = MemoryContextStrdup(cache->context, table_map->table.name);
	slot->layout = layout;
}

TableLayout *
layout_cache_get(LayoutCache *cache, uint64 table_id)
{
	LayoutSlot *slot = slots_lookup(cache->slots, table_id);

	if (slot == NULL)
		report_corruption("A row event is for table " UINT64_FORMAT ", which has no table map.",
						  table_id);
	return slot->layout;
}

TableLayout *
layout_from_stored(Bytes body, Flavor flavor)
{
	TableLayout *layout = palloc0(sizeof(TableLayout));

	layout->context = CurrentMemoryContext;
	layout->body = body;
	layout->map = table_map_parse((const uint8 *) body.data, body.length, flavor);
	layout->database = layout->map->database;
	layout->name = layout->map->name;
	return layout;
}

Table *
layout_table(TableLayout *layout, Registry *registry, LaneId lane, LogPoint point)
{
	if (likely(layout->found_version == registry->version &&
			   (!point_is_valid(layout->found_until) ||
				point_compare(point, layout->found_until) <= 0)))
		return layout->table;
	layout->found_version = registry->version;
	if (lane == LANE_MAIN)
		layout->table = registry_peek_name(registry, layout->database, layout->name);
	else
		layout->table = registry_peek_name_at(
			registry, &(TableName){layout->database, layout->name}, point, &layout->found_until);
	return layout->table;
}

/*
 * MariaDB logs columns that SHOW CREATE TABLE omits: first those for system versioning, then the
 * hashes of long unique keys.
 */
static int
count_hidden_columns(const SchemaTable *definition, int *row_end_column)
{
	int hidden = 0;

	*row_end_column = -1;
	for (int i = 0; i < definition->column_count; i++)
		if (definition->columns[i].row_end)
			*row_end_column = i;
	if (definition->versioned && *row_end_column < 0)
	{
		*row_end_column = definition->column_count + 1;
		hidden += 2;
	}
	for (int i = 0; i < definition->index_count; i++)
		hidden += definition->indexes[i].long_hash;
	return hidden;
}

/* This is the only way to notice a change of character set that was kept out of the log. */
static bool
charset_matches(Upstream *upstream, const SchemaColumn *column, const LogColumn *logged)
{
	const char *collation;

	if (column->charset == NULL || logged->collation == 0)
		return true;
	collation = upstream_collation_name(upstream, logged->collation);
	return collation == NULL || schema_column_has_charset_of(column, collation);
}

const char *
layout_contradiction(TableMap *map, const SchemaTable *definition, const RowCodec *codec,
					 int *row_end_column)
{
	int expected = codec->column_count + count_hidden_columns(definition, row_end_column);

	if (map->column_count != expected)
		return psprintf("the log has %d columns where the stored definition has %d",
						map->column_count, expected);
	for (int i = 0; i < codec->column_count; i++)
		if (!value_matches_log(&codec->columns[i], &map->columns[i]))
			return psprintf("the log contradicts the stored definition of column \"%s\"",
							definition->columns[i].name);
	return NULL;
}

const char *
layout_check(TableLayout *layout, Registry *registry, Table *table)
{
	const Mapping *mapping;
	const char *problem;

	if (likely(layout->checked_version == registry->version))
		return NULL;
	if (layout->map == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(layout->context);

		layout->map = table_map_parse((const uint8 *) layout->body.data, layout->body.length,
									  registry->upstream->server->flavor);
		MemoryContextSwitchTo(caller);
	}

	mapping = registry_mapping(registry, table);
	problem = layout_contradiction(layout->map, mapping->definition, &mapping->codec,
								   &layout->row_end_column);
	if (problem != NULL)
		return problem;
	for (int i = 0; i < mapping->codec.column_count; i++)
		if (!charset_matches(registry->upstream, &mapping->definition->columns[i],
							 &layout->map->columns[i]))
			return psprintf("the log has another character set for column \"%s\"",
							mapping->definition->columns[i].name);
	layout->checked_version = registry->version;
	return NULL;
}

bool
layout_is_wanted(const TableLayout *layout, Registry *registry, LogPoint point)
{
	const PatternRecord *pattern = enrol_find_pattern(registry, layout->database, layout->name);

	return pattern != NULL && point_compare(point, pattern->added_at) > 0;
}

static bool
may_cascade(const TableLayout *layout, Registry *registry)
{
	bool cascades = false;
	ListCell *cell;

	if (registry->upstream->server->logs_cascades)
		return false;
	foreach(cell, registry_peek_referrers(registry, &(TableName){layout->database, layout->name}))
		cascades |= ((const Table *) lfirst(cell))->has_cascades;
	return cascades;
}

bool
layout_is_unannounced(TableLayout *layout, Registry *registry, LogPoint point)
{
	if (layout->foreign_version == registry->version)
		return false;
	if (may_cascade(layout, registry) || layout_is_wanted(layout, registry, point))
		return true;

	/*
	 * Do not remember the answer if a pattern matches the table.  The pattern was added after this
	 * point, and will want the table's later rows.
	 */
	if (enrol_find_pattern(registry, layout->database, layout->name) == NULL)
		layout->foreign_version = registry->version;
	return false;
}
