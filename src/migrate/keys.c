/*
 * keys.c
 *		Plans a target's foreign keys.
 */
#include "postgres.h"

#include "base/collation.h"
#include "migrate/text.h"
#include "target/provisional.h"
#include "types/equality.h"

/* The columns on one side of a key. */
typedef struct KeyParts
{
	List *operands;
	List *numbers;
} KeyParts;

static bool
has_foreign_key(const Rule *rule, List *numbers)
{
	return catalog_query("SELECT FROM pg_constraint WHERE conrelid = $1 AND confrelid = $2"
						 " AND conkey::int4[] = $3 AND NOT conname::text ^@ $4",
						 param_oid(rule->table->record->target),
						 param_oid(rule->parent->record->target), param_ints(numbers),
						 param_text(PROVISIONAL_PREFIX))
			   .count > 0;
}

/*
 * Returns SQL that matches a column of the child "t" with the referenced column of the parent "p".
 * Texts are compared as they will be after the cut-over.
 */
static char *
match_sql(const PlannedColumn *column, const PlannedColumn *referenced)
{
	char *own = psprintf("t.%s", column->name);
	char *parents = psprintf("p.%s", referenced->name);

	if (!OidIsValid(column->attribute.attcollation) || !(column->exact && referenced->exact))
		return equality_sql(parents, own, column->attribute.atttypid);
	return psprintf("%s = %s", text_key_sql(referenced, parents), text_key_sql(referenced, own));
}

/* Adds the rule for a foreign key.  Returns NULL, or why the key cannot be carried over. */
static const char *
plan_foreign_key(Migration *plan, PlannedTable *table, const SchemaForeignKey *key)
{
	/*
	 * InnoDB checks at once for both NO ACTION and RESTRICT, so ON UPDATE becomes RESTRICT.  It
	 * also refuses an update that would cascade into the table that is being updated, so a key to
	 * its own table always gets ON UPDATE RESTRICT.  ON DELETE becomes NO ACTION, which acts as
	 * RESTRICT does, but lets cascades.c put the check off until a statement's cascades are done.
	 */
	static const char *const actions[] = {
		[ACTION_NONE] = "RESTRICT", [ACTION_CASCADE] = "CASCADE", [ACTION_SET_NULL] = "SET NULL"};
	PlannedTable *parent = plan_find_parent(plan, key);
	Rule rule = {RULE_FOREIGN_KEY, table, parent, .loose = !table->record->options.stream,
				 .foreign_key = key};
	KeyParts own = {0};
	KeyParts referenced = {0};
	List *matches = NIL;
	char *columns;

	if (parent == NULL || parent->partial)
		return "Its parent is not mirrored whole.  Add that table, or do without the key.";
	for (int i = 0; i < key->column_count; i++)
	{
		const char *collation = table->definition->columns[key->columns[i]].collation;
		const PlannedColumn *column = &table->columns[key->columns[i]];
		int number = schema_find_column(parent->definition, key->parent_columns[i]);

		if (number < 0 || column->name == NULL || parent->columns[number].name == NULL)
			return SHAPED_ADVICE;
		if (!(column->exact && parent->columns[number].exact) &&
			column->attribute.atttypid != parent->columns[number].attribute.atttypid)
			return "Its columns and the parent's have other types.  Convert both alike.";
		own.operands = lappend(own.operands, pstrdup(column->name));
		own.numbers = lappend_int(own.numbers, column->attribute.attnum);
		referenced.operands = lappend(referenced.operands, pstrdup(parent->columns[number].name));
		referenced.numbers =
			lappend_int(referenced.numbers, parent->columns[number].attribute.attnum);
		matches = lappend(matches, match_sql(column, &parent->columns[number]));
		rule.loose |= collation != NULL && !collation_is_bytewise(collation);
	}
	if (has_foreign_key(&rule, own.numbers))
		return NULL;
	if (!plan_has_unique_key(parent, referenced.numbers))
		return "Postgres needs a unique key on just the referenced columns.  Add one, or a trigger.";
	if (table->partitioned || parent->partitioned)
		return "A partitioned table's foreign keys cannot be prepared.  Add it after the cut-over.";

	columns = join_texts(own.operands, ", ");
	rule.name = plan_constraint_name(table, key->name);
	rule.body = psprintf("FOREIGN KEY (%s) REFERENCES %s (%s) ON UPDATE %s ON DELETE %s", columns,
						 parent->name, join_texts(referenced.operands, ", "),
						 actions[parent == table ? ACTION_NONE : key->on_update],
						 key->on_delete == ACTION_NONE ? "NO ACTION" : actions[key->on_delete]);
	rule.broken_by = psprintf("(%s) IS NOT NULL AND NOT EXISTS (SELECT FROM %s p WHERE %s)",
							  columns, parent->name, join_texts(matches, " AND "));
	plan_add_rule(plan, rule);
	return NULL;
}

void
plan_foreign_keys(Migration *plan, PlannedTable *table)
{
	for (int i = 0; i < table->definition->foreign_key_count; i++)
	{
		const SchemaForeignKey *key = &table->definition->foreign_keys[i];
		const char *obstacle = plan_foreign_key(plan, table, key);

		if (obstacle != NULL)
			finding_add(plan, table, SEVERITY_CHANGES, "foreign key",
						shown_find(table->shown, PART_CONSTRAINT, key->name), obstacle);
	}
}
