/*
 * table.c
 *		Replicated tables in the catalog.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "base/errcodes.h"
#include "catalog/claims.h"
#include "catalog/table.h"

#define TABLES_JOINED                                                                              \
	"mysql_cdc.table_config c JOIN mysql_cdc.table_progress p ON p.table_id = c.id"

static const char *const naming_names[] = {"derived", "chosen", "adopted", NULL};

char *
table_label(const TableRecord *table)
{
	return psprintf("%s.%s", table->database, table->name);
}

/* Parses the stored definition in `scratch`, and returns a compact copy. */
static SchemaTable *
next_definition(SqlRow *row, const TableRecord *table, MemoryContext scratch)
{
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	char *text = sql_next_text(row);
	SchemaTable *definition = text ? schema_parse_stored(text, table->database, table->name) : NULL;

	MemoryContextSwitchTo(caller);
	return definition ? schema_table_copy(definition) : NULL;
}

static SqlRows
select_record(int id)
{
	return catalog_query(
		"SELECT c.source_id, source_database, source_table, owner, options::text, added_at, target,"
		" target_schema, naming, untidy, definition, target_columns, column_ids,"
		" " TABLE_STATE_COLUMNS ", position_gtids, copy_into, rows_copied, rows_estimated,"
		" link_table, coalesce(target_options, options)::text, column_origins,"
		" coalesce(author, mysql_cdc.presumed_author(c.source_id, id, owner, options)),"
		" rows_misplaced, cascades_stalled_at, former_database, former_table, revision"
		" FROM " TABLES_JOINED " WHERE id = $1",
		param_int(id));
}

static TableRecord *
read_record(int id, SqlRow row, MemoryContext scratch)
{
	TableRecord *table = palloc0(sizeof(TableRecord));
	char *gtids;

	table->id = id;
	table->source_id = sql_next_int(&row);
	table->database = sql_next_text(&row);
	table->name = sql_next_text(&row);
	table->owner = sql_next_oid(&row);
	table->options = options_parse(sql_next_text(&row));
	table->added_at = sql_next_point(&row);
	table->target = sql_next_oid(&row);
	table->target_schema = sql_next_text(&row);
	table->naming = sql_next_choice(&row, naming_names);
	table->untidy = sql_next_bool(&row);
	table->definition = next_definition(&row, table, scratch);
	table->target_columns = sql_next_texts(&row);
	table->column_ids = sql_next_ints(&row);
	table->life = table_state_read(&row);
	gtids = sql_next_text(&row);
	table->position_gtids = gtids ? gtid_set_parse(gtids) : NULL;
	table->leftover = sql_next_oid(&row);
	table->rows_copied = sql_next_int64(&row);
	table->rows_estimated = sql_next_int64(&row);
	table->link_table = sql_next_oid(&row);
	table->target_options = options_parse(sql_next_text(&row));
	table->column_origins = sql_next_ints(&row);
	table->author = sql_next_oid(&row);
	table->rows_misplaced = sql_next_bool(&row);
	table->cascades_stalled_at = sql_next_int64(&row);
	table->former_database = sql_next_text(&row);
	table->former_name = sql_next_text(&row);
	table->revision = sql_next_int64(&row);
	return table;
}

/* The query runs in a scratch context, since callers keep thousands of records. */
TableRecord *
table_load(int id)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "table row", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	SqlRows rows = select_record(id);
	TableRecord *table;

	MemoryContextSwitchTo(caller);
	table = rows.count > 0 ? read_record(id, sql_row(&rows, 0), scratch) : NULL;
	MemoryContextDelete(scratch);
	return table;
}

