/*
 * apply_indexes.c
 *		The new list of indexes.
 *
 * The names and the order of indexes must match the server's.  Later statements drop indexes by
 * name, and in a table without a primary key, the order decides which unique key identifies the
 * rows.  So we take the same steps as the server:
 *
 * 1) List the old indexes that remain, followed by the new indexes.
 * 2) Drop each "implicit" index, meaning an index that the server made for a foreign key, if
 *    another index can serve that key.
 * 3) Adjust prefix lengths and other properties to the columns and the engine's limits.
 * 4) Generate names for the unnamed indexes.
 * 5) Sort the indexes.
 *
 * A stored definition (see render.c) is already in its final form, so steps 2, 3 and 5 are skipped
 * for it.
 */
#include "postgres.h"

#include "binlog/format.h"
#include "schema/apply.h"

/* The servers allow 64 or 128. */
#define MAX_INDEXES 256

/* The stored size of a POINT: a 4-byte SRID and 21 bytes of well-known binary (WKB). */
#define POINT_SIZE 25

/* The prefix length that MariaDB records for a geometry column in a hashed unique key. */
#define HASHED_GEOMETRY_PREFIX 8

static bool
is_blob(const SchemaColumn *column)
{
	return column->kind == COLUMN_TEXT || column->kind == COLUMN_BLOB ||
		   column->kind == COLUMN_JSON_TEXT || column->kind == COLUMN_GEOMETRY;
}

static bool
is_sized_string(const SchemaColumn *column)
{
	return column->kind == COLUMN_CHAR || column->kind == COLUMN_VARCHAR ||
		   column->kind == COLUMN_BINARY || column->kind == COLUMN_VARBINARY;
}

static bool
is_btree(const SchemaIndex *index)
{
	return index->kind <= INDEX_PLAIN;
}

/* The most bytes that the engine allows in a key. */
static int
key_size_limit(const SchemaTable *table)
{
	if (strcmp(table->engine, "myisam") == 0 || strcmp(table->engine, "mrg_myisam") == 0)
		return 1000;
	return strcmp(table->engine, "aria") == 0 ? 2300 : 3072;
}

static int64
part_size(const SchemaColumn *column, int prefix)
{
	static const int fixed_sizes[COLUMN_KIND_COUNT] = {
		[COLUMN_TINYINT] = 1, [COLUMN_SMALLINT] = 2, [COLUMN_MEDIUMINT] = 3, [COLUMN_INT] = 4,
		[COLUMN_BIGINT] = 8,  [COLUMN_FLOAT] = 4,	 [COLUMN_DOUBLE] = 8,	 [COLUMN_YEAR] = 1,
		[COLUMN_DATE] = 3,	  [COLUMN_TIME] = 3,	 [COLUMN_DATETIME] = 5,	 [COLUMN_TIMESTAMP] = 4,
		[COLUMN_UUID] = 16,	  [COLUMN_INET4] = 4,	 [COLUMN_INET6] = 16,
	};

	if (prefix > 0 || is_sized_string(column))
		return (int64) (prefix > 0 ? prefix : column->length) * column_char_size(column);
	if (is_blob(column))
		return PG_INT32_MAX;

	switch (column->kind)
	{
		case COLUMN_DECIMAL:
			return packed_decimal_size(column->length, column->scale);
		case COLUMN_BIT:
			return (column->length + 7) / 8;
		case COLUMN_ENUM:
			return column->label_count < 256 ? 1 : 2;
		case COLUMN_SET:
			return column->label_count > 32 ? 8 : (column->label_count + 7) / 8;
		case COLUMN_TIME:
		case COLUMN_DATETIME:
		case COLUMN_TIMESTAMP:
			return fixed_sizes[column->kind] + (column->scale + 1) / 2;
		default:
			return fixed_sizes[column->kind];
	}
}

static int
find_index(const SchemaIndex *indexes, int count, const char *name)
{
	for (int i = 0; i < count; i++)
		if (indexes[i].name && schema_names_equal(indexes[i].name, name))
			return i;
	return -1;
}

static int
fitted_prefix(const SchemaColumn *column, int prefix)
{
	if (column->kind == COLUMN_GEOMETRY && strcmp(column->geometry_type, "point") == 0)
		return POINT_SIZE;
	return is_blob(column) || (is_sized_string(column) && prefix < column->length) ? prefix : 0;
}

