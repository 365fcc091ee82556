/*
 * holdup.h
 *		What keeps a source or a table from catching up, for the calls that wait for that.
 */
#ifndef API_HOLDUP_H
#define API_HOLDUP_H

#include "catalog/table.h"
#include "source/upstream.h"

/* Why the source, or else one of its tables, is being tried again; or NULL. */
extern const char *holdup_describe(int source_id);

/* Whether a worker is waiting for a lock of our own transaction.  False if `worker_pid` is 0. */
extern bool holdup_is_ours(int worker_pid);

/* Warns if the server is a replica that has stopped, so that catching up with it proves little. */
extern void holdup_warn_of_stopped_replica(const Upstream *upstream);

/*
 * Returns a failed table from which cascades reach this table, directly or not.  Returns NULL if
 * there is none.
 */
extern TableRecord *holdup_find_failed_parent(Upstream *upstream, const TableRecord *table);

/* What some of a source's workers are doing at one moment. */
typedef struct PieceSurvey
{
	int count;
	uint64 bytes_read;
	bool computing; /* at least one of them is not waiting */
} PieceSurvey;

/* Surveys the workers that are still at a piece of work which they began before that time. */
extern PieceSurvey holdup_survey_pieces(int source_id, TimestampTz before);

#endif
