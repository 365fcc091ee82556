/*
 * ddl.c
 *		Following the statements in the log.
 *
 * Each lane applies DDL that changes the columns or rows of its own tables.  But only the main lane
 * creates, renames and drops tables, so a table's name is always its name as of the main lane.
 * When the main lane renames a table that is behind, it keeps the former name, by which the
 * catch-up lane finds the table's earlier changes.
 *
 * The main lane also notes the place of each statement that it leaves to the catch-up lane.  If the
 * catch-up lane cannot follow such a statement, MySQL is asked for today's definition, and the
 * table goes on after the last statement that was noted.
 *
 * When a lane follows a statement for a table, there are four outcomes:
 *
 * - The statement is followed exactly, and the table stays in its lane.
 * - The new definition is known, but the rows are not.  The table is "doubted", and so mended.
 * - Not even the definition is known.  We "give up": the table leaves its lane until MySQL has been
 *	 asked for the definition, and is then mended.
 * - The work on the target is slow, or blocked by a lock.  It is rolled back, and the table stays
 *	 behind, just before the statement.  An alter worker then reads the statement again and runs
 *	 this same code, in a lane of its own that has only that table.
 *
 * Copy workers race with all of this.  Their reads have no place in the log, and may show a table
 * before a statement or after it.  ddl_guard_reads() therefore discards what they have not yet
 * committed, and has the table compared if they may have loaded rows from after a statement that
 * changes rows.
 */
#include "postgres.h"

#include "apply/shaped.h"
#include "apply/suspect.h"
#include "apply/work.h"
#include "base/scratch.h"
#include "catalog/deferred.h"
#include "catalog/events.h"
#include "catalog/oids.h"
#include "follow/ddl.h"
#include "relation/blame.h"
#include "shape/rules.h"
#include "source/confirm.h"
#include "source/doubt.h"
#include "source/enrol.h"
#include "source/objects.h"
#include "target/allowance.h"
#include "target/locks.h"

#define MYSQL_ERROR_UNKNOWN_TABLE 1051

typedef struct Truncation
{
	const Ddl *ddl;
	Table *table;
} Truncation;

static bool
was_added_later(const Ddl *ddl, const Table *table)
{
	return point_compare(ddl->applier->transaction.point, table->record->added_at) <= 0;
}

bool
ddl_names_are_equal(const Ddl *ddl, const TableName *a, const TableName *b)
{
	const Upstream *upstream = ddl->registry->upstream;

	return strcmp(upstream_normal_name(upstream, a->name),
				  upstream_normal_name(upstream, b->name)) == 0 &&
		   strcmp(upstream_normal_name(upstream, a->database),
				  upstream_normal_name(upstream, b->database)) == 0;
}

Table *
ddl_find(const Ddl *ddl, const TableName *name)
{
	LogPoint until;
	Table *table =
		ddl->applier->lane == LANE_MAIN ?
			registry_find(ddl->registry, name->database, name->name) :
			registry_open(ddl->registry,
						  registry_peek_name_at(ddl->registry, name,
												ddl->applier->transaction.point, &until));

	/* A table added with start_at replays the log from there, so earlier DDL applies to it too. */
	if (table == NULL || (was_added_later(ddl, table) && (ddl->applier->lane == LANE_MAIN ||
														  table->record->options.start_at == NULL)))
		return NULL;
	return table;
}

void
ddl_doubt_rows(Applier *applier, Table *table, const char *reason, const char *detail)
{
	MemoryContext caller = scratch_begin();
	ListCell *cell;

	suspect_check_snapshot(applier, table);
	foreach(cell, registry_descendants(applier->registry, table))
	{
		Table *reached = lfirst(cell);

		/*
		 * Skip a table that is catching up to a snapshot which already includes this statement's
		 * effect.
		 */
		if (!(table_is_held(&reached->record->life) && applier_applies_to(applier, reached)))
			applier->restructured |= doubt_table(reached, reason, detail);
	}
	scratch_end(caller);
}

