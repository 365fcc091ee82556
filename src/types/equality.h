/*
 * equality.h
 *		SQL that compares two values of any type, whatever schema has the type's operator.
 *
 * Our statements run with only pg_catalog in the search_path.  An unqualified "=" then finds no
 * operator for ltree, and for citext it finds text's operator, which cannot use the column's index.
 */
#ifndef TYPES_EQUALITY_H
#define TYPES_EQUALITY_H

/* Whether a plain "=" is the right way to compare values of a type. */
extern bool type_is_built_in(Oid type);

/* The condition that two operands are equal as the type's own indexes see it. */
extern char *equality_sql(const char *left, const char *right, Oid type);

/*
 * Like equality_sql(), but texts that are spelt differently are unequal, even if the type or the
 * collation would ignore the difference.
 */
extern char *exact_equality_sql(const char *left, const char *right, Oid type, Oid collation);

/* Returns a type's name for use in SQL, schema-qualified unless the type is built in. */
extern char *type_name_sql(Oid type, int32 typmod);

#endif
