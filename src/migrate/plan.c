/*
 * plan.c
 *		Gathers what a source's targets lack before an application can write to them.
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
#include "migrate/plan.h"
#include "relation/relation.h"
#include "shape/shape.h"
#include "target/provisional.h"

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

static bool
is_among(const char *name, List *names)
{
	ListCell *cell;

	foreach(cell, names)
	{
		if (lfirst(cell) != NULL && strcmp(lfirst(cell), name) == 0)
			return true;
	}
	return false;
}

static bool
constraint_name_is_free(const PlannedTable *table, const char *name)
{
	return !is_among(name, table->names) &&
		   !ConstraintNameIsUsed(CONSTRAINT_RELATION, table->record->target, name);
}

char *
plan_constraint_name(PlannedTable *table, const char *name)
{
	char *folded = schema_fold_name(name);
	char *chosen = makeObjectName(folded, NULL, NULL);

	for (int attempt = 1; !constraint_name_is_free(table, chosen); attempt++)
		chosen = makeObjectName(folded, NULL, psprintf("%d", attempt));
	table->names = lappend(table->names, chosen);
	return chosen;
}

char *
plan_schema_name(Migration *plan, PlannedTable *table, const char *detail, const char *label)
{
	Oid target = table->record->target;
	Oid schema = get_rel_namespace(target);

	for (int attempt = 0;; attempt++)
	{
		char *name = makeObjectName(relation_name(target), detail ? schema_fold_name(detail) : NULL,
									attempt > 0 ? psprintf("%s%d", label, attempt) : label);
		char *key = psprintf("%u.%s", schema, name);

		if (is_among(key, plan->names) || !constraint_name_is_free(table, name) ||
			OidIsValid(get_relname_relid(name, schema)) ||
			SearchSysCacheExists3(PROCNAMEARGSNSP, CStringGetDatum(name),
								  PointerGetDatum(buildoidvector(NULL, 0)),
								  ObjectIdGetDatum(schema)))
			continue;
		plan->names = lappend(plan->names, key);
		table->names = lappend(table->names, name);
		return name;
	}
}

Step *
plan_make_step(Oid role, const char *sql)
{
	Step *step = palloc(sizeof(Step));

	*step = (Step){role, sql};
	return step;
}

void
plan_add_step(Migration *plan, Oid role, const char *sql)
{
	plan->steps = lappend(plan->steps, plan_make_step(role, sql));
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

/* Partitions come and go every night, and a validation does not rest on them. */
static char *
definition_signature(const TableRecord *table)
{
	SchemaTable definition = *table->definition;

	definition.partitioning = NULL;
	return schema_render(&definition);
}

/* All that a validation rests on.  Workers fire no foreign key triggers, and rely on MySQL's. */
static char *
rule_signature(const Rule *rule)
{
	const TableRecord *table = rule->table->record;
	char *signature =
		psprintf("%d %s %s %s", table->id, rule->name, rule->body, definition_signature(table));

	if (rule->parent == NULL)
		return signature;
	return psprintf("%s %s " INT64_FORMAT " " INT64_FORMAT, signature,
					definition_signature(rule->parent->record),
					provisional_count_unchecked(table->id),
					provisional_count_unchecked(rule->parent->record->id));
}

bool
plan_add_rule(Migration *plan, Rule rule)
{
	const TableRecord *record = rule.table->record;
	ListCell *cell;

	if (finding_is_left_out(
			plan,
			&(Finding){.database = record->database, .table = record->name, .name = rule.name}))
		return false;
	rule.provisional_name = provisional_name(rule_signature(&rule));
	foreach(cell, rule.table->provisionals)
	{
		const Provisional *object = lfirst(cell);

		if (strcmp(object->name, rule.provisional_name) != 0 ||
			(!object->valid && rule.kind == RULE_UNIQUE))
			continue;
		rule.state = object->valid ? RULE_READY : RULE_UNVALIDATED;
		rule.table->provisionals = foreach_delete_current(rule.table->provisionals, cell);
	}
	plan->rules = lappend(plan->rules, memcpy(palloc(sizeof(Rule)), &rule, sizeof(Rule)));
	return true;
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

		if (number <= 0 || recipe->origin < 0)
			continue;
		codec = &shape->source->codec.columns[recipe->origin];
		column = &table->columns[recipe->origin];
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
		finding_add(plan, table, SEVERITY_BLOCKS, "table", NULL,
					"It has no target.  See mysql_cdc.tables.");
		return;
	}
	if (record->life.failed)
		finding_add(plan, table, SEVERITY_BLOCKS, "table", NULL,
					"It has failed.  mysql_cdc.tables has the cause.");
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
	table->adopted = record->naming == NAMING_ADOPTED;
	table->partitioned = get_rel_relkind(record->target) == RELKIND_PARTITIONED_TABLE;
	shape = shape_of_target(record);
	table->mapping = shape->source;
	table->partial = shape->filtered || !record->options.stream;
	if (table->partial)
		finding_add(plan, table, SEVERITY_CHANGES, "table", NULL,
					shape->filtered ? "Its target has only the rows that pass its filter." :
									  "It is not streamed, and lacks all changes since its copy.");
	if (!record->options.copy)
		finding_add(plan, table, SEVERITY_CHANGES, "table", NULL,
					"It was added with copy => false, and lacks the rows from before.");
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

/* Foreign keys go before the indexes that they use. */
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
plan_all_but_unique_keys(Migration *plan, PlannedTable *table)
{
	plan_checks(plan, table);
	if (table->adopted)
		plan_adopted(plan, table);
	else
	{
		plan_foreign_keys(plan, table);
		plan_columns(plan, table);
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
plan_make(Upstream *upstream, List *leave_out)
{
	Migration *plan = palloc0(sizeof(Migration));
	List *ids = table_ids(upstream->source->id);
	ListCell *cell;

	plan->upstream = upstream;
	plan->leave_out = leave_out;
	list_sort(ids, list_int_cmp);
	foreach(cell, ids)
	{
		TableRecord *record = table_load(lfirst_int(cell));

		if (record != NULL && !record->life.dropped)
			add_table(plan, record);
	}
	plan_sequences(plan);
	plan_each_table(plan, plan_unique_keys);
	plan_each_table(plan, plan_all_but_unique_keys);
	return plan;
}
