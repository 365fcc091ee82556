/*
 * cascades.c
 *		Keeps InnoDB's order of cascades, where it decides whether a delete is accepted.
 *
 * InnoDB takes the foreign keys that refer to a deleted row in the order of their names, and
 * follows each cascade to its end before it looks at the next key.  Postgres handles all the keys
 * of one level first.  For example, let a delete from A cascade through B to C, and let C also
 * refer to A by a RESTRICT key.  InnoDB accepts the delete if it takes B's key first, because C's
 * rows are gone when it checks the RESTRICT key.  Postgres checks that key too early, and refuses.
 *
 * We call such a restricting key a "guard".  The table at which the path to the guard's check parts
 * from the path that removes its rows, here A, is a "fork".
 *
 * A deferred guard would accept the delete too, but it would also let every real violation wait for
 * the commit.  Instead, each fork gets a trigger that fires before the triggers of the foreign
 * keys, and does their work in InnoDB's order.  The trigger has the keys' names as its arguments,
 * and reads the rest from the catalog, so it follows later changes of their columns.  It runs as
 * the caller, and leaves to Postgres any table that the caller may not read and delete from.
 *
 * InnoDB's order cannot be kept for a statement that deletes several rows.  InnoDB takes them one
 * by one, as its plan finds them, and a cascade may pass through a row whose own turn is still to
 * come.  In Postgres all those rows are gone before any trigger fires.  So the trigger for the
 * first row runs the cascades of all the rows, and defers the guards just for that time.  This
 * accepts every delete that InnoDB accepts in some order of the rows.
 *
 * MySQL 5.7 takes the keys in an order that their definitions do not reveal, and so does MySQL 9.6
 * where it logs its cascades.  For those servers the trigger runs the cascades first, which accepts
 * the most deletes.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"

#include "migrate/plan.h"

/* Triggers fire in the order of their names, and those of foreign keys begin with "RI_". */
#define TRIGGER_NAME "\"Cascade_in_order\""

/* The transition table.  It would hide a table of the same name from the trigger. */
#define DELETED_ROWS "\"Deleted rows\""

/* A setting that is on while the guards are deferred.  Deeper forks then have nothing to do. */
#define DEFERRING "'cascade_in_order.deferring'"

/*
 * The body of a fork's trigger function.  SET CONSTRAINTS acts on every constraint of a name in a
 * schema.  So a guard is not deferred if it has since come to share its name with a constraint that
 * is not deferrable, or is initially deferred.
 */
