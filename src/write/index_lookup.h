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
 * The lists are of column numbers, and `loosely` is as for lookup_prepare().  Gives NULL if only a
 * query can give the answer.  Lasts no longer than the transaction.
 */
extern IndexLookup *index_lookup_prepare(const Target *target, List *matched, List *wanted,
										 bool loosely);

/* Adds the wanted columns of each row that matches to `rows`, and notes where the first ones are.
 */
#define NOTED_PLACES 64
extern void index_lookup_store(IndexLookup *lookup, const Row *sought, Tuplestorestate *rows,
							   TupleDesc descriptor, ItemPointerData places[NOTED_PLACES]);

/* Sets up a condition on a B-tree's column, which counts from 0, but leaves its value open. */
extern void index_condition_init(ScanKey key, Relation index, int column, StrategyNumber strategy);

#endif
