/*
 * sharing.h
 *		Deciding when a worker hands a piece of a large table to the others.
 */
#ifndef COPY_SHARING_H
#define COPY_SHARING_H

#include "datatype/timestamp.h"

#include "copy/scan.h"

/* What one worker has measured of one table.  It starts as zeros. */
typedef struct Sharing
{
	double speed_alone; /* bytes in a microsecond */
	int shared_reads;	/* this and the next two: totals since it last read alone */
	double shared_bytes;
	double shared_time;
	TimestampTz paused_until;
	TimestampTz read_at; /* the end of the last read */
} Sharing;

/*
 * To be called after each read of the range that has no end.  `started` is when the read began.
 * Gives the end of a piece to hand over, or NIL.
 */
extern List *sharing_next_piece(Sharing *sharing, const TableRecord *table, TableScan *scan,
								TimestampTz started);

#endif
