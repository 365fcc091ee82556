/*
 * shared.c
 *		What the processes tell each other about each running source.
 *
 * A configuring call gets a worker started by making a "request": it takes a slot for the source,
 * counts up slot->requests, and wakes the launcher.  The call has not committed by then, and may
 * yet roll back.  So the worker first waits for the source's lock, and then goes by the catalog.
 * If the source turns out not to be running, the worker frees the slot.
 *
 * A second request may arrive between the worker's look at the catalog and its freeing the slot.
 * The worker therefore reads the counter before the catalog, and shared_give_up() leaves the slot
 * alone if the counter has changed since.
 */
#include "postgres.h"

#include <signal.h>

#include "access/xlog.h"
#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/lwlock.h"
#include "storage/proc.h"
#include "storage/procarray.h"
#include "storage/shmem.h"
#include "tcop/tcopprot.h"
#include "utils/timestamp.h"

#include "catalog/counts.h"
#include "catalog/settings.h"
#include "catalog/poll_times.h"
#include "catalog/shared.h"
#include "catalog/source.h"

#define SCOUTING_MS 3000

typedef struct SharedState
{
	LWLock *lock;
	Latch *launcher;
	TimestampTz started;
	bool scouted;
	SourceSlot slots[MAX_SOURCES];
} SharedState;

int max_copy_workers = 2;
bool commit_synchronously = false;

static SharedState *shared;
static Piece *my_piece;
static shmem_request_hook_type next_request_hook;
static shmem_startup_hook_type next_startup_hook;

static void
request_memory(void)
{
	if (next_request_hook != NULL)
		next_request_hook();
	RequestAddinShmemSpace(sizeof(SharedState));
	RequestAddinShmemSpace(counts_memory_size());
	RequestAddinShmemSpace(poll_times_memory_size());
	RequestNamedLWLockTranche(EXTENSION_NAME, 1);
}

static void
set_up_memory(void)
{
	bool found;

	if (next_startup_hook != NULL)
		next_startup_hook();
	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	shared = ShmemInitStruct(EXTENSION_NAME, sizeof(SharedState), &found);
	if (!found)
	{
		memset(shared, 0, sizeof(SharedState));
		shared->started = GetCurrentTimestamp();
		shared->lock = &GetNamedLWLockTranche(EXTENSION_NAME)->lock;
	}
	counts_set_up_memory();
	poll_times_set_up_memory();
	LWLockRelease(AddinShmemInitLock);
}

void
shared_install_hooks(void)
{
	next_request_hook = shmem_request_hook;
	shmem_request_hook = request_memory;
	next_startup_hook = shmem_startup_hook;
	shmem_startup_hook = set_up_memory;
}

bool
shared_is_loaded(void)
{
	return shared != NULL;
}

void
shared_require(void)
{
	if (shared == NULL)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("mysql_cdc must be loaded by shared_preload_libraries"),
			errhint(
				"Set shared_preload_libraries = '%s%smysql_cdc' in postgresql.conf, and restart the server.",
				superuser() ? shared_preload_libraries_string : "",
				superuser() && shared_preload_libraries_string[0] ? ", " : ""));
}

SourceSlot *
shared_lock(bool exclusive)
{
	LWLockAcquire(shared->lock, exclusive ? LW_EXCLUSIVE : LW_SHARED);
	return shared->slots;
}

void
shared_unlock(void)
{
	LWLockRelease(shared->lock);
}

static SourceSlot *
find_slot(Oid database, int source_id)
{
	for (int i = 0; i < MAX_SOURCES; i++)
		if (shared->slots[i].database == database && shared->slots[i].source_id == source_id)
			return &shared->slots[i];
	return NULL;
}

SourceSlot *
shared_lock_slot(int source_id)
{
	shared_lock(true);
	return find_slot(MyDatabaseId, source_id);
}

SourceSlot
shared_read(int source_id)
{
	SourceSlot copy = {0};
	const SourceSlot *slot;

	if (shared == NULL)
		return copy;
	shared_lock(false);
	slot = find_slot(MyDatabaseId, source_id);
	if (slot != NULL)
		copy = *slot;
	shared_unlock();
	return copy;
}

