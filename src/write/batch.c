/*
 * batch.c
 *		Changes to one table, folded by key and written together.
 *
 * A Batch collects the changes to one target in memory until batch_flush() writes them.  "Folding"
 * means that all changes of a key become a single Change, which remembers whether the first of them
 * expected the key to exist, and the row that the last one left.  A row that is updated a thousand
 * times is thus written once.  fold.h has the rules, also for a table without a key.
 *
 * A flush sorts the Changes by key and hands them to one of two writers: direct.c if the target
 * allows it, else general.c.  Both rely on getting each key at most once in a call.  They note in
 * each Change whether the target had the key.  Where that contradicts the log, the change is
 * written all the same, and is counted as a "conflict".
 *
 * Two kinds of observer see more than the final rows, and so limit the folding:
 *
 * - Triggers and rules that fire on a replica must see every change.  The batch is then flushed
 *	 after each one, as it is for WRITE_ONE_BY_ONE.
 * - Subscribers of a table that has further unique keys need its changes in the order of the log;
 *	 publication.c says why.  Such a batch is not sorted, and folds only consecutive changes of a
 *	 key.  A later change of that key becomes a second Change.  Since a writer takes each key only
 *	 once, the batch is then cut into "runs" in which no key repeats, and they are written in turn.
 */
#include "postgres.h"

#include "storage/lmgr.h"
#include "utils/memutils.h"

#include "base/compat.h"
#include "base/scratch.h"
#include "catalog/events.h"
#include "relation/blame.h"
#include "write/batch.h"
#include "write/direct.h"
#include "write/direct_changes.h"
#include "write/fold.h"
#include "write/general.h"
#include "write/keyed_set.h"
#include "write/lookup.h"
#include "write/routing.h"

#define MAX_ROW_BLOCK_BYTES ((size_t) 1024 * 1024)

/* The memory that one entry of Batch.puts takes, here and in the hash table of search.c. */
#define LISTED_PUT_BYTES 128

struct Batch
{
	Mapping *mapping;
	WriteCare care;
	bool folds;
	const UniqueKeys *unique_keys; /* those that subscribers may enforce, or NULL */
	bool keeps_order;
	bool appends;
	uint16 run;
	Oid *key_types;
	Lookup *by_key;
	int64 conflicts;
	int64 flush_count;
	bool lists_puts;
	Batch *companion;
	MemoryContext context;

	/* Emptied by a flush. */
	MemoryContext change_context;
	MemoryContext row_context; /* a child of change_context, for decoded rows; made on first use */
	KeyedSet changes;
	size_t bytes; /* besides those of `changes` */
	List *puts;
};

/* Triggers and subscribers see the single changes, and so limit how those may be folded. */
static void
heed_observers(Batch *batch)
{
	Target *target = target_open(batch->mapping);

	batch->folds &= !target->watched;
	batch->unique_keys = batch->folds ? publication_unique_keys(target) : NULL;
	batch->keeps_order = batch->unique_keys != NULL &&
						 (batch->unique_keys->held_by_mysql || !batch->unique_keys->can_make_way);
	target_close(target);
}

Batch *
batch_create(Mapping *mapping, WriteCare care)
{
	const RowKey *key = &mapping->key;
	Batch *batch = palloc0(sizeof(Batch));

	batch->mapping = mapping;
	batch->care = care;
	batch->folds = care != WRITE_ONE_BY_ONE;
	LockRelationOid(mapping->relation, RowExclusiveLock);
	if (!target_is_known_plain(mapping))
		heed_observers(batch);

	batch->key_types = palloc(key->count * sizeof(Oid));
	for (int i = 0; i < key->count; i++)
		batch->key_types[i] = mapping->codec.columns[key->columns[i]].type;
	batch->context = CurrentMemoryContext;
	batch->change_context =
		AllocSetContextCreate(CurrentMemoryContext, "changes", ALLOCSET_DEFAULT_SIZES);
	keyed_set_init(&batch->changes, batch->change_context, offsetof(Change, key), batch->key_types,
				   key->count);
	return batch;
}

