/*
 * moment.h
 *		Dates and times to and from text and epoch numbers, whatever the session's settings.
 *
 * A format is "iso", "epoch_s", "epoch_ms", "epoch_us", or a pattern of to_char().  A timestamptz
 * is shown in the zone.  A date or a timestamp is taken to be there, and a time counts from zero.
 */
#ifndef FEED_MOMENT_H
#define FEED_MOMENT_H

#include "datatype/timestamp.h"
#include "pgtime.h"

typedef struct Moment
{
	Oid type;
	Datum value;
} Moment;

/* A name, or an offset that is positive east of Greenwich. */
extern pg_tz *moment_zone(const char *name);

/* The microseconds in "s", "ms" or "us". */
extern int64 moment_unit(const char *name);

/* The microseconds in the unit of an epoch format, or 0 for any other format. */
extern int64 moment_format_unit(const char *format);

/* Rounds down.  False for an infinite value. */
extern bool moment_to_epoch(Moment moment, int64 unit, pg_tz *zone, int64 *result);
extern TimestampTz moment_from_epoch(int64 count, int64 unit);

/* NULL for an infinite value, unless the format is "iso". */
extern char *moment_format(Moment moment, const char *format, pg_tz *zone);
extern TimestampTz moment_parse(const char *text, const char *format, pg_tz *zone);

#endif
