/*
 * apply_foreign_keys.c
 *		The new list of foreign keys, and the names that the server gives them.
 *
 * A later DROP FOREIGN KEY refers to a key by name, so we must name unnamed keys exactly as the
 * server does.  The name is "<table>_ibfk_<n>", or just "<n>" in newer MariaDB, where n continues
 * from the highest such number in the old table.  Renaming a table also renames the keys whose
 * names start with "<table>_ibfk_".
 */
#include "postgres.h"

#include "schema/apply.h"

#define GENERATED_INFIX "_ibfk_"

const char *
schema_key_name_prefix(const char *table_name)
{
	return psprintf("%s" GENERATED_INFIX, table_name);
}

/* What follows "<table>_ibfk_" in a name, or NULL. */
static const char *
generated_suffix(const char *name, const char *table_name)
{
	const char *prefix = schema_key_name_prefix(table_name);
	size_t length = strlen(prefix);

	return strncmp(name, prefix, length) == 0 && name[length] ? name + length : NULL;
}

static int
highest_generated_number(const Draft *draft)
{
	const SchemaTable *old = draft->old;
	int highest = 0;

	for (int i = 0; i < old->foreign_key_count; i++)
	{
		const char *name = old->foreign_keys[i].name;
		const char *suffix = flavor_has(draft->context->flavor, TRAIT_NUMBERED_FOREIGN_KEYS) ?
								 name :
								 generated_suffix(name, old->name);

		if (suffix && *suffix != '0' && strlen(suffix) < 10 &&
			suffix[strspn(suffix, "0123456789")] == '\0')
			highest = Max(highest, atoi(suffix));
	}
	return highest;
}

static bool
refers_to_itself(const SchemaTable *table, const SchemaForeignKey *key)
{
	return strcmp(key->parent_database, table->database) == 0 &&
		   strcmp(key->parent_name, table->name) == 0;
}

static int
surviving_column(Draft *draft, const SchemaForeignKey *key, int old_column)
{
	int column = old_column < 0 ? -1 : draft_successor(draft, old_column);

	if (column < 0)
		draft_fail(draft, psprintf("foreign key \"%s\" lost a column", key->name));
	return Max(column, 0);
}

static bool
may_copy_rows(const Draft *draft)
{
	for (int i = 0; i < draft->old->index_count; i++)
		if (draft->old->indexes[i].long_hash)
			return true;
	return draft->changes->action_count > 1;
}

static void
carry_over(Draft *draft, const SchemaForeignKey *old)
{
	SchemaTable *table = draft->table;
	SchemaForeignKey key = *old;

	if (draft_take_edit(draft, EDIT_DROP_FOREIGN_KEY, key.name))
		return;
	if (draft_take_edit(draft, EDIT_DROP_CONSTRAINT, key.name))
	{
		/*
		 * MariaDB ignores DROP CONSTRAINT for a foreign key if it executes the ALTER TABLE by
		 * copying the table.  We cannot tell for sure whether it did.
		 */
		if (flavor_has(draft->context->flavor, TRAIT_DROP_CONSTRAINT_MAY_BE_IGNORED) &&
			may_copy_rows(draft))
			draft_fail(draft, psprintf("foreign key \"%s\" may not have been dropped", key.name));
		return;
	}

	key.columns = palloc(key.column_count * sizeof(int));
	key.parent_columns = palloc(key.column_count * sizeof(char *));
	for (int i = 0; i < key.column_count; i++)
	{
		int parent = refers_to_itself(table, old) ?
						 schema_find_column(draft->old, old->parent_columns[i]) :
						 -1;

		key.columns[i] = surviving_column(draft, old, old->columns[i]);
		key.parent_columns[i] = parent < 0 ?
									old->parent_columns[i] :
									table->columns[surviving_column(draft, old, parent)].name;
	}
	table->foreign_keys[table->foreign_key_count++] = key;
}

static bool
has_foreign_key(const SchemaTable *table, const char *name)
{
	for (int i = 0; i < table->foreign_key_count; i++)
		if (schema_names_equal(table->foreign_keys[i].name, name))
			return true;
	return false;
}

