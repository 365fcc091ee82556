/*
 * generation.h
 *		Telling a worker which of its work a configuring call has made worthless.
 *
 * `source` is always the record as it was loaded: by a call once it had the lock, and by a worker
 * when it started.
 */
#ifndef CATALOG_GENERATION_H
#define CATALOG_GENERATION_H

#include "catalog/source.h"

/* For a call that changes anything.  Calling it again with the same record costs little. */
extern void generation_advance(const SourceRecord *source);

/* The same, for a call that changes how the log is to be applied to a table. */
extern void generation_advance_for_table(const SourceRecord *source, int table_id);

/* These need the source's lock.  The first says whether no call has changed anything. */
extern bool generation_is_current(const SourceRecord *source);

/* Whether changes to the rows of these tables may still be committed, whatever else has changed. */
extern bool generation_allows(const SourceRecord *source, List *table_ids);

#endif
