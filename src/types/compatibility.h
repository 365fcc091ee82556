/*
 * compatibility.h
 *		Which changes of type lose nothing.
 */
#ifndef TYPES_COMPATIBILITY_H
#define TYPES_COMPATIBILITY_H

#include "schema/table.h"

/*
 * Whether MySQL keeps every value when it changes a column from one type to the other, such that
 * an assignment cast between the mapped types gives just what a new read would.  Nullability is
 * not considered.
 */
extern bool type_change_keeps_values(const SchemaColumn *from, const SchemaColumn *to);

/*
 * Whether an assignment cast from `mapped_type` to `type` keeps every value.  `type` may be a
 * domain.
 */
extern bool type_holds(Oid type, int32 typmod, Oid mapped_type, int32 mapped_typmod);

#endif