void
batch_expect_outcomes(Batch *batch)
{
	/*
	 * Rows that "make way" are deleted and inserted again; see publication.c.  The direct writer
	 * cannot do that, so for an unpublished target it is tried only under WRITE_CAREFULLY.
	 */
	if (batch->folds && batch->care == WRITE_CAREFULLY)
	{
		Target *target = target_open(batch->mapping);

		batch->unique_keys = publication_keys_for_outcomes(target);
		target_close(target);
	}
	if (batch->unique_keys != NULL && batch->unique_keys->can_make_way)
		batch->keeps_order = false;
}

bool
batch_makes_way(const Batch *batch)
{
	return batch->unique_keys != NULL && !batch->keeps_order;
}

void
batch_expect_new_keys(Batch *batch)
{
	batch->appends = true;
}

/* The target and the log disagree on whether a key is there. */
static void
report_conflict(Batch *batch, const Change *change, bool is_there)
{
	const Mapping *mapping = batch->mapping;

	blame_writing(false);
	if (is_there)
		mapping_check_collision(mapping, change->key, change->key_nulls);
	if (batch->conflicts++ == 0)
		event_record_for(mapping->table, "conflict",
						 is_there ? "a row that MySQL did not have was in the target" :
									"a row that MySQL had was missing from the target",
						 mapping_key_text(mapping, change->key, change->key_nulls));
}

Change *
batch_find(Batch *batch, const Row *key)
{
	mapping_extract_key(batch->mapping, key, batch->changes.probe, batch->changes.probe_nulls);
	return keyed_set_find(&batch->changes);
}

/* Completes a Change that has just been added to the set. */
static inline Change *
start_change(Batch *batch, Change *change, Expectation expectation)
{
	const Mapping *mapping = batch->mapping;

	change->key_nulls = keyed_set_nulls(&batch->changes, change->key);
	change->expectation = expectation;
	change->run = batch->run;
	for (int i = 0; i < mapping->key.count; i++)
		if (change->key_nulls[i] && !mapping->key.keyless)
			ereport(ERROR, errcode(ERRCODE_NOT_NULL_VIOLATION),
					errmsg("the key named for MySQL table %s has a NULL in column \"%s\"",
						   table_label(mapping->table),
						   mapping->definition->columns[mapping->key.columns[i]].name),
					errhint(DECLARED_KEY_HINT));
	return change;
}

/*
 * Starts a second Change for a key, from the state that `earlier` leaves.  If `earlier` is in the
 * current run, a new run begins.
 */
static Change *
append_successor(Batch *batch, const Change *earlier)
{
	Change *change;

	if (earlier->run == batch->run)
		batch->run++;
	change = start_change(batch, keyed_set_supersede(&batch->changes),
						  earlier->count > 0 ? EXPECT_PRESENT : EXPECT_ABSENT);
	if (earlier->expectation == EXPECT_EITHER)
		change->expectation = EXPECT_EITHER;
	if (!batch->mapping->key.keyless)
	{
		change->row = earlier->row;
		change->image = earlier->image;
		change->count = earlier->count;
	}
	return change;
}

/*
 * Finds or creates the key's Change.  Reports a conflict if an earlier change in this batch
 * contradicts `expectation`.
 */
static Change *
enter_change(Batch *batch, const Row *key, Expectation expectation)
{
	KeyedSet *changes = &batch->changes;
	Change *change;
	bool known;

	mapping_extract_key(batch->mapping, key, changes->probe, changes->probe_nulls);
	change = keyed_set_enter(changes, &known);
	if (!known)
		return start_change(batch, change, expectation);

	if (!batch->mapping->key.keyless &&
		expectation == (change->count > 0 ? EXPECT_ABSENT : EXPECT_PRESENT))
		report_conflict(batch, change, change->count > 0);
	if (batch->keeps_order && change != changes->items[changes->count - 1].item)
		return append_successor(batch, change);
	return change;
}

