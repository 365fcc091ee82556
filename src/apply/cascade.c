/*
 * cascade.c
 *		Doing to child rows what InnoDB did to them without logging it.
 *
 * Before MySQL 9.6, and on MariaDB, ON DELETE and ON UPDATE actions run inside InnoDB, and the log
 * has only the change of the parent row.  So we look up the row's children in their target, and
 * change them as if the log had said so, which takes the cascade on to their own children.  The
 * child rows are handled one at a time, and go to the same Batches as logged rows, so a cascade of
 * any size takes no more memory than a transaction does.
 *
 * The lookup must see the child table as it was at the parent's event.  So a child table is never
 * ahead of its parent in the log.  It may be behind, though.  The lane that applies the parent's
 * change then stores the old and new values of the referenced columns in a catalog table, the
 * "journal".  When the child catches up, those entries are replayed between its own events, in the
 * order of the log.
 *
 * In some cases we cannot tell what InnoDB did, and the whole child table is mended instead, that
 * is, compared with MySQL's and corrected:
 *
 * - The parent's and the child's column store a value in different ways; see goes_by_value().
 * - Two foreign keys of the child could act on a row, in an unknown order; see find_rival().
 * - MySQL may not have run the action at all; see may_be_stalled().
 * - The child is being loaded, or is remote and may have had the change before a crash.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "apply/cascade.h"
#include "apply/postpone.h"
#include "apply/row_change.h"
#include "apply/shaped.h"
#include "apply/suspect.h"
#include "base/collation.h"
#include "relation/blame.h"
#include "schema/lexer.h"
#include "source/doubt.h"
#include "write/search.h"

/* Adding up the sizes of all Batches takes time, so it is done once in this many cascaded rows. */
#define ROWS_PER_MEMORY_CHECK 16

/* The means of finding a table's rows by one of its foreign keys. */
typedef struct Cascade
{
	const SchemaForeignKey *foreign_key;
	Search *search;
	const SchemaForeignKey *delete_rival; /* see find_rival() */
	const SchemaForeignKey *update_rival;
} Cascade;

/* What one change of a parent does to the rows of one child. */
typedef struct Action
{
	Applier *applier;
	TableWork *child;
	const SchemaForeignKey *foreign_key;
	const SchemaForeignKey *rival;
	const Row *old;
	const Row *new;

	/* Why change_child() gave up, if it did: see may_be_stalled() and find_rival(). */
	bool is_stalled;
	bool is_disputed;
} Action;

/*
 * Adds a table to a list, with all tables from which a cascade can reach it.  `table` may be NULL.
 */
static List *
add_ancestors(Registry *registry, List *tables, Table *table)
{
	ListCell *cell;

	if (table == NULL || list_member_ptr(tables, table))
		return tables;
	check_stack_depth();
	tables = lappend(tables, table);
	foreach(cell, registry_parents(registry, table))
		tables = add_ancestors(registry, tables, ((Link *) lfirst(cell))->parent);
	return tables;
}

/*
 * Whether one statement can set off both foreign keys of a child, in an order that may differ from
 * ours.  We apply two keys to the same parent in the order of their names, as InnoDB does
 * everywhere but in MySQL 5.7.  For keys to different parents we keep no particular order.  One
 * statement can reach both parents if they have a common ancestor, or if one parent is an ancestor
 * of the other.
 */
static bool
order_is_unknown(Registry *registry, const Link *a, const Link *b)
{
	const ServerInfo *server = registry->upstream->server;
	List *above_a;

	if (a->parent == b->parent)
		return !flavor_has(server->flavor, TRAIT_CASCADES_IN_NAME_ORDER);
	above_a = add_ancestors(registry, NIL, a->parent);
	return list_length(list_difference_ptr(above_a, add_ancestors(registry, NIL, b->parent))) <
		   list_length(above_a);
}

/*
 * Whether it matters which of two foreign keys acts on a row first.  If they share a column, the
 * first action changes that column or deletes the row, and the second no longer finds it.
 */
