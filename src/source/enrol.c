/*
 * enrol.c
 *		Tables joining and leaving a source, and their targets' names keeping up.
 *
 * Renaming or dropping a target needs a lock that we may not get for a long time, and no row
 * depends on it.  So we only mark the table as "untidy" in the catalog, and try the work again and
 * again until it is done.
 */
#include "postgres.h"

#include "utils/timestamp.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "base/scratch.h"
#include "catalog/events.h"
#include "relation/footprint.h"
#include "shape/rules.h"
#include "source/echo.h"
#include "source/enrol.h"
#include "source/shadow.h"
#include "source/succession.h"
#include "target/allowance.h"
#include "target/create.h"
#include "target/drop.h"
#include "target/history.h"
#include "target/indexes.h"
#include "target/links.h"
#include "target/locks.h"
#include "target/staging.h"
#include "write/remote.h"

/* How long we remember that a table's target was locked when we tried to tidy it. */
#define BLOCKED_FOR_MS 10000
static List *blocked_ids;
static TimestampTz blocked_until;

/* Dropping a target takes about ten locks, and one statement may drop thousands. */
#define TIDIED_PER_CHECK 16
#define MAX_SHARE_OF_LOCKS 0.5

const PatternRecord *
enrol_find_pattern(Registry *registry, const char *database, const char *name)
{
	const char *normal_database = upstream_normal_name(registry->upstream, database);
	ListCell *cell;

	foreach(cell, registry->patterns)
	{
		if (pattern_matches(lfirst(cell), normal_database, name) && !echo_is_position_table(name) &&
			!shadow_is_unwanted(lfirst(cell), normal_database, name))
			return lfirst(cell);
	}
	return NULL;
}

PatternRecord
enrol_pattern_like(const TableRecord *table)
{
	return (PatternRecord){
		.source_id = table->source_id,
		.database = table->database,
		.pattern = pattern_for_name(table->name),
		.target_schema = table->target_schema,
		.owner = table->owner,
		.options = table->options,
		.author = table->author,
	};
}

bool
enrol_wants_database(const Registry *registry, const char *database)
{
	ListCell *cell;

	foreach(cell, registry->patterns)
	{
		if (pattern_matches_database(lfirst(cell), database))
			return true;
	}
	return false;
}

List *
enrol_list_databases(Upstream *upstream, const PatternRecord *pattern)
{
	QueryResult *result;
	List *names = NIL;

	if (!pattern->many_databases)
		return list_make1(pstrdup(pattern->database));
	result = connection_query(upstream->connection, "SHOW DATABASES");
	for (int i = 0; i < result->row_count; i++)
	{
		const char *name = upstream_normal_name(upstream, result_value(result, i, 0));

		if (pattern_matches_database(pattern, name))
			names = lappend(names, pstrdup(name));
	}
	return names;
}

List *
enrol_list_matches(Upstream *upstream, const PatternRecord *pattern)
{
	List *records = NIL;
	ListCell *database;
	ListCell *cell;

	foreach(database, enrol_list_databases(upstream, pattern))
	{
		foreach(cell, upstream_list_tables(upstream, lfirst(database), NULL))
		{
			const ListedTable *listed = lfirst(cell);
			MemoryContext caller = scratch_begin();
			bool is_new = pattern_matches(pattern, lfirst(database), listed->name) &&
						  !shadow_is_unwanted(pattern, lfirst(database), listed->name) &&
						  table_find(pattern->source_id, lfirst(database), listed->name) == 0;
			TableRecord *record;

			scratch_end(caller);
			if (!is_new)
				continue;
			record = pattern_make_table(pattern, lfirst(database), listed->name);
			record->rows_estimated = listed->rows_estimated;
			records = lappend(records, record);
		}
	}
	foreach(cell, records)
		shadow_demote(lfirst(cell), records);
	return records;
}

static bool
gives_same_options(const PatternRecord *pattern, const TableRecord *table)
{
	const TableOptions *given = &pattern_make_table(pattern, table->database, table->name)->options;

	return options_shape_alike(given, &table->options) &&
		   (given->date_order == NULL) == (table->options.date_order == NULL);
}

void
enrol_keep_options_for_name(Registry *registry, const TableRecord *table, bool even_unmatched)
{
	const PatternRecord *match = enrol_find_pattern(registry, table->database, table->name);
	PatternRecord pattern = enrol_pattern_like(table);

	if (shadow_is_demoted(table))
		return;
	if (match != NULL ? gives_same_options(match, table) : !even_unmatched)
		return;
	if (match != NULL)
		pattern.options = options_with_text(&pattern.options, "lenient", "yes");
	pattern_save(&pattern);
	registry_reload_patterns(registry);
}

/*
 * Finds the parent of a cascading key among the replicated tables and `newcomers`.  Raises an error
 * if MySQL may have that parent and we do not replicate it.
 */
