/*
 * collation_key.c
 *		The SQL function behind the indexes that find the children of a text key.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "fmgr.h"

#include "base/collation.h"
#include "base/compat.h"

PG_FUNCTION_INFO_V1(mysql_cdc_collation_key);

Datum
mysql_cdc_collation_key(PG_FUNCTION_ARGS)
{
	text *value = PG_GETARG_TEXT_PP(0);
	StringInfoData key;

	initStringInfo(&key);
	collation_fold(VARDATA_ANY(value), VARSIZE_ANY_EXHDR(value), &key);
	PG_RETURN_UINT32(hash_bytes((const unsigned char *) key.data, key.len));
}
