/*
 * index_entry.h
 *		Runs of index entries, and inserting them in sorted order.
 */
#ifndef WRITE_INDEX_ENTRY_H
#define WRITE_INDEX_ENTRY_H

#include "nodes/execnodes.h"

/* It holds no pointers, so that another process can read it. */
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

/* The entries for one index, back to back. */
typedef struct IndexRun
{
	Relation index;
	IndexInfo *info;
	Oid types[INDEX_MAX_KEYS]; /* of the values given to the index, which it may store otherwise */
	bool is_on_key;			   /* this is the index by which the writer finds rows */
	char *entries;
	size_t bytes;
	size_t count;
} IndexRun;

/* Enough work to repay the few milliseconds that a worker takes to start. */
#define INDEX_ENTRIES_PER_WORKER 16000

typedef struct IndexWork IndexWork;

extern int index_workers_for(size_t entries);

/*
 * Inserts the entries of some runs, whose indexes must be open.  With few entries it does all the
 * work and returns NULL.  With many, it copies them to shared memory, launches parallel workers,
 * and returns at once.  We are then in parallel mode until index_work_finish(), which helps with
 * what is left and waits for the workers.  Either way the caller may reuse the runs' memory.
 */
extern IndexWork *index_work_start(Relation heap, IndexRun *runs, int count);
extern void index_work_finish(IndexWork *work);

#endif
