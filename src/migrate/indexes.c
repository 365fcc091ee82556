/*
 * indexes.c
 *		Plans a target's unique keys and indexes, and their names.
 *
 * During replication a target has a non-unique index for each of MySQL's B-tree indexes, called the
 * "mirrored" index here.  In it, a column whose values may not fit a B-tree is cut to a prefix.
 * Postgres uses such a prefix for no ordinary search, and ON CONFLICT (columns) finds only a unique
 * B-tree on just those columns.  So a unique key of MySQL's becomes up to two indexes:
 *
 * - The "whole" index is on the columns themselves.  It is left out if some rows are too long for
 *   it, or if the key has an expression.
 * - The "guard" index is on prefixes, hashes or expressions.  It is needed if there is no whole
 *   index, or if MySQL's key is on a prefix, so that the whole index would accept rows which MySQL
 *   refuses.
 *
 * A long column that no whole index serves gets a hash index, which takes values of any length.
 *
 * A mirrored index is dropped once a new index serves its searches.  Otherwise it stays, and is
 * given MySQL's name.  Index names are unique per table in MySQL but per schema in Postgres, so an
 * index whose name is taken gets a name that begins with its table's.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "catalog/oids.h"
#include "migrate/habits.h"
#include "migrate/text.h"
#include "migrate/translate.h"
#include "relation/relation.h"
#include "target/provisional.h"
#include "types/equality.h"

/* The most that a string takes in an index entry besides its bytes: a header, and padding. */
#define STRING_OVERHEAD 8

/*
 * A value that more than CROWD_ROWS rows share is left out of a hash index.  CROWD_BYTES limits the
 * size of the list of such values; see uncrowded_sql().
 */
#define CROWD_ROWS 10000
#define CROWD_BYTES 1500

/* One of MySQL's indexes while it is being planned. */
typedef struct Key
{
	Migration *plan;
	PlannedTable *table;
	const SchemaIndex *index;
	const ShownPart *shown;
	Oid mirrored;  /* the target's non-unique index for it, unless that is to be dropped */
	bool is_named; /* one index has been given MySQL's name, or its substitute */

	/* Set by translate_parts(). */
	List *operands; /* what MySQL compares: columns, prefixes and expressions */
	List *hashed;	/* the operands, with each string replaced by its hash */
	List *columns;
	List *numbers;
	int64 operands_size; /* the most bytes that the operands can take */
	int64 columns_size;
	bool has_prefix;
	bool has_expression;
	bool descending;
	bool nullable;
} Key;

/* Notes the unique keys that the target has already.  Returns whether one is a primary key. */
static bool
find_unique_keys(PlannedTable *table)
{
	SqlRows rows = catalog_query(
		"SELECT indisprimary, (indkey::int2[])[0:indnkeyatts - 1]::int4[] FROM pg_index"
		" JOIN pg_class c ON c.oid = indexrelid WHERE indrelid = $1 AND indisunique AND indisvalid"
		" AND indimmediate AND indpred IS NULL AND indexprs IS NULL AND NOT relname::text ^@ $2"
		" AND indexrelid IS DISTINCT FROM $3",
		param_oid(table->record->target), param_text(PROVISIONAL_PREFIX),
		param_oid(table->exact_index));
	bool has_primary_key = false;

	for (int64 i = 0; i < rows.count; i++)
	{
		SqlRow row = sql_row(&rows, i);

		has_primary_key |= sql_next_bool(&row);
		table->unique_keys = lappend(table->unique_keys, sql_next_ints(&row));
	}
	return has_primary_key;
}

bool
plan_has_unique_key(const PlannedTable *table, List *numbers)
{
	ListCell *cell;

	foreach(cell, table->unique_keys)
	{
		if (list_difference_int(lfirst(cell), numbers) == NIL &&
			list_difference_int(numbers, lfirst(cell)) == NIL)
			return true;
	}
	return false;
}

