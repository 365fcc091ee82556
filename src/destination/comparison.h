/*
 * comparison.h
 *		A published table and its table in MySQL, as the two sides of a comparison.
 */
#ifndef DESTINATION_COMPARISON_H
#define DESTINATION_COMPARISON_H

#include "catalog/destination.h"
#include "copy/sides.h"

/*
 * Prepares to compare a published table with MySQL.  Rows flow from Postgres here, so Postgres is
 * SIDE_SOURCE and MySQL is SIDE_TARGET, the reverse of a replicated table.
 *
 * The relation must be locked.  The caller sets the result's `line_up` callback to a function that
 * waits, between the reads of the two sides, until the destination has caught up.
 */
extern Sides *published_sides_create(Upstream *server, const PublishedRecord *published);

#endif
