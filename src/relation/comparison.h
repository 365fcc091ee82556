/*
 * comparison.h
 *		How a target's text column compares under compare_as => 'mysql'.
 */
#ifndef RELATION_COMPARISON_H
#define RELATION_COMPARISON_H

#include "catalog/pg_attribute.h"

#include "catalog/table.h"
#include "types/value.h"

/* A way to ignore case.  Each exists once, so pointers can be compared; NULL stands for none. */
typedef struct Comparison
{
	const char *collation; /* the name of a nondeterministic collation; NULL for citext */
	const char *locale;
	bool ignores_accents;
} Comparison;

/* Whether MySQL ignores case in a column that becomes a string. */
extern bool column_ignores_case(const SchemaColumn *column);

/* The ICU collation that is nearest to one of MySQL's, if that ignores case. */
extern const Comparison *comparison_by_collation(const char *collation);

/* The nearest that this Postgres has to the column's collation. */
extern const Comparison *comparison_nearest(const SchemaColumn *column);

/* Whether some options have a table's target compare as MySQL does. */
extern bool comparison_is_asked(const TableRecord *table, const TableOptions *options);

/* Returns how those options want one column of the target's definition to compare. */
extern const Comparison *comparison_wanted(const TableRecord *table, const TableOptions *options,
										   const SchemaColumn *column);

/* Returns how a column compares now.  A collation that the user chose counts as none. */
extern const Comparison *comparison_held(const FormData_pg_attribute *attribute);

/* Whether it is compare_as that has made a column ignore case.  Its values are the codec's. */
extern bool column_is_caseless(const TableRecord *table, const FormData_pg_attribute *attribute,
							   const ValueCodec *codec);

extern bool type_is_citext(Oid type);

/* Whether texts with different bytes can be equal under a type and a collation. */
extern bool equality_is_loose(Oid type, Oid collation);

/* A text column or value, as an operand that equals only the same bytes. */
extern char *exact_text_sql(const char *operand);

#endif
