/*
 * deferred.c
 *		Parts of the log that are stored in the catalog, because they are to be applied later.
 *
 * There are three kinds:
 *
 * - The row events of an XA transaction.  MySQL logs them at XA PREPARE, but they must take effect
 *	 only at XA COMMIT, which may come much later.  They are kept until every table has passed the
 *	 commit.
 * - The cascade journal.  While a child table is behind its parent, the parent's deletes and key
 *	 changes are stored here, and the catch-up lane replays them for the child; see apply/cascade.c.
 * - The places of the statements that the main lane has passed while their table was behind, with
 *	 the table's former name if the statement renamed it; see follow/ddl.c.
 */
#include "postgres.h"

#include "catalog/deferred.h"

#define JOURNAL_ENTRIES_AT_ONCE 10000

void
prepared_add_event(int source_id, const char *xid, const PreparedEvent *event)
{
	catalog_query("INSERT INTO mysql_cdc.prepared_transactions"
				  " (source_id, xid, table_map, event_type, event)"
				  " VALUES ($1, lower($2), $3, $4, $5)",
				  param_int(source_id), param_text(xid), param_bytes(&event->table_map),
				  param_int(event->type), param_bytes(&event->body));
}

void
prepared_mark_whole(int source_id, const char *xid)
{
	catalog_query(
		"INSERT INTO mysql_cdc.prepared_transactions (source_id, xid) VALUES ($1, lower($2))",
		param_int(source_id), param_text(xid));
}

void
prepared_commit(int source_id, const char *xid, LogPoint committed_at)
{
	catalog_query("UPDATE mysql_cdc.prepared_transactions SET committed_at = $3"
				  " WHERE source_id = $1 AND xid = lower($2) AND committed_at IS NULL",
				  param_int(source_id), param_text(xid), param_point(committed_at));
}

void
prepared_roll_back(int source_id, const char *xid)
{
	catalog_query("DELETE FROM mysql_cdc.prepared_transactions"
				  " WHERE source_id = $1 AND xid = lower($2) AND committed_at IS NULL",
				  param_int(source_id), param_text(xid));
}

bool
prepared_is_pending(int source_id, const char *xid)
{
	return catalog_query("SELECT FROM mysql_cdc.prepared_transactions WHERE source_id = $1"
						 " AND xid = lower($2) AND committed_at IS NULL AND table_map IS NULL",
						 param_int(source_id), param_text(xid))
			   .count > 0;
}

bool
prepared_is_whole(int source_id, const char *xid, LogPoint committed_at)
{
	return catalog_query("SELECT FROM mysql_cdc.prepared_transactions WHERE source_id = $1"
						 " AND xid = lower($2) AND committed_at = $3 AND table_map IS NULL",
						 param_int(source_id), param_text(xid), param_point(committed_at))
			   .count > 0;
}

bool
prepared_next_event(int source_id, const char *xid, LogPoint committed_at, PreparedEvent *event)
{
	SqlRows rows = catalog_query(
		"SELECT id, table_map, event_type, event FROM mysql_cdc.prepared_transactions"
		" WHERE source_id = $1 AND xid = lower($2) AND committed_at = $3 AND id > $4"
		" AND table_map IS NOT NULL ORDER BY id LIMIT 1",
		param_int(source_id), param_text(xid), param_point(committed_at), param_int64(event->id));
	SqlRow row = sql_row(&rows, 0);

	if (rows.count == 0)
		return false;
	event->id = sql_next_int64(&row);
	event->table_map = sql_next_bytes(&row);
	event->type = sql_next_int(&row);
	event->body = sql_next_bytes(&row);
	return true;
}

void
prepared_prune(int source_id)
{
	catalog_query("DELETE FROM mysql_cdc.prepared_transactions"
				  " WHERE source_id = $1 AND committed_at IS NOT NULL AND NOT EXISTS ("
				  "  SELECT FROM mysql_cdc.table_progress WHERE source_id = $1"
				  "  AND state IN ('pending', 'copying', 'catching_up', 'error')"
				  "  AND position < committed_at)",
				  param_int(source_id));
}

void
prepared_forget_all(int source_id)
{
	catalog_query("DELETE FROM mysql_cdc.prepared_transactions WHERE source_id = $1",
				  param_int(source_id));
}

