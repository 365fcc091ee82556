/*
 * ranges.c
 *		The pieces of work that copy workers claim, and what they report back.
 */
#include "postgres.h"

#include "catalog/ranges.h"

/*
 * Selects the ranges that can be worked on now.  A range waits while it is put off, and while its
 * table awaits slow work, since it would get in the alter worker's way.  Ranges that meet the
 * condition `need_not_wait` are exempt from both.
 *
 * The table's state is tested in a subquery.  With a join, the planner might visit all tables just
 * to find the first few ranges.
 */
#define DUE_RANGES(need_not_wait)                                                                  \
	"SELECT r.id, r.table_id, step, after, up_to, index_number FROM mysql_cdc.table_ranges r"      \
	" WHERE outcome = 'none' AND (SELECT state = 'copying' AND (" need_not_wait                    \
	"   OR (slow_work = 'none' AND (r.not_before > clock_timestamp()) IS NOT TRUE))"               \
	"  FROM mysql_cdc.table_progress p WHERE p.table_id = r.table_id)"

static const char *const step_names[] = {"begin",	  "read",  "compare at once",
										 "one index", "index", NULL};
static const char *const outcome_names[] = {"none", "needs whole", "redefined", "failed", NULL};

void
ranges_create(const TableRecord *table)
{
	catalog_query("INSERT INTO mysql_cdc.table_ranges (table_id, source_id, step)"
				  " VALUES ($1, $2, 'begin')",
				  param_int(table->id), param_int(table->source_id));
}

void
ranges_forget(int table_id)
{
	catalog_query("DELETE FROM mysql_cdc.table_ranges WHERE table_id = $1", param_int(table_id));
}

void
ranges_retry(int table_id)
{
	catalog_query("UPDATE mysql_cdc.table_ranges SET outcome = 'none', not_before = NULL"
				  " WHERE table_id = $1",
				  param_int(table_id));
}

static List *
read_ranges(SqlRows rows)
{
	List *ranges = NIL;

	for (int64 i = 0; i < rows.count; i++)
	{
		SqlRow row = sql_row(&rows, i);
		RangeRecord *range = palloc(sizeof(RangeRecord));

		range->id = sql_next_int64(&row);
		range->table_id = sql_next_int(&row);
		range->step = sql_next_choice(&row, step_names);
		range->keys.after = sql_next_texts(&row);
		range->keys.up_to = sql_next_texts(&row);
		range->index_number = sql_next_int(&row);
		ranges = lappend(ranges, range);
	}
	return ranges;
}

List *
ranges_due(int source_id, int limit)
{
	return read_ranges(catalog_query(DUE_RANGES("false") " AND r.source_id = $1"
														 " ORDER BY r.table_id, r.id LIMIT $2",
									 param_int(source_id), param_int(limit)));
}

RangeRecord *
range_load(int64 id)
{
	List *ranges = read_ranges(catalog_query(
		DUE_RANGES("step IN ('one index', 'index')") " AND r.id = $1", param_int64(id)));

	return ranges != NIL ? linitial(ranges) : NULL;
}

void
range_save(const RangeRecord *range)
{
	catalog_query(
		"UPDATE mysql_cdc.table_ranges SET step = $2, after = $3, up_to = $4, index_number = $5"
		" WHERE id = $1",
		param_int64(range->id), param_text(step_names[range->step]), param_texts(range->keys.after),
		param_texts(range->keys.up_to), param_int(range->index_number));
}

void
range_delete(const RangeRecord *range)
{
	catalog_query("DELETE FROM mysql_cdc.table_ranges WHERE id = $1", param_int64(range->id));
}

int
ranges_count(int table_id)
{
	return (int) catalog_query("SELECT FROM mysql_cdc.table_ranges WHERE table_id = $1",
							   param_int(table_id))
		.count;
}

