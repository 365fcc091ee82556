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

/* The indexes that a definition calls for are numbered, and the key's comes first. */
#define KEY_INDEX_NUMBER 0

extern int indexes_count_wanted(const TableRecord *table);

/*
 * Does one index's share of indexes_build() ahead of it.  Transactions may do so at the same time,
 * for different numbers.  An index that cannot be built in this way is left to indexes_build().
 */
extern void indexes_build_one(const TableRecord *table, int number);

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
