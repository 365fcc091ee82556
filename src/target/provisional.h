/*
 * provisional.h
 *		The constraints and unique indexes that are put on a target ahead of a cut-over.
 *
 * We recognize them by their names alone, so that we also find an object whose creation was
 * interrupted.  They must never block replication.  If they do, they are dropped, and the cut-over
 * makes them again.
 */
#ifndef TARGET_PROVISIONAL_H
#define TARGET_PROVISIONAL_H

#include "catalog/table.h"

#define PROVISIONAL_PREFIX "mysql_cdc_provisional_"

typedef struct Provisional
{
	const char *name;
	Oid relation;
	bool valid;
	const char *drop_sql;
} Provisional;

/* Returns the name for the provisional object that `signature` describes. */
extern char *provisional_name(const char *signature);

/*
 * Lists the provisional objects on a target, and the provisional foreign keys that refer to it, in
 * an order in which they can be dropped.
 */
extern List *provisional_list(Oid target);

/* Drops them all.  Returns whether there were any. */
extern bool provisional_drop_all(const TableRecord *table);

/* Notes that a table's rows changed with no regard for MySQL's foreign keys. */
extern void provisional_note_unchecked(int table_id);

/*
 * A number that grows whenever a table's rows may have changed with no regard for MySQL's foreign
 * keys.
 */
extern int64 provisional_count_unchecked(int table_id);

#endif
