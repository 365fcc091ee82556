/*
 * locks.c
 *		Keeping the readers of a target out for no more than a moment.
 *
 * DDL needs an AccessExclusiveLock, and while it waits for that lock, every new reader queues up
 * behind it.  So workers run DDL under a short lock_timeout.  Normally a timeout fails the work,
 * which is tried again later.
 *
 * That would be too wasteful at the end of long work, such as an index build.  Copy and alter
 * workers therefore call keep_work_through_lock_waits().  Once their transaction has work worth
 * keeping, lock_out_readers() takes its locks in a subtransaction.  A timeout then undoes only that
 * try, and we pause and try again.
 *
 * To avoid deadlocks, the locks are taken in the order that a reader takes them: first the
 * outermost views, then the relation, and then its partitions.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "catalog/pg_inherits.h"
#include "executor/instrument.h"
#include "utils/lsyscache.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/heap.h"
#include "parser/parser.h"
#include "storage/lmgr.h"
#include "storage/proc.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "base/compat.h"
#include "catalog/oids.h"
#include "catalog/settings.h"
#include "catalog/source.h"
#include "relation/relation.h"
#include "report/waiting.h"
#include "target/locks.h"
#include "write/remote.h"

#define LARGE_BYTES (1024 * 1024)

/*
 * Work that has written this much WAL, or has taken this long, is worth keeping through a lock
 * wait.
 */
#define WORTHWHILE_WAL_BYTES (256 * 1024)
#define WORTHWHILE_MS 2000

#define FIRST_PAUSE_MS 300
#define LONGEST_PAUSE_MS 5000

/*
 * If a deadlock keeps recurring, the other party is a writer that waits for our work, so we give
 * up.
 */
#define MAX_DEADLOCKS 3

#define ROWS_LOCK_WAIT_MS 1000

#define PROOF_NAME "mysql_cdc_not_null"

typedef struct Lockout
{
	Oid relation;
	List *others;
} Lockout;

/* The state of the transaction when it called keep_work_through_lock_waits(). */
static struct
{
	TimestampTz transaction;
	TimestampTz started;
	uint64 wal_bytes;
	int source_id;
} kept_work;

bool
relation_is_large(Oid relation)
{
	uint64 bytes = 0;
	ListCell *cell;

	relation_lock(relation, AccessShareLock);
	if (relation_is_distributed(relation))
		return false;
	foreach(cell, find_all_inheritors(relation, AccessShareLock, NULL))
	{
		Relation heap = table_open(lfirst_oid(cell), NoLock);

		if (heap->rd_rel->relkind == RELKIND_RELATION)
			bytes += table_relation_size(heap, MAIN_FORKNUM);
		table_close(heap, NoLock);
		if (bytes >= LARGE_BYTES)
			return true;
	}
	return false;
}

bool
readers_are_locked_out(Oid relation)
{
	Relation heap = table_open(relation, AccessShareLock);
	bool locked = CheckRelationLockedByMe(heap, AccessExclusiveLock, false);

	table_close(heap, NoLock);
	return locked;
}

bool
relation_is_locked_against(Oid relation, LOCKMODE mode)
{
	LOCKTAG tag;
	int holders;

	SET_LOCKTAG_RELATION(tag, MyDatabaseId, relation);
	pfree(GetLockConflicts(&tag, mode, &holders));
	return holders > 0;
}

/* Views can be made to read each other, so the depth has a limit. */
void
lock_views_on(Oid relation)
{
	SqlRows rows = catalog_query(
		"WITH RECURSIVE stacked (view, depth) AS (SELECT $1, 0"
		" UNION SELECT ev_class, depth + 1 FROM stacked"
		"  JOIN pg_depend ON refclassid = 'pg_class'::regclass AND refobjid = view"
		"  JOIN pg_rewrite r ON classid = 'pg_rewrite'::regclass AND r.oid = objid"
		"  JOIN pg_class c ON c.oid = ev_class"
		"  WHERE ev_type = '1' AND relkind = 'v' AND ev_class <> view AND depth < 100)"
		" SELECT view FROM stacked WHERE depth > 0 GROUP BY view ORDER BY max(depth) DESC, view",
		param_oid(relation));

	for (int64 i = 0; i < rows.count; i++)
	{
		SqlRow row = sql_row(&rows, i);

		relation_lock_if_exists(sql_next_oid(&row), AccessExclusiveLock);
	}
}

static void
take_locks(void *arg)
{
	const Lockout *lockout = arg;
	ListCell *cell;

	lock_views_on(lockout->relation);
	relation_lock(lockout->relation, AccessExclusiveLock);
	find_all_inheritors(lockout->relation, AccessExclusiveLock, NULL);
	foreach(cell, lockout->others)
		relation_lock_if_exists(lfirst_oid(cell), AccessExclusiveLock);
}

void
keep_work_through_lock_waits(int source_id)
{
	kept_work.source_id = source_id;
	kept_work.transaction = GetCurrentTransactionStartTimestamp();
	kept_work.started = GetCurrentTimestamp();
	kept_work.wal_bytes = pgWalUsage.wal_bytes;
}

static bool
has_work_to_keep(void)
{
	return kept_work.transaction == GetCurrentTransactionStartTimestamp() &&
		   (pgWalUsage.wal_bytes - kept_work.wal_bytes >= WORTHWHILE_WAL_BYTES ||
			TimestampDifferenceExceeds(kept_work.started, GetCurrentTimestamp(), WORTHWHILE_MS));
}

