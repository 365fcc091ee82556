/*
 * index_workers.c
 *		Parallel workers that insert the index entries which the leader sends them.
 *
 * B-tree inserts are most of the work of a large batch, so parallel workers share them.  Core
 * inserts no rows from parallel workers, but an index insert needs no transaction id or command id
 * of its own, only the TID of a row that the leader has stored.  See internals.h for the versions
 * that this has been checked against.  Only B-trees with built-in types and operator families are
 * shared; the leader fills any other index itself.
 *
 * Each worker has a short message queue, and inserts whatever comes through it until the leader
 * detaches.  The leader has work of its own, so it sends without waiting, and sleeps only when it
 * has nothing else to do.  A message that does not fit into the queue stays in the leader's
 * "outbox" for that worker, and the worker gets no other message until the outbox is empty.
 *
 * No entry can be lost unnoticed: a worker that fails or never starts makes the leader raise an
 * error.  If the transaction aborts, it first waits for the workers to exit, as in any parallel
 * operation.  So no entry is ever inserted for a row that vacuum may already have removed.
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
#include "storage/latch.h"
#include "storage/proc.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/wait_event.h"

#include "catalog/source.h"
#include "write/index_workers.h"
#include "write/internals.h"

/*
 * A queue holds a few milliseconds of work.  With more, the leader would wait longer for it to be
 * emptied at the end.
 */
#define QUEUE_BYTES ((size_t) 64 * 1024)
#define MESSAGE_BYTES (8 * 1024)

/* The keys of the shared memory's table of contents. */
#define INDEXES_KEY UINT64CONST(1)
#define QUEUES_KEY UINT64CONST(2)

PGDLLEXPORT void mysql_cdc_index_main(dsm_segment *segment, shm_toc *contents);

typedef struct SharedIndexes
{
	Oid heap;
	Oid key_index;
	int count;
	Oid indexes[FLEXIBLE_ARRAY_MEMBER]; /* by the number of the run */
} SharedIndexes;

/* The entries follow, back to back. */
typedef struct MessageHeader
{
	int run_number;
	int count;
	bool may_clean_up;
} MessageHeader;

#define HEADER_BYTES MAXALIGN(sizeof(MessageHeader))

typedef struct Outbox
{
	shm_mq_handle *queue;
	StringInfoData message; /* empty once it has been sent */
} Outbox;

struct IndexWorkers
{
	ParallelContext *context;
	const IndexRun *runs;
	Outbox outboxes[FLEXIBLE_ARRAY_MEMBER]; /* one for each worker that was launched */
};

static shm_mq *
queue_of(char *queues, int worker)
{
	return (shm_mq *) (queues + worker * QUEUE_BYTES);
}

/* Returns the number of entries. */
static int
insert_message(const SharedIndexes *shared, Relation heap, IndexRun *runs, char *message)
{
	const MessageHeader *header = (const MessageHeader *) message;
	IndexRun *run = &runs[header->run_number];
	OrderItem items[INDEX_ENTRIES_PER_MESSAGE];

	if (run->index == NULL)
	{
		run->heap = heap;
		run->index = index_open(shared->indexes[header->run_number], RowExclusiveLock);
		run->info = BuildIndexInfo(run->index);
		run->is_on_key = RelationGetRelid(run->index) == shared->key_index;
	}
	run->entries = message + HEADER_BYTES;
	index_run_list(run, items, header->count);
	index_run_insert(run, items, header->count, header->may_clean_up);
	return header->count;
}

void
mysql_cdc_index_main(dsm_segment *segment, shm_toc *contents)
{
	const SharedIndexes *shared = shm_toc_lookup(contents, INDEXES_KEY, false);
	shm_mq *queue = queue_of(shm_toc_lookup(contents, QUEUES_KEY, false), ParallelWorkerNumber);
	Relation heap = table_open(shared->heap, RowExclusiveLock);
	IndexRun *runs = palloc0(shared->count * sizeof(IndexRun));
	shm_mq_handle *input;
	int64 inserted = 0;
	void *message;
	Size size;

	shm_mq_set_receiver(queue, MyProc);
	input = shm_mq_attach(queue, segment, NULL);
	while (shm_mq_receive(input, &size, &message, false) == SHM_MQ_SUCCESS)
		inserted += insert_message(shared, heap, runs, message);

	elog(DEBUG1, "a parallel worker has indexed " INT64_FORMAT " entries of a batch for \"%s\"",
		 inserted, RelationGetRelationName(heap));
	for (int i = 0; i < shared->count; i++)
		if (runs[i].index != NULL)
			index_close(runs[i].index, RowExclusiveLock);
	table_close(heap, RowExclusiveLock);
}

bool
index_workers_accept(Relation index)
{
	if (index->rd_rel->relam != BTREE_AM_OID)
		return false;
	for (int i = 0; i < IndexRelationGetNumberOfKeyAttributes(index); i++)
		if (index->rd_opfamily[i] >= FirstNormalObjectId ||
			TupleDescAttr(RelationGetDescr(index), i)->atttypid >= FirstNormalObjectId)
			return false;
	return true;
}

int
index_workers_available(void)
{
	static long cores; /* cached, since sysconf() reads a file and every batch comes here */

	if (cores == 0)
		cores = sysconf(_SC_NPROCESSORS_ONLN);
	return (int) Min(Min(max_parallel_maintenance_workers, max_parallel_workers), cores - 1);
}

