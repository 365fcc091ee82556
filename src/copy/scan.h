/*
 * scan.h
 *		Reading the rows of one MySQL table, in short reads or in a single one.
 */
#ifndef COPY_SCAN_H
#define COPY_SCAN_H

#include "catalog/ranges.h"
#include "shape/shape.h"
#include "source/upstream.h"

typedef struct TableScan
{
	Upstream *upstream;
	const SchemaTable *definition;
	const SchemaIndex *order; /* NULL if the table cannot be read in pieces */

	/* For the caller to set between reads. */
	const char *condition; /* in MySQL's SQL, or NULL */
	KeyRange range;		   /* of the rows still to read; a short read moves its start */
	bool lists_keys;	   /* the condition lists keys, which MySQL should look up */
	bool notes_log_end;
	int limit; /* how many rows the next short read asks for */

	/* Of the last read. */
	bool finished; /* it came to the end of the range */
	int64 rows;
	size_t bytes;
	LogPoint log_end; /* the log's end after scan_read(), before any DDL that waited for it */

	struct ScanState *state; /* private */
} TableScan;

/* The row lasts until the call returns, and so does what the call allocates. */
typedef void ScanVisitor(void *arg, const ResultRow *row);

/* If set, this is called several times a second during reads and waits.  It may raise. */
extern void (*scan_check_hook)(void);

/*
 * Without a `select_list`, rows are as row_from_select() reads them, with NULL in the columns that
 * the shape does not use.  The scan lasts as long as the current memory context.
 */
extern TableScan *scan_create(Upstream *upstream, const Shape *shape, const char *select_list);
extern char *scan_select_list(const Shape *shape);

/*
 * Makes one short read, in a snapshot of its own.  Gives false, and reads nothing, if MySQL's table
 * no longer has the columns and the key of `expected`.  If `expected` is NULL, the query runs
 * without that check and without opening a snapshot, so its rows must not be written anywhere.
 */
extern bool scan_read(TableScan *scan, const SchemaTable *expected, ScanVisitor *visit, void *arg);

/*
 * Like scan_read(), in a snapshot that the caller has opened.  Unless `is_short`, it reads the
 * whole range.
 */
extern void scan_read_in_snapshot(TableScan *scan, bool is_short, ScanVisitor *visit, void *arg);

/* The same read, one row at a time.  Each row lasts until the next call. */
extern void scan_begin(TableScan *scan, bool is_short);
extern bool scan_next(TableScan *scan, ResultRow *row);

/*
 * Copies the rest of the current read into a temporary file, from which all later reads come.  This
 * stands in for a snapshot if the table's engine has none.  The file lasts as long as the scan.
 */
extern void scan_freeze(TableScan *scan);

/* For a range that has no end: returns a key at which to cut off a piece of a few reads, or NIL. */
extern List *scan_find_split(TableScan *scan, int worker_count);

/* Whether scan_find_split() costs MySQL a pass over the keys up to the bound. */
extern bool scan_split_needs_count(const TableScan *scan);

#endif
