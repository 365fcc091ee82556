/*
 * guard.c
 *		The policy and the trigger that close each table of the catalog to other roles.
 *
 * Revoking privileges is not enough, because pg_read_all_data and pg_write_all_data need none.  The
 * catalog holds rows that a target's row-level security would hide, a shell command, and the roles
 * that workers act as.  So every catalog table has row-level security, which keeps out all readers
 * but those with BYPASSRLS.  It also has a statement trigger, which keeps even those roles from
 * writing. sql/install/91_protection.sql puts both on every table of the schema.
 */
#include "postgres.h"

#include "commands/trigger.h"
#include "miscadmin.h"
#include "replication/walsender.h"
#include "utils/acl.h"
#include "utils/rel.h"

PG_FUNCTION_INFO_V1(mysql_cdc_guard_read);
PG_FUNCTION_INFO_V1(mysql_cdc_guard_write);

/*
 * Raises an error instead of hiding the rows.  Otherwise pg_dump --enable-row-security would make a
 * backup with an empty catalog.  A replication connection is let through, since it can read
 * everything from the WAL anyway, and the first copy of a publication FOR ALL TABLES must not fail.
 *
 * The function is declared IMMUTABLE, so that the planner calls it.  If it were called for each
 * row, that would be after the index conditions, and the error would reveal whether any row meets
 * them.
 */
Datum
mysql_cdc_guard_read(PG_FUNCTION_ARGS)
{
	if (!am_walsender)
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied to read the catalog of mysql_cdc"),
				errdetail("It holds rows that row-level security may hide elsewhere."),
				errhint("Use the views.  A role that makes backups needs BYPASSRLS."));
	PG_RETURN_BOOL(true);
}

Datum
mysql_cdc_guard_write(PG_FUNCTION_ARGS)
{
	Relation relation;

	if (!CALLED_AS_TRIGGER(fcinfo))
		elog(ERROR, "mysql_cdc_guard_write was not called by the trigger manager");
	relation = ((TriggerData *) fcinfo->context)->tg_relation;
	if (!has_privs_of_role(GetUserId(), relation->rd_rel->relowner))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied to change table %s of the catalog of mysql_cdc",
					   RelationGetRelationName(relation)),
				errhint("Use the extension's functions."));
	return PointerGetDatum(NULL);
}