static bool
actions_conflict(const SchemaForeignKey *a, const SchemaForeignKey *b, bool deletes)
{
	ForeignKeyAction action = deletes ? a->on_delete : a->on_update;
	ForeignKeyAction other = deletes ? b->on_delete : b->on_update;
	int shared = 0;

	for (int i = 0; i < a->column_count; i++)
		for (int j = 0; j < b->column_count; j++)
			shared += a->columns[i] == b->columns[j];
	if (shared == 0 || other == ACTION_NONE)
		return false;
	return action != other ||
		   (action != ACTION_CASCADE && shared < Max(a->column_count, b->column_count));
}

/*
 * Returns a "rival" of the link's foreign key, or NULL.  That is another foreign key of the child
 * which InnoDB may have applied to the same rows first, with a different result.
 */
static const SchemaForeignKey *
find_rival(const Applier *applier, const Link *link, bool deletes)
{
	ListCell *cell;

	foreach(cell, link->child->parents)
	{
		const Link *other = lfirst(cell);

		if (other != link && actions_conflict(link->foreign_key, other->foreign_key, deletes) &&
			order_is_unknown(applier->registry, link, other))
			return other->foreign_key;
	}
	return NULL;
}

static const Cascade *
prepare_cascade(Applier *applier, TableWork *child, const Link *link)
{
	const SchemaForeignKey *foreign_key = link->foreign_key;
	int count = child->mapping->codec.column_count;
	MemoryContext caller;
	Cascade *cascade;
	bool *matched;
	bool *wanted;
	bool in_key = false;
	bool cyclic = false;
	ListCell *cell;

	foreach(cell, child->cascades)
	{
		cascade = lfirst(cell);
		if (cascade->foreign_key == foreign_key)
			return cascade;
	}

	foreach(cell, link->child->children)
		cyclic |= list_member_ptr(
			registry_descendants(applier->registry, ((Link *) lfirst(cell))->child), link->child);

	caller = MemoryContextSwitchTo(applier->work_context);
	matched = palloc0(count);
	wanted = memcpy(palloc(count), child->needed, count);
	for (int i = 0; i < foreign_key->column_count; i++)
	{
		matched[foreign_key->columns[i]] = wanted[foreign_key->columns[i]] = true;
		in_key |= child->mapping->key.includes[foreign_key->columns[i]];
	}

	/* A row whose key changes is written anew, so all of it is needed. */
	if (in_key && foreign_key->on_update != ACTION_NONE)
		wanted = NULL;
	if (child->shaped != NULL)
		wanted = child->shaped->links->kept;
	cascade = palloc(sizeof(Cascade));
	*cascade = (Cascade){foreign_key,
						 search_prepare(child->batch, child->mapping, matched, wanted, cyclic),
						 find_rival(applier, link, true), find_rival(applier, link, false)};
	child->cascades = lappend(child->cascades, cascade);
	MemoryContextSwitchTo(caller);
	return cascade;
}

/*
 * Whether a row that the search found really has the sought values.  Text is searched loosely, so
 * if the bytes differ, MySQL is asked whether the column's collation takes them as equal.
 */
static bool
refers_to(Applier *applier, const Mapping *mapping, const SchemaForeignKey *foreign_key,
		  const Row *row, const Row *sought)
{
	for (int i = 0; i < foreign_key->column_count; i++)
	{
		int number = foreign_key->columns[i];
		const SchemaColumn *column = &mapping->definition->columns[number];

		if (lookup_column_is_loose(column) && rows_differ(mapping, row, sought, number) &&
			!upstream_texts_are_equal(applier->registry->upstream, column,
									  TextDatumGetCString(row->values[number]),
									  TextDatumGetCString(sought->values[number])))
			return false;
	}
	return true;
}

/*
 * Whether MySQL may have skipped the current cascade into a child.  Once a single ALTER TABLE has
 * both renamed and copied a parent, MySQL 8 shows its children's foreign keys as before, but does
 * not run their actions until it is restarted.  cascades_stalled_at is the time of such a
 * statement.  We clear it once MySQL has been restarted, and the log has reached a transaction from
 * after the restart.
 */
static bool
may_be_stalled(const Applier *applier, TableRecord *child)
{
	const Upstream *upstream = applier->registry->upstream;
	int64 started;

	if (likely(child->cascades_stalled_at == 0))
		return false;
	if (!upstream->online || table_awaits_full_read(&child->life))
		return true;
	started = server_start_time(upstream->connection);
	if (started - 1 <= child->cascades_stalled_at ||
		applier->transaction.commit_time / USECS_PER_SEC <= started)
		return true;
	table_set_cascades_stalled(child, 0);
	return false;
}

