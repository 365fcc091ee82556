/*
 * apply.c
 *		Makes a new definition out of an old one and a statement's changes.
 *
 * A "definition" is our model of a MySQL table (table.h), and "the server" is MySQL or MariaDB.
 * The parser reduces CREATE TABLE or ALTER TABLE to lists of changes (changes.h).  apply_changes()
 * applies them to a Draft in a fixed order: table options, columns, foreign keys, indexes and
 * partitions.  Later steps depend on earlier ones; for example, columns inherit the table's
 * collation, and keys refer to the new column numbers.  The old definition is never modified.
 *
 * A statement can have two special outcomes.  If we cannot tell what the new definition is, we
 * record a `problem`, and return no definition.  If the definition is certain but the rows may have
 * changed without row events, we record a `copy_reason`, which tells the caller that its copy of
 * the rows cannot be trusted.
 *
 * The server ran the statement successfully.  So if a change does not fit, such as dropping a
 * column that does not exist, our old definition must differ from the server's.  We report that as
 * a problem, and never try to repair it.
 */
#include "postgres.h"

#include "schema/apply.h"

void
draft_fail(Draft *draft, const char *problem)
{
	if (!draft->problem)
		draft->problem = problem;
}

const Edit *
draft_take_edit(Draft *draft, EditKind kind, const char *name)
{
	for (int i = 0; i < draft->changes->edit_count; i++)
	{
		const Edit *edit = &draft->changes->edits[i];

		if (edit->kind == kind && !draft->edits_used[i] && schema_names_equal(edit->name, name))
		{
			draft->edits_used[i] = true;
			return edit;
		}
	}
	return NULL;
}

int
draft_successor(const Draft *draft, int old_column)
{
	const SchemaTable *table = draft->table;

	/*
	 * If a statement drops a column and adds another of the same name, the new column replaces the
	 * old column in keys.
	 */
	for (int i = 0; i < table->column_count; i++)
		if (draft->old_places[i] == old_column ||
			(draft->old_places[i] < 0 &&
			 schema_names_equal(table->columns[i].name, draft->old->columns[old_column].name)))
			return i;
	return -1;
}

/* Whether a table that moves to or from this engine keeps its rows as they are. */
static bool
is_faithful_engine(const char *engine)
{
	static const char *const engines[] = {"innodb",	 "myisam",	"aria",	 "memory",
										  "archive", "rocksdb", "tokudb"};

	for (size_t i = 0; i < lengthof(engines); i++)
		if (strcmp(engine, engines[i]) == 0)
			return true;
	return false;
}

static const char *
choose_table_collation(Draft *draft, CharsetClause clause)
{
	const StatementContext *context = draft->context;
	const char *inherited = draft->table->collation;
	const char *problem = NULL;
	const char *collation;

	if (clause.charset && strcmp(clause.charset, "default") == 0)
		inherited = NULL;

	/* Asking for the database's collation may cost a query, so try without it first. */
	collation = collation_choose(context, clause, inherited, &problem);
	if (!collation && !inherited && context->database_collation)
		collation = collation_choose(
			context, clause, context->database_collation(context->arg, draft->table->database),
			&problem);
	if (!collation)
		draft_fail(draft, problem);
	return collation;
}

static void
apply_options(Draft *draft)
{
	const Changes *changes = draft->changes;
	SchemaTable *table = draft->table;

	if (changes->engine && strcmp(changes->engine, table->engine) != 0)
	{
		if (!is_faithful_engine(table->engine) || !is_faithful_engine(changes->engine))
			draft->copy_reason = psprintf("the table's engine became \"%s\"", changes->engine);
		table->engine = changes->engine;
	}
	if (changes->sets_comment)
		table->comment = changes->comment;
	table->versioned = (table->versioned || changes->adds_versioning) && !changes->drops_versioning;

	if (changes->converts)
		table->collation = draft->conversion = choose_table_collation(draft, changes->conversion);
	if (changes->creates || changes->charset.charset || changes->charset.collation)
		table->collation = choose_table_collation(draft, changes->charset);
	if (table->collation)
		table->charset = collation_charset_name(table->collation);
}

/* MariaDB shows the implicit default of some columns as if it had been given. */
static void
show_implicit_defaults(Draft *draft)
{
	for (int i = 0; flavor_has(draft->context->flavor, TRAIT_SHOWS_IMPLICIT_DEFAULTS) &&
					i < draft->table->column_count;
		 i++)
	{
		SchemaColumn *column = &draft->table->columns[i];

		if ((column->on_update_now || column->compressed) && column->not_null &&
			column->default_kind == DEFAULT_NONE && !column->generated &&
			schema_implicit_default(column, &column->default_value))
			column->default_kind = DEFAULT_CONSTANT;
	}
}

static void
check_edits_used(Draft *draft)
{
	for (int i = 0; i < draft->changes->edit_count; i++)
	{
		const Edit *edit = &draft->changes->edits[i];

		/*
		 * We do not keep CHECK constraints, so assume that DROP CONSTRAINT of an unknown name drops
		 * a CHECK.
		 */
		if (!draft->edits_used[i] && !edit->conditional && edit->kind != EDIT_DROP_CONSTRAINT)
			draft_fail(draft, psprintf("the table has nothing named \"%s\"", edit->name));
	}
}

static Alteration *
apply_changes(const Changes *changes, const SchemaTable *old)
{
	static void (*const steps[])(Draft *) = {
		apply_options,	  apply_columns,		  apply_foreign_keys, apply_indexes,
		apply_partitions, show_implicit_defaults, check_edits_used};
	Alteration *alteration = palloc0(sizeof(Alteration));
	SchemaTable table = *old;
	Draft draft = {
		.context = changes->context,
		.changes = changes,
		.old = old,
		.table = &table,
		.edits_used = palloc0(changes->edit_count + 1),
		.problem = changes->problem,
		.copy_reason = changes->copy_reason,
	};

	for (size_t i = 0; i < lengthof(steps) && !draft.problem; i++)
		steps[i](&draft);

	alteration->copy_reason = draft.problem ? draft.problem : draft.copy_reason;
	if (!draft.problem)
	{
		alteration->table = schema_table_copy(&table);
		alteration->old_places = draft.old_places;
		alteration->emptied_partitions = draft.emptied_partitions;
		alteration->truncates = changes->partitions.action == PARTITIONS_TRUNCATE_ALL;
	}
	return alteration;
}

Alteration *
statement_alter_table(const Statement *statement, const SchemaTable *table)
{
	Assert(statement->kind == STATEMENT_ALTER_TABLE);
	return apply_changes(statement->body, table);
}

SchemaTable *
statement_create_table(const Statement *statement, const SchemaTable *like, const char **problem)
{
	SchemaTable table = {.engine = "innodb"};
	Alteration *alteration;

	*problem = statement->body->problem;
	if (!*problem && statement->kind != STATEMENT_CREATE_TABLE)
		*problem = "the statement does not create a base table";
	if (*problem)
		return NULL;
	if (statement->like && !like)
	{
		*problem = psprintf("the definition of table \"%s\" is not known", statement->like->name);
		return NULL;
	}

	if (statement->like)
		table = *like;
	table.database = statement->tables[0].database;
	table.name = statement->tables[0].name;
	table.foreign_key_count = 0;
	if (statement->like)
		return schema_table_copy(&table);

	alteration = apply_changes(statement->body, &table);
	if (!alteration->table)
		*problem = alteration->copy_reason;
	return alteration->table;
}
