/*
 * generation.h
 *		Telling a worker which of its work a configuring call has made worthless.
 *
 * In every function, `source` is the record as the caller first loaded it: a call once it had the
 * source's lock, a worker when it started.
 */
#ifndef CATALOG_GENERATION_H
#define CATALOG_GENERATION_H

#include "catalog/source.h"

/*
 * Has the stream worker start over.  Every call that changes anything must use this.  Further uses
 * with the same record do nothing.
 */
extern void generation_advance(const SourceRecord *source);

/* The same, but also voids any batch under way that has changed this table. */
extern void generation_advance_for_table(const SourceRecord *source, int table_id);

/* Whether no call has changed the source since it was loaded.  The source must be locked. */
extern bool generation_is_current(const SourceRecord *source);

/* Whether a batch that changed these tables may still commit.  The source must be locked. */
extern bool generation_allows(const SourceRecord *source, List *table_ids);

#endif
