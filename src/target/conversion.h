/*
 * conversion.h
 *		The SQL behind the options "types" and "zero_dates".
 */
#ifndef TARGET_CONVERSION_H
#define TARGET_CONVERSION_H

#include "types/value.h"

/* A cast, or else the conversion that people expect where Postgres has none. */
extern char *conversion_sql(const char *operand, Oid from, Oid to);

/* `instead` is a date, or the word "null". */
extern char *conversion_of_zero_dates_sql(const char *operand, Oid type, const char *instead);

extern bool column_is_date(const SchemaColumn *column);

/* Whether a type can hold the original of a column's altered value. */
extern bool conversion_takes_original(const ValueCodec *from, Oid type);

/* Whether different values are sure to stay different. */
extern bool conversion_is_faithful(const ValueCodec *from, Oid type, int32 typmod);

#endif