TableOutline
table_outline(const TableRecord *table)
{
	const SchemaTable *definition = table->definition;
	TableOutline outline = {table->id, table->database, table->name, table->options.json,
							table->life.place == PLACE_MAIN};

	for (int i = 0; definition != NULL && i < definition->foreign_key_count; i++)
	{
		const SchemaForeignKey *key = &definition->foreign_keys[i];

		outline.has_cascades |= key->on_delete != ACTION_NONE || key->on_update != ACTION_NONE;
		outline.parent_names = lappend(outline.parent_names, pstrdup(key->parent_database));
		outline.parent_names = lappend(outline.parent_names, pstrdup(key->parent_name));
	}
	return outline;
}

/* Version 1.0 did not store what a definition's foreign keys refer to. */
static void
complete_outlines(int source_id)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "outline", ALLOCSET_DEFAULT_SIZES);
	List *ids = sql_ints(catalog_query(
		"SELECT id FROM mysql_cdc.table_config WHERE source_id = $1 AND has_cascades IS NULL",
		param_int(source_id)));
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	ListCell *cell;

	foreach(cell, ids)
	{
		TableOutline outline = table_outline(table_load(lfirst_int(cell)));

		catalog_query(
			"UPDATE mysql_cdc.table_config SET has_cascades = $2, parent_names = $3 WHERE id = $1",
			param_int(outline.id), param_bool(outline.has_cascades),
			param_texts(outline.parent_names));
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
}

List *
table_load_outlines(int source_id)
{
	List *outlines = NIL;
	SqlRows rows;

	complete_outlines(source_id);
	rows = catalog_query("SELECT id, source_database, source_table, options::text,"
						 " " TABLE_IS_IN_MAIN_STREAM ", has_cascades, nullif(parent_names, '{}')"
						 " FROM " TABLES_JOINED
						 " WHERE c.source_id = $1 AND state <> 'dropped' ORDER BY id",
						 param_int(source_id));
	for (int64 i = 0; i < rows.count; i++)
	{
		SqlRow row = sql_row(&rows, i);
		TableOutline *outline = palloc(sizeof(TableOutline));

		outline->id = sql_next_int(&row);
		outline->database = sql_next_text(&row);
		outline->name = sql_next_text(&row);
		outline->options = sql_next_text(&row);
		outline->in_main_stream = sql_next_bool(&row);
		outline->has_cascades = sql_next_bool(&row);
		outline->parent_names = sql_next_texts(&row);
		outlines = lappend(outlines, outline);
	}
	return outlines;
}

static int
first_int(SqlRows rows)
{
	return rows.count > 0 ? linitial_int(sql_ints(rows)) : 0;
}

static int
find_by_name(int source_id, const char *database, const char *name, bool dropped)
{
	return first_int(catalog_query(
		"SELECT id FROM " TABLES_JOINED " WHERE c.source_id = $1 AND source_database = $2"
		" AND source_table = $3 AND (state = 'dropped') = $4"
		" ORDER BY -id",
		param_int(source_id), param_text(database), param_text(name), param_bool(dropped)));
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
	return first_int(catalog_query("SELECT id FROM mysql_cdc.table_config WHERE target = $1",
								   param_oid(target)));
}

Oid
table_find_related_target(Oid relation)
{
	SqlRows rows =
		catalog_query("WITH RECURSIVE"
					  " above (oid) AS (SELECT $1"
					  "  UNION SELECT inhparent FROM above JOIN pg_inherits ON inhrelid = oid),"
					  " below (oid) AS (SELECT $1"
					  "  UNION SELECT inhrelid FROM below JOIN pg_inherits ON inhparent = oid)"
					  " SELECT oid FROM (TABLE above UNION ALL TABLE below) r WHERE oid <> $1"
					  " AND (EXISTS (SELECT FROM mysql_cdc.table_config WHERE target = r.oid)"
					  "  OR EXISTS (SELECT FROM mysql_cdc.history_targets"
					  "   JOIN mysql_cdc.table_progress USING (table_id)"
					  "   WHERE target = r.oid AND state <> 'dropped')) LIMIT 1",
					  param_oid(relation));
	SqlRow row = sql_row(&rows, 0);

	return rows.count > 0 ? sql_next_oid(&row) : InvalidOid;
}

