/*
 * direct.c
 *		The writer for plain tables, which goes straight to their access methods.
 *
 * This does for a batch what COPY does for inserts and the logical replication worker does for
 * updates and deletes: it calls the table access method, with no plan and no SQL.  The executor's
 * state is set up once for the whole batch.  Inserts are buffered for table_multi_insert(), updates
 * stay HOT where they can, and new index entries wait in index_queue.c to be inserted in sorted
 * order.  NOT NULL and CHECK constraints and unique indexes are enforced.  Nothing else is:
 * direct_can_write() turns down any target that needs triggers, casts, defaults or deferred checks,
 * and general.c then writes it.
 *
 * The caller must give each key at most once between direct_open() and direct_close().  All rows
 * are looked up in one snapshot and written with one command id, and a new row has no index entries
 * until the queue is flushed.  So the writer could not find a row that it has written itself.
 *
 * Rows are updated and deleted without being locked first.  If another session changes one at the
 * same moment, simple_table_tuple_update() or _delete() raises an error, and the batch is rolled
 * back.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/genam.h"
#include "access/heapam.h"
#include "access/hio.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/index.h"
#include "catalog/pg_am.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "storage/bufmgr.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "base/compat.h"
#include "write/direct.h"
#include "write/index_lookup.h"
#include "write/index_queue.h"
#include "write/key_index.h"
#include "write/remote.h"
#include "write/write_behind.h"

#define MAX_BUFFERED_ROWS 500
#define MAX_BUFFERED_BYTES ((size_t) 128 * 1024)

/* Starting a walk along the index (see walk_to_sought_key()) costs as much as this many lookups. */
#define WALK_START_COST 16

struct DirectWriter
{
	Target *target;
	Relation heap;
	EState *executor;
	ResultRelInfo *result;
	IndexQueue *index_queue; /* use index_queue_of() */
	CommandId command;

	TupleTableSlot **buffer; /* NULL until the first insert, like buffer_descriptor */
	TupleDesc buffer_descriptor;
	int buffered_rows;
	size_t buffered_bytes;
	BulkInsertState bulk;
	BufferAccessStrategy ring; /* from direct_use_ring(), or NULL */

	KeyIndex key;
	Relation key_index;		   /* NULL unless the writer is to find rows */
	IndexInfo *key_index_info; /* only for a hashed key */
	ScanKey scan_keys;
	Snapshot snapshot;
	IndexScanDesc scan;
	IndexScanDesc walk;
	int64 walked;		   /* keys found by the walk since it started */
	int64 lookups_to_walk; /* how many keys to look up before starting another walk */
	int64 walk_penalty;
	int64 descents; /* lookups that the walk has not spared us */
	const Datum *sought;
	const bool *sought_nulls;
	TupleTableSlot *found;
	TupleTableSlot *changed;
};

static bool
stores_value_as_is(Form_pg_attribute attribute, const ValueCodec *codec)
{
	if (attribute->atttypid == TEXTOID || attribute->atttypid == VARCHAROID)
		return codec->type == TEXTOID || codec->type == VARCHAROID;
	return attribute->atttypid == codec->type &&
		   (attribute->atttypmod == codec->typmod || attribute->atttypmod < 0);
}

static bool
indexes_check_at_once(Relation heap)
{
	bool immediate = true;
	ListCell *cell;

	foreach(cell, RelationGetIndexList(heap))
	{
		Relation index = index_open(lfirst_oid(cell), AccessShareLock);

		immediate &= index->rd_index->indimmediate && !index->rd_index->indisexclusion;
		index_close(index, AccessShareLock);
	}
	return immediate;
}

bool
direct_can_form_rows(const Target *target)
{
	Relation heap = target->relation;
	const RowCodec *codec = &target->mapping->codec;
	Bitmapset *mapped = NULL;

	for (int i = 0; i < codec->column_count; i++)
	{
		if (!stores_value_as_is(target_attribute(target, i), &codec->columns[i]) &&
			!target_column_is_caseless(target, i))
			return false;
		mapped = bms_add_member(mapped, target->attributes[i]);
	}

	/* A column that the user has added is left NULL, so it must have no default or domain. */
	for (int i = 0; i < RelationGetNumberOfAttributes(heap); i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(heap), i);

		if (!attribute->attisdropped && !bms_is_member(i + 1, mapped) &&
			(attribute->atthasdef || attribute->attidentity ||
			 get_typtype(attribute->atttypid) == TYPTYPE_DOMAIN))
			return false;
	}
	return true;
}

