/*
 * direct_changes.c
 *		Writing a batch's Changes with the direct writer.
 *
 * A Change is a batch's net effect on one key.  It becomes an update or a delete if the target has
 * the key, and otherwise an insert.  A row that the log says is new is inserted without a lookup,
 * since the unique index would report its key.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "write/direct.h"
#include "write/direct_changes.h"

/*
 * While a row is written, a later row is prefetched into the CPU's cache.  These say how many rows
 * later, and how much of it.
 */
#define PREFETCH_DISTANCE ((size_t) 2)
#define PREFETCHED_LINES 4
#define CACHE_LINE_BYTES 64

/* After this many changes, we decide whether the rest are scattered enough for a Lookahead. */
#define CHANGES_BEFORE_LOOKAHEAD 256

static void
write_keyless_directly(DirectWriter *writer, Mapping *mapping, Change *change)
{
	int64 deleted = 0;

	if (change->count > 0)
	{
		Row *row = change_whole_row(mapping, change);

		for (int64 i = 0; i < change->count; i++)
			direct_insert(writer, row);
	}
	while (deleted < -change->count &&
		   (deleted == 0 ? direct_find(writer, change->key, change->key_nulls) :
						   direct_find_next(writer)))
	{
		direct_delete(writer);
		deleted++;
	}
	change->found = deleted > 0 && deleted == -change->count;
}

/* Whether the change can be inserted without a lookup, as a unique index would catch its key. */
static bool
is_plain_insert(const DirectWriter *writer, const Change *change)
{
	return change->count > 0 && change->expectation == EXPECT_ABSENT &&
		   direct_key_is_unique(writer);
}

static void
write_keyed_directly(DirectWriter *writer, Mapping *mapping, Change *change)
{
	if (!is_plain_insert(writer, change))
		change->found = (ItemPointerIsValid(&change->place) &&
						 direct_find_at(writer, &change->place, change->key, change->key_nulls)) ||
						direct_find(writer, change->key, change->key_nulls);

	if (change->found && change->count > 0)
		direct_update(writer, change_row(mapping, change));
	else if (change->found)
		direct_delete(writer);
	else if (change->count > 0 && !change_is_moot(mapping, change))
		direct_insert(writer, change_whole_row(mapping, change));
}

/*
 * Sorting has left neighbouring changes far apart in memory.  This prefetches the values of `next`,
 * and the struct of `later`.  A later call will need that struct to find the values of `later`.
 */
static pg_attribute_always_inline void
prefetch_changes(const Change *next, const Change *later)
{
	const char *values = next->row ? (char *) next->row : (const char *) next->image.data;

	__builtin_prefetch(later);
	__builtin_prefetch(later->key);
	for (int line = 0; line < PREFETCHED_LINES; line++)
		__builtin_prefetch(values + (size_t) line * CACHE_LINE_BYTES);
}

static void
write_directly(DirectWriter *writer, Mapping *mapping, const OrderItem *changes, size_t count)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext row_context = AllocSetContextCreate(caller, "row", ALLOCSET_DEFAULT_SIZES);
	size_t only_inserts_from = count;
	Lookahead *lookahead = NULL;

	while (only_inserts_from > 0 && is_plain_insert(writer, changes[only_inserts_from - 1].item))
		only_inserts_from--;
	for (size_t i = 0; i < count; i++)
	{
		Change *change = changes[i].item;

		if (i == only_inserts_from)
			direct_promise_only_inserts(writer, count - i);
		if (i == CHANGES_BEFORE_LOOKAHEAD && i < only_inserts_from)
			lookahead = direct_look_ahead(writer, i, changes + i, only_inserts_from - i);
		if (lookahead != NULL && i < only_inserts_from)
			lookahead_place_next(lookahead, change);
		if (i + 2 * PREFETCH_DISTANCE < count)
			prefetch_changes(changes[i + PREFETCH_DISTANCE].item,
							 changes[i + 2 * PREFETCH_DISTANCE].item);

		MemoryContextSwitchTo(row_context);
		CHECK_FOR_INTERRUPTS();
		if (mapping->key.keyless)
			write_keyless_directly(writer, mapping, change);
		else
			write_keyed_directly(writer, mapping, change);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(row_context);
	}
	if (lookahead != NULL)
		lookahead_stop(lookahead);
	direct_close(writer);
	MemoryContextDelete(row_context);
}

bool
direct_changes_write(Target *target, const OrderItem *changes, size_t count)
{
	DirectWriter *writer = direct_can_write(target) ? direct_open(target, true) : NULL;

	if (writer != NULL)
		write_directly(writer, target->mapping, changes, count);
	return writer != NULL;
}
