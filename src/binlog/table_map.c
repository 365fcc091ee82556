/*
 * table_map.c
 *		Reads TABLE_MAP events.
 *
 * A TABLE_MAP event precedes the row events of a table, and says how to split their row images into
 * values.  Its body is laid out as follows, where "packed" is a length-encoded integer:
 *
 *	6 bytes       the table id, by which the row events refer to the map
 *	2             flags
 *	1 + n + 1     the database's name: a length, the name and a NUL
 *	1 + n + 1     the table's name, in the same form
 *	packed        the number of columns
 *	1 each        each column's storage type (LogType)
 *	packed + n    metadata: 0 to 2 bytes for each column, depending on its type
 *	bitmap        the nullable columns
 *
 * Optional fields may follow, depending on binlog_row_metadata.  Each is a one-byte id, a packed
 * length and a value, and gives one property, such as signedness.  A field has entries only for the
 * columns whose type can have that property, so its entries are not numbered like the table's
 * columns; see field_covers().  Unknown fields are skipped.
 */
#include "postgres.h"

#include "binlog/body.h"
#include "binlog/format.h"
#include "binlog/table_map.h"

#define MAX_TEMPORAL_SCALE 6
#define MAX_DECIMAL_PRECISION 65

enum
{
	FIELD_SIGNEDNESS = 1,
	FIELD_DEFAULT_COLLATION = 2,
	FIELD_COLLATIONS = 3,
	FIELD_NAMES = 4,
	FIELD_SET_LABELS = 5,
	FIELD_ENUM_LABELS = 6,
	FIELD_KEY = 8,
	FIELD_KEY_WITH_PREFIXES = 9,
	FIELD_DEFAULT_LABEL_COLLATION = 10,
	FIELD_LABEL_COLLATIONS = 11
};

/* The sizes in bytes of the fixed-size types, not counting any fractional seconds. */
static const uint8 fixed_sizes[] = {
	[LOG_TINY] = 1,		[LOG_SHORT] = 2,		[LOG_INT24] = 3,		 [LOG_LONG] = 4,
	[LOG_LONGLONG] = 8, [LOG_FLOAT] = 4,		[LOG_DOUBLE] = 8,		 [LOG_YEAR] = 1,
	[LOG_DATE] = 3,		[LOG_TIME] = 3,			[LOG_DATETIME] = 5,		 [LOG_TIMESTAMP] = 4,
	[LOG_OLD_TIME] = 3, [LOG_OLD_DATETIME] = 8, [LOG_OLD_TIMESTAMP] = 4,
};

static int
checked(int value, int minimum, int maximum, const char *what)
{
	if (value < minimum || value > maximum)
		report_corruption("A column has a %s of %d.", what, value);
	return value;
}

static void
set_string_size(LogColumn *column, uint32 size)
{
	column->size = size;
	column->prefix_size = size > PG_UINT8_MAX ? 2 : 1;
}

/*
 * CHAR, ENUM and SET are all logged as LOG_STRING, with two bytes of metadata: the real type and
 * the low eight bits of the size.  Bits 0x30 are set in all three type codes, so the server reuses
 * them, inverted, for the two high bits of the size.
 */
static void
read_string_layout(Cursor *metadata, LogColumn *column)
{
	int type = cursor_u8(metadata);
	int size = cursor_u8(metadata) | (~type & 0x30) << 4;

	column->type = type | 0x30;
	if (column->type == LOG_STRING)
		set_string_size(column, size);
	else if (column->type == LOG_ENUM || column->type == LOG_SET)
		column->size = checked(size, 1, column->type == LOG_ENUM ? 2 : 8, "size");
	else
		report_corruption("A string column has type %d.", type);
}

