/*
 * index_queue.c
 *		Index entries for rows that are already in the heap, to be inserted in sorted order.
 *
 * COPY, too, indexes rows some time after storing them.  That is safe because no one else can see
 * them or vacuum them away before we commit, and because our lock on the table keeps the set of
 * indexes from changing.  If we abort, heap tuples without index entries are harmless.  We must
 * not look for a queued row or update it ourselves, and do not: a batch has each key only once.
 */
#include "postgres.h"

#include "access/genam.h"
#include "catalog/index.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "base/compat.h"
#include "target/index_queue.h"
#include "target/order.h"

#define MAX_QUEUE_BYTES (48 * 1024 * 1024)

typedef struct IndexEntry
{
	ItemPointerData row;
	bool unchanged; /* an update left the indexed values alone: a hint to clean up old versions */
	uint32 nulls;	/* a bit for each column */
	Datum values[FLEXIBLE_ARRAY_MEMBER];
} IndexEntry;

StaticAssertDecl(INDEX_MAX_KEYS <= 32, "IndexEntry.nulls is too small");

typedef struct QueuedIndex
{
	Relation index;
	IndexInfo *info;
	ExprState *predicate;
	Oid types[INDEX_MAX_KEYS]; /* of the values given to the index, which it may store otherwise */
	int16 lengths[INDEX_MAX_KEYS];
	bool by_value[INDEX_MAX_KEYS];
	OrderItem *entries;
	size_t count;
	size_t capacity;
} QueuedIndex;

struct IndexQueue
{
	Relation heap;
	EState *executor;
	MemoryContext entry_context;
	size_t bytes;
	int index_count;
	QueuedIndex indexes[FLEXIBLE_ARRAY_MEMBER];
};

static void
describe_inputs(QueuedIndex *queued, TupleDesc heap)
{
	ListCell *expression = list_head(queued->info->ii_Expressions);

	for (int i = 0; i < queued->info->ii_NumIndexAttrs; i++)
	{
		AttrNumber attribute = queued->info->ii_IndexAttrNumbers[i];

		if (attribute != InvalidAttrNumber)
			queued->types[i] = TupleDescAttr(heap, attribute - 1)->atttypid;
		else
		{
			queued->types[i] = exprType(lfirst(expression));
			expression = lnext(queued->info->ii_Expressions, expression);
		}
		get_typlenbyval(queued->types[i], &queued->lengths[i], &queued->by_value[i]);
	}
}

IndexQueue *
index_queue_create(ResultRelInfo *relation, EState *executor)
{
	IndexQueue *queue =
		palloc0(offsetof(IndexQueue, indexes) + relation->ri_NumIndices * sizeof(QueuedIndex));

	queue->heap = relation->ri_RelationDesc;
	queue->executor = executor;
	queue->entry_context =
		GenerationContextCreate(CurrentMemoryContext, "index entries", ALLOCSET_DEFAULT_SIZES);
	for (int i = 0; i < relation->ri_NumIndices; i++)
	{
		IndexInfo *info = relation->ri_IndexRelationInfo[i];
		QueuedIndex *queued;

		if (!info->ii_ReadyForInserts)
			continue;
		queued = &queue->indexes[queue->index_count++];
		queued->index = relation->ri_IndexRelationDescs[i];
		queued->info = info;
		queued->predicate = ExecPrepareQual(info->ii_Predicate, executor);
		queued->capacity = 16;
		queued->entries = palloc(queued->capacity * sizeof(OrderItem));
		describe_inputs(queued, RelationGetDescr(queue->heap));
	}
	return queue;
}

static bool
values_are_unchanged(const QueuedIndex *queued, const Datum *values, const bool *nulls,
					 TupleTableSlot *replaced)
{
	for (int i = 0; i < queued->info->ii_NumIndexKeyAttrs; i++)
	{
		AttrNumber attribute = queued->info->ii_IndexAttrNumbers[i];
		bool was_null;
		Datum old;

		if (attribute == InvalidAttrNumber)
			return false;
		old = slot_getattr(replaced, attribute, &was_null);
		if (was_null != nulls[i] ||
			(!was_null && !datumIsEqual(old, values[i], queued->by_value[i], queued->lengths[i])))
			return false;
	}
	return true;
}

