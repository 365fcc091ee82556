/*
 * search.c
 *		Finding the rows that have given values, as they will be once a batch has been written.
 *
 * A cascade has to find the children of a row, and some of their changes may still wait in the
 * batch.  The plain way would be to flush the batch before each lookup.  But a row that changes
 * between any two lookups would then get a new version each time.  Nothing prunes those before the
 * commit, so each update would walk a longer chain than the last.
 *
 * A search therefore combines the target's rows with the batch's pending changes:
 *
 * - It looks up the stored rows that match.  One that has a pending change is read again with
 *	 batch_fetch(), and is skipped if it no longer matches or has been deleted.
 * - A row may also match only because of a pending change.  Those are found in a hash table of the
 *	 batch's rows by their matched columns, which each search brings up to date.
 *
 * If either step would involve more than MAX_OVERLAID_ROWS rows, the batch is flushed after all,
 * which then costs little for each of them.  The batch of a table without a key is always flushed.
 *
 * The stored rows wait in a tuplestore, so any number of them takes little memory.
 */
#include "postgres.h"

#include "catalog/pg_collation.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "nodes/bitmapset.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"
#include "utils/typcache.h"

#include "write/lookup.h"
#include "write/search.h"

#define MAX_OVERLAID_ROWS 256

typedef struct Bucket
{
	uint32 hash;

	/* Changes whose rows had values with that hash when they were listed.  Callers must recheck. */
	List *changes;
} Bucket;

struct Search
{
	Batch *batch;
	Mapping *mapping;
	Lookup *lookup;
	List *matched; /* column numbers */
	const bool *wanted;
	bool cyclic;

	/* These hold only until the batch is flushed. */
	int64 flush_count;
	MemoryContext bucket_context;
	HTAB *buckets;
	int hashed_puts;
};

/* The outcome of one search. */
typedef struct Candidates
{
	LookupResult *stored;
	Bitmapset *outdated; /* the numbers of the stored rows that have pending changes */
	List *pending;		 /* the keys of further rows that may match */
} Candidates;

Search *
search_prepare(Batch *batch, Mapping *mapping, const bool *matched, const bool *wanted, bool cyclic)
{
	Search *search = palloc(sizeof(Search));

	*search = (Search){
		.batch = batch,
		.mapping = mapping,
		.lookup = lookup_prepare(mapping, matched, wanted, true),
		.wanted = wanted,
		.cyclic = cyclic,
		.bucket_context =
			AllocSetContextCreate(CurrentMemoryContext, "search", ALLOCSET_DEFAULT_SIZES),
	};
	for (int i = 0; i < mapping->codec.column_count; i++)
		if (matched[i])
			search->matched = lappend_int(search->matched, i);
	return search;
}

static TypeCacheEntry *
column_type(const Search *search, int column)
{
	return lookup_type_cache(search->mapping->codec.columns[column].type,
							 TYPECACHE_EQ_OPR_FINFO | TYPECACHE_HASH_PROC_FINFO);
}

static bool
is_loose(const Search *search, int column)
{
	return lookup_column_is_loose(&search->mapping->definition->columns[column]);
}

static uint32
hash_value(const Search *search, const Row *row, int column)
{
	TypeCacheEntry *type = column_type(search, column);

	if (row->nulls[column])
		return 0;
	if (is_loose(search, column))
		return lookup_collation_key(DatumGetTextPP(row->values[column]));
	if (!OidIsValid(type->hash_proc))
		return 0;
	return DatumGetUInt32(
		FunctionCall1Coll(&type->hash_proc_finfo, C_COLLATION_OID, row->values[column]));
}

static uint32
hash_row(const Search *search, const Row *row)
{
	uint32 hash = 0;
	ListCell *cell;

	foreach(cell, search->matched)
		hash = hash_combine(hash, hash_value(search, row, lfirst_int(cell)));
	return hash;
}

