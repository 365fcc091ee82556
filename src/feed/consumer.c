/*
 * consumer.c
 *		Named readers of events, and the pruning of what they are done with.
 *
 * Ids become visible in order (see store.c), so a consumer's place is a single number.
 *
 * An acknowledgement "sweeps" the events that it passes: it deletes each event that all of its
 * consumers have acknowledged.  Consumers do not wait for each other, so two that pass an event at
 * the same time may each leave it to the other.  Each consumer therefore sweeps that range again in
 * its next transaction, and the later of those sweeps sees both commits. swept_id is where the
 * second sweep starts.
 *
 * Which events a consumer gets depends on the source and the tables that it names, and never on its
 * owner's privileges.  If the owner may not read one of those tables, the consumer stops at that
 * table's event.
 */
#include "postgres.h"

#include "utils/guc.h"

#include "catalog/settings.h"
#include "feed/consumer.h"

/* The most events that one query looks at. */
#define MAX_SPAN 100000

/*
 * A "subject" is a row of feed_subjects: one table, with the name, target and columns that it had
 * for some time.  Every event refers to one, and the subject decides which consumers get the event.
 * If there are no more subjects than this, it is cheaper to check them all than to scan a range of
 * events for the ones that occur in it.
 */
#define FEW_SUBJECTS 50

/*
 * A queue goes from empty to huge faster than its statistics do, and a plan that was kept from when
 * it was small would read all of it for every batch.  Returns a level for AtEOXact_GUC().
 */
static int
insist_on_indexes(void)
{
	static const char *const settings[] = {"enable_seqscan", "enable_bitmapscan", "jit"};
	int level = NewGUCNestLevel();

	for (size_t i = 0; i < lengthof(settings); i++)
		setting_for_level(settings[i], "off");
	return level;
}

int64
consumer_newest_id(void)
{
	int level = insist_on_indexes();
	SqlRows rows = catalog_query("SELECT max(last_id) FROM mysql_cdc.feed_batches");
	SqlRow row = sql_row(&rows, 0);

	AtEOXact_GUC(false, level);
	return sql_next_int64(&row);
}

bool
consumer_insert(const Consumer *consumer, const char *source, List *tables)
{
	SqlRows added;

	/*
	 * Block sweeps until we commit, since they would not know to keep events for the new consumer.
	 */
	catalog_query("LOCK mysql_cdc.feed_consumers IN SHARE ROW EXCLUSIVE MODE");
	added =
		catalog_query("INSERT INTO mysql_cdc.feed_consumers"
					  " (name, owner, source, tables, acknowledged_id, swept_id)"
					  " VALUES ($1, $2, $3, nullif($4, '{}'), $5, $5) ON CONFLICT DO NOTHING",
					  param_text(consumer->name), param_oid(consumer->owner), param_text(source),
					  param_texts(tables), param_int64(consumer->acknowledged_id));

	/*
	 * Without statistics the planner expects hundreds of consumers, and spends seconds on JIT
	 * compilation of the query for the backlog.
	 */
	catalog_query("ANALYZE mysql_cdc.feed_consumers");
	return added.count > 0;
}

List *
consumer_names(void)
{
	SqlRows rows = catalog_query("SELECT array_agg(name) FROM mysql_cdc.feed_consumers");
	SqlRow row = sql_row(&rows, 0);

	return sql_next_texts(&row);
}

Consumer *
consumer_lock(const char *name)
{
	SqlRows rows = catalog_query("SELECT owner, acknowledged_id, swept_id"
								 " FROM mysql_cdc.feed_consumers WHERE name = $1 FOR UPDATE",
								 param_text(name));
	SqlRow row = sql_row(&rows, 0);
	Consumer *consumer;

	if (rows.count == 0)
		return NULL;
	consumer = palloc(sizeof(Consumer));
	consumer->name = name;
	consumer->owner = sql_next_oid(&row);
	consumer->acknowledged_id = sql_next_int64(&row);
	consumer->swept_id = sql_next_int64(&row);
	return consumer;
}

/*
 * Returns the end of the range's next piece, which has at most `span` ids.  A gap at the start of
 * the range does not count.
 */
static int64
piece_end(int64 after, int64 up_to, int64 span)
{
	SqlRows rows = catalog_query("SELECT first_id FROM mysql_cdc.feed_batches WHERE last_id > $1"
								 " ORDER BY last_id LIMIT 1",
								 param_int64(after));
	SqlRow row = sql_row(&rows, 0);
	int64 first = rows.count > 0 ? sql_next_int64(&row) : up_to;

	return Min(Max(after, first - 1) + span, up_to);
}

