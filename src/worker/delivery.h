/*
 * delivery.h
 *		Keeps a worker from reading a table's rows from MySQL before its way back has delivered.
 */
#ifndef WORKER_DELIVERY_H
#define WORKER_DELIVERY_H

#include "catalog/table.h"
#include "source/upstream.h"

/*
 * Waits briefly until MySQL has all the changes that have been committed to the table's target.  If
 * it does not get them, raises an error for which failure_decide() has the table tried again later.
 * Call this in a transaction, before opening the snapshot of MySQL.
 */
extern void delivery_require(const Upstream *upstream, const TableRecord *table);

/*
 * The same for the steps of the stream worker, where an error would take the table out of the main
 * lane.  Instead of raising, this stores the error with the table, puts the table's task off, and
 * returns true.
 */
extern bool delivery_puts_off(const Upstream *upstream, TableRecord *table);

#endif
