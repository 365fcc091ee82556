/*
 * mend.c
 *		Describing differences, and putting them right.
 *
 * A difference (see differences.h) holds only a key and hashes, so its rows must be read again.  By
 * then MySQL may be ahead of the target.  If we wrote such a newer row, the stream would later
 * apply its change a second time.  So a row is written only if it still has the hash that the
 * comparison found.  Likewise, a key is left alone if the target's rows for it have changed since
 * the comparison.
 *
 * A polled source has no stream to apply the newer change, so under that rule a busy row would
 * never be written.  Polling therefore sets sides->takes_latest, and each differing key gets
 * whatever MySQL has at the second read.
 *
 * mend_target() takes as many differences at a time as fit in memory, and removes the target's
 * extra rows before it writes MySQL's.  All writing goes through a Mender, which sends each
 * correction to the table's outlet as an ordinary change.  Callers that have MySQL's rows at hand
 * use a Mender directly.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/json.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "copy/mend.h"
#include "feed/outlet.h"
#include "source/echo.h"

#define SAMPLE_SIZE 10
#define BATCH_BYTES ((size_t) 8 * 1024 * 1024)

typedef struct Sample
{
	Slice slice;
	Side side;
	MemoryContext context;
	char *keys[SAMPLE_SIZE];
	uint64 *value_hashes[SAMPLE_SIZE][SIDE_COUNT];
} Sample;

typedef struct Progress
{
	Tally target; /* as it is now */
	int64 removed;
	int64 added;
	bool was_read; /* the second read of MySQL has had the key */
} Progress;

struct Mender
{
	Sides *sides;
	Outlet *outlet;
	Batch *batch; /* the outlet's */
	Stamp stamp;
	bool fills;
	TableCounts counts;
};

typedef struct Mending
{
	Slice slice;
	Progress *progress; /* for each difference */
	Mender *mender;
} Mending;

static void
note_sample(void *arg, Row *row)
{
	Sample *sample = arg;
	const Sides *sides = sample->slice.sides;
	const Mapping *mapping = sides->mapping;
	int number = slice_find(&sample->slice, row);
	Row *key = row_create(mapping->key.count);
	uint64 *hashes;

	if (sample->value_hashes[number][sample->side] != NULL)
		return;
	mapping_extract_key(mapping, row, key->values, key->nulls);
	sample->keys[number] =
		MemoryContextStrdup(sample->context, mapping_key_text(mapping, key->values, key->nulls));
	hashes = MemoryContextAlloc(sample->context, sides->shape->data_count * sizeof(uint64));
	for (int i = 0; i < sides->shape->data_count; i++)
		hashes[i] = row_hash_value(sides->hasher, row, i);
	sample->value_hashes[number][sample->side] = hashes;
}

static void
describe_one(const Sample *sample, int number, StringInfo json)
{
	const Shape *shape = sample->slice.sides->shape;
	const Tally *tallies = sample->slice.items[number]->tallies;
	uint64 *const *hashes = sample->value_hashes[number];
	int64 surplus = tallies[SIDE_TARGET].count - tallies[SIDE_SOURCE].count;
	const char *separator = "";

	appendStringInfoString(json, "{\"key\": ");
	escape_json(json, sample->keys[number]);
	if (surplus != 0)
	{
		appendStringInfo(json, ", \"row\": \"%s\"}", surplus > 0 ? "extra" : "missing");
		return;
	}
	appendStringInfoString(json, ", \"row\": \"changed\", \"columns\": [");
	for (int i = 0; hashes[SIDE_SOURCE] && hashes[SIDE_TARGET] && i < shape->data_count; i++)
	{
		if (hashes[SIDE_SOURCE][i] == hashes[SIDE_TARGET][i])
			continue;
		appendStringInfoString(json, separator);
		escape_json(json, list_nth(shape->target->column_names, i));
		separator = ", ";
	}
	appendStringInfoString(json, "]}");
}

char *
mend_describe(Sides *sides, Differences *differences)
{
	Sample sample = {.slice = differences_slice(sides, differences, SAMPLE_SIZE),
					 .context = CurrentMemoryContext};
	StringInfoData json;

	for (sample.side = 0; sample.slice.count > 0 && sample.side < SIDE_COUNT; sample.side++)
		slice_visit(&sample.slice, sample.side, note_sample, &sample);
	initStringInfo(&json);
	for (int i = 0; i < sample.slice.count; i++)
	{
		/* The row may have gone from both sides since. */
		if (sample.keys[i] == NULL)
			continue;
		appendStringInfoString(&json, json.len > 0 ? ", " : "");
		describe_one(&sample, i, &json);
	}
	differences_rewind(differences);
	return psprintf("[%s]", json.data);
}

