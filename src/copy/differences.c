/*
 * differences.c
 *		The keys on which two sides differ, in a temporary file.
 *
 * The two "sides" are usually a MySQL table and its target; see sides.h.  The servers sort text
 * differently, so neither side is read in order.  Each row is reduced to its key and a hash of its
 * values, which are written to a temporary file, the "spool".
 *
 * The key also selects one of a fixed number of buckets.  The row's hash is added to the bucket if
 * the row is MySQL's, and subtracted if it is the target's.  A bucket on whose rows the sides agree
 * ends at zero.  So only the spooled entries of the nonzero buckets have to be sorted and paired.
 *
 * Keys are told apart by a 64-bit hash, and the differences are stored in the order of that hash.
 * differences_recheck() relies on the order to merge two lists, and slice_find() for a binary
 * search.  In a table without a key, the hash of the whole row serves as the key's hash.
 */
#include "postgres.h"

#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "executor/tuptable.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"
#include "utils/tuplesort.h"

#include "base/compat.h"
#include "copy/differences.h"
#include "shape/source_key.h"

#define BUCKET_COUNT 65536
#define KEYS_PER_QUERY 500

/* Fetching one row by its key costs about as much as scanning this many rows. */
#define FETCH_COST 16

/*
 * Differences count as real once STEADY_QUICK_CHECKS rechecks in a row have dropped none of them.
 * If a recheck takes longer than QUICK_CHECK_MS, STEADY_SLOW_CHECKS are enough.
 */
#define STEADY_QUICK_CHECKS 12
#define STEADY_SLOW_CHECKS 3
#define QUICK_CHECK_MS 200

#define DIFFERENCE_HEADER_SIZE offsetof(Difference, key)

/* One row in the spool.  Its serialized key follows it. */
typedef struct Entry
{
	uint64 key_hash;
	uint64 row_hash;
	uint32 key_size;
	Side side;
} Entry;

struct Comparison
{
	Sides *sides;
	const RowHasher *source_hasher; /* NULL if the target has the values of the source's key */
	Side side;						/* the side that is being read */
	BufFile *spool;
	uint64 *buckets;
	int64 rows[SIDE_COUNT];
	StringInfoData entry;
};

/* False at the end of the file. */
static bool
read_bytes(BufFile *file, void *bytes, size_t size)
{
	size_t got = BufFileRead(file, bytes, size);

	if (got != size && got != 0)
		ereport(ERROR, errcode(ERRCODE_IO_ERROR), errmsg("a temporary file ends too early"));
	return got == size;
}

static void
rewind_file(BufFile *file)
{
	if (BufFileSeek(file, 0, 0, SEEK_SET) != 0)
		ereport(ERROR, errcode_for_file_access(), errmsg("could not rewind a temporary file"));
}

static void
append_key(StringInfo bytes, const RowHasher *types, const Row *row)
{
	const RowKey *key = &types->mapping->key;

	for (int i = 0; !key->keyless && i < key->count; i++)
	{
		int column = key->columns[i];
		Datum value = row->values[column];
		bool by_value = types->type_by_value[column];
		char *next;

		enlargeStringInfo(bytes, (int) datumEstimateSpace(value, row->nulls[column], by_value,
														  types->type_lengths[column]));
		next = bytes->data + bytes->len;
		datumSerialize(value, row->nulls[column], by_value, types->type_lengths[column], &next);
		bytes->len = (int) (next - bytes->data);
	}
}

static Row *
read_key(const Mapping *mapping, char **next)
{
	const RowKey *key = &mapping->key;
	Row *row = row_create_empty(mapping->codec.column_count);

	for (int i = 0; !key->keyless && i < key->count; i++)
	{
		row->values[key->columns[i]] = datumRestore(next, &row->nulls[key->columns[i]]);
		row->absent[key->columns[i]] = false;
	}
	return row;
}

static Row *
restore_key(const Sides *sides, Difference *difference)
{
	return read_key(sides->mapping, &(char *){difference->key});
}

Row *
difference_source_key(const Sides *sides, Difference *difference)
{
	char *next = difference->key;
	const Row *key = read_key(sides->mapping, &next);

	if (next < difference->key + difference->key_size)
		return read_key(sides->source, &next);
	return source_key_of_target_row(sides->shape, key);
}