static int64
first_epoch(SqlRows rows)
{
	SqlRow row = sql_row(&rows, 0);

	return rows.count > 0 ? sql_next_int64(&row) : -1;
}

int64
table_lock(int id)
{
	claim_revoke(id);
	return first_epoch(
		catalog_query("SELECT epoch FROM mysql_cdc.table_progress WHERE table_id = $1 FOR UPDATE",
					  param_int(id)));
}

int64
table_epoch(int id)
{
	return first_epoch(catalog_query(
		"SELECT epoch FROM mysql_cdc.table_progress WHERE table_id = $1", param_int(id)));
}

List *
table_ids(int source_id)
{
	return sql_ints(
		catalog_query("SELECT id FROM mysql_cdc.table_config WHERE source_id = $1 ORDER BY id",
					  param_int(source_id)));
}

List *
table_ids_in_database(int source_id, const char *database)
{
	return sql_ints(catalog_query("SELECT id FROM mysql_cdc.table_config"
								  " WHERE source_id = $1 AND source_database = $2 ORDER BY id",
								  param_int(source_id), param_text(database)));
}

List *
table_ids_with_former_names(int source_id)
{
	return sql_ints(
		catalog_query("SELECT id FROM " TABLES_JOINED " WHERE c.source_id = $1"
					  " AND former_table IS NOT NULL AND state <> 'dropped' ORDER BY id",
					  param_int(source_id)));
}

List *
table_ids_named(int source_id, const char *name)
{
	return sql_ints(catalog_query("SELECT id FROM mysql_cdc.table_config WHERE source_id = $1"
								  " AND lower(source_table) = lower($2) ORDER BY id",
								  param_int(source_id), param_text(name)));
}

List *
table_ids_awaiting_step(int source_id)
{
	return sql_ints(catalog_query(
		"SELECT table_id FROM mysql_cdc.table_progress p WHERE source_id = $1"
		" AND slow_work = 'none'"
		" AND state IN ('pending', 'copying') AND (not_before > clock_timestamp()) IS NOT TRUE"
		" AND CASE WHEN state = 'pending' THEN true"
		"  WHEN reading THEN NOT EXISTS (SELECT FROM mysql_cdc.table_ranges r"
		"   WHERE r.table_id = p.table_id AND outcome = 'none')"
		"  ELSE NOT EXISTS (SELECT FROM mysql_cdc.suspect_rows s WHERE s.table_id = p.table_id) END"
		" ORDER BY state, table_id",
		param_int(source_id)));
}

List *
table_ids_behind(int source_id, LogPoint from)
{
	return sql_ints(catalog_query("SELECT table_id FROM mysql_cdc.table_progress"
								  " WHERE source_id = $1 AND position IS NOT NULL"
								  " AND redefine = 'nothing' AND (position < $2) IS NOT TRUE"
								  " AND state NOT IN ('error', 'dropped') AND slow_work = 'none'"
								  " AND (not_before > clock_timestamp()) IS NOT TRUE",
								  param_int(source_id), param_point(from)));
}

List *
table_ids_in_trouble(int source_id)
{
	return sql_ints(catalog_query("SELECT table_id FROM mysql_cdc.table_progress"
								  " WHERE source_id = $1 AND state NOT IN ('streaming', 'dropped')"
								  " AND (state = 'error' OR not_before IS NOT NULL"
								  "  OR last_error IS NOT NULL) ORDER BY table_id",
								  param_int(source_id)));
}

/* Leaves out the targets that an alter worker is to change, or is to take rows from. */
List *
table_ids_untidy(int source_id)
{
	return sql_ints(catalog_query(
		"SELECT id FROM " TABLES_JOINED " WHERE c.source_id = $1 AND untidy AND slow_work = 'none'"
		" AND id NOT IN (SELECT donor FROM mysql_cdc.table_progress"
		"  WHERE source_id = $1 AND slow_work <> 'none' AND donor IS NOT NULL)"
		" ORDER BY state <> 'dropped', id",
		param_int(source_id)));
}

