/*
 * index_queue.c
 *		Index entries for rows that are already in the heap, to be inserted in sorted order.
 *
 * Inserting an index's entries in sorted order touches each page about once, where the order of the
 * rows would jump all over it.  So the direct writer queues the entries here, a run for each index,
 * and index_entry.c inserts them when the writer closes or the queue is full.  A violation of a
 * unique index is thus raised only then.
 *
 * COPY, too, indexes rows some time after storing them.  That is safe because no one else can see
 * them or vacuum them away before we commit, and because our lock on the table keeps the set of
 * indexes from changing.  If we abort, heap tuples without index entries are harmless.  We must not
 * look for a queued row or update it ourselves, and do not: the writer gets each key only once.
 *
 * After index_queue_overlap(), workers insert entries while the writer goes on storing rows.  That
 * is done only for the indexes whose entries arrive in order.  The others are called "scattered",
 * and wait for the flush.
 */
#include "postgres.h"

#include "catalog/index.h"
#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "base/compat.h"
#include "write/index_entry.h"
#include "write/index_queue.h"

#define FIRST_RUN_BYTES 1024
#define MAX_QUEUE_BYTES ((size_t) 24 * 1024 * 1024)

/* What it takes to add entries to a run. */
typedef struct QueuedIndex
{
	IndexRun *run;
	size_t capacity;
	ExprState *predicate;
	int16 lengths[INDEX_MAX_KEYS];
	bool by_value[INDEX_MAX_KEYS];
	bool is_scattered; /* its entries have not come in order */
	Datum latest;
} QueuedIndex;

struct IndexQueue
{
	Relation heap;
	EState *executor;
	IndexRun *runs;
	size_t bytes;
	size_t orderly_entries; /* of the indexes that are not scattered */
	size_t overlap_at;		/* start workers at this many orderly entries; 0 for never */
	IndexWork *under_way;
	int index_count;
	QueuedIndex indexes[FLEXIBLE_ARRAY_MEMBER];
};

static void
describe_inputs(QueuedIndex *queued, TupleDesc heap)
{
	ListCell *expression = list_head(queued->run->info->ii_Expressions);

	for (int i = 0; i < queued->run->info->ii_NumIndexAttrs; i++)
	{
		AttrNumber attribute = queued->run->info->ii_IndexAttrNumbers[i];

		if (attribute != InvalidAttrNumber)
			queued->run->types[i] = TupleDescAttr(heap, attribute - 1)->atttypid;
		else
		{
			queued->run->types[i] = exprType(lfirst(expression));
			expression = lnext(queued->run->info->ii_Expressions, expression);
		}
		get_typlenbyval(queued->run->types[i], &queued->lengths[i], &queued->by_value[i]);
	}
}

IndexQueue *
index_queue_create(ResultRelInfo *relation, EState *executor)
{
	IndexQueue *queue =
		palloc0(offsetof(IndexQueue, indexes) + relation->ri_NumIndices * sizeof(QueuedIndex));

	queue->heap = relation->ri_RelationDesc;
	queue->executor = executor;
	queue->runs = palloc0(relation->ri_NumIndices * sizeof(IndexRun));
	for (int i = 0; i < relation->ri_NumIndices; i++)
	{
		IndexInfo *info = relation->ri_IndexRelationInfo[i];
		QueuedIndex *queued;

		if (!info->ii_ReadyForInserts)
			continue;
		queued = &queue->indexes[queue->index_count];
		queued->run = &queue->runs[queue->index_count++];
		queued->run->index = relation->ri_IndexRelationDescs[i];
		queued->run->info = info;
		queued->predicate = ExecPrepareQual(info->ii_Predicate, executor);
		queued->capacity = FIRST_RUN_BYTES;
		queued->run->entries = palloc(queued->capacity);
		describe_inputs(queued, RelationGetDescr(queue->heap));
	}
	return queue;
}

void
index_queue_note_key(IndexQueue *queue, Relation key_index)
{
	for (int i = 0; i < queue->index_count; i++)
		queue->runs[i].is_on_key = queue->runs[i].index == key_index;
}

