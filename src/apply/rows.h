/*
 * rows.h
 *		Row events, as changes of single rows.
 */
#ifndef APPLY_ROWS_H
#define APPLY_ROWS_H

#include "apply/applier.h"
#include "log/layout.h"

/* Applies one row event, with its cascades.  Returns the number of rows in the event. */
extern int64 rows_apply(Applier *applier, Table *table, TableLayout *layout, uint8 type,
						Bytes body);

#endif