/*
 * Returns the OIDs of the indexes that we made on the target for MySQL's index `source_name`. If
 * that is "", returns those that we made for replication itself to find rows by.
 */
static List *
find_made_for(const PlannedTable *table, const char *source_name, bool unique)
{
	SqlRows rows = catalog_query(
		"SELECT indexrelid FROM mysql_cdc.target_indexes i JOIN pg_class c ON relname = i.name::name"
		" JOIN pg_index ON indexrelid = c.oid"
		" WHERE table_id = $1 AND source_name = $2 AND indrelid = $3 AND indisunique = $4",
		param_int(table->record->id), param_text(source_name), param_oid(table->record->target),
		param_bool(unique));
	List *indexes = NIL;

	for (int64 i = 0; i < rows.count; i++)
	{
		SqlRow row = sql_row(&rows, i);

		indexes = lappend_oid(indexes, sql_next_oid(&row));
	}
	return indexes;
}

static void
drop_index(Migration *plan, const PlannedTable *table, Oid index)
{
	const char *name = target_qualified_name(index);

	/* A subscriber lacks the indexes that need the extension. */
	plan_add_local_step(plan, table->owner, psprintf("DROP INDEX %s", name),
						psprintf("DROP INDEX IF EXISTS %s", name));
}

static void
drop_mirrored(Key *key)
{
	if (OidIsValid(key->mirrored))
		drop_index(key->plan, key->table, key->mirrored);
	key->mirrored = InvalidOid;
}

static void
report(const Key *key, Severity severity, const char *advice)
{
	const char *kind = key->has_expression			   ? "functional index" :
					   key->index->kind == INDEX_PLAIN ? "index" :
														 "unique key";

	finding_add(key->plan, key->table, severity, kind, key->shown, advice);
}

/*
 * Gives MySQL's name to the first index that asks for it, if the name is free in the schema.
 * Otherwise returns `substitute`.
 */
static const char *
take_name(Key *key, const char *substitute)
{
	const SchemaIndex *index = key->index;
	int first = index->parts[0].column;
	const char *name;

	if (key->is_named || index->kind == INDEX_PRIMARY)
		return substitute;
	key->is_named = true;
	name = plan_claim_name(key->plan, key->table, index->name);
	if (name != NULL)
		return name;

	/* MySQL names an index after its first column, so many tables have one of that name. */
	if (first < 0 || !schema_names_equal(index->name, key->table->definition->columns[first].name))
		report(key, SEVERITY_NOTE,
			   psprintf("Its name is taken in the schema, so it is called %s.",
						quote_identifier(substitute)));
	return substitute;
}

static Rule
named_rule(Key *key, RuleKind kind, const char *label, const char *body)
{
	Rule rule = {kind, key->table, .body = body};

	rule.alias = plan_schema_name(key->plan, key->table, key->index->name, label);
	rule.name = take_name(key, rule.alias);
	return rule;
}

static void
rename_index(Key *key, Oid index)
{
	const char *present = relation_name(index);
	const char *name = take_name(key, present);

	if (name != present)
		plan_add_step(key->plan, key->table->owner,
					  psprintf("ALTER INDEX %s RENAME TO %s", target_qualified_name(index),
							   quote_identifier(name)));
}

static bool
is_string(const SchemaColumn *column)
{
	return column->kind >= COLUMN_CHAR && column->kind <= COLUMN_ENUM;
}

static void
add_operand(Key *key, const char *operand, const char *hash)
{
	key->operands = lappend(key->operands, pstrdup(operand));
	key->hashed = lappend(key->hashed, pstrdup(hash ? hash : operand));
}

