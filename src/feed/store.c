/*
 * store.c
 *		Writes events, and gives them ids in the order of their commits.
 *
 * Several workers write at once.  If events got their ids as they were written, a consumer could
 * pass an id whose transaction has yet to commit, and would never see that event.  So an event is
 * stored without an id, under its transaction's batch number and its place in that batch.  Just
 * before it commits, a transaction takes a lock, draws a range of ids, and records the range in
 * feed_batches.  The lock is released only once the commit is visible, so whoever sees an id also
 * sees every lower id.  Writers wait for each other only while they commit.
 *
 * A transaction with events commits synchronously, although the workers' other transactions need
 * not.  A crash could otherwise take back ids that a consumer has read, and the changes would get
 * other ids when they are applied again.
 *
 * A subtransaction continues its parent's batch, but has a buffer of its own.  If it wrote out its
 * parent's buffered events and then rolled back, those events would be lost too.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "commands/async.h"
#include "commands/sequence.h"
#include "executor/executor.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "base/compat.h"
#include "catalog/settings.h"
#include "catalog/source.h"
#include "feed/store.h"
#include "write/write_behind.h"

#define MAX_BUFFERED_EVENTS 1000
#define MAX_BUFFERED_BYTES ((size_t) 256 * 1024)

#define NOTIFY_CHANNEL "mysql_cdc"

/* The columns of feed_events; the first two are its primary key. */
enum
{
	FIELD_BATCH,
	FIELD_NUMBER,
	FIELD_COMMIT_TIME,
	FIELD_POSITION,
	FIELD_SUBJECT,
	FIELD_OPERATION,
	FIELD_FILE,
	FIELD_GTID,
	FIELD_KEY,
	FIELD_VALUE,
	FIELD_OLD_VALUE,
	FIELD_JSON_NULLS,
	FIELD_SERVER_ID,
	FIELD_THREAD_ID,
	FIELD_ORDINAL,
	FIELD_COUNT
};

/* What the current transaction has emitted. */
typedef struct EventBatch
{
	struct EventBatch *outer; /* NULL at the top level */
	SubTransactionId subtransaction;
	int64 id;
	int64 count;
	Oid relation;
	TupleDesc descriptor;
	MemoryContext tuple_context;
	int buffered;
	size_t buffered_bytes;
	TupleTableSlot *slots[MAX_BUFFERED_EVENTS];
} EventBatch;

static EventBatch *batch;
static EventCounter counter;

static Oid
relation_named(const char *name)
{
	return get_relname_relid(name, get_namespace_oid(EXTENSION_NAME, false));
}

/*
 * A consumer that names a table gets the subjects from the first one with that name onwards; see
 * the view feed_interests.  So once a table has had another name, its earlier subjects cannot be
 * used again, even if it gets their name back.
 */
int
store_subject(const TableRecord *table, const char *temporal_fields, const char *description)
{
	SqlRows rows = catalog_query(
		"WITH known AS (SELECT id FROM mysql_cdc.feed_subjects"
		"  WHERE table_id = $1 AND source_database = $3 AND source_table = $4"
		"  AND target IS NOT DISTINCT FROM $5"
		"  AND ($7 IS NULL OR temporal_fields = $7::jsonb AND description = $8::jsonb)"
		"  AND id > ALL (SELECT id FROM mysql_cdc.feed_subjects"
		"   WHERE table_id = $1 AND (source_database <> $3 OR source_table <> $4))"
		"  ORDER BY -id LIMIT 1),"
		" added AS (INSERT INTO mysql_cdc.feed_subjects"
		"  (table_id, source, source_database, source_table, target, owner, temporal_fields,"
		"  description) SELECT $1, name, $3, $4, $5, $6, coalesce($7, '{}')::jsonb, $8::jsonb"
		"  FROM mysql_cdc.source_config WHERE id = $2 AND NOT EXISTS (SELECT FROM known) RETURNING id)"
		" SELECT id FROM known UNION ALL SELECT id FROM added",
		param_int(table->id), param_int(table->source_id), param_text(table->database),
		param_text(table->name), param_oid(table->target), param_oid(table->owner),
		param_text(temporal_fields), param_text(description));

	/* If the source has been removed, this transaction will not commit anyway. */
	return rows.count > 0 ? linitial_int(sql_ints(rows)) : 0;
}

