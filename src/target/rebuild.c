/*
 * rebuild.c
 *		Changing a large target in new storage, while its readers go on with the old.
 *
 * DDL locks readers out, but on a table without rows it takes no time.  So we first rehearse the
 * DDL on an empty heap, to learn which columns and indexes result.  We then fill and index a spare
 * relation of that form, while only writers are locked out of the target.  Finally the DDL runs on
 * an empty heap again, and the two relations swap their files, as in CLUSTER.  So Postgres itself
 * makes every change to the target's definition, and everything that depends on its OID stays.
 * Each partition or child of the target is treated in the same way, with its own spare relation.
 *
 * All of that is one transaction.  Writers are locked out from the rehearsal on, so the old rows
 * cannot change while they are copied.  Readers are locked out twice: during the rehearsal, whose
 * rollback releases that lock, and from the final DDL to the commit.  If the rehearsal or the
 * filling fails for a lasting reason, it is rolled back, and the caller is told that the target
 * cannot be rebuilt.
 *
 * The new rows are frozen, so that an older snapshot sees them and not an empty table.  If they are
 * not the rows that such a snapshot should see, horizon.c makes its queries fail.
 */
#include "postgres.h"

#include "catalog/pg_inherits.h"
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
#include "write/publication.h"
#include "write/remote.h"

/* A heap of the target: what the DDL makes of it, and the relation with its new storage. */
typedef struct Part
{
	Oid heap;
	TupleDesc columns;
	List *indexes;
	const char *bounds; /* the condition that its rows meet as a partition's */
	const char *checks; /* see describe_constraints() */
	const char *validated_checks;
	Oid spare;
	List *spare_indexes;
} Part;

typedef struct Rehearsal
{
	Rebuild *rebuild;
	void (*ddl)(void *arg);
	void *arg;
} Rehearsal;

typedef struct Filling
{
	Rebuild *rebuild;
	List *names;
	List *values;
	const char *from;
	int64 count;
} Filling;

/* A rebuild would store a virtual column, and would make an invalid index count as valid. */
static bool
can_be_rebuilt(Oid heap)
{
	return catalog_query("SELECT FROM pg_class WHERE oid = $1 AND relam = $2"
						 " AND relpersistence = 'p'"
						 " AND NOT EXISTS (SELECT FROM pg_attribute"
						 "  WHERE attrelid = $1 AND attgenerated = 'v')"
						 " AND NOT EXISTS (SELECT FROM pg_index"
						 "  WHERE indrelid = $1 AND NOT indisvalid)",
						 param_oid(heap), param_oid(HEAP_TABLE_AM_OID))
			   .count > 0;
}

/* Locks writers out.  Gives NIL if the target cannot be rebuilt. */
static List *
list_parts(Oid target)
{
	List *parts = NIL;
	ListCell *cell;

	relation_lock(target, ShareRowExclusiveLock);
	if (!INTERNALS_ARE_CHECKED || relation_is_distributed(target))
		return NIL;
	foreach(cell, find_all_inheritors(target, ShareRowExclusiveLock, NULL))
	{
		Part part = {lfirst_oid(cell)};

		if (get_rel_relkind(part.heap) != RELKIND_RELATION)
			continue;
		if (!can_be_rebuilt(part.heap))
			return NIL;
		parts = lappend(parts, memcpy(palloc(sizeof(Part)), &part, sizeof(Part)));
	}
	return parts;
}

/* Avoids TRUNCATE, which would fire triggers and reach subscribers. */
static void
empty_parts(const Rebuild *rebuild)
{
	ListCell *cell;

	foreach(cell, rebuild->parts)
	{
		Oid heap = ((Part *) lfirst(cell))->heap;
		Oid empty = make_new_heap(heap, get_rel_tablespace(heap), HEAP_TABLE_AM_OID,
								  RELPERSISTENCE_PERMANENT, AccessExclusiveLock);

		finish_heap_swap(heap, empty, false, false, true, true, RecentXmin, ReadNextMultiXactId(),
						 RELPERSISTENCE_PERMANENT);
		CommandCounterIncrement();
	}
}

/*
 * When a column of a foreign key changes type, Postgres recreates the key, and would check the
 * other table's rows against our empty heaps.  So such keys are marked NOT VALID while the DDL
 * runs.  They are no less true afterwards than before, since replication never checks them.
 */