static const TableRecord *
find_parent(Upstream *upstream, const SchemaTable *definition, const SchemaForeignKey *foreign_key,
			List *newcomers)
{
	const char *database = upstream_normal_name(upstream, foreign_key->parent_database);
	const char *name = upstream_normal_name(upstream, foreign_key->parent_name);
	int id = table_find(upstream->source->id, database, name);
	bool is_listed;
	ListCell *cell;

	if (id != 0)
		return table_load(id);
	foreach(cell, newcomers)
	{
		const TableRecord *record = lfirst(cell);

		if (strcmp(record->name, name) == 0 && strcmp(record->database, database) == 0)
			return record;
	}
	if (!upstream_may_have_table(upstream, database, name))
		return NULL;
	is_listed = upstream_list_tables(upstream, database, name) != NIL;
	ereport(
		ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		errmsg("MySQL table %s.%s cannot be replicated without %s.%s", definition->database,
			   definition->name, database, name),
		errdetail(
			"Its foreign key \"%s\" changes its rows when that table's change, and MySQL does not log those changes.",
			foreign_key->name),
		is_listed ? errhint("Add that table first, or both at once with mysql_cdc.add_tables().") :
					errhint("GRANT SELECT ON %s to the MySQL account, and add that table first.",
							quote_mysql_table(database, name)));
}

/*
 * The parent must be streamed, since cascades are derived from its changes.  Its key values may
 * also be stored in the journal for a while.
 */
static const char *
find_obstacle_in_parent(const TableRecord *parent, const SchemaForeignKey *foreign_key)
{
	const char *obstacle = parent->options.stream ? NULL : "is not streamed";

	for (int i = 0; i < foreign_key->column_count; i++)
		if (rules_hide_column(&parent->options, foreign_key->parent_columns[i]))
			obstacle = psprintf("hides column \"%s\"", foreign_key->parent_columns[i]);
	return obstacle;
}

static void
check_parent_options(const TableRecord *child, const TableRecord *parent,
					 const SchemaForeignKey *foreign_key)
{
	const char *obstacle = find_obstacle_in_parent(parent, foreign_key);

	if (obstacle != NULL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("MySQL table %s cannot be replicated while %s %s", table_label(child),
					   table_label(parent), obstacle),
				errdetail("Its foreign key \"%s\" cascades from that table.", foreign_key->name));
}

void
enrol_check_cascades(Upstream *upstream, const TableRecord *table, const SchemaTable *definition,
					 List *newcomers)
{
	if (upstream->server->logs_cascades || !table->options.stream)
		return;
	for (int i = 0; i < definition->foreign_key_count; i++)
	{
		const SchemaForeignKey *foreign_key = &definition->foreign_keys[i];
		const TableRecord *parent = foreign_key_cascades(foreign_key) ?
										find_parent(upstream, definition, foreign_key, newcomers) :
										NULL;

		if (parent != NULL)
			check_parent_options(table, parent, foreign_key);
	}
	links_check(&table->options, definition);
}

bool
enrol_options_allow_link(const Link *link)
{
	const TableRecord *child = link->child->record;

	return find_obstacle_in_parent(link->parent->record, link->foreign_key) == NULL &&
		   links_hidden_column(&child->options, child->definition) == NULL;
}

void
enrol_check_table(Upstream *upstream, const TableRecord *table, const SchemaTable *definition)
{
	if (relation_is_remote(table->target))
	{
		remote_check_shape(shape_create(table, definition, 0), !upstream_has_log(upstream),
						   upstream->server->logs_cascades);
		if (table->options.stream && upstream_has_log(upstream))
			remote_check_log(table, upstream->connection);
	}
	enrol_check_cascades(upstream, table, definition, NIL);
}

void
enrol_check_may_copy(const TableRecord *table)
{
	if (!table->options.copy)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("MySQL table %s cannot go on without a copy, and was added with copy => false",
				   table_label(table)),
			errhint("mysql_cdc.events has the reason.  Call mysql_cdc.resync() to copy it."));
}

void
enrol_start_empty(Upstream *upstream, TableRecord *table)
{
	indexes_build(table);
	history_start(table);
	if (!upstream->server->logs_cascades && links_are_needed(&table->options, table->definition))
	{
		links_check(&table->options, table->definition);
		links_create(table, shape_create(table, table->definition, 0), true);
		table_save_link_table(table);
	}
}

void
enrol_drop_record(TableRecord *record, const char *gap)
{
	if (record->life.place == PLACE_BEHIND && !record->life.first_fill &&
		!options_need_only_outcome(&record->options))
		event_record_for(record, "gap", gap, NULL);
	table_drop(record);
}

