/*
 * stored_oids.c
 *		The input functions of the types by which the catalog refers to relations and roles.
 */
#include "postgres.h"

#include "catalog/pg_database.h"
#include "utils/builtins.h"

/*
 * The OID that a dropped object gets in a restore.  It is that of template1, so no relation or role
 * will ever have it.  InvalidOid would mean "none" or PUBLIC.
 */
#define DROPPED_OID Template1DbOid

PG_FUNCTION_INFO_V1(mysql_cdc_stored_regclass_in);
PG_FUNCTION_INFO_V1(mysql_cdc_stored_regrole_in);

/* A name that consists of digits is written in quotes. */
static bool
is_number(const char *text)
{
	return text[0] != '\0' && text[strspn(text, "0123456789")] == '\0';
}

Datum
mysql_cdc_stored_regclass_in(PG_FUNCTION_ARGS)
{
	return is_number(PG_GETARG_CSTRING(0)) ? ObjectIdGetDatum(DROPPED_OID) : regclassin(fcinfo);
}

Datum
mysql_cdc_stored_regrole_in(PG_FUNCTION_ARGS)
{
	return is_number(PG_GETARG_CSTRING(0)) ? ObjectIdGetDatum(DROPPED_OID) : regrolein(fcinfo);
}
