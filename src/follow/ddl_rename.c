/*
 * ddl_rename.c
 *		Following the statements that rename tables.
 *
 * A renamed table takes its target along.  But a statement may pass a replicated name from one
 * table to another, as online schema changes do.  The target then stays with the name, since the
 * user's views and grants depend on it.  We call the table that is renamed the "mover", and the
 * replicated table that had its new name the "heir".
 *
 * The heir's target takes the mover's definition.  It also takes the mover's rows if both targets
 * are plain and exact; otherwise it is mended.  For a name that changes hands over several
 * statements, see ddl_return.c.
 *
 * One statement may rename many tables, and pass them through temporary names.  So it is first
 * reduced to one "move" for each table, from its first name to its last.  A table may be the mover
 * of one move and the heir of another, as when two tables trade names.  ddl_rename_tables()
 * therefore takes all the moves through each of these steps before the next:
 *
 * - Put the statement off, if a table that is to count as dropped must catch up first.
 * - Note the definition and the rows that each heir is to get, while no target has changed yet.
 * - Point the children's foreign keys to their parents' new names.
 * - Give each heir what it inherits.
 * - Rename each mover that is not an heir too, or mark it as dropped if its new name has an heir.
 */
#include "postgres.h"

#include "catalog/deferred.h"
#include "follow/ddl.h"
#include "follow/redefine.h"
#include "follow/swap.h"
#include "relation/blame.h"
#include "relation/relation.h"
#include "shape/rules.h"
#include "source/enrol.h"
#include "source/shadow.h"
#include "source/succession.h"
#include "target/allowance.h"
#include "target/drop.h"
#include "target/staging.h"
#include "target/takeover.h"

#define NAME_WAS_TAKEN "another table took its name"

/* The net effect of a statement on one table. */
typedef struct Move
{
	TableName from;
	TableName to;
	Table *mover; /* the replicated tables that had those names before it */
	Table *heir;
	TableOptions *hides; /* the mover's options, if they hide something */

	SchemaTable *definition; /* the mover's, under its new name, if it was in the main lane */
	Oid rows;				 /* where its rows can be had, if they can */
	List *columns;
} Move;

typedef struct Inheritance
{
	const Ddl *ddl;
	Move *move;
	bool has_rows;
} Inheritance;

static Move *
move_ending_at(const Ddl *ddl, List *moves, const TableName *name)
{
	ListCell *cell;

	foreach(cell, moves)
	{
		if (ddl_names_are_equal(ddl, &((Move *) lfirst(cell))->to, name))
			return lfirst(cell);
	}
	return NULL;
}

static List *
net_moves(const Ddl *ddl, const TableName *pairs, int name_count)
{
	List *moves = NIL;
	ListCell *cell;

	for (int i = 0; i < name_count; i += 2)
	{
		Move *move = move_ending_at(ddl, moves, &pairs[i]);

		if (move == NULL)
		{
			move = palloc0(sizeof(Move));
			move->from = pairs[i];
			moves = lappend(moves, move);
		}
		move->to.database = upstream_normal_name(ddl->registry->upstream, pairs[i + 1].database);
		move->to.name = upstream_normal_name(ddl->registry->upstream, pairs[i + 1].name);
	}
	foreach(cell, ddl->applier->lane == LANE_MAIN ? moves : NIL)
		ddl_return_by_rename(ddl, &((Move *) lfirst(cell))->from, &((Move *) lfirst(cell))->to);
	foreach(cell, moves)
	{
		Move *move = lfirst(cell);

		move->mover = ddl_find(ddl, &move->from);
		move->heir = ddl_find(ddl, &move->to);
		if (move->mover != NULL && rules_hide_something(&move->mover->record->options))
			move->hides = memcpy(palloc(sizeof(TableOptions)), &move->mover->record->options,
								 sizeof(TableOptions));
		if (ddl_names_are_equal(ddl, &move->from, &move->to))
			moves = foreach_delete_current(moves, cell);
	}
	return moves;
}

/* Makes a foreign key follow its parent to the parent's new name.  Returns whether it did. */
static bool
redirect_foreign_key(const Ddl *ddl, SchemaForeignKey *foreign_key, List *moves)
{
	TableName parent = {foreign_key->parent_database, foreign_key->parent_name};
	ListCell *cell;

	foreach(cell, moves)
	{
		const Move *move = lfirst(cell);

		if (!ddl_names_are_equal(ddl, &move->from, &parent))
			continue;
		foreign_key->parent_database = move->to.database;
		foreign_key->parent_name = move->to.name;
		return true;
	}
	return false;
}

/*
 * Redirects a table's foreign keys to their renamed parents, and returns whether any changed.  Keys
 * that refer to the table itself are skipped, since they change when the table is renamed.
 */
