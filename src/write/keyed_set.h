/*
 * keyed_set.h
 *		Pending changes, found by key and kept in the order of arrival.
 *
 * An item is a struct of the caller's that ends in a flexible array of Datums.  The set stores the
 * key there, followed by a null flag for each column.  Keys are equal if their bytes are.
 *
 * To look for a key, put it into the set's `probe` and `probe_nulls`.  The functions that run for
 * every change are inline.
 */
#ifndef WRITE_KEYED_SET_H
#define WRITE_KEYED_SET_H

#include "common/hashfn.h"
#include "utils/datum.h"

#include "write/order.h"

#define MAX_SPARE_ITEMS 512

typedef struct KeyedSet
{
	int key_count;
	int16 *key_lengths;
	bool *key_by_value;
	size_t key_offset; /* within an item */
	size_t item_size;
	Datum *probe;
	bool *probe_nulls;
	MemoryContext context;

	/* These are in `context`. */
	struct keyed_hash *by_hash;
	bool keys_rise; /* the keys have only risen so far, so by_hash is not filled */
	OrderItem *items;
	size_t count;
	size_t capacity;
	char *spare;
	size_t spare_count;
	size_t bytes; /* an estimate of the memory that the items take */
} KeyedSet;

typedef struct KeyedSlot
{
	Datum *key;
	uint32 hash;
	char status;
} KeyedSlot;

/*
 * Sets up an empty set in the current memory context.  Its items will be in `context`.  The set
 * must not be moved afterwards.
 */
extern void keyed_set_init(KeyedSet *set, MemoryContext context, size_t key_offset,
						   const Oid *key_types, int key_count);

/* Makes the set empty again, after the caller has reset its `context`. */
extern void keyed_set_restart(KeyedSet *set);

/* The latest item that has the probe's key, or NULL. */
extern void *keyed_set_find(KeyedSet *set);

/* Adds a second item for the probe's key.  From now on it is found in place of the first. */
extern void *keyed_set_supersede(KeyedSet *set);

/* Enters all items into by_hash, and ends `keys_rise`. */
extern void keyed_set_fill_hash(KeyedSet *set);

static inline void *
keyed_set_item(const KeyedSet *set, Datum *key)
{
	return (char *) key - set->key_offset;
}

static inline Datum *
keyed_set_key(const KeyedSet *set, void *item)
{
	return (Datum *) ((char *) item + set->key_offset);
}

static inline bool *
keyed_set_nulls(const KeyedSet *set, Datum *key)
{
	return (bool *) &key[set->key_count];
}

static inline uint32
keyed_set_hash(const KeyedSet *set, Datum *key)
{
	const bool *nulls = keyed_set_nulls(set, key);
	uint32 hash = 0;

	for (int i = 0; i < set->key_count; i++)
	{
		uint64 value = nulls[i] ? 0 : (uint64) key[i];

		if (!set->key_by_value[i] && !nulls[i])
			value = datum_image_hash(key[i], false, set->key_lengths[i]);
		hash = murmurhash32(hash ^ (uint32) value) + (uint32) (value >> 32);
	}
	return murmurhash32(hash);
}

/* Whether two keys are equal in their first `columns` columns. */
static inline bool
keyed_set_match(const KeyedSet *set, Datum *a, Datum *b, int columns)
{
	const bool *a_nulls = keyed_set_nulls(set, a);
	const bool *b_nulls = keyed_set_nulls(set, b);

	for (int i = 0; i < columns; i++)
	{
		if (a_nulls[i] != b_nulls[i])
			return false;
		if (!a_nulls[i] && !datum_image_eq(a[i], b[i], set->key_by_value[i], set->key_lengths[i]))
			return false;
	}
	return true;
}

static inline bool
keyed_set_equal(const KeyedSet *set, Datum *a, Datum *b)
{
	return keyed_set_match(set, a, b, set->key_count);
}

#define SH_PREFIX keyed
#define SH_ELEMENT_TYPE KeyedSlot
#define SH_KEY_TYPE Datum *
#define SH_KEY key
#define SH_HASH_KEY(table, key) keyed_set_hash((table)->private_data, key)
#define SH_EQUAL(table, a, b) keyed_set_equal((table)->private_data, a, b)
#define SH_STORE_HASH
#define SH_GET_HASH(table, slot) ((slot)->hash)
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

/*
 * Returns true if the probe's key is sure to be new to the set, without hashing it.
 *
 * As long as each key is greater than the one before, as in a bulk load, none can repeat, and we
 * leave by_hash empty.  Only the key's last column may differ, which also covers a shard's keys,
 * whose first column is a constant.  Comparing raw Datums is enough, since any strict order rules
 * out a repeat.  The first key that breaks the pattern has all earlier ones entered into by_hash.
 */
static inline bool
keyed_set_probe_is_highest(KeyedSet *set)
{
	int final = set->key_count - 1;
	Datum *last;

	if (!set->keys_rise)
		return false;
	last = set->count > 0 ? keyed_set_key(set, set->items[set->count - 1].item) : NULL;
	if (!set->probe_nulls[final] &&
		(last == NULL ||
		 (set->probe[final] > last[final] && keyed_set_match(set, set->probe, last, final))))
		return true;
	keyed_set_fill_hash(set);
	return false;
}

/* Items are allocated in blocks, since palloc's rounding and header would double their size. */
static inline void *
keyed_set_allocate(KeyedSet *set)
{
	if (set->spare_count == 0)
	{
		set->spare_count = Min(set->count + 1, MAX_SPARE_ITEMS);
		set->spare = MemoryContextAllocZero(set->context, set->spare_count * set->item_size);
	}
	set->spare_count--;
	set->spare += set->item_size;
	return set->spare - set->item_size;
}

/* Appends an item with a copy of the probe's key, and returns that copy.  Leaves by_hash alone. */
static inline Datum *
keyed_set_append(KeyedSet *set)
{
	void *item = keyed_set_allocate(set);
	Datum *key = keyed_set_key(set, item);
	bool *nulls = keyed_set_nulls(set, key);

	set->bytes += set->key_offset + set->key_count * sizeof(Datum) + 4 * sizeof(KeyedSlot) +
				  3 * sizeof(OrderItem);
	for (int i = 0; i < set->key_count; i++)
	{
		size_t size;

		key[i] = set->probe[i];
		nulls[i] = set->probe_nulls[i];
		if (nulls[i] || set->key_by_value[i])
			continue;
		size = datumGetSize(key[i], false, set->key_lengths[i]);
		key[i] = PointerGetDatum(
			memcpy(MemoryContextAlloc(set->context, size), DatumGetPointer(key[i]), size));
		set->bytes += 2 * size;
	}
	if (set->count == set->capacity)
	{
		set->capacity *= 2;
		set->items = repalloc(set->items, set->capacity * sizeof(OrderItem));
	}
	set->items[set->count++].item = item;
	return key;
}

/* Finds the item that has the probe's key, or else adds one that is all zeroes but for its key. */
static inline void *
keyed_set_enter(KeyedSet *set, bool *known)
{
	KeyedSlot *slot = NULL;
	Datum *key;

	*known = false;
	if (!keyed_set_probe_is_highest(set))
		slot = keyed_insert(set->by_hash, set->probe, known);
	if (*known)
		return keyed_set_item(set, slot->key);
	key = keyed_set_append(set);
	if (slot != NULL)
		slot->key = key;
	return keyed_set_item(set, key);
}

#endif
