/*
 * unseen.c
 *		Looks for writes that the targets can lack although the stream has applied the whole log.
 *
 * Such writes may not have reached the source yet, or may never do so, if the source is a replica.
 * They may belong to an XA transaction that was prepared before the part of the log that we have
 * read.  Or they may be DDL that was kept out of the log.  Rows that were kept out of the log are
 * found only by a comparison, which is too slow for the cut-over.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/timestamp.h"

#include "base/scratch.h"
#include "catalog/checks.h"
#include "catalog/deferred.h"
#include "migrate/gate.h"
#include "relation/names.h"
#include "report/waiting.h"
#include "shape/source_key.h"

/* How long an XA transaction that has just been prepared gets to end, or to reach the stream. */
#define XA_PATIENCE_MS 1000
#define XA_POLL_MS 20

static void
block_source(Migration *plan, const char *name, const char *advice)
{
	finding_record(plan, (Finding){SEVERITY_BLOCKS, "source", .name = name, .advice = advice});
}

static void
inspect_replica(Migration *plan)
{
	ReplicaState replica = server_replica_state(plan->upstream->connection);

	if (replica.stopped)
		block_source(plan, "stopped_replica", replica.advice);
	else if (replica.hidden)
		block_source(plan, "hidden_replica", replica.advice);
	if (replica.filter_advice != NULL)
		block_source(plan, "filtered_replica", replica.filter_advice);
}

/*
 * Sets *xids to the prepared XA transactions that the stream has not read.  Returns false if the
 * account may not list them.
 */
static bool
list_unread_xids(const Upstream *upstream, List **xids)
{
	ListCell *cell;

	*xids = NIL;
	if (!server_list_prepared(upstream->connection, xids))
		return false;
	foreach(cell, *xids)
	{
		if (prepared_is_pending(upstream->source->id, lfirst(cell)))
			*xids = foreach_delete_current(*xids, cell);
	}
	return true;
}

/*
 * For an account that may not list the prepared XA transactions.  Most applications never use XA,
 * so we demand the privilege only if the server has counted an XA PREPARE.
 */
static void
inspect_hidden_prepared(Migration *plan)
{
	Connection *connection = plan->upstream->connection;

	if (flavor_has(plan->upstream->server->flavor, TRAIT_XA_RECOVER_ADMIN) &&
		server_has_prepared_any(connection))
		block_source(plan, "hidden_transactions",
					 psprintf("XA is in use, and the account cannot see whether a transaction is "
							  "still prepared.  To list them: GRANT XA_RECOVER_ADMIN ON *.* TO %s;",
							  server_account(connection)));
}

/*
 * Blocks the cut-over if MySQL has prepared XA transactions that the stream has not read.
 * cutover.c notices those that the stream has read.  A running application may always have a few
 * that the stream has yet to read, so a transaction counts only if it stays unread for
 * XA_PATIENCE_MS.
 */
static void
inspect_prepared(Migration *plan)
{
	TimestampTz started = GetCurrentTimestamp();
	List *xids;

	if (!list_unread_xids(plan->upstream, &xids))
		inspect_hidden_prepared(plan);
	while (xids != NIL &&
		   !TimestampDifferenceExceeds(started, GetCurrentTimestamp(), XA_PATIENCE_MS))
	{
		List *present;
		ListCell *cell;

		waiting_sleep(WAITING_SLEEP, XA_POLL_MS);
		if (!list_unread_xids(plan->upstream, &present))
			break;
		foreach(cell, xids)
		{
			if (!names_include(present, lfirst(cell)))
				xids = foreach_delete_current(xids, cell);
		}
	}
	if (xids != NIL)
		block_source(plan, "prepared_transactions",
					 psprintf("MySQL has prepared XA transactions whose rows are not known: %s.  "
							  "End each with XA COMMIT or XA ROLLBACK.",
							  join_texts(xids, "; ")));
}

/*
 * Says what is wrong with the definition that we have of a table, or returns NULL.  The record is
 * read afresh, since a preparation may have made its plan hours ago.
 */
static const char *
find_redefinition(Upstream *upstream, int id)
{
	const TableRecord *table = table_load(id);
	const SchemaTable *present;

	/*
	 * Skip a table that keeps no rows.  The other tables that are skipped here block or delay the
	 * cut-over for another reason.
	 */
	if (table == NULL || table->definition == NULL || table->options.mode == MODE_NONE ||
		!table->options.stream || !table_is_settled(&table->life) || check_found_fault(id))
		return NULL;
	present = upstream_describe_again(upstream, table->database, table->name, table->definition);
	if (present == NULL)
		return "MySQL no longer has it.  If that is still so after mysql_cdc.wait(), call "
			   "mysql_cdc.remove_table().";
	if (!definitions_read_alike(present, table->definition))
		return "Its columns or key in MySQL are not those that were replicated.  If that is still "
			   "so after mysql_cdc.wait(), mend it with mysql_cdc.resync().";
	return NULL;
}

static void
inspect_definitions(Migration *plan)
{
	List *ids = table_ids(plan->upstream->source->id);
	ListCell *cell;

	list_sort(ids, list_int_cmp);
	foreach(cell, ids)
	{
		MemoryContext caller = scratch_begin();
		const char *advice = find_redefinition(plan->upstream, lfirst_int(cell));
		const TableRecord *record;

		scratch_end(caller);
		record = advice != NULL ? table_load(lfirst_int(cell)) : NULL;
		if (record != NULL)
			finding_add_fault(plan, record, "differing table", advice);
		CHECK_FOR_INTERRUPTS();
	}
}

void
inspect_unseen(Migration *plan)
{
	inspect_replica(plan);
	inspect_prepared(plan);
	inspect_definitions(plan);
}
