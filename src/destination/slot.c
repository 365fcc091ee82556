/*
 * slot.c
 *		The logical replication slots of destinations, made to follow transactions.
 *
 * A slot that nobody reads fills the disk, and Postgres's slots know nothing of transactions.  So
 * ours starts as a temporary one, and is made permanent or dropped just before a commit, according
 * to the catalog.  What a crash between that and the commit leaves over is dropped at the restart.
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "access/xlogutils.h"
#include "miscadmin.h"
#include "replication/slot.h"
#include "storage/standby.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/wait_event.h"

#include "catalog/destination.h"
#include "catalog/settings.h"
#include "catalog/source.h"
#include "destination/slot.h"

/* Held from settling to the commit.  No source or destination has this id. */
#define SETTLING_LOCK_ID PG_INT32_MIN

/* Lists of names, in TopMemoryContext. */
static List *reserved;
static List *unsettled;

static void
acquire(const char *name)
{
#if PG_VERSION_NUM >= 180000
	ReplicationSlotAcquire(name, false, true);
#else
	ReplicationSlotAcquire(name, false);
#endif
}

/*
 * Slots belong to the cluster.  A restored or copied database has the same slot names in its
 * catalog as the original, and must leave the original's slots alone.
 */
static ReplicationSlot *
find_own_slot(const char *name)
{
	ReplicationSlot *slot = SearchNamedReplicationSlot(name, true);

	return slot != NULL && slot->data.database == MyDatabaseId ? slot : NULL;
}

static void
drop_if_there(const char *name)
{
	if (find_own_slot(name) != NULL)
		ReplicationSlotDrop(name, false);
}

static void
keep(const char *name)
{
	ReplicationSlot *slot = find_own_slot(name);

	if (slot != NULL && slot->data.persistency == RS_PERSISTENT)
		return;
	acquire(name);
	ReplicationSlotPersist();
	ReplicationSlotRelease();
}

static void
settle_slots(void)
{
	bool has_catalog;
	ListCell *cell;

	source_lock(SETTLING_LOCK_ID, ExclusiveLock);
	has_catalog = catalog_lock_extension();
	PushActiveSnapshot(GetTransactionSnapshot());
	foreach(cell, unsettled)
	{
		if (has_catalog && destination_has_slot(lfirst(cell)))
			keep(lfirst(cell));
		else
			drop_if_there(lfirst(cell));
	}
	PopActiveSnapshot();
}

static void
forget(List **names)
{
	list_free_deep(*names);
	*names = NIL;
}

static void
follow_transaction(XactEvent event, void *arg)
{
	ListCell *cell;

	if (event == XACT_EVENT_PRE_PREPARE && unsettled != NIL)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot prepare a transaction that has added or removed a destination"));
	if (event == XACT_EVENT_PRE_COMMIT && unsettled != NIL)
		settle_slots();
	if (event == XACT_EVENT_ABORT && reserved != NIL)
	{
		if (MyReplicationSlot != NULL)
			ReplicationSlotRelease();
		foreach(cell, reserved)
			drop_if_there(lfirst(cell));
	}
	if (event == XACT_EVENT_ABORT || (event == XACT_EVENT_COMMIT && unsettled != NIL))
	{
		forget(&reserved);
		forget(&unsettled);
	}
}

static void
remember(List **names, const char *name)
{
	static bool following;
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

	if (!following)
		RegisterXactCallback(follow_transaction, NULL);
	following = true;
	*names = lappend(*names, pstrdup(name));
	MemoryContextSwitchTo(caller);
}

void
slot_settle(const char *name)
{
	remember(&unsettled, name);
}

static List *
permanent_slots(Oid database)
{
	List *names = NIL;

	LWLockAcquire(ReplicationSlotControlLock, LW_SHARED);
	for (int i = 0; i < max_replication_slots; i++)
	{
		ReplicationSlot *slot = &ReplicationSlotCtl->replication_slots[i];

		if (slot->in_use && slot->data.database == database &&
			slot->data.persistency == RS_PERSISTENT &&
			strcmp(NameStr(slot->data.plugin), EXTENSION_NAME) == 0)
			names = lappend(names, pstrdup(NameStr(slot->data.name)));
	}
	LWLockRelease(ReplicationSlotControlLock);
	return names;
}

void
slot_settle_all(void)
{
	ListCell *cell;

	foreach(cell, permanent_slots(MyDatabaseId))
		slot_settle(lfirst(cell));
}

