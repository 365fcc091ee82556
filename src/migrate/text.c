/*
 * text.c
 *		Plans how text columns compare after the cut-over.
 *
 * Most of MySQL's collations ignore case, while a target compares bytes by default.  We call a
 * column that compares bytes "exact".  Each case-insensitive column should get the nearest
 * comparison that Postgres has, which is citext or an ICU collation (relation/comparison.c).  It
 * stays exact instead if that comparison would merge two keys that MySQL tells apart, or if an
 * object of the user's is in the way.  The two ends of a foreign key must compare alike, so if one
 * end stays exact, the other does too.
 *
 * Changing a column's type or collation ("retyping") rebuilds its indexes.  The preparation leaves
 * that work to the background workers: it stores its choices in the table's options compare_as and
 * exact_columns, as if the user had set them.  Later plans read the choices from there, so that the
 * cut-over need not scan for merged keys again.  If such keys arrive after the preparation, they
 * break the planned unique key, and that blocks the cut-over.
 *
 * A cut-over that was not prepared alters the columns itself, before it adds any constraint.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"

#include "catalog/generation.h"
#include "migrate/run.h"
#include "migrate/text.h"
#include "relation/relation.h"
#include "target/caseless.h"
#include "target/provisional.h"
#include "types/equality.h"

/*
 * These two reasons to stay exact may come from a scan, which the cut-over should not repeat.  So
 * options_for_choices() recognizes them by their addresses, and stores the choice.
 */
static const char would_merge[] =
	"Postgres's nearest comparison would merge keys that MySQL tells apart.  Change those keys, "
	"and call mysql_cdc.prepare_cutover().";
static const char other_end_differs[] = "The other end of its foreign key compares in another way.";

static CompareAs
choice_for(const Migration *plan, const PlannedTable *table)
{
	if (plan->compare_as != COMPARE_AS_UNSAID)
		return plan->compare_as;
	return table->record->options.compare_as == COMPARE_AS_POSTGRES ? COMPARE_AS_POSTGRES :
																	  COMPARE_AS_MYSQL;
}

/* Whether we may choose how a column compares. */
static bool
is_ours(const PlannedTable *table, int number)
{
	const PlannedColumn *column = &table->columns[number];

	return !table->adopted && column->name != NULL && !column->converted &&
		   !caseless_is_overruled(&column->attribute, &table->mapping->codec.columns[number]);
}

static bool
is_retyped(const PlannedTable *table, int number)
{
	const PlannedColumn *column = &table->columns[number];

	return is_ours(table, number) && column->comparison != comparison_held(&column->attribute);
}

/* The name by which comparison_wanted() knows a column. */
static char *
shaped_name(const PlannedTable *table, int number)
{
	const char *name = table->definition->columns[number].name;
	const char *renamed = option_map_find(table->record->options.rename, name);

	return pstrdup(renamed ? renamed : name);
}

/*
 * Whether something of the user's cannot follow the column: a generated column, a publication's
 * filter, a foreign key, an index that needs a deterministic collation, or a view that groups by
 * the primary key, which is replaced.
 */
static bool
has_fixed_dependent(const PlannedTable *table, const PlannedColumn *column)
{
	return catalog_query(
			   "SELECT FROM pg_depend d"
			   " LEFT JOIN pg_constraint k ON classid = 'pg_constraint'::regclass AND k.oid = objid"
			   " LEFT JOIN pg_attrdef a ON classid = 'pg_attrdef'::regclass AND a.oid = objid"
			   " LEFT JOIN pg_index i ON classid = 'pg_class'::regclass AND indexrelid = objid"
			   " WHERE refclassid = 'pg_class'::regclass AND refobjid = $1 AND refobjsubid = $2"
			   " AND (adnum <> $2 OR classid = 'pg_publication_rel'::regclass"
			   "  OR contype = 'f' AND NOT conname::text ^@ $3"
			   "  OR contype = 'p' AND EXISTS (SELECT FROM pg_depend WHERE refclassid = d.classid"
			   "   AND refobjid = d.objid AND deptype = 'n')"
			   "  OR $4 AND EXISTS (SELECT FROM pg_opclass o WHERE o.oid = ANY (indclass)"
			   "   AND opcname::text ~ 'pattern_ops$'))",
			   param_oid(table->record->target), param_int(column->number),
			   param_text(PROVISIONAL_PREFIX), param_bool(column->comparison->collation != NULL))
			   .count > 0;
}

static Provision
provision_for(const PlannedTable *table, const Comparison *comparison)
{
	return caseless_provision(comparison, get_rel_namespace(table->record->target), table->owner);
}

static void
keep_exact(PlannedColumn *column, const char *reason)
{
	column->comparison = NULL;
	column->citext = column->collation = NULL;
	column->why_exact = reason;
}

