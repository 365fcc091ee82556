/*
 * suspects.c
 *		The queue of rows that may be wrong in their target, and are to be read from MySQL again.
 */
#include "postgres.h"

#include "catalog/suspects.h"

#define FIRST_ENTRIES 20

/* Whether the suspects of a table of source $1 can be read now. */
#define IS_DUE                                                                                     \
	"p.source_id = $1 AND state <> 'streaming' AND task = 'mend' AND p.place = 'main'"             \
	" AND (not_before > clock_timestamp()) IS NOT TRUE"

static const char *const kind_names[] = {"keys", "retried keys", "children", "all rows", NULL};

void
suspects_add(const TableRecord *table, const Suspects *suspects)
{
	catalog_query("INSERT INTO mysql_cdc.suspect_rows (table_id, kind, key_values, foreign_key,"
				  " after, resend, value_count) VALUES ($1, $2, $3, $4, $5, $6, cardinality($3))",
				  param_int(table->id), param_text(kind_names[suspects->kind]),
				  param_texts(suspects->values), param_text(suspects->foreign_key),
				  param_texts(suspects->after), param_bool(suspects->resend));
}

List *
suspects_oldest(int table_id, int limit)
{
	/* Stop once the entries have enough keys to fill one read of MySQL. */
	SqlRows rows = catalog_query(
		"SELECT id, kind, key_values, foreign_key, after, resend FROM ("
		"  SELECT *, sum(value_count) OVER (ORDER BY id) - value_count AS earlier FROM ("
		"   SELECT * FROM mysql_cdc.suspect_rows WHERE table_id = $1 ORDER BY id LIMIT $2) s) s"
		" WHERE earlier < $3 ORDER BY id",
		param_int(table_id), param_int(limit), param_int(SUSPECTS_AT_ONCE));
	List *entries = NIL;

	for (int64 i = 0; i < rows.count; i++)
	{
		SqlRow row = sql_row(&rows, i);
		Suspects *suspects = palloc(sizeof(Suspects));

		suspects->id = sql_next_int64(&row);
		suspects->kind = sql_next_choice(&row, kind_names);
		suspects->values = sql_next_texts(&row);
		suspects->foreign_key = sql_next_text(&row);
		suspects->after = sql_next_texts(&row);
		suspects->resend = sql_next_bool(&row);
		entries = lappend(entries, suspects);
	}
	return entries;
}

bool
suspects_exist_after(int table_id, const Suspects *suspects)
{
	return catalog_query(
			   "SELECT FROM mysql_cdc.suspect_rows WHERE table_id = $1 AND id > $2 LIMIT 1",
			   param_int(table_id), param_int64(suspects->id))
			   .count > 0;
}

bool
suspects_exist(int table_id)
{
	return suspects_exist_after(table_id, &(Suspects){0});
}

bool
suspects_include_all_rows(int table_id)
{
	return catalog_query("SELECT FROM mysql_cdc.suspect_rows"
						 " WHERE table_id = $1 AND (kind = 'all rows' OR resend)",
						 param_int(table_id))
			   .count > 0;
}

void
suspects_delete(const Suspects *suspects)
{
	catalog_query("DELETE FROM mysql_cdc.suspect_rows WHERE id = $1", param_int64(suspects->id));
}

void
suspects_forget(int table_id)
{
	catalog_query("DELETE FROM mysql_cdc.suspect_rows WHERE table_id = $1", param_int(table_id));
}

/*
 * One of the oldest few entries usually belongs to a table that is ready.  But a table that is
 * being loaded may have millions of entries, which must wait for the end of the load.  So if the
 * oldest few give nothing, we go through the tables instead of through the entries.
 */
int
suspects_next_table(int source_id)
{
	return linitial_int(sql_ints(catalog_query(
		"WITH first AS MATERIALIZED ("
		"  SELECT id, table_id FROM mysql_cdc.suspect_rows ORDER BY id LIMIT $2)"
		" SELECT coalesce((SELECT table_id FROM first WHERE (SELECT " IS_DUE
		"  FROM mysql_cdc.table_progress p WHERE p.table_id = first.table_id) ORDER BY id LIMIT 1),"
		" CASE WHEN (SELECT count(*) FROM first) = $2 THEN ("
		"  SELECT p.table_id FROM mysql_cdc.table_progress p, LATERAL (SELECT id"
		"   FROM mysql_cdc.suspect_rows s WHERE s.table_id = p.table_id ORDER BY id LIMIT 1) s"
		"  WHERE " IS_DUE " ORDER BY s.id LIMIT 1) END)",
		param_int(source_id), param_int(FIRST_ENTRIES))));
}
