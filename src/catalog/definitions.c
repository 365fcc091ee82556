/*
 * definitions.c
 *		Telling whether what was learned from Postgres's catalogs is still true.
 *
 * A stream that is caught up commits for every source transaction, and repeating the same catalog
 * lookups each time would cost more than writing the rows.  So callers cache their answers, and one
 * counter tells them all when to look again.  That discards more than necessary, but no caller has
 * to know which relations its answers depend on.
 */
#include "postgres.h"

#include "utils/inval.h"

#include "catalog/definitions.h"

static uint64 version;

static void
note_invalidation(Datum argument, Oid relation)
{
	version++;
}

uint64
definitions_version(void)
{
	if (unlikely(version == 0))
	{
		CacheRegisterRelcacheCallback(note_invalidation, (Datum) 0);
		version = 1;
	}
	return version;
}
