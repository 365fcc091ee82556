/*
 * succession.c
 *		Keeping a target with its name while MySQL's tables come and go under that name.
 *
 * Users' views, grants and policies depend on a target, and it may hold a history.  So when a table
 * is dropped and another takes its name, the dropped table's record is revived, and its target gets
 * the new definition and rows.  The old rows of a mirror are first copied to "name_dropped".  That
 * copy has its own record, in state "dropped" and without a definition.  If nothing depends on the
 * target, it is simply renamed to "name_dropped", which is cheaper; see enrol_claim_name().
 *
 * A renamed table takes its target along, since most renames are permanent.  But the rename may be
 * the first half of a swap, so we note the name that it vacates.  If another table takes that name
 * within a day, the target goes back to the name, as if its table had been dropped there.  The
 * renamed table is then loaded into a new target.
 *
 * In two cases the target stays with the new name after all.  One is that the new name is a part of
 * the old name, as when "orders_new" becomes "orders".  The other is that the target has got its
 * first view since the rename.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/toasting.h"
#include "commands/defrem.h"
#include "commands/tablecmds.h"
#include "datatype/timestamp.h"
#include "utils/lsyscache.h"

#include "catalog/events.h"
#include "catalog/horizon.h"
#include "catalog/unpublished.h"
#include "relation/names.h"
#include "relation/relation.h"
#include "shape/rules.h"
#include "source/doubt.h"
#include "source/enrol.h"
#include "source/shadow.h"
#include "source/succession.h"
#include "target/contents.h"
#include "target/create.h"
#include "target/staging.h"

#define SECONDS_TO_RETURN SECS_PER_DAY

static bool
has_views(Oid target)
{
	return catalog_query("SELECT FROM pg_depend WHERE refclassid = 'pg_class'::regclass"
						 " AND refobjid = $1 AND classid = 'pg_rewrite'::regclass LIMIT 1",
						 param_oid(target))
			   .count > 0;
}

/*
 * Whether any object depends on the target, other than the kinds of object that we create for it.
 */
bool
succession_is_built_upon(const TableRecord *table)
{
	if (get_rel_name(table->target) == NULL || shadow_is_demoted(table))
		return false;
	if (table->naming != NAMING_DERIVED || !options_need_only_outcome(&table->options))
		return true;
	return catalog_query(
			   "SELECT FROM pg_class WHERE oid = $1"
			   "  AND (relacl IS NOT NULL OR relrowsecurity OR relowner <> $4)"
			   " UNION ALL SELECT FROM pg_attribute WHERE attrelid = $1 AND attnum > 0"
			   "  AND NOT attisdropped AND (attacl IS NOT NULL OR attname <> ALL ($3))"
			   " UNION ALL SELECT FROM pg_index JOIN pg_class c ON c.oid = indexrelid"
			   "  WHERE indrelid = $1 AND relname <> ALL"
			   "   (SELECT name FROM mysql_cdc.target_indexes WHERE table_id = $2)"
			   " UNION ALL SELECT FROM pg_constraint WHERE conrelid = $1 AND contype IN ('c', 'f')"
			   " UNION ALL SELECT FROM pg_depend"
			   "  WHERE refclassid = 'pg_class'::regclass AND refobjid = $1 AND classid <> ALL"
			   "   ('{pg_class, pg_type, pg_attrdef, pg_constraint}'::regclass[]) LIMIT 1",
			   param_oid(table->target), param_int(table->id), param_texts(table->target_columns),
			   param_oid(table->owner))
			   .count > 0;
}

/* Marks the target to be dropped, which enrol_tidy_targets() does later. */
static void
let_target_go(TableRecord *dropped)
{
	if (dropped->naming != NAMING_DERIVED || mode_keeps_past(dropped->options.mode))
		return;
	dropped->options = options_merge(&dropped->options, "{\"on_drop\": \"drop\"}");
	dropped->untidy = true;
	table_save_options(dropped);
	table_save(dropped);
}

static void
forget_old_renames(int source_id, int64 time)
{
	ListCell *cell;

	foreach(cell, sql_ints(catalog_query(
					  "WITH old AS (DELETE FROM mysql_cdc.vacated_names"
					  "  WHERE source_id = $1 AND vacated_at < $2 RETURNING *)"
					  " SELECT table_id FROM old JOIN mysql_cdc.table_progress USING (table_id)"
					  " WHERE superseded AND state = 'dropped'",
					  param_int(source_id), param_int64(time - SECONDS_TO_RETURN))))
		let_target_go(table_load(lfirst_int(cell)));
}

/* If a table is renamed several times in a row, only the first name that it leaves is noted. */
bool
succession_note_rename(const TableRecord *table, const TableName *to, bool superseded, int64 time)
{
	bool arrives = strcmp(table->name, to->name) != 0 && strstr(table->name, to->name) != NULL;

	if (arrives || !succession_is_built_upon(table))
		return false;
	catalog_query("INSERT INTO mysql_cdc.vacated_names VALUES ($1, $2, $3, $4, $5, $6, $7)"
				  " ON CONFLICT DO NOTHING",
				  param_int(table->source_id), param_text(table->database), param_text(table->name),
				  param_int(table->id), param_int64(time), param_bool(superseded),
				  param_bool(has_views(table->target)));
	return true;
}

