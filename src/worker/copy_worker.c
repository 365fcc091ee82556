/*
 * copy_worker.c
 *		The copy worker, which takes one group of scheduled tables after another.
 *
 * A group is read from one snapshot.  A new target is loaded directly, and indexed afterwards.  Any
 * other is loaded into a staging table and merged, so that its old rows stay readable.
 *
 * Each chunk commits with the condition for the rest.  A copy that is taken up again keeps its
 * first snapshot's start and gets the new one's end, so that its window covers both.
 *
 * The stream worker voids a copy by advancing its table's epoch, which is checked before every
 * commit.  A copy is published only once the stream has seen all DDL up to the end of its reading.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xlog.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/bufmgr.h"
#include "storage/ipc.h"
#include "storage/lock.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "catalog/events.h"
#include "catalog/horizon.h"
#include "catalog/oids.h"
#include "catalog/shared.h"
#include "copy/scan.h"
#include "copy/snapshot.h"
#include "poll/columns.h"
#include "stream/ddl.h"
#include "stream/outlet.h"
#include "target/alter.h"
#include "target/blame.h"
#include "target/create.h"
#include "target/direct.h"
#include "target/indexes.h"
#include "target/publication.h"
#include "worker/process.h"

#define GROUP_LOCK_CLASS 0x6D02
#define STREAM_POLL_MS 5
#define RETRY_MS 1000

/* After failing to lock tables in MySQL, which its application has felt. */
#define LOCK_RETRY_MS 5000

PGDLLEXPORT void mysql_cdc_copy_main(Datum argument);

typedef struct CopyJob
{
	int source_id;
	SourceSlot *slot;
	Origin *origin;
	int group; /* 0 if there is no work */
	List *shapes;
	SourceSnapshot snapshot;
	Stamp stamp;
	List *records;
} CopyJob;

static TableRecord *
record_of(const Shape *shape)
{
	return unconstify(TableRecord *, shape->source->table);
}

static LOCKTAG
group_lock_tag(int group)
{
	LOCKTAG tag;

	SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, 0, group, GROUP_LOCK_CLASS);
	return tag;
}

/* To be called before writing progress: raises unless the work on these tables is still wanted. */
static void
confirm_wanted(const CopyJob *job, List *records)
{
	ListCell *cell;

	source_lock(job->source_id, ShareLock);
	if (source_running_generation(job->source_id) < 0)
		raise_superseded();
	foreach(cell, records)
	{
		const TableRecord *record = lfirst(cell);

		if (table_lock(record->id) != record->epoch)
			raise_superseded();
	}
}

static void
connect_to_source(void *arg)
{
	CopyJob *job = arg;
	SourceRecord *source;

	process_begin(job->source_id);
	source = source_load(job->source_id);
	if (source == NULL || !source->running)
		raise_superseded();
	process_identify(source, NULL);
	job->origin = origin_create(source);
	process_commit();
	origin_connect(job->origin);
}

static void
claim_group(CopyJob *job)
{
	const SourceRecord *source;
	ListCell *cell;

	process_begin(job->source_id);
	source = source_load(job->source_id);
	if (source == NULL || !source->running || source->server_identity == NULL ||
		strcmp(source->server_identity, job->origin->server->identity) != 0)
		raise_superseded();

	foreach(cell, table_due_copy_groups(job->source_id, 2 * MAX_COPY_WORKERS))
	{
		LOCKTAG tag = group_lock_tag(lfirst_int(cell));

		if (LockAcquire(&tag, ExclusiveLock, true, true) == LOCKACQUIRE_NOT_AVAIL)
			continue;
		job->group = lfirst_int(cell);
		break;
	}
	foreach(cell, table_ids_in_copy_group(job->source_id, job->group))
	{
		TableRecord *record = table_load(lfirst_int(cell));

		if (record == NULL || record->copy_definition == NULL)
			raise_superseded();
		job->records = lappend(job->records, record);
	}
	foreach(cell, job->records)
	{
		const TableRecord *record = lfirst(cell);

		blame_table(record);
		job->shapes = lappend(job->shapes, shape_create(record, record->copy_definition,
														job->origin->server->version));
	}
	job->origin->source->position = source_load(job->source_id)->position;
	process_commit();
}

