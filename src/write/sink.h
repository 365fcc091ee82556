/*
 * sink.h
 *		Writing shaped rows to a target, in the way of its mode.
 */
#ifndef WRITE_SINK_H
#define WRITE_SINK_H

#include "relation/relation.h"
#include "shape/shape.h"
#include "write/batch.h"
#include "write/lookup.h"

typedef struct Sink
{
	Shape *shape;
	Batch *batch;	/* NULL in mode "none" */
	Lookup *by_key; /* private, as is the next */
	MemoryContext context;
} Sink;

/* Lasts no longer than the transaction, and lives in the current memory context. */
extern Sink *sink_create(Shape *shape, WriteCare care);

/*
 * A change of one row; `old` is NULL for an insert and `new` for a delete.  Of `old`, a mirror
 * needs only the key.  With `sure`, the target is expected to have been as the change implies.
 */
extern void sink_change(Sink *sink, Row *old, Row *new, const Stamp *stamp, bool sure);

/* The same for rows of another shape that has the same columns, apart from the system columns. */
extern void sink_copy_change(Sink *sink, const Row *old, const Row *new, const Stamp *stamp);

/* Whether a row is the latest version of its key in a history, as of the last flush. */
extern bool sink_holds(Sink *sink, const Row *row);

/* Flushes the batch if it has grown large. */
extern void sink_limit_memory(Sink *sink);

/* The row that MySQL had for a key, as the target has it, or NULL.  Needs a key, and rows. */
extern Row *sink_fetch(Sink *sink, const Row *key);

/*
 * The query for the rows that the target takes MySQL to have now, and that meet a condition on "t".
 * `from` is empty, or has further FROM items after a comma.
 */
extern char *sink_rows_sql(const Shape *shape, const char *from, const char *condition);

/* For the modes that keep the past: records as `operation` that MySQL has no row left. */
extern void sink_remove_rows(Shape *shape, const Stamp *stamp, const char *operation);

#endif