static void
describe_as_it_is(PlannedColumn *column)
{
	Oid type = getBaseType(column->attribute.atttypid);
	Oid collation = column->attribute.attcollation;

	if (type_is_citext(type))
		column->citext = type_name_sql(type, -1);
	else if (equality_is_loose(type, collation))
		column->collation = generate_collation_name(collation);
}

/*
 * Chooses how one column will compare. *provision caches the result of provision_for() for the
 * comparison *provided, since most columns of a table want the same comparison.
 */
static void
choose_for_column(Migration *plan, PlannedTable *table, int number, const Comparison **provided,
				  Provision *provision)
{
	PlannedColumn *column = &table->columns[number];

	column->comparison = comparison_nearest(&table->definition->columns[number]);
	if (choice_for(plan, table) == COMPARE_AS_POSTGRES)
		keep_exact(column, "That is what compare_as => 'postgres' asks for.");
	else if (column->comparison == NULL)
		keep_exact(column,
				   "Turkish case needs a nondeterministic collation, which lacks LIKE here.");
	else if (!is_retyped(table, number))
		describe_as_it_is(column);
	else if (has_fixed_dependent(table, column))
		keep_exact(column, "An index, a key or another object of yours cannot follow the change.  "
						   "Drop it, and call mysql_cdc.prepare_cutover().");
	else
	{
		if (*provided != column->comparison)
			*provision = provision_for(table, column->comparison);
		*provided = column->comparison;
		if (provision->obstacle != NULL)
			keep_exact(column, provision->obstacle);
		else if (column->comparison->collation == NULL)
			column->citext = provision->name;
		else
		{
			column->collation = provision->name;
			column->lacks_collation = provision->statements != NIL;
		}
		for (int i = 0; i < list_length(provision->statements); i++)
			plan_add_preliminary(plan, InvalidOid, list_nth(provision->statements, i));
		if (column->lacks_collation)
			plan->missing_collations = names_union(plan->missing_collations, provision->statements);
	}
}

static void
choose_for_table(Migration *plan, PlannedTable *table)
{
	const Comparison *provided = NULL;
	Provision provision = {0};

	for (int i = 0; i < table->definition->column_count; i++)
	{
		PlannedColumn *column = &table->columns[i];

		if (is_ours(table, i))
			choose_for_column(plan, table, i, &provided, &provision);
		else if (column->name != NULL)
			describe_as_it_is(column);
	}
}

char *
text_key_sql(const PlannedColumn *column, const char *operand)
{
	/* A read-only transaction cannot create a missing collation, so lower() stands in for it. */
	if (column->citext != NULL || (column->collation && column->lacks_collation && XactReadOnly))
		return psprintf("lower%s", exact_text_sql(operand));
	if (column->collation != NULL)
		return psprintf("(%s COLLATE %s)", operand, column->collation);
	return comparison_held(&column->attribute) ? exact_text_sql(operand) : pstrdup(operand);
}

const char *
text_spelling_sql(const PlannedColumn *column)
{
	return column->citext || column->collation ? exact_text_sql(column->name) : column->name;
}

typedef struct Trial
{
	const Migration *plan;
	void (*work)(void *arg);
	void *arg;
} Trial;

static void
work_with_collations(void *arg)
{
	const Trial *trial = arg;
	ListCell *cell;

	foreach(cell, trial->plan->missing_collations)
		run_step(&(Step){InvalidOid, lfirst(cell)});
	trial->work(trial->arg);
}

void
text_try(const Migration *plan, void (*work)(void *arg), void *arg)
{
	ErrorData *error;

	if (plan->missing_collations == NIL || XactReadOnly)
		work(arg);
	else if ((error = sql_rehearse(work_with_collations, &(Trial){plan, work, arg})) != NULL)
		ReThrowError(error);
}

typedef struct Collision
{
	const PlannedTable *table;
	const char *key;
	bool found;
} Collision;

static void
seek_collision(void *arg)
{
	Collision *collision = arg;
	RoleScope scope;

	role_scope_enter(&scope, collision->table->owner);
	collision->found =
		sql_run(
			"SELECT FROM %1$s WHERE (%2$s) IS NOT NULL GROUP BY %2$s HAVING count(*) > 1 LIMIT 1",
			collision->table->name, collision->key)
			.count > 0;
	role_scope_leave(&scope);
}

/*
 * Whether two rows would come to share a unique key.  The cut-over must not read the rows, so it
 * reuses a preparation's answer.  Only another preparation scans again.
 */
