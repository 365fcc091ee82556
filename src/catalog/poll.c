/*
 * poll.c
 *		Polled sources in the catalog, and how far each of their tables has been read.
 */
#include "postgres.h"

#include <math.h>

#include "access/xact.h"
#include "utils/hsearch.h"
#include "utils/timestamp.h"

#include "catalog/poll.h"

/* A source spends no more than one part in so many of its time on comparisons that are only due. */
#define COMPARISON_SHARE 10

/* A table that has a poll column is compared no more often than every so many polls. */
#define POLLS_PER_COMPARISON 10

/* A comparison that takes so long is worth storing, so that a new worker does not repeat it. */
#define LONG_COMPARISON_SECONDS 1.0

typedef struct Comparison
{
	int table_id;
	TimestampTz ended_at;
	double seconds;
} Comparison;

/*
 * The latest comparison of each table.  The catalog can have an older one, because storing each
 * would make an idle source use up transaction ids.
 */
static HTAB *comparisons;

bool
source_is_polled(int source_id)
{
	return catalog_query("SELECT FROM mysql_cdc.poll_sources WHERE source_id = $1", "i", source_id)
			   .count > 0;
}

void
poll_set_interval(int source_id, const char *interval)
{
	if (catalog_query("INSERT INTO mysql_cdc.poll_sources SELECT $1, $2::interval"
					  " WHERE $2::interval BETWEEN '10 ms' AND '7 days'"
					  " ON CONFLICT (source_id) DO UPDATE SET poll_interval = $2::interval",
					  "it", source_id, interval)
			.count == 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("poll_interval must be between 10 ms and 7 days"));
}

int64
poll_interval_ms(int source_id)
{
	SqlRows rows = catalog_query("SELECT (max(extract(epoch FROM poll_interval)) * 1000)::bigint"
								 " FROM mysql_cdc.poll_sources WHERE source_id = $1",
								 "i", source_id);
	SqlRow row = sql_row(&rows, 0);

	return sql_next_int64(&row);
}

void
poll_forget_source(int source_id)
{
	catalog_query("WITH a AS (DELETE FROM mysql_cdc.poll_progress WHERE source_id = $1)"
				  " DELETE FROM mysql_cdc.poll_sources WHERE source_id = $1",
				  "i", source_id);
}

void
poll_attach(int source_id, const char *server_identity)
{
	catalog_query("WITH removed AS (DELETE FROM mysql_cdc.poll_progress WHERE source_id = $1"
				  "  AND NOT EXISTS (SELECT FROM mysql_cdc.table_config WHERE id = table_id))"
				  " UPDATE mysql_cdc.source_progress SET server_identity = $2 WHERE source_id = $1",
				  "it", source_id, server_identity);
}

void
poll_set_current(int source_id, TimestampTz current_as_of)
{
	catalog_query("UPDATE mysql_cdc.source_progress SET current_as_of = $2 WHERE source_id = $1",
				  "iz", source_id, current_as_of);
}

static Comparison *
remembered_comparison(int table_id, bool *found)
{
	HASHCTL sizes = {.keysize = sizeof(int), .entrysize = sizeof(Comparison)};

	if (comparisons == NULL)
		comparisons = hash_create("mysql_cdc comparisons", 64, &sizes, HASH_ELEM | HASH_BLOBS);
	return hash_search(comparisons, &table_id, HASH_ENTER, found);
}

/* Reads a table's id and its stored comparison, and returns its latest. */
static const Comparison *
next_comparison(SqlRow *row)
{
	Comparison stored;
	Comparison *latest;
	bool found;

	stored.table_id = sql_next_int(row);
	stored.ended_at = sql_next_int64(row);
	stored.seconds = (double) sql_next_int64(row) / USECS_PER_SEC;
	latest = remembered_comparison(stored.table_id, &found);
	if (!found)
		*latest = stored;
	return latest;
}

/*
 * The time for comparisons is shared out by the square roots of their durations: a huge table then
 * neither starves the small ones nor is starved by a thousand of them.
 */
