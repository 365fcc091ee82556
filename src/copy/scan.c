/*
 * scan.c
 *		Reading the rows of one MySQL table, in short reads or in a single one.
 *
 * A short read asks for a number of rows in the order of the key.  The last key that it gets
 * becomes the start of the next read, as literals in MySQL's own terms, so that only MySQL ever
 * compares keys.  The number is adjusted after each read, to come near a fixed time and size.
 *
 * Rows may suddenly be much larger or slower than those before.  A read that takes several times
 * the intended time or size is therefore broken off, which takes closing the connection.  The next
 * read starts after the last row that was received.
 *
 * Each call of scan_read() has a snapshot of its own, so a table that is read in this way is not
 * seen at any one moment.  A caller that needs one moment opens the snapshot itself, and makes a
 * single read.  If the table's engine has no snapshots, the caller can "freeze" that read in a
 * temporary file, from which all later reads come.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/buffile.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "copy/rate.h"
#include "copy/scan.h"
#include "copy/snapshot.h"
#include "shape/source_key.h"

/*
 * The time and size that a short read aims at.  It is broken off when it reaches MAX_OVERRUN times
 * either.
 */
#define READ_MS 200
#define READ_BYTES ((size_t) 16 * 1024 * 1024)
#define MAX_OVERRUN 4

/*
 * How often to check the clock.  Small rows arrive in packets larger than this, so more checks
 * would tell nothing.
 */
#define BYTES_PER_LOOK 2048

#define FIRST_LIMIT 1000
#define MAX_GROWTH 16

/*
 * Over a slow link, or from a busy server, a read takes long however few rows it asks for.  So
 * slowness alone does not lower scan->limit below this many rows, unless a read had to be broken
 * off.
 */
#define FEW_ROWS 100

/* Added to the size of each row, so that tiny rows count toward the limits too. */
#define ROW_OVERHEAD_BYTES 16

/* How many short reads make up a piece that split_by_count() cuts off. */
#define READS_PER_RANGE 3

/* In the file of a frozen scan, this stands in place of the length of a NULL. */
#define NULL_LENGTH (~0UL)

typedef struct ScanState
{
	MemoryContext context;
	MemoryContext range_context; /* holds the bound at which the range starts */
	MemoryContext row_context;
	const char *select_list;
	int column_count; /* of the result */
	int *key_places;  /* where the key's columns are in the result */
	BufFile *frozen;
	MemoryContextCallback on_reset;

	/* Of the read under way. */
	bool is_short;
	bool lacks_primary_key; /* in MySQL, whatever our definition says */
	ResultRow row;
	TimestampTz started;
	TimestampTz checked_at;
	size_t charged;
	size_t next_look; /* at how many bytes to look at the clock again */
} ScanState;

void (*scan_check_hook)(void);

char *
scan_select_list(const Shape *shape)
{
	const SchemaTable *definition = shape->source->definition;
	StringInfoData list;

	initStringInfo(&list);
	for (int i = 0; i < definition->column_count; i++)
		appendStringInfo(&list, "%s%s", i > 0 ? ", " : "",
						 shape->used[i] ? value_select_expression(&definition->columns[i]) :
										  "NULL");
	return list.data;
}

static const SchemaColumn *
key_column(const TableScan *scan, int part)
{
	return &scan->definition->columns[scan->order->parts[part].column];
}

TableScan *
scan_create(Upstream *upstream, const Shape *shape, const char *select_list)
{
	TableScan *scan = palloc0(sizeof(TableScan));
	ScanState *state = scan->state = palloc0(sizeof(ScanState));
	const char *list = select_list ? select_list : scan_select_list(shape);

	scan->upstream = upstream;
	scan->definition = shape->source->definition;
	scan->order = source_key_index(scan->definition);
	scan->limit = FIRST_LIMIT;
	state->context = CurrentMemoryContext;
	state->row_context = AllocSetContextCreate(state->context, "row", ALLOCSET_DEFAULT_SIZES);
	state->column_count = scan->definition->column_count;
	state->key_places = palloc((scan->order ? scan->order->part_count : 0) * sizeof(int));

	/*
	 * A key column that the select list lacks in its plain form is appended.  Its place is
	 * negative, and counts from the end of the result.
	 */
	for (int i = 0; scan->order != NULL && i < scan->order->part_count; i++)
	{
		state->key_places[i] = scan->order->parts[i].column;
		if (select_list == NULL && shape->used[state->key_places[i]])
			continue;
		for (int j = 0; j < i; j++)
			state->key_places[j] -= state->key_places[j] < 0;
		state->key_places[i] = -1;
		list = psprintf("%s, %s", list, value_select_expression(key_column(scan, i)));
	}
	state->select_list = list;
	return scan;
}

