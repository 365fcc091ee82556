/*
 * generation.c
 *		Telling a worker which of its work a configuring call has made worthless.
 *
 * A call that changes anything advances its source's generation, and the stream worker then starts
 * over.  But that worker may be in the middle of a batch, which can be one very large transaction.
 * If every call discarded it, frequent calls would keep it from ever being applied.
 *
 * So a batch of rows is committed all the same, unless the call bears on it.  The call does if it
 * has stopped the source, moved the place at which that is to stop or start, or removed or altered
 * one of the batch's tables.  For that, each table notes the generation that last altered it.
 *
 * Nothing is lost for a table that is not in the batch.  A call may leave it behind at the position
 * from before the batch, and it then finds no change of its own up to the position after.
 */
#include "postgres.h"

#include "catalog/claims.h"
#include "catalog/generation.h"
#include "catalog/shared.h"

void
generation_advance(const SourceRecord *source)
{
	if (catalog_query("UPDATE mysql_cdc.source_config SET generation = generation + 1"
					  " WHERE id = $1 AND generation = $2",
					  param_int(source->id), param_int64(source->generation))
			.count > 0)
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
