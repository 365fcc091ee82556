/*
 * table.c
 *		Replicated tables in the catalog.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "catalog/events.h"
#include "catalog/table.h"

#define TABLES_JOINED                                                                              \
	"mysql_cdc.table_config c JOIN mysql_cdc.table_progress p ON p.table_id = c.id"

static const char *const state_names[] = {"pending", "copying", "catching_up", "streaming",
										  "error",	 "dropped", "copied",	   NULL};
static const char *const naming_names[] = {"derived", "chosen", "adopted", NULL};

static int
name_number(const char *const *names, const char *name)
{
	for (int i = 0; names[i] != NULL; i++)
		if (strcmp(names[i], name) == 0)
			return i;
	elog(ERROR, "unexpected value \"%s\" in the catalog of mysql_cdc", name);
}

char *
table_label(const TableRecord *table)
{
	return psprintf("%s.%s", table->database, table->name);
}

/* A worker keeps thousands of records, and should not keep what the parser leaves behind too. */
static SchemaTable *
next_definition(SqlRow *row, const TableRecord *table)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext scratch = AllocSetContextCreate(caller, "definition", ALLOCSET_DEFAULT_SIZES);
	SchemaTable *definition = NULL;
	char *text;

	MemoryContextSwitchTo(scratch);
	text = sql_next_text(row);
	if (text != NULL)
		definition = schema_parse_stored(text, table->database, table->name);
	MemoryContextSwitchTo(caller);
	if (definition != NULL)
		definition = schema_table_copy(definition);
	MemoryContextDelete(scratch);
	return definition;
}

TableRecord *
table_load(int id)
{
	SqlRows rows = catalog_query(
		"SELECT c.source_id, source_database, source_table, owner, options::text, added_at, target,"
		" target_schema, naming, untidy, definition, target_columns, column_ids, state, position,"
		" position_gtids, window_end, not_before, copy_group, copy_definition, copy_exact,"
		" copy_into, copy_resume, rows_copied, rows_estimated, epoch, copies,"
		" link_table, coalesce(target_options, options)::text, column_origins,"
		" coalesce(author, mysql_cdc.presumed_author(c.source_id, id, owner, options)),"
		" former_database, former_table"
		" FROM " TABLES_JOINED " WHERE id = $1",
		"i", id);
	SqlRow row = sql_row(&rows, 0);
	TableRecord *table;
	char *gtids;

	if (rows.count == 0)
		return NULL;
	table = palloc0(sizeof(TableRecord));
	table->id = id;
	table->source_id = sql_next_int(&row);
	table->database = sql_next_text(&row);
	table->name = sql_next_text(&row);
	table->owner = sql_next_oid(&row);
	table->options = options_parse(sql_next_text(&row));
	table->added_at = sql_next_point(&row);
	table->target = sql_next_oid(&row);
	table->target_schema = sql_next_text(&row);
	table->naming = name_number(naming_names, sql_next_text(&row));
	table->untidy = sql_next_bool(&row);
	table->definition = next_definition(&row, table);
	table->target_columns = sql_next_texts(&row);
	table->column_ids = sql_next_ints(&row);
	table->state = name_number(state_names, sql_next_text(&row));
	table->position = sql_next_point(&row);
	gtids = sql_next_text(&row);
	table->position_gtids = gtids ? gtid_set_parse(gtids) : NULL;
	table->window_end = sql_next_point(&row);
	table->not_before = sql_next_int64(&row);
	table->copy_group = sql_next_int(&row);
	table->copy_definition = next_definition(&row, table);
	table->copy_exact = sql_next_bool(&row);
	table->copy_into = sql_next_oid(&row);
	table->copy_resume = sql_next_text(&row);
	table->rows_copied = sql_next_int64(&row);
	table->rows_estimated = sql_next_int64(&row);
	table->epoch = sql_next_int64(&row);
	table->copies = sql_next_int(&row);
	table->link_table = sql_next_oid(&row);
	table->target_options = options_parse(sql_next_text(&row));
	table->column_origins = sql_next_ints(&row);
	table->author = sql_next_oid(&row);
	table->former_database = sql_next_text(&row);
	table->former_name = sql_next_text(&row);
	return table;
}

