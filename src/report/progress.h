/*
 * progress.h
 *		The NOTICEs by which a long call says how far it has come.
 */
#ifndef REPORT_PROGRESS_H
#define REPORT_PROGRESS_H

#include "datatype/timestamp.h"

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
 * For a call that does the work itself, of about `total` units.  A process has one such task at a
 * time, whose texts must be constants.  Advancing does nothing where none has been started.
 */
extern void progress_start(const char *work, const char *unit, double total);
extern void progress_advance(double amount);

#endif