void
journal_add(const JournalEntry *entry)
{
	catalog_query("INSERT INTO mysql_cdc.cascade_journal"
				  " (table_id, place, gtid, foreign_key, old_values, new_values, commit_time)"
				  " VALUES ($1, $2 || $3, $4, $5, $6, nullif($7, '{}'), $8)",
				  param_int(entry->table_id), param_point(entry->place.transaction),
				  param_int64(entry->place.number), param_text(entry->gtid),
				  param_text(entry->foreign_key), param_texts(entry->old_values),
				  param_texts(entry->new_values), param_int64(entry->commit_time));
}

List *
journal_take(List *table_ids, LogPoint up_to)
{
	SqlRows rows = catalog_query(
		"WITH taken AS (DELETE FROM mysql_cdc.cascade_journal WHERE ctid = ANY (ARRAY("
		"  SELECT j.ctid FROM unnest($1) t, LATERAL (SELECT ctid, place, id"
		"   FROM mysql_cdc.cascade_journal WHERE table_id = t AND place <= $2 || $3"
		"   ORDER BY place, id LIMIT $4) j ORDER BY place, id LIMIT $4)) RETURNING *)"
		" SELECT id, table_id, place, place[3], gtid, foreign_key, old_values, new_values,"
		" commit_time"
		" FROM taken ORDER BY taken.place, id",
		param_ints(table_ids), param_point(up_to), param_int64(PG_INT64_MAX),
		param_int(JOURNAL_ENTRIES_AT_ONCE));
	List *entries = NIL;

	for (int64 i = 0; i < rows.count; i++)
	{
		SqlRow row = sql_row(&rows, i);
		JournalEntry *entry = palloc(sizeof(JournalEntry));

		entry->id = sql_next_int64(&row);
		entry->table_id = sql_next_int(&row);
		entry->place.transaction = sql_next_point(&row);
		entry->place.number = sql_next_int64(&row);
		entry->gtid = sql_next_text(&row);
		entry->foreign_key = sql_next_text(&row);
		entry->old_values = sql_next_texts(&row);
		entry->new_values = sql_next_texts(&row);
		entry->commit_time = sql_next_int64(&row);
		entries = lappend(entries, entry);
	}
	return entries;
}

void
journal_rename_keys(int table_id, const char *old_prefix, const char *new_prefix)
{
	catalog_query("UPDATE mysql_cdc.cascade_journal"
				  " SET foreign_key = $3 || substr(foreign_key, length($2) + 1)"
				  " WHERE table_id = $1 AND starts_with(foreign_key, $2) AND foreign_key <> $2",
				  param_int(table_id), param_text(old_prefix), param_text(new_prefix));
}

void
journal_forget_keys(int table_id, List *names)
{
	catalog_query("DELETE FROM mysql_cdc.cascade_journal"
				  " WHERE table_id = $1 AND foreign_key = ANY ($2)",
				  param_int(table_id), param_texts(names));
}

void
journal_forget(int table_id)
{
	catalog_query("WITH statements AS (DELETE FROM mysql_cdc.passed_statements WHERE table_id = $1)"
				  " DELETE FROM mysql_cdc.cascade_journal WHERE table_id = $1",
				  param_int(table_id));
}

void
journal_note_statement(int table_id, LogPoint end, const TableName *former)
{
	catalog_query("INSERT INTO mysql_cdc.passed_statements VALUES ($1, $2, $3, $4)"
				  " ON CONFLICT (table_id, place) DO UPDATE"
				  " SET former_database = $3, former_name = $4 WHERE $4 IS NOT NULL",
				  param_int(table_id), param_point(end),
				  param_text(former ? former->database : NULL),
				  param_text(former ? former->name : NULL));
}

LogPoint
journal_last_statement(int table_id)
{
	SqlRows rows =
		catalog_query("SELECT max(place) FROM mysql_cdc.passed_statements WHERE table_id = $1",
					  param_int(table_id));
	SqlRow row = sql_row(&rows, 0);

	return sql_next_point(&row);
}

List *
journal_former_names(int source_id)
{
	SqlRows rows = catalog_query(
		"SELECT table_id, s.place, s.former_database, s.former_name"
		" FROM mysql_cdc.passed_statements s JOIN mysql_cdc.table_progress USING (table_id)"
		" WHERE source_id = $1 AND s.former_name IS NOT NULL ORDER BY s.place",
		param_int(source_id));
	List *names = NIL;

	for (int64 i = 0; i < rows.count; i++)
	{
		SqlRow row = sql_row(&rows, i);
		FormerName *former = palloc(sizeof(FormerName));

		former->table_id = sql_next_int(&row);
		former->until = sql_next_point(&row);
		former->name.database = sql_next_text(&row);
		former->name.name = sql_next_text(&row);
		names = lappend(names, former);
	}
	return names;
}
