/*
 * blocker.c
 *		Naming the process that a worker has waited for in vain.
 *
 * Postgres takes us out of a lock's queue before it raises a lock timeout, and the error does not
 * say which lock it was.  But the timeout is delivered as a SIGINT while we are still in the queue.
 * So the signal handler notes the lock, and the error's context callback looks up its holders.
 * This works for any lock: on a target, a partition, a view or a single row.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/proc.h"
#include "tcop/tcopprot.h"

#include "worker/blocker.h"

#define MAX_NAMED 5

static LOCKTAG awaited_tag;
static volatile sig_atomic_t awaited_mode = NoLock;

/* The lock stays in shared memory as long as we await or hold it, so reading it needs no LWLock. */
void
blocker_handle_cancel(SIGNAL_ARGS)
{
	const LOCK *lock = MyProc != NULL ? MyProc->waitLock : NULL;

	if (lock != NULL)
		awaited_tag = lock->tag;
	awaited_mode = lock != NULL ? MyProc->waitLockMode : NoLock;
	StatementCancelHandler(postgres_signal_arg);
}

static bool
holds_against(const LockInstanceData *instance, LOCKMODE wanted)
{
	for (LOCKMODE mode = 1; mode <= MaxLockMode; mode++)
		if ((instance->holdMask & LOCKBIT_ON(mode)) != 0 && DoLockModesConflict(mode, wanted))
			return true;
	return false;
}

/*
 * Returns the processes that hold the lock in a conflicting mode.  If there are none, returns those
 * that were ahead of us in the lock's queue.
 */
static List *
find_blockers(LOCKMODE wanted)
{
	const LockData *locks = GetLockStatusData();
	List *holders = NIL;
	List *waiters = NIL;

	for (int i = 0; i < locks->nelements; i++)
	{
		const LockInstanceData *instance = &locks->locks[i];

		if (instance->leaderPid == MyProcPid ||
			memcmp(&instance->locktag, &awaited_tag, sizeof(LOCKTAG)) != 0)
			continue;
		if (holds_against(instance, wanted))
			holders = list_append_unique_int(holders, instance->leaderPid);
		else if (instance->waitLockMode != NoLock &&
				 DoLockModesConflict(instance->waitLockMode, wanted))
			waiters = list_append_unique_int(waiters, instance->leaderPid);
	}
	return holders != NIL ? holders : waiters;
}

void
blocker_annotate_error(void)
{
	LOCKMODE wanted = awaited_mode;
	StringInfoData names;
	List *pids;

	if (wanted == NoLock || geterrcode() != ERRCODE_LOCK_NOT_AVAILABLE)
		return;
	awaited_mode = NoLock;
	pids = find_blockers(wanted);
	if (pids == NIL)
		return;

	list_sort(pids, list_int_cmp);
	initStringInfo(&names);
	for (int i = 0; i < Min(list_length(pids), MAX_NAMED); i++)
	{
		int pid = list_nth_int(pids, i);

		appendStringInfo(&names, "%s%s", i > 0 ? ", " : "",
						 pid != 0 ? psprintf("process %d", pid) : "a prepared transaction");
	}
	if (list_length(pids) > MAX_NAMED)
		appendStringInfo(&names, " and %d more", list_length(pids) - MAX_NAMED);
	errdetail("Blocked by %s.", names.data);
	errhint("The table goes on by itself once the lock is free. See pg_stat_activity.");
}
