/*
 * deferrable.c
 *		Checking a target's deferrable unique and exclusion constraints.
 *
 * The index of such a constraint takes any entry, and leaves it to a trigger to raise an error
 * later.  We write with session_replication_role = replica, under which that trigger does not fire.
 * So we make the check of unique_key_recheck() ourselves, once a whole batch has been written.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "access/tableam.h"
#include "catalog/index.h"
#include "catalog/pg_inherits.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/snapmgr.h"

#include "write/deferrable.h"

typedef struct WrittenRow
{
	Oid relation;
	ItemPointerData place;
} WrittenRow;

/* What it takes to check the rows of one relation against one constraint. */
typedef struct Checker
{
	Relation heap;
	Relation index;
	IndexInfo *info;
	EState *executor;
	ExprState *predicate;
	TupleTableSlot *row;
} Checker;

static Checker
open_checker(Relation heap, Oid index)
{
	Checker checker = {heap, index_open(index, RowExclusiveLock)};

	checker.info = BuildIndexInfo(checker.index);
	checker.executor = CreateExecutorState();
	checker.predicate = ExecPrepareQual(checker.info->ii_Predicate, checker.executor);
	checker.row = table_slot_create(heap, NULL);
	return checker;
}

static void
close_checker(const Checker *checker)
{
	ExecDropSingleTupleTableSlot(checker->row);
	FreeExecutorState(checker->executor);
	index_close(checker->index, NoLock);
}

/*
 * Whether an index key has a NULL that makes it distinct from all others.  It needs no check, and
 * nbtree asserts that UNIQUE_CHECK_EXISTING is never asked of such a key.
 */
static bool
has_distinct_null(const IndexInfo *info, const bool *nulls)
{
	for (int i = 0; i < info->ii_NumIndexKeyAttrs; i++)
		if (nulls[i] && !info->ii_NullsNotDistinct)
			return true;
	return false;
}

static void
check_row(const Checker *checker, ItemPointerData place)
{
	ExprContext *context = GetPerTupleExprContext(checker->executor);
	ItemPointerData live = place;
	Datum values[INDEX_MAX_KEYS];
	bool nulls[INDEX_MAX_KEYS];

	CHECK_FOR_INTERRUPTS();
	ResetExprContext(context);

	/*
	 * Skip a row that has been deleted since.  Also skip the result of a HOT update: it has no
	 * index entry of its own, and its indexed values have not changed.
	 */
	if (!table_index_fetch_tuple_check(checker->heap, &live, SnapshotSelf, NULL) ||
		!table_tuple_fetch_row_version(checker->heap, &live, SnapshotSelf, checker->row))
		return;
	context->ecxt_scantuple = checker->row;
	if (!ExecQual(checker->predicate, context))
		return;
	FormIndexDatum(checker->info, checker->row, checker->executor, values, nulls);
	if (checker->info->ii_ExclusionOps != NULL)
		check_exclusion_constraint(checker->heap, checker->index, checker->info, &live, values,
								   nulls, checker->executor, false);
	else if (!has_distinct_null(checker->info, nulls))
		index_insert(checker->index, values, nulls, &place, checker->heap, UNIQUE_CHECK_EXISTING,
					 false, checker->info);
}

List *
deferrable_note_rows(List *written, SqlRows returned)
{
	for (int64 i = 0; i < returned.count; i++)
	{
		SqlRow columns = {&returned, i, returned.descriptor->natts - 1};
		WrittenRow *row = palloc(sizeof(WrittenRow));
		bool isnull;

		row->relation = sql_next_oid(&columns);
		row->place = *(ItemPointer) DatumGetPointer(sql_next_datum(&columns, &isnull));
		written = lappend(written, row);
	}
	return written;
}

static void
check_written(const Checker *checker, List *written)
{
	ListCell *cell;

	foreach(cell, written)
	{
		const WrittenRow *row = lfirst(cell);

		if (row->relation == RelationGetRelid(checker->heap))
			check_row(checker, row->place);
	}
}

static void
check_all(const Checker *checker, List *unused)
{
	TupleTableSlot *row = table_slot_create(checker->heap, NULL);
	TableScanDesc scan = table_beginscan(checker->heap, SnapshotSelf, 0, NULL);

	while (table_scan_getnextslot(scan, ForwardScanDirection, row))
		check_row(checker, row->tts_tid);
	table_endscan(scan);
	ExecDropSingleTupleTableSlot(row);
}

static void
check_relations(List *relations, void (*check)(const Checker *, List *), List *written)
{
	ListCell *relation;
	ListCell *index;

	foreach(relation, relations)
	{
		Relation heap = table_open(lfirst_oid(relation), RowExclusiveLock);

		foreach(index, relation_unchecked_indexes(heap))
		{
			Checker checker = open_checker(heap, lfirst_oid(index));

			check(&checker, written);
			close_checker(&checker);
		}
		table_close(heap, NoLock);
	}
}

void
deferrable_check_rows(List *written)
{
	List *relations = NIL;
	ListCell *cell;

	foreach(cell, written)
		relations = list_append_unique_oid(relations, ((WrittenRow *) lfirst(cell))->relation);
	check_relations(relations, check_written, written);
}

void
deferrable_check_relation(Oid target)
{
	check_relations(find_all_inheritors(target, RowExclusiveLock, NULL), check_all, NIL);
}

void
deferrable_check_target(const Target *target)
{
	if (target->has_unchecked_indexes)
		deferrable_check_relation(RelationGetRelid(target->relation));
}
