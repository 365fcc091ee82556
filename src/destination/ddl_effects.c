/*
 * ddl_effects.c
 *		Finds the DDL that changes the rows of a table without logging a change for each row.
 *
 * Logical decoding reports no DDL, but it reads the system catalogs as each transaction saw them.
 * Its historic snapshot shows the transaction's own changes up to a command id.  A copy of that
 * snapshot with an earlier command id therefore differs from it by exactly the DDL of the commands
 * in between, whatever other transactions have committed meanwhile.  We find the DDL by reading the
 * catalogs under both snapshots.  That takes catalog scans, since the syscaches hold only the later
 * state.
 *
 * ALTER TYPE locks no table, so it can also commit while another transaction is writing values of
 * that type.  To detect that, we compare with the snapshot that the writing transaction began with,
 * which shows the type as it was.
 *
 * The catalogs do not tell whether a partition had any rows when it was attached, detached or
 * dropped.  The session that runs the DDL can see that, so a hook in that session writes a logical
 * message if the partition is empty.  Without such a message the partition is taken to have rows,
 * which stops the destination.  The message says "empty", rather than "has rows", because any user
 * can write a logical message, and a forged one must not be able to stop a destination.
 *
 * The same hook notices that a column is renamed, so that its MySQL name can be stored.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xlog.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_enum.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
#include "commands/extension.h"
#include "miscadmin.h"
#include "replication/message.h"
#include "utils/array.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "base/compat.h"
#include "destination/ddl_effects.h"
#include "destination/destination.h"
#include "destination/slot.h"

static object_access_hook_type next_access_hook;

static List *read_columns(Oid table, Snapshot snapshot);

/*
 * Whether a relation stores no rows.  A partitioned table stores none, whatever its partitions do.
 */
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

	/* We cannot read another session's temporary table, and no temporary table is published. */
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

/* The hook runs before the command's change is visible, so the syscache still has the old name. */
static void
note_if_renamed(Oid table, AttrNumber number)
{
	const char *old_name = get_attname(table, number, true);
	ListCell *cell;

	foreach(cell, old_name != NULL ? read_columns(table, SnapshotSelf) : NIL)
	{
		Form_pg_attribute column = (Form_pg_attribute) GETSTRUCT((HeapTuple) lfirst(cell));

		if (column->attnum == number && strcmp(NameStr(column->attname), old_name) != 0)
			destination_keep_column_name(table, number, old_name);
	}
}

static void
watch_ddl(ObjectAccessType access, Oid class_id, Oid object_id, int sub_id, void *arg)
{
	bool drops = access == OAT_DROP && class_id == RelationRelationId && sub_id == 0;
	bool moves = access == OAT_POST_ALTER && class_id == InheritsRelationId;
	bool alters_column = access == OAT_POST_ALTER && class_id == RelationRelationId && sub_id > 0;
	ListCell *cell;

	if (next_access_hook != NULL)
		next_access_hook(access, class_id, object_id, sub_id, arg);
	if (!(drops || moves || alters_column) || !XLogLogicalInfoActive() || !slot_any_in_database())
		return;

	/* While our own update script runs, the extension's tables are not fit to be queried. */
	if (alters_column && !creating_extension)
		note_if_renamed(object_id, (AttrNumber) sub_id);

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
	object_access_hook = watch_ddl;
}

CommandId
ddl_effects_next_command(void)
{
	Assert(HistoricSnapshotActive());
	return GetCatalogSnapshot(RelationRelationId)->curcid;
}

Snapshot
ddl_effects_before_command(CommandId command)
{
	Snapshot snapshot = palloc(sizeof(SnapshotData));

	*snapshot = *GetCatalogSnapshot(RelationRelationId);
	snapshot->curcid = command;
	return snapshot;
}

/*
 * The xip array of a historic snapshot lists the transactions that have committed catalog changes.
 * So if its bounds and length are what they were, no other transaction has committed DDL.
 */
