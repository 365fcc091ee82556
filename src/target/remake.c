/*
 * remake.c
 *		Building a view, rule, policy, trigger or function again from its text, in place.
 *
 * Parsing a definition can run its author's code, such as the check of a domain in a constant.  So
 * each object is rebuilt as its own owner.  For a policy, rule or trigger, that is the table's
 * owner.
 *
 * Postgres can replace each of these objects in place, with two exceptions.  It has no command that
 * changes the type of a view's column, and none that replaces only the condition of a trigger.  For
 * those two cases we write the catalogs ourselves.
 *
 * While some objects have been rebuilt and others have not, they disagree about the types of
 * columns.  The executor notices that for a table's column, but not for a view's column, nor for
 * NEW in a rule.  So until the end, when no more user code runs, a view whose types change is made
 * unreadable, and rules are disabled.  ddl_ban.c keeps user code from undoing that.
 *
 * A materialized view keeps its rows, which are cast to the new types.  A refresh might take hours,
 * and would read a target that is halfway through its change.  Only if the cast fails is the view
 * emptied, to be refreshed later.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/heap.h"
#include "catalog/indexing.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_rewrite.h"
#include "catalog/pg_trigger.h"
#include "catalog/pg_type.h"
#include "commands/tablecmds.h"
#include "commands/view.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/analyze.h"
#include "parser/parse_clause.h"
#include "parser/parse_collate.h"
#include "parser/parse_relation.h"
#include "parser/parser.h"
#include "rewrite/rewriteDefine.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"

#include "catalog/settings.h"
#include "catalog/sql.h"
#include "relation/relation.h"
#include "target/ddl_ban.h"
#include "target/remake.h"
#include "target/rewrite.h"
#include "write/internals.h"

/* A column of a view whose query now gives it another type or collation. */
typedef struct NewType
{
	AttrNumber number;
	const char *name;
	Oid old_type;
	Oid type;
	int32 typmod;
	Oid collation;
} NewType;

typedef struct Conversion
{
	Oid view;
	List *new_types;
	bool keeps_rows;
} Conversion;

static bool
is_rule(const Dependent *dependent)
{
	return dependent->address.classId == RewriteRelationId && !dependent->is_view;
}

/* Returns the rule's previous ev_enabled. */
static int
set_rule_firing(const Dependent *rule, int firing)
{
	SqlRows rows =
		catalog_query_latest("UPDATE pg_rewrite r SET ev_enabled = $2::\"char\" FROM pg_rewrite was"
							 " WHERE r.oid = $1 AND was.oid = $1 RETURNING was.ev_enabled::int",
							 param_oid(rule->address.objectId), param_int(firing));

	CacheInvalidateRelcacheByRelid(rule->relation);
	return linitial_int(sql_ints(rows));
}

bool
remake_detach(Dependent *dependent)
{
	const ObjectAddress *address = &dependent->address;
	SqlRows rows = catalog_query_latest(
		"SELECT definition, coalesce((SELECT relowner FROM pg_class WHERE oid = $3), owner) FROM ("
		"SELECT tableoid, oid, CASE ev_type WHEN '1' THEN pg_get_viewdef(ev_class)"
		"  ELSE 'CREATE OR REPLACE' || substr(pg_get_ruledef(oid), 7) END, 0::oid FROM pg_rewrite"
		" UNION ALL SELECT tableoid, oid, pg_get_triggerdef(oid), 0 FROM pg_trigger"
		" UNION ALL SELECT tableoid, oid, format('ALTER POLICY %I ON %s %s %s', polname,"
		"  polrelid::regclass, 'USING (' || pg_get_expr(polqual, polrelid) || ')',"
		"  'WITH CHECK (' || pg_get_expr(polwithcheck, polrelid) || ')'), 0 FROM pg_policy"
		" UNION ALL SELECT tableoid, oid, pg_get_functiondef(oid), proowner FROM pg_proc"
		") o (class, oid, definition, owner) WHERE oid = $2 AND class = $1",
		param_oid(address->classId), param_oid(address->objectId), param_oid(dependent->relation));
	SqlRow row = sql_row(&rows, 0);

	if (rows.count == 0 || !INTERNALS_ARE_CHECKED)
		return false;
	dependent->definition = sql_next_text(&row);
	dependent->owner = sql_next_oid(&row);
	if (is_rule(dependent))
		dependent->firing = set_rule_firing(dependent, RULE_DISABLED);
	catalog_query_latest(
		"DELETE FROM pg_depend WHERE classid = $1 AND objid = $2 AND deptype = 'n'",
		param_oid(address->classId), param_oid(address->objectId));
	CommandCounterIncrement();
	return true;
}

