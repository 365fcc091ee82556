/*
 * schedule.c
 *		Deciding when pending tables are copied, and which of them together.
 *
 * A copy reads today's table, and any DDL on it that the main lane has yet to see will void it.  So
 * it waits at a gate, the end of the log when the table was found pending.
 *
 * A cascade needs its parent's rows as of each event, so a child is copied after its parents, or
 * with them from one snapshot.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/bitmapset.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "catalog/deferred.h"
#include "catalog/events.h"
#include "catalog/poll.h"
#include "stream/enrol.h"
#include "target/create.h"
#include "target/rules.h"
#include "worker/process.h"
#include "worker/stream.h"

typedef struct Preparation
{
	Stream *stream;
	Table *table;
	SchemaTable *definition;
} Preparation;

static void
prepare_table(void *arg)
{
	Preparation *preparation = arg;
	Origin *origin = preparation->stream->origin;
	TableRecord *record = table_load(preparation->table->id);

	preparation->definition = origin_describe(origin, record->database, record->name);
	if (preparation->definition == NULL)
		return;
	if (record->definition != NULL)
		schema_recall_implicit(preparation->definition, record->definition);
	if (!record->options.copy)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("MySQL table %s cannot go on without a copy, and was added with copy => false",
				   table_label(record)),
			errhint("mysql_cdc.events has the reason.  Call mysql_cdc.resync() to copy it."));
	enrol_check_table(origin, record, preparation->definition);
	if (get_rel_name(record->target) != NULL)
	{
		/* A column that was known to be absent may have come, and must not go astray later. */
		rules_check(&record->options, preparation->definition);
		rules_settle(&record->options, preparation->definition);
		table_save_options(record);
	}
	else
	{
		table_save_indexes(record->id, NIL);
		target_create(record, preparation->definition, NULL);
		table_save(record);
	}
}

static void
fail(Stream *stream, Table *table, const ErrorData *error)
{
	process_log(error);
	lane_park(stream, table, TABLE_ERROR, 0);
	table_set_error(table->id, error);
	event_record_for(table->record, "error", error_summary(error), error_particulars(error));
}

/* Gives the table its coming definition, in memory only.  False if it is not to be copied now. */
static bool
prepare(Stream *stream, Table *table)
{
	Preparation preparation = {stream, table};
	ErrorData *error = sql_attempt(prepare_table, &preparation);
	bool was_missing = table->was_missing;
	MemoryContext caller;

	if (error != NULL && error_is_transient(error))
		ReThrowError(error);
	if (error != NULL)
	{
		fail(stream, table, error);
		return false;
	}

	/* The first time, the statement that took it away may lie just beyond the gate. */
	table->was_missing = preparation.definition == NULL;
	if (table->was_missing && was_missing)
		enrol_mark_dropped(stream->registry, table, "the table does not exist in MySQL", false);
	if (preparation.definition == NULL)
		return false;

	registry_reload(stream->registry, table->id);
	caller = MemoryContextSwitchTo(table->context);
	table->record->copy_definition = schema_table_copy(preparation.definition);
	table->record->copy_group = -1;
	MemoryContextSwitchTo(caller);
	return true;
}

static bool
has_rows(const Table *table)
{
	return table->lane != LANE_NONE || table->record->state == TABLE_CATCHING_UP;
}

/* A ready table has the group -1 until it is given one. */
static List *
gather_group(List *group, Table *table, int group_id)
{
	ListCell *cell;

	if (table == NULL || table->record->copy_group != -1)
		return group;
	check_stack_depth();
	table->record->copy_group = group_id;
	group = lappend(group, table);
	foreach(cell, table->parents)
		group = gather_group(group, ((Link *) lfirst(cell))->parent, group_id);
	foreach(cell, table->children)
		group = gather_group(group, ((Link *) lfirst(cell))->child, group_id);
	return group;
}

/* Takes out the tables that have to wait for a parent which is not ready itself. */
static void
hold_back_children(List *ready)
{
	bool shrunk = true;
	ListCell *cell;
	ListCell *link;

	while (shrunk)
	{
		shrunk = false;
		foreach(cell, ready)
		{
			Table *table = lfirst(cell);

			foreach(link, table->record->copy_group == -1 ? table->parents : NIL)
			{
				const Table *parent = ((Link *) lfirst(link))->parent;

				if (parent == NULL || has_rows(parent) || parent->record->copy_group == -1)
					continue;
				table->record->copy_group = 0;
				shrunk = true;
			}
		}
	}
}

static void
schedule_gated(Stream *stream, List *unscheduled)
{
	TimestampTz now = GetCurrentTimestamp();
	Bitmapset *gated = NULL;
	List *ready = NIL;
	ListCell *cell;
	ListCell *member;

	foreach(cell, stream->gated)
		gated = bms_add_member(gated, lfirst_int(cell));
	foreach(cell, unscheduled)
	{
		Table *table = registry_reload(stream->registry, lfirst_int(cell));

		CHECK_FOR_INTERRUPTS();
		if (bms_is_member(table->id, gated) && table->record->not_before <= now &&
			prepare(stream, table))
			ready = lappend(ready, table);
	}

	registry_link(stream->registry);
	hold_back_children(ready);
	foreach(cell, ready)
	{
		Table *first = lfirst(cell);

		foreach(member, gather_group(NIL, first, first->id))
		{
			const TableRecord *record = ((Table *) lfirst(member))->record;

			journal_forget(record->id);
			table_save_progress(record);
		}
	}

	/* A snapshot that is placed by GTIDs starts from this. */
	if (ready != NIL)
		stream_save_position(stream, &stream->main.applied);
}

void
schedule_copies(Stream *stream)
{
	List *unscheduled = table_ids_unscheduled(stream->source_id);

	if (unscheduled != NIL && !point_is_valid(stream->copy_gate))
	{
		MemoryContext caller = MemoryContextSwitchTo(stream->origin->context);

		stream->gated = list_copy(unscheduled);
		MemoryContextSwitchTo(caller);
		stream->copy_gate = source_is_polled(stream->source_id) ?
								POLL_POINT :
								server_log_end(stream->origin->connection, NULL);
	}
	if (point_compare(stream->main.applied.point, stream->copy_gate) < 0)
		return;
	schedule_gated(stream, unscheduled);
	list_free(stream->gated);
	stream->gated = NIL;
	stream->copy_gate = (LogPoint){0};
}
