/*
 * horizon.c
 *		Refusing a relation to the snapshots that would see the wrong rows in it.
 *
 * A rewrite or a TRUNCATE is not MVCC-safe: it keeps no old row versions, and a snapshot from
 * before it reads the new storage all the same.  pg_dump would then save the source's position as
 * of its snapshot, beside rows of some other moment or no rows at all.  The same goes for a new
 * relation that takes the name of a dropped one.
 *
 * So code that gives a relation new storage records a "horizon": the id of the last transaction
 * that changed the old rows.  The new storage cannot show the state before that transaction.  A
 * query or a COPY on the relation fails, unless its snapshot sees either the transaction that made
 * the new storage or all transactions up to the horizon.  The horizons are kept in a table, so that
 * they reach standbys too.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/relation.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "commands/extension.h"
#include "executor/executor.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "base/compat.h"
#include "catalog/horizon.h"
#include "catalog/source.h"
#include "catalog/sql.h"

/* The columns of mysql_cdc.relation_horizons. */
#define HORIZON_RELATION 1
#define HORIZON_LAST_CHANGE 2

static ExecutorCheckPerms_hook_type next_hook;

/* Adds the epoch to a recent transaction id. */
static int64
full_xid(TransactionId xid)
{
	FullTransactionId next = ReadNextFullTransactionId();

	return (int64) U64FromFullTransactionId(next) - (int32) (XidFromFullTransactionId(next) - xid);
}

void
horizon_advance(Oid relation, TransactionId last_change)
{
	if (TransactionIdIsNormal(last_change))
		catalog_query(
			"INSERT INTO mysql_cdc.relation_horizons AS h VALUES ($1, $2)"
			" ON CONFLICT (relation) DO UPDATE SET last_change = greatest(h.last_change, $2)",
			param_oid(relation), param_int64(full_xid(last_change)));
}

void
horizon_refuse_older_snapshots(Oid relation)
{
	horizon_advance(relation, GetTopTransactionId());
}

void
horizon_forget(Oid relation)
{
	catalog_query("DELETE FROM mysql_cdc.relation_horizons WHERE relation = $1",
				  param_oid(relation));
}

/*
 * A quick first test, and the only cost to an ordinary query.  New storage comes with a new version
 * of the relation's row in pg_class, so a snapshot that sees that version as committed is safe.
 */
static bool
may_have_newer_storage(Oid relation, Snapshot snapshot)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relation));
	TransactionId xmin;
	bool permanent;

	if (!HeapTupleIsValid(tuple))
		return false;
	xmin = HeapTupleHeaderGetXmin(tuple->t_data);
	permanent = ((Form_pg_class) GETSTRUCT(tuple))->relpersistence == RELPERSISTENCE_PERMANENT;
	ReleaseSysCache(tuple);
	return permanent &&
		   (TransactionIdIsCurrentTransactionId(xmin) || XidInMVCCSnapshot(xmin, snapshot));
}

/*
 * Opens relation_horizons, or gives NULL.  Membership in the extension is checked because, in a
 * database without the extension, anyone could create a table of that name.
 */
static Relation
open_horizons(void)
{
	Oid table = get_relname_relid("relation_horizons", get_namespace_oid(EXTENSION_NAME, true));
	Oid extension = OidIsValid(table) ? get_extension_oid(EXTENSION_NAME, true) : InvalidOid;

	if (!OidIsValid(extension) || getExtensionOfObject(RelationRelationId, table) != extension)
		return NULL;
	return try_relation_open(table, AccessShareLock);
}

/* The caller's lock on the relation keeps its horizon from changing. */
static bool
is_before_horizon(Oid relation, Snapshot snapshot)
{
	Relation horizons = open_horizons();
	bool before = false;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;
	Oid index;

	if (horizons == NULL)
		return false;
	index = RelationGetReplicaIndex(horizons);
	ScanKeyInit(&key, HORIZON_RELATION, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(relation));
	scan = systable_beginscan(horizons, index, OidIsValid(index), SnapshotSelf, 1, &key);
	tuple = systable_getnext(scan);
	if (HeapTupleIsValid(tuple))
	{
		TransactionId writer = HeapTupleHeaderGetXmin(tuple->t_data);
		bool isnull;
		Datum last_change =
			heap_getattr(tuple, HORIZON_LAST_CHANGE, RelationGetDescr(horizons), &isnull);

		before = !TransactionIdIsCurrentTransactionId(writer) &&
				 XidInMVCCSnapshot(writer, snapshot) &&
				 full_xid(snapshot->xmin) <= DatumGetInt64(last_change);
	}
	systable_endscan(scan);
	relation_close(horizons, AccessShareLock);
	return before;
}

static void
check_relation(Oid relation, Snapshot snapshot)
{
	if (relation >= FirstNormalObjectId && may_have_newer_storage(relation, snapshot) &&
		is_before_horizon(relation, snapshot))
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("table \"%s\" was written anew after this snapshot was taken",
					   get_rel_name(relation)),
				errdetail("mysql_cdc has not kept the rows that the snapshot should see."),
				errhint("Run the transaction, or the dump, again."));
}

/* This is the one hook that both the executor and COPY call once they have locked their tables. */
static bool
check_range_table(CHECK_PERMS_PARAMETERS)
{
	ListCell *cell;

	if (next_hook != NULL && !next_hook(CHECK_PERMS_ARGUMENTS))
		return false;
	if (!ActiveSnapshotSet() || GetActiveSnapshot()->snapshot_type != SNAPSHOT_MVCC)
		return true;
	foreach(cell, range_table)
	{
		const RangeTblEntry *entry = lfirst(cell);

		if (entry->rtekind == RTE_RELATION)
			check_relation(entry->relid, GetActiveSnapshot());
	}
	return true;
}

void
horizon_install_hook(void)
{
	next_hook = ExecutorCheckPerms_hook;
	ExecutorCheckPerms_hook = check_range_table;
}
