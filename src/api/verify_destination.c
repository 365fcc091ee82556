/*
 * verify_destination.c
 *		What verify does when it is given a destination's name.
 *
 * We read a published table, wait until the destination has sent MySQL everything that was
 * committed by then, and read MySQL's table.  A row that was written between the two reads shows up
 * as a difference too.  So while differences remain, both sides are read again.  A key stops
 * counting as a difference once the two sides agree on it, or once both have changed it.
 * copy/judge.c does the same for a source.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "tcop/utility.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rls.h"

#include "api/arguments.h"
#include "api/destinations.h"
#include "base/compat.h"
#include "catalog/credentials.h"
#include "catalog/oids.h"
#include "copy/mend.h"
#include "destination/comparison.h"
#include "destination/destination.h"
#include "destination/slot.h"
#include "report/hint.h"
#include "report/progress.h"
#include "report/waiting.h"

#define WAIT_POLL_MS 2

/* The arguments of the running verify() call, by which line_up() finds the destination. */
static FunctionCallInfo call;

static void
line_up(Sides *sides)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext context = AllocSetContextCreate(caller, "wait", ALLOCSET_DEFAULT_SIZES);
	XLogRecPtr goal = slot_flush_wal();

	MemoryContextSwitchTo(context);
	while (!destination_has_arrived(call, goal, DT_NOEND))
	{
		MemoryContextReset(context);
		waiting_sleep(WAITING_WORKER, WAIT_POLL_MS);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
}

static void
verify_table(Upstream *server, const PublishedRecord *published, ReturnSetInfo *result)
{
	Sides *sides = published_sides_create(server, published);
	Differences differences;
	bool steady = false;
	Datum values[6];
	bool nulls[lengthof(values)] = {0};

	sides->line_up = line_up;
	differences = differences_find(sides);
	while (differences.count > 0 && !steady)
		steady = differences_recheck(sides, &differences);
	values[0] = CStringGetTextDatum(published->database);
	values[1] = CStringGetTextDatum(published->name);
	values[2] = Int64GetDatum(differences.source_rows);
	values[3] = Int64GetDatum(differences.row_count);
	values[4] = Int64GetDatum(0);
	values[5] = DirectFunctionCall1(jsonb_in, CStringGetDatum(mend_describe(sides, &differences)));
	nulls[5] = pg_class_aclcheck(published->relation, GetUserId(), ACL_SELECT) != ACLCHECK_OK ||
			   check_enable_rls(published->relation, InvalidOid, true) == RLS_ENABLED;
	tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
	differences_close(&differences);
}

/* A table may be named as in MySQL, or else as in Postgres. */
static List *
tables_argument(FunctionCallInfo fcinfo, const DestinationRecord *destination)
{
	List *all = published_load_all(destination->id);
	const char *text = argument_text(fcinfo, 1);
	TableName name = text ? split_table_name(text) : (TableName){0};
	List *in_mysql = NIL;
	List *in_postgres = NIL;
	List *names = NIL;
	ListCell *cell;

	if (text == NULL)
		return all;
	foreach(cell, all)
	{
		PublishedRecord *published = lfirst(cell);
		const char *schema = get_namespace_name(get_rel_namespace(published->relation));

		if (schema_names_equal(published->name, name.name) &&
			(name.database == NULL || schema_names_equal(published->database, name.database)))
			in_mysql = lappend(in_mysql, published);
		if (schema != NULL && strcmp(relation_name(published->relation), name.name) == 0 &&
			(name.database == NULL || strcmp(schema, name.database) == 0))
			in_postgres = lappend(in_postgres, published);
		names = lappend(names, pstrdup(published->name));
	}
	if (in_mysql == NIL && in_postgres == NIL)
		ereport(
			ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
			errmsg("table \"%s\" is not published to destination \"%s\"", text, destination->name),
			errhint_nearest(name.name, names,
							"The view mysql_cdc.published_tables lists those that are."));
	return in_mysql ? in_mysql : in_postgres;
}

static double
estimate_rows(List *tables)
{
	double total = 0;
	ListCell *cell;

	foreach(cell, tables)
	{
		SqlRows rows =
			catalog_query("SELECT greatest(reltuples, 0)::bigint FROM pg_class WHERE oid = $1",
						  param_oid(((PublishedRecord *) lfirst(cell))->relation));
		SqlRow row = sql_row(&rows, 0);

		total += rows.count > 0 ? (double) sql_next_int64(&row) : 0;
	}
	return total;
}

void
destination_verify(FunctionCallInfo fcinfo)
{
	const DestinationRecord *destination = argument_destination(fcinfo);
	List *tables = tables_argument(fcinfo, destination);
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext context = AllocSetContextCreate(caller, "table", ALLOCSET_DEFAULT_SIZES);
	RoleScope scope;
	Upstream *server;
	ListCell *cell;

	if (!PG_ARGISNULL(2) && PG_GETARG_BOOL(2))
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("a destination cannot be repaired by mysql_cdc.verify()"),
			errhint("Unpublish the table, delete the extra rows in MySQL, and publish it again."));
	begin_materialized_result(fcinfo);
	server = destination_check(credentials_load(destination->server, destination->owner),
							   destination->owner);
	server->source->id = -destination->id;
	server->source->name = destination->name;
	call = fcinfo;
	role_scope_enter(&scope, GetUserId());
	progress_start("reading both sides", "rows", SIDE_COUNT * estimate_rows(tables));
	foreach(cell, tables)
	{
		const PublishedRecord *published = lfirst(cell);

		if (!relation_lock_if_exists(published->relation, AccessShareLock))
			continue;
		MemoryContextSwitchTo(context);
		verify_table(server, published, (ReturnSetInfo *) fcinfo->resultinfo);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(context);
		UnlockRelationOid(published->relation, AccessShareLock);
	}
	role_scope_leave(&scope);
	connection_close(server->connection);
}
