/*
 * alter.c
 *		Bringing a target from one definition to another.
 *
 * The DDL is in reshape.c.  Where it would keep readers waiting while a large target is rewritten,
 * refill.c is tried first.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "relation/relation.h"

#include "target/alter.h"
#include "target/dependents.h"
#include "target/links.h"
#include "target/locks.h"
#include "target/provisional.h"
#include "target/refill.h"
#include "shape/charsets.h"
#include "target/history.h"
#include "target/periods.h"

/* Whether the option "charsets" decodes the column in the same way before and after a change. */
static bool
is_read_alike(const TableOptions *options, const SchemaColumn *old, const SchemaColumn *new)
{
	SchemaColumn renamed = *old;

	renamed.name = new->name;
	return (charsets_of(options, &renamed) == NULL && charsets_of(options, new) == NULL) ||
		   strcmp(old->charset ? old->charset : "", new->charset ? new->charset : "") == 0;
}

/* Whether an expression is given the same values as before, of the same types and spelling. */
static bool
inputs_stay(const Reshaping *reshaping, const int *sources, const bool *inputs)
{
	const RowCodec *old = &reshaping->old_shape->source->codec;
	const RowCodec *new = &reshaping->new_shape->source->codec;

	for (int i = 0; i < new->column_count; i++)
		if (inputs[i] &&
			(sources[i] < 0 || old->columns[sources[i]].type != new->columns[i].type ||
			 !is_read_alike(&reshaping->table->options, old->columns[sources[i]].column,
							new->columns[i].column) ||
			 (new->columns[i].type == NUMERICOID &&
			  old->columns[sources[i]].column->scale != new->columns[i].column->scale)))
			return false;
	return true;
}

const char *
target_alter_obstacle(TableRecord *table, SchemaTable *definition, const int *sources,
					  const ColumnFills *fills)
{
	Reshaping reshaping = reshaping_begin(table, definition, sources, fills);
	const Shape *shape = reshaping.new_shape;

	for (int i = 0; i < shape->data_count; i++)
	{
		const Recipe *recipe = &shape->recipes[i];
		int old_place = reshaping.old_places[i];
		const Recipe *old = old_place >= 0 ? &reshaping.old_shape->recipes[old_place] : NULL;

		if (old == NULL ?
				!row_has(reshaping.fills, i) :
				recipe->computed != old->computed ||
					(recipe->transform == NULL) != (old->transform == NULL) ||
					(recipe->computed && (!reshaping_keeps_values(&reshaping, i) ||
										  !inputs_stay(&reshaping, sources, recipe->inputs))))
			return psprintf("column \"%s\" has to be computed anew", recipe->label);
	}
	if (!inputs_stay(&reshaping, sources, shape->filter_inputs))
		return "a column of the row filter was changed";
	if (!reshaping_keeps_key(&reshaping))
		return "the key was changed";
	if (OidIsValid(table->link_table) && !links_can_follow(reshaping.old_shape, shape, sources))
		return "cascades need a column that was not kept for them";
	return NULL;
}

/*
 * Whether every row has a value in each column of the new key, and no two rows have the same key.
 */
static bool
new_key_tells_rows_apart(const Reshaping *reshaping)
{
	const TableRecord *table = reshaping->table;
	const RowKey *key = &reshaping->new_shape->target->key;
	List *names = NIL;
	RoleScope scope;
	bool apart;

	for (int i = 0; i < key->count; i++)
		names = lappend(names, unconstify(char *, reshaping_old_name(reshaping, key->columns[i])));
	role_scope_enter(&scope, target_lock(table, table->target, AccessShareLock));
	apart = sql_run("SELECT FROM %s t WHERE %s AND num_nulls(%s) > 0 LIMIT 1",
					target_qualified_name(table->target), target_own_rows_sql(table),
					target_column_list(names, NULL))
					.count == 0 &&
			!target_has_repeated_key(table, names, NULL, target_own_rows_sql(table));
	role_scope_leave(&scope);
	return apart;
}

bool
target_rows_can_be_paired(TableRecord *table, SchemaTable *definition, const int *sources,
						  const ColumnFills *fills)
{
	Reshaping reshaping = reshaping_begin(table, definition, sources, fills);
	const RowKey *key = &reshaping.new_shape->target->key;
	TableMode old_mode = reshaping.old_shape->mode;

	if (old_mode == MODE_NONE || reshaping.new_shape->mode == MODE_NONE)
		return true;
	for (int i = 0; i < key->count; i++)
		if (reshaping_lacks_values(&reshaping, key->columns[i]) ||
			(!key->keyless && reshaping.old_places[key->columns[i]] < 0))
			return false;
	if (reshaping_keeps_key(&reshaping))
		return true;
	return old_mode != MODE_HISTORY && (key->keyless || new_key_tells_rows_apart(&reshaping));
}

