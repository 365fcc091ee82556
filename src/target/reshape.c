/*
 * reshape.c
 *		The DDL that brings a target from one definition to another.
 *
 * Columns are dropped, renamed, changed and added first; constraints and indexes come last.  In an
 * adopted target we change only what replication needs, since its defaults, comments and wider
 * types are the user's.
 *
 * A column whose values only MySQL knows is "pending".  It has a name that starts with
 * _cdc_pending, so that no reader takes its content for MySQL's values.  Once the rows have been
 * mended, the same steps run again with no change of definition.  That gives the column its real
 * name, and sets any NOT NULL that is due.
 *
 * A target that keeps the past loses no value through DDL.  A dropped column stays, and a changed
 * column gets a type that also holds its old values; see past.c.  Only values that have become
 * hidden are erased.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "access/htup_details.h"
#include "access/sysattr.h"
#include "catalog/pg_constraint.h"
#include "parser/parse_coerce.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "relation/names.h"
#include "relation/relation.h"
#include "shape/rules.h"
#include "target/caseless.h"
#include "target/columns.h"
#include "target/create.h"
#include "target/identity.h"
#include "target/indexes.h"
#include "target/locks.h"
#include "target/provisional.h"
#include "target/reshape.h"
#include "target/retype.h"
#include "target/rewrite.h"
#include "target/shard.h"
#include "types/compatibility.h"
#include "types/narrowing.h"
#include "target/dependents.h"
#include "target/recycle.h"

/*
 * A column that must become NOT NULL again gets the longer name.  Nothing else records that, and
 * the NOT NULL may have been the user's.
 */
#define PENDING_NAME "_cdc_pending"
#define PENDING_NOT_NULL_NAME PENDING_NAME "_not_null"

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

bool
reshaping_keeps_type(const Reshaping *reshaping, int column)
{
	const ValueCodec *codec = &reshaping->new->codec.columns[column];
	const ValueCodec *old = &reshaping->old->codec.columns[reshaping->old_places[column]];

	return codec->type == old->type && codec->typmod == old->typmod;
}

bool
reshaping_keeps_values(const Reshaping *reshaping, int column)
{
	int old_place = reshaping->old_places[column];

	if (old_place >= 0 && (reshaping->new_shape->mirrored[column] < 0 ||
						   reshaping->old_shape->mirrored[old_place] < 0))
		return reshaping_keeps_type(reshaping, column);
	return old_place >= 0 &&
		   type_change_keeps_values(&reshaping->old->definition->columns[old_place],
									&reshaping->new->definition->columns[column]);
}

static Form_pg_attribute
describe_column(Oid relation, const char *name)
{
	HeapTuple tuple = SearchSysCacheCopyAttName(relation, name);

	if (tuple == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
				errmsg("target %s has no column \"%s\"", target_qualified_name(relation), name));
	return (Form_pg_attribute) GETSTRUCT(tuple);
}

static const Comparison *
old_comparison(const Reshaping *reshaping, int column)
{
	const TableRecord *before = reshaping->old->table;

	return comparison_wanted(before, &before->target_options,
							 &reshaping->old->definition->columns[reshaping->old_places[column]]);
}

static const Comparison *
new_comparison(const Reshaping *reshaping, int column)
{
	return comparison_wanted(reshaping->table, &reshaping->table->options,
							 &reshaping->new->definition->columns[column]);
}

bool
reshaping_was_caseless(const Reshaping *reshaping, int column)
{
	return old_comparison(reshaping, column) != NULL;
}

static bool
is_narrowed(const Reshaping *reshaping, int column)
{
	const ColumnFills *fills = reshaping->source_fills;
	int source =
		column < reshaping->new_shape->data_count ? reshaping->new_shape->mirrored[column] : -1;

	return fills != NULL && fills->narrowed != NULL && source >= 0 && fills->narrowed[source];
}

static const char *
narrowed_sql(const Reshaping *reshaping, int column, const char *value)
{
	const ValueCodec *old = &reshaping->old->codec.columns[reshaping->old_places[column]];
	const ValueCodec *new = &reshaping->new->codec.columns[column];

	return narrowing_sql(old, new, reshaping->source_fills->utc_offset, value).result;
}

