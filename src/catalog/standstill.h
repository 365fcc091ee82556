/*
 * standstill.h
 *		Stopping a source's stream for an instant, to see the targets as of a place in the log.
 *
 * A standstill ends by itself after a second, so a caller that fails or stalls holds nothing up.
 * It is only a request: the stream may be too far behind, or have passed the place already.
 */
#ifndef CATALOG_STANDSTILL_H
#define CATALOG_STANDSTILL_H

#include "catalog/shared.h"

/* Has the stream stop where it is. */
extern void standstill_begin(int source_id);
extern bool standstill_lasts(int source_id);

/* Lets it go on to a place, and waits until it is there or the standstill is over. */
extern void standstill_move_to(int source_id, LogPoint place);
extern void standstill_end(int source_id);

/* For the stream worker before a batch: waits if it must, and gives the batch's limit. */
extern LogPoint standstill_observe(const SourceSlot *slot, LogPoint applied, LogPoint until);

#endif
