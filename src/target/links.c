/*
 * links.c
 *		The link table, through which cascades find the rows of a shaped table.
 */
#include "postgres.h"

#include "relation/relation.h"
#include "shape/rules.h"
#include "target/drop.h"
#include "target/indexes.h"
#include "target/links.h"
#include "target/staging.h"
#include "types/compatibility.h"

/* Returns the table's own key, or no key if the options exclude its columns. */
static const SchemaIndex *
linking_key(const TableOptions *options, const SchemaTable *definition)
{
	const SchemaIndex *key = schema_row_key(definition);

	for (int i = 0; key != NULL && i < key->part_count; i++)
		if (rules_omit_column(options, definition->columns[key->parts[i].column].name))
			return NULL;
	return key;
}

/*
 * Marks the columns of that key and of the table's cascading foreign keys.  Returns NULL if it has
 * no such foreign keys.
 */
static bool *
linking_columns(const TableOptions *options, const SchemaTable *definition)
{
	const SchemaIndex *key = linking_key(options, definition);
	bool *columns = palloc0(definition->column_count * sizeof(bool));
	bool cascades = false;

	for (int i = 0; key != NULL && i < key->part_count; i++)
		columns[key->parts[i].column] = true;
	for (int i = 0; i < definition->foreign_key_count; i++)
	{
		const SchemaForeignKey *foreign_key = &definition->foreign_keys[i];

		for (int j = 0; foreign_key_cascades(foreign_key) && j < foreign_key->column_count; j++)
			cascades = columns[foreign_key->columns[j]] = true;
	}
	return cascades ? columns : NULL;
}

bool
links_are_needed(const TableOptions *options, const SchemaTable *definition)
{
	return !options_are_plain(options) && options->stream &&
		   linking_columns(options, definition) != NULL;
}

const char *
links_hidden_column(const TableOptions *options, const SchemaTable *definition)
{
	bool *columns =
		links_are_needed(options, definition) ? linking_columns(options, definition) : NULL;

	for (int i = 0; columns != NULL && i < definition->column_count; i++)
		if (columns[i] && rules_hide_column(options, definition->columns[i].name))
			return definition->columns[i].name;
	return NULL;
}

void
links_check(const TableOptions *options, const SchemaTable *definition)
{
	const char *hidden = links_hidden_column(options, definition);

	if (hidden != NULL)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("column \"%s\" of MySQL table %s.%s cannot be left out or replaced", hidden,
					   definition->database, definition->name),
				errdetail("MySQL does not log what cascades do to the table, and following "
						  "them takes that column's values."),
				errhint("Keep the column.  A transform may still add another beside it."));
}

/*
 * If a row cannot be read back from the target, the link table keeps all of its columns that are
 * not hidden.
 */
static bool *
kept_columns(const Shape *shape)
{
	const Mapping *source = shape->source;
	const SchemaTable *definition = source->definition;
	bool *kept = linking_columns(&source->table->options, definition);
	bool all = source->key.keyless || shape->mode == MODE_NONE;

	for (int i = 0; kept != NULL && i < definition->column_count; i++)
		kept[i] |= (all || shape->key_inputs[i]) &&
				   !rules_hide_column(&source->table->options, definition->columns[i].name);
	return kept;
}

Links *
links_of(const Shape *shape)
{
	const Mapping *source = shape->source;
	Links *links;

	if (shape->plain || !OidIsValid(source->table->link_table) || kept_columns(shape) == NULL)
		return NULL;
	links = palloc(sizeof(Links));
	links->kept = kept_columns(shape);
	links->mapping = memcpy(palloc(sizeof(Mapping)), source, sizeof(Mapping));
	links->mapping->relation = source->table->link_table;
	links->mapping->column_names = target_staging_columns(source);
	if (linking_key(&source->table->options, source->definition) == NULL)
		links->mapping->key = row_key_of_columns(source->definition, links->kept);
	return links;
}

Row *
links_row(const Links *links, const Row *source)
{
	int count = links->mapping->codec.column_count;
	Row *row = row_create(count);

	for (int i = 0; i < count; i++)
	{
		row->values[i] = links->kept[i] ? source->values[i] : (Datum) 0;
		row->nulls[i] = !links->kept[i] || source->nulls[i];
	}
	return row;
}

void
links_restore(const Links *links, Row *stored)
{
	int count = links->mapping->codec.column_count;

	for (int i = 0; i < count; i++)
		if (!links->kept[i])
			row_mark_absent(stored, i, count);
}

Shape *
links_shape(const Links *links)
{
	Shape *shape = palloc0(sizeof(Shape));
	int count = links->mapping->codec.column_count;

	shape->plain = true;
	shape->source = shape->target = shape->stored = links->mapping;
	shape->data_count = count;
	shape->used = links->kept;
	shape->mirrored = palloc(count * sizeof(int));
	for (int i = 0; i < count; i++)
		shape->mirrored[i] = i;
	return shape;
}

void
links_create(TableRecord *table, const Shape *shape, bool indexed)
{
	table->link_table = target_create_staging(shape->source);
	if (indexed)
		indexes_build_for_links(links_of(shape)->mapping);
}

void
links_delete_rows(const TableRecord *table)
{
	RoleScope scope;

	if (!OidIsValid(table->link_table))
		return;
	role_scope_enter(&scope, target_lock(table, table->link_table, RowExclusiveLock));
	sql_run("DELETE FROM %s", target_qualified_name(table->link_table));
	role_scope_leave(&scope);
}

void
links_drop(TableRecord *table)
{
	if (target_is_staging(table, table->link_table))
		target_drop(table, table->link_table);
	table->link_table = InvalidOid;
}

bool
links_can_follow(const Shape *old, const Shape *new, const int *old_places)
{
	const Links *links = links_of(old);
	const bool *kept = kept_columns(new);
	const TableRecord *table = new->source->table;

	if (linking_key(&table->target_options, old->source->definition) !=
			linking_key(&table->options, old->source->definition) &&
		table->options.edition != table->target_options.edition)
		return false;
	for (int i = 0; kept != NULL && i < new->source->codec.column_count; i++)
		if (kept[i] && (links == NULL || old_places[i] < 0 || !links->kept[old_places[i]] ||
						!type_change_keeps_values(&old->source->definition->columns[old_places[i]],
												  &new->source->definition->columns[i])))
			return false;
	return !new->plain;
}

void
links_follow(TableRecord *table, const Shape *new, const int *old_places)
{
	Oid before = table->link_table;
	const bool *kept = kept_columns(new);
	StringInfoData values;
	RoleScope scope;

	table->link_table = InvalidOid;
	if (kept != NULL)
	{
		links_create(table, new, false);
		initStringInfo(&values);
		for (int i = 0; i < new->source->codec.column_count; i++)
			appendStringInfo(&values, "%s%s", i > 0 ? ", " : "",
							 kept[i] ? psprintf("c%d", old_places[i] + 1) : "NULL");
		role_scope_enter(&scope, target_lock(table, before, AccessShareLock));
		sql_run("INSERT INTO %s SELECT %s FROM %s", target_qualified_name(table->link_table),
				values.data, target_qualified_name(before));
		role_scope_leave(&scope);
		indexes_build_for_links(links_of(new)->mapping);
	}
	target_drop(table, before);
	table_save_link_table(table);
}
