/*
 * ddl_tables.c
 *		Following the statements that create and drop tables.
 *
 * A new table is taken in if a pattern matches its name.  If the log gives its definition, it
 * streams from its first row; otherwise it is described and loaded like a table that a user adds.
 * For a table that comes back under the name of a dropped one, see ddl_return.c.
 */
#include "postgres.h"

#include "catalog/events.h"
#include "follow/ddl.h"
#include "source/confirm.h"
#include "source/doubt.h"
#include "source/enrol.h"
#include "source/shadow.h"
#include "target/allowance.h"
#include "target/contents.h"
#include "target/create.h"
#include "target/history.h"

typedef struct Creation
{
	Upstream *upstream;
	TableRecord *record;
	SchemaTable *definition;
} Creation;

static void
create_target(void *arg)
{
	Creation *creation = arg;

	target_create(creation->record, creation->definition, NULL);
	if (creation->record->options.source_column != NULL && target_has_rows(creation->record))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("the shared target has rows of an earlier table of this name"));
	enrol_start_empty(creation->upstream, creation->record);
}

/* A shared target exists already, and may be locked or slow to alter. */
static void
try_to_create_target(void *arg)
{
	Creation *creation = arg;
	ErrorData *error = NULL;

	if (creation->record->options.source_column == NULL)
		create_target(creation);
	else
		error = allowance_try(target_name_holder(creation->record), create_target, creation);
	if (error != NULL)
		ReThrowError(error);
}

/* The record of a table that is to be replicated under a name that has just appeared, or NULL. */
static TableRecord *
record_for_new_name(const Ddl *ddl, const char *database, const char *name)
{
	const PatternRecord *pattern = enrol_find_pattern(ddl->registry, database, name);
	int dropped_id = table_find_dropped(ddl->registry->upstream->source->id, database, name);
	TableRecord *dropped = dropped_id != 0 ? table_load(dropped_id) : NULL;
	PatternRecord like_dropped;

	if (pattern != NULL && point_compare(ddl->applier->transaction.point, pattern->added_at) > 0)
	{
		TableRecord *record = pattern_make_table(pattern, database, name);

		/* The application that fills the table still writes its dates in the same order. */
		if (dropped != NULL && dropped->options.date_order != NULL)
			record->options =
				options_with_text(&record->options, "date_order", dropped->options.date_order);
		return record;
	}
	if (dropped == NULL)
		return NULL;
	like_dropped = enrol_pattern_like(dropped);
	return pattern_make_table(&like_dropped, database, name);
}

/*
 * MySQL logs CREATE TABLE IF NOT EXISTS even if the table exists, unless it has a SELECT.  Since
 * 8.0, the event of a statement that did create an InnoDB table is marked as atomic DDL.
 */
static bool
may_have_existed(const Ddl *ddl)
{
	return ddl->statement->if_not_exists && !ddl->query.is_atomic_ddl && !ddl->is_create_select &&
		   flavor_has(ddl->registry->upstream->server->flavor, TRAIT_LOGS_NEEDLESS_CREATE);
}

void
ddl_note_creation(const Ddl *ddl, Table *table)
{
	confirm_note_statement(table, ddl->statement);
	if (may_have_existed(ddl))
		ddl_doubt(ddl, table, "the table may have existed already");
}

/* The table that a new one is the shadow of, or else the last table of its name; or NULL. */
static const TableRecord *
find_predecessor(const TableRecord *record)
{
	/* A name such as orders_old, without the tools' leading underscore, is a user's own. */
	const char *original = record->name[0] == '_' ? shadow_original(record->name) : NULL;
	int id = original ? table_find(record->source_id, record->database, original) : 0;

	if (id == 0)
		id = table_find_dropped(record->source_id, record->database, record->name);
	return id != 0 ? table_load(id) : NULL;
}

/*
 * A replica logs CREATE TABLE ... SELECT as a plain CREATE TABLE, laid out as SHOW CREATE TABLE
 * prints it, and under the primary's server_id.  A restored dump and pt-online-schema-change leave
 * the same traces.  They make a known table again, so on those traces alone we do not hide what
 * that table showed.
 */
void
ddl_hide_if_filled_by_query(const Ddl *ddl, TableRecord *record, const SchemaTable *definition)
{
	if (ddl->is_create_select)
		enrol_inherit_from_all(ddl->registry, record, definition, NULL);
	else if (ddl->statement->looks_printed &&
			 ddl->applier->transaction.server_id != ddl->registry->upstream->server->server_id)
		enrol_inherit_from_all(ddl->registry, record, definition, find_predecessor(record));
}

