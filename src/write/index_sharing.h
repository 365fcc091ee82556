/*
 * index_sharing.h
 *		Dividing runs of index entries between this process and its parallel workers.
 */
#ifndef WRITE_INDEX_SHARING_H
#define WRITE_INDEX_SHARING_H

#include "write/index_workers.h"

/*
 * Inserts all entries of some IndexRuns, or sends them to `workers`, which may be NULL.  No run may
 * be empty.  The runs' memory is free for reuse afterwards.
 */
extern void index_sharing_insert(List *runs, IndexWorkers *workers);

#endif
