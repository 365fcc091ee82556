/*
 * contents.c
 *		Statements on all the rows that a table has in its target.
 */
#include "postgres.h"

#include "catalog/pg_inherits.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "relation/comparison.h"
#include "relation/relation.h"
#include "target/contents.h"
#include "target/provisional.h"
#include "catalog/events.h"
#include "relation/blame.h"

bool
target_has_repeated_key(const TableRecord *table, List *names, const bool *key,
						const char *condition)
{
	char *columns = target_column_list(names, key);
	ListCell *cell;

	/* Keys that differ in case are two keys, whatever compare_as has made of their columns. */
	foreach(cell, table->options.compare_as != COMPARE_AS_UNSAID ? names : NIL)
	{
		if ((key == NULL || key[foreach_current_index(cell)]) && table->naming != NAMING_ADOPTED &&
			type_is_collatable(get_atttype(table->target, get_attnum(table->target, lfirst(cell)))))
			columns = psprintf("%s, %s", columns, exact_text_sql(quote_identifier(lfirst(cell))));
	}
	return sql_run("SELECT FROM %s t WHERE %s GROUP BY %s HAVING count(*) > 1 LIMIT 1",
				   target_qualified_name(table->target), condition, columns)
			   .count > 0;
}

static bool
has_row_where(const TableRecord *table, const char *condition)
{
	RoleScope scope;
	SqlRows rows;

	role_scope_enter(&scope, target_lock(table, table->target, AccessShareLock));
	blame_reading(true);
	rows = sql_run("SELECT FROM %s t WHERE %s AND %s LIMIT 1", target_qualified_name(table->target),
				   target_own_rows_sql(table), condition);
	blame_reading(false);
	role_scope_leave(&scope);
	return rows.count > 0;
}

bool
target_has_rows(const TableRecord *table)
{
	return has_row_where(table, "true");
}

bool
target_has_values(const TableRecord *table, const char *name)
{
	return has_row_where(table, psprintf("num_nonnulls(t.%s) > 0", quote_identifier(name)));
}

void
target_check_own_columns(const TableRecord *table)
{
	const char *target = target_qualified_name(table->target);
	RoleScope scope;
	SqlRows columns;

	/*
	 * Skip a column with a default, which fills itself, and a column of another shard, which is
	 * NULL in our rows.
	 */
	role_scope_enter(&scope, target_lock(table, table->target, AccessShareLock));
	columns = sql_run("SELECT attname::text FROM pg_attribute WHERE attrelid = %u"
					  " AND attnum > 0 AND NOT attisdropped AND NOT atthasdef"
					  " AND attidentity = '' ORDER BY attnum",
					  table->target);

	for (int i = 0; i < columns.count; i++)
	{
		SqlRow row = sql_row(&columns, i);
		const char *name = sql_next_text(&row);

		if (names_position(table->target_columns, name) < 0 && target_has_values(table, name))
			ereport(
				ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
				errmsg("replacing the rows would erase the values in column \"%s\" of %s", name,
					   target),
				errdetail("There is no key by which its rows could be paired with the new ones."),
				errhint(
					"Save the values and set the column to NULL, then call mysql_cdc.resume()."));
	}
	role_scope_leave(&scope);
}

/* Uses DELETE, since after TRUNCATE a reader with an older snapshot would see an empty table. */
void
target_delete_rows(const TableRecord *table)
{
	target_delete_rows_where(table, "true");
}

void
target_delete_rows_where(const TableRecord *table, const char *condition)
{
	RoleScope scope;

	role_scope_enter(&scope, target_lock(table, table->target, RowExclusiveLock));
	if (has_subclass(table->target))
		target_check_relatives(table->target);
	sql_run("DELETE FROM %s t WHERE %s AND %s", target_qualified_name(table->target),
			target_own_rows_sql(table), condition);
	role_scope_leave(&scope);
	provisional_note_unchecked(table->id);
}

void
target_check_key(const Shape *shape)
{
	const Mapping *mapping = shape->target;
	const char *label = table_label(mapping->table);
	RoleScope scope;

	if (shape->mode != MODE_MIRROR || mapping->key.keyless ||
		(!mapping->key.declared && !altered_values_exist(mapping->table->id, NULL)))
		return;
	role_scope_enter(&scope, target_lock(mapping->table, mapping->relation, AccessShareLock));
	if (target_has_repeated_key(mapping->table, mapping->column_names, mapping->key.includes,
								target_own_rows_sql(mapping->table)))
		ereport(ERROR, errcode(ERRCODE_UNIQUE_VIOLATION),
				mapping->key.declared ?
					errmsg("the key named for MySQL table %s is not unique", label) :
					errmsg("two keys of MySQL table %s become equal in Postgres", label),
				errhint(mapping->key.declared ? DECLARED_KEY_HINT : COLLIDING_KEYS_HINT));
	role_scope_leave(&scope);
}