static List *
list_new_types(Relation view, const Query *query)
{
	List *new_types = NIL;

	for (int i = 0; i < RelationGetNumberOfAttributes(view); i++)
	{
		Form_pg_attribute old = TupleDescAttr(RelationGetDescr(view), i);
		Node *value = (Node *) list_nth_node(TargetEntry, query->targetList, i)->expr;
		NewType *new;

		if (exprType(value) == old->atttypid && exprTypmod(value) == old->atttypmod &&
			exprCollation(value) == old->attcollation)
			continue;
		new = palloc(sizeof(NewType));
		*new = (NewType){old->attnum,		pstrdup(NameStr(old->attname)),
						 old->atttypid,		exprType(value),
						 exprTypmod(value), exprCollation(value)};
		CheckAttributeType(new->name, new->type, new->collation,
						   list_make1_oid(view->rd_rel->reltype), 0);
		new_types = lappend(new_types, new);
	}
	return new_types;
}

static void
depend_on(const ObjectAddress *object, Oid class, Oid oid, int part)
{
	if (OidIsValid(oid))
		recordDependencyOn(object, &(ObjectAddress){class, oid, part}, DEPENDENCY_NORMAL);
}

/* A view has no rows, so its columns are no more than their entries in the catalogs. */
static void
retype_view_column(Oid view, const NewType *new)
{
	ObjectAddress column = {RelationRelationId, view, new->number};

	catalog_query_latest(
		"WITH forgotten AS (DELETE FROM pg_depend"
		"  WHERE classid = 'pg_class'::regclass AND objid = $1 AND objsubid = $2)"
		" UPDATE pg_attribute SET atttypid = $3, atttypmod = $4, attcollation = coalesce($5, 0),"
		"  attlen = typlen, attbyval = typbyval, attalign = typalign, attstorage = typstorage"
		" FROM pg_type WHERE oid = $3 AND attrelid = $1 AND attnum = $2",
		param_oid(view), param_int(new->number), param_oid(new->type), param_int(new->typmod),
		param_oid(new->collation));
	depend_on(&column, TypeRelationId, new->type, 0);
	depend_on(&column, CollationRelationId, new->collation, 0);
	CommandCounterIncrement();
}

static void
set_relation_kind(Oid relation, char kind)
{
	catalog_query_latest("UPDATE pg_class SET relkind = $2::\"char\" WHERE oid = $1",
						 param_oid(relation), param_int(kind));
	CommandCounterIncrement();
}

/*
 * A materialized view is stored just as a table is.  We change its relkind to that of a table for
 * one statement, so that ALTER TABLE converts its rows, indexes and statistics.
 */
static void
convert_materialized_view(void *arg)
{
	const Conversion *conversion = arg;
	StringInfoData actions;
	ListCell *cell;

	initStringInfo(&actions);
	foreach(cell, conversion->new_types)
	{
		const NewType *new = lfirst(cell);
		const char *name = quote_identifier(new->name);

		appendStringInfo(&actions, "%sALTER COLUMN %s TYPE %s", actions.len > 0 ? ", " : "", name,
						 format_type_with_typemod(new->type, new->typmod));
		if (OidIsValid(new->collation))
			appendStringInfo(&actions, " COLLATE %s", generate_collation_name(new->collation));

		/*
		 * Cast to the type without its length.  A cast with the length would silently cut a longer
		 * value, while the assignment fails.
		 */
		appendStringInfo(&actions, " USING %s::%s", conversion->keeps_rows ? name : "NULL",
						 format_type_with_typemod(new->type, -1));
	}
	if (!conversion->keeps_rows)
		sql_run("REFRESH MATERIALIZED VIEW %s WITH NO DATA",
				target_qualified_name(conversion->view));
	set_relation_kind(conversion->view, RELKIND_RELATION);
	rewrite_alter_table(conversion->view, actions.data);
	set_relation_kind(conversion->view, RELKIND_MATVIEW);
}

