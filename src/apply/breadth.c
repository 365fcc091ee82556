/*
 * breadth.c
 *		Batches that change more tables than one Postgres transaction can lock.
 *
 * A target stays locked until the commit, and Postgres's lock table has room for some thousands of
 * locks.  One MySQL transaction, or one cascade, may change more tables than that.  We then raise
 * an error, if possible before the lock table is full and other sessions fail too.
 *
 * The batch is tried again with only the first half of the tables that it had reached, and their
 * parents.  All other tables of its lane fall behind: they keep their position in the log and catch
 * up afterwards, in as many rounds as it takes.  So the tables that count as streaming still show
 * whole transactions.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/bitmapset.h"
#include "utils/memutils.h"

#include "apply/breadth.h"
#include "base/errcodes.h"
#include "relation/footprint.h"

#define TABLES_PER_CHECK 64
#define MAX_SHARE_OF_LOCKS 0.75

/*
 * The tables that the batch has changed, in the order of their first changes and as a set.  They
 * are in TopMemoryContext, since they are needed after the batch has aborted.
 */
static List *changed_ids;
static Bitmapset *changed;

void
breadth_note_table(int id)
{
	MemoryContext caller;

	if (bms_is_member(id, changed))
		return;
	caller = MemoryContextSwitchTo(TopMemoryContext);
	changed = bms_add_member(changed, id);
	changed_ids = lappend_int(changed_ids, id);
	MemoryContextSwitchTo(caller);
	if (list_length(changed_ids) % TABLES_PER_CHECK == 0 &&
		footprint_share_of_locks() > MAX_SHARE_OF_LOCKS)
		ereport(ERROR, errcode(ERRCODE_TOO_MANY_TABLES),
				errmsg("a transaction changes more tables than can be locked at once"),
				errhint("Raise max_locks_per_transaction."));
}

void
breadth_forget_batch(void)
{
	list_free(changed_ids);
	bms_free(changed);
	changed_ids = NIL;
	changed = NULL;
}

bool
breadth_is_to_blame(const ErrorData *error)
{
	/* If other sessions hold many locks, the lock table can fill up before our own check fires. */
	return error->sqlerrcode == ERRCODE_TOO_MANY_TABLES ||
		   (error->sqlerrcode == ERRCODE_OUT_OF_MEMORY && list_length(changed_ids) > 1 &&
			error->hint != NULL && strstr(error->hint, "max_locks_per_transaction") != NULL);
}

/* A child cannot go on without its parents. */
static Bitmapset *
add_with_ancestors(Registry *registry, Bitmapset *ids, Table *table)
{
	ListCell *cell;

	if (table == NULL || bms_is_member(table->id, ids))
		return ids;
	check_stack_depth();
	ids = bms_add_member(ids, table->id);
	foreach(cell, registry_parents(registry, table))
		ids = add_with_ancestors(registry, ids, ((Link *) lfirst(cell))->parent);
	return ids;
}

List *
breadth_choose_tables_to_leave(Registry *registry)
{
	Bitmapset *staying = NULL;
	LaneId lane = LANE_NONE;
	List *leaving = NIL;
	ListCell *cell;

	for (int i = 0; i < list_length(changed_ids) / 2; i++)
	{
		Table *table = registry_peek(registry, list_nth_int(changed_ids, i));

		staying = add_with_ancestors(registry, staying, table);
		if (table != NULL)
			lane = table->lane;
		registry_trim(registry);
	}
	foreach(cell, lane != LANE_NONE ? registry_peek_all(registry) : NIL)
	{
		Table *table = lfirst(cell);

		if (table->lane == lane && !bms_is_member(table->id, staying))
			leaving = lappend(leaving, table);
	}
	return leaving;
}
