/*
 * snapshot.h
 *		A snapshot of one MySQL table, and its place in the log.
 */
#ifndef COPY_SNAPSHOT_H
#define COPY_SNAPSHOT_H

#include "catalog/ranges.h"
#include "source/upstream.h"

/* How exactly the caller needs to know a snapshot's place in the log. */
typedef enum Precision
{
	PRECISION_NONE,
	PRECISION_WINDOW, /* its marks, with a lock only if the server has no other way */
	PRECISION_EXACT	  /* marks with nothing between them, if the account may lock the table */
} Precision;

typedef struct SourceSnapshot
{
	LogMarks marks;		/* `high` is invalid if the caller must get it after the reading */
	Connection *locker; /* private */
} SourceSnapshot;

/*
 * Opens a snapshot on the upstream's connection.  Unless `precision` is none, it has every change
 * to the table up to `applied`, a position that the stream has passed.
 */
extern SourceSnapshot snapshot_open(Upstream *upstream, const SchemaTable *definition,
									const SourcePosition *applied, Precision precision);

/* Whether a snapshot with PRECISION_WINDOW takes a lock. */
extern bool snapshot_needs_lock(const Upstream *upstream, const SchemaTable *definition,
								const SourcePosition *applied);

/* Keeps DDL off the table until the snapshot is closed, and calls upstream_describe_again(). */
extern const SchemaTable *snapshot_describe(Upstream *upstream, const char *database,
											const char *name, const SchemaTable *known);

/*
 * Releases the table's lock, if the snapshot still has it.  Call this once the query for the
 * table's rows has begun.
 */
extern void snapshot_reading(SourceSnapshot *snapshot);
extern void snapshot_close(Upstream *upstream, SourceSnapshot *snapshot);

/* Whether reading a table twice in one snapshot gives the same rows. */
static inline bool
table_is_transactional(const SchemaTable *definition)
{
	return strcmp(definition->engine, "innodb") == 0;
}

#endif
