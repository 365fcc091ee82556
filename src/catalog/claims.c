/*
 * claims.c
 *		Giving an alter worker or a poll worker exclusive use of one table.
 *
 * An alter worker keeps its table's rows in table_config and table_progress locked for as long as
 * it works, which may be hours.  Any other process that changes those rows is about to make that
 * work worthless, and may be holding up the whole source while it waits.  So it must not wait for
 * the worker, but terminate it.
 *
 * To make that possible, the worker first "claims" the table, by writing the table's id into its
 * source's slot in shared memory.  Other processes call claim_revoke() before they write the rows,
 * or else leave claimed tables out.  A claim ends with its process.  The slow work is still noted
 * in the catalog, so another worker is started if the work is still needed.
 *
 * Poll workers claim their tables in the same way, and share the alter workers' places in the slot.
 */
#include "postgres.h"

#include <signal.h>

#include "miscadmin.h"
#include "storage/procarray.h"

#include "catalog/claims.h"
#include "report/waiting.h"

#define EXIT_POLL_MS 2

/* The other process that has claimed a table, or 0.  The caller must hold shared_lock(). */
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

	/* Its locks last until it has exited, which may take longer than our lock_timeout. */
	while (BackendPidGetProc(holder) != NULL)
		waiting_sleep(WAITING_WORKER, EXIT_POLL_MS);
}
