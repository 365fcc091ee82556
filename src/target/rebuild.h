/*
 * rebuild.h
 *		Changing a large target in new storage, while its readers go on with the old.
 *
 * All of this is to be called as the target's owner, in one transaction, and in this order.
 */
#ifndef TARGET_REBUILD_H
#define TARGET_REBUILD_H

#include "access/tupdesc.h"

#include "catalog/table.h"

typedef struct Rebuild
{
	const TableRecord *table;
	bool writes_files; /* in place, the DDL would rewrite the target or build an index */
	bool keeps_rows;   /* set by the caller if the new storage gets the same rows and values */

	/* Private: what the DDL makes of the target, and the relation with its new storage. */
	TupleDesc columns;
	List *indexes;
	const char *constraints;
	Oid spare;
	List *spare_indexes;
} Rebuild;

/*
 * Tries DDL on the target without its rows, and rolls that back.  Gives NULL if the target cannot
 * be rebuilt, or if the DDL fails for a reason that will show again when it is run in place.
 */
extern Rebuild *rebuild_rehearse(const TableRecord *table, void (*ddl)(void *arg), void *arg);

/*
 * Fills, checks and indexes the new storage.  In `from`, the target as it is now must be "t".
 * `values` has an expression for each of the columns that will have these `names`, or NULL.  Any
 * column without one keeps its value in "t".  False if the change has to be made in place.
 */
extern bool rebuild_fill(Rebuild *rebuild, List *names, List *values, const char *from);

/* Locks readers out, runs the same DDL for good, and gives the target the new storage. */
extern void rebuild_finish(const Rebuild *rebuild, void (*ddl)(void *arg), void *arg);

#endif
