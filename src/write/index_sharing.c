/*
 * index_sharing.c
 *		Dividing runs of index entries between this process and its parallel workers.
 *
 * A "run" holds the pending entries for one index.  The leader sorts each run, and calls the result
 * a "stretch".  Every process works through one stretch from its front: the leader by inserting,
 * and a worker by being sent the entries.  A process that has finished takes a stretch that no
 * process has taken yet.  If all are taken, it takes the back half of the longest stretch.  So all
 * processes end at about the same time, and seldom want the same page.
 *
 * A run whose entries were in order before the sort is never halved.  Such entries mostly go at the
 * end of the index.  Appending there is fast, and fills the pages well, only if the entries are
 * inserted in order.
 */
#include "postgres.h"

#include "write/index_sharing.h"

/* How many entries the leader inserts before it looks whether the workers need more. */
#define ENTRIES_PER_TURN 128

typedef struct Stretch
{
	const IndexRun *run;
	const OrderItem *next;
	size_t left;
	bool may_halve;
	bool is_taken;
} Stretch;

typedef struct Division
{
	List *stretches;
	int worker_count;
	Stretch **current; /* each worker's stretch, and then the leader's; NULL at first */
} Division;

/*
 * Whether to pass on the indexUnchanged hint, which makes nbtree try to remove old row versions
 * before it splits a page.  In a large run those versions were mostly replaced by this transaction,
 * and cannot be removed yet.
 */
static bool
may_clean_up(const IndexRun *run)
{
	return run->count < INDEX_ENTRIES_PER_WORKER;
}

static Stretch *
add_stretch(Division *division, Stretch stretch)
{
	Stretch *added = palloc(sizeof(Stretch));

	*added = stretch;
	division->stretches = lappend(division->stretches, added);
	return added;
}

static Stretch *
take_back_half(Division *division, Stretch *whole)
{
	Stretch back = *whole;

	whole->left /= 2;
	back.next += whole->left;
	back.left -= whole->left;
	return add_stretch(division, back);
}

/* Finds more work for an idle process.  Returns NULL if no work is left to take. */
static Stretch *
take_stretch(Division *division)
{
	Stretch *longest = NULL;
	ListCell *cell;

	foreach(cell, division->stretches)
	{
		Stretch *stretch = lfirst(cell);

		if (!stretch->is_taken)
		{
			stretch->is_taken = true;
			return stretch;
		}
		if (stretch->may_halve &&
			stretch->left > (longest != NULL ? longest->left : INDEX_ENTRIES_PER_MESSAGE))
			longest = stretch;
	}
	return longest != NULL ? take_back_half(division, longest) : NULL;
}

/* The stretch that a process is to go on with, or NULL. */
static Stretch *
stretch_of(Division *division, int process)
{
	Stretch **current = &division->current[process];

	if (*current == NULL || (*current)->left == 0)
		*current = take_stretch(division);
	return *current;
}

static void
advance(Stretch *stretch, size_t count)
{
	stretch->next += count;
	stretch->left -= count;
}

/* Fills a worker's queue.  Returns false if nothing is left to send to it. */
static bool
supply_worker(Division *division, IndexWorkers *workers, int worker)
{
	while (index_workers_has_room(workers, worker))
	{
		Stretch *stretch = stretch_of(division, worker);

		if (stretch == NULL)
			return false;
		advance(stretch, index_workers_send(workers, worker, stretch->run, stretch->next,
											stretch->left, may_clean_up(stretch->run)));
	}
	return true;
}

/* Inserts a few entries.  Returns false if none are left for the leader. */
static bool
take_own_turn(Division *division)
{
	Stretch *stretch = stretch_of(division, division->worker_count);
	size_t count;

	if (stretch == NULL)
		return false;
	count = Min(stretch->left, ENTRIES_PER_TURN);
	index_run_insert(stretch->run, stretch->next, count, may_clean_up(stretch->run));
	advance(stretch, count);
	return true;
}

void
index_sharing_insert(List *runs, IndexWorkers *workers)
{
	Division division = {.worker_count = index_workers_count(workers)};
	List *sorted_runs = NIL;
	ListCell *cell;

	division.current = palloc0((division.worker_count + 1) * sizeof(Stretch *));
	foreach(cell, runs)
	{
		const IndexRun *run = lfirst(cell);
		bool came_sorted;

		sorted_runs = lappend(sorted_runs, index_run_sort(run, &came_sorted));
		add_stretch(&division, (Stretch){run, llast(sorted_runs), run->count, !came_sorted});
	}

	for (;;)
	{
		bool workers_need_more = false;

		for (int i = 0; i < division.worker_count; i++)
			workers_need_more |= supply_worker(&division, workers, i);
		if (take_own_turn(&division))
			continue;
		if (!workers_need_more)
			break;
		index_workers_await_room();
	}
	list_free_deep(sorted_runs);
	list_free_deep(division.stretches);
	pfree(division.current);
}
