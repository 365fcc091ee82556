/*
 * ddl_ban.c
 *		Keeping users' code from running DDL.
 *
 * While dependents.c has removed objects from pg_depend, Postgres would let anyone alter or drop
 * what those objects use, or build on a view whose types are about to change.  Either could leave a
 * stored query that reads a value as the wrong type.  Locks keep other sessions from doing that.
 * But they do not stop a user's function that this session calls, such as the check of a domain.
 *
 * Superusers are exempt, so that their event triggers keep working.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "tcop/utility.h"

#include "target/ddl_ban.h"

static DdlBan ban_in_force = BAN_NONE;
static ProcessUtility_hook_type next_utility;

static void
run_utility(PlannedStmt *statement, const char *text, bool read_only_tree,
			ProcessUtilityContext context, ParamListInfo parameters, QueryEnvironment *environment,
			DestReceiver *receiver, QueryCompletion *completion)
{
	DdlBan outer = ban_in_force;

	if (outer == BAN_ALL && context != PROCESS_UTILITY_SUBCOMMAND &&
		GetCommandLogLevel(statement->utilityStmt) == LOGSTMT_DDL && !superuser())
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("a function cannot run %s while the objects on a target are made again",
					   CreateCommandName(statement->utilityStmt)));
	if (outer == BAN_NESTED)
		ban_in_force = BAN_ALL;
	PG_TRY();
	{
		next_utility(statement, text, read_only_tree, context, parameters, environment, receiver,
					 completion);
	}
	PG_FINALLY();
	{
		ban_in_force = outer;
	}
	PG_END_TRY();
}

/* Few processes ever need the hook, so it is installed by the first ban. */
DdlBan
ddl_ban_set(DdlBan ban)
{
	DdlBan before = ban_in_force;

	if (ban != BAN_NONE && next_utility == NULL)
	{
		next_utility = ProcessUtility_hook != NULL ? ProcessUtility_hook : standard_ProcessUtility;
		ProcessUtility_hook = run_utility;
	}
	ban_in_force = ban;
	return before;
}