Comparison *
comparison_begin(Sides *sides)
{
	Comparison *comparison = palloc0(sizeof(Comparison));
	const Mapping *source = sides->source;

	comparison->sides = sides;
	comparison->spool = BufFileCreateTemp(false);
	comparison->buckets = palloc0(BUCKET_COUNT * sizeof(uint64));
	initStringInfo(&comparison->entry);
	for (int i = 0; !source->key.keyless && i < source->key.count; i++)
		if (shape_place_of(sides->shape, source->key.columns[i]) < 0)
			comparison->source_hasher = row_hasher_create(source, source->codec.column_count);
	return comparison;
}

void
comparison_add(Comparison *comparison, Side side, const Row *row, const Row *source)
{
	const RowHasher *hasher = comparison->sides->hasher;
	StringInfo bytes = &comparison->entry;
	Entry entry = {.row_hash = row_hash_all(hasher, row), .side = side};

	entry.key_hash = hasher->mapping->key.keyless ? entry.row_hash : row_hash_key(hasher, row);

	/*
	 * A value is "altered" if Postgres cannot hold it as it is.  Different MySQL values can be
	 * altered into the same value, so a row with an altered value always counts as differing.
	 */
	if (source != NULL && row->altered != NIL)
		entry.row_hash++;
	comparison->buckets[entry.key_hash % BUCKET_COUNT] +=
		side == SIDE_SOURCE ? entry.row_hash : -entry.row_hash;
	comparison->rows[side]++;

	bytes->len = sizeof(entry);
	append_key(bytes, hasher, row);
	if (source != NULL && comparison->source_hasher != NULL)
		append_key(bytes, comparison->source_hasher, source);
	entry.key_size = bytes->len - sizeof(entry);
	memcpy(bytes->data, &entry, sizeof(entry));
	BufFileWrite(comparison->spool, bytes->data, bytes->len);
}

static void
spool_row(void *arg, Row *row)
{
	Comparison *comparison = arg;

	comparison_add(comparison, comparison->side, row, NULL);
}

/* Describes the tuples that we sort: the hash of the key, and the entry. */
static TupleDesc
sort_descriptor(void)
{
	TupleDesc descriptor = CreateTemplateTupleDesc(2);

	TupleDescInitEntry(descriptor, 1, "key_hash", INT8OID, -1, 0);
	TupleDescInitEntry(descriptor, 2, "entry", BYTEAOID, -1, 0);
	return descriptor;
}

static Tuplesortstate *
sort_unbalanced(const Comparison *comparison, TupleDesc descriptor)
{
	AttrNumber attribute = 1;
	Oid less = Int8LessOperator;
	Oid collation = InvalidOid;
	bool nulls_first = false;
	Tuplesortstate *sort = tuplesort_begin_heap(descriptor, 1, &attribute, &less, &collation,
												&nulls_first, work_mem, NULL, TUPLESORT_NONE);
	TupleTableSlot *slot = MakeSingleTupleTableSlot(descriptor, &TTSOpsVirtual);
	Entry entry;

	rewind_file(comparison->spool);
	while (read_bytes(comparison->spool, &entry, sizeof(entry)))
	{
		bytea *bytes = palloc(VARHDRSZ + sizeof(entry) + entry.key_size);

		CHECK_FOR_INTERRUPTS();
		SET_VARSIZE(bytes, VARHDRSZ + sizeof(entry) + entry.key_size);
		memcpy(VARDATA(bytes), &entry, sizeof(entry));
		read_bytes(comparison->spool, VARDATA(bytes) + sizeof(entry), entry.key_size);
		if (comparison->buckets[entry.key_hash % BUCKET_COUNT] != 0)
		{
			ExecClearTuple(slot);
			slot->tts_values[0] = Int64GetDatum((int64) entry.key_hash);
			slot->tts_values[1] = PointerGetDatum(bytes);
			slot->tts_isnull[0] = slot->tts_isnull[1] = false;
			tuplesort_puttupleslot(sort, ExecStoreVirtualTuple(slot));
		}
		pfree(bytes);
	}
	tuplesort_performsort(sort);
	return sort;
}

static void
append_difference(const Sides *sides, Differences *differences, Difference *difference)
{
	const Tally *tallies = difference->tallies;
	int64 shortfall = tallies[SIDE_SOURCE].count - tallies[SIDE_TARGET].count;

	if (differences->file == NULL)
		differences->file = BufFileCreateTemp(false);
	BufFileWrite(differences->file, difference, DIFFERENCE_HEADER_SIZE + difference->key_size);
	differences->count++;
	differences->unpaired += tallies[SIDE_SOURCE].count == 0 || tallies[SIDE_TARGET].count == 0;
	differences->row_count += sides->mapping->key.keyless ? llabs(shortfall) : 1;
	differences->missing +=
		sides->mapping->key.keyless ? Max(shortfall, 0) : tallies[SIDE_TARGET].count == 0;
}

