/*
 * housekeeping.h
 *		Looking after the tables that are not streaming, between batches.
 */
#ifndef WORKER_HOUSEKEEPING_H
#define WORKER_HOUSEKEEPING_H

#include "worker/stream.h"

extern void housekeeping_run(Stream *stream);

#endif