TableRecord *
succession_last_dropped(int source_id, const TableName *name)
{
	SqlRows rows = catalog_query(
		"SELECT id FROM mysql_cdc.table_config c JOIN mysql_cdc.table_progress ON table_id = id"
		" WHERE c.source_id = $1 AND source_database = $2 AND source_table = $3"
		" AND state = 'dropped' AND definition IS NOT NULL ORDER BY -id",
		param_int(source_id), param_text(name->database), param_text(name->name));
	TableRecord *table = rows.count > 0 ? table_load(linitial_int(sql_ints(rows))) : NULL;

	return table != NULL && get_rel_name(table->target) != NULL ? table : NULL;
}

/*
 * Leaves a renamed table's record and target to its former name.  Under its new name, MySQL's table
 * gets a new record, as if it had just been added.
 */
static void
part_from_target(Registry *registry, TableRecord *table)
{
	PatternRecord pattern = enrol_pattern_like(table);
	TableRecord *renamed = pattern_make_table(&pattern, table->database, table->name);

	enrol_drop_record(table, "the target went back to its former name while it was behind");
	registry_reload(registry, table->id);
	renamed->options = options_with_copy(&renamed->options);
	renamed->untidy = true;

	/*
	 * The history goes back to the old name too.  A new history is made only if its name is a
	 * pattern with "%".
	 */
	if (table->options.history_target != NULL && !strchr(table->options.history_target, '%'))
		renamed->options = options_with_text(&renamed->options, "history_target", NULL);
	shadow_demote(renamed, NIL);
	table_insert(renamed);
	event_record_for(renamed, "object",
					 "its target has gone back to the name that it had, so it gets a new one",
					 NULL);
	registry_reload(registry, renamed->id);
}

void
succession_take_name_back(Registry *registry, TableRecord *table, const TableName *name)
{
	if (!table->life.dropped)
		part_from_target(registry, table);
	table->database = name->database;
	table->name = name->name;
	table->definition = schema_table_copy(table->definition);
	schema_rename_table(table->definition, name->database, name->name);
	table_save(table);
	table_set_former_name(table->id, NULL, NULL);
}

/* Forgets that a name was vacated.  Returns the table whose target is to go back to it, or NULL. */
static TableRecord *
find_former_holder(int source_id, const TableName *name, bool *superseded)
{
	SqlRows rows =
		catalog_query("DELETE FROM mysql_cdc.vacated_names"
					  " WHERE source_id = $1 AND source_database = $2 AND source_table = $3"
					  " RETURNING table_id, superseded, had_views",
					  param_int(source_id), param_text(name->database), param_text(name->name));
	SqlRow row = sql_row(&rows, 0);
	TableRecord *table = rows.count > 0 ? table_load(sql_next_int(&row)) : NULL;
	bool had_views;

	if (table == NULL || get_rel_name(table->target) == NULL)
		return NULL;
	*superseded = sql_next_bool(&row);
	had_views = sql_next_bool(&row);
	return *superseded || had_views || !has_views(table->target) ? table : NULL;
}

TableRecord *
succession_find(Registry *registry, const TableName *name, const Table *taker, int64 time,
				bool *keeps_rows)
{
	int source_id = registry->upstream->source->id;
	bool superseded = false;
	TableRecord *table;

	forget_old_renames(source_id, time);
	table = find_former_holder(source_id, name, &superseded);
	*keeps_rows = table == NULL || (table->life.dropped && !superseded);
	if (table == NULL)
	{
		table = succession_last_dropped(source_id, name);
		return table != NULL && succession_is_built_upon(table) ? table : NULL;
	}
	return taker != NULL && taker->id == table->id ? NULL : table;
}

/*
 * Adds the record for the copy of a revived table's old rows.  It has no target until
 * succession_keep_rows() makes the copy.
 */
static void
add_record_for_copy(const TableRecord *table)
{
	PatternRecord pattern = enrol_pattern_like(table);
	TableRecord *copy = pattern_make_table(&pattern, table->database, table->name);

	table_insert(copy);
	table_drop(copy);
}

/*
 * The table whose rules are inherited may be this same table, which has just left the registry
 * under its former name.
 */
void
succession_inherit_rules(Registry *registry, TableRecord *table, const SchemaTable *definition,
						 const Table *model)
{
	if (model == NULL || model->record == NULL ||
		!options_shape_alike(&table->options, &model->record->options))
		enrol_inherit_rules(registry, table, definition, model);
	if (definition == NULL)
		return;

	/* A pattern's options need not fit all of its tables. */
	if (!options_are_plain(&table->options) &&
		enrol_find_pattern(registry, table->database, table->name) != NULL)
		table->options = options_with_text(&table->options, "lenient", "yes");
	rules_meet_table(&table->options, definition);
}

