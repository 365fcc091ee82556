/*
 * whole.h
 *		Bringing all of a target's rows into line with one snapshot, in one transaction.
 */
#ifndef COPY_WHOLE_H
#define COPY_WHOLE_H

#include "copy/scan.h"

/*
 * The scan's snapshot must be open, and the table must be held at the snapshot's place in the log.
 * A polled table has no such place, and `scan` may then be NULL.  `presence` is as in Sides.
 * Returns the number of rows.
 *
 * Sets *may_have_cascaded if it has made up for unlogged deletes, or for unlogged changes to
 * columns that children refer to, which may also have changed those children.  Other corrections do
 * not count, since new options cause them too.
 */
extern int64 whole_mend(Upstream *upstream, Shape *shape, TableScan *scan, const char *presence,
						const Stamp *stamp, bool *may_have_cascaded);

#endif
