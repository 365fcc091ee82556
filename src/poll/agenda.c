/*
 * agenda.c
 *		What each table of a polled source is due for.
 *
 * The stream worker keeps this in memory, since storing each comparison would make an idle source
 * use up transaction ids.  The catalog has the long ones, and all that were made on errands.
 *
 * The time for comparisons is shared out by the square roots of their durations: a huge table then
 * neither starves the small ones nor is starved by a thousand of them.
 */
#include "postgres.h"

#include <math.h>

#include "utils/hsearch.h"
#include "utils/timestamp.h"

#include "poll/agenda.h"

/* A source spends no more than one part in so many of its time on comparisons that are only due. */
#define COMPARISON_SHARE 10

/* A table that has a poll column is compared no more often than every so many polls. */
#define POLLS_PER_COMPARISON 10

/* A table is quiet if it had not changed for so many polls when it was last compared. */
#define QUIET_POLLS 10

/*
 * A quiet table waits so many polls, or seconds if that is less, for each query of a comparison.
 * Their number grows with its duration: quickly while the reads are growing, up to what it takes to
 * start an errand, and then by one for each short read.
 */
#define POLLS_PER_QUERY 1.5
#define EARLY_QUERIES_PER_SECOND 40
#define QUERIES_PER_SECOND 5

#define SLOW_SECONDS 0.5

/* What a table may have to be taken for a quick one, before its first comparison. */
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
	table->record = *record;
	table->listed_at = now;
	return table;
}

/* So that tables which come and go leave nothing behind. */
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

/* One query keeps DDL away from all of its tables, and without an index it may read all of each. */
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