static void
add_column(Key *key, const IndexPart *part)
{
	const SchemaColumn *source = &key->table->definition->columns[part->column];
	const PlannedColumn *column = &key->table->columns[part->column];
	const char *operand =
		part->prefix > 0 ? psprintf("substr(%s, 1, %d)", column->name, part->prefix) : column->name;

	if (column->collation != NULL)
		add_operand(key, operand, psprintf("hashtextextended(%s, 0)", operand));
	else if (column->citext != NULL)
		add_operand(key, text_key_sql(column, operand),
					psprintf("md5(%s)", text_key_sql(column, operand)));
	else
		add_operand(key, operand, is_string(source) ? psprintf("md5(%s)", operand) : NULL);
	key->columns = lappend(key->columns, pstrdup(column->name));
	key->numbers = lappend_int(key->numbers, column->attribute.attnum);
	key->operands_size +=
		part->prefix > 0 ? part->prefix * (int64) sizeof(pg_wchar) : value_max_size(source);
	key->columns_size += value_max_size(source);
	key->has_prefix |= part->prefix > 0;
	key->nullable |= !column->attribute.attnotnull;
}

/* Translates the index's parts into *key.  Returns NULL, or why there can be no such index. */
static const char *
translate_parts(Key *key)
{
	const PlannedTable *table = key->table;
	int expressions = 0;
	bool exact = true;

	if (key->index->part_count > INDEX_MAX_KEYS)
		return "It has more columns than a Postgres index can.  Use a unique index on a hash.";
	for (int i = 0; i < key->index->part_count; i++)
	{
		const IndexPart *part = &key->index->parts[i];
		const char *value = NULL;
		ColumnKind kind;

		key->descending |= part->descending;
		if (part->column < 0)
		{
			if (expressions < list_length(key->shown->expressions))
				value =
					translate_index_part(table, list_nth(key->shown->expressions, expressions++));
			if (value == NULL)
				return psprintf("It has no exact translation.  Write it as CREATE %sINDEX ON %s "
								"((...)).",
								key->index->kind == INDEX_PLAIN ? "" : "UNIQUE ", table->name);
			add_operand(key, psprintf("(%s)", value), NULL);
			continue;
		}
		kind = table->definition->columns[part->column].kind;
		if (table->columns[part->column].name == NULL)
			return SHAPED_ADVICE;
		if (kind == COLUMN_JSON_TEXT || kind == COLUMN_GEOMETRY || kind == COLUMN_VECTOR)
			return "Postgres compares values of this type in another way.  Index an expression.";
		exact &= table->columns[part->column].exact;
		add_column(key, part);
	}
	return exact || (!key->has_prefix && key->columns_size <= MAX_BTREE_KEY_SIZE) ? NULL :
																					SHAPED_ADVICE;
}

/* Returns SQL that is true for a row which has the same `operands` as another row. */
static char *
repeated_key_sql(const Key *key, const char *operands)
{
	const char *compared = operands;
	ListCell *cell;

	/*
	 * The "=" of an extension's type may not be on our search_path.  So compare whole records, for
	 * which Postgres finds each type's own operator in any schema.
	 */
	foreach(cell, key->numbers)
	{
		if (!type_is_built_in(get_atttype(key->table->record->target, lfirst_int(cell))))
			compared = psprintf("coalesce(ROW(%s))", operands);
	}
	return psprintf("(%1$s) IN (SELECT %1$s FROM %2$s WHERE (%3$s) IS NOT NULL"
					" GROUP BY %3$s HAVING count(*) > 1)",
					compared, key->table->name, operands);
}

static char *
guard_columns(const Key *key)
{
	return join_texts(key->operands_size > MAX_BTREE_KEY_SIZE ? key->hashed : key->operands, ", ");
}

/* Whether the key's longest value would fit a B-tree if each character took one byte. */
static bool
fits_in_ascii(const Key *key)
{
	int64 size = 0;

	for (int i = 0; i < key->index->part_count; i++)
	{
		const SchemaColumn *column = &key->table->definition->columns[key->index->parts[i].column];

		size += column->kind == COLUMN_CHAR || column->kind == COLUMN_VARCHAR ?
					column->length + STRING_OVERHEAD :
					value_max_size(column);
	}
	return size <= MAX_BTREE_KEY_SIZE;
}

