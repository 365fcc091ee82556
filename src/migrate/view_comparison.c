/*
 * view_comparison.c
 *		Runs a view in MySQL and its translation in Postgres, and compares the rows.
 *
 * The translated view is created just for the comparison, in a subtransaction that is rolled back.
 * Each side is reduced to a count and a sum of the rows' hashes, so the rows take no memory and may
 * come in any order.
 *
 * The application may still be writing to MySQL, so both sides must be read as of the same position
 * in its binary log.  We ask the worker that applies the log to stand still (catalog/standstill.h),
 * and take MySQL's snapshot.  The worker then goes on to that snapshot's position, and there we
 * take Postgres's snapshot.  All this takes milliseconds.
 *
 * The two snapshots can still differ, as when MySQL has logged a transaction and not yet made it
 * visible.  So equal rows always count as agreement, but a difference is tried again.  It is final
 * only if it shows in a repeated attempt during which the log has not moved.  If MAX_ATTEMPTS do
 * not decide, the verdict is VERDICT_UNSETTLED.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "base/collation.h"
#include "catalog/settings.h"
#include "catalog/standstill.h"
#include "migrate/run.h"
#include "migrate/view.h"
#include "target/time_limit.h"

/* On a busy server, any one attempt is quite likely to meet a commit that is under way. */
#define MAX_ATTEMPTS 12

#define FETCHED_ROWS 1000

/* Floats are summed in another order on each side, so their last digits may differ. */
#define FLOAT_DIGITS 10

typedef struct Tally
{
	int64 rows;
	uint64 sum;
} Tally;

typedef struct Trial
{
	const Migration *plan;
	const Upstream *upstream;
	const PlannedView *view;
	TimestampTz deadline;
	const char *mysql_sql;
	const char *postgres_sql;
	Connection *connection;
	MemoryContext row_context;
	Verdict verdict;
} Trial;

/* What to select on each side for a field, so that equal values give equal texts. */
typedef struct Form
{
	const char *mysql;
	const char *postgres;
} Form;

static Form
form_of(Operand value)
{
	static const Form local_time = {"DATE_FORMAT(%s + INTERVAL 0 DAY, '%%Y-%%m-%%d %%T.%%f')",
									"to_char(%s::timestamp, 'YYYY-MM-DD HH24:MI:SS.US')"};
	Oid type = value.model ? value.model->attribute.atttypid : InvalidOid;

	if (value.sort == SORT_TRUTH)
		return (Form){"%s + 0", "%s::integer"};
	if (value.sort == SORT_EXACT)
		return (Form){"%s + 0", "%s"};
	if (value.sort == SORT_FLOAT)
		return (Form){"%s + 0e0", "%s::float8"};
	if (value.sort == SORT_TEXT)
		return (Form){"CONVERT(%s USING utf8mb4)", "%s"};
	if (value.sort == SORT_TIMESTAMP)
		return (Form){"NULLIF(UNIX_TIMESTAMP(%s) + 0.000000, 0)",
					  "extract(epoch FROM nullif(%s, '-infinity'))"};
	if (operand_is_time(value))
		return local_time;
	if (type == BYTEAOID && value.model->exact && value.column && value.column->kind <= COLUMN_BLOB)
		return (Form){"SHA2(%s, 256)", "encode(sha256(%s), 'hex')"};

	/*
	 * A translated view cannot compute a value of any other type, but only select it from a
	 * replicated column.  So it is enough to compare which values are NULL.
	 */
	return (Form){"%s IS NULL", "(%s IS NULL)::integer"};
}

static void
write_queries(Trial *trial)
{
	const PlannedView *view = trial->view;
	List *mysql = NIL;
	List *postgres = NIL;

	for (int i = 0; i < view->rows->count; i++)
	{
		const Field *field = &view->rows->fields[i];
		Form form = form_of(field->value);

		mysql = lappend(mysql, psprintf(form.mysql, quote_mysql_name(field->name)));
		postgres = lappend(postgres, psprintf(form.postgres, field->sql_name));
	}
	trial->mysql_sql = psprintf("SELECT %s FROM %s", join_texts(mysql, ", "),
								quote_mysql_table(view->database, view->name));
	trial->postgres_sql =
		psprintf("SELECT %s FROM %s", join_texts(postgres, ", "), view->rows->sql);
}

