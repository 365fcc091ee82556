/*
 * launcher.c
 *		The process that keeps a stream worker going for each running source.
 *
 * The launcher is not connected to any database.  When it starts, it sends a short-lived "scout"
 * worker into each database, which requests a slot for each running source there.  After that,
 * configuring calls make the requests.  A stream worker that finds nothing to do frees its slot.
 * After any other exit the launcher starts the worker again, with a pause that grows while failures
 * go on.
 *
 * A scout requests nothing in a database whose extension is older than the library.  ALTER
 * EXTENSION UPDATE therefore requests another scout, by taking a slot as a source does.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_database.h"
#include "catalog/pg_extension.h"
#include "commands/extension.h"
#include "miscadmin.h"
#include "postmaster/interrupt.h"
#include "storage/ipc.h"
#include "storage/lmgr.h"
#include "tcop/tcopprot.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

#include "catalog/destination.h"
#include "catalog/home.h"
#include "catalog/shared.h"
#include "catalog/unpublished.h"
#include "catalog/version.h"
#include "destination/slot.h"
#include "worker/allotment.h"
#include "worker/launcher.h"
#include "worker/process.h"

#define FIRST_PAUSE_MS 100
#define LONGEST_PAUSE_MS 10000
#define IDLE_SLEEP_MS 60000
#define NO_WORKER_RETRY_MS 1000
#define RESTART_SECONDS 1

/* After this many failures in a row, a source gives up its process to a source that has none. */
#define FAILURES_TO_GIVE_WAY 4

/* A slot with this source id asks for a scout. */
#define SCOUT_ID 0

PGDLLEXPORT void mysql_cdc_launcher_main(Datum argument);
PGDLLEXPORT void mysql_cdc_scout_main(Datum argument);

typedef struct Launch
{
	BackgroundWorkerHandle *handle;
	uint32 requests; /* the slot's count when the worker was started */
} Launch;

static object_access_hook_type next_access_hook;

/*
 * Terminates the workers that would block a DROP.  The dropping session already holds its lock, so
 * a restarted worker waits until the DROP has committed or aborted.
 */
static void
clear_way_for_drop(Oid class_id, Oid object_id)
{
	if (class_id == DatabaseRelationId)
	{
		shared_terminate(object_id, 0);
		slot_await_release(object_id);
	}
	else if (class_id == ExtensionRelationId &&
			 object_id == get_extension_oid(EXTENSION_NAME, true))
	{
		shared_terminate(MyDatabaseId, 0);
		slot_settle_all();
	}
}

/*
 * Requests a scout for ALTER EXTENSION UPDATE.  At this point the catalog still shows the old
 * version.  The lock makes the scout wait until this transaction has ended.
 */
static void
scout_after_update(Oid extension)
{
	if (extension != get_extension_oid(EXTENSION_NAME, true) || !version_differs())
		return;
	LockDatabaseObject(ExtensionRelationId, extension, 0, AccessExclusiveLock);
	shared_request(SCOUT_ID);
}

static void
watch_access(ObjectAccessType access, Oid class_id, Oid object_id, int sub_id, void *arg)
{
	if (next_access_hook != NULL)
		next_access_hook(access, class_id, object_id, sub_id, arg);
	if (access == OAT_FUNCTION_EXECUTE)
		version_check_call(object_id);
	else if (access == OAT_DROP)
		clear_way_for_drop(class_id, object_id);
	else if (access == OAT_POST_ALTER && class_id == ExtensionRelationId)
		scout_after_update(object_id);
}

void
launcher_register(void)
{
	BackgroundWorker worker = {
		.bgw_name = "mysql_cdc launcher",
		.bgw_type = "mysql_cdc launcher",
		.bgw_flags = BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION,
		.bgw_start_time = BgWorkerStart_RecoveryFinished,
		.bgw_restart_time = RESTART_SECONDS,
		.bgw_library_name = EXTENSION_NAME,
		.bgw_function_name = "mysql_cdc_launcher_main",
	};

	/* pg_upgrade starts both clusters, and nothing may change in them meanwhile. */
	if (!IsBinaryUpgrade)
		RegisterBackgroundWorker(&worker);
	next_access_hook = object_access_hook;
	object_access_hook = watch_access;
}

static void
request_running_sources(void *arg)
{
	ListCell *cell;

	process_begin(0);
	unpublished_mark_all();
	home_settle();
	foreach(cell, source_running_ids())
		shared_request(lfirst_int(cell));
	foreach(cell, destination_running_ids())
		shared_request(-lfirst_int(cell));
	slot_settle_all();
	process_commit();
}