static ErrorData *
attempt(void (*work)(void *arg), void *arg)
{
	ErrorData *error = sql_attempt(work, arg);

	if (error != NULL &&
		(error->sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE || error_is_transient(error)))
		ReThrowError(error);
	return error;
}

/* Returns whether the view has kept its rows. */
static bool
retype_materialized_view(Oid view, List *new_types)
{
	Conversion conversion = {view, new_types, true};
	ListCell *cell;

	/*
	 * The rows cannot be kept if a bytea column changes type, since the cast would spell its bytes
	 * out in hexadecimal.
	 */
	foreach(cell, new_types)
		conversion.keeps_rows &= ((NewType *) lfirst(cell))->old_type != BYTEAOID;
	if (conversion.keeps_rows && attempt(convert_materialized_view, &conversion) == NULL)
		return true;
	conversion.keeps_rows = false;
	convert_materialized_view(&conversion);
	return false;
}

static RawStmt *
parse_statement(const char *text)
{
	return linitial_node(RawStmt, raw_parser(text, RAW_PARSE_DEFAULT));
}

/*
 * Gives a view a query that has the right columns and always fails, since a view must have some
 * query.
 */
static void
make_unreadable(Oid oid)
{
	const char *text = "SELECT WHERE 'this view is being made again'::text::boolean";
	Query *query = parse_analyze_fixedparams(parse_statement(text), text, NULL, 0, NULL);
	Relation view = table_open(oid, NoLock);

	for (int i = 0; i < RelationGetNumberOfAttributes(view); i++)
	{
		Form_pg_attribute column = TupleDescAttr(RelationGetDescr(view), i);
		Const *null = makeNullConst(column->atttypid, column->atttypmod, column->attcollation);

		query->targetList =
			lappend(query->targetList, makeTargetEntry((Expr *) null, column->attnum,
													   pstrdup(NameStr(column->attname)), false));
	}
	table_close(view, NoLock);
	StoreViewQuery(oid, query, true);
}

static Query *
analyze_view(const Dependent *view)
{
	DdlBan ban = ddl_ban_set(BAN_ALL);
	Query *query = parse_analyze_fixedparams(parse_statement(view->definition), view->definition,
											 NULL, 0, NULL);

	ddl_ban_set(ban);
	return query;
}

static void
remake_view(Dependent *dependent)
{
	Query *query = analyze_view(dependent);
	Relation view = table_open(dependent->relation, NoLock);
	List *new_types = list_new_types(view, query);
	bool is_materialized = view->rd_rel->relkind == RELKIND_MATVIEW;
	bool has_rows = RelationIsPopulated(view);
	ListCell *cell;

	/* This raises if a table stores rows of the view's type. */
	if (new_types != NIL)
		find_composite_type_dependencies(view->rd_rel->reltype, view, NULL);
	table_close(view, NoLock);

	if (is_materialized && new_types != NIL)
		dependent->was_emptied =
			!retype_materialized_view(dependent->relation, new_types) && has_rows;
	foreach(cell, is_materialized ? NIL : new_types)
		retype_view_column(dependent->relation, lfirst(cell));
	if (!is_materialized && new_types != NIL)
		make_unreadable(dependent->relation);
	dependent->query = query;
}

/* Updates pg_trigger directly, since SQL has no way to make a pg_node_tree from text. */
static void
set_trigger_condition(Oid trigger, const Node *condition)
{
	Relation catalog = table_open(TriggerRelationId, RowExclusiveLock);
	HeapTuple tuple = get_catalog_object_by_oid(catalog, Anum_pg_trigger_oid, trigger);

	if (tuple == NULL)
		elog(ERROR, "could not find tuple for trigger %u", trigger);
	tuple = heap_modify_tuple_by_cols(
		tuple, RelationGetDescr(catalog), 1, (int[]){Anum_pg_trigger_tgqual},
		(Datum[]){CStringGetTextDatum(nodeToString(condition))}, (bool[]){false});
	CatalogTupleUpdate(catalog, &tuple->t_self, tuple);
	table_close(catalog, RowExclusiveLock);
}

