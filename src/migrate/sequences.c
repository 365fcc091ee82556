/*
 * sequences.c
 *		Plans to advance every sequence that gives values to a target's column.
 *
 * Replication writes MySQL's values, and so never calls nextval().  A sequence that the user has
 * put on a target is therefore still at its start, and would give out values that are taken.
 *
 * A column may own its sequence.  It may also just name the sequence in its default, in the default
 * of its domain, or in a function that the default calls.  Several columns may share a sequence.
 * Each sequence is moved past the values of all its columns and past MySQL's AUTO_INCREMENT
 * counters.  It moves by a multiple of its increment, and never backwards.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"

#include "migrate/plan.h"
#include "relation/relation.h"

/* One column's use of a sequence. */
typedef struct Draw
{
	Oid sequence;
	Oid sequence_owner;
	PlannedTable *table;
	const char *column;
	const char *bounds; /* numbers, with commas, that the sequence must have reached */
} Draw;

/*
 * Lists the sequences that each column of a relation uses.  Postgres records no dependency for
 * nextval('name'::text), nor for the body of a function, so we search their text for such calls.  A
 * name found in that way is looked for in the table's own schema first.
 */
static SqlRows
find_sequences(Oid relation)
{
	return catalog_query(
		"SELECT s.oid, s.relowner, a.attnum::int, a.attname::text, t.typcategory = 'N'"
		" FROM pg_class r JOIN pg_attribute a ON attrelid = r.oid"
		" JOIN pg_type t ON t.oid = atttypid"
		" LEFT JOIN pg_attrdef d ON adrelid = attrelid AND adnum = attnum, LATERAL ("
		"  WITH used AS (SELECT refclassid, refobjid FROM pg_depend"
		"   WHERE classid = coalesce(d.tableoid, t.tableoid) AND objid = coalesce(d.oid, t.oid))"
		"  SELECT refobjid FROM used WHERE refclassid = r.tableoid"
		"  UNION SELECT objid FROM pg_depend WHERE classid = r.tableoid AND refclassid = r.tableoid"
		"   AND refobjid = r.oid AND refobjsubid = attnum"
		"  UNION SELECT (SELECT c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace"
		"    WHERE relkind = 'S' AND lower(replace(m[1], '\"', ''))"
		"     IN (lower(relname), lower(nspname || '.' || relname))"
		"    ORDER BY n.oid <> r.relnamespace, nspname <> 'public' LIMIT 1)"
		"   FROM (SELECT coalesce(pg_get_expr(adbin, adrelid), typdefault), $2"
		"    UNION ALL SELECT coalesce(pg_get_function_sqlbody(p.oid), prosrc), $3 FROM used"
		"     JOIN pg_proc p ON p.tableoid = refclassid AND p.oid = refobjid) code (text, call),"
		"   regexp_matches(text, call, 'gi') m"
		" ) drawn (id) JOIN pg_class s ON s.oid = id AND s.relkind = 'S'"
		" WHERE r.oid = $1 AND attnum > 0 AND NOT attisdropped",
		param_oid(relation), param_text("nextval\\(\\('([^']+)'::text"),
		param_text("nextval[\\s(]+'([^']+)'"));
}

static char *
bounds_of_column(const PlannedTable *table, const char *column)
{
	RoleScope scope;
	SqlRows rows;
	SqlRow row;

	role_scope_enter(&scope, table->owner);
	rows = sql_run("SELECT format('%%L, %%L', floor(max(%1$s)::numeric) + 1,"
				   " ceil(min(%1$s)::numeric) - 1) FROM %2$s",
				   quote_identifier(column), table->name);
	role_scope_leave(&scope);
	row = sql_row(&rows, 0);
	return sql_next_text(&row);
}