static void
run_ddl_without_rows(Oid target, void (*ddl)(void *arg), void *arg)
{
	SqlRows keys = catalog_query_latest(
		"UPDATE pg_constraint SET convalidated = false"
		" WHERE contype = 'f' AND convalidated AND conparentid = 0"
		" AND (confrelid = $1 OR confrelid IN (SELECT relid FROM pg_partition_tree($1)))"
		" AND (SELECT relkind FROM pg_class WHERE oid = conrelid) = 'r'"
		" RETURNING conrelid, conname::text",
		param_oid(target));

	CommandCounterIncrement();
	ddl(arg);
	for (int64 i = 0; i < keys.count; i++)
	{
		SqlRow row = sql_row(&keys, i);
		Oid relation = sql_next_oid(&row);

		catalog_query_latest(
			"WITH RECURSIVE family AS ("
			"  SELECT oid FROM pg_constraint WHERE conrelid = $1 AND conname = $2"
			"  UNION SELECT k.oid FROM family JOIN pg_constraint k ON conparentid = family.oid)"
			" UPDATE pg_constraint SET convalidated = true WHERE oid IN (TABLE family)",
			param_oid(relation), param_text(sql_next_text(&row)));
	}
	CommandCounterIncrement();
}

static List *
list_files(const Rebuild *rebuild)
{
	List *files = NIL;
	ListCell *cell;

	foreach(cell, rebuild->parts)
		files = list_concat(
			files,
			sql_ints(catalog_query("SELECT relfilenode::int FROM pg_class WHERE oid = ANY ($1 ||"
								   " ARRAY(SELECT indexrelid FROM pg_index WHERE indrelid = $1))",
								   param_oid(((Part *) lfirst(cell))->heap))));
	return files;
}

static List *
list_locked_tables(void)
{
	SqlRows rows = catalog_query("SELECT relation FROM pg_locks JOIN pg_class c ON c.oid = relation"
								 " WHERE pid = pg_backend_pid() AND mode = 'AccessExclusiveLock'"
								 " AND relkind IN ('r', 'p', 'm')");
	List *tables = NIL;

	for (int64 i = 0; i < rows.count; i++)
	{
		SqlRow row = sql_row(&rows, i);

		tables = lappend_oid(tables, sql_next_oid(&row));
	}
	return tables;
}

/*
 * A cloned index definition omits a collation that is its type's default, and would then get the
 * column's collation instead.
 */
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

/* Returns ALTER TABLE actions that give another relation this heap's constraints. */
static char *
describe_constraints(Oid heap, bool only_validated)
{
	SqlRows rows = catalog_query(
		"SELECT string_agg(action, ', ') FROM ("
		"SELECT format('ADD CHECK (%s)', pg_get_expr(conbin, conrelid))"
		"  FROM pg_constraint WHERE conrelid = $1 AND contype = 'c' AND (convalidated OR NOT $2)"
		" UNION ALL SELECT format('ALTER COLUMN %I SET NOT NULL', attname)"
		"  FROM pg_attribute WHERE attrelid = $1 AND attnum > 0 AND attnotnull) a (action)",
		param_oid(heap), param_bool(only_validated));
	SqlRow row = sql_row(&rows, 0);

	return sql_next_text(&row);
}

static void
describe_part(Part *part)
{
	SqlRows bounds = catalog_query("SELECT coalesce(pg_get_partition_constraintdef($1), 'true')",
								   param_oid(part->heap));
	SqlRow row = sql_row(&bounds, 0);
	Relation heap = table_open(part->heap, NoLock);
	ListCell *cell;

	part->bounds = sql_next_text(&row);
	part->columns = CreateTupleDescCopy(RelationGetDescr(heap));
	foreach(cell, RelationGetIndexList(heap))
		part->indexes = lappend(part->indexes, describe_index(heap, lfirst_oid(cell)));
	table_close(heap, NoLock);
	part->checks = describe_constraints(part->heap, false);
	part->validated_checks = describe_constraints(part->heap, true);
}

