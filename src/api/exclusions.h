/*
 * exclusions.h
 *		Catching mistakes in the patterns and "table.column" entries of exclude_columns.
 */
#ifndef API_EXCLUSIONS_H
#define API_EXCLUSIONS_H

#include "catalog/table.h"

/*
 * Checks the entries of `given` against the TableRecords that they are given for.  With
 * `more_may_come`, an entry may name a table that is not among those.
 */
extern void exclusions_check(const TableOptions *given, List *tables, bool more_may_come);

#endif
