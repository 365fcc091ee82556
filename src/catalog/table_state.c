/*
 * table_state.c
 *		The life of a replicated table.  No other C file writes these columns of table_progress.
 *
 * A table's state is five facts, which change independently of each other.
 *
 * PLACE says where the table is in the log.  In the main stream it shares its source's position.
 * When it is behind, it has a position of its own, and the catch-up lane reads the log a second
 * time for it (worker/catch_up.c).  A table is nowhere before its definition is first read, after
 * its place in the log was lost, once it has been dropped, and, with stream => false, once it has
 * been copied.
 *
 * A polled source has no log.  Its tables have the same three places, but never a position.  A
 * polled table that is behind catches up by being compared with MySQL.
 *
 * REDEFINE says that the target may have to be altered before any more of the log is applied:
 * because the options have changed, or because a statement could not be followed.  The table waits
 * behind, or nowhere, until the stream worker has asked MySQL for the definition.
 *
 * TASK says what must be done to make the rows right.  During a LOAD, copy workers fill the target,
 * and the stream only lists the keys that change meanwhile, as "suspects".  During a MEND, the
 * stream applies the log as usual, copy workers list as suspects the keys on which the target and
 * MySQL differ, and the stream worker reads the suspects from MySQL again.  A load ends in a mend
 * of the suspects that were listed during it.
 *
 * SLOW WORK is what an alter worker has to do to the target, because it took too long in the stream
 * worker.  The table stays behind meanwhile, and neither catches up nor goes on with its task.
 *
 * FAILED stops all work on the table until resume() is called.  A failed table keeps the other four
 * facts, but is never in the main stream.
 *
 * The views show one word for all of that, which is stored in the column "state".  It is the first
 * of these that applies:
 *
 *		dropped		 MySQL has dropped the table
 *		error		 it has failed
 *		pending		 it awaits its definition, or the start of its reads
 *		copying		 it has a task that is under way
 *		catching_up	 its rows are right, as of a position of its own
 *		streaming	 its rows are right, as of the source's position
 *		copied		 its rows were right when it left the log
 *
 * A new table goes through these transitions:
 *
 *		table_state_create		nowhere, redefine, load		pending
 *		table_take_definition	behind, load				pending
 *		table_rejoin			main, load					pending
 *		table_begin_reading		main, load, reading			copying
 *		table_end_reading		main, mend					copying
 *		table_finish_task		main						streaming
 *
 * To "doubt" a table is to decide that any of its rows may be wrong.  That starts a mend:
 *
 *		table_doubt				main, mend					pending
 *		table_begin_reading		main, mend, reading			copying
 *		table_end_reading		main, mend					copying
 *		table_finish_task		main						streaming
 *
 * A doubt that comes while reads are under way does not restart them.  It sets wants_comparison,
 * and a further comparison follows when they have ended.  So even a table that is doubted every
 * minute has all of its rows compared in the end.
 *
 * A new mask does not change the mirror's rows at once, which would mean writing all of them twice
 * and taking the column from its readers in between.  The mend replaces the original values row by
 * row.  Until it ends, has_originals is set, and nothing passes from the mirror to a history or a
 * feed: a delete would carry the old row, and an update the columns that the log leaves out.  The
 * fact belongs to the rows, so it holds for a history or a feed that is added meanwhile, and it
 * outlasts further changes of options and a DROP TABLE.  Afterwards both start anew with all rows.
 * The history does so a little earlier, in history_settle(), and has a flag of its own for that.
 *
 * A table without a usable key (shape/source_key.h) is read "whole", from one snapshot.  It falls
 * behind when its reads begin, catches up to exactly the snapshot's place, and is "held" there
 * until the reads have ended.
 *
 * Three kinds of process could race over a table's state:
 *
 * - Configuring calls make transitions under the source's exclusive lock, and the stream worker
 *	 starts over after each call.  So the two never act on a record that the other has outdated.
 * - Copy workers make no transitions, but report through table_ranges.  They read the table's epoch
 *	 before a piece of work, and check it under a lock on the table's row before they commit.  So a
 *	 transition that advances the epoch either sees a copy worker's rows, or keeps them from ever
 *	 being committed.  The one fact that a copy worker sets, under that lock, is doubts_children.
 *	 The stream worker sees it when it ends the reads.
 * - An alter worker or a poll worker makes transitions only of the table that it has claimed.  A
 *	 transition by any other process terminates it first; see claims.c.
 *
 * When a table stops streaming, for whatever reason, current_as_of notes the moment that its source
 * had reached.  The table's lag counts from there, and shrinks as it catches up.
 *
 * A row that version 1.0 wrote has a NULL task.  It is translated each time it is read, which
 * serves both ALTER EXTENSION UPDATE and the restore of an old dump.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "catalog/checks.h"
#include "catalog/claims.h"
#include "catalog/deferred.h"
#include "catalog/events.h"
#include "catalog/poll.h"
#include "catalog/ranges.h"
#include "catalog/shared.h"
#include "catalog/suspects.h"
#include "catalog/table.h"

static const char *const place_names[] = {"nowhere", "behind", "main", NULL};
static const char *const task_names[] = {"none", "load", "mend", NULL};
static const char *const redefinition_names[] = {"nothing", "options", "lost", NULL};
static const char *const slow_work_names[] = {"none",	  "statement", "swap", "definition",
											  "settling", "indexes",   NULL};

#define FIRST_BACK_OFF_MS 1000
#define LONGEST_BACK_OFF_MS 10000

/*
 * Derives the five facts from a row of version 1.0.  An unfinished copy of that version cannot be
 * resumed, so it starts again.  `in_window` means that the copy had ended, but its rows could be
 * ahead of the table's position; a mend puts that right.
 */
