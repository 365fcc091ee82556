/*
 * shard.c
 *		Tables that share one target, in which a column says where each row came from.
 *
 * A migration reaches the shards at different times, so the target has every column that any of
 * them has, each wide enough for all and NULL in the rows of those that lack it.  A column goes
 * when its last shard drops it, and a rename moves one shard's values from one column to another.
 * Only a different key, mode or kind of value is a conflict.
 *
 * Where readers would wait while a large target is rewritten, or a new column is filled, the same
 * changes are made by a rebuild.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "catalog/oids.h"
#include "catalog/source.h"
#include "relation/names.h"
#include "relation/relation.h"
#include "shape/rules.h"
#include "target/columns.h"
#include "target/contents.h"
#include "target/dependents.h"
#include "target/locks.h"
#include "target/rebuild.h"
#include "target/recycle.h"
#include "target/retype.h"
#include "target/shard.h"
#include "types/compatibility.h"
#include "write/deferrable.h"

#define CONFLICT_HINT                                                                              \
	"Make them agree in MySQL, or with the options of mysql_cdc.alter_table(). If the change is "  \
	"meant for every shard, remove them all with mysql_cdc.remove_table(), rename or drop the "    \
	"target, and add them again."

/* What it takes to fit the target to one shard's shape. */
typedef struct Fitting
{
	const TableRecord *table;
	const Shape *shape;
	List *names; /* of the shape's columns */

	/* The columns that get other values in the shard's rows, and those values as SQL. */
	List *assigned;
	List *values;
	List *left; /* those of them that the shard has done with */
} Fitting;

/*
 * The shards of target $1 other than table $2.  There may be thousands, so we query them and do not
 * load their records.
 */
#define SIBLINGS                                                                                   \
	"SELECT id FROM mysql_cdc.table_config c WHERE target = $1 AND id <> $2"                       \
	" AND options ->> 'shard' IS NOT NULL"
#define IS_DROPPED "(SELECT state = 'dropped' FROM mysql_cdc.table_progress WHERE table_id = c.id)"

bool
shard_has_siblings(const TableRecord *table, Oid relation)
{
	return table->options.source_column != NULL &&
		   catalog_query(SIBLINGS " LIMIT 1", param_oid(relation), param_int(table->id)).count > 0;
}

void
shard_choose_name(TableRecord *table, Oid relation, const char *target_name)
{
	const char *name;

	if (table->options.source_column == NULL)
		return;
	name = psprintf("%s.%s", source_load(table->source_id)->name, table->database);

	/*
	 * Choose by the names alone, so that a table never takes over the rows that another table has
	 * left.
	 */
	if (target_name != NULL && !schema_names_equal(target_name, table->name))
		name = psprintf("%s.%s", name, table->name);
	while (catalog_query(SIBLINGS " AND options ->> 'shard' = $3"
								  " AND NOT (source_table = $4 AND " IS_DROPPED ")",
						 param_oid(relation), param_int(table->id), param_text(name),
						 param_text(table->name))
			   .count > 0)
		name = psprintf("%s.%s", name, table->name);
	table->options = options_with_text(&table->options, "shard", name);
	table_save_options(table);
}

/* Describes what all shards of a target must agree on. */
static char *
terms_of(const Shape *shape, List *names)
{
	static const char *const modes[] = {"mirror", "soft_delete", "history", "none"};
	const RowKey *key = &shape->target->key;
	List *columns = NIL;

	Assert(names != NIL);
	for (int i = 0; i < (key->keyless ? 1 : key->count); i++)
		columns = lappend(columns, list_nth(names, key->columns[i]));
	return psprintf("mode %s and %s (%s)", modes[shape->mode], key->keyless ? "no key but" : "key",
					target_column_list(columns, NULL));
}

/* The other shards agree with each other, so comparing with one of them is enough. */
static void
check_terms(const TableRecord *table, const char *terms)
{
	List *ids = sql_ints(catalog_query(SIBLINGS " AND NOT " IS_DROPPED " LIMIT 1",
									   param_oid(table->target), param_int(table->id)));
	const TableRecord *other = ids != NIL ? table_load(linitial_int(ids)) : NULL;
	const char *theirs = other ? terms_of(shape_of_target(other), other->target_columns) : terms;

	if (other != NULL && strcmp(terms, theirs) != 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_TABLE_DEFINITION),
				errmsg("shard %s conflicts with shard %s of %s", table->options.shard,
					   other->options.shard, target_qualified_name(table->target)),
				errdetail("It has %s, and that one has %s.", terms, theirs),
				errhint(CONFLICT_HINT));
}