/* A row of the child that has just the foreign key's columns, with the values that they get. */
static Row *
updated_reference(const Action *action)
{
	const SchemaForeignKey *foreign_key = action->foreign_key;
	bool takes_values = action->new != NULL && foreign_key->on_update == ACTION_CASCADE;
	Row *row = row_create_empty(action->child->mapping->codec.column_count);

	for (int i = 0; i < foreign_key->column_count; i++)
	{
		int column = foreign_key->columns[i];

		row->absent[column] = false;
		if (takes_values)
			row_take(row, column, action->new, column);
	}
	return row;
}

/* Applies the action to one row that search_each() has found.  Returns whether to go on. */
static bool
change_child(Row *row, void *arg)
{
	Action *action = arg;
	Applier *applier = action->applier;
	TableWork *child = action->child;
	const SchemaForeignKey *foreign_key = action->foreign_key;

	if (!refers_to(applier, child->mapping, foreign_key, row, action->old))
		return true;
	action->is_stalled = may_be_stalled(applier, child->table->record);
	action->is_disputed = action->rival != NULL;
	if (action->is_stalled || action->is_disputed)
		return false;

	if (action->new == NULL && foreign_key->on_delete == ACTION_CASCADE)
	{
		child->cascade_deleted_at = applier->transaction.point;
		cascade_change(applier, child, row, NULL, NULL, EXPECT_EITHER);
	}
	else
	{
		if (schema_generates_from(child->mapping->definition, foreign_key))
			child->obstacle = "a cascade changed what a generated column is computed from";
		cascade_change(applier, child, row, updated_reference(action), NULL, EXPECT_EITHER);
	}
	if (++applier->cascaded_rows % ROWS_PER_MEMORY_CHECK == 0)
		applier_limit_memory(applier);
	return true;
}

/*
 * Applies a foreign key's action to the child rows that have the values in `old`.  `old` and `new`
 * are rows of the child with only the foreign key's columns; `new` is NULL if the parent was
 * deleted.  Returns NULL, or the reason why the cascade cannot be followed.
 */
static const char *
change_children(Applier *applier, TableWork *child, const Link *link, const Row *old,
				const Row *new)
{
	const SchemaForeignKey *foreign_key = link->foreign_key;
	Mapping *mapping = child->mapping;
	bool takes_values = new != NULL && foreign_key->on_update == ACTION_CASCADE;
	Action action = {applier, child, foreign_key, .old = old, .new = new};
	const Cascade *cascade;

	check_stack_depth();
	blame_rows_of(mapping);

	if (child->table->record->life.task != TASK_NONE)
		suspect_note_cascade(applier, child, foreign_key, old, takes_values ? new : NULL);
	if (work_is_loading(child))
		return "a cascade reached it while it was being loaded";

	/*
	 * A remote target may have had this cascade before a crash.  Repeating it is safe only for the
	 * delete of a parent, and only if the child has a key and no children of its own.
	 */
	if (applier_replays(applier, child) &&
		(new != NULL || child->table->children != NIL || mapping->key.keyless))
		return NOT_REPLAYABLE;

	if (child->batch == NULL)
		raise_needs_definition("a cascade has come to reach a shaped table");
	cascade = prepare_cascade(applier, child, link);
	action.rival = new ? cascade->update_rival : cascade->delete_rival;
	search_each(cascade->search, old, change_child, &action);
	if (action.is_stalled)
		return "MySQL may leave cascades undone, since one statement renamed and altered the parent";
	if (action.is_disputed)
		return psprintf("foreign keys \"%s\" and \"%s\" disagree on what becomes of a row",
						foreign_key->name, action.rival->name);
	return NULL;
}

static List *
values_as_text(const Link *link, const Mapping *parent, const Row *row)
{
	List *texts = NIL;

	for (int i = 0; row != NULL && i < link->foreign_key->column_count; i++)
	{
		int column = link_parent_column(link, parent, i);

		texts = lappend(texts, row->nulls[column] ?
								   NULL :
								   mapping_value_text(parent, column, row->values[column]));
	}
	return texts;
}

/*
 * Makes a child's row from the parent's values.  The values are passed as text because the journal
 * stores them so.  Text also bridges the small differences that MySQL allows between the two
 * columns' types.
 */
