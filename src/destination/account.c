/*
 * account.c
 *		Checks that a destination's MySQL account may write, and that the tables have no triggers.
 *
 * A trigger in MySQL would repeat an effect that already arrives from Postgres as a change of its
 * own, so a table that has triggers is refused.
 *
 * Privileges are parsed from SHOW GRANTS, because only that includes the privileges that the
 * account has through roles.  We cannot find them out by trying statements.  Trying would write to
 * MySQL, and an account without the TRIGGER privilege gets no error when it lists triggers, only an
 * empty list.
 */
#include "postgres.h"

#include "catalog/pg_collation.h"
#include "utils/builtins.h"

#include "destination/account.h"
#include "source/echo.h"

#define GRANT_WORD "GRANT "

/*
 * Whether a grant applies to a table.  `scope` is the text after its ON, which starts with *.*,
 * with `database`.`table` or with `database`.*. In the last form the database's name is a LIKE
 * pattern.
 */
static bool
scope_covers(const char *scope, const char *database, const char *name)
{
	const char *all_tables = strstr(scope, "`.* TO ");
	const char *table = psprintf("%s TO ", quote_mysql_table(database, name));

	if (strncmp(scope, "*.* TO ", strlen("*.* TO ")) == 0 ||
		strncmp(scope, table, strlen(table)) == 0)
		return true;
	return all_tables != NULL &&
		   DatumGetBool(DirectFunctionCall2Coll(
			   textlike, C_COLLATION_OID, CStringGetTextDatum(quote_mysql_name(database)),
			   PointerGetDatum(cstring_to_text_with_len(scope, (int) (all_tables + 1 - scope)))));
}

static bool
is_granted(const QueryResult *grants, const char *privilege, const char *database, const char *name)
{
	for (int i = 0; i < grants->row_count; i++)
	{
		const char *grant = result_value(grants, i, 0);
		const char *on = strstr(grant, " ON ");
		char *privileges;

		if (on == NULL || strncmp(grant, GRANT_WORD, strlen(GRANT_WORD)) != 0 ||
			!scope_covers(on + strlen(" ON "), database, name))
			continue;
		grant += strlen(GRANT_WORD);
		privileges = psprintf(", %.*s,", (int) (on - grant), grant);
		if (strstr(privileges, ", ALL PRIVILEGES,") != NULL ||
			strstr(privileges, psprintf(", %s,", privilege)) != NULL)
			return true;
	}
	return false;
}

/* Raises unless the grants allow reading and writing a table, and include the `extra` privilege. */
static void
require_privileges(Upstream *server, const QueryResult *grants, const char *database,
				   const char *name, const char *extra)
{
	const char *needed[] = {"SELECT", "INSERT", "UPDATE", "DELETE", extra};
	StringInfoData missing;
	QueryResult *user;

	initStringInfo(&missing);
	for (size_t i = 0; i < lengthof(needed); i++)
		if (!is_granted(grants, needed[i], database, name))
			appendStringInfo(&missing, "%s%s", missing.len > 0 ? ", " : "", needed[i]);
	if (missing.len == 0)
		return;
	user = connection_query(server->connection,
							"SELECT CONCAT(QUOTE(LEFT(u, CHAR_LENGTH(u) - CHAR_LENGTH(h) - 1)),"
							" '@', QUOTE(h)) FROM (SELECT CURRENT_USER() u,"
							" SUBSTRING_INDEX(CURRENT_USER(), '@', -1) h) account");
	ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			errmsg("the MySQL account lacks privileges on %s.%s: %s", database, name, missing.data),
			echo_is_position_table(name) ?
				errdetail("A destination keeps its position in that table.") :
				errdetail("TRIGGER is needed only to see that the table has no triggers."),
			errhint("GRANT %s ON %s.* TO %s;", missing.data, quote_mysql_name(database),
					result_value(user, 0, 0)));
}

void
account_check_position(Upstream *server)
{
	const char *database = server->dsn->values[DSN_DATABASE];

	if (database == NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("the DSN of a destination must name a database"),
				errdetail("The destination keeps its position there."));
	database = upstream_normal_name(server, database);
	require_privileges(server, connection_query(server->connection, "SHOW GRANTS"), database,
					   echo_position_table(), "CREATE");
	if (upstream_database_collation(server, database) == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_SCHEMA),
				errmsg("MySQL database \"%s\" does not exist", database));
}

void
account_check_tables(Upstream *server, List *definitions)
{
	QueryResult *grants = connection_query(server->connection, "SHOW GRANTS");
	StringInfoData tables;
	StringInfoData drops;
	ListCell *cell;

	initStringInfo(&tables);
	initStringInfo(&drops);
	foreach(cell, definitions)
	{
		const SchemaTable *table = lfirst(cell);
		QueryResult *triggers;

		require_privileges(server, grants, table->database, table->name, "TRIGGER");
		triggers = connection_query(
			server->connection,
			psprintf("SELECT trigger_name FROM information_schema.triggers"
					 " WHERE event_object_schema = %s AND event_object_table = %s ORDER BY 1",
					 quote_mysql_string(table->database), quote_mysql_string(table->name)));
		if (triggers->row_count > 0)
			appendStringInfo(&tables, ", %s.%s", table->database, table->name);
		for (int i = 0; i < triggers->row_count; i++)
			appendStringInfo(&drops, "\nDROP TRIGGER %s;",
							 quote_mysql_table(table->database, result_value(triggers, i, 0)));
	}
	if (drops.len > 0)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot write to MySQL tables that have triggers: %s", tables.data + 2),
				errdetail("They would repeat effects that come from Postgres already."),
				errhint("Save their definitions, and drop them in MySQL:%s", drops.data));
}
