/*
 * unlogged.c
 *		Stopping the tables whose targets have been made unlogged.
 *
 * A crash empties an unlogged table, and leaves our position as it was.  target_open() refuses such
 * a target, but a table that has no changes is never opened.  So the stream worker looks for
 * unlogged targets when it starts, and whenever Postgres reports a change to the definition of an
 * unlogged relation.
 *
 * We cannot tell later whether a crash came while the target was unlogged.  The table therefore
 * loses its position, and is mended once it is resumed.
 */
#include "postgres.h"

#include "utils/inval.h"
#include "utils/timestamp.h"

#include "relation/relation.h"
#include "worker/attempt.h"
#include "worker/process.h"
#include "worker/unlogged.h"

#define WATCH_INTERVAL_MS 1000

#define MAX_CHANGES 1024

/*
 * The relations whose definitions have changed since the last search.  If too many have, we assume
 * that all have.
 */
static Oid changes[MAX_CHANGES];
static int change_count;
static bool must_search = true;

static void
note_change(Datum argument, Oid relation)
{
	if (!OidIsValid(relation) || change_count == MAX_CHANGES)
		must_search = true;
	else if (change_count == 0 || changes[change_count - 1] != relation)
		changes[change_count++] = relation;
}

/* The search reads all of pg_class, which is too much to do after every statement. */
static bool
search_is_due(void)
{
	List *oids = NIL;
	bool is_due = must_search;

	for (int i = 0; i < change_count; i++)
		oids = lappend_int(oids, (int) changes[i]);
	must_search = false;
	change_count = 0;
	return is_due ||
		   (oids != NIL && catalog_query("SELECT FROM pg_class WHERE oid = ANY ($1::oid[])"
										 " AND relpersistence = 'u'",
										 param_ints(oids))
								   .count > 0);
}

/* The id of each table that has a position to lose, and the name of its unlogged relation. */
static SqlRows
find_tables(const Stream *stream)
{
	return catalog_query(
		"WITH RECURSIVE unlogged (member, whole) AS ("
		"  SELECT oid, oid FROM pg_class WHERE relpersistence = 'u' AND relkind = 'r'"
		"  UNION SELECT member, inhparent FROM unlogged JOIN pg_inherits ON inhrelid = whole)"
		" SELECT c.id, min(member::regclass::text)"
		" FROM unlogged JOIN mysql_cdc.table_config c ON c.target = whole"
		" JOIN mysql_cdc.table_progress p ON p.table_id = c.id"
		" WHERE c.source_id = $1 AND (" TABLE_IS_IN_MAIN_STREAM " OR " TABLE_IS_BEHIND ")"
		" GROUP BY c.id",
		param_int(stream->source_id));
}

void
unlogged_watch(Stream *stream)
{
	static TimestampTz watched_at;
	TimestampTz now = GetCurrentTimestamp();

	if (watched_at == 0)
		CacheRegisterRelcacheCallback(note_change, (Datum) 0);
	if (!TimestampDifferenceExceeds(watched_at, now, WATCH_INTERVAL_MS))
		return;
	watched_at = now;

	/* A process receives invalidation messages when it starts a transaction. */
	process_begin_unmarked(0);
	if (search_is_due() && find_tables(stream).count > 0)
	{
		must_search = true;
		stream->housekeeping_due = now;
	}
	process_commit();
}

static void
refuse(void *name)
{
	target_refuse_unlogged(name);
}

static void
stop_table(Stream *stream, Table *table, char *unlogged)
{
	const ErrorData *error = sql_attempt(refuse, unlogged);
	bool had_failed = table->record->life.failed;

	table_lose_definition(table->record, (LogPoint){0});
	table_restart_task(table->record, false);
	attempt_stop_table(stream, table, had_failed ? NULL : error);
	table_set_error(table->id, error);
}

void
unlogged_stop_tables(Stream *stream)
{
	SqlRows rows;

	if (!search_is_due())
		return;
	rows = find_tables(stream);
	for (int64 i = 0; i < rows.count; i++)
	{
		SqlRow row = sql_row(&rows, i);
		Table *table = registry_reload(stream->registry, sql_next_int(&row));

		stop_table(stream, table, sql_next_text(&row));
	}
}
