/*
 * compare.h
 *		Comparing a range of a MySQL table with its target, and listing the keys that differ.
 */
#ifndef COPY_COMPARE_H
#define COPY_COMPARE_H

#include "copy/scan.h"

/* Whether a range of MySQL's keys is a range of the target's too. */
extern bool compare_goes_by_ranges(Shape *shape);

/*
 * Makes one short read of the scan if the table goes by ranges, and otherwise reads to its end.
 * Adds to the table's suspects, and to `rows` the number that MySQL had.
 */
extern RangeOutcome compare_next_range(Shape *shape, TableScan *scan, int64 *rows);

#endif
