/*
 * run.c
 *		Carrying out the parts of a plan, and the waits in between.
 */
#include "postgres.h"

#include "executor/spi.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "catalog/oids.h"
#include "catalog/settings.h"
#include "migrate/run.h"
#include "relation/relation.h"

void
run_step(const Step *step)
{
	RoleScope scope;

	role_scope_enter(&scope, OidIsValid(step->role) ? step->role : GetUserId());
	sql_run("%s", step->sql);
	role_scope_leave(&scope);
}

void
run_commit(void)
{
	SPI_connect_ext(SPI_OPT_NONATOMIC);
	SPI_commit();
	SPI_finish();
	setting_for_transaction("transaction_isolation", "read committed");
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
