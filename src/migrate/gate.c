/*
 * gate.c
 *		Finds all that blocks a cut-over, and refuses while anything does.
 *
 * The report, the preparation, a dry run and the cut-over all make the same inspection.  Parts of
 * it read every row, which the cut-over should not do while the application is stopped.  So for
 * each scan that found nothing, the preparation stores a "proof", which is a digest of everything
 * that the result depends on.  A later call skips the scan if the digest is still the same.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"

#include "catalog/checks.h"
#include "catalog/counts.h"
#include "catalog/credentials.h"
#include "catalog/pattern.h"
#include "migrate/gate.h"
#include "migrate/text.h"
#include "migrate/run.h"
#include "relation/relation.h"
#include "source/shadow.h"

#define SAMPLE_ROWS 10
#define SAMPLE_WIDTH 100

/* How many findings an error's first line names.  Its detail has them all. */
#define NAMED_IN_MESSAGE 10

List *
gate_databases(const Migration *plan)
{
	const Upstream *upstream = plan->upstream;
	const char *database = credentials_database(upstream->source->server);
	SqlRows rows =
		catalog_query("SELECT array_agg(DISTINCT d) FROM (SELECT $2 UNION SELECT"
					  " source_database FROM mysql_cdc.table_config WHERE source_id = $1)"
					  " s (d) WHERE d IS NOT NULL",
					  param_int(upstream->source->id),
					  param_text(database ? upstream_normal_name(upstream, database) : NULL));
	SqlRow row = sql_row(&rows, 0);

	return sql_next_texts(&row);
}

/* The leftovers of an online schema change count as excluded, as add_tables() skips them. */
static bool
is_excluded(int source_id, const char *database, const char *name)
{
	ListCell *cell;

	foreach(cell, shadow_original(name) != NULL ? pattern_load_all(source_id) : NIL)
	{
		if (shadow_is_unwanted(lfirst(cell), database, name))
			return true;
	}
	return pattern_table_is_excluded(source_id, database, name);
}

static void
inspect_database(Migration *plan, const char *database)
{
	Upstream *upstream = plan->upstream;
	ListCell *cell;

	foreach(cell, upstream_list_tables(upstream, database, NULL))
	{
		const char *name = ((ListedTable *) lfirst(cell))->name;
		Finding finding = {SEVERITY_BLOCKS, "table", database, name, name};
		QueryResult *shown;

		if (table_find(upstream->source->id, database, name) != 0)
			continue;
		shown =
			connection_try_query(upstream->connection, psprintf("SHOW CREATE TABLE %s",
																quote_mysql_table(database, name)));
		finding.definition = shown ? shown_text(result_value(shown, 0, 1)) : NULL;
		finding.advice = "It is neither replicated nor excluded.  Add it with "
						 "mysql_cdc.add_table().";
		if (is_excluded(upstream->source->id, database, name))
		{
			finding.severity = SEVERITY_NOTE;
			finding.advice = "It is excluded, and stays behind in MySQL.";
		}
		finding_record(plan, finding);
	}
}

char *
gate_key_columns(const PlannedTable *table)
{
	const SchemaIndex *key = schema_row_key(table->definition);
	List *names = NIL;

	for (int i = 0; i < (key ? key->part_count : table->definition->column_count); i++)
	{
		const char *name = table->columns[key ? key->parts[i].column : i].name;

		if (name != NULL)
			names = lappend(names, pstrdup(name));
	}
	return names ? join_texts(names, ", ") : "ctid";
}

char *
gate_describe_rows(Oid relation, Oid role, const char *key, const char *condition)
{
	List *samples = NIL;
	int64 count = 0;
	RoleScope scope;
	SqlRows rows;
	char *amount;

	role_scope_enter(&scope, role);
	rows = sql_run("SELECT count(*) OVER (), left(ROW(%s)::text, %d) FROM %s%s t WHERE %s LIMIT %d",
				   key, SAMPLE_WIDTH, get_rel_relkind(relation) == RELKIND_RELATION ? "ONLY " : "",
				   target_qualified_name(relation), condition, SAMPLE_ROWS);
	role_scope_leave(&scope);
	for (int64 i = 0; i < rows.count; i++)
	{
		SqlRow row = sql_row(&rows, i);

		count = sql_next_int64(&row);
		samples = lappend(samples, sql_next_text(&row));
	}
	if (count == 0)
		return NULL;
	amount = psprintf(INT64_FORMAT " %s", count, count == 1 ? "row" : "rows");
	if (!has_privs_of_role(GetUserId(), role))
		return amount;
	return psprintf("%s, with (%s) = %s%s", amount, key, join_texts(samples, ", "),
					count > rows.count ? " and others" : "");
}