static void
wake_process(pid_t pid)
{
	PGPROC *process = BackendPidGetProc(pid);

	if (process != NULL)
		SetLatch(&process->procLatch);
}

static void
wake_launcher(void)
{
	Latch *launcher = shared->launcher;

	if (launcher != NULL)
		SetLatch(launcher);
}

void
shared_request(int source_id)
{
	SourceSlot *slot;
	pid_t stream_pid;

	shared_lock(true);
	slot = find_slot(MyDatabaseId, source_id);
	if (slot == NULL)
		slot = find_slot(InvalidOid, 0);
	if (slot == NULL)
		ereport(ERROR, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
				errmsg("at most %d sources can run in one cluster", MAX_SOURCES));
	slot->database = MyDatabaseId;
	slot->source_id = source_id;
	slot->requests++;
	slot->failures = 0;
	slot->start_after = 0;
	stream_pid = slot->stream_pid;
	shared_unlock();
	wake_process(stream_pid);
	wake_launcher();
}

static void
terminate_all(const pid_t *pids, int count)
{
	for (int i = 0; i < count; i++)
		if (pids[i] != 0)
			kill(pids[i], SIGTERM);
}

void
shared_terminate(Oid database, int source_id)
{
	SourceSlot *slots = shared_lock(false);

	for (SourceSlot *slot = slots; slot < slots + MAX_SOURCES; slot++)
	{
		if (slot->database != database || (source_id != 0 && slot->source_id != source_id))
			continue;
		terminate_all(&slot->stream_pid, 1);
		terminate_all(slot->copy_pids, MAX_COPY_WORKERS);
		terminate_all(slot->alter_pids, MAX_ALTER_WORKERS);
	}
	shared_unlock();
}

void
shared_terminate_copies(int source_id, int table_id)
{
	const SourceSlot *slot = shared_lock_slot(source_id);

	for (int i = 0; slot != NULL && i < MAX_COPY_WORKERS; i++)
		if (slot->copy_pids[i] != 0 && slot->copy_tables[i] == table_id)
			kill(slot->copy_pids[i], SIGTERM);
	shared_unlock();
}

void
shared_note_copy(SourceSlot *slot, int table_id)
{
	shared_lock(true);
	for (int i = 0; i < MAX_COPY_WORKERS; i++)
		if (slot->copy_pids[i] == MyProcPid)
			slot->copy_tables[i] = table_id;
	shared_unlock();
}

static void
detach_launcher(int code, Datum arg)
{
	shared->launcher = NULL;
}

void
shared_attach_launcher(void)
{
	before_shmem_exit(detach_launcher, (Datum) 0);
	shared->launcher = MyLatch;
}

void
shared_set_scouted(void)
{
	shared->scouted = true;
}

const char *
shared_problem(const SourceSlot *slot)
{
	bool unscouted =
		shared != NULL && !shared->scouted && slot->stream_pid == 0 && !RecoveryInProgress() &&
		TimestampDifferenceExceeds(shared->started, GetCurrentTimestamp(), SCOUTING_MS);

	if (shared == NULL)
		return "mysql_cdc is not loaded\nHINT: Add it to shared_preload_libraries, and restart the server.";
	if (!unscouted && !slot->lacks_stream_worker && !slot->report.lacks_copy_worker)
		return NULL;
	return psprintf(
		"no background worker is free for %s\nHINT: Raise max_worker_processes, and restart the server.",
		slot->report.lacks_copy_worker ? "copying" : "streaming");
}

BackgroundWorkerHandle *
shared_start_job(const char *role, Oid database, int source_id, const void *job, size_t size)
{
	BackgroundWorker worker = {
		.bgw_flags = BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION,
		.bgw_start_time = BgWorkerStart_RecoveryFinished,
		.bgw_restart_time = BGW_NEVER_RESTART,
		.bgw_library_name = EXTENSION_NAME,
		.bgw_main_arg = Int32GetDatum(source_id),
		.bgw_notify_pid = MyProcPid,
	};
	BackgroundWorkerHandle *handle;

	snprintf(worker.bgw_function_name, BGW_MAXLEN, "mysql_cdc_%s_main", role);
	snprintf(worker.bgw_type, BGW_MAXLEN, "mysql_cdc %s", role);
	strlcpy(worker.bgw_name, worker.bgw_type, BGW_MAXLEN);
	memcpy(worker.bgw_extra, &database, sizeof(database));
	Assert(sizeof(database) + size <= BGW_EXTRALEN);
	memcpy(worker.bgw_extra + sizeof(database), job, size);
	return RegisterDynamicBackgroundWorker(&worker, &handle) ? handle : NULL;
}