Snapshot
ddl_effects_before_others(Snapshot first)
{
	Snapshot snapshot = GetCatalogSnapshot(RelationRelationId);

	if (snapshot->xmin == first->xmin && snapshot->xmax == first->xmax &&
		snapshot->xcnt == first->xcnt)
		return NULL;
	snapshot = ddl_effects_before_command(snapshot->curcid);
	snapshot->xmin = first->xmin;
	snapshot->xmax = first->xmax;
	snapshot->xip = first->xip;
	snapshot->xcnt = first->xcnt;
	return snapshot;
}

/* The rows of a catalog that have this OID in an indexed column.  A NULL snapshot means now. */
static List *
read_catalog(Oid catalog, Oid index, AttrNumber column, Oid value, Snapshot snapshot)
{
	Relation relation = table_open(catalog, AccessShareLock);
	List *rows = NIL;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple row;

	ScanKeyInit(&key, column, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(value));
	scan = systable_beginscan(relation, index, true, snapshot, 1, &key);
	while ((row = systable_getnext(scan)) != NULL)
		rows = lappend(rows, heap_copytuple(row));
	systable_endscan(scan);
	table_close(relation, AccessShareLock);
	return rows;
}

static List *
table_and_partitions(Oid table, Snapshot snapshot)
{
	List *members = list_make1_oid(table);
	ListCell *cell;

	for (int i = 0; i < list_length(members); i++)
		foreach(cell, read_catalog(InheritsRelationId, InheritsParentIndexId,
								   Anum_pg_inherits_inhparent, list_nth_oid(members, i), snapshot))
			members = lappend_oid(
				members, ((Form_pg_inherits) GETSTRUCT((HeapTuple) lfirst(cell)))->inhrelid);
	return members;
}

List *
ddl_effects_moved_partitions(Oid table, CommandId since)
{
	List *before = table_and_partitions(table, ddl_effects_before_command(since));
	List *now = table_and_partitions(table, NULL);

	return list_concat(list_difference_oid(now, before), list_difference_oid(before, now));
}

static List *
read_columns(Oid table, Snapshot snapshot)
{
	return read_catalog(AttributeRelationId, AttributeRelidNumIndexId, Anum_pg_attribute_attrelid,
						table, snapshot);
}

