/*
 * counts.c
 *		How many changes each table has had.
 *
 * Updating a table's row in the catalog costs more than applying a small transaction.  So a table
 * that is changing gets an entry in shared memory, which is saved to the catalog about once a
 * second.  A crash loses what has been counted since the last save.
 *
 * An entry holds the table's totals, not an amount to be added to the catalog's.  The view
 * table_counts takes the greater of the two, so nothing is counted twice during a save.  The entry
 * is updated just after the commit, while the source is still locked.  Therefore a count never
 * includes rows that are not yet visible, and for a caller that holds the source's lock exclusively
 * it includes every committed row.
 *
 * The entries form a hash table without chaining, so each table has just one place for its entry.
 * While another table is using that place, the counts are written straight to the catalog.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/namespace.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "storage/shmem.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "catalog/counts.h"
#include "catalog/definitions.h"
#include "catalog/shared.h"
#include "catalog/source.h"

#define ENTRY_COUNT 4096

/* An entry that has not changed for so long has been saved, and may go to another table. */
#define IDLE_MS 60000

typedef struct EntryKey
{
	Oid database;
	Oid catalog; /* since tables are numbered anew after DROP EXTENSION */
	int table_id;
} EntryKey;

typedef struct Entry
{
	EntryKey key;
	int source_id;
	TimestampTz changed_at;
	TableCounts totals;
} Entry;

/* Protected by shared_lock(). */
typedef struct SharedCounts
{
	TimestampTz kept_since;
	Entry entries[ENTRY_COUNT];
} SharedCounts;

/* What is to be done to a table's entry at the commit. */
typedef struct Addition
{
	TableCounts added;
	bool may_claim; /* if the table has no entry, install `entry` as its own */
	Entry entry;
} Addition;

static SharedCounts *shared;
static List *additions; /* of the current transaction */

Size
counts_memory_size(void)
{
	return sizeof(SharedCounts);
}

void
counts_set_up_memory(void)
{
	bool found;

	shared = ShmemInitStruct(EXTENSION_NAME " counts", sizeof(SharedCounts), &found);
	if (found)
		return;
	memset(shared, 0, sizeof(SharedCounts));
	shared->kept_since = GetCurrentTimestamp();
}

TimestampTz
counts_kept_since(void)
{
	shared_require();
	return shared->kept_since;
}

static EntryKey
key_of(int table_id)
{
	static uint64 found_in;
	static Oid catalog;
	uint64 version = definitions_version();

	if (found_in != version)
		catalog = get_relname_relid("table_progress", get_namespace_oid(EXTENSION_NAME, false));
	found_in = version;
	return (EntryKey){MyDatabaseId, catalog, table_id};
}

/* The tables of one database are numbered in a row, so they do not collide with each other. */
static Entry *
place_of(EntryKey key)
{
	return &shared->entries[(murmurhash32(key.database) + (uint32) key.table_id) % ENTRY_COUNT];
}

static bool
has_key(const Entry *entry, EntryKey key)
{
	return memcmp(&entry->key, &key, sizeof(EntryKey)) == 0;
}

bool
counts_find(int table_id, TableCounts *totals)
{
	EntryKey key;
	bool found;

	if (!shared_is_loaded())
		return false;
	key = key_of(table_id);
	shared_lock(false);
	found = has_key(place_of(key), key);
	*totals = place_of(key)->totals;
	shared_unlock();
	return found;
}

/*
 * A table that changes takes over its place in the hash table, if the entry there has been idle for
 * IDLE_MS.  So a table without an entry cannot have changed after that time.
 */
TimestampTz
counts_last_change(int table_id)
{
	EntryKey key = key_of(table_id);
	const Entry *entry = place_of(key);
	TimestampTz latest;

	shared_lock(false);
	latest = TimestampTzPlusMilliseconds(entry->changed_at, has_key(entry, key) ? 0 : IDLE_MS);
	shared_unlock();
	return Min(latest, GetCurrentTimestamp());
}

/*
 * Returns whether the table has an entry.  If so, refreshes the entry's time, so that no other
 * table takes it over before we commit.
 */