void
shared_connect_worker(void)
{
	Oid database;

	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();
	memcpy(&database, MyBgworkerEntry->bgw_extra, sizeof(database));
	BackgroundWorkerInitializeConnectionByOid(database, InvalidOid, 0);
	settings_pin_for_worker();
}

BackgroundWorkerHandle *
shared_start_worker(const char *role, Oid database, int argument)
{
	return shared_start_job(role, database, argument, "", 0);
}

void
shared_read_job(void *job, size_t size)
{
	memcpy(job, MyBgworkerEntry->bgw_extra + sizeof(Oid), size);
}

static void
detach_worker(int code, Datum arg)
{
	SourceSlot *slot = (SourceSlot *) DatumGetPointer(arg);

	LWLockReleaseAll();
	shared_lock(true);
	if (my_piece->pid == MyProcPid)
		my_piece->pid = 0;
	if (slot->stream_pid == MyProcPid)
	{
		slot->stream_pid = 0;
		slot->report = (StreamReport){0};
	}
	for (int i = 0; i < MAX_COPY_WORKERS; i++)
		if (slot->copy_pids[i] == MyProcPid)
			slot->copy_pids[i] = 0;
	for (int i = 0; i < MAX_ALTER_WORKERS; i++)
		if (slot->alter_pids[i] == MyProcPid)
			slot->alter_pids[i] = slot->alter_tables[i] = 0;
	shared_unlock();
	shared_request_review(slot);
	wake_launcher();
}

/* Stores our pid in the first free element of `places`, and releases the lock.  NULL if none is. */
static SourceSlot *
attach_at(SourceSlot *slot, pid_t *places, int count)
{
	int place = 0;

	while (place < count && places[place] != 0)
		place++;
	if (place < count)
	{
		places[place] = MyProcPid;
		my_piece = slot->pieces;
		while (my_piece->pid != 0)
			my_piece++;
		*my_piece = (Piece){MyProcPid, MyStartTimestamp};
	}
	shared_unlock();

	if (place == count)
		return NULL;
	before_shmem_exit(detach_worker, PointerGetDatum(slot));
	return slot;
}

SourceSlot *
shared_attach(int source_id, bool is_stream)
{
	SourceSlot *slot = shared_lock_slot(source_id);

	if (slot == NULL)
		return attach_at(NULL, NULL, 0);
	return is_stream ? attach_at(slot, &slot->stream_pid, 1) :
					   attach_at(slot, slot->copy_pids, max_copy_workers);
}

SourceSlot *
shared_attach_alter_worker(int source_id)
{
	SourceSlot *slot = shared_lock_slot(source_id);

	return slot ? attach_at(slot, slot->alter_pids, MAX_ALTER_WORKERS) : attach_at(NULL, NULL, 0);
}

/* These two take no lock, since they are called often and what they write is only a hint. */
void
shared_begin_piece(void)
{
	if (my_piece->pid == MyProcPid)
		*my_piece = (Piece){MyProcPid, GetCurrentTimestamp()};
}

void
shared_note_read(size_t bytes)
{
	if (my_piece != NULL)
		my_piece->bytes_read += bytes;
}

void
shared_give_up(SourceSlot *slot, uint32 requests)
{
	shared_lock(true);
	if (slot->requests == requests)
	{
		/* Alter workers would not notice that the source has stopped until their work is done. */
		terminate_all(slot->alter_pids, MAX_ALTER_WORKERS);
		*slot = (SourceSlot){0};
	}
	shared_unlock();
}

void
shared_request_review(SourceSlot *slot)
{
	pid_t stream_pid;

	shared_lock(true);
	slot->review_requests++;
	stream_pid = slot->stream_pid;
	shared_unlock();
	wake_process(stream_pid);
}
