/*
 * rebuild.c
 *		Changing a large target in new storage, while its readers go on with the old.
 *
 * DDL locks readers out, but on a table without rows it takes no time.  So it is first rehearsed on
 * an empty heap, to learn the columns and indexes that result.  A spare relation of that form is
 * filled and indexed, with only writers kept away from the target.  At last the DDL runs on an
 * empty heap again, and the two relations trade their files, as in CLUSTER.  Postgres itself thus
 * makes every change to the target's definition, and all that hangs on its OID stays.
 *
 * The new rows are frozen, so that an older snapshot sees them rather than an empty table.  Where
 * they are not the rows that it should see, horizon.c refuses it the target.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/multixact.h"
#include "access/table.h"
#include "access/toast_internals.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/indexing.h"
#include "catalog/pg_am.h"
#include "catalog/toasting.h"
#include "commands/cluster.h"
#include "commands/defrem.h"
#include "commands/matview.h"
#include "commands/tablecmds.h"
#include "executor/spi.h"
#include "parser/parse_utilcmd.h"
#include "pgstat.h"
#include "storage/predicate.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"
#include "utils/varlena.h"

#include "base/compat.h"
#include "catalog/horizon.h"
#include "catalog/oids.h"
#include "relation/relation.h"
#include "target/locks.h"
#include "target/rebuild.h"
#include "target/rewrite.h"
#include "target/staging.h"
#include "write/internals.h"
#include "write/remote.h"

typedef struct Rehearsal
{
	Rebuild *rebuild;
	void (*ddl)(void *arg);
	void *arg;
} Rehearsal;

typedef struct Filling
{
	Rebuild *rebuild;
	const char *query;
} Filling;

/* A foreign key would be checked against the empty heap, and a virtual column would be stored. */
static bool
can_be_rebuilt(Oid target)
{
	return INTERNALS_ARE_CHECKED && !relation_is_distributed(target) &&
		   catalog_query("SELECT FROM pg_class WHERE oid = $1 AND relam = $2"
						 " AND relkind = 'r' AND relpersistence = 'p'"
						 " AND NOT relhassubclass AND NOT relispartition"
						 " AND NOT EXISTS (SELECT FROM pg_constraint"
						 "  WHERE contype = 'f' AND $1 IN (conrelid, confrelid))"
						 " AND NOT EXISTS (SELECT FROM pg_attribute"
						 "  WHERE attrelid = $1 AND attgenerated = 'v')"
						 " AND NOT EXISTS (SELECT FROM pg_index"
						 "  WHERE indrelid = $1 AND NOT indisvalid)",
						 "oo", target, HEAP_TABLE_AM_OID)
				   .count > 0;
}

/* Not by TRUNCATE, which triggers and subscribers would hear of. */
static void
empty_target(Oid target)
{
	Oid empty = make_new_heap(target, get_rel_tablespace(target), HEAP_TABLE_AM_OID,
							  RELPERSISTENCE_PERMANENT, AccessExclusiveLock);

	finish_heap_swap(target, empty, false, false, true, true, RecentXmin, ReadNextMultiXactId(),
					 RELPERSISTENCE_PERMANENT);
	CommandCounterIncrement();
}

static List *
list_files(Oid target)
{
	return sql_ints(catalog_query("SELECT relfilenode::int FROM pg_class WHERE oid = $1 OR oid IN"
								  " (SELECT indexrelid FROM pg_index WHERE indrelid = $1)",
								  "o", target));
}

/* A clone leaves out its type's default collation, and would get the column's instead. */
static void
spell_out_collations(IndexStmt *statement, Relation index)
{
	ListCell *cell;

	foreach(cell, statement->indexParams)
	{
		IndexElem *column = lfirst(cell);
		Oid collation = index->rd_indcollation[foreach_current_index(cell)];

		if (OidIsValid(collation))
			column->collation =
				textToQualifiedNameList(cstring_to_text(generate_collation_name(collation)));
	}
}

/* The statement that makes an index with the same entries on a relation of the same form. */
static IndexStmt *
describe_index(Relation heap, Oid oid)
{
	Relation index = index_open(oid, AccessExclusiveLock);
	AttrMap *same_numbers = make_attrmap(RelationGetNumberOfAttributes(heap));
	IndexStmt *statement;

	for (int i = 0; i < same_numbers->maplen; i++)
		same_numbers->attnums[i] = (AttrNumber) (i + 1);
	statement = generateClonedIndexStmt(NULL, index, same_numbers, NULL);
	statement->primary = false;
	statement->reset_default_tblspc = true;
	spell_out_collations(statement, index);
	index_close(index, NoLock);
	return statement;
}

