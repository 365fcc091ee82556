/*
 * postpone.c
 *		Applying a batch that has many tables one table at a time.
 *
 * When a batch with many tables is applied in the order of the log, each change is to another table
 * than the last, and finds none of that table's hash table, index pages or rows in the CPU's
 * caches.  Waiting for memory then takes most of the time.  So each table collects its row events,
 * and the cascades that reach it, in a list.  postponed_apply() later goes through the lists table
 * by table, and flushes each table's Batch while it is still cached.
 *
 * That keeps the order of each table's own changes, but not the order between tables.  So a table
 * postpones only if nothing can observe the difference:
 *
 * - No cascade starts from it, so its changes affect no other table.
 * - It is not shaped, so it has no feed or history, and no trigger or rule fires on it.
 * - It is not being loaded or mended.
 * - It is in the main lane.  The catch-up lane must merge in the journal in the order of the log.
 *
 * The lists point into the spool and the registry.  So follow/dispatch.c calls postponed_apply()
 * before it loads the next piece of the spool, and before anything that may change a table's
 * record, such as a statement.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "apply/cascade.h"
#include "apply/postpone.h"
#include "apply/rows.h"
#include "relation/blame.h"

/*
 * Below MIN_TABLES, all the tables fit into the caches anyway.  A build with assertions has low
 * limits, so that small tests exercise this file too.
 */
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

/*
 * Whether a table's next change is to be postponed.  Once a change of the table is waiting, all its
 * later changes must wait too, to keep their order.
 */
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

/*
 * Applies what is waiting if it takes too much memory.  Then switches to the memory context for
 * postponed changes, and returns the previous context.
 */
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

/*
 * One table's changes lie far apart in memory, so prefetch them.  For a cascade, the text of its
 * first value was allocated right after the list, and comes along.
 */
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

/*
 * begin_postponing() may call this in the middle of a row event or a cascade of another table.  So
 * the applier's place in the log and the blame are restored afterwards.
 */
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
