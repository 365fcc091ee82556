/*
 * checks.c
 *		When each table is next compared with MySQL in the background, and what has been found.
 *
 * The findings are not in table_progress, because verify() writes them in its caller's transaction,
 * and a lock on that row would hold up the stream.
 *
 * A transaction that records differing rows or a changed definition commits synchronously.
 * Otherwise a crash could turn a table that has been reported as wrong back to "ok".
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "storage/lock.h"

#include "catalog/checks.h"

#define REPAIR_LOCK_CLASS 0x6D0D

bool
check_judges(const TableRecord *table)
{
	return table->options.copy && table->options.stream && table->options.mode != MODE_NONE;
}

int
check_find_next(int source_id, int interval_seconds, TimestampTz *due)
{
	SqlRows rows = catalog_query(
		"SELECT table_id, greatest(checked_at + $2 * interval '1 s',"
		"  (SELECT check_not_before FROM mysql_cdc.source_settings WHERE source_id = $1))"
		" FROM mysql_cdc.table_progress WHERE source_id = $1 AND state = 'streaming'"
		" ORDER BY checked_at LIMIT 1",
		param_int(source_id), param_int(interval_seconds));
	SqlRow row = sql_row(&rows, 0);
	int id;

	if (rows.count == 0)
		return 0;
	id = sql_next_int(&row);
	*due = sql_next_int64(&row);
	return id;
}

void
check_rest_until(int source_id, TimestampTz time)
{
	catalog_query("UPDATE mysql_cdc.source_settings SET check_not_before = $2 WHERE source_id = $1",
				  param_int(source_id), param_time(time));
}

CheckProgress
check_load_progress(int table_id, const char *basis)
{
	SqlRows rows = catalog_query("SELECT compared_up_to, read_limit, found"
								 " FROM mysql_cdc.table_checks WHERE table_id = $1 AND basis = $2",
								 param_int(table_id), param_text(basis));
	SqlRow row = sql_row(&rows, 0);
	CheckProgress progress = {basis};

	if (rows.count == 0)
		return progress;
	progress.compared_up_to = sql_next_texts(&row);
	progress.read_limit = sql_next_int(&row);
	progress.found = sql_next_int64(&row);
	return progress;
}

/*
 * What an earlier comparison found stands until this one has ended.  A finding that was made during
 * our step may be in a range that we have passed, so it counts as found by this comparison too.
 */
void
check_save_progress(const TableRecord *table, const CheckProgress *progress)
{
	catalog_query("INSERT INTO mysql_cdc.table_checks AS c VALUES ($1, $2, $6, $3, $4, $5, $6,"
				  " false, CASE WHEN $6 > 0 THEN clock_timestamp() END)"
				  " ON CONFLICT (table_id) DO UPDATE SET differences = greatest(c.differences, $6),"
				  " found_at = CASE WHEN $6 > 0 AND (c.basis, c.found) IS DISTINCT FROM ($3, $6)"
				  "  THEN clock_timestamp() ELSE c.found_at END,"
				  " basis = $3, compared_up_to = $4, read_limit = $5,"
				  " found = greatest($6, (c.found_at > now())::int)",
				  param_int(table->id), param_int(table->source_id), param_text(progress->basis),
				  param_texts(progress->compared_up_to), param_int(progress->read_limit),
				  param_int64(progress->found));
	if (progress->found > 0)
		ForceSyncCommit();
}

void
check_end_turn(int table_id, TimestampTz time, bool verified)
{
	catalog_query("UPDATE mysql_cdc.table_progress SET checked_at = $2,"
				  " verified_at = CASE WHEN $3 THEN $2 ELSE verified_at END WHERE table_id = $1",
				  param_int(table_id), param_time(time), param_bool(verified));
}

/*
 * A locked row of table_checks is about to get a newer finding from verify(), so we skip it instead
 * of waiting to delete it.
 */
void
check_note_differences(const TableRecord *table, int64 differences, TimestampTz began_at)
{
	if (differences == 0)
		catalog_query("DELETE FROM mysql_cdc.table_checks WHERE table_id = (SELECT table_id"
					  " FROM mysql_cdc.table_checks WHERE table_id = $1"
					  " AND (found_at > $2) IS NOT TRUE FOR UPDATE SKIP LOCKED)",
					  param_int(table->id), param_time(began_at));
	else
		catalog_query("INSERT INTO mysql_cdc.table_checks (table_id, source_id, differences,"
					  " found_at) VALUES ($1, $2, $3, clock_timestamp())"
					  " ON CONFLICT (table_id) DO UPDATE SET differences = $3, basis = NULL,"
					  " compared_up_to = NULL, redefined = false, found_at = excluded.found_at",
					  param_int(table->id), param_int(table->source_id), param_int64(differences));
	if (differences > 0)
		ForceSyncCommit();
}

/*
 * A comparison that is under way may already have passed the conflicting row.  We count the row as
 * found by that comparison, or else its end would clear the finding.
 */
void
check_note_conflicts(const TableRecord *table, int64 conflicts)
{
	catalog_query("INSERT INTO mysql_cdc.table_checks AS c (table_id, source_id, differences,"
				  " found_at) VALUES ($1, $2, $3, clock_timestamp()) ON CONFLICT (table_id)"
				  " DO UPDATE SET differences = greatest(c.differences, $3),"
				  " found = greatest(c.found, $3), found_at = excluded.found_at",
				  param_int(table->id), param_int(table->source_id), param_int64(conflicts));
	ForceSyncCommit();
}

void
check_note_redefinition(const TableRecord *table)
{
	catalog_query("INSERT INTO mysql_cdc.table_checks (table_id, source_id, redefined, found_at)"
				  " VALUES ($1, $2, true, clock_timestamp()) ON CONFLICT (table_id)"
				  " DO UPDATE SET redefined = true, found_at = excluded.found_at",
				  param_int(table->id), param_int(table->source_id));
	ForceSyncCommit();
}

bool
check_found_fault(int table_id)
{
	return catalog_query("SELECT FROM mysql_cdc.table_checks"
						 " WHERE table_id = $1 AND (differences > 0 OR redefined)",
						 param_int(table_id))
			   .count > 0;
}

List *
check_faulty_tables(int source_id, bool with_copied)
{
	/* A partial index has just these rows. */
	return sql_ints(catalog_query("SELECT table_id FROM mysql_cdc.table_checks c"
								  " WHERE source_id = $1 AND (differences > 0 OR redefined)"
								  " AND ($2 OR (SELECT state FROM mysql_cdc.table_progress"
								  "  WHERE table_id = c.table_id) <> 'copied') ORDER BY table_id",
								  param_int(source_id), param_bool(with_copied)));
}

static LOCKTAG
repair_lock(int source_id)
{
	LOCKTAG tag;

	SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, 0, source_id, REPAIR_LOCK_CLASS);
	return tag;
}

/*
 * A repair runs in its caller's transaction, so only a lock can show it to others.  The mode
 * conflicts with that of check_repair_is_under_way(), and neither conflicts with itself.
 */
void
check_begin_repair(int source_id)
{
	LOCKTAG tag = repair_lock(source_id);

	(void) LockAcquire(&tag, RowExclusiveLock, false, false);
}

bool
check_repair_is_under_way(int source_id)
{
	LOCKTAG tag = repair_lock(source_id);

	if (LockAcquire(&tag, ShareLock, false, true) == LOCKACQUIRE_NOT_AVAIL)
		return true;
	LockRelease(&tag, ShareLock, false);
	return false;
}
