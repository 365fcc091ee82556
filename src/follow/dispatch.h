/*
 * dispatch.h
 *		Takes a spool's records in order to the code that applies each kind.
 */
#ifndef FOLLOW_DISPATCH_H
#define FOLLOW_DISPATCH_H

#include "apply/applier.h"
#include "log/reader.h"

/*
 * Applies a spool in the current transaction, short of saving counts and positions.  What it
 * allocates in the current memory context is needed to describe a failure.
 */
extern Applier *dispatch_spool(Registry *registry, LaneId lane, const Reader *reader,
							   List *troubled);

#endif