void
mysql_cdc_scout_main(Datum argument)
{
	SourceSlot *slot =
		shared_attach(process_start(argument), true); /* NULL at the launcher's start */
	uint32 requests = slot ? shared_peek(&slot->requests) : 0;
	ErrorData *error = process_try(request_running_sources, NULL);

	if (slot != NULL)
		shared_give_up(slot, requests);
	if (error != NULL && error->sqlerrcode != ERRCODE_SUPERSEDED)
		ReThrowError(error);
	proc_exit(0);
}

static List *
list_databases(bool only_in_use)
{
	MemoryContext caller = CurrentMemoryContext;
	List *databases = NIL;
	Relation relation;
	TableScanDesc scan;
	HeapTuple tuple;

	StartTransactionCommand();
	(void) GetTransactionSnapshot();
	MemoryContextSwitchTo(caller);
	relation = table_open(DatabaseRelationId, AccessShareLock);
	scan = table_beginscan_catalog(relation, 0, NULL);
	while ((tuple = heap_getnext(scan, ForwardScanDirection)) != NULL)
	{
		Form_pg_database database = (Form_pg_database) GETSTRUCT(tuple);

		if (!only_in_use || (database->datallowconn && !database->datistemplate))
			databases = lappend_oid(databases, database->oid);
	}
	table_endscan(scan);
	table_close(relation, AccessShareLock);
	CommitTransactionCommand();
	MemoryContextSwitchTo(caller);
	return databases;
}

static void
scout(Oid database)
{
	BackgroundWorkerHandle *handle;

	while ((handle = shared_start_worker("scout", database, SCOUT_ID)) == NULL)
		process_sleep(NO_WORKER_RETRY_MS);
	WaitForBackgroundWorkerShutdown(handle);
	pfree(handle);
}

static bool
database_exists(Oid database)
{
	List *databases = list_databases(false);
	bool exists = list_member_oid(databases, database);

	list_free(databases);
	return exists;
}

static void
note_exit(SourceSlot *slot, Launch *launch)
{
	shared_lock(true);
	if (OidIsValid(slot->database) && slot->requests == launch->requests)
	{
		int64 pause = Min((int64) FIRST_PAUSE_MS << Min(slot->failures, 20), LONGEST_PAUSE_MS);

		slot->failures++;
		slot->admitted &= slot->failures < FAILURES_TO_GIVE_WAY;
		slot->start_after = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), pause);
	}
	shared_unlock();
	pfree(launch->handle);
	launch->handle = NULL;
}

static const char *
worker_role(int source_id)
{
	if (source_id == SCOUT_ID)
		return "scout";
	return source_id < 0 ? "destination" : "stream";
}

/*
 * Starts or restarts the slot's worker if that is due.  Returns the time until the slot must be
 * looked at again.
 */
static long
tend(SourceSlot *slot, Launch *launch)
{
	SourceSlot seen;
	long wait;
	pid_t pid;

	if (launch->handle != NULL && GetBackgroundWorkerPid(launch->handle, &pid) == BGWH_STOPPED)
		note_exit(slot, launch);
	shared_lock(false);
	seen = *slot;
	shared_unlock();
	if (!OidIsValid(seen.database) || launch->handle != NULL || seen.stream_pid != 0)
		return IDLE_SLEEP_MS;
	wait = TimestampDifferenceMilliseconds(GetCurrentTimestamp(), seen.start_after);
	if (wait > 0)
		return wait;

	if (seen.failures > 0 && !database_exists(seen.database))
	{
		shared_lock(true);
		*slot = (SourceSlot){0};
		shared_unlock();
		return IDLE_SLEEP_MS;
	}
	launch->requests = seen.requests;
	if (seen.admitted || seen.source_id == SCOUT_ID || allotment_admit(slot))
		launch->handle =
			shared_start_worker(worker_role(seen.source_id), seen.database, seen.source_id);
	shared_lock(true);
	slot->lacks_stream_worker = launch->handle == NULL;
	shared_unlock();
	return launch->handle ? IDLE_SLEEP_MS : NO_WORKER_RETRY_MS;
}

void
mysql_cdc_launcher_main(Datum argument)
{
	static Launch launches[MAX_SOURCES];
	SourceSlot *slots;
	ListCell *cell;

	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();
	BackgroundWorkerInitializeConnection(NULL, NULL, 0);
	MemoryContextSwitchTo(TopMemoryContext);
	shared_attach_launcher();
	slots = shared_lock(false);
	shared_unlock();

	foreach(cell, list_databases(true))
		scout(lfirst_oid(cell));
	shared_set_scouted();
	for (;;)
	{
		long wait = IDLE_SLEEP_MS;

		for (int i = 0; i < MAX_SOURCES; i++)
		{
			long slot_wait = tend(&slots[i], &launches[i]);

			wait = Min(wait, slot_wait);
		}
		process_sleep(wait);
	}
}