static bool
would_merge_rows(const Migration *plan, const PlannedTable *table, const SchemaIndex *index)
{
	Collision collision = {table};
	List *operands = NIL;
	bool in_doubt = false;

	for (int i = 0; i < index->part_count; i++)
	{
		const IndexPart *part = &index->parts[i];
		const PlannedColumn *column = part->column >= 0 ? &table->columns[part->column] : NULL;

		if (column == NULL || column->name == NULL || (part->prefix > 0 && !column->exact))
			return false;
		operands = lappend(operands, text_key_sql(column, part->prefix > 0 ?
															  psprintf("substr(%s, 1, %d)",
																	   column->name, part->prefix) :
															  column->name));
		in_doubt |=
			column->comparison != NULL && (plan->looks_afresh || is_retyped(table, part->column));
	}
	collision.key = join_texts(operands, ", ");
	if (in_doubt)
		text_try(plan, seek_collision, &collision);
	return collision.found;
}

static void
keep_keys_apart(Migration *plan, PlannedTable *table)
{
	const SchemaTable *definition = table->definition;

	for (int i = 0; !plan->looks_afresh && i < definition->column_count; i++)
		if (table->columns[i].comparison != NULL &&
			names_position(table->record->options.exact_columns, shaped_name(table, i)) >= 0)
			keep_exact(&table->columns[i],
					   "The last preparation found keys that it would merge, here or across a "
					   "foreign key, or an obstacle.  Prepare again once that has changed.");
	for (int i = 0; i < definition->index_count; i++)
	{
		const SchemaIndex *index = &definition->indexes[i];

		if ((index->kind != INDEX_PRIMARY && index->kind != INDEX_UNIQUE) ||
			!would_merge_rows(plan, table, index))
			continue;
		for (int part = 0; part < index->part_count; part++)
			if (table->columns[index->parts[part].column].comparison != NULL)
				keep_exact(&table->columns[index->parts[part].column], would_merge);
	}
}

static const char *
comparison_name(const PlannedColumn *column)
{
	return column->citext ? column->citext : column->collation ? column->collation : "";
}

/*
 * Keeps both ends of a foreign key exact where they would compare differently.  Returns whether it
 * changed either end.
 */
static bool
align_foreign_key(PlannedTable *child, PlannedTable *parent, const SchemaForeignKey *key)
{
	bool changed = false;

	for (int i = 0; parent != NULL && i < key->column_count; i++)
	{
		int number = schema_find_column(parent->definition, key->parent_columns[i]);
		PlannedColumn *ends[] = {&child->columns[key->columns[i]],
								 &parent->columns[Max(number, 0)]};

		/* An adopted child gets no foreign key from us. */
		if (number < 0 || child->adopted || ends[0]->name == NULL || ends[1]->name == NULL ||
			strcmp(comparison_name(ends[0]), comparison_name(ends[1])) == 0)
			continue;
		for (size_t end = 0; end < lengthof(ends); end++)
			if (ends[end]->comparison != NULL)
			{
				keep_exact(ends[end], other_end_differs);
				changed = true;
			}
	}
	return changed;
}

static void
align_foreign_keys(Migration *plan)
{
	bool changed;
	ListCell *cell;

	do
	{
		changed = false;
		foreach(cell, plan->tables)
		{
			PlannedTable *table = lfirst(cell);
			const SchemaForeignKey *keys = table->definition->foreign_keys;

			for (int i = 0; i < table->definition->foreign_key_count; i++)
				changed |= align_foreign_key(table, plan_find_parent(plan, &keys[i]), &keys[i]);
		}
	} while (changed);
}

static void
plan_retyping(Migration *plan, PlannedTable *table)
{
	List *actions = NIL;
	Step *step;

	for (int i = 0; i < table->definition->column_count; i++)
	{
		const PlannedColumn *column = &table->columns[i];

		if (!is_retyped(table, i))
			continue;
		actions =
			lappend(actions, caseless_action(&column->attribute, &table->mapping->codec.columns[i],
											 column->comparison, comparison_name(column)));
		table->retyped_numbers = lappend_int(table->retyped_numbers, column->number);
	}
	if (actions == NIL)
		return;
	table->retyping = join_texts(actions, ", ");
	table->signature = psprintf("%s %s", table->signature, table->retyping);
	step =
		plan_make_step(table->owner, psprintf("ALTER TABLE %s %s", table->name, table->retyping));
	step->retyped = table;
	plan->retypings = lappend(plan->retypings, step);
}

static Oid
find_exact_index(const PlannedTable *table)
{
	SqlRows rows = catalog_query(
		"SELECT indexrelid FROM mysql_cdc.target_indexes i JOIN pg_class c ON relname = i.name::name"
		" JOIN pg_index ON indexrelid = c.oid WHERE table_id = $1 AND source_name = ''"
		" AND indrelid = $2 AND indisunique AND NOT indisprimary",
		param_int(table->record->id), param_oid(table->record->target));
	SqlRow row = sql_row(&rows, 0);

	return rows.count > 0 ? sql_next_oid(&row) : InvalidOid;
}