static void
read_layout(Cursor *metadata, LogColumn *column)
{
	switch (column->type)
	{
		case LOG_FLOAT:
		case LOG_DOUBLE:
			column->size = fixed_sizes[column->type];
			checked(cursor_u8(metadata), column->size, column->size, "size");
			break;
		case LOG_TIME:
		case LOG_DATETIME:
		case LOG_TIMESTAMP:
			column->scale = checked(cursor_u8(metadata), 0, MAX_TEMPORAL_SCALE, "scale");
			column->size = fixed_sizes[column->type] + (column->scale + 1) / 2;
			break;
		case LOG_DECIMAL:
			column->precision = checked(cursor_u8(metadata), 1, MAX_DECIMAL_PRECISION, "precision");
			column->scale = checked(cursor_u8(metadata), 0, column->precision, "scale");
			column->size = packed_decimal_size(column->precision, column->scale);
			break;
		case LOG_BIT:
			column->precision = cursor_u8(metadata);
			column->precision += 8 * cursor_u8(metadata);
			column->size = BITMAP_SIZE(checked(column->precision, 1, 64, "width"));
			break;
		case LOG_VARCHAR:
		case LOG_VARCHAR_COMPRESSED:
			set_string_size(column, cursor_u16(metadata));
			break;
		case LOG_STRING:
			read_string_layout(metadata, column);
			break;
		case LOG_BLOB:
		case LOG_BLOB_COMPRESSED:
		case LOG_GEOMETRY:
		case LOG_JSON:
		case LOG_VECTOR:
			column->prefix_size = checked(cursor_u8(metadata), 1, 4, "length prefix");
			break;
		default:
			if (column->type >= lengthof(fixed_sizes) || fixed_sizes[column->type] == 0)
				ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
						errmsg("unknown column type %d in the binary log", column->type));
			column->size = fixed_sizes[column->type];
	}
}

/* Whether an optional field has an entry for a column of this type. */
static bool
field_covers(int field, LogType type, Flavor flavor)
{
	switch (field)
	{
		case FIELD_SIGNEDNESS:
			return type == LOG_TINY || type == LOG_SHORT || type == LOG_INT24 || type == LOG_LONG ||
				   type == LOG_LONGLONG || type == LOG_FLOAT || type == LOG_DOUBLE ||
				   type == LOG_DECIMAL || type == LOG_YEAR;
		case FIELD_DEFAULT_COLLATION:
		case FIELD_COLLATIONS:
			return type == LOG_STRING || type == LOG_VARCHAR || type == LOG_VARCHAR_COMPRESSED ||
				   type == LOG_BLOB || type == LOG_BLOB_COMPRESSED || type == LOG_VECTOR ||
				   (type == LOG_GEOMETRY && flavor_has(flavor, TRAIT_LOGS_GEOMETRY_COLLATION));
		case FIELD_NAMES:
		case FIELD_KEY:
		case FIELD_KEY_WITH_PREFIXES:
			return true;
		case FIELD_SET_LABELS:
			return type == LOG_SET;
		case FIELD_ENUM_LABELS:
			return type == LOG_ENUM;
		case FIELD_DEFAULT_LABEL_COLLATION:
		case FIELD_LABEL_COLLATIONS:
			return type == LOG_SET || type == LOG_ENUM;
		default:
			return false;
	}
}

static void
read_signedness(Cursor *value, LogColumn **columns, int count)
{
	const uint8 *bits = cursor_take(value, BITMAP_SIZE(count));

	/*
	 * Unlike the log's other bitmaps, this bitmap starts at the most significant bit of each byte.
	 */
	for (int i = 0; i < count; i++)
		columns[i]->is_unsigned = bitmap_test(bits, i ^ 7);
}

/*
 * Reads a field that holds the most common collation, followed by an index and a collation for each
 * column that differs from it.
 */
static void
read_default_collation(Cursor *value, LogColumn **columns, int count)
{
	uint16 collation = cursor_packed(value);

	for (int i = 0; i < count; i++)
		columns[i]->collation = collation;
	while (!cursor_at_end(value))
	{
		uint64 index = cursor_packed(value);

		if (index >= count)
			report_corruption("A collation belongs to no column.");
		columns[index]->collation = (uint16) cursor_packed(value);
	}
}

static void
read_labels(Cursor *value, LogColumn *column)
{
	uint64 count = cursor_packed(value);

	if (count > Min(cursor_remaining(value), PG_UINT16_MAX))
		report_corruption("A column has " UINT64_FORMAT " labels.", count);
	column->label_count = count;
	column->labels = palloc(count * sizeof(char *));
	column->label_lengths = palloc(count * sizeof(int));
	for (int i = 0; i < count; i++)
	{
		uint64 length = cursor_packed(value);

		column->labels[i] = cursor_string(value, length);
		column->label_lengths[i] = length;
	}
}