#define TRIGGER_BODY                                                                                           \
	"DECLARE k record; leader record; held boolean; several boolean; guards text;\n"                           \
	"BEGIN\n"                                                                                                  \
	"  IF current_setting(" DEFERRING ", true) = 'on' THEN RETURN NULL; END IF;\n"                             \
	"  SELECT * INTO leader FROM " DELETED_ROWS " LIMIT 1;\n"                                                  \
	"  IF NOT leader *= OLD THEN RETURN NULL; END IF;\n"                                                       \
	"  several := EXISTS (SELECT FROM " DELETED_ROWS " OFFSET 1);\n"                                           \
	"  IF several THEN\n"                                                                                      \
	"    WITH RECURSIVE reached (relid) AS (SELECT TG_RELID UNION SELECT tgconstrrelid FROM reached\n"         \
	"      JOIN pg_trigger ON tgrelid = relid AND tgfoid = '\"RI_FKey_cascade_del\"'::regproc)\n"              \
	"    SELECT string_agg(format('%s.%I', connamespace::regnamespace, conname), ', ') INTO guards\n"          \
	"    FROM reached JOIN pg_trigger ON tgrelid = relid JOIN pg_constraint f ON f.oid = tgconstraint\n"       \
	"    WHERE tgfoid = '\"RI_FKey_noaction_del\"'::regproc AND has_schema_privilege(connamespace, 'USAGE')\n" \
	"      AND NOT EXISTS (SELECT FROM pg_constraint WHERE conname = f.conname\n"                              \
	"        AND connamespace = f.connamespace AND (condeferred OR NOT condeferrable));\n"                     \
	"    IF guards IS NULL THEN RETURN NULL; END IF;\n"                                                        \
	"    EXECUTE format('SET CONSTRAINTS %s DEFERRED', guards);\n"                                             \
	"    PERFORM set_config(" DEFERRING ", 'on', true);\n"                                                     \
	"  END IF;\n"                                                                                              \
	"  FOR k IN SELECT conname, conrelid::regclass AS child, confdeltype, (\n"                                 \
	"      SELECT string_agg(format('p.%I OPERATOR(%s.%s) t.%I',\n"                                            \
	"        p.attname, oprnamespace::regnamespace, oprname, c.attname), ' AND ')\n"                           \
	"      FROM unnest(confkey, conkey, conpfeqop) u (referred, referring, equals)\n"                          \
	"      JOIN pg_attribute p ON p.attrelid = confrelid AND p.attnum = referred\n"                            \
	"      JOIN pg_attribute c ON c.attrelid = conrelid AND c.attnum = referring\n"                            \
	"      JOIN pg_operator o ON o.oid = equals) AS refers\n"                                                  \
	"    FROM pg_trigger JOIN pg_constraint f ON f.oid = tgconstraint\n"                                       \
	"    WHERE tgrelid = TG_RELID AND tgenabled = 'O' AND conname = ANY (TG_ARGV)\n"                           \
	"      AND (tgfoid = '\"RI_FKey_cascade_del\"'::regproc\n"                                                 \
	"        OR tgfoid = '\"RI_FKey_noaction_del\"'::regproc AND NOT condeferred AND NOT several)\n"           \
	"      AND has_schema_privilege(connamespace, 'USAGE')\n"                                                  \
	"      AND has_table_privilege(conrelid, 'SELECT') AND has_table_privilege(conrelid, 'DELETE')\n"          \
	"    ORDER BY array_position(TG_ARGV, conname::text)\n"                                                    \
	"  LOOP\n"                                                                                                 \
	"    IF k.confdeltype = 'c' THEN\n"                                                                        \
	"      EXECUTE format('DELETE FROM ONLY %s t USING " DELETED_ROWS                                          \
	" p WHERE %s', k.child, k.refers);\n"                                                                      \
	"      CONTINUE;\n"                                                                                        \
	"    END IF;\n"                                                                                            \
	"    EXECUTE format('SELECT true FROM ONLY %s t, " DELETED_ROWS " p WHERE %s LIMIT 1',\n"                  \
	"      k.child, k.refers) INTO held;\n"                                                                    \
	"    IF held THEN\n"                                                                                       \
	"      RAISE foreign_key_violation USING CONSTRAINT = k.conname, MESSAGE = format(\n"                      \
	"        'delete on table \"%s\" violates foreign key constraint \"%s\" on table \"%s\"',\n"               \
	"        TG_TABLE_NAME, k.conname, k.child);\n"                                                            \
	"    END IF;\n"                                                                                            \
	"  END LOOP;\n"                                                                                            \
	"  IF several THEN\n"                                                                                      \
	"    PERFORM set_config(" DEFERRING ", 'off', true);\n"                                                    \
	"    EXECUTE format('SET CONSTRAINTS %s IMMEDIATE', guards);\n"                                            \
	"  END IF;\n"                                                                                              \
	"  RETURN NULL;\n"                                                                                         \
	"END"

/* Adds to `cascades` the foreign keys through which a delete can cascade into `table`. */
static List *
add_cascades_into(List *cascades, const PlannedTable *table)
{
	ListCell *cell;

	check_stack_depth();
	foreach(cell, table->rules)
	{
		Rule *rule = lfirst(cell);

		if (rule->kind == RULE_FOREIGN_KEY && rule->foreign_key->on_delete == ACTION_CASCADE &&
			!list_member_ptr(cascades, rule))
			cascades = add_cascades_into(lappend(cascades, rule), rule->parent);
	}
	return cascades;
}

/*
 * Finds the forks for a guard.  A fork is a table with one key that cascades toward the guard's
 * rows, and another that leads to the guard's check.  The first of those keys is moved to the front
 * of the fork's referrers.
 */
static List *
find_forks(Rule *guard)
{
	List *forks = NIL;
	List *removals = add_cascades_into(NIL, guard->table);
	List *checks = removals ? add_cascades_into(list_make1(guard), guard->parent) : NIL;
	ListCell *removal;
	ListCell *check;

	foreach(removal, removals)
	{
		PlannedTable *parent = ((Rule *) lfirst(removal))->parent;

		foreach(check, checks)
		{
			if (lfirst(check) == lfirst(removal) || ((Rule *) lfirst(check))->parent != parent)
				continue;
			forks = list_append_unique_ptr(forks, parent);
			parent->referrers =
				lcons(lfirst(removal), list_delete_ptr(parent->referrers, lfirst(removal)));
		}
	}
	return forks;
}