/* The column is NULL in the rows of each shard that does not write it. */
static char *
add_column_sql(const char *name, Oid type, int32 typmod)
{
	return psprintf("ADD COLUMN %s %s%s", quote_identifier(name),
					format_type_with_typemod(type, typmod),
					target_null_default_sql(type) ? " DEFAULT NULL" : "");
}

/* The action of ALTER TABLE that makes the target fit for a column, or NULL if it is. */
static char *
action_for(const TableRecord *table, const Mapping *mapping, int column, const char *name)
{
	const ValueCodec *codec = &mapping->codec.columns[column];
	AttrNumber number = get_attnum(table->target, name);
	Oid type;
	int32 typmod;
	int32 wider_typmod;
	Oid collation;

	if (number <= 0)
		return add_column_sql(name, codec->type, codec->typmod);
	get_atttypetypmodcoll(table->target, number, &type, &typmod, &collation);
	if ((type == codec->type && typmod == codec->typmod) ||
		type_holds(type, typmod, codec->type, codec->typmod))
		return NULL;
	if (type_holds(codec->type, codec->typmod, type, typmod))
		return retype_action(table->target, name, codec->type, codec->typmod);
	if (!numeric_for_both(type, typmod, codec->type, codec->typmod, &wider_typmod))
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("shard %s conflicts with the others of %s", table->options.shard,
					   target_qualified_name(table->target)),
				errdetail("Its column \"%s\" is %s, and the target's is %s.", name,
						  target_type_sql(mapping, column), format_type_with_typemod(type, typmod)),
				errhint(CONFLICT_HINT));
	return retype_action(table->target, name, NUMERICOID, wider_typmod);
}

static void
alter_target(const TableRecord *table, const char *action)
{
	if (!table->options.follow_ddl)
		ereport(ERROR, errcode(ERRCODE_INVALID_TABLE_DEFINITION),
				errmsg("target %s does not follow DDL, and shard %s needs a change to it",
					   target_qualified_name(table->target), table->options.shard),
				errhint("Use ALTER TABLE ... %s.", action));
	dependents_alter_table(table, action);
}

/* Another shard may be about to make the same change, so we decide again once we hold the lock. */
static void
provide_column(const TableRecord *table, const Mapping *mapping, int column, const char *name)
{
	const char *action = action_for(table, mapping, column, name);

	if (action == NULL)
		return;
	lock_out_readers(table->target);
	action = action_for(table, mapping, column, name);
	if (table->options.follow_ddl && get_attnum(table->target, name) <= 0 &&
		recycle_is_needed(table->target, 1))
		action = recycle_column(table, name, target_type_sql(mapping, column), "NULL");
	if (action != NULL)
		alter_target(table, action);
}

static void
drop_if_unused(const TableRecord *table, const char *name)
{
	/* If two shards drop the column at once, this lock makes the second see that the first has. */
	relation_lock(table->target, ShareUpdateExclusiveLock);
	if (catalog_query(SIBLINGS " AND $3 = ANY (target_columns) LIMIT 1", param_oid(table->target),
					  param_int(table->id), param_text(name))
			.count > 0)
		return;
	alter_target(table, psprintf("DROP COLUMN %s", quote_identifier(name)));
}

static void
assign(Fitting *fitting, char *name, const char *value)
{
	fitting->assigned = lappend(fitting->assigned, name);
	fitting->values = lappend(fitting->values, unconstify(char *, value));
}

static void
plan_values(Fitting *fitting, const int *old_places, const Row *fills)
{
	const TableRecord *table = fitting->table;
	const Shape *shape = fitting->shape;
	List *names = fitting->names;
	List *renamed = NIL;
	ListCell *cell;

	foreach(cell, names)
	{
		int i = foreach_current_index(cell);
		const char *old =
			old_places[i] >= 0 ? list_nth(table->target_columns, old_places[i]) : NULL;

		if (old != NULL && strcmp(old, lfirst(cell)) != 0)
		{
			assign(fitting, lfirst(cell), quote_identifier(old));
			renamed = lappend(renamed, unconstify(char *, old));
		}
		else if (old == NULL && fills != NULL && !fills->nulls[i])
			assign(fitting, lfirst(cell),
				   quote_literal_cstr(mapping_value_text(shape->target, i, fills->values[i])));
		else if (old == NULL && names_position(table->target_columns, lfirst(cell)) >= 0)
			assign(fitting, lfirst(cell), "NULL");
	}

	/*
	 * Clear the columns that this shard no longer writes.  A target that keeps the past spares
	 * them, unless the options are new and hide something.  But a renamed column is always cleared:
	 * its past has moved to the new name, and a copy under the old name would escape a rule that
	 * hides the column.
	 */
	foreach(cell, table->target_columns)
	{
		if (names_position(names, lfirst(cell)) >= 0 ||
			get_attnum(table->target, lfirst(cell)) <= 0 ||
			(mode_keeps_past(shape->mode) && !names_include(renamed, lfirst(cell)) &&
			 (table->options.edition == table->target_options.edition ||
			  !rules_hide_something(&table->options))))
			continue;
		assign(fitting, lfirst(cell), "NULL");
		fitting->left = lappend(fitting->left, lfirst(cell));
	}
}