/* Whether the rows must be scanned for a rule, because no validated object vouches for them. */
static bool
needs_a_look(const Rule *rule)
{
	return rule->broken_by != NULL && (rule->state != RULE_READY || rule->loose);
}

static bool
check_rule(Migration *plan, const Rule *rule)
{
	static const char *const kinds[] = {
		[RULE_UNIQUE] = "unique key", [RULE_CHECK] = "check", [RULE_FOREIGN_KEY] = "foreign key"};
	const PlannedTable *table = rule->table;
	const char *rows;

	if (!needs_a_look(rule))
		return true;
	rows = gate_describe_rows(table->record->target, table->owner, gate_key_columns(table),
							  rule->broken_by);
	if (rows == NULL)
		return true;
	plan->has_breaches = true;
	finding_add(plan, table, SEVERITY_BLOCKS, kinds[rule->kind],
				&(ShownPart){.name = rule->label, .text = rule->body},
				psprintf("%s, would break it.  Mend the rows in MySQL.", rows));
	return false;
}

List *
gate_check_batch(Migration *plan, List *batch)
{
	const PlannedTable *table = ((Rule *) linitial(batch))->table;
	List *conditions = NIL;
	List *holding = NIL;
	ListCell *cell;

	foreach(cell, batch)
	{
		if (needs_a_look(lfirst(cell)))
			conditions = lappend(conditions, psprintf("(%s)", ((Rule *) lfirst(cell))->broken_by));
	}
	if (list_length(conditions) > 1 &&
		gate_describe_rows(table->record->target, table->owner, "ctid",
						   join_texts(conditions, " OR ")) == NULL)
		return batch;
	foreach(cell, batch)
	{
		if (check_rule(plan, lfirst(cell)))
			holding = lappend(holding, lfirst(cell));
	}
	return holding;
}

static void
check_all_rules(void *plan)
{
	ListCell *cell;

	foreach(cell, rule_batches(plan))
		gate_check_batch(plan, lfirst(cell));
}

void
gate_check_rules(Migration *plan)
{
	text_try(plan, check_all_rules, plan);
}

char *
gate_activity(Oid relation, bool unchecked_only)
{
	SqlRows rows = catalog_query(
		"SELECT concat_ws(' ', pg_relation_filenode($1), string_agg(concat_ws(' ', c.id,"
		"  c.options, epoch, copies, u.count, "
		"  CASE WHEN NOT $2 THEN (n.inserts + n.updates + n.deletes, extract(epoch FROM $3)) END),"
		"  ' ' ORDER BY c.id))"
		" FROM mysql_cdc.table_config c JOIN mysql_cdc.table_progress p ON p.table_id = c.id"
		" JOIN mysql_cdc.table_counts n USING (table_id)"
		" LEFT JOIN mysql_cdc.unchecked_changes u USING (table_id) WHERE c.target = $1",
		param_oid(relation), param_bool(unchecked_only), param_time(counts_kept_since()));
	SqlRow row = sql_row(&rows, 0);

	return sql_next_text(&row);
}

bool
gate_has_proof(const Migration *plan, const char *subject, const char *basis)
{
	return catalog_query("SELECT FROM mysql_cdc.cutover_proofs WHERE source_id = $1"
						 " AND subject = $2 AND digest = sha256(convert_to($3, 'UTF8'))",
						 param_int(plan->upstream->source->id), param_text(subject),
						 param_text(basis))
			   .count > 0;
}

void
gate_keep_proof(const Migration *plan, const char *subject, const char *basis)
{
	if (plan->is_preparing)
		catalog_query("INSERT INTO mysql_cdc.cutover_proofs"
					  " VALUES ($1, $2, sha256(convert_to($3, 'UTF8')))"
					  " ON CONFLICT (source_id, subject) DO UPDATE SET digest = excluded.digest",
					  param_int(plan->upstream->source->id), param_text(subject),
					  param_text(basis));
}