/* Whether a column has kept a wider type for its past values, which the new type may not hold. */
static bool
past_may_not_fit(const Reshaping *reshaping, int column)
{
	const ValueCodec *old = &reshaping->old->codec.columns[reshaping->old_places[column]];
	const ValueCodec *new = &reshaping->new->codec.columns[column];
	Form_pg_attribute attribute;
	int32 typmod;
	Oid type;

	if (!reshaping->keeps_past || reshaping_keeps_type(reshaping, column))
		return false;
	attribute = describe_column(reshaping->table->target, reshaping_old_name(reshaping, column));
	typmod = attribute->atttypmod;
	type = getBaseTypeAndTypmod(attribute->atttypid, &typmod);
	return (type != old->type || typmod != old->typmod) &&
		   !type_holds(type, typmod, new->type, new->typmod) &&
		   !type_holds(new->type, new->typmod, type, typmod);
}

bool
reshaping_holds_old_values(const Reshaping *reshaping, int column)
{
	const ValueCodec *new = &reshaping->new->codec.columns[column];
	const ValueCodec *old;

	if (reshaping->old_places[column] < 0)
		return false;
	if (is_narrowed(reshaping, column))
		return true;
	if (past_may_not_fit(reshaping, column))
		return false;
	old = &reshaping->old->codec.columns[reshaping->old_places[column]];
	return reshaping_keeps_values(reshaping, column) || reshaping_keeps_type(reshaping, column) ||
		   type_holds(new->type, new->typmod, old->type, old->typmod);
}

/*
 * Whether a column may keep its present type, because the user chose that type or because it holds
 * past values.
 */
static bool
type_can_stay(const Reshaping *reshaping, int column, Form_pg_attribute attribute)
{
	const ValueCodec *codec = &reshaping->new->codec.columns[column];
	const ValueCodec *old = &reshaping->old->codec.columns[reshaping->old_places[column]];
	Oid type = attribute->atttypid;
	int32 typmod = attribute->atttypmod;
	bool users_choice = type != old->type || typmod != old->typmod;

	if (type == codec->type && typmod == codec->typmod)
		return true;

	/* citext has no length, so it needs no change unless the values do. */
	if (reshaping_was_caseless(reshaping, column) && type_is_citext(type))
		return new_comparison(reshaping, column) != NULL &&
			   reshaping_keeps_values(reshaping, column);
	if ((!reshaping->ours || reshaping->keeps_past || users_choice) &&
		type_holds(type, typmod, codec->type, codec->typmod))
		return true;
	if (reshaping->keeps_past && users_choice && type == TEXTOID)
		return true;
	if (users_choice)
		retype_check_no_domain(attribute, codec->type, codec->typmod);
	return false;
}

/*
 * The choice depends on the rows, and is remembered, since a rebuild later runs the same DDL on an
 * empty heap.
 */
static Oid
choose_past_type(const Reshaping *reshaping, int column, Form_pg_attribute attribute)
{
	const ValueCodec *codec = &reshaping->new->codec.columns[column];

	if (!OidIsValid(reshaping->past_types[column]))
		reshaping->past_types[column] = retype_for_past(attribute, codec->type, codec->typmod);
	return reshaping->past_types[column];
}

Oid
reshaping_type_for_past(const Reshaping *reshaping, int column)
{
	const TableRecord *table = reshaping->table;
	const ValueCodec *codec = &reshaping->new->codec.columns[column];
	Oid owner = target_lock(table, table->target, AccessShareLock);
	Form_pg_attribute attribute =
		describe_column(table->target, reshaping_old_name(reshaping, column));
	RoleScope scope;
	Oid type;

	if (type_can_stay(reshaping, column, attribute))
		return getBaseType(attribute->atttypid);
	if (!table->options.follow_ddl || table->options.source_column != NULL ||
		reshaping_holds_old_values(reshaping, column))
		return codec->type;
	role_scope_enter(&scope, owner);
	type = choose_past_type(reshaping, column, attribute);
	role_scope_leave(&scope);
	return type;
}

