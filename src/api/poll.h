/*
 * poll.h
 *		The arguments that make a source a polled one.
 */
#ifndef API_POLL_H
#define API_POLL_H

#include "fmgr.h"

#include "catalog/source.h"

/* Whether an argument "method" says to poll. */
extern bool poll_method_argument(FunctionCallInfo fcinfo, int number);

/* Stores an argument "poll_interval", or the default.  Raises if it is given and not `polled`. */
extern void poll_interval_argument(FunctionCallInfo fcinfo, int number, int source_id, bool polled);

/* Raises if the source is polled.  `feature` is what needs its log. */
extern void poll_require_log(const SourceRecord *source, const char *feature);

#endif
