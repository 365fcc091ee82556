/*
 * footprint.c
 *		What a process takes of Postgres's caches and lock table as it works on many relations.
 *
 * Postgres never evicts a relation from its caches, and a worker lives long enough to use every
 * target.  So we estimate what the targets have added, and flush the caches when that is too much.
 */
#include "postgres.h"

#include "access/twophase.h"
#include "miscadmin.h"
#include "storage/lock.h"
#include "utils/hsearch.h"
#include "utils/inval.h"

#include "relation/footprint.h"

#define MAX_CACHED_BYTES ((size_t) 48 * 1024 * 1024)

/* Roughly, with a few indexes. */
#define BYTES_PER_RELATION ((size_t) 12 * 1024)
#define BYTES_PER_COLUMN ((size_t) 768)

static HTAB *cached_relations;
static size_t cached_bytes;

void
footprint_note_relation(Oid relation, int column_count)
{
	bool known;

	if (cached_relations == NULL)
	{
		HASHCTL control = {.keysize = sizeof(Oid), .entrysize = sizeof(Oid)};

		cached_relations = hash_create("cached targets", 64, &control, HASH_ELEM | HASH_BLOBS);
	}
	hash_search(cached_relations, &relation, HASH_ENTER, &known);
	if (likely(known))
		return;
	cached_bytes += BYTES_PER_RELATION + column_count * BYTES_PER_COLUMN;
	if (cached_bytes <= MAX_CACHED_BYTES)
		return;
	hash_destroy(cached_relations);
	cached_relations = NULL;
	cached_bytes = 0;
	InvalidateSystemCaches();
}

double
footprint_share_of_locks(void)
{
	LockData *locks = GetLockStatusData();
	int own = 0;

	for (int i = 0; i < locks->nelements; i++)
		own += locks->locks[i].pid == MyProcPid && !locks->locks[i].fastpath;
	pfree(locks->locks);
	pfree(locks);
	return own / ((double) max_locks_per_xact * (MaxBackends + max_prepared_xacts));
}
