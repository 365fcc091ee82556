/*
 * overlap.h
 *		What add_tables() does about matching tables that are replicated already.
 */
#ifndef API_OVERLAP_H
#define API_OVERLAP_H

#include "catalog/pattern.h"
#include "source/upstream.h"

/* Returns the TableRecords of the replicated tables that match the pattern. */
extern List *overlap_tables(const PatternRecord *pattern);

/*
 * Gives the pattern's options to `tables`, or raises.  Then completes the pattern with the options
 * that an earlier call gave it.  `adds_tables` says whether the call also takes in new tables.
 * Returns those of the given options that the earlier call did not have.
 */
extern TableOptions overlap_resolve(Upstream *upstream, PatternRecord *pattern, List *tables,
									bool adds_tables);

#endif
