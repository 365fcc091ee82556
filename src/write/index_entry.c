/*
 * index_entry.c
 *		Runs of index entries, and inserting them in sorted order.
 *
 * A "run" holds the pending entries for one index.  It is sorted before it is inserted, so that
 * consecutive inserts touch the same pages.
 *
 * B-tree inserts are most of the work of a large batch, so parallel workers share them.  Core
 * inserts no rows from parallel workers, but an index insert needs no transaction id or command id
 * of its own, only the TID of a row that the leader has stored.  See internals.h for the versions
 * that this has been checked against.  Only B-trees with built-in types and operator families are
 * shared; the leader fills any other index itself.
 *
 * Each run is cut into PARTS_PER_RUN parts, which the processes claim through an atomic counter.  A
 * process sorts a run for itself when it first claims a part of it.  The sort is deterministic, so
 * all of them agree on which entries are in which part.
 *
 * If the transaction aborts, it first waits for the workers to exit, as in any parallel operation.
 * So no entry is ever inserted for a row that vacuum may already have removed.
 */
#include "postgres.h"

#include <unistd.h>

#include "access/genam.h"
#include "access/parallel.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/index.h"
#include "catalog/pg_am.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "catalog/source.h"
#include "write/index_entry.h"
#include "write/internals.h"
#include "write/order.h"
#include "write/write_behind.h"

#define PARTS_PER_RUN 8
#define SHARED_WORK_KEY UINT64CONST(1)

PGDLLEXPORT void mysql_cdc_index_main(dsm_segment *segment, shm_toc *contents);

typedef struct SharedRun
{
	Oid index;
	IndexRun run; /* its pointers are the leader's, and must be set anew */
	size_t offset;
} SharedRun;

typedef struct SharedWork
{
	Oid heap;
	pg_atomic_uint32 next_part;
	int run_count;
	SharedRun runs[FLEXIBLE_ARRAY_MEMBER];
} SharedWork;

struct IndexWork
{
	Relation heap;
	ParallelContext *context;
	SharedWork *shared;
};

static bool
entry_value(const void *item, int column, Datum *value)
{
	const IndexEntry *entry = item;

	*value = entry->values[column];
	if (entry->offsets & (1U << column))
		*value = PointerGetDatum((const char *) entry + DatumGetUInt32(*value));
	return (entry->nulls & (1U << column)) == 0;
}

static OrderItem *
sort_run(const IndexRun *run, bool *was_sorted)
{
	OrderItem *items = palloc(run->count * sizeof(OrderItem));
	char *next = run->entries;

	for (size_t i = 0; i < run->count; i++)
	{
		items[i].item = next;
		next += ((IndexEntry *) next)->size;
	}
	*was_sorted =
		!order_items(items, run->count, run->types, run->info->ii_NumIndexKeyAttrs, entry_value);
	return items;
}

static void
insert_items(Relation heap, const IndexRun *run, const OrderItem *items, size_t start, size_t end)
{
	/*
	 * The indexUnchanged hint makes nbtree try to remove old versions before it splits a page.  In
	 * a large run those were mostly replaced by this transaction, and cannot be removed yet.
	 */
	bool may_clean_up = run->count < INDEX_ENTRIES_PER_WORKER;
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "entry", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);

	for (size_t i = start; i < end; i++)
	{
		IndexEntry *entry = items[i].item;

		/*
		 * An update that keeps the row's key needs no uniqueness check on it.  The entry of the old
		 * version keeps other sessions out, and the batch has no second row with this key.
		 */
		bool check = run->info->ii_Unique && !(entry->unchanged && run->is_on_key);
		Datum values[INDEX_MAX_KEYS];
		bool nulls[INDEX_MAX_KEYS];

		CHECK_FOR_INTERRUPTS();
		if (i + 1 < end)
			__builtin_prefetch(items[i + 1].item);
		for (int column = 0; column < run->info->ii_NumIndexAttrs; column++)
			nulls[column] = !entry_value(entry, column, &values[column]);
		index_insert(run->index, values, nulls, &entry->row, heap,
					 check ? UNIQUE_CHECK_YES : UNIQUE_CHECK_NO, entry->unchanged && may_clean_up,
					 run->info);
		MemoryContextReset(context);
		write_behind();
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
}

static void
insert_run(Relation heap, const IndexRun *run)
{
	bool was_sorted;
	OrderItem *items = sort_run(run, &was_sorted);

	insert_items(heap, run, items, 0, run->count);
	pfree(items);
}