static int
first_int(SqlRows rows)
{
	return rows.count > 0 ? linitial_int(sql_ints(rows)) : 0;
}

static int
find_by_name(int source_id, const char *database, const char *name, bool dropped)
{
	return first_int(catalog_query("SELECT id FROM " TABLES_JOINED
								   " WHERE c.source_id = $1 AND source_database = $2"
								   " AND source_table = $3 AND (state = 'dropped') = $4"
								   " ORDER BY -id",
								   "ittb", source_id, database, name, dropped));
}

int
table_find(int source_id, const char *database, const char *name)
{
	return find_by_name(source_id, database, name, false);
}

int
table_find_dropped(int source_id, const char *database, const char *name)
{
	return find_by_name(source_id, database, name, true);
}

int
table_find_by_target(Oid target)
{
	return first_int(
		catalog_query("SELECT id FROM mysql_cdc.table_config WHERE target = $1", "o", target));
}

int64
table_lock(int id)
{
	SqlRows rows = catalog_query(
		"SELECT epoch FROM mysql_cdc.table_progress WHERE table_id = $1 FOR UPDATE", "i", id);
	SqlRow row = sql_row(&rows, 0);

	return rows.count > 0 ? sql_next_int64(&row) : -1;
}

List *
table_ids(int source_id)
{
	return sql_ints(catalog_query(
		"SELECT id FROM mysql_cdc.table_config WHERE source_id = $1 ORDER BY id", "i", source_id));
}

List *
table_ids_with_target(Oid target)
{
	return sql_ints(catalog_query(
		"SELECT id FROM mysql_cdc.table_config WHERE target = $1 ORDER BY id", "o", target));
}

List *
table_ids_named(int source_id, const char *name)
{
	return sql_ints(catalog_query("SELECT id FROM mysql_cdc.table_config WHERE source_id = $1"
								  " AND lower(source_table) = lower($2) ORDER BY id",
								  "it", source_id, name));
}

List *
table_ids_unscheduled(int source_id)
{
	return sql_ints(catalog_query("SELECT table_id FROM mysql_cdc.table_progress"
								  " WHERE source_id = $1 AND state = 'pending'"
								  " AND copy_group IS NULL ORDER BY table_id",
								  "i", source_id));
}

List *
table_ids_catching_up(int source_id)
{
	return sql_ints(catalog_query("SELECT table_id FROM mysql_cdc.table_progress"
								  " WHERE source_id = $1 AND state = 'catching_up'"
								  " AND (not_before > clock_timestamp()) IS NOT TRUE",
								  "i", source_id));
}

List *
table_ids_untidy(int source_id)
{
	return sql_ints(catalog_query("SELECT id FROM " TABLES_JOINED
								  " WHERE c.source_id = $1 AND untidy"
								  " ORDER BY state <> 'dropped', id",
								  "i", source_id));
}

List *
table_ids_in_copy_group(int source_id, int group)
{
	return sql_ints(catalog_query("SELECT table_id FROM mysql_cdc.table_progress"
								  " WHERE source_id = $1 AND state IN ('pending', 'copying')"
								  " AND copy_group = $2 ORDER BY table_id",
								  "ii", source_id, group));
}

List *
table_due_copy_groups(int source_id, int limit)
{
	return sql_ints(catalog_query(
		"SELECT copy_group FROM (SELECT DISTINCT state, copy_group FROM mysql_cdc.table_progress"
		" WHERE source_id = $1 AND state IN ('pending', 'copying') AND copy_group IS NOT NULL"
		" AND (not_before > clock_timestamp()) IS NOT TRUE ORDER BY state, copy_group LIMIT $2) g",
		"ii", source_id, limit));
}

List *
table_ids_with_cascades(int source_id)
{
	return sql_ints(catalog_query("SELECT id FROM " TABLES_JOINED " WHERE c.source_id = $1"
								  " AND state <> 'dropped'"
								  " AND concat(definition, copy_definition) ~* 'CASCADE|SET NULL'",
								  "i", source_id));
}

