/*
 * alter.c
 *		Bringing a target from one definition to another.
 *
 * Columns are dropped, renamed, changed and added first.  Constraints and indexes come last, since
 * the rows may be replaced in between.  Of an adopted target, only what replication needs is
 * changed; its defaults, comments and wider types are the user's.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "target/alter.h"
#include "target/create.h"
#include "target/indexes.h"
#include "target/names.h"
#include "target/relation.h"
#include "types/compatibility.h"

typedef struct Reshaping
{
	TableRecord *table;
	const Mapping *old;
	const Mapping *new;
	const int *origins;
	const Bytes *fills; /* NULL when the rows are about to be replaced */
	bool ours;
	List *names;
	List *ids;
	StringInfoData actions;
} Reshaping;

static void add_action(Reshaping *reshaping, const char *format, ...) pg_attribute_printf(2, 3);

static void
add_action(Reshaping *reshaping, const char *format, ...)
{
	StringInfo actions = &reshaping->actions;
	int needed = 0;

	if (actions->len > 0)
		appendStringInfoString(actions, ", ");
	do
	{
		va_list arguments;

		enlargeStringInfo(actions, needed);
		va_start(arguments, format);
		needed = appendStringInfoVA(actions, format, arguments);
		va_end(arguments);
	} while (needed != 0);
}

/* Actions that run together rewrite the table only once. */
static void
run_actions(Reshaping *reshaping)
{
	if (reshaping->actions.len > 0)
		sql_run("ALTER TABLE %s %s", target_qualified_name(reshaping->table->target),
				reshaping->actions.data);
	resetStringInfo(&reshaping->actions);
}

static const char *
quoted_name(const Reshaping *reshaping, int column)
{
	return quote_identifier(list_nth(reshaping->names, column));
}

static bool
keeps_values(const Reshaping *reshaping, int column)
{
	int origin = reshaping->origins[column];

	return origin >= 0 && type_change_keeps_values(&reshaping->old->definition->columns[origin],
												   &reshaping->new->definition->columns[column]);
}

static void
assign_ids(Reshaping *reshaping)
{
	int highest = 0;
	ListCell *cell;

	foreach(cell, reshaping->table->column_ids)
		highest = Max(highest, lfirst_int(cell));

	/* A new id for a column that loses its values takes our indexes off it first. */
	for (int i = 0; i < reshaping->new->definition->column_count; i++)
		reshaping->ids = lappend_int(
			reshaping->ids, keeps_values(reshaping, i) ?
								list_nth_int(reshaping->table->column_ids, reshaping->origins[i]) :
								++highest);
}

static void
drop_columns(Reshaping *reshaping)
{
	Bitmapset *kept = NULL;
	ListCell *cell;

	for (int i = 0; i < reshaping->new->definition->column_count; i++)
		if (reshaping->origins[i] >= 0)
			kept = bms_add_member(kept, reshaping->origins[i]);
	foreach(cell, reshaping->table->target_columns)
	{
		if (!bms_is_member(foreach_current_index(cell), kept))
			add_action(reshaping, "DROP COLUMN IF EXISTS %s", quote_identifier(lfirst(cell)));
	}
	run_actions(reshaping);
}

static List *
present_column_names(Oid relation)
{
	List *names = NIL;
	char *name;

	for (AttrNumber number = 1; (name = get_attname(relation, number, true)) != NULL; number++)
		names = lappend(names, name);
	return names;
}

static void
rename_column(Reshaping *reshaping, int column, char *name)
{
	add_action(reshaping, "RENAME COLUMN %s TO %s", quoted_name(reshaping, column),
			   quote_identifier(name));
	run_actions(reshaping);
	lfirst(list_nth_cell(reshaping->names, column)) = name;
}

/* Names may trade places, so those that change step aside first. */
static void
name_columns(Reshaping *reshaping)
{
	const SchemaTable *definition = reshaping->new->definition;
	Bitmapset *unnamed = NULL;
	List *taken;

	for (int i = 0; i < definition->column_count; i++)
	{
		int origin = reshaping->origins[i];

		reshaping->names =
			lappend(reshaping->names,
					origin >= 0 ? list_nth(reshaping->table->target_columns, origin) : NULL);
		if (origin >= 0 && schema_names_equal(reshaping->old->definition->columns[origin].name,
											  definition->columns[i].name))
			continue;
		unnamed = bms_add_member(unnamed, i);
		if (origin >= 0)
			rename_column(reshaping, i, psprintf("mysql_cdc_renaming_%d", i));
	}

	taken = present_column_names(reshaping->table->target);
	for (int i = -1; (i = bms_next_member(unnamed, i)) >= 0;)
	{
		taken = lappend(taken, names_column(definition->columns[i].name, taken));
		if (reshaping->origins[i] >= 0)
			rename_column(reshaping, i, llast(taken));
		else
			lfirst(list_nth_cell(reshaping->names, i)) = llast(taken);
	}
}

