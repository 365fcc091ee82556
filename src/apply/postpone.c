/*
 * postpone.c
 *		Applying a batch that has many tables one table at a time.
 *
 * In the order of the log, each change is to another table than the last, and finds none of its
 * hash table, index pages or rows in the processor's caches.  Waiting for memory then takes most of
 * the time.  So a table collects its row events and the cascades that reach it, in their order, and
 * later takes them all in one go and is written at once.
 *
 * That is done only where nothing can tell: for a table that no cascade starts from, and whose
 * changes go to no feed, history or trigger.  Its rows would have waited in a Batch anyway.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "apply/cascade.h"
#include "apply/postpone.h"
#include "apply/rows.h"
#include "relation/blame.h"

/* Fewer tables stay in the caches together.  With assertions, small tests come this way too. */
#ifdef USE_ASSERT_CHECKING
#define MIN_TABLES 1
#define MAX_POSTPONED_BYTES ((size_t) 64 * 1024)
#else
#define MIN_TABLES 8
#define MAX_POSTPONED_BYTES ((size_t) 24 * 1024 * 1024)
#endif

#define PREFETCH_DISTANCE 2

/* A row event, or else a cascade. */
typedef struct Postponed
{
	const SpooledTransaction *transaction;
	int64 event_number;
	const Link *link; /* NULL for a row event */
	union
	{
		struct
		{
			TableLayout *layout;
			Bytes body;
			uint8 type;
		};
		struct
		{
			List *old_values;
			List *new_values;
		};
	};
} Postponed;

/* Once a table has postponed anything, nothing may overtake that. */
static bool
postpones(const Applier *applier, const TableWork *work)
{
	if (work == NULL)
		return false;
	return work->postponed != NULL ||
		   (applier->may_postpone && list_length(applier->work) >= MIN_TABLES &&
			work->table->children == NIL && work->shaped == NULL &&
			work->table->record->life.task == TASK_NONE && !work->mapping->facts.watched);
}

/* Makes room for one more, and switches to the memory context that they are in. */
static MemoryContext
begin_postponing(Applier *applier)
{
	if (applier->postponed_context == NULL)
		applier->postponed_context =
			AllocSetContextCreate(applier->context, "postponed", ALLOCSET_DEFAULT_SIZES);
	if (MemoryContextMemAllocated(applier->postponed_context, false) > MAX_POSTPONED_BYTES)
		postponed_apply(applier);
	return MemoryContextSwitchTo(applier->postponed_context);
}

static void
append(Applier *applier, TableWork *work, Postponed *item)
{
	if (applier->postponed_in == NULL ||
		point_compare(applier->postponed_in->point, applier->transaction.point) != 0)
		applier->postponed_in = memcpy(palloc(sizeof(SpooledTransaction)), &applier->transaction,
									   sizeof(SpooledTransaction));
	item->transaction = applier->postponed_in;
	item->event_number = applier->event_number;
	if (work->postponed == NULL)
		work->postponed = makeStringInfo();
	appendBinaryStringInfo(work->postponed, (const char *) item, sizeof(Postponed));
}

bool
postpone_rows(Applier *applier, Table *table, TableLayout *layout, uint8 type, Bytes body)
{
	MemoryContext caller;

	if (!postpones(applier, table->work))
		return false;
	caller = begin_postponing(applier);
	append(applier, table->work, &(Postponed){.layout = layout, .body = body, .type = type});
	MemoryContextSwitchTo(caller);
	return true;
}

static List *
copy_texts(List *texts)
{
	List *copy = list_copy(texts);
	ListCell *cell;

	foreach(cell, copy)
		lfirst(cell) = lfirst(cell) ? pstrdup(lfirst(cell)) : NULL;
	return copy;
}

bool
postpone_cascade(Applier *applier, const Link *link, const JournalEntry *entry)
{
	MemoryContext caller;

	if (!postpones(applier, link->child->work))
		return false;
	caller = begin_postponing(applier);
	append(applier, link->child->work,
		   &(Postponed){.link = link,
						.old_values = copy_texts(entry->old_values),
						.new_values = copy_texts(entry->new_values)});
	MemoryContextSwitchTo(caller);
	return true;
}

/* One table's changes lie far apart in memory.  A list's first text comes right after it. */
static inline void
prefetch(const Postponed *item)
{
	const char *data = item->link ? (const char *) item->old_values : item->body.data;

	__builtin_prefetch(item->transaction);
	__builtin_prefetch(item->transaction + 1);
	__builtin_prefetch(data);
	__builtin_prefetch(data + PG_CACHE_LINE_SIZE / 2);
}

static void
apply_to_table(Applier *applier, TableWork *work)
{
	const Postponed *items = (const Postponed *) work->postponed->data;
	size_t count = work->postponed->len / sizeof(Postponed);

	work->postponed = NULL;
	for (size_t i = 0; i < count; i++)
	{
		const Postponed *item = &items[i];

		CHECK_FOR_INTERRUPTS();
		if (i + PREFETCH_DISTANCE < count)
			prefetch(item + PREFETCH_DISTANCE);
		applier->transaction = *item->transaction;
		applier->event_number = item->event_number;
		if (item->link != NULL)
			cascade_apply_entry(
				applier, item->link,
				&(JournalEntry){.old_values = item->old_values, .new_values = item->new_values});
		else
			applier_note_changes(
				applier, rows_apply(applier, work->table, item->layout, item->type, item->body));
		MemoryContextReset(CurrentMemoryContext);
	}
	batch_flush(work->batch);
}

/* When memory runs short this interrupts a cascade, which must be able to go on afterwards. */
void
postponed_apply(Applier *applier)
{
	Applier interrupted;
	Blame blame;
	MemoryContext caller;
	ListCell *cell;

	if (applier->postponed_in == NULL)
		return;
	interrupted = *applier;
	blame = *blame_current();
	caller = MemoryContextSwitchTo(
		AllocSetContextCreate(applier->postponed_context, "change", ALLOCSET_DEFAULT_SIZES));
	applier->cascade_depth = 0;
	foreach(cell, applier->work)
	{
		TableWork *work = lfirst(cell);

		if (work->postponed != NULL)
			apply_to_table(applier, work);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextReset(applier->postponed_context);
	applier->postponed_in = NULL;

	applier->transaction = interrupted.transaction;
	applier->event_number = interrupted.event_number;
	applier->derives_cascades = interrupted.derives_cascades;
	applier->cascade_depth = interrupted.cascade_depth;
	blame_restore(&blame);
}
