/*
 * columns.h
 *		Single columns of a target: their definitions as SQL, and what keeps them from being
 *dropped.
 */
#ifndef TARGET_COLUMNS_H
#define TARGET_COLUMNS_H

#include "relation/mapping.h"

/* The parts of a column's definition, as SQL.  Those that it lacks are NULL. */
extern char *target_type_sql(const Mapping *mapping, int column);
extern char *target_constant_sql(const Mapping *mapping, int column, Bytes constant);
extern char *target_default_sql(const Mapping *mapping, int column);

/* Raises if dropping a column would take an index along. */
extern void target_check_column_can_go(Oid relation, const char *column);

#endif
