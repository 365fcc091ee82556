/*
 * destinations.h
 *		What pause, resume, wait and verify do when they are given a destination's name.
 */
#ifndef API_DESTINATIONS_H
#define API_DESTINATIONS_H

#include "datatype/timestamp.h"
#include "fmgr.h"

#include "catalog/destination.h"

/* Whether the first argument names a destination. */
extern bool argument_is_destination(FunctionCallInfo fcinfo);

/* The destination that the first argument names.  Raises unless the caller owns it. */
extern DestinationRecord *argument_destination(FunctionCallInfo fcinfo);

extern void destination_pause_or_resume(FunctionCallInfo fcinfo, bool running);

/* Waits for a destination to catch up.  The caller must have called wait_begin_procedure(). */
extern void destination_wait(FunctionCallInfo fcinfo, TimestampTz deadline);

/*
 * Whether MySQL has every change up to `goal`.  Raises an error if waiting is futile, or at the
 * deadline.
 */
extern bool destination_has_arrived(FunctionCallInfo fcinfo, XLogRecPtr goal, TimestampTz deadline);

/* In verify_destination.c. */
extern void destination_verify(FunctionCallInfo fcinfo);

#endif
