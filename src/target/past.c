/*
 * past.c
 *		Altering a target that keeps the past, so that the past stays true.
 *
 * If old versions do not fit a column's new type, the column gets a type that holds both the old
 * values and the new ones, at worst text; see retype_for_past().  From then on we read the present
 * rows back by a cast to the new type, so each present value must survive that cast unchanged.
 * 'n/a' or '007' in a column that becomes an integer does not.  We call such a value a "misfit".
 * MySQL has changed it, and only MySQL knows to what.  Its row gets a new version with NULL there,
 * which a mend then fills in.  If the misfit is part of the key, the row is ended instead.
 */
#include "postgres.h"

#include "commands/defrem.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "catalog/column_pattern.h"
#include "relation/names.h"
#include "shape/rules.h"
#include "target/alter.h"
#include "target/contents.h"
#include "target/dependents.h"
#include "target/dropped.h"
#include "target/past.h"
#include "target/periods.h"
#include "target/rewrite.h"
#include "target/shard.h"
#include "write/sink.h"

/* The search for the present values of one column that do not fit its new type. */
typedef struct Search
{
	Shape *shape; /* from before the change */
	int column;
	const char *held_type;
	const char *new_type;
	Stamp stamp;
	Sink *sink;
	Datum value; /* the one at hand */
	bool fits;
	bool found;
} Search;

static char *
fits_sql(const Search *search, const char *value)
{
	return psprintf("%1$s::%2$s::%3$s::%2$s = %1$s::%2$s", value, search->held_type,
					search->new_type);
}

static void
try_all_values(void *arg)
{
	Search *search = arg;
	const Mapping *mapping = search->shape->target;
	List *names = list_truncate(list_copy(mapping->column_names), search->column + 1);
	RoleScope scope;

	role_scope_enter(&scope, target_lock(mapping->table, mapping->relation, AccessShareLock));
	search->fits =
		sql_run("SELECT FROM (%s OFFSET 0) r (%s) WHERE NOT %s LIMIT 1",
				sink_rows_sql(search->shape, "", "true"), target_column_list(names, NULL),
				fits_sql(search, psprintf("r.%s", quote_identifier(llast(names)))))
			.count == 0;
	role_scope_leave(&scope);
}

static void
try_one_value(void *arg)
{
	Search *search = arg;
	Oid type = search->shape->target->codec.columns[search->column].type;

	search->fits = sql_run_prepared(psprintf("SELECT WHERE %s", fits_sql(search, "$1")), 1, &type,
									&search->value, " ", NULL)
					   .count > 0;
}

/* A value that cannot be cast at all does not fit either. */
static bool
values_fit(Search *search, void (*try_values)(void *arg))
{
	ErrorData *error = sql_attempt(try_values, search);

	if (error != NULL && ERRCODE_TO_CATEGORY(error->sqlerrcode) != ERRCODE_DATA_EXCEPTION)
		ReThrowError(error);
	return error == NULL && search->fits;
}

static void
retire_if_misfit(Row *row, void *arg)
{
	Search *search = arg;
	bool ends = search->shape->target->key.includes[search->column];

	search->value = row->values[search->column];
	if (row->nulls[search->column] || values_fit(search, try_one_value))
		return;
	search->found = true;
	row->nulls[search->column] = !ends;
	sink_change(search->sink, row, ends ? NULL : row, &search->stamp, false);
	sink_limit_memory(search->sink);
}

/* Returns whether it found any. */
static bool
retire_misfits_of(const Reshaping *reshaping, int column, const Stamp *stamp)
{
	const ValueCodec *new = &reshaping->new->codec.columns[column];
	Oid held = reshaping_type_for_past(reshaping, column);
	Search search = {
		.shape = reshaping->old_shape,
		.column = reshaping->old_places[column],
		.held_type = format_type_with_typemod(held, -1),

		/* In text, the scale is part of a number's spelling. */
		.new_type = format_type_with_typemod(new->type, new->type == NUMERICOID ? new->typmod : -1),
		.stamp = *stamp,
	};

	if (held == new->type || values_fit(&search, try_all_values))
		return false;
	search.stamp.found_as = "gap";
	search.sink = sink_create(search.shape, WRITE_CAREFULLY);
	batch_expect_outcomes(search.sink->batch);
	lookup_each(search.shape->target, sink_rows_sql(search.shape, "", "true"), NIL,
				retire_if_misfit, &search);
	batch_flush(search.sink->batch);
	return search.found;
}