/*
 * Inserts into every index that accepts entries.  During REINDEX CONCURRENTLY there are two for the
 * primary key.
 */
static void
index_buffered_events(Relation heap)
{
	EState *executor = CreateExecutorState();
	ResultRelInfo *relation = makeNode(ResultRelInfo);

	InitResultRelInfo(relation, heap, 0, NULL, 0);
	ExecOpenIndices(relation, false);
	for (int i = 0; i < batch->buffered; i++)
		index_new_tuple(relation, batch->slots[i], executor);
	ExecCloseIndices(relation);
	FreeExecutorState(executor);
}

static void
write_buffered_events(void)
{
	MemoryContext caller;
	Relation heap;

	if (batch->buffered == 0)
		return;
	caller = MemoryContextSwitchTo(batch->tuple_context);
	heap = table_open(batch->relation, RowExclusiveLock);

	/* Postgres 18 wants a snapshot of whoever writes to a table that has TOAST. */
	PushActiveSnapshot(GetTransactionSnapshot());
	table_multi_insert(heap, batch->slots, batch->buffered, GetCurrentCommandId(true), 0, NULL);
	index_buffered_events(heap);
	PopActiveSnapshot();
	table_close(heap, NoLock);
	write_behind();
	for (int i = 0; i < batch->buffered; i++)
		ExecClearTuple(batch->slots[i]);
	batch->buffered = 0;
	batch->buffered_bytes = 0;
	MemoryContextSwitchTo(caller);
	MemoryContextReset(batch->tuple_context);
}

/* A synchronous commit is on disk, here and on any synchronous standby, before it is visible. */
static void
make_commit_durable(void)
{
	if (synchronous_commit < SYNCHRONOUS_COMMIT_ON)
		setting_for_transaction("synchronous_commit", "on");
}

static void
number_batch(void)
{
	write_buffered_events();
	LockDatabaseObject(RelationRelationId, batch->relation, 0, ExclusiveLock);
	PushActiveSnapshot(GetTransactionSnapshot());
	catalog_query("INSERT INTO mysql_cdc.feed_batches (batch, first_id, last_id)"
				  " SELECT $1, id, setval('mysql_cdc.feed_event_id_seq', id + $2 - 1)"
				  " FROM nextval('mysql_cdc.feed_event_id_seq') id",
				  param_int64(batch->id), param_int64(batch->count));
	PopActiveSnapshot();
	make_commit_durable();
	Async_Notify(NOTIFY_CHANNEL, "");
}

static void
at_transaction_end(XactEvent event, void *arg)
{
	bool has_events = batch != NULL && batch->count > 0;

	if (has_events && event == XACT_EVENT_PRE_PREPARE)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot PREPARE a transaction that has written change events"),
				errdetail("Events get their ids at the commit, which COMMIT PREPARED cannot do."),
				errhint("Run the transaction again, and end it with COMMIT."));
	if (has_events && event == XACT_EVENT_PRE_COMMIT)
		number_batch();
	batch = NULL;
}

/*
 * `batch` is the top of a stack, with an entry for the top-level transaction and for each open
 * subtransaction that has emitted events.  A subtransaction writes its buffer out before it
 * commits.  It then passes its count of events to its parent's entry, or becomes that entry if the
 * parent has none.
 */
static void
at_subtransaction_end(SubXactEvent event, SubTransactionId ending, SubTransactionId parent,
					  void *arg)
{
	if (batch == NULL || batch->subtransaction != ending)
		return;
	if (event == SUBXACT_EVENT_PRE_COMMIT_SUB)
		write_buffered_events();
	else if (event == SUBXACT_EVENT_ABORT_SUB)
		batch = batch->outer;
	else if (event == SUBXACT_EVENT_COMMIT_SUB && batch->outer->subtransaction != parent)
		batch->subtransaction = parent;
	else if (event == SUBXACT_EVENT_COMMIT_SUB)
	{
		batch->outer->count = batch->count;
		batch = batch->outer;
	}
}

