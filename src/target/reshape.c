/*
 * reshape.c
 *		The DDL that brings a target from one definition to another.
 *
 * reshaping.c says what the change means for each column, and this file carries that out.  Columns
 * are dropped, renamed, changed and added first; constraints and indexes come last.  In an adopted
 * target we change only what replication needs, since its defaults, comments and wider types are
 * the user's.
 *
 * Once the rows have been mended, the same steps run again with no change of definition.  That
 * gives each pending column its real name, and sets any NOT NULL that is due.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "relation/names.h"
#include "relation/relation.h"
#include "target/caseless.h"
#include "target/columns.h"
#include "target/create.h"
#include "target/dependents.h"
#include "target/identity.h"
#include "target/indexes.h"
#include "target/locks.h"
#include "target/provisional.h"
#include "target/recycle.h"
#include "target/reshape.h"
#include "target/retype.h"
#include "target/rewrite.h"
#include "target/shard.h"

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
		dependents_alter_table(reshaping->table, reshaping->actions.data);
	resetStringInfo(&reshaping->actions);
}

static const char *
quoted_name(const Reshaping *reshaping, int column)
{
	return quote_identifier(list_nth(reshaping->names, column));
}

static void
assign_ids(Reshaping *reshaping)
{
	int highest = 0;
	ListCell *cell;

	foreach(cell, reshaping->table->column_ids)
		highest = Max(highest, lfirst_int(cell));

	for (int i = 0; i < reshaping->new->definition->column_count; i++)
		reshaping->ids = lappend_int(reshaping->ids, reshaping_keeps_id(reshaping, i) ?
														 list_nth_int(reshaping->table->column_ids,
																	  reshaping->old_places[i]) :
														 ++highest);
}

/* Sets hidden columns to NULL, in a target whose columns we may not drop. */
static void
blank_hidden_columns(const Reshaping *reshaping)
{
	const TableRecord *table = reshaping->table;
	ListCell *cell;

	foreach(cell, table->target_columns)
	{
		int column = foreach_current_index(cell);

		if (!reshaping_continues(reshaping, column) &&
			reshaping_becomes_hidden(reshaping, column) &&
			get_attnum(table->target, lfirst(cell)) > 0)
			sql_run("UPDATE %s SET %s = NULL", target_qualified_name(table->target),
					quote_identifier(lfirst(cell)));
	}
}

/* A dropped column that stays for its past values is to be NULL in new rows. */
static void
retire_column(Reshaping *reshaping, const char *name)
{
	const char *null =
		target_null_default_sql(reshaping_describe_column(reshaping, name)->atttypid);

	add_action(reshaping, "ALTER COLUMN %1$s DROP NOT NULL, ALTER COLUMN %1$s %2$s",
			   quote_identifier(name), null ? "SET DEFAULT NULL" : "DROP DEFAULT");
}

