/*
 * index_lookup.h
 *		Answering a Lookup by a scan of an index, without the executor.
 */
#ifndef WRITE_INDEX_LOOKUP_H
#define WRITE_INDEX_LOOKUP_H

#include "access/skey.h"
#include "utils/tuplestore.h"

#include "relation/relation.h"

typedef struct IndexLookup IndexLookup;

/*
 * `matched` and `wanted` are lists of column numbers, and `loosely` is as for lookup_prepare().
 * Returns NULL if no index scan is sure to give the same rows as a query.  The result lasts no
 * longer than the transaction.
 */
extern IndexLookup *index_lookup_prepare(const Target *target, List *matched, List *wanted,
										 bool loosely);

/*
 * index_lookup_store() adds the wanted columns of each matching row to `rows`.  It also puts the
 * TIDs of the first NOTED_PLACES rows into `places`.
 */
#define NOTED_PLACES 64
extern void index_lookup_store(IndexLookup *lookup, const Row *sought, Tuplestorestate *rows,
							   TupleDesc descriptor, ItemPointerData places[NOTED_PLACES]);

/* Sets up a scan key for a B-tree's column, counted from 0.  The caller fills in sk_argument. */
extern void index_condition_init(ScanKey key, Relation index, int column, StrategyNumber strategy);

#endif