/* Actions of ALTER TABLE that hold another relation's rows to the target's constraints. */
static char *
describe_constraints(Oid target)
{
	SqlRows rows = catalog_query(
		"SELECT string_agg(action, ', ') FROM ("
		"SELECT format('ADD CHECK (%s)', pg_get_expr(conbin, conrelid))"
		"  FROM pg_constraint WHERE conrelid = $1 AND contype = 'c'"
		" UNION ALL SELECT format('ALTER COLUMN %I SET NOT NULL', attname)"
		"  FROM pg_attribute WHERE attrelid = $1 AND attnum > 0 AND attnotnull) a (action)",
		"o", target);
	SqlRow row = sql_row(&rows, 0);

	return sql_next_text(&row);
}

static void
rehearse(void *arg)
{
	Rehearsal *rehearsal = arg;
	Rebuild *rebuild = rehearsal->rebuild;
	Oid target = rebuild->table->target;
	List *files;
	Relation heap;
	ListCell *cell;

	lock_views_on(target);
	relation_lock(target, AccessExclusiveLock);
	empty_target(target);
	files = list_files(target);
	rehearsal->ddl(rehearsal->arg);
	rebuild->writes_files = list_difference_int(list_files(target), files) != NIL;
	rebuild->constraints = describe_constraints(target);

	heap = table_open(target, NoLock);
	rebuild->columns = CreateTupleDescCopy(RelationGetDescr(heap));
	foreach(cell, RelationGetIndexList(heap))
		rebuild->indexes = lappend(rebuild->indexes, describe_index(heap, lfirst_oid(cell)));
	table_close(heap, NoLock);
}

/* Whether an attempt went well.  Raises an error that came from outside the work itself. */
static bool
succeeded(ErrorData *error, const TableRecord *table)
{
	if (error == NULL)
		return true;
	if (error->sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE || error_is_transient(error))
		ReThrowError(error);
	ereport(LOG, errmsg("could not rebuild %s beside its readers: %s",
						target_qualified_name(table->target), error->message));
	return false;
}

Rebuild *
rebuild_rehearse(const TableRecord *table, void (*ddl)(void *arg), void *arg)
{
	Rehearsal rehearsal = {palloc0(sizeof(Rebuild)), ddl, arg};

	relation_lock(table->target, ShareRowExclusiveLock);
	rehearsal.rebuild->table = table;
	return can_be_rebuilt(table->target) && succeeded(sql_rehearse(rehearse, &rehearsal), table) ?
			   rehearsal.rebuild :
			   NULL;
}

static HeapTuple
copy_class_tuple(Oid relation)
{
	HeapTuple tuple = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(relation));

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for relation %u", relation);
	return tuple;
}

static Datum
storage_options(Oid relation)
{
	bool isnull = true;
	Datum options = 0;

	if (OidIsValid(relation))
		options =
			SysCacheGetAttr(RELOID, copy_class_tuple(relation), Anum_pg_class_reloptions, &isnull);
	return isnull ? (Datum) 0 : options;
}

static Oid
toast_table_of(Oid relation)
{
	return ((Form_pg_class) GETSTRUCT(copy_class_tuple(relation)))->reltoastrelid;
}

static void
fill(void *arg)
{
	const Filling *filling = arg;
	Rebuild *rebuild = filling->rebuild;
	Oid target = rebuild->table->target;
	Oid toast = toast_table_of(target);
	SPIExecuteOptions options = {0};
	Relation heap;
	uint64 count;
	ListCell *cell;

	rebuild->spare =
		target_create_beside(rebuild->table, rebuild->columns, storage_options(target), true);
	NewHeapCreateToastTable(rebuild->spare, storage_options(toast), AccessExclusiveLock, target);

	options.dest = CreateTransientRelDestReceiver(rebuild->spare);
	SPI_connect();
	if (SPI_execute_extended(filling->query, &options) != SPI_OK_SELECT)
		elog(ERROR, "could not run statement: %s", filling->query);
	count = SPI_processed;
	SPI_finish();

	if (rebuild->constraints != NULL)
		sql_run("ALTER TABLE %s %s", target_qualified_name(rebuild->spare), rebuild->constraints);
	foreach(cell, rebuild->indexes)
	{
		ObjectAddress index = define_index(rebuild->spare, copyObjectImpl(lfirst(cell)));

		rebuild->spare_indexes = lappend_oid(rebuild->spare_indexes, index.objectId);
		CommandCounterIncrement();
	}

	/* So that autovacuum comes to analyze the new rows. */
	heap = table_open(target, NoLock);
	pgstat_count_truncate(heap);
	pgstat_count_heap_insert(heap, (PgStat_Counter) count);
	table_close(heap, NoLock);
}

/* By the exact name, as a column of the user's may differ from one of ours in case alone. */
static const char *
find_value(List *names, List *values, const char *name)
{
	for (int i = 0; i < list_length(names); i++)
		if (strcmp(list_nth(names, i), name) == 0)
			return list_nth(values, i);
	return NULL;
}