static void
translate_old_state(TableLife *life, const char *state, bool in_window, bool has_had_rows)
{
	bool was_copying = strcmp(state, "pending") == 0 || strcmp(state, "copying") == 0 ||
					   (life->failed && !point_is_valid(life->position));

	life->first_fill = (was_copying || life->dropped) && !has_had_rows;
	if (was_copying)
	{
		life->position = (LogPoint){0};
		life->redefine = REDEFINE_LOST;
	}
	if (was_copying || (in_window && point_is_valid(life->position)))
	{
		life->task = life->first_fill ? TASK_LOAD : TASK_MEND;
		life->wants_comparison = !life->first_fill;
		life->is_copy = was_copying;
	}
	if (point_is_valid(life->position))
		life->place = PLACE_BEHIND;
	else if (strcmp(state, "streaming") == 0)
		life->place = PLACE_MAIN;

	/* Version 1.0 gave a polled table a position in file 0, which no log has. */
	if (point_compare(life->position, (LogPoint){0, LOG_FIRST_OFFSET}) == 0)
		life->position = (LogPoint){0};
}

TableLife
table_state_read(SqlRow *row)
{
	const char *state = sql_next_text(row);
	TableLife life = {.dropped = strcmp(state, "dropped") == 0,
					  .failed = strcmp(state, "error") == 0};
	const char *task;
	bool in_window;
	bool has_had_rows;

	life.position = sql_next_point(row);
	life.not_before = sql_next_int64(row);
	life.epoch = sql_next_int64(row);
	task = sql_next_text(row);
	life.place = sql_next_choice(row, place_names);
	life.redefine = sql_next_choice(row, redefinition_names);
	life.described_at = sql_next_point(row);
	life.first_fill = sql_next_bool(row);
	life.is_copy = sql_next_bool(row);
	life.wants_comparison = sql_next_bool(row);
	life.wants_all_rows = sql_next_bool(row);
	life.reading = sql_next_bool(row);
	life.whole = sql_next_bool(row);
	life.secondhand = sql_next_bool(row);
	life.doubts_children = sql_next_bool(row);
	life.has_originals = sql_next_bool(row);
	life.slow_work = sql_next_choice(row, slow_work_names);
	life.donor = sql_next_int(row);
	life.setbacks = sql_next_int(row);
	in_window = sql_next_bool(row);
	has_had_rows = sql_next_bool(row);

	if (task == NULL)
		translate_old_state(&life, state, in_window, has_had_rows);
	else
		life.task = sql_choice(task, task_names);
	return life;
}

static const char *
state_name(const TableLife *life)
{
	if (life->dropped)
		return "dropped";
	if (life->failed)
		return "error";
	if (life->redefine != REDEFINE_NOTHING ||
		(!life->reading && (table_awaits_full_read(life) || life->wants_all_rows)))
		return "pending";
	if (life->task != TASK_NONE)
		return "copying";
	if (life->place == PLACE_BEHIND)
		return "catching_up";
	return life->place == PLACE_MAIN ? "streaming" : "copied";
}

/*
 * Locks the table's row and reads its state anew.  The state in the caller's record may be
 * outdated, since the catch-up lane moves positions in the catalog only.
 */
