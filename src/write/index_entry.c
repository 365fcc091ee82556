/*
 * index_entry.c
 *		Runs of index entries, sorting them, and inserting them.
 *
 * A "run" holds the pending entries for one index.  It is sorted before it is inserted, so that
 * consecutive inserts touch the same pages.
 */
#include "postgres.h"

#include "access/genam.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "write/index_entry.h"
#include "write/write_behind.h"

static bool
entry_value(const void *item, int column, Datum *value)
{
	const IndexEntry *entry = item;

	*value = entry->values[column];
	if (entry->offsets & (1U << column))
		*value = PointerGetDatum((const char *) entry + DatumGetUInt32(*value));
	return (entry->nulls & (1U << column)) == 0;
}

void
index_run_list(const IndexRun *run, OrderItem *items, size_t count)
{
	char *next = run->entries + run->start;

	for (size_t i = 0; i < count; i++)
	{
		items[i].item = next;
		next += ((IndexEntry *) next)->size;
	}
}

OrderItem *
index_run_sort(const IndexRun *run, bool *came_sorted)
{
	OrderItem *items = palloc(run->count * sizeof(OrderItem));

	index_run_list(run, items, run->count);
	*came_sorted =
		!order_items(items, run->count, run->types, run->info->ii_NumIndexKeyAttrs, entry_value);
	return items;
}

void
index_run_insert(const IndexRun *run, const OrderItem *items, size_t count, bool may_clean_up)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "entry", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);

	for (size_t i = 0; i < count; i++)
	{
		IndexEntry *entry = items[i].item;

		/*
		 * An update that keeps the row's key needs no uniqueness check in the key's index.  The
		 * entry of the old version keeps other sessions from inserting the key, and the batch has
		 * no second row with this key.
		 */
		bool check = run->info->ii_Unique && !(entry->unchanged && run->is_on_key);
		Datum values[INDEX_MAX_KEYS];
		bool nulls[INDEX_MAX_KEYS];

		CHECK_FOR_INTERRUPTS();
		if (i + 1 < count)
			__builtin_prefetch(items[i + 1].item);
		for (int column = 0; column < run->info->ii_NumIndexAttrs; column++)
			nulls[column] = !entry_value(entry, column, &values[column]);
		index_insert(run->index, values, nulls, &entry->row, run->heap,
					 check ? UNIQUE_CHECK_YES : UNIQUE_CHECK_NO, entry->unchanged && may_clean_up,
					 run->info);
		MemoryContextReset(context);
		write_behind();
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
}
