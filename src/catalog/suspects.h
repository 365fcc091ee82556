/*
 * suspects.h
 *		The queue of rows that may be wrong in their target, and are to be read from MySQL again.
 *
 * Such rows are called "suspects".  Comparisons (copy/compare.c) and the applier (apply/suspect.c)
 * add entries to the queue, and the stream worker takes them off (copy/refresh.c).  One entry can
 * stand for many rows.
 */
#ifndef CATALOG_SUSPECTS_H
#define CATALOG_SUSPECTS_H

#include "catalog/table.h"

/* How many keys one entry of the queue, and one read of MySQL, should have at most. */
#define SUSPECTS_AT_ONCE 5000

typedef enum SuspectKind
{
	SUSPECT_KEYS,
	SUSPECT_RETRIED_KEYS, /* the log changed them while they were being read */
	SUSPECT_CHILDREN,	  /* the rows that have given values in a foreign key */
	SUSPECT_ALL_ROWS
} SuspectKind;

typedef struct Suspects
{
	int64 id;
	SuspectKind kind;
	List *values; /* as text: the keys one after another, or the foreign key's values */
	const char *foreign_key;
	List *after; /* for CHILDREN and ALL_ROWS: how far they are read; see KeyRange */
	bool resend; /* the feed is to get even those rows that the target has right */
} Suspects;

/* Puts an entry at the end of the queue. */
extern void suspects_add(const TableRecord *table, const Suspects *suspects);

/* A table's oldest entries. */
extern List *suspects_oldest(int table_id, int limit);
extern bool suspects_exist(int table_id);
extern bool suspects_exist_after(int table_id, const Suspects *suspects);
extern bool suspects_include_all_rows(int table_id);

extern void suspects_delete(const Suspects *suspects);
extern void suspects_forget(int table_id);

/* The table with the oldest entry that can be worked on now, or 0. */
extern int suspects_next_table(int source_id);

#endif
