/*
 * destination.c
 *		Destinations and their published tables in the catalog.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"

#include "catalog/destination.h"
#include "catalog/events.h"
#include "catalog/home.h"

DestinationRecord *
destination_load(int id)
{
	SqlRows rows = catalog_query(
		"SELECT name, owner, server, slot_name, database, cluster, delivered, term, state,"
		" last_error || coalesce(E'\\n' || last_error_detail, '')"
		" FROM mysql_cdc.destination_config"
		" JOIN mysql_cdc.destination_progress ON destination_id = id"
		" LEFT JOIN mysql_cdc.destination_running USING (destination_id) WHERE id = $1",
		param_int(id));
	SqlRow row = sql_row(&rows, 0);
	DestinationRecord *destination;

	if (rows.count == 0)
		return NULL;
	destination = palloc(sizeof(DestinationRecord));
	destination->id = id;
	destination->name = sql_next_text(&row);
	destination->owner = sql_next_oid(&row);
	destination->server = sql_next_text(&row);
	destination->slot = sql_next_text(&row);
	destination->running = home_next_is_here(&row);
	destination->delivered = (XLogRecPtr) sql_next_int64(&row);
	destination->term = sql_next_int64(&row);
	destination->state = sql_next_text(&row);
	destination->last_error = sql_next_text(&row);
	return destination;
}

const char *
destination_stoppage(const DestinationRecord *destination)
{
	if (!destination->running)
		return "is paused";
	if (strcmp(destination->state, "error") == 0)
		return "has failed";
	if (strcmp(destination->state, "retrying") == 0)
		return "cannot write to MySQL at present";
	return NULL;
}

int
destination_find(const char *name)
{
	List *ids = sql_ints(catalog_query(
		"SELECT id FROM mysql_cdc.destination_config WHERE name = $1", param_text(name)));

	return ids ? linitial_int(ids) : 0;
}

List *
destination_names(void)
{
	SqlRows rows =
		catalog_query("SELECT array_agg(name ORDER BY name) FROM mysql_cdc.destination_config");
	SqlRow row = sql_row(&rows, 0);

	return sql_next_texts(&row);
}

List *
destination_running_ids(void)
{
	return sql_ints(catalog_query("SELECT destination_id FROM mysql_cdc.destination_running"));
}

bool
destination_has_slot(const char *slot)
{
	return catalog_query("SELECT FROM mysql_cdc.destination_config WHERE slot_name = $1",
						 param_text(slot))
			   .count > 0;
}

int
destination_insert(const char *name, Oid owner, const char *server, const char *slot)
{
	return linitial_int(sql_ints(catalog_query(
		"WITH added AS (INSERT INTO mysql_cdc.destination_config (name, owner, server, slot_name)"
		"  VALUES ($1, $2, $3, $4) RETURNING id)"
		" INSERT INTO mysql_cdc.destination_progress (destination_id, current_as_of)"
		" SELECT id, clock_timestamp() FROM added RETURNING destination_id",
		param_text(name), param_oid(owner), param_text(server), param_text(slot))));
}

void
destination_delete(int id)
{
	catalog_query("WITH a AS (DELETE FROM mysql_cdc.destination_running WHERE destination_id = $1),"
				  " b AS (DELETE FROM mysql_cdc.destination_progress WHERE destination_id = $1),"
				  " c AS (DELETE FROM mysql_cdc.published_config WHERE destination_id = $1)"
				  " DELETE FROM mysql_cdc.destination_config WHERE id = $1",
				  param_int(id));
}

void
destination_set_server(int id, const char *server)
{
	catalog_query("UPDATE mysql_cdc.destination_config SET server = $2 WHERE id = $1",
				  param_int(id), param_text(server));
}

void
destination_set_running(int id, bool running)
{
	if (running)
		catalog_query("INSERT INTO mysql_cdc.destination_running VALUES ($1, $2, $3)"
					  " ON CONFLICT (destination_id) DO UPDATE SET database = $2, cluster = $3",
					  param_int(id), param_oid(MyDatabaseId), param_text(home_cluster()));
	else
		catalog_query("DELETE FROM mysql_cdc.destination_running WHERE destination_id = $1",
					  param_int(id));
}

void
destination_set_state(int id, const char *state, const ErrorData *error)
{
	catalog_query("UPDATE mysql_cdc.destination_progress"
				  " SET state = $2, last_error = $3, last_error_detail = $4"
				  " WHERE destination_id = $1",
				  param_int(id), param_text(state), param_text(error ? error_summary(error) : NULL),
				  param_text(error ? error_particulars(error) : NULL));
}

void
destination_save_progress(int id, XLogRecPtr delivered, TimestampTz current_as_of)
{
	catalog_query("UPDATE mysql_cdc.destination_progress SET delivered = $2,"
				  " current_as_of = coalesce($3, current_as_of) WHERE destination_id = $1",
				  param_int(id), param_int64(delivered), param_time(current_as_of));
}

void
destination_save_term(int id, int64 term)
{
	catalog_query("UPDATE mysql_cdc.destination_progress SET term = $2 WHERE destination_id = $1",
				  param_int(id), param_int64(term));
}

void
destination_save_server_identity(int id, const char *identity)
{
	catalog_query("UPDATE mysql_cdc.destination_progress SET server_identity = $2"
				  " WHERE destination_id = $1 AND server_identity IS DISTINCT FROM $2",
				  param_int(id), param_text(identity));
}

bool
destination_writes_to(int id, const char *server_identity)
{
	return catalog_query("SELECT FROM mysql_cdc.destination_progress"
						 " WHERE destination_id = $1 AND server_identity = $2",
						 param_int(id), param_text(server_identity))
			   .count > 0;
}

static PublishedRecord *
read_target(SqlRow *row)
{
	PublishedRecord *record = palloc0(sizeof(PublishedRecord));

	record->database = sql_next_text(row);
	record->name = sql_next_text(row);
	record->columns = sql_next_texts(row);
	return record;
}

List *
published_load_all(int destination_id)
{
	SqlRows rows = catalog_query(
		"SELECT target_database, target_table, target_columns, id, relation, key, start_lsn, copy,"
		" options::text, author, goes_back FROM mysql_cdc.published_config"
		" WHERE destination_id = $1 AND relation IN (SELECT oid FROM pg_class) ORDER BY id",
		param_int(destination_id));
	List *records = NIL;

	for (int64 i = 0; i < rows.count; i++)
	{
		SqlRow row = sql_row(&rows, i);
		PublishedRecord *record = read_target(&row);

		record->id = sql_next_int(&row);
		record->relation = sql_next_oid(&row);
		record->key = sql_next_ints(&row);
		record->start_lsn = (XLogRecPtr) sql_next_int64(&row);
		record->copy = sql_next_bool(&row);
		record->options = options_parse(sql_next_text(&row));
		record->author = sql_next_oid(&row);
		record->goes_back = sql_next_bool(&row);
		records = lappend(records, record);
	}
	return records;
}

void
published_insert(int destination_id, const PublishedRecord *record)
{
	catalog_query("INSERT INTO mysql_cdc.published_config (destination_id, relation,"
				  " target_database, target_table, target_columns, key, start_lsn, copy, author,"
				  " options) SELECT $1, $2, $3, $4, $5, $6, $7, $8, $9,"
				  " coalesce(jsonb_object_agg(key, value), '{}') FROM jsonb_each($10::jsonb)"
				  " WHERE key IN ('time_zone', 'charsets', 'zero_dates', 'date_order',"
				  " 'reverse_transforms')",
				  param_int(destination_id), param_oid(record->relation),
				  param_text(record->database), param_text(record->name),
				  param_texts(record->columns), param_ints(record->key),
				  param_int64(record->start_lsn), param_bool(record->copy),
				  param_oid(record->author), param_text(record->options.json));
}

bool
published_delete(int destination_id, Oid relation)
{
	return catalog_query("DELETE FROM mysql_cdc.published_config"
						 " WHERE destination_id = $1 AND relation = $2",
						 param_int(destination_id), param_oid(relation))
			   .count > 0;
}

bool
published_note_round_trips(int destination_id)
{
	SqlRows noted = catalog_query(
		"UPDATE mysql_cdc.published_config p SET goes_back = true"
		" WHERE destination_id = $1 AND NOT goes_back AND EXISTS ("
		"  SELECT FROM mysql_cdc.table_config t, LATERAL ("
		"   SELECT source_database = target_database AND source_table = target_table) s (same)"
		"  WHERE target = ANY (relation::oid ||"
		"   ARRAY(SELECT pg_partition_ancestors(relation::oid)::oid))"
		"  GROUP BY source_id"
		"  HAVING bool_or(same) AND bool_and(same OR t.options ->> 'shard' IS NULL))",
		param_int(destination_id));

	return noted.count > 0;
}

PublishedRecord *
published_as_replicated(Oid relation)
{
	SqlRows rows =
		catalog_query("SELECT source_database, source_table, ARRAY("
					  "  SELECT source_columns[1 + column_origins["
					  "    array_position(target_columns, attname::text COLLATE \"default\")]]"
					  "  FROM pg_attribute WHERE attrelid = $1 AND attnum > 0 ORDER BY attnum)"
					  " FROM mysql_cdc.table_config WHERE target = $1 ORDER BY id DESC",
					  param_oid(relation));
	SqlRow row = sql_row(&rows, 0);

	return rows.count > 0 ? read_target(&row) : NULL;
}

/*
 * Only names are matched, since changes can come back through another server than they were sent
 * to.
 */
