/*
 * conversion.h
 *		Columns that have another type in the target, or whose zero dates are replaced.
 */
#ifndef SHAPE_CONVERSION_H
#define SHAPE_CONVERSION_H

#include "shape/expression.h"
#include "shape/shape.h"

/* Has a recipe, whose expression was compiled from `text`, give its values in another type. */
extern void conversion_compile(const Shape *shape, Recipe *recipe, const char *text, Oid type,
							   int32 typmod);

/* Raises unless a column could be converted to the type that it has in a target of the user's. */
extern void conversion_check_target_type(const Shape *shape, int column, Oid type, int32 typmod);

/* Fills a computed column of `row` from `source`.  Raises if the value does not fit. */
extern void conversion_fill(const Shape *shape, int column, const Row *source, Row *row);

/*
 * Returns SQL that turns an `operand` of the target's `type` back into the value for MySQL's
 * column, in a form that types/literal.h can write.  Returns NULL if the operand needs no
 * conversion.
 */
extern const char *conversion_inverse_sql(const char *operand, const SchemaColumn *column, Oid type,
										  const TableOptions *options);

/* `instead` is a date, or the word "null". */
extern char *conversion_of_zero_dates_sql(const char *operand, Oid type, const char *instead);

#endif