/* Makes the shared memory for `wanted` workers, and returns the start of their queues. */
static char *
set_up_memory(ParallelContext *context, const IndexRun *runs, int run_count, int wanted)
{
	size_t size = offsetof(SharedIndexes, indexes) + run_count * sizeof(Oid);
	SharedIndexes *shared;
	char *queues;

	shm_toc_estimate_chunk(&context->estimator, size);
	shm_toc_estimate_chunk(&context->estimator, wanted * QUEUE_BYTES);
	shm_toc_estimate_keys(&context->estimator, 2);
	InitializeParallelDSM(context);

	shared = shm_toc_allocate(context->toc, size);
	*shared = (SharedIndexes){.heap = RelationGetRelid(runs[0].heap), .count = run_count};
	for (int i = 0; i < run_count; i++)
	{
		shared->indexes[i] = RelationGetRelid(runs[i].index);
		if (runs[i].is_on_key)
			shared->key_index = shared->indexes[i];
	}
	shm_toc_insert(context->toc, INDEXES_KEY, shared);

	queues = shm_toc_allocate(context->toc, wanted * QUEUE_BYTES);
	for (int i = 0; i < wanted; i++)
		shm_mq_set_sender(shm_mq_create(queue_of(queues, i), QUEUE_BYTES), MyProc);
	shm_toc_insert(context->toc, QUEUES_KEY, queues);
	return queues;
}

IndexWorkers *
index_workers_launch(const IndexRun *runs, int run_count, size_t entries)
{
	int wanted = Min((int) (entries / INDEX_ENTRIES_PER_WORKER), index_workers_available());
	MemoryContext caller = CurrentMemoryContext;
	ParallelContext *context;
	IndexWorkers *workers;
	char *queues;

	if (wanted <= 0 || !INTERNALS_ARE_CHECKED)
		return NULL;
	EnterParallelMode();
	context = CreateParallelContext(EXTENSION_NAME, "mysql_cdc_index_main", wanted);
	queues = set_up_memory(context, runs, run_count, wanted);
	LaunchParallelWorkers(context);

	/* The caller's context may be one that is reset for each row. */
	MemoryContextSwitchTo(
		AllocSetContextCreate(CurTransactionContext, "index workers", ALLOCSET_DEFAULT_SIZES));
	workers = palloc(offsetof(IndexWorkers, outboxes) + wanted * sizeof(Outbox));
	workers->context = context;
	workers->runs = runs;
	for (int i = 0; i < context->nworkers_launched; i++)
	{
		workers->outboxes[i].queue =
			shm_mq_attach(queue_of(queues, i), context->seg, context->worker[i].bgwhandle);
		initStringInfo(&workers->outboxes[i].message);
	}
	MemoryContextSwitchTo(caller);
	return workers;
}

int
index_workers_count(const IndexWorkers *workers)
{
	return workers != NULL ? workers->context->nworkers_launched : 0;
}

/* A worker has left its queue early.  Raises the worker's own error, if it has one. */
static void
report_lost_worker(IndexWorkers *workers)
{
	for (int i = 0; i < index_workers_count(workers); i++)
		shm_mq_detach(workers->outboxes[i].queue);
	WaitForParallelWorkersToFinish(workers->context);
	elog(ERROR, "a parallel worker has exited before it had all of its index entries");
}

bool
index_workers_has_room(IndexWorkers *workers, int worker)
{
	Outbox *outbox = &workers->outboxes[worker];
	shm_mq_result result;

	if (outbox->message.len == 0)
		return true;
	result = shm_mq_send(outbox->queue, outbox->message.len, outbox->message.data, true, false);
	if (result == SHM_MQ_DETACHED)
		report_lost_worker(workers);
	if (result == SHM_MQ_SUCCESS)
		resetStringInfo(&outbox->message);
	return result == SHM_MQ_SUCCESS;
}

size_t
index_workers_send(IndexWorkers *workers, int worker, const IndexRun *run, const OrderItem *items,
				   size_t count, bool may_clean_up)
{
	StringInfo message = &workers->outboxes[worker].message;
	MessageHeader header = {(int) (run - workers->runs), 0, may_clean_up};

	Assert(message->len == 0);
	appendStringInfoSpaces(message, HEADER_BYTES);
	count = Min(count, INDEX_ENTRIES_PER_MESSAGE);
	for (; (size_t) header.count < count && message->len < MESSAGE_BYTES; header.count++)
	{
		const IndexEntry *entry = items[header.count].item;

		appendBinaryStringInfoNT(message, (const char *) entry, (int) entry->size);
	}
	memcpy(message->data, &header, sizeof(header));
	return header.count;
}

void
index_workers_await_room(void)
{
	(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_EXIT_ON_PM_DEATH, 0, WAIT_EVENT_PARALLEL_FINISH);
	ResetLatch(MyLatch);
	CHECK_FOR_INTERRUPTS();
}

void
index_workers_finish(IndexWorkers *workers)
{
	if (workers == NULL)
		return;
	for (int i = 0; i < index_workers_count(workers); i++)
		while (!index_workers_has_room(workers, i))
			index_workers_await_room();
	for (int i = 0; i < index_workers_count(workers); i++)
		shm_mq_detach(workers->outboxes[i].queue);
	WaitForParallelWorkersToFinish(workers->context);
	DestroyParallelContext(workers->context);
	ExitParallelMode();
	MemoryContextDelete(GetMemoryChunkContext(workers));
}