static void
keep_row(Batch *batch, Change *change, const Row *row)
{
	RowCodec *codec = &batch->mapping->codec;
	size_t allocated =
		batch->row_context ? MemoryContextMemAllocated(batch->row_context, false) : 0;
	MemoryContext caller;
	Row *copy;

	/*
	 * A generation context does not round sizes up to a power of two, so more rows fit in a batch.
	 */
	if (batch->row_context == NULL)
		batch->row_context = GenerationContextCreate(batch->change_context, "rows", 0,
													 ALLOCSET_SMALL_INITSIZE, MAX_ROW_BLOCK_BYTES);
	caller = MemoryContextSwitchTo(batch->row_context);
	copy = row_copy(codec, row);
	if (change->count > 0 && !row_is_whole(copy, codec->column_count))
		row_fill_from(copy, change_decode(batch->mapping, change), codec->column_count);
	change->row = copy;
	MemoryContextSwitchTo(caller);
	batch->bytes += MemoryContextMemAllocated(batch->row_context, false) - allocated;
}

static void
list_put(Batch *batch, Change *change)
{
	MemoryContext caller = MemoryContextSwitchTo(batch->change_context);

	batch->puts = lappend(batch->puts, change);
	batch->bytes += LISTED_PUT_BYTES;
	MemoryContextSwitchTo(caller);
}

static bool
removes_row(Batch *batch, const Row *key)
{
	const Change *change = batch_find(batch, key);

	return change != NULL && change->count <= 0 && !batch->mapping->key.keyless;
}

void
batch_put(Batch *batch, const Row *key, const RowImage *image, const Row *row,
		  Expectation expectation)
{
	Change *change;

	/*
	 * Folding a partial row into a pending delete would turn the two into an update, and the
	 * missing columns would get the deleted row's values.  So write the delete first.
	 */
	if (image == NULL && row->absent != NULL && removes_row(batch, key))
		batch_flush(batch);

	change = enter_change(batch, key, expectation);
	if (image != NULL)
	{
		change->row = NULL;
		change->image = *image;
	}
	else
		keep_row(batch, change, row);
	change->count = fold_count_put(change->count, batch->mapping->key.keyless);
	if (batch->lists_puts)
		list_put(batch, change);
	if (!batch->folds)
		batch_flush(batch);
}

void
batch_remove(Batch *batch, const Row *key, Expectation expectation)
{
	Change *change = enter_change(batch, key, expectation);

	change->count = fold_count_remove(change->count, batch->mapping->key.keyless);
	if (!batch->folds)
		batch_flush(batch);
}

List *
batch_puts(Batch *batch)
{
	for (size_t i = 0; !batch->lists_puts && i < batch->changes.count; i++)
		if (((Change *) batch->changes.items[i].item)->count > 0)
			list_put(batch, batch->changes.items[i].item);
	batch->lists_puts = true;
	return batch->puts;
}

Row *
batch_fetch(Batch *batch, const Row *key)
{
	Mapping *mapping = batch->mapping;
	const Change *change = batch_find(batch, key);
	Row *row = NULL;
	List *stored;

	if (change != NULL && change->count == 0)
		return NULL;
	if (change != NULL)
	{
		row = row_copy(&mapping->codec, change_decode(batch->mapping, change));
		if (row_is_whole(row, mapping->codec.column_count))
			return row;
	}

	if (batch->by_key == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(batch->context);

		batch->by_key = lookup_prepare(mapping, mapping->key.includes, NULL, false);
		MemoryContextSwitchTo(caller);
	}
	stored = lookup_rows(batch->by_key, key);
	if (stored == NIL || row == NULL)
		return stored ? linitial(stored) : NULL;
	row_fill_from(row, linitial(stored), mapping->codec.column_count);
	return row;
}

static void
write_through_sql(const Batch *batch, Target *target, const OrderItem *changes, size_t count)
{
	general_write(target, changes, count,
				  batch->care == WRITE_QUICKLY && (batch->appends || target_enforces_key(target)),
				  batch->keeps_order ? NULL : batch->unique_keys);
}

