/*
 * dropped.h
 *		The columns that MySQL has dropped, and that a target keeps for their past values.
 */
#ifndef TARGET_DROPPED_H
#define TARGET_DROPPED_H

#include "catalog/table.h"

typedef struct DroppedColumn
{
	char *name;		   /* in the target */
	char *source_name; /* what MySQL, and so the options, last called it */
} DroppedColumn;

extern void dropped_note(const TableRecord *table, const char *name, const char *source_name);

/* Also notes a column that was not known to be dropped. */
extern void dropped_rename(const TableRecord *table, const char *name, const char *new_name);

/* Forgets the columns that the table writes to again. */
extern void dropped_forget_reused(const TableRecord *table);

/* Deletes any notes under this OID.  A new target may have the OID of a dropped one. */
extern void dropped_forget(Oid target);

/* Whether this table, and not just another shard, has dropped the column. */
extern bool dropped_includes(const TableRecord *table, const char *name);

/* Lists the DroppedColumns of all tables that have written to the target. */
extern List *dropped_list(Oid target);

#endif