void
ddl_announce(const Ddl *ddl, const TableRecord *record)
{
	outlet_announce(record, FEED_DDL, applier_stamp(ddl->applier), ddl->statement->text);
}

void
ddl_doubt_rules(const Ddl *ddl, Table *table)
{
	TableRecord *record = table ? table->record : NULL;

	if (record == NULL || !rules_hide_something(&record->options) ||
		!rules_may_be_misled(&record->options, ddl->statement->text))
		return;
	record->options =
		options_with_text(&record->options, "doubt",
						  "A statement that could not be followed may have renamed a column.");
	table_save_options(record);
	registry_reload(ddl->registry, table->id);
}

/*
 * The statement's text goes only into the detail, since a statement that writes to one table may
 * quote hidden values of any other.
 */
static const char *
explain(const Ddl *ddl, const char *reason, const char **detail)
{
	const Statement *statement = ddl->statement;
	bool holds_data = statement->kind == STATEMENT_DML || statement->kind == STATEMENT_UNKNOWN ||
					  statement->fills_from_query;

	*detail = holds_data && !enrol_some_table_hides(ddl->registry) ? statement->text : NULL;
	return holds_data ? reason : psprintf("%s: %s", reason, statement->text);
}

void
ddl_doubt(const Ddl *ddl, Table *table, const char *reason)
{
	const char *detail;

	reason = explain(ddl, reason, &detail);
	ddl->applier->restructured |= doubt_table(table, reason, detail);
}

/*
 * Returns the place in the log from which MySQL's present definition applies to the table, or an
 * invalid point if that is unknown.
 */
static LogPoint
place_for_new_definition(const Ddl *ddl, const Table *table)
{
	LogPoint last;

	if (table->record->life.place == PLACE_NOWHERE)
		return (LogPoint){0};
	if (ddl->applier->lane == LANE_MAIN)
		return ddl->applier->end;
	last = journal_last_statement(table->id);
	return point_compare(last, ddl->applier->end) >= 0 ? last : (LogPoint){0};
}

/* A table that is behind may have to go on from a later place than it has reached. */
static void
note_skipped_changes(const Ddl *ddl, const Table *table, LogPoint place)
{
	const TableRecord *record = table->record;

	if (record->life.place == PLACE_BEHIND && !options_need_only_outcome(&record->options) &&
		(table->lane != ddl->applier->lane || point_compare(place, ddl->applier->end) != 0))
		event_record_for(record, "gap",
						 "logged changes were passed over, since their definition is not known",
						 NULL);
}

void
ddl_give_up(const Ddl *ddl, Table *table, const char *reason)
{
	const TableLife *life = &table->record->life;
	LogPoint place = place_for_new_definition(ddl, table);
	const char *detail;

	if (table_is_retired(life))
		return;
	if (life->place == PLACE_BEHIND)
		doubt_children_later(ddl->registry, table);
	note_skipped_changes(ddl, table, place);
	reason = explain(ddl, reason, &detail);
	doubt_definition(ddl->registry, table, place, reason, detail);
	ddl->applier->restructured = true;
}

/* Whether the table's definition comes, or will come, from MySQL at a time after this statement. */
static bool
is_described_later(const Ddl *ddl, const Table *table)
{
	const TableLife *life = &table->record->life;

	return ddl->applier->lane == LANE_MAIN && life->place == PLACE_BEHIND &&
		   (life->redefine == REDEFINE_LOST ||
			point_compare(ddl->applier->transaction.point, life->described_at) <= 0);
}

static bool
was_read_later(const Ddl *ddl, const Table *table)
{
	return point_compare(ddl->applier->transaction.point, ranges_read_up_to(table->id)) <= 0;
}

