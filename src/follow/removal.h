/*
 * removal.h
 *		Deleting the rows that went with a partition.
 */
#ifndef FOLLOW_REMOVAL_H
#define FOLLOW_REMOVAL_H

#include "shape/shape.h"

/*
 * Deletes the rows of the `emptied` partitions of a table's definition, as if the log had listed
 * them.  False if they cannot be told exactly, and then nothing is deleted.
 */
extern bool removal_delete_partitions(Shape *shape, const bool *emptied, const Stamp *stamp);

#endif