static void
read_key(Cursor *value, LogColumn **columns, int count, bool has_prefixes)
{
	while (!cursor_at_end(value))
	{
		uint64 index = cursor_packed(value);

		/*
		 * Ignore an index that is out of range.  Only read_binlog() uses the logged key, so a
		 * server that numbers its columns unexpectedly must not stop replication.
		 */
		if (index < count)
			columns[index]->in_primary_key = true;
		if (has_prefixes)
			cursor_packed(value);
	}
}

static void
read_field(int field, Cursor *value, LogColumn **columns, int count)
{
	switch (field)
	{
		case FIELD_SIGNEDNESS:
			read_signedness(value, columns, count);
			break;
		case FIELD_DEFAULT_COLLATION:
		case FIELD_DEFAULT_LABEL_COLLATION:
			read_default_collation(value, columns, count);
			break;
		case FIELD_COLLATIONS:
		case FIELD_LABEL_COLLATIONS:
			for (int i = 0; i < count; i++)
				columns[i]->collation = (uint16) cursor_packed(value);
			break;
		case FIELD_NAMES:
			for (int i = 0; i < count; i++)
				columns[i]->name = cursor_string(value, cursor_packed(value));
			break;
		case FIELD_SET_LABELS:
		case FIELD_ENUM_LABELS:
			for (int i = 0; i < count; i++)
				read_labels(value, columns[i]);
			break;
		case FIELD_KEY:
		case FIELD_KEY_WITH_PREFIXES:
			read_key(value, columns, count, field == FIELD_KEY_WITH_PREFIXES);
			break;
		default:
			return;
	}
	if (!cursor_at_end(value))
		report_corruption("Field %d of a table map describes too many columns.", field);
}

static void
read_optional_fields(Cursor *body, TableMap *map, Flavor flavor)
{
	LogColumn **covered = palloc(map->column_count * sizeof(LogColumn *));
	bool seen[PG_UINT8_MAX + 1] = {0};

	while (!cursor_at_end(body))
	{
		int field = cursor_u8(body);
		Cursor value = cursor_packed_slice(body);
		int count = 0;

		if (seen[field])
			report_corruption("A table map has field %d twice.", field);
		seen[field] = true;
		for (int i = 0; i < map->column_count; i++)
			if (field_covers(field, map->columns[i].type, flavor))
				covered[count++] = &map->columns[i];
		read_field(field, &value, covered, count);
	}
	pfree(covered);
}

TableMap *
table_map_parse(const uint8 *bytes, size_t length, Flavor flavor)
{
	Cursor body = cursor_make(bytes, length);
	TableMap *map = palloc0(sizeof(TableMap));
	Event event;
	const uint8 *types;
	const uint8 *nullable;
	Cursor metadata;

	body_read_table(&body, &event);
	map->database = pstrdup(event.table.database);
	map->name = pstrdup(event.table.name);
	map->column_count = body_read_column_count(&body);
	types = cursor_take(&body, map->column_count);
	metadata = cursor_packed_slice(&body);
	nullable = cursor_take(&body, BITMAP_SIZE(map->column_count));

	map->columns = palloc0(map->column_count * sizeof(LogColumn));
	for (int i = 0; i < map->column_count; i++)
	{
		LogColumn *column = &map->columns[i];

		column->type = types[i];
		column->nullable = bitmap_test(nullable, i);
		column->is_unsigned = -1;
		read_layout(&metadata, column);
	}
	if (!cursor_at_end(&metadata))
		report_corruption("A table map has more sizes than columns.");
	read_optional_fields(&body, map, flavor);
	return map;
}

void
table_map_set_old_temporal_scale(LogColumn *column, int scale)
{
	static const uint8 time_sizes[] = {3, 4, 4, 5, 5, 5, 6};
	static const uint8 datetime_sizes[] = {8, 6, 6, 7, 7, 7, 8};
	static const uint8 timestamp_sizes[] = {4, 5, 5, 6, 6, 7, 7};
	const uint8 *sizes;

	if (column->type == LOG_OLD_TIME)
		sizes = time_sizes;
	else if (column->type == LOG_OLD_DATETIME)
		sizes = datetime_sizes;
	else if (column->type == LOG_OLD_TIMESTAMP)
		sizes = timestamp_sizes;
	else
		return;
	column->scale = checked(scale, 0, MAX_TEMPORAL_SCALE, "scale");
	column->size = sizes[scale];
}