List *
table_names(int source_id)
{
	SqlRows rows = catalog_query(
		"SELECT array_agg(source_table ORDER BY id) FROM mysql_cdc.table_config WHERE source_id = $1",
		"i", source_id);
	SqlRow row = sql_row(&rows, 0);

	return sql_next_texts(&row);
}

int
table_count_unready(int source_id)
{
	return first_int(
		catalog_query("SELECT count(*)::int FROM mysql_cdc.table_progress"
					  " WHERE source_id = $1 AND (state NOT IN ('streaming', 'copied', 'dropped')"
					  "  OR (lacks_indexes OR keys_unconfirmed) AND state = 'streaming')",
					  "i", source_id));
}

int
table_count_under_way(int source_id)
{
	return first_int(
		catalog_query("SELECT count(*)::int FROM mysql_cdc.table_progress"
					  " WHERE source_id = $1 AND state IN ('pending', 'copying', 'catching_up')",
					  "i", source_id));
}

int
table_first_failure(int source_id, char **error)
{
	SqlRows rows =
		catalog_query("SELECT table_id, last_error FROM mysql_cdc.table_progress"
					  " WHERE source_id = $1 AND state = 'error' ORDER BY -table_id DESC",
					  "i", source_id);
	SqlRow row = sql_row(&rows, 0);
	int id;

	if (rows.count == 0)
		return 0;
	id = sql_next_int(&row);
	*error = sql_next_text(&row);
	return id;
}

void
table_insert(TableRecord *table)
{
	table->id = first_int(catalog_query(
		"WITH added AS (INSERT INTO mysql_cdc.table_config (source_id, source_database,"
		"  source_table, owner, options, naming, untidy, author)"
		"  VALUES ($1, $2, $3, $4, $5::jsonb, $6, false, coalesce($9, 0)) RETURNING id)"
		" INSERT INTO mysql_cdc.table_progress (table_id, source_id, state, rows_estimated)"
		" SELECT id, $1, $7, $8 FROM added RETURNING table_id",
		"ittotttlo", table->source_id, table->database, table->name, table->owner,
		table->options.json, naming_names[table->naming], state_names[table->state],
		table->rows_estimated, table->author));
	table_save(table);
}

void
table_save(const TableRecord *table)
{
	const SchemaTable *definition = table->definition;
	List *names = NIL;
	List *types = NIL;

	for (int i = 0; definition != NULL && i < definition->column_count; i++)
	{
		names = lappend(names, unconstify(char *, definition->columns[i].name));
		types = lappend(types, schema_column_type(&definition->columns[i]));
	}
	catalog_query("UPDATE mysql_cdc.table_config SET source_database = $2, source_table = $3,"
				  " added_at = $4, target = $5, target_schema = $6, naming = $7, untidy = $8,"
				  " definition = $9, source_columns = $10, source_types = $11,"
				  " target_columns = $12, column_ids = $13, column_origins = $14,"
				  " target_options = $15::jsonb, former_columns = ("
				  "  SELECT jsonb_agg(f) FROM (SELECT * FROM unnest(column_ids, target_columns)"
				  "  UNION SELECT * FROM jsonb_to_recordset(former_columns) AS (id int, name text)"
				  "  EXCEPT SELECT * FROM unnest($13, $12)) f (id, name))"
				  " WHERE id = $1",
				  "ittpottbtTTTIIt", table->id, table->database, table->name, table->added_at,
				  table->target, table->target_schema, naming_names[table->naming], table->untidy,
				  definition ? schema_render(definition) : NULL, names, types,
				  table->target_columns, table->column_ids, table->column_origins,
				  table->target_options.json);
}

void
table_save_options(const TableRecord *table)
{
	catalog_query("UPDATE mysql_cdc.table_config SET options = $2::jsonb,"
				  " author = coalesce($3, 0) WHERE id = $1",
				  "ito", table->id, table->options.json, table->author);
}