static uint64
hash_text(const char *text, size_t length)
{
	return hash_bytes_extended((const unsigned char *) text, (int) length, 0);
}

static uint64
hash_vague_text(const char *text, size_t length, int vagueness)
{
	StringInfoData folded;
	uint64 sum = 0;

	if (vagueness & VAGUE_SPELLING)
	{
		initStringInfo(&folded);
		collation_fold(text, length, &folded);
		text = folded.data;
		length = folded.len;
	}
	if (!(vagueness & VAGUE_ORDER))
		return hash_text(text, length);
	for (size_t i = 0; i < length; i++)
		sum += hash_bytes_uint32_extended((uint8) text[i], 0);
	return sum;
}

static uint64
hash_value(Operand value, const char *text, size_t length)
{
	if (value.sort == SORT_TEXT)
		return hash_vague_text(text, length, value.vagueness);
	if (value.sort == SORT_FLOAT)
	{
		text = psprintf("%.*g", FLOAT_DIGITS, strtod(text, NULL) + 0.0);
		length = strlen(text);
	}
	return hash_text(text, length);
}

/* Without `lengths`, the values end at their NULs. */
static void
count_row(const Trial *trial, Tally *tally, char **values, const unsigned long *lengths)
{
	const Rowset *rows = trial->view->rows;
	uint64 hash = 0;

	for (int i = 0; i < rows->count; i++)
	{
		uint64 parts[] = {hash, values[i] == NULL};

		if (values[i] != NULL)
			parts[1] = hash_value(rows->fields[i].value, values[i],
								  lengths ? lengths[i] : strlen(values[i]));
		hash = hash_text((const char *) parts, sizeof(parts));
	}
	tally->rows++;
	tally->sum += hash;
	MemoryContextReset(trial->row_context);
	CHECK_FOR_INTERRUPTS();
}

static Tally
tally_mysql(const Trial *trial)
{
	Tally tally = {0};
	ResultRow row;

	connection_begin_rows(trial->connection, trial->mysql_sql);
	while (connection_next_row(trial->connection, &row))
	{
		MemoryContext caller = MemoryContextSwitchTo(trial->row_context);

		count_row(trial, &tally, row.values, row.lengths);
		MemoryContextSwitchTo(caller);
	}
	connection_query(trial->connection, "COMMIT");
	return tally;
}

static Tally
tally_postgres(const Trial *trial, Portal cursor)
{
	int count = trial->view->rows->count;
	char **values = palloc(count * sizeof(char *));
	Tally tally = {0};

	do
	{
		MemoryContext caller;

		SPI_cursor_fetch(cursor, true, FETCHED_ROWS);
		caller = MemoryContextSwitchTo(trial->row_context);
		for (uint64 row = 0; row < SPI_processed; row++)
		{
			for (int i = 0; i < count; i++)
				values[i] = SPI_getvalue(SPI_tuptable->vals[row], SPI_tuptable->tupdesc, i + 1);
			count_row(trial, &tally, values, NULL);
		}
		MemoryContextSwitchTo(caller);
		SPI_freetuptable(SPI_tuptable);
	} while (SPI_processed > 0);
	SPI_cursor_close(cursor);
	return tally;
}

/*
 * Opens a MySQL session with the application's time zone, with NOW() fixed at the start of our own
 * statement, and with a time limit that ends at our deadline.
 */
static void
open_connection(Trial *trial)
{
	const char *zone = trial->view->anchor->record->options.time_zone;
	long milliseconds = TimestampDifferenceMilliseconds(GetCurrentTimestamp(), trial->deadline) + 1;
	Connection *connection = trial->connection = view_open_connection(trial->upstream);

	connection_query(connection, "SET time_zone = DEFAULT, group_concat_max_len = 4194304");
	connection_query(connection,
					 flavor_has(trial->upstream->server->flavor, TRAIT_MAX_EXECUTION_TIME) ?
						 psprintf("SET max_execution_time = %ld", milliseconds) :
						 psprintf("SET max_statement_time = %ld / 1000", milliseconds));

	/* Ignore a refusal of these two settings.  Only a view that depends on them will differ. */
	if (zone != NULL)
		connection_try_query(connection, psprintf("SET time_zone = %s", quote_mysql_string(zone)));
	connection_try_query(
		connection, psprintf("SET timestamp = " INT64_FORMAT,
							 (int64) timestamptz_to_time_t(GetCurrentStatementStartTimestamp())));
}

