/*
 * poll.c
 *		Polled sources in the catalog, and how far each of their tables has been read.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "catalog/poll.h"

bool
source_is_polled(int source_id)
{
	return catalog_query("SELECT FROM mysql_cdc.poll_sources WHERE source_id = $1",
						 param_int(source_id))
			   .count > 0;
}

void
poll_set_interval(int source_id, const char *interval)
{
	if (catalog_query("INSERT INTO mysql_cdc.poll_sources SELECT $1, $2::interval"
					  " WHERE $2::interval BETWEEN '10 ms' AND '7 days'"
					  " ON CONFLICT (source_id) DO UPDATE SET poll_interval = $2::interval",
					  param_int(source_id), param_text(interval))
			.count == 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("poll_interval must be between 10 ms and 7 days"));
}

int64
poll_interval_ms(int source_id)
{
	SqlRows rows = catalog_query("SELECT (max(extract(epoch FROM poll_interval)) * 1000)::bigint"
								 " FROM mysql_cdc.poll_sources WHERE source_id = $1",
								 param_int(source_id));
	SqlRow row = sql_row(&rows, 0);

	return sql_next_int64(&row);
}

void
poll_forget_source(int source_id)
{
	catalog_query("WITH a AS (DELETE FROM mysql_cdc.poll_progress WHERE source_id = $1)"
				  " DELETE FROM mysql_cdc.poll_sources WHERE source_id = $1",
				  param_int(source_id));
}

void
poll_attach(int source_id, const char *server_identity)
{
	catalog_query("WITH removed AS (DELETE FROM mysql_cdc.poll_progress WHERE source_id = $1"
				  "  AND NOT EXISTS (SELECT FROM mysql_cdc.table_config WHERE id = table_id))"
				  " UPDATE mysql_cdc.source_progress SET server_identity = $2 WHERE source_id = $1",
				  param_int(source_id), param_text(server_identity));
}

/*
 * A comparison that seems to have ended in the future means that the clock has been set back.  Its
 * start is then given as 0, so that it satisfies no request for a fresh comparison.
 */
static PollComparison
next_comparison(SqlRow *row)
{
	TimestampTz ended_at = sql_next_int64(row);
	int64 duration = sql_next_int64(row);

	return (PollComparison){ended_at <= GetCurrentTimestamp() ? ended_at - duration : 0, ended_at,
							(double) duration / USECS_PER_SEC};
}

List *
poll_list_tables(int source_id)
{
	SqlRows rows = catalog_query(
		"SELECT t.table_id, c.source_database, c.source_table, t.epoch, t.state = 'catching_up',"
		" t.last_error IS NOT NULL, t.rows_copied, t.inserts + t.updates + t.deletes,"
		" p.place IS NOT NULL, p.compared_at, (p.comparison_seconds * 1e6)::bigint"
		" FROM mysql_cdc.table_progress t JOIN mysql_cdc.table_config c ON c.id = t.table_id"
		" LEFT JOIN mysql_cdc.poll_progress p USING (table_id)"
		" WHERE t.source_id = $1 AND t.state IN ('catching_up', 'streaming') AND t.slow_work = 'none'"
		" AND (t.not_before > clock_timestamp()) IS NOT TRUE ORDER BY 1",
		param_int(source_id));
	List *records = NIL;

	for (int64 i = 0; i < rows.count; i++)
	{
		SqlRow row = sql_row(&rows, i);
		PolledRecord *record = palloc(sizeof(PolledRecord));

		record->id = sql_next_int(&row);
		record->database = sql_next_text(&row);
		record->name = sql_next_text(&row);
		record->epoch = sql_next_int64(&row);
		record->is_behind = sql_next_bool(&row);
		record->is_in_trouble = sql_next_bool(&row) && record->is_behind;
		record->rows_copied = sql_next_int64(&row);
		record->changes = sql_next_int64(&row);
		record->has_place = sql_next_bool(&row);
		record->comparison = next_comparison(&row);
		records = lappend(records, record);
	}
	return records;
}

List *
poll_dropped_tables(int source_id)
{
	return sql_ints(catalog_query("SELECT table_id FROM mysql_cdc.table_progress"
								  " WHERE source_id = $1 AND state = 'dropped' ORDER BY 1 DESC",
								  param_int(source_id)));
}

char *
poll_option(const TableOptions *options, const char *name)
{
	SqlRows rows = catalog_query("SELECT nullif(btrim($1::jsonb ->> $2), '')",
								 param_text(options->json), param_text(name));
	SqlRow row = sql_row(&rows, 0);

	return sql_next_text(&row);
}

PollProgress
poll_load_progress(int table_id)
{
	SqlRows rows = catalog_query("SELECT basis, place, next_overlap, later_overlap, overlapped_at"
								 " FROM mysql_cdc.poll_progress WHERE table_id = $1",
								 param_int(table_id));
	SqlRow row = sql_row(&rows, 0);
	PollProgress progress = {0};

	if (rows.count == 0)
		return progress;
	progress.basis = sql_next_text(&row);
	progress.place = sql_next_text(&row);
	progress.next_overlap = sql_next_text(&row);
	progress.later_overlap = sql_next_text(&row);
	progress.overlapped_at = sql_next_int64(&row);
	return progress;
}

void
poll_save_progress(int table_id, const PollProgress *progress)
{
	catalog_query("UPDATE mysql_cdc.poll_progress SET basis = $2, place = $3, next_overlap = $4,"
				  " later_overlap = $5, overlapped_at = $6 WHERE table_id = $1"
				  " AND (basis, place, next_overlap, later_overlap, overlapped_at)"
				  " IS DISTINCT FROM ($2, $3, $4, $5, $6)",
				  param_int(table_id), param_text(progress->basis), param_text(progress->place),
				  param_text(progress->next_overlap), param_text(progress->later_overlap),
				  param_time(progress->overlapped_at));
}

void
poll_save_comparison(const TableRecord *table, PollComparison comparison, bool replaces)
{
	catalog_query(
		"INSERT INTO mysql_cdc.poll_progress (table_id, source_id, compared_at,"
		" comparison_seconds) SELECT $1, $2, $3, $4 / 1e6"
		" WHERE $5 OR NOT EXISTS (SELECT FROM mysql_cdc.poll_progress WHERE table_id = $1)"
		" ON CONFLICT (table_id) DO UPDATE SET compared_at = excluded.compared_at,"
		" comparison_seconds = excluded.comparison_seconds",
		param_int(table->id), param_int(table->source_id), param_time(comparison.ended_at),
		param_int64(Max(comparison.ended_at - comparison.began_at, 0)), param_bool(replaces));
}