void
enrol_mark_dropped(Registry *registry, Table *table, const char *cause, bool superseded)
{
	TableRecord *record = table_load(table->id);

	enrol_drop_record(record, "the table was dropped while it was behind");
	succession_limit_dropped(record);
	if (!superseded)
		enrol_keep_options_for_name(registry, record, false);
	if (record->naming == NAMING_DERIVED &&
		((superseded && !mode_keeps_past(record->options.mode)) ||
		 (record->life.first_fill && !succession_is_built_upon(record))))
	{
		record->options = options_merge(&record->options, "{\"on_drop\": \"drop\"}");
		table_save_options(record);
	}
	record->untidy = true;
	table_save(record);
	event_record_for(record, "drop", cause, NULL);
	registry_reload(registry, table->id);
}

static void
tidy_dropped(Registry *registry, TableRecord *record)
{
	target_drop_leftover(record);
	links_drop(record);
	table_save_link_table(record);
	if (record->options.drop_target)
	{
		target_drop(record, record->target);
		record->target = InvalidOid;

		/*
		 * The record can go only if something else says that the name is to be replicated when it
		 * comes back.
		 */
		if (enrol_find_pattern(registry, record->database, record->name) != NULL ||
			succession_list_namesakes(record) != NIL)
			table_delete(record->id);
	}
	else if (record->naming == NAMING_DERIVED && target_name_holder(record) == record->target &&
			 OidIsValid(record->target) &&
			 table_find(record->source_id, record->database, record->name) != 0)
		target_rename(record, true);
}

typedef struct Tidying
{
	Registry *registry;
	TableRecord *record;
} Tidying;

static void
tidy_target(void *arg)
{
	Tidying *tidying = arg;
	TableRecord *record = tidying->record;

	limit_lock_waits(allowance_for_ddl_ms());
	record->untidy = false;
	if (record->life.dropped)
	{
		tidy_dropped(tidying->registry, record);
		table_set_error(record->id, NULL);
	}
	else
	{
		int holder = table_find_by_target(target_name_holder(record));

		record->untidy = holder != 0 && holder != record->id && table_load(holder)->untidy;
		if (!record->untidy && get_rel_name(record->target) != NULL)
			target_rename(record, false);
	}
	limit_lock_waits_for_ddl();
	table_save(record);
}

static void
note_blocked(int id)
{
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

	if (blocked_ids == NIL)
		blocked_until = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), BLOCKED_FOR_MS);
	blocked_ids = list_append_unique_int(blocked_ids, id);
	MemoryContextSwitchTo(caller);
	allowance_note_vain_wait();
}

/*
 * A busy target may never be free of readers, so now and then we must wait in its lock's queue
 * again.
 */
static bool
is_still_blocked(int id)
{
	if (GetCurrentTimestamp() >= blocked_until)
	{
		list_free(blocked_ids);
		blocked_ids = NIL;
	}
	return list_member_int(blocked_ids, id) &&
		   relation_is_locked_against(table_load(id)->target, AccessExclusiveLock);
}

/* Returns whether the table is still untidy. */
static bool
try_to_tidy(Registry *registry, int id)
{
	Tidying tidying = {registry};
	ErrorData *error;

	table_lock(id);
	tidying.record = table_load(id);
	error = sql_attempt(tidy_target, &tidying);
	if (error != NULL && error_is_conflict(error))
		note_blocked(id);
	if (error != NULL)
		table_set_error(id, error);
	else if (registry_peek(registry, id) != NULL)
		registry_reload(registry, id);
	return error != NULL || tidying.record->untidy;
}

void
enrol_claim_name(Registry *registry, TableRecord *table)
{
	TableRecord *dropped =
		succession_last_dropped(table->source_id, &(TableName){table->database, table->name});

	if (dropped == NULL)
		return;
	dropped->untidy = true;
	table_save(dropped);
	if (try_to_tidy(registry, dropped->id))
	{
		table->untidy = true;
		table_save(table);
	}
}

void
enrol_rename(Registry *registry, Table *table, const TableName *name)
{
	TableRecord *record = memcpy(palloc(sizeof(TableRecord)), table->record, sizeof(TableRecord));

	record->database = name->database;
	record->name = name->name;
	record->untidy = record->naming == NAMING_DERIVED;
	if (record->definition != NULL)
	{
		record->definition = schema_table_copy(record->definition);
		schema_rename_table(record->definition, record->database, record->name);
	}
	table_save(record);
	enrol_claim_name(registry, record);
	registry_reload(registry, table->id);
}

TidyOutcome
enrol_tidy_targets(Registry *registry)
{
	bool some_left = false;
	ListCell *cell;

	foreach(cell, table_ids_untidy(registry->upstream->source->id))
	{
		MemoryContext caller;

		if (foreach_current_index(cell) % TIDIED_PER_CHECK == TIDIED_PER_CHECK - 1 &&
			footprint_share_of_locks() > MAX_SHARE_OF_LOCKS)
			return TIDY_NO_ROOM;
		caller = scratch_begin();
		some_left |= is_still_blocked(lfirst_int(cell)) || try_to_tidy(registry, lfirst_int(cell));
		scratch_end(caller);
	}
	return some_left ? TIDY_BLOCKED : TIDY_DONE;
}