static void
write_each_partition(const Batch *batch, Target *target, const OrderItem *changes, size_t count)
{
	ListCell *cell;

	foreach(cell, routing_split(target, changes, count))
	{
		const PartitionShare *share = lfirst(cell);
		Target *partition = routing_open_partition(target, share->partition);

		if (!direct_changes_write(partition, share->changes, share->count))
			write_through_sql(batch, target, share->changes, share->count);
		routing_close_partition(partition);
	}
}

static void
write_run(const Batch *batch, Target *target, const OrderItem *changes, size_t count)
{
	bool may_go_directly = batch->care == WRITE_QUICKLY && !batch_makes_way(batch);

	if (may_go_directly && routing_is_possible(target) && direct_can_form_rows(target))
		write_each_partition(batch, target, changes, count);
	else if (!may_go_directly || !direct_changes_write(target, changes, count))
		write_through_sql(batch, target, changes, count);
}

static size_t
end_of_run(const Batch *batch, size_t start)
{
	uint16 run = ((Change *) batch->changes.items[start].item)->run;
	size_t end = batch->keeps_order ? start : batch->changes.count;

	while (end < batch->changes.count && ((Change *) batch->changes.items[end].item)->run == run)
		end++;
	return end;
}

/*
 * Saves the originals of values that Postgres could not hold.  This runs SQL that writes, so it
 * must wait until the writer is done: the direct writer may be in parallel mode.
 */
static void
record_altered_values(Batch *batch)
{
	for (size_t i = 0; i < batch->changes.count; i++)
	{
		Change *change = batch->changes.items[i].item;
		MemoryContext caller;

		if (!change->altered)
			continue;
		caller = scratch_begin();
		mapping_record_altered(batch->mapping, change_decode(batch->mapping, change));
		scratch_end(caller);
	}
}

static void
report_conflicts(Batch *batch)
{
	for (size_t i = 0; i < batch->changes.count; i++)
	{
		const Change *change = batch->changes.items[i].item;

		if (batch->mapping->key.keyless ?
				change->count < 0 && !change->found :
				change->expectation == (change->found ? EXPECT_ABSENT : EXPECT_PRESENT))
			report_conflict(batch, change, change->found);
	}
}

static bool
change_key_value(const void *item, int column, Datum *value)
{
	const Change *change = item;

	*value = change->key[column];
	return !change->key_nulls[column];
}

void
batch_flush(Batch *batch)
{
	Blame outer = *blame_current();
	MemoryContext caller;
	Target *target;

	if (batch->companion != NULL)
		batch_flush(batch->companion);
	if (batch->changes.count == 0)
		return;
	caller = MemoryContextSwitchTo(batch->change_context);
	blame_rows_of(batch->mapping);
	target = target_open(batch->mapping);
	blame_writing(true);

	if (!batch->mapping->key.hashed && !batch->keeps_order && !batch->changes.keys_rise)
		order_items(batch->changes.items, batch->changes.count, batch->key_types,
					batch->mapping->key.count, change_key_value);
	for (size_t start = 0, end; start < batch->changes.count; start = end)
	{
		end = end_of_run(batch, start);
		write_run(batch, target, batch->changes.items + start, end - start);
	}
	target_close(target);
	blame_rows_of(batch->mapping);
	record_altered_values(batch);
	report_conflicts(batch);

	blame_restore(&outer);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(batch->change_context);
	batch->flush_count++;
	keyed_set_restart(&batch->changes);
	batch->row_context = NULL;
	batch->bytes = 0;
	batch->puts = NIL;
}

static inline size_t
own_size(const Batch *batch)
{
	return batch->changes.bytes + batch->bytes;
}

size_t
batch_size(const Batch *batch)
{
	return own_size(batch) + (batch->companion ? own_size(batch->companion) : 0);
}

void
batch_set_companion(Batch *batch, Batch *companion)
{
	batch->companion = companion;
}

int64
batch_conflicts(const Batch *batch)
{
	return batch->conflicts;
}

int64
batch_flush_count(const Batch *batch)
{
	return batch->flush_count;
}