bool
direct_can_write(const Target *target)
{
	Relation heap = target->relation;

	/*
	 * We do not check partition bounds.  So a partition is accepted only if routing.c has chosen
	 * it, and not if it is the target itself.
	 */
	bool is_routed = RelationGetRelid(heap) != target->mapping->relation;
	bool *is_known = &target->mapping->facts.takes_direct_writes;
	bool can_write =
		*is_known ||
		(heap->rd_rel->relkind == RELKIND_RELATION && heap->rd_rel->relam == HEAP_TABLE_AM_OID &&
		 !heap->rd_rel->relhassubclass && heap->rd_rel->relispartition == is_routed &&
		 !target->watched && !relation_is_distributed(RelationGetRelid(heap)) &&
		 direct_can_form_rows(target) && indexes_check_at_once(heap));

	*is_known = can_write && !is_routed;
	return can_write;
}

static void
begin_scan(DirectWriter *writer)
{
	const RowKey *key = &writer->target->mapping->key;
	Relation index = writer->key_index;
	int count = IndexRelationGetNumberOfKeyAttributes(index);
	MemoryContext caller = MemoryContextSwitchTo(writer->executor->es_query_cxt);

	writer->scan_keys = palloc(count * sizeof(ScanKeyData));
	for (int i = 0; i < count; i++)
		ScanKeyEntryInitialize(&writer->scan_keys[i], 0, (AttrNumber) (i + 1),
							   BTEqualStrategyNumber, InvalidOid, index->rd_indcollation[i],
							   writer->key.equalities[i], (Datum) 0);
	if (key->hashed)
		writer->key_index_info = BuildIndexInfo(index);
	writer->scan = begin_index_scan(writer->heap, index, writer->snapshot, count);
	writer->lookups_to_walk = writer->walk_penalty = key->hashed ? PG_INT64_MAX : WALK_START_COST;
	writer->found = table_slot_create(writer->heap, &writer->executor->es_tupleTable);
	writer->changed = table_slot_create(writer->heap, &writer->executor->es_tupleTable);
	MemoryContextSwitchTo(caller);
}

DirectWriter *
direct_open(Target *target, bool finds_rows)
{
	EState *executor = CreateExecutorState();
	MemoryContext caller = MemoryContextSwitchTo(executor->es_query_cxt);
	DirectWriter *writer = palloc0(sizeof(DirectWriter));

	CommandCounterIncrement();
	writer->target = target;
	writer->heap = target->relation;
	writer->executor = executor;
	writer->command = GetCurrentCommandId(true);
	writer->snapshot = RegisterSnapshot(GetTransactionSnapshot());
	writer->result = makeNode(ResultRelInfo);
	InitResultRelInfo(writer->result, writer->heap, 0, NULL, 0);
	MemoryContextSwitchTo(caller);

	if (finds_rows && key_index_choose(target, &writer->key))
		writer->key_index = index_open(writer->key.index, RowExclusiveLock);
	else if (finds_rows)
	{
		direct_close(writer);
		return NULL;
	}
	return writer;
}

/* The indexes are opened on first use, since deletes and HOT updates make no entries in them. */
static IndexQueue *
index_queue_of(DirectWriter *writer)
{
	if (unlikely(writer->index_queue == NULL))
	{
		MemoryContext caller = MemoryContextSwitchTo(writer->executor->es_query_cxt);

		ExecOpenIndices(writer->result, false);
		writer->index_queue = index_queue_create(writer->result, writer->executor);
		index_queue_note_key(writer->index_queue, writer->key_index);
		MemoryContextSwitchTo(caller);
	}
	return writer->index_queue;
}

bool
direct_key_is_unique(const DirectWriter *writer)
{
	return writer->key_index->rd_index->indisunique;
}

