/*
 * scratch.h
 *		Memory for one round of a loop, such as one over thousands of tables.
 */
#ifndef BASE_SCRATCH_H
#define BASE_SCRATCH_H

#include "utils/memutils.h"

/* Switches to a new context, and returns the one to give to scratch_end(). */
static inline MemoryContext
scratch_begin(void)
{
	return MemoryContextSwitchTo(
		AllocSetContextCreate(CurrentMemoryContext, "scratch", ALLOCSET_DEFAULT_SIZES));
}

/* Switches back to `caller` and deletes the scratch context, which must be the current context. */
static inline void
scratch_end(MemoryContext caller)
{
	MemoryContextDelete(MemoryContextSwitchTo(caller));
}

#endif
