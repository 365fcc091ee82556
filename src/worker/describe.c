/*
 * describe.c
 *		Asking MySQL for the definition of a table that awaits one, and fitting its target to it.
 *
 * MySQL can show only today's definition, but the table is to go on from an earlier place in the
 * log.  That is correct only if no DDL on the table lies between the two.  So whenever the main
 * lane meets DDL on such a table, it moves the table's position past that statement.  This goes on
 * until the main lane reaches the place where the log ended when MySQL was asked.
 *
 * When only the options have changed, the stored definition is still right for the table's
 * position, and the table keeps that position.  But the new options were checked against today's
 * columns, so they are safe to use only if the stored definition has the same columns.
 */
#include "postgres.h"

#include "catalog/oids.h"
#include "copy/load.h"
#include "follow/redefine.h"
#include "shape/rules.h"
#include "shape/source_key.h"
#include "source/doubt.h"
#include "source/enrol.h"
#include "source/succession.h"
#include "target/allowance.h"
#include "target/create.h"
#include "target/history.h"
#include "target/indexes.h"
#include "target/links.h"
#include "target/staging.h"
#include "worker/attempt.h"
#include "worker/describe.h"
#include "worker/slow_work.h"

typedef struct Description
{
	Stream *stream;
	TableRecord *record;
	SchemaTable *definition;
	bool is_missing;
	bool is_slow; /* it was rolled back, and is left to an alter worker */
} Description;

static void
create_target(TableRecord *record, SchemaTable *definition)
{
	table_save_indexes(record->id, NIL);
	target_create(record, definition, NULL);
	links_drop(record);
	table_save_link_table(record);
	table_start_over(record);
	table_save(record);
}

static void
fit_target(Stream *stream, TableRecord *record, SchemaTable *definition)
{
	Stamp stamp = stream_stamp(stream, record);

	/* An option may name a column that was absent when the option was set, and that exists now. */
	rules_check(&record->options, definition);
	rules_settle(&record->options, definition);
	table_save_options(record);
	redefine_by_names(stream->upstream, record, definition, &stamp);
	table_save(record);
}

/*
 * If the target cannot be loaded, builds its indexes now and has it filled by a mend.  A table
 * without a usable key keeps its task, since one copy worker reads it whole either way.
 */
static void
choose_way_to_fill(Upstream *upstream, TableRecord *record)
{
	Shape *shape = shape_create(record, record->definition, upstream->server->flavor.version);

	if (record->life.task != TASK_LOAD || !record->life.first_fill || load_is_possible(shape))
		return;

	/*
	 * Empty the target first: rows that an installer put there may hold unique values that MySQL
	 * has under other keys.
	 */
	if (record->options.adopt && record->options.mode == MODE_MIRROR)
		target_delete_rows(record);
	indexes_build(record);
	if (OidIsValid(record->link_table))
		indexes_build_for_links(links_of(shape)->mapping);
	if (upstream_mends_by_key(upstream) && source_key_is_usable(shape))
		table_mend_instead_of_load(record, !target_has_rows(record));
}

static void
provide_target(void *arg)
{
	const Description *description = arg;
	Stream *stream = description->stream;
	TableRecord *record = description->record;
	SchemaTable *definition = description->definition;

	target_drop_leftover(record);
	succession_keep_rows(record);
	if (!relation_lock_if_exists(record->target, AccessShareLock))
		create_target(record, definition);
	fit_target(stream, record, definition);
	choose_way_to_fill(stream->upstream, record);
}

