/*
 * dependents.c
 *		ALTER TABLE on a target that has views, policies, triggers and the like on its columns.
 *
 * Postgres refuses to change the type of a column that such an object uses, since the object's
 * stored expression has the old type built in.  So we print each object's definition, delete its
 * dependencies from pg_depend, change the column, and have remake.c build the expression again from
 * the text.  A view's own columns may change type that way, so everything that depends on the view
 * is treated likewise, after the view.
 *
 * No object is dropped.  Each keeps its OID, and with it its owner, grants, options and comments.
 * If any object cannot be rebuilt, the transaction fails.
 *
 * If a column is dropped, its indexes and constraints go with it, as usual in Postgres.  Any other
 * object that uses the column stops the table: users would miss a view, and a policy may be
 * protecting the rows.
 */
#include "postgres.h"

#include "catalog/dependency.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_inherits.h"
#include "miscadmin.h"
#include "parser/parser.h"

#include "catalog/events.h"
#include "catalog/oids.h"
#include "relation/relation.h"
#include "target/ddl_ban.h"
#include "target/dependents.h"
#include "target/remake.h"
#include "target/rewrite.h"

typedef struct Search
{
	bool locks; /* the objects are to be changed */
	ObjectAddresses *seen;
	List *found; /* each Dependent comes after the views that it reads */
} Search;

typedef struct TableChange
{
	Oid target;
	const char *actions;
} TableChange;

/*
 * What depends on the named columns of a relation, or with NIL on any part of it.  That leaves out
 * the objects which Postgres drops or changes along with a column.
 */
static List *
list_direct(Oid relation, List *columns)
{
	SqlRows rows = catalog_query_latest(
		"SELECT DISTINCT classid, objid, coalesce(ev_class, tgrelid, polrelid), ev_type = '1'"
		" FROM pg_depend d"
		" LEFT JOIN pg_rewrite r ON classid = 'pg_rewrite'::regclass AND r.oid = objid"
		" LEFT JOIN pg_trigger t ON classid = 'pg_trigger'::regclass AND t.oid = objid"
		" LEFT JOIN pg_policy p ON classid = 'pg_policy'::regclass AND p.oid = objid"
		" WHERE refclassid = 'pg_class'::regclass AND refobjid = $1 AND deptype = 'n'"
		" AND ($2 = '{}' OR refobjsubid IN"
		"  (SELECT attnum FROM pg_attribute WHERE attrelid = $1 AND attname = ANY ($2)))"
		" AND NOT EXISTS (SELECT FROM pg_depend a WHERE a.deptype = 'a' AND a.refobjsubid > 0"
		"  AND (a.classid, a.objid, a.refclassid, a.refobjid, a.refobjsubid)"
		"   = (d.classid, d.objid, d.refclassid, d.refobjid, d.refobjsubid))"
		" ORDER BY classid DESC, objid DESC",
		param_oid(relation), param_texts(columns));
	List *dependents = NIL;

	for (int64 i = 0; i < rows.count; i++)
	{
		SqlRow row = sql_row(&rows, i);
		Dependent *dependent = palloc0(sizeof(Dependent));

		dependent->address.classId = sql_next_oid(&row);
		dependent->address.objectId = sql_next_oid(&row);
		dependent->relation = sql_next_oid(&row);
		dependent->is_view = sql_next_bool(&row);
		dependents = lappend(dependents, dependent);
	}
	return dependents;
}

/* A view is locked before its dependents are listed, so that it cannot gain any afterwards. */
static void
search_from(Search *search, Oid relation, List *columns)
{
	ListCell *cell;

	check_stack_depth();
	foreach(cell, list_direct(relation, columns))
	{
		Dependent *dependent = lfirst(cell);

		if (object_address_present(&dependent->address, search->seen) ||
			(search->locks && OidIsValid(dependent->relation) &&
			 !relation_lock_if_exists(dependent->relation, AccessExclusiveLock)))
			continue;
		add_exact_object_address(&dependent->address, search->seen);
		if (dependent->is_view)
			search_from(search, dependent->relation, NIL);
		search->found = lcons(dependent, search->found);
	}
}

/* All that depends on some columns of a target or its partitions, directly or through views. */
static List *
list_dependents(Oid target, List *columns, bool locks)
{
	Search search = {locks, new_object_addresses()};
	ListCell *cell;

	foreach(cell, find_all_inheritors(target, locks ? AccessExclusiveLock : AccessShareLock, NULL))
		search_from(&search, lfirst_oid(cell), columns);
	return search.found;
}

