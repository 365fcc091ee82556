/*
 * orphans.c
 *		Looks for rows that break the foreign keys which the user has put on the targets.
 *
 * Our workers fire no foreign key triggers, so Postgres goes on treating such a key as valid
 * whatever they write.  A key from another table to a target is at risk too, since the rows that it
 * refers to may have been deleted or replaced.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "base/collation.h"
#include "catalog/oids.h"
#include "migrate/gate.h"
#include "relation/relation.h"
#include "target/provisional.h"

typedef struct OwnKey
{
	Oid id;
	const char *name;
	const char *definition;
	Oid child;
	Oid parent;
	Oid owner;	   /* of the child */
	List *numbers; /* of the child's attributes */
	List *parent_numbers;
	bool match_full;
	const char *columns;
	const char *matches; /* the condition that "p" is the parent of "t" */
} OwnKey;

static bool
lists_same_columns(const OwnKey *own, const PlannedTable *child, const PlannedTable *parent,
				   const SchemaForeignKey *key)
{
	for (int i = 0; i < key->column_count && i < list_length(own->numbers); i++)
	{
		const char *collation = child->definition->columns[key->columns[i]].collation;
		const PlannedColumn *column = &child->columns[key->columns[i]];
		int number = schema_find_column(parent->definition, key->parent_columns[i]);

		if (number < 0 || column->attribute.attnum != list_nth_int(own->numbers, i) ||
			parent->columns[number].attribute.attnum != list_nth_int(own->parent_numbers, i) ||
			!(column->exact && parent->columns[number].exact) ||
			(collation != NULL && !collation_is_bytewise(collation)))
			return false;
	}
	return key->column_count == list_length(own->numbers);
}

/*
 * Whether MySQL enforces the same foreign key, so that no row which it has checked can break the
 * key in Postgres.
 */
static bool
is_kept_by_mysql(const Migration *plan, const OwnKey *own, const PlannedTable *child)
{
	for (int i = 0; child != NULL && i < child->definition->foreign_key_count; i++)
	{
		const SchemaForeignKey *key = &child->definition->foreign_keys[i];
		const PlannedTable *parent = plan_find_parent(plan, key);

		if (parent != NULL && parent->record->target == own->parent &&
			lists_same_columns(own, child, parent, key))
			return !own->match_full && !child->partial && !parent->partial &&
				   parent->record->options.copy;
	}
	return false;
}

static char *
describe_orphans(const OwnKey *key, const PlannedTable *child)
{
	bool owner_may_read = pg_class_aclcheck(key->parent, key->owner, ACL_SELECT) == ACLCHECK_OK;

	return gate_describe_rows(
		key->child, owner_may_read ? key->owner : GetUserId(),
		child ? gate_key_columns(child) : key->columns,
		psprintf("num_nulls(%s) < %d AND NOT EXISTS (SELECT FROM %s%s p WHERE %s)", key->columns,
				 key->match_full ? list_length(key->numbers) : 1,
				 get_rel_relkind(key->parent) == RELKIND_RELATION ? "ONLY " : "",
				 target_qualified_name(key->parent), key->matches));
}

/*
 * Plans to mark a broken foreign key NOT VALID, once the user has named it in leave_out.  If it
 * stayed valid despite the orphans, restoring any dump of the database would fail.
 */
static void
mark_not_valid(Migration *plan, const OwnKey *key)
{
	const char *name = quote_identifier(key->name);

	/* Before version 18, Postgres has no such state for the keys of a partitioned table. */
	if (PG_VERSION_NUM < 180000 && get_rel_relkind(key->child) == RELKIND_PARTITIONED_TABLE)
		return;
	plan->last_steps = lappend(
		plan->last_steps,
		plan_make_step(has_privs_of_role(GetUserId(), key->owner) ? key->owner : InvalidOid,
					   psprintf("ALTER TABLE %s DROP CONSTRAINT %s, ADD CONSTRAINT %s %s NOT VALID",
								target_qualified_name(key->child), name, name, key->definition)));
}