/*
 * Whether the target's rows fit a B-tree on the key's whole columns.  If even ASCII values could
 * outgrow a B-tree entry, the present rows must leave half of the entry free.  A preparation builds
 * the whole index before the guard index, so a guard index by itself means that the rows did not
 * fit.  The cut-over reads the answer from those indexes, and need not scan again.
 */
static bool
rows_fit(const Key *key)
{
	const PlannedTable *table = key->table;
	List *sizes = NIL;

	if (key->columns_size <= MAX_BTREE_KEY_SIZE ||
		plan_is_prepared(table, RULE_UNIQUE, join_texts(key->columns, ", ")))
		return true;
	if (plan_is_prepared(table, RULE_UNIQUE, guard_columns(key)))
		return false;
	for (int i = 0; i < key->index->part_count; i++)
	{
		int number = key->index->parts[i].column;
		const SchemaColumn *source = &table->definition->columns[number];

		sizes = lappend(sizes, is_string(source) ?
								   psprintf("coalesce(octet_length(%s)::int8, 0) + %d",
											table->columns[number].name, STRING_OVERHEAD) :
								   psprintf("%d", value_max_size(source)));
	}
	return sql_run("SELECT FROM %s WHERE %s > %d LIMIT 1", table->name, join_texts(sizes, " + "),
				   MAX_BTREE_KEY_SIZE / (fits_in_ascii(key) ? 1 : 2))
			   .count == 0;
}

static void
plan_whole(Key *key, bool may_be_primary)
{
	PlannedTable *table = key->table;
	const SchemaIndex *index = key->index;
	const char *columns = join_texts(key->columns, ", ");
	bool primary = may_be_primary && !key->nullable &&
				   (index->kind == INDEX_PRIMARY || index == schema_row_key(table->definition));
	Rule rule = {RULE_UNIQUE, table, .body = columns};
	bool is_constraint;

	if (primary && index->kind == INDEX_PRIMARY)
		rule.name = plan_schema_name(key->plan, table, NULL, "pkey");
	else if (key->has_prefix)
		rule.name = plan_schema_name(key->plan, table, index->name, "whole");
	else
		rule = named_rule(key, RULE_UNIQUE, "key", columns);
	rule.broken_by = repeated_key_sql(key, columns);
	if (!plan_add_rule(key->plan, rule))
		return;
	table->unique_keys = lappend(table->unique_keys, key->numbers);
	if (!key->descending)
		drop_mirrored(key);

	/*
	 * In MySQL a foreign key often has the name of its index.  In that case we make no UNIQUE
	 * constraint of the index, so that the constraint name stays free for the foreign key.
	 */
	is_constraint = primary || shown_find(table->shown, PART_CONSTRAINT, rule.name)->text == NULL;
	if (is_constraint)
	{
		table->names = lappend(table->names, pstrdup(rule.name));
		plan_add_step(key->plan, table->owner,
					  psprintf("ALTER TABLE %s ADD %s USING INDEX %s", table->name,
							   primary ? "PRIMARY KEY" : "UNIQUE", quote_identifier(rule.name)));
	}
	if (key->columns_size > MAX_BTREE_KEY_SIZE)
		report(key, fits_in_ascii(key) ? SEVERITY_NOTE : SEVERITY_CHANGES,
			   psprintf("Postgres refuses a row whose key takes over 2,700 bytes, compressed.  To "
						"allow those and give up ON CONFLICT (%s): CREATE UNIQUE INDEX ON %s (%s); "
						"%s;",
						columns, table->name, join_texts(key->hashed, ", "),
						is_constraint ? psprintf("ALTER TABLE %s DROP CONSTRAINT %s", table->name,
												 quote_identifier(rule.name)) :
										psprintf("DROP INDEX %s", quote_qualified_identifier(
																	  table->schema, rule.name))));
}

