/*
 * shared.h
 *		What the processes tell each other about each running source.
 *
 * Each running source or destination has a SourceSlot in shared memory.  Nothing in it has to
 * survive a restart: the catalog alone says what is to be done.
 */
#ifndef CATALOG_SHARED_H
#define CATALOG_SHARED_H

#include "datatype/timestamp.h"
#include "postmaster/bgworker.h"

#include "base/position.h"

#define MAX_SOURCES 256
#define MAX_COPY_WORKERS 32
#define MAX_ALTER_WORKERS 4
#define MAX_SOURCE_WORKERS (1 + MAX_COPY_WORKERS + MAX_ALTER_WORKERS)

extern int max_copy_workers;
extern bool commit_synchronously;

/* How far a stream worker has come, which may be beyond its last commit. */
typedef struct StreamReport
{
	LogPoint applied; /* invalid while it is not connected */
	char file_name[LOG_FILE_NAME_SIZE];
	uint64 fingerprint; /* of the server that it is connected to, or 0 */
	TimestampTz current_as_of;
	bool drained;
	int64 lag_bytes;
	bool lacks_copy_worker;
} StreamReport;

/*
 * A worker's current "piece" of work: what it would have to do again if it were stopped now.  A
 * call that runs a source for a limited time lets such pieces finish; see api/wait.c.
 */
typedef struct Piece
{
	pid_t pid; /* 0 if the entry is free */
	TimestampTz began;
	uint64 bytes_read; /* from MySQL, since then */
} Piece;

/* See standstill.h. */
typedef struct Standstill
{
	TimestampTz ends_at; /* 0 if there is none */
	LogPoint place;		 /* how far the stream may go; invalid until it is known */
} Standstill;

typedef struct SourceSlot
{
	Oid database;			/* invalid if the slot is free */
	int source_id;			/* negated for a destination; 0 for a scout */
	uint32 requests;		/* the stream worker starts over when this changes */
	uint32 review_requests; /* a change here makes housekeeping due */
	pid_t stream_pid;
	pid_t copy_pids[MAX_COPY_WORKERS];
	int copy_tables[MAX_COPY_WORKERS]; /* the table that each copy worker last claimed */
	pid_t alter_pids[MAX_ALTER_WORKERS];
	int alter_tables[MAX_ALTER_WORKERS]; /* see claims.c */
	int failures;
	TimestampTz start_after;
	bool lacks_stream_worker;
	bool has_tables_under_way; /* a hint, so that wait() need not query the catalog */
	StreamReport report;
	Standstill standstill;
	Piece pieces[MAX_SOURCE_WORKERS];

	/* See worker/allotment.c. */
	bool admitted;
	TimestampTz copy_needed_since; /* 0 unless the source lacks a copy worker */
	TimestampTz copy_needed_at;	   /* when copy_needed_since was last reported */

	/* The account of the bulk reads from MySQL; see copy/rate.c. */
	uint64 bytes_copied;
	TimestampTz reads_paid_at;
	TimestampTz stalled_at; /* when a WRITE lock in MySQL last timed out */

	/* For a polled source: when a comparison was last requested, and the last request met. */
	TimestampTz comparison_wanted;
	TimestampTz comparison_done;
	int comparison_table; /* 0 for all */
} SourceSlot;

extern void shared_install_hooks(void);

/* Whether the library was preloaded.  shared_require() raises if it was not. */
extern bool shared_is_loaded(void);
extern void shared_require(void);

/* Takes the one LWLock that protects all slots, and returns the array of MAX_SOURCES slots. */
extern SourceSlot *shared_lock(bool exclusive);
extern void shared_unlock(void);

/*
 * Takes the lock exclusively, and returns the source's slot.  If the source has no slot, returns
 * NULL but still holds the lock.
 */
extern SourceSlot *shared_lock_slot(int source_id);

/* A copy of the slot of a source in this database; all zeroes if it has none. */
extern SourceSlot shared_read(int source_id);

/*
 * Has a source's stream worker start, or start over.  The caller should hold the source's lock
 * exclusively, so that the worker waits for the caller's transaction to end.
 */
extern void shared_request(int source_id);

/* Ends the workers of one source, or with 0, of the whole database. */
extern void shared_terminate(Oid database, int source_id);

/* Ends the copy workers that have said that they work on a table.  The source must be locked. */
extern void shared_terminate_copies(int source_id, int table_id);
extern void shared_note_copy(SourceSlot *slot, int table_id);

extern void shared_attach_launcher(void);
extern void shared_set_scouted(void);

/* A message for the views if the library is not loaded or no process is free; else NULL. */
extern const char *shared_problem(const SourceSlot *slot);

/*
 * Starts one of our workers.  Returns NULL if Postgres has no slot for it.  The worker's main
 * function gets `argument`, which for most roles is the id of a source.
 */
extern BackgroundWorkerHandle *shared_start_worker(const char *role, Oid database, int argument);

/*
 * Called by a worker when it starts: lets signals through, connects to its database, and pins its
 * settings.
 */
extern void shared_connect_worker(void);

/*
 * Like shared_start_worker(), for a worker that is to do one job.  The worker gets the few bytes of
 * `job` from shared_read_job().
 */
extern BackgroundWorkerHandle *shared_start_job(const char *role, Oid database, int source_id,
												const void *job, size_t size);
extern void shared_read_job(void *job, size_t size);

/*
 * Register this process in its source's slot until it exits.  They return NULL if the source has no
 * slot, or has enough workers of this kind.
 */
extern SourceSlot *shared_attach(int source_id, bool is_stream);
extern SourceSlot *shared_attach_alter_worker(int source_id);

/* Has the stream worker run housekeeping, and so look at what has changed in the catalog. */
extern void shared_request_review(SourceSlot *slot);

/* Starts a new Piece, once a worker has finished the last.  Attaching starts the first. */
extern void shared_begin_piece(void);

/* Counts bytes read from MySQL toward the current Piece, if this process has one. */
extern void shared_note_read(size_t bytes);

/* Frees a slot, unless its count of requests has changed from `requests`. */
extern void shared_give_up(SourceSlot *slot, uint32 requests);

/* Reads one of a slot's counters without the lock. */
static inline uint32
shared_peek(const uint32 *counter)
{
	return *(const volatile uint32 *) counter;
}

#endif
