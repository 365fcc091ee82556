/*
 * allotment.h
 *		Sharing max_worker_processes among the sources, when there are too few for all.
 */
#ifndef WORKER_ALLOTMENT_H
#define WORKER_ALLOTMENT_H

#include "catalog/shared.h"

/* For the launcher: whether a source or a destination may have a worker of its own. */
extern bool allotment_admit(SourceSlot *slot);

/* For a stream worker: records whether it has work for a copy worker and could not start one. */
extern void allotment_note_need(SourceSlot *slot, bool lacks_copy_worker);

/* Whether the next free process belongs to some worker other than this source's copy workers. */
extern bool allotment_is_due_to_others(const SourceSlot *slot);

/* For a copy worker between two steps: whether it should exit to give another worker a turn. */
extern bool allotment_turn_is_over(const SourceSlot *slot);

#endif
