/*
 * equality.c
 *		SQL that compares two values of any type, whatever schema has the type's operator.
 */
#include "postgres.h"

#include "access/transam.h"
#include "lib/stringinfo.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "types/equality.h"

bool
type_is_built_in(Oid type)
{
	return getBaseType(type) < FirstNormalObjectId;
}

char *
type_name_sql(Oid type, int32 typmod)
{
	return format_type_extended(type, typmod,
								FORMAT_TYPE_TYPEMOD_GIVEN |
									(type >= FirstNormalObjectId ? FORMAT_TYPE_FORCE_QUALIFY : 0));
}

char *
equality_sql(const char *left, const char *right, Oid type)
{
	Oid base = getBaseType(type);
	Oid equals = lookup_type_cache(base, TYPECACHE_EQ_OPR)->eq_opr;
	StringInfoData sql;

	if (type_is_built_in(base) || !OidIsValid(equals))
		return psprintf("%s = %s", left, right);

	/* A domain over an enum has no operator until it is cast to the enum. */
	left = psprintf("%s::%s", left, type_name_sql(base, -1));
	right = psprintf("%s::%s", right, type_name_sql(base, -1));
	if (equals < FirstNormalObjectId)
		return psprintf("%s = %s", left, right);
	initStringInfo(&sql);
	generate_operator_clause(&sql, left, base, equals, right, base);
	return sql.data;
}

char *
exact_equality_sql(const char *left, const char *right, Oid type, Oid collation)
{
	char *equal = equality_sql(left, right, type);

	if (!OidIsValid(collation) ||
		(type_is_built_in(type) && get_collation_isdeterministic(collation)))
		return equal;
	return psprintf("%s AND %s::text = %s::text COLLATE \"default\"", equal, left, right);
}
