/*
 * snapshot.h
 *		A snapshot of MySQL, and its place in the log.
 */
#ifndef COPY_SNAPSHOT_H
#define COPY_SNAPSHOT_H

#include "stream/origin.h"

typedef struct SourceSnapshot
{
	LogPoint start;		  /* it has every transaction up to here, */
	GtidSet *start_gtids; /* and these, if any; */
	LogPoint window_end;  /* and none from beyond here */
	bool polled;		  /* then it has no real place */
	Connection *locker;	  /* private */
} SourceSnapshot;

/*
 * Opens a snapshot on the origin's connection, for the tables with these SchemaTables.  With
 * `exact`, it leaves no window if the account is allowed what that takes.
 */
extern SourceSnapshot snapshot_open(Origin *origin, List *definitions, bool exact);

/* To be called once a table's rows are coming. */
extern void snapshot_reading(SourceSnapshot *snapshot);

/* Returns the end of the log, before which any DDL lies that overtook the snapshot. */
extern LogPoint snapshot_close(Origin *origin, SourceSnapshot *snapshot);

#endif
