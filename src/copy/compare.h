/*
 * compare.h
 *		Comparing a range of a MySQL table with its target, and listing the keys that differ.
 */
#ifndef COPY_COMPARE_H
#define COPY_COMPARE_H

#include "copy/scan.h"

/*
 * Compares one short read of the scan if `by_ranges` is set, and otherwise the rest of the scan.
 * Queues the keys that differ as suspects, and adds the number of MySQL's rows to *rows.
 */
extern RangeOutcome compare_next_range(Shape *shape, TableScan *scan, bool by_ranges, int64 *rows);

#endif