void
ddl_guard_reads(const Ddl *ddl, Table *table, bool changes_rows)
{
	TableRecord *record = table->record;
	bool loads = record->life.task == TASK_LOAD;

	if (table->watch != NULL && changes_rows && !loads)
		watch_note_unknown(table->watch);
	if (!record->life.reading)
		return;

	/*
	 * Nobody reads a target while it is being loaded, so it is safe to lock.  A copy worker that
	 * holds the lock can still commit meanwhile.
	 */
	if (loads && changes_rows && !record->life.whole)
		relation_lock(record->target, AccessExclusiveLock);
	table_void_reads(record);
	if (loads && changes_rows && was_read_later(ddl, table))
		ddl_doubt(ddl, table, "some of its rows were loaded after a statement that changes them");
}

void
ddl_guard_reads_of_name(const Ddl *ddl, Table *table)
{
	ddl_guard_reads(ddl, table, false);
	if (table->record->life.reading && was_read_later(ddl, table))
		ddl_doubt(ddl, table, "its former name was read after another table had taken it");
}

bool
ddl_follows(const Ddl *ddl, Table *table)
{
	if (table == NULL)
		return false;
	if (ddl->applier->lane == LANE_MAIN && table->record->life.place == PLACE_BEHIND)
		journal_note_statement(table->id, ddl->applier->end, NULL);
	if (!applier_applies_to(ddl->applier, table))
		return false;
	blame_table(table->record);
	return true;
}

bool
ddl_work_on_target(const Ddl *ddl, Table *table, void (*work)(void *arg), void *arg)
{
	/* A table cannot fall behind in the middle of a transaction. */
	if (!point_is_valid(ddl->before))
	{
		work(arg);
		return true;
	}
	if (allowance_try(table->record->target, work, arg) == NULL)
		return true;

	if (table->lane == LANE_MAIN)
		journal_note_statement(table->id, ddl->applier->end, NULL);
	else
		table_advance_positions(list_make1_int(table->id), ddl->before, 0);
	table_hand_over(table->record, ddl->before, SLOW_STATEMENT, 0);
	table->lane = LANE_NONE;
	blame_table(registry_reload(ddl->registry, table->id)->record);
	ddl->applier->restructured = true;
	return false;
}

void
ddl_save(const Ddl *ddl, Table *table)
{
	confirm_note_statement(table, ddl->statement);
	table_save(table->record);
	event_record_for(table->record, "ddl", ddl->statement->text, NULL);
	if (table->lane == ddl->applier->lane)
		ddl_announce(ddl, table->record);
	ddl->applier->restructured = true;
	registry_reload(ddl->registry, table->id);
}

/*
 * Has the definition of the table with that name read from MySQL again, unless the statement can be
 * left to the catch-up lane.
 */
static void
give_up_on(const Ddl *ddl, const TableName *name, const char *reason)
{
	Table *table = ddl_find(ddl, name);

	if (table != NULL && (is_described_later(ddl, table) || ddl_follows(ddl, table)))
		ddl_give_up(ddl, table, reason);
}

static void
doubt_named(const Ddl *ddl, const TableName *name, const char *reason)
{
	Table *table = ddl_find(ddl, name);

	if (ddl_follows(ddl, table))
		ddl_doubt(ddl, table, reason);
}

static void
truncate_target(void *arg)
{
	const Ddl *ddl = ((Truncation *) arg)->ddl;
	Table *table = ((Truncation *) arg)->table;

	ddl_guard_reads(ddl, table, true);
	shaped_truncate(ddl->applier, table);
	if (!mode_keeps_past(table->record->options.mode))
		altered_values_forget(table->id);
	event_record_for(table->record, "ddl", ddl->statement->text, NULL);
}

static void
follow_truncate(const Ddl *ddl)
{
	Table *table = ddl_find(ddl, &ddl->statement->tables[0]);

	if (ddl_follows(ddl, table))
		ddl_work_on_target(ddl, table, truncate_target, &(Truncation){ddl, table});
}

/*
 * A child is stopped while it has a cascading key to a table that is not replicated, as happens for
 * a while in pt-online-schema-change.  This ALTER may have replaced that key, so try the child
 * again.
 */