List *
poll_tasks(int source_id, int wanted, bool only_comparisons)
{
	SqlRows rows = catalog_query(
		"SELECT t.table_id, p.compared_at, (p.comparison_seconds * 1e6)::bigint,"
		" p.place IS NOT NULL,"
		" $2 IN (0, t.table_id) OR t.state = 'catching_up' OR p.table_id IS NULL"
		" FROM mysql_cdc.table_progress t LEFT JOIN mysql_cdc.poll_progress p USING (table_id)"
		" WHERE t.source_id = $1 AND t.state IN ('catching_up', 'streaming') AND t.slow_work = 'none'"
		" AND (t.not_before > clock_timestamp()) IS NOT TRUE ORDER BY 1",
		"ii", source_id, wanted);
	double interval = (double) poll_interval_ms(source_id) / 1000;
	TimestampTz now = GetCurrentTimestamp();
	double sum_of_roots = 0;
	List *polls = NIL;
	List *compares = NIL;

	for (int64 i = 0; i < rows.count; i++)
	{
		SqlRow row = sql_row(&rows, i);

		sum_of_roots += sqrt(next_comparison(&row)->seconds);
	}
	for (int64 i = 0; i < rows.count; i++)
	{
		SqlRow row = sql_row(&rows, i);
		const Comparison *last = next_comparison(&row);
		bool has_place = sql_next_bool(&row);
		bool awaited = sql_next_bool(&row);
		double pause = Max(has_place ? POLLS_PER_COMPARISON * interval : 0,
						   (COMPARISON_SHARE - 1) * sqrt(last->seconds) * sum_of_roots);
		bool due = (double) (now - last->ended_at) / USECS_PER_SEC >= pause;
		PollTask *task = palloc(sizeof(PollTask));

		task->table_id = last->table_id;
		task->compare = awaited || (due && !only_comparisons);
		if (task->compare)
			compares = lappend(compares, task);
		else if (has_place && !only_comparisons)
			polls = lappend(polls, task);
	}
	return list_concat(polls, compares);
}

List *
poll_dropped_tables(int source_id)
{
	return sql_ints(catalog_query("SELECT table_id FROM mysql_cdc.table_progress"
								  " WHERE source_id = $1 AND state = 'dropped' ORDER BY 1 DESC",
								  "i", source_id));
}

char *
poll_option(const TableOptions *options, const char *name)
{
	SqlRows rows =
		catalog_query("SELECT nullif(btrim($1::jsonb ->> $2), '')", "tt", options->json, name);
	SqlRow row = sql_row(&rows, 0);

	return sql_next_text(&row);
}

PollProgress
poll_load_progress(int table_id)
{
	SqlRows rows = catalog_query("SELECT basis, place, next_overlap, later_overlap, overlapped_at"
								 " FROM mysql_cdc.poll_progress WHERE table_id = $1",
								 "i", table_id);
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
				  "ittttz", table_id, progress->basis, progress->place, progress->next_overlap,
				  progress->later_overlap, progress->overlapped_at);
}

void
poll_note_comparison(const TableRecord *table, TimestampTz start)
{
	Comparison *latest = remembered_comparison(table->id, NULL);
	bool worth_storing;

	latest->ended_at = GetCurrentTimestamp();
	latest->seconds = (double) Max(latest->ended_at - start, 0) / USECS_PER_SEC;
	worth_storing = latest->seconds >= LONG_COMPARISON_SECONDS ||
					TransactionIdIsValid(GetTopTransactionIdIfAny());
	catalog_query(
		"INSERT INTO mysql_cdc.poll_progress (table_id, source_id, compared_at,"
		" comparison_seconds) SELECT $1, $2, $3, $4 / 1e6"
		" WHERE $5 OR NOT EXISTS (SELECT FROM mysql_cdc.poll_progress WHERE table_id = $1)"
		" ON CONFLICT (table_id) DO UPDATE SET compared_at = excluded.compared_at,"
		" comparison_seconds = excluded.comparison_seconds",
		"iizlb", table->id, table->source_id, latest->ended_at,
		(int64) (latest->seconds * USECS_PER_SEC), worth_storing);
}