static TableLife *
begin_change(TableRecord *table)
{
	SqlRows rows;
	SqlRow row;

	claim_revoke(table->id);
	rows = catalog_query("SELECT " TABLE_STATE_COLUMNS " FROM mysql_cdc.table_progress p"
						 " WHERE table_id = $1 FOR UPDATE",
						 param_int(table->id));
	row = sql_row(&rows, 0);
	if (rows.count == 0)
		elog(ERROR, "table %d is not in the catalog of mysql_cdc", table->id);
	table->life = table_state_read(&row);
	return &table->life;
}

/* Saves the new state.  The CHECK constraints on table_progress say the same as the assertions. */
static void
end_change(const TableRecord *table)
{
	const TableLife *life = &table->life;

	Assert(life->place == PLACE_BEHIND || !point_is_valid(life->position));
	Assert(life->place != PLACE_MAIN ||
		   (!life->failed && !life->dropped && life->redefine == REDEFINE_NOTHING));
	Assert(life->task != TASK_NONE ||
		   !(life->reading || life->wants_comparison || life->wants_all_rows ||
			 life->redefine != REDEFINE_NOTHING));
	Assert(life->task == TASK_NONE || !table_is_retired(life));
	Assert(life->slow_work == SLOW_NONE || life->place == PLACE_BEHIND);

	catalog_query(
		"UPDATE mysql_cdc.table_progress p SET state = $2, position = $3, not_before = $4,"
		" epoch = $5, task = $6, place = $7, redefine = $8, described_at = $9,"
		" first_fill = $10, is_copy = $11, wants_comparison = $12, wants_all_rows = $13,"
		" reading = $14, whole = $15, secondhand = $16, doubts_children = $17,"
		" slow_work = $19, donor = nullif($20, 0), setbacks = $21, has_originals = $22,"
		" position_gtids = CASE WHEN position = $3 AND task IS NOT NULL"
		"  OR position = $3 AND window_end IS NULL THEN position_gtids END,"
		" current_as_of = CASE WHEN $2 IN ('streaming', 'copied') THEN NULL"
		"  WHEN state <> 'streaming' THEN current_as_of ELSE coalesce($18, (SELECT"
		"  current_as_of FROM mysql_cdc.source_progress WHERE source_id = p.source_id)) END,"
		" window_end = NULL, copy_group = NULL, copy_definition = NULL,"
		" copy_resume = NULL WHERE table_id = $1",
		param_int(table->id), param_text(state_name(life)), param_point(life->position),
		param_time(life->not_before), param_int64(life->epoch), param_text(task_names[life->task]),
		param_text(place_names[life->place]), param_text(redefinition_names[life->redefine]),
		param_point(life->described_at), param_bool(life->first_fill), param_bool(life->is_copy),
		param_bool(life->wants_comparison), param_bool(life->wants_all_rows),
		param_bool(life->reading), param_bool(life->whole), param_bool(life->secondhand),
		param_bool(life->doubts_children),
		param_time(shared_read(table->source_id).report.current_as_of),
		param_text(slow_work_names[life->slow_work]), param_int(life->donor),
		param_int(life->setbacks), param_bool(life->has_originals));
}

/*
 * Does nothing while another worker has claimed the table.  We would have to terminate that worker
 * to write the row, and a message is not worth that.
 */
bool
table_set_error(int id, const ErrorData *error)
{
	if (claim_is_held(id))
		return false;
	return catalog_query(
			   "UPDATE mysql_cdc.table_progress SET last_error = $2, last_error_detail = $3"
			   " WHERE table_id = $1"
			   " AND (last_error, last_error_detail) IS DISTINCT FROM ($2, $3)",
			   param_int(id), param_text(error ? error_summary(error) : NULL),
			   param_text(error ? error_particulars(error) : NULL))
			   .count > 0;
}

void
table_set_keys_unconfirmed(int id, bool unconfirmed)
{
	claim_revoke(id);
	catalog_query("UPDATE mysql_cdc.table_progress SET keys_unconfirmed = $2"
				  " WHERE table_id = $1 AND keys_unconfirmed <> $2",
				  param_int(id), param_bool(unconfirmed));
}

static void
move_to(TableLife *life, LogPoint position)
{
	life->position = position;
	life->place = point_is_valid(position) ? PLACE_BEHIND : PLACE_NOWHERE;
}

