/*
 * reconcile.c
 *		Setting names right where the log has misled us about them, or has kept silent.
 *
 * A temporary table can have the name of a real table.  MariaDB logs RENAME TABLE of the temporary
 * table just as if the real table had been renamed.  So we follow the rename, but remember the
 * former name until the server is seen to have a table of the new name.  If it has none, and the
 * rest of the log does not say why, the rename is taken back.
 */
#include "postgres.h"

#include "apply/work.h"
#include "follow/ddl.h"
#include "follow/reconcile.h"
#include "source/doubt.h"
#include "source/enrol.h"
#include "target/locks.h"

static bool
is_former_name(Registry *registry, const char *database, const char *name)
{
	ListCell *cell;

	foreach(cell, table_ids_with_former_names(registry->upstream->source->id))
	{
		const TableRecord *record = table_load(lfirst_int(cell));

		if (record != NULL && record->former_name != NULL &&
			strcmp(record->former_name, name) == 0 &&
			strcmp(record->former_database, database) == 0)
			return true;
	}
	return false;
}

static void
take_in(const Ddl *ddl, const TableName *name)
{
	Registry *registry = ddl->registry;
	Upstream *upstream = registry->upstream;
	Table *table;

	/* It may be a sequence, or a table that the account cannot see. */
	if (!upstream->online || is_former_name(registry, name->database, name->name) ||
		upstream_list_tables(upstream, name->database, name->name) == NIL)
		return;
	ddl_table_appears(ddl, name, NULL, NULL);
	table = registry_find(registry, name->database, name->name);
	if (table != NULL)
		enrol_inherit_from_vanished(registry, table);
}

void
reconcile_unannounced(Applier *applier, TableLayout *layout)
{
	Registry *registry = applier->registry;
	TableName name = {upstream_normal_name(registry->upstream, layout->database),
					  upstream_normal_name(registry->upstream, layout->name)};
	Statement cause = {.text = "the log has rows of a table that it has not told of"};
	Ddl ddl = {applier, registry, &cause};

	layout->foreign_version = registry->version;
	applier_release_tables(applier);
	limit_lock_waits_for_ddl();
	if (layout_is_wanted(layout, registry, applier->transaction.point))
		take_in(&ddl, &name);
	ddl_check_unknown_parent(&ddl, &name);
}

/*
 * If the former name is gone, or is taken by another table, the table will be found missing when
 * its definition is asked for.
 */
static void
take_back_rename(Registry *registry, Table *table)
{
	TableName former = {table->record->former_database, table->record->former_name};
	const TableRecord *renamed = table->record;
	ListCell *cell;

	foreach(cell, list_append_unique_ptr(registry_peek_referrers(registry, &table->name), table))
		doubt_definition(
			registry, registry_open(registry, lfirst(cell)), (LogPoint){0},
			psprintf("what was renamed to %s was a temporary table", table_label(renamed)), NULL);
	if (registry_find(registry, former.database, former.name) == NULL)
		enrol_rename(registry, table, &former);
}

static bool
server_belies_rename(Registry *registry, const TableRecord *record)
{
	Upstream *upstream = registry->upstream;

	if (upstream_list_tables(upstream, record->database, record->name) != NIL)
		return false;
	if (!upstream_denies_table(upstream, record->database, record->name))
		return true;

	/*
	 * The account cannot see the new name, so our only evidence is whether a table still exists
	 * under the old name.
	 */
	return registry_find(registry, record->former_database, record->former_name) == NULL &&
		   upstream_list_tables(upstream, record->former_database, record->former_name) != NIL;
}

/* Returns whether the rename is still in doubt. */
static bool
settle_rename(Registry *registry, Table *table, LogPoint applied)
{
	if (point_is_valid(table->missed_at) && point_compare(applied, table->missed_at) < 0)
		return true;
	if (server_belies_rename(registry, table->record))
	{
		if (!point_is_valid(table->missed_at))
			table->missed_at = server_log_end(registry->upstream->connection, NULL);
		if (point_compare(applied, table->missed_at) < 0)
			return true;
		take_back_rename(registry, table);
	}
	table_set_former_name(table->id, NULL, NULL);
	registry_reload(registry, table->id);
	return false;
}

bool
reconcile_renames(Registry *registry, LogPoint applied)
{
	bool in_doubt = false;
	ListCell *cell;

	foreach(cell, table_ids_with_former_names(registry->upstream->source->id))
		in_doubt |= settle_rename(registry, registry_get(registry, lfirst_int(cell)), applied);
	return in_doubt;
}