/*
 * Returns the position, among the parent's indexes, of the index that a foreign key refers to.  The
 * clustered index gives -1, because InnoDB handles its foreign keys first.
 */
static int
index_place(const Rule *rule)
{
	const SchemaTable *parent = rule->parent->definition;
	const SchemaForeignKey *key = rule->foreign_key;
	int place = parent->index_count;

	for (int i = parent->index_count - 1; i >= 0; i--)
	{
		const SchemaIndex *index = &parent->indexes[i];
		bool serves = index->part_count >= key->column_count;

		for (int j = 0; serves && j < key->column_count; j++)
			serves = index->parts[j].column == schema_find_column(parent, key->parent_columns[j]);
		if (serves && index == schema_row_key(parent))
			return -1;
		if (serves)
			place = i;
	}
	return place;
}

static int
compare_as_innodb(const ListCell *a, const ListCell *b)
{
	const Rule *left = lfirst(a);
	const Rule *right = lfirst(b);
	int order = index_place(left) - index_place(right);

	if (order == 0)
		order = strcmp(left->table->record->database, right->table->record->database);
	return order != 0 ? order : strcmp(left->foreign_key->name, right->foreign_key->name);
}

static void
plan_trigger(Migration *plan, PlannedTable *table)
{
	const char *function =
		quote_qualified_identifier(table->schema, plan_schema_name(plan, table, NULL, "on_delete"));
	const ServerInfo *server = plan->upstream->server;
	bool order_is_known =
		flavor_has(server->flavor, TRAIT_CASCADES_IN_NAME_ORDER) && !server->logs_cascades;
	List *names = NIL;
	ListCell *cell;

	if (order_is_known)
		list_sort(table->referrers, compare_as_innodb);
	finding_add(
		plan, table, SEVERITY_NOTE, "cascade order", &(ShownPart){.name = table->record->name},
		psprintf("A delete from it can cascade to rows whose other key forbids that delete.  "
				 "MySQL may have refused that, and Postgres accepts it%s.  To go on refusing it, "
				 "look for such rows first, or in a BEFORE DELETE trigger ON %s.",
				 order_is_known ? " if several of its rows go at once" : "", table->name));
	foreach(cell, table->referrers)
		names = lappend(names, quote_literal_cstr(((Rule *) lfirst(cell))->name));
	plan_add_step(plan, table->owner,
				  psprintf("CREATE FUNCTION %s() RETURNS trigger LANGUAGE plpgsql AS $$\n%s $$",
						   function, TRIGGER_BODY));
	plan_add_step(plan, table->owner,
				  psprintf("CREATE TRIGGER " TRIGGER_NAME
						   " AFTER DELETE ON %s REFERENCING OLD TABLE AS " DELETED_ROWS
						   " FOR EACH ROW EXECUTE FUNCTION %s(%s)",
						   table->name, function, join_texts(names, ", ")));
}

/* SET CONSTRAINTS cannot name a table, so the guard needs a name that is unique in its schema. */
static void
plan_deferrable(Migration *plan, Rule *guard)
{
	ListCell *cell;

	foreach(cell, plan->rules)
	{
		const Rule *other = lfirst(cell);

		if (other != guard && strcmp(other->name, guard->name) == 0 &&
			(other->table != guard->table || !rule_is_index(other)) &&
			strcmp(other->table->schema, guard->table->schema) == 0)
			guard->name = plan_schema_name(plan, guard->table, guard->name, "fkey");
	}
	plan_add_step(plan, guard->table->owner,
				  psprintf("ALTER TABLE %s ALTER CONSTRAINT %s DEFERRABLE", guard->table->name,
						   quote_identifier(guard->name)));
}

void
plan_cascade_order(Migration *plan)
{
	List *forks = NIL;
	ListCell *cell;

	foreach(cell, plan->rules)
	{
		Rule *rule = lfirst(cell);

		if (rule->kind == RULE_FOREIGN_KEY)
			rule->parent->referrers = lappend(rule->parent->referrers, rule);
	}
	foreach(cell, plan->rules)
	{
		Rule *rule = lfirst(cell);
		bool restricts =
			rule->kind == RULE_FOREIGN_KEY && rule->foreign_key->on_delete == ACTION_NONE;
		List *own_forks = restricts ? find_forks(rule) : NIL;

		if (own_forks != NIL)
			plan_deferrable(plan, rule);
		forks = list_concat_unique_ptr(forks, own_forks);
	}
	foreach(cell, forks)
		plan_trigger(plan, lfirst(cell));
}
