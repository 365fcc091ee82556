/*
 * refresh.c
 *		Reading suspect rows from MySQL again, and writing those that are wrong.
 *
 * A "suspect" is a key whose row may be wrong in the target; catalog/suspects.h has their queue.  A
 * "refresh" takes the oldest suspects of one table, a few thousand rows at a time.  The stream
 * worker does this itself, between two batches.
 *
 * refresh_read() reads the rows in a short snapshot of MySQL.  The snapshot's place in the log is
 * known only within two "marks": it sees every transaction up to the low mark, and none after the
 * high mark.  The worker goes on applying the log up to the high mark, and then calls
 * refresh_write().  Meanwhile a "watch" (see source/watch.h) notes which rows the log changes after
 * the low mark:
 *
 * - A row that the log has not touched is, at the high mark, just as it was read.  If the target
 *	 has it otherwise, it is written as an ordinary change.
 * - A row that the log has written whole, or deleted, is right in the target already.
 * - Any other row goes back into the queue, to be read again.
 *
 * So no row from the future is ever written, and a history or a feed gets every logged change once
 * and in order.  The idea is that of Netflix's DBLog, without its writes to the source.
 *
 * On some servers a low mark costs a lock on the table.  There, one mark and its watch serve for
 * many reads.  A new mark is taken only for rows that have gone back into the queue, for rows that
 * a cascade has moved, or once the watch is lost or takes every row for changed.
 *
 * Entries leave the queue only in the transaction that writes their rows.  So a refresh can be
 * dropped at any point, and its suspects are simply read again.
 */
#include "postgres.h"

#include "utils/hsearch.h"
#include "utils/memutils.h"

#include "catalog/suspects.h"
#include "copy/mend.h"
#include "copy/refresh.h"
#include "copy/snapshot.h"
#include "relation/blame.h"
#include "shape/source_key.h"
#include "source/watch.h"
#include "target/links.h"
#include "target/provisional.h"

/* With many more keys in one query, MySQL's optimizer may stop using the index. */
#define KEYS_PER_QUERY 500

/* The limit for conditions that use no index, since MySQL tries each of them on every row. */
#define ALTERNATIVES_PER_QUERY 64

#define MAX_ENTRIES 1000

/*
 * These limit the stream worker's memory for one refresh, and the time for which it does not read
 * the log.
 */
#define MAX_ROWS 20000
#define MAX_BYTES ((size_t) 16 * 1024 * 1024)

typedef struct Suspect
{
	uint64 hash;	/* of the source's key */
	Row *source;	/* MySQL's row; or only its key, if MySQL has none */
	bool is_listed; /* the queue named it by its key */
	bool is_in_mysql;
	bool is_unread; /* there was no room left for it */

	/* While it is being written. */
	Row *wanted; /* what the target should have, or NULL */
	Row *key;	 /* a row of the target that has at least its key */
	Row *stored;
	int stored_count;
} Suspect;

typedef struct RefreshState
{
	MemoryContext context;
	Shape *shape;
	const RowHasher *hasher;
	List *entries; /* the queue's entries that this refresh handles */
	List *pieces;  /* those entries that are read in key order, from a bound on */
	bool has_rest; /* the pieces have more rows than were read */
	List *rest_after;
	bool resend;
	HTAB *by_hash;
	List *suspects;
	size_t bytes;
	bool needs_whole;
} RefreshState;

/* Suspects by the hash of their key in the target. */
typedef struct Pairing
{
	uint64 hash;
	Suspect *suspect;
} Pairing;

typedef struct Fetch
{
	const Sides *sides;
	HTAB *pairings;
	MemoryContext context;
} Fetch;

