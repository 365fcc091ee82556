/*
 * swap.h
 *		Giving a target the definition and the rows of the table that took its name, after the fact.
 */
#ifndef FOLLOW_SWAP_H
#define FOLLOW_SWAP_H

#include "source/registry.h"

/*
 * Called by the main lane when a swap has proved too slow.  The heir is left behind at `end`, just
 * after the statement.  The donor's target is not dropped until the heir has its rows.
 */
extern void swap_put_off(Table *heir, const TableRecord *donor, SchemaTable *definition,
						 LogPoint end);

/* For an alter worker. */
extern void swap_finish(Registry *registry, Table *heir, int donor_id);

#endif
