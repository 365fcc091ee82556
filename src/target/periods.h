/*
 * periods.h
 *		Which columns and key the table of a history had at each time.
 */
#ifndef TARGET_PERIODS_H
#define TARGET_PERIODS_H

#include "shape/shape.h"

/* A dropped column "zip" becomes "zip_dropped" when another takes its name, or "zip_dropped2". */
#define DROPPED_LABEL "dropped"

typedef struct Period
{
	List
		*shards; /* those that were alike at the time, or NIL; `columns` begins with their column */
	List *key;	 /* NIL for a table without one */
	List *columns;
	int64 first_order; /* the versions that have this key, by _cdc_order */
	int64 last_order;
} Period;

/* These four do nothing unless the table's target is a history. */

/* Notes the target's columns and key as those that it has always had, unless it has a period. */
extern void periods_begin(const TableRecord *table);

/* Notes the target's columns and key as those from now on. */
extern void periods_advance(const TableRecord *table, const Stamp *stamp);

/* Notes that MySQL has dropped the table, or that it is still gone. */
extern void periods_end(const TableRecord *table, TimestampTz since);

/* The lists pair the old names of some columns with their new ones. */
extern void periods_rename(const TableRecord *table, List *old_names, List *new_names);

/* Deletes any periods under this OID.  A new target may have the OID of a dropped one. */
extern void periods_forget(Oid target);

/* The periods of the tables that a history had at a moment.  Raises if it is no history. */
extern List *periods_at(Oid target, TimestampTz moment);

/* The columns of a history that MySQL's tables have had at any time. */
extern List *periods_all_columns(Oid target);

/* Whether this table, and not just another shard, has had the column in any period. */
extern bool periods_have_column(const TableRecord *table, const char *name);

#endif
