/*
 * scan.h
 *		Reading one MySQL table into a Postgres table, a chunk at a time.
 */
#ifndef COPY_SCAN_H
#define COPY_SCAN_H

#include "stream/origin.h"
#include "target/links.h"

/* The condition that no row meets: the place of a scan that has ended. */
#define SCAN_FINISHED "FALSE"

typedef struct TableScan
{
	Origin *origin;
	Shape *shape;
	Stamp stamp;
	const char *resume; /* MySQL's condition for the rows not loaded yet; NULL if it has none */
	const SchemaIndex *order; /* private, as is the next */
	Links *links;
} TableScan;

/* Whether a scan of such a table can go on from where it stopped. */
extern bool scan_can_resume(const SchemaTable *definition);

/* Starts the query, for the rows that meet both conditions.  Either may be NULL. */
extern TableScan *scan_begin(Origin *origin, Shape *shape, const Stamp *stamp, const char *presence,
							 const char *resume);

/* Loads a few megabytes into the relation of the stored mapping, and returns the number of rows. */
extern int64 scan_load_chunk(TableScan *scan);

extern bool scan_is_finished(const char *resume);

#endif
