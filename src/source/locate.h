/*
 * locate.h
 *		Finding a place in a server's log, with the GTID set that belongs to it.
 */
#ifndef SOURCE_LOCATE_H
#define SOURCE_LOCATE_H

#include "source/upstream.h"

/* Returns the position on this server of the first transaction that is not in `applied`. */
extern SourcePosition locate_after(Upstream *upstream, const GtidSet *applied);

/* A place to stream from so as to miss nothing that commits from now on. */
extern SourcePosition locate_present(Upstream *upstream);

#endif