void
ddl_table_appears(const Ddl *ddl, const TableName *name, SchemaTable *definition,
				  const Table *model)
{
	Upstream *upstream = ddl->registry->upstream;
	const char *database = upstream_normal_name(upstream, name->database);
	const char *table_name = upstream_normal_name(upstream, name->name);
	Creation creation = {.upstream = upstream, .definition = definition};
	TableRecord *record;
	Table *table;

	if (registry_find(ddl->registry, database, table_name) != NULL ||
		ddl_return_by_appearance(ddl, &(TableName){database, table_name}, definition, model) ||
		(record = record_for_new_name(ddl, database, table_name)) == NULL)
		return;
	shadow_demote(record, NIL);
	enrol_inherit_rules(ddl->registry, record, definition, model);
	ddl_hide_if_filled_by_query(ddl, record, definition);

	/*
	 * A new table has no earlier rows for copy => false to leave out.  And if the log does not give
	 * its definition, it needs a load.
	 */
	if (!record->options.copy)
		record->options = options_with_copy(&record->options);
	table_insert(record);
	enrol_claim_name(ddl->registry, record);
	event_record_for(
		record, "ddl",
		ddl->statement->fills_from_query ? "CREATE TABLE ... SELECT" : ddl->statement->text, NULL);

	/*
	 * If no target is made here, the table stays pending.  It gets its target, or the error, when
	 * it is to be copied.  A target that is to be adopted may have rows, so it is always left until
	 * then.
	 */
	creation.record = memcpy(palloc(sizeof(TableRecord)), record, sizeof(TableRecord));
	if (definition != NULL && record->options.stream && !record->options.adopt &&
		sql_attempt(try_to_create_target, &creation) == NULL)
	{
		table_save(creation.record);
		table_start_empty(creation.record, (LogPoint){0}, NULL);
		ddl_announce(ddl, creation.record);
	}
	ddl->applier->restructured = true;
	table = registry_reload(ddl->registry, record->id);
	if (table->lane == LANE_MAIN)
		ddl_note_creation(ddl, table);
}

/*
 * A history or a feed must get every logged change, and cannot catch up once its table counts as
 * dropped.  So the main lane waits before the statement while such a table catches up, unless the
 * table is stuck.  This is the only case in which the other tables wait for a table that is behind.
 */
static bool
must_catch_up_first(const Ddl *ddl, const TableRecord *record)
{
	return !options_need_only_outcome(&record->options) && table_can_catch_up(&record->life) &&
		   record->life.setbacks == 0 && point_is_valid(ddl->before) &&
		   point_compare(ddl->before, ddl->registry->upstream->waited_at) != 0;
}

void
ddl_part_from_children(const Ddl *ddl, Table *parent)
{
	const TableLife *life = &parent->record->life;

	if (table_is_retired(life) || (parent->lane == LANE_MAIN && !life->doubts_children))
		return;
	doubt_children(ddl->registry, parent);
	ddl->applier->restructured = true;
}

bool
ddl_take_leave(const Ddl *ddl, Table *table)
{
	if (must_catch_up_first(ddl, table->record))
	{
		MemoryContext caller = MemoryContextSwitchTo(ddl->applier->context);

		ddl->applier->awaited_ids = lappend_int(ddl->applier->awaited_ids, table->id);
		ddl->applier->awaited_at = ddl->before;
		MemoryContextSwitchTo(caller);
	}
	if (ddl_is_put_off(ddl))
		return false;
	ddl->applier->restructured = true;
	ddl_part_from_children(ddl, table);
	return true;
}

void
ddl_drop_table(const Ddl *ddl, Table *table)
{
	if (table == NULL || !ddl_take_leave(ddl, table))
		return;
	ddl_announce(ddl, table->record);
	history_note_drop(table->record, applier_stamp(ddl->applier));
	enrol_mark_dropped(ddl->registry, table, ddl->statement->text, false);
}

void
ddl_create_table(const Ddl *ddl)
{
	const Statement *statement = ddl->statement;
	const TableName *name = &statement->tables[0];
	Table *existing = ddl_find(ddl, name);
	Table *like = statement->like ? ddl_find(ddl, statement->like) : NULL;
	SchemaTable *definition = NULL;
	const char *problem;

	if (existing != NULL && statement->if_not_exists)
		return;

	/*
	 * We know the table already if add_tables saw it just after it was created, or if its DROP was
	 * kept out of the log.
	 */
	if (existing != NULL && !statement->or_replace)
	{
		ddl_give_up(ddl, existing, "the table was created anew");
		return;
	}
	if (!statement->fills_from_query &&
		(statement->like == NULL ||
		 (like != NULL && like->lane == LANE_MAIN && !ddl->query.session_specific)))
		definition =
			statement_create_table(statement, like ? like->record->definition : NULL, &problem);
	ddl_drop_table(ddl, existing);
	ddl_table_appears(ddl, name, definition, like);
}
