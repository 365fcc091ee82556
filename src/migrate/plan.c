/*
 * plan.c
 *		Gathers what a source's targets lack before an application can write to them.
 *
 * plan.h explains the parts of a plan.  plan_make() fills them in this order, because each pass
 * relies on the earlier ones: how text columns will compare, the sequences to advance, the indexes
 * and unique keys of all tables, then each table's checks, foreign keys and columns, and last the
 * order of cascades.  In particular, a foreign key can be planned only once the unique keys of its
 * parent are known.  Planning leaves the targets unchanged, but some passes read their rows.
 *
 * A rule's provisional name is a digest of everything that its validation depends on.  If MySQL's
 * definition changes after a preparation, or rows of a foreign key change without MySQL checking
 * them, the next plan computes another name.  It then finds no object for the rule, so it drops the
 * old object as obsolete and adds the rule again.  An outdated validation is thus never trusted.
 *
 * The objects that a plan names do not exist yet, so the catalogs cannot tell whether two of them
 * would collide.  The plan therefore keeps its own record of the names that it has given out.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_constraint.h"
#include "commands/defrem.h"
#include "miscadmin.h"
#include "parser/parse_coerce.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "catalog/oids.h"
#include "migrate/gate.h"
#include "relation/names.h"
#include "migrate/text.h"
#include "relation/relation.h"
#include "shape/shape.h"
#include "target/provisional.h"

/*
 * A key of plan->names.  If `schema` is InvalidOid, the name is that of one of MySQL's views or
 * sequences, and no index may take it in any schema.
 */
typedef struct SchemaName
{
	Oid schema;
	NameData name;
} SchemaName;

char *
join_texts(List *texts, const char *separator)
{
	StringInfoData out;
	ListCell *cell;

	initStringInfo(&out);
	foreach(cell, texts)
		appendStringInfo(&out, "%s%s", cell == list_head(texts) ? "" : separator,
						 (char *) lfirst(cell));
	return out.data;
}

char *
text_array_sql(List *texts)
{
	List *literals = NIL;
	ListCell *cell;

	foreach(cell, texts)
		literals = lappend(literals, quote_literal_cstr(lfirst(cell)));
	return psprintf("ARRAY[%s]::text[]", join_texts(literals, ", "));
}

char *
dollar_quote(const char *text)
{
	char *tag = "$$";

	for (int i = 1; strstr(text, tag) != NULL; i++)
		tag = psprintf("$body%d$", i);
	return psprintf("%s%s%s", tag, text, tag);
}

static bool
constraint_name_is_free(const PlannedTable *table, const char *name)
{
	return !names_include(table->names, name) &&
		   !ConstraintNameIsUsed(CONSTRAINT_RELATION, table->record->target, name);
}

char *
plan_constraint_name(PlannedTable *table, const char *name)
{
	char *spelled = names_spell(&table->record->options, name);
	char *chosen = makeObjectName(spelled, NULL, NULL);

	for (int attempt = 1; !constraint_name_is_free(table, chosen); attempt++)
		chosen = makeObjectName(spelled, NULL, psprintf("%d", attempt));
	table->names = lappend(table->names, chosen);
	return chosen;
}

char *
plan_column_constraint_name(PlannedTable *table, int column, const char *label)
{
	return plan_constraint_name(table, psprintf("%s_%s_%s", relation_name(table->record->target),
												table->definition->columns[column].name, label));
}

/* Looks up or enters a name in plan->names.  Returns whether it was there already. */
static bool
search_names(Migration *plan, Oid schema, const char *name, HASHACTION action)
{
	SchemaName key = {schema};
	bool found;

	namestrcpy(&key.name, name);
	hash_search(plan->names, &key, action, &found);
	return found;
}

static bool
take_if_free(Migration *plan, const PlannedTable *table, const char *name)
{
	Oid schema = get_rel_namespace(table->record->target);

	return constraint_name_is_free(table, name) && !OidIsValid(get_relname_relid(name, schema)) &&
		   !search_names(plan, schema, name, HASH_ENTER);
}

char *
plan_claim_name(Migration *plan, const PlannedTable *table, const char *name)
{
	char *wanted = makeObjectName(names_spell(&table->record->options, name), NULL, NULL);

	if (search_names(plan, InvalidOid, schema_fold_name(name), HASH_FIND))
		return NULL;
	return take_if_free(plan, table, wanted) ? wanted : NULL;
}