/* The bytes that the server sets aside for the text of an ENUM or SET. */
static int
labels_width(const SchemaColumn *column)
{
	int width = column->kind == COLUMN_SET ? column->label_count - 1 : 0;

	for (int i = 0; i < column->label_count; i++)
	{
		int length = bytes_count_characters(column->labels[i]);

		width = column->kind == COLUMN_SET ? width + length : Max(width, length);
	}
	return width * column_char_size(column);
}

/*
 * Returns true if the server keeps a column's old size in an index, as a prefix length.  This
 * happens when a dropped column is replaced by a new column of the same name.  In MySQL it also
 * happens to an ENUM or SET whose stored number differs in size from the text of its labels.
 */
static bool
size_becomes_prefix(const Draft *draft, const SchemaColumn *old, int column)
{
	if (draft->old_places[column] < 0)
		return !is_blob(old);
	return flavor_has(draft->context->flavor, TRAIT_LABEL_WIDTH_BECOMES_PREFIX) &&
		   old->label_count > 0 && labels_width(old) != part_size(old, 0);
}

static IndexPart
follow_part(const Draft *draft, IndexPart part, int successor)
{
	const SchemaColumn *old = &draft->old->columns[part.column];

	if (part.prefix == 0 && size_becomes_prefix(draft, old, successor))
		part.prefix = part_size(old, 0) / column_char_size(old);
	part.prefix = fitted_prefix(&draft->table->columns[successor], part.prefix);
	part.column = successor;
	return part;
}

static void
carry_over(Draft *draft, SchemaIndex index)
{
	const IndexPart *old_parts = index.parts;
	int old_count = index.part_count;
	const Edit *rename;

	if (draft_take_edit(draft, EDIT_DROP_INDEX, index.name) ||
		(index.kind <= INDEX_UNIQUE && draft_take_edit(draft, EDIT_DROP_CONSTRAINT, index.name)))
		return;
	if ((rename = draft_take_edit(draft, EDIT_RENAME_INDEX, index.name)) != NULL)
	{
		index.name = rename->new_name;
		index.implicit = false;
	}

	/* MariaDB forgets USING HASH, and decides afresh whether the key needs it. */
	index.long_hash = false;
	index.parts = palloc(old_count * sizeof(IndexPart));
	index.part_count = 0;
	for (int i = 0; i < old_count; i++)
	{
		IndexPart part = old_parts[i];
		int successor = part.expression ? -1 : draft_successor(draft, part.column);

		if (part.expression)
			index.parts[index.part_count++] = part;
		else if (successor >= 0)
			index.parts[index.part_count++] = follow_part(draft, part, successor);
	}
	if (index.part_count > 0)
		draft->table->indexes[draft->table->index_count++] = index;
}

static const char *
name_for_condition(const IndexChange *change)
{
	if (change->index.kind == INDEX_PRIMARY && !change->index.name)
		return "PRIMARY";
	return change->index.name ? change->index.name : change->columns[0] ? change->columns[0] : "";
}

static bool
already_exists(const Draft *draft, const IndexChange *change)
{
	const char *name = name_for_condition(change);

	for (const IndexChange *other = draft->changes->indexes; other < change; other++)
		if (other->index.kind == change->index.kind &&
			schema_names_equal(name_for_condition(other), name))
			return true;
	if (change->index.kind == INDEX_PRIMARY &&
		find_index(draft->old->indexes, draft->old->index_count, "PRIMARY") >= 0)
		return true;
	return find_index(draft->old->indexes, draft->old->index_count, name) >= 0;
}

/*
 * SHOW CREATE TABLE does not say which indexes were made for foreign keys, so we guess from their
 * names and columns.  We prefer to err towards "implicit", because then our definition at worst
 * lacks an index that the server still has.  If we kept an index that the server has dropped, later
 * generated names would differ from the server's, and we could end up keeping a unique key that the
 * server has dropped.
 */
static bool
looks_implicit(const Changes *changes, const IndexChange *change)
{
	if (change->index.kind != INDEX_PLAIN || change->index.implicit || !change->index.name)
		return false;
	for (int i = 0; i < changes->foreign_key_count; i++)
	{
		const ForeignKeyChange *key = &changes->foreign_keys[i];
		bool same = key->key.name && key->key.column_count == change->index.part_count;

		for (int part = 0; same && part < key->key.column_count; part++)
			same = change->columns[part] &&
				   schema_names_equal(key->columns[part], change->columns[part]);
		if (same &&
			schema_names_equal(change->index.name,
							   strstr(key->key.name, "_ibfk_") ? key->columns[0] : key->key.name))
			return true;
	}
	return false;
}

