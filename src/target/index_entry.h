/*
 * index_entry.h
 *		Runs of index entries, and inserting them in sorted order.
 */
#ifndef TARGET_INDEX_ENTRY_H
#define TARGET_INDEX_ENTRY_H

#include "nodes/execnodes.h"

/* It holds no pointers, so that another process can read it. */
typedef struct IndexEntry
{
	ItemPointerData row;
	bool unchanged; /* an update left the indexed values alone: a hint to clean up old versions */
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
	char *entries;
	size_t bytes;
	size_t count;
} IndexRun;

/* Inserts the entries of open indexes, with the help of parallel workers if there are many. */
extern void index_runs_insert(Relation heap, IndexRun *runs, int count);

#endif
