/*
 * takeover.c
 *		Giving a plain target the definition and the rows of another, after a swap in MySQL.
 *
 * This follows a RENAME that hands one replicated table's name to another, with no need to ask
 * MySQL for anything.  Rows that are the same stay untouched.  Where a large target's columns
 * change too, it gets new storage instead, so that its readers need not wait.
 *
 * In the SQL, old rows are "t" and new ones "c".
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "relation/relation.h"
#include "target/columns.h"
#include "target/contents.h"
#include "target/dependents.h"
#include "target/locks.h"
#include "target/provisional.h"
#include "target/refill.h"
#include "target/staging.h"
#include "target/takeover.h"
#include "types/equality.h"
#include "write/deferrable.h"
#include "write/publication.h"
#include "write/remote.h"
#include "target/rebuild.h"

/* Columns that the user has added, and their values in terms of "t". */
typedef struct OwnColumns
{
	List *names;
	List *values;
} OwnColumns;

/* The FROM item that gives some columns of a relation as "c". */
static char *
new_rows_sql(const Mapping *mapping, Oid relation, List *columns)
{
	return psprintf("(SELECT %s FROM %s) c (%s)", target_column_list(columns, NULL),
					target_qualified_name(relation),
					target_column_list(target_staging_columns(mapping), NULL));
}

/* Unless the rows can be `paired` by key, the target must have none left. */
static void
merge_rows(Mapping *mapping, Oid relation, List *columns, bool paired)
{
	const TableRecord *table = mapping->table;
	Target *target = target_open(mapping);
	const char *name = target_qualified_name(table->target);
	const char *own_rows = target_own_rows_sql(table);
	const char *same_key = psprintf("%s AND %s", own_rows, target_key_match_sql(target));
	const char *new_rows = new_rows_sql(mapping, relation, columns);
	const char *old_rows = name;
	const char *prefix = "";

	/*
	 * To pair rows, Citus sends all the new ones to every node, so we skip pairing if the target is
	 * empty.  And Citus can probe a distributed table from a local one only after its keys have
	 * been fetched.
	 */
	if (paired && relation_is_distributed(table->target))
	{
		paired = sql_run("SELECT FROM %s t WHERE %s LIMIT 1", name, own_rows).count > 0;
		old_rows = "old_keys";
		prefix = psprintf("WITH old_keys AS MATERIALIZED (SELECT %s FROM %s t WHERE %s) ",
						  target_column_list(table->target_columns, mapping->key.includes), name,
						  own_rows);
	}

	if (paired && !target_enforces_key(target) &&
		target_has_repeated_key(table, table->target_columns, mapping->key.includes, own_rows))
	{
		/* The new key is shorter, and does not tell the old rows apart. */
		target_check_own_columns(table);
		target_delete_rows(table);
		paired = false;
	}
	if (paired)
	{
		const UniqueKeys *unique_keys = publication_keys_for_outcomes(target);
		const char *update = target_update_sql(target, false);
		const char *renumbers = target_renumbers_sql(target, false);

		sql_run("DELETE FROM %s t WHERE %s AND NOT EXISTS (SELECT FROM %s WHERE %s)", name,
				own_rows, new_rows, target_key_match_sql(target));
		if (unique_keys != NULL && unique_keys->can_make_way)
			sql_run("%s", publication_make_way_sql(target, unique_keys, new_rows, false));
		if (renumbers != NULL && sql_run("SELECT FROM %s t, %s WHERE %s AND (%s) LIMIT 1", name,
										 new_rows, same_key, renumbers)
										 .count > 0)
			target_refuse_renumbering(target);
		if (update != NULL)
			sql_run("%s FROM %s WHERE %s AND NOT %s", update, new_rows, same_key,
					target_same_values_sql(target, NULL));
		sql_run("%s%s FROM %s WHERE NOT EXISTS (SELECT FROM %s t WHERE %s)", prefix,
				target_insert_sql(target), new_rows, old_rows, same_key);
	}
	else
		sql_run("%s FROM %s", target_insert_sql(target), new_rows);
	deferrable_check_target(target);
	target_close(target);
}

/*
 * Lists the columns that the user has added to the target, with SQL for their values: a new row
 * keeps the value of the old row that it is paired with, or else gets the column's default.  Gives
 * false if one is an identity or generated column, which only an INSERT can fill.
 */
static bool
find_own_columns(const TableRecord *table, OwnColumns *own)
{
	SqlRows rows = catalog_query(
		"SELECT attidentity <> '' OR attgenerated <> '', attname::text,"
		"  format('CASE WHEN t.ctid IS NULL THEN (%s)::%s ELSE t.%I END',"
		"   coalesce(pg_get_expr(adbin, adrelid), pg_get_expr(typdefaultbin, 0), 'NULL'),"
		"   format_type(atttypid, atttypmod), attname)"
		" FROM pg_attribute JOIN pg_type y ON y.oid = atttypid"
		" LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum"
		" WHERE attrelid = $1 AND attnum > 0 AND attname <> ALL ($2)",
		param_oid(table->target), param_texts(table->target_columns));

	for (int64 i = 0; i < rows.count; i++)
	{
		SqlRow row = sql_row(&rows, i);

		if (sql_next_bool(&row))
			return false;
		own->names = lappend(own->names, sql_next_text(&row));
		own->values = lappend(own->values, sql_next_text(&row));
	}
	return true;
}