void
direct_promise_only_inserts(DirectWriter *writer, size_t rows)
{
	const TupleConstr *constraints = RelationGetDescr(writer->heap)->constr;

	/* A CHECK constraint may call functions that are not safe in parallel mode. */
	if (constraints == NULL || constraints->num_check == 0)
		index_queue_overlap(index_queue_of(writer), writer->buffered_rows + rows);
}

void
direct_use_ring(DirectWriter *writer, BufferAccessStrategy ring)
{
	writer->ring = ring;
}

static void
store_buffered_rows(DirectWriter *writer)
{
	/* A handful of rows do not repay a bulk insert, but only a bulk insert can use a ring. */
	if (writer->bulk == NULL &&
		(writer->buffered_rows == MAX_BUFFERED_ROWS || writer->ring != NULL))
	{
		MemoryContext caller = MemoryContextSwitchTo(writer->executor->es_query_cxt);

		writer->bulk = GetBulkInsertState();
		MemoryContextSwitchTo(caller);

		/*
		 * Replace the new state's ring of buffers with the caller's ring, or with none.  Reusing a
		 * ring's buffer forces a WAL flush, and one batch is not much larger than a ring.  So a
		 * ring for this batch alone would protect little of the cache.
		 */
		FreeAccessStrategy(writer->bulk->strategy);
		writer->bulk->strategy = writer->ring;
	}
	table_multi_insert(writer->heap, writer->buffer, writer->buffered_rows, writer->command, 0,
					   writer->bulk);
	for (int i = 0; i < writer->buffered_rows; i++)
	{
		index_queue_add(index_queue_of(writer), writer->buffer[i], NULL, false);
		ExecClearTuple(writer->buffer[i]);
	}
	writer->buffered_rows = 0;
	writer->buffered_bytes = 0;
	write_behind();
}

void
direct_close(DirectWriter *writer)
{
	EState *executor = writer->executor;

	if (writer->buffered_rows > 0)
		store_buffered_rows(writer);
	if (writer->bulk != NULL)
	{
		/* Keep the caller's ring from being freed. */
		writer->bulk->strategy = NULL;
		FreeBulkInsertState(writer->bulk);
	}
	if (writer->scan != NULL)
		index_endscan(writer->scan);
	if (writer->walk != NULL)
		index_endscan(writer->walk);
	ExecResetTupleTable(executor->es_tupleTable, false);
	if (writer->index_queue != NULL)
		index_queue_flush(writer->index_queue);
	ExecCloseIndices(writer->result);
	if (writer->key_index != NULL)
		index_close(writer->key_index, NoLock);
	UnregisterSnapshot(writer->snapshot);
	FreeExecutorState(executor);
	CommandCounterIncrement();
}

static void
clear_to_nulls(TupleTableSlot *slot)
{
	ExecClearTuple(slot);
	memset(slot->tts_isnull, true, slot->tts_tupleDescriptor->natts * sizeof(bool));
}

static void
finish_slot(DirectWriter *writer, TupleTableSlot *slot)
{
	ExecStoreVirtualTuple(slot);
	if (RelationGetDescr(writer->heap)->constr != NULL)
		ExecConstraints(writer->result, slot, writer->executor);
}

/*
 * The slots use a copy of the tuple descriptor.  Each would otherwise pin the relation's own, and a
 * resource owner is slow with hundreds of pins.
 */
static void
add_buffer_slot(DirectWriter *writer)
{
	MemoryContext caller = MemoryContextSwitchTo(writer->executor->es_query_cxt);

	if (writer->buffer == NULL)
	{
		writer->buffer = palloc0(MAX_BUFFERED_ROWS * sizeof(TupleTableSlot *));
		writer->buffer_descriptor = CreateTupleDescCopy(RelationGetDescr(writer->heap));
	}
	writer->buffer[writer->buffered_rows] =
		ExecAllocTableSlot(&writer->executor->es_tupleTable, writer->buffer_descriptor,
						   table_slot_callbacks(writer->heap));
	MemoryContextSwitchTo(caller);
}

/* All pointers are read before the loop, which would otherwise read them again after each store. */
static inline void
place_values(Datum *values, bool *nulls, const Target *target, Row row)
{
	const AttrNumber *attributes = target->attributes;
	int count = target->mapping->codec.column_count;

	for (int i = 0; i < count; i++)
	{
		int at = attributes[i] - 1;

		values[at] = row.values[i];
		nulls[at] = row.nulls[i];
	}
}

