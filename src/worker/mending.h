/*
 * mending.h
 *		The stream worker's turns at the queue of suspect rows.
 */
#ifndef WORKER_MENDING_H
#define WORKER_MENDING_H

#include "worker/stream.h"

/*
 * To be called between batches of the main lane.  Writes the rows that were read, if the lane has
 * come to their place, and reads the next.  Returns the place at which the lane must stop, if any.
 */
extern LogPoint mending_take_turn(Stream *stream);

/* Whether another turn could be taken at once. */
extern bool mending_is_due(const Stream *stream);

#endif
