/*
 * refill.h
 *		Reshaping a target by way of new storage, so that its readers go on meanwhile.
 */
#ifndef TARGET_REFILL_H
#define TARGET_REFILL_H

#include "target/reshape.h"

/*
 * To be called as the target's owner.  Gives false, having changed nothing, where this cannot be
 * done or would gain nothing.
 */
extern bool refill_target(Reshaping *reshaping);

/*
 * Like refill_target(), but the new storage gets its rows from `from`, unless that is NULL.
 * `values` has an expression over `from` for each column of the new shape, and then for each of
 * `own_names`; see rebuild_fill().
 */
extern bool refill_from(Reshaping *reshaping, List *own_names, List *values, const char *from,
						bool keeps_rows);

#endif
