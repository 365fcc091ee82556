/*
 * index_lookup.c
 *		Answering a Lookup by a scan of an index, without the executor.
 *
 * Every deleted parent row takes a lookup for each table of children, and starting a query costs
 * several times as much as finding a few rows does.  The scan is used only where it must give what
 * the query would: on a plain table, for columns that need no cast, and with a B-tree that compares
 * them as "=" does.  No code of the user's runs then, so there is no role to switch to.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_am.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/typcache.h"

#include "base/compat.h"
#include "catalog/source.h"
#include "write/index_lookup.h"
#include "write/lookup.h"
#include "write/remote.h"

/* Which source column a leading column of the index holds, and whether as its collation key. */
typedef struct IndexedColumn
{
	int column;
	bool is_collation_key;
} IndexedColumn;

struct IndexLookup
{
	Oid relation;
	Oid index;
	List *wanted; /* attribute numbers */
	int count;
	IndexedColumn *columns;
	ScanKey conditions;
};

void
index_condition_init(ScanKey key, Relation index, int column, StrategyNumber strategy)
{
	Oid type = index->rd_opcintype[column];
	Oid comparison = get_opfamily_member(index->rd_opfamily[column], type, type, (int16) strategy);

	ScanKeyInit(key, (AttrNumber) (column + 1), strategy, get_opcode(comparison), (Datum) 0);
	key->sk_collation = index->rd_indcollation[column];
}

static bool
need_no_cast(const Target *target, List *columns)
{
	ListCell *cell;

	foreach(cell, columns)
	{
		const ValueCodec *codec = &target->mapping->codec.columns[lfirst_int(cell)];
		Form_pg_attribute attribute = target_attribute(target, lfirst_int(cell));

		if (attribute->atttypid != codec->type || attribute->atttypmod != codec->typmod)
			return false;
	}
	return true;
}

/*
 * Whether the index has an entry for every row that we can see, by the planner's own tests.  An
 * index that was built lately may lack row versions that an old snapshot sees; see indcheckxmin.
 */
static bool
index_has_all_rows(Relation index)
{
	return index->rd_index->indisvalid && RelationGetIndexPredicate(index) == NIL &&
		   (!index->rd_index->indcheckxmin ||
			TransactionIdPrecedes(HeapTupleHeaderGetXmin(index->rd_indextuple->t_data),
								  TransactionXmin));
}

static bool
tells_bytes_apart(Oid collation)
{
	return !OidIsValid(collation) || get_collation_isdeterministic(collation);
}

static bool
compares_as_usual(Relation index, int place, Oid type)
{
	return type < FirstNormalObjectId && tells_bytes_apart(index->rd_indcollation[place]) &&
		   index->rd_opfamily[place] ==
			   lookup_type_cache(type, TYPECACHE_BTREE_OPFAMILY)->btree_opf;
}

/* If the expression is mysql_cdc.collation_key() of a column, returns that column's number. */
static AttrNumber
collation_key_input(Node *expression)
{
	const FuncExpr *call = (const FuncExpr *) expression;
	Node *input;

	if (!IsA(expression, FuncExpr) || strcmp(get_func_name(call->funcid), "collation_key") != 0 ||
		get_func_namespace(call->funcid) != get_namespace_oid(EXTENSION_NAME, false))
		return InvalidAttrNumber;
	input = linitial(call->args);
	if (IsA(input, RelabelType))
		input = (Node *) castNode(RelabelType, input)->arg;
	return IsA(input, Var) ? castNode(Var, input)->varattno : InvalidAttrNumber;
}

/* Returns the member of `columns` that the target stores in `attribute`, or -1. */
static int
column_in(const Target *target, List *columns, AttrNumber attribute)
{
	ListCell *cell;

	foreach(cell, columns)
	{
		if (target->attributes[lfirst_int(cell)] == attribute)
			return lfirst_int(cell);
	}
	return -1;
}

/*
 * Whether the index begins with the matched columns, in any order, and compares them as the query
 * would.  If so, lookup->columns and lookup->conditions have been filled in.
 */
