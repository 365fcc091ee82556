/*
 * table.c
 *		Bringing one table up to date by queries alone.
 *
 * A polled source has no binary log to read, so its tables are kept current in two ways.  A
 * comparison reads the whole table on both sides, and mends what differs.  A poll is much cheaper,
 * but needs a "poll column", such as updated_at, whose value grows whenever a row changes.  Changes
 * that a poll cannot see, such as deletes, are left to the next comparison.
 *
 * A poll reads the rows that come after the last row read, in the order of the poll column and the
 * key.  We call that row's values the "place".  poll_compare() sets the place to MySQL's last row
 * before it begins to compare, so a later change is left for a poll to find.
 *
 * A MySQL transaction can set the poll column, and commit only after a poll has moved the place
 * past that value.  To find such rows, every OVERLAP_MS a poll "overlaps": it starts from an
 * earlier place.  PollProgress keeps the places at which the last two overlaps ended.  The next
 * overlap starts from the older of them (next_overlap), and the newer (later_overlap) then takes
 * its turn.  A transaction that commits even later is left to the comparison.  The overlap goes by
 * the clock and not by the column's values, so an idle table costs nothing, however many rows share
 * the latest value.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "catalog/checks.h"
#include "copy/mend.h"
#include "poll/columns.h"
#include "poll/table.h"
#include "shape/rules.h"
#include "shape/source_key.h"

#define ROWS_PER_STEP 10000
#define OVERLAP_MS 5000

/* A comparison that takes at least this long is stored, so that a new worker does not repeat it. */
#define LONG_COMPARISON_SECONDS 0.5

static void
add_part(SchemaIndex *order, int column)
{
	if (order->part_count == 0 || order->parts[0].column != column)
		order->parts[order->part_count++].column = column;
}

/*
 * Returns the order of a poll, which is the poll column and then the key.  Returns NULL if any of
 * those is hidden, since the stored place would reveal its values.
 */
static SchemaIndex *
poll_order(const Sides *sides)
{
	const TableRecord *table = sides->source->table;
	const SchemaIndex *own = schema_row_key(table->definition);
	int column = poll_column_number(table);
	SchemaIndex *order = palloc0(sizeof(SchemaIndex));

	if (column < 0 || sides->mapping->key.keyless)
		return NULL;
	order->parts = palloc0((table->definition->column_count + 1) * sizeof(IndexPart));
	add_part(order, column);
	for (int i = 0; own != NULL && i < own->part_count; i++)
		add_part(order, own->parts[i].column);
	for (int i = 0; own == NULL && i < table->definition->column_count; i++)
		if (sides->shape->plain ? sides->mapping->key.includes[i] : sides->shape->key_inputs[i])
			add_part(order, i);

	for (int i = 0; i < order->part_count; i++)
	{
		column = order->parts[i].column;
		if (!sides->shape->used[column] ||
			rules_hide_column(&table->options, table->definition->columns[column].name))
			return NULL;
	}
	return order;
}

/*
 * Describes what the stored places depend on.  They are discarded when the table has been mended or
 * has another poll column.
 */
static char *
basis_of(const TableRecord *table, const SchemaIndex *order)
{
	return psprintf(INT64_FORMAT ":%d", table->life.epoch, order->parts[0].column);
}

/*
 * Returns the condition for the rows that a poll may read.  It excludes rows that are dated in the
 * future, which would move the place past changes still to come.  A DATETIME or DATE may be in
 * local time, which is up to 14 hours ahead of UTC.
 */
static const char *
pollable_sql(const SchemaColumn *column)
{
	const char *name = quote_mysql_name(column->name);

	if (column->kind == COLUMN_TIMESTAMP)
		return psprintf("%s <= NOW(6) + INTERVAL 1 SECOND", name);
	if (column->kind == COLUMN_DATETIME || column->kind == COLUMN_DATE)
		return psprintf("%s <= NOW() + INTERVAL 14 HOUR", name);
	return psprintf("%s IS NOT NULL", name);
}

/*
 * Starts a query for up to `limit` rows that meet the condition `after`, in the poll's order or
 * backwards.  After the table's columns, each row has a flag that is false if deleted_column marks
 * the row as deleted.
 */
static void
begin_reading(const Sides *sides, const SchemaIndex *order, const char *after, bool backwards,
			  int limit)
{
	const SchemaTable *definition = sides->source->definition;
	char *sql = psprintf("SELECT %s, %s FROM %s WHERE %s AND (%s) ORDER BY %s LIMIT %d",
						 scan_select_list(sides->shape), sides->presence ? sides->presence : "TRUE",
						 quote_mysql_table(definition->database, definition->name),
						 pollable_sql(&definition->columns[order->parts[0].column]), after,
						 source_order_sql(definition, order, backwards), limit);

	connection_begin_raw_rows(sides->upstream->connection, sql);
}