void
table_save_progress(const TableRecord *table)
{
	catalog_query("UPDATE mysql_cdc.table_progress SET state = $2, position = $3,"
				  " position_gtids = $4, window_end = $5, not_before = $6,"
				  " copy_group = nullif($7, 0), copy_definition = $8, copy_exact = $9,"
				  " copy_into = $10, copy_resume = $11, rows_copied = $12, rows_estimated = $13"
				  " WHERE table_id = $1",
				  "itptpzitbotll", table->id, state_names[table->state], table->position,
				  table->position_gtids ? gtid_set_format(table->position_gtids) : NULL,
				  table->window_end, table->not_before, table->copy_group,
				  table->copy_definition ? schema_render(table->copy_definition) : NULL,
				  table->copy_exact, table->copy_into, table->copy_resume, table->rows_copied,
				  table->rows_estimated);
}

void
table_save_link_table(const TableRecord *table)
{
	catalog_query("UPDATE mysql_cdc.table_progress SET link_table = $2 WHERE table_id = $1", "io",
				  table->id, table->link_table);
}

void
table_set_former_name(int id, const char *database, const char *name)
{
	catalog_query("UPDATE mysql_cdc.table_config SET former_database = $2, former_table = $3"
				  " WHERE id = $1",
				  "itt", id, database, name);
}

void
table_delete(int id)
{
	catalog_query("WITH a AS (DELETE FROM mysql_cdc.table_progress WHERE table_id = $1),"
				  " b AS (DELETE FROM mysql_cdc.target_indexes WHERE table_id = $1),"
				  " c AS (DELETE FROM mysql_cdc.cascade_journal WHERE table_id = $1),"
				  " d AS (DELETE FROM mysql_cdc.altered_value_log WHERE table_id = $1),"
				  " e AS (DELETE FROM mysql_cdc.unchecked_changes WHERE table_id = $1)"
				  " DELETE FROM mysql_cdc.table_config WHERE id = $1",
				  "i", id);
}

void
table_reset(int id, bool exact, bool back_off)
{
	/* A migration may well need a few copies in a row, so only further ones are put off. */
	catalog_query(
		"UPDATE mysql_cdc.table_progress SET state = 'pending', epoch = epoch + 1,"
		" position = NULL, position_gtids = NULL, window_end = NULL, copy_group = NULL,"
		" copy_definition = NULL, copy_exact = $2, copy_resume = NULL,"
		" last_error = NULL, last_error_detail = NULL, keys_unconfirmed = false,"
		" not_before = CASE WHEN $3 AND recent_copies > 3"
		"  THEN copied_at + least(2 ^ least(recent_copies - 5, 20), 600) * interval '1 s' END"
		" WHERE table_id = $1",
		"ibb", id, exact, back_off);
}

void
table_count_copy(int id)
{
	catalog_query("UPDATE mysql_cdc.table_progress SET copies = copies + 1, copied_at = now(),"
				  " recent_copies = CASE WHEN copied_at > now() - interval '1 hour'"
				  "  THEN recent_copies + 1 ELSE 1 END, last_error = NULL, last_error_detail = NULL"
				  " WHERE table_id = $1",
				  "i", id);
}

void
table_add_counts(List *ids, const TableCounts *counts)
{
	ListCell *cell;

	foreach(cell, ids)
	{
		const TableCounts *added = &counts[foreach_current_index(cell)];

		catalog_query("UPDATE mysql_cdc.table_progress SET inserts = inserts + $2,"
					  " updates = updates + $3, deletes = deletes + $4, conflicts = conflicts + $5"
					  " WHERE table_id = $1",
					  "illll", lfirst_int(cell), added->inserts, added->updates, added->deletes,
					  added->conflicts);
	}
}

void
table_set_error(int id, const ErrorData *error)
{
	catalog_query("UPDATE mysql_cdc.table_progress SET last_error = $2, last_error_detail = $3"
				  " WHERE table_id = $1",
				  "itt", id, error ? error_summary(error) : NULL,
				  error ? error_particulars(error) : NULL);
}

