/*
 * indexes.h
 *		The indexes that a target gets from us.  Those of the user's are never touched.
 */
#ifndef TARGET_INDEXES_H
#define TARGET_INDEXES_H

#include "target/mapping.h"

/* Drops those that a new definition has no use for.  `column_ids` are those of its columns. */
extern void indexes_drop_unwanted(const TableRecord *table, const SchemaTable *definition,
								  List *column_ids);

/* Builds and renames until the target has all that its definition calls for. */
extern void indexes_build(const TableRecord *table);

#endif
