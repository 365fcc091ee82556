/*
 * mapping.c
 *		How the rows of one MySQL table become those of one Postgres table.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "fmgr.h"
#include "mb/pg_wchar.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"

#include "catalog/events.h"
#include "relation/mapping.h"

#define MAX_KEY_VALUE_TEXT 1000

static void
add_key_column(RowKey *key, int column)
{
	if (key->includes[column])
		return;
	key->includes[column] = true;
	key->columns[key->count++] = column;
}

static bool
key_covers(const RowKey *key, const SchemaIndex *index)
{
	for (int i = 0; i < index->part_count; i++)
		if (!key->includes[index->parts[i].column])
			return false;
	return true;
}

RowKey
row_key_choose(const SchemaTable *definition, const TableOptions *options)
{
	const SchemaIndex *own = schema_row_key(definition);
	RowKey key = {
		.columns = palloc(definition->column_count * sizeof(int)),
		.includes = palloc0(definition->column_count * sizeof(bool)),
		.keyless = own == NULL && options->key == NIL,
	};
	int64 size = 0;
	ListCell *cell;

	foreach(cell, options->key)
	{
		int column = schema_find_column(definition, lfirst(cell));

		if (column < 0)
			ereport(
				ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
				errmsg("key column \"%s\" does not exist in MySQL table %s.%s",
					   (char *) lfirst(cell), definition->database, definition->name),
				errhint("Name the table's columns in \"key\", or use '{}' for MySQL's own key."));
		add_key_column(&key, column);
	}
	key.declared = options->key != NIL && !(own != NULL && key_covers(&key, own));
	for (int i = 0; options->key == NIL && own != NULL && i < own->part_count; i++)
		add_key_column(&key, own->parts[i].column);
	for (int i = 0; key.keyless && i < definition->column_count; i++)
		add_key_column(&key, i);

	for (int i = 0; i < key.count; i++)
		size += value_max_size(&definition->columns[key.columns[i]]);
	key.hashed = key.keyless || size > MAX_BTREE_KEY_SIZE || key.count > INDEX_MAX_KEYS;
	return key;
}

RowKey
row_key_of_columns(const SchemaTable *definition, const bool *columns)
{
	RowKey key = {
		.columns = palloc(definition->column_count * sizeof(int)),
		.includes = palloc0(definition->column_count * sizeof(bool)),
		.keyless = true,
		.hashed = true,
	};

	for (int i = 0; i < definition->column_count; i++)
		if (columns[i])
			add_key_column(&key, i);
	return key;
}

/* A column that was made before PostGIS was installed stays bytea. */
static Oid
geometry_type_for(const TableRecord *table, const SchemaColumn *column)
{
	int known = table->definition ? schema_find_column(table->definition, column->name) : -1;

	if (known < 0 || table->definition->columns[known].kind != COLUMN_GEOMETRY)
		return value_geometry_type();
	for (int i = 0; i < list_length(table->column_origins); i++)
	{
		AttrNumber number = get_attnum(table->target, list_nth(table->target_columns, i));

		if (list_nth_int(table->column_origins, i) == known &&
			get_atttype(table->target, number) == BYTEAOID)
			return InvalidOid;
	}
	return value_geometry_type();
}

Mapping *
mapping_create_keyed(const TableRecord *table, const SchemaTable *definition, RowKey key,
					 int server_version)
{
	Mapping *mapping = palloc0(sizeof(Mapping));

	mapping->table = table;
	mapping->definition = definition;
	mapping->key = key;
	mapping->relation = table->target;
	mapping->column_names = table->target_columns;
	mapping->codec.column_count = definition->column_count;
	mapping->codec.converting = -1;
	mapping->codec.columns = palloc0(definition->column_count * sizeof(ValueCodec));
	for (int i = 0; i < definition->column_count; i++)
	{
		const SchemaColumn *column = &definition->columns[i];

		value_codec_init(&mapping->codec.columns[i], column,
						 column->kind == COLUMN_GEOMETRY ? geometry_type_for(table, column) :
														   InvalidOid,
						 server_version);
	}
	return mapping;
}

char *
mapping_value_text(const Mapping *mapping, int column, Datum value)
{
	Oid output;
	bool is_varlena;

	getTypeOutputInfo(mapping->codec.columns[column].type, &output, &is_varlena);
	return OidOutputFunctionCall(output, value);
}