static void
rehearse(void *arg)
{
	Rehearsal *rehearsal = arg;
	Rebuild *rebuild = rehearsal->rebuild;
	List *files;
	ListCell *cell;

	lock_out_readers(rebuild->table->target);
	empty_parts(rebuild);
	files = list_files(rebuild);
	run_ddl_without_rows(rebuild->table->target, rehearsal->ddl, rehearsal->arg);
	rebuild->writes_files = list_difference_int(list_files(rebuild), files) != NIL;
	rebuild->locked = list_locked_tables();
	foreach(cell, rebuild->parts)
		describe_part(lfirst(cell));
}

/* Whether an attempt succeeded.  Raises the error again if it came from outside the work itself. */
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
	Rebuild *rebuild = palloc(sizeof(Rebuild));

	*rebuild = (Rebuild){table, .parts = list_parts(table->target)};
	return rebuild->parts != NIL &&
				   succeeded(sql_rehearse(rehearse, &(Rehearsal){rebuild, ddl, arg}), table) ?
			   rebuild :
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

/* By the exact name, as a column of the user's may differ from one of ours in case alone. */
static const char *
find_value(List *names, List *values, const char *name)
{
	for (int i = 0; i < list_length(names); i++)
		if (strcmp(list_nth(names, i), name) == 0)
			return list_nth(values, i);
	return NULL;
}

static char *
value_sql(const Filling *filling, const Part *part, Form_pg_attribute column)
{
	const char *changed_rows = filling->rebuild->changed_rows;
	const char *value = find_value(filling->names, filling->values, NameStr(column->attname));
	const char *type = format_type_with_typemod(column->atttypid, column->atttypmod);
	HeapTuple old = SearchSysCacheCopyAttNum(part->heap, column->attnum);
	const char *kept = "NULL";

	if (old != NULL)
		kept = psprintf("t.%s",
						quote_identifier(NameStr(((Form_pg_attribute) GETSTRUCT(old))->attname)));
	if (value != NULL && changed_rows != NULL)
		return psprintf("CASE WHEN %s THEN (%s)::%s ELSE %s::%s END", changed_rows, value, type,
						kept, type);
	return psprintf("(%s)::%s", value ? value : kept, type);
}

/*
 * Returns the query for a part's new rows.  If the rows come from another relation, a partition
 * takes those that its bounds admit.
 */
static char *
rows_sql(const Filling *filling, const Part *part)
{
	StringInfoData query;

	initStringInfo(&query);
	for (int i = 0; i < part->columns->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(part->columns, i);

		appendStringInfo(&query, "%s %s AS %s", i == 0 ? "SELECT" : ",",
						 column->attisdropped ? "NULL::int" : value_sql(filling, part, column),
						 quote_identifier(NameStr(column->attname)));
	}
	if (filling->from == NULL)
		return psprintf("%s FROM ONLY %s t", query.data, target_qualified_name(part->heap));
	return psprintf("SELECT * FROM (%s FROM %s) r WHERE %s", query.data, filling->from,
					part->bounds);
}

static void
fill_part(Filling *filling, Part *part)
{
	const char *query = rows_sql(filling, part);

	/* As Postgres does, check only new rows against a constraint that is NOT VALID. */
	const char *checks = filling->from != NULL ? part->checks : part->validated_checks;
	SPIExecuteOptions options = {0};
	Relation heap;
	uint64 count;
	ListCell *cell;

	part->spare = target_create_beside(filling->rebuild->table, part->heap, part->columns,
									   storage_options(part->heap), true);
	NewHeapCreateToastTable(part->spare, storage_options(toast_table_of(part->heap)),
							AccessExclusiveLock, part->heap);

	options.dest = CreateTransientRelDestReceiver(part->spare);
	SPI_connect();
	if (SPI_execute_extended(query, &options) != SPI_OK_SELECT)
		elog(ERROR, "could not run statement: %s", query);
	count = SPI_processed;
	SPI_finish();
	filling->count += (int64) count;

	if (checks != NULL)
		sql_run("ALTER TABLE %s %s", target_qualified_name(part->spare), checks);
	foreach(cell, part->indexes)
	{
		ObjectAddress index = define_index(part->spare, copyObjectImpl(lfirst(cell)));

		part->spare_indexes = lappend_oid(part->spare_indexes, index.objectId);
		CommandCounterIncrement();
	}

	/* So that autovacuum comes to analyze the new rows. */
	heap = table_open(part->heap, NoLock);
	pgstat_count_truncate(heap);
	pgstat_count_heap_insert(heap, (PgStat_Counter) count);
	table_close(heap, NoLock);
}