/*
 * Adds a finding for each table that is known to differ from MySQL.  We go through all of the
 * source's tables, because plan->tables lacks some, such as shards and tables with soft deletes.
 */
static void
inspect_differences(Migration *plan)
{
	List *ids = table_ids(plan->upstream->source->id);
	ListCell *cell;

	list_sort(ids, list_int_cmp);
	foreach(cell, ids)
	{
		const TableRecord *record =
			check_found_fault(lfirst_int(cell)) ? table_load(lfirst_int(cell)) : NULL;

		if (record != NULL && !record->life.dropped)
			finding_add_fault(plan, record, "differing table",
							  "A comparison or a conflict has shown that it differs from MySQL.  "
							  "Mend it with mysql_cdc.resync().");
	}
}

void
gate_inspect(Migration *plan)
{
	ListCell *cell;

	inspect_unseen(plan);
	foreach(cell, gate_databases(plan))
		inspect_database(plan, lfirst(cell));
	inspect_orphans(plan);
	inspect_differences(plan);
	foreach(cell, plan->tables)
		inspect_triggers(plan, lfirst(cell));
}

/*
 * Raises for an entry of leave_out that names nothing.  Users give every call the same list, so any
 * replicated table or column is accepted, even if it blocks nothing in this call.
 */
static void
check_leave_out(Migration *plan)
{
	ListCell *cell;

	foreach(cell, plan->leave_out ? plan->tables : NIL)
	{
		const PlannedTable *table = lfirst(cell);
		const TableRecord *record = table->record;
		Finding named = {.database = record->database, .table = record->name, .name = record->name};

		finding_is_left_out(plan, &named);
		for (int i = 0; i < table->definition->column_count; i++)
		{
			named.name = table->definition->columns[i].name;
			finding_is_left_out(plan, &named);
		}
	}
	finding_check_leave_out(plan);
}

static char *
describe_finding(const Finding *finding)
{
	const char *table =
		finding->database ? psprintf("%s.%s", finding->database, finding->table) : finding->table;

	if (finding_label(finding) == finding->name)
		return psprintf("%s %s: %s", finding->kind, table ? table : finding->name, finding->advice);
	return psprintf("%s %s of %s: %s", finding->kind, finding->name, table, finding->advice);
}

#define LEAVE_OUT_HINT                                                                             \
	"name it in leave_out, both of mysql_cdc.prepare_cutover() and of mysql_cdc.cutover()."
#define FAULT_HINT                                                                                 \
	"A table that differs, has failed or has no target cannot be left out.  Mend it, or call "     \
	"mysql_cdc.remove_table()."

static const char *
choose_hint(int blocking, int faults)
{
	if (faults == 0)
		return "Mend each, or " LEAVE_OUT_HINT;
	return faults == blocking ? FAULT_HINT :
								FAULT_HINT "  Mend each of the rest, or " LEAVE_OUT_HINT;
}

void
gate_pass(Migration *plan)
{
	int faults = 0;
	List *labels = NIL;
	List *lines = NIL;
	ListCell *cell;

	foreach(cell, plan->findings)
	{
		const Finding *finding = lfirst(cell);
		bool is_accepted = finding_is_left_out(plan, finding) && !finding->must_be_mended;

		if (is_accepted || finding->severity != SEVERITY_BLOCKS)
			continue;
		faults += finding->must_be_mended;
		lines = lappend(lines, describe_finding(finding));
		if (list_length(lines) <= NAMED_IN_MESSAGE)
			labels = lappend(labels, pstrdup(finding_label(finding)));
	}
	check_leave_out(plan);
	if (lines != NIL)
		ereport(
			ERROR,
			errcode(plan->has_breaches ? ERRCODE_INTEGRITY_CONSTRAINT_VIOLATION :
										 ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("the cut-over of source \"%s\" is blocked by %s%s", plan->upstream->source->name,
				   join_texts(labels, ", "),
				   list_length(lines) > NAMED_IN_MESSAGE ? " and more" : ""),
			errdetail_internal("%s", join_texts(lines, "\n")),
			errhint("%s  Replication goes on meanwhile.", choose_hint(list_length(lines), faults)));
}
