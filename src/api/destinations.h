/*
 * destinations.h
 *		What pause, resume and wait do when they are given a destination's name.
 */
#ifndef API_DESTINATIONS_H
#define API_DESTINATIONS_H

#include "datatype/timestamp.h"
#include "fmgr.h"

/* Whether the first argument names a destination. */
extern bool argument_is_destination(FunctionCallInfo fcinfo);

extern void destination_pause_or_resume(FunctionCallInfo fcinfo, bool running);

/* Follows wait_begin_procedure(). */
extern void destination_wait(FunctionCallInfo fcinfo, TimestampTz deadline);

#endif
