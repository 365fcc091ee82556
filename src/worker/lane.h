/*
 * lane.h
 *		Reading one batch of the log, and applying it to the tables of a lane.
 */
#ifndef WORKER_LANE_H
#define WORKER_LANE_H

#include "worker/stream.h"

/* Stops at `until` if that is valid.  Tables that fail are left behind. */
extern void lane_advance(Stream *stream, Lane *lane, LogPoint until);

#endif
