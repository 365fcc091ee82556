/*
 * conversion.h
 *		The options "types" and "zero_dates".
 */
#ifndef SHAPE_CONVERSION_H
#define SHAPE_CONVERSION_H

#include "shape/expression.h"
#include "shape/shape.h"

/* Has a recipe, whose expression was compiled from `text`, give its values in another type. */
extern void conversion_compile(Evaluator *evaluator, Recipe *recipe, const char *text, Oid type,
							   int32 typmod);

/* For a recipe with a `conversion`, once it has filled its column of `row` from `source`. */
extern void conversion_check(const Shape *shape, int column, const Row *source, Row *row);

/* `instead` is a date, or the word "null". */
extern char *conversion_of_zero_dates_sql(const char *operand, Oid type, const char *instead);

extern bool column_is_date(const SchemaColumn *column);

/* Whether a type can hold the original of a column's altered value. */
extern bool conversion_takes_original(const ValueCodec *from, Oid type);

/* Whether different values are sure to stay different. */
extern bool conversion_is_faithful(const ValueCodec *from, Oid type, int32 typmod);

#endif