void
table_retry_failed(int source_id)
{
	catalog_query("UPDATE mysql_cdc.table_progress SET not_before = NULL, last_error = NULL,"
				  " last_error_detail = NULL, state = CASE WHEN state <> 'error' THEN state"
				  "  WHEN position IS NULL THEN 'pending' ELSE 'catching_up' END"
				  " WHERE source_id = $1 AND state IN ('error', 'pending', 'catching_up')",
				  "i", source_id);
}

void
table_advance_positions(List *ids, LogPoint point)
{
	catalog_query("UPDATE mysql_cdc.table_progress SET position = $2"
				  " WHERE table_id = ANY ($1) AND position < $2",
				  "Ip", ids, point);
}

void
table_start_streaming(List *ids)
{
	catalog_query("WITH replayed AS (DELETE FROM mysql_cdc.cascade_journal"
				  "  WHERE table_id = ANY ($1))"
				  " UPDATE mysql_cdc.table_progress SET state = 'streaming', position = NULL,"
				  " position_gtids = NULL, window_end = NULL, not_before = NULL,"
				  " copy_exact = false, last_error = NULL, last_error_detail = NULL"
				  " WHERE table_id = ANY ($1)",
				  "I", ids);
}

void
table_forget_places(int source_id)
{
	catalog_query("WITH patterns AS (UPDATE mysql_cdc.table_patterns SET added_at = NULL"
				  "  WHERE source_id = $1)"
				  " UPDATE mysql_cdc.table_config SET added_at = NULL WHERE source_id = $1",
				  "i", source_id);
}

List *
table_load_indexes(int id)
{
	SqlRows rows = catalog_query(
		"SELECT name, source_name, signature FROM mysql_cdc.target_indexes WHERE table_id = $1",
		"i", id);
	List *indexes = NIL;

	for (int64 i = 0; i < rows.count; i++)
	{
		SqlRow row = sql_row(&rows, i);
		IndexRecord *index = palloc(sizeof(IndexRecord));

		index->name = sql_next_text(&row);
		index->source_name = sql_next_text(&row);
		index->signature = sql_next_text(&row);
		indexes = lappend(indexes, index);
	}
	return indexes;
}

void
table_save_indexes(int id, List *indexes)
{
	ListCell *cell;

	catalog_query("DELETE FROM mysql_cdc.target_indexes WHERE table_id = $1", "i", id);
	foreach(cell, indexes)
	{
		const IndexRecord *index = lfirst(cell);

		catalog_query("INSERT INTO mysql_cdc.target_indexes VALUES ($1, $2, $3, $4)", "ittt", id,
					  index->name, index->source_name, index->signature);
	}
}

void
table_set_lacks_indexes(int id, bool lacks)
{
	catalog_query("UPDATE mysql_cdc.table_progress SET lacks_indexes = $2"
				  " WHERE table_id = $1 AND lacks_indexes <> $2",
				  "ib", id, lacks);
}

int
table_find_lacking_indexes(int source_id)
{
	return first_int(catalog_query("SELECT table_id FROM mysql_cdc.table_progress"
								   " WHERE source_id = $1 AND lacks_indexes"
								   " AND state IN ('streaming', 'catching_up')"
								   " AND (not_before > clock_timestamp()) IS NOT TRUE LIMIT 1",
								   "i", source_id));
}

void
table_set_keys_unconfirmed(int id, bool unconfirmed)
{
	catalog_query("UPDATE mysql_cdc.table_progress SET keys_unconfirmed = $2"
				  " WHERE table_id = $1 AND keys_unconfirmed <> $2",
				  "ib", id, unconfirmed);
}

List *
table_ids_keys_unconfirmed(int source_id)
{
	return sql_ints(catalog_query("SELECT table_id FROM mysql_cdc.table_progress"
								  " WHERE source_id = $1 AND keys_unconfirmed"
								  " AND state IN ('streaming', 'catching_up') ORDER BY 1",
								  "i", source_id));
}

bool
table_has_had_rows(const TableRecord *table)
{
	return table->copies > 0 || table_load_indexes(table->id) != NIL;
}
