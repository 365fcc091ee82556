/*
 * totals.c
 *		The counts of all of a source's tables, added up.
 */
#include "postgres.h"

#include "catalog/totals.h"

SourceTotals
totals_of_source(int source_id)
{
	SqlRows rows = catalog_query(
		"SELECT sum(n.inserts)::int8, sum(n.updates)::int8, sum(n.deletes)::int8, sum(copied)::int8,"
		" sum(greatest(rows_estimated - copied, 0)) FILTER (WHERE due)::int8,"
		" count(*) FILTER (WHERE due)::int4,"
		" min(c.source_table || ': ' || last_error) FILTER (WHERE state <> 'dropped')"
		" FROM mysql_cdc.table_progress JOIN mysql_cdc.table_counts n USING (table_id)"
		" JOIN mysql_cdc.table_config c ON c.id = table_id,"
		" LATERAL (SELECT CASE state WHEN 'pending' THEN 0 ELSE rows_copied END AS copied,"
		"  state IN ('pending', 'copying') AS due) s WHERE c.source_id = $1",
		param_int(source_id));
	SqlRow row = sql_row(&rows, 0);
	SourceTotals totals = {0};

	totals.counts.inserts = sql_next_int64(&row);
	totals.counts.updates = sql_next_int64(&row);
	totals.counts.deletes = sql_next_int64(&row);
	totals.rows_copied = sql_next_int64(&row);
	totals.rows_to_copy = sql_next_int64(&row);
	totals.copying = sql_next_int(&row);
	totals.trouble = sql_next_text(&row);
	return totals;
}

/*
 * Postgres's statistics are preferred to our own counts, which count some rows twice after a second
 * copy.
 */
int64
totals_estimate_rows(List *table_ids)
{
	SqlRows rows = catalog_query(
		"SELECT sum(coalesce(nullif(pg_stat_get_live_tuples(c.target), 0),"
		"  greatest(p.rows_copied + p.inserts - p.deletes, 0)))::int8"
		" FROM mysql_cdc.table_config c JOIN mysql_cdc.table_progress p ON p.table_id = c.id"
		" WHERE c.id = ANY ($1) AND p.state <> 'dropped'",
		param_ints(table_ids));
	SqlRow row = sql_row(&rows, 0);

	return sql_next_int64(&row);
}