static void
lock_source(void *arg)
{
	source_lock(kept_work.source_id, ShareLock);
}

void
lock_source_for_commit(void)
{
	if (has_work_to_keep())
		unlimit_lock_waits();
	lock_source(NULL);
}

/*
 * First tests that the source's lock is free.  Otherwise our commit could wait for a configuring
 * call's open transaction, with the readers locked out.
 */
static ErrorData *
try_locks(Lockout *lockout)
{
	ErrorData *error = sql_rehearse(lock_source, NULL);

	return error != NULL ? error : sql_attempt(take_locks, lockout);
}

/* Each try ends at lock_timeout, and the readers that have queued up behind it go ahead. */
void
lock_out_readers_with(Oid relation, List *others)
{
	Lockout lockout = {relation, others};
	int pause = FIRST_PAUSE_MS;
	int deadlocks = 0;
	ErrorData *error;

	if (!has_work_to_keep())
	{
		take_locks(&lockout);
		return;
	}
	while ((error = try_locks(&lockout)) != NULL)
	{
		deadlocks = error->sqlerrcode == ERRCODE_T_R_DEADLOCK_DETECTED ? deadlocks + 1 : 0;
		if (deadlocks > 0 ? deadlocks > MAX_DEADLOCKS :
							error->sqlerrcode != ERRCODE_LOCK_NOT_AVAILABLE)
			ReThrowError(error);
		if (pause == FIRST_PAUSE_MS)
			ereport(LOG, errmsg("keeping the work on %s until its readers are out of the way",
								target_qualified_name(relation)));
		FreeErrorData(error);
		waiting_sleep(WAITING_SLEEP, pause);
		pause = Min(pause + FIRST_PAUSE_MS, LONGEST_PAUSE_MS);
	}
}

void
lock_out_readers(Oid relation)
{
	lock_out_readers_with(relation, NIL);
}

void
check_readers_can_be_locked_out(Oid relation)
{
	ErrorData *error = relation_is_locked_against(relation, AccessExclusiveLock) ?
						   sql_rehearse(take_locks, &(Lockout){relation}) :
						   NULL;

	if (error != NULL)
		ReThrowError(error);
}

/*
 * Adds a constraint that we have already checked.  SET NOT NULL skips its scan if a valid
 * constraint implies it, but SQL cannot add a valid constraint without a scan.
 */
static void
vouch_for(Oid relation, const char *condition)
{
	Relation heap = table_open(relation, NoLock);
	Constraint *proof = makeNode(Constraint);
	RawStmt *parsed = linitial(raw_parser(condition, RAW_PARSE_PLPGSQL_EXPR));

	proof->contype = CONSTR_CHECK;
	proof->conname = PROOF_NAME;
	proof->raw_expr = linitial_node(ResTarget, castNode(SelectStmt, parsed->stmt)->targetList)->val;
	proof->is_no_inherit = true;
	proof->initially_valid = true;
	mark_enforced(proof);
	AddRelationNewConstraints(heap, NIL, list_make1(proof), false, true, true, NULL);
	table_close(heap, NoLock);
	CommandCounterIncrement();
}

void
set_not_null_beside_readers(Oid relation, List *names)
{
	const char *name = target_qualified_name(relation);
	StringInfoData condition;
	List *heaps = NIL;
	ListCell *cell;

	initStringInfo(&condition);
	foreach(cell, names)
		appendStringInfo(&condition, "%s%s IS NOT NULL", condition.len > 0 ? " AND " : "",
						 quote_identifier(lfirst(cell)));
	relation_lock(relation, ShareRowExclusiveLock);
	foreach(cell, find_all_inheritors(relation, ShareRowExclusiveLock, NULL))
	{
		if (get_rel_relkind(lfirst_oid(cell)) == RELKIND_RELATION)
			heaps = lappend_oid(heaps, lfirst_oid(cell));
	}
	if (sql_run("SELECT FROM %s WHERE NOT (%s) LIMIT 1", name, condition.data).count > 0)
		return;

	lock_out_readers(relation);
	foreach(cell, heaps)
		vouch_for(lfirst_oid(cell), condition.data);
	foreach(cell, names)
		sql_run("ALTER TABLE %s ALTER COLUMN %s SET NOT NULL", name,
				quote_identifier(lfirst(cell)));
	foreach(cell, heaps)
		sql_run("ALTER TABLE ONLY %s DROP CONSTRAINT " PROOF_NAME,
				target_qualified_name(lfirst_oid(cell)));
}

/* Every batch comes here twice, so a setting that has the value already is left alone. */
static void
set_timeout(const char *name, int present, int milliseconds)
{
	char value[MAXINT8LEN + 1];

	if (present == milliseconds)
		return;
	pg_ltoa(milliseconds, value);
	setting_for_transaction(name, value);
}

/*
 * Autovacuum is cancelled only when a waiter checks for deadlocks, so deadlock_timeout must be
 * shorter than lock_timeout.
 */
void
limit_lock_waits(int milliseconds)
{
	set_timeout("lock_timeout", LockTimeout, milliseconds);
	set_timeout("deadlock_timeout", DeadlockTimeout, milliseconds / 4 + 1);
}

void
limit_lock_waits_for_rows(void)
{
	limit_lock_waits(ROWS_LOCK_WAIT_MS);
}

void
limit_lock_waits_for_ddl(void)
{
	limit_lock_waits(DDL_LOCK_WAIT_MS);
}

void
unlimit_lock_waits(void)
{
	set_timeout("lock_timeout", LockTimeout, 0);
}