char *
plan_schema_name(Migration *plan, PlannedTable *table, const char *detail, const char *label)
{
	Oid target = table->record->target;

	for (int attempt = 0;; attempt++)
	{
		char *name = makeObjectName(relation_name(target),
									detail ? names_spell(&table->record->options, detail) : NULL,
									attempt > 0 ? psprintf("%s%d", label, attempt) : label);

		if (SearchSysCacheExists3(PROCNAMEARGSNSP, CStringGetDatum(name),
								  PointerGetDatum(buildoidvector(NULL, 0)),
								  ObjectIdGetDatum(get_rel_namespace(target))) ||
			!take_if_free(plan, table, name))
			continue;
		table->names = lappend(table->names, name);
		return name;
	}
}

/*
 * Keeps the names of MySQL's views and sequences from being given to indexes.  In Postgres they all
 * share a namespace, and the views and sequences are created after the indexes.
 */
static void
reserve_names(Migration *plan, const char *database)
{
	QueryResult *result =
		connection_query(plan->upstream->connection,
						 psprintf("SELECT table_name FROM information_schema.tables"
								  " WHERE table_schema = %s AND table_type IN ('VIEW', 'SEQUENCE')",
								  quote_mysql_string(database)));

	for (int i = 0; i < result->row_count; i++)
		search_names(plan, InvalidOid, schema_fold_name(result_value(result, i, 0)), HASH_ENTER);
}

Step *
plan_make_step(Oid role, const char *sql)
{
	Step *step = palloc(sizeof(Step));

	*step = (Step){role, sql, sql};
	return step;
}

void
plan_add_step(Migration *plan, Oid role, const char *sql)
{
	plan->steps = lappend(plan->steps, plan_make_step(role, sql));
}

void
plan_add_local_step(Migration *plan, Oid role, const char *sql, const char *subscriber_sql)
{
	plan_add_step(plan, role, sql);
	((Step *) llast(plan->steps))->subscriber_sql = subscriber_sql;
}

void
plan_add_preliminary(Migration *plan, Oid role, const char *sql)
{
	ListCell *cell;

	foreach(cell, plan->preliminaries)
	{
		if (strcmp(((Step *) lfirst(cell))->sql, sql) == 0)
			return;
	}
	plan->preliminaries = lappend(plan->preliminaries, plan_make_step(role, sql));
}

static int
compare_id_with_table(const void *id, const void *cell)
{
	return *(const int *) id - ((PlannedTable *) lfirst((const ListCell *) cell))->record->id;
}

PlannedTable *
plan_find_table(const Migration *plan, int id)
{
	const ListCell *cell = plan->tables == NIL ?
							   NULL :
							   bsearch(&id, list_head(plan->tables), list_length(plan->tables),
									   sizeof(ListCell), compare_id_with_table);

	return cell ? lfirst(cell) : NULL;
}

PlannedTable *
plan_find_parent(const Migration *plan, const SchemaForeignKey *key)
{
	const Upstream *upstream = plan->upstream;

	return plan_find_table(plan, table_find(upstream->source->id,
											upstream_normal_name(upstream, key->parent_database),
											upstream_normal_name(upstream, key->parent_name)));
}

/*
 * Returns a digest of MySQL's definition of a table.  The partitioning is left out, because many
 * applications add and drop partitions every night, and that invalidates no constraint.
 */
static char *
definition_signature(const TableRecord *table)
{
	SchemaTable definition = *table->definition;

	definition.partitioning = NULL;
	return provisional_name(schema_render(&definition));
}

/*
 * Describes everything that the validation of a rule depends on.  Our workers fire no foreign key
 * triggers, so a validated foreign key stays true only while MySQL enforces it.  The signature of a
 * foreign key therefore also counts the changes to either table that MySQL did not check.
 */
static char *
rule_signature(const Rule *rule)
{
	const TableRecord *table = rule->table->record;
	char *signature =
		psprintf("%d %d %s %s", table->id, rule->kind, rule->body, rule->table->signature);

	if (rule->parent == NULL)
		return signature;
	return psprintf("%s %s " INT64_FORMAT " " INT64_FORMAT, signature, rule->parent->signature,
					provisional_count_unchecked(table->id),
					provisional_count_unchecked(rule->parent->record->id));
}

/* MySQL allows two constraints that say the same, and each needs a name of its own. */
static char *
choose_provisional_name(const Rule *rule)
{
	char *signature = rule_signature(rule);
	ListCell *cell;

	foreach(cell, rule->table->rules)
	{
		if (strcmp(((Rule *) lfirst(cell))->body, rule->body) == 0)
			signature = psprintf("%s again", signature);
	}
	return provisional_name(signature);
}

