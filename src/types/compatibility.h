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

/*
 * For two types that are integers or numerics of limited size, sets `*both` to the typmod of the
 * smallest numeric that holds the values of each.  Returns false for other types.
 */
extern bool numeric_for_both(Oid a_type, int32 a_typmod, Oid b_type, int32 b_typmod, int32 *both);

#endif
