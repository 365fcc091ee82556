/*
 * locks.c
 *		Keeping the readers of a target out for no more than a moment.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/heap.h"
#include "parser/parser.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/timestamp.h"

#include "base/compat.h"
#include "catalog/oids.h"
#include "relation/relation.h"
#include "report/waiting.h"
#include "target/locks.h"
#include "write/remote.h"

#define LARGE_BYTES (1024 * 1024)

/* The lock is tried for so many times as long as the transaction has worked, with these pauses. */
#define PATIENCE 3
#define PAUSE_MS 300

#define ROWS_LOCK_TIMEOUT "1s"
#define DDL_LOCK_TIMEOUT "200ms"

/* Autovacuum gives way only to a waiter that has checked for deadlocks. */
#define DDL_DEADLOCK_TIMEOUT "50ms"

#define PROOF_NAME "mysql_cdc_not_null"

bool
relation_is_large(Oid relation)
{
	Relation heap = table_open(relation, AccessShareLock);
	bool large = heap->rd_rel->relkind == RELKIND_RELATION && !relation_is_distributed(relation) &&
				 table_relation_size(heap, MAIN_FORKNUM) >= LARGE_BYTES;

	table_close(heap, NoLock);
	return large;
}

bool
readers_are_locked_out(Oid relation)
{
	Relation heap = table_open(relation, AccessShareLock);
	bool locked = CheckRelationLockedByMe(heap, AccessExclusiveLock, false);

	table_close(heap, NoLock);
	return locked;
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
		"o", relation);

	for (int64 i = 0; i < rows.count; i++)
	{
		SqlRow row = sql_row(&rows, i);

		relation_lock_if_exists(sql_next_oid(&row), AccessExclusiveLock);
	}
}

static void
take_lock(void *relation)
{
	lock_views_on(*(Oid *) relation);
	relation_lock(*(Oid *) relation, AccessExclusiveLock);
}

/* Each try ends at lock_timeout, and the readers that have queued up behind it go ahead. */
void
lock_out_readers(Oid relation)
{
	TimestampTz now = GetCurrentTimestamp();
	TimestampTz deadline = now + PATIENCE * (now - GetCurrentTransactionStartTimestamp());
	ErrorData *error;

	while ((error = sql_attempt(take_lock, &relation)) != NULL)
	{
		if (error->sqlerrcode != ERRCODE_LOCK_NOT_AVAILABLE || GetCurrentTimestamp() > deadline)
			ReThrowError(error);
		waiting_sleep(WAITING_SLEEP, PAUSE_MS);
	}
}

/* SET NOT NULL reads no rows if a valid constraint implies it, but SQL cannot add one unchecked. */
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
	ListCell *cell;

	initStringInfo(&condition);
	foreach(cell, names)
		appendStringInfo(&condition, "%s%s IS NOT NULL", condition.len > 0 ? " AND " : "",
						 quote_identifier(lfirst(cell)));
	relation_lock(relation, ShareRowExclusiveLock);
	if (sql_run("SELECT FROM %s WHERE NOT (%s) LIMIT 1", name, condition.data).count > 0)
		return;

	lock_out_readers(relation);
	vouch_for(relation, condition.data);
	foreach(cell, names)
		sql_run("ALTER TABLE %s ALTER COLUMN %s SET NOT NULL", name,
				quote_identifier(lfirst(cell)));
	sql_run("ALTER TABLE %s DROP CONSTRAINT " PROOF_NAME, name);
}

/* A lower source than PGC_S_SESSION would lose to the worker's own settings, and be ignored. */
static void
set_for_transaction(const char *name, const char *value)
{
	set_config_option(name, value, PGC_SUSET, PGC_S_SESSION, GUC_ACTION_LOCAL, true, 0, false);
}

void
limit_lock_waits_for_rows(void)
{
	set_for_transaction("lock_timeout", ROWS_LOCK_TIMEOUT);
}

void
limit_lock_waits_for_ddl(void)
{
	set_for_transaction("lock_timeout", DDL_LOCK_TIMEOUT);
	set_for_transaction("deadlock_timeout", DDL_DEADLOCK_TIMEOUT);
}

void
unlimit_lock_waits(void)
{
	set_for_transaction("lock_timeout", "0");
}
