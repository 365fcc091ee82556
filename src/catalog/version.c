/*
 * version.c
 *		Keeping this library away from a catalog of another version.
 *
 * An upgrade has two steps: a restart loads the new library, and ALTER EXTENSION UPDATE then
 * changes the catalog of each database.  In between, the tables lack columns that the library
 * expects, and SQL functions may be declared with other arguments than their C code reads.  So the
 * version is checked at the two ways into the library: when a worker begins a transaction, and
 * when the executor is about to call one of our functions.  No single function has to remember it.
 *
 * The opposite order, an update under the old library, is refused by the update script.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/namespace.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_proc.h"
#include "commands/dbcommands.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "catalog/definitions.h"
#include "catalog/source.h"
#include "catalog/version.h"

#define MESSAGE "the server has loaded mysql_cdc " EXTENSION_VERSION ", but database \"%s\" has %s"
#define HINT "Run ALTER EXTENSION mysql_cdc UPDATE in that database, as a superuser."

/* The version that the current database has, if it is not the library's; else NULL. */
static char *
other_version(void)
{
	Relation relation = table_open(ExtensionRelationId, AccessShareLock);
	char *version = NULL;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;
	bool isnull;

	ScanKeyInit(&key, Anum_pg_extension_extname, BTEqualStrategyNumber, F_NAMEEQ,
				CStringGetDatum(EXTENSION_NAME));
	scan = systable_beginscan(relation, ExtensionNameIndexId, true, NULL, 1, &key);
	tuple = systable_getnext(scan);
	if (HeapTupleIsValid(tuple))
		version = TextDatumGetCString(
			heap_getattr(tuple, Anum_pg_extension_extversion, RelationGetDescr(relation), &isnull));
	systable_endscan(scan);
	table_close(relation, AccessShareLock);

	if (version == NULL || strcmp(version, EXTENSION_VERSION) != 0)
		return version;
	pfree(version);
	return NULL;
}

bool
version_differs(void)
{
	return other_version() != NULL;
}

/*
 * A successful check is remembered until some relation changes.  That is enough, because a database
 * can get from this version to another only by dropping the extension's tables.
 */
void
version_require(void)
{
	static uint64 passed_in;
	uint64 definitions = definitions_version();
	const char *version = passed_in != definitions ? other_version() : NULL;

	if (version != NULL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg(MESSAGE, get_database_name(MyDatabaseId), version), errhint(HINT));
	passed_in = definitions;
}

const char *
version_problem(void)
{
	return psprintf(MESSAGE "\nHINT: " HINT, get_database_name(MyDatabaseId), other_version());
}

/*
 * Functions that are not volatile stay usable, because indexes on the targets and users' own
 * queries call them.  So does activity(), through which the views report the problem.
 */
void
version_check_call(Oid function)
{
	if (function >= FirstNormalObjectId && func_volatile(function) == PROVOLATILE_VOLATILE &&
		get_func_namespace(function) == get_namespace_oid(EXTENSION_NAME, true) &&
		strcmp(get_func_name(function), "activity") != 0)
		version_require();
}
