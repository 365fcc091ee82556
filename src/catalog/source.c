/*
 * source.c
 *		Sources and their positions in the catalog.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/pg_extension.h"
#include "commands/extension.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/inval.h"

#include "catalog/definitions.h"
#include "catalog/home.h"
#include "catalog/source.h"

/* Sets our advisory locks apart from those of SQL's functions, which use 1 and 2. */
#define SOURCE_LOCK_CLASS 0x6D01

/* Caching by definitions_version() is sound, since the extension's tables come and go with it. */
static Oid
extension_oid(void)
{
	static uint64 found_in;
	static Oid extension;
	uint64 version = definitions_version();

	if (found_in != version)
		extension = get_extension_oid(EXTENSION_NAME, true);
	found_in = version;
	return extension;
}

bool
catalog_lock_extension(void)
{
	Oid extension = extension_oid();

	if (!OidIsValid(extension))
		return false;
	LockDatabaseObject(ExtensionRelationId, extension, 0, AccessShareLock);
	return extension_oid() == extension;
}

void
catalog_tie_to_extension(Oid class_id, Oid object_id)
{
	ObjectAddress object;
	ObjectAddress extension;

	ObjectAddressSet(object, class_id, object_id);
	ObjectAddressSet(extension, ExtensionRelationId, get_extension_oid(EXTENSION_NAME, false));
	recordDependencyOn(&object, &extension, DEPENDENCY_AUTO_EXTENSION);
	CommandCounterIncrement();
}

static bool
acquire_source_lock(int id, LOCKMODE mode, bool dont_wait)
{
	LOCKTAG tag;

	SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, 0, id, SOURCE_LOCK_CLASS);
	if (LockAcquire(&tag, mode, false, dont_wait) == LOCKACQUIRE_NOT_AVAIL)
		return false;
	AcceptInvalidationMessages();
	return true;
}

void
source_lock(int id, LOCKMODE mode)
{
	acquire_source_lock(id, mode, false);
}

bool
source_try_lock(int id, LOCKMODE mode)
{
	return acquire_source_lock(id, mode, true);
}

SourceRecord *
source_load(int id)
{
	SqlRows rows = catalog_query(
		"SELECT c.name, c.owner, c.server, c.owns_server, c.generation, r.database, r.cluster,"
		" p.server_identity, p.current_as_of, p.state, p.last_error, s.restore_command, s.stop_at,"
		" s.omits_cascades, p.binlog_file, p.binlog_position, p.file_created, p.gtid_set"
		" FROM mysql_cdc.source_config c JOIN mysql_cdc.source_progress p ON p.source_id = c.id"
		" JOIN mysql_cdc.source_settings s ON s.source_id = c.id"
		" LEFT JOIN mysql_cdc.source_running r ON r.source_id = c.id WHERE c.id = $1",
		param_int(id));
	SqlRow row = sql_row(&rows, 0);
	SourceRecord *source;
	char *file_name;
	char *gtids;

	if (rows.count == 0)
		return NULL;
	source = palloc0(sizeof(SourceRecord));
	source->id = id;
	source->name = sql_next_text(&row);
	source->owner = sql_next_oid(&row);
	source->server = sql_next_text(&row);
	source->owns_server = sql_next_bool(&row);
	source->generation = sql_next_int64(&row);
	source->running = home_next_is_here(&row);
	source->server_identity = sql_next_text(&row);
	source->current_as_of = sql_next_int64(&row);
	source->state = sql_next_text(&row);
	source->last_error = sql_next_text(&row);
	source->restore_command = sql_next_text(&row);
	source->stop_at = sql_next_text(&row);
	source->omits_cascades = sql_next_bool(&row);
	file_name = sql_next_text(&row);
	if (file_name == NULL)
		return source;

	strlcpy(source->position.file_name, file_name, LOG_FILE_NAME_SIZE);
	source->position.point = point_in_file(file_name, sql_next_int64(&row));
	source->position.file_created = (uint32) sql_next_int64(&row);
	gtids = sql_next_text(&row);
	source->position.gtids = gtids ? gtid_set_parse(gtids) : NULL;
	return source;
}

int
source_find(const char *name)
{
	List *ids = sql_ints(
		catalog_query("SELECT id FROM mysql_cdc.source_config WHERE name = $1", param_text(name)));

	return ids ? linitial_int(ids) : 0;
}

List *
source_names(void)
{
	SqlRows rows =
		catalog_query("SELECT array_agg(name ORDER BY name) FROM mysql_cdc.source_config");
	SqlRow row = sql_row(&rows, 0);

	return sql_next_texts(&row);
}

List *
source_running_ids(void)
{
	return sql_ints(catalog_query("SELECT source_id FROM mysql_cdc.source_running"));
}

