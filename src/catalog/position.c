/*
 * position.c
 *		Saving a source's position, which every batch does.
 *
 * For a small batch, an UPDATE statement costs as much as writing all of the rows.  So the
 * statement is run only once, and returns the TID of the new row version.  From then on we fetch
 * the version at that TID and update it directly.  That also spares us a walk through the row's
 * dead versions, of which a long snapshot in another session can keep millions.
 *
 * The saved TID is only a hint.  Another process may have updated the row since, our transaction
 * may have aborted, or the table may have been rewritten.  In each case the checks here fail, and
 * the statement is run again.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/indexing.h"
#include "catalog/pg_am.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "catalog/definitions.h"
#include "catalog/source.h"

/* The leading columns of source_progress, which are also the statement's parameters. */
enum
{
	SOURCE_ID,
	SERVER_IDENTITY,
	BINLOG_FILE,
	BINLOG_POSITION,
	FILE_CREATED,
	GTID_SET,
	CURRENT_AS_OF,
	COLUMN_COUNT
};

/* Where we last stored the row, and the definitions_version() at that time. */
static struct
{
	uint64 version;
	Oid relation;
	ItemPointerData place;
} saved;

static void
save_by_statement(const SqlParam *values)
{
	uint64 version = definitions_version();
	SqlRows rows = catalog_run(
		"UPDATE mysql_cdc.source_progress SET server_identity = $2, binlog_file = $3,"
		" binlog_position = $4, file_created = $5, gtid_set = $6,"
		" current_as_of = coalesce($7, current_as_of) WHERE source_id = $1 RETURNING tableoid, ctid",
		values, false);
	SqlRow row = sql_row(&rows, 0);
	bool isnull;

	if (rows.count == 0)
		return;
	saved.version = version;
	saved.relation = sql_next_oid(&row);
	saved.place = *(ItemPointer) DatumGetPointer(sql_next_datum(&row, &isnull));
}

/* A copy of the source's current row, or NULL if that is not at the saved place. */
static HeapTuple
fetch_saved_row(Relation relation, Datum source_id)
{
	HeapTupleData stored = {.t_self = saved.place};
	HeapTuple copy;
	Buffer buffer;
	bool isnull;

	if (ItemPointerGetBlockNumber(&saved.place) >= RelationGetNumberOfBlocks(relation) ||
		!heap_fetch(relation, SnapshotSelf, &stored, &buffer, false))
		return NULL;
	copy = heap_copytuple(&stored);

	/* A scan would prune the page.  We must too, or it would fill up with dead versions. */
	heap_page_prune_opt(relation, buffer);
	ReleaseBuffer(buffer);
	return heap_getattr(copy, SOURCE_ID + 1, RelationGetDescr(relation), &isnull) == source_id ?
			   copy :
			   NULL;
}

static void
replace_row(Relation relation, HeapTuple old, const SqlParam *values)
{
	int columns[COLUMN_COUNT];
	Datum datums[COLUMN_COUNT];
	bool nulls[COLUMN_COUNT];
	HeapTuple new;

	for (int i = 0; i < COLUMN_COUNT; i++)
	{
		columns[i] = i + 1;
		datums[i] = values[i].value;
		nulls[i] = values[i].isnull;
	}
	new = heap_modify_tuple_by_cols(old, RelationGetDescr(relation),
									nulls[CURRENT_AS_OF] ? CURRENT_AS_OF : COLUMN_COUNT, columns,
									datums, nulls);
	CommandCounterIncrement();
	CatalogTupleUpdate(relation, &old->t_self, new);
	CommandCounterIncrement();
	saved.place = new->t_self;
}

/* Whether we may bypass the executor: the table is a heap without row triggers on UPDATE. */
static bool
is_plain_heap(Relation relation)
{
	const TriggerDesc *triggers = relation->trigdesc;

	return relation->rd_rel->relam == HEAP_TABLE_AM_OID &&
		   (triggers == NULL ||
			!(triggers->trig_update_before_row || triggers->trig_update_after_row));
}

static bool
save_in_place(const SqlParam *values)
{
	Relation relation;
	HeapTuple old;

	if (saved.version != definitions_version())
		return false;
	LockRelationOid(saved.relation, RowExclusiveLock);
	if (saved.version != definitions_version())
		return false;
	relation = table_open(saved.relation, NoLock);
	old = is_plain_heap(relation) ? fetch_saved_row(relation, values[SOURCE_ID].value) : NULL;
	if (old != NULL)
		replace_row(relation, old, values);
	table_close(relation, NoLock);
	return old != NULL;
}

void
source_save_position(int id, const char *server_identity, const SourcePosition *position,
					 TimestampTz current_as_of)
{
	const SqlParam values[] = {
		[SOURCE_ID] = param_int(id),
		[SERVER_IDENTITY] = param_text(server_identity),
		[BINLOG_FILE] = param_text(position->file_name),
		[BINLOG_POSITION] = param_int64((int64) position->point.offset),
		[FILE_CREATED] = param_int64(position->file_created),
		[GTID_SET] = param_text(position->gtids ? gtid_set_format(position->gtids) : NULL),
		[CURRENT_AS_OF] = param_time(current_as_of),
		[COLUMN_COUNT] = {InvalidOid},
	};

	if (!save_in_place(values))
		save_by_statement(values);
}
