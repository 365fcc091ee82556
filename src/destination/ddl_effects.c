/*
 * ddl_effects.c
 *		Finds the DDL that changes the rows of a table without logging a change for each row.
 *
 * Logical decoding reports no DDL, but it reads the catalog as each transaction saw it.  Its
 * snapshot shows the transaction's own changes up to a command id.  A copy of that snapshot with
 * an earlier command id therefore differs from it by exactly the DDL of the commands in between,
 * whatever other transactions have committed meanwhile.  The caches hold only the present state,
 * so both states are read from the catalog's tables.
 *
 * The catalog does not tell whether a partition had any rows when it came or went.  The session
 * that runs the DDL can see that, and logs a message if the partition is empty.  Without such a
 * message the partition counts as having rows.  So nobody can stop a destination by forging one.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xlog.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_inherits.h"
#include "miscadmin.h"
#include "replication/message.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "base/compat.h"
#include "destination/ddl_effects.h"
#include "destination/slot.h"

static object_access_hook_type next_access_hook;

static bool
has_no_rows_itself(Oid id)
{
	Relation relation;
	Snapshot snapshot;
	TupleTableSlot *row;
	TableScanDesc scan;
	bool found;

	if (get_rel_relkind(id) != RELKIND_RELATION)
		return get_rel_relkind(id) == RELKIND_PARTITIONED_TABLE;

	/* The rows of another session's temporary table cannot be read, and none is published. */
	if (get_rel_persistence(id) == RELPERSISTENCE_TEMP)
		return false;
	relation = table_open(id, AccessExclusiveLock);
	snapshot = RegisterSnapshot(GetLatestSnapshot());
	row = table_slot_create(relation, NULL);
	scan = table_beginscan_strat(relation, snapshot, 0, NULL, true, false);
	found = table_scan_getnextslot(scan, ForwardScanDirection, row);
	table_endscan(scan);
	ExecDropSingleTupleTableSlot(row);
	UnregisterSnapshot(snapshot);
	table_close(relation, NoLock);
	return !found;
}

static void
log_if_empty(Oid partition)
{
	if (has_no_rows_itself(partition))
		log_transactional_message(EMPTY_PARTITION_MESSAGE_PREFIX, (const char *) &partition,
								  sizeof(partition));
}

static void
watch_partitions(ObjectAccessType access, Oid class_id, Oid object_id, int sub_id, void *arg)
{
	bool drops = access == OAT_DROP && class_id == RelationRelationId && sub_id == 0;
	bool moves = access == OAT_POST_ALTER && class_id == InheritsRelationId;
	ListCell *cell;

	if (next_access_hook != NULL)
		next_access_hook(access, class_id, object_id, sub_id, arg);
	if (!(drops || moves) || !XLogLogicalInfoActive() || !slot_any_in_database())
		return;

	/* Dropping a partitioned table calls the hook for each of its partitions too. */
	if (drops && get_rel_relispartition(object_id))
		log_if_empty(object_id);
	if (moves &&
		get_rel_relkind(((ObjectAccessPostAlter *) arg)->auxiliary_id) == RELKIND_PARTITIONED_TABLE)
		foreach(cell, find_all_inheritors(object_id, AccessExclusiveLock, NULL))
			log_if_empty(lfirst_oid(cell));
}

void
ddl_effects_install_hook(void)
{
	next_access_hook = object_access_hook;
	object_access_hook = watch_partitions;
}

CommandId
ddl_effects_next_command(void)
{
	Assert(HistoricSnapshotActive());
	return GetCatalogSnapshot(RelationRelationId)->curcid;
}

/* The rows of a catalog that have this OID in an indexed column, as they were before a command. */
static List *
read_catalog(Oid catalog, Oid index, AttrNumber column, Oid value, CommandId before)
{
	Relation relation = table_open(catalog, AccessShareLock);
	SnapshotData snapshot = *GetCatalogSnapshot(catalog);
	List *rows = NIL;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple row;

	snapshot.curcid = before;
	ScanKeyInit(&key, column, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(value));
	scan = systable_beginscan(relation, index, true, &snapshot, 1, &key);
	while ((row = systable_getnext(scan)) != NULL)
		rows = lappend(rows, heap_copytuple(row));
	systable_endscan(scan);
	table_close(relation, AccessShareLock);
	return rows;
}

static List *
table_and_partitions(Oid table, CommandId before)
{
	List *members = list_make1_oid(table);
	ListCell *cell;

	for (int i = 0; i < list_length(members); i++)
		foreach(cell, read_catalog(InheritsRelationId, InheritsParentIndexId,
								   Anum_pg_inherits_inhparent, list_nth_oid(members, i), before))
			members = lappend_oid(
				members, ((Form_pg_inherits) GETSTRUCT((HeapTuple) lfirst(cell)))->inhrelid);
	return members;
}

List *
ddl_effects_moved_partitions(Oid table, CommandId since)
{
	List *before = table_and_partitions(table, since);
	List *now = table_and_partitions(table, ddl_effects_next_command());

	return list_concat(list_difference_oid(now, before), list_difference_oid(before, now));
}

static List *
read_columns(Oid table, CommandId before)
{
	return read_catalog(AttributeRelationId, AttributeRelidNumIndexId, Anum_pg_attribute_attrelid,
						table, before);
}

List *
ddl_effects_added_columns(Oid table, CommandId since, bool or_altered)
{
	List *before = read_columns(table, since);
	List *numbers = NIL;
	ListCell *cell;

	/* Both lists are in the order of the columns' numbers, and a dropped column keeps its row. */
	foreach(cell, read_columns(table, ddl_effects_next_command()))
	{
		int place = foreach_current_index(cell);
		HeapTuple row = lfirst(cell);
		HeapTuple old_row = place < list_length(before) ? list_nth(before, place) : NULL;
		AttrNumber number = ((Form_pg_attribute) GETSTRUCT(row))->attnum;

		if (number <= 0)
			continue;
		if (old_row == NULL || (or_altered && !ItemPointerEquals(&old_row->t_self, &row->t_self)))
			numbers = lappend_int(numbers, number);
	}
	return numbers;
}