static void
put_behind(TableRecord *table, LogPoint main)
{
	move_to(&table->life, main);
	if (!point_is_valid(main) && source_is_polled(table->source_id))
		table->life.place = PLACE_BEHIND;
}

static void
leave_main_stream(TableRecord *table, LogPoint main)
{
	if (table->life.place == PLACE_MAIN)
		put_behind(table, main);
}

static void
clear_failure(const TableRecord *table, TableLife *life)
{
	life->failed = false;
	life->not_before = life->setbacks = 0;
	table_set_error(table->id, NULL);
}

static void
clear_slow_work(TableLife *life)
{
	life->slow_work = SLOW_NONE;
	life->donor = 0;
}

static void
doubt_every_row(TableLife *life)
{
	if (life->task == TASK_NONE)
		life->task = TASK_MEND;
	life->wants_comparison = life->task == TASK_MEND || life->reading;
	life->secondhand = false;
	life->is_copy = true;
}

/*
 * Throws away the table's ranges and suspects, and voids what copy workers have not committed.
 *
 * If the suspects were to give every row to the target or the feed, wants_all_rows is set again.  A
 * comparison could not replace them, since it cannot tell which rows a feed has yet to get.
 */
static void
discard_reads(const TableRecord *table, TableLife *life)
{
	/* Events cannot be discarded, so the next fill has to tell consumers to start over. */
	if (table->options.feed && table_is_held(life) && table_load(table->id)->rows_copied > 0)
		life->first_fill = false;
	if (suspects_include_all_rows(table->id))
		life->wants_all_rows = true;
	ranges_forget(table->id);
	suspects_forget(table->id);
	life->reading = life->whole = false;
	life->epoch++;
}

void
table_state_create(TableRecord *table)
{
	catalog_query("INSERT INTO mysql_cdc.table_progress (table_id, source_id, state, task,"
				  " redefine, first_fill, is_copy, rows_estimated)"
				  " VALUES ($1, $2, 'pending', 'load', 'lost', true, true, $3)",
				  param_int(table->id), param_int(table->source_id),
				  param_int64(table->rows_estimated));
	begin_change(table);
}

void
table_start_empty(TableRecord *table, LogPoint position, const GtidSet *gtids)
{
	TableLife *life = begin_change(table);

	Assert(life->first_fill && !life->reading);
	*life = (TableLife){.place = point_is_valid(position) ? PLACE_BEHIND : PLACE_MAIN,
						.position = position,
						.epoch = life->epoch};
	end_change(table);
	if (gtids != NULL)
		catalog_query("UPDATE mysql_cdc.table_progress SET position_gtids = $2 WHERE table_id = $1",
					  param_int(table->id), param_text(gtid_set_format(gtids)));
}

void
table_fall_behind(TableRecord *table, LogPoint main, TimestampTz not_before)
{
	TableLife *life = begin_change(table);

	leave_main_stream(table, main);
	life->not_before = not_before;
	end_change(table);
}

void
table_advance_positions(List *ids, LogPoint point, TimestampTz committed_at)
{
	catalog_query("UPDATE mysql_cdc.table_progress SET position = $2, current_as_of = greatest("
				  " current_as_of, CASE WHEN state = 'catching_up' THEN $3 END)"
				  " WHERE table_id = ANY ($1) AND position < $2",
				  param_ints(ids), param_point(point), param_time(committed_at));
}

void
table_rejoin(TableRecord *table)
{
	TableLife *life = begin_change(table);

	Assert(life->place == PLACE_BEHIND);
	life->place = PLACE_MAIN;
	life->setbacks = 0;
	life->position = life->described_at = (LogPoint){0};
	table_set_error(table->id, NULL);
	journal_forget(table->id);
	end_change(table);
}

void
table_hand_over(TableRecord *table, LogPoint main, SlowWork work, int donor)
{
	TableLife *life = begin_change(table);

	if (life->place != PLACE_BEHIND)
		put_behind(table, main);
	life->slow_work = work;
	life->donor = donor;
	life->not_before = 0;
	end_change(table);
}

void
table_hand_back(TableRecord *table)
{
	TableLife *life = begin_change(table);

	clear_slow_work(life);
	clear_failure(table, life);
	end_change(table);
}

void
table_back_off(TableRecord *table, LogPoint main)
{
	TableLife *life = begin_change(table);
	int pause = Min(FIRST_BACK_OFF_MS << Min(life->setbacks, 8), LONGEST_BACK_OFF_MS);

	leave_main_stream(table, main);
	life->not_before = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), pause);
	life->setbacks++;
	end_change(table);
}

