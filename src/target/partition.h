/*
 * partition.h
 *		Finding the rows of MySQL's partitions in a target.
 */
#ifndef TARGET_PARTITION_H
#define TARGET_PARTITION_H

#include "catalog/table.h"

/*
 * Returns the condition that a row "t" of the target is in one of the `chosen` partitions of the
 * table's definition.  Returns NULL if that cannot be told exactly for every row; finding that out
 * reads the target.
 */
extern const char *partition_rows_sql(const TableRecord *table, const bool *chosen);

#endif