bool
plan_is_prepared(const PlannedTable *table, RuleKind kind, const char *body)
{
	const char *name =
		choose_provisional_name(&(Rule){kind, unconstify(PlannedTable *, table), .body = body});
	ListCell *cell;

	foreach(cell, table->provisionals)
	{
		const Provisional *object = lfirst(cell);

		if (object->valid && strcmp(object->name, name) == 0)
			return true;
	}
	return false;
}

static bool
is_left_out(Migration *plan, const TableRecord *record, const char *name)
{
	return name != NULL &&
		   finding_is_left_out(
			   plan, &(Finding){.database = record->database, .table = record->name, .name = name});
}

bool
plan_add_rule(Migration *plan, Rule rule)
{
	bool is_ambiguous = schema_find_column(rule.table->definition, rule.name) >= 0;
	bool left_out;
	ListCell *cell;

	/*
	 * MySQL may have named a unique key after its column.  Naming that column in leave_out must not
	 * leave out the key too, so the key then goes by its alias.
	 */
	rule.label = rule.alias != NULL && is_ambiguous ? rule.alias : rule.name;
	left_out = is_left_out(plan, rule.table->record, rule.label);
	if (is_left_out(plan, rule.table->record, rule.alias) || left_out)
		return false;
	rule.provisional_name = choose_provisional_name(&rule);
	foreach(cell, rule.table->provisionals)
	{
		const Provisional *object = lfirst(cell);

		if (strcmp(object->name, rule.provisional_name) != 0 ||
			(!object->valid && rule_is_index(&rule)))
			continue;
		rule.state = object->valid ? RULE_READY : RULE_UNVALIDATED;
		rule.table->provisionals = foreach_delete_current(rule.table->provisionals, cell);
	}
	plan->rules = lappend(plan->rules, memcpy(palloc(sizeof(Rule)), &rule, sizeof(Rule)));
	rule.table->rules = lappend(rule.table->rules, llast(plan->rules));
	return true;
}

bool
plan_add_check(Migration *plan, PlannedTable *table, const char *name, const char *condition)
{
	return plan_add_rule(plan, (Rule){.kind = RULE_CHECK,
									  .table = table,
									  .name = name,
									  .body = psprintf("CHECK (%s)", condition),
									  .broken_by = psprintf("NOT (%s)", condition)});
}

static void
find_columns(PlannedTable *table, const Shape *shape)
{
	Relation relation = table_open(table->record->target, NoLock);

	table->columns = palloc0(table->definition->column_count * sizeof(PlannedColumn));
	for (int i = 0; i < shape->data_count; i++)
	{
		const Recipe *recipe = &shape->recipes[i];
		const char *name = list_nth(table->record->target_columns, i);
		AttrNumber number = get_attnum(table->record->target, name);
		const ValueCodec *codec;
		PlannedColumn *column;

		if (number <= 0 || recipe->source_column < 0)
			continue;
		codec = &shape->source->codec.columns[recipe->source_column];
		column = &table->columns[recipe->source_column];
		column->number = number;
		if (recipe->transform != NULL)
			continue;
		memcpy(&column->attribute, TupleDescAttr(RelationGetDescr(relation), number - 1),
			   ATTRIBUTE_FIXED_PART_SIZE);
		column->name = quote_identifier(name);
		column->converted = recipe->computed;
		column->exact = TypeCategory(column->attribute.atttypid) == TypeCategory(codec->type) &&
						(!recipe->computed || (codec->column->kind <= COLUMN_BIGINT &&
											   planned_column_is_integer(column)));
	}
	table_close(relation, NoLock);
}

/* Why a table gets nothing from a cut-over, or NULL. */
static const char *
find_obstacle(const TableRecord *record)
{
	if (get_rel_relkind(record->target) == RELKIND_FOREIGN_TABLE)
		return "Its target is a foreign table, which gets no constraints or defaults.";
	if (record->options.mode != MODE_MIRROR)
		return "Its target is not a mirror, and so gets no constraints or defaults.";
	if (record->options.source_column != NULL)
		return "Its target merges shards, whose keys and counters do not hold across them.";
	return NULL;
}