/* Returns the prefix for pending columns that this name begins with, or "". */
static const char *
pending_prefix(const char *name)
{
	if (strncmp(name, PENDING_NOT_NULL_NAME, strlen(PENDING_NOT_NULL_NAME)) == 0)
		return PENDING_NOT_NULL_NAME;
	return strncmp(name, PENDING_NAME, strlen(PENDING_NAME)) == 0 ? PENDING_NAME : "";
}

const char *
reshaping_narrowed_sql(const Reshaping *reshaping, int column, const char *value)
{
	Oid target = reshaping->table->target;

	if (!is_narrowed(reshaping, column) || reshaping_keeps_type(reshaping, column) ||
		type_can_stay(reshaping, column,
					  describe_column(target, reshaping_old_name(reshaping, column))))
		return NULL;
	return narrowed_sql(reshaping, column, value);
}

const char *
reshaping_cast_past_sql(const Reshaping *reshaping, int column)
{
	Form_pg_attribute attribute =
		describe_column(reshaping->table->target, reshaping_old_name(reshaping, column));

	if (reshaping_keeps_type(reshaping, column) || type_can_stay(reshaping, column, attribute))
		return NULL;
	return psprintf("%s::%s", quote_identifier(NameStr(attribute->attname)),
					format_type_with_typemod(choose_past_type(reshaping, column, attribute), -1));
}

bool
column_is_pending(const char *name)
{
	return pending_prefix(name)[0] != '\0';
}

static bool
awaits_not_null(const char *name)
{
	return strcmp(pending_prefix(name), PENDING_NOT_NULL_NAME) == 0;
}

static bool
is_settling(const Reshaping *reshaping)
{
	return reshaping->source_fills == NULL;
}

static bool
replaces_rows(const Reshaping *reshaping)
{
	return !is_settling(reshaping) && reshaping->source_fills->replaces_rows;
}

static bool
is_guessed(const Reshaping *reshaping, int column)
{
	const Recipe *recipe = &reshaping->new_shape->recipes[column];
	const bool *guessed = reshaping->source_fills->guessed;

	for (int i = 0; guessed != NULL && i < reshaping->definition->column_count; i++)
		if (guessed[i] && (recipe->computed ? recipe->inputs[i] : recipe->source_column == i))
			return true;
	return !row_has(reshaping->fills, column);
}

bool
reshaping_lacks_values(const Reshaping *reshaping, int column)
{
	if (is_settling(reshaping) || replaces_rows(reshaping) ||
		column >= reshaping->new_shape->data_count)
		return false;
	if (reshaping->old_places[column] < 0)
		return is_guessed(reshaping, column);
	return column_is_pending(reshaping_old_name(reshaping, column)) ||
		   (!reshaping->keeps_past && !reshaping_holds_old_values(reshaping, column) &&
			!type_can_stay(
				reshaping, column,
				describe_column(reshaping->table->target, reshaping_old_name(reshaping, column))));
}

/* Whether a narrowed column becomes another kind of value, to which its indexes may not apply. */
static bool
changes_kind(const Reshaping *reshaping, int column)
{
	return is_narrowed(reshaping, column) &&
		   TypeCategory(reshaping->old->codec.columns[reshaping->old_places[column]].type) !=
			   TypeCategory(reshaping->new->codec.columns[column].type);
}

static bool
is_in_primary_key(Oid relation, const char *name)
{
	Oid constraint;

	return bms_is_member(get_attnum(relation, name) - FirstLowInvalidHeapAttributeNumber,
						 get_primary_key_attnos(relation, true, &constraint));
}

bool
reshaping_empties_users_key(const Reshaping *reshaping)
{
	const TableRecord *table = reshaping->table;

	if (reshaping->ours || !table->options.follow_ddl || table->options.source_column != NULL)
		return false;
	for (int i = 0; i < reshaping->new_shape->data_count; i++)
		if (reshaping->old_places[i] >= 0 && reshaping_lacks_values(reshaping, i) &&
			!reshaping_holds_old_values(reshaping, i) &&
			is_in_primary_key(table->target, reshaping_old_name(reshaping, i)))
			return true;
	return false;
}