static void
retry_stopped_child(const Ddl *ddl, Table *table)
{
	if (table == NULL || !table->record->life.failed ||
		table->record->life.redefine != REDEFINE_LOST)
		return;
	if (registry_parents(ddl->registry, table) != NIL)
		ddl_give_up(ddl, table, "the table was altered while it could not be copied");
}

static void
follow_alter(const Ddl *ddl)
{
	const Statement *statement = ddl->statement;
	Table *table = ddl_find(ddl, &statement->tables[0]);

	if (table != NULL && statement->may_misplace_rows)
		table_set_rows_misplaced(table->record);
	if (table != NULL && was_added_later(ddl, table))
		give_up_on(ddl, &statement->tables[0], "the table was altered after its start_at");
	else if (ddl_follows(ddl, table))
		ddl_alter_table(ddl, table);
	else if (ddl->applier->lane == LANE_MAIN)
	{
		ddl_doubt_rules(ddl, table);
		if (table != NULL && is_described_later(ddl, table))
			ddl_give_up(ddl, table, "the table was altered while its definition was being read");
		else
			retry_stopped_child(ddl, table);
	}
	for (int i = 1; i < statement->table_count; i++)
		doubt_named(ddl, &statement->tables[i], "rows were exchanged with a partition");
	if (ddl->applier->lane != LANE_MAIN)
	{
		if (statement->new_name != NULL)
			ddl_catch_up_on_renames(ddl, (TableName[]){statement->tables[0], *statement->new_name},
									2);
		return;
	}

	blame_table(NULL);
	if (statement->spun_off != NULL)
		ddl_table_appears(ddl, statement->spun_off, NULL, table);
	if (statement->absorbed != NULL)
		ddl_drop_table(ddl, ddl_find(ddl, statement->absorbed));
	if (statement->new_name != NULL)
		ddl_rename_tables(ddl, (TableName[]){statement->tables[0], *statement->new_name}, 2);
}

static void
drop_database(const Ddl *ddl)
{
	Registry *registry = ddl->registry;
	const char *database = upstream_normal_name(registry->upstream, ddl->statement->database);
	ListCell *cell;

	foreach(cell, table_ids_in_database(registry->upstream->source->id, database))
	{
		MemoryContext caller = scratch_begin();
		const Table *table = registry_peek(registry, lfirst_int(cell));

		if (table != NULL)
			ddl_drop_table(ddl, ddl_find(ddl, &table->name));
		scratch_end(caller);
		registry_trim(registry);
	}
}

/* New tables take their character set from their database. */
static void
define_database(const Ddl *ddl)
{
	const Statement *statement = ddl->statement;
	Upstream *upstream = ddl->registry->upstream;
	const char *database = upstream_normal_name(upstream, statement->database);
	const char *collation = statement->collation;

	if (statement->or_replace)
		drop_database(ddl);
	if (source_database_collation(upstream->source->id, database) == NULL &&
		!enrol_wants_database(ddl->registry, database))
		return;

	/* The log does not say whether the database already existed, so ask the server. */
	if (statement->if_not_exists)
		collation = upstream_database_collation(upstream, database);
	else if (collation == NULL && statement->creates_database)
		collation = upstream_collation_name(upstream, ddl->query.server_collation);
	if (collation != NULL)
		source_set_database_collation(upstream->source->id, database, collation);
}

static void
follow_names(const Ddl *ddl)
{
	const Statement *statement = ddl->statement;

	switch (statement->kind)
	{
		case STATEMENT_CREATE_TABLE:
			ddl_create_table(ddl);
			break;
		case STATEMENT_RENAME_TABLES:
			ddl_rename_tables(ddl, statement->tables, statement->table_count);
			break;
		case STATEMENT_DROP_TABLES:
			for (int i = 0; i < statement->table_count; i++)
				ddl_drop_table(ddl, ddl_find(ddl, &statement->tables[i]));
			break;
		case STATEMENT_DEFINE_DATABASE:
			define_database(ddl);
			break;
		case STATEMENT_DROP_DATABASE:
			drop_database(ddl);
			break;
		case STATEMENT_DML:
		case STATEMENT_IRRELEVANT:
			break;
		default:
			elog(ERROR, "unexpected kind of statement: %d", statement->kind);
	}
}