List *
published_ways_back(int table_id)
{
	return sql_ints(catalog_query(
		"SELECT DISTINCT destination_id"
		" FROM mysql_cdc.published_config p JOIN mysql_cdc.table_config t"
		" ON t.source_database = p.target_database AND t.source_table = p.target_table"
		" AND t.target = ANY (relation::oid ||"
		"  ARRAY(SELECT pg_partition_ancestors(relation::oid)::oid))"
		" WHERE t.id = $1",
		param_int(table_id)));
}

const char *
published_column_name(const PublishedRecord *record, Form_pg_attribute attribute)
{
	const char *stored = attribute->attnum <= list_length(record->columns) ?
							 list_nth(record->columns, attribute->attnum - 1) :
							 "";

	if (attribute->attisdropped || stored == NULL)
		return NULL;
	return stored[0] != '\0' ? stored : pstrdup(NameStr(attribute->attname));
}

/* The table may have been published since the caller's snapshot was taken. */
List *
published_name_column(Oid relation, AttrNumber number, const char *name)
{
	return sql_ints(catalog_query_latest(
		"UPDATE mysql_cdc.published_config SET target_columns = ARRAY("
		"  SELECT CASE WHEN n = $2 THEN $3 WHEN n > cardinality(target_columns) THEN ''"
		"   ELSE target_columns[n] END"
		"  FROM generate_series(1, greatest($2, cardinality(target_columns))) n ORDER BY n)"
		" WHERE relation = $1 AND ($2 > cardinality(target_columns) OR target_columns[$2] = '')"
		" AND NOT EXISTS (SELECT FROM mysql_cdc.table_config WHERE target = $1)"
		" RETURNING destination_id",
		param_oid(relation), param_int(number), param_text(name)));
}

List *
published_members(Oid relation, LOCKMODE mode)
{
	return get_rel_relkind(relation) == RELKIND_PARTITIONED_TABLE ?
			   find_all_inheritors(relation, mode, NULL) :
			   list_make1_oid(relation);
}