/* With stale statistics, as after a crash, MySQL would scan the whole table to find a few keys. */
static const char *
index_hint(const TableScan *scan)
{
	if (!scan->lists_keys || scan->order == NULL || scan->order->kind != INDEX_PRIMARY ||
		scan->state->lacks_primary_key)
		return "";
	return " FORCE INDEX (PRIMARY)";
}

/* Text comes in its own character set, to be converted just as the log's is. */
static void
begin_query(const TableScan *scan, const char *select_list, const char *limit)
{
	StringInfoData sql;

	initStringInfo(&sql);
	appendStringInfo(
		&sql, "SELECT %s FROM %s%s WHERE (%s) AND (%s) AND (%s)", select_list,
		quote_mysql_table(scan->definition->database, scan->definition->name), index_hint(scan),
		scan->condition ? scan->condition : "TRUE",
		source_bound_condition(scan->definition, scan->order, scan->range.after, true),
		source_bound_condition(scan->definition, scan->order, scan->range.up_to, false));
	if (limit != NULL)
		appendStringInfo(&sql, " ORDER BY %s LIMIT %s",
						 source_order_sql(scan->definition, scan->order, false), limit);
	connection_begin_raw_rows(scan->upstream->connection, sql.data);
	pfree(sql.data);
}

void
scan_begin(TableScan *scan, bool is_short)
{
	ScanState *state = scan->state;

	scan->finished = false;
	scan->rows = 0;
	scan->bytes = state->charged = state->next_look = 0;
	state->is_short = is_short && scan->order != NULL && state->frozen == NULL;
	state->started = state->checked_at = GetCurrentTimestamp();
	if (state->frozen == NULL)
	{
		begin_query(scan, state->select_list, state->is_short ? psprintf("%d", scan->limit) : NULL);
		state->column_count = connection_column_count(scan->upstream->connection);
	}
	else if (BufFileSeek(state->frozen, 0, 0, SEEK_SET) != 0)
		ereport(ERROR, errcode_for_file_access(), errmsg("could not rewind a temporary file"));
}

static void
start_after_last_row(TableScan *scan)
{
	ScanState *state = scan->state;
	MemoryContext earlier = state->range_context;
	MemoryContext caller;

	state->range_context = AllocSetContextCreate(state->context, "range", ALLOCSET_SMALL_SIZES);
	caller = MemoryContextSwitchTo(state->range_context);
	scan->range.after = NIL;
	for (int i = 0; i < scan->order->part_count; i++)
	{
		int place = state->key_places[i] + (state->key_places[i] < 0 ? state->column_count : 0);

		scan->range.after = lappend(scan->range.after,
									value_key_literal(key_column(scan, i), state->row.values[place],
													  state->row.lengths[place]));
	}
	MemoryContextSwitchTo(caller);
	if (earlier != NULL)
		MemoryContextDelete(earlier);
}

/*
 * Returns the read's time or size so far, whichever is larger, as a share of what a short read aims
 * at.
 */
static double
share_of_aim(const TableScan *scan, TimestampTz now)
{
	double bytes = READ_BYTES;
	double of_time = (double) (now - scan->state->started) / 1000 / READ_MS;

	if (max_copy_rate > 0)
		bytes = Min(bytes, (double) max_copy_rate * 1024 * READ_MS / 1000);
	if (of_time < MAX_OVERRUN)
		of_time = Min(of_time, Max(1, (double) scan->rows / FEW_ROWS));
	return Max((double) scan->bytes / bytes, of_time);
}

static void
charge(TableScan *scan)
{
	rate_charge(scan->upstream->source->id, scan->bytes - scan->state->charged);
	scan->state->charged = scan->bytes;
}

static void
await_rate(const TableScan *scan)
{
	do
	{
		if (scan_check_hook != NULL)
			scan_check_hook();
	} while (!rate_await(scan->upstream->source->id));
}

