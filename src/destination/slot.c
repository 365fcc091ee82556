/*
 * slot.c
 *		Creates and drops the replication slots of destinations as part of a transaction.
 *
 * Creating or dropping a slot takes effect at once, and is not undone by a rollback.  But a slot
 * that is left without its destination keeps WAL until the disk is full.  So slots are made to
 * follow the extension's catalog:
 *
 * 1. slot_reserve() creates a temporary slot, which a crash or the end of the session drops.  We
 *    drop it ourselves if the transaction aborts.
 * 2. A call that adds or removes a destination "settles" the slot.  Just before the commit, we look
 *    in the catalog, and make the slot permanent if a destination names it, or else drop it.
 * 3. A crash between that step and the commit can leave a permanent slot with no destination.  So
 *    after a restart, worker/launcher.c settles every slot of the extension.
 *
 * Step 3 must not drop a slot that another session has just made permanent, and whose destination
 * is about to commit.  So all settling takes one lock, and holds it until the transaction ends.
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

/* The id for source_lock() that settling takes.  No source or destination has it. */
#define SETTLING_LOCK_ID PG_INT32_MIN

/*
 * The names of the slots that this session has created, and of those that are to be settled at the
 * commit.  Both lists are in TopMemoryContext.
 */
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

/*
 * The page_read callback of the WAL reader.  The flushed WAL can end in the middle of a record, and
 * on an idle server nobody may flush the rest for a long time.  So we flush it, rather than wait.
 */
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
 * Some builds of Postgres allow only the output plugins that output_plugin_libraries lists.  This
 * puts our library on that list while we open a slot of our own.  Returns the GUC nest level, which
 * the caller passes to AtEOXact_GUC() to undo the setting.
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
	/*
	 * Write a record, and use its end.  GetXLogInsertRecPtr() can point past the header of a page
	 * that has no record yet, and neither a flush nor the decoder could reach that position.
	 */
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