static void
fill(void *arg)
{
	Filling *filling = arg;
	const Rebuild *rebuild = filling->rebuild;
	SqlRows all;
	SqlRow row;
	ListCell *cell;

	foreach(cell, rebuild->parts)
		fill_part(filling, lfirst(cell));
	if (filling->from == NULL || (list_length(rebuild->parts) == 1 &&
								  strcmp(((Part *) linitial(rebuild->parts))->bounds, "true") == 0))
		return;

	/* A row may fit no partition, or a foreign one.  Plain inheritance has no bounds at all. */
	all = sql_run("SELECT count(*) FROM %s", filling->from);
	row = sql_row(&all, 0);
	if (sql_next_int64(&row) != filling->count)
		ereport(ERROR, errcode(ERRCODE_CHECK_VIOLATION),
				errmsg("not every row belongs in exactly one local partition"));
}

int64
rebuild_fill(Rebuild *rebuild, List *names, List *values, const char *from)
{
	Filling filling = {rebuild, names, values, from};

	return succeeded(sql_attempt(fill, &filling), rebuild->table) ? filling.count : -1;
}

/*
 * Only pgoutput is known to decode nothing but published tables.  The plugin of our own
 * destinations decodes others too.
 */
bool
rebuild_would_hide_changes(Oid target)
{
	PublicationActions published = publication_actions(target);
	ListCell *cell;

	foreach(cell, find_all_inheritors(target, AccessShareLock, NULL))
	{
		Relation heap = table_open(lfirst_oid(cell), NoLock);
		const TupleConstr *constraints = RelationGetDescr(heap)->constr;
		bool watched =
			relation_is_watched(heap) || (constraints != NULL && constraints->has_generated_stored);

		table_close(heap, NoLock);
		if (watched)
			return true;
	}
	return published.pubinsert || published.pubupdate || published.pubdelete ||
		   catalog_query("SELECT FROM pg_replication_slots"
						 " WHERE database = current_database() AND plugin <> 'pgoutput'")
				   .count > 0;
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
 * We cannot use finish_heap_swap(), which would build the indexes again.  Both relations got their
 * files in this transaction, so the relcache is already right about whether those files may skip
 * WAL.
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
swap_indexes(const Part *part, Relation heap)
{
	List *statements = list_copy(part->indexes);
	List *spares = list_copy(part->spare_indexes);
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

static void
take_spare_storage(const Part *part)
{
	ObjectAddress spare = {RelationRelationId, part->spare};
	Relation heap = table_open(part->heap, NoLock);

	if (!have_same_types(RelationGetDescr(heap), part->columns))
		elog(ERROR, "the columns of \"%s\" are not as rehearsed", RelationGetRelationName(heap));
	TransferPredicateLocksToHeapRelation(heap);
	swap_indexes(part, heap);
	table_close(heap, NoLock);
	swap_storage(part->heap, part->spare);
	CommandCounterIncrement();
	performDeletion(&spare, DROP_RESTRICT, PERFORM_DELETION_INTERNAL);
	CommandCounterIncrement();
	adopt_toast_table(part->heap);
}

void
rebuild_finish(const Rebuild *rebuild, void (*ddl)(void *arg), void *arg)
{
	Oid target = rebuild->table->target;
	ListCell *cell;

	foreach(cell, rebuild->parts)
	{
		Oid heap = ((Part *) lfirst(cell))->heap;

		if (rebuild->keeps_rows)
			horizon_advance(heap, rewrite_find_last_change(heap));
		else
			horizon_refuse_older_snapshots(heap);
	}
	lock_out_readers_with(target, rebuild->locked);
	empty_parts(rebuild);
	run_ddl_without_rows(target, ddl, arg);
	foreach(cell, rebuild->parts)
		take_spare_storage(lfirst(cell));
	elog(DEBUG1, "swapped the storage of %s in transaction %u", target_qualified_name(target),
		 GetCurrentTransactionId());
}