static bool
match_index(IndexLookup *lookup, const Target *target, Relation index, List *matched, bool loosely)
{
	List *expressions = RelationGetIndexExpressions(index);
	List *left = list_copy(matched);

	if (index->rd_rel->relam != BTREE_AM_OID || !index_has_all_rows(index) ||
		IndexRelationGetNumberOfKeyAttributes(index) < lookup->count)
		return false;
	for (int i = 0, next_expression = 0; i < lookup->count; i++)
	{
		AttrNumber attribute = index->rd_index->indkey.values[i];
		Node *expression =
			attribute == InvalidAttrNumber ? list_nth(expressions, next_expression++) : NULL;
		int column =
			column_in(target, left, expression ? collation_key_input(expression) : attribute);
		bool is_loose;

		if (column < 0)
			return false;
		is_loose = loosely && lookup_column_is_loose(&target->mapping->definition->columns[column]);
		if (is_loose != (expression != NULL) ||
			!compares_as_usual(index, i,
							   is_loose ? exprType(expression) :
										  target_attribute(target, column)->atttypid) ||
			!(is_loose || tells_bytes_apart(target_attribute(target, column)->attcollation)))
			return false;
		lookup->columns[i] = (IndexedColumn){column, is_loose};
		index_condition_init(&lookup->conditions[i], index, i, BTEqualStrategyNumber);
		left = list_delete_int(left, column);
	}
	return true;
}

IndexLookup *
index_lookup_prepare(const Target *target, List *matched, List *wanted, bool loosely)
{
	Relation heap = target->relation;
	IndexLookup *lookup;
	ListCell *cell;

	if (heap->rd_rel->relkind != RELKIND_RELATION || heap->rd_rel->relam != HEAP_TABLE_AM_OID ||
		heap->rd_rel->relhassubclass || relation_is_distributed(RelationGetRelid(heap)) ||
		matched == NIL || (target->mapping->key.hashed && !loosely) ||
		!need_no_cast(target, matched) || !need_no_cast(target, wanted))
		return NULL;

	lookup = palloc0(sizeof(IndexLookup));
	lookup->relation = RelationGetRelid(heap);
	lookup->count = list_length(matched);
	lookup->columns = palloc(lookup->count * sizeof(IndexedColumn));
	lookup->conditions = palloc(lookup->count * sizeof(ScanKeyData));
	foreach(cell, wanted)
		lookup->wanted = lappend_int(lookup->wanted, target->attributes[lfirst_int(cell)]);
	foreach(cell, RelationGetIndexList(heap))
	{
		Relation index = index_open(lfirst_oid(cell), AccessShareLock);
		bool fits = match_index(lookup, target, index, matched, loosely);

		lookup->index = lfirst_oid(cell);
		index_close(index, fits ? NoLock : AccessShareLock);
		if (fits)
			return lookup;
	}
	return NULL;
}

/* Returns false if a value is NULL, which no row matches. */
static bool
set_conditions(IndexLookup *lookup, const Row *sought)
{
	for (int i = 0; i < lookup->count; i++)
	{
		Datum value = sought->values[lookup->columns[i].column];

		if (sought->nulls[lookup->columns[i].column])
			return false;
		if (lookup->columns[i].is_collation_key)
			value = Int32GetDatum((int32) lookup_collation_key(DatumGetTextPP(value)));
		lookup->conditions[i].sk_argument = value;
	}
	return true;
}

void
index_lookup_store(IndexLookup *lookup, const Row *sought, Tuplestorestate *rows,
				   TupleDesc descriptor, ItemPointerData places[NOTED_PLACES])
{
	Row *row = row_create(list_length(lookup->wanted));
	Relation heap;
	Relation index;
	TupleTableSlot *slot;
	IndexScanDesc scan;
	ListCell *cell;

	if (!set_conditions(lookup, sought))
		return;
	heap = table_open(lookup->relation, NoLock);
	index = index_open(lookup->index, NoLock);
	slot = table_slot_create(heap, NULL);
	CommandCounterIncrement();
	PushActiveSnapshot(GetTransactionSnapshot());
	scan = begin_index_scan(heap, index, GetActiveSnapshot(), lookup->count);
	index_rescan(scan, lookup->conditions, lookup->count, NULL, 0);
	for (int64 i = 0; index_getnext_slot(scan, ForwardScanDirection, slot); i++)
	{
		CHECK_FOR_INTERRUPTS();
		if (i < NOTED_PLACES)
			places[i] = slot->tts_tid;
		foreach(cell, lookup->wanted)
			row->values[foreach_current_index(cell)] =
				slot_getattr(slot, lfirst_int(cell), &row->nulls[foreach_current_index(cell)]);
		tuplestore_putvalues(rows, descriptor, row->values, row->nulls);
	}
	index_endscan(scan);
	PopActiveSnapshot();
	ExecDropSingleTupleTableSlot(slot);
	index_close(index, NoLock);
	table_close(heap, NoLock);
}