bool
target_keeps_originals(TableRecord *table, SchemaTable *definition, const int *sources,
					   const ColumnFills *fills)
{
	Reshaping reshaping;
	bool came_with_rows;

	if (table->options.transforms.names == NIL || table->options.mode == MODE_NONE ||
		table->target_options.mode != MODE_MIRROR)
		return false;
	reshaping = reshaping_begin(table, definition, sources, fills);

	/*
	 * The rows that an adopted target came with have been through none of our masks.  Under the
	 * option "adopt" they are about to be deleted.
	 */
	came_with_rows = table->naming == NAMING_ADOPTED && !table->options.adopt &&
					 table->life.first_fill && table->life.task == TASK_LOAD;
	for (int i = 0; i < reshaping.new_shape->data_count; i++)
	{
		const Recipe *recipe = &reshaping.new_shape->recipes[i];
		int old_place = reshaping.old_places[i];

		if (old_place >= 0 &&
			(reshaping_becomes_hidden(&reshaping, old_place) ||
			 (came_with_rows && recipe->transform != NULL && recipe->source_column >= 0)))
			return target_has_rows(table);
	}
	return false;
}

/* No mend changes an old version or a soft-deleted row, so an original there would never go. */
static bool
originals_would_become_past(const Reshaping *reshaping)
{
	return reshaping->table->life.has_originals && reshaping->old_shape->mode == MODE_MIRROR &&
		   mode_keeps_past(reshaping->new_shape->mode);
}

static void
reshape(Reshaping *reshaping)
{
	const TableRecord *table = reshaping->table;
	RoleScope scope;
	bool large;

	role_scope_enter(&scope, target_lock(table, table->target, AccessShareLock));
	large = relation_is_large(table->target);
	if (!large || !refill_target(reshaping))
	{
		if (large)
			reshape_not_null_ahead(reshaping);
		reshape_columns(reshaping);
		reshape_constraints(reshaping);
	}
	role_scope_leave(&scope);
	if (table->life.task == TASK_NONE || reshaping->source_fills == NULL)
		dependents_refresh_emptied(table);
}

static void
alter_link_table(const Reshaping *reshaping)
{
	TableRecord *table = reshaping->table;
	bool same_places = true;

	for (int i = 0; i < reshaping->definition->column_count; i++)
		same_places &= reshaping->sources[i] == i;
	if (same_places && schema_tables_equal(table->definition, reshaping->definition) &&
		options_shape_alike(&table->options, &table->target_options))
		return;
	if (links_can_follow(reshaping->old_shape, reshaping->new_shape, reshaping->sources))
		links_follow(table, reshaping->new_shape, reshaping->sources);
	else
	{
		links_drop(table);
		table_save_link_table(table);
	}
}

void
target_alter(TableRecord *table, SchemaTable *definition, const int *sources,
			 const ColumnFills *fills)
{
	Reshaping reshaping = reshaping_begin(table, definition, sources, fills);

	if (OidIsValid(table->link_table))
		alter_link_table(&reshaping);
	if (table->options.mode == MODE_NONE && reshaping.old_shape->mode != MODE_NONE)
		target_delete_rows(table);
	else if (reshaping_empties_users_key(&reshaping) || originals_would_become_past(&reshaping))
	{
		target_check_own_columns(table);
		target_delete_rows(table);
	}
	reshape(&reshaping);
	provisional_note_unchecked(table->id);
}

void
target_settle(TableRecord *table)
{
	int *sources = palloc(table->definition->column_count * sizeof(int));
	Reshaping reshaping;

	for (int i = 0; i < table->definition->column_count; i++)
		sources[i] = i;
	history_settle(table);
	reshaping = reshaping_begin(table, table->definition, sources, NULL);
	reshape(&reshaping);
	periods_rename(table, reshaping.old->column_names, table->target_columns);
}

/*
 * A new column is filled with its default.  That is only a guess, but it is right for most rows, so
 * the mend finds little to write.
 */
int *
target_sources_by_names(const SchemaTable *old, const SchemaTable *new, ColumnFills *fills)
{
	int count = new->column_count;
	int *sources = palloc(count * sizeof(int));

	*fills = (ColumnFills){palloc0(count * sizeof(Bytes)), palloc0(count * sizeof(bool))};
	for (int i = 0; i < count; i++)
	{
		sources[i] = schema_find_column(old, new->columns[i].name);
		fills->guessed[i] = sources[i] < 0;
		if (fills->guessed[i])
			mapping_constant_default(&new->columns[i], &fills->constants[i]);
	}
	return sources;
}