bool
slot_any_in_database(void)
{
	return permanent_slots(MyDatabaseId) != NIL;
}

void
slot_await_release(Oid database)
{
	ListCell *cell;

	foreach(cell, permanent_slots(database))
	{
		ReplicationSlot *slot = SearchNamedReplicationSlot(lfirst(cell), true);

		while (slot != NULL && slot->active_pid != 0)
			ConditionVariableSleep(&slot->active_cv, WAIT_EVENT_REPLICATION_SLOT_DROP);
		ConditionVariableCancelSleep();
	}
}

/* The flushed WAL can end within a record, whose rest nobody else may flush for a long time. */
static int
read_page(XLogReaderState *reader, XLogRecPtr page, int length, XLogRecPtr record, char *buffer)
{
	if (page + length <= GetXLogInsertRecPtr())
		XLogFlush(page + length);
	return read_local_xlog_page(reader, page, length, record, buffer);
}

static XLogReaderRoutine wal_routine = {
	.page_read = read_page, .segment_open = wal_segment_open, .segment_close = wal_segment_close};

/*
 * Where Postgres keeps a list of the output plugins that replication roles may name, this library
 * is put on it only while it opens a slot of its own.  Returns the level to undo that at.
 */
static int
allow_own_plugin(void)
{
	int level = NewGUCNestLevel();

	if (GetConfigOption("output_plugin_libraries", true, false) != NULL)
		setting_for_level("output_plugin_libraries", EXTENSION_NAME);
	return level;
}

char *
slot_reserve(void)
{
	LogicalDecodingContext *decoding;
	uint32 random[2];
	char *name;
	int level;

	if (TransactionIdIsValid(GetTopTransactionIdIfAny()))
		ereport(ERROR, errcode(ERRCODE_ACTIVE_SQL_TRANSACTION),
				errmsg("cannot add a destination in a transaction that has written"),
				errdetail("Postgres cannot create a logical replication slot there."),
				errhint("Commit first, or make this the first call of the transaction."));
	if (!pg_strong_random(random, sizeof(random)))
		elog(ERROR, "could not generate a name for the slot");
	name = psprintf(EXTENSION_NAME "_%08x%08x", random[0], random[1]);
	remember(&reserved, name);

#if PG_VERSION_NUM >= 170000
	ReplicationSlotCreate(name, true, RS_TEMPORARY, false, false, false);
#else
	ReplicationSlotCreate(name, true, RS_TEMPORARY, false);
#endif
	PG_TRY();
	{
		level = allow_own_plugin();
		decoding = CreateInitDecodingContext(EXTENSION_NAME, NIL, false, InvalidXLogRecPtr,
											 &wal_routine, NULL, NULL, NULL);
		AtEOXact_GUC(true, level);
		DecodingContextFindStartpoint(decoding);
		FreeDecodingContext(decoding);
	}
	PG_FINALLY();
	{
		ReplicationSlotRelease();
	}
	PG_END_TRY();
	return name;
}

XLogRecPtr
slot_acquire(const char *name)
{
	CheckLogicalDecodingRequirements();
	if (find_own_slot(name) == NULL)
		ereport(
			ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
			errmsg("the destination's replication slot \"%s\" is gone from this database", name),
			errdetail("Slots are not part of backups, and do not follow a failover."),
			errhint("Remove the destination, add it again, and publish its tables anew."));
	acquire(name);
	if (XLogRecPtrIsInvalid(MyReplicationSlot->data.restart_lsn))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("the WAL that replication slot \"%s\" needs has been removed", name),
				errhint("Remove the destination, add it again, and publish its tables anew."));
	return MyReplicationSlot->data.confirmed_flush;
}

XLogRecPtr
slot_flush_wal(void)
{
	/* The insert position would not do: it may be beyond the header of a page that is not there. */
	XLogRecPtr end = LogStandbySnapshot();

	XLogFlush(end);
	return end;
}

LogicalDecodingContext *
slot_start_decoding(XLogRecPtr start)
{
	int level = allow_own_plugin();
	LogicalDecodingContext *decoding =
		CreateDecodingContext(start, NIL, false, &wal_routine, NULL, NULL, NULL);

	AtEOXact_GUC(true, level);
	XLogBeginRead(decoding->reader, MyReplicationSlot->data.restart_lsn);
	return decoding;
}