/*
 * Ends a short read if it has all the rows that it asked for, or has run far over.  In that case,
 * sets the start and the limit of the next read, and returns true.
 */
static bool
end_short_read(TableScan *scan)
{
	bool is_full = scan->rows == scan->limit;
	double share;

	if (!is_full && scan->bytes < scan->state->next_look)
		return false;
	scan->state->next_look = scan->bytes + BYTES_PER_LOOK;
	share = share_of_aim(scan, GetCurrentTimestamp());
	if (!is_full && share < MAX_OVERRUN)
		return false;
	start_after_last_row(scan);
	scan->limit = (int) Max(1, (double) scan->rows / Max(share, 1.0 / MAX_GROWTH));
	if (!is_full || connection_next_row(scan->upstream->connection, &scan->state->row))
		upstream_reconnect(scan->upstream);
	charge(scan);
	return true;
}

/* A whole-table read has no pauses between snapshots, so it keeps to max_copy_rate as it goes. */
static void
pace_single_read(TableScan *scan)
{
	ScanState *state = scan->state;
	TimestampTz now = GetCurrentTimestamp();

	if (!TimestampDifferenceExceeds(state->checked_at, now, READ_MS) &&
		(max_copy_rate == 0 || scan->bytes - state->charged < (size_t) max_copy_rate * READ_MS))
		return;
	charge(scan);
	await_rate(scan);
	state->checked_at = GetCurrentTimestamp();
}

static void
read_frozen(BufFile *file, void *bytes, size_t size)
{
	if (BufFileRead(file, bytes, size) != size)
		ereport(ERROR, errcode(ERRCODE_IO_ERROR), errmsg("a temporary file ends too early"));
}

/* In the file, a flag says whether a row follows, and each value has its length before it. */
static bool
next_frozen_row(TableScan *scan, ResultRow *row)
{
	ScanState *state = scan->state;
	bool has_row;

	read_frozen(state->frozen, &has_row, sizeof(has_row));
	if (!has_row)
		return false;
	row->values = palloc0(state->column_count * sizeof(char *));
	row->lengths = palloc(state->column_count * sizeof(unsigned long));
	for (int i = 0; i < state->column_count; i++)
	{
		read_frozen(state->frozen, &row->lengths[i], sizeof(unsigned long));
		if (row->lengths[i] == NULL_LENGTH)
		{
			row->lengths[i] = 0;
			continue;
		}
		row->values[i] = palloc0(row->lengths[i] + 1);
		read_frozen(state->frozen, row->values[i], row->lengths[i]);
	}
	return true;
}

bool
scan_next(TableScan *scan, ResultRow *row)
{
	ScanState *state = scan->state;

	CHECK_FOR_INTERRUPTS();
	if (state->frozen != NULL)
	{
		scan->finished = !next_frozen_row(scan, row);
		scan->rows += !scan->finished;
		return !scan->finished;
	}
	if (!state->is_short)
		pace_single_read(scan);
	else if (scan->rows > 0 && end_short_read(scan))
		return false;

	if (!connection_next_row(scan->upstream->connection, row))
	{
		scan->finished = true;
		charge(scan);
		return false;
	}
	scan->bytes += ROW_OVERHEAD_BYTES + result_row_size(row, state->column_count);
	scan->rows++;
	state->row = *row;
	return true;
}

static void
close_frozen(void *file)
{
	BufFileClose(file);
}

void
scan_freeze(TableScan *scan)
{
	ScanState *state = scan->state;
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);
	BufFile *file = BufFileCreateTemp(true);
	ResultRow row;

	MemoryContextSwitchTo(caller);
	state->on_reset = (MemoryContextCallback){close_frozen, file};
	MemoryContextRegisterResetCallback(state->context, &state->on_reset);
	while (scan_next(scan, &row))
	{
		BufFileWrite(file, &(bool){true}, sizeof(bool));
		for (int i = 0; i < state->column_count; i++)
		{
			unsigned long length = row.values[i] ? row.lengths[i] : NULL_LENGTH;

			BufFileWrite(file, &length, sizeof(length));
			if (row.values[i] != NULL)
				BufFileWrite(file, row.values[i], length);
		}
	}
	BufFileWrite(file, &(bool){false}, sizeof(bool));
	state->frozen = file;
}