static void
inspect_key(Migration *plan, const OwnKey *key)
{
	const PlannedTable *child = plan_find_table(plan, table_find_by_target(key->child));
	bool kept = is_kept_by_mysql(plan, key, child);
	const char *subject = psprintf("foreign key %u", key->id);
	const char *basis =
		psprintf("%s %s", gate_activity(key->child, kept), gate_activity(key->parent, kept));
	Finding finding = {SEVERITY_BLOCKS,
					   "foreign key",
					   child ? child->record->database : NULL,
					   child ? child->record->name : relation_name(key->child),
					   key->name,
					   key->definition};
	bool left_out = finding_is_left_out(plan, &finding);
	const char *orphans;

	if (gate_has_proof(plan, subject, basis))
		return;
	orphans = describe_orphans(key, child);
	if (orphans == NULL)
	{
		gate_keep_proof(plan, subject, basis);
		return;
	}
	finding.advice = psprintf("%s, without a parent in %s.  Mend the rows in %s.", orphans,
							  target_qualified_name(key->parent), child ? "MySQL" : "Postgres");
	finding_record(plan, finding);
	plan->has_breaches |= !left_out;
	if (left_out)
		mark_not_valid(plan, key);
}

void
inspect_orphans(Migration *plan)
{
	/* The operators and the collation are those that the key's own triggers use. */
	SqlRows rows = catalog_query(
		"WITH targets AS (SELECT target::oid FROM mysql_cdc.table_config WHERE source_id = $1)"
		" SELECT k.oid, conname::text, pg_get_constraintdef(k.oid), conrelid, confrelid, relowner,"
		"  conkey::int4[], confkey::int4[], confmatchtype = 'f', parts.*"
		" FROM pg_constraint k JOIN pg_class r ON r.oid = conrelid, LATERAL ("
		"  SELECT string_agg(format('%I', t.attname), ', '),"
		"   string_agg(format('p.%I::%s OPERATOR(%s.%s) t.%I::%s%s', p.attname,"
		"     format_type(CASE WHEN l.typtype = 'p' THEN p.atttypid ELSE oprleft END, -1),"
		"     oprnamespace::regnamespace, oprname, t.attname,"
		"     format_type(CASE WHEN l.typtype = 'p' THEN t.atttypid ELSE oprright END, -1),"
		"     ' COLLATE ' || nullif(p.attcollation, 0)::regcollation), ' AND ')"
		"  FROM unnest(conkey, confkey, conpfeqop) u (own, referenced, equals)"
		"  JOIN pg_attribute t ON t.attrelid = conrelid AND t.attnum = own"
		"  JOIN pg_attribute p ON p.attrelid = confrelid AND p.attnum = referenced"
		"  JOIN pg_operator o ON o.oid = equals JOIN pg_type l ON l.oid = oprleft) parts"
		" WHERE contype = 'f' AND convalidated AND conparentid = 0 AND NOT conname::text ^@ $2"
		"  AND (conrelid IN (TABLE targets) OR confrelid IN (TABLE targets))"
		" ORDER BY relname, conname",
		param_int(plan->upstream->source->id), param_text(PROVISIONAL_PREFIX));

	for (int64 i = 0; i < rows.count; i++)
	{
		SqlRow row = sql_row(&rows, i);
		OwnKey key;

		key.id = sql_next_oid(&row);
		key.name = sql_next_text(&row);
		key.definition = sql_next_text(&row);
		key.child = sql_next_oid(&row);
		key.parent = sql_next_oid(&row);
		key.owner = sql_next_oid(&row);
		key.numbers = sql_next_ints(&row);
		key.parent_numbers = sql_next_ints(&row);
		key.match_full = sql_next_bool(&row);
		key.columns = sql_next_text(&row);
		key.matches = sql_next_text(&row);
		if (relation_lock_if_exists(key.child, AccessShareLock) &&
			relation_lock_if_exists(key.parent, AccessShareLock))
			inspect_key(plan, &key);
	}
}