static void
plan_guard(Key *key)
{
	Rule rule = named_rule(key, RULE_UNIQUE, "key", guard_columns(key));

	rule.broken_by = repeated_key_sql(key, rule.body);
	plan_add_rule(key->plan, rule);
}

static const char *
plan_unique_key(Key *key, bool may_be_primary)
{
	bool has_whole = !key->has_expression && plan_has_unique_key(key->table, key->numbers);
	bool fits;

	if (has_whole && !key->has_prefix)
		return NULL;
	if (key->table->partitioned)
		return "The target is partitioned.  Add a unique key that includes its partition key.";
	fits = !key->has_expression && (has_whole || rows_fit(key));
	if (fits && !has_whole)
		plan_whole(key, may_be_primary);
	if (!fits || key->has_prefix)
		plan_guard(key);
	if (!fits && !key->has_expression)
		report(key, SEVERITY_CHANGES,
			   psprintf("Its values are too long for a B-tree, so an upsert must name it as ON "
						"CONFLICT (%s).",
						guard_columns(key)));
	else if (fits && key->has_prefix)
		finding_add(key->plan, key->table, SEVERITY_NOTE, "prefix key", key->shown,
					psprintf("An upsert that names its columns is refused if another row has the "
							 "same prefix and a different value.  To update that row, as MySQL "
							 "does, write ON CONFLICT (%s).",
							 guard_columns(key)));
	return NULL;
}

static const char *
range_type_of(const PlannedColumn *column)
{
	switch (column->attribute.atttypid)
	{
		case DATEOID:
			return "daterange";
		case TIMESTAMPOID:
			return "tsrange";
		case TIMESTAMPTZOID:
			return "tstzrange";
		default:
			return NULL;
	}
}

/* Plans to install btree_gist if need be.  Returns whether it is or will be installed. */
static bool
plan_btree_gist(Migration *plan, const PlannedTable *table)
{
	SqlRows rows = catalog_query(
		"SELECT installed_version IS NOT NULL FROM pg_available_extensions WHERE name = 'btree_gist'"
		" AND (installed_version IS NOT NULL"
		"  OR has_database_privilege($1, current_database(), 'CREATE'))",
		param_oid(table->owner));
	SqlRow row = sql_row(&rows, 0);

	if (rows.count > 0 && !sql_next_bool(&row))
		plan_add_preliminary(plan, table->owner,
							 psprintf("CREATE EXTENSION IF NOT EXISTS btree_gist SCHEMA %s",
									  OidIsValid(get_namespace_oid("public", true)) ?
										  "public" :
										  quote_identifier(table->schema)));
	return rows.count > 0;
}

/*
 * Plans an exclusion constraint for a key WITHOUT OVERLAPS.  Returns NULL, or why there can be
 * none.  In our SchemaIndex, the last two parts of such a key are the end and the start of its
 * period.
 */
static const char *
plan_exclusion(Key *key)
{
	PlannedTable *table = key->table;
	int count = key->index->part_count - 2;
	const PlannedColumn *end = &table->columns[key->index->parts[count].column];
	const PlannedColumn *start = &table->columns[key->index->parts[count + 1].column];
	List *elements = NIL;
	Rule rule;

	Assert(key->operands != NIL);
	if (range_type_of(start) == NULL || range_type_of(start) != range_type_of(end))
		return SHAPED_ADVICE;
	for (int i = 0; i < count; i++)
	{
		if (table->definition->columns[key->index->parts[i].column].kind == COLUMN_SET)
			return "GiST cannot compare a SET.  Refuse overlaps with a trigger.";
		elements = lappend(elements, psprintf("%s WITH =", (char *) list_nth(key->operands, i)));
	}
	elements = lappend(
		elements, psprintf("%s(%s, %s) WITH &&", range_type_of(start), start->name, end->name));
	rule = named_rule(key, RULE_EXCLUSION, "excl",
					  psprintf("EXCLUDE USING gist (%s)", join_texts(elements, ", ")));
	if (table->partitioned || !plan_btree_gist(key->plan, table))
		return psprintf("Overlaps are not refused.  With the extension btree_gist: ALTER TABLE %s "
						"ADD %s;",
						table->name, rule.body);
	table->names = lappend(table->names, pstrdup(rule.name));
	plan_add_rule(key->plan, rule);
	return NULL;
}

