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
 * Writes the items, which are Changes with distinct keys, and sets their `found`.  With
 * `trust_inserts`, a key that is expected to be absent is inserted without being looked for.
 *
 * `traded` is NULL, or has the unique keys in which rows may have swapped values.  A row whose
 * values in those keys change is deleted and inserted again; see publication.c.
 */
extern void general_write(Target *target, const OrderItem *changes, size_t count,
						  bool trust_inserts, const UniqueKeys *traded);

#endif