/* A history or a feed would have the changes of a window twice, and a subscriber out of order. */
static bool
needs_exact_snapshot(const CopyJob *job)
{
	ListCell *cell;

	foreach(cell, job->shapes)
	{
		const Shape *shape = lfirst(cell);
		const TableRecord *record = record_of(shape);

		if (record->copy_exact || shape_needs_exact_copy(shape) || shape->mode == MODE_HISTORY ||
			record->options.feed || !record->options.stream ||
			publication_needs_exact_copy(record->target, record->copy_definition))
			return true;
	}
	return false;
}

static bool
can_load_target_itself(const Shape *shape)
{
	const TableRecord *record = record_of(shape);
	Target *target;
	bool suitable;

	if (record->copies > 0 || record->naming == NAMING_ADOPTED || shape->mode == MODE_NONE ||
		!options_shape_alike(&record->options, &record->target_options) ||
		!schema_tables_equal(record->definition, record->copy_definition))
		return false;
	target = target_open(shape->stored);
	suitable = direct_can_write(target) && RelationGetIndexList(target->relation) == NIL;
	target_close(target);
	return suitable;
}

static void
empty_unpublished_target(const TableRecord *record)
{
	RoleScope scope;
	Oid owner = target_lock(record, record->target, RowExclusiveLock);
	Relation relation = table_open(record->target, NoLock);
	bool is_empty = RelationGetNumberOfBlocks(relation) == 0;

	table_close(relation, NoLock);
	if (is_empty)
		return;
	role_scope_enter(&scope, owner);
	sql_run("TRUNCATE %s", target_qualified_name(record->target));
	horizon_refuse_older_snapshots(record->target);
	role_scope_leave(&scope);
}

static void
start_from_nothing(const Origin *origin, const Shape *shape)
{
	TableRecord *record = record_of(shape);

	if (target_is_staging(record, record->copy_into))
		target_drop(record, record->copy_into);
	record->copy_resume = NULL;
	record->rows_copied = 0;
	if (can_load_target_itself(shape))
	{
		empty_unpublished_target(record);
		record->copy_into = record->target;
	}
	else
		record->copy_into = target_create_staging(shape->stored);
	links_drop(record);
	if (!origin->server->logs_cascades &&
		links_are_needed(&record->options, record->copy_definition))
		links_create(record, shape);
	altered_values_forget(record->id);
}

/* Reading no rows takes the lock that keeps the definition as it is until the snapshot ends. */
static void
check_definition(Origin *origin, const TableRecord *record)
{
	const char *name = quote_mysql_table(record->database, record->name);
	const SchemaTable *definition;

	if (connection_try_query(origin->connection, psprintf("SELECT 1 FROM %s LIMIT 0", name)) ==
			NULL &&
		connection_error_number(origin->connection) != MYSQL_ERROR_NO_TABLE &&
		connection_error_number(origin->connection) != MYSQL_ERROR_NO_DATABASE)
		connection_raise(origin->connection);
	definition = origin_describe(origin, record->database, record->name);
	if (definition == NULL || !schema_tables_equal(definition, record->copy_definition))
		raise_needs_copy("the table changed just before it was to be copied", record->copy_exact);
}

static void
begin_copying(CopyJob *job)
{
	List *definitions = NIL;
	bool exact;
	ListCell *cell;

	foreach(cell, job->shapes)
		definitions = lappend(definitions, record_of(lfirst(cell))->copy_definition);
	process_begin(0);
	exact = needs_exact_snapshot(job);
	job->snapshot = snapshot_open(job->origin, definitions, exact);
	job->stamp = (Stamp){.time = GetCurrentTimestamp(), .position = job->snapshot.start.offset};
	if (!job->snapshot.polled)
		job->stamp.file =
			point_file_name(job->snapshot.start, job->origin->source->position.file_name);
	ddl_limit_lock_waits();
	foreach(cell, job->shapes)
	{
		const Shape *shape = lfirst(cell);
		Mapping *mapping = shape->stored;
		TableRecord *record = record_of(shape);

		blame_table(record);
		if (exact || !point_is_valid(record->position))
		{
			record->position = job->snapshot.start;
			record->position_gtids = job->snapshot.start_gtids;
			record->copy_resume = NULL;
		}
		if (record->copy_resume == NULL ||
			!relation_lock_if_exists(record->copy_into, RowExclusiveLock))
			start_from_nothing(job->origin, shape);
		if (record->copy_into != record->target)
		{
			mapping->relation = record->copy_into;
			mapping->column_names = target_staging_columns(mapping);
		}
		record->state = TABLE_COPYING;
		record->copy_exact = exact;
		record->not_before = 0;
	}
	confirm_wanted(job, job->records);
	foreach(cell, job->records)
	{
		table_save_progress(lfirst(cell));
		table_save_link_table(lfirst(cell));
	}
	process_commit();
}

