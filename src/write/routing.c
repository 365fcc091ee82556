/*
 * routing.c
 *		Sorting a batch's changes out among the partitions of a target.
 *
 * Where a target is partitioned by columns of its key, a row never leaves its partition, and the
 * key alone tells which partition that is.  Each partition can then be written like a plain table.
 * Postgres's own tuple routing finds the partition, for a row that has the key and nothing else.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "catalog/partition.h"
#include "catalog/pg_inherits.h"
#include "executor/execPartition.h"
#include "executor/executor.h"
#include "utils/lsyscache.h"

#include "write/change.h"
#include "write/remote.h"
#include "write/routing.h"

#define FIRST_SHARE_CAPACITY 16

static AttrNumber
attribute_in(const Target *target, int column, Oid member)
{
	return get_attnum(member, NameStr(target_attribute(target, column)->attname));
}

static bool
is_partitioned_by_key(const Target *target, Oid member)
{
	const RowKey *key = &target->mapping->key;
	Relation relation = table_open(member, AccessShareLock);
	Bitmapset *others =
		bms_add_range(NULL, -FirstLowInvalidHeapAttributeNumber,
					  RelationGetNumberOfAttributes(relation) - FirstLowInvalidHeapAttributeNumber);
	bool by_key;

	for (int i = 0; i < key->count; i++)
		others = bms_del_member(others, attribute_in(target, key->columns[i], member) -
											FirstLowInvalidHeapAttributeNumber);
	by_key = !has_partition_attrs(relation, others, NULL);
	table_close(relation, NoLock);
	return by_key;
}

bool
routing_is_possible(const Target *target)
{
	Oid root = RelationGetRelid(target->relation);
	ListCell *cell;

	if (target->relation->rd_rel->relkind != RELKIND_PARTITIONED_TABLE ||
		target->relation->rd_rel->relispartition || target->watched || relation_is_remote(root))
		return false;
	foreach(cell, find_all_inheritors(root, AccessShareLock, NULL))
	{
		if (get_rel_relkind(lfirst_oid(cell)) == RELKIND_PARTITIONED_TABLE &&
			!is_partitioned_by_key(target, lfirst_oid(cell)))
			return false;
	}
	return true;
}

/* ExecFindPartition() wants the state of an INSERT.  This sets up only the parts that it uses. */
static ModifyTableState *
begin_insert(Relation root, EState *executor)
{
	ModifyTableState *insert = makeNode(ModifyTableState);

	executor->es_range_table = list_make1(makeNode(RangeTblEntry));
	executor->es_range_table_size = 1;
	insert->ps.state = executor;
	insert->operation = CMD_INSERT;
	insert->resultRelInfo = insert->rootResultRelInfo = makeNode(ResultRelInfo);
	InitResultRelInfo(insert->resultRelInfo, root, 1, NULL, 0);
	return insert;
}

static void
store_key(const Target *target, const Change *change, TupleTableSlot *slot)
{
	const RowKey *key = &target->mapping->key;

	ExecClearTuple(slot);
	memset(slot->tts_isnull, true, slot->tts_tupleDescriptor->natts * sizeof(bool));
	for (int i = 0; i < key->count; i++)
	{
		slot->tts_values[target->attributes[key->columns[i]] - 1] = change->key[i];
		slot->tts_isnull[target->attributes[key->columns[i]] - 1] = change->key_nulls[i];
	}
	ExecStoreVirtualTuple(slot);
}

List *
routing_split(const Target *target, const OrderItem *changes, size_t count)
{
	HASHCTL control = {
		.keysize = sizeof(Oid), .entrysize = sizeof(PartitionShare), .hcxt = CurrentMemoryContext};
	HTAB *by_partition = hash_create("shares", 16, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	EState *executor = CreateExecutorState();
	ModifyTableState *insert = begin_insert(target->relation, executor);
	PartitionTupleRouting *routing = ExecSetupPartitionTupleRouting(executor, target->relation);
	TupleTableSlot *slot = table_slot_create(target->relation, &executor->es_tupleTable);
	List *shares = NIL;

	for (size_t i = 0; i < count; i++)
	{
		const ResultRelInfo *found;
		PartitionShare *share;
		bool known;

		store_key(target, changes[i].item, slot);
		found = ExecFindPartition(insert, insert->resultRelInfo, routing, slot, executor);
		ResetPerTupleExprContext(executor);

		share = hash_search(by_partition, &found->ri_RelationDesc->rd_id, HASH_ENTER, &known);
		if (!known)
		{
			share->count = 0;
			share->capacity = FIRST_SHARE_CAPACITY;
			share->changes = palloc(share->capacity * sizeof(OrderItem));
			shares = lappend(shares, share);
		}
		else if (share->count == share->capacity)
		{
			share->capacity *= 2;
			share->changes = repalloc(share->changes, share->capacity * sizeof(OrderItem));
		}
		share->changes[share->count++] = changes[i];
	}
	ExecCleanupTupleRouting(insert, routing);
	ExecResetTupleTable(executor->es_tupleTable, false);
	FreeExecutorState(executor);
	return shares;
}

Target *
routing_open_partition(const Target *target, Oid partition)
{
	int count = target->mapping->codec.column_count;
	Target *member = memcpy(palloc(sizeof(Target)), target, sizeof(Target));

	member->relation = table_open(partition, RowExclusiveLock);
	member->attributes = palloc(count * sizeof(AttrNumber));
	for (int i = 0; i < count; i++)
		member->attributes[i] = attribute_in(target, i, partition);
	return member;
}

void
routing_close_partition(Target *partition)
{
	table_close(partition->relation, NoLock);
}
