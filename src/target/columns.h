/*
 * columns.h
 *		The definitions of single columns of a target, as SQL.
 */
#ifndef TARGET_COLUMNS_H
#define TARGET_COLUMNS_H

#include "relation/mapping.h"

/* The parts of a column's definition, as SQL.  Those that it lacks are NULL. */
extern char *target_type_sql(const Mapping *mapping, int column);
extern char *target_constant_sql(const Mapping *mapping, int column, Bytes constant);
extern char *target_default_sql(const Mapping *mapping, int column);

/*
 * "NULL" if a column of this type needs that as its default to be NULL where it is not written,
 * because the type is a domain with a default of its own.  Otherwise a null pointer.
 */
extern const char *target_null_default_sql(Oid type);

#endif
