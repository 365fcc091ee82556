/*
 * index_queue.h
 *		Index entries for rows that are already in the heap, to be inserted in sorted order.
 */
#ifndef WRITE_INDEX_QUEUE_H
#define WRITE_INDEX_QUEUE_H

#include "nodes/execnodes.h"

typedef struct IndexQueue IndexQueue;

/* For the open indexes of `relation`. */
extern IndexQueue *index_queue_create(ResultRelInfo *relation, EState *executor);

/* Names the index by which the writer finds rows, or NULL if there is none. */
extern void index_queue_note_key(IndexQueue *queue, Relation key_index);

/* Queues a stored row's entries.  `replaced` is the version that it replaces, or NULL. */
extern void index_queue_add(IndexQueue *queue, TupleTableSlot *stored, TupleTableSlot *replaced,
							bool only_summarizing);

/*
 * Lets parallel workers insert queued entries while the caller stores another `rows` rows.  The
 * caller may be in parallel mode at any time from the first of those until index_queue_flush().
 */
extern void index_queue_overlap(IndexQueue *queue, size_t rows);

extern void index_queue_flush(IndexQueue *queue);

#endif