void
scan_read_in_snapshot(TableScan *scan, bool is_short, ScanVisitor *visit, void *arg)
{
	MemoryContext caller;
	ResultRow row;

	scan_begin(scan, is_short);
	caller = MemoryContextSwitchTo(scan->state->row_context);
	while (scan_next(scan, &row))
	{
		visit(arg, &row);
		MemoryContextReset(scan->state->row_context);
	}
	MemoryContextSwitchTo(caller);
}

bool
scan_read(TableScan *scan, const SchemaTable *expected, ScanVisitor *visit, void *arg)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext context;
	const SchemaTable *present;
	SourceSnapshot snapshot;
	bool fits;

	await_rate(scan);
	if (expected == NULL)
	{
		scan_read_in_snapshot(scan, true, visit, arg);
		return true;
	}
	context = AllocSetContextCreate(caller, "read", ALLOCSET_DEFAULT_SIZES);
	MemoryContextSwitchTo(context);
	snapshot = snapshot_open(scan->upstream, scan->definition, NULL, PRECISION_NONE);
	present = snapshot_describe(scan->upstream, scan->definition->database, scan->definition->name,
								expected);
	fits = present != NULL && definitions_read_alike(present, expected);
	scan->state->lacks_primary_key =
		fits && (schema_row_key(present) == NULL || schema_row_key(present)->kind != INDEX_PRIMARY);
	if (fits)
		scan_read_in_snapshot(scan, true, visit, arg);
	if (scan->notes_log_end)
		scan->log_end = upstream_log_end(scan->upstream);
	snapshot_close(scan->upstream, &snapshot);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
	return fits;
}

/*
 * For an integer key: the index gives its highest value at once, and the bound is computed from
 * that value without counting rows.
 */
static List *
split_by_value(const TableScan *scan, int worker_count)
{
	const char *start = linitial(scan->range.after);
	char *bound = connection_query_value(
		scan->upstream->connection,
		psprintf(
			"SELECT bound FROM (SELECT highest, start + GREATEST(FLOOR((highest - start) / %d),"
			" %d) AS bound FROM (SELECT CAST(MAX(%s) AS DECIMAL(20)) AS highest,"
			" CAST(%s AS DECIMAL(20)) AS start FROM %s) known) chosen WHERE bound < highest",
			2 * worker_count, scan->limit, quote_mysql_name(key_column(scan, 0)->name), start,
			quote_mysql_table(scan->definition->database, scan->definition->name)));

	return bound ? list_make1(value_key_literal(key_column(scan, 0), bound, strlen(bound))) : NIL;
}

static List *
split_by_count(const TableScan *scan)
{
	List *bound = NIL;
	StringInfoData keys;
	ResultRow row;

	initStringInfo(&keys);
	for (int i = 0; i < scan->order->part_count; i++)
		appendStringInfo(&keys, "%s%s", i > 0 ? ", " : "",
						 value_select_expression(key_column(scan, i)));
	begin_query(scan, keys.data,
				psprintf("1 OFFSET " INT64_FORMAT, (int64) scan->limit * READS_PER_RANGE));
	while (connection_next_row(scan->upstream->connection, &row))
		for (int i = 0; i < scan->order->part_count; i++)
			bound = lappend(bound,
							value_key_literal(key_column(scan, i), row.values[i], row.lengths[i]));
	return bound;
}

bool
scan_split_needs_count(const TableScan *scan)
{
	return scan->order->part_count > 1 || key_column(scan, 0)->kind > COLUMN_BIGINT ||
		   scan->order->parts[0].descending;
}

List *
scan_find_split(TableScan *scan, int worker_count)
{
	SourceSnapshot snapshot = snapshot_open(scan->upstream, scan->definition, NULL, PRECISION_NONE);
	const SchemaTable *present = snapshot_describe(scan->upstream, scan->definition->database,
												   scan->definition->name, scan->definition);
	List *bound = NIL;

	Assert(scan->range.after != NIL && scan->range.up_to == NIL);
	if (present != NULL && definitions_read_alike(present, scan->definition))
		bound = scan_split_needs_count(scan) ? split_by_count(scan) :
											   split_by_value(scan, worker_count);
	snapshot_close(scan->upstream, &snapshot);
	return bound;
}