static void
add_entry(IndexQueue *queue, QueuedIndex *queued, TupleTableSlot *stored, TupleTableSlot *replaced)
{
	int count = queued->info->ii_NumIndexAttrs;
	size_t size = offsetof(IndexEntry, values) + count * sizeof(Datum);
	size_t sizes[INDEX_MAX_KEYS];
	Datum values[INDEX_MAX_KEYS];
	bool nulls[INDEX_MAX_KEYS];
	IndexEntry *entry;
	char *space;

	FormIndexDatum(queued->info, stored, queue->executor, values, nulls);
	for (int i = 0; i < count; i++)
	{
		if (!nulls[i] && queued->lengths[i] == -1 && VARATT_IS_EXTERNAL(DatumGetPointer(values[i])))
			values[i] = PointerGetDatum(PG_DETOAST_DATUM(values[i]));
		sizes[i] = nulls[i] || queued->by_value[i] ?
					   0 :
					   datumGetSize(values[i], false, queued->lengths[i]);
		size += MAXALIGN(sizes[i]);
	}

	entry = MemoryContextAlloc(queue->entry_context, size);
	entry->row = stored->tts_tid;
	entry->unchanged = replaced != NULL && values_are_unchanged(queued, values, nulls, replaced);
	entry->nulls = 0;
	space = (char *) &entry->values[count];
	for (int i = 0; i < count; i++)
	{
		entry->nulls |= (uint32) nulls[i] << i;
		entry->values[i] = values[i];
		if (sizes[i] == 0)
			continue;
		entry->values[i] = PointerGetDatum(memcpy(space, DatumGetPointer(values[i]), sizes[i]));
		space += MAXALIGN(sizes[i]);
	}

	if (queued->count == queued->capacity)
	{
		queued->capacity *= 2;
		queued->entries = repalloc(queued->entries, queued->capacity * sizeof(OrderItem));
	}
	queued->entries[queued->count++].item = entry;
	queue->bytes += size + 3 * sizeof(OrderItem);
}

void
index_queue_add(IndexQueue *queue, TupleTableSlot *stored, TupleTableSlot *replaced,
				bool only_summarizing)
{
	ExprContext *context = GetPerTupleExprContext(queue->executor);
	MemoryContext caller = CurrentMemoryContext;

	context->ecxt_scantuple = stored;
	MemoryContextSwitchTo(context->ecxt_per_tuple_memory);
	for (int i = 0; i < queue->index_count; i++)
	{
		QueuedIndex *queued = &queue->indexes[i];

		if ((!only_summarizing || IS_SUMMARIZING(queued->info)) &&
			ExecQual(queued->predicate, context))
			add_entry(queue, queued, stored, replaced);
	}
	MemoryContextSwitchTo(caller);
	ResetExprContext(context);
	if (queue->bytes > MAX_QUEUE_BYTES)
		index_queue_flush(queue);
}

static bool
entry_value(const void *item, int column, Datum *value)
{
	const IndexEntry *entry = item;

	*value = entry->values[column];
	return (entry->nulls & (1U << column)) == 0;
}

static void
insert_entries(IndexQueue *queue, QueuedIndex *queued)
{
	IndexUniqueCheck check = queued->info->ii_Unique ? UNIQUE_CHECK_YES : UNIQUE_CHECK_NO;

	order_items(queued->entries, queued->count, queued->types, queued->info->ii_NumIndexKeyAttrs,
				entry_value);
	for (size_t i = 0; i < queued->count; i++)
	{
		IndexEntry *entry = queued->entries[i].item;
		bool nulls[INDEX_MAX_KEYS];

		CHECK_FOR_INTERRUPTS();
		if (i + 1 < queued->count)
			__builtin_prefetch(queued->entries[i + 1].item);
		for (int column = 0; column < queued->info->ii_NumIndexAttrs; column++)
			nulls[column] = (entry->nulls & (1U << column)) != 0;
		index_insert(queued->index, entry->values, nulls, &entry->row, queue->heap, check,
					 entry->unchanged, queued->info);
		ResetPerTupleExprContext(queue->executor);
	}
	queued->count = 0;
}

void
index_queue_flush(IndexQueue *queue)
{
	MemoryContext caller = MemoryContextSwitchTo(GetPerTupleMemoryContext(queue->executor));

	for (int i = 0; i < queue->index_count; i++)
		insert_entries(queue, &queue->indexes[i]);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(queue->entry_context);
	queue->bytes = 0;
}
