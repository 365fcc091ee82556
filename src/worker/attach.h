/*
 * attach.h
 *		Finding where to go on in the log of whichever server the source now leads to.
 */
#ifndef WORKER_ATTACH_H
#define WORKER_ATTACH_H

#include "worker/stream.h"

/* Raises if the server does not meet the requirements of a source. */
extern void attach_check_server(Stream *stream);

/*
 * Finds the stored position in the server's log.  If it is not there, has the tables mended or
 * raises an error.
 */
extern void attach_to_log(Stream *stream);
extern void attach_give_up_position(Stream *stream, const char *reason);

/*
 * Records that the server does not log all cascades.  From the worker's next start on, we derive
 * the cascades of every event that is not marked as having them.
 */
extern void attach_distrust_cascade_logging(Stream *stream, const char *reason);

#endif