/* Users know a view by its own name, and not by that of its rule. */
static char *
describe(const Dependent *dependent)
{
	ObjectAddress view = {RelationRelationId, dependent->relation};

	return getObjectDescription(dependent->is_view ? &view : &dependent->address, false);
}

static void
add_obstacle(StringInfo obstacles, const Dependent *dependent, const char *reason)
{
	appendStringInfo(obstacles, "%s%s", obstacles->len > 0 ? "; " : "", describe(dependent));
	if (reason != NULL)
		appendStringInfo(obstacles, " (%s)", reason);
}

static void
check_columns_can_go(Oid target, List *columns)
{
	StringInfoData obstacles;
	ListCell *cell;

	initStringInfo(&obstacles);
	foreach(cell, list_dependents(target, columns, false))
		add_obstacle(&obstacles, lfirst(cell), NULL);
	if (obstacles.len > 0)
		ereport(ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
				errmsg_plural("cannot drop column %s of target %s",
							  "cannot drop columns %s of target %s", list_length(columns),
							  target_column_list(columns, NULL), target_qualified_name(target)),
				errdetail("In the way: %s.", obstacles.data));
}

/*
 * Logs the user's indexes that will go with the columns, with their definitions.  Our own indexes
 * have been dropped by now.
 */
static void
note_lost_indexes(const TableRecord *table, List *columns)
{
	SqlRows rows = catalog_query(
		"SELECT format('index %s went with column %I: %s', indexrelid::regclass, min(attname),"
		"  pg_get_indexdef(indexrelid))"
		" FROM pg_index JOIN pg_attribute ON attrelid = indrelid AND attname = ANY ($2)"
		" WHERE (indrelid = $1 OR indrelid IN (SELECT relid FROM pg_partition_tree($1)))"
		" AND NOT EXISTS (SELECT FROM pg_inherits WHERE inhrelid = indexrelid)"
		" AND (attnum = ANY (indkey) OR EXISTS (SELECT FROM pg_depend"
		"  WHERE classid = 'pg_class'::regclass AND objid = indexrelid"
		"  AND refclassid = classid AND refobjid = attrelid AND refobjsubid = attnum))"
		" GROUP BY indexrelid ORDER BY indexrelid",
		param_oid(table->target), param_texts(columns));

	for (int64 i = 0; i < rows.count; i++)
	{
		SqlRow row = sql_row(&rows, i);

		event_record_for(table, "object", sql_next_text(&row), NULL);
	}
}

static void
refuse_new_types(const TableRecord *table, List *columns, const StringInfoData *obstacles)
{
	if (obstacles->len > 0)
		ereport(ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
				errmsg_plural("cannot change the type of column %s of target %s",
							  "cannot change the types of columns %s of target %s",
							  list_length(columns), target_column_list(columns, NULL),
							  target_qualified_name(table->target)),
				errdetail("In the way: %s.", obstacles->data));
}

/* Returns the objects that must be rebuilt.  Postgres rebuilds constraints by itself. */
static List *
detach_dependents(const TableRecord *table, List *columns)
{
	List *detached = NIL;
	StringInfoData obstacles;
	ListCell *cell;

	foreach(cell, list_dependents(table->target, columns, true))
	{
		if (remake_detach(lfirst(cell)))
			detached = lappend(detached, lfirst(cell));
	}

	initStringInfo(&obstacles);
	foreach(cell, list_dependents(table->target, columns, false))
	{
		if (((Dependent *) lfirst(cell))->address.classId != ConstraintRelationId)
			add_obstacle(&obstacles, lfirst(cell), NULL);
	}
	refuse_new_types(table, columns, &obstacles);
	return detached;
}

static void
remake_dependents(const TableRecord *table, List *columns, List *detached)
{
	StringInfoData obstacles;
	ListCell *cell;

	initStringInfo(&obstacles);
	foreach(cell, detached)
	{
		Dependent *dependent = lfirst(cell);
		ErrorData *error = remake_try(dependent);

		if (error != NULL)
			add_obstacle(&obstacles, dependent, error->message);
		else if (dependent->was_emptied)
			catalog_query("INSERT INTO mysql_cdc.emptied_views SELECT $1, $2, count(*)"
						  " FROM mysql_cdc.emptied_views WHERE table_id = $1",
						  param_int(table->id), param_oid(dependent->relation));
	}
	refuse_new_types(table, columns, &obstacles);
	foreach(cell, detached)
	{
		ErrorData *error = remake_try_finish(lfirst(cell));

		if (error != NULL)
			add_obstacle(&obstacles, lfirst(cell), error->message);
	}
	refuse_new_types(table, columns, &obstacles);
}

