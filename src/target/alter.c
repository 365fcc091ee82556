/*
 * alter.c
 *		Bringing a target from one definition to another.
 *
 * Columns are dropped, renamed, changed and added first.  Constraints and indexes come last, since
 * the rows may be replaced in between.  Of an adopted target, only what replication needs is
 * changed; its defaults, comments and wider types are the user's.
 *
 * A target that keeps the past loses no value to DDL: a dropped column stays, and a changed one is
 * cast.  Only a value that has come to be hidden is erased.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "target/alter.h"
#include "target/create.h"
#include "target/indexes.h"
#include "target/links.h"
#include "target/names.h"
#include "target/provisional.h"
#include "target/relation.h"
#include "target/rules.h"
#include "target/shard.h"
#include "target/sink.h"
#include "types/compatibility.h"

typedef struct Reshaping
{
	TableRecord *table;
	Shape *old_shape;
	Shape *new_shape;
	const Mapping *old;
	const Mapping *new;
	int *origins; /* for each column of the target, its old number there, or -1 */
	Row *fills;	  /* of the new columns; NULL when the rows are about to be replaced */
	bool follows_log;
	bool keeps_past;
	bool ours;
	bool emptied;
	Bitmapset *loosened; /* columns whose NOT NULL had to go for the time being */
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

	if (origin >= 0 &&
		(reshaping->new_shape->mirrored[column] < 0 || reshaping->old_shape->mirrored[origin] < 0))
		return reshaping->old->codec.columns[origin].type ==
				   reshaping->new->codec.columns[column].type &&
			   reshaping->old->codec.columns[origin].typmod ==
				   reshaping->new->codec.columns[column].typmod;
	return origin >= 0 && type_change_keeps_values(&reshaping->old->definition->columns[origin],
												   &reshaping->new->definition->columns[column]);
}

