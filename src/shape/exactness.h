/*
 * exactness.h
 *		The SQL that tells whether a conversion has kept a value.
 */
#ifndef SHAPE_EXACTNESS_H
#define SHAPE_EXACTNESS_H

/* Some SQL and the type of its result, which is never a domain. */
typedef struct TypedSql
{
	const char *sql;
	Oid type;
	int32 typmod;
} TypedSql;

/*
 * The condition that `after` means what `before` does, where `before` is not NULL.  Gives NULL if
 * the conversion can only be exact or fail.  Raises if there is no way to tell.
 */
extern char *exactness_sql(TypedSql before, TypedSql after);

extern bool type_is_number(Oid type);
extern bool type_can_be_cast(Oid from, Oid to);

#endif