static void
begin_batch(void)
{
	static bool registered;
	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);
	EventBatch *fresh = palloc0(sizeof(EventBatch));
	Relation heap = table_open(relation_named("feed_events"), RowExclusiveLock);

	if (!registered)
	{
		RegisterXactCallback(at_transaction_end, NULL);
		RegisterSubXactCallback(at_subtransaction_end, NULL);
	}
	registered = true;
	fresh->subtransaction = TopSubTransactionId;
	fresh->id = nextval_internal(relation_named("feed_batch_seq"), false);
	fresh->relation = RelationGetRelid(heap);
	fresh->descriptor = CreateTupleDescCopy(RelationGetDescr(heap));
	fresh->tuple_context = AllocSetContextCreate(TopTransactionContext, "events", 0,
												 MAX_BUFFERED_BYTES * 2, MAX_BUFFERED_BYTES * 2);
	table_close(heap, NoLock);
	MemoryContextSwitchTo(caller);
	batch = fresh;
	counter = (EventCounter){0};
}

static void
begin_inner_buffer(void)
{
	EventBatch *inner = MemoryContextAlloc(TopTransactionContext, sizeof(EventBatch));

	*inner = (EventBatch){
		.outer = batch,
		.subtransaction = GetCurrentSubTransactionId(),
		.id = batch->id,
		.count = batch->count,
		.relation = batch->relation,
		.descriptor = batch->descriptor,
		.tuple_context =
			AllocSetContextCreate(TopTransactionContext, "events", ALLOCSET_DEFAULT_SIZES),
	};
	batch = inner;
}

static HeapTuple
form_event(int subject, const FeedEvent *event)
{
	const FeedPlace *place = event->place;
	Datum values[FIELD_COUNT] = {
		[FIELD_BATCH] = Int64GetDatum(batch->id),
		[FIELD_NUMBER] = Int64GetDatum(batch->count),
		[FIELD_COMMIT_TIME] = TimestampTzGetDatum(place->commit_time),
		[FIELD_POSITION] = Int64GetDatum((int64) place->position),
		[FIELD_SUBJECT] = Int32GetDatum(subject),
		[FIELD_OPERATION] = CStringGetTextDatum(feed_operation_names[event->operation]),
		[FIELD_FILE] = place->file ? CStringGetTextDatum(place->file) : 0,
		[FIELD_GTID] = place->gtid ? CStringGetTextDatum(place->gtid) : 0,
		[FIELD_KEY] = event->key,
		[FIELD_VALUE] = event->value,
		[FIELD_OLD_VALUE] = event->old_value,
		[FIELD_JSON_NULLS] = event->json_nulls,
		[FIELD_SERVER_ID] = Int64GetDatum(place->server_id),
		[FIELD_THREAD_ID] = Int64GetDatum(place->thread_id),
		[FIELD_ORDINAL] = Int64GetDatum(event_counter_next(&counter, place)),
	};
	bool nulls[FIELD_COUNT] = {
		[FIELD_COMMIT_TIME] = place->commit_time == 0, [FIELD_POSITION] = place->position == 0,
		[FIELD_SERVER_ID] = place->server_id == 0,	   [FIELD_THREAD_ID] = place->thread_id == 0,
		[FIELD_ORDINAL] = place->server_id == 0,
	};

	for (int i = FIELD_FILE; i <= FIELD_JSON_NULLS; i++)
		nulls[i] = values[i] == 0;
	return heap_form_tuple(batch->descriptor, values, nulls);
}

void
store_add(int subject, const FeedEvent *event)
{
	MemoryContext caller;
	HeapTuple tuple;

	if (batch == NULL)
		begin_batch();
	if (batch->subtransaction != GetCurrentSubTransactionId())
		begin_inner_buffer();
	caller = MemoryContextSwitchTo(TopTransactionContext);
	if (batch->slots[batch->buffered] == NULL)
		batch->slots[batch->buffered] =
			MakeSingleTupleTableSlot(batch->descriptor, &TTSOpsHeapTuple);
	MemoryContextSwitchTo(batch->tuple_context);
	tuple = form_event(subject, event);
	ExecStoreHeapTuple(tuple, batch->slots[batch->buffered++], true);
	MemoryContextSwitchTo(caller);
	batch->count++;
	batch->buffered_bytes += tuple->t_len;
	if (batch->buffered == MAX_BUFFERED_EVENTS || batch->buffered_bytes >= MAX_BUFFERED_BYTES)
		write_buffered_events();
}