static char *
same_key_sql(const Reshaping *reshaping)
{
	const RowKey *key = &reshaping->new->key;
	StringInfoData sql;

	initStringInfo(&sql);
	for (int i = 0; i < key->count; i++)
	{
		int column = key->columns[i];
		const char *type = target_type_sql(reshaping->new, column);

		/* The old column's collation may ignore case. */
		if (reshaping_was_caseless(reshaping, column) &&
			type_is_collatable(reshaping->new->codec.columns[column].type))
			type = psprintf("%s COLLATE \"default\"", type);

		appendStringInfo(
			&sql, "%s%s", i > 0 ? " AND " : "",
			equality_sql(
				psprintf("t.%s::%s", quote_identifier(reshaping_old_name(reshaping, column)), type),
				psprintf("c.c%d::%s", column + 1, type),
				reshaping->new->codec.columns[column].type));
	}
	return sql.data;
}

/*
 * Whether the old rows are unique in the new key, so that no new row can pair with two.  Our lock
 * keeps that true.
 */
static bool
old_keys_are_unique(const Reshaping *reshaping)
{
	const RowKey *key = &reshaping->new->key;
	List *names = NIL;

	for (int i = 0; i < key->count; i++)
		names = lappend(names, unconstify(char *, reshaping_old_name(reshaping, key->columns[i])));
	target_lock(reshaping->table, reshaping->table->target, ShareRowExclusiveLock);
	return !target_has_repeated_key(reshaping->table, names, NULL, "true");
}

/*
 * Any DDL except adding an index would lock readers out.  So would dropping a cut-over's
 * provisional constraints, which comes first.
 */
static bool
merge_would_lock_out_readers(const Reshaping *reshaping)
{
	const TableRecord *table = reshaping->table;
	const SchemaTable *old = table->definition;
	SchemaTable rest = *schema_table_copy(reshaping->definition);

	rest.index_count = 0;
	for (int i = 0; i < reshaping->definition->index_count; i++)
		for (int j = 0; j < old->index_count; j++)
			if (schema_names_equal(reshaping->definition->indexes[i].name, old->indexes[j].name))
				rest.indexes[rest.index_count++] = reshaping->definition->indexes[i];
	return table->options.follow_ddl &&
		   (!schema_tables_equal(old, &rest) || reshaping_changes_types_or_key(reshaping) ||
			provisional_list(table->target) != NIL);
}

/* Gives false, having changed nothing, where this cannot be done. */
static bool
take_in_new_storage(Reshaping *reshaping, Oid relation, List *columns, bool paired)
{
	const TableRecord *table = reshaping->table;
	const char *pairing = "false";
	OwnColumns own = {0};
	List *values = NIL;

	if (rebuild_would_hide_changes(table->target) || !find_own_columns(table, &own))
		return false;
	if (paired && own.names != NIL)
	{
		if (!old_keys_are_unique(reshaping))
			return false;
		pairing = same_key_sql(reshaping);
	}
	for (int i = 0; i < reshaping->new->codec.column_count; i++)
		values = lappend(values, psprintf("c.c%d", i + 1));
	return refill_from(reshaping, own.names, list_concat(values, own.values),
					   psprintf("%s LEFT JOIN %s t ON %s",
								new_rows_sql(reshaping->new, relation, columns),
								target_qualified_name(table->target), pairing),
					   false);
}

/* Whether each old row can be paired with at most one new one, by a key that survives. */
static bool
rows_can_be_paired(const Reshaping *reshaping)
{
	const RowKey *key = &reshaping->new_shape->target->key;

	if (key->keyless)
		return false;
	for (int i = 0; i < key->count; i++)
		if (!reshaping_holds_old_values(reshaping, key->columns[i]))
			return false;
	return true;
}

bool
takeover_rows(TableRecord *table, SchemaTable *definition, Oid relation, List *columns)
{
	int count = definition->column_count;
	int *old_places = palloc(count * sizeof(int));
	ColumnFills fills = {palloc0(count * sizeof(Bytes)), .replaces_rows = true};
	Reshaping reshaping;
	RoleScope scope;
	bool paired;
	bool taken = true;

	for (int i = 0; i < count; i++)
		old_places[i] = schema_find_column(table->definition, definition->columns[i].name);
	reshaping = reshaping_begin(table, definition, old_places, &fills);
	paired = rows_can_be_paired(&reshaping);

	role_scope_enter(&scope, target_lock(table, table->target, AccessShareLock));
	if (!paired)
		target_check_own_columns(table);
	provisional_note_unchecked(table->id);
	if ((relation_is_large(table->target) || relation_is_large(relation)) &&
		merge_would_lock_out_readers(&reshaping))
		taken = take_in_new_storage(&reshaping, relation, columns, paired);
	else
	{
		if (!paired)
			target_delete_rows(table);
		reshape_columns(&reshaping);
		merge_rows(reshaping.new_shape->target, relation, columns, paired);
		reshape_constraints(&reshaping);
	}
	role_scope_leave(&scope);
	if (taken)
		dependents_refresh_emptied(table);
	return taken;
}

Oid
takeover_stage_rows(const Mapping *mapping)
{
	Oid staging = target_create_staging(mapping);
	RoleScope scope;

	role_scope_enter(&scope, target_lock(mapping->table, mapping->relation, AccessShareLock));
	sql_run("INSERT INTO %s SELECT %s FROM %s", target_qualified_name(staging),
			target_column_list(mapping->column_names, NULL),
			target_qualified_name(mapping->relation));
	role_scope_leave(&scope);
	return staging;
}
