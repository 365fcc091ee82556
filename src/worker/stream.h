/*
 * stream.h
 *		The state of a stream worker, shared by the files that make it up.
 */
#ifndef WORKER_STREAM_H
#define WORKER_STREAM_H

#include "catalog/shared.h"
#include "log/reader.h"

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
	uint32 requests; /* the slot's count of requests, as last seen */
	uint32 review_requests;
	bool last_review_was_requested;
	Upstream *upstream;
	ErrorData *outage; /* why the upstream is not online */
	Registry *registry;
	Lane main;
	Lane catch_up;
	StreamReport report;
	int64 clock_offset; /* to be added to MySQL's Unix time to get our own */
	LogPoint saved;		/* the position in the catalog, and since when */
	TimestampTz saved_at;
	bool has_unsaved_counts;
	TimestampTz counts_saved_at;
	TimestampTz probe_due; /* when to check the source's address next */
	bool has_suspects;	   /* a hint that saves a catalog query */

	/* Housekeeping is due at this time, or when the main lane gets to this place; 0 for never. */
	TimestampTz housekeeping_due;
	LogPoint housekeeping_place;
	BackgroundWorkerHandle *copy_workers[MAX_COPY_WORKERS];
	BackgroundWorkerHandle *alter_worker; /* started, but has not yet claimed a table */
} Stream;

/* Connects the upstream.  With an archive, there may be work to do even if the server is down. */
extern void stream_connect(Stream *stream);

/*
 * These begin a transaction and lock the source, so they wait for any configuring call that is
 * under way.  If a call has changed the source since the worker started, they raise an error that
 * makes it start over.
 */
extern void stream_begin(Stream *stream);
extern void stream_begin_unmarked(Stream *stream); /* see process_begin_unmarked() */
extern void stream_save_position(Stream *stream, const SourcePosition *position);

/* Saves the counts of changes in a transaction of its own, at most once a second. */
extern void stream_save_counts(Stream *stream);

/*
 * Every few seconds, has the worker start over if its address now leads to another server, and
 * saves how that server is doing as a replica.
 */
extern void stream_watch_address(Stream *stream);
extern void stream_save_replica_state(Stream *stream, ReplicaState replica);

/*
 * The first asks for housekeeping before the next batch.  The second tells whether housekeeping is
 * due.
 */
extern void stream_tend_soon(Stream *stream);
extern bool stream_tending_is_due(const Stream *stream);

/*
 * Whether the main lane has reached `point`.  If not, arranges for housekeeping to run when it
 * does.
 */
extern bool stream_has_passed(Stream *stream, LogPoint point);

/*
 * Whether the table's task may take its next step.  A table that is behind in the log must catch up
 * first.
 */
extern bool stream_may_advance(const Stream *stream, const Table *table);

/* For rows that are read from MySQL, and written at the place of the main lane. */
extern Stamp stream_stamp(const Stream *stream, const TableRecord *table);

#endif
