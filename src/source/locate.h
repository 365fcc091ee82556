/*
 * locate.h
 *		Finding a place in a server's log, with the GTID set that belongs to it.
 */
#ifndef SOURCE_LOCATE_H
#define SOURCE_LOCATE_H

#include "source/upstream.h"

/* Where on this server the first transaction is that is not in `applied`. */
extern SourcePosition locate_after(Upstream *upstream, const GtidSet *applied);

/* A place to stream from so as to miss nothing that commits from now on. */
extern SourcePosition locate_present(Upstream *upstream);

#endif
