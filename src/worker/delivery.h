/*
 * delivery.h
 *		Keeps a worker from reading a table's rows from MySQL before its way back has delivered.
 */
#ifndef WORKER_DELIVERY_H
#define WORKER_DELIVERY_H

#include "catalog/table.h"
#include "source/upstream.h"

/* The ids of the destinations that must deliver before the table's rows are read from MySQL. */
extern List *delivery_ways_back(const TableRecord *table);

/* Whether what these destinations have sent may reach the source's server only by replication. */
extern bool delivery_may_arrive_late(const Upstream *upstream, List *destinations);

/*
 * Waits briefly until MySQL has all the changes that have been committed to the table's target.  If
 * it does not get them, raises an error for which failure_decide() has the table tried again later.
 * Call this in a transaction, before opening the snapshot of MySQL.
 */
extern void delivery_require(const Upstream *upstream, const TableRecord *table);

/*
 * The same for the steps of the stream worker, where an error would take the table out of the main
 * lane.  Instead of raising, this stores the error with the table, puts the table's task off, and
 * returns true.  A step that only schedules reads passes false for `reads_now`.  It is then put off
 * for a destination that has stopped, but does not wait for one that is behind.
 */
extern bool delivery_puts_off(const Upstream *upstream, TableRecord *table, bool reads_now);

#endif
