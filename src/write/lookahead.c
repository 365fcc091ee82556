/*
 * lookahead.c
 *		A worker that finds the rows of a large batch just before the direct writer needs them.
 *
 * Where a batch changes rows all over a table, finding them is half of the work: descending the
 * index, reading the heap page, and pruning it.  A parallel worker cannot do that meanwhile, since
 * Postgres forbids updates in parallel mode.  So an ordinary background worker does it.  It gets
 * the batch's keys in shared memory, and notes there the TID of each row that it finds.
 *
 * The worker only reads, in a transaction of its own, and so may see other row versions than the
 * writer does.  That is harmless, because a TID is only a hint.  The writer checks that a visible
 * row with the right key is there, and otherwise makes its own lookup; see direct_find_at().
 *
 * Since a TID is only a hint, the writer never waits for the worker, which may start late, fail, or
 * give up because it cannot lock the table.  A worker that the writer has overtaken skips some
 * keys.  A worker that is far ahead naps, or the pages that it has read could be evicted before
 * they are used.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/relation.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "port/atomics.h"
#include "storage/dsm.h"
#include "storage/lmgr.h"
#include "utils/datum.h"
#include "utils/snapmgr.h"

#include "base/compat.h"
#include "catalog/shared.h"
#include "report/waiting.h"
#include "write/index_lookup.h"
#include "write/index_workers.h"
#include "write/lookahead.h"

/*
 * The fewest keys that a worker is started for; a Change is a batch's net effect on one key.  With
 * fewer, the writer would be nearly done by the time that the worker has started.
 */
#define MIN_CHANGES 8000

/* The writer seldom reports its progress, since each report takes a cache line from the worker. */
#define CHANGES_PER_REPORT 32

/*
 * The worker's lead is how many Changes it is ahead of the writer.  Below MIN_LEAD the worker
 * counts as overtaken, and skips ahead to REGAINED_LEAD.
 */
#define MIN_LEAD (2 * CHANGES_PER_REPORT)
#define REGAINED_LEAD 256

/* The worker naps while its lead is above this. */
#define MAX_LEAD 2048

PGDLLEXPORT void mysql_cdc_lookahead_main(Datum argument);

typedef struct SoughtRow
{
	size_t key_offset;		/* from the start of the SharedLookahead; 0 if the row is a new one */
	pg_atomic_uint64 place; /* by pack_place(); 0 until it is found */
} SoughtRow;

/* The keys follow, each as datumSerialize() writes its values in the order of the index. */
typedef struct SharedLookahead
{
	Oid heap;
	Oid index;
	uint32 count;
	pg_atomic_uint32 written; /* about how many Changes the writer has passed */
	SoughtRow rows[FLEXIBLE_ARRAY_MEMBER];
} SharedLookahead;

struct Lookahead
{
	dsm_segment *segment;
	SharedLookahead *shared;
	uint32 next;
};

static uint64
pack_place(ItemPointer place)
{
	return (uint64) ItemPointerGetBlockNumber(place) << 16 | ItemPointerGetOffsetNumber(place);
}

/* Returns the first Change from `wanted` on that is worth a lookup, once it is near enough. */
static uint32
await_turn(SharedLookahead *shared, uint32 wanted)
{
	uint32 written;

	while (wanted > (written = pg_atomic_read_u32(&shared->written)) + MAX_LEAD)
		waiting_sleep(WAITING_SLEEP, 1);
	CHECK_FOR_INTERRUPTS();
	return wanted < written + MIN_LEAD ? written + REGAINED_LEAD : wanted;
}

/* Returns the number of rows that it has found. */
static int
find_rows(SharedLookahead *shared, Relation heap, Relation index)
{
	int column_count = IndexRelationGetNumberOfKeyAttributes(index);
	IndexScanDesc scan = begin_index_scan(heap, index, GetActiveSnapshot(), column_count);
	TupleTableSlot *slot = table_slot_create(heap, NULL);
	ScanKeyData conditions[INDEX_MAX_KEYS];
	int found = 0;

	for (int column = 0; column < column_count; column++)
		index_condition_init(&conditions[column], index, column, BTEqualStrategyNumber);
	for (uint32 i = await_turn(shared, 0); i < shared->count; i = await_turn(shared, i + 1))
	{
		char *key = (char *) shared + shared->rows[i].key_offset;
		bool isnull;

		if (shared->rows[i].key_offset == 0)
			continue;
		for (int column = 0; column < column_count; column++)
			conditions[column].sk_argument = datumRestore(&key, &isnull);
		index_rescan(scan, conditions, column_count, NULL, 0);
		if (!index_getnext_slot(scan, ForwardScanDirection, slot))
			continue;
		pg_atomic_write_u64(&shared->rows[i].place, pack_place(&slot->tts_tid));
		found++;
	}
	ExecDropSingleTupleTableSlot(slot);
	index_endscan(scan);
	return found;
}

