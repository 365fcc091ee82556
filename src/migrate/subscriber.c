/*
 * subscriber.c
 *		The parts of a cut-over's script that only a subscriber of the targets needs.
 *
 * A managed Postgres cannot load the extension.  So MySQL is replicated into a staging server, on
 * which this code runs, and the managed server subscribes to the targets by logical replication.
 * The cut-over is then a script of plain SQL that the user runs on the subscriber.
 *
 * We never connect to the subscriber.  Its tables come from a dump of the staging server, which may
 * be weeks old.  So the script assumes nothing: it compares the columns, waits for the rows, and
 * uses a provisional constraint or index (plan.h) only if it finds one.  It can trust such an
 * object, because the object's name is a digest of its meaning, and gate.c has checked that rule
 * against the same rows on the staging server.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "migrate/run.h"
#include "migrate/subscriber.h"
#include "relation/relation.h"
#include "target/provisional.h"

/* Describes the columns of the relation whose OID is `target`, alike on any server. */
#define COLUMNS_SQL                                                                                \
	"(SELECT string_agg(concat_ws(' ', quote_ident(attname), format_type(atttypid, atttypmod),\n"  \
	"         'COLLATE ' || nullif(nullif(attcollation, 0), 100)::regcollation),\n"                \
	"       ', ' ORDER BY attname)\n"                                                              \
	"     FROM pg_attribute WHERE attrelid = target AND attnum > 0 AND NOT attisdropped)"

/*
 * The LOCK at the end of this block waits for any transaction that the subscription has received
 * and is still applying.
 */
static const char *const check_block =
	"    target := name::regclass;\n"
	"    IF columns <> " COLUMNS_SQL " THEN\n"
	"      RAISE 'table % has other columns than on the staging server', name\n"
	"        USING DETAIL = format('There it has: %s.', columns),\n"
	"          HINT = 'Alter it to match, or copy the schema and subscribe anew.';\n"
	"    END IF;\n"
	"    LOOP\n"
	"      SELECT bool_and(srsubstate = 'r' AND received_lsn >= lsn IS TRUE) INTO arrived\n"
	"      FROM pg_subscription_rel LEFT JOIN pg_stat_subscription\n"
	"        ON subid = srsubid AND relid IS NULL AND received_lsn IS NOT NULL\n"
	"      WHERE srrelid = ANY (target || ARRAY(SELECT relid::oid FROM pg_partition_tree(target)));\n"
	"      EXIT WHEN arrived;\n"
	"      IF arrived IS NULL THEN\n"
	"        RAISE 'table % is in no subscription', name\n"
	"          USING HINT = 'Subscribe, or run ALTER SUBSCRIPTION ... REFRESH PUBLICATION.';\n"
	"      ELSIF clock_timestamp() > statement_timestamp() + interval '1 minute' THEN\n"
	"        RAISE 'table % has not caught up with the staging server', name\n"
	"          USING HINT = 'See pg_stat_subscription and the log, and run this again.';\n"
	"      END IF;\n"
	"      PERFORM pg_sleep(0.02), pg_stat_clear_snapshot();\n"
	"    END LOOP;\n"
	"    names := names || name;\n"
	"  END LOOP;\n"
	"  EXECUTE 'LOCK ' || array_to_string(names, ', ');\n"
	"END ";

char *
subscriber_check_sql(List *tables, XLogRecPtr lsn)
{
	List *targets = NIL;
	SqlRows rows;
	SqlRow row;
	ListCell *cell;

	foreach(cell, tables)
	{
		Oid target = ((TableRecord *) lfirst(cell))->target;

		if (get_rel_relkind(target) != RELKIND_FOREIGN_TABLE)
			targets = lappend(targets, psprintf("%u", target));
	}
	if (targets == NIL)
		return NULL;
	rows = catalog_query("SELECT array_agg(format('(%L, %L)', target::regclass, " COLUMNS_SQL "))"
						 " FROM (SELECT DISTINCT unnest($1::oid[]) ORDER BY 1) t (target)",
						 param_texts(targets));
	row = sql_row(&rows, 0);
	return psprintf(
		"DO %s",
		dollar_quote(psprintf(
			"\nDECLARE\n  lsn pg_lsn := '%X/%X';\n"
			"  name text; columns text; target oid; arrived boolean; names text[];\n"
			"BEGIN\n  FOR name, columns IN VALUES\n    %s\n  LOOP\n%s",
			LSN_FORMAT_ARGS(lsn), join_texts(sql_next_texts(&row), ",\n    "), check_block)));
}

/* Foreign keys are dropped first, because they depend on the unique indexes of their parents. */
static const char *const obsolete_block =
	"BEGIN\n"
	"  FOR statement IN\n"
	"    SELECT sql FROM (\n"
	"      SELECT conname::text, conrelid, contype <> 'f',\n"
	"        format('ALTER TABLE %s DROP CONSTRAINT %I', conrelid::regclass, conname)\n"
	"      FROM pg_constraint WHERE coninhcount = 0\n"
	"      UNION ALL SELECT relname, indrelid, true, format('DROP INDEX %s', c.oid::regclass)\n"
	"      FROM pg_index JOIN pg_class c ON c.oid = indexrelid\n"
	"      WHERE NOT EXISTS (SELECT FROM pg_constraint WHERE (conindid, conname) = (c.oid, relname))\n"
	"    ) o (name, relation, later, sql)\n"
	"    WHERE name ^@ '" PROVISIONAL_PREFIX "' AND name <> ALL (wanted)\n"
	"      AND relation = ANY (tables) ORDER BY later\n"
	"  LOOP EXECUTE statement; END LOOP;\n"
	"END ";

char *
subscriber_obsolete_sql(const Migration *plan)
{
	List *tables = NIL;
	List *wanted = NIL;
	ListCell *cell;

	foreach(cell, plan->tables)
		tables = lappend(tables, pstrdup(((PlannedTable *) lfirst(cell))->name));
	foreach(cell, plan->rules)
		wanted = lappend(wanted, pstrdup(((Rule *) lfirst(cell))->provisional_name));
	return psprintf("DO %s", dollar_quote(psprintf("\nDECLARE\n  tables regclass[] := %s;\n"
												   "  wanted text[] := %s;\n  statement text;\n%s",
												   text_array_sql(tables), text_array_sql(wanted),
												   obsolete_block)));
}

char *
subscriber_rule_sql(Rule *rule)
{
	List *batch = list_make1(rule);
	const char *validation = rule_is_index(rule) || rule->kind == RULE_EXCLUSION ?
								 "" :
								 psprintf("  %s;\n", rules_validate_sql(batch));

	return psprintf(
		"DO %s", dollar_quote(psprintf(" BEGIN\n%s  %s;\n"
									   "EXCEPTION WHEN undefined_object OR undefined_table THEN\n"
									   "  %s;\nEND ",
									   validation, rule_rename_sql(rule),
									   rules_add_sql(batch, ADD_FOR_GOOD))));
}
