/*
 * refill.h
 *		Reshaping a target by way of new storage, so that its readers go on meanwhile.
 *
 * These are to be called as the target's owner.  They give false, having changed nothing, where
 * that cannot be done or would gain nothing.
 */
#ifndef TARGET_REFILL_H
#define TARGET_REFILL_H

#include "target/reshape.h"

extern bool refill_with_old_rows(Reshaping *reshaping);

/* To the same effect as target_merge_rows(). */
extern bool refill_with_new_rows(Reshaping *reshaping, Oid relation, List *columns);

#endif
