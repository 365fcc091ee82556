/*
 * generation.c
 *		Telling a worker which of its work a configuring call has made worthless.
 *
 * A source's "generation" is a counter in its catalog row.  A configuring call that changes
 * anything advances it, and the stream worker then starts over with the new configuration.  But the
 * worker may be in the middle of a batch, which can be one very large transaction.  If every call
 * discarded the batch, frequent calls could keep it from ever being applied.
 *
 * So a batch of rows commits in spite of a call, unless the call affects it.  It is affected if the
 * call has paused the source, made it forget its position, changed where it is to stop, or removed
 * or altered one of the batch's tables.  To tell the last case, each table records the generation
 * in which it was last altered.
 *
 * One race remains, and is harmless.  A call may leave a table behind at the source's saved
 * position, just before the batch commits and moves that position on.  If the batch may commit, it
 * has no changes for that table, so the table finds nothing to apply between the two positions.
 */
#include "postgres.h"

#include "access/xact.h"

#include "catalog/claims.h"
#include "catalog/generation.h"
#include "catalog/shared.h"

void
generation_advance(const SourceRecord *source)
{
	if (catalog_query("UPDATE mysql_cdc.source_config SET generation = generation + 1"
					  " WHERE id = $1 AND generation = $2",
					  param_int(source->id), param_int64(source->generation))
			.count == 0)
		return;

	/*
	 * An idle worker writes nothing to the catalog.  Only its report in shared memory tells that
	 * the source is up to date, and that report is cleared when the worker exits.  So we save the
	 * report's time here.  We skip that under REPEATABLE READ, where the UPDATE could raise a
	 * serialization failure.
	 */
	if (!IsolationUsesXactSnapshot())
		source_note_current(source->id, shared_read(source->id).report.current_as_of);
	shared_request(source->id);
}

void
generation_advance_for_table(const SourceRecord *source, int table_id)
{
	generation_advance(source);
	claim_revoke(table_id);
	catalog_query("UPDATE mysql_cdc.table_config SET altered_in_generation = $2"
				  " WHERE id = $1 AND altered_in_generation <> $2",
				  param_int(table_id), param_int64(source->generation + 1));
}

bool
generation_is_current(const SourceRecord *source)
{
	return source_running_generation(source->id) == source->generation;
}

static bool
texts_are_equal(const char *a, const char *b)
{
	return a == NULL || b == NULL ? a == b : strcmp(a, b) == 0;
}

bool
generation_allows(const SourceRecord *source, List *table_ids)
{
	const SourceRecord *now;

	if (generation_is_current(source))
		return true;
	now = source_load(source->id);
	if (now == NULL || !now->running || now->server_identity == NULL ||
		!texts_are_equal(now->stop_at, source->stop_at))
		return false;
	return catalog_query("SELECT FROM unnest($1) t (table_id) WHERE NOT EXISTS ("
						 " SELECT FROM mysql_cdc.table_config"
						 " WHERE id = table_id AND altered_in_generation <= $2) LIMIT 1",
						 param_ints(table_ids), param_int64(source->generation))
			   .count == 0;
}
