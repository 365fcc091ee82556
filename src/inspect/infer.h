/*
 * infer.h
 *		As much of a table's definition as a TABLE_MAP event tells.
 */
#ifndef INSPECT_INFER_H
#define INSPECT_INFER_H

#include "binlog/table_map.h"
#include "schema/table.h"

/*
 * Builds a definition from a table map alone.  Columns whose names are not logged are called @1, @2
 * and so on.  Where the map lacks the optional metadata, integers are taken to be signed, ENUM and
 * SET columns become integers, and strings are text with no character set.
 */
extern SchemaTable *infer_definition(const TableMap *map);

#endif
