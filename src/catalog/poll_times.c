/*
 * poll_times.c
 *		How current each streaming table of a polled source is.
 *
 * These times move at every poll, and an idle source must not write to the catalog that often.  So
 * they are kept in shared memory, in a hash table without chaining.  A table that has no entry, as
 * after a restart or when another table has taken its place, shows the lag of its source's worst
 * table instead.
 *
 * An entry is never removed.  What it says stays true, and a new table with the same id is loaded
 * later than the time in the entry.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "miscadmin.h"
#include "storage/shmem.h"

#include "catalog/poll_times.h"
#include "catalog/shared.h"
#include "catalog/source.h"

#define ENTRY_COUNT 4096

typedef struct Entry
{
	Oid database;
	int table_id;
	TimestampTz current_as_of;
} Entry;

/* Protected by shared_lock(). */
static Entry *entries;

Size
poll_times_memory_size(void)
{
	return ENTRY_COUNT * sizeof(Entry);
}

void
poll_times_set_up_memory(void)
{
	bool found;

	entries = ShmemInitStruct(EXTENSION_NAME " poll times", poll_times_memory_size(), &found);
	if (!found)
		memset(entries, 0, poll_times_memory_size());
}

/* The tables of one database are numbered in a row, so they seldom collide with each other. */
static Entry *
place_of(int table_id)
{
	return &entries[(murmurhash32(MyDatabaseId) + (uint32) table_id) % ENTRY_COUNT];
}

static TimestampTz
time_of(int table_id)
{
	const Entry *entry = place_of(table_id);

	return entry->database == MyDatabaseId && entry->table_id == table_id ? entry->current_as_of :
																			0;
}

void
poll_times_advance(int table_id, TimestampTz time)
{
	shared_lock(true);
	if (time > time_of(table_id))
		*place_of(table_id) = (Entry){MyDatabaseId, table_id, time};
	shared_unlock();
}

TimestampTz
poll_times_find(int table_id)
{
	TimestampTz time;

	if (!shared_is_loaded())
		return 0;
	shared_lock(false);
	time = time_of(table_id);
	shared_unlock();
	return time;
}