static void
give_up_on_all(const Ddl *ddl, const char *reason)
{
	for (int i = 0; i < ddl->statement->table_count; i++)
	{
		ddl_doubt_rules(ddl, ddl_find(ddl, &ddl->statement->tables[i]));
		give_up_on(ddl, &ddl->statement->tables[i], reason);
	}
}

/* Returns why the statement may not mean what it says, or NULL. */
static const char *
find_doubt(const Ddl *ddl)
{
	switch (ddl->statement->kind)
	{
		case STATEMENT_UNKNOWN:
			return "a statement was not understood";
		case STATEMENT_TRUNCATE:
		case STATEMENT_ALTER_TABLE:
		case STATEMENT_RENAME_TABLES:
			return ddl->query.session_specific ?
					   "a statement may have been about a temporary table of the same name" :
					   NULL;
		case STATEMENT_DROP_TABLES:
			return ddl->query.error_code != 0 &&
						   ddl->query.error_code != MYSQL_ERROR_UNKNOWN_TABLE ?
					   "a statement failed for some of its tables" :
					   NULL;
		default:
			return NULL;
	}
}

/*
 * In row format, CREATE TABLE ... SELECT is logged as a plain CREATE TABLE and then its rows.  The
 * two are usually one transaction.  MySQL logs them apart before 8.0.21, and for engines other than
 * InnoDB.  That CREATE TABLE still differs from one that a client has sent, such as from a dump:
 * its event lacks the list of the databases that it opened.
 */
static bool
is_create_select(const Ddl *ddl, const SpooledStatement *spooled)
{
	return ddl->statement->fills_from_query || spooled->grouped ||
		   (ddl->statement->looks_printed && ddl->query.accessed == NULL &&
			flavor_has(ddl->registry->upstream->server->flavor, TRAIT_LISTS_OPENED_DATABASES));
}

void
ddl_apply(Applier *applier, const SpooledStatement *spooled)
{
	Ddl ddl = {
		.applier = applier,
		.registry = applier->registry,
		.query = statement_unpack(spooled),
		.timestamp = spooled->timestamp,
		.before = spooled->before,
	};
	uint64 version = ddl.registry->version;
	const char *doubt;

	ddl.statement = statement_parse(ddl.query.text, ddl.query.length,
									upstream_statement_context(ddl.registry->upstream, &ddl.query));
	ddl.is_create_select = is_create_select(&ddl, spooled);
	if (ddl.statement->kind != STATEMENT_DML)
		objects_forget(ddl.registry->upstream);
	ddl_follow_objects(&ddl);
	if (ddl.statement->kind == STATEMENT_IRRELEVANT && !ddl.statement->fills_from_query)
		return;
	applier_release_tables(applier);
	limit_lock_waits_for_ddl();

	if (ddl.statement->kind == STATEMENT_DML || ddl.statement->fills_from_query)
		ddl_doubt_reached_tables(&ddl);
	doubt = find_doubt(&ddl);
	if (doubt != NULL)
		give_up_on_all(&ddl, doubt);
	else if (ddl.statement->kind == STATEMENT_TRUNCATE)
		follow_truncate(&ddl);
	else if (ddl.statement->kind == STATEMENT_ALTER_TABLE)
		follow_alter(&ddl);
	else if (applier->lane == LANE_MAIN)
		follow_names(&ddl);
	else if (ddl.statement->kind == STATEMENT_RENAME_TABLES)
		ddl_catch_up_on_renames(&ddl, ddl.statement->tables, ddl.statement->table_count);

	blame_table(NULL);
	if (ddl_is_put_off(&ddl))
		return;
	if (ddl.registry->version != version || ddl.statement->kind == STATEMENT_CREATE_TABLE)
		ddl_check_cascades(&ddl);
	if (applier->restructured && applier->lane == LANE_MAIN)
		enrol_tidy_targets(ddl.registry);
}