char *
mapping_key_text(const Mapping *mapping, const Datum *values, const bool *nulls)
{
	StringInfoData names;
	StringInfoData texts;

	initStringInfo(&names);
	initStringInfo(&texts);
	for (int i = 0; i < mapping->key.count; i++)
	{
		int column = mapping->key.columns[i];
		const char *separator = i > 0 ? ", " : "";
		const char *text = nulls[i] ? "null" : mapping_value_text(mapping, column, values[i]);

		appendStringInfo(&names, "%s%s", separator, mapping->definition->columns[column].name);
		appendStringInfo(&texts, "%s%.*s", separator,
						 pg_mbcliplen(text, (int) strlen(text), MAX_KEY_VALUE_TEXT), text);
	}
	return psprintf("(%s)=(%s)", names.data, texts.data);
}

void
mapping_extract_key(const Mapping *mapping, const Row *row, Datum *values, bool *nulls)
{
	for (int i = 0; i < mapping->key.count; i++)
	{
		values[i] = row->values[mapping->key.columns[i]];
		nulls[i] = row->nulls[mapping->key.columns[i]];
	}
}

bool
rows_differ(const Mapping *mapping, const Row *a, const Row *b, int column)
{
	int16 length;
	bool by_value;

	if (a->nulls[column] || b->nulls[column])
		return a->nulls[column] != b->nulls[column];
	if (a->values[column] == b->values[column])
		return false;
	row_type_storage(mapping->codec.columns[column].type, &length, &by_value);
	return !datum_image_eq(a->values[column], b->values[column], by_value, length);
}

bool
mapping_key_changes(const Mapping *mapping, const Row *old, const Row *new)
{
	for (int i = 0; i < mapping->key.count; i++)
	{
		int column = mapping->key.columns[i];

		if (row_has(new, column) && rows_differ(mapping, old, new, column))
			return true;
	}
	return false;
}

void
mapping_check_collision(const Mapping *mapping, const Datum *key, const bool *nulls)
{
	if (mapping->key.declared)
		ereport(
			ERROR, errcode(ERRCODE_UNIQUE_VIOLATION),
			errmsg("the key named for MySQL table %s is not unique", table_label(mapping->table)),
			errdetail("Key %s occurs twice.", mapping_key_text(mapping, key, nulls)),
			errhint(DECLARED_KEY_HINT));
	if (mapping_key_may_be_altered(mapping, key))
		ereport(ERROR, errcode(ERRCODE_UNIQUE_VIOLATION),
				errmsg("two keys of MySQL table %s become equal in Postgres",
					   table_label(mapping->table)),
				errdetail("Both become %s.", mapping_key_text(mapping, key, nulls)),
				errhint(COLLIDING_KEYS_HINT));
}

bool
mapping_key_may_be_altered(const Mapping *mapping, const Datum *values)
{
	for (int i = 0; i < mapping->key.count; i++)
		if (value_may_be_altered(&mapping->codec.columns[mapping->key.columns[i]], values[i]))
			return true;
	return false;
}

void
mapping_record_altered(const Mapping *mapping, const Row *row)
{
	Row *key;
	char *key_text;
	ListCell *cell;

	if (row->altered == NIL)
		return;
	key = row_create(mapping->key.count);
	mapping_extract_key(mapping, row, key->values, key->nulls);
	key_text = mapping_key_text(mapping, key->values, key->nulls);
	foreach(cell, row->altered)
	{
		const AlteredColumn *altered = lfirst(cell);

		altered_value_record(
			mapping->table->id, key_text, mapping->definition->columns[altered->column].name,
			altered->value.reason, (Bytes){altered->value.original, (int) altered->value.length});
	}
}

bool
mapping_constant_default(const SchemaColumn *column, Bytes *fill)
{
	if (column->generated != NULL || column->auto_increment || column->row_start || column->row_end)
		return false;
	if (column->default_kind == DEFAULT_CONSTANT)
		*fill = column->default_value;
	return column->default_kind == DEFAULT_CONSTANT ||
		   (column->default_kind == DEFAULT_NONE &&
			(!column->not_null || schema_implicit_default(column, fill)));
}
