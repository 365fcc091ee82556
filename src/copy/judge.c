/*
 * judge.c
 *		Telling the rows that are wrong in a streaming table from those that only lag.
 *
 * A comparison reads MySQL in short snapshots, waits for the stream to pass the last of them, and
 * then reads the target.  What was written in between shows up as a difference too, so the keys
 * that differ are compared again, until their number has settled.  A key is dropped once the sides
 * agree on it, or both have changed it.  No snapshot is open in MySQL while we wait.
 *
 * MySQL logs a transaction before its queries can see it, so for a moment the target can be ahead.
 * Each recheck therefore first waits until MySQL shows all that the stream has applied.
 */
#include "postgres.h"

#include "pgstat.h"

#include "copy/judge.h"
#include "copy/snapshot.h"
#include "shape/source_key.h"

bool
judge_table_is_same(const TableRecord *table, const TableRecord *now)
{
	return now != NULL && now->life.task == TASK_NONE && !now->life.failed && !now->life.dropped &&
		   now->life.epoch == table->life.epoch && now->target == table->target &&
		   strcmp(table_label(now), table_label(table)) == 0 &&
		   schema_tables_equal(now->definition, table->definition);
}

bool
judge_table_is_unchanged(const TableRecord *table)
{
	const TableRecord *now = table_load(table->id);

	return judge_table_is_same(table, now) && table_is_settled(&now->life);
}

static int64
count_changes(const TableRecord *table)
{
	SqlRows rows = catalog_query("SELECT sum(inserts + updates + deletes)::bigint"
								 " FROM mysql_cdc.table_counts WHERE table_id = $1",
								 param_int(table->id));
	SqlRow row = sql_row(&rows, 0);

	return sql_next_int64(&row);
}

/* The position that the target's rows have reached, or NULL if it does not follow a log. */
static const SourcePosition *
applied_position(const Sides *sides)
{
	const TableRecord *table = sides->source->table;
	const SourceRecord *source = source_load(table->source_id);

	if (source == NULL || !upstream_has_log(sides->upstream) || table_is_retired(&table->life))
		return NULL;
	return &source->position;
}

bool
judge_needs_confirming(const Sides *sides)
{
	const SchemaTable *definition = sides->source->table->definition;
	const SourcePosition *applied = applied_position(sides);

	return applied != NULL && (!table_is_transactional(definition) ||
							   snapshot_needs_lock(sides->upstream, definition, applied));
}

/*
 * snapshot_open() waits until MySQL shows all that the stream has applied.  We skip it where it
 * would lock the table, since a comparison takes no locks in MySQL.
 */
void
judge_await_commits(const Sides *sides)
{
	const SchemaTable *definition = sides->source->table->definition;
	const SourcePosition *applied = applied_position(sides);
	SourceSnapshot snapshot;

	if (applied == NULL || snapshot_needs_lock(sides->upstream, definition, applied))
		return;
	snapshot = snapshot_open(sides->upstream, definition, applied, PRECISION_WINDOW);
	snapshot_close(sides->upstream, &snapshot);
}

bool
judge_recheck(Sides *sides, Differences *differences)
{
	judge_await_commits(sides);
	return differences_recheck(sides, differences);
}

/* `changes` is the table's count of changes from before the keys were last compared. */
static void
recheck_until_settled(Sides *sides, Differences *differences, int64 changes)
{
	pgstat_progress_update_param(PROGRESS_PHASE, PHASE_RECHECKING);
	differences->steady_checks = 0;
	while (differences->count > 0 && !sides->outdated)
	{
		bool steady;

		pgstat_progress_update_param(PROGRESS_SUSPECTS, differences->count);
		steady = judge_recheck(sides, differences);

		/* If the table has had no changes meanwhile, lag cannot explain a difference. */
		if (steady || count_changes(sides->source->table) == changes)
			break;
	}
}

Differences
judge_differences(Sides *sides)
{
	int64 changes = count_changes(sides->source->table);
	Differences differences;

	sides->rendered = true;
	differences = differences_find(sides);
	recheck_until_settled(sides, &differences, changes);
	return differences;
}

void
judge_again(Sides *sides, Differences *differences)
{
	recheck_until_settled(sides, differences, count_changes(sides->source->table));
}

bool
judge_confirm_redefinition(Sides *sides)
{
	const TableRecord *table = sides->source->table;
	const SchemaTable *present;

	sides->outdated = false;
	present =
		upstream_describe_again(sides->upstream, table->database, table->name, table->definition);
	if (present != NULL && definitions_read_alike(present, table->definition))
		return false;

	/* Any DDL that led to this definition is in the log by now, and will change the table here. */
	sides->line_up(sides);
	return !sides->outdated;
}
