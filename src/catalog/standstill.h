/*
 * standstill.h
 *		Stopping a source's stream for an instant, to see the targets as of a place in the log.
 *
 * The comparison of a view needs a snapshot of MySQL and one of Postgres that show the same
 * transactions.  Its caller stops the stream, opens MySQL's snapshot, lets the stream go on to that
 * snapshot's place, opens Postgres's snapshot, and ends the standstill.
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

/* Lets the stream go on to `place`, and waits until it is there or the standstill has ended. */
extern void standstill_move_to(int source_id, LogPoint place);
extern void standstill_end(int source_id);

/*
 * The stream worker calls this before each batch, with its position in `applied`.  Waits while the
 * stream is to stand still.  Returns where the batch must end: `until`, or the standstill's place
 * if that comes first.
 */
extern LogPoint standstill_observe(const SourceSlot *slot, LogPoint applied, LogPoint until);

#endif