/*
 * After a slow swap, other tables may still be waiting to take the rows of `donor`; see
 * follow/swap.c.  Those rows are about to be replaced, so the waiting tables are mended instead.
 */
static void
disappoint_heirs(Registry *registry, const TableRecord *donor)
{
	ListCell *cell;

	foreach(cell, sql_ints(catalog_query("SELECT table_id FROM mysql_cdc.table_progress"
										 " WHERE source_id = $1 AND slow_work <> 'none'"
										 " AND donor = $2",
										 param_int(donor->source_id), param_int(donor->id))))
		doubt_definition(registry, registry_get(registry, lfirst_int(cell)), (LogPoint){0},
						 "another table took its name", NULL);
}

void
succession_revive(Registry *registry, TableRecord *table, LogPoint position, bool keeps_rows)
{
	const TableOptions *options = &table->options;

	disappoint_heirs(registry, table);
	if (!options_shape_alike(options, &table_load(table->id)->options))
		table->options =
			options_with_text(options, "edition", psprintf("%d", options->edition + 1));
	if (keeps_rows && options->mode == MODE_MIRROR && options->source_column == NULL &&
		!options->drop_target && !options->adopt && !table->life.first_fill)
		add_record_for_copy(table);
	catalog_query("DELETE FROM mysql_cdc.vacated_names WHERE table_id = $1", param_int(table->id));

	/* The new table has no earlier rows for copy => false to leave out. */
	table->options = options_with_copy(options);
	table_save_options(table);
	table->untidy = table->naming == NAMING_DERIVED && target_name_holder(table) != table->target;
	table_save(table);
	table_lose_definition(table, options->stream ? position : (LogPoint){0});
}

/* Only the owner may read the copy, since the target's grants and policies do not cover it. */
static Oid
copy_rows(const TableRecord *table, const TableRecord *record)
{
	Oid owner = target_lock(table, table->target, AccessShareLock);
	Relation target = table_open(table->target, NoLock);
	TupleDesc columns = CreateTupleDescCopy(RelationGetDescr(target));
	const char *name = makeObjectName(
		table->naming == NAMING_DERIVED ? names_table(table) : RelationGetRelationName(target),
		NULL, "dropped");
	bool has_policies = target->rd_rel->relrowsecurity;
	RoleScope scope;
	Oid copy;

	table_close(target, NoLock);
	role_scope_enter(&scope, owner);
	copy = target_create_beside(table, table->target, columns, (Datum) 0, false);
	NewRelationCreateToastTable(copy, (Datum) 0);
	unpublished_mark_table(copy);
	sql_run("INSERT INTO %s TABLE %s", target_qualified_name(copy),
			target_qualified_name(table->target));
	if (has_policies)
		sql_run("ALTER TABLE %s ENABLE ROW LEVEL SECURITY", target_qualified_name(copy));
	RenameRelationInternal(copy, names_free_table(record, get_rel_namespace(copy), name), true,
						   false);
	role_scope_leave(&scope);
	horizon_refuse_older_snapshots(copy);
	return copy;
}

void
succession_keep_rows(const TableRecord *table)
{
	TableRecord *copy =
		table_load(table_find_dropped(table->source_id, table->database, table->name));

	if (copy == NULL || copy->definition != NULL || OidIsValid(copy->target) ||
		copy->options.drop_target)
		return;
	if (get_rel_name(table->target) == NULL || !target_has_rows(table))
	{
		table_delete(copy->id);
		return;
	}
	copy->target = copy_rows(table, copy);
	table_save(copy);
	event_record_for(table, "object",
					 psprintf("the rows of the table that was dropped are kept in %s",
							  target_qualified_name(copy->target)),
					 NULL);
}

List *
succession_list_namesakes(const TableRecord *table)
{
	return sql_ints(catalog_query("SELECT id FROM mysql_cdc.table_config WHERE source_id = $1"
								  " AND source_database = $2 AND source_table = $3 AND id <> $4",
								  param_int(table->source_id), param_text(table->database),
								  param_text(table->name), param_int(table->id)));
}

/* Drops only copies that we named.  A table that the user has named or renamed is kept. */
void
succession_limit_dropped(const TableRecord *table)
{
	ListCell *cell;

	foreach(cell, succession_list_namesakes(table))
	{
		TableRecord *earlier = table_load(lfirst_int(cell));
		const char *name = get_rel_name(earlier->target);

		if (!earlier->life.dropped)
			continue;
		if (name != NULL && earlier->naming == NAMING_DERIVED &&
			(earlier->untidy || strstr(name, "_dropped") != NULL))
			let_target_go(earlier);
		else if (earlier->options.source_column == NULL || earlier->target == table->target)
			target_forget(earlier);
	}
}
