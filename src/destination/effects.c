/*
 * effects.c
 *		Folding the changes that wait to be written to MySQL.
 *
 * Changes are queued per table, and folded into one Effect for each key.
 *
 * write/batch.c folds changes in the other direction, but by different rules.  It compares keys as
 * Datums, and keeps only the last row of a key, so a delete and an insert become an update.  Here
 * two keys are the same if their MySQL literals are.  An Effect must remember which columns have
 * changed.  And a delete followed by an insert must stay both, so that the columns that only MySQL
 * has start again from their defaults.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "utils/memutils.h"

#include "destination/effects.h"

typedef struct EffectSlot
{
	const char *identity;
	Effect *effect;
	uint32 hash;
	char status;
} EffectSlot;

#define SH_PREFIX identities
#define SH_ELEMENT_TYPE EffectSlot
#define SH_KEY_TYPE const char *
#define SH_KEY identity
#define SH_HASH_KEY(table, key) hash_bytes((const unsigned char *) (key), (int) strlen(key))
#define SH_EQUAL(table, a, b) (strcmp(a, b) == 0)
#define SH_STORE_HASH
#define SH_GET_HASH(table, slot) ((slot)->hash)
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

EffectQueue
effects_start(size_t max_bytes, void (*flush)(void *arg), void *flush_arg)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "effects", ALLOCSET_DEFAULT_SIZES);

	return (EffectQueue){
		.context = context, .max_bytes = max_bytes, .flush = flush, .flush_arg = flush_arg};
}

void
effects_clear(EffectQueue *queue)
{
	MemoryContextReset(queue->context);
	queue->tables = NIL;
	queue->bytes = 0;
}

static Pending *
pending_for(EffectQueue *queue, const Outbound *outbound)
{
	Pending *pending;

	for (int i = list_length(queue->tables) - 1; i >= 0; i--)
		if (((Pending *) list_nth(queue->tables, i))->outbound == outbound)
			return list_nth(queue->tables, i);
	pending = palloc(sizeof(Pending));
	*pending = (Pending){outbound, identities_create(queue->context, 16, NULL), NIL};
	queue->tables = lappend(queue->tables, pending);
	return pending;
}

bool
literals_may_be_altered(const Outbound *outbound, Literals row, bool in_key)
{
	for (int i = 0; i < outbound->column_count; i++)
		if ((outbound->columns[i].in_key || !in_key) &&
			literal_may_be_altered(outbound->columns[i].column, row[i]))
			return true;
	return false;
}

/* Whether MySQL may store the row's key as something other than the literals that we have. */
static bool
key_may_differ(const Outbound *outbound, Literals row)
{
	return outbound->key_is_converted || literals_may_be_altered(outbound, row, true);
}

static Literals
copy_row(const Outbound *outbound, Literals row, size_t size)
{
	Literals copy = palloc(outbound->column_count * sizeof(char *) + size);
	char *next = (char *) (copy + outbound->column_count);

	for (int i = 0; i < outbound->column_count; i++)
	{
		copy[i] = next;
		next = stpcpy(next, row[i]) + 1;
	}
	return copy;
}

/*
 * Finds or makes the Effect for a row's key, or for the row's values if the table has no key, and
 * stores the row in it.  `existed` is true for an update or a delete.  This may flush the queue
 * first.
 */
static Effect *
effect_for(EffectQueue *queue, const Outbound *outbound, Literals row, bool existed)
{
	bool keyed = outbound->key_count > 0;
	const char *condition = keyed || existed ? outbound_condition(outbound, row) : "";
	const char *identity = keyed ? condition : outbound_tuple(outbound, row, false);
	bool must_exist = keyed && existed && key_may_differ(outbound, row);
	size_t row_size = 0;
	size_t size;
	MemoryContext caller;
	Pending *pending;
	EffectSlot *slot;
	bool known;

	for (int i = 0; i < outbound->column_count; i++)
		row_size += strlen(row[i]) + 1;
	size = row_size + strlen(condition) + strlen("() OR ");
	if (queue->bytes + size > queue->max_bytes)
		queue->flush(queue->flush_arg);
	queue->bytes += size;

	caller = MemoryContextSwitchTo(queue->context);
	pending = pending_for(queue, outbound);
	identity = pstrdup(identity);
	slot = identities_insert(pending->by_identity, identity, &known);
	if (!known)
	{
		slot->effect = palloc0(sizeof(Effect));
		slot->effect->must_exist = must_exist;
		pending->effects = lappend(pending->effects, slot->effect);
	}
	if (keyed)
		slot->effect->row = copy_row(outbound, row, row_size);
	else
		slot->effect->tuple = identity;
	if (keyed || existed)
		slot->effect->condition = keyed ? identity : pstrdup(condition);
	MemoryContextSwitchTo(caller);
	return slot->effect;
}

void
effects_add_insert(EffectQueue *queue, const Outbound *outbound, Literals row)
{
	Effect *effect = effect_for(queue, outbound, row, false);

	effect->inserts = outbound->key_count > 0 ? 1 : effect->inserts + 1;
	effect->changed = NULL;
}

void
effects_add_delete(EffectQueue *queue, const Outbound *outbound, Literals row)
{
	Effect *effect = effect_for(queue, outbound, row, true);

	if (outbound->key_count > 0 || effect->inserts == 0)
		effect->deletes++;
	effect->inserts = Max(effect->inserts - 1, 0);
}

void
effects_add_update(EffectQueue *queue, const Outbound *outbound, Literals row,
				   const Bitmapset *changed)
{
	Effect *effect = effect_for(queue, outbound, row, true);
	MemoryContext caller = MemoryContextSwitchTo(queue->context);

	if (changed != NULL && effect->deletes == 0 &&
		(effect->inserts == 0 || effect->changed != NULL))
		effect->changed = bms_add_members(effect->changed, changed);
	else
		effect->changed = NULL;
	effect->inserts = 1;
	MemoryContextSwitchTo(caller);
}
