/*
 * poll_visit.h
 *		One visit to a table of a polled source, by its stream worker or on an errand.
 */
#ifndef WORKER_POLL_VISIT_H
#define WORKER_POLL_VISIT_H

#include "poll/agenda.h"
#include "worker/stream.h"

typedef struct Visit
{
	int table_id;
	VisitKind kind;
	PollNotes *notes;
	bool is_errand;
	bool is_brief; /* it is broken off if it turns out to be slow */
} Visit;

typedef enum VisitOutcome
{
	VISIT_DONE,
	VISIT_BROKEN_OFF,
	VISIT_TABLE_LEFT /* the table was dropped, or set aside by a failure */
} VisitOutcome;

/* Raises if there is trouble that is not the table's own. */
extern VisitOutcome poll_visit(Stream *stream, Visit visit);

/* Runs brief work that only reads.  If it raises an error, connects again and returns false. */
extern bool poll_try_reading(Stream *stream, void (*work)(void *arg), void *arg);

#endif
