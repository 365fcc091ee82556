/*
 * stream.h
 *		The state of a stream worker, shared by the files that make it up.
 */
#ifndef WORKER_STREAM_H
#define WORKER_STREAM_H

#include "catalog/shared.h"
#include "stream/reader.h"

/* One reading of the log, and the tables that it is applied to. */
typedef struct Lane
{
	LaneId id;
	Reader *reader; /* NULL while there is nothing to catch up */
	SourcePosition applied;
} Lane;

typedef struct Stream
{
	int source_id;
	SourceSlot *slot;
	uint32 requests; /* of the slot, as last seen */
	uint32 nudges;
	Origin *origin;
	ErrorData *outage; /* why the origin is not online */
	Registry *registry;
	Lane main;
	Lane catch_up;
	StreamReport report;
	LogPoint saved; /* the position in the catalog, and since when */
	TimestampTz saved_at;
	TimestampTz probe_due; /* of the source's address */

	/* Of housekeeping. */
	TimestampTz housekeeping_due; /* 0 if there is nothing to look after */
	LogPoint copy_gate; /* copies of the gated tables wait for the main lane to get here */
	List *gated;
	BackgroundWorkerHandle *copy_workers[MAX_COPY_WORKERS];
} Stream;

/* In stream.c: transactions that wait for configuring calls, and raise if there have been any. */
extern void stream_begin(Stream *stream);
extern void stream_begin_unmarked(Stream *stream); /* see process_begin_unmarked() */
extern void stream_save_position(Stream *stream, const SourcePosition *position);

/* Every few seconds, has the worker start over if its address now leads to another server. */
extern void stream_watch_address(Stream *stream);

/* In attach.c: raises if the server does not meet the requirements of a source. */
extern void attach_check_server(Stream *stream);

/* In attach.c: finds the stored position on the server, or decides what to do without it. */
extern void attach_to_log(Stream *stream);
extern void attach_give_up_position(Stream *stream, const char *reason);

/* From the next start on, cascades are derived wherever an event lacks them, as on an older server.
 */
extern void attach_distrust_cascade_logging(Stream *stream, const char *reason);

/* In lane.c: reads and applies one batch.  Tables that fail are left behind. */
extern void lane_advance(Stream *stream, Lane *lane, LogPoint until);

/* Takes a table out of its lane, with a position of its own.  Needs a transaction. */
extern void lane_park(Stream *stream, Table *table, TableState state, TimestampTz not_before);

/* Parks, stops or recopies a table, as its error calls for.  Needs a transaction. */
extern void lane_leave_behind(Stream *stream, Table *table, const ErrorData *error);

/* In catch_up.c.  Admitting needs a transaction, and running must be outside of one. */
extern void catch_up_admit(Stream *stream);
extern void catch_up_run(Stream *stream);

/* In schedule.c: gives pending tables their definitions and groups.  Needs a transaction. */
extern void schedule_copies(Stream *stream);

/* In housekeeping.c. */
extern void housekeeping_run(Stream *stream);

/* Restores the rule that no table is ahead of its cascade parents.  Needs a transaction. */
extern void housekeeping_settle_cascades(Stream *stream);

#endif
