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
	uint32 nulls;	/* a bit for each column, */
	uint32 offsets; /* and for each whose value lies so far into the entry */
	Datum values[FLEXIBLE_ARRAY_MEMBER];
} IndexEntry;

StaticAssertDecl(INDEX_MAX_KEYS <= 32, "the bitmaps of IndexEntry are too small");

/* The entries for one index, back to back. */
typedef struct IndexRun
{
	Relation index;
	IndexInfo *info;
	Oid types[INDEX_MAX_KEYS]; /* of the values given to the index, which it may store otherwise */
	bool is_on_key;			   /* the one by which the batch was folded, and its rows were found */
	char *entries;
	size_t bytes;
	size_t count;
} IndexRun;

/* Enough work to repay the few milliseconds that a worker takes to start. */
#define INDEX_ENTRIES_PER_WORKER 16000

typedef struct IndexWork IndexWork;

extern int index_workers_for(size_t entries);

/*
 * Inserts the entries of open indexes, and gives NULL.  But if there are many, it leaves parallel
 * workers at a copy of them, and us in parallel mode, until the work is finished.
 */
extern IndexWork *index_work_start(Relation heap, IndexRun *runs, int count);
extern void index_work_finish(IndexWork *work);

#endif
