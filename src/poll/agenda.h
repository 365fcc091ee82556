/*
 * agenda.h
 *		What each table of a polled source is due for.
 */
#ifndef POLL_AGENDA_H
#define POLL_AGENDA_H

#include "poll/table.h"

typedef enum VisitKind
{
	VISIT_NONE,
	VISIT_DEFINITION, /* only checks the definition; a poll and a comparison begin with that */
	VISIT_POLL,
	VISIT_COMPARE,
	VISIT_CONFIRM /* a comparison that is expected to find nothing */
} VisitKind;

/* A table as the stream worker knows it, for as long as it is listed. */
typedef struct PolledTable
{
	int id;
	PolledRecord record;
	PollNotes notes;
	Glimpse glimpse;
	TimestampTz listed_at;
	TimestampTz changed_at; /* when its rows were last seen to have been written */
	TimestampTz sent_at;	/* when an errand last took it */
	bool is_away;			/* that errand has not ended */
	bool polls_slowly;
	VisitKind due; /* VISIT_COMPARE, VISIT_CONFIRM or VISIT_NONE */
} PolledTable;

/*
 * Lists the tables that are to be kept current, as PolledTables that last until the next call.
 * Table `wanted` (or every table, if that is 0) is due for a comparison unless one has begun since
 * `wanted_at`.  Other comparisons become due only if `polling` is set.
 */
extern List *agenda_list(int source_id, bool polling, int wanted, TimestampTz wanted_at);

/* Whether a visit to the table might hold the others up. */
extern bool agenda_is_slow(const PolledTable *table);

/* Notes that a comparison was broken off, which makes it due again and makes it count as slow. */
extern void agenda_note_overrun(PolledTable *table);

/* Takes from `tables` those whose probes are to run together next. */
extern List *agenda_take_probe_group(List **tables);

#endif
