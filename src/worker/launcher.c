/*
 * launcher.c
 *		The process that keeps a stream worker going for each running source.
 *
 * It is connected to no database.  At its start it sends a short-lived scout into each one, to
 * request the sources that run there; from then on, configuring calls make the requests.  A stream
 * worker that finds nothing to do gives its slot up.  Any other exit is followed by a new start,
 * after a pause that grows while the failures go on.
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
#include "tcop/tcopprot.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

#include "catalog/destination.h"
#include "catalog/shared.h"
#include "destination/slot.h"
#include "worker/launcher.h"
#include "worker/process.h"

#define FIRST_PAUSE_MS 100
#define LONGEST_PAUSE_MS 10000
#define IDLE_SLEEP_MS 60000
#define NO_WORKER_RETRY_MS 1000
#define RESTART_SECONDS 1

PGDLLEXPORT void mysql_cdc_launcher_main(Datum argument);
PGDLLEXPORT void mysql_cdc_scout_main(Datum argument);

typedef struct Launch
{
	BackgroundWorkerHandle *handle;
	uint32 requests; /* of the slot, at the start */
} Launch;

static object_access_hook_type next_access_hook;

/* A dropper has its lock by now, so workers that start again will wait for its outcome. */
static void
clear_way_for_drop(ObjectAccessType access, Oid class_id, Oid object_id, int sub_id, void *arg)
{
	if (next_access_hook != NULL)
		next_access_hook(access, class_id, object_id, sub_id, arg);
	if (access != OAT_DROP)
		return;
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
	object_access_hook = clear_way_for_drop;
}

static void
request_running_sources(void *arg)
{
	ListCell *cell;

	process_begin(0);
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
	ErrorData *error;

	process_start(argument);
	error = process_try(request_running_sources, NULL);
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

	while ((handle = shared_start_worker("scout", database, 0)) == NULL)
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
		slot->start_after = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), pause);
	}
	shared_unlock();
	pfree(launch->handle);
	launch->handle = NULL;
}

/* Returns how long it is until the slot next needs looking at. */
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
	launch->handle = shared_start_worker(seen.source_id < 0 ? "destination" : "stream",
										 seen.database, seen.source_id);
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
