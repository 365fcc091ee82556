/*
 * layout.h
 *		TABLE_MAP events, which come again with every statement, each parsed and checked once.
 */
#ifndef LOG_LAYOUT_H
#define LOG_LAYOUT_H

#include "source/registry.h"

typedef struct TableLayout
{
	Bytes body;
	const char *database;
	const char *name;
	TableMap *map;
	int row_end_column;		/* of a system-versioned table, else -1; set by layout_check() */
	uint64 last_batch;		/* for the reader, to count the tables of a batch */
	uint64 foreign_version; /* the registry's version when the table was found not to be ours */

	/* Private: cached answers, each with the version of the registry for which it is valid. */
	MemoryContext context;
	Table *table;
	uint64 found_version;
	LogPoint found_until;
	uint64 checked_version;
} TableLayout;

typedef struct LayoutCache LayoutCache;

extern LayoutCache *layout_cache_create(void);

/* Entries never expire by themselves, so call this whenever no layout is in use. */
extern void layout_cache_trim(LayoutCache *cache);

extern void layout_cache_note(LayoutCache *cache, const Event *table_map);

/* Raises if the table id has not been mapped. */
extern TableLayout *layout_cache_get(LayoutCache *cache, uint64 table_id);

/* Makes a layout that belongs to no cache. */
extern TableLayout *layout_from_stored(Bytes body, Flavor flavor);

/* The replicated table that had the layout's name at a point, or NULL.  It may not be open. */
extern Table *layout_table(TableLayout *layout, Registry *registry, LaneId lane, LogPoint point);

/*
 * Returns how the map contradicts the definition, or NULL if they agree.  Also completes the map,
 * and finds the row end column.
 */
extern const char *layout_contradiction(TableMap *map, const SchemaTable *definition,
										const RowCodec *codec, int *row_end_column);

/* Parses the map.  Says how it contradicts the table's definition, or gives NULL. */
extern const char *layout_check(TableLayout *layout, Registry *registry, Table *table);

/* Whether the table matches a pattern that was added before `point`. */
extern bool layout_is_wanted(const TableLayout *layout, Registry *registry, LogPoint point);

/*
 * For a table that is not replicated: whether its rows matter all the same, because a pattern wants
 * the table or because changes to them may cascade to a replicated table.
 */
extern bool layout_is_unannounced(TableLayout *layout, Registry *registry, LogPoint point);

#endif