List *
table_ids_backed_off(int source_id)
{
	return sql_ints(catalog_query("SELECT table_id FROM mysql_cdc.table_progress"
								  " WHERE source_id = $1 AND last_error IS NOT NULL"
								  " AND setbacks > 0 AND not_before > clock_timestamp()",
								  param_int(source_id)));
}

void
table_put_off(TableRecord *table, TimestampTz not_before)
{
	begin_change(table)->not_before = not_before;
	end_change(table);
}

void
table_fail(TableRecord *table, LogPoint main)
{
	TableLife *life = begin_change(table);

	leave_main_stream(table, main);
	life->failed = true;
	life->not_before = 0;
	end_change(table);
}

void
table_retry(TableRecord *table)
{
	/* A worker that has claimed the table is trying already. */
	if (claim_is_held(table->id))
		return;
	clear_failure(table, begin_change(table));
	ranges_retry(table->id);
	end_change(table);
}

/*
 * Has the table wait for its definition.  A snapshot that it was held for is discarded, since the
 * table may go on from another place, or with other columns.
 */
static void
await_definition(const TableRecord *table, TableLife *life, Redefinition why)
{
	if (table_is_held(life))
		discard_reads(table, life);
	clear_failure(table, life);
	clear_slow_work(life);
	ranges_retry(table->id);
	life->redefine = Max(life->redefine, why);
	life->epoch++;
}

void
table_change_options(TableRecord *table, LogPoint main)
{
	TableLife *life = begin_change(table);

	leave_main_stream(table, main);
	discard_reads(table, life);
	await_definition(table, life, life->place == PLACE_BEHIND ? REDEFINE_OPTIONS : REDEFINE_LOST);
	doubt_every_row(life);
	end_change(table);
}

void
table_lose_definition(TableRecord *table, LogPoint position)
{
	TableLife *life = begin_change(table);

	if (life->dropped && life->first_fill)
		life->task = TASK_LOAD;
	life->dropped = false;
	table_set_keys_unconfirmed(table->id, false);
	move_to(life, position);
	life->described_at = (LogPoint){0};
	if (life->place == PLACE_NOWHERE)
	{
		journal_forget(table->id);

		/* read_up_to may be of another server's log by then.  A comparison follows in any case. */
		catalog_query("UPDATE mysql_cdc.table_progress SET read_up_to = NULL WHERE table_id = $1",
					  param_int(table->id));
	}
	await_definition(table, life, REDEFINE_LOST);
	doubt_every_row(life);
	end_change(table);
}

void
table_take_definition(TableRecord *table, LogPoint main, LogPoint described_at)
{
	TableLife *life = begin_change(table);

	if (life->place == PLACE_NOWHERE)
		put_behind(table, main);
	life->redefine = REDEFINE_NOTHING;
	life->described_at = described_at;
	table_set_error(table->id, NULL);
	end_change(table);
}

/*
 * When the table may next be copied, or 0 for at once.  A schema migration may well cause a few
 * copies in a row, so the first four do not wait.  After that the pause doubles, up to ten minutes.
 */
static TimestampTz
time_of_next_copy(const TableRecord *table)
{
	SqlRows rows = catalog_query(
		"SELECT CASE WHEN recent_copies > 3"
		" THEN copied_at + least(2 ^ least(recent_copies - 5, 20), 600) * interval '1 s' END"
		" FROM mysql_cdc.table_progress WHERE table_id = $1",
		param_int(table->id));
	SqlRow row = sql_row(&rows, 0);

	return sql_next_int64(&row);
}

void
table_doubt(TableRecord *table, bool secondhand, bool back_off)
{
	TableLife *life = begin_change(table);
	bool only_secondhand = secondhand && (life->task == TASK_NONE || life->secondhand);

	if (!back_off)
		life->not_before = 0;
	else if (life->task == TASK_NONE && life->place == PLACE_MAIN)
		life->not_before = time_of_next_copy(table);
	doubt_every_row(life);
	life->secondhand = only_secondhand;
	end_change(table);
}

void
table_doubt_rows(TableRecord *table)
{
	TableLife *life = begin_change(table);

	if (life->task == TASK_NONE)
		life->task = TASK_MEND;
	end_change(table);
}

void
table_doubt_children(TableRecord *table)
{
	TableLife *life = begin_change(table);

	if (life->task == TASK_NONE)
		life->task = TASK_MEND;
	life->doubts_children = true;
	end_change(table);
}