Mender *
mend_begin(Sides *sides, const Stamp *stamp, WriteCare care)
{
	Mender *mender = palloc0(sizeof(Mender));

	Assert(!sides->rendered);
	mender->sides = sides;
	mender->outlet = outlet_open(sides->shape, care);
	mender->batch = mender->outlet->sink->batch;
	if (mender->batch != NULL)
		batch_expect_outcomes(mender->batch);
	mender->stamp = stamp ? *stamp : (Stamp){.time = GetCurrentTimestamp()};
	return mender;
}

Mender *
mend_begin_filling(Sides *sides, const Stamp *stamp)
{
	Mender *mender = mend_begin(sides, stamp, WRITE_QUICKLY);

	mender->fills = true;
	if (mender->batch != NULL)
		batch_expect_new_keys(mender->batch);
	return mender;
}

void
mend_flush(Mender *mender)
{
	if (mender->batch != NULL)
		batch_flush(mender->batch);
}

void
mend_resend(Mender *mender, const Row *row)
{
	outlet_resend(mender->outlet, row, &mender->stamp);
}

static bool
is_full(const Batch *batch)
{
	size_t size = batch_size(batch);

	/* Rows that have traded unique values must be written together, so take all the room we may. */
	return size >= BATCH_BYTES &&
		   (!batch_makes_way(batch) || size / 1024 >= (size_t) maintenance_work_mem);
}

void
mend_watch_child(Sides *sides, const SchemaForeignKey *foreign_key)
{
	for (int i = 0; foreign_key->on_update != ACTION_NONE && i < foreign_key->column_count; i++)
		sides->referred = list_append_unique_int(
			sides->referred,
			schema_find_column(sides->source->definition, foreign_key->parent_columns[i]));
}

/*
 * Whether a source column may differ between two rows of the target.  It counts as differing unless
 * the target has a column that shows otherwise.
 */
static bool
column_may_differ(const Shape *shape, int column, const Row *old, const Row *new)
{
	for (int i = 0; column >= 0 && i < shape->data_count; i++)
		if (shape->recipes[i].source_column == column && shape->recipes[i].faithful)
			return rows_differ(shape->target, old, new, i);
	return true;
}

static bool
may_have_cascaded(const Sides *sides, const Row *old, const Row *new)
{
	ListCell *cell;

	/*
	 * Deleting a row may have cascaded.  But a table without a target gets a delete for any suspect
	 * that MySQL lacks, so there a delete does not show that a row was wrong.
	 */
	if (old == NULL || new == NULL)
		return old != NULL && sides->shape->mode != MODE_NONE;
	foreach(cell, sides->referred)
	{
		if (column_may_differ(sides->shape, lfirst_int(cell), old, new))
			return true;
	}
	return false;
}

void
mend_change(Mender *mender, Row *old, Row *new)
{
	/*
	 * At the first write, mark the transaction as coming from MySQL; see source/echo.h.  A poll
	 * does not mark it beforehand, since a poll that finds nothing must not use up a transaction
	 * id.
	 */
	if (mender->counts.inserts + mender->counts.updates + mender->counts.deletes == 0)
		echo_mark_transaction();
	mender->sides->may_have_cascaded |= may_have_cascaded(mender->sides, old, new);
	outlet_change(mender->outlet, old, new, &mender->stamp, mender->fills);
	mender->counts.inserts += old == NULL;
	mender->counts.updates += old != NULL && new != NULL;
	mender->counts.deletes += new == NULL;
	if (mender->batch != NULL && is_full(mender->batch))
		batch_flush(mender->batch);
}

/* Shapes only the key, since a transform may fail on a row that is not to be replicated. */
static Row *
key_of_absent_row(Shape *shape, Row *source)
{
	const RowKey *key = &shape->target->key;

	/*
	 * MySQL does not keep a key unique that the user named, so another row that MySQL still has may
	 * share this key.  Leave the row to the next comparison.
	 */
	if (key->declared)
		return NULL;
	if (shape->plain)
		return source;
	for (int i = 0; i < key->count; i++)
		if (shape->recipes[key->columns[i]].transform != NULL)
			return NULL;
	return shape_columns(shape, source, key->includes);
}

void
mend_row(Mender *mender, Row *source, bool present)
{
	const Sides *sides = mender->sides;
	Row *new = present ? shape_row(sides->shape, source) : NULL;
	Row *key = new ? new : key_of_absent_row(sides->shape, source);
	Row *old = key ? sink_fetch(mender->outlet->sink, key) : NULL;

	if (old == NULL || new == NULL ?
			old != new :
			row_hash_all(sides->hasher, old) != row_hash_all(sides->hasher, new))
		mend_change(mender, old, new);
}

TableCounts
mend_end(Mender *mender)
{
	mend_flush(mender);
	return mender->counts;
}

static void
tally_target_row(void *arg, Row *row)
{
	Mending *mending = arg;

	tally_add(&mending->progress[slice_find(&mending->slice, row)].target,
			  row_hash_all(mending->slice.sides->hasher, row));
}