/* The subjects of the events in a range, and perhaps others. */
static List *
subjects_between(int64 after, int64 up_to)
{
	List *subjects =
		sql_ints(catalog_query("SELECT id FROM mysql_cdc.feed_subjects ORDER BY id LIMIT $1",
							   param_int(FEW_SUBJECTS + 1)));

	if (list_length(subjects) <= FEW_SUBJECTS)
		return subjects;
	return sql_ints(catalog_query("SELECT DISTINCT subject FROM mysql_cdc.feed_between($1, $2)",
								  param_int64(after), param_int64(up_to)));
}

/*
 * Returns the subjects in the range whose events the consumer gets.  With `only_closed`, returns
 * just those that its owner may not read.
 */
static List *
interests_between(const Consumer *consumer, int64 after, int64 up_to, bool only_closed)
{
	return sql_ints(
		catalog_query("SELECT id FROM unnest($2) id WHERE (SELECT NOT ($3 AND readable)"
					  " FROM mysql_cdc.feed_interests WHERE consumer = $1 AND subject = id)",
					  param_text(consumer->name), param_ints(subjects_between(after, up_to)),
					  param_bool(only_closed)));
}

/*
 * Deletes the events in a range that no consumer waits for.  An event is deleted only if a consumer
 * that may read it has passed it, or if `role` owns its table.  `role` may be InvalidOid.
 *
 * If a target has been dropped, no grant can help a consumer that may not read its events.  So
 * `role` may discard those events even though the consumer waits for them.
 *
 * This uses the latest snapshot, since the caller's snapshot may not show a new consumer.
 */
static int64
sweep(int64 after, int64 up_to, Oid role)
{
	SqlRows deleted = catalog_query_latest(
		"WITH done AS MATERIALIZED ("
		"  SELECT s.id AS subject, least($2, min(i.acknowledged_id)"
		"   FILTER (WHERE i.readable OR i.has_target OR owned IS NOT TRUE)) AS up_to"
		"  FROM mysql_cdc.feed_subjects s CROSS JOIN pg_has_role($3, s.owner, 'USAGE') owned"
		"  LEFT JOIN LATERAL (SELECT * FROM mysql_cdc.feed_interests WHERE subject = s.id OFFSET 0) i"
		"  ON true WHERE s.id = ANY ($4) GROUP BY s.id HAVING bool_or(i.readable OR owned))"
		" DELETE FROM mysql_cdc.feed_events WHERE ctid = ANY (ARRAY("
		"  SELECT e.place FROM mysql_cdc.feed_between($1, $2) e JOIN done USING (subject)"
		"  WHERE e.id <= done.up_to))",
		param_int64(after), param_int64(up_to), param_oid(role),
		param_ints(subjects_between(after, up_to)));

	/* The newest batch stays, to say which ids have been committed. */
	catalog_query_latest(
		"DELETE FROM mysql_cdc.feed_batches WHERE batch = ANY (ARRAY("
		" SELECT batch FROM mysql_cdc.feed_batches b WHERE last_id > $1 AND last_id <= $2"
		" AND last_id < (SELECT max(last_id) FROM mysql_cdc.feed_batches)"
		" AND (SELECT min(number) FROM mysql_cdc.feed_events WHERE batch = b.batch) IS NULL"
		" FOR UPDATE SKIP LOCKED))",
		param_int64(after - 1), param_int64(up_to));
	return deleted.count;
}

/* In pieces, so that memory does not grow with the range. */
static int64
sweep_range(int64 after, int64 up_to, Oid role)
{
	int level = insist_on_indexes();
	int64 count = 0;

	while (after < up_to)
	{
		int64 end = piece_end(after, up_to, MAX_SPAN);

		count += sweep(after, end, role);
		after = end;
	}
	AtEOXact_GUC(false, level);
	return count;
}

void
consumer_delete(const Consumer *consumer)
{
	catalog_query("DELETE FROM mysql_cdc.feed_consumers WHERE name = $1",
				  param_text(consumer->name));
	sweep_range(consumer->swept_id, consumer_newest_id(), InvalidOid);
}

/*
 * Lists the steps that would let the consumer pass the events of these subjects, one on each line.
 */