static void
take_definition(void *arg)
{
	Description *description = arg;
	Stream *stream = description->stream;
	Upstream *upstream = stream->upstream;
	TableRecord *record = description->record;
	SchemaTable *definition = upstream_describe(upstream, record->database, record->name);
	LogPoint described_at = {0};

	description->is_missing = definition == NULL;
	if (record->life.redefine == REDEFINE_OPTIONS &&
		(definition == NULL || !definitions_read_alike(definition, record->definition)))
	{
		table_lose_definition(record, (LogPoint){0});
		description->is_missing = false;
		return;
	}
	if (definition == NULL)
		return;
	if (record->life.redefine == REDEFINE_OPTIONS)
		definition = record->definition;
	else
		described_at = upstream_log_end(upstream);
	if (record->definition != NULL)
		schema_recall_implicit(definition, record->definition);

	enrol_check_may_copy(record);
	enrol_check_table(upstream, record, definition);
	description->definition = definition;
	description->is_slow = allowance_try(record->target, provide_target, description) != NULL;
	if (!description->is_slow)
		table_take_definition(record, stream->main.applied.point, described_at);
}

/*
 * Has a child mended if its position is before this table's.  The child would need the cascades of
 * this table's changes between the two positions, and we never apply those changes.
 */
static void
doubt_earlier_children(Registry *registry, Table *table)
{
	ListCell *cell;

	registry_link(registry, table);
	foreach(cell, table->children)
	{
		Table *child = ((Link *) lfirst(cell))->child;
		const TableLife *life = &child->record->life;

		if (life->place == PLACE_BEHIND &&
			point_compare(life->position, table->record->life.position) < 0)
			doubt_table(
				child,
				psprintf("a cascade from %s may have been missed", table_label(table->record)),
				NULL);
	}
}

/*
 * A child's foreign key refers to this table's columns by name.  If this table's definition was
 * lost, DDL that we missed may have renamed those columns.  So each child's foreign keys are
 * checked against MySQL's.
 */
static void
question_keys_of_children(Stream *stream, Table *table)
{
	ListCell *cell;

	registry_link(stream->registry, table);
	foreach(cell, table->children)
		table_set_keys_unconfirmed(((Link *) lfirst(cell))->child->id, true);
	if (table->children != NIL)
		stream_tend_soon(stream);
}

/* MySQL may have to open the table, and the other tables must not wait while it is locked. */
static bool
attempt_to_describe(Table *table, Description *description)
{
	Stream *stream = description->stream;
	bool succeeded;

	connection_limit_lock_waits(stream->upstream->connection, true);
	succeeded = attempt_on_table(stream, table, take_definition, description);
	connection_limit_lock_waits(stream->upstream->connection, false);
	return succeeded;
}

void
describe_table(Stream *stream, Table *table)
{
	Description description = {stream, table_load(table->id)};
	bool was_nowhere = description.record->life.place == PLACE_NOWHERE;
	bool was_lost = description.record->definition != NULL &&
					description.record->life.redefine == REDEFINE_LOST;
	bool was_missing = table->was_missing;

	table->reads_wait_for = (LogPoint){0};
	if (!attempt_to_describe(table, &description))
		return;

	/*
	 * Do not give up at the first miss: the statement that dropped or renamed the table may still
	 * be ahead in the log.
	 */
	table->was_missing = description.is_missing;
	if (description.is_missing && was_missing)
	{
		Stamp stamp = stream_stamp(stream, description.record);

		history_note_drop(description.record, &stamp);
		enrol_mark_dropped(stream->registry, table, "the table does not exist in MySQL", false);
		return;
	}

	/*
	 * Give the table a position while it waits, so that the main lane can tell whether further DDL
	 * concerns it.
	 */
	if (description.is_slow && was_nowhere)
		table_lose_definition(table->record, stream->main.applied.point);
	if (description.is_slow)
		slow_work_hand_over(stream, table, SLOW_DEFINITION);
	registry_reload(stream->registry, table->id);
	if (was_nowhere)
		doubt_earlier_children(stream->registry, table);
	if (was_lost)
		question_keys_of_children(stream, table);
	stream_save_position(stream, &stream->main.applied);
}

void
describe_in_alter_worker(Stream *stream, TableRecord *record)
{
	take_definition(&(Description){stream, record});
}