int64
source_running_generation(int id)
{
	SqlRows rows = catalog_query("SELECT generation FROM mysql_cdc.source_config"
								 " JOIN mysql_cdc.source_running ON source_id = id WHERE id = $1",
								 param_int(id));
	SqlRow row = sql_row(&rows, 0);

	return rows.count > 0 ? sql_next_int64(&row) : -1;
}

int
source_insert(const char *name, Oid owner, const char *server, bool owns_server)
{
	return linitial_int(sql_ints(catalog_query(
		"WITH added AS (INSERT INTO mysql_cdc.source_config (name, owner, server, owns_server)"
		"  VALUES ($1, $2, $3, $4) RETURNING id),"
		" settings AS (INSERT INTO mysql_cdc.source_settings (source_id, needs_mending)"
		"  SELECT id, false FROM added)"
		" INSERT INTO mysql_cdc.source_progress (source_id) SELECT id FROM added"
		" RETURNING source_id",
		param_text(name), param_oid(owner), param_text(server), param_bool(owns_server))));
}

void
source_delete(int id)
{
	catalog_query("WITH a AS (DELETE FROM mysql_cdc.source_running WHERE source_id = $1),"
				  " b AS (DELETE FROM mysql_cdc.source_progress WHERE source_id = $1),"
				  " c AS (DELETE FROM mysql_cdc.database_defaults WHERE source_id = $1),"
				  " d AS (DELETE FROM mysql_cdc.table_patterns WHERE source_id = $1),"
				  " e AS (DELETE FROM mysql_cdc.prepared_transactions WHERE source_id = $1),"
				  " f AS (DELETE FROM mysql_cdc.source_settings WHERE source_id = $1),"
				  " g AS (DELETE FROM mysql_cdc.source_servers WHERE source_id = $1),"
				  " h AS (DELETE FROM mysql_cdc.logged_objects WHERE source_id = $1),"
				  " v AS (DELETE FROM mysql_cdc.vacated_names WHERE source_id = $1),"
				  " i AS (DELETE FROM mysql_cdc.absent_objects WHERE source_id = $1),"
				  " proofs AS (DELETE FROM mysql_cdc.cutover_proofs WHERE source_id = $1),"
				  " removed AS (DELETE FROM mysql_cdc.removed_tables WHERE source_id = $1)"
				  " DELETE FROM mysql_cdc.source_config WHERE id = $1",
				  param_int(id));
}

void
source_set_server(int id, const char *server, bool owns_server)
{
	catalog_query("UPDATE mysql_cdc.source_config SET server = $2, owns_server = $3 WHERE id = $1",
				  param_int(id), param_text(server), param_bool(owns_server));
}

void
source_set_running(int id, bool running)
{
	if (running)
		catalog_query("INSERT INTO mysql_cdc.source_running VALUES ($1, $2, $3)"
					  " ON CONFLICT (source_id) DO UPDATE SET database = $2, cluster = $3",
					  param_int(id), param_oid(MyDatabaseId), param_text(home_cluster()));
	else
		catalog_query("DELETE FROM mysql_cdc.source_running WHERE source_id = $1", param_int(id));
}

void
source_mend(int id)
{
	catalog_query("SELECT mysql_cdc.mend_source($1)", param_int(id));
}

/*
 * For a source that is itself a replica.  If it has stopped replicating, its data is taken to be as
 * old as when we last saw it running, less the lag that it had then.  A new worker has no
 * `last_asked_at`, and uses the time that was saved with the position instead.
 */
void
source_save_replica_state(int id, const ReplicaState *replica, TimestampTz last_asked_at)
{
	catalog_query("UPDATE mysql_cdc.source_progress SET replica_lag = $3 * interval '1 s',"
				  " replica_advice = $4, replica_stopped_at = CASE WHEN $2 THEN coalesce("
				  "  replica_stopped_at, coalesce($5, current_as_of, now()) - replica_lag) END"
				  " WHERE source_id = $1 AND (replica_stopped_at IS NOT NULL, replica_lag,"
				  "  replica_advice) IS DISTINCT FROM ($2, $3 * interval '1 s', $4)",
				  param_int(id), param_bool(replica->stopped), param_int(replica->lag_seconds),
				  param_text(replica->advice), param_time(last_asked_at));
}

void
source_forget_position(int id)
{
	catalog_query("UPDATE mysql_cdc.source_progress SET server_identity = NULL"
				  " WHERE source_id = $1",
				  param_int(id));
}