static void
add_index(Draft *draft, const IndexChange *change)
{
	SchemaIndex index = change->index;

	if (change->conditional && already_exists(draft, change))
		return;

	index.parts = palloc(index.part_count * sizeof(IndexPart));
	for (int i = 0; i < index.part_count; i++)
	{
		const char *name = change->columns[i];

		index.parts[i] = change->index.parts[i];
		index.parts[i].column = name ? schema_find_column(draft->table, name) : -1;
		if (name && index.parts[i].column < 0)
			draft_fail(draft, psprintf("column \"%s\" is not known", name));
	}
	draft->table->indexes[draft->table->index_count++] = index;
}

/*
 * Returns true if MariaDB treats the index as a hash index: either USING HASH was given, or it is a
 * unique key that is too long for the engine.
 */
static bool
is_hashed(const Draft *draft, const SchemaIndex *index)
{
	int64 size = 0;

	for (const IndexPart *part = index->parts; part < index->parts + index->part_count; part++)
	{
		const SchemaColumn *column;

		if (part->expression)
			continue;
		column = &draft->table->columns[part->column];
		size += part_size(column, fitted_prefix(column, part->prefix));
	}
	return flavor_has(draft->context->flavor, TRAIT_LONG_UNIQUE_KEYS) &&
		   (index->long_hash ||
			(index->kind == INDEX_UNIQUE && size > key_size_limit(draft->table)));
}

/*
 * Adjusts an index's kind, prefix lengths and sort order to its columns, as the server does.  Also
 * makes the columns of a primary key NOT NULL.
 */
static void
fit_index(Draft *draft, SchemaIndex *index)
{
	SchemaTable *table = draft->table;
	int limit = key_size_limit(table);
	bool hashed = is_hashed(draft, index);

	/*
	 * MariaDB appends the row end column to each unique key of a system-versioned table.  We leave
	 * it out, because the current rows are unique without it.
	 */
	if (index->kind <= INDEX_UNIQUE && index->part_count > 1)
	{
		int last = index->parts[index->part_count - 1].column;

		index->part_count -= last >= 0 && table->columns[last].row_end;
	}

	for (IndexPart *part = index->parts; part < index->parts + index->part_count; part++)
	{
		SchemaColumn *column;

		if (part->expression)
			continue;
		column = &table->columns[part->column];
		if (index->kind == INDEX_PRIMARY)
			column->not_null = true;

		if (column->kind == COLUMN_GEOMETRY && index->kind == INDEX_PLAIN &&
			flavor_has(draft->context->flavor, TRAIT_GEOMETRY_INDEX_IS_SPATIAL))
			index->kind = INDEX_SPATIAL;

		part->descending &= !hashed;
		part->prefix = fitted_prefix(column, part->prefix);
		if (!is_btree(index))
			part->prefix = 0;
		if (hashed && index->kind == INDEX_UNIQUE && column->kind == COLUMN_GEOMETRY &&
			strcmp(column->geometry_type, "point") != 0)
			part->prefix = HASHED_GEOMETRY_PREFIX;
		if (index->kind == INDEX_PLAIN && column->kind == COLUMN_GEOMETRY &&
			flavor_has(draft->context->flavor, TRAIT_GEOMETRY_INDEX_HAS_PREFIX) &&
			strcmp(column->geometry_type, "point") != 0)
			part->prefix = limit;
		if (index->kind == INDEX_PLAIN && part_size(column, part->prefix) > limit)
			part->prefix = Min(limit / column_char_size(column),
							   is_blob(column) && column->length == 1 ? 255 : limit);
	}

	index->long_hash =
		hashed && index->kind == INDEX_UNIQUE && strcmp(table->engine, "memory") != 0;
}

/*
 * Returns true if `implicit` was made for a foreign key and `index` can serve that key instead.
 * This runs before fit_index(), so a new index's prefix lengths are compared as the statement wrote
 * them.
 */
static bool
serves(const Draft *draft, const SchemaIndex *index, const SchemaIndex *implicit)
{
	if (!implicit->implicit || !is_btree(index) || implicit->part_count > index->part_count ||
		(index->kind == INDEX_UNIQUE && is_hashed(draft, index)))
		return false;
	for (int i = 0; i < implicit->part_count; i++)
		if (index->parts[i].column != implicit->parts[i].column ||
			index->parts[i].prefix != implicit->parts[i].prefix ||
			(index->parts[i].descending &&
			 !flavor_has(draft->context->flavor, TRAIT_DESCENDING_SERVES_FOREIGN_KEY)))
			return false;
	return true;
}

