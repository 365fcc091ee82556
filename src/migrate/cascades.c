/*
 * cascades.c
 *		Keeps InnoDB's order of cascades, where it decides whether a delete is accepted.
 *
 * InnoDB takes the foreign keys that refer to a deleted row by their names, and follows each
 * cascade to its end before the next key.  Postgres takes all the keys of one level first.  So if a
 * cascade removes rows that also hold a RESTRICT key, only InnoDB may find them gone in time.
 *
 * A deferred key would accept such a delete too, but it would also let every breach wait for the
 * commit.  Instead, the table at which the two paths part gets a trigger that fires before those of
 * the foreign keys, and does their work in InnoDB's order.  It reads the keys from the catalog, so
 * it follows later changes of the schema.  It runs as the caller, and leaves to Postgres any table
 * that the caller may not delete from.
 *
 * MySQL 5.7, and from 9.6 on its own foreign keys, go by an order that the definitions do not tell.
 * For those the trigger takes the order that accepts the most.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"

#include "migrate/plan.h"

/* Triggers fire in the order of their names, and those of foreign keys begin with "RI_". */
#define TRIGGER_NAME "\"Cascade_in_order\""

#define TRIGGER_BODY                                                                                  \
	"DECLARE k record; held boolean;\n"                                                               \
	"BEGIN\n"                                                                                         \
	"  FOR k IN SELECT conname, conrelid::regclass AS child, confdeltype, (\n"                        \
	"      SELECT string_agg(format('($1).%I OPERATOR(%s.%s) t.%I',\n"                                \
	"        p.attname, oprnamespace::regnamespace, oprname, c.attname), ' AND ')\n"                  \
	"      FROM unnest(confkey, conkey, conpfeqop) u (referred, referring, equals)\n"                 \
	"      JOIN pg_attribute p ON p.attrelid = confrelid AND p.attnum = referred\n"                   \
	"      JOIN pg_attribute c ON c.attrelid = conrelid AND c.attnum = referring\n"                   \
	"      JOIN pg_operator o ON o.oid = equals) AS refers\n"                                         \
	"    FROM pg_trigger JOIN pg_constraint f ON f.oid = tgconstraint\n"                              \
	"    WHERE tgrelid = TG_RELID AND tgenabled = 'O' AND conname = ANY (TG_ARGV)\n"                  \
	"      AND tgfoid IN ('\"RI_FKey_cascade_del\"'::regproc, '\"RI_FKey_restrict_del\"'::regproc)\n" \
	"      AND has_schema_privilege(connamespace, 'USAGE')\n"                                         \
	"      AND has_table_privilege(conrelid, 'SELECT') AND has_table_privilege(conrelid, 'DELETE')\n" \
	"    ORDER BY array_position(TG_ARGV, conname::text)\n"                                           \
	"  LOOP\n"                                                                                        \
	"    IF k.confdeltype = 'c' THEN\n"                                                               \
	"      EXECUTE format('DELETE FROM ONLY %s t WHERE %s', k.child, k.refers) USING OLD;\n"          \
	"      CONTINUE;\n"                                                                               \
	"    END IF;\n"                                                                                   \
	"    EXECUTE format('SELECT true FROM ONLY %s t WHERE %s LIMIT 1', k.child, k.refers)\n"          \
	"      INTO held USING OLD;\n"                                                                    \
	"    IF held THEN\n"                                                                              \
	"      RAISE foreign_key_violation USING CONSTRAINT = k.conname, MESSAGE = format(\n"             \
	"        'delete on table \"%s\" violates foreign key constraint \"%s\" on table \"%s\"',\n"      \
	"        TG_TABLE_NAME, k.conname, k.child);\n"                                                   \
	"    END IF;\n"                                                                                   \
	"  END LOOP;\n"                                                                                   \
	"  RETURN NULL;\n"                                                                                \
	"END"

/* Adds to `cascades` the keys by which a delete in another table can reach this one. */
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
 * Adds the tables from which one key leads to the rows that hold `guard`, and another to its check.
 * The first of those keys moves to the front of the table's referrers.
 */
static List *
add_forks(List *forks, Rule *guard)
{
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

/* The place of the parent's index that a key refers to.  InnoDB has the clustered one first. */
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
	List *names = NIL;
	ListCell *cell;

	if (flavor_has(server->flavor, TRAIT_CASCADES_IN_NAME_ORDER) && !server->logs_cascades)
		list_sort(table->referrers, compare_as_innodb);
	else
		finding_add(
			plan, table, SEVERITY_NOTE, "foreign key", NULL,
			"A delete from it can cascade to rows whose other key forbids that delete.  MySQL may have refused it, and Postgres accepts it.");
	foreach(cell, table->referrers)
		names = lappend(names, quote_literal_cstr(((Rule *) lfirst(cell))->name));
	plan_add_step(plan, table->owner,
				  psprintf("CREATE FUNCTION %s() RETURNS trigger LANGUAGE plpgsql AS $$\n%s $$",
						   function, TRIGGER_BODY));
	plan_add_step(plan, table->owner,
				  psprintf("CREATE TRIGGER " TRIGGER_NAME
						   " AFTER DELETE ON %s FOR EACH ROW EXECUTE FUNCTION %s(%s)",
						   table->name, function, join_texts(names, ", ")));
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

		if (rule->kind == RULE_FOREIGN_KEY && rule->foreign_key->on_delete == ACTION_NONE)
			forks = add_forks(forks, rule);
	}
	foreach(cell, forks)
		plan_trigger(plan, lfirst(cell));
}
