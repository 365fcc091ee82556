/*
 * row_hash.h
 *		64-bit hashes of rows and of their keys, by which rows are compared.
 */
#ifndef RELATION_ROW_HASH_H
#define RELATION_ROW_HASH_H

#include "relation/mapping.h"

typedef struct RowHasher
{
	const Mapping *mapping;
	int column_count; /* further columns do not count */
	int16 *type_lengths;
	bool *type_by_value;
} RowHasher;

extern RowHasher *row_hasher_create(const Mapping *mapping, int column_count);

/* Values must not be toasted. */
extern uint64 row_hash_value(const RowHasher *hasher, const Row *row, int column);
extern uint64 row_hash_key(const RowHasher *hasher, const Row *row);
extern uint64 row_hash_all(const RowHasher *hasher, const Row *row);

/* Row hashes are added up, so a row's hash must not be a linear function of its values' hashes. */
static inline uint64
row_hash_combine(uint64 hash, uint64 value)
{
	hash = (hash + UINT64CONST(0x9E3779B97F4A7C15)) ^ value;
	hash = (hash ^ (hash >> 30)) * UINT64CONST(0xBF58476D1CE4E5B9);
	hash = (hash ^ (hash >> 27)) * UINT64CONST(0x94D049BB133111EB);
	return hash ^ (hash >> 31);
}

#endif
