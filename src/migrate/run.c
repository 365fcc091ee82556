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
#include "utils/timestamp.h"

#include "catalog/oids.h"
#include "catalog/settings.h"
#include "migrate/run.h"
#include "relation/relation.h"
#include "target/dependents.h"

void
run_step(const Step *step)
{
	RoleScope scope;

	if (step->sql == NULL)
		return;
	role_scope_enter(&scope, OidIsValid(step->role) ? step->role : GetUserId());
	if (step->retyped != NULL)
		dependents_alter_table(step->retyped->record, step->retyped->retyping);
	else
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
run_wait(const Cutover *cutover)
{
	TimestampTz deadline = DatumGetTimestampTz(DirectFunctionCall2(
		timestamptz_pl_interval, TimestampTzGetDatum(GetCurrentTimestamp()), cutover->timeout));

	SPI_connect_ext(SPI_OPT_NONATOMIC);
	cutover->catch_up(cutover->upstream->source, deadline);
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

List *
rule_batches(const Migration *plan)
{
	List *batches = NIL;
	ListCell *cell;
	ListCell *own;

	foreach(cell, plan->rules)
	{
		if (((Rule *) lfirst(cell))->kind != RULE_CHECK)
			batches = lappend(batches, list_make1(lfirst(cell)));
	}
	foreach(cell, plan->tables)
	{
		List *checks = NIL;

		foreach(own, ((PlannedTable *) lfirst(cell))->rules)
		{
			if (((Rule *) lfirst(own))->kind == RULE_CHECK)
				checks = lappend(checks, lfirst(own));
		}
		if (checks != NIL)
			batches = lappend(batches, checks);
	}
	return batches;
}

List *
rules_in_state(List *rules, RuleState state)
{
	List *found = NIL;
	ListCell *cell;

	foreach(cell, rules)
	{
		if (((Rule *) lfirst(cell))->state == state)
			found = lappend(found, lfirst(cell));
	}
	return found;
}

char *
rules_add_sql(List *rules, Addition addition)
{
	const Rule *first = linitial(rules);
	bool provisional = addition != ADD_FOR_GOOD;
	List *clauses = NIL;
	ListCell *cell;

	foreach(cell, rules)
	{
		const Rule *rule = lfirst(cell);
		const char *name = quote_identifier(provisional ? rule->provisional_name : rule->name);

		if (rule_is_index(rule))
			return psprintf(
				"CREATE %sINDEX %s%s ON %s%s (%s)%s", rule->kind == RULE_UNIQUE ? "UNIQUE " : "",
				addition == ADD_CONCURRENTLY ? "CONCURRENTLY " : "", name, rule->table->name,
				rule->method ? psprintf(" USING %s", rule->method) : "", rule->body,
				rule->predicate ? psprintf(" WHERE %s", rule->predicate) : "");
		clauses = lappend(
			clauses, psprintf("ADD CONSTRAINT %s %s%s", name, rule->body,
							  provisional && rule->kind != RULE_EXCLUSION ? " NOT VALID" : ""));
	}
	return psprintf("ALTER TABLE %s %s", first->table->name, join_texts(clauses, ",\n  "));
}

char *
rules_validate_sql(List *rules)
{
	const Rule *first = linitial(rules);
	List *clauses = NIL;
	ListCell *cell;

	foreach(cell, rules)
		clauses = lappend(
			clauses, psprintf("VALIDATE CONSTRAINT %s", ((Rule *) lfirst(cell))->provisional_name));
	return psprintf("ALTER TABLE %s %s", first->table->name, join_texts(clauses, ", "));
}

char *
rule_rename_sql(const Rule *rule)
{
	const PlannedTable *table = rule->table;
	const char *name = quote_identifier(rule->name);

	if (rule_is_index(rule))
		return psprintf("ALTER INDEX %s RENAME TO %s",
						quote_qualified_identifier(table->schema, rule->provisional_name), name);
	return psprintf("ALTER TABLE %s RENAME CONSTRAINT %s TO %s", table->name,
					rule->provisional_name, name);
}