static bool
values_are_unchanged(const QueuedIndex *queued, const Datum *values, const bool *nulls,
					 TupleTableSlot *replaced)
{
	for (int i = 0; i < queued->run->info->ii_NumIndexKeyAttrs; i++)
	{
		AttrNumber attribute = queued->run->info->ii_IndexAttrNumbers[i];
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
	int count = queued->run->info->ii_NumIndexAttrs;
	size_t size = offsetof(IndexEntry, values) + count * sizeof(Datum);
	size_t sizes[INDEX_MAX_KEYS];
	Datum values[INDEX_MAX_KEYS];
	bool nulls[INDEX_MAX_KEYS];
	IndexEntry *entry;
	char *space;

	FormIndexDatum(queued->run->info, stored, queue->executor, values, nulls);
	for (int i = 0; i < count; i++)
	{
		if (!nulls[i] && queued->lengths[i] == -1 && VARATT_IS_EXTERNAL(DatumGetPointer(values[i])))
			values[i] = PointerGetDatum(PG_DETOAST_DATUM(values[i]));
		sizes[i] = nulls[i] || queued->by_value[i] ?
					   0 :
					   datumGetSize(values[i], false, queued->lengths[i]);
		size += MAXALIGN(sizes[i]);
	}

	if (queued->run->bytes + size > queued->capacity)
	{
		queued->capacity = 2 * (queued->run->bytes + size);
		queued->run->entries = repalloc_huge(queued->run->entries, queued->capacity);
	}
	entry = (IndexEntry *) (queued->run->entries + queued->run->bytes);
	entry->size = size;
	entry->row = stored->tts_tid;
	entry->unchanged = replaced != NULL && values_are_unchanged(queued, values, nulls, replaced);
	entry->nulls = entry->offsets = 0;
	space = (char *) &entry->values[count];
	for (int i = 0; i < count; i++)
	{
		entry->nulls |= (uint32) nulls[i] << i;
		entry->values[i] = values[i];
		if (sizes[i] == 0)
			continue;
		memcpy(space, DatumGetPointer(values[i]), sizes[i]);
		entry->values[i] = UInt32GetDatum(space - (char *) entry);
		entry->offsets |= 1U << i;
		space += MAXALIGN(sizes[i]);
	}
	queued->run->bytes += size;
	queued->run->count++;
	queue->bytes += size;

	/*
	 * Rows come sorted by key, so the key's index is never scattered.  For any other index we guess
	 * from the raw Datums of its first column.  A wrong guess only costs time.
	 */
	if (!queued->run->is_on_key && !queued->is_scattered && !nulls[0])
	{
		queued->is_scattered = !queued->by_value[0] || values[0] < queued->latest;
		queued->latest = values[0];
	}
	queue->orderly_entries += !queued->is_scattered;
}

void
index_queue_overlap(IndexQueue *queue)
{
	for (int i = 0; i < queue->index_count; i++)
		if (queue->runs[i].info->ii_Expressions != NIL || queue->runs[i].info->ii_Predicate != NIL)
			return;
	if (index_workers_for(INDEX_ENTRIES_PER_WORKER) > 0)
		queue->overlap_at = Max(queue->orderly_entries, INDEX_ENTRIES_PER_WORKER);
}

/*
 * Waits for the entries that were handed over earlier, and hands over those queued since.  With
 * `holds_scattered_back`, scattered indexes keep theirs.  Each run of such entries visits pages all
 * over the index, so one long run costs far less than several short ones.
 */
static void
start_inserting(IndexQueue *queue, bool holds_scattered_back)
{
	IndexRun *chosen = palloc(queue->index_count * sizeof(IndexRun));
	int count = 0;

	index_work_finish(queue->under_way);
	for (int i = 0; i < queue->index_count; i++)
	{
		if (holds_scattered_back && queue->indexes[i].is_scattered)
			continue;
		chosen[count++] = queue->runs[i];
		queue->bytes -= queue->runs[i].bytes;
		queue->runs[i].bytes = queue->runs[i].count = 0;
	}
	queue->orderly_entries = 0;
	queue->under_way = index_work_start(queue->heap, chosen, count);
	pfree(chosen);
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

		if ((!only_summarizing || IS_SUMMARIZING(queued->run->info)) &&
			ExecQual(queued->predicate, context))
			add_entry(queue, queued, stored, replaced);
	}
	MemoryContextSwitchTo(caller);
	ResetExprContext(context);
	if (queue->bytes > MAX_QUEUE_BYTES)
		index_queue_flush(queue);
	else if (queue->overlap_at > 0 && queue->orderly_entries >= queue->overlap_at)
	{
		/* A worker takes a while to start, so each is given more than the last. */
		queue->overlap_at *= 2;
		start_inserting(queue, true);
		if (queue->under_way != NULL)
			elog(DEBUG1, "storing rows in \"%s\" while earlier ones are indexed",
				 RelationGetRelationName(queue->heap));
	}
}

void
index_queue_flush(IndexQueue *queue)
{
	start_inserting(queue, false);
	index_work_finish(queue->under_way);
	queue->under_way = NULL;
}
