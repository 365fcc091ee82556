/*
 * drop.h
 *		Dropping a target, or one of its private tables.
 */
#ifndef TARGET_DROP_H
#define TARGET_DROP_H

#include "catalog/table.h"

/* Drops a target or a staging table, if it is there.  Never cascades. */
extern void target_drop(const TableRecord *table, Oid relation);

#endif