static char *
describe_remedies(const Consumer *consumer, List *subjects)
{
	SqlRows rows = catalog_query(
		"SELECT string_agg(DISTINCT remedy, E'\\n' ORDER BY remedy)"
		" FROM mysql_cdc.feed_subjects s LEFT JOIN pg_class t ON t.oid = s.target"
		" LEFT JOIN pg_roles r ON r.oid = $1, LATERAL (VALUES"
		"  (r.oid IS NULL, 'The owner has been dropped.  Call mysql_cdc.remove_consumer().'),"
		"  (r.oid IS NOT NULL AND t.oid IS NULL,"
		"   format('The target of %s.%s has been dropped.  Role %s can discard its events"
		" with mysql_cdc.prune_changes().',"
		"    source_database, source_table, s.owner)),"
		"  (NOT has_schema_privilege(r.oid, t.relnamespace, 'USAGE'),"
		"   format('GRANT USAGE ON SCHEMA %s TO %s;', t.relnamespace::regnamespace, $1::regrole)),"
		"  (NOT has_table_privilege(r.oid, t.oid, 'SELECT'),"
		"   format('GRANT SELECT ON %s TO %s;', s.target, $1::regrole)),"
		"  (t.relrowsecurity AND NOT r.rolbypassrls,"
		"   format('%s has row-level security.  ALTER ROLE %s BYPASSRLS;', s.target, $1::regrole))"
		" ) remedies (applies, remedy) WHERE s.id = ANY ($2) AND applies",
		param_oid(consumer->owner), param_ints(subjects));
	SqlRow row = sql_row(&rows, 0);

	return sql_next_text(&row);
}

/* Raises if the consumer's events up to an id include any that its owner may not read. */
static void
check_privileges(const Consumer *consumer, int64 up_to)
{
	int level = insist_on_indexes();
	List *closed = interests_between(consumer, consumer->acknowledged_id, up_to, true);
	const char *remedies;

	if (closed != NIL)
		closed = sql_ints(catalog_query(
			"SELECT DISTINCT subject FROM mysql_cdc.feed_between($1, $2) WHERE subject = ANY ($3)",
			param_int64(consumer->acknowledged_id), param_int64(up_to), param_ints(closed)));
	AtEOXact_GUC(false, level);
	if (closed == NIL)
		return;
	remedies = describe_remedies(consumer, closed);
	ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			errmsg("permission denied for the next events of consumer \"%s\"", consumer->name),
			errdetail("Its owner may not read all of its tables.  The events are kept for it."),
			errhint("%s\nOr replace the consumer with one that names only the tables to read.",
					remedies ? remedies : "Try again."));
}

/*
 * The new swept_id is the consumer's place from before this transaction, so that its next
 * transaction sweeps this range again.  acknowledged_at equals now() if this transaction has
 * already set it.
 */
void
consumer_acknowledge(const Consumer *consumer, int64 up_to)
{
	check_privileges(consumer, up_to);
	catalog_query(
		"UPDATE mysql_cdc.feed_consumers SET acknowledged_id = $2, acknowledged_at = now(),"
		" swept_id = CASE acknowledged_at WHEN now() THEN swept_id ELSE acknowledged_id END"
		" WHERE name = $1",
		param_text(consumer->name), param_int64(up_to));
	sweep_range(consumer->swept_id, up_to, InvalidOid);
}

int64
consumer_prune_unwanted(Oid role, int64 up_to)
{
	/* Wait for any consumer that is being added, since it may want these events. */
	catalog_query("LOCK mysql_cdc.feed_consumers IN ROW EXCLUSIVE MODE");
	return sweep_range(0, up_to, role);
}

void
consumer_read(const Consumer *consumer, int limit, Tuplestorestate *result)
{
	int64 newest = consumer_newest_id();
	int64 after = consumer->acknowledged_id;
	int64 span = Min(limit, MAX_SPAN);
	int64 count = 0;
	int64 last_id = 0;
	int level = insist_on_indexes();

	while (after < newest && count < limit)
	{
		int64 end = piece_end(after, newest, span);
		SqlRows rows = catalog_query(
			"SELECT e.id, source, source_database, source_table, operation, key, value, old_value,"
			" commit_time, gtid, binlog_file, binlog_position, temporal_fields, json_nulls,"
			" server_id, thread_id, ordinal, description"
			" FROM mysql_cdc.feed_between($1, $2) e JOIN mysql_cdc.feed_subjects s ON s.id = subject"
			" WHERE subject = ANY ($3) ORDER BY e.id LIMIT $4",
			param_int64(after), param_int64(end),
			param_ints(interests_between(consumer, after, end, false)), param_int64(limit - count));

		for (int64 i = 0; i < rows.count; i++)
		{
			SqlRow row = sql_row(&rows, i);

			last_id = sql_next_int64(&row);
			tuplestore_puttuple(result, rows.tuples[i]);
			pfree(rows.tuples[i]);
		}
		count += rows.count;
		after = end;
		span = Min(2 * span, MAX_SPAN);
	}
	AtEOXact_GUC(false, level);
	if (count > 0)
		check_privileges(consumer, last_id);

	/*
	 * Move past other consumers' events, or a consumer with nothing to acknowledge would scan them
	 * at every call.
	 */
	if (count == 0 && consumer->swept_id < newest)
		consumer_acknowledge(consumer, newest);
}
