/*
 * catch_up.h
 *		The second lane, for tables that have a position of their own.
 */
#ifndef WORKER_CATCH_UP_H
#define WORKER_CATCH_UP_H

#include "worker/stream.h"

/* Admitting needs a transaction, and running must be outside of one. */
extern void catch_up_admit(Stream *stream);
extern void catch_up_run(Stream *stream);

#endif
