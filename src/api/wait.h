/*
 * wait.h
 *		Waiting, from a procedure, until a source has caught up.
 */
#ifndef API_WAIT_H
#define API_WAIT_H

#include "api/arguments.h"
#include "catalog/shared.h"

typedef enum WaitOutcome
{
	WAIT_ARRIVED,
	WAIT_TIMED_OUT,
	WAIT_STALLED,
	WAIT_HOPELESS /* wait_check_health() will say why */
} WaitOutcome;

/* On whose behalf a wait is made. */
typedef enum WaitCaller
{
	CALLER_WAIT,
	CALLER_RUN,
	CALLER_CUTOVER
} WaitCaller;

/* What a stream worker must have done for its tables to have all that MySQL had at some moment. */
typedef struct Goal
{
	int source_id;
	int table_id; /* 0 for all */
	LogPoint log_end;
	TimestampTz ticket; /* for a polled source: identifies our request for a comparison */
} Goal;

extern Goal goal_for_now(const Upstream *upstream, int table_id);
extern bool goal_is_reached(Goal *goal, const StreamReport *report);

/* Raises inside a transaction block, and else connects to SPI so that the caller can commit. */
extern void wait_begin_procedure(FunctionCallInfo fcinfo, const char *name);

/* Now, plus an argument that is an interval; never, if it is NULL. */
extern TimestampTz wait_deadline(FunctionCallInfo fcinfo, int number);

/*
 * Waits until every table is streaming and has all that MySQL has now.  Commits as it goes.  Gives
 * up at the deadline, or after `patience` microseconds without progress.  If a table is known to
 * differ, it also waits for any repair that is under way.
 *
 * The pause at the end of run() would discard the work that the workers have in hand, perhaps at
 * every call, so that it never gets done.  For that caller the wait goes on past the deadline,
 * until those pieces of work have finished or stalled.
 */
extern WaitOutcome wait_for_source(SourceRecord *source, TimestampTz deadline, int64 patience,
								   WaitCaller waiting);

/* Like wait_for_source(), but raises unless the source gets there. */
extern void wait_for_cutover(SourceRecord *source, TimestampTz deadline);

/*
 * Raises if a comparison has found a table to differ.  Catching up does not mend such rows, so this
 * comes between a wait and any report of success.
 */
extern void wait_check_differences(const SourceRecord *source);

/* Raises if the source is paused or gone, or if it or a table has failed. */
extern void wait_check_health(const SourceRecord *waited_for);

#endif
