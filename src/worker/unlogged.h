/*
 * unlogged.h
 *		Stopping the tables whose targets have been made unlogged.
 */
#ifndef WORKER_UNLOGGED_H
#define WORKER_UNLOGGED_H

#include "worker/stream.h"

/* Makes housekeeping due if there is such a table.  To be called between transactions. */
extern void unlogged_watch(Stream *stream);

/* For housekeeping. */
extern void unlogged_stop_tables(Stream *stream);

#endif
