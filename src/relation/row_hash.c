/*
 * row_hash.c
 *		64-bit hashes of rows and of their keys, by which rows are compared.
 *
 * We hash the values' bytes, since the types' own hash functions overlook such things as the scale
 * of a number.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "utils/lsyscache.h"

#include "base/compat.h"
#include "relation/row_hash.h"

#define NULL_HASH UINT64CONST(0xD6E8FEB86659FD93)

RowHasher *
row_hasher_create(const Mapping *mapping, int column_count)
{
	RowHasher *hasher = palloc(sizeof(RowHasher));

	*hasher = (RowHasher){mapping, column_count, palloc(column_count * sizeof(int16)),
						  palloc(column_count * sizeof(bool))};
	for (int i = 0; i < column_count; i++)
		get_typlenbyval(mapping->codec.columns[i].type, &hasher->type_lengths[i],
						&hasher->type_by_value[i]);
	return hasher;
}

uint64
row_hash_value(const RowHasher *hasher, const Row *row, int column)
{
	Oid type = hasher->mapping->codec.columns[column].type;
	int length = hasher->type_lengths[column];
	Datum value = row->values[column];
	const void *bytes = DatumGetPointer(value);

	if (row->nulls[column])
		return NULL_HASH;

	/* Not every server prints the sign of zero. */
	if ((type == FLOAT4OID && DatumGetFloat4(value) == 0) ||
		(type == FLOAT8OID && DatumGetFloat8(value) == 0))
		return 0;

	/* Mixed, so that no ordinary number is taken for NULL. */
	if (hasher->type_by_value[column])
		return row_hash_combine(0, value);
	if (length == -1)
	{
		length = VARSIZE_ANY_EXHDR(bytes);
		bytes = VARDATA_ANY(bytes);
	}
	return hash_bytes_extended(bytes, length, 0);
}

uint64
row_hash_key(const RowHasher *hasher, const Row *row)
{
	const RowKey *key = &hasher->mapping->key;
	uint64 hash = 0;

	for (int i = 0; i < key->count; i++)
		hash = row_hash_combine(hash, row_hash_value(hasher, row, key->columns[i]));
	return hash;
}

uint64
row_hash_all(const RowHasher *hasher, const Row *row)
{
	uint64 hash = 0;

	for (int i = 0; i < hasher->column_count; i++)
		hash = row_hash_combine(hash, row_hash_value(hasher, row, i));
	return hash;
}