static void
load_table(CopyJob *job, Shape *shape)
{
	TableRecord *record = record_of(shape);
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext context = AllocSetContextCreate(caller, "chunk", ALLOCSET_DEFAULT_SIZES);
	const char *presence;
	TableScan *scan;

	pgstat_report_activity(STATE_RUNNING, psprintf("copying %s", table_label(record)));
	process_begin(0);
	blame_table(record);
	check_definition(job->origin, record);
	presence = poll_presence_sql(record, record->copy_definition);
	process_commit();
	if (scan_is_finished(record->copy_resume))
		return;

	blame_table(record);
	scan = scan_begin(job->origin, shape, &job->stamp, presence, record->copy_resume);
	snapshot_reading(&job->snapshot);
	do
	{
		MemoryContextReset(context);
		MemoryContextSwitchTo(context);
		process_serve_interrupts();
		process_begin(0);
		blame_table(record);
		record->rows_copied += scan_load_chunk(scan);
		record->copy_resume = scan->resume;
		confirm_wanted(job, list_make1(record));
		table_save_progress(record);
		process_commit();
		MemoryContextSwitchTo(caller);
	} while (!scan_is_finished(scan->resume));
	MemoryContextDelete(context);
}

static void
await_stream(const CopyJob *job, LogPoint point)
{
	pgstat_report_activity(STATE_RUNNING, "waiting for the stream");
	for (;;)
	{
		SourceSlot slot = shared_read(job->source_id);

		if (!OidIsValid(slot.database))
			raise_superseded();
		if (slot.report.fingerprint != 0 && slot.report.fingerprint != job->origin->fingerprint)
			raise_superseded();
		if (point_compare(slot.report.applied, point) >= 0)
			return;
		process_sleep(STREAM_POLL_MS);
	}
}

static void
publish_table(const CopyJob *job, const Shape *shape, TableRecord *record)
{
	Mapping copied = *shape->target;
	const Links *links = links_of(shape);
	bool again = table_has_had_rows(record);

	pgstat_report_activity(STATE_RUNNING, psprintf("publishing %s", table_label(record)));
	blame_table(record);
	copied.table = record;
	copied.relation = shape->stored->relation;
	copied.column_names = shape->stored->column_names;
	if (copied.key.declared || (!copied.key.keyless && altered_values_exist(record->id)))
		target_check_key(&copied);
	if (links != NULL)
		indexes_build_for_links(links->mapping);
	if (record->copy_into == record->target)
	{
		record->definition = record->copy_definition;
		indexes_build(record);
	}
	else
		target_replace_rows(record, record->copy_definition, record->copy_into, copied.column_names,
							&job->stamp);
	if (again)
		outlet_announce(record, FEED_TRUNCATE, &job->stamp, NULL);
	if (again && mode_keeps_past(shape->mode))
		event_record_for(record, "gap",
						 "changes since the table last streamed are known only by their outcome",
						 NULL);
	outlet_announce_copy(shape, &copied, &job->stamp);
	if (record->copy_into != record->target)
		target_drop(record, record->copy_into);

	record->state = record->options.stream ? TABLE_CATCHING_UP : TABLE_COPIED;
	if (!record->options.stream)
		record->position = (LogPoint){0};
	record->window_end = job->snapshot.window_end;
	record->copy_group = 0;
	record->copy_definition = NULL;
	record->copy_into = InvalidOid;
	record->copy_resume = NULL;
}

/* A change of definition locks readers out, who should not wait for the other tables' rows too. */
static List *
changed_ones_last(List *shapes)
{
	List *same = NIL;
	List *changed = NIL;
	ListCell *cell;

	foreach(cell, shapes)
	{
		const TableRecord *record = record_of(lfirst(cell));

		if (schema_tables_equal(record->definition, record->copy_definition))
			same = lappend(same, lfirst(cell));
		else
			changed = lappend(changed, lfirst(cell));
	}
	return list_concat(same, changed);
}

