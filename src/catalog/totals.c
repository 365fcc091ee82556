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
		"SELECT sum(inserts)::int8, sum(updates)::int8, sum(deletes)::int8, sum(copied)::int8,"
		" sum(greatest(rows_estimated - copied, 0)) FILTER (WHERE due)::int8,"
		" count(*) FILTER (WHERE due)::int4 FROM mysql_cdc.table_progress,"
		" LATERAL (SELECT CASE state WHEN 'pending' THEN 0 ELSE rows_copied END AS copied,"
		"  state IN ('pending', 'copying') AS due) s WHERE source_id = $1",
		"i", source_id);
	SqlRow row = sql_row(&rows, 0);
	SourceTotals totals = {0};

	totals.counts.inserts = sql_next_int64(&row);
	totals.counts.updates = sql_next_int64(&row);
	totals.counts.deletes = sql_next_int64(&row);
	totals.rows_copied = sql_next_int64(&row);
	totals.rows_to_copy = sql_next_int64(&row);
	totals.copying = sql_next_int(&row);
	return totals;
}