/* `change` may be NULL. */
static void
change_and_remake(const TableRecord *table, List *columns, List *detached,
				  void (*change)(void *arg), void *arg)
{
	DdlBan ban = ddl_ban_set(BAN_NESTED);

	PG_TRY();
	{
		if (change != NULL)
			change(arg);
		remake_dependents(table, columns, detached);
	}
	PG_FINALLY();
	{
		ddl_ban_set(ban);
	}
	PG_END_TRY();
}

static void
alter_table(void *arg)
{
	const TableChange *change = arg;

	rewrite_alter_table(change->target, change->actions);
}

/* The columns that the actions of one kind are about. */
static List *
columns_of_actions(const char *actions, AlterTableType kind)
{
	RawStmt *parsed =
		linitial(raw_parser(psprintf("ALTER TABLE t %s", actions), RAW_PARSE_DEFAULT));
	List *columns = NIL;
	ListCell *cell;

	foreach(cell, IsA(parsed->stmt, AlterTableStmt) ? ((AlterTableStmt *) parsed->stmt)->cmds : NIL)
	{
		if (lfirst_node(AlterTableCmd, cell)->subtype == kind)
			columns = lappend(columns, lfirst_node(AlterTableCmd, cell)->name);
	}
	return columns;
}

void
dependents_alter_table(const TableRecord *table, const char *actions)
{
	List *dropped = columns_of_actions(actions, AT_DropColumn);
	List *retyped = columns_of_actions(actions, AT_AlterColumnType);
	List *detached = NIL;

	if (dropped != NIL)
	{
		check_columns_can_go(table->target, dropped);
		note_lost_indexes(table, dropped);
	}
	if (retyped != NIL)
		detached = detach_dependents(table, retyped);
	if (detached == NIL)
		rewrite_alter_table(table->target, actions);
	else
		change_and_remake(table, retyped, detached, alter_table,
						  &(TableChange){table->target, actions});
}

static List *
detach_all(Oid target)
{
	List *detached = list_dependents(target, NIL, true);
	ListCell *cell;

	foreach(cell, detached)
	{
		if (!remake_detach(lfirst(cell)))
			detached = foreach_delete_current(detached, cell);
	}
	return detached;
}

/*
 * To detect a change of meaning, we print each object again afterwards and compare the two texts.
 * Column aliases go by position, so an object that has a list of them prints differently after the
 * change.
 */
void
dependents_remake_around(const TableRecord *table, void (*change)(void *arg), void *arg)
{
	List *before = detach_all(table->target);
	List *after;
	ListCell *old;
	ListCell *new;

	change_and_remake(table, NIL, before, change, arg);
	after = detach_all(table->target);
	foreach(old, before)
	{
		bool is_same = false;

		foreach(new, after)
			is_same |= strcmp(((Dependent *) lfirst(old))->definition,
							  ((Dependent *) lfirst(new))->definition) == 0;
		if (!is_same)
			ereport(
				ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
				errmsg("cannot reuse the number of a dropped column of target %s",
					   target_qualified_name(table->target)),
				errdetail("In the way: %s, which goes by the order of the columns.",
						  describe(lfirst(old))),
				errhint(
					"Write it without a list of column aliases, then call mysql_cdc.resume()."));
	}
	change_and_remake(table, NIL, after, NULL, NULL);
}

/* The query's error may quote any table's rows, so the event leaves it out. */
void
dependents_refresh_emptied(const TableRecord *table)
{
	SqlRows rows = catalog_query(
		"WITH due AS (DELETE FROM mysql_cdc.emptied_views WHERE table_id = $1 RETURNING *)"
		" SELECT c.oid, relowner FROM due JOIN pg_class c ON c.oid = view"
		" WHERE NOT relispopulated ORDER BY place",
		param_int(table->id));

	for (int64 i = 0; i < rows.count; i++)
	{
		SqlRow row = sql_row(&rows, i);
		Dependent view = {.is_view = true};
		bool refreshed;

		view.relation = sql_next_oid(&row);
		view.owner = sql_next_oid(&row);
		if (!relation_lock_if_exists(view.relation, AccessExclusiveLock))
			continue;
		refreshed = remake_try_refresh(&view);
		event_record_for(table, "object",
						 psprintf("the rows of %s did not fit its new types, and %s",
								  describe(&view),
								  refreshed ? "it has been refreshed" :
											  "it could not be refreshed; do that yourself"),
						 NULL);
	}
}
