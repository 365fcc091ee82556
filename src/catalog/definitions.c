/*
 * definitions.c
 *		Telling whether what was learned from Postgres's catalogs is still true.
 *
 * A stream that is caught up commits for every source transaction, and looking the same things up
 * each time would cost more than the rows do.  One counter serves all that is remembered.  It
 * forgets too much, but then no caller has to know what its answers depend on.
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
