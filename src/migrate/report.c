/*
 * report.c
 *		Makes the rows of migration_report(): the plan's findings, and the MySQL objects that are
 *		not replicated, such as routines, triggers and events.
 *
 * MySQL silently hides an object from an account that lacks the privilege for it.  No harmless
 * statement can test those privileges, so we read the account's grants.  If they leave any doubt,
 * the report says that there may be more objects.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "migrate/gate.h"
#include "migrate/habits.h"
#include "migrate/migrate.h"
#include "migrate/text.h"
#include "migrate/views.h"

typedef struct Report
{
	Migration *plan;
	Upstream *upstream;
	const char *account; /* quoted for GRANT */
	QueryResult *grants;
} Report;

typedef struct ObjectKind
{
	const char *kind;
	const char *list_sql; /* selects the SHOW CREATE keyword, the name and the table */
	int definition_column;
	const char *privilege; /* the MySQL privilege needed to see such objects */
	const char *advice;
} ObjectKind;

static const ObjectKind object_kinds[] = {
	{"routine",
	 "SELECT routine_type, routine_name, NULL FROM information_schema.routines WHERE routine_schema",
	 2, NULL, "Rewrite it in PL/pgSQL."},
	{"trigger",
	 "SELECT 'TRIGGER', trigger_name, event_object_table FROM information_schema.triggers"
	 " WHERE trigger_schema",
	 2, "TRIGGER",
	 "Rewrite it as a Postgres trigger, which the stream will not fire.  A way back needs it dropped."},
	{"event", "SELECT 'EVENT', event_name, NULL FROM information_schema.events WHERE event_schema",
	 3, "EVENT", "Schedule it with cron or pg_cron, and disable it in MySQL before the cut-over."},
	{"sequence",
	 "SELECT 'SEQUENCE', table_name, NULL FROM information_schema.tables"
	 " WHERE table_type = 'SEQUENCE' AND table_schema",
	 1, "SELECT",
	 "Create the sequence in Postgres, from its last value, once writes have stopped."},
};

static char *
without_backslashes(const char *text)
{
	char *plain = palloc0(strlen(text) + 1);

	for (char *out = plain; *text != '\0'; text++)
		if (*text != '\\')
			*out++ = *text;
	return plain;
}

/* Whether a line of SHOW GRANTS is "<verb> ..., <privilege>, ... ON <scope> ...". */
static bool
grant_is_of(const char *line, const char *verb, const char *privilege, const char *scope)
{
	const char *on = strstr(line, " ON ");
	char *privileges;

	if (on == NULL || strncmp(line, verb, strlen(verb)) != 0 ||
		strncmp(without_backslashes(on + strlen(" ON ")), scope, strlen(scope)) != 0)
		return false;
	privileges = psprintf("%s,", pnstrdup(line + strlen(verb), on - line - strlen(verb)));
	return strstr(privileges, psprintf(" %s,", privilege)) ||
		   strstr(privileges, " ALL PRIVILEGES,");
}

/* Whether the account holds a privilege on a database, or on all of them if `database` is NULL. */
static bool
holds(const Report *report, const char *privilege, const char *database)
{
	const char *scope = database ? psprintf("%s.* ", quote_mysql_name(database)) : "*.* ";
	bool held = false;

	for (int i = 0; i < report->grants->row_count; i++)
	{
		const char *line = result_value(report->grants, i, 0);

		if (grant_is_of(line, "REVOKE", privilege, scope))
			return false;
		held |= grant_is_of(line, "GRANT", privilege, scope) ||
				grant_is_of(line, "GRANT", privilege, "*.* ");
	}
	return held;
}

static char *
grant_sql(const Report *report, const char *privilege, const char *database)
{
	return psprintf("GRANT %s ON %s.* TO %s;", privilege, quote_mysql_name(database),
					report->account);
}

/* The GRANT that would show all routines, or NULL if the account sees them. */
static char *
missing_routine_grant(const Report *report)
{
	const ServerInfo *server = report->upstream->server;

	if (!flavor_has(server->flavor, TRAIT_DATA_DICTIONARY))
		return connection_try_query(report->upstream->connection,
									"SELECT 1 FROM mysql.proc LIMIT 0") ?
				   NULL :
				   psprintf("GRANT SELECT ON mysql.proc TO %s;", report->account);
	if (holds(report, "SELECT", NULL) || holds(report, "SHOW_ROUTINE", NULL))
		return NULL;
	return psprintf("GRANT %s ON *.* TO %s;",
					flavor_has(server->flavor, TRAIT_SHOW_ROUTINE) ? "SHOW_ROUTINE" : "SELECT",
					report->account);
}