static void
assign_values(const Fitting *fitting)
{
	const TableRecord *table = fitting->table;
	StringInfoData sql;

	initStringInfo(&sql);
	for (int i = 0; i < list_length(fitting->assigned); i++)
		appendStringInfo(&sql, "%s%s = %s", i > 0 ? ", " : "",
						 quote_identifier(list_nth(fitting->assigned, i)),
						 (char *) list_nth(fitting->values, i));
	sql_run("UPDATE %s t SET %s WHERE %s", target_qualified_name(table->target), sql.data,
			target_own_rows_sql(table));
	deferrable_check_relation(table->target);
}

bool
shard_move_values(const TableRecord *table, char *from, char *to)
{
	Oid target = table->target;
	Fitting fitting = {table};
	RoleScope scope;
	Oid from_type, to_type, collation;
	int32 from_typmod, to_typmod;
	bool fits;

	role_scope_enter(&scope, target_lock(table, target, AccessShareLock));

	/* Another shard may be about to add the column, so we look again once we hold the lock. */
	if (get_attnum(target, to) <= 0)
		lock_out_readers(target);
	get_atttypetypmodcoll(target, get_attnum(target, from), &from_type, &from_typmod, &collation);
	if (get_attnum(target, to) <= 0)
		alter_target(table, add_column_sql(to, from_type, from_typmod));
	get_atttypetypmodcoll(target, get_attnum(target, to), &to_type, &to_typmod, &collation);
	fits = to_type == from_type && to_typmod == from_typmod && !target_has_values(table, to);
	if (fits)
	{
		assign(&fitting, to, quote_identifier(from));
		assign(&fitting, from, "NULL");
		assign_values(&fitting);
	}
	role_scope_leave(&scope);
	return fits;
}

static void
fit(void *arg)
{
	const Fitting *fitting = arg;
	const TableRecord *table = fitting->table;
	ListCell *cell;

	foreach(cell, fitting->names)
		provide_column(table, fitting->shape->target, foreach_current_index(cell), lfirst(cell));
	if (fitting->assigned != NIL)
		assign_values(fitting);
	foreach(cell, fitting->left)
	{
		if (table->options.follow_ddl && !mode_keeps_past(fitting->shape->mode))
			drop_if_unused(table, lfirst(cell));
	}
}

/* Gives false, having changed nothing, where this cannot be done or would gain nothing. */
static bool
fit_in_new_storage(Fitting *fitting)
{
	const TableRecord *table = fitting->table;
	bool alters = false;
	Rebuild *rebuild;
	ListCell *cell;

	foreach(cell, fitting->names)
		alters |= action_for(table, fitting->shape->target, foreach_current_index(cell),
							 lfirst(cell)) != NULL;
	if (!alters || !table->options.follow_ddl || !relation_is_large(table->target) ||
		(fitting->assigned != NIL && rebuild_would_hide_changes(table->target)))
		return false;
	rebuild = rebuild_rehearse(table, fit, fitting);
	if (rebuild == NULL || !(rebuild->writes_files || fitting->assigned != NIL))
		return false;

	rebuild->changed_rows = target_own_rows_sql(table);
	rebuild->keeps_rows = true;
	foreach(cell, fitting->assigned)
		rebuild->keeps_rows &= get_attnum(table->target, lfirst(cell)) <= 0;
	if (rebuild_fill(rebuild, fitting->assigned, fitting->values, NULL) < 0)
		return false;
	rebuild_finish(rebuild, fit, fitting);
	return true;
}

List *
shard_fit_target(const TableRecord *table, const Shape *shape, const int *old_places,
				 const Row *fills)
{
	const SchemaTable *definition = shape->target->definition;
	List *names = NIL;
	Fitting fitting;
	RoleScope scope;

	for (int i = 0; i < definition->column_count; i++)
		names = lappend(
			names, names_existing_column(table, table->target, definition->columns[i].name, names));
	check_terms(table, terms_of(shape, names));

	role_scope_enter(&scope, target_lock(table, table->target, AccessShareLock));
	fitting = (Fitting){table, shape, names};
	if (old_places != NULL)
		plan_values(&fitting, old_places, fills);
	if (!fit_in_new_storage(&fitting))
		fit(&fitting);
	role_scope_leave(&scope);
	return names;
}