List *
table_ids_with_cascades(int source_id)
{
	return sql_ints(catalog_query("SELECT id FROM " TABLES_JOINED " WHERE c.source_id = $1"
								  " AND state <> 'dropped'"
								  " AND definition ~* 'CASCADE|SET NULL'",
								  param_int(source_id)));
}

List *
table_ids_of_children(const TableRecord *parent)
{
	return sql_ints(catalog_query("SELECT id FROM mysql_cdc.table_config c WHERE source_id = $1"
								  " AND coalesce(has_cascades AND parent_names @> ARRAY[$2, $3],"
								  "  definition IS NOT NULL) AND (SELECT state <> 'dropped'"
								  "  FROM mysql_cdc.table_progress WHERE table_id = c.id)",
								  param_int(parent->source_id), param_text(parent->database),
								  param_text(parent->name)));
}

List *
table_names(int source_id)
{
	SqlRows rows = catalog_query(
		"SELECT array_agg(source_table ORDER BY id) FROM mysql_cdc.table_config WHERE source_id = $1",
		param_int(source_id));
	SqlRow row = sql_row(&rows, 0);

	return sql_next_texts(&row);
}

bool
table_any_unready(int source_id)
{
	/* Each branch has a partial index. */
	return catalog_query("SELECT FROM mysql_cdc.table_progress WHERE source_id = $1"
						 "  AND state IN ('pending', 'copying', 'catching_up', 'error')"
						 " UNION ALL SELECT FROM mysql_cdc.table_progress WHERE source_id = $1"
						 "  AND lacks_indexes AND state = 'streaming'"
						 " UNION ALL SELECT FROM mysql_cdc.table_progress WHERE source_id = $1"
						 "  AND keys_unconfirmed AND state = 'streaming'"
						 " UNION ALL SELECT FROM " TABLES_JOINED " WHERE c.source_id = $1"
						 "  AND untidy AND state = 'dropped' AND last_error IS NULL LIMIT 1",
						 param_int(source_id))
			   .count > 0;
}

int
table_count_under_way(int source_id, int limit)
{
	return first_int(
		catalog_query("SELECT count(*)::int FROM (SELECT FROM mysql_cdc.table_progress"
					  " WHERE source_id = $1"
					  " AND state IN ('pending', 'copying', 'catching_up') LIMIT $2) t",
					  param_int(source_id), param_int(limit)));
}

int
table_first_failure(int source_id, char **error)
{
	SqlRows rows =
		catalog_query("SELECT table_id, last_error FROM mysql_cdc.table_progress"
					  " WHERE source_id = $1 AND state = 'error' ORDER BY -table_id DESC",
					  param_int(source_id));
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
		"INSERT INTO mysql_cdc.table_config (source_id, source_database, source_table, owner,"
		" options, naming, untidy, author)"
		" VALUES ($1, $2, $3, $4, $5::jsonb, $6, false, coalesce($7, 0)) RETURNING id",
		param_int(table->source_id), param_text(table->database), param_text(table->name),
		param_oid(table->owner), param_text(table->options.json),
		param_text(naming_names[table->naming]), param_oid(table->author)));
	table_state_create(table);
	table_save(table);
}

void
table_begin_revision(int id)
{
	catalog_query("UPDATE mysql_cdc.table_config SET revision = revision + 1 WHERE id = $1",
				  param_int(id));
	table_lock(id);
}

/*
 * Refuses to save an outdated record.  The stream worker may have loaded it before an alter worker
 * changed the table.
 */
static void
check_revision(const TableRecord *table, SqlRows saved)
{
	SqlRow row = sql_row(&saved, 0);

	if (saved.count > 0 && sql_next_int64(&row) != table->revision)
		ereport(ERROR, errcode(ERRCODE_SUPERSEDED),
				errmsg("MySQL table %s has been altered meanwhile", table_label(table)));
}

