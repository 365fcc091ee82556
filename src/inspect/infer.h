/*
 * infer.h
 *		As much of a table's definition as a TABLE_MAP event tells.
 */
#ifndef INSPECT_INFER_H
#define INSPECT_INFER_H

#include "binlog/table_map.h"
#include "schema/table.h"

/*
 * A column whose name is not logged is called @1, @2 and so on.  Without their metadata, integers
 * are signed, ENUM and SET are their numbers, and strings are text with no character set.
 */
extern SchemaTable *infer_definition(const TableMap *map);

#endif