List *
ddl_effects_added_columns(Oid table, CommandId since, bool or_altered)
{
	List *before = read_columns(table, ddl_effects_before_command(since));
	List *numbers = NIL;
	ListCell *cell;

	/* Both lists are in the order of the columns' numbers, and a dropped column keeps its row. */
	foreach(cell, read_columns(table, NULL))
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

/* The table's relfilenode under a snapshot, or InvalidOid if the table did not exist. */
static Oid
file_of(Oid table, Snapshot snapshot)
{
	List *rows =
		read_catalog(RelationRelationId, ClassOidIndexId, Anum_pg_class_oid, table, snapshot);

	return rows ? ((Form_pg_class) GETSTRUCT((HeapTuple) linitial(rows)))->relfilenode : InvalidOid;
}

/* The latest version of a column's pg_attribute row that has an attmissingval, or NULL. */
static HeapTuple
find_missing_value(Oid table, AttrNumber number, CommandId since)
{
	ListCell *cell;

	for (CommandId before = ddl_effects_next_command(); before > since; before--)
		foreach(cell, read_columns(table, ddl_effects_before_command(before)))
		{
			Form_pg_attribute column = (Form_pg_attribute) GETSTRUCT((HeapTuple) lfirst(cell));

			if (column->attnum == number && column->atthasmissing)
				return lfirst(cell);
		}
	return NULL;
}

/*
 * The constant is normally still in pg_attribute.attmissingval.  But a CLUSTER later in the same
 * transaction writes it into the rows, which are not decoded, and clears it from the catalog.  So
 * if the table has a new file, we search the earlier versions of the column's pg_attribute row.
 */
Oid
ddl_effects_initial_value(Relation table, AttrNumber number, CommandId since, Datum *value)
{
	Form_pg_attribute column;
	Relation catalog;
	HeapTuple row;
	Datum array;
	bool is_null;

	*value = getmissingattr(RelationGetDescr(table), number, &is_null);
	if (!is_null)
		return TupleDescAttr(RelationGetDescr(table), number - 1)->atttypid;
	if (file_of(RelationGetRelid(table), ddl_effects_before_command(since)) ==
		table->rd_rel->relfilenode)
		return InvalidOid;
	row = find_missing_value(RelationGetRelid(table), number, since);
	if (row == NULL)
		return InvalidOid;

	column = (Form_pg_attribute) GETSTRUCT(row);
	catalog = table_open(AttributeRelationId, AccessShareLock);
	array = heap_getattr(row, Anum_pg_attribute_attmissingval, RelationGetDescr(catalog), &is_null);
	table_close(catalog, AccessShareLock);
	*value = array_get_element(array, 1, (int[]){1}, -1, column->attlen, column->attbyval,
							   column->attalign, &is_null);
	return column->atttypid;
}

static List *
read_labels(Oid type, Snapshot snapshot)
{
	List *labels = read_catalog(EnumRelationId, EnumTypIdSortOrderIndexId, Anum_pg_enum_enumtypid,
								type, snapshot);
	ListCell *cell;

	foreach(cell, labels)
		lfirst(cell) = GETSTRUCT((HeapTuple) lfirst(cell));
	return labels;
}

List *
ddl_effects_renamed_labels(Oid type, Snapshot then)
{
	List *now = type_is_enum(type) ? read_labels(type, NULL) : NIL;
	List *renamed = NIL;
	ListCell *old_cell;
	ListCell *cell;

	foreach(old_cell, now ? read_labels(type, then) : NIL)
		foreach(cell, now)
		{
			Form_pg_enum old_label = lfirst(old_cell);
			Form_pg_enum label = lfirst(cell);

			if (label->oid == old_label->oid &&
				strcmp(NameStr(label->enumlabel), NameStr(old_label->enumlabel)) != 0)
				renamed = lappend(renamed, old_label);
		}
	return renamed;
}

bool
ddl_effects_reuses_label(Oid type, List *old_labels)
{
	ListCell *old_cell;
	ListCell *cell;

	foreach(cell, read_labels(type, NULL))
		foreach(old_cell, old_labels)
		{
			if (strcmp(NameStr(((Form_pg_enum) lfirst(cell))->enumlabel),
					   NameStr(((Form_pg_enum) lfirst(old_cell))->enumlabel)) == 0)
				return true;
		}
	return false;
}

/* The types of a composite type's fields, with InvalidOid for each that has been dropped. */
static List *
field_types(Oid type, Snapshot snapshot)
{
	List *types = NIL;
	ListCell *cell;

	foreach(cell, read_columns(get_typ_typrelid(type), snapshot))
		types =
			lappend_oid(types, ((Form_pg_attribute) GETSTRUCT((HeapTuple) lfirst(cell)))->atttypid);
	return types;
}

bool
ddl_effects_changed_text(Oid type, Snapshot then)
{
	List *parts;
	ListCell *cell;

	check_stack_depth();
	if (type < FirstNormalObjectId)
		return false;
	switch (get_typtype(type))
	{
		case TYPTYPE_ENUM:
			return ddl_effects_renamed_labels(type, then) != NIL;
		case TYPTYPE_DOMAIN:
			parts = list_make1_oid(getBaseType(type));
			break;
		case TYPTYPE_RANGE:
			parts = list_make1_oid(get_range_subtype(type));
			break;
		case TYPTYPE_MULTIRANGE:
			parts = list_make1_oid(get_multirange_range(type));
			break;
		case TYPTYPE_COMPOSITE:
			/* If we find no fields under the old snapshot, the type has been created since. */
			parts = field_types(type, then);
			if (parts != NIL && !equal(parts, field_types(type, NULL)))
				return true;
			break;
		default:
			parts = list_make1_oid(get_element_type(type));
			break;
	}
	foreach(cell, parts)
	{
		if (ddl_effects_changed_text(lfirst_oid(cell), then))
			return true;
	}
	return false;
}
