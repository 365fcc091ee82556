/*
 * rebuild.h
 *		Changing a large target in new storage, while its readers go on with the old.
 *
 * All of this is to be called as the target's owner, in one transaction, and in this order.
 */
#ifndef TARGET_REBUILD_H
#define TARGET_REBUILD_H

#include "catalog/table.h"

typedef struct Rebuild
{
	const TableRecord *table;
	bool writes_files; /* in place, the DDL would rewrite the target or build an index */
	bool keeps_rows;   /* set by the caller if the new storage gets the same rows and values */

	/* The caller may set this to a condition.  Only the rows that meet it get the given values. */
	const char *changed_rows;

	/* Private. */
	List *parts;  /* the target and its partitions or children, as far as they have storage */
	List *locked; /* the tables that the DDL locks exclusively */
} Rebuild;

/*
 * Tries DDL on the target without its rows, and rolls that back.  Gives NULL if the target cannot
 * be rebuilt, or if the DDL fails for a reason that will show again when it is run in place.
 */
extern Rebuild *rebuild_rehearse(const TableRecord *table, void (*ddl)(void *arg), void *arg);

/*
 * Fills, checks and indexes the new storage.  `values` has an expression for each of the columns
 * that will have these `names`, or NULL.  Any other column keeps its value in "t", which is the
 * target as it is now.  `from` joins other rows to that, or is NULL for just the target's own.
 * Returns the number of rows, or -1 if the change has to be made in place.
 */
extern int64 rebuild_fill(Rebuild *rebuild, List *names, List *values, const char *from);

/* Whether triggers, rules, generated columns or logical decoding would miss changed rows. */
extern bool rebuild_would_hide_changes(Oid target);

/* Locks readers out, runs the same DDL for good, and gives the target the new storage. */
extern void rebuild_finish(const Rebuild *rebuild, void (*ddl)(void *arg), void *arg);

#endif