/* The same condition as the lookup's. */
static bool
row_matches(const Search *search, const Row *row, const Row *sought)
{
	ListCell *cell;

	foreach(cell, search->matched)
	{
		int column = lfirst_int(cell);

		if (row->nulls[column] || sought->nulls[column])
			return false;
		if (is_loose(search, column) ?
				hash_value(search, row, column) != hash_value(search, sought, column) :
				!DatumGetBool(FunctionCall2Coll(&column_type(search, column)->eq_opr_finfo,
												C_COLLATION_OID, row->values[column],
												sought->values[column])))
			return false;
	}
	return true;
}

static void
hash_change(Search *search, Change *change)
{
	const Row *row = change_decode(search->mapping, change);
	MemoryContext caller;
	Bucket *bucket;
	int given = 0;
	uint32 hash;
	bool known;
	ListCell *cell;

	/*
	 * A change that sets none of the matched columns needs no entry, as the lookup finds its stored
	 * row.  A change that sets only some of them needs the others from the stored row.
	 */
	foreach(cell, search->matched)
		given += row_has(row, lfirst_int(cell));
	if (given > 0 && given < list_length(search->matched))
		row = batch_fetch(search->batch, row);
	if (given == 0 || row == NULL)
		return;

	hash = hash_row(search, row);
	caller = MemoryContextSwitchTo(search->bucket_context);
	if (search->buckets == NULL)
	{
		HASHCTL control = {
			.keysize = sizeof(uint32), .entrysize = sizeof(Bucket), .hcxt = search->bucket_context};

		search->buckets =
			hash_create("pending rows", 64, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	}
	bucket = hash_search(search->buckets, &hash, HASH_ENTER, &known);
	if (!known || llast(bucket->changes) != change)
		bucket->changes = lappend(known ? bucket->changes : NIL, change);
	MemoryContextSwitchTo(caller);
}

/* Gives the Changes whose rows may match.  Returns false if flushing is the cheaper way. */
static bool
find_changes(Search *search, const Row *sought, List **changes)
{
	List *puts = batch_puts(search->batch);
	uint32 hash = hash_row(search, sought);
	const Bucket *bucket;

	if (search->flush_count != batch_flush_count(search->batch))
	{
		MemoryContextReset(search->bucket_context);
		search->flush_count = batch_flush_count(search->batch);
		search->buckets = NULL;
		search->hashed_puts = 0;
	}
	if (list_length(puts) - search->hashed_puts > MAX_OVERLAID_ROWS)
		return false;
	while (search->hashed_puts < list_length(puts))
		hash_change(search, list_nth(puts, search->hashed_puts++));
	bucket = search->buckets ? hash_search(search->buckets, &hash, HASH_FIND, NULL) : NULL;
	*changes = bucket ? bucket->changes : NIL;
	return list_length(*changes) <= MAX_OVERLAID_ROWS;
}

static Row *
keep_columns(Row *row, const bool *columns, int count)
{
	ListCell *cell;

	if (columns == NULL)
		return row;
	for (int i = 0; i < count; i++)
		if (!columns[i])
			row_mark_absent(row, i, count);
	foreach(cell, row->altered)
	{
		if (!columns[((AlteredColumn *) lfirst(cell))->column])
			row->altered = foreach_delete_current(row->altered, cell);
	}
	return row;
}

/*
 * Marks the stored rows that have pending changes as outdated.  Then adds the keys of `changes` as
 * further candidates, leaving out any that is a candidate already.
 */
static void
lay_batch_over(Search *search, Candidates *candidates, List *changes, MemoryContext row_context)
{
	Mapping *mapping = search->mapping;
	List *seen = NIL;
	ListCell *cell;

	for (int i = 0; i < lookup_count(candidates->stored); i++)
	{
		MemoryContext caller = MemoryContextSwitchTo(row_context);
		Change *change = batch_find(search->batch, lookup_next(candidates->stored));

		MemoryContextSwitchTo(caller);
		MemoryContextReset(row_context);
		if (change == NULL)
			continue;
		candidates->outdated = bms_add_member(candidates->outdated, i);
		seen = lappend(seen, change);
	}
	lookup_rewind(candidates->stored);

	foreach(cell, changes)
	{
		Row *key = keep_columns(row_copy(&mapping->codec, change_decode(mapping, lfirst(cell))),
								mapping->key.includes, mapping->codec.column_count);
		Change *latest = batch_find(search->batch, key);

		if (list_member_ptr(seen, latest))
			continue;
		candidates->pending = lappend(candidates->pending, key);
		seen = lappend(seen, latest);
	}
}

static Candidates
find_candidates(Search *search, const Row *sought, MemoryContext row_context)
{
	Candidates candidates = {0};
	List *changes = NIL;

	if (search->mapping->key.keyless || !find_changes(search, sought, &changes))
		batch_flush(search->batch);
	candidates.stored = lookup_store(search->lookup, sought);
	if (batch_size(search->batch) == 0)
		return candidates;

	if (lookup_count(candidates.stored) <= MAX_OVERLAID_ROWS)
		lay_batch_over(search, &candidates, changes, row_context);
	else
	{
		lookup_close(candidates.stored);
		batch_flush(search->batch);
		candidates.stored = lookup_store(search->lookup, sought);
	}
	return candidates;
}

/* The row that a key has now, if it matches; else NULL. */
static Row *
fetch_match(Search *search, const Row *key, const Row *sought)
{
	Row *row = batch_fetch(search->batch, key);

	if (row == NULL || !row_matches(search, row, sought))
		return NULL;
	return keep_columns(row, search->wanted, search->mapping->codec.column_count);
}

/*
 * Whether visits of earlier rows may have changed a stored row since the lookup read it.
 * `flush_count` is what batch_flush_count() gave at that time.
 */
static bool
may_have_changed(Search *search, const Row *row, int64 flush_count)
{
	return search->cyclic && !search->mapping->key.keyless &&
		   (batch_flush_count(search->batch) != flush_count ||
			batch_find(search->batch, row) != NULL);
}

/*
 * If the visit has changed a stored row, notes the row's TID in its Change, to spare the direct
 * writer an index lookup.  The TID may go stale, so direct_find_at() checks it.
 */
static void
note_place(Search *search, const Row *row, const ItemPointerData *place)
{
	Change *change =
		place != NULL && !search->mapping->key.keyless ? batch_find(search->batch, row) : NULL;

	if (change != NULL)
		change->place = *place;
}

void
search_each(Search *search, const Row *sought, bool (*visit)(Row *row, void *arg), void *arg)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext context = AllocSetContextCreate(caller, "candidates", ALLOCSET_DEFAULT_SIZES);
	MemoryContext row_context = AllocSetContextCreate(context, "row", ALLOCSET_DEFAULT_SIZES);
	Candidates candidates;
	int64 stored_count;
	int64 flush_count;
	bool goes_on = true;

	MemoryContextSwitchTo(context);
	candidates = find_candidates(search, sought, row_context);
	stored_count = lookup_count(candidates.stored);
	flush_count = batch_flush_count(search->batch);

	MemoryContextSwitchTo(row_context);
	for (int64 i = 0; goes_on && i < stored_count + list_length(candidates.pending); i++)
	{
		Row *row = i < stored_count ? lookup_next(candidates.stored) :
									  list_nth(candidates.pending, (int) (i - stored_count));

		CHECK_FOR_INTERRUPTS();
		if (i >= stored_count ||
			(candidates.outdated != NULL && bms_is_member((int) i, candidates.outdated)) ||
			may_have_changed(search, row, flush_count))
			row = fetch_match(search, row, sought);
		goes_on = row == NULL || visit(row, arg);
		if (row != NULL && i < stored_count)
			note_place(search, row, lookup_place(candidates.stored, i));
		MemoryContextReset(row_context);
	}
	lookup_close(candidates.stored);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
}