static const char *
plan_functional_index(Key *key)
{
	List *parts = NIL;
	const char *columns;

	/* A search needs the column itself, and not a prefix of it. */
	for (int i = 0; i < key->index->part_count; i++)
	{
		const IndexPart *part = &key->index->parts[i];
		bool whole = part->column >= 0 && key->columns_size <= MAX_BTREE_KEY_SIZE / 2;

		parts = lappend(parts, psprintf("%s%s",
										whole ? key->table->columns[part->column].name :
												(char *) list_nth(key->operands, i),
										part->descending ? " DESC" : ""));
	}
	columns = join_texts(parts, ", ");
	if (key->table->partitioned)
		return psprintf("The target is partitioned.  CREATE INDEX ON %s (%s);", key->table->name,
						columns);
	if (plan_add_rule(key->plan, named_rule(key, RULE_INDEX, "idx", columns)) &&
		strstr(columns, "::") != NULL)
		report(key, SEVERITY_NOTE,
			   psprintf("Only a query that has the same casts will use it: %s.", columns));
	return NULL;
}

static bool
is_cut_in(Oid index, int part)
{
	return catalog_query("SELECT FROM pg_index WHERE indexrelid = $1 AND indkey[$2] = 0",
						 param_oid(index), param_int(part))
			   .count > 0;
}

/*
 * Returns a predicate that leaves the commonest values out of a hash index, or NULL.  Each insert
 * into such an index walks past all entries of the same value.  The predicate must be short enough
 * for pg_index.
 */
static const char *
uncrowded_sql(const PlannedTable *table, const PlannedColumn *column)
{
	SqlRows rows =
		sql_run("SELECT array_agg(value)::text FROM (SELECT %1$s,"
				"  sum(octet_length(%1$s) + %3$d) OVER (ORDER BY count(*) DESC, %1$s)"
				"  FROM %2$s WHERE octet_length(%1$s) < %4$d / 2"
				"  GROUP BY 1 HAVING count(*) > %5$d) s (value, size) WHERE size <= %4$d",
				column->name, table->name, 2 * STRING_OVERHEAD, CROWD_BYTES, CROWD_ROWS);
	SqlRow row = sql_row(&rows, 0);
	const char *values = sql_next_text(&row);
	const char *schema =
		column->citext ? pnstrdup(column->citext, strrchr(column->citext, '.') - column->citext) :
						 "pg_catalog";

	return values ? psprintf("%s OPERATOR(%s.<>) ALL (%s)", column->name, schema,
							 quote_literal_cstr(values)) :
					NULL;
}

/*
 * Adds a hash index for each column of which the mirrored index has only a prefix, if it is the
 * first column or is too long for a B-tree by itself.
 */
static void
plan_searches(Key *key)
{
	const PlannedTable *table = key->table;
	Oid mirrored = key->mirrored;

	for (int i = 0; i < key->index->part_count; i++)
	{
		int number = key->index->parts[i].column;
		const char *name = table->columns[number].name;
		Rule rule = {RULE_INDEX, key->table, .body = name, .method = "hash"};

		if (name == NULL ||
			(i > 0 && value_max_size(&table->definition->columns[number]) <= MAX_BTREE_KEY_SIZE) ||
			!is_cut_in(mirrored, i))
			continue;
		if (table->partitioned)
		{
			report(key, SEVERITY_CHANGES,
				   psprintf("It serves no search of %1$s.  CREATE INDEX ON %2$s USING hash (%1$s);",
							name, table->name));
			continue;
		}
		rule.alias = plan_schema_name(key->plan, key->table, key->index->name, "hash");
		rule.name = i == 0 ? take_name(key, rule.alias) : rule.alias;
		if (table->columns[number].exact && !plan_is_prepared(table, RULE_INDEX, name))
			rule.predicate = uncrowded_sql(table, &table->columns[number]);
		if (plan_add_rule(key->plan, rule) && i == 0)
			drop_mirrored(key);
	}
}

