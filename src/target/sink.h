/*
 * sink.h
 *		Writing shaped rows to a target, in the way of its mode.
 */
#ifndef TARGET_SINK_H
#define TARGET_SINK_H

#include "target/batch.h"
#include "target/lookup.h"
#include "target/relation.h"
#include "target/shape.h"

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

/* The row that MySQL had for a key, as the target has it, or NULL.  Needs a key, and rows. */
extern Row *sink_fetch(Sink *sink, const Row *key);

/* For the modes that keep the past: the condition that "t" is a row which MySQL still has. */
extern char *sink_present_sql(const Shape *shape, const Target *target);

/*
 * Also for the modes that keep the past: records as `operation` whatever makes the target's present
 * rows those of a staging table.  Without one, no row is left.
 */
extern void sink_replace_rows(Shape *shape, Oid staging, const Stamp *stamp, const char *operation);

#endif
