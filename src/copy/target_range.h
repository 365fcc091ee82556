/*
 * target_range.h
 *		The rows of a target that are to be compared with a range of MySQL's keys.
 */
#ifndef COPY_TARGET_RANGE_H
#define COPY_TARGET_RANGE_H

#include "catalog/ranges.h"
#include "shape/shape.h"

/* Whether the target has an index by which a range can be read. */
extern bool target_range_is_indexed(const Shape *shape);

/* Whether the two servers are sure to order the keys alike. */
extern bool target_range_is_exact(const Shape *shape);

/* A condition on the target's rows "t". */
extern char *target_range_sql(const Shape *shape, KeyRange keys);

#endif