/* Whether the old values can stay in a column until a copy's replace them. */
static bool
holds_old_values(const Reshaping *reshaping, int column)
{
	const ValueCodec *new = &reshaping->new->codec.columns[column];
	const ValueCodec *old;

	if (reshaping->origins[column] < 0)
		return false;
	old = &reshaping->old->codec.columns[reshaping->origins[column]];
	return keeps_values(reshaping, column) ||
		   (new->type == old->type &&new->typmod == old->typmod) ||
		   type_holds(new->type, new->typmod, old->type, old->typmod);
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

/* Whether an old column may hold values that the new options keep out. */
static bool
becomes_hidden(const Reshaping *reshaping, int column)
{
	const Recipe *recipe = &reshaping->old_shape->recipes[column];
	const TableOptions *options = &reshaping->table->options;
	const char *transform = option_map_find(options->transforms, recipe->label);

	if (reshaping->follows_log || options->edition == reshaping->table->target_options.edition ||
		column >= reshaping->old_shape->data_count)
		return false;
	if (recipe->transform == NULL)
		return rules_hide_column(options, recipe->label);
	return transform != NULL ? strcmp(transform, recipe->transform) != 0 :
							   recipe->origin < 0 || rules_omit_column(options, recipe->label);
}

static Bitmapset *
kept_columns(const Reshaping *reshaping)
{
	Bitmapset *kept = NULL;

	for (int i = 0; i < reshaping->new->definition->column_count; i++)
		if (reshaping->origins[i] >= 0)
			kept = bms_add_member(kept, reshaping->origins[i]);
	return kept;
}

/* For a target whose columns are not ours to drop. */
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
		{
			target_check_column_can_go(reshaping->table->target, lfirst(cell));
			add_action(reshaping, "DROP COLUMN IF EXISTS %s", name);
		}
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

static Form_pg_attribute
describe_column(Oid relation, const char *name)
{
	HeapTuple tuple = SearchSysCacheCopyAttName(relation, name);

	if (tuple == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
				errmsg("target %s has no column \"%s\"", target_qualified_name(relation), name));
	return (Form_pg_attribute) GETSTRUCT(tuple);
}

/* Returns whether it took the column's default away. */
static bool
change_type(Reshaping *reshaping, int column)
{
	const ValueCodec *codec = &reshaping->new->codec.columns[column];
	const ValueCodec *old = &reshaping->old->codec.columns[reshaping->origins[column]];
	const char *name = quoted_name(reshaping, column);
	Form_pg_attribute attribute;
	Oid type;
	int32 typmod;

	if (codec->type == old->type && codec->typmod == old->typmod)
		return false;
	attribute = describe_column(reshaping->table->target, list_nth(reshaping->names, column));
	type = attribute->atttypid;
	typmod = attribute->atttypmod;
	if ((type == codec->type && typmod == codec->typmod) ||
		((!reshaping->ours || reshaping->keeps_past || type != old->type) &&
		 type_holds(type, typmod, codec->type, codec->typmod)))
		return false;

	if (holds_old_values(reshaping, column))
	{
		if (reshaping->ours)
			add_action(reshaping, "ALTER COLUMN %s DROP DEFAULT", name);
		add_action(reshaping, "ALTER COLUMN %s TYPE %s", name,
				   target_type_sql(reshaping->new, column));
		return reshaping->ours;
	}
	if (reshaping->keeps_past)
	{
		/* Without a length or a scale, lest an old value be cut to fit. */
		const char *wide = format_type_with_typemod(codec->type, -1);

		add_action(reshaping, "ALTER COLUMN %s DROP DEFAULT, ALTER COLUMN %s TYPE %s USING %s::%s",
				   name, name, wide, name, wide);
	}
	else
	{
		if (attribute->attnotnull && !reshaping->emptied)
		{
			add_action(reshaping, "ALTER COLUMN %s DROP NOT NULL", name);
			reshaping->loosened = bms_add_member(reshaping->loosened, column);
		}
		add_action(reshaping, "ALTER COLUMN %s DROP DEFAULT, ALTER COLUMN %s TYPE %s USING NULL",
				   name, name, target_type_sql(reshaping->new, column));
	}
	return reshaping->ours || attribute->atthasdef;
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
			bool lost_default = change_type(reshaping, i);

			if (!lost_default)
				present = target_default_sql(reshaping->old, origin);
			if (!new->definition->columns[i].not_null &&
				reshaping->old->definition->columns[origin].not_null)
				add_action(reshaping, "ALTER COLUMN %s DROP NOT NULL", name);
			if (!reshaping->ours && !lost_default)
				continue;
		}
		else
		{
			if (reshaping->fills != NULL && !reshaping->fills->nulls[i])
				present =
					quote_literal_cstr(mapping_value_text(new, i, reshaping->fills->values[i]));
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

	assign_ids(reshaping);
	if (table->options.source_column != NULL)
	{
		target_take_shape(
			table, reshaping->new_shape,
			shard_fit_target(table, reshaping->new_shape, reshaping->origins, reshaping->fills));
		table->column_ids = reshaping->ids;
		return;
	}
	indexes_drop_unwanted(reshaping->new, reshaping->ids);
	if (!table->options.follow_ddl)
	{
		blank_hidden_columns(reshaping);
		target_adopt(table, definition, table->target);
		target_take_shape(table, reshaping->new_shape, table->target_columns);
		table->column_ids = reshaping->ids;
		return;
	}

	drop_columns(reshaping);
	name_columns(reshaping);
	change_columns(reshaping);
	target_take_shape(table, reshaping->new_shape, reshaping->names);
	table->column_ids = reshaping->ids;
	if (reshaping->ours)
		target_set_comments(table, reshaping->new->definition, reshaping->old->definition,
							reshaping->origins);
}

static void
constrain(Reshaping *reshaping)
{
	const TableRecord *table = reshaping->table;
	const SchemaTable *definition = reshaping->new->definition;
	Target *target = target_open(reshaping->new_shape->stored);

	for (int i = 0; i < definition->column_count; i++)
		if ((reshaping->ours || bms_is_member(i, reshaping->loosened)) &&
			definition->columns[i].not_null && !target_attribute(target, i)->attnotnull)
			add_action(reshaping, "ALTER COLUMN %s SET NOT NULL", target_column_sql(target, i));
	target_close(target);
	run_actions(reshaping);
	indexes_build(table);
}

/* The old column that a new one of the target goes on from.  `sources` is as for target_alter(). */
static int
find_origin(const Reshaping *reshaping, const int *sources, int column)
{
	const Shape *old = reshaping->old_shape;
	const Recipe *recipe = &reshaping->new_shape->recipes[column];

	for (int i = 0; i < reshaping->old->codec.column_count; i++)
	{
		const Recipe *candidate = &old->recipes[i];

		if (recipe->origin >= 0 ?
				candidate->origin >= 0 && candidate->origin == sources[recipe->origin] :
				candidate->origin < 0 && schema_names_equal(candidate->label, recipe->label))
			return reshaping->keeps_past && becomes_hidden(reshaping, i) ? -1 : i;
	}
	return -1;
}

static Row *
shape_fills(Shape *shape, const int *sources, const Bytes *fills)
{
	const RowCodec *codec = &shape->source->codec;
	Row *row = row_create_empty(codec->column_count);

	for (int i = 0; i < codec->column_count; i++)
	{
		AlteredValue altered = {0};

		if (sources[i] >= 0 || !shape->used[i])
			continue;
		row->absent[i] = false;
		row->nulls[i] = fills[i].data == NULL;
		if (fills[i].data != NULL)
			row->values[i] = value_from_constant(&codec->columns[i], fills[i], &altered);
	}
	return shape_columns(shape, row, NULL);
}

static Reshaping
begin_reshaping(TableRecord *table, const SchemaTable *definition, const int *sources,
				const Bytes *fills)
{
	TableRecord *before = memcpy(palloc(sizeof(TableRecord)), table, sizeof(TableRecord));
	Reshaping reshaping = {
		.table = table,
		.old_shape = shape_of_target(before),
		.new_shape = shape_create(table, definition, 0),
		.follows_log = fills != NULL,
		.ours = table->naming != NAMING_ADOPTED && table->options.follow_ddl,
	};

	reshaping.old = reshaping.old_shape->stored;
	reshaping.new = reshaping.new_shape->stored;
	reshaping.keeps_past =
		mode_keeps_past(table->options.mode) && table->options.mode == reshaping.old_shape->mode;
	reshaping.origins = palloc(reshaping.new->codec.column_count * sizeof(int));
	for (int i = 0; i < reshaping.new->codec.column_count; i++)
		reshaping.origins[i] = find_origin(&reshaping, sources, i);
	if (fills != NULL)
		reshaping.fills = shape_fills(reshaping.new_shape, sources, fills);
	initStringInfo(&reshaping.actions);
	return reshaping;
}

/* Whether an expression is given the same values of the same types as before. */
static bool
inputs_stay(const Reshaping *reshaping, const int *sources, const bool *inputs)
{
	const RowCodec *old = &reshaping->old_shape->source->codec;
	const RowCodec *new = &reshaping->new_shape->source->codec;

	for (int i = 0; i < new->column_count; i++)
		if (inputs[i] && (sources[i] < 0 || old->columns[sources[i]].type != new->columns[i].type))
			return false;
	return true;
}

static bool
key_stays(const Reshaping *reshaping)
{
	const RowKey *old = &reshaping->old_shape->target->key;
	const RowKey *new = &reshaping->new_shape->target->key;

	for (int i = 0; !new->keyless &&i < new->count; i++)
		if (reshaping->origins[new->columns[i]] < 0 ||
			!old->includes[reshaping->origins[new->columns[i]]])
			return false;
	return old->keyless == new->keyless && (new->keyless || old->count == new->count);
}

const char *
target_alter_obstacle(TableRecord *table, SchemaTable *definition, const int *sources,
					  const Bytes *fills)
{
	Reshaping reshaping = begin_reshaping(table, definition, sources, fills);
	const Shape *shape = reshaping.new_shape;

	for (int i = 0; i < shape->data_count; i++)
	{
		const Recipe *recipe = &shape->recipes[i];
		int origin = reshaping.origins[i];
		const Recipe *old = origin >= 0 ? &reshaping.old_shape->recipes[origin] : NULL;

		if (old == NULL ?
				!row_has(reshaping.fills, i) :
				recipe->computed != old->computed ||
					(recipe->transform == NULL) != (old->transform == NULL) ||
					(recipe->computed && (!keeps_values(&reshaping, i) ||
										  !inputs_stay(&reshaping, sources, recipe->inputs))))
			return psprintf("column \"%s\" has to be computed anew", recipe->label);
	}
	if (!inputs_stay(&reshaping, sources, shape->filter_inputs))
		return "a column of the row filter was changed";
	if (!key_stays(&reshaping))
		return "the key was changed";
	if (OidIsValid(table->link_table) && !links_can_follow(reshaping.old_shape, shape, sources))
		return "cascades need a column that was not kept for them";
	return NULL;
}

void
target_alter(TableRecord *table, SchemaTable *definition, const int *sources, const Bytes *fills)
{
	Reshaping reshaping = begin_reshaping(table, definition, sources, fills);
	RoleScope scope;

	role_scope_enter(&scope, target_lock(table, table->target, AccessShareLock));
	reshape(&reshaping, definition);
	constrain(&reshaping);
	role_scope_leave(&scope);
	if (OidIsValid(table->link_table))
		links_follow(table, reshaping.new_shape, sources);
	provisional_note_unchecked(table->id);
}

/* Whether each old row can be paired with at most one new one, by a key that survives. */
static bool
rows_can_be_paired(const Reshaping *reshaping)
{
	const RowKey *key = &reshaping->new_shape->target->key;

	if (key->keyless)
		return false;
	for (int i = 0; i < key->count; i++)
		if (!holds_old_values(reshaping, key->columns[i]))
			return false;
	return true;
}

static void
record_differences(Reshaping *reshaping, SchemaTable *definition, Oid staging, const Stamp *stamp)
{
	const char *operation = table_has_had_rows(reshaping->table) ? "gap" : "snapshot";

	/* Under another key, the rows so far cannot be told to be the same as any of the new. */
	if (!key_stays(reshaping) && reshaping->new_shape->mode == MODE_HISTORY)
		sink_replace_rows(reshaping->old_shape, InvalidOid, stamp, operation);
	reshape(reshaping, definition);
	constrain(reshaping);
	sink_replace_rows(reshaping->new_shape, staging, stamp, operation);
}

void
target_replace_rows(TableRecord *table, SchemaTable *definition, Oid relation, List *columns,
					const Stamp *stamp)
{
	int *origins = palloc(definition->column_count * sizeof(int));
	Reshaping reshaping;
	RoleScope scope;
	bool paired;

	for (int i = 0; i < definition->column_count; i++)
		origins[i] = schema_find_column(table->definition, definition->columns[i].name);
	reshaping = begin_reshaping(table, definition, origins, NULL);
	paired = rows_can_be_paired(&reshaping) && table->options.mode == reshaping.old_shape->mode;

	role_scope_enter(&scope, target_lock(table, table->target, AccessShareLock));
	provisional_drop_all(table);
	if (reshaping.keeps_past)
		record_differences(&reshaping, definition, relation, stamp);
	else
	{
		bool gains_columns = table->options.system_columns && !table->target_options.system_columns;

		reshaping.emptied = !paired;
		if (!paired && table_has_had_rows(table) && table->options.mode != MODE_NONE)
			target_check_own_columns(table);
		if (!paired)
			target_delete_rows(table);
		reshape(&reshaping, definition);
		if (table->options.mode != MODE_NONE)
			target_merge_rows(reshaping.new_shape, relation, columns, paired, gains_columns);
		constrain(&reshaping);
	}
	role_scope_leave(&scope);
}
