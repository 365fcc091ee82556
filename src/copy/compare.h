/*
 * compare.h
 *		Comparing a range of a MySQL table with its target, and listing the keys that differ.
 */
#ifndef COPY_COMPARE_H
#define COPY_COMPARE_H

#include "copy/scan.h"

/*
 * Makes one short read of the scan if `by_ranges` is set, and otherwise reads to its end.
 * Adds to the table's suspects, and to `rows` the number that MySQL had.
 */
extern RangeOutcome compare_next_range(Shape *shape, TableScan *scan, bool by_ranges, int64 *rows);

#endif
