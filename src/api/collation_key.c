/*
 * collation_key.c
 *		The SQL function behind the indexes that find the children of a text key.
 */
#include "postgres.h"

#include "fmgr.h"

#include "write/lookup.h"

PG_FUNCTION_INFO_V1(mysql_cdc_collation_key);

Datum
mysql_cdc_collation_key(PG_FUNCTION_ARGS)
{
	PG_RETURN_UINT32(lookup_collation_key(PG_GETARG_TEXT_PP(0)));
}