/*
 * A column that loses its values gets a new id, which makes us drop our indexes on it first.  The
 * primary key is kept if at all possible, since a view that groups by the key depends on it.
 */
static bool
keeps_id(const Reshaping *reshaping, int column)
{
	const ValueCodec *new = &reshaping->new->codec.columns[column];

	if (reshaping_keeps_values(reshaping, column))
		return true;
	return reshaping_holds_old_values(reshaping, column) &&
		   TypeCategory(reshaping->old->codec.columns[reshaping->old_places[column]].type) ==
			   TypeCategory(new->type) &&
		   (is_narrowed(reshaping, column) ||
			is_in_primary_key(reshaping->table->target, reshaping_old_name(reshaping, column)));
}

static void
assign_ids(Reshaping *reshaping)
{
	int highest = 0;
	ListCell *cell;

	foreach(cell, reshaping->table->column_ids)
		highest = Max(highest, lfirst_int(cell));

	for (int i = 0; i < reshaping->new->definition->column_count; i++)
		reshaping->ids = lappend_int(reshaping->ids, keeps_id(reshaping, i) ?
														 list_nth_int(reshaping->table->column_ids,
																	  reshaping->old_places[i]) :
														 ++highest);
}

/* Whether an old column may hold values that the new options keep out. */
static bool
becomes_hidden(const Reshaping *reshaping, int column)
{
	const Recipe *recipe = &reshaping->old_shape->recipes[column];
	const TableOptions *options = &reshaping->table->options;

	if (options->edition == reshaping->table->target_options.edition ||
		column >= reshaping->old_shape->data_count)
		return false;
	return rules_retire_values(options, recipe->label, recipe->transform,
							   recipe->source_column < 0);
}

static Bitmapset *
kept_columns(const Reshaping *reshaping)
{
	Bitmapset *kept = NULL;

	for (int i = 0; i < reshaping->new->definition->column_count; i++)
		if (reshaping->old_places[i] >= 0)
			kept = bms_add_member(kept, reshaping->old_places[i]);
	return kept;
}

/* Sets hidden columns to NULL, in a target whose columns we may not drop. */
static void
blank_hidden_columns(const Reshaping *reshaping)
{
	const TableRecord *table = reshaping->table;
	Bitmapset *kept = kept_columns(reshaping);
	ListCell *cell;

	foreach(cell, table->target_columns)
	{
		int column = foreach_current_index(cell);

		if (!bms_is_member(column, kept) && becomes_hidden(reshaping, column) &&
			get_attnum(table->target, lfirst(cell)) > 0)
			sql_run("UPDATE %s SET %s = NULL", target_qualified_name(table->target),
					quote_identifier(lfirst(cell)));
	}
}

