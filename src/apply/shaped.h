/*
 * shaped.h
 *		Changes of source rows, for a table whose target does not hold them as they are.
 */
#ifndef APPLY_SHAPED_H
#define APPLY_SHAPED_H

#include "apply/applier.h"
#include "feed/outlet.h"
#include "target/links.h"

/* What a shaped table adds to its TableWork. */
typedef struct ShapedWork
{
	Shape *shape;
	Outlet *outlet;
	Links *links; /* or NULL */

	/* The source columns to decode of a whole before image, and of any other image. */
	bool *old_columns;
	bool *columns;
	const bool *old_wanted; /* of the target's row before a change; NULL for all */
} ShapedWork;

/* Sets `shaped`.  The work's own mapping and batch become those of the link table, if any. */
extern void shaped_begin(TableWork *work, Shape *shape, WriteCare care);

/*
 * `old` is NULL for an insert, and `new` for a delete.  Columns that `new` lacks keep their values.
 * Afterwards, both have what the target could give of what children need.  May set an obstacle.
 */
extern void shaped_change(Applier *applier, TableWork *work, Row *old, Row *new,
						  Expectation expectation);

/* Gives a row what is stored of it.  False if the target does not have it. */
extern bool shaped_complete(TableWork *work, Row *row);

/* Follows TRUNCATE. */
extern void shaped_truncate(Applier *applier, Table *table);

#endif