/* The same steps as in CreateTriggerFiringOn(), which expects OLD and NEW in this order. */
static void
remake_trigger_condition(const Dependent *trigger, Relation table, Node *text)
{
	static const char *const rows[] = {"old", "new"};
	ParseState *state = make_parsestate(NULL);
	Node *condition;

	for (size_t i = 0; i < lengthof(rows); i++)
		addNSItemToQuery(state,
						 addRangeTableEntryForRelation(state, table, AccessShareLock,
													   makeAlias(rows[i], NIL), false, false),
						 false, true, true);
	condition = transformWhereClause(state, text, EXPR_KIND_TRIGGER_WHEN, "WHEN");
	assign_expr_collations(state, condition);
	recordDependencyOnExpr(&trigger->address, condition, state->p_rtable, DEPENDENCY_NORMAL);

	set_trigger_condition(trigger->address.objectId, condition);
	CacheInvalidateRelcache(table);
}

/*
 * We cannot use CREATE OR REPLACE TRIGGER.  It refuses constraint triggers and those of partitions,
 * resets when the trigger fires, and demands rights to the function that the table's owner never
 * needed.
 */
static void
remake_trigger(const Dependent *trigger)
{
	CreateTrigStmt *statement =
		castNode(CreateTrigStmt, parse_statement(trigger->definition)->stmt);
	Relation table = table_open(trigger->relation, NoLock);
	SqlRows rows = catalog_query_latest("SELECT tgfoid FROM pg_trigger WHERE oid = $1",
										param_oid(trigger->address.objectId));
	SqlRow row = sql_row(&rows, 0);
	ListCell *cell;

	depend_on(&trigger->address, ProcedureRelationId, sql_next_oid(&row), 0);
	foreach(cell, statement->columns)
		depend_on(&trigger->address, RelationRelationId, trigger->relation,
				  get_attnum(trigger->relation, strVal(lfirst(cell))));
	if (statement->whenClause != NULL)
		remake_trigger_condition(trigger, table, statement->whenClause);
	table_close(table, NoLock);
}

static void
remake(void *arg)
{
	Dependent *dependent = arg;
	RoleScope scope;

	role_scope_enter(&scope, dependent->owner);

	/* A function may write through a view that is unreadable now, so finish() checks its body. */
	setting_for_level("check_function_bodies", "off");
	if (dependent->is_view)
		remake_view(dependent);
	else if (dependent->address.classId == TriggerRelationId)
		remake_trigger(dependent);
	else
		sql_run("%s", dependent->definition);
	role_scope_leave(&scope);
	CommandCounterIncrement();
}

ErrorData *
remake_try(Dependent *dependent)
{
	DdlBan ban =
		ddl_ban_set(dependent->address.classId == TriggerRelationId ? BAN_ALL : BAN_NESTED);
	ErrorData *error = attempt(remake, dependent);

	ddl_ban_set(ban);
	return error;
}

static void
finish(void *arg)
{
	const Dependent *dependent = arg;
	RoleScope scope;

	role_scope_enter(&scope, dependent->owner);
	if (dependent->is_view)
		StoreViewQuery(dependent->relation, dependent->query, true);
	else if (is_rule(dependent))
		set_rule_firing(dependent, dependent->firing);
	else if (dependent->address.classId == ProcedureRelationId)
		OidFunctionCall1(F_FMGR_SQL_VALIDATOR, ObjectIdGetDatum(dependent->address.objectId));
	role_scope_leave(&scope);
	CommandCounterIncrement();
}

ErrorData *
remake_try_finish(Dependent *dependent)
{
	return attempt(finish, dependent);
}

static void
refresh(void *arg)
{
	const Dependent *view = arg;
	RoleScope scope;

	role_scope_enter(&scope, view->owner);
	sql_run("REFRESH MATERIALIZED VIEW %s", target_qualified_name(view->relation));
	role_scope_leave(&scope);
}

bool
remake_try_refresh(Dependent *view)
{
	return attempt(refresh, view) == NULL;
}
