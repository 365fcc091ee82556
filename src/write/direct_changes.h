/*
 * direct_changes.h
 *		Writing a batch's Changes with the direct writer.
 */
#ifndef WRITE_DIRECT_CHANGES_H
#define WRITE_DIRECT_CHANGES_H

#include "relation/relation.h"
#include "write/order.h"

/*
 * Writes Changes with distinct keys, and sets `found` in them.  Returns false, with nothing
 * written, if the direct writer cannot take the relation.
 */
extern bool direct_changes_write(Target *target, const OrderItem *changes, size_t count);

#endif
