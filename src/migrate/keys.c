/*
 * keys.c
 *		Plans a target's unique and foreign keys, and the end of the indexes that served the stream.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "base/collation.h"
#include "migrate/plan.h"
#include "relation/relation.h"
#include "target/provisional.h"
#include "types/equality.h"

#define SHAPED_ADVICE "The target does not hold MySQL's values of all its columns."

static Bitmapset *
attribute_set(List *numbers)
{
	Bitmapset *set = NULL;
	ListCell *cell;

	foreach(cell, numbers)
		set = bms_add_member(set, lfirst_int(cell));
	return set;
}

static bool
has_unique_key(const PlannedTable *table, List *numbers)
{
	Bitmapset *wanted = attribute_set(numbers);
	ListCell *cell;

	foreach(cell, table->unique_keys)
	{
		if (bms_equal(lfirst(cell), wanted))
			return true;
	}
	return false;
}

/* Returns whether one of them is a primary key. */
static bool
find_unique_keys(PlannedTable *table)
{
	SqlRows rows = catalog_query(
		"SELECT indisprimary, (indkey::int2[])[0:indnkeyatts - 1]::int4[] FROM pg_index"
		" JOIN pg_class c ON c.oid = indexrelid WHERE indrelid = $1 AND indisunique AND indisvalid"
		" AND indimmediate AND indpred IS NULL AND indexprs IS NULL AND NOT relname::text ^@ $2",
		param_oid(table->record->target), param_text(PROVISIONAL_PREFIX));
	bool has_primary_key = false;

	for (int64 i = 0; i < rows.count; i++)
	{
		SqlRow row = sql_row(&rows, i);

		has_primary_key |= sql_next_bool(&row);
		table->unique_keys = lappend(table->unique_keys, attribute_set(sql_next_ints(&row)));
	}
	return has_primary_key;
}

/* Drops the indexes that we made for one of MySQL's, or with "", for the stream's own use. */
static void
drop_indexes_made_for(Migration *plan, const PlannedTable *table, const char *source_name)
{
	SqlRows rows = catalog_query(
		"SELECT indexrelid FROM mysql_cdc.target_indexes i JOIN pg_class c ON relname = i.name::name"
		" JOIN pg_index ON indexrelid = c.oid"
		" WHERE table_id = $1 AND source_name = $2 AND indrelid = $3 AND NOT indisunique",
		param_int(table->record->id), param_text(source_name), param_oid(table->record->target));

	for (int64 i = 0; i < rows.count; i++)
	{
		SqlRow row = sql_row(&rows, i);

		plan_add_step(plan, table->owner,
					  psprintf("DROP INDEX %s", target_qualified_name(sql_next_oid(&row))));
	}
}

/* The columns of a unique index. */
typedef struct KeyParts
{
	List *operands;
	List *numbers;
	bool plain; /* whole columns, as a constraint needs them */
	bool descending;
	bool nullable;
} KeyParts;

/* Gives NULL, or why there can be no such index. */
static const char *
translate_parts(const PlannedTable *table, const SchemaIndex *index, KeyParts *key)
{
	int64 size = 0;

	if (index->part_count > INDEX_MAX_KEYS)
		return "It has more columns than a Postgres index can.  Use a unique index on a hash.";
	for (int i = 0; i < index->part_count; i++)
	{
		const IndexPart *part = &index->parts[i];

		size += part->prefix > 0 ? part->prefix * (int64) sizeof(pg_wchar) :
								   value_max_size(&table->definition->columns[part->column]);
	}
	key->plain = size <= MAX_BTREE_KEY_SIZE;
	for (int i = 0; i < index->part_count; i++)
	{
		const IndexPart *part = &index->parts[i];
		const PlannedColumn *column = &table->columns[part->column];
		ColumnKind kind = table->definition->columns[part->column].kind;
		char *operand;

		if (column->name == NULL || (!column->exact && !(key->plain && part->prefix == 0)))
			return SHAPED_ADVICE;
		if (kind == COLUMN_JSON_TEXT || kind == COLUMN_GEOMETRY || kind == COLUMN_VECTOR)
			return "Postgres compares values of this type in another way.  Index an expression.";
		operand = part->prefix > 0 ? psprintf("substr(%s, 1, %d)", column->name, part->prefix) :
									 pstrdup(column->name);
		if (size > MAX_BTREE_KEY_SIZE && kind >= COLUMN_CHAR && kind <= COLUMN_ENUM)
			operand = psprintf("md5(%s)", operand);
		key->operands = lappend(key->operands, operand);
		key->numbers = lappend_int(key->numbers, column->attribute.attnum);
		key->plain &= part->prefix == 0;
		key->descending |= part->descending;
		key->nullable |= !column->attribute.attnotnull;
	}
	return NULL;
}

/* The condition that a row shares its key with another. */
static char *
repeated_key_sql(const PlannedTable *table, const SchemaIndex *index, const char *operands)
{
	const char *key = operands;

	/* Whole records are compared by their types' own operators, in whatever schema those are. */
	for (int i = 0; i < index->part_count; i++)
		if (!type_is_built_in(table->columns[index->parts[i].column].attribute.atttypid))
			key = psprintf("coalesce(ROW(%s))", operands);
	return psprintf("(%1$s) IN (SELECT %1$s FROM %2$s WHERE (%3$s) IS NOT NULL"
					" GROUP BY %3$s HAVING count(*) > 1)",
					key, table->name, operands);
}