void
table_save(const TableRecord *table)
{
	const SchemaTable *definition = table->definition;
	TableOutline outline = table_outline(table);
	List *names = NIL;
	List *types = NIL;
	SqlRows saved;

	for (int i = 0; definition != NULL && i < definition->column_count; i++)
	{
		names = lappend(names, unconstify(char *, definition->columns[i].name));
		types = lappend(types, schema_column_type(&definition->columns[i]));
	}
	claim_revoke(table->id);
	saved = catalog_query(
		"UPDATE mysql_cdc.table_config SET source_database = $2, source_table = $3,"
		" added_at = $4, target = $5, target_schema = $6, naming = $7, untidy = $8,"
		" definition = $9, source_columns = $10, source_types = $11,"
		" target_columns = $12, column_ids = $13, column_origins = $14,"
		" target_options = $15::jsonb, has_cascades = $16, parent_names = $17,"
		" former_columns = ("
		"  SELECT jsonb_agg(f) FROM (SELECT * FROM unnest(column_ids, target_columns)"
		"  UNION SELECT * FROM jsonb_to_recordset(former_columns) AS (id int, name text)"
		"  EXCEPT SELECT * FROM unnest($13, $12)) f (id, name))"
		" WHERE id = $1 RETURNING revision",
		param_int(table->id), param_text(table->database), param_text(table->name),
		param_point(table->added_at), param_oid(table->target), param_text(table->target_schema),
		param_text(naming_names[table->naming]), param_bool(table->untidy),
		param_text(definition ? schema_render(definition) : NULL), param_texts(names),
		param_texts(types), param_texts(table->target_columns), param_ints(table->column_ids),
		param_ints(table->column_origins), param_text(table->target_options.json),
		param_bool(outline.has_cascades), param_texts(outline.parent_names));
	check_revision(table, saved);
}

void
table_save_options(const TableRecord *table)
{
	claim_revoke(table->id);
	check_revision(table,
				   catalog_query("UPDATE mysql_cdc.table_config SET options = $2::jsonb,"
								 " author = coalesce($3, 0) WHERE id = $1 RETURNING revision",
								 param_int(table->id), param_text(table->options.json),
								 param_oid(table->author)));
}

void
table_save_link_table(const TableRecord *table)
{
	claim_revoke(table->id);
	catalog_query("UPDATE mysql_cdc.table_progress SET link_table = $2 WHERE table_id = $1",
				  param_int(table->id), param_oid(table->link_table));
}

void
table_set_former_name(int id, const char *database, const char *name)
{
	claim_revoke(id);
	catalog_query("UPDATE mysql_cdc.table_config SET former_database = $2, former_table = $3"
				  " WHERE id = $1",
				  param_int(id), param_text(database), param_text(name));
}

/* A history_target has its indexes listed under the table's negated id; see target/history.c. */
void
table_delete(int id)
{
	claim_revoke(id);
	catalog_query("WITH a AS (DELETE FROM mysql_cdc.table_progress WHERE table_id = $1),"
				  " b AS (DELETE FROM mysql_cdc.target_indexes WHERE table_id IN ($1, -$1)),"
				  " c AS (DELETE FROM mysql_cdc.cascade_journal WHERE table_id = $1),"
				  " s AS (DELETE FROM mysql_cdc.passed_statements WHERE table_id = $1),"
				  " d AS (DELETE FROM mysql_cdc.altered_value_log WHERE table_id = $1),"
				  " e AS (DELETE FROM mysql_cdc.unchecked_changes WHERE table_id = $1),"
				  " f AS (DELETE FROM mysql_cdc.table_ranges WHERE table_id = $1),"
				  " checks AS (DELETE FROM mysql_cdc.table_checks WHERE table_id = $1),"
				  " v AS (DELETE FROM mysql_cdc.emptied_views WHERE table_id = $1),"
				  " g AS (DELETE FROM mysql_cdc.suspect_rows WHERE table_id = $1)"
				  " DELETE FROM mysql_cdc.table_config WHERE id = $1",
				  param_int(id));
}