static void
publish(void *arg)
{
	CopyJob *job = arg;
	List *published = NIL;
	ListCell *cell;

	process_begin(0);
	ddl_limit_lock_waits();
	foreach(cell, changed_ones_last(job->shapes))
	{
		/* On copies, so that this can be tried again. */
		TableRecord *record =
			memcpy(palloc(sizeof(TableRecord)), record_of(lfirst(cell)), sizeof(TableRecord));

		publish_table(job, lfirst(cell), record);
		published = lappend(published, record);
	}

	/* A configuring call is no reason to throw the work away. */
	set_config_option("lock_timeout", "0", PGC_SUSET, PGC_S_SESSION, GUC_ACTION_LOCAL, true, 0,
					  false);
	confirm_wanted(job, published);
	foreach(cell, published)
	{
		const TableRecord *record = lfirst(cell);

		table_save(record);
		table_save_progress(record);
		table_count_copy(record->id);
		event_record_for(record, "copy",
						 psprintf("copied " INT64_FORMAT " rows", record->rows_copied), NULL);
	}
	process_commit();
}

static void
run_job(void *arg)
{
	CopyJob *job = arg;
	ErrorData *error;
	ListCell *cell;

	claim_group(job);
	if (job->shapes == NIL)
		return;
	begin_copying(job);
	foreach(cell, job->shapes)
		load_table(job, lfirst(cell));
	await_stream(job, snapshot_close(job->origin, &job->snapshot));

	/* Until the chunks' commits are on disk, no scan can set hint bits, and each is slow. */
	XLogFlush(XactLastCommitEnd);

	/* A reader that holds the target up is no reason to read MySQL again. */
	while ((error = process_try(publish, job)) != NULL)
	{
		if (error->sqlerrcode != ERRCODE_LOCK_NOT_AVAILABLE)
			ReThrowError(error);
		process_sleep(RETRY_MS);
	}
}

static void
record_failure(CopyJob *job, ErrorData *error)
{
	int code = error->sqlerrcode;
	int culprit = blame.table ? blame.table->id : 0;
	bool again = code == ERRCODE_NEEDS_COPY || code == ERRCODE_NEEDS_EXACT_COPY;
	bool later = error_is_transient(error) || code == ERRCODE_LOCK_NOT_AVAILABLE;
	ListCell *cell;

	process_begin(job->source_id);
	blame_annotate(error);
	if (!again)
		process_log(error);
	foreach(cell, job->records)
	{
		const TableRecord *claimed = lfirst(cell);
		TableRecord *record;

		if (table_lock(claimed->id) != claimed->epoch)
			continue;
		if (!later)
			table_reset(claimed->id, claimed->copy_exact, true);
		if (again || (!later && culprit != 0 && culprit != claimed->id))
			continue;

		record = table_load(claimed->id);
		if (later)
			record->not_before = TimestampTzPlusMilliseconds(
				GetCurrentTimestamp(),
				code == ERRCODE_LOCK_NOT_AVAILABLE ? LOCK_RETRY_MS : RETRY_MS);
		else
			record->state = TABLE_ERROR;
		table_save_progress(record);
		table_set_error(record->id, error);
		event_record_for(record, "error", error_summary(error), error_particulars(error));
	}
	process_commit();
}

/* The tables that wait for us should show why. */
static void
record_failure_to_start(int source_id, const ErrorData *error)
{
	ListCell *group;
	ListCell *cell;

	process_begin(source_id);
	process_log(error);
	foreach(group, table_due_copy_groups(source_id, MAX_COPY_WORKERS))
		foreach(cell, table_ids_in_copy_group(source_id, lfirst_int(group)))
			if (table_load(lfirst_int(cell))->state == TABLE_PENDING)
				table_set_error(lfirst_int(cell), error);
	process_commit();
}

void
mysql_cdc_copy_main(Datum argument)
{
	CopyJob start = {.source_id = process_start(argument)};
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "copy", ALLOCSET_DEFAULT_SIZES);
	CopyJob job;
	ErrorData *error;

	start.slot = shared_attach(start.source_id, false);
	if (start.slot == NULL)
		proc_exit(0);
	error = process_try(connect_to_source, &start);
	job = start;

	/* After an error the connection may be in the middle of a result, so we start afresh. */
	MemoryContextSwitchTo(context);
	while (error == NULL)
	{
		LOCKTAG tag;

		MemoryContextReset(context);
		job = start;
		error = process_try(run_job, &job);
		if (error != NULL || job.group == 0)
			break;
		tag = group_lock_tag(job.group);
		LockRelease(&tag, ExclusiveLock, true);
		shared_nudge(job.slot);
	}

	if (error != NULL && error->sqlerrcode != ERRCODE_SUPERSEDED)
	{
		if (job.records != NIL)
			record_failure(&job, error);
		else
		{
			record_failure_to_start(start.source_id, error);

			/* Our exit has the stream worker start another, which must not be a busy loop. */
			process_sleep(RETRY_MS);
		}
	}
	proc_exit(0);
}