void
plan_comparisons(Migration *plan)
{
	ListCell *cell;

	foreach(cell, plan->tables)
	{
		PlannedTable *table = lfirst(cell);
		RoleScope scope;

		/* Under our own search_path, the names of collations come out qualified. */
		CHECK_FOR_INTERRUPTS();
		role_scope_enter(&scope, GetUserId());
		choose_for_table(plan, table);
		role_scope_leave(&scope);
		keep_keys_apart(plan, table);
		table->exact_index = find_exact_index(table);
	}
	align_foreign_keys(plan);
	foreach(cell, plan->tables)
		plan_retyping(plan, lfirst(cell));
}

/* Plans to drop the table's exact_index, if a unique key on the same columns takes its place. */
static void
plan_end_of_exact_index(Migration *plan, const PlannedTable *table)
{
	List *numbers =
		sql_ints(catalog_query("SELECT unnest(indkey)::int FROM pg_index WHERE indexrelid = $1",
							   param_oid(table->exact_index)));

	if (!plan_has_unique_key(table, numbers))
		return;
	if (get_index_isreplident(table->exact_index))
		plan_add_step(plan, table->owner,
					  psprintf("ALTER TABLE %s REPLICA IDENTITY DEFAULT", table->name));
	plan_add_step(plan, table->owner,
				  psprintf("DROP INDEX %s", target_qualified_name(table->exact_index)));
}

void
plan_text(Migration *plan, PlannedTable *table)
{
	for (int i = 0; i < table->definition->column_count; i++)
	{
		const PlannedColumn *column = &table->columns[i];
		const ValueCodec *codec = &table->mapping->codec.columns[i];

		/* citext has no length limit, so a CHECK takes over the limit of a varchar. */
		if (column->citext != NULL && !table->adopted && codec->type == VARCHAROID)
			plan_add_check(
				plan, table, plan_column_constraint_name(table, i, "length"),
				psprintf("char_length(%s) <= %d", column->name, (int) codec->column->length));
	}
	if (OidIsValid(table->exact_index))
		plan_end_of_exact_index(plan, table);
}

/* Returns the table options that make the workers alter the target as the plan has chosen. */
static TableOptions
options_for_choices(const Migration *plan, const PlannedTable *table)
{
	TableOptions options = table->record->options;
	bool declined = choice_for(plan, table) == COMPARE_AS_POSTGRES;
	bool matters = table->retyping != NULL || options.compare_as != COMPARE_AS_UNSAID;
	List *exact = NIL;

	for (int i = 0; i < table->definition->column_count; i++)
	{
		const PlannedColumn *column = &table->columns[i];

		if (column->name == NULL || column->comparison != NULL ||
			comparison_nearest(&table->definition->columns[i]) == NULL)
			continue;
		matters |=
			declined || column->why_exact == would_merge || column->why_exact == other_end_differs;
		if (!declined)
			exact = lappend(exact, shaped_name(table, i));
	}
	if (!matters || table->adopted)
		return options;
	options = options_with_names(&options, "exact_columns", exact);
	return options_with_text(&options, "compare_as", declined ? "postgres" : "mysql");
}

static void
hand_over_choices(const Migration *plan, const PlannedTable *table)
{
	TableOptions options = options_for_choices(plan, table);
	int source_id = table->record->source_id;
	const SourceRecord *source;
	TableRecord *record;

	if (table->retyping == NULL && strcmp(options.json, table->record->options.json) == 0)
		return;
	source_lock(source_id, ExclusiveLock);
	source = source_load(source_id);
	record = table_load(table->record->id);
	if (source == NULL || record == NULL ||
		strcmp(record->options.json, table->record->options.json) != 0)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_IN_USE),
			errmsg("MySQL table %s was changed during the preparation", table_label(table->record)),
			errhint("Call mysql_cdc.prepare_cutover() again."));
	generation_advance_for_table(source, record->id);
	record->options = options;
	table_save_options(record);
	if (table->retyping != NULL && !caseless_fit_later(record, source->position.point))
		table_change_options(record, source->position.point);
	run_commit();
}

void
text_prepare(Upstream *upstream, CompareAs compare_as)
{
	Migration *plan = plan_begin(upstream, NIL, compare_as);
	ListCell *cell;

	plan->looks_afresh = true;
	plan_comparisons(plan);
	foreach(cell, plan->preliminaries)
		run_step(lfirst(cell));
	run_commit();
	foreach(cell, plan->tables)
		hand_over_choices(plan, lfirst(cell));
}