Bitmapset *
past_retire_misfits(TableRecord *table, SchemaTable *definition, const int *sources,
					const ColumnFills *fills, const Stamp *stamp)
{
	Bitmapset *columns = NULL;
	Reshaping reshaping;

	if (!mode_keeps_past(table->target_options.mode))
		return NULL;
	reshaping = reshaping_begin(table, definition, sources, fills);
	for (int i = 0; i < reshaping.new_shape->data_count; i++)
		if (reshaping.old_places[i] >= 0 && !reshaping_keeps_type(&reshaping, i) &&
			retire_misfits_of(&reshaping, i, stamp))
			columns = bms_add_member(columns, i);
	return columns;
}

bool
past_is_excluded(const TableOptions *options, const DroppedColumn *column)
{
	return column_patterns_match(options, column->name) ||
		   column_patterns_match(options, column->source_name) ||
		   names_position(options->exclude_columns, column->source_name) >= 0;
}

/*
 * The option "columns" and a mask count only when they are new for the column, or else any change
 * of the options would erase values that they had let in.
 */
bool
past_hides_dropped(const TableOptions *options, const TableOptions *before,
				   const DroppedColumn *column)
{
	const char *name = column->source_name;

	return past_is_excluded(options, column) ||
		   (!rules_omit_column(before, name) &&
			rules_retire_values(options, name, option_map_find(before->transforms, name), false));
}

/*
 * A column that MySQL dropped while no table wrote to the target has no note, but a history's
 * periods still name it.
 */
List *
past_list_columns(Oid target)
{
	List *columns = dropped_list(target);
	List *noted = NIL;
	ListCell *cell;

	foreach(cell, columns)
		noted = lappend(noted, ((DroppedColumn *) lfirst(cell))->name);
	foreach(cell, periods_all_columns(target))
	{
		DroppedColumn *column;

		if (names_include(noted, lfirst(cell)))
			continue;
		column = palloc(sizeof(DroppedColumn));
		column->name = column->source_name = lfirst(cell);
		columns = lappend(columns, column);
	}
	return columns;
}

static bool
is_past_column(const TableRecord *table, const char *name)
{
	return dropped_includes(table, name) || periods_have_column(table, name);
}

/* New options may hide a column that only the past has. */
static void
erase_hidden_past(const TableRecord *table, const TableOptions *before)
{
	RoleScope scope;
	ListCell *cell;

	role_scope_enter(&scope, target_lock(table, table->target, AccessShareLock));
	foreach(cell, past_list_columns(table->target))
	{
		const DroppedColumn *column = lfirst(cell);

		if (names_position(table->target_columns, column->name) < 0 &&
			past_hides_dropped(&table->options, before, column) &&
			get_attnum(table->target, column->name) > 0)
			sql_run("UPDATE %1$s t SET %2$s = NULL WHERE %3$s AND t.%2$s IS NOT NULL",
					target_qualified_name(table->target), quote_identifier(column->name),
					target_own_rows_sql(table));
	}
	role_scope_leave(&scope);
}

/* Gives false if the name `aside` is taken. */
static bool
try_setting_aside(const TableRecord *table, char *name, char *aside)
{
	RoleScope scope;

	/* Other shards may still use the column, so only this one's values can go. */
	if (table->options.source_column != NULL)
		return !names_include(table->target_columns, aside) && !is_past_column(table, aside) &&
			   shard_move_values(table, name, aside);
	if (get_attnum(table->target, aside) != InvalidAttrNumber)
		return false;
	role_scope_enter(&scope, target_lock(table, table->target, AccessShareLock));
	dependents_alter_table(
		table, psprintf("RENAME COLUMN %s TO %s", quote_identifier(name), quote_identifier(aside)));
	rewrite_refuse_older_snapshots(table->target);
	role_scope_leave(&scope);
	return true;
}

