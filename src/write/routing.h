/*
 * routing.h
 *		Sorting a batch's changes out among the partitions of a target.
 */
#ifndef WRITE_ROUTING_H
#define WRITE_ROUTING_H

#include "relation/relation.h"
#include "write/order.h"

/* The changes that belong in one partition, in the order in which they were given. */
typedef struct PartitionShare
{
	Oid partition;
	OrderItem *changes;
	size_t count;
	size_t capacity;
} PartitionShare;

/*
 * Whether the target is partitioned only by columns of its key, has all of its partitions on this
 * server, and has no trigger or rule that would fire.
 */
extern bool routing_is_possible(const Target *target);

/* Gives a list of PartitionShares.  Raises if a key has no partition. */
extern List *routing_split(const Target *target, const OrderItem *changes, size_t count);

/*
 * Opens a partition as a Target that shares the mapping and the role of `target`, which must stay
 * open until routing_close_partition().
 */
extern Target *routing_open_partition(const Target *target, Oid partition);
extern void routing_close_partition(Target *partition);

#endif
