/*
 * progress.h
 *		The NOTICEs by which a long call says how far it has come.
 */
#ifndef REPORT_PROGRESS_H
#define REPORT_PROGRESS_H

#include "datatype/timestamp.h"

/* How much of some work is done.  `work` and `unit` are words for the NOTICE. */
typedef struct Share
{
	const char *work;
	const char *unit;
	double done;
	double left;
	double rate;		  /* units per second */
	const char *obstacle; /* what is holding it up, or NULL */
} Share;

extern int progress_interval_ms;

/* Whether it is time for another NOTICE.  If so, sets `noticed_at` to `now`. */
extern bool progress_is_due(TimestampTz *noticed_at, TimestampTz now);

extern void progress_notice(Share share);

/*
 * For a call that does the work itself, rather than waits for workers.  progress_start() begins a
 * task of about `total` units, and progress_advance() counts units and sends a NOTICE when one is
 * due.
 *
 * A process has one task at a time, and keeps the two strings, so they must be constants.
 * progress_advance() does nothing in a process that has never started a task.
 */
extern void progress_start(const char *work, const char *unit, double total);
extern void progress_advance(double amount);

#endif
