/*
 * effects.c
 *		Folding the changes that wait to be written to MySQL.
 *
 * Changes are queued per table, and folded into one Effect for each key by the rules of
 * write/fold.h.  Two keys are the same if their MySQL literals are.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/memutils.h"

#include "destination/effects.h"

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
	const Oid identity_type = CSTRINGOID;
	Pending *pending;

	for (int i = list_length(queue->tables) - 1; i >= 0; i--)
		if (((Pending *) list_nth(queue->tables, i))->outbound == outbound)
			return list_nth(queue->tables, i);
	pending = palloc(sizeof(Pending));
	pending->outbound = outbound;
	keyed_set_init(&pending->effects, queue->context, offsetof(Effect, identity), &identity_type,
				   1);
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
	KeyedSet *effects;
	Effect *effect;
	bool known;

	for (int i = 0; i < outbound->column_count; i++)
		row_size += strlen(row[i]) + 1;
	size = row_size + strlen(condition) + strlen("() OR ");
	if (queue->bytes + size > queue->max_bytes)
		queue->flush(queue->flush_arg);
	queue->bytes += size;

	caller = MemoryContextSwitchTo(queue->context);
	effects = &pending_for(queue, outbound)->effects;
	effects->probe[0] = CStringGetDatum(identity);
	effect = keyed_set_enter(effects, &known);
	identity = DatumGetCString(effect->identity[0]);
	if (!known)
		effect->must_exist = must_exist;
	if (keyed)
		effect->row = copy_row(outbound, row, row_size);
	else
		effect->tuple = identity;
	if (keyed || existed)
		effect->condition = keyed ? identity : pstrdup(condition);
	MemoryContextSwitchTo(caller);
	return effect;
}

void
effects_add_insert(EffectQueue *queue, const Outbound *outbound, Literals row)
{
	fold_insert(&effect_for(queue, outbound, row, false)->fold, outbound->key_count == 0);
}

void
effects_add_delete(EffectQueue *queue, const Outbound *outbound, Literals row)
{
	fold_delete(&effect_for(queue, outbound, row, true)->fold, outbound->key_count == 0);
}

void
effects_add_update(EffectQueue *queue, const Outbound *outbound, Literals row,
				   const Bitmapset *changed)
{
	Effect *effect = effect_for(queue, outbound, row, true);
	MemoryContext caller = MemoryContextSwitchTo(queue->context);

	fold_update(&effect->fold, changed);
	MemoryContextSwitchTo(caller);
}