static HTAB *
create_table_by_hash(const char *name, size_t entry_size)
{
	HASHCTL control = {
		.keysize = sizeof(uint64), .entrysize = entry_size, .hcxt = CurrentMemoryContext};

	return hash_create(name, 1024, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
}

static Suspect *
enter_suspect(RefreshState *state, Row *source, bool *known)
{
	uint64 hash = row_hash_key(state->hasher, source);
	Suspect *suspect = hash_search(state->by_hash, &hash, HASH_ENTER, known);

	if (!*known)
	{
		*suspect = (Suspect){hash, source};
		state->suspects = lappend(state->suspects, suspect);
	}
	return suspect;
}

static void
keep_row(void *arg, const ResultRow *selected)
{
	RefreshState *state = arg;
	Mapping *source = state->shape->source;
	MemoryContext caller = MemoryContextSwitchTo(state->context);
	Row *row = row_from_select(&source->codec, selected->values, selected->lengths);
	bool known;
	Suspect *suspect = enter_suspect(state, row, &known);

	suspect->source = row;
	suspect->is_in_mysql = true;
	suspect->is_unread = false;
	MemoryContextSwitchTo(caller);

	/*
	 * Another MySQL row may have been altered into the same key, which only a full comparison can
	 * show.
	 */
	state->needs_whole |= source_key_may_be_altered(source, row);
}

static bool
entry_has_keys(const Suspects *entry)
{
	return entry->kind == SUSPECT_KEYS || entry->kind == SUSPECT_RETRIED_KEYS;
}

static bool
texts_equal(List *a, List *b)
{
	bool same = list_length(a) == list_length(b);

	for (int i = 0; same && i < list_length(a); i++)
		same = strcmp(list_nth(a, i), list_nth(b, i)) == 0;
	return same;
}

static bool
can_be_read_along(const RefreshState *state, const Suspects *entry)
{
	const Suspects *first = linitial(state->entries);

	if (entry->resend != first->resend || entry->kind == SUSPECT_ALL_ROWS ||
		first->kind == SUSPECT_ALL_ROWS)
		return false;
	return entry_has_keys(entry) || state->pieces == NIL ||
		   (texts_equal(entry->after, ((Suspects *) linitial(state->pieces))->after) &&
			list_length(state->pieces) < KEYS_PER_QUERY);
}

/*
 * Takes the oldest entries of the queue, as many as one read can serve.  Returns whether they need
 * a new low mark, because the present watch may already have their rows as changed.
 */
static bool
take_entries(RefreshState *state, int table_id)
{
	const Mapping *source = state->shape->source;
	bool needs_mark = false;
	ListCell *cell;

	foreach(cell, suspects_oldest(table_id, MAX_ENTRIES))
	{
		Suspects *entry = lfirst(cell);
		bool known;

		if (state->entries != NIL && !can_be_read_along(state, entry))
			break;
		state->entries = lappend(state->entries, entry);
		state->resend = entry->resend;
		needs_mark |= entry->kind == SUSPECT_RETRIED_KEYS || entry->kind == SUSPECT_CHILDREN;
		if (!entry_has_keys(entry))
			state->pieces = lappend(state->pieces, entry);
		for (int i = 0; entry_has_keys(entry) && i < list_length(entry->values);
			 i += source->key.count)
			enter_suspect(state,
						  source_row_from_texts(source, source->key.columns, source->key.count,
												entry->values, i),
						  &known)
				->is_listed = true;
	}
	return needs_mark;
}

/* Returns a MySQL condition for the keys of some suspects, or NULL if no exact condition exists. */
static char *
keys_condition(const RefreshState *state, int first, int count)
{
	List *rows = NIL;

	for (int i = first; i < first + count; i++)
		rows = lappend(rows, ((Suspect *) list_nth(state->suspects, i))->source);
	return source_keys_condition(state->shape->source, rows);
}

/*
 * The first query asks for few keys, in case the rows are huge.  Later queries are sized by the
 * rows seen so far.
 */
static void
read_keys(RefreshState *state, TableScan *scan, const SchemaTable *present)
{
	int key_count = list_length(state->suspects);
	size_t most = state->shape->source->key.count == 1 ? KEYS_PER_QUERY : ALTERNATIVES_PER_QUERY;
	int count = 1;
	int done = 0;

	scan->lists_keys = scan->order != NULL && schema_row_key(present)->kind == INDEX_PRIMARY;
	for (; done < key_count && state->bytes < MAX_BYTES && !state->needs_whole; done += count)
	{
		size_t affordable = done * (MAX_BYTES / Max(state->bytes, 1)) / 4;

		count = (int) Min(Min(Max(affordable, 4), most), (size_t) (key_count - done));
		scan->condition = keys_condition(state, done, count);
		state->needs_whole |= scan->condition == NULL;
		if (scan->condition != NULL)
			scan_read_in_snapshot(scan, false, keep_row, state);
		state->bytes += scan->bytes;
	}
	for (; done < key_count; done++)
	{
		Suspect *suspect = list_nth(state->suspects, done);

		suspect->is_unread = !suspect->is_in_mysql;
	}
}

/*
 * For a SUSPECT_CHILDREN entry: sets *key to its foreign key, and returns a row that has the
 * entry's values in that key's columns.  Returns NULL if the foreign key no longer exists.
 */
static Row *
find_parent_values(const Mapping *source, const Suspects *entry, const SchemaForeignKey **key)
{
	for (int i = 0; i < source->definition->foreign_key_count; i++)
	{
		*key = &source->definition->foreign_keys[i];
		if (strcmp((*key)->name, entry->foreign_key) == 0 &&
			(*key)->column_count == list_length(entry->values))
			return source_row_from_texts(source, (*key)->columns, (*key)->column_count,
										 entry->values, 0);
	}
	return NULL;
}

/*
 * Returns a MySQL condition for the rows of the SUSPECT_CHILDREN entries, or NULL if no exact
 * condition exists.
 */
static char *
children_condition(const RefreshState *state)
{
	const Mapping *source = state->shape->source;
	StringInfoData sql;
	ListCell *cell;

	initStringInfo(&sql);
	foreach(cell, state->pieces)
	{
		const SchemaForeignKey *key;
		const Row *row = find_parent_values(source, lfirst(cell), &key);
		const char *condition =
			row ? source_row_condition(source, key->columns, key->column_count, row) : NULL;

		if (condition == NULL)
			return NULL;
		appendStringInfo(&sql, "%s%s", sql.len > 0 ? " OR " : "", condition);
	}
	return sql.data;
}

static void
read_piece(RefreshState *state, TableScan *scan, Table *table)
{
	const Suspects *entry = linitial(state->pieces);

	if (entry->kind == SUSPECT_CHILDREN)
	{
		scan->condition = children_condition(state);
		state->needs_whole |= scan->condition == NULL;
		if (state->needs_whole)
			return;
	}
	scan->range.after = entry->after;
	if (table->read_limit > 0)
		scan->limit = table->read_limit;
	scan_read_in_snapshot(scan, true, keep_row, state);
	table->read_limit = Min(scan->limit, MAX_ROWS);
	state->has_rest = !scan->finished;
	state->rest_after = scan->range.after;
}

/*
 * Whether no row can be wrong other than those of the entries up to `last`: the queue has no later
 * entry, and no reading of the whole table is due or under way.
 */
static bool
queue_ends_with(const Table *table, const Suspects *last)
{
	const TableLife *life = &table->record->life;

	return !life->reading && !life->wants_comparison && !life->wants_all_rows &&
		   last->kind != SUSPECT_ALL_ROWS && !suspects_exist_after(table->id, last);
}

static void
tell_watch_of_suspects(const RefreshState *state, Watch *watch)
{
	List *rows = NIL;
	ListCell *cell;

	foreach(cell, state->suspects)
		rows = lappend(rows, ((Suspect *) lfirst(cell))->source);
	watch_suspect_only(watch, rows);
	foreach(cell, state->pieces)
	{
		const SchemaForeignKey *key;
		const Row *row = find_parent_values(state->shape->source, lfirst(cell), &key);

		if (row != NULL)
			watch_suspect_children_too(watch, key, row);
		else
			watch_suspect_all(watch);
	}
}

Refresh *
refresh_read(Registry *registry, Table *table, const SourcePosition *applied)
{
	Upstream *upstream = registry->upstream;
	const TableRecord *record = table->record;
	Refresh *refresh = palloc0(sizeof(Refresh));
	RefreshState *state = refresh->state = palloc0(sizeof(RefreshState));
	const SchemaTable *present;
	SourceSnapshot snapshot;
	bool keeps_mark;

	refresh->table_id = table->id;
	state->context = CurrentMemoryContext;
	state->shape = registry_shape(registry, table);
	state->hasher = row_hasher_create(state->shape->source, record->definition->column_count);
	state->by_hash = create_table_by_hash("suspects", sizeof(Suspect));
	blame_rows_of(state->shape->source);

	keeps_mark = !take_entries(state, table->id) && table->watch != NULL &&
				 !watch_is_blind(table->watch) &&
				 snapshot_needs_lock(upstream, record->definition, applied);
	snapshot = snapshot_open(upstream, record->definition, applied,
							 keeps_mark ? PRECISION_NONE : PRECISION_WINDOW);
	if (!keeps_mark)
		registry_watch(table, watch_create(state->shape, &snapshot.marks));
	if (queue_ends_with(table, llast(state->entries)))
		tell_watch_of_suspects(state, table->watch);

	present = snapshot_describe(upstream, record->database, record->name, record->definition);
	if (present == NULL || !definitions_read_alike(present, record->definition))
		refresh->outcome = OUTCOME_REDEFINED;
	else if (state->suspects != NIL)
		read_keys(state, scan_create(upstream, state->shape, NULL), present);
	if (refresh->outcome == OUTCOME_NONE && state->pieces != NIL)
		read_piece(state, scan_create(upstream, state->shape, NULL), table);
	snapshot_close(upstream, &snapshot);

	if (state->needs_whole)
		refresh->outcome = OUTCOME_NEEDS_WHOLE;

	/* The statement that changed the definition may lie beyond the snapshot's high mark. */
	refresh->high = point_is_valid(snapshot.marks.high) && refresh->outcome == OUTCOME_NONE ?
						snapshot.marks.high :
						server_log_end(upstream->connection, NULL);
	return refresh;
}

static void
note_stored_row(void *arg, Row *row)
{
	const Fetch *fetch = arg;
	uint64 hash = row_hash_key(fetch->sides->hasher, row);
	const Pairing *pairing = hash_search(fetch->pairings, &hash, HASH_FIND, NULL);
	MemoryContext caller;

	if (pairing == NULL)
		return;
	caller = MemoryContextSwitchTo(fetch->context);
	pairing->suspect->stored = row_copy(&fetch->sides->mapping->codec, row);
	pairing->suspect->stored_count++;
	MemoryContextSwitchTo(caller);
}

/* Sets each suspect's wanted row, and the row that the target has now. */
static void
look_into_target(Sides *sides, List *suspects)
{
	Shape *shape = sides->shape;
	Fetch fetch = {sides, create_table_by_hash("pairings", sizeof(Pairing)), CurrentMemoryContext};
	List *keys = NIL;
	ListCell *cell;

	foreach(cell, suspects)
	{
		Suspect *suspect = lfirst(cell);
		uint64 hash;

		suspect->stored = NULL;
		suspect->stored_count = 0;
		suspect->wanted = suspect->is_in_mysql ? shape_row(shape, suspect->source) : NULL;
		suspect->key =
			suspect->wanted ? suspect->wanted :
			shape->plain	? suspect->source :
							  shape_columns(shape, suspect->source, shape->target->key.includes);
		hash = row_hash_key(sides->hasher, suspect->key);
		((Pairing *) hash_search(fetch.pairings, &hash, HASH_ENTER, NULL))->suspect = suspect;
		keys = lappend(keys, suspect->key);
	}
	if (keys != NIL && shape->mode != MODE_NONE)
		sides_fetch(sides, SIDE_TARGET, keys, note_stored_row, &fetch);
}

/* Returns whether the target had the row wrong. */
static bool
write_suspect(const RefreshState *state, const Sides *sides, Mender *mender, const Suspect *suspect)
{
	if (suspect->stored_count > 1)
	{
		mend_change(mender, suspect->stored, NULL);
		mend_flush(mender);
		if (suspect->wanted != NULL)
			mend_change(mender, NULL, suspect->wanted);
		return true;
	}

	/*
	 * MySQL lacks this row.  Without a target we cannot tell whether the feed's consumers have it,
	 * so we send them a delete in any case.
	 */
	if (sides->shape->mode == MODE_NONE && suspect->wanted == NULL && suspect->is_listed)
		mend_change(mender, suspect->key, NULL);
	if (suspect->stored == NULL && suspect->wanted == NULL)
		return false;
	if (suspect->stored != NULL && suspect->wanted != NULL &&
		row_hash_all(sides->hasher, suspect->stored) ==
			row_hash_all(sides->hasher, suspect->wanted))
	{
		mapping_record_altered(sides->mapping, suspect->wanted);
		if (state->resend)
			mend_resend(mender, suspect->wanted);
		return false;
	}
	mend_change(mender, suspect->stored, suspect->wanted);
	return true;
}

/*
 * Writes the suspects to the link table (see target/links.h).  With `checks`, returns whether the
 * link table had any of the rows wrong.
 */
static bool
write_links(const Links *links, List *suspects, WriteCare care, bool checks)
{
	const RowHasher *hasher = row_hasher_create(links->mapping, links->mapping->codec.column_count);
	Batch *batch = batch_create(links->mapping, care);
	bool was_wrong = false;
	ListCell *cell;

	foreach(cell, suspects)
	{
		const Suspect *suspect = lfirst(cell);
		Row *wanted = suspect->is_in_mysql ? links_row(links, suspect->source) : NULL;

		if (checks && !was_wrong)
		{
			const Row *stored = batch_fetch(batch, suspect->source);

			was_wrong = stored == NULL || wanted == NULL ?
							stored != wanted :
							row_hash_all(hasher, stored) != row_hash_all(hasher, wanted);
		}
		if (wanted != NULL)
			batch_put(batch, suspect->source, NULL, wanted, EXPECT_EITHER);
		else
			batch_remove(batch, suspect->source, EXPECT_EITHER);
	}
	batch_flush(batch);
	return was_wrong;
}

/* Puts deletions first, since a deleted row may hold a unique value that another row needs. */
static List *
deletions_first(List *suspects)
{
	List *deletions = NIL;
	List *others = NIL;
	ListCell *cell;

	foreach(cell, suspects)
	{
		if (((Suspect *) lfirst(cell))->wanted == NULL)
			deletions = lappend(deletions, lfirst(cell));
		else
			others = lappend(others, lfirst(cell));
	}
	return list_concat(deletions, others);
}

static void
write_suspects(const RefreshState *state, Registry *registry, Table *table, List *suspects,
			   const Stamp *stamp, WriteCare care)
{
	const TableLife *life = &table->record->life;
	const Links *links = links_of(state->shape);
	Sides *sides = sides_create(registry->upstream, state->shape);
	bool wrote = false;
	bool cascaded;
	Mender *mender;
	ListCell *cell;

	look_into_target(sides, suspects);
	suspects = deletions_first(suspects);

	/*
	 * The target may have several rows with one key.  Only write/general.c deletes them all, and
	 * WRITE_CAREFULLY selects that writer.
	 */
	foreach(cell, suspects)
	{
		if (((Suspect *) lfirst(cell))->stored_count > 1)
			care = Max(care, WRITE_CAREFULLY);
	}
	mender = mend_begin(sides, stamp, care);
	registry_link(registry, table);
	foreach(cell, table->children)
		mend_watch_child(sides, ((Link *) lfirst(cell))->foreign_key);
	foreach(cell, suspects)
		wrote |= write_suspect(state, sides, mender, lfirst(cell));
	mend_end(mender);
	cascaded = wrote && (life->secondhand ||
						 (life->is_copy && !life->first_fill && sides->may_have_cascaded));

	/*
	 * If the table is mended because a cascade may have been missed, let its link table tell
	 * whether any row was wrong.  A shaped target may lack the columns that a cascade changes, or
	 * have no rows at all.
	 */
	if (links != NULL && life->secondhand)
		cascaded = write_links(links, suspects, care, true);
	else if (links != NULL)
		write_links(links, suspects, care, false);
	if (wrote)
		provisional_note_unchecked(table->id);
	if (cascaded && table->children != NIL && !life->doubts_children)
		table_doubt_children(table->record);
}

void
refresh_write(const Refresh *refresh, Registry *registry, Table *table, const Stamp *stamp,
			  WriteCare care)
{
	const RefreshState *state = refresh->state;
	const Suspects *first = linitial(state->entries);
	Suspects unread = {.kind = SUSPECT_KEYS, .resend = state->resend};
	Suspects touched = {.kind = SUSPECT_RETRIED_KEYS, .resend = state->resend};
	List *untouched = NIL;
	ListCell *cell;

	blame_rows_of(state->shape->source);
	foreach(cell, state->suspects)
	{
		Suspect *suspect = lfirst(cell);
		Touch touch = watch_touch_of(table->watch, suspect->source);
		Suspects *again = suspect->is_unread ? &unread : &touched;

		if (touch == TOUCH_NONE && !suspect->is_unread)
			untouched = lappend(untouched, suspect);
		else if (touch != TOUCH_WHOLE)
			again->values =
				source_key_append_texts(again->values, state->shape->source, suspect->source);
	}
	write_suspects(state, registry, table, untouched, stamp, care);

	foreach(cell, state->entries)
		suspects_delete(lfirst(cell));
	foreach(cell, state->has_rest ? state->pieces : NIL)
	{
		Suspects rest = *(Suspects *) lfirst(cell);

		rest.after = state->rest_after;
		suspects_add(table->record, &rest);
	}
	if (unread.values != NIL)
		suspects_add(table->record, &unread);
	if (touched.values != NIL)
		suspects_add(table->record, &touched);
	if (first->kind == SUSPECT_ALL_ROWS)
		ranges_note_read(table->id, list_length(state->suspects), (LogPoint){0});
	if (queue_ends_with(table, &(Suspects){0}))
		watch_suspect_only(table->watch, NIL);
	else
		watch_suspect_all(table->watch);
}