/* Returns how many parts this process has claimed. */
static int
insert_claimed_parts(Relation heap, SharedWork *work)
{
	uint32 part = pg_atomic_fetch_add_u32(&work->next_part, 1);
	int claimed = 0;

	while (part < (uint32) work->run_count * PARTS_PER_RUN)
	{
		uint32 number = part / PARTS_PER_RUN;
		IndexRun run = work->runs[number].run;
		bool was_sorted;
		OrderItem *items;

		run.index = index_open(work->runs[number].index, RowExclusiveLock);
		run.info = BuildIndexInfo(run.index);
		run.entries = (char *) work + work->runs[number].offset;
		items = sort_run(&run, &was_sorted);
		for (; part / PARTS_PER_RUN == number; part = pg_atomic_fetch_add_u32(&work->next_part, 1))
		{
			size_t within = part % PARTS_PER_RUN;

			claimed++;

			/*
			 * Entries that came sorted mostly go at the end of the index.  That is fast, and fills
			 * the pages well, only if one process does it.  So whoever claims the first part takes
			 * all.
			 */
			if (!was_sorted)
				insert_items(heap, &run, items, run.count * within / PARTS_PER_RUN,
							 run.count * (within + 1) / PARTS_PER_RUN);
			else if (within == 0)
				insert_items(heap, &run, items, 0, run.count);
		}
		pfree(items);
		index_close(run.index, RowExclusiveLock);
	}
	return claimed;
}

void
mysql_cdc_index_main(dsm_segment *segment, shm_toc *contents)
{
	SharedWork *work = shm_toc_lookup(contents, SHARED_WORK_KEY, false);
	Relation heap = table_open(work->heap, RowExclusiveLock);
	int parts = insert_claimed_parts(heap, work);

	elog(DEBUG1, "a parallel worker has indexed %d parts of a batch for \"%s\"", parts,
		 RelationGetRelationName(heap));
	table_close(heap, RowExclusiveLock);
}

/* Only Postgres's own comparison functions are known to be safe in a worker. */
static bool
run_can_be_shared(const IndexRun *run)
{
	if (run->index->rd_rel->relam != BTREE_AM_OID)
		return false;
	for (int i = 0; i < run->info->ii_NumIndexKeyAttrs; i++)
		if (run->index->rd_opfamily[i] >= FirstNormalObjectId ||
			run->types[i] >= FirstNormalObjectId)
			return false;
	return true;
}

static IndexWork *
launch_workers(Relation heap, List *runs, int workers)
{
	size_t offset = MAXALIGN(offsetof(SharedWork, runs) + list_length(runs) * sizeof(SharedRun));
	size_t size = offset;
	ParallelContext *context;
	SharedWork *work;
	IndexWork *launched = MemoryContextAlloc(TopTransactionContext, sizeof(IndexWork));
	ListCell *cell;

	foreach(cell, runs)
		size += ((IndexRun *) lfirst(cell))->bytes;
	EnterParallelMode();
	context = CreateParallelContext(EXTENSION_NAME, "mysql_cdc_index_main", workers);
	shm_toc_estimate_chunk(&context->estimator, size);
	shm_toc_estimate_keys(&context->estimator, 1);
	InitializeParallelDSM(context);

	work = shm_toc_allocate(context->toc, size);
	work->heap = RelationGetRelid(heap);
	work->run_count = list_length(runs);
	pg_atomic_init_u32(&work->next_part, 0);
	foreach(cell, runs)
	{
		const IndexRun *run = lfirst(cell);

		work->runs[foreach_current_index(cell)] =
			(SharedRun){RelationGetRelid(run->index), *run, offset};
		memcpy((char *) work + offset, run->entries, run->bytes);
		offset += run->bytes;
	}
	shm_toc_insert(context->toc, SHARED_WORK_KEY, work);

	LaunchParallelWorkers(context);
	*launched = (IndexWork){heap, context, work};
	return launched;
}

void
index_work_finish(IndexWork *work)
{
	if (work == NULL)
		return;
	insert_claimed_parts(work->heap, work->shared);
	WaitForParallelWorkersToFinish(work->context);
	DestroyParallelContext(work->context);
	ExitParallelMode();
	pfree(work);
}

int
index_workers_for(size_t entries)
{
	long workers =
		Min((long) (entries / INDEX_ENTRIES_PER_WORKER), max_parallel_maintenance_workers);
	static long cores; /* cached, since sysconf() reads a file and every batch comes here */

	if (!INTERNALS_ARE_CHECKED)
		return 0;
	if (cores == 0)
		cores = sysconf(_SC_NPROCESSORS_ONLN);
	return (int) Min(workers, cores - 1);
}

IndexWork *
index_work_start(Relation heap, IndexRun *runs, int count)
{
	List *shareable = NIL;
	size_t entries = 0;
	IndexWork *work = NULL;
	int workers;
	ListCell *cell;

	for (int i = 0; i < count; i++)
	{
		if (runs[i].count > 0 && run_can_be_shared(&runs[i]))
		{
			shareable = lappend(shareable, &runs[i]);
			entries += runs[i].count;
		}
		else if (runs[i].count > 0)
			insert_run(heap, &runs[i]);
	}

	workers = index_workers_for(entries);
	if (workers > 0)
		work = launch_workers(heap, shareable, workers);
	else
		foreach(cell, shareable)
			insert_run(heap, lfirst(cell));
	list_free(shareable);
	return work;
}