static void
drop_columns(Reshaping *reshaping)
{
	Bitmapset *kept = kept_columns(reshaping);
	ListCell *cell;

	foreach(cell, reshaping->table->target_columns)
	{
		int column = foreach_current_index(cell);
		const char *name = quote_identifier(lfirst(cell));

		if (bms_is_member(column, kept))
			continue;
		if (reshaping->keeps_past && !becomes_hidden(reshaping, column))
			add_action(reshaping, "ALTER COLUMN %s DROP NOT NULL, ALTER COLUMN %s DROP DEFAULT",
					   name, name);
		else
			add_action(reshaping, "DROP COLUMN IF EXISTS %s", name);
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
becomes_nullable(const Reshaping *reshaping, int column)
{
	return reshaping->old->definition->columns[reshaping->old_places[column]].not_null &&
		   !reshaping->new->definition->columns[column].not_null;
}

/* The name that a column is to have while it is pending, or "". */
static const char *
choose_pending_name(const Reshaping *reshaping, int column)
{
	const char *old;

	if (!reshaping_lacks_values(reshaping, column))
		return "";
	if (reshaping->old_places[column] < 0 || becomes_nullable(reshaping, column))
		return PENDING_NAME;
	old = reshaping_old_name(reshaping, column);
	return awaits_not_null(old) || describe_column(reshaping->table->target, old)->attnotnull ?
			   PENDING_NOT_NULL_NAME :
			   PENDING_NAME;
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
		const char *pending = choose_pending_name(reshaping, i);

		reshaping->names =
			lappend(reshaping->names,
					old_place >= 0 ? list_nth(reshaping->table->target_columns, old_place) : NULL);
		if (old_place >= 0 &&
			strcmp(pending_prefix(reshaping_old_name(reshaping, i)), pending) == 0 &&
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
		 * pg_dump selects columns by the names that its snapshot shows, and would get another
		 * column's values.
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
		!changes_kind(reshaping, column))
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
	attribute = describe_column(target, name);
	if (type_can_stay(reshaping, column, attribute))
		return false;
	lost_default = drop_default_for_new_type(reshaping, column, attribute);
	if (is_narrowed(reshaping, column))
	{
		add_action(reshaping, "%s USING %s",
				   retype_action(target, name, codec->type, codec->typmod),
				   narrowed_sql(reshaping, column, quote_identifier(name)));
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
		Oid type = choose_past_type(reshaping, column, attribute);

		add_action(reshaping, "%s USING %s::%s", retype_action(target, name, type, -1),
				   quote_identifier(name), format_type_with_typemod(type, -1));
		return lost_default;
	}
	if (attribute->attnotnull && !becomes_nullable(reshaping, column) &&
		!is_in_primary_key(target, name))
	{
		add_action(reshaping, "ALTER COLUMN %s DROP NOT NULL", quote_identifier(name));
		reshaping->loosened = bms_add_member(reshaping->loosened, column);
	}
	add_action(reshaping, "%s USING NULL", retype_action(target, name, codec->type, codec->typmod));
	return lost_default;
}

char *
reshaping_fill_sql(const Reshaping *reshaping, int column)
{
	const Row *fills = reshaping->fills;

	if (!row_has(fills, column) || fills->nulls[column])
		return NULL;
	return quote_literal_cstr(mapping_value_text(reshaping->new, column, fills->values[column]));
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
			if (becomes_nullable(reshaping, i))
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

/* The rows count as a snapshot, and come before all that is written from now on. */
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
	if (replaces_rows(reshaping) || (!is_settling(reshaping) && reshaping->source_fills->guessed))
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

	/* Rows are to be deleted before the new primary key is built. */
	if ((table->life.task == TASK_LOAD && !table->life.first_fill) || replaces_rows(reshaping))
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

/* While any row may be wrong, some may have a NULL that MySQL has replaced. */
static bool
not_null_is_due(const Reshaping *reshaping, int column)
{
	if (replaces_rows(reshaping) && bms_is_member(column, reshaping->loosened))
		return true;
	if (is_settling(reshaping) && awaits_not_null(reshaping_old_name(reshaping, column)))
		return true;
	if (!reshaping->new->definition->columns[column].not_null)
		return false;
	if (!is_settling(reshaping))
		return reshaping->ours && !reshaping->table->life.is_copy;
	return reshaping->ours || column_is_pending(reshaping_old_name(reshaping, column));
}

void
reshape_constraints(Reshaping *reshaping)
{
	const TableRecord *table = reshaping->table;
	Target *target = target_open(reshaping->new_shape->stored);

	for (int i = 0; i < reshaping->new->codec.column_count; i++)
		if (not_null_is_due(reshaping, i) && !target_attribute(target, i)->attnotnull)
			add_action(reshaping, "ALTER COLUMN %s SET NOT NULL", target_column_sql(target, i));
	target_close(target);
	run_actions(reshaping);
	if (table->life.task == TASK_LOAD)
		return;
	indexes_build_or_put_off(table);
	if (reshaping->lent_identity)
		identity_take_back(table);
}

/*
 * Returns the number of the target's old column that a new column continues.  `sources` is as for
 * target_alter().
 */
static int
find_old_place(const Reshaping *reshaping, const int *sources, int column)
{
	const Shape *old = reshaping->old_shape;
	const Recipe *recipe = &reshaping->new_shape->recipes[column];

	for (int i = 0; i < reshaping->old->codec.column_count; i++)
	{
		const Recipe *candidate = &old->recipes[i];

		if (recipe->source_column >= 0 ?
				candidate->source_column >= 0 &&
					candidate->source_column == sources[recipe->source_column] :
				candidate->source_column < 0 && schema_names_equal(candidate->label, recipe->label))
			return reshaping->keeps_past && becomes_hidden(reshaping, i) ? -1 : i;
	}
	return -1;
}

static Row *
shape_fills(Shape *shape, const int *sources, const ColumnFills *fills)
{
	const RowCodec *codec = &shape->source->codec;
	Row *row = row_create_empty(codec->column_count);

	for (int i = 0; i < codec->column_count; i++)
	{
		AlteredValue altered = {0};

		if (sources[i] >= 0 || !shape->used[i])
			continue;
		row->absent[i] = false;
		row->nulls[i] = fills->constants[i].data == NULL;
		if (fills->constants[i].data != NULL)
			row->values[i] = value_from_constant(&codec->columns[i], fills->constants[i], &altered);
	}
	return shape_columns(shape, row, NULL);
}

Reshaping
reshaping_begin(TableRecord *table, SchemaTable *definition, const int *sources,
				const ColumnFills *fills)
{
	TableRecord *before = memcpy(palloc(sizeof(TableRecord)), table, sizeof(TableRecord));
	Reshaping reshaping = {
		.table = table,
		.definition = definition,
		.sources = sources,
		.source_fills = fills,
		.old_shape = shape_of_target(before),
		.new_shape = shape_create(table, definition, 0),
		.ours = table->naming != NAMING_ADOPTED && table->options.follow_ddl,
	};

	reshaping.old = reshaping.old_shape->stored;
	reshaping.new = reshaping.new_shape->stored;
	reshaping.keeps_past =
		mode_keeps_past(table->options.mode) && table->options.mode == reshaping.old_shape->mode;
	reshaping.old_places = palloc(reshaping.new->codec.column_count * sizeof(int));
	for (int i = 0; i < reshaping.new->codec.column_count; i++)
		reshaping.old_places[i] = find_old_place(&reshaping, sources, i);
	reshaping.past_types = palloc0(reshaping.new->codec.column_count * sizeof(Oid));
	reshaping.fills = shape_fills(reshaping.new_shape, sources, fills);
	initStringInfo(&reshaping.actions);
	return reshaping;
}

bool
reshaping_keeps_key(const Reshaping *reshaping)
{
	const RowKey *old = &reshaping->old_shape->target->key;
	const RowKey *new = &reshaping->new_shape->target->key;

	for (int i = 0; !new->keyless &&i < new->count; i++)
		if (reshaping->old_places[new->columns[i]] < 0 ||
			!old->includes[reshaping->old_places[new->columns[i]]])
			return false;
	return old->keyless == new->keyless && (new->keyless || old->count == new->count);
}

const char *
reshaping_old_name(const Reshaping *reshaping, int column)
{
	return list_nth(reshaping->old->column_names, reshaping->old_places[column]);
}

void
reshape_not_null_ahead(const Reshaping *reshaping)
{
	Oid target = reshaping->table->target;
	List *names = NIL;

	for (int i = 0; i < reshaping->new->codec.column_count; i++)
		if (reshaping->old_places[i] >= 0 && not_null_is_due(reshaping, i) &&
			!describe_column(target, reshaping_old_name(reshaping, i))->attnotnull)
			names = lappend(names, unconstify(char *, reshaping_old_name(reshaping, i)));
	if (names != NIL)
		set_not_null_beside_readers(target, names);
}

bool
reshaping_changes_types_or_key(const Reshaping *reshaping)
{
	const RowKey *old = &reshaping->old->key;
	const RowKey *key = &reshaping->new->key;
	bool changed = old->keyless != key->keyless || (!key->keyless && old->count != key->count);

	for (int i = 0; !changed && !key->keyless && i < key->count; i++)
		changed = reshaping->old_places[key->columns[i]] != old->columns[i];
	for (int i = 0; !changed && i < reshaping->new->codec.column_count; i++)
		changed = reshaping->old_places[i] >= 0 &&
				  (!reshaping_keeps_type(reshaping, i) ||
				   old_comparison(reshaping, i) != new_comparison(reshaping, i));
	return changed;
}
