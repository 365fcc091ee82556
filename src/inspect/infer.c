/*
 * infer.c
 *		As much of a table's definition as a TABLE_MAP event tells.
 */
#include "postgres.h"

#include "base/charset.h"
#include "inspect/collation_ids.h"
#include "inspect/infer.h"

static const ColumnKind kinds[PG_UINT8_MAX + 1] = {
	[LOG_TINY] = COLUMN_TINYINT,
	[LOG_SHORT] = COLUMN_SMALLINT,
	[LOG_INT24] = COLUMN_MEDIUMINT,
	[LOG_LONG] = COLUMN_INT,
	[LOG_LONGLONG] = COLUMN_BIGINT,
	[LOG_DECIMAL] = COLUMN_DECIMAL,
	[LOG_FLOAT] = COLUMN_FLOAT,
	[LOG_DOUBLE] = COLUMN_DOUBLE,
	[LOG_BIT] = COLUMN_BIT,
	[LOG_YEAR] = COLUMN_YEAR,
	[LOG_DATE] = COLUMN_DATE,
	[LOG_TIME] = COLUMN_TIME,
	[LOG_OLD_TIME] = COLUMN_TIME,
	[LOG_DATETIME] = COLUMN_DATETIME,
	[LOG_OLD_DATETIME] = COLUMN_DATETIME,
	[LOG_TIMESTAMP] = COLUMN_TIMESTAMP,
	[LOG_OLD_TIMESTAMP] = COLUMN_TIMESTAMP,
	[LOG_STRING] = COLUMN_TEXT,
	[LOG_VARCHAR] = COLUMN_TEXT,
	[LOG_VARCHAR_COMPRESSED] = COLUMN_TEXT,
	[LOG_BLOB] = COLUMN_TEXT,
	[LOG_BLOB_COMPRESSED] = COLUMN_TEXT,
	[LOG_ENUM] = COLUMN_ENUM,
	[LOG_SET] = COLUMN_SET,
	[LOG_JSON] = COLUMN_JSON,
	[LOG_GEOMETRY] = COLUMN_GEOMETRY,
	[LOG_VECTOR] = COLUMN_VECTOR,
};

static void
infer_labels(SchemaColumn *column, const LogColumn *logged)
{
	const Charset *charset = charset_find(column->charset ? column->charset : "utf8mb4");

	if (logged->label_count == 0)
	{
		/*
		 * Without labels, show the stored number as an unsigned integer of the same size.  The
		 * arithmetic relies on the integer kinds being declared in order of size.
		 */
		column->kind = logged->size > 4 ? COLUMN_BIGINT : COLUMN_TINYINT + logged->size - 1;
		column->is_unsigned = true;
		return;
	}
	column->label_count = logged->label_count;
	column->labels = palloc(logged->label_count * sizeof(Bytes));
	for (int i = 0; i < logged->label_count; i++)
	{
		StringInfoData label;

		initStringInfo(&label);
		charset_to_utf8(charset ? charset : charset_find("utf8mb4"), logged->labels[i],
						logged->label_lengths[i], &label);
		column->labels[i] = (Bytes){label.data, label.len};
	}
}

static SchemaColumn
infer_column(const LogColumn *logged, int number)
{
	const Charset *utf8 = charset_find("utf8mb4");
	bool named = logged->name && charset_is_clean_utf8(utf8, logged->name, strlen(logged->name));
	SchemaColumn column = {
		.name = named ? logged->name : psprintf("@%d", number + 1),
		.kind = kinds[logged->type],
		.length = logged->precision,
		.scale = logged->scale,
		.is_unsigned = logged->is_unsigned == 1,
		.charset = collation_id_charset(logged->collation),
	};

	if (column.kind == COLUMN_ENUM || column.kind == COLUMN_SET)
		infer_labels(&column, logged);
	else if (column.kind == COLUMN_TEXT && column.charset && strcmp(column.charset, "binary") == 0)
	{
		column.kind = logged->type == LOG_STRING ? COLUMN_BINARY : COLUMN_VARBINARY;
		column.length = (int) logged->size;
	}
	return column;
}

SchemaTable *
infer_definition(const TableMap *map)
{
	SchemaTable *table = palloc0(sizeof(SchemaTable));
	SchemaIndex *key = table->indexes = palloc0(sizeof(SchemaIndex));

	table->database = map->database;
	table->name = map->name;
	table->column_count = map->column_count;
	table->columns = palloc(map->column_count * sizeof(SchemaColumn));
	key->kind = INDEX_PRIMARY;
	key->parts = palloc(map->column_count * sizeof(IndexPart));
	for (int i = 0; i < map->column_count; i++)
	{
		table->columns[i] = infer_column(&map->columns[i], i);
		table->columns[i].not_null = !map->columns[i].nullable;
		if (map->columns[i].in_primary_key)
			key->parts[key->part_count++] = (IndexPart){.column = i};
	}
	table->index_count = key->part_count > 0;
	return table;
}
