/*
 * comparison.h
 *		A published table and its table in MySQL, as the two sides of a comparison.
 */
#ifndef DESTINATION_COMPARISON_H
#define DESTINATION_COMPARISON_H

#include "catalog/destination.h"
#include "copy/sides.h"

/*
 * Here Postgres is SIDE_SOURCE, and MySQL is SIDE_TARGET.  The relation must be locked.  The caller
 * sets `line_up`, to wait for the destination between the two reads.
 */
extern Sides *published_sides_create(Upstream *server, const PublishedRecord *published);

#endif
