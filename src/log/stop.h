/*
 * stop.h
 *		A place at which reading the log is to stop: a position, a GTID set or a time.
 */
#ifndef LOG_STOP_H
#define LOG_STOP_H

#include "catalog/source.h"

/* At most one of these is set.  What lies beyond it is not applied. */
typedef struct Stop
{
	LogPoint point;
	GtidSet *gtids;
	int64 time; /* Unix microseconds */
} Stop;

/*
 * Raises if the text is not a position, a GTID set or a time.  NULL gives a stop that is never
 * reached.
 */
extern Stop stop_parse(const char *text);

/*
 * Rewrites a time such as "now" as an absolute time with a zone, so that it means the same whenever
 * it is parsed.  A position or a GTID set is returned as it is.
 */
extern char *stop_normalize(const char *text);

/* Whether a transaction with this end and commit time lies beyond the stop. */
static inline bool
stop_excludes(const Stop *stop, LogPoint end, int64 commit_time)
{
	return (point_is_valid(stop->point) && point_compare(end, stop->point) > 0) ||
		   (stop->time != 0 && commit_time > stop->time);
}

static inline bool
stop_is_reached(const Stop *stop, const SourcePosition *position)
{
	return (point_is_valid(stop->point) && point_compare(position->point, stop->point) >= 0) ||
		   (stop->gtids != NULL && position->gtids != NULL &&
			gtid_set_contains_all(position->gtids, stop->gtids));
}

#endif
