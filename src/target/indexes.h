/*
 * indexes.h
 *		The indexes that a target gets from us.  Those of the user's are never touched.
 */
#ifndef TARGET_INDEXES_H
#define TARGET_INDEXES_H

#include "shape/shape.h"

/* Drops those that a new mapping has no use for.  `column_ids` are those of its columns. */
extern void indexes_drop_unwanted(const Mapping *mapping, List *column_ids);

/* Builds and renames until the target has all that its definition calls for. */
extern void indexes_build(const TableRecord *table);

/*
 * Like indexes_build(), unless the readers of a large target would have to wait.  In that case it
 * builds only the key's index, and notes that a later transaction must build the others.
 */
extern void indexes_build_or_put_off(const TableRecord *table);

/*
 * Builds a link table's indexes.  They never change, since a new definition gets a new link table.
 */
extern void indexes_build_for_links(Mapping *mapping);

#endif
