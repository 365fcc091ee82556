/*
 * indexes.h
 *		The indexes that a target gets from us.  Those of the user's are never touched.
 */
#ifndef TARGET_INDEXES_H
#define TARGET_INDEXES_H

#include "shape/shape.h"

/* Drops the indexes that a new mapping has no use for.  `column_ids` has the ids of its columns. */
extern void indexes_drop_unwanted(const Mapping *mapping, List *column_ids);

/* Lets a load that starts over append its rows without keeping indexes up. */
extern void indexes_drop_all_but_primary_key(const TableRecord *table);

/* Builds and renames until the target has all that its definition calls for. */
extern void indexes_build(const TableRecord *table);

/*
 * How many indexes the table's definition calls for.  They are numbered from 0, and number 0 is the
 * key's index.
 */
extern int indexes_count_wanted(const TableRecord *table);

/*
 * Builds index `number` alone.  Several transactions may do so at once, for different numbers.
 * indexes_build() must follow, to make the primary key and any index that was left out.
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
