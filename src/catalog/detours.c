/*
 * detours.c
 *		The triggers, views and functions that the log has created; see follow/ddl_objects.c.
 */
#include "postgres.h"

#include "catalog/detours.h"
#include "catalog/sql.h"

#define OF_KIND " WHERE source_id = $1 AND source_database = $2 AND kind = $3"

static const char *const kind_names[] = {
	[DETOUR_TRIGGER] = "trigger",
	[DETOUR_VIEW] = "view",
	[DETOUR_FUNCTION] = "function",
};

/* Runs a statement whose parameters are the source, a database, a kind and a name. */
static bool
finds_rows(const char *sql, int source_id, DetourKind kind, const TableName *name)
{
	SqlRows rows =
		catalog_query(sql, param_int(source_id), param_text(schema_fold_name(name->database)),
					  param_text(kind_names[kind]), param_text(schema_fold_name(name->name)));

	return rows.count > 0;
}

void
detour_add(int source_id, const Detour *detour, const char *name)
{
	catalog_query("INSERT INTO mysql_cdc.logged_objects VALUES ($1, $2, $3, $4, $5)"
				  " ON CONFLICT DO NOTHING",
				  param_int(source_id), param_text(schema_fold_name(detour->reached_by.database)),
				  param_text(kind_names[detour->kind]), param_text(schema_fold_name(name)),
				  param_text(schema_fold_name(detour->reached_by.name)));
}

bool
detour_remove(int source_id, DetourKind kind, const TableName *name)
{
	return finds_rows("DELETE FROM mysql_cdc.logged_objects" OF_KIND " AND name = $4", source_id,
					  kind, name);
}

bool
detour_is_logged(int source_id, const Detour *detour)
{
	return finds_rows("SELECT FROM mysql_cdc.logged_objects" OF_KIND " AND reached_by = $4",
					  source_id, detour->kind, &detour->reached_by);
}

/* MySQL moves neither a view nor a table with triggers to another database. */
void
detours_rename(int source_id, const TableName *from, const TableName *to)
{
	if (detour_remove(source_id, DETOUR_VIEW, from))
		detour_add(source_id, &(Detour){DETOUR_VIEW, *to}, to->name);
	catalog_query("UPDATE mysql_cdc.logged_objects SET reached_by = $5" OF_KIND
				  " AND reached_by = $4",
				  param_int(source_id), param_text(schema_fold_name(from->database)),
				  param_text(kind_names[DETOUR_TRIGGER]), param_text(schema_fold_name(from->name)),
				  param_text(schema_fold_name(to->name)));
}

void
detours_remove_with(int source_id, const char *database, const char *name)
{
	catalog_query(
		"DELETE FROM mysql_cdc.logged_objects WHERE source_id = $1"
		" AND source_database = $2 AND ($3 IS NULL OR kind = 'trigger' AND reached_by = $3)",
		param_int(source_id), param_text(schema_fold_name(database)),
		param_text(name != NULL ? schema_fold_name(name) : NULL));
}

void
detour_assume_absent(int source_id, const Detour *detour)
{
	finds_rows(
		"INSERT INTO mysql_cdc.absent_objects VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING",
		source_id, detour->kind, &detour->reached_by);
}

/* DROP TRIGGER does not name the table, so it contradicts all assumptions about triggers there. */
bool
detour_refute_absence(int source_id, DetourKind kind, const TableName *name)
{
	return finds_rows("DELETE FROM mysql_cdc.absent_objects" OF_KIND
					  " AND (kind = 'trigger' OR reached_by = $4)",
					  source_id, kind, name);
}