/* Returns whether it took the column's default away. */
static bool
change_type(Reshaping *reshaping, int column)
{
	const ValueCodec *codec = &reshaping->new->codec.columns[column];
	const ValueCodec *old = &reshaping->old->codec.columns[reshaping->origins[column]];
	Oid relation = reshaping->table->target;
	const char *name = quoted_name(reshaping, column);
	Oid type;
	int32 typmod;
	Oid collation;

	if (codec->type == old->type && codec->typmod == old->typmod)
		return false;
	get_atttypetypmodcoll(relation, get_attnum(relation, list_nth(reshaping->names, column)), &type,
						  &typmod, &collation);
	if ((type == codec->type && typmod == codec->typmod) ||
		((!reshaping->ours || type != old->type) &&
		 type_holds(type, typmod, codec->type, codec->typmod)))
		return false;

	if (keeps_values(reshaping, column))
	{
		if (reshaping->ours)
			add_action(reshaping, "ALTER COLUMN %s DROP DEFAULT", name);
		add_action(reshaping, "ALTER COLUMN %s TYPE %s", name,
				   target_type_sql(reshaping->new, column));
	}
	else
		add_action(reshaping,
				   "ALTER COLUMN %s DROP DEFAULT, ALTER COLUMN %s DROP NOT NULL,"
				   " ALTER COLUMN %s TYPE %s USING NULL",
				   name, name, name, target_type_sql(reshaping->new, column));
	return true;
}

static void
change_columns(Reshaping *reshaping)
{
	const Mapping *new = reshaping->new;
	const char **defaults = palloc0(new->codec.column_count * sizeof(char *));

	for (int i = 0; i < new->codec.column_count; i++)
	{
		int origin = reshaping->origins[i];
		const char *name = quoted_name(reshaping, i);
		const char *present = NULL;
		const char *wanted = target_default_sql(new, i);

		if (origin >= 0)
		{
			if (!change_type(reshaping, i))
				present = target_default_sql(reshaping->old, origin);
			if (!new->definition->columns[i].not_null &&
				reshaping->old->definition->columns[origin].not_null)
				add_action(reshaping, "ALTER COLUMN %s DROP NOT NULL", name);
			if (!reshaping->ours)
				continue;
		}
		else
		{
			if (reshaping->fills != NULL && reshaping->fills[i].data != NULL)
				present = target_constant_sql(new, i, reshaping->fills[i]);
			add_action(reshaping, "ADD COLUMN %s %s%s%s%s", name, target_type_sql(new, i),
					   present ? " DEFAULT " : "", present ? present : "",
					   present && new->definition->columns[i].not_null ? " NOT NULL" : "");
		}
		if (strcmp(present ? present : "", wanted ? wanted : "") != 0)
			defaults[i] = wanted ? psprintf("SET DEFAULT %s", wanted) : "DROP DEFAULT";
	}
	run_actions(reshaping);

	for (int i = 0; i < new->codec.column_count; i++)
		if (defaults[i] != NULL)
			add_action(reshaping, "ALTER COLUMN %s %s", quoted_name(reshaping, i), defaults[i]);
	run_actions(reshaping);
}

static void
reshape(Reshaping *reshaping, SchemaTable *definition)
{
	TableRecord *table = reshaping->table;
	const SchemaTable *old = table->definition;

	assign_ids(reshaping);
	indexes_drop_unwanted(table, definition, reshaping->ids);
	if (!table->options.follow_ddl)
	{
		target_adopt(table, definition, table->target);
		table->column_ids = reshaping->ids;
		return;
	}

	drop_columns(reshaping);
	name_columns(reshaping);
	change_columns(reshaping);
	table->definition = definition;
	table->target_columns = reshaping->names;
	table->column_ids = reshaping->ids;
	if (reshaping->ours)
		target_set_comments(table, old, reshaping->origins);
}

static void
constrain(Reshaping *reshaping)
{
	const TableRecord *table = reshaping->table;
	Target *target = target_open(mapping_create(table, table->definition, 0));

	for (int i = 0; reshaping->ours && i < table->definition->column_count; i++)
		if (table->definition->columns[i].not_null && !target_attribute(target, i)->attnotnull)
			add_action(reshaping, "ALTER COLUMN %s SET NOT NULL", target_column_sql(target, i));
	target_close(target);
	run_actions(reshaping);
	indexes_build(table);
}

static Reshaping
begin_reshaping(TableRecord *table, const SchemaTable *definition, const int *origins)
{
	TableRecord *before = memcpy(palloc(sizeof(TableRecord)), table, sizeof(TableRecord));
	Reshaping reshaping = {
		.table = table,
		.new = mapping_create(table, definition, 0),
		.origins = origins,
		.ours = table->naming != NAMING_ADOPTED && table->options.follow_ddl,
	};

	/* A declared key is in terms of the new definition. */
	before->options.key = NIL;
	reshaping.old = mapping_create(before, before->definition, 0);
	initStringInfo(&reshaping.actions);
	return reshaping;
}

