/*
 * index_entry.h
 *		Runs of index entries, sorting them, and inserting them.
 */
#ifndef WRITE_INDEX_ENTRY_H
#define WRITE_INDEX_ENTRY_H

#include "nodes/execnodes.h"

#include "write/order.h"

/* One pending index entry.  It holds no pointers, so that another process can read it. */
typedef struct IndexEntry
{
	ItemPointerData row;
	bool unchanged; /* an update left the indexed values alone */
	uint32 size;
	uint32 nulls;	/* bitmap of the columns that are NULL */
	uint32 offsets; /* bitmap of those whose Datum is an offset from the entry's start */
	Datum values[FLEXIBLE_ARRAY_MEMBER];
} IndexEntry;

StaticAssertDecl(INDEX_MAX_KEYS <= 32, "the bitmaps of IndexEntry are too small");

/* The pending entries for one index.  They lie back to back in `entries`, from `start` to `end`. */
typedef struct IndexRun
{
	Relation heap;
	Relation index;
	IndexInfo *info;
	Oid types[INDEX_MAX_KEYS]; /* of the values given to the index, which it may store otherwise */
	bool is_on_key;			   /* this is the index by which the writer finds rows */
	char *entries;
	size_t start;
	size_t end;
	size_t count;
} IndexRun;

/* Points `items` to the run's first `count` entries, as they came. */
extern void index_run_list(const IndexRun *run, OrderItem *items, size_t count);

/* Returns all entries, roughly in the index's order, and whether they came in that order. */
extern OrderItem *index_run_sort(const IndexRun *run, bool *came_sorted);

/*
 * Inserts entries into the run's index.  `may_clean_up` lets a B-tree try to remove old versions of
 * updated rows before it splits a page.
 */
extern void index_run_insert(const IndexRun *run, const OrderItem *items, size_t count,
							 bool may_clean_up);

#endif