static bool
hold_entry(const Entry *wanted)
{
	Entry *entry = place_of(wanted->key);
	bool found;

	shared_lock(true);
	found = has_key(entry, wanted->key);
	if (found)
		entry->changed_at = wanted->changed_at;
	shared_unlock();
	return found;
}

static void
make_addition(const Addition *addition)
{
	const Entry *wanted = &addition->entry;
	Entry *entry = place_of(wanted->key);

	shared_lock(true);
	if (has_key(entry, wanted->key))
	{
		entry->totals.inserts += addition->added.inserts;
		entry->totals.updates += addition->added.updates;
		entry->totals.deletes += addition->added.deletes;
	}
	else if (addition->may_claim &&
			 TimestampDifferenceExceeds(entry->changed_at, wanted->changed_at, IDLE_MS))
		*entry = *wanted;
	shared_unlock();
}

static void
end_transaction(XactEvent event, void *arg)
{
	ListCell *cell;

	foreach(cell, event == XACT_EVENT_COMMIT ? additions : NIL)
		make_addition(lfirst(cell));
	if (event == XACT_EVENT_COMMIT || event == XACT_EVENT_ABORT)
		additions = NIL;
}

/* Adds to a table's counts in the catalog, and returns the new totals. */
static TableCounts
add_to_catalog(int table_id, const TableCounts *added)
{
	SqlRows rows = catalog_query(
		"UPDATE mysql_cdc.table_progress p SET inserts = c.inserts + $2, updates = c.updates + $3,"
		" deletes = c.deletes + $4, conflicts = p.conflicts + $5 FROM mysql_cdc.table_counts c"
		" WHERE p.table_id = $1 AND c.table_id = $1 RETURNING p.inserts, p.updates, p.deletes",
		param_int(table_id), param_int64(added->inserts), param_int64(added->updates),
		param_int64(added->deletes), param_int64(added->conflicts));
	SqlRow row = sql_row(&rows, 0);
	TableCounts totals = {0};

	if (rows.count == 0)
		return totals;
	totals.inserts = sql_next_int64(&row);
	totals.updates = sql_next_int64(&row);
	totals.deletes = sql_next_int64(&row);
	return totals;
}

void
counts_add(int source_id, List *table_ids, const TableCounts *counts, bool saves_later)
{
	static bool is_registered;
	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);
	TimestampTz now = GetCurrentTimestamp();
	ListCell *cell;

	if (!is_registered)
		RegisterXactCallback(end_transaction, NULL);
	is_registered = true;
	foreach(cell, table_ids)
	{
		Addition *addition = palloc0(sizeof(Addition));

		addition->added = counts[foreach_current_index(cell)];
		addition->entry = (Entry){key_of(lfirst_int(cell)), source_id, now};
		if (!saves_later || addition->added.conflicts > 0 || !hold_entry(&addition->entry))
		{
			addition->entry.totals = add_to_catalog(lfirst_int(cell), &addition->added);
			addition->may_claim = saves_later;
		}
		additions = lappend(additions, addition);
	}
	MemoryContextSwitchTo(caller);
}

/*
 * Tables that await slow work are left out, since an alter worker may have their rows locked.  That
 * worker saves its table's counts when it claims the table.
 */
void
counts_save(int source_id, TimestampTz since)
{
	List *ids = NIL;

	shared_lock(false);
	for (const Entry *entry = shared->entries; entry < shared->entries + ENTRY_COUNT; entry++)
		if (entry->key.database == MyDatabaseId && entry->source_id == source_id &&
			entry->changed_at >= since)
			ids = lappend_int(ids, entry->key.table_id);
	shared_unlock();
	if (ids != NIL)
		catalog_query(
			"UPDATE mysql_cdc.table_progress p SET inserts = c.inserts,"
			" updates = c.updates, deletes = c.deletes FROM mysql_cdc.table_counts c"
			" WHERE c.table_id = p.table_id AND p.table_id = ANY ($1) AND p.slow_work = 'none'"
			" AND (p.inserts, p.updates, p.deletes) <> (c.inserts, c.updates, c.deletes)",
			param_ints(ids));
}
