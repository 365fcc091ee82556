/*
 * counts.h
 *		How many changes each table has had.  Read them from the view table_counts.
 */
#ifndef CATALOG_COUNTS_H
#define CATALOG_COUNTS_H

#include "catalog/table.h"

extern Size counts_memory_size(void);
extern void counts_set_up_memory(void);

/*
 * Adds a transaction's changes to the counts of its tables; call it just before the commit.  With
 * `saves_later`, the counts may go to shared memory only, and the caller must call counts_save()
 * now and then.
 */
extern void counts_add(int source_id, List *table_ids, const TableCounts *counts, bool saves_later);

/* Saves to the catalog the counts that have changed since `since`.  The source must be locked. */
extern void counts_save(int source_id, TimestampTz since);

/* The inserts, updates and deletes that shared memory has for a table; false if it has none. */
extern bool counts_find(int table_id, TableCounts *totals);

/* The latest time at which a change from the log may have been applied to the table. */
extern TimestampTz counts_last_change(int table_id);

/* When shared memory was set up.  Counts from before may have been lost. */
extern TimestampTz counts_kept_since(void);

#endif
