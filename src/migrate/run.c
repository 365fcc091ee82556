/*
 * run.c
 *		Carrying out the parts of a plan, and the waits in between.
 */
#include "postgres.h"

#include "executor/spi.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"

#include "catalog/oids.h"
#include "migrate/run.h"
#include "relation/relation.h"

#define SAMPLE_ROWS 10
#define SAMPLE_WIDTH 100

void
run_step(const Step *step)
{
	RoleScope scope;

	role_scope_enter(&scope, OidIsValid(step->role) ? step->role : GetUserId());
	sql_run("%s", step->sql);
	role_scope_leave(&scope);
}

void
run_set(const char *setting, const char *value)
{
	set_config_option(setting, value, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_LOCAL, true, 0, false);
}

void
run_commit(void)
{
	SPI_connect_ext(SPI_OPT_NONATOMIC);
	SPI_commit();
	SPI_finish();
	run_set("transaction_isolation", "read committed");
}

void
run_wait(const SourceRecord *source, Datum timeout)
{
	SPIExecuteOptions options = {.allow_nonatomic = true};
	char *sql = psprintf(
		"CALL mysql_cdc.wait(%s::pg_catalog.text, %s::interval)", quote_literal_cstr(source->name),
		quote_literal_cstr(DatumGetCString(DirectFunctionCall1(interval_out, timeout))));

	SPI_connect_ext(SPI_OPT_NONATOMIC);
	if (SPI_execute_extended(sql, &options) < 0)
		elog(ERROR, "could not wait for source \"%s\"", source->name);
	SPI_finish();
	run_commit();
}

List *
run_owned_tables(const SourceRecord *source)
{
	List *tables = NIL;
	ListCell *cell;

	foreach(cell, table_ids(source->id))
	{
		TableRecord *table = table_load(lfirst_int(cell));

		if (table == NULL || table->life.dropped ||
			!relation_lock_if_exists(table->target, AccessShareLock))
			continue;
		if (!has_privs_of_role(GetUserId(), target_lock(table, table->target, AccessShareLock)))
			aclcheck_error(ACLCHECK_NOT_OWNER, OBJECT_TABLE, relation_name(table->target));
		tables = lappend(tables, table);
	}
	return tables;
}

char *
rule_add_sql(const Rule *rule, const char *name, bool online)
{
	if (rule->kind == RULE_UNIQUE)
		return psprintf("CREATE UNIQUE INDEX %s%s ON %s (%s)", online ? "CONCURRENTLY " : "",
						quote_identifier(name), rule->table->name, rule->body);
	return psprintf("ALTER TABLE %s ADD CONSTRAINT %s %s%s", rule->table->name,
					quote_identifier(name), rule->body, online ? " NOT VALID" : "");
}

char *
rule_validate_sql(const Rule *rule)
{
	return psprintf("ALTER TABLE %s VALIDATE CONSTRAINT %s", rule->table->name,
					rule->provisional_name);
}

static char *
key_columns(const PlannedTable *table)
{
	const SchemaIndex *key = schema_row_key(table->definition);
	List *names = NIL;

	for (int i = 0; i < (key ? key->part_count : table->definition->column_count); i++)
	{
		const char *name = table->columns[key ? key->parts[i].column : i].name;

		if (name != NULL)
			names = lappend(names, pstrdup(name));
	}
	return join_texts(names, ", ");
}

char *
rule_find_breach(const Rule *rule)
{
	const char *key = key_columns(rule->table);
	List *samples = NIL;
	int64 count = 0;
	RoleScope scope;
	SqlRows rows;

	role_scope_enter(&scope, rule->table->owner);
	rows = sql_run("SELECT count(*) OVER (), left(ROW(%s)::text, %d) FROM %s t WHERE %s LIMIT %d",
				   key, SAMPLE_WIDTH, rule->table->name, rule->broken_by, SAMPLE_ROWS);
	role_scope_leave(&scope);
	for (int64 i = 0; i < rows.count; i++)
	{
		SqlRow row = sql_row(&rows, i);

		count = sql_next_int64(&row);
		samples = lappend(samples, sql_next_text(&row));
	}
	if (count == 0)
		return NULL;
	return psprintf("%s of %s: " INT64_FORMAT " %s, with (%s) = %s%s.", rule->name,
					rule->table->name, count, count == 1 ? "row" : "rows", key,
					join_texts(samples, ", "), count > rows.count ? " and others" : "");
}

void
rule_raise_breaches(List *breaches)
{
	ereport(ERROR, errcode(ERRCODE_INTEGRITY_CONSTRAINT_VIOLATION),
			errmsg_plural("some rows would violate %d constraint",
						  "some rows would violate %d constraints", list_length(breaches),
						  list_length(breaches)),
			errdetail("%s", join_texts(breaches, "\n")),
			errhint("Mend the rows in MySQL, or name the constraint in leave_out.  Replication "
					"goes on meanwhile."));
}
