/*
 * search.h
 *		Finding the rows that have given values, as they will be once a batch has been written.
 */
#ifndef WRITE_SEARCH_H
#define WRITE_SEARCH_H

#include "write/batch.h"

typedef struct Search Search;

/*
 * `matched` and `wanted` are as for lookup_prepare(), and `wanted` must include the key.  Text is
 * matched loosely, so the caller must check each row.  `cyclic` says that visiting one row may
 * change other rows of the same table, as when a table's foreign key refers to itself.  A Search
 * lasts no longer than its batch, and lives in the current memory context.
 */
extern Search *search_prepare(Batch *batch, Mapping *mapping, const bool *matched,
							  const bool *wanted, bool cyclic);

/*
 * Calls `visit` with each row that has the values of `sought` in the matched columns, until `visit`
 * returns false.  `visit` may change the row, flush the batch, and search again.  What it allocates
 * in the current memory context is freed after each call.
 */
extern void search_each(Search *search, const Row *sought, bool (*visit)(Row *row, void *arg),
						void *arg);

#endif