static void
drop_needless_indexes(Draft *draft)
{
	SchemaTable *table = draft->table;
	SchemaIndex *indexes = table->indexes;
	int kept = 0;

	for (int i = 0; i < table->index_count && kept <= MAX_INDEXES; i++)
	{
		SchemaIndex index = indexes[i];
		bool needed = true;

		for (int earlier = 0; earlier < kept; earlier++)
		{
			if (serves(draft, &index, &indexes[earlier]))
				memmove(&indexes[earlier], &indexes[earlier + 1],
						(--kept - earlier) * sizeof(SchemaIndex));
			else if (serves(draft, &indexes[earlier], &index))
				needed = false;
			else
				continue;
			break;
		}
		if (needed)
			indexes[kept++] = index;
	}
	table->index_count = kept;
}

static const char *
name_stem(const SchemaTable *table, const SchemaIndex *index)
{
	for (int i = 0; i < index->part_count; i++)
		if (index->parts[i].expression)
			return "functional_index";
	return table->columns[index->parts[0].column].name;
}

static void
name_index(Draft *draft, int number)
{
	SchemaTable *table = draft->table;
	SchemaIndex *index = &table->indexes[number];

	if (index->kind == INDEX_PRIMARY)
		index->name = "PRIMARY";
	else if (!index->name)
	{
		const char *stem = name_stem(table, index);
		const char *name = stem;

		for (int suffix = 2;
			 schema_names_equal(name, "PRIMARY") || find_index(table->indexes, number, name) >= 0;
			 suffix++)
			name = psprintf("%s_%d", stem, suffix);
		index->name = name;
	}
	if (find_index(table->indexes, number, index->name) >= 0)
		draft_fail(draft, psprintf("index \"%s\" exists already", index->name));
}

/*
 * Returns an index's rank in the server's sort order, lowest first.  The order of unique keys
 * matters because the server uses the first suitable one in place of a missing primary key.
 */
static int
rank(const SchemaTable *table, const SchemaIndex *index)
{
	bool nullable = false;
	bool partial = false;

	if (index->kind != INDEX_UNIQUE)
		return index->kind == INDEX_PRIMARY ? 0 : 6;
	if (index->long_hash)
		return 5;
	for (const IndexPart *part = index->parts; part < index->parts + index->part_count; part++)
	{
		nullable |= part->expression || !table->columns[part->column].not_null;
		partial |= part->prefix > 0;
	}
	return 1 + 2 * nullable + partial;
}

/*
 * Sorts indexes by rank.  The sort must be stable, because the server keeps unique keys of equal
 * rank in their existing order.  The order of non-unique indexes has no meaning, so we sort those
 * by name.
 */
static void
sort_indexes(SchemaTable *table)
{
	for (int i = 1; i < table->index_count; i++)
	{
		SchemaIndex index = table->indexes[i];
		int position = i;

		for (; position > 0; position--)
		{
			const SchemaIndex *before = &table->indexes[position - 1];
			int order = rank(table, before) - rank(table, &index);

			if (order == 0 && index.kind > INDEX_UNIQUE)
				order = strcmp(before->name, index.name);
			if (order <= 0)
				break;
			table->indexes[position] = *before;
		}
		table->indexes[position] = index;
	}
}

void
apply_indexes(Draft *draft)
{
	const Changes *changes = draft->changes;
	SchemaTable *table = draft->table;

	table->indexes =
		palloc((draft->old->index_count + changes->index_count + 1) * sizeof(SchemaIndex));
	table->index_count = 0;
	for (int i = 0; i < draft->old->index_count; i++)
		carry_over(draft, draft->old->indexes[i]);
	for (int i = 0; i < changes->index_count && !draft->problem; i++)
		add_index(draft, &changes->indexes[i]);
	if (draft->problem)
		return;

	if (!changes->stored)
	{
		drop_needless_indexes(draft);
		for (int i = 0; i < table->index_count; i++)
			fit_index(draft, &table->indexes[i]);
	}
	if (table->index_count > MAX_INDEXES)
	{
		draft_fail(draft, "the table has too many indexes");
		return;
	}
	for (int i = 0; i < table->index_count; i++)
		name_index(draft, i);
	if (changes->stored)
		return;

	for (int i = 0; changes->creates && i < changes->index_count && !draft->problem; i++)
		if (looks_implicit(changes, &changes->indexes[i]))
		{
			int number =
				find_index(table->indexes, table->index_count, changes->indexes[i].index.name);

			if (number >= 0)
				table->indexes[number].implicit = true;
		}
	sort_indexes(table);
}