static char *
place_of(const Sides *sides, const SchemaIndex *order, const ResultRow *row)
{
	List *bound = NIL;

	for (int i = 0; i < order->part_count; i++)
	{
		int number = order->parts[i].column;
		const SchemaColumn *column = &sides->source->definition->columns[number];

		if (row->values[number] == NULL)
			ereport(ERROR, errcode(ERRCODE_NOT_NULL_VIOLATION),
					errmsg("key column \"%s\" of MySQL table %s has a NULL", column->name,
						   table_label(sides->source->table)),
					errhint(DECLARED_KEY_HINT));
		bound =
			lappend(bound, value_key_literal(column, row->values[number], row->lengths[number]));
	}
	return source_bound_condition(sides->source->definition, order, bound, true);
}

static const char *
last_place(const Sides *sides, const SchemaIndex *order)
{
	const char *place = "TRUE";
	ResultRow row;

	begin_reading(sides, order, "TRUE", true, 1);
	while (connection_next_row(sides->upstream->connection, &row))
		place = place_of(sides, order, &row);
	return place;
}

static Sides *
open_sides(const Poll *poll)
{
	Sides *sides =
		sides_create(poll->upstream, shape_create(poll->table, poll->table->definition,
												  poll->upstream->server->flavor.version));

	sides->presence = poll_presence_sql(poll->table, poll->table->definition);
	return sides;
}

static bool
has_places(const PollProgress *progress, const TableRecord *table, const SchemaIndex *order)
{
	return order != NULL && progress->basis != NULL &&
		   strcmp(progress->basis, basis_of(table, order)) == 0;
}

static bool
leads_an_index(const SchemaTable *definition, int column)
{
	for (int i = 0; i < definition->index_count; i++)
		if (definition->indexes[i].part_count > 0 &&
			definition->indexes[i].parts[0].column == column)
			return true;
	return false;
}

static bool
overlap_is_pending(const PollProgress *progress)
{
	return strcmp(progress->next_overlap, progress->place) != 0;
}

/* Stores the place, and prepares the cheap query that tells whether a poll would find a row. */
static void
save_progress(const Poll *poll, const SchemaIndex *order, const PollProgress *progress)
{
	const SchemaTable *definition = poll->table->definition;
	int column;

	poll_save_progress(poll->table->id, progress);
	if (progress->place == NULL)
	{
		probe_set(&poll->notes->probe, NULL, 0, false);
		return;
	}
	column = order->parts[0].column;
	probe_set(&poll->notes->probe,
			  psprintf("SELECT 1 FROM %s WHERE %s AND (%s)",
					   quote_mysql_table(definition->database, definition->name),
					   pollable_sql(&definition->columns[column]), progress->place),
			  overlap_is_pending(progress) ?
				  TimestampTzPlusMilliseconds(progress->overlapped_at, OVERLAP_MS) :
				  DT_NOEND,
			  leads_an_index(definition, column));
}

static void
note_comparison(const Poll *poll, TimestampTz start)
{
	TimestampTz now = GetCurrentTimestamp();
	PollComparison comparison = {start, now, (double) Max(now - start, 0) / USECS_PER_SEC};

	poll_save_comparison(poll->table, comparison,
						 poll->stores_comparison || comparison.seconds >= LONG_COMPARISON_SECONDS ||
							 TransactionIdIsValid(GetTopTransactionIdIfAny()));
	poll->notes->comparison = comparison;
	poll->notes->needs_comparison = false;
}

bool
poll_finds_no_difference(Poll *poll)
{
	TimestampTz start = GetCurrentTimestamp();
	Sides *sides = open_sides(poll);
	Differences differences;

	/* A table with no stored place needs poll_compare(), which alone sets the first one. */
	if (poll_order(sides) != NULL && poll_load_progress(poll->table->id).place == NULL)
		return false;

	/* A table that verify() has found to differ also needs poll_compare(); see review_finding(). */
	if (check_found_fault(poll->table->id))
		return false;
	sides->expected = NULL;
	differences = differences_find(sides);
	differences_close(&differences);
	if (differences.count == 0)
		note_comparison(poll, start);
	poll->notes->is_changing = differences.count > 0;
	return differences.count == 0;
}

