/*
 * unpublished.c
 *		Keeping the extension's own tables out of logical replication.
 *
 * A publication FOR ALL TABLES takes in our catalog, and one FOR TABLES IN SCHEMA takes in the
 * staging and link tables beside the targets.  A subscriber stops at the first change to a table
 * that it lacks.  A subscriber that has our catalog would get the rows of our sources and
 * destinations, and start running them too.  Postgres cannot except a table from such publications,
 * and an unlogged table would not survive a crash.
 *
 * So these tables carry the mark that Postgres gives to the transient heap of a table rewrite, a
 * nonzero pg_class.relrewrite.  Its only effect is that logical decoding passes over their changes.
 * The SQL function hide_from_subscribers() sets it.
 *
 * CREATE SUBSCRIPTION and REFRESH PUBLICATION also ask the WAL sender which tables are published,
 * in order to copy them.  The query differs between versions, but always joins pg_class to the
 * result of pg_get_publication_tables().  A planner hook leaves the marked tables out of that join.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/planner.h"
#include "replication/walsender.h"
#include "storage/lmgr.h"
#include "utils/fmgroids.h"

#include "catalog/sql.h"
#include "catalog/unpublished.h"

static planner_hook_type next_planner;

static bool
lists_published_tables(Node *node, void *context)
{
	if (node == NULL)
		return false;
	if (IsA(node, FuncExpr) && castNode(FuncExpr, node)->funcid == F_PG_GET_PUBLICATION_TABLES)
		return true;
	if (IsA(node, Query))
		return query_tree_walker(castNode(Query, node), lists_published_tables, context, 0);
	return expression_tree_walker(node, lists_published_tables, context);
}

/* "relrewrite = 0", for the pg_class at this place in a range table. */
static Expr *
unmarked_condition(int place)
{
	Var *mark = makeVar(place, Anum_pg_class_relrewrite, OIDOID, -1, InvalidOid, 0);
	Const *none =
		makeConst(OIDOID, -1, InvalidOid, sizeof(Oid), ObjectIdGetDatum(InvalidOid), false, true);

	return (Expr *) makeFuncExpr(F_OIDEQ, BOOLOID, list_make2(mark, none), InvalidOid, InvalidOid,
								 COERCE_EXPLICIT_CALL);
}

/* Filters every pg_class in a query, as a row-level security policy would. */
static bool
leave_out_marked_tables(Node *node, void *context)
{
	ListCell *cell;

	if (node == NULL)
		return false;
	if (!IsA(node, Query))
		return expression_tree_walker(node, leave_out_marked_tables, context);
	foreach(cell, castNode(Query, node)->rtable)
	{
		RangeTblEntry *entry = lfirst(cell);

		if (entry->rtekind == RTE_RELATION && entry->relid == RelationRelationId)
			entry->securityQuals =
				lappend(entry->securityQuals, unmarked_condition(foreach_current_index(cell) + 1));
	}
	return query_tree_walker(castNode(Query, node), leave_out_marked_tables, context, 0);
}

static PlannedStmt *
plan_query(Query *query, const char *text, int options, ParamListInfo parameters)
{
	if (am_db_walsender && lists_published_tables((Node *) query, NULL))
		leave_out_marked_tables((Node *) query, NULL);
	return next_planner(query, text, options, parameters);
}

void
unpublished_install_hook(void)
{
	next_planner = planner_hook != NULL ? planner_hook : standard_planner;
	planner_hook = plan_query;
}

void
unpublished_mark_table(Oid relation)
{
	catalog_query("SELECT mysql_cdc.hide_from_subscribers(ARRAY[$1])", param_oid(relation));
}

void
unpublished_mark_all(void)
{
	/* Workers that start together take turns, so that no two update the same row of pg_class. */
	LockDatabaseObject(RelationRelationId, RelationRelationId, 0, ExclusiveLock);
	catalog_query("SELECT mysql_cdc.hide_from_subscribers(NULL)");
}