static void
set_column_aside(TableRecord *table, char *name)
{
	char *aside = makeObjectName(name, NULL, DROPPED_LABEL);
	int place = names_position(table->target_columns, name);

	for (int i = 2; !try_setting_aside(table, name, aside); i++)
		aside = makeObjectName(name, NULL, psprintf(DROPPED_LABEL "%d", i));
	periods_rename(table, list_make1(name), list_make1(aside));
	table->target_columns = list_copy(table->target_columns);
	if (place >= 0)
		lfirst(list_nth_cell(table->target_columns, place)) = aside;
	else
		dropped_rename(table, name, aside);
}

/* Whether MySQL drops an old column in this change, and its values stay. */
static bool
is_left_behind(const Reshaping *reshaping, int column)
{
	return column < reshaping->old_shape->data_count && !reshaping_continues(reshaping, column) &&
		   !reshaping_becomes_hidden(reshaping, column);
}

/* Whether the target's column of that name is one that MySQL has dropped, now or earlier. */
static bool
is_dropped(const Reshaping *reshaping, const char *name)
{
	const TableRecord *table = reshaping->table;

	if (get_attnum(table->target, name) <= 0)
		return false;
	if (names_include(table->target_columns, name))
		return is_left_behind(reshaping, names_position(table->target_columns, name));
	if (table->options.source_column == NULL)
		return is_past_column(table, name);

	/*
	 * A shard takes over any column of the right name, even one of which we have no record.  If
	 * that has a default, its values are no past: the user has added the column ahead of MySQL.
	 */
	return (is_past_column(table, name) ||
			!reshaping_describe_column(reshaping, name)->atthasdef) &&
		   target_has_values(table, name);
}

/* A column that MySQL has dropped is kept, but is renamed when another column needs its name. */
static void
free_names(const Reshaping *reshaping)
{
	TableRecord *table = reshaping->table;

	if (!table->options.follow_ddl && table->options.source_column == NULL)
		return;
	for (int i = 0; i < reshaping->new_shape->data_count; i++)
	{
		const char *name = reshaping->new->definition->columns[i].name;
		int old_place = reshaping->old_places[i];
		char *wanted;

		if (old_place >= 0 &&
			schema_names_equal(name, reshaping->old->definition->columns[old_place].name))
			continue;
		wanted = names_existing_column(table, table->target, name, NIL);
		if (is_dropped(reshaping, wanted))
			set_column_aside(table, wanted);
	}
}

void
past_alter(TableRecord *table, SchemaTable *definition, const int *sources,
		   const ColumnFills *fills, const Stamp *stamp)
{
	TableOptions before = table->target_options;
	List *old_names = NIL;
	List *new_names = NIL;
	Reshaping reshaping;

	if (!mode_keeps_past(table->options.mode))
	{
		target_alter(table, definition, sources, fills);
		return;
	}
	reshaping = reshaping_begin(table, definition, sources, fills);
	periods_begin(table);
	if (reshaping.keeps_past)
	{
		free_names(&reshaping);
		for (int i = 0; i < reshaping.old_shape->data_count; i++)
			if (is_left_behind(&reshaping, i))
				dropped_note(table, list_nth(table->target_columns, i),
							 reshaping.old_shape->recipes[i].label);
	}
	target_alter(table, definition, sources, fills);
	dropped_forget_reused(table);
	for (int i = 0; i < reshaping.new_shape->data_count; i++)
	{
		if (reshaping.old_places[i] < 0)
			continue;
		old_names = lappend(old_names, pstrdup(reshaping_old_name(&reshaping, i)));
		new_names = lappend(new_names, list_nth(table->target_columns, i));
	}
	periods_rename(table, old_names, new_names);
	periods_advance(table, stamp);
	if (table->options.edition != before.edition)
		erase_hidden_past(table, &before);
}