void
table_note_originals(TableRecord *table)
{
	TableLife *life = begin_change(table);

	Assert(life->task != TASK_NONE);
	life->has_originals = true;
	end_change(table);
}

void
table_start_over(TableRecord *table)
{
	TableLife *life = begin_change(table);

	discard_reads(table, life);
	life->task = TASK_LOAD;
	life->first_fill = true;
	life->wants_comparison = life->wants_all_rows = false;
	end_change(table);
}

void
table_want_all_rows(TableRecord *table)
{
	TableLife *life = begin_change(table);

	Assert(life->task != TASK_NONE);
	life->wants_all_rows = true;
	end_change(table);
}

void
table_mend_instead_of_load(TableRecord *table, bool target_is_empty)
{
	TableLife *life = begin_change(table);

	Assert(life->task == TASK_LOAD);
	discard_reads(table, life);
	life->task = TASK_MEND;
	life->wants_all_rows = true;
	life->wants_comparison = !target_is_empty;
	end_change(table);
}

void
table_replace_rows(TableRecord *table)
{
	TableLife *life = begin_change(table);

	discard_reads(table, life);
	life->task = TASK_LOAD;
	life->whole = true;
	life->wants_all_rows = false;

	/* Consumers may have some of the rows already. */
	life->first_fill &= !table->options.feed;
	doubt_every_row(life);
	end_change(table);
}

void
table_restart_task(TableRecord *table, bool whole)
{
	TableLife *life = begin_change(table);

	Assert(life->task != TASK_NONE);
	whole |= life->task == TASK_LOAD && !life->first_fill;
	discard_reads(table, life);
	doubt_every_row(life);
	life->whole = whole;
	end_change(table);
}

void
table_void_reads(TableRecord *table)
{
	begin_change(table)->epoch++;
	end_change(table);
}

void
table_begin_reading(TableRecord *table, bool by_workers, bool whole)
{
	TableLife *life = begin_change(table);

	Assert(life->task != TASK_NONE && !life->reading && life->redefine == REDEFINE_NOTHING);
	life->reading = by_workers;
	life->whole = whole;
	life->wants_comparison = false;

	/* Keep the flag for a whole read, since there the copy worker has to act on it. */
	life->wants_all_rows &= whole;
	life->not_before = 0;
	life->epoch++;
	if (by_workers)
		ranges_create(table);
	catalog_query("UPDATE mysql_cdc.table_progress SET rows_copied = 0, read_up_to = NULL"
				  " WHERE table_id = $1",
				  param_int(table->id));
	end_change(table);
}

void
table_end_reading(TableRecord *table)
{
	TableLife *life = begin_change(table);

	Assert(life->reading);
	if (life->whole)
	{
		suspects_forget(table->id);
		life->wants_all_rows = false;
	}
	life->reading = life->whole = false;
	life->task = TASK_MEND;
	end_change(table);
}

void
table_finish_task(TableRecord *table, bool retire)
{
	TableLife *life = begin_change(table);
	bool feed_was_cut_off = life->has_originals && table->options.feed;

	Assert(life->task == TASK_MEND && !life->reading && !life->wants_comparison);
	if (life->is_copy)
	{
		check_note_differences(table, 0, DT_NOEND);
		catalog_query("UPDATE mysql_cdc.table_progress SET copies = copies + 1, copied_at = now(),"
					  " checked_at = now(), verified_at = now(),"
					  " recent_copies = CASE WHEN copied_at > now() - interval '1 hour'"
					  "  THEN recent_copies + 1 ELSE 1 END WHERE table_id = $1",
					  param_int(table->id));
	}
	*life = (TableLife){.place = life->place, .position = life->position, .epoch = life->epoch};
	if (feed_was_cut_off)
	{
		life->task = TASK_MEND;
		life->wants_all_rows = true;
	}
	else if (retire)
		move_to(life, (LogPoint){0});
	table_set_error(table->id, NULL);
	end_change(table);
}

void
table_drop(TableRecord *table)
{
	TableLife *life = begin_change(table);

	discard_reads(table, life);
	journal_forget(table->id);
	check_note_differences(table, 0, DT_NOEND);
	table_set_error(table->id, NULL);
	*life = (TableLife){.dropped = true,
						.first_fill = life->first_fill,
						.has_originals = life->has_originals,
						.epoch = life->epoch};
	end_change(table);
}
