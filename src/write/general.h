/*
 * general.h
 *		The writer for any kind of target, which runs set-based SQL.
 */
#ifndef WRITE_GENERAL_H
#define WRITE_GENERAL_H

#include "write/change.h"
#include "write/order.h"
#include "write/publication.h"

/*
 * Writes the items, which are Changes, and sets their `found`.  With `trust_inserts`, a key that
 * is expected to be absent is not looked for first.  Rows make way for each other in
 * the `traded` keys, which may be NULL.
 */
extern void general_write(Target *target, const OrderItem *changes, size_t count,
						  bool trust_inserts, const UniqueKeys *traded);

#endif
