/*
 * contents.c
 *		Statements on all the rows that a table has in its target.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "target/contents.h"
#include "target/create.h"
#include "target/deferrable.h"
#include "target/provisional.h"
#include "target/publication.h"
#include "target/relation.h"
#include "target/remote.h"

bool
target_has_repeated_key(Oid relation, List *names, const bool *key, const char *condition)
{
	return sql_run("SELECT FROM %s t WHERE %s GROUP BY %s HAVING count(*) > 1 LIMIT 1",
				   target_qualified_name(relation), condition, target_column_list(names, key))
			   .count > 0;
}

char *
target_rows_sql(const Mapping *mapping, Oid relation, List *columns)
{
	return psprintf("(SELECT %s FROM %s) c (%s)", target_column_list(columns, NULL),
					target_qualified_name(relation),
					target_column_list(target_staging_columns(mapping), NULL));
}

void
target_merge_rows(const Shape *shape, Oid relation, List *columns, bool paired, bool gains_columns)
{
	Mapping *mapping = shape->target;
	const TableRecord *table = mapping->table;
	bool *data = palloc0(mapping->codec.column_count * sizeof(bool));
	Target *target = target_open(mapping);
	const char *name = target_qualified_name(table->target);
	const char *own_rows = target_own_rows_sql(table);
	const char *same_key = psprintf("%s AND %s", own_rows, target_key_match_sql(target));
	const char *new_rows = target_rows_sql(mapping, relation, columns);
	const char *old_rows = name;
	const char *prefix = "";

	/*
	 * To pair rows, Citus sends all the new ones to every node, so a first copy does without.  It
	 * can probe a distributed table from a local one only once its keys have been fetched.
	 */
	if (paired && relation_is_distributed(table->target))
	{
		paired = sql_run("SELECT FROM %s t WHERE %s LIMIT 1", name, own_rows).count > 0;
		old_rows = "old_keys";
		prefix = psprintf("WITH old_keys AS MATERIALIZED (SELECT %s FROM %s t WHERE %s) ",
						  target_column_list(table->target_columns, mapping->key.includes), name,
						  own_rows);
	}

	/* A row that has not changed keeps its system columns, unless those are new. */
	memset(data, true, shape->data_count);
	if (paired && !target_enforces_key(target) &&
		target_has_repeated_key(table->target, table->target_columns, mapping->key.includes,
								own_rows))
	{
		target_delete_rows(table);
		paired = false;
	}
	if (paired)
	{
		const UniqueKeys *unique_keys = publication_unique_keys(target);

		sql_run("DELETE FROM %s t WHERE %s AND NOT EXISTS (SELECT FROM %s WHERE %s)", name,
				own_rows, new_rows, target_key_match_sql(target));
		if (unique_keys != NULL && unique_keys->can_make_way)
			sql_run("%s", publication_make_way_sql(target, unique_keys, new_rows, false));
		if (!remote_has_nothing_to_update(mapping))
			sql_run("%s FROM %s WHERE %s AND NOT %s", target_update_sql(target, false), new_rows,
					same_key, target_same_values_sql(target, gains_columns ? NULL : data));
		sql_run("%s%s FROM %s WHERE NOT EXISTS (SELECT FROM %s t WHERE %s)", prefix,
				target_insert_sql(target), new_rows, old_rows, same_key);
	}
	else
		sql_run("%s FROM %s", target_insert_sql(target), new_rows);
	deferrable_check_target(target);
	target_close(target);
}

bool
target_has_nulls(const TableRecord *table, int column)
{
	const Shape *shape = shape_of_target(table);
	int place = shape->data_count - 1;
	RoleScope scope;
	SqlRows rows;

	while (place >= 0 && shape->mirrored[place] != column)
		place--;
	if (place < 0 || shape->mode == MODE_NONE || shape->filtered)
		return true;
	role_scope_enter(&scope, target_lock(table, table->target, AccessShareLock));
	rows = sql_run("SELECT FROM %s t WHERE %s AND %s IS NULL LIMIT 1",
				   target_qualified_name(table->target), target_own_rows_sql(table),
				   quote_identifier(list_nth(table->target_columns, place)));
	role_scope_leave(&scope);
	return rows.count > 0;
}

void
target_check_own_columns(const TableRecord *table)
{
	const char *target = target_qualified_name(table->target);

	/* A column with a default fills itself, and one of another shard is NULL here. */
	SqlRows columns = sql_run("SELECT attname::text FROM pg_attribute WHERE attrelid = %u"
							  " AND attnum > 0 AND NOT attisdropped AND NOT atthasdef"
							  " AND attidentity = '' ORDER BY attnum",
							  table->target);

	for (int i = 0; i < columns.count; i++)
	{
		SqlRow row = sql_row(&columns, i);
		const char *name = sql_next_text(&row);

		if (names_position(table->target_columns, name) < 0 &&
			sql_run("SELECT FROM %s t WHERE %s AND t.%s IS NOT NULL LIMIT 1", target,
					target_own_rows_sql(table), quote_identifier(name))
					.count > 0)
			ereport(
				ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
				errmsg("a new copy would erase the values in column \"%s\" of %s", name, target),
				errdetail("There is no key by which its rows could be paired with the new ones."),
				errhint(
					"Save the values and set the column to NULL, then call mysql_cdc.resume()."));
	}
}

/* Not TRUNCATE, which would show a reader with an older snapshot an empty table. */
void
target_delete_rows(const TableRecord *table)
{
	RoleScope scope;

	role_scope_enter(&scope, target_lock(table, table->target, RowExclusiveLock));
	sql_run("DELETE FROM %s t WHERE %s", target_qualified_name(table->target),
			target_own_rows_sql(table));
	role_scope_leave(&scope);
	provisional_note_unchecked(table->id);
}

void
target_check_key(const Mapping *mapping)
{
	const char *label = table_label(mapping->table);
	RoleScope scope;

	role_scope_enter(&scope, target_lock(mapping->table, mapping->relation, AccessShareLock));
	if (target_has_repeated_key(mapping->relation, mapping->column_names, mapping->key.includes,
								"true"))
		ereport(ERROR, errcode(ERRCODE_UNIQUE_VIOLATION),
				mapping->key.declared ?
					errmsg("the key named for MySQL table %s is not unique", label) :
					errmsg("two keys of MySQL table %s become equal in Postgres", label),
				errhint(mapping->key.declared ? DECLARED_KEY_HINT : COLLIDING_KEYS_HINT));
	role_scope_leave(&scope);
}

Oid
target_stage_rows(const Mapping *mapping)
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
