/*
 * mending.h
 *		The stream worker's turns at the queue of suspect rows.
 */
#ifndef WORKER_MENDING_H
#define WORKER_MENDING_H

#include "worker/stream.h"

/*
 * To be called between batches of the main lane.  If the lane has reached the place of the rows
 * that were last read, writes those rows and reads the next ones.  Returns the place at which the
 * lane must stop next, or an invalid point.
 */
extern LogPoint mending_take_turn(Stream *stream);

/* Whether another turn could be taken at once. */
extern bool mending_is_due(const Stream *stream);

#endif