void
source_note_current(int id, TimestampTz time)
{
	if (time != 0)
		catalog_query("UPDATE mysql_cdc.source_progress SET current_as_of = $2"
					  " WHERE source_id = $1 AND (current_as_of >= $2) IS NOT TRUE",
					  param_int(id), param_time(time));
}

void
source_set_state(int id, const char *state, const char *last_error)
{
	catalog_query("UPDATE mysql_cdc.source_progress SET state = $2, last_error = $3"
				  " WHERE source_id = $1 AND (state, last_error) IS DISTINCT FROM ($2, $3)",
				  param_int(id), param_text(state), param_text(last_error));
}

char *
source_database_collation(int id, const char *database)
{
	SqlRows rows = catalog_query("SELECT collation_name FROM mysql_cdc.database_defaults"
								 " WHERE source_id = $1 AND source_database = $2",
								 param_int(id), param_text(database));
	SqlRow row = sql_row(&rows, 0);

	return rows.count > 0 ? sql_next_text(&row) : NULL;
}

void
source_set_database_collation(int id, const char *database, const char *collation)
{
	catalog_query("INSERT INTO mysql_cdc.database_defaults VALUES ($1, $2, $3)"
				  " ON CONFLICT (source_id, source_database) DO UPDATE SET collation_name = $3",
				  param_int(id), param_text(database), param_text(collation));
}

void
source_set_restore_command(int id, const char *command)
{
	catalog_query("UPDATE mysql_cdc.source_settings SET restore_command = $2 WHERE source_id = $1",
				  param_int(id), param_text(command));
}

void
source_set_stop(int id, const char *stop_at)
{
	catalog_query("UPDATE mysql_cdc.source_settings SET stop_at = $2"
				  " WHERE source_id = $1 AND stop_at IS DISTINCT FROM $2",
				  param_int(id), param_text(stop_at));
}

void
source_note_omitted_cascades(int id)
{
	catalog_query(
		"WITH server AS (UPDATE mysql_cdc.source_servers SET logs_cascades = false"
		"  WHERE source_id = $1)"
		" UPDATE mysql_cdc.source_settings SET omits_cascades = true WHERE source_id = $1",
		param_int(id));
}

ServerInfo *
source_recall_server(int id, List **collations)
{
	SqlRows rows = catalog_query("SELECT mariadb, version, server_id, identity, has_gtids,"
								 " logs_cascades, explicit_defaults, lower_case_names, collations"
								 " FROM mysql_cdc.source_servers WHERE source_id = $1",
								 param_int(id));
	SqlRow row = sql_row(&rows, 0);
	ServerInfo *server = palloc0(sizeof(ServerInfo));

	if (rows.count == 0)
		return NULL;
	server->flavor.mariadb = sql_next_bool(&row);
	server->flavor.version = sql_next_int(&row);
	server->server_id = (uint32) sql_next_int64(&row);
	server->identity = sql_next_text(&row);
	server->has_gtids = sql_next_bool(&row);
	server->logs_cascades = sql_next_bool(&row);
	server->explicit_defaults_for_timestamp = sql_next_bool(&row);
	server->lower_case_table_names = sql_next_int(&row);
	if (collations != NULL)
		*collations = sql_next_texts(&row);
	return server;
}

void
source_remember_server(int id, const ServerInfo *server, List *collations)
{
	catalog_query("DELETE FROM mysql_cdc.source_servers WHERE source_id = $1", param_int(id));
	catalog_query(
		"INSERT INTO mysql_cdc.source_servers"
		" VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)",
		param_int(id), param_bool(server->flavor.mariadb), param_int(server->flavor.version),
		param_int64(server->server_id), param_text(server->identity), param_bool(server->has_gtids),
		param_bool(server->logs_cascades), param_bool(server->explicit_defaults_for_timestamp),
		param_int(server->lower_case_table_names), param_texts(collations));
}

bool
source_log_has_gaps(int id, const char *replica_position)
{
	return catalog_query("SELECT FROM mysql_cdc.source_servers"
						 " WHERE source_id = $1 AND (log_has_gaps OR replica_position <> $2)",
						 param_int(id), param_text(replica_position))
			   .count > 0;
}

void
source_note_log_gaps(int id, const char *server_identity)
{
	catalog_query("UPDATE mysql_cdc.source_servers SET log_has_gaps = true"
				  " WHERE source_id = $1 AND identity = $2 AND NOT log_has_gaps",
				  param_int(id), param_text(server_identity));
}

void
source_reset_log_gaps(int id, const char *replica_position)
{
	catalog_query(
		"UPDATE mysql_cdc.source_servers SET log_has_gaps = false, replica_position = $2"
		" WHERE source_id = $1 AND (log_has_gaps OR replica_position IS DISTINCT FROM $2)",
		param_int(id), param_text(replica_position));
}
