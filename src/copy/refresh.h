/*
 * refresh.h
 *		Reading suspect rows from MySQL again, and writing those that are wrong.
 */
#ifndef COPY_REFRESH_H
#define COPY_REFRESH_H

#include "source/registry.h"

typedef struct Refresh
{
	int table_id;
	LogPoint high;				/* write the rows when the stream is exactly here */
	RangeOutcome outcome;		/* nothing was read unless this is OUTCOME_NONE */
	struct RefreshState *state; /* private */
} Refresh;

/*
 * Reads a table's oldest suspects, and leaves a watch on the table.  `applied` is the position of
 * the stream.  The result lasts as long as the current memory context.
 */
extern Refresh *refresh_read(Registry *registry, Table *table, const SourcePosition *applied);

/* Writes the rows, and takes them off the queue.  The table must still have its watch. */
extern void refresh_write(const Refresh *refresh, Registry *registry, Table *table,
						  const Stamp *stamp, WriteCare care);

#endif
