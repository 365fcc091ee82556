/*
 * catch_up.h
 *		The second lane, for tables that have a position of their own.
 */
#ifndef WORKER_CATCH_UP_H
#define WORKER_CATCH_UP_H

#include "worker/stream.h"

/* catch_up_admit() needs a transaction; catch_up_run() must be called outside one. */
extern void catch_up_admit(Stream *stream);
extern void catch_up_run(Stream *stream);

#endif