/*
 * A mend reads the differing rows a second time, when they may have changed again.  If the target
 * has MySQL's own key, the mend simply takes their latest values.  With no key, a changed row
 * cannot be found again, and with a key that the user named, a row could be counted twice.  So
 * those tables are mended from a file that holds the result of a single read.
 *
 * That file is as large as the table, and is of no use if nothing differs.  So a table that has not
 * been changing is first compared without it.  Should that find differences, we start over.
 */
static Differences
find_differences_to_mend(const Poll *poll, Sides *sides)
{
	TableScan *scan;

	sides->takes_latest = !shape_lacks_own_key(sides->shape);
	if (sides->takes_latest)
		return differences_find(sides);
	scan = sides->snapshot_scan = scan_create(sides->upstream, sides->shape, NULL);
	if (!poll->notes->is_changing)
	{
		Differences differences = differences_find(sides);

		differences_close(&differences);
		if (differences.count == 0)
			return differences;
	}
	scan->condition = sides->presence;
	scan_begin(scan, false);
	scan_freeze(scan);
	return differences_find(sides);
}

/*
 * Clears the record that verify() has found the table to differ, if the table is right now.  Having
 * just mended the table does not prove that.  verify() itself waits for a polled table to be
 * mended, so it reports only what a mend cannot put right, such as a value that a trigger changes
 * or that our converters misread.  We therefore compare once more, in the way that verify() uses.
 */
static void
review_finding(const Poll *poll)
{
	Sides *sides = open_sides(poll);
	Differences differences;

	sides->rendered = true;
	differences = differences_find(sides);
	differences_close(&differences);
	if (differences.count == 0)
		check_note_differences(poll->table, 0, GetCurrentTransactionStartTimestamp());
}

void
poll_compare(Poll *poll, TimestampTz start)
{
	Sides *sides = open_sides(poll);
	const SchemaIndex *order = poll_order(sides);
	PollProgress progress = poll_load_progress(poll->table->id);
	const char *place = order ? last_place(sides, order) : NULL;
	Differences differences;

	differences = find_differences_to_mend(poll, sides);
	poll->counts = mend_target(sides, &differences, NULL, poll->care);
	differences_close(&differences);
	if (check_found_fault(poll->table->id))
		review_finding(poll);
	if (order == NULL)
		progress = (PollProgress){0};
	else if (!has_places(&progress, poll->table, order))
		progress = (PollProgress){basis_of(poll->table, order), place, place, place};
	progress.place = place;
	note_comparison(poll, start);
	save_progress(poll, order, &progress);
}

/* Returns the number of rows read, and moves the cursor past them. */
static int
apply_rows(Poll *poll, Sides *sides, const SchemaIndex *order)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext context = AllocSetContextCreate(caller, "row", ALLOCSET_DEFAULT_SIZES);
	RowCodec *codec = &sides->source->codec;
	Mender *mender = mend_begin(sides, NULL, poll->care);
	ResultRow selected;
	int count = 0;

	begin_reading(sides, order, poll->cursor, false, ROWS_PER_STEP);
	MemoryContextSwitchTo(context);
	for (; connection_next_row(sides->upstream->connection, &selected); count++)
	{
		MemoryContextReset(context);
		poll->cursor = place_of(sides, order, &selected);
		mend_row(mender, row_from_select(codec, selected.values, selected.lengths),
				 strcmp(selected.values[codec->column_count], "1") == 0);
	}
	MemoryContextSwitchTo(caller);
	poll->counts = mend_end(mender);
	return count;
}

bool
poll_changes(Poll *poll)
{
	Sides *sides = open_sides(poll);
	const SchemaIndex *order = poll_order(sides);
	PollProgress progress = poll_load_progress(poll->table->id);
	TimestampTz now = GetCurrentTimestamp();
	bool more;

	if (!has_places(&progress, poll->table, order))
	{
		poll->notes->needs_comparison = true;
		return false;
	}
	if (poll->cursor == NULL)
	{
		poll->overlapping = overlap_is_pending(&progress) &&
							TimestampDifferenceExceeds(progress.overlapped_at, now, OVERLAP_MS);
		poll->cursor = poll->overlapping ? progress.next_overlap : progress.place;
	}

	more = apply_rows(poll, sides, order) == ROWS_PER_STEP;
	if (!poll->overlapping || !more)
		progress.place = poll->cursor;
	if (poll->overlapping && !more)
	{
		progress.next_overlap = progress.later_overlap;
		progress.later_overlap = progress.place;
		progress.overlapped_at = now;
	}
	save_progress(poll, order, &progress);
	poll->cursor = MemoryContextStrdup(GetMemoryChunkContext(poll), poll->cursor);
	return more;
}
