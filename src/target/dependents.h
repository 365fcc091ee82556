/*
 * dependents.h
 *		ALTER TABLE on a target that has views, policies, triggers and the like on its columns.
 */
#ifndef TARGET_DEPENDENTS_H
#define TARGET_DEPENDENTS_H

#include "catalog/table.h"

/*
 * Like rewrite_alter_table(), but what depends on a column follows it to its new type.  Raises one
 * error for all the objects that cannot follow, or that need a column which is to be dropped.
 */
extern void dependents_alter_table(const TableRecord *table, const char *actions);

/*
 * Runs `change`, which adds a column between existing ones, and rebuilds all that depends on the
 * target from its earlier text.  Raises an error if that would change any object's meaning.
 */
extern void dependents_remake_around(const TableRecord *table, void (*change)(void *arg),
									 void *arg);

/*
 * To be called once the target's rows are right: refreshes the materialized views that a change of
 * type has emptied.
 */
extern void dependents_refresh_emptied(const TableRecord *table);

#endif
