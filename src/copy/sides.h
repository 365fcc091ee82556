/*
 * sides.h
 *		A MySQL table and its target, each read as the rows that the target should hold.
 */
#ifndef COPY_SIDES_H
#define COPY_SIDES_H

#include "copy/scan.h"
#include "relation/row_hash.h"
#include "write/sink.h"

typedef enum Side
{
	SIDE_SOURCE,
	SIDE_TARGET,
	SIDE_COUNT
} Side;

/* The row lasts until the call returns. */
typedef void RowVisitor(void *arg, Row *row);

typedef struct Sides
{
	Upstream *upstream;
	Shape *shape;
	Mapping *source; /* shape->source; `mapping` is shape->target */
	Mapping *mapping;
	const RowHasher *hasher; /* hashes the data columns of the target's rows */

	/* For the caller to set, before the first read of MySQL. */
	bool rendered;		  /* MySQL's values bypass our converters, and are not fit for writing */
	bool records_altered; /* the originals of altered values are stored as they are read */
	bool takes_latest;	  /* see copy/mend.c; only for a table with MySQL's own key */
	const char *presence; /* MySQL's condition for the rows that count, or NULL */
	TableScan *snapshot_scan;	 /* if NULL, each read has a short snapshot of its own */
	const SchemaTable *expected; /* what those reads expect; at first the shape's definition */

	/*
	 * The keys that sides_scan() is confined to.  With `ends_range`, the first scan of MySQL is one
	 * short read, whose last key ends the range.  That read takes and adjusts `read_limit`.
	 */
	KeyRange range;
	bool ends_range;
	int read_limit;

	/*
	 * A comparison reads MySQL first, and then the target.  If set, this is called in between, so
	 * that the caller can wait for the stream.
	 */
	void (*line_up)(struct Sides *sides);

	/*
	 * Set if a read was cut short because MySQL's definition has changed.  If `line_up` is NULL, an
	 * error is raised instead.
	 */
	bool outdated;

	/*
	 * Set once a row has been mended whose unlogged change may also have changed the table's
	 * children.  `referred` lists the source columns of mend_watch_child().
	 */
	bool may_have_cascaded;
	List *referred;

	/*
	 * For Sides that sides_create() has not made: reads all rows of one side, in place of
	 * sides_scan().
	 */
	void (*read)(struct Sides *sides, Side side, RowVisitor *visit, void *arg);

	struct SidesState *state; /* private */
} Sides;

/* It lasts as long as the current memory context, but no longer than the transaction. */
extern Sides *sides_create(Upstream *upstream, Shape *shape);

extern void sides_scan(Sides *sides, Side side, RowVisitor *visit, void *arg);

/* Visits the rows of the target that meet a condition on "t". */
extern void sides_scan_target(Sides *sides, const char *condition, RowVisitor *visit, void *arg);

/*
 * Visits MySQL's rows as the query returns them, unconverted.  Not for Sides that are `rendered`.
 */
extern void sides_scan_selected(Sides *sides, ScanVisitor *visit, void *arg);

/* Whether the row with this key can be fetched from MySQL without reading them all. */
extern bool sides_can_fetch(const Sides *sides, const Row *key);

/* Visits the rows that have these keys, and on MySQL's side, those that collate like them. */
extern void sides_fetch(Sides *sides, Side side, List *keys, RowVisitor *visit, void *arg);

/* Copies a bound, since a scan frees the start of its range at its next read. */
extern List *sides_copy_bound(List *bound);

#endif
