/*
 * lookahead.h
 *		A worker that finds the rows of a large batch just before the direct writer needs them.
 */
#ifndef WRITE_LOOKAHEAD_H
#define WRITE_LOOKAHEAD_H

#include "utils/relcache.h"

#include "write/change.h"
#include "write/order.h"

typedef struct Lookahead Lookahead;

/*
 * Starts a worker that looks for the stored rows of Changes in `index`.  `key_positions` says where
 * in a Change's key each column of the index is.  Returns NULL if the Changes are too few, or no
 * worker is to be had.
 */
extern Lookahead *lookahead_start(Relation heap, Relation index, const int16 *key_positions,
								  const OrderItem *changes, size_t count);

/*
 * To be called for each Change in turn, just before it is written.  Sets change->place if the
 * worker has found the row.
 */
extern void lookahead_place_next(Lookahead *lookahead, Change *change);

/* Tells the worker to exit, without waiting for it.  The worker also exits if the writer fails. */
extern void lookahead_stop(Lookahead *lookahead);

#endif