void
direct_insert(DirectWriter *writer, const Row *row)
{
	TupleTableSlot *slot;

	if (writer->buffer == NULL || writer->buffer[writer->buffered_rows] == NULL)
		add_buffer_slot(writer);
	slot = writer->buffer[writer->buffered_rows];
	clear_to_nulls(slot);
	place_values(slot->tts_values, slot->tts_isnull, writer->target, *row);
	finish_slot(writer, slot);

	writer->buffered_bytes += ExecFetchSlotHeapTuple(slot, true, NULL)->t_len;
	if (++writer->buffered_rows == MAX_BUFFERED_ROWS || writer->buffered_bytes > MAX_BUFFERED_BYTES)
		store_buffered_rows(writer);
}

static Datum
hash_of_sought_key(DirectWriter *writer)
{
	const RowKey *key = &writer->target->mapping->key;
	TupleTableSlot *slot = writer->changed;
	Datum hash;
	bool isnull;

	clear_to_nulls(slot);
	for (int i = 0; i < key->count; i++)
	{
		AttrNumber attribute = writer->target->attributes[key->columns[i]];

		slot->tts_values[attribute - 1] = writer->sought[i];
		slot->tts_isnull[attribute - 1] = writer->sought_nulls[i];
	}
	ResetPerTupleExprContext(writer->executor);
	GetPerTupleExprContext(writer->executor)->ecxt_scantuple = ExecStoreVirtualTuple(slot);
	FormIndexDatum(writer->key_index_info, slot, writer->executor, &hash, &isnull);
	return hash;
}

static bool
found_row_has_sought_key(DirectWriter *writer)
{
	const RowKey *key = &writer->target->mapping->key;

	for (int i = 0; i < key->count; i++)
	{
		Form_pg_attribute attribute = target_attribute(writer->target, key->columns[i]);
		bool isnull;
		Datum value = slot_getattr(writer->found, attribute->attnum, &isnull);

		if (isnull != writer->sought_nulls[i] ||
			(!isnull &&
			 !datum_image_eq(value, writer->sought[i], attribute->attbyval, attribute->attlen)))
			return false;
	}
	return true;
}

bool
direct_find_next(DirectWriter *writer)
{
	/* The scan's allocations must outlive the caller's context, which is reset for each row. */
	MemoryContext caller = MemoryContextSwitchTo(writer->executor->es_query_cxt);
	bool found;

	do
		found = index_getnext_slot(writer->scan, ForwardScanDirection, writer->found);
	while (found && writer->key.finds_other_keys && !found_row_has_sought_key(writer));
	MemoryContextSwitchTo(caller);
	return found;
}

/*
 * Starts a scan at the sought key.  It covers the greater keys that differ from it only in the
 * index's last column.
 */
static void
start_walk(DirectWriter *writer)
{
	int count = IndexRelationGetNumberOfKeyAttributes(writer->key_index);
	ScanKeyData from[INDEX_MAX_KEYS];

	if (writer->walk == NULL)
		writer->walk = begin_index_scan(writer->heap, writer->key_index, writer->snapshot, count);
	memcpy(from, writer->scan_keys, count * sizeof(ScanKeyData));
	index_condition_init(&from[count - 1], writer->key_index, count - 1,
						 BTGreaterEqualStrategyNumber);
	for (int i = 0; i < count; i++)
		from[i].sk_argument = writer->sought[writer->key.positions[i]];
	index_rescan(writer->walk, from, count, NULL, 0);
}

/*
 * Tries to find the sought row by taking the next entry of an open range scan, the "walk".
 *
 * Keys come sorted, so after a statement that changed a range of rows, each key is the next one in
 * the index.  Stepping there is much cheaper than descending the tree.  If the next entry has
 * another key, the walk ends and we return false, and the caller makes an ordinary lookup.  Each
 * walk that ends too soon to repay its start doubles the number of lookups before the next try.
 */