/*
 * How many removals a difference needs.  If the table has a key, one removal deletes all rows with
 * that key.
 */
static int64
rows_to_remove(const Mending *mending, int number)
{
	const Tally *found = mending->slice.items[number]->tallies;
	int64 surplus = found[SIDE_TARGET].count - found[SIDE_SOURCE].count;

	if (surplus <= 0 || !tallies_equal(found[SIDE_TARGET], mending->progress[number].target))
		return 0;
	return mending->slice.sides->mapping->key.keyless ? surplus : 1;
}

static void
remove_if_extra(void *arg, Row *row)
{
	Mending *mending = arg;
	int number = slice_find(&mending->slice, row);

	if (mending->progress[number].removed == rows_to_remove(mending, number))
		return;
	mending->progress[number].removed++;
	mend_change(mending->mender, row, NULL);
}

static void
put_if_lacking(void *arg, Row *row)
{
	Mending *mending = arg;
	const Sides *sides = mending->slice.sides;
	int number = slice_find(&mending->slice, row);
	const Tally *found = mending->slice.items[number]->tallies;
	Progress *progress = &mending->progress[number];
	uint64 hash = row_hash_all(sides->hasher, row);
	bool wanted;

	progress->was_read = true;
	if (!sides->mapping->key.keyless && found[SIDE_SOURCE].count > 1)
		ereport(ERROR, errcode(ERRCODE_UNIQUE_VIOLATION),
				sides->mapping->key.declared ?
					errmsg("the key named for MySQL table %s is not unique",
						   table_label(sides->source->table)) :
					errmsg("two rows of MySQL table %s have the same key in Postgres",
						   table_label(sides->source->table)),
				errhint(sides->mapping->key.declared ? DECLARED_KEY_HINT : COLLIDING_KEYS_HINT));
	if (sides->mapping->key.keyless)
		wanted = found[SIDE_TARGET].count + progress->added < found[SIDE_SOURCE].count;
	else if (sides->takes_latest)
		wanted = progress->removed > 0 || found[SIDE_TARGET].count != 1 ||
				 hash != found[SIDE_TARGET].sum;
	else /* MySQL may have gained the extra row since the comparison. */
		wanted = hash == found[found[SIDE_SOURCE].count > 0 ? SIDE_SOURCE : SIDE_TARGET].sum;
	if (!wanted || !tallies_equal(found[SIDE_TARGET], progress->target))
		return;
	progress->added++;
	mend_change(mending->mender,
				sides->mapping->key.keyless || found[SIDE_TARGET].count != 1 ?
					NULL :
					sink_fetch(mending->mender->outlet->sink, row),
				row);
}

/* Whether the target still has a row that MySQL has deleted since the comparison. */
static bool
has_vanished(const Progress *progress)
{
	return !progress->was_read && progress->removed == 0 && progress->target.count > 0;
}

static void
remove_if_vanished(void *arg, Row *row)
{
	Mending *mending = arg;
	Progress *progress = &mending->progress[slice_find(&mending->slice, row)];

	if (!has_vanished(progress))
		return;
	progress->removed++;
	mend_change(mending->mender, row, NULL);
}

static void
mend_slice(Mending *mending)
{
	const Slice *slice = &mending->slice;
	bool has_extra_rows = false;
	bool has_vanished_rows = false;

	slice_visit(slice, SIDE_TARGET, tally_target_row, mending);
	for (int i = 0; i < slice->count; i++)
		has_extra_rows |= rows_to_remove(mending, i) > 0;
	if (has_extra_rows)
		slice_visit(slice, SIDE_TARGET, remove_if_extra, mending);
	batch_flush(mending->mender->batch);
	slice_visit(slice, SIDE_SOURCE, put_if_lacking, mending);
	batch_flush(mending->mender->batch);

	for (int i = 0; slice->sides->takes_latest && i < slice->count; i++)
		has_vanished_rows |= has_vanished(&mending->progress[i]);
	if (has_vanished_rows)
		slice_visit(slice, SIDE_TARGET, remove_if_vanished, mending);
	batch_flush(mending->mender->batch);
}

TableCounts
mend_target(Sides *sides, Differences *differences, const Stamp *stamp, WriteCare care)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext context = AllocSetContextCreate(caller, "slice", ALLOCSET_DEFAULT_SIZES);
	Mending mending = {.mender = mend_begin(sides, stamp, care)};

	MemoryContextSwitchTo(context);
	while ((mending.slice = differences_slice(sides, differences, PG_INT32_MAX)).count > 0)
	{
		mending.progress = palloc_extended(mending.slice.count * sizeof(Progress),
										   MCXT_ALLOC_HUGE | MCXT_ALLOC_ZERO);
		mend_slice(&mending);
		MemoryContextReset(context);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
	return mend_end(mending.mender);
}