static Row *
row_from_texts(const Mapping *child, const SchemaForeignKey *foreign_key, List *texts)
{
	Row *row;
	ListCell *cell;

	if (texts == NIL)
		return NULL;
	row = row_create_empty(child->codec.column_count);
	foreach(cell, texts)
	{
		int column = foreign_key->columns[foreach_current_index(cell)];
		Oid input;
		Oid parameter;

		row->absent[column] = false;
		row->nulls[column] = lfirst(cell) == NULL;
		getTypeInputInfo(child->codec.columns[column].type, &input, &parameter);
		row->values[column] = OidInputFunctionCall(input, lfirst(cell), parameter, -1);
	}
	return row;
}

/*
 * Whether two ENUM or SET columns give each number the same label.  If the cascade `writes` the
 * parent's value to the child, the child must also have all of the parent's labels.
 */
static bool
labels_agree(const SchemaColumn *parent, const SchemaColumn *child, bool writes)
{
	for (int i = 0; i < Min(parent->label_count, child->label_count); i++)
		if (!bytes_equal(parent->labels[i], child->labels[i]))
			return false;
	return !writes || parent->label_count <= child->label_count;
}

/* Whether a value is stored alike in a CHAR column, which pads it, and in a VARCHAR column. */
static bool
needs_no_padding(const SchemaColumn *fixed, const char *value)
{
	return value == NULL || (pg_mbstrlen(value) >= fixed->length && value[0] != '\0' &&
							 value[strlen(value) - 1] != ' ');
}

/*
 * Whether comparing and copying values gives the result that InnoDB gets.  InnoDB finds and writes
 * children by their stored bytes, and lets a foreign key join columns whose bytes mean different
 * things: any ENUM or SET to another or to an integer, DATE to MEDIUMINT, and more.  `sought` is
 * the parent's old value, and `written` is the value that the child is given, or NULL.
 */
static bool
goes_by_value(const SchemaColumn *parent, const SchemaColumn *child, const char *sought,
			  const char *written)
{
	bool is_text = lookup_column_is_loose(parent) && lookup_column_is_loose(child);

	if (is_text && parent->kind != child->kind)
	{
		const SchemaColumn *fixed = parent->kind == COLUMN_CHAR ? parent : child;

		return (collation_pads(child->collation) || needs_no_padding(fixed, sought)) &&
			   needs_no_padding(fixed, written);
	}
	if (is_text || ((parent->kind == COLUMN_BINARY || parent->kind == COLUMN_VARBINARY) &&
					(child->kind == COLUMN_BINARY || child->kind == COLUMN_VARBINARY)))
		return true;
	return parent->kind == child->kind && parent->scale == child->scale &&
		   (parent->kind <= COLUMN_BIGINT ? parent->is_unsigned == child->is_unsigned :
											parent->length == child->length) &&
		   labels_agree(parent, child, written != NULL);
}

/*
 * Returns NULL if goes_by_value() holds for all columns of the foreign key, else the reason for a
 * mend.
 */
static const char *
check_columns(const Link *link, const JournalEntry *entry)
{
	const SchemaForeignKey *foreign_key = link->foreign_key;
	const SchemaTable *parent = link->parent ? link->parent->record->definition : NULL;
	bool writes = entry->new_values != NIL && foreign_key->on_update == ACTION_CASCADE;

	for (int i = 0; parent != NULL && i < foreign_key->column_count; i++)
	{
		int number = schema_find_column(parent, foreign_key->parent_columns[i]);
		const SchemaColumn *column =
			&link->child->record->definition->columns[foreign_key->columns[i]];

		if (number >= 0 &&
			!goes_by_value(&parent->columns[number], column, list_nth(entry->old_values, i),
						   writes ? list_nth(entry->new_values, i) : NULL))
			return psprintf("a cascade reached column \"%s\" from a column of another type",
							column->name);
	}
	return NULL;
}

/*
 * Whether the action of `foreign_key` on the rows of `table` can set off a further cascade along
 * `next`, which is a link from `table` to one of its children.
 */
