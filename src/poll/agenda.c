/*
 * agenda.c
 *		What each table of a polled source is due for.
 *
 * The stream worker keeps the agenda in memory, since storing every comparison would make an idle
 * source use up transaction ids.  Only long comparisons, and those made on errands, are stored in
 * the catalog.
 *
 * The time for comparisons is divided among the tables in proportion to the square roots of their
 * durations.  So a huge table neither starves the small tables nor is starved by a thousand of
 * them.
 */
#include "postgres.h"

#include <math.h>

#include "utils/hsearch.h"
#include "utils/timestamp.h"

#include "poll/agenda.h"

/* Comparisons that nobody waits for take at most 1 / COMPARISON_SHARE of a source's time. */
#define COMPARISON_SHARE 10

/* A table that has a poll column is compared at most once in this many polls. */
#define POLLS_PER_COMPARISON 10

/* A table is "quiet" if it had not changed for this many polls when it was last compared. */
#define QUIET_POLLS 10

/*
 * A quiet table is compared less often the more queries its comparison takes.  For each query, it
 * waits POLLS_PER_QUERY polls, or that many seconds if that is less.  We estimate the number of
 * queries from the comparison's duration.  Every second counts as QUERIES_PER_SECOND short reads.
 * The first SLOW_SECONDS also count at EARLY_QUERIES_PER_SECOND, because the first reads are small
 * and quick, and to cover the cost of starting an errand for a slow comparison.
 */
#define POLLS_PER_QUERY 1.5
#define EARLY_QUERIES_PER_SECOND 40
#define QUERIES_PER_SECOND 5

#define SLOW_SECONDS 0.5

/* Before its first comparison, a table counts as quick to compare if it is within these limits. */
#define FEW_ROWS 20000

#define MAX_PROBES_AT_ONCE 50

static HTAB *known_tables;

static double
seconds_between(TimestampTz earlier, TimestampTz later)
{
	return ((double) later - (double) earlier) / USECS_PER_SEC;
}

static PolledTable *
take_in(const PolledRecord *record, TimestampTz now)
{
	PolledTable *table;
	bool known;

	table = hash_search(known_tables, &record->id, HASH_ENTER, &known);
	if (!known)
		*table = (PolledTable){.id = record->id, .record.changes = record->changes};

	if (record->changes != table->record.changes)
		table->changed_at = now;
	if (record->epoch != table->record.epoch)
	{
		table->glimpse = (Glimpse){0};
		probe_set(&table->notes.probe, NULL, 0, false);
	}
	if (record->comparison.ended_at != table->record.comparison.ended_at)
	{
		table->notes.comparison = record->comparison;
		table->notes.needs_comparison = false;
	}
	table->notes.is_changing = table->changed_at > table->notes.comparison.began_at;
	table->record = *record;
	table->listed_at = now;
	return table;
}

/* Forgets the tables that are no longer listed, so that removed tables leak no memory. */
static void
forget_unlisted(TimestampTz listed_at)
{
	HASH_SEQ_STATUS scan;
	PolledTable *table;

	hash_seq_init(&scan, known_tables);
	while ((table = hash_seq_search(&scan)) != NULL)
	{
		if (table->listed_at == listed_at)
			continue;
		probe_set(&table->notes.probe, NULL, 0, false);
		hash_search(known_tables, &table->id, HASH_REMOVE, NULL);
	}
}

static VisitKind
routine_comparison(const PolledTable *table, double interval, double sum_of_roots, TimestampTz now)
{
	const PollComparison *last = &table->notes.comparison;
	bool quiet =
		seconds_between(table->changed_at, last->ended_at) > QUIET_POLLS * interval + last->seconds;
	double queries = 1 + EARLY_QUERIES_PER_SECOND * Min(last->seconds, SLOW_SECONDS) +
					 QUERIES_PER_SECOND * last->seconds;
	double pause = (COMPARISON_SHARE - 1) * sqrt(last->seconds) * sum_of_roots;

	if (table->record.has_place)
		pause = Max(pause, POLLS_PER_COMPARISON * interval);
	if (quiet)
		pause = Max(pause, POLLS_PER_QUERY * queries * Min(interval, 1));
	if (seconds_between(last->ended_at, now) < pause)
		return VISIT_NONE;
	return quiet ? VISIT_CONFIRM : VISIT_COMPARE;
}

List *
agenda_list(int source_id, bool polling, int wanted, TimestampTz wanted_at)
{
	HASHCTL sizes = {.keysize = sizeof(int), .entrysize = sizeof(PolledTable)};
	double interval = (double) poll_interval_ms(source_id) / 1000;
	TimestampTz now = GetCurrentTimestamp();
	double sum_of_roots = 0;
	List *tables = NIL;
	ListCell *cell;

	if (known_tables == NULL)
		known_tables = hash_create("polled tables", 64, &sizes, HASH_ELEM | HASH_BLOBS);
	foreach(cell, poll_list_tables(source_id))
	{
		PolledTable *table = take_in(lfirst(cell), now);

		sum_of_roots += sqrt(table->notes.comparison.seconds);
		tables = lappend(tables, table);
	}
	forget_unlisted(now);

	foreach(cell, tables)
	{
		PolledTable *table = lfirst(cell);
		const PollComparison *last = &table->notes.comparison;

		if (table->record.is_behind || table->notes.needs_comparison || last->ended_at == 0 ||
			((wanted == 0 || wanted == table->id) && last->began_at < wanted_at))
			table->due = VISIT_COMPARE;
		else
			table->due =
				polling ? routine_comparison(table, interval, sum_of_roots, now) : VISIT_NONE;
	}
	return tables;
}

/* A table in trouble may have to wait for a lock again, or for a server that does not answer. */
bool
agenda_is_slow(const PolledTable *table)
{
	const PollComparison *last = &table->notes.comparison;

	return table->record.is_in_trouble || last->seconds >= SLOW_SECONDS ||
		   (last->ended_at == 0 && table->record.rows_copied > FEW_ROWS);
}

void
agenda_note_overrun(PolledTable *table)
{
	table->notes.comparison.seconds = SLOW_SECONDS;
	table->notes.needs_comparison = true;
}

/*
 * Groups are limited, since one query blocks DDL on all of its tables, and may scan each table that
 * lacks an index.
 */
List *
agenda_take_probe_group(List **tables)
{
	List *group = NIL;
	double seconds = 0;

	while (*tables != NIL && list_length(group) < MAX_PROBES_AT_ONCE)
	{
		PolledTable *table = llast(*tables);

		seconds += table->notes.probe.is_indexed ? 0 : table->notes.comparison.seconds;
		if (group != NIL && seconds > SLOW_SECONDS)
			break;
		group = lappend(group, table);
		*tables = list_delete_last(*tables);
	}
	return group;
}
