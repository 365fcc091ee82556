/*
 * attach.h
 *		Finding where to go on in the log of whichever server the source now leads to.
 */
#ifndef WORKER_ATTACH_H
#define WORKER_ATTACH_H

#include "worker/stream.h"

/* Raises if the server does not meet the requirements of a source. */
extern void attach_check_server(Stream *stream);

/* Finds the stored position on the server, or decides what to do without it. */
extern void attach_to_log(Stream *stream);
extern void attach_give_up_position(Stream *stream, const char *reason);

/* From the next start on, cascades are derived wherever an event lacks them. */
extern void attach_distrust_cascade_logging(Stream *stream, const char *reason);

#endif