static bool
action_goes_on(const SchemaForeignKey *foreign_key, const JournalEntry *entry, const Mapping *table,
			   const Link *next)
{
	if (entry->new_values == NIL && foreign_key->on_delete == ACTION_CASCADE)
		return next->foreign_key->on_delete != ACTION_NONE;
	for (int i = 0;
		 next->foreign_key->on_update != ACTION_NONE && i < next->foreign_key->column_count; i++)
		for (int j = 0; j < foreign_key->column_count; j++)
			if (link_parent_column(next, table, i) == foreign_key->columns[j])
				return true;
	return false;
}

/*
 * A table that was added with copy => false lacks its older rows, so a cascade cannot be followed
 * through it.  Its descendants that were copied must be compared with MySQL instead.
 */
static void
doubt_beyond_uncopied(Applier *applier, const TableWork *uncopied,
					  const SchemaForeignKey *foreign_key, const JournalEntry *entry)
{
	List *beyond = NIL;
	ListCell *cell;

	foreach(cell, list_copy(uncopied->table->children))
	{
		const Link *next = lfirst(cell);

		if (action_goes_on(foreign_key, entry, uncopied->mapping, next))
			beyond = list_concat(beyond, registry_descendants(applier->registry, next->child));
	}
	foreach(cell, beyond)
	{
		Table *table = lfirst(cell);

		if (table->record->options.copy)
			suspect_every_row(applier, table,
							  "a cascade passed through a table that was not copied");
	}
}

void
cascade_apply_entry(Applier *applier, const Link *link, const JournalEntry *entry)
{
	const SchemaForeignKey *foreign_key = link->foreign_key;
	Blame outer = *blame_current();
	TableWork *work = applier_work(applier, link->child);
	const char *obstacle;

	blame_table(link->child->record);
	suspect_check_snapshot(applier, link->child);
	obstacle = check_columns(link, entry);
	applier->cascade_depth++;
	if (obstacle == NULL)
		obstacle = change_children(applier, work, link,
								   row_from_texts(work->mapping, foreign_key, entry->old_values),
								   row_from_texts(work->mapping, foreign_key, entry->new_values));
	applier->cascade_depth--;
	if (obstacle != NULL)
		suspect_every_row(applier, link->child, obstacle);
	if (unlikely(!link->child->record->options.copy))
		doubt_beyond_uncopied(applier, work, foreign_key, entry);
	blame_restore(&outer);
}

/*
 * Whether a change of a parent row sets off a foreign key's action.  InnoDB acts on any change of
 * the referenced bytes, even if the collation takes the old and the new value as equal.
 */
static bool
link_is_triggered(const Link *link, const Mapping *parent, const Row *old, const Row *new)
{
	const SchemaForeignKey *foreign_key = link->foreign_key;
	bool changed = new == NULL;

	if ((new ? foreign_key->on_update : foreign_key->on_delete) == ACTION_NONE)
		return false;
	for (int i = 0; i < foreign_key->column_count; i++)
	{
		int column = link_parent_column(link, parent, i);

		if (column < 0 || old->nulls[column])
			return false;
		changed = changed || (row_has(new, column) && rows_differ(parent, old, new, column));
	}
	return changed;
}

/* Whether a change of a row says enough to tell what it does to the table's children. */
static bool
cascade_is_known(const TableWork *parent, const Row *old, const Row *new)
{
	ListCell *cell;

	if (likely(old->absent == NULL))
		return true;
	foreach(cell, parent->table->children)
	{
		const Link *link = lfirst(cell);
		const SchemaForeignKey *foreign_key = link->foreign_key;
		bool may_fire = new == NULL;
		bool complete = true;

		for (int i = 0; i < foreign_key->column_count; i++)
		{
			int column = link_parent_column(link, parent->mapping, i);

			complete &= column < 0 || row_has(old, column);
			may_fire |= column >= 0 && new != NULL &&row_has(new, column);
		}
		if (!complete && may_fire &&
			(new ? foreign_key->on_update : foreign_key->on_delete) != ACTION_NONE)
			return false;
	}
	return true;
}