void
table_forget_places(int source_id)
{
	ListCell *cell;

	foreach(cell, table_ids_due_for_slow_work(source_id))
		claim_revoke(lfirst_int(cell));
	catalog_query("WITH patterns AS (UPDATE mysql_cdc.table_patterns SET added_at = NULL"
				  "  WHERE source_id = $1)"
				  " UPDATE mysql_cdc.table_config SET added_at = NULL WHERE source_id = $1",
				  param_int(source_id));
}

List *
table_load_indexes(int id)
{
	SqlRows rows = catalog_query(
		"SELECT name, source_name, signature FROM mysql_cdc.target_indexes WHERE table_id = $1",
		param_int(id));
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
table_add_index(int id, const IndexRecord *index)
{
	catalog_query("INSERT INTO mysql_cdc.target_indexes VALUES ($1, $2, $3, $4)"
				  " ON CONFLICT (table_id, name) DO UPDATE SET source_name = $3, signature = $4",
				  param_int(id), param_text(index->name), param_text(index->source_name),
				  param_text(index->signature));
}

void
table_save_indexes(int id, List *indexes)
{
	ListCell *cell;

	catalog_query("DELETE FROM mysql_cdc.target_indexes WHERE table_id = $1", param_int(id));
	foreach(cell, indexes)
		table_add_index(id, lfirst(cell));
}

void
table_set_lacks_indexes(int id, bool lacks)
{
	catalog_query("UPDATE mysql_cdc.table_progress SET lacks_indexes = $2"
				  " WHERE table_id = $1 AND lacks_indexes <> $2",
				  param_int(id), param_bool(lacks));
}

List *
table_ids_lacking_indexes(int source_id)
{
	return sql_ints(catalog_query("SELECT table_id FROM mysql_cdc.table_progress"
								  " WHERE source_id = $1 AND lacks_indexes AND slow_work = 'none'"
								  " AND (state IN ('streaming', 'catching_up')"
								  "  OR place = 'main' AND task = 'mend')"
								  " AND (not_before > clock_timestamp()) IS NOT TRUE",
								  param_int(source_id)));
}

List *
table_ids_due_for_slow_work(int source_id)
{
	return sql_ints(
		catalog_query("SELECT table_id FROM mysql_cdc.table_progress"
					  " WHERE source_id = $1 AND slow_work <> 'none' AND state <> 'error'"
					  " AND (not_before > clock_timestamp()) IS NOT TRUE"
					  " ORDER BY setbacks, position, table_id",
					  param_int(source_id)));
}

void
table_set_rows_misplaced(TableRecord *table)
{
	if (table->rows_misplaced)
		return;
	claim_revoke(table->id);
	table->rows_misplaced = true;
	catalog_query("UPDATE mysql_cdc.table_progress SET rows_misplaced = true WHERE table_id = $1",
				  param_int(table->id));
}

void
table_set_cascades_stalled(TableRecord *table, int64 since)
{
	claim_revoke(table->id);
	table->cascades_stalled_at = since;
	catalog_query("UPDATE mysql_cdc.table_progress SET cascades_stalled_at = nullif($2, 0)"
				  " WHERE table_id = $1",
				  param_int(table->id), param_int64(since));
}

List *
table_ids_keys_unconfirmed(int source_id)
{
	return sql_ints(catalog_query("SELECT table_id FROM mysql_cdc.table_progress"
								  " WHERE source_id = $1 AND keys_unconfirmed"
								  " AND state NOT IN ('error', 'dropped', 'copied') ORDER BY 1",
								  param_int(source_id)));
}