/*
 * Returns NULL if the relation is locked, or is not visible here.  That happens if the writer's own
 * transaction has created or altered it.
 */
static Relation
open_without_waiting(Oid relation)
{
	return ConditionalLockRelationOid(relation, AccessShareLock) ?
			   try_relation_open(relation, NoLock) :
			   NULL;
}

void
mysql_cdc_lookahead_main(Datum argument)
{
	dsm_segment *segment = dsm_attach(DatumGetUInt32(argument));
	SharedLookahead *shared;
	Relation heap;
	Relation index;

	/* The writer may be done already. */
	if (segment == NULL)
		return;
	shared = dsm_segment_address(segment);
	shared_connect_worker();
	StartTransactionCommand();
	PushActiveSnapshot(GetTransactionSnapshot());
	heap = open_without_waiting(shared->heap);
	index = heap != NULL ? open_without_waiting(shared->index) : NULL;
	if (index != NULL)
	{
		int found = find_rows(shared, heap, index);

		elog(DEBUG1, "a lookahead worker has found %d rows of a batch for \"%s\"", found,
			 RelationGetRelationName(heap));
		relation_close(index, NoLock);
	}
	if (heap != NULL)
		relation_close(heap, NoLock);
	PopActiveSnapshot();
	CommitTransactionCommand();
}

/*
 * Serializes a Change's key at *space, unless `space` is NULL, and returns its size.  That is 0 for
 * a row that the target is expected to lack.
 */
static size_t
serialize_key(Relation heap, Relation index, const int16 *key_positions, const Change *change,
			  char **space)
{
	size_t size = 0;

	if (change->expectation == EXPECT_ABSENT)
		return 0;
	for (int i = 0; i < IndexRelationGetNumberOfKeyAttributes(index); i++)
	{
		Form_pg_attribute attribute =
			TupleDescAttr(RelationGetDescr(heap), index->rd_index->indkey.values[i] - 1);
		Datum value = change->key[key_positions[i]];

		size += datumEstimateSpace(value, false, attribute->attbyval, attribute->attlen);
		if (space != NULL)
			datumSerialize(value, false, attribute->attbyval, attribute->attlen, space);
	}
	return size;
}

/* Runs when the writer detaches, as it does after an error too.  It makes the worker exit. */
static void
report_all_written(dsm_segment *segment, Datum argument)
{
	SharedLookahead *shared = dsm_segment_address(segment);

	pg_atomic_write_u32(&shared->written, shared->count);
}

Lookahead *
lookahead_start(Relation heap, Relation index, const int16 *key_positions, const OrderItem *changes,
				size_t count)
{
	size_t keys_offset = offsetof(SharedLookahead, rows) + count * sizeof(SoughtRow);
	size_t size = keys_offset;
	SharedLookahead *shared;
	Lookahead *lookahead;
	dsm_segment *segment;
	char *space;

	if (count < MIN_CHANGES || index_workers_available() == 0 || !index_workers_accept(index))
		return NULL;
	for (size_t i = 0; i < count; i++)
		size += serialize_key(heap, index, key_positions, changes[i].item, NULL);
	segment = dsm_create(size, DSM_CREATE_NULL_IF_MAXSEGMENTS);
	if (segment == NULL)
		return NULL;

	shared = dsm_segment_address(segment);
	shared->heap = RelationGetRelid(heap);
	shared->index = RelationGetRelid(index);
	shared->count = count;
	pg_atomic_init_u32(&shared->written, 0);
	space = (char *) shared + keys_offset;
	for (size_t i = 0; i < count; i++)
	{
		size_t offset = space - (char *) shared;

		shared->rows[i].key_offset =
			serialize_key(heap, index, key_positions, changes[i].item, &space) > 0 ? offset : 0;
		pg_atomic_init_u64(&shared->rows[i].place, 0);
	}
	on_dsm_detach(segment, report_all_written, (Datum) 0);

	if (shared_start_worker("lookahead", MyDatabaseId, (int) dsm_segment_handle(segment)) == NULL)
	{
		dsm_detach(segment);
		return NULL;
	}
	lookahead = palloc(sizeof(Lookahead));
	*lookahead = (Lookahead){segment, shared};
	return lookahead;
}

void
lookahead_place_next(Lookahead *lookahead, Change *change)
{
	uint64 place = pg_atomic_read_u64(&lookahead->shared->rows[lookahead->next].place);

	if (place != 0)
		ItemPointerSet(&change->place, (BlockNumber) (place >> 16), (OffsetNumber) place);
	if (++lookahead->next % CHANGES_PER_REPORT == 0)
		pg_atomic_write_u32(&lookahead->shared->written, lookahead->next);
}

void
lookahead_stop(Lookahead *lookahead)
{
	dsm_detach(lookahead->segment);
	pfree(lookahead);
}