/* Carries a change of a parent row to its children.  `new` is NULL for a delete. */
static void
cascade_from(Applier *applier, TableWork *parent, const Row *old, const Row *new)
{
	const Gtid *gtid = &applier->transaction.gtid;
	ListCell *cell;

	foreach(cell, parent->table->children)
	{
		const Link *link = lfirst(cell);
		JournalEntry entry = {.table_id = link->child->id};

		if (!link_is_triggered(link, parent->mapping, old, new))
			continue;
		entry.old_values = values_as_text(link, parent->mapping, old);
		entry.new_values = values_as_text(link, parent->mapping, new);
		if (applier_applies_to(applier, link->child))
		{
			if (!postpone_cascade(applier, link, &entry))
				cascade_apply_entry(applier, link, &entry);
		}
		else if (link->child->lane != applier->lane &&
				 link->child->record->life.place == PLACE_BEHIND)
		{
			entry.place = (EventPlace){applier->transaction.point, applier->event_number};
			entry.gtid = gtid->kind != GTID_NONE ? gtid_format(gtid) : NULL;
			entry.commit_time = applier->transaction.commit_time;
			entry.foreign_key = link->foreign_key->name;
			journal_add(&entry);
			applier_note_deferred(applier, link->child);
		}
	}
}

void
cascade_check_recall(Applier *applier, TableWork *work, const Row *old, const Row *new)
{
	if (work_has_cascades(applier, work) && suspect_may_be_wrong(work, old) &&
		!cascade_is_known(work, old, new))
		suspect_children(applier, work->table);
}

void
cascade_change(Applier *applier, TableWork *work, Row *old, Row *new, const RowImage *image,
			   Expectation expectation)
{
	if (old != NULL)
		cascade_check_recall(applier, work, old, new);
	row_change(applier, work, old, new, image, expectation);
	if (old == NULL || !work_has_cascades(applier, work))
		return;
	if (likely(cascade_is_known(work, old, new)))
		cascade_from(applier, work, old, new);
	else
	{
		doubt_children_later(applier->registry, work->table);
		applier->restructured = true;
	}
}

static void
replay_entry(Applier *applier, const JournalEntry *entry)
{
	Table *child = registry_get(applier->registry, entry->table_id);
	SpooledTransaction current = applier->transaction;
	int64 event_number = applier->event_number;
	ListCell *cell;

	if (child == NULL)
		return;
	applier->transaction =
		(SpooledTransaction){.point = entry->place.transaction, .commit_time = entry->commit_time};
	if (entry->gtid != NULL)
		applier->transaction.gtid = gtid_parse(entry->gtid);
	applier->event_number = entry->place.number;
	applier->derives_cascades = true;

	foreach(cell,
			applier_applies_to(applier, child) ? registry_parents(applier->registry, child) : NIL)
	{
		const Link *link = lfirst(cell);

		if (strcmp(link->foreign_key->name, entry->foreign_key) == 0)
			cascade_apply_entry(applier, link, entry);
	}
	applier->transaction = current;
	applier->event_number = event_number;
}

static void
take_entries(Applier *applier)
{
	List *children = NIL;
	MemoryContext caller;
	ListCell *cell;

	foreach(cell, registry_peek_all(applier->registry))
	{
		const Table *table = lfirst(cell);

		if (table->lane == applier->lane && table->has_cascades)
			children = lappend_int(children, table->id);
	}
	if (applier->journal != NIL)
		MemoryContextDelete(GetMemoryChunkContext(applier->journal));
	caller = MemoryContextSwitchTo(
		AllocSetContextCreate(applier->context, "journal", ALLOCSET_DEFAULT_SIZES));
	applier->journal = children ? journal_take(children, applier->end) : NIL;
	applier->journal_next = 0;
	applier->journal_done = applier->journal == NIL;
	MemoryContextSwitchTo(caller);
}

void
cascade_replay_journal(Applier *applier, EventPlace before)
{
	MemoryContext caller = CurrentMemoryContext;

	while (!applier->journal_done)
	{
		const JournalEntry *entry;
		MemoryContext context;

		CHECK_FOR_INTERRUPTS();
		if (applier->journal_next == list_length(applier->journal))
		{
			applier_limit_memory(applier);
			take_entries(applier);
			continue;
		}
		entry = list_nth(applier->journal, applier->journal_next);
		if (!place_precedes(entry->place, before))
			return;
		applier->journal_next++;

		context = AllocSetContextCreate(caller, "journal entry", ALLOCSET_DEFAULT_SIZES);
		MemoryContextSwitchTo(context);
		replay_entry(applier, entry);
		MemoryContextSwitchTo(caller);
		MemoryContextDelete(context);
	}
}