static void
plan_unique_key(Migration *plan, PlannedTable *table, const SchemaIndex *index, bool may_be_primary)
{
	KeyParts key = {0};
	const char *obstacle = translate_parts(table, index, &key);
	Rule rule = {RULE_UNIQUE, table};
	bool primary = may_be_primary && index->kind == INDEX_PRIMARY && key.plain && !key.nullable;

	if (obstacle == NULL && key.plain && has_unique_key(table, key.numbers))
		return;
	if (obstacle == NULL && table->partitioned)
		obstacle = "The target is partitioned.  Add a unique key that includes its partition key.";
	if (obstacle != NULL)
	{
		finding_add(plan, table, SEVERITY_CHANGES, "unique key",
					shown_find(table->shown, PART_INDEX, index->name), obstacle);
		return;
	}

	rule.name = primary ? plan_schema_name(plan, table, NULL, "pkey") :
						  plan_schema_name(plan, table, index->name, "key");
	rule.body = join_texts(key.operands, ", ");
	rule.broken_by = repeated_key_sql(table, index, rule.body);
	if (!plan_add_rule(plan, rule) || !key.plain)
		return;
	table->unique_keys = lappend(table->unique_keys, attribute_set(key.numbers));
	plan_add_step(plan, table->owner,
				  psprintf("ALTER TABLE %s ADD %s USING INDEX %s", table->name,
						   primary ? "PRIMARY KEY" : "UNIQUE", quote_identifier(rule.name)));
	if (!key.descending)
		drop_indexes_made_for(plan, table, index->name);
}

void
plan_unique_keys(Migration *plan, PlannedTable *table)
{
	bool has_primary_key = find_unique_keys(table);

	for (int i = 0; i < table->definition->index_count; i++)
	{
		const SchemaIndex *index = &table->definition->indexes[i];
		const ShownPart *shown = shown_find(table->shown, PART_INDEX, index->name);
		bool functional = false;

		for (int part = 0; part < index->part_count; part++)
			functional |= index->parts[part].column < 0;
		if (functional)
			finding_add(plan, table, index->kind == INDEX_PLAIN ? SEVERITY_NOTE : SEVERITY_CHANGES,
						"functional index", shown,
						"Create an index on the same expression, as Postgres spells it.");
		else if (index->kind == INDEX_FULLTEXT)
			finding_add(plan, table, SEVERITY_CHANGES, "fulltext index", shown,
						"Create a GIN index on to_tsvector(), and write MATCH ... AGAINST as @@.");
		else if (index->kind == INDEX_SPATIAL)
			finding_add(plan, table, SEVERITY_NOTE, "spatial index", shown,
						"Create a GiST index, with PostGIS.");
		else if (index->kind == INDEX_VECTOR)
			finding_add(plan, table, SEVERITY_NOTE, "vector index", shown,
						"Create an HNSW index, with pgvector.");
		else if (table->adopted ||
				 (index->kind == INDEX_PLAIN && !table->record->options.follow_ddl))
			plan_note_missing_index(plan, table, index);
		else if (index->kind != INDEX_PLAIN)
			plan_unique_key(plan, table, index, !has_primary_key);
	}
	drop_indexes_made_for(plan, table, "");
}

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

/* Gives NULL, or why the key cannot be carried over. */
static const char *
plan_foreign_key(Migration *plan, PlannedTable *table, const SchemaForeignKey *key)
{
	/* InnoDB never defers a check, whatever the action is called. */
	static const char *const actions[] = {
		[ACTION_NONE] = "RESTRICT", [ACTION_CASCADE] = "CASCADE", [ACTION_SET_NULL] = "SET NULL"};
	PlannedTable *parent = plan_find_parent(plan, key);
	Rule rule = {RULE_FOREIGN_KEY, table, parent, .loose = !table->record->options.stream};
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
		matches = lappend(matches,
						  equality_sql(psprintf("p.%s", parent->columns[number].name),
									   psprintf("t.%s", column->name), column->attribute.atttypid));
		rule.loose |= collation != NULL && !collation_is_bytewise(collation);
	}
	if (has_foreign_key(&rule, own.numbers))
		return NULL;
	if (!has_unique_key(parent, referenced.numbers))
		return "Postgres needs a unique key on just the referenced columns.  Add one, or a trigger.";
	if (table->partitioned || parent->partitioned)
		return "A partitioned table's foreign keys cannot be prepared.  Add it after the cut-over.";

	columns = join_texts(own.operands, ", ");
	rule.name = plan_constraint_name(table, key->name);
	rule.body = psprintf("FOREIGN KEY (%s) REFERENCES %s (%s) ON UPDATE %s ON DELETE %s", columns,
						 parent->name, join_texts(referenced.operands, ", "),
						 actions[key->on_update], actions[key->on_delete]);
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