void
range_split(RangeRecord *range, List *bound)
{
	catalog_query("INSERT INTO mysql_cdc.table_ranges (table_id, source_id, step, after, up_to)"
				  " SELECT table_id, source_id, 'read', $2, $3 FROM mysql_cdc.table_ranges"
				  " WHERE id = $1",
				  param_int64(range->id), param_texts(range->keys.after), param_texts(bound));
	range->keys.after = bound;
}

void
range_split_by_index(RangeRecord *range, int index_count)
{
	range->step = STEP_ONE_INDEX;
	range->index_number = index_count - 1;
	range_save(range);
	catalog_query("INSERT INTO mysql_cdc.table_ranges (table_id, source_id, step, index_number)"
				  " SELECT table_id, source_id, step, generate_series($2 - 2, 0, -1)"
				  " FROM mysql_cdc.table_ranges WHERE id = $1",
				  param_int64(range->id), param_int(index_count));
}

void
range_take_all(RangeRecord *range, RangeStep step)
{
	catalog_query(
		"WITH others AS (DELETE FROM mysql_cdc.table_ranges WHERE table_id = $1 AND id <> $2"
		"  AND EXISTS (SELECT FROM mysql_cdc.table_ranges WHERE id = $2))"
		" UPDATE mysql_cdc.table_progress SET rows_copied = 0 WHERE table_id = $1",
		param_int(range->table_id), param_int64(range->id));
	range->step = step;
	range->keys = (KeyRange){0};
	range_save(range);
}

void
ranges_note_read(int table_id, int64 rows, LogPoint log_end)
{
	catalog_query("UPDATE mysql_cdc.table_progress SET rows_copied = rows_copied + $2,"
				  " read_up_to = greatest(read_up_to, $3) WHERE table_id = $1",
				  param_int(table_id), param_int64(rows), param_point(log_end));
}

LogPoint
ranges_read_up_to(int table_id)
{
	SqlRows rows = catalog_query(
		"SELECT read_up_to FROM mysql_cdc.table_progress WHERE table_id = $1", param_int(table_id));
	SqlRow row = sql_row(&rows, 0);

	return sql_next_point(&row);
}

void
ranges_put_off(int table_id, TimestampTz not_before)
{
	catalog_query("UPDATE mysql_cdc.table_ranges SET not_before = $2 WHERE table_id = $1",
				  param_int(table_id), param_time(not_before));
}

void
ranges_report(int table_id, RangeOutcome outcome)
{
	catalog_query("UPDATE mysql_cdc.table_ranges SET outcome = $2 WHERE table_id = $1",
				  param_int(table_id), param_text(outcome_names[outcome]));
}

bool
ranges_outcome(int table_id, RangeOutcome *outcome)
{
	SqlRows rows = catalog_query("SELECT outcome FROM mysql_cdc.table_ranges WHERE table_id = $1"
								 " ORDER BY outcome = 'none' LIMIT 1",
								 param_int(table_id));
	SqlRow row = sql_row(&rows, 0);

	*outcome = rows.count > 0 ? sql_next_choice(&row, outcome_names) : OUTCOME_NONE;
	return rows.count > 0;
}

void
ranges_save_marks(int table_id, const LogMarks *marks)
{
	catalog_query("UPDATE mysql_cdc.table_ranges SET low_mark = $2, low_gtids = $3, high_mark = $4"
				  " WHERE table_id = $1",
				  param_int(table_id), param_point(marks->low),
				  param_text(marks->low_gtids ? gtid_set_format(marks->low_gtids) : NULL),
				  param_point(marks->high));
}

LogMarks
ranges_load_marks(int table_id)
{
	SqlRows rows = catalog_query(
		"SELECT low_mark, low_gtids, high_mark FROM mysql_cdc.table_ranges WHERE table_id = $1",
		param_int(table_id));
	SqlRow row = sql_row(&rows, 0);
	LogMarks marks = {0};
	const char *gtids;

	if (rows.count == 0)
		return marks;
	marks.low = sql_next_point(&row);
	gtids = sql_next_text(&row);
	marks.low_gtids = gtids ? gtid_set_parse(gtids) : NULL;
	marks.high = sql_next_point(&row);
	return marks;
}
