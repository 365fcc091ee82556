/*
 * text_script.c
 *		The part of a dry run's SQL that alters text columns, with the user's views on them.
 */
#include "postgres.h"

#include "migrate/text.h"

/*
 * Finds the objects that depend on the columns $2 of the relations $1, directly or through views.
 * Sorting by `depth` puts each object after the views that it reads.  Indexes, constraints,
 * defaults and statistics are left out, because ALTER TABLE rebuilds those itself.
 */
#define DEPENDENTS_SQL                                                                             \
	"WITH RECURSIVE used (classid, objid, relation, number, depth) AS ("                           \
	"  SELECT 0::oid, 0::oid, relation::oid, number, 0 FROM unnest($1, $2) c (relation, number)"   \
	"  UNION SELECT d.classid, d.objid, v.oid, NULL, depth + 1 FROM used"                          \
	"  JOIN pg_depend d ON refclassid = 'pg_class'::regclass AND refobjid = relation"              \
	"   AND CASE WHEN number IS NULL THEN deptype <> 'i' ELSE refobjsubid = number"                \
	"    AND deptype = 'n' AND d.classid <> 'pg_constraint'::regclass END"                         \
	"  LEFT JOIN pg_rewrite r ON d.classid = r.tableoid AND r.oid = d.objid AND ev_type = '1'"     \
	"  LEFT JOIN pg_class v ON v.oid = ev_class AND relkind = 'v'"                                 \
	"  WHERE v.oid IS DISTINCT FROM relation)"                                                     \
	", found AS (SELECT classid, objid, relation, max(depth) AS depth FROM used WHERE depth > 0"   \
	"  GROUP BY 1, 2, 3)"

/* The statements that create the view "v" as it is now. */
#define RESTORATION_SQL                                                                             \
	"ARRAY[format('CREATE VIEW %s%s AS%s', v.oid::regclass,"                                        \
	"   ' WITH (' || array_to_string(reloptions, ', ') || ')', rtrim(pg_get_viewdef(v.oid), ';'))," \
	"  format('ALTER VIEW %s OWNER TO %s', v.oid::regclass, relowner::regrole)]"                    \
	" || ARRAY(SELECT format('GRANT %s%s ON %s TO %s%s', privilege_type, columns, v.oid::regclass," \
	"   CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END,"                         \
	"   CASE WHEN is_grantable THEN ' WITH GRANT OPTION' END)"                                      \
	"  FROM (SELECT relacl, '' UNION ALL SELECT attacl, format(' (%I)', attname)"                   \
	"   FROM pg_attribute WHERE attrelid = v.oid) a (acl, columns), aclexplode(acl)"                \
	"  WHERE grantee <> relowner)"                                                                  \
	" || ARRAY(SELECT format('COMMENT ON %s IS %L', CASE objsubid WHEN 0 THEN 'VIEW ' ELSE"         \
	"   'COLUMN ' END || (pg_identify_object(classoid, objoid, objsubid)).identity, description)"   \
	"  FROM pg_description WHERE classoid = v.tableoid AND objoid = v.oid)"

static SqlRows
list_dependents(const Migration *plan)
{
	List *relations = NIL;
	List *numbers = NIL;
	ListCell *cell;

	foreach(cell, plan->tables)
	{
		const PlannedTable *table = lfirst(cell);

		numbers = list_concat(numbers, table->retyped_numbers);
		while (list_length(relations) < list_length(numbers))
			relations = lappend_int(relations, (int) table->record->target);
	}
	return catalog_query(
		DEPENDENTS_SQL " SELECT pg_describe_object(classid, objid, 0),"
					   "  'DROP VIEW ' || v.oid::regclass::text, " RESTORATION_SQL
					   " FROM found LEFT JOIN pg_class v ON v.oid = relation ORDER BY depth, objid",
		param_ints(relations), param_ints(numbers));
}

List *
text_script(const Migration *plan)
{
	SqlRows rows = list_dependents(plan);
	List *steps = list_copy(plan->retypings);
	List *obstacles = NIL;

	for (int64 i = 0; i < rows.count; i++)
	{
		SqlRow row = sql_row(&rows, i);
		char *description = sql_next_text(&row);
		const char *drop = sql_next_text(&row);
		ListCell *cell;

		if (drop == NULL)
		{
			obstacles = lappend(obstacles, description);
			continue;
		}
		steps = lcons(plan_make_step(InvalidOid, drop), steps);
		foreach(cell, sql_next_texts(&row))
			steps = lappend(steps, plan_make_step(InvalidOid, lfirst(cell)));
	}
	if (obstacles != NIL)
		ereport(ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
				errmsg("plain SQL cannot make the text columns compare as in MySQL"),
				errdetail("In the way: %s.", join_texts(obstacles, "; ")),
				errhint("Call mysql_cdc.prepare_cutover() first, or mysql_cdc.alter_table() with "
						"compare_as => 'mysql'.  Both carry such objects along."));
	return steps;
}
