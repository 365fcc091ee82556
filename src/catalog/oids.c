/*
 * oids.c
 *		Using the OIDs that our catalog stores.
 */
#include "postgres.h"

#include "catalog/pg_authid.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "catalog/oids.h"

bool
relation_lock_if_exists(Oid relation, LOCKMODE mode)
{
	if (!OidIsValid(relation))
		return false;
	LockRelationOid(relation, mode);
	return SearchSysCacheExists1(RELOID, ObjectIdGetDatum(relation));
}

void
relation_lock(Oid relation, LOCKMODE mode)
{
	if (!relation_lock_if_exists(relation, mode))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("the relation with OID %u has been dropped", relation),
				errhint("If it was a target, call mysql_cdc.resync() to make a new one."));
}

char *
relation_name(Oid relation)
{
	relation_lock(relation, AccessShareLock);
	return get_rel_name(relation);
}

void
role_lock(Oid role)
{
	LockSharedObject(AuthIdRelationId, role, 0, AccessShareLock);
	if (!SearchSysCacheExists1(AUTHOID, ObjectIdGetDatum(role)))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("the role with OID %u has been dropped", role),
				errhint("Remove what that role added to mysql_cdc, and add it again."));
}
