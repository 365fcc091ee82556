/*
 * poll_times.h
 *		How current each streaming table of a polled source is.
 */
#ifndef CATALOG_POLL_TIMES_H
#define CATALOG_POLL_TIMES_H

#include "datatype/timestamp.h"

extern Size poll_times_memory_size(void);
extern void poll_times_set_up_memory(void);

/* Notes that a table has what MySQL had at `time`.  A later time that was noted before stands. */
extern void poll_times_advance(int table_id, TimestampTz time);

/* The latest such time, or 0 if none is known. */
extern TimestampTz poll_times_find(int table_id);

#endif
