/*
 * ddl_return.c
 *		Following the return of a name whose target has outlasted its table.
 *
 * source/succession.c says which targets are kept for their name.  However the name comes back, the
 * table can always go on from this statement with MySQL's definition, and be mended.  After a
 * CREATE TABLE there are two shortcuts: the new table is empty, and the log usually gives its
 * definition.  If a shortcut is slow, or a lock or a view is in its way, it is rolled back and the
 * table is mended after all.
 */
#include "postgres.h"

#include "catalog/events.h"
#include "feed/outlet.h"
#include "follow/ddl.h"
#include "follow/redefine.h"
#include "shape/rules.h"
#include "source/enrol.h"
#include "source/shadow.h"
#include "source/succession.h"
#include "target/allowance.h"
#include "target/history.h"
#include "target/links.h"
#include "write/remote.h"
#include "write/sink.h"

#define NAME_IS_BACK "another table has its name now"

typedef struct Renewal
{
	const Ddl *ddl;
	const TableRecord *record; /* a step works on a copy, in case it fails */
	SchemaTable *definition;
	void (*step)(void *arg);
	bool is_done;
} Renewal;

/*
 * Returns the dropped table whose target is to go on under a name, or NULL.  If a renamed table has
 * taken that target along, the renamed table must first give it up, which may put the statement
 * off.
 */
static TableRecord *
reclaim_target(const Ddl *ddl, const TableName *name, const Table *taker, bool *keeps_rows)
{
	TableRecord *record = succession_find(ddl->registry, name, taker, ddl->timestamp, keeps_rows);

	if (record == NULL ||
		(!record->life.dropped && !ddl_take_leave(ddl, registry_get(ddl->registry, record->id))))
		return NULL;
	succession_take_name_back(ddl->registry, record, name);
	return record;
}

/*
 * The history records at once that the table did not exist until now, since its mend may come much
 * later.
 */
static void
revive(const Ddl *ddl, TableRecord *record, bool keeps_rows)
{
	history_note_drop(record, applier_stamp(ddl->applier));
	succession_revive(ddl->registry, record, ddl->applier->end, keeps_rows);
	ddl->applier->restructured = true;
}

void
ddl_return_by_rename(const Ddl *ddl, const TableName *from, const TableName *to)
{
	const char *original = shadow_original(from->name);
	bool keeps_rows;
	TableRecord *record;

	if (registry_peek_name(ddl->registry, to->database, to->name) != NULL)
		return;
	record = reclaim_target(ddl, to, ddl_find(ddl, from), &keeps_rows);
	if (ddl_is_put_off(ddl))
		return;

	/* An online schema change may take a table away just before its shadow takes its place. */
	if (original != NULL && schema_names_equal(original, to->name + strspn(to->name, "_")))
	{
		keeps_rows = false;
		if (record == NULL)
			record = succession_last_dropped(ddl->registry->upstream->source->id, to);
	}
	if (record == NULL)
		return;
	succession_inherit_rules(ddl->registry, record, NULL, NULL);
	revive(ddl, record, keeps_rows);
	event_record_for(record, "recopy", psprintf(NAME_IS_BACK ": %s", ddl->statement->text), NULL);
	registry_reload(ddl->registry, record->id);
}

static void
remove_old_rows(void *arg)
{
	const Renewal *renewal = arg;
	const TableRecord *record = table_load(renewal->record->id);

	succession_keep_rows(record);
	links_delete_rows(record);
	if (mode_keeps_past(record->target_options.mode))
		sink_remove_rows(shape_of_target(record), applier_stamp(renewal->ddl->applier), "truncate");
	else
	{
		target_delete_rows(record);
		history_end_rows(shape_of_target(record), applier_stamp(renewal->ddl->applier), "truncate");
		altered_values_forget(record->id);
	}
}

/*
 * Fits the emptied target to the new table's definition, and marks it as loaded.  The new table is
 * empty, so no rows need to be read.
 */
static void
take_new_definition(void *arg)
{
	const Renewal *renewal = arg;
	Upstream *upstream = renewal->ddl->registry->upstream;
	TableRecord *record = table_load(renewal->record->id);

	rules_check(&record->options, renewal->definition);
	table_start_over(record);
	redefine_by_names(upstream, record, renewal->definition, applier_stamp(renewal->ddl->applier));
	table_start_empty(record, (LogPoint){0}, NULL);
	target_settle(record);
	links_drop(record);
	enrol_start_empty(upstream, record);
	table_save_link_table(record);
	table_save(record);
}

static void
take_step(void *arg)
{
	Renewal *renewal = arg;

	renewal->is_done = allowance_try(renewal->record->target, renewal->step, renewal) == NULL;
}

static bool
try_step(Renewal *renewal, void (*step)(void *arg))
{
	renewal->step = step;
	return sql_attempt(take_step, renewal) == NULL && renewal->is_done;
}

bool
ddl_return_by_appearance(const Ddl *ddl, const TableName *name, SchemaTable *definition,
						 const Table *model)
{
	const Statement *statement = ddl->statement;
	bool keeps_rows;
	TableRecord *record = reclaim_target(ddl, name, NULL, &keeps_rows);
	Renewal renewal = {ddl, record, definition};
	bool is_empty;

	if (record == NULL)
		return ddl_is_put_off(ddl);
	succession_inherit_rules(ddl->registry, record, definition, model);
	ddl_hide_if_filled_by_query(ddl, record, definition);
	revive(ddl, record, keeps_rows);
	event_record_for(record, "ddl",
					 statement->fills_from_query ? "CREATE TABLE ... SELECT" : statement->text,
					 NULL);

	is_empty = statement->kind == STATEMENT_CREATE_TABLE && try_step(&renewal, remove_old_rows);
	if (is_empty)
		outlet_announce(record, FEED_TRUNCATE, applier_stamp(ddl->applier), NULL);
	if (is_empty && definition != NULL)
		ddl_announce(ddl, record);
	if (is_empty && definition != NULL && record->options.stream &&
		!relation_is_remote(record->target) && try_step(&renewal, take_new_definition))
		ddl_note_creation(ddl, registry_reload(ddl->registry, record->id));
	else
	{
		event_record_for(record, "recopy", NAME_IS_BACK, NULL);
		registry_reload(ddl->registry, record->id);
	}
	return true;
}