static void
plan_btree(Key *key, bool may_be_primary)
{
	const SchemaIndex *index = key->index;
	bool unique = index->kind != INDEX_PLAIN;
	List *made = find_made_for(key->table, index->name, false);
	const char *obstacle = unique || key->has_expression ? translate_parts(key) : NULL;

	key->mirrored = made ? linitial_oid(made) : InvalidOid;
	if (obstacle == NULL && unique && key->shown->without_overlaps)
		obstacle = plan_exclusion(key);
	else if (obstacle == NULL && unique)
		obstacle = plan_unique_key(key, may_be_primary);
	else if (obstacle == NULL && key->has_expression)
		obstacle = plan_functional_index(key);
	if (obstacle != NULL)
		report(key, unique ? SEVERITY_CHANGES : SEVERITY_NOTE, obstacle);

	if (OidIsValid(key->mirrored) && !(unique && plan_has_unique_key(key->table, key->numbers)))
		plan_searches(key);

	/*
	 * If MySQL's table has no primary key, the target's primary key stands for its first usable
	 * unique key, and so is the index to rename.
	 */
	if (made == NIL && index == schema_row_key(key->table->definition) &&
		!OidIsValid(key->table->exact_index))
		made = find_made_for(key->table, "", true);
	else if (!OidIsValid(key->mirrored))
		return;
	if (made != NIL)
		rename_index(key, linitial_oid(made));
}

void
plan_indexes(Migration *plan, PlannedTable *table)
{
	bool has_primary_key = find_unique_keys(table);
	ListCell *cell;

	for (int i = 0; i < table->definition->index_count; i++)
	{
		const SchemaIndex *index = &table->definition->indexes[i];
		Key key = {plan, table, index, shown_find(table->shown, PART_INDEX, index->name)};

		for (int part = 0; part < index->part_count; part++)
			key.has_expression |= index->parts[part].column < 0;
		if (index->kind == INDEX_FULLTEXT)
			finding_add(plan, table, SEVERITY_CHANGES, "fulltext index", key.shown,
						habits_fulltext_advice(table, index));
		else if (index->kind == INDEX_SPATIAL)
			finding_add(plan, table, SEVERITY_NOTE, "spatial index", key.shown,
						"Create a GiST index, with PostGIS.");
		else if (index->kind == INDEX_VECTOR)
			finding_add(plan, table, SEVERITY_NOTE, "vector index", key.shown,
						"Create an HNSW index, with pgvector.");
		else if (table->adopted && key.has_expression)
			report(&key, index->kind == INDEX_PLAIN ? SEVERITY_NOTE : SEVERITY_CHANGES,
				   "Create an index on the same expression, as Postgres spells it.");
		else if (table->adopted)
			plan_note_missing_index(plan, table, index);
		else
		{
			if (index->kind == INDEX_PLAIN && !key.has_expression &&
				!table->record->options.follow_ddl)
				plan_note_missing_index(plan, table, index);
			plan_btree(&key, !has_primary_key);
		}
	}

	/*
	 * Drop the indexes that only replication needed.  If the table's text columns are to be
	 * altered, drop them before that, so that they are not rebuilt for nothing.
	 */
	foreach(cell, find_made_for(table, "", false))
	{
		drop_index(plan, table, lfirst_oid(cell));
		if (table->retyping == NULL)
			continue;
		plan->early_drops = lappend(plan->early_drops, llast(plan->steps));
		plan->steps = list_delete_last(plan->steps);
	}
}
