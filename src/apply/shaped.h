/*
 * shaped.h
 *		Changes of source rows, for a table whose target does not hold them as they are.
 */
#ifndef APPLY_SHAPED_H
#define APPLY_SHAPED_H

#include "apply/applier.h"
#include "feed/outlet.h"
#include "target/links.h"

/* What a shaped table adds to its TableWork.  See shape/shape.h for what shaping is. */
typedef struct ShapedWork
{
	Shape *shape;
	Outlet *outlet;
	Links *links; /* or NULL */

	/*
	 * Which source columns to decode.  `old_columns` is for the before image of a delete, or of an
	 * update whose after image is whole.  `columns` is for any other image.
	 */
	bool *old_columns;
	bool *columns;
	const bool *old_wanted; /* the target's columns to make of the old row; NULL for all */
} ShapedWork;

/*
 * Sets work->shaped.  If the table has a link table (see target/links.h), work->mapping and
 * work->batch become those of the link table, since that is where cascades look for its rows.
 */
extern void shaped_begin(TableWork *work, Shape *shape, WriteCare care);

/*
 * Applies the change of one source row.  `old` is NULL for an insert, and `new` for a delete.
 * Columns that `new` lacks keep their values.  The columns that children refer to are added to both
 * rows, as far as they are stored.  Sets work->obstacle if too little is known to apply the change.
 */
extern void shaped_change(Applier *applier, TableWork *work, Row *old, Row *new,
						  Expectation expectation);

/*
 * Fills in a source row's missing columns, as far as the link table or the target holds them
 * unchanged.  Returns false if the target does not have the row.
 */
extern bool shaped_complete(TableWork *work, Row *row);

/* Follows TRUNCATE. */
extern void shaped_truncate(Applier *applier, Table *table);

#endif
