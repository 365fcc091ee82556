/*
 * order.c
 *		Putting values roughly in index order, quickly.
 *
 * Index work is done in key order only so that each step finds its pages in the CPU's cache, and
 * for that a near miss is as good as a hit.  So each value is boiled down to a 64-bit rank, with
 * no regard to collations, and the ranks are radix sorted.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "port/pg_bswap.h"
#include "utils/builtins.h"
#include "utils/uuid.h"

#include "base/compat.h"
#include "write/order.h"

/* Fewer items would share only an index's upper pages, which stay cached in any order. */
#define MIN_ITEMS_TO_SORT 32

#define SIGN_BIT (UINT64CONST(1) << 63)

static uint64
rank_bytes(const char *bytes, size_t length)
{
	uint64 word = 0;

	memcpy(&word, bytes, Min(length, sizeof(word)));
	return pg_ntoh64(word);
}

static uint64
rank_double(double value)
{
	uint64 bits;

	memcpy(&bits, &value, sizeof(bits));
	return (bits & SIGN_BIT) ? ~bits : bits | SIGN_BIT;
}

/*
 * numeric.c offers no cheap approximation of a value, so this reads the short format, which is
 * fixed on disk: a word of flags, sign and weight, then digits to base 10000.  A value in the long
 * format gets a wrong rank, which only costs time.
 */
static uint64
rank_numeric(Datum value)
{
	uint16 words[5] = {0};
	uint64 rank;

	memcpy(words, VARDATA_ANY(DatumGetPointer(value)),
		   Min(VARSIZE_ANY_EXHDR(DatumGetPointer(value)), sizeof(words)));
	rank = words[1] == 0 ? 0 : (words[0] & 0x7F) ^ 0x40;
	for (int i = 1; i <= 4; i++)
		rank = rank << 14 | words[i];
	return (words[0] & 0x2000) ? ~rank & ~SIGN_BIT : rank | SIGN_BIT;
}

static bool
type_is_string(Oid type)
{
	return type == TEXTOID || type == VARCHAROID || type == BYTEAOID;
}

static bool
value_is_inline(Datum value)
{
	return !VARATT_IS_EXTERNAL(DatumGetPointer(value)) &&
		   !VARATT_IS_COMPRESSED(DatumGetPointer(value));
}

static uint64
rank_value(Oid type, Datum value, size_t common_prefix)
{
	switch (type)
	{
		case BOOLOID:
			return DatumGetBool(value);
		case INT2OID:
			return (uint64) (int64) DatumGetInt16(value) ^ SIGN_BIT;
		case INT4OID:
		case DATEOID:
			return (uint64) (int64) DatumGetInt32(value) ^ SIGN_BIT;
		case INT8OID:
		case TIMESTAMPOID:
		case TIMESTAMPTZOID:
			return (uint64) DatumGetInt64(value) ^ SIGN_BIT;
		case FLOAT4OID:
			return rank_double(DatumGetFloat4(value));
		case FLOAT8OID:
			return rank_double(DatumGetFloat8(value));
		case NUMERICOID:
			return value_is_inline(value) ? rank_numeric(value) : 0;
		case UUIDOID:
			return rank_bytes((const char *) DatumGetUUIDP(value)->data, UUID_LEN);
		default:
			if (!type_is_string(type) || !value_is_inline(value))
				return 0;
			return rank_bytes(VARDATA_ANY(DatumGetPointer(value)) + common_prefix,
							  VARSIZE_ANY_EXHDR(DatumGetPointer(value)) - common_prefix);
	}
}

/* Bytes that all the strings start with say nothing about their order. */
static size_t
find_common_prefix(const OrderItem *items, size_t count, int column, OrderValue value_of)
{
	const char *first = NULL;
	size_t common = SIZE_MAX;

	for (size_t i = 0; i < count && common > 0; i++)
	{
		Datum value;
		const char *bytes;
		size_t same = 0;

		if (!value_of(items[i].item, column, &value) || !value_is_inline(value))
			continue;
		bytes = VARDATA_ANY(DatumGetPointer(value));
		common = Min(common, VARSIZE_ANY_EXHDR(DatumGetPointer(value)));
		if (first == NULL)
			first = bytes;
		while (same < common && bytes[same] == first[same])
			same++;
		common = same;
	}
	return common;
}

/* Returns whether anything moved. */
static bool
sort_by_rank(OrderItem *items, size_t count)
{
	OrderItem *from = items;
	OrderItem *spare;
	OrderItem *to;
	uint64 varying = 0;
	bool sorted = true;

	for (size_t i = 1; i < count; i++)
	{
		varying |= items[i].rank ^ items[0].rank;
		sorted &= items[i - 1].rank <= items[i].rank;
	}
	if (sorted)
		return false;

	to = spare = palloc_extended(count * sizeof(OrderItem), MCXT_ALLOC_HUGE);
	for (int shift = 0; shift < 64; shift += 8)
	{
		size_t starts[257] = {0};
		OrderItem *swap = from;

		if (((varying >> shift) & 0xFF) == 0)
			continue;
		for (size_t i = 0; i < count; i++)
			starts[((from[i].rank >> shift) & 0xFF) + 1]++;
		for (int digit = 1; digit < 256; digit++)
			starts[digit] += starts[digit - 1];
		for (size_t i = 0; i < count; i++)
			to[starts[(from[i].rank >> shift) & 0xFF]++] = from[i];
		from = to;
		to = swap;
	}
	if (from != items)
		memcpy(items, from, count * sizeof(OrderItem));
	pfree(spare);
	return true;
}

static bool
sort_by_column(OrderItem *items, size_t count, Oid type, int column, OrderValue value_of)
{
	size_t common_prefix =
		type_is_string(type) ? find_common_prefix(items, count, column, value_of) : 0;

	for (size_t i = 0; i < count; i++)
	{
		Datum value;

		items[i].rank = value_of(items[i].item, column, &value) ?
							rank_value(type, value, common_prefix) :
							PG_UINT64_MAX;
	}
	return sort_by_rank(items, count);
}

bool
order_items(OrderItem *items, size_t count, const Oid *types, int column_count, OrderValue value_of)
{
	bool moved;

	if (count < MIN_ITEMS_TO_SORT)
		return false;
	moved = sort_by_column(items, count, types[0], 0, value_of);
	for (size_t start = 0, end; column_count > 1 && start < count; start = end)
	{
		for (end = start + 1; end < count && items[end].rank == items[start].rank;)
			end++;
		if (end - start >= MIN_ITEMS_TO_SORT)
			moved |= sort_by_column(items + start, end - start, types[1], 1, value_of);
	}
	return moved;
}