static void
add_foreign_key(Draft *draft, const ForeignKeyChange *change, int *last_number)
{
	SchemaTable *table = draft->table;
	SchemaForeignKey key = change->key;

	if (change->conditional && key.name && has_foreign_key(table, key.name))
		return;

	/* Versions of MariaDB differ in whether a key that the statement drops still exists. */
	if (change->conditional && key.name && draft->old && has_foreign_key(draft->old, key.name))
		draft_fail(draft, psprintf("foreign key \"%s\" is both dropped and added", key.name));
	if (!key.name && flavor_has(draft->context->flavor, TRAIT_NUMBERED_FOREIGN_KEYS))
		key.name = psprintf("%d", ++*last_number);
	else if (!key.name)
		key.name = psprintf("%s" GENERATED_INFIX "%d", table->name, ++*last_number);
	if (!key.parent_database)
		key.parent_database = table->database;
	if (!key.parent_columns)
		draft_fail(draft,
				   psprintf("foreign key \"%s\" does not list its parent's columns", key.name));

	key.columns = palloc(key.column_count * sizeof(int));
	for (int i = 0; i < key.column_count; i++)
		if ((key.columns[i] = schema_find_column(table, change->columns[i])) < 0)
			draft_fail(draft, psprintf("column \"%s\" is not known", change->columns[i]));
	table->foreign_keys[table->foreign_key_count++] = key;
}

static int
compare_foreign_keys(const void *a, const void *b)
{
	return strcmp(((const SchemaForeignKey *) a)->name, ((const SchemaForeignKey *) b)->name);
}

/* InnoDB runs the actions of a table's foreign keys in the order of their names. */
static void
sort_foreign_keys(SchemaTable *table)
{
	if (table->foreign_key_count > 1)
		qsort(table->foreign_keys, table->foreign_key_count, sizeof(SchemaForeignKey),
			  compare_foreign_keys);
}

static bool
keeps_foreign_keys(const SchemaTable *table)
{
	return strcmp(table->engine, "innodb") == 0 || strcmp(table->engine, "ndbcluster") == 0;
}

void
apply_foreign_keys(Draft *draft)
{
	const Changes *changes = draft->changes;
	SchemaTable *table = draft->table;
	int last_number = highest_generated_number(draft);

	table->foreign_keys = palloc((draft->old->foreign_key_count + changes->foreign_key_count + 1) *
								 sizeof(SchemaForeignKey));
	table->foreign_key_count = 0;
	for (int i = 0; i < draft->old->foreign_key_count; i++)
		carry_over(draft, &draft->old->foreign_keys[i]);

	/*
	 * Engines without foreign keys accept foreign key clauses and ignore them.  Dropping a key that
	 * does not exist is therefore not an error there.
	 */
	if (!keeps_foreign_keys(draft->old))
		for (int i = 0; i < changes->edit_count; i++)
			draft->edits_used[i] |= changes->edits[i].kind == EDIT_DROP_FOREIGN_KEY;
	if (keeps_foreign_keys(table) || changes->stored)
		for (int i = 0; i < changes->foreign_key_count && !draft->problem; i++)
			add_foreign_key(draft, &changes->foreign_keys[i], &last_number);
	if (table->foreign_key_count > MAX_ELEMENTS)
		draft_fail(draft, "the table has too many foreign keys");
	if (!changes->stored)
		sort_foreign_keys(table);
}

bool
schema_generates_from(const SchemaTable *table, const SchemaForeignKey *key)
{
	for (int i = 0; i < table->column_count; i++)
	{
		bool *in_key;

		/* InnoDB starts a new period for a system-versioned row whenever it changes. */
		if (table->columns[i].row_start)
			return true;
		if (!table->columns[i].generated)
			continue;
		in_key = palloc0(table->column_count);
		for (int part = 0; part < key->column_count; part++)
			in_key[key->columns[part]] = true;
		if (expression_mentions(table->columns[i].generated, table, in_key))
			return true;
	}
	return false;
}

void
schema_set_table_name(SchemaTable *table, const char *database, const char *name)
{
	for (int i = 0; i < table->foreign_key_count; i++)
	{
		SchemaForeignKey *key = &table->foreign_keys[i];
		const char *suffix = generated_suffix(key->name, table->name);

		if (suffix)
			key->name = psprintf("%s" GENERATED_INFIX "%s", name, suffix);
	}
	table->database = pstrdup(database);
	table->name = pstrdup(name);
	sort_foreign_keys(table);
}

void
schema_rename_table(SchemaTable *table, const char *database, const char *name)
{
	for (int i = 0; i < table->foreign_key_count; i++)
	{
		SchemaForeignKey *key = &table->foreign_keys[i];

		if (!refers_to_itself(table, key))
			continue;
		key->parent_database = pstrdup(database);
		key->parent_name = pstrdup(name);
	}
	schema_set_table_name(table, database, name);
}