static bool
walk_to_sought_key(DirectWriter *writer)
{
	MemoryContext caller = MemoryContextSwitchTo(writer->executor->es_query_cxt);
	bool found;

	if (writer->walked == 0)
		start_walk(writer);
	found = index_getnext_slot(writer->walk, ForwardScanDirection, writer->found);
	MemoryContextSwitchTo(caller);
	if (found && found_row_has_sought_key(writer))
	{
		writer->walked++;
		return true;
	}
	writer->walk_penalty = writer->walked > WALK_START_COST ? 1 : 2 * writer->walk_penalty;
	writer->lookups_to_walk = writer->walk_penalty;
	writer->walked = 0;
	return false;
}

bool
direct_find(DirectWriter *writer, const Datum *key, const bool *nulls)
{
	int count = IndexRelationGetNumberOfKeyAttributes(writer->key_index);

	if (writer->scan == NULL)
		begin_scan(writer);
	writer->sought = key;
	writer->sought_nulls = nulls;
	if (writer->lookups_to_walk > 0)
		writer->lookups_to_walk--;
	else if (walk_to_sought_key(writer))
		return true;
	writer->descents++;
	if (writer->target->mapping->key.hashed)
		writer->scan_keys[0].sk_argument = hash_of_sought_key(writer);
	else
		for (int i = 0; i < count; i++)
			writer->scan_keys[i].sk_argument = key[writer->key.positions[i]];
	index_rescan(writer->scan, writer->scan_keys, count, NULL, 0);
	return direct_find_next(writer);
}

Lookahead *
direct_look_ahead(DirectWriter *writer, size_t written, const OrderItem *changes, size_t count)
{
	if (writer->target->mapping->key.hashed || (size_t) writer->descents <= written / 2)
		return NULL;
	return lookahead_start(writer->heap, writer->key_index, writer->key.positions, changes, count);
}

bool
direct_find_at(DirectWriter *writer, ItemPointer place, const Datum *key, const bool *nulls)
{
	if (writer->scan == NULL)
		begin_scan(writer);
	writer->sought = key;
	writer->sought_nulls = nulls;
	return table_tuple_fetch_row_version(writer->heap, place, writer->snapshot, writer->found) &&
		   found_row_has_sought_key(writer);
}

/*
 * Whether an update can keep the old TOAST pointer.  Reading the old value back to compare it costs
 * far less than storing it again.
 */
static bool
is_same_toasted_value(Form_pg_attribute attribute, Datum old, Datum new)
{
	return attribute->attlen == -1 && VARATT_IS_EXTERNAL(DatumGetPointer(old)) &&
		   datum_image_eq(old, new, false, -1);
}

void
direct_update(DirectWriter *writer, const Row *row)
{
	const Target *target = writer->target;
	TupleTableSlot *old = writer->found;
	TupleTableSlot *slot = writer->changed;
	int attribute_count = slot->tts_tupleDescriptor->natts;
	IndexesToUpdate indexes;

	CheckCmdReplicaIdentity(writer->heap, CMD_UPDATE);
	slot_getallattrs(old);
	ExecClearTuple(slot);
	memcpy(slot->tts_values, old->tts_values, attribute_count * sizeof(Datum));
	memcpy(slot->tts_isnull, old->tts_isnull, attribute_count * sizeof(bool));
	for (int i = 0; i < target->mapping->codec.column_count; i++)
	{
		int at = target->attributes[i] - 1;

		if (!row_has(row, i) || (!row->nulls[i] && !old->tts_isnull[at] &&
								 is_same_toasted_value(target_attribute(target, i),
													   old->tts_values[at], row->values[i])))
			continue;
		slot->tts_values[at] = row->values[i];
		slot->tts_isnull[at] = row->nulls[i];
	}
	finish_slot(writer, slot);

	simple_table_tuple_update(writer->heap, &old->tts_tid, slot, writer->snapshot, &indexes);
	if (indexes)
		index_queue_add(index_queue_of(writer), slot, old, ONLY_SUMMARIZING(indexes));
	write_behind();
}

void
direct_delete(DirectWriter *writer)
{
	CheckCmdReplicaIdentity(writer->heap, CMD_DELETE);
	simple_table_tuple_delete(writer->heap, &writer->found->tts_tid, writer->snapshot);
}
