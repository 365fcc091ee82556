/*
 * rewrite.c
 *		ALTER TABLE on a target, made safe for the readers that have an older snapshot.
 *
 * When Postgres rewrites a table, it stamps every row with the rewriting transaction, so an older
 * snapshot finds the table empty.  We therefore freeze the new rows, which makes them visible to
 * every snapshot.  They are the right rows only for a snapshot that had seen the last change to the
 * old rows.  We look for that change in the old file, and horizon.c makes a query fail if its
 * snapshot is older.
 *
 * Postgres decides whether a statement rewrites a table, and may decide differently for each
 * partition.  So we compare the relations' files before and after.  An old file stays readable
 * until the commit.
 */
#include "postgres.h"

#include "access/generic_xlog.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/indexing.h"
#include "catalog/pg_am.h"
#include "catalog/pg_inherits.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/syscache.h"

#include "base/compat.h"
#include "catalog/horizon.h"
#include "relation/relation.h"
#include "target/locks.h"
#include "target/retype.h"
#include "target/rewrite.h"

/* A target, or one of its partitions or children, as it was at some moment. */
typedef struct Member
{
	Oid relation;
	TupleDesc columns;
	Oid file_number;
	FileLocator file;
	bool is_heap;
	bool permanent;
	BlockNumber blocks; /* of a heap */
} Member;

static Member *
describe_member(Oid oid)
{
	Relation relation = table_open(oid, NoLock);
	Member *member = palloc(sizeof(Member));

	*member = (Member){
		.relation = oid,
		.columns = CreateTupleDescCopy(RelationGetDescr(relation)),
		.file_number = relation->rd_rel->relfilenode,
		.file = file_locator_of(relation),
		.is_heap = relation->rd_rel->relkind == RELKIND_RELATION &&
				   relation->rd_rel->relam == HEAP_TABLE_AM_OID,
		.permanent = RelationIsPermanent(relation),
	};
	if (member->is_heap)
		member->blocks = RelationGetNumberOfBlocks(relation);
	table_close(relation, NoLock);
	return member;
}

/* NULL where a line pointer has no row version. */
static HeapTupleHeader
row_version_at(Page page, OffsetNumber offset)
{
	ItemId item = PageGetItemId(page, offset);

	return ItemIdIsNormal(item) ? (HeapTupleHeader) PageGetItem(page, item) : NULL;
}

static TransactionId
later_of(TransactionId a, TransactionId b)
{
	return TransactionIdFollows(a, b) ? a : b;
}

/*
 * A row version stays in its page as long as some snapshot needs it, so every change that matters
 * to a snapshot is still there.
 */
static TransactionId
last_change_in_page(Page page)
{
	OffsetNumber count = PageGetMaxOffsetNumber(page);
	TransactionId last = InvalidTransactionId;

	for (OffsetNumber offset = FirstOffsetNumber; offset <= count; offset++)
	{
		HeapTupleHeader row = row_version_at(page, offset);

		if (row == NULL)
			continue;
		last = later_of(last, HeapTupleHeaderGetXmin(row));
		if (!(row->t_infomask & HEAP_XMAX_INVALID) && !HEAP_XMAX_IS_LOCKED_ONLY(row->t_infomask))
			last = later_of(last, HeapTupleHeaderGetUpdateXid(row));
	}
	return last;
}

static TransactionId
last_change_in_file(const Member *heap)
{
	BufferAccessStrategy strategy = GetAccessStrategy(BAS_BULKREAD);
	TransactionId last = InvalidTransactionId;

	for (BlockNumber block = 0; block < heap->blocks; block++)
	{
		Buffer buffer;

		CHECK_FOR_INTERRUPTS();
		buffer = ReadBufferWithoutRelcache(heap->file, MAIN_FORKNUM, block, RBM_NORMAL, strategy,
										   heap->permanent);
		LockBuffer(buffer, BUFFER_LOCK_SHARE);
		last = later_of(last, last_change_in_page(BufferGetPage(buffer)));
		UnlockReleaseBuffer(buffer);
	}
	FreeAccessStrategy(strategy);
	return last;
}

TransactionId
rewrite_find_last_change(Oid relation)
{
	return last_change_in_file(describe_member(relation));
}

static void
freeze_page(Page page)
{
	OffsetNumber count = PageGetMaxOffsetNumber(page);

	for (OffsetNumber offset = FirstOffsetNumber; offset <= count; offset++)
	{
		HeapTupleHeader row = row_version_at(page, offset);

		/* An event trigger may have written to the table since the rewrite. */
		if (row != NULL && HeapTupleHeaderGetRawXmin(row) == GetCurrentTransactionId() &&
			!(row->t_infomask & HEAP_UPDATED))
			HeapTupleHeaderSetXminFrozen(row);
	}
}

/* As for COPY FREEZE, this is sound because the file goes if the current subtransaction aborts. */
static void
freeze_new_file(const Member *member)
{
	Relation heap = table_open(member->relation, NoLock);
	BufferAccessStrategy strategy = GetAccessStrategy(BAS_BULKWRITE);

	for (BlockNumber block = 0; block < member->blocks; block++)
	{
		Buffer buffer;

		CHECK_FOR_INTERRUPTS();
		buffer = ReadBufferExtended(heap, MAIN_FORKNUM, block, RBM_NORMAL, strategy);
		LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);
		if (!PageIsNew(BufferGetPage(buffer)))
		{
			GenericXLogState *record = GenericXLogStart(heap);

			freeze_page(GenericXLogRegisterBuffer(record, buffer, 0));
			GenericXLogFinish(record);
		}
		UnlockReleaseBuffer(buffer);
	}
	FreeAccessStrategy(strategy);
	table_close(heap, NoLock);
}

static List *
lock_members(Oid target)
{
	if (!readers_are_locked_out(target))
		lock_out_readers(target);
	return find_all_inheritors(target, AccessExclusiveLock, NULL);
}

void
rewrite_alter_table(Oid target, const char *actions)
{
	List *members = NIL;
	ListCell *cell;

	foreach(cell, lock_members(target))
		members = lappend(members, describe_member(lfirst_oid(cell)));
	sql_run("ALTER TABLE %s %s", target_qualified_name(target), actions);

	foreach(cell, members)
	{
		const Member *before = lfirst(cell);
		const Member *after = describe_member(before->relation);

		if (after->file_number != before->file_number && after->is_heap)
		{
			freeze_new_file(after);
			horizon_advance(after->relation, last_change_in_file(before));
		}
		else if (after->file_number != before->file_number)
			horizon_refuse_older_snapshots(after->relation);
		retype_restore_settings(after->relation, before->columns, after->columns);
	}
}

/* horizon.c checks only relations whose pg_class row is new, and not all DDL updates that row. */
static void
renew_class_row(Oid relation)
{
	Relation catalog = table_open(RelationRelationId, RowExclusiveLock);
	HeapTuple tuple = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(relation));

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for relation %u", relation);
	CatalogTupleUpdate(catalog, &tuple->t_self, tuple);
	table_close(catalog, RowExclusiveLock);
	CommandCounterIncrement();
}

void
rewrite_refuse_older_snapshots(Oid target)
{
	ListCell *cell;

	foreach(cell, lock_members(target))
	{
		renew_class_row(lfirst_oid(cell));
		horizon_refuse_older_snapshots(lfirst_oid(cell));
	}
}