static List *
add_draws(Migration *plan, PlannedTable *table, List *draws)
{
	SqlRows rows = find_sequences(table->record->target);

	for (int64 i = 0; i < rows.count; i++)
	{
		SqlRow row = sql_row(&rows, i);
		Draw *draw = palloc(sizeof(Draw));
		int number;

		draw->sequence = sql_next_oid(&row);
		draw->sequence_owner = sql_next_oid(&row);
		draw->table = table;
		number = sql_next_int(&row);
		draw->column = sql_next_text(&row);
		if (!sql_next_bool(&row))
		{
			finding_add(plan, table, SEVERITY_CHANGES, "auto_increment",
						&(ShownPart){.name = draw->column},
						psprintf("It draws on sequence %s, but is no number.  Advance that with "
								 "setval() once writes have stopped.",
								 target_qualified_name(draw->sequence)));
			continue;
		}
		draw->bounds = bounds_of_column(table, draw->column);
		for (int j = 0; j < table->definition->column_count; j++)
		{
			if (table->columns[j].attribute.attnum != number)
				continue;
			table->columns[j].has_sequence = true;
			if (table->definition->columns[j].auto_increment && table->shown->auto_increment > 0)
				draw->bounds =
					psprintf("%s, " UINT64_FORMAT, draw->bounds, table->shown->auto_increment);
		}
		draws = lappend(draws, draw);
	}
	return draws;
}

/*
 * Plans to restart one sequence.  In the query, `present` is the value that the sequence would give
 * now, and `next` is the first value from there, in whole increments, that has reached every bound.
 * If the two are equal, only a subscriber's sequence has to be moved, since a subscription does not
 * carry sequences.
 */
static void
advance(Migration *plan, const Draw *draw, List *bounds)
{
	const char *sequence = target_qualified_name(draw->sequence);
	Oid role = has_privs_of_role(draw->table->owner, draw->sequence_owner) ? draw->table->owner :
																			 GetUserId();
	const char *problem = NULL;
	const char *next;
	const char *restart;
	bool moves;
	bool in_range;
	RoleScope scope;
	SqlRows rows;
	SqlRow row;

	role_scope_enter(&scope, draw->sequence_owner);
	rows = sql_run(
		"SELECT next::text, next <> present, next BETWEEN seqmin AND seqmax FROM %s q, pg_sequence, LATERAL"
		" (SELECT seqincrement::numeric, last_value + seqincrement::numeric * is_called::int)"
		" s (step, present), LATERAL"
		" (SELECT present + step * greatest(max(div(bound - present + step - sign(step), step)), 0)"
		"  FROM unnest(ARRAY[%s]::numeric[]) bound) n (next)"
		" WHERE seqrelid = %u",
		sequence, join_texts(bounds, ", "), draw->sequence);
	role_scope_leave(&scope);
	row = sql_row(&rows, 0);
	next = sql_next_text(&row);
	restart = psprintf("ALTER SEQUENCE %s RESTART WITH %s", sequence, next);
	moves = sql_next_bool(&row);
	in_range = sql_next_bool(&row);
	if (!moves)
	{
		plan_add_local_step(plan, role, NULL, restart);
		return;
	}
	if (!in_range)
		problem = "that is beyond its range.  Widen it with ALTER SEQUENCE";
	else if (!has_privs_of_role(role, draw->sequence_owner))
		problem = "another role owns it.  Give it to the table's owner";
	if (problem == NULL)
		plan_add_step(plan, role, restart);
	else
		finding_add(plan, draw->table, SEVERITY_BLOCKS, "auto_increment",
					&(ShownPart){.name = draw->column},
					psprintf("Sequence %s has to go on from %s, but %s.", sequence, next, problem));
}

static int
compare_draws(const ListCell *a, const ListCell *b)
{
	Oid left = ((Draw *) lfirst(a))->sequence;
	Oid right = ((Draw *) lfirst(b))->sequence;

	return (left > right) - (left < right);
}

void
plan_sequences(Migration *plan)
{
	List *draws = NIL;
	List *bounds = NIL;
	ListCell *cell;

	foreach(cell, plan->tables)
		draws = add_draws(plan, lfirst(cell), draws);
	list_sort(draws, compare_draws);
	foreach(cell, draws)
	{
		const Draw *draw = lfirst(cell);

		bounds = lappend(bounds, pstrdup(draw->bounds));
		if (lnext(draws, cell) != NULL && compare_draws(cell, lnext(draws, cell)) == 0)
			continue;
		advance(plan, draw, bounds);
		bounds = NIL;
	}
}
