/*
 * sink.h
 *		Writing shaped rows to a target as its mode demands: mirror, soft delete or history.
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
	Lookup *by_key; /* private, like `context` */
	MemoryContext context;
} Sink;

/* Lasts no longer than the transaction, and lives in the current memory context. */
extern Sink *sink_create(Shape *shape, WriteCare care);

/*
 * Adds a change of one row to the batch.  `old` is NULL for an insert and `new` for a delete.  Of
 * `old`, a mirror needs only the key.  `sure` says that the target should be exactly as it was
 * before the change, so that a missing or surplus row counts as a conflict.
 */
extern void sink_change(Sink *sink, Row *old, Row *new, const Stamp *stamp, bool sure);

/*
 * sink_change() for rows of another shape that differs only in its system columns.  This is how a
 * mirror's changes reach its history.
 */
extern void sink_copy_change(Sink *sink, const Row *old, const Row *new, const Stamp *stamp);

/* Whether a row is the latest version of its key in a history, as of the last flush. */
extern bool sink_holds(Sink *sink, const Row *row);

/* Flushes the batch if it has grown large. */
extern void sink_limit_memory(Sink *sink);

/*
 * Returns the target's current row for a key, pending changes included, or NULL if it has none or
 * has it marked as deleted.  The table must have a key, and a mode other than "none".
 */
extern Row *sink_fetch(Sink *sink, const Row *key);

/*
 * Builds a query for the target's current rows that meet a condition on "t".  It leaves out deleted
 * rows, old versions and the rows of other shards.  `from` is empty, or has further FROM items
 * after a comma.
 */
extern char *sink_rows_sql(const Shape *shape, const char *from, const char *condition);

/*
 * For soft delete and history: marks every current row as deleted, with `operation` as the cause.
 */
extern void sink_remove_rows(Shape *shape, const Stamp *stamp, const char *operation);

#endif