static bool
redirect_to_parents(const Ddl *ddl, SchemaTable *definition, List *moves)
{
	TableName own = {definition->database, definition->name};
	bool changed = false;

	for (int i = 0; i < definition->foreign_key_count; i++)
	{
		SchemaForeignKey *foreign_key = &definition->foreign_keys[i];
		TableName parent = {foreign_key->parent_database, foreign_key->parent_name};

		if (!ddl_names_are_equal(ddl, &parent, &own))
			changed |= redirect_foreign_key(ddl, foreign_key, moves);
	}
	return changed;
}

/*
 * Computes a table's definition after all of a statement's renames in one step.  After only some of
 * them, a child whose parent takes its name could not be told from a table that refers to itself.
 */
static SchemaTable *
definition_after_moves(const Ddl *ddl, const Move *move, List *moves)
{
	SchemaTable *definition = schema_table_copy(move->mover->record->definition);

	for (int i = 0; i < definition->foreign_key_count; i++)
		redirect_foreign_key(ddl, &definition->foreign_keys[i], moves);
	schema_set_table_name(definition, move->to.database, move->to.name);
	return definition;
}

/* An ALTER TABLE that renames a table can also copy it only if it has a second clause. */
static bool
may_rename_and_copy(const Statement *statement)
{
	return statement->kind == STATEMENT_ALTER_TABLE && strchr(statement->text, ',') != NULL;
}

/* See may_be_stalled() in apply/cascade.c. */
static void
note_stalled_cascades(const Ddl *ddl, Table *parent)
{
	ListCell *cell;

	if (parent == NULL || !may_rename_and_copy(ddl->statement) ||
		!flavor_has(ddl->registry->upstream->server->flavor, TRAIT_DATA_DICTIONARY))
		return;
	registry_link(ddl->registry, parent);
	foreach(cell, parent->children)
		table_set_cascades_stalled(((Link *) lfirst(cell))->child->record, ddl->timestamp);
}

/*
 * Before MySQL 8.0, and on MariaDB, an ALTER TABLE that both renames and copies a parent leaves its
 * children's keys on the old name.  Only the server knows whether it made a copy.
 */
static bool
may_be_left_behind(const Ddl *ddl, const TableRecord *child)
{
	Upstream *upstream = ddl->registry->upstream;
	const Statement *statement = ddl->statement;

	if (!may_rename_and_copy(statement) ||
		flavor_has(upstream->server->flavor, TRAIT_DATA_DICTIONARY))
		return false;
	return !upstream->online ||
		   !upstream_table_refers_to(upstream, child->database, child->name, statement->new_name);
}

/*
 * Whether a table can keep its place in the log, with the rename applied to its stored definition.
 * That needs a definition from before this statement, which a new table lacks while its target is
 * slow to make.  A table that failed while it awaited its definition does not qualify either, since
 * the names that now change may have caused the failure.
 */
static bool
keeps_place(const Ddl *ddl, const Table *table)
{
	const TableLife *life = &table->record->life;

	return table->lane == LANE_MAIN ||
		   (life->place == PLACE_BEHIND && table->record->definition != NULL &&
			!(life->failed && life->redefine == REDEFINE_LOST) &&
			point_compare(ddl->applier->transaction.point, life->described_at) > 0);
}

static void
redirect_children(const Ddl *ddl, List *moves)
{
	List *children = NIL;
	ListCell *cell;

	foreach(cell, moves)
		children = list_concat_unique_ptr(
			children, registry_peek_referrers(ddl->registry, &((Move *) lfirst(cell))->from));
	foreach(cell, children)
	{
		Table *table = registry_open(ddl->registry, lfirst(cell));
		TableRecord *record = table->record;
		SchemaTable *definition = record->definition;

		if (definition == NULL || !redirect_to_parents(ddl, definition, moves))
			continue;
		if (keeps_place(ddl, table) && !may_be_left_behind(ddl, record))
		{
			ddl_guard_reads(ddl, table, false);
			ddl_save(ddl, table);
		}
		else
			ddl_give_up(ddl, table, "a table that it refers to was renamed");
	}
}

/*
 * Whether the statement may have renamed a temporary table; see reconcile.c.  Unlike RENAME TABLE,
 * an ALTER TABLE of a temporary table is marked as such in the log.
 */
static bool
may_be_of_temporary_table(const Ddl *ddl)
{
	return flavor_has(ddl->registry->upstream->server->flavor, TRAIT_LOGS_TEMPORARY_RENAMES) &&
		   ddl->statement->kind == STATEMENT_RENAME_TABLES;
}

