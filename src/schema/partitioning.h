/*
 * partitioning.h
 *		The model of a table's RANGE or LIST partitions.
 *
 * Partitions matter for one reason: dropping or truncating one removes rows that the log does not
 * list.  The bounds say which rows those are.  Not knowing the bounds is always safe, and only
 * costs a comparison with MySQL when a partition goes.  So whatever is not understood is left
 * unknown.
 */
#ifndef SCHEMA_PARTITIONING_H
#define SCHEMA_PARTITIONING_H

#include "lib/stringinfo.h"

typedef enum BoundKind
{
	BOUND_UNKNOWN, /* also MariaDB's DEFAULT */
	BOUND_NULL,
	BOUND_MAXVALUE,
	BOUND_NUMBER, /* an integer */
	BOUND_TEXT	  /* printable ASCII */
} BoundKind;

typedef struct Bound
{
	BoundKind kind;
	const char *text; /* of a number or a text */
} Bound;

/*
 * `bounds` holds tuples of tuple_size values each, one after another.  A RANGE partition has the
 * single tuple of VALUES LESS THAN, and a LIST partition has all the tuples of VALUES IN.
 */
typedef struct Partition
{
	const char *name;
	int bound_count;
	Bound *bounds;
} Partition;

typedef struct Partitioning
{
	bool by_list;			/* else by range */
	bool by_columns;		/* the expression is a list of columns */
	const char *expression; /* in normalised text */
	int tuple_size;			/* the number of those columns, or 1 */
	int partition_count;
	Partition *partitions;
} Partitioning;

/* These accept a NULL partitioning. */
extern Partitioning *partitioning_copy(const Partitioning *partitioning);
extern void partitioning_render(StringInfo out, const Partitioning *partitioning);
extern bool partitionings_equal(const Partitioning *a, const Partitioning *b);

/*
 * Returns a text bound as "YYYY-MM-DD hh:mm:ss".  Returns NULL unless the bound is a valid date or
 * date and time, without fractional seconds.
 */
extern const char *bound_as_datetime(const Bound *bound);

#endif
