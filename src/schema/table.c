/*
 * table.c
 *		Copies and looks into the model of a table.
 */
#include "postgres.h"

#include "schema/lexer.h"

static const char *
copy_text(const char *text)
{
	return text ? pstrdup(text) : NULL;
}

static void *
copy_array(const void *array, int count, size_t element_size)
{
	return count > 0 ? memcpy(palloc(count * element_size), array, count * element_size) : NULL;
}

static void
own_column(SchemaColumn *column)
{
	column->name = copy_text(column->name);
	column->charset = copy_text(column->charset);
	column->collation = copy_text(column->collation);
	column->geometry_type = copy_text(column->geometry_type);
	column->generated = copy_text(column->generated);
	column->comment = copy_text(column->comment);
	column->labels = copy_array(column->labels, column->label_count, sizeof(Bytes));
	for (int i = 0; i < column->label_count; i++)
		column->labels[i] = bytes_copy(column->labels[i].data, column->labels[i].length);
	if (column->default_value.data)
		column->default_value =
			bytes_copy(column->default_value.data, column->default_value.length);
}

static void
own_index(SchemaIndex *index)
{
	index->name = copy_text(index->name);
	index->parts = copy_array(index->parts, index->part_count, sizeof(IndexPart));
	for (int i = 0; i < index->part_count; i++)
		index->parts[i].expression = copy_text(index->parts[i].expression);
}

static void
own_foreign_key(SchemaForeignKey *key)
{
	key->name = copy_text(key->name);
	key->parent_database = copy_text(key->parent_database);
	key->parent_name = copy_text(key->parent_name);
	key->columns = copy_array(key->columns, key->column_count, sizeof(int));
	key->parent_columns = copy_array(key->parent_columns, key->column_count, sizeof(char *));
	for (int i = 0; i < key->column_count; i++)
		key->parent_columns[i] = copy_text(key->parent_columns[i]);
}

SchemaTable *
schema_table_copy(const SchemaTable *table)
{
	SchemaTable *copy = copy_array(table, 1, sizeof(SchemaTable));

	copy->database = copy_text(table->database);
	copy->name = copy_text(table->name);
	copy->engine = copy_text(table->engine);
	copy->charset = copy_text(table->charset);
	copy->collation = copy_text(table->collation);
	copy->comment = copy_text(table->comment);
	copy->columns = copy_array(table->columns, table->column_count, sizeof(SchemaColumn));
	copy->indexes = copy_array(table->indexes, table->index_count, sizeof(SchemaIndex));
	copy->foreign_keys =
		copy_array(table->foreign_keys, table->foreign_key_count, sizeof(SchemaForeignKey));
	copy->partitioning = partitioning_copy(table->partitioning);
	for (int i = 0; i < copy->column_count; i++)
		own_column(&copy->columns[i]);
	for (int i = 0; i < copy->index_count; i++)
		own_index(&copy->indexes[i]);
	for (int i = 0; i < copy->foreign_key_count; i++)
		own_foreign_key(&copy->foreign_keys[i]);
	return copy;
}

int
schema_find_column(const SchemaTable *table, const char *name)
{
	for (int i = 0; i < table->column_count; i++)
		if (schema_names_equal(table->columns[i].name, name))
			return i;
	return -1;
}

void
schema_recall_implicit(SchemaTable *table, const SchemaTable *earlier)
{
	for (SchemaIndex *index = table->indexes; index < table->indexes + table->index_count; index++)
		for (int i = 0; index->kind == INDEX_PLAIN && i < earlier->index_count; i++)
			index->implicit |= earlier->indexes[i].implicit &&
							   schema_names_equal(earlier->indexes[i].name, index->name);
}

static bool
identifies_rows(const SchemaTable *table, const SchemaIndex *index)
{
	if (index->kind != INDEX_UNIQUE)
		return index->kind == INDEX_PRIMARY;
	for (const IndexPart *part = index->parts; part < index->parts + index->part_count; part++)
		if (part->column < 0 || part->prefix > 0 || !table->columns[part->column].not_null)
			return false;
	return true;
}

const SchemaIndex *
schema_row_key(const SchemaTable *table)
{
	/* A primary key always comes first. */
	for (int i = 0; i < table->index_count; i++)
		if (identifies_rows(table, &table->indexes[i]))
			return &table->indexes[i];
	return NULL;
}

bool
schema_label_is_uncertain(Bytes label)
{
	return strstr(label.data, LABEL_UNKNOWN_MARK) != NULL;
}

Bytes
schema_label_make_uncertain(Bytes label)
{
	StringInfoData marked;

	initStringInfo(&marked);
	for (int i = 0; i < label.length; i++)
	{
		if (label.data[i] == '?')
			appendStringInfoString(&marked, LABEL_UNKNOWN_MARK);
		else
			appendStringInfoChar(&marked, label.data[i]);
	}
	return (Bytes){marked.data, marked.len};
}
