/*
 * claims.c
 *		Which tables the alter workers have to themselves.
 *
 * An alter worker keeps its table's rows in the catalog locked for as long as it works, which may
 * be hours.  Whoever else changes those rows is about to make that work worthless, and may be
 * holding up the whole source.  So it does not wait for the worker, but ends it.
 */
#include "postgres.h"

#include <signal.h>

#include "miscadmin.h"
#include "storage/procarray.h"

#include "catalog/claims.h"
#include "report/waiting.h"

#define EXIT_POLL_MS 2

/* The other process that has a table, or 0.  The slots must be locked. */
static pid_t
find_holder(const SourceSlot *slots, int table_id)
{
	for (const SourceSlot *slot = slots; slot < slots + MAX_SOURCES; slot++)
		for (int i = 0; slot->database == MyDatabaseId && i < MAX_ALTER_WORKERS; i++)
			if (slot->alter_tables[i] == table_id && slot->alter_pids[i] != MyProcPid)
				return slot->alter_pids[i];
	return 0;
}

static pid_t
holder_of(int table_id)
{
	pid_t holder;

	if (!shared_is_loaded())
		return 0;
	holder = find_holder(shared_lock(false), table_id);
	shared_unlock();
	return holder;
}

bool
claim_table(SourceSlot *slot, int table_id)
{
	const SourceSlot *slots = shared_lock(true);
	bool claimed = false;

	for (int i = 0; i < MAX_ALTER_WORKERS; i++)
	{
		if (slot->alter_pids[i] != MyProcPid)
			continue;
		claimed = table_id == 0 || find_holder(slots, table_id) == 0;
		slot->alter_tables[i] = claimed ? table_id : 0;
	}
	shared_unlock();
	if (table_id == 0)
		shared_begin_piece();
	return claimed;
}

bool
claim_is_held(int table_id)
{
	return holder_of(table_id) != 0;
}

void
claim_revoke(int table_id)
{
	pid_t holder = holder_of(table_id);

	if (holder == 0)
		return;
	kill(holder, SIGTERM);

	/* Its locks last until it has gone, and our waits for locks may be too short for that. */
	while (BackendPidGetProc(holder) != NULL)
		waiting_sleep(WAITING_WORKER, EXIT_POLL_MS);
}
