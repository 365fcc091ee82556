/*
 * alter.c
 *		Bringing a target from one definition to another.
 *
 * The DDL is in reshape.c.  Where it would keep readers waiting while a large target is rewritten
 * or gets new rows, refill.c is tried first.
 */
#include "postgres.h"

#include "target/alter.h"
#include "target/identity.h"
#include "target/links.h"
#include "target/locks.h"
#include "target/provisional.h"
#include "target/refill.h"
#include "target/relation.h"
#include "target/sink.h"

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

const char *
target_alter_obstacle(TableRecord *table, SchemaTable *definition, const int *sources,
					  const Bytes *fills)
{
	Reshaping reshaping = reshaping_begin(table, definition, sources, fills);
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

void
target_alter(TableRecord *table, SchemaTable *definition, const int *sources, const Bytes *fills)
{
	Reshaping reshaping = reshaping_begin(table, definition, sources, fills);
	RoleScope scope;
	bool large;

	if (OidIsValid(table->link_table))
		links_follow(table, reshaping.new_shape, sources);
	role_scope_enter(&scope, target_lock(table, table->target, AccessShareLock));
	large = relation_is_large(table->target);
	if (!large || !refill_with_old_rows(&reshaping))
	{
		if (large)
			reshape_not_null_ahead(&reshaping);
		reshape_columns(&reshaping);
		reshape_constraints(&reshaping);
	}
	role_scope_leave(&scope);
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
		if (!reshaping_holds_old_values(reshaping, key->columns[i]))
			return false;
	return true;
}

static void
record_differences(Reshaping *reshaping, Oid staging, const Stamp *stamp)
{
	const char *operation = table_has_had_rows(reshaping->table) ? "gap" : "snapshot";

	provisional_drop_all(reshaping->table);

	/* Under another key, the rows so far cannot be told to be the same as any of the new. */
	if (!reshaping_keeps_key(reshaping) && reshaping->new_shape->mode == MODE_HISTORY)
		sink_replace_rows(reshaping->old_shape, InvalidOid, stamp, operation);
	reshape_columns(reshaping);
	reshape_constraints(reshaping);
	sink_replace_rows(reshaping->new_shape, staging, stamp, operation);
}

static void
replace_mirrored_rows(Reshaping *reshaping, Oid relation, List *columns)
{
	TableRecord *table = reshaping->table;
	bool paired =
		rows_can_be_paired(reshaping) && table->options.mode == reshaping->old_shape->mode;
	bool gains_columns = table->options.system_columns && !table->target_options.system_columns;

	reshaping->emptied = !paired;
	if (!paired && table_has_had_rows(table) && table->options.mode != MODE_NONE)
		target_check_own_columns(table);
	if ((relation_is_large(table->target) || relation_is_large(relation)) &&
		refill_with_new_rows(reshaping, relation, columns))
		return;

	provisional_drop_all(table);
	reshaping->lent_identity = identity_lend(table);
	if (!paired)
		target_delete_rows(table);
	reshape_columns(reshaping);
	if (table->options.mode != MODE_NONE)
		target_merge_rows(reshaping->new_shape, relation, columns, paired, gains_columns);
	reshape_constraints(reshaping);
}

void
target_replace_rows(TableRecord *table, SchemaTable *definition, Oid relation, List *columns,
					const Stamp *stamp)
{
	int *origins = palloc(definition->column_count * sizeof(int));
	Reshaping reshaping;
	RoleScope scope;

	for (int i = 0; i < definition->column_count; i++)
		origins[i] = schema_find_column(table->definition, definition->columns[i].name);
	reshaping = reshaping_begin(table, definition, origins, NULL);

	role_scope_enter(&scope, target_lock(table, table->target, AccessShareLock));
	if (reshaping.keeps_past)
		record_differences(&reshaping, relation, stamp);
	else
		replace_mirrored_rows(&reshaping, relation, columns);
	role_scope_leave(&scope);
}