static void
drop_columns(Reshaping *reshaping)
{
	ListCell *cell;

	foreach(cell, reshaping->table->target_columns)
	{
		int column = foreach_current_index(cell);

		if (reshaping_continues(reshaping, column))
			continue;
		if (reshaping->keeps_past && !reshaping_becomes_hidden(reshaping, column))
			retire_column(reshaping, lfirst(cell));
		else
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

static bool
keeps_name(const Reshaping *reshaping, int column)
{
	const TableRecord *table = reshaping->table;
	const char *old = reshaping->old->definition->columns[reshaping->old_places[column]].name;
	const char *new = reshaping->new->definition->columns[column].name;

	return strcmp(names_spell(&table->target_options, old), names_spell(&table->options, new)) == 0;
}

/* Columns may swap names, so each column that is renamed gets a temporary name first. */
static void
name_columns(Reshaping *reshaping)
{
	const SchemaTable *definition = reshaping->new->definition;
	const char **wanted = palloc0(definition->column_count * sizeof(char *));
	List *taken;

	for (int i = 0; i < definition->column_count; i++)
	{
		int old_place = reshaping->old_places[i];
		const char *pending = reshaping_pending_name(reshaping, i);

		reshaping->names =
			lappend(reshaping->names,
					old_place >= 0 ? list_nth(reshaping->table->target_columns, old_place) : NULL);
		if (old_place >= 0 &&
			strcmp(column_pending_prefix(reshaping_old_name(reshaping, i)), pending) == 0 &&
			(pending[0] != '\0' || keeps_name(reshaping, i)))
			continue;
		wanted[i] = pending[0] != '\0' ? pending : definition->columns[i].name;
		if (old_place >= 0)
			rename_column(reshaping, i, psprintf("mysql_cdc_renaming_%d", i));
	}

	taken = present_column_names(reshaping->table->target);
	for (int i = 0; i < definition->column_count; i++)
	{
		if (wanted[i] == NULL)
			continue;
		taken = lappend(taken, names_column(&reshaping->table->options, wanted[i], taken));

		/*
		 * If another column has had this name, refuse older snapshots.  Otherwise pg_dump, which
		 * selects columns by the names that its snapshot shows, would get the wrong column's
		 * values.
		 */
		if (names_position(reshaping->table->target_columns, llast(taken)) >= 0)
			rewrite_refuse_older_snapshots(reshaping->table->target);
		if (reshaping->old_places[i] >= 0)
			rename_column(reshaping, i, llast(taken));
		else
			lfirst(list_nth_cell(reshaping->names, i)) = llast(taken);
	}
}

/* Returns whether it took the column's default away. */
static bool
drop_default_for_new_type(Reshaping *reshaping, int column, Form_pg_attribute attribute)
{
	Oid target = reshaping->table->target;

	if (!attribute->atthasdef)
		return reshaping->ours;
	if (!reshaping->ours && reshaping_holds_old_values(reshaping, column) &&
		!reshaping_changes_kind(reshaping, column))
		return false;
	if (retype_default_is_users(
			target, attribute->attnum,
			target_default_sql(reshaping->old, reshaping->old_places[column])) &&
		retype_default_can_stay(target, attribute->attnum,
								reshaping->new->codec.columns[column].type))
		return false;
	add_action(reshaping, "ALTER COLUMN %s DROP DEFAULT", quoted_name(reshaping, column));
	return true;
}

/* Returns whether it took the column's default away. */
static bool
change_type(Reshaping *reshaping, int column)
{
	const ValueCodec *codec = &reshaping->new->codec.columns[column];
	const char *name = list_nth(reshaping->names, column);
	Oid target = reshaping->table->target;
	Form_pg_attribute attribute;
	bool lost_default;

	if (reshaping_keeps_type(reshaping, column))
		return false;
	attribute = reshaping_describe_column(reshaping, name);
	if (reshaping_type_can_stay(reshaping, column, attribute))
		return false;
	lost_default = drop_default_for_new_type(reshaping, column, attribute);
	if (reshaping_is_narrowed(reshaping, column))
	{
		add_action(reshaping, "%s USING %s",
				   retype_action(target, name, codec->type, codec->typmod),
				   reshaping_narrowing_of(reshaping, column, quote_identifier(name)));
		return lost_default;
	}
	if (reshaping_holds_old_values(reshaping, column))
	{
		add_action(reshaping, "%s", retype_action(target, name, codec->type, codec->typmod));
		return lost_default;
	}

	rewrite_refuse_older_snapshots(target);
	if (reshaping->keeps_past)
	{
		Oid type = reshaping_choose_past_type(reshaping, column, attribute);

		add_action(reshaping, "%s USING %s::%s", retype_action(target, name, type, -1),
				   quote_identifier(name), format_type_with_typemod(type, -1));
		return lost_default;
	}
	if (attribute->attnotnull && !reshaping_becomes_nullable(reshaping, column) &&
		!column_is_in_primary_key(target, name))
	{
		add_action(reshaping, "ALTER COLUMN %s DROP NOT NULL", quote_identifier(name));
		reshaping->loosened = bms_add_member(reshaping->loosened, column);
	}
	add_action(reshaping, "%s USING NULL", retype_action(target, name, codec->type, codec->typmod));
	return lost_default;
}

/*
 * Returns the new column's default.  `added` counts the ADD COLUMN actions that have yet to be run.
 */
static const char *
add_column(Reshaping *reshaping, int column, int *added)
{
	const char *name = quoted_name(reshaping, column);
	const char *type = target_type_sql(reshaping->new, column);
	const char *fill = reshaping_fill_sql(reshaping, column);
	bool not_null = fill != NULL && reshaping->new->definition->columns[column].not_null;

	if (recycle_is_needed(reshaping->table->target, *added + 1))
	{
		add_action(reshaping, "%s",
				   recycle_column(reshaping->table, list_nth(reshaping->names, column), type,
								  fill ? fill : "NULL"));
		if (not_null)
			add_action(reshaping, "ALTER COLUMN %s SET NOT NULL", name);
		return NULL;
	}
	(*added)++;
	if (fill == NULL)
		fill = target_null_default_sql(reshaping->new->codec.columns[column].type);
	add_action(reshaping, "ADD COLUMN %s %s%s%s%s", name, type, fill ? " DEFAULT " : "",
			   fill ? fill : "", not_null ? " NOT NULL" : "");
	return fill;
}

static void
change_columns(Reshaping *reshaping)
{
	const Mapping *new = reshaping->new;
	const char **defaults = palloc0(new->codec.column_count * sizeof(char *));
	int added = 0;

	for (int i = 0; i < new->codec.column_count; i++)
	{
		int old_place = reshaping->old_places[i];
		const char *name = quoted_name(reshaping, i);
		const char *present = NULL;
		const char *wanted = target_default_sql(new, i);

		if (old_place >= 0)
		{
			bool lost_default = change_type(reshaping, i);

			if (!lost_default)
				present = target_default_sql(reshaping->old, old_place);
			if (reshaping_becomes_nullable(reshaping, i))
				add_action(reshaping, "ALTER COLUMN %s DROP NOT NULL", name);
			if (!reshaping->ours && !lost_default)
				continue;
		}
		else
			present = add_column(reshaping, i, &added);
		if (strcmp(present ? present : "", wanted ? wanted : "") != 0)
			defaults[i] = wanted ? psprintf("SET DEFAULT %s", wanted) : "DROP DEFAULT";
	}
	run_actions(reshaping);

	for (int i = 0; i < new->codec.column_count; i++)
		if (defaults[i] != NULL)
			add_action(reshaping, "ALTER COLUMN %s %s", quoted_name(reshaping, i), defaults[i]);
	run_actions(reshaping);
}

/*
 * Fills the system columns that a target has just gained.  The existing rows count as a snapshot,
 * and come before all that is written from now on.
 */
static void
stamp_existing_rows(const TableRecord *table)
{
	const char *target = target_qualified_name(table->target);
	SqlRows stamped = sql_run(
		"UPDATE %1$s t SET _cdc_operation = 'snapshot', _cdc_timestamp = now(), " ORDER_COLUMN
		" = number, " DELETED_COLUMN " = false FROM (SELECT tableoid, ctid, row_number() OVER ()"
		" FROM %1$s) n (part, place, number) WHERE t.tableoid = part AND t.ctid = place",
		target);

	shape_reserve_orders(stamped.count);
}

void
reshape_columns(Reshaping *reshaping)
{
	TableRecord *table = reshaping->table;

	if (table->options.follow_ddl && reshaping_changes_types_or_key(reshaping))
		lock_views_on(table->target);
	if (reshaping_replaces_rows(reshaping) ||
		(!reshaping_is_settling(reshaping) && reshaping->source_fills->guessed))
		provisional_drop_all(table);
	assign_ids(reshaping);
	if (table->options.source_column != NULL)
	{
		target_take_shape(
			table, reshaping->new_shape,
			shard_fit_target(table, reshaping->new_shape, reshaping->old_places, reshaping->fills));
		table->column_ids = reshaping->ids;
		return;
	}
	indexes_drop_unwanted(reshaping->new, reshaping->ids);

	/*
	 * The old rows will be deleted before the new primary key is built.  Postgres refuses to delete
	 * from a published table that has no replica identity, so it gets one for the time being.
	 */
	if ((table->life.task == TASK_LOAD && !table->life.first_fill) ||
		reshaping_replaces_rows(reshaping))
		reshaping->lent_identity = identity_lend(table);
	if (!table->options.follow_ddl)
	{
		blank_hidden_columns(reshaping);
		target_pair_columns(table, reshaping->definition);
		target_take_shape(table, reshaping->new_shape, table->target_columns);
		table->column_ids = reshaping->ids;
		caseless_fit(reshaping->new);
		return;
	}

	drop_columns(reshaping);
	name_columns(reshaping);
	change_columns(reshaping);
	target_take_shape(table, reshaping->new_shape, reshaping->names);
	table->column_ids = reshaping->ids;
	caseless_fit(reshaping->new);
	if (table->options.system_columns &&
		reshaping->old_places[reshaping->new_shape->data_count] < 0)
		stamp_existing_rows(table);
	if (reshaping->ours)
		target_set_comments(table, reshaping->new->definition, reshaping->old->definition,
							reshaping->old_places);
}

void
reshape_constraints(Reshaping *reshaping)
{
	const TableRecord *table = reshaping->table;
	Target *target = target_open(reshaping->new_shape->stored);

	for (int i = 0; i < reshaping->new->codec.column_count; i++)
		if (reshaping_not_null_is_due(reshaping, i) && !target_attribute(target, i)->attnotnull)
			add_action(reshaping, "ALTER COLUMN %s SET NOT NULL", target_column_sql(target, i));
	target_close(target);
	run_actions(reshaping);
	if (table->life.task == TASK_LOAD)
		return;
	indexes_build_or_put_off(table);
	if (reshaping->lent_identity)
		identity_take_back(table);
}

void
reshape_not_null_ahead(const Reshaping *reshaping)
{
	Oid target = reshaping->table->target;
	List *names = NIL;

	for (int i = 0; i < reshaping->new->codec.column_count; i++)
		if (reshaping->old_places[i] >= 0 && reshaping_not_null_is_due(reshaping, i) &&
			!reshaping_describe_column(reshaping, reshaping_old_name(reshaping, i))->attnotnull)
			names = lappend(names, unconstify(char *, reshaping_old_name(reshaping, i)));
	if (names != NIL)
		set_not_null_beside_readers(target, names);
}