/* Whether the server still has a table that the statement is said to have moved away. */
static bool
may_have_stayed(const Ddl *ddl, const Move *move, List *moves)
{
	Upstream *upstream = ddl->registry->upstream;
	const TableRecord *record = move->mover->record;

	return may_be_of_temporary_table(ddl) && upstream->online &&
		   move_ending_at(ddl, moves, &move->from) == NULL &&
		   upstream_list_tables(upstream, record->database, record->name) != NIL;
}

static bool
is_plain_and_right(const TableRecord *record)
{
	return options_are_plain(&record->options) && !record->options.adopt &&
		   record->life.task == TASK_NONE;
}

static void
stage_rows(void *arg)
{
	const Inheritance *inheritance = arg;
	Move *move = inheritance->move;
	Mapping *mapping = registry_mapping(inheritance->ddl->registry, move->mover);

	move->rows = takeover_stage_rows(mapping);
	move->columns = target_staging_columns(mapping);
}

/*
 * Notes the definition and rows that an heir will get from the mover.  Saves those rows first if
 * the mover's target is changed by this statement too.
 */
static void
find_inheritance(const Ddl *ddl, Move *move, List *moves)
{
	const TableRecord *record;

	if (move->heir == NULL || move->heir->lane != LANE_MAIN || move->mover == NULL ||
		move->mover->lane != LANE_MAIN || may_have_stayed(ddl, move, moves))
		return;
	record = move->mover->record;
	move->definition = definition_after_moves(ddl, move, moves);
	if (!is_plain_and_right(record) || !is_plain_and_right(move->heir->record))
		return;

	/* The rows are read as the heir's owner. */
	blame_table(record);
	if (target_lock(record, record->target, AccessShareLock) !=
		target_lock(move->heir->record, move->heir->record->target, AccessShareLock))
		return;
	move->rows = record->target;
	move->columns = record->target_columns;
	if (move_ending_at(ddl, moves, &move->from) != NULL &&
		allowance_try(record->target, stage_rows, &(Inheritance){ddl, move}) != NULL)
		move->rows = InvalidOid;
}

static void
take_rows(void *arg)
{
	Inheritance *inheritance = arg;
	const Move *move = inheritance->move;

	inheritance->has_rows =
		takeover_rows(move->heir->record, move->definition, move->rows, move->columns);
}

/* Returns whether the heir has the rows, or will get them from an alter worker. */
static bool
inherit_rows(const Ddl *ddl, Move *move)
{
	Table *heir = move->heir;
	Inheritance inheritance = {ddl, move};
	bool is_staged = target_is_staging(move->mover->record, move->rows);
	bool is_slow = allowance_try(heir->record->target, take_rows, &inheritance) != NULL;

	if (is_staged)
		target_drop(heir->record, move->rows);
	if (!is_slow)
	{
		if (inheritance.has_rows)
			ddl_save(ddl, heir);
		return inheritance.has_rows;
	}

	blame_table(registry_reload(ddl->registry, heir->id)->record);
	if (is_staged)
		return false;
	swap_put_off(heir, move->mover->record, move->definition, ddl->applier->end);
	ddl_save(ddl, heir);
	return true;
}

static void
take_definition(void *arg)
{
	const Ddl *ddl = ((Inheritance *) arg)->ddl;
	const Move *move = ((Inheritance *) arg)->move;

	ddl_guard_reads(ddl, move->heir, true);
	ddl_doubt(ddl, move->heir, NAME_WAS_TAKEN);
	redefine_by_names(ddl->registry->upstream, move->heir->record, move->definition,
					  applier_stamp(ddl->applier));
}

static void
inherit(const Ddl *ddl, Move *move)
{
	Table *heir = move->heir;
	TableRecord *record = heir->record;

	/* Take the mover's hiding options, which have followed any renaming of its columns. */
	if (move->hides != NULL)
	{
		rules_hand_over(&record->options, move->hides);
		table_save_options(record);
		record = registry_reload(ddl->registry, heir->id)->record;
	}

	/*
	 * Leave an heir that is behind to the catch-up lane, which must first give it the changes that
	 * were logged before this statement.
	 */
	if (table_can_catch_up(&record->life) && keeps_place(ddl, heir) &&
		!rules_hide_something(&record->options) && !ddl_follows(ddl, heir))
		return;

	/*
	 * An heir that hides something skips this shortcut, and goes through ddl_give_up().  Its rules
	 * are then checked against the new table before it gets any rows.
	 */
	if (move->mover != NULL && move->definition != NULL && heir->lane == LANE_MAIN &&
		!rules_hide_something(&record->options))
	{
		blame_table(record);
		if (OidIsValid(move->rows) && inherit_rows(ddl, move))
			return;
		if (allowance_try(record->target, take_definition, &(Inheritance){ddl, move}) == NULL)
		{
			ddl_save(ddl, heir);
			return;
		}
		registry_reload(ddl->registry, heir->id);
	}
	ddl_announce(ddl, heir->record);
	ddl_give_up(ddl, heir, NAME_WAS_TAKEN);
}

