/*
 * keyed_set.c
 *		Pending changes, found by key and kept in the order of arrival.
 */
#include "postgres.h"

#include "utils/lsyscache.h"

#include "write/keyed_set.h"

#define INITIAL_CAPACITY 16

void
keyed_set_init(KeyedSet *set, MemoryContext context, size_t key_offset, const Oid *key_types,
			   int key_count)
{
	size_t key_size = key_count * (sizeof(Datum) + sizeof(bool));

	set->key_count = key_count;
	set->key_lengths = palloc(key_count * sizeof(int16));
	set->key_by_value = palloc(key_count * sizeof(bool));
	for (int i = 0; i < key_count; i++)
		get_typlenbyval(key_types[i], &set->key_lengths[i], &set->key_by_value[i]);
	set->key_offset = key_offset;
	set->item_size = MAXALIGN(key_offset + key_size);
	set->probe = palloc0(key_size);
	set->probe_nulls = keyed_set_nulls(set, set->probe);
	set->context = context;
	keyed_set_restart(set);
}

void
keyed_set_restart(KeyedSet *set)
{
	set->by_hash = keyed_create(set->context, INITIAL_CAPACITY, set);
	set->keys_rise = set->key_count > 0 && set->key_by_value[set->key_count - 1];
	set->capacity = INITIAL_CAPACITY;
	set->items = MemoryContextAlloc(set->context, set->capacity * sizeof(OrderItem));
	set->count = set->spare_count = 0;
	set->bytes = 0;
}

void *
keyed_set_find(KeyedSet *set)
{
	KeyedSlot *slot =
		keyed_set_probe_is_highest(set) ? NULL : keyed_lookup(set->by_hash, set->probe);

	return slot ? keyed_set_item(set, slot->key) : NULL;
}

void *
keyed_set_supersede(KeyedSet *set)
{
	KeyedSlot *slot = keyed_lookup(set->by_hash, set->probe);

	slot->key = keyed_set_append(set);
	return keyed_set_item(set, slot->key);
}

void
keyed_set_fill_hash(KeyedSet *set)
{
	bool known;

	for (size_t i = 0; i < set->count; i++)
		keyed_insert(set->by_hash, keyed_set_key(set, set->items[i].item), &known);
	set->keys_rise = false;
}