static Difference *
next_difference(Differences *differences)
{
	Difference header;
	Difference *difference;

	CHECK_FOR_INTERRUPTS();
	if (differences->file == NULL ||
		!read_bytes(differences->file, &header, DIFFERENCE_HEADER_SIZE))
		return NULL;
	difference = palloc(sizeof(Difference) + header.key_size);
	memcpy(difference, &header, DIFFERENCE_HEADER_SIZE);
	read_bytes(differences->file, difference->key, header.key_size);
	return difference;
}

static void
end_group(const Sides *sides, Differences *differences, Difference *group)
{
	if (group == NULL)
		return;
	if (!tallies_equal(group->tallies[SIDE_SOURCE], group->tallies[SIDE_TARGET]))
		append_difference(sides, differences, group);
	pfree(group);
}

static void
pair_entries(const Comparison *comparison, Differences *differences)
{
	TupleDesc descriptor = sort_descriptor();
	Tuplesortstate *sort = sort_unbalanced(comparison, descriptor);
	TupleTableSlot *slot = MakeSingleTupleTableSlot(descriptor, &TTSOpsMinimalTuple);
	Difference *group = NULL;

	while (tuplesort_gettupleslot(sort, true, false, slot, NULL))
	{
		bool isnull;
		const char *bytes = VARDATA_ANY(DatumGetPointer(slot_getattr(slot, 2, &isnull)));
		Entry entry;

		CHECK_FOR_INTERRUPTS();
		memcpy(&entry, bytes, sizeof(entry));
		if (group == NULL || group->key_hash != entry.key_hash)
		{
			end_group(comparison->sides, differences, group);
			group = palloc0(sizeof(Difference));
			group->key_hash = entry.key_hash;
		}

		/* Keep the longest key, which is the one that has the source's key appended. */
		if (entry.key_size > group->key_size)
		{
			group = repalloc(group, sizeof(Difference) + entry.key_size);
			group->key_size = entry.key_size;
			memcpy(group->key, bytes + sizeof(entry), entry.key_size);
		}
		tally_add(&group->tallies[entry.side], entry.row_hash);
	}
	end_group(comparison->sides, differences, group);
	tuplesort_end(sort);
}

void
comparison_close(Comparison *comparison)
{
	BufFileClose(comparison->spool);
	pfree(comparison->buckets);
}

Differences
comparison_end(Comparison *comparison)
{
	Differences differences = {.source_rows = comparison->rows[SIDE_SOURCE]};
	uint64 imbalance = 0;

	for (int i = 0; i < BUCKET_COUNT; i++)
		imbalance |= comparison->buckets[i];
	if (imbalance != 0)
		pair_entries(comparison, &differences);
	comparison_close(comparison);
	differences_rewind(&differences);
	return differences;
}

static Differences
compare(Sides *sides, const Slice *only)
{
	Comparison *comparison = comparison_begin(sides);

	for (Side side = SIDE_SOURCE; side <= SIDE_TARGET && !sides->outdated; side++)
	{
		comparison->side = side;
		if (only != NULL)
			slice_visit(only, side, spool_row, comparison);
		else
			sides_scan(sides, side, spool_row, comparison);
		if (side == SIDE_SOURCE && sides->line_up != NULL)
			sides->line_up(sides);
	}
	return comparison_end(comparison);
}

Differences
differences_find(Sides *sides)
{
	return compare(sides, NULL);
}

static int
order_hashes(uint64 a, uint64 b)
{
	return ((int64) a > (int64) b) - ((int64) a < (int64) b);
}

/*
 * Whether a difference that a recheck has found was there before, and at least one side has kept
 * the same rows all along.  Sets new->has_moved.
 */
static bool
persists(const Difference *old, Difference *new)
{
	if (old == NULL || old->key_hash != new->key_hash)
		return false;
	for (int side = 0; side < SIDE_COUNT; side++)
		new->has_moved[side] =
			old->has_moved[side] || !tallies_equal(old->tallies[side], new->tallies[side]);
	return !new->has_moved[SIDE_SOURCE] || !new->has_moved[SIDE_TARGET];
}