static void
report_hidden(const Report *report, const char *kind, const char *database, const char *grant)
{
	finding_record(
		report->plan,
		(Finding){
			SEVERITY_CHANGES, "not visible", database, NULL, psprintf("%ss", kind), NULL,
			psprintf("There may be %ss that are not visible to the account.  To list them: %s",
					 kind, grant)});
}

static void
report_objects(const Report *report, const ObjectKind *kind, const char *database)
{
	Connection *connection = report->upstream->connection;
	QueryResult *objects = connection_query(
		connection, psprintf("%s = %s ORDER BY 2", kind->list_sql, quote_mysql_string(database)));
	const char *grant = kind->privilege ? grant_sql(report, kind->privilege, database) :
										  missing_routine_grant(report);

	for (int i = 0; i < objects->row_count; i++)
	{
		char **values = objects->rows[i].values;
		QueryResult *shown =
			connection_try_query(connection, psprintf("SHOW CREATE %s %s", values[0],
													  quote_mysql_table(database, values[1])));
		Finding finding = {SEVERITY_CHANGES, kind->kind, database,	  values[2],
						   values[1],		 NULL,		 kind->advice};

		if (shown != NULL && result_value(shown, 0, kind->definition_column)[0] != '\0')
			finding.definition = shown_text(result_value(shown, 0, kind->definition_column));
		else
			finding.advice = psprintf("%s  Its definition is not visible to the account.  %s",
									  kind->advice, grant ? grant : "");
		finding_record(report->plan, finding);
	}

	/*
	 * Warn that there may be hidden objects.  Sequences, the only kind whose definition is in
	 * column 1, need no warning of their own: they are visible whenever tables are.
	 */
	if (kind->definition_column > 1 && grant != NULL &&
		(kind->privilege == NULL || !holds(report, kind->privilege, database)))
		report_hidden(report, kind->kind, database, grant);
}

static void
report_database(const Report *report, const char *database)
{
	if (!holds(report, "SELECT", database))
		report_hidden(report, "table", database, grant_sql(report, "SELECT", database));
	for (size_t i = 0; i < lengthof(object_kinds); i++)
		report_objects(report, &object_kinds[i], database);
}

static void
report_altered_values(Migration *plan, const PlannedTable *table)
{
	SqlRows rows = catalog_query("SELECT source_column, count(*), string_agg(DISTINCT reason, '; ')"
								 " FROM mysql_cdc.altered_value_log WHERE table_id = $1"
								 " GROUP BY 1 ORDER BY 1",
								 param_int(table->record->id));

	for (int64 i = 0; i < rows.count; i++)
	{
		SqlRow row = sql_row(&rows, i);
		const char *column = sql_next_text(&row);
		int64 count = sql_next_int64(&row);

		finding_add(plan, table, SEVERITY_CHANGES, "altered values",
					shown_find(table->shown, PART_COLUMN, column),
					psprintf(INT64_FORMAT
							 " altered (%s).  The cut-over forgets the originals, so save "
							 "them from mysql_cdc.altered_values.",
							 count, sql_next_text(&row)));
	}
}

static void
report_table(Migration *plan, const PlannedTable *table)
{
	const char *name = table->record->name;

	text_report(plan, table);
	if (table->shown->partitioning != NULL && !table->partitioned)
		finding_add(
			plan, table, SEVERITY_NOTE, "partitioning",
			&(ShownPart){.name = name, .text = table->shown->partitioning},
			"The target is one table.  To partition it, replicate into a target of your own.");
	if (table->definition->versioned)
		finding_add(plan, table, SEVERITY_CHANGES, "system versioning", NULL,
					"Only current rows are replicated.  Keep the history with a trigger.");
	report_altered_values(plan, table);
}

List *
migrate_report(Upstream *upstream)
{
	Report report = {plan_make(upstream, NIL, COMPARE_AS_UNSAID), upstream};
	ListCell *cell;

	report.account = server_account(upstream->connection);
	report.grants = connection_query(upstream->connection, "SHOW GRANTS");
	gate_check_rules(report.plan);
	gate_inspect(report.plan);
	foreach(cell, report.plan->tables)
		report_table(report.plan, lfirst(cell));
	finding_merge(report.plan, "collation", FEW_OWN_ROWS, true);
	habits_report(report.plan);
	foreach(cell, gate_databases(report.plan))
		report_database(&report, lfirst(cell));
	views_report(report.plan, report.account);
	return report.plan->findings;
}
