/*
 * shard.h
 *		Tables that share one target, in which a column says where each row came from.
 */
#ifndef TARGET_SHARD_H
#define TARGET_SHARD_H

#include "shape/shape.h"

/* Whether other tables feed a relation as its shards. */
extern bool shard_has_siblings(const TableRecord *table, Oid relation);

/*
 * If the table is a shard, chooses the value that marks its rows in the shared target.  `relation`
 * may be invalid.
 */
extern void shard_choose_name(TableRecord *table, Oid relation, const char *target_name);

/*
 * Gives the shared target what one shard needs for a new shape, and changes only that shard's rows.
 * `old_places` has each column's number among the record's present columns, or -1; it is NULL for a
 * shard that is joining.  `fills` may be NULL.  Returns the columns' names.  Raises if shards
 * conflict.
 */
extern List *shard_fit_target(const TableRecord *table, const Shape *shape, const int *old_places,
							  const Row *fills);

/*
 * Moves the shard's values from one column to another, which is added if need be.  Gives false,
 * having moved nothing, if that column has another type or holds values of this shard.
 */
extern bool shard_move_values(const TableRecord *table, char *from, char *to);

#endif