bool
rebuild_fill(Rebuild *rebuild, List *names, List *values, const char *from)
{
	StringInfoData query;

	initStringInfo(&query);
	for (int i = 0; i < rebuild->columns->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(rebuild->columns, i);
		const char *value = find_value(names, values, NameStr(column->attname));

		appendStringInfoString(&query, i == 0 ? "SELECT " : ", ");
		if (column->attisdropped)
		{
			appendStringInfoString(&query, "NULL::int");
			continue;
		}
		if (value == NULL)
			value = psprintf("t.%s", quote_identifier(get_attname(rebuild->table->target,
																  column->attnum, false)));
		appendStringInfo(&query, "(%s)::%s", value,
						 format_type_with_typemod(column->atttypid, column->atttypmod));
	}
	appendStringInfo(&query, " FROM %s", from);
	return succeeded(sql_attempt(fill, &(Filling){rebuild, query.data}), rebuild->table);
}

/* Gives a relation the storage that `from` describes.  It must be locked exclusively. */
static void
assign_storage(Oid relation, const FormData_pg_class *from)
{
	Relation catalog = table_open(RelationRelationId, RowExclusiveLock);
	HeapTuple tuple = copy_class_tuple(relation);
	Form_pg_class form = (Form_pg_class) GETSTRUCT(tuple);

	form->relfilenode = from->relfilenode;
	form->reltablespace = from->reltablespace;
	form->reltoastrelid = from->reltoastrelid;
	form->relfrozenxid = from->relfrozenxid;
	form->relminmxid = from->relminmxid;
	form->relpages = from->relpages;
	form->reltuples = from->reltuples;
	form->relallvisible = from->relallvisible;
	CatalogTupleUpdate(catalog, &tuple->t_self, tuple);
	table_close(catalog, RowExclusiveLock);
	if (OidIsValid(from->reltoastrelid) &&
		changeDependencyFor(RelationRelationId, from->reltoastrelid, RelationRelationId, from->oid,
							relation) != 1)
		elog(ERROR, "could not hand over TOAST table %u", from->reltoastrelid);
}

/*
 * finish_heap_swap() would build the indexes anew.  Both relations got their files in this
 * transaction, so the relcache is already right about whether those may skip WAL.
 */
static void
swap_storage(Oid a, Oid b)
{
	Form_pg_class of_a = (Form_pg_class) GETSTRUCT(copy_class_tuple(a));
	Form_pg_class of_b = (Form_pg_class) GETSTRUCT(copy_class_tuple(b));

	assign_storage(a, of_b);
	assign_storage(b, of_a);
}

static void
swap_indexes(const Rebuild *rebuild, Relation heap)
{
	List *statements = list_copy(rebuild->indexes);
	List *spares = list_copy(rebuild->spare_indexes);
	ListCell *cell;

	foreach(cell, RelationGetIndexList(heap))
	{
		IndexStmt *statement = describe_index(heap, lfirst_oid(cell));
		int match = list_length(statements) - 1;

		while (match >= 0 && !equal(list_nth(statements, match), statement))
			match--;
		if (match < 0)
			elog(ERROR, "index \"%s\" was not rehearsed", relation_name(lfirst_oid(cell)));
		swap_storage(lfirst_oid(cell), list_nth_oid(spares, match));
		statements = list_delete_nth_cell(statements, match);
		spares = list_delete_nth_cell(spares, match);
	}
}

static void
adopt_toast_table(Oid target)
{
	Oid toast = toast_table_of(target);

	if (!OidIsValid(toast))
		return;
	RenameRelationInternal(toast_get_valid_index(toast, AccessExclusiveLock),
						   psprintf("pg_toast_%u_index", target), true, true);
	RenameRelationInternal(toast, psprintf("pg_toast_%u", target), true, false);
	CommandCounterIncrement();
	ResetRelRewrite(toast);
	CommandCounterIncrement();
}

static bool
have_same_types(TupleDesc a, TupleDesc b)
{
	bool same = a->natts == b->natts;

	for (int i = 0; same && i < a->natts; i++)
		same = TupleDescAttr(a, i)->atttypid == TupleDescAttr(b, i)->atttypid;
	return same;
}

void
rebuild_finish(const Rebuild *rebuild, void (*ddl)(void *arg), void *arg)
{
	Oid target = rebuild->table->target;
	ObjectAddress spare = {RelationRelationId, rebuild->spare};
	Relation heap;

	if (rebuild->keeps_rows)
		horizon_advance(target, rewrite_find_last_change(target));
	else
		horizon_refuse_older_snapshots(target);
	lock_out_readers(target);
	empty_target(target);
	ddl(arg);

	heap = table_open(target, NoLock);
	if (!have_same_types(RelationGetDescr(heap), rebuild->columns))
		elog(ERROR, "the columns of \"%s\" are not as rehearsed", RelationGetRelationName(heap));
	TransferPredicateLocksToHeapRelation(heap);
	swap_indexes(rebuild, heap);
	table_close(heap, NoLock);
	swap_storage(target, rebuild->spare);
	CommandCounterIncrement();
	performDeletion(&spare, DROP_RESTRICT, PERFORM_DELETION_INTERNAL);
	CommandCounterIncrement();
	adopt_toast_table(target);
	elog(DEBUG1, "swapped the storage of %s", target_qualified_name(target));
}
