/*
 * index_queue.c
 *		Index entries for rows that are already in the heap, to be inserted in sorted order.
 *
 * Inserting an index's entries in sorted order touches each page about once, where the order of the
 * rows would jump all over it.  So the direct writer queues the entries here, a run for each index,
 * and index_sharing.c inserts them when the writer closes or the queue is full.  A violation of a
 * unique index is thus raised only then.
 *
 * COPY, too, indexes rows some time after storing them.  That is safe because no one else can see
 * the rows or vacuum them away before we commit, and because our lock on the table keeps the set of
 * indexes from changing.  If we abort, heap tuples without index entries are harmless.  We
 * ourselves must not look for a queued row or update it.  That never happens, since the writer gets
 * each key only once.
 *
 * After index_queue_overlap(), workers insert entries while the writer goes on storing rows.  That
 * is done only for the indexes whose entries arrive in order.  The others are called "scattered",
 * and wait for the flush.  Each run of their entries visits pages all over the index, so one long
 * run costs far less than several short ones.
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
#include "write/index_queue.h"
#include "write/index_sharing.h"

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
	size_t promised_rows; /* announced by index_queue_overlap(), and not yet added */
	IndexWorkers *workers;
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
		queued->run->heap = queue->heap;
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

	if (queued->run->end + size > queued->capacity)
	{
		queued->capacity = 2 * (queued->run->end + size);
		queued->run->entries = repalloc_huge(queued->run->entries, queued->capacity);
	}
	entry = (IndexEntry *) (queued->run->entries + queued->run->end);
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
	queued->run->end += size;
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
}

void
index_queue_overlap(IndexQueue *queue, size_t rows)
{
	for (int i = 0; i < queue->index_count; i++)
		if (queue->runs[i].info->ii_Expressions != NIL || queue->runs[i].info->ii_Predicate != NIL)
			return;
	queue->promised_rows = rows;
}

/* Launches workers, if the queued entries and those of the promised rows are enough for any. */
static void
launch_workers(IndexQueue *queue)
{
	size_t entries = 0;

	for (int i = 0; i < queue->index_count; i++)
		if (index_workers_accept(queue->runs[i].index))
			entries += queue->runs[i].count + queue->promised_rows;
	queue->workers = index_workers_launch(queue->runs, queue->index_count, entries);
}

/* Sends a worker the first entries of a run, as they came, for as long as it has room. */
static void
send_in_order(IndexQueue *queue, IndexRun *run, int worker)
{
	while (run->count >= INDEX_ENTRIES_PER_MESSAGE &&
		   index_workers_has_room(queue->workers, worker))
	{
		OrderItem items[INDEX_ENTRIES_PER_MESSAGE];
		const IndexEntry *last;
		size_t sent;

		index_run_list(run, items, lengthof(items));
		sent = index_workers_send(queue->workers, worker, run, items, lengthof(items), false);
		last = items[sent - 1].item;
		run->start = (const char *) last + last->size - run->entries;
		run->count -= sent;
	}
}

/*
 * Keeps the workers busy while rows are stored.  An index's entries go to one worker, so that they
 * stay in order.  A worker may serve several indexes.
 */
static void
overlap(IndexQueue *queue)
{
	int orderly = 0;

	if (queue->workers == NULL)
	{
		launch_workers(queue);
		if (index_workers_count(queue->workers) > 0)
			elog(DEBUG1, "storing rows in \"%s\" while earlier ones are indexed",
				 RelationGetRelationName(queue->heap));
	}
	for (int i = 0; index_workers_count(queue->workers) > 0 && i < queue->index_count; i++)
		if (!queue->indexes[i].is_scattered && index_workers_accept(queue->runs[i].index))
			send_in_order(queue, &queue->runs[i], orderly++ % index_workers_count(queue->workers));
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
	if (queue->promised_rows > 0 && --queue->promised_rows % INDEX_ENTRIES_PER_MESSAGE == 0)
		overlap(queue);
}

void
index_queue_flush(IndexQueue *queue)
{
	List *shareable = NIL;
	List *others = NIL;

	for (IndexRun *run = queue->runs; run < queue->runs + queue->index_count; run++)
	{
		if (run->count > 0 && index_workers_accept(run->index))
			shareable = lappend(shareable, run);
		else if (run->count > 0)
			others = lappend(others, run);
	}
	if (queue->workers == NULL)
		launch_workers(queue);
	index_sharing_insert(shareable, queue->workers);
	index_workers_finish(queue->workers);
	queue->workers = NULL;

	/* These indexes may run users' code, which need not be safe in parallel mode. */
	index_sharing_insert(others, NULL);

	list_free(shareable);
	list_free(others);
	for (int i = 0; i < queue->index_count; i++)
		queue->runs[i].start = queue->runs[i].end = queue->runs[i].count = 0;
	queue->bytes = 0;
}
