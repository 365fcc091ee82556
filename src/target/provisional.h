/*
 * provisional.h
 *		The constraints and unique indexes that are put on a target ahead of a cut-over.
 *
 * They are known by their names alone, so that one whose making was cut short is known too.  They
 * must never stand in the way of replication: it drops them instead, and they are made again.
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

/* The name for the one whose meaning is given by `signature`. */
extern char *provisional_name(const char *signature);

/* Those on a target and the foreign keys that point at it, in an order fit for dropping. */
extern List *provisional_list(Oid target);

/* Drops them all.  Returns whether there were any. */
extern bool provisional_drop_all(const TableRecord *table);

/* Notes that a table's rows changed with no regard for MySQL's foreign keys. */
extern void provisional_note_unchecked(int table_id);

/* A number that grows whenever a table's rows may have changed in such a way. */
extern int64 provisional_count_unchecked(int table_id);

#endif
