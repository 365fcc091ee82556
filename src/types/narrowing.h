/*
 * narrowing.h
 *		Which values survive a change of type that does not keep them all.
 */
#ifndef TYPES_NARROWING_H
#define TYPES_NARROWING_H

#include "types/value.h"

typedef struct Narrowing
{
	/*
	 * An SQL condition that is true only for a value that MySQL is sure to keep.  Its result for
	 * NULL is meaningless, and for a value that does not fit it may raise an error instead of
	 * returning false.
	 */
	const char *condition;

	/*
	 * An SQL expression for a value that passed the condition.  Once assigned to the new column's
	 * Postgres type, it equals what MySQL now holds.
	 */
	const char *result;
} Narrowing;

/*
 * `value` is SQL for a value of the old mapped type.  `utc_offset` is that of the session which
 * made the change, as in "+05:30", or NULL if it is not known or not constant.
 */
extern Narrowing narrowing_sql(const ValueCodec *from, const ValueCodec *to, const char *utc_offset,
							   const char *value);

/* Whether the session's time zone decides what the values become. */
extern bool narrowing_needs_zone(const SchemaColumn *from, const SchemaColumn *to);

#endif