static void
add_table(Migration *plan, TableRecord *record)
{
	PlannedTable *table = palloc0(sizeof(PlannedTable));
	const char *obstacle;
	Shape *shape;
	ListCell *cell;

	table->record = record;
	table->definition = record->definition;
	table->shown = shown_read(plan->upstream, record->database, record->name);
	if (record->definition == NULL || !relation_lock_if_exists(record->target, AccessShareLock))
	{
		finding_add_fault(plan, record, "table", "It has no target.  See mysql_cdc.tables.");
		return;
	}
	if (record->life.failed)
		finding_add_fault(plan, record, "table", "It has failed.  mysql_cdc.tables has the cause.");
	if (!record->options.stream)
		finding_add(plan, table, SEVERITY_BLOCKS, "table", NULL,
					"It is not streamed, and lacks all changes since its copy.  Call "
					"mysql_cdc.alter_table() with stream => true.");
	if (!record->options.copy && record->options.mode != MODE_NONE)
		finding_add(plan, table, SEVERITY_BLOCKS, "table", NULL,
					"It was added with copy => false, and lacks the rows from before.  Copy them "
					"with mysql_cdc.resync().");
	obstacle = find_obstacle(record);
	if (obstacle != NULL)
	{
		finding_add(plan, table, SEVERITY_CHANGES, "table", NULL,
					psprintf("%s  No sequence is advanced for it.", obstacle));
		return;
	}
	table->owner = target_lock(record, record->target, AccessShareLock);
	table->schema = get_namespace_name(get_rel_namespace(record->target));
	table->name = target_qualified_name(record->target);
	table->signature = definition_signature(record);
	table->adopted = record->naming == NAMING_ADOPTED;
	table->partitioned = get_rel_relkind(record->target) == RELKIND_PARTITIONED_TABLE;
	shape = shape_of_target(record);
	table->mapping = shape->source;
	table->partial = shape->filtered || !record->options.stream;
	if (shape->filtered)
		finding_add(plan, table, SEVERITY_CHANGES, "table", NULL,
					"Its target has only the rows that pass its filter.");
	if (record->options.adopt && !table->adopted)
		finding_add(plan, table, SEVERITY_CHANGES, "table", NULL,
					"The application's schema had no such table, so its target was created with "
					"the default types.  The application's own migration will find it in the way.");
	find_columns(table, shape);
	foreach(cell, provisional_list(record->target))
	{
		if (((Provisional *) lfirst(cell))->relation == record->target)
			table->provisionals = lappend(table->provisionals, lfirst(cell));
	}
	plan->tables = lappend(plan->tables, table);
}

/*
 * Plans to drop the provisional objects that no rule has claimed.  Constraints are put before
 * indexes, because a foreign key depends on the unique index of its parent.
 */
static void
plan_obsolete(Migration *plan, PlannedTable *table)
{
	Oid schema = get_rel_namespace(table->record->target);
	ListCell *cell;

	foreach(cell, table->provisionals)
	{
		const Provisional *object = lfirst(cell);
		Step *step = plan_make_step(table->owner, object->drop_sql);

		plan->obsolete = OidIsValid(get_relname_relid(object->name, schema)) ?
							 lappend(plan->obsolete, step) :
							 lcons(step, plan->obsolete);
	}
}

static void
plan_all_but_indexes(Migration *plan, PlannedTable *table)
{
	plan_checks(plan, table);
	if (table->adopted)
		plan_adopted(plan, table);
	else
	{
		plan_foreign_keys(plan, table);
		plan_columns(plan, table);
		plan_text(plan, table);
	}
	plan_obsolete(plan, table);
}

static void
plan_each_table(Migration *plan, void (*planner)(Migration *, PlannedTable *))
{
	ListCell *cell;

	foreach(cell, plan->tables)
	{
		PlannedTable *table = lfirst(cell);
		RoleScope scope;

		CHECK_FOR_INTERRUPTS();
		role_scope_enter(&scope, table->owner);
		planner(plan, table);
		role_scope_leave(&scope);
	}
}

Migration *
plan_begin(Upstream *upstream, List *leave_out, CompareAs compare_as)
{
	Migration *plan = palloc0(sizeof(Migration));
	List *ids = table_ids(upstream->source->id);
	ListCell *cell;

	plan->upstream = upstream;
	plan->leave_out = leave_out;
	plan->compare_as = compare_as;
	plan->names = hash_create("planned names", list_length(ids) + 1,
							  &(HASHCTL){.keysize = sizeof(SchemaName),
										 .entrysize = sizeof(SchemaName),
										 .hcxt = CurrentMemoryContext},
							  HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	foreach(cell, gate_databases(plan))
		reserve_names(plan, lfirst(cell));
	list_sort(ids, list_int_cmp);
	foreach(cell, ids)
	{
		TableRecord *record = table_load(lfirst_int(cell));

		if (record != NULL && !record->life.dropped)
			add_table(plan, record);
	}
	return plan;
}

Migration *
plan_make(Upstream *upstream, List *leave_out, CompareAs compare_as)
{
	Migration *plan = plan_begin(upstream, leave_out, compare_as);

	plan_comparisons(plan);
	plan_sequences(plan);
	plan_each_table(plan, plan_indexes);
	plan_each_table(plan, plan_all_but_indexes);
	plan_cascade_order(plan);
	return plan;
}