static void
rename_table(const Ddl *ddl, const Move *move)
{
	Table *table = move->mover;
	const TableRecord *record = table->record;
	TableName former = {record->database, record->name};

	enrol_keep_options_for_name(ddl->registry, record, true);
	succession_note_rename(record, &move->to, false, ddl->timestamp);
	if (may_be_of_temporary_table(ddl) && record->former_name == NULL)
		table_set_former_name(table->id, record->database, record->name);
	table->missed_at = (LogPoint){0};
	ddl_guard_reads_of_name(ddl, table);
	if (record->life.place == PLACE_BEHIND)
	{
		registry_keep_former_name(ddl->registry, table, ddl->applier->end);
		journal_rename_keys(table->id, schema_key_name_prefix(record->name),
							schema_key_name_prefix(move->to.name));
	}
	enrol_rename(ddl->registry, table, &move->to);
	if (enrol_hide_for_new_name(ddl->registry, table, &former))
		ddl_give_up(ddl, table, "a pattern for its new name excludes some of its columns");
	else if (keeps_place(ddl, table))
		ddl_save(ddl, table);
	else
		ddl_give_up(ddl, table, "the table was renamed while its definition was being read");
}

/* Has a table go on under its new name, or else count as dropped under its old one. */
static void
finish_move(const Ddl *ddl, const Move *move)
{
	const TableRecord *record = move->mover->record;
	bool superseded = move->heir != NULL;

	/*
	 * The options that a shadow table was given do not suit it once it is a table in its own right.
	 */
	if (shadow_is_demoted(record))
		ddl_table_appears(ddl, &move->to, NULL, move->mover);
	if (registry_find(ddl->registry, move->to.database, move->to.name) == NULL &&
		!shadow_is_scrap(move->to.name))
	{
		rename_table(ddl, move);
		return;
	}
	if (superseded && succession_note_rename(record, &move->to, true, ddl->timestamp))
		superseded = false;
	enrol_mark_dropped(ddl->registry, move->mover, ddl->statement->text, superseded);
	ddl->applier->restructured = true;
}

/*
 * The foreign keys of a mover's children go to the new name.  The mover's record does not go with
 * them if it stays with its name as an heir, or if it is to count as dropped.
 */
static void
prepare_move(const Ddl *ddl, const Move *move, List *moves)
{
	if (move->mover == NULL)
		return;
	if (move_ending_at(ddl, moves, &move->from) != NULL)
		ddl_part_from_children(ddl, move->mover);
	else if (move->heir != NULL || shadow_is_scrap(move->to.name))
		ddl_take_leave(ddl, move->mover);
}

void
ddl_rename_tables(const Ddl *ddl, const TableName *pairs, int name_count)
{
	List *moves = net_moves(ddl, pairs, name_count);
	ListCell *cell;

	foreach(cell, moves)
		prepare_move(ddl, lfirst(cell), moves);
	if (ddl_is_put_off(ddl))
		return;
	foreach(cell, moves)
	{
		Move *move = lfirst(cell);

		note_stalled_cascades(ddl, move->mover);
		find_inheritance(ddl, move, moves);
	}
	blame_table(NULL);
	redirect_children(ddl, moves);
	foreach(cell, moves)
	{
		if (((Move *) lfirst(cell))->heir != NULL)
			inherit(ddl, lfirst(cell));
	}

	blame_table(NULL);
	foreach(cell, moves)
	{
		const Move *move = lfirst(cell);

		if (move->mover == NULL || move_ending_at(ddl, moves, &move->from) != NULL)
			ddl_table_appears(ddl, &move->to, NULL, move->mover);
		else
			finish_move(ddl, move);
	}
}

void
ddl_catch_up_on_renames(const Ddl *ddl, const TableName *pairs, int name_count)
{
	List *moves = net_moves(ddl, pairs, name_count);
	ListCell *cell;

	foreach(cell, moves)
	{
		const Move *move = lfirst(cell);

		if (ddl->statement->kind == STATEMENT_RENAME_TABLES &&
			move_ending_at(ddl, moves, &move->from) == NULL && ddl_follows(ddl, move->mover))
			ddl_announce(ddl, move->mover->record);
		if (ddl_follows(ddl, move->heir))
		{
			ddl_announce(ddl, move->heir->record);
			ddl_give_up(ddl, move->heir, NAME_WAS_TAKEN);
		}
	}
}