bool
differences_recheck(Sides *sides, Differences *differences)
{
	TimestampTz start = GetCurrentTimestamp();
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext context = AllocSetContextCreate(caller, "recheck", ALLOCSET_DEFAULT_SIZES);
	Differences kept = {.file = BufFileCreateTemp(false), .source_rows = differences->source_rows};
	Differences found;
	Difference *old;
	Difference *new;
	Slice slice;

	MemoryContextSwitchTo(context);
	slice = differences_slice(sides, differences, PG_INT32_MAX);
	found = compare(sides, slice.by_key && slice.count == differences->count ? &slice : NULL);
	differences_rewind(differences);
	old = next_difference(differences);
	while ((new = next_difference(&found)) != NULL)
	{
		while (old != NULL && order_hashes(old->key_hash, new->key_hash) < 0)
		{
			pfree(old);
			old = next_difference(differences);
		}
		if (persists(old, new))
			append_difference(sides, &kept, new);
		pfree(new);
	}
	differences_close(&found);
	differences_close(differences);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
	kept.steady_checks = kept.count == differences->count ? differences->steady_checks + 1 : 0;
	*differences = kept;
	differences_rewind(differences);
	return kept.steady_checks >=
		   (TimestampDifferenceExceeds(start, GetCurrentTimestamp(), QUICK_CHECK_MS) ?
				STEADY_SLOW_CHECKS :
				STEADY_QUICK_CHECKS);
}

void
differences_rewind(Differences *differences)
{
	if (differences->file != NULL)
		rewind_file(differences->file);
}

void
differences_close(Differences *differences)
{
	if (differences->file != NULL)
		BufFileClose(differences->file);
	differences->file = NULL;
}

Slice
differences_slice(Sides *sides, Differences *differences, int limit)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext scratch = AllocSetContextCreate(caller, "key", ALLOCSET_SMALL_SIZES);
	int64 room = (int64) maintenance_work_mem * 1024;
	Slice slice = {.sides = sides};
	Difference *difference;

	/* Use half of the room.  The other half is for what callers keep about each difference. */
	limit = (int) Min(Min(limit, differences->count), room / (int64) (2 * sizeof(Difference)));
	slice.items = palloc_extended(limit * sizeof(Difference *), MCXT_ALLOC_HUGE);
	slice.by_key = limit <= Max(KEYS_PER_QUERY, differences->source_rows / FETCH_COST);
	while (slice.count < limit && room > 0 && (difference = next_difference(differences)) != NULL)
	{
		slice.items[slice.count++] = difference;
		room -= (int64) (2 * sizeof(Difference) + difference->key_size);
		MemoryContextSwitchTo(scratch);
		slice.by_key = slice.by_key && sides_can_fetch(sides, restore_key(sides, difference));
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	MemoryContextDelete(scratch);
	return slice;
}

/*
 * The part of a slice whose rows one query fetches.  A query may also return rows with other keys.
 * Those are left out, so that no row is visited twice.
 */
typedef struct KeyRun
{
	Slice keys;
	RowVisitor *visit;
	void *arg;
} KeyRun;

static void
visit_if_in_run(void *arg, Row *row)
{
	const KeyRun *run = arg;

	if (slice_find(&run->keys, row) >= 0)
		run->visit(run->arg, row);
}

void
slice_visit(const Slice *slice, Side side, RowVisitor *visit, void *arg)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext context = AllocSetContextCreate(caller, "keys", ALLOCSET_DEFAULT_SIZES);
	KeyRun run = {*slice, visit, arg};

	MemoryContextSwitchTo(context);
	if (!slice->by_key)
		sides_scan(slice->sides, side, visit_if_in_run, &run);
	for (int first = 0; slice->by_key && first < slice->count; first += KEYS_PER_QUERY)
	{
		List *keys = NIL;

		run.keys.items = slice->items + first;
		run.keys.count = Min(KEYS_PER_QUERY, slice->count - first);
		for (int i = 0; i < run.keys.count; i++)
			keys = lappend(keys, restore_key(slice->sides, run.keys.items[i]));
		sides_fetch(slice->sides, side, keys, visit_if_in_run, &run);
		MemoryContextReset(context);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
}

static int
order_by_key_hash(const void *sought, const void *item)
{
	return order_hashes(*(const uint64 *) sought, (*(Difference *const *) item)->key_hash);
}

int
slice_find(const Slice *slice, const Row *row)
{
	uint64 hash = row_hash_key(slice->sides->hasher, row);
	Difference **found =
		bsearch(&hash, slice->items, slice->count, sizeof(Difference *), order_by_key_hash);

	return found ? (int) (found - slice->items) : -1;
}
