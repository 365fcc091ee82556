/*
 * generated.c
 *		Makes an ordinary column a generated one.
 *
 * ALTER TABLE can only add a new generated column, at the end, and rewrites the table to fill it.
 * Our column already has its values.  So we make only the catalog changes of ALTER COLUMN ... SET
 * EXPRESSION, without the rewrite.  Postgres checks the expression as for any generated column.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "catalog/heap.h"
#include "catalog/indexing.h"
#include "commands/tablecmds.h"
#include "miscadmin.h"
#include "parser/parser.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "catalog/oids.h"
#include "migrate/migrate.h"

static Node *
parse_expression(const char *text)
{
	List *statements = raw_parser(text, RAW_PARSE_PLPGSQL_EXPR);
	SelectStmt *select = castNode(SelectStmt, linitial_node(RawStmt, statements)->stmt);

	if (list_length(select->targetList) != 1 || select->fromClause != NIL ||
		select->whereClause != NULL)
		ereport(ERROR, errcode(ERRCODE_SYNTAX_ERROR), errmsg("\"%s\" is not one expression", text));
	return linitial_node(ResTarget, select->targetList)->val;
}

/* Whether a foreign key's action would write to the column, or a generated column reads it. */
static bool
is_entangled(Oid relation, AttrNumber number)
{
	return catalog_query(
			   "SELECT FROM pg_constraint WHERE conrelid = $1 AND contype = 'f' AND $2 = ANY (conkey)"
			   "  AND (confupdtype IN ('c', 'n', 'd') OR confdeltype IN ('n', 'd'))"
			   " UNION ALL SELECT FROM pg_depend WHERE classid = 'pg_attrdef'::regclass"
			   "  AND refclassid = 'pg_class'::regclass AND refobjid = $1 AND refobjsubid = $2",
			   param_oid(relation), param_int(number))
			   .count > 0;
}

static AttrNumber
mark_generated(Oid relation, const char *column)
{
	Relation catalog = table_open(AttributeRelationId, RowExclusiveLock);
	HeapTuple tuple = SearchSysCacheCopyAttName(relation, column);
	Form_pg_attribute attribute = tuple ? (Form_pg_attribute) GETSTRUCT(tuple) : NULL;

	if (attribute == NULL || attribute->attnum <= 0)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
				errmsg("column \"%s\" of relation \"%s\" does not exist", column,
					   relation_name(relation)));
	if (attribute->atthasdef || attribute->attidentity || attribute->attinhcount > 0 ||
		is_entangled(relation, attribute->attnum))
		ereport(
			ERROR, errcode(ERRCODE_INVALID_TABLE_DEFINITION),
			errmsg("column \"%s\" of relation \"%s\" cannot be generated", column,
				   relation_name(relation)),
			errdetail("It is inherited, something else sets it, or a generated column uses it."));
	attribute->attgenerated = ATTRIBUTE_GENERATED_STORED;
	CatalogTupleUpdate(catalog, &tuple->t_self, tuple);
	table_close(catalog, RowExclusiveLock);
	CommandCounterIncrement();
	return attribute->attnum;
}

static void
check_owner(Oid relation)
{
	if (catalog_query("SELECT FROM pg_class WHERE oid = $1 AND pg_has_role($2, relowner, 'USAGE')",
					  param_oid(relation), param_oid(GetUserId()))
			.count == 0)
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("must be owner of the table"));
}

void
migrate_declare_generated(Oid relation_id, const char *column, const char *expression)
{
	RawColumnDefault generation = {.raw_default = parse_expression(expression),
								   .generated = ATTRIBUTE_GENERATED_STORED};
	Relation relation;

	check_owner(relation_id);
	relation = table_open(relation_id, AccessExclusiveLock);
	if (relation->rd_rel->relkind != RELKIND_RELATION || relation->rd_rel->relhassubclass ||
		OidIsValid(relation->rd_rel->reloftype) || relation_id < FirstNormalObjectId)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("\"%s\" is not an ordinary table", RelationGetRelationName(relation)));
	CheckTableNotInUse(relation, "mysql_cdc.declare_generated");
	generation.attnum = mark_generated(relation_id, column);
	AddRelationNewConstraints(relation, list_make1(&generation), NIL, false, true, false, NULL);
	table_close(relation, NoLock);
	CommandCounterIncrement();
}