void
target_alter(TableRecord *table, SchemaTable *definition, const int *origins, const Bytes *fills)
{
	Reshaping reshaping = begin_reshaping(table, definition, origins);
	RoleScope scope;

	reshaping.fills = fills;
	role_scope_enter(&scope, target_lock(table, table->target, AccessShareLock));
	reshape(&reshaping, definition);
	constrain(&reshaping);
	role_scope_leave(&scope);
}

/* Whether each old row can be paired with at most one new one, by a key that survives. */
static bool
rows_can_be_paired(const Reshaping *reshaping)
{
	const RowKey *key = &reshaping->new->key;

	if (key->keyless)
		return false;
	for (int i = 0; i < key->count; i++)
		if (!keeps_values(reshaping, key->columns[i]))
			return false;
	return true;
}

static char *
column_list(List *names, const bool *chosen)
{
	StringInfoData sql;
	ListCell *cell;

	initStringInfo(&sql);
	foreach(cell, names)
	{
		if (chosen == NULL || chosen[foreach_current_index(cell)])
			appendStringInfo(&sql, "%s%s", sql.len > 0 ? ", " : "", quote_identifier(lfirst(cell)));
	}
	return sql.data;
}

static bool
has_repeated_key(Oid relation, List *names, const RowKey *key)
{
	return sql_run("SELECT FROM %s GROUP BY %s HAVING count(*) > 1 LIMIT 1",
				   target_qualified_name(relation), column_list(names, key->includes))
			   .count > 0;
}

static void
merge_rows(const TableRecord *table, Oid relation, List *columns, bool paired)
{
	Mapping *mapping = mapping_create(table, table->definition, 0);
	Target *target = target_open(mapping);
	const char *name = target_qualified_name(table->target);
	const char *same_key = target_key_match_sql(target);
	const char *new_rows = psprintf("(SELECT %s FROM %s) c (%s)", column_list(columns, NULL),
									target_qualified_name(relation),
									column_list(target_staging_columns(mapping), NULL));

	if (paired && !target_enforces_key(target) &&
		has_repeated_key(table->target, table->target_columns, &mapping->key))
	{
		target_delete_rows(table);
		paired = false;
	}
	if (paired)
	{
		sql_run("DELETE FROM %s t WHERE NOT EXISTS (SELECT FROM %s WHERE %s)", name, new_rows,
				same_key);
		sql_run("%s FROM %s WHERE %s AND NOT %s", target_update_sql(target, false), new_rows,
				same_key, target_same_values_sql(target, NULL));
	}
	sql_run("%s FROM %s%s", target_insert_sql(target), new_rows,
			paired ? psprintf(" WHERE NOT EXISTS (SELECT FROM %s t WHERE %s)", name, same_key) :
					 "");
	target_close(target);
}

void
target_replace_rows(TableRecord *table, SchemaTable *definition, Oid relation, List *columns)
{
	int *origins = palloc(definition->column_count * sizeof(int));
	Reshaping reshaping;
	RoleScope scope;
	bool paired;

	for (int i = 0; i < definition->column_count; i++)
		origins[i] = schema_find_column(table->definition, definition->columns[i].name);
	reshaping = begin_reshaping(table, definition, origins);
	paired = rows_can_be_paired(&reshaping);

	role_scope_enter(&scope, target_lock(table, table->target, AccessShareLock));
	if (!paired)
		target_delete_rows(table);
	reshape(&reshaping, definition);
	merge_rows(table, relation, columns, paired);
	constrain(&reshaping);
	role_scope_leave(&scope);
}

bool
target_has_nulls(const TableRecord *table, int column)
{
	RoleScope scope;
	SqlRows rows;

	role_scope_enter(&scope, target_lock(table, table->target, AccessShareLock));
	rows = sql_run("SELECT FROM %s WHERE %s IS NULL LIMIT 1", target_qualified_name(table->target),
				   quote_identifier(list_nth(table->target_columns, column)));
	role_scope_leave(&scope);
	return rows.count > 0;
}

/* Not TRUNCATE, which would show a reader with an older snapshot an empty table. */
void
target_delete_rows(const TableRecord *table)
{
	RoleScope scope;

	role_scope_enter(&scope, target_lock(table, table->target, RowExclusiveLock));
	sql_run("DELETE FROM %s", target_qualified_name(table->target));
	role_scope_leave(&scope);
}

void
target_check_key(const Mapping *mapping)
{
	const char *label = table_label(mapping->table);
	RoleScope scope;

	role_scope_enter(&scope, target_lock(mapping->table, mapping->relation, AccessShareLock));
	if (has_repeated_key(mapping->relation, mapping->column_names, &mapping->key))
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
			column_list(mapping->column_names, NULL), target_qualified_name(mapping->relation));
	role_scope_leave(&scope);
	return staging;
}