/*
 * Asks over the trial's own connection, since the time limit may strike in the middle of the query.
 * A polled source has no log, and no stream that could stand still.
 */
static LogPoint
end_of_log(const Trial *trial)
{
	return upstream_has_log(trial->upstream) ? server_log_end(trial->connection, NULL) :
											   (LogPoint){0};
}

/*
 * Takes MySQL's snapshot, and opens *cursor on a Postgres snapshot of the same position in the log.
 * Returns that position.
 */
static LogPoint
take_snapshots(const Trial *trial, SPIPlanPtr query, Portal *cursor)
{
	int source_id = trial->upstream->source->id;
	LogPoint before;
	LogPoint after;

	standstill_begin(source_id);
	after = end_of_log(trial);
	do
	{
		before = after;
		connection_query(trial->connection,
						 "START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY");
		after = end_of_log(trial);
	} while (point_compare(before, after) != 0 && standstill_lasts(source_id));
	standstill_move_to(source_id, after);
	*cursor = SPI_cursor_open(NULL, query, NULL, NULL, false);
	standstill_end(source_id);
	return after;
}

/* A view may name a type or a collation that only a preparation would have created. */
static void
create_views(const Migration *plan, const PlannedView *view)
{
	List *steps = plan->is_preparing ? NIL : list_copy(plan->preliminaries);
	ListCell *cell;

	foreach(cell, view->inputs)
		steps = view_add_steps(steps, lfirst(cell));
	foreach(cell, view_add_steps(steps, view))
		run_step(lfirst(cell));
}

static void
run_trial(void *arg)
{
	Trial *trial = arg;
	RoleScope scope;
	SPIPlanPtr query;

	time_limit_start(TimestampDifferenceMilliseconds(GetCurrentTimestamp(), trial->deadline));
	setting_for_transaction("client_min_messages", "warning");
	create_views(trial->plan, trial->view);
	open_connection(trial);
	role_scope_enter(&scope, trial->view->anchor->owner);
	SPI_connect();
	query = SPI_prepare(trial->postgres_sql, 0, NULL);
	for (int attempt = 0; attempt < MAX_ATTEMPTS && trial->verdict == VERDICT_UNSETTLED; attempt++)
	{
		Portal cursor;
		LogPoint place = take_snapshots(trial, query, &cursor);
		Tally mysql = tally_mysql(trial);
		Tally postgres = tally_postgres(trial, cursor);

		if (mysql.rows == postgres.rows && mysql.sum == postgres.sum)
			trial->verdict = VERDICT_AGREES;
		else if (attempt > 0 && point_compare(place, end_of_log(trial)) == 0)
			trial->verdict = VERDICT_DIFFERS;
	}
	SPI_finish();
	role_scope_leave(&scope);
	time_limit_stop();
}

Verdict
view_compare(Migration *plan, const PlannedView *view, TimestampTz deadline, const char **error)
{
	Trial trial = {plan, plan->upstream, view, deadline, .verdict = VERDICT_UNSETTLED};
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext context;
	ErrorData *failure;
	bool was_slow;

	if (GetCurrentTimestamp() >= deadline)
		return VERDICT_SLOW;
	context = AllocSetContextCreate(caller, "view comparison", ALLOCSET_DEFAULT_SIZES);
	trial.row_context = AllocSetContextCreate(context, "row", ALLOCSET_DEFAULT_SIZES);
	MemoryContextSwitchTo(context);
	write_queries(&trial);
	failure = sql_rehearse(run_trial, &trial);
	was_slow = time_limit_stop() || GetCurrentTimestamp() >= deadline;
	standstill_end(plan->upstream->source->id);
	MemoryContextSwitchTo(caller);

	/* A cancel or a lost link says nothing about the view. */
	if (failure != NULL && !was_slow &&
		(failure->sqlerrcode == ERRCODE_QUERY_CANCELED || error_is_transient(failure)))
		ReThrowError(failure);
	if (failure != NULL)
		*error = psprintf("%s%s%s", failure->message, failure->detail ? ": " : "",
						  failure->detail ? failure->detail : "");
	MemoryContextDelete(context);
	if (failure != NULL)
		return was_slow ? VERDICT_SLOW : VERDICT_FAILS;
	return trial.verdict;
}
