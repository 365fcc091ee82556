/*
 * doubt.c
 *		What the stream does when the log does not say enough to keep a target right.
 *
 * To "doubt" a table is to have it mended.  We carry out a cascade by looking up child rows in the
 * targets.  If a cascade passes through a table whose rows may be wrong, it may miss some of them,
 * and so also miss their children.  Doubt therefore spreads down the foreign keys, but only where
 * such a cascade has happened.  The children are doubted once the parent has been mended, since
 * before then the next cascade could spoil their comparison.
 *
 * Doubt that has spread in this way is "secondhand".  It spreads further even if the comparison
 * finds nothing, since the log may have overwritten a wrong row in the meantime and left that row's
 * children wrong.  The exception is doubt that has come around a cycle of foreign keys, which
 * spreads only if the comparison finds a wrong row.  Otherwise the mends of a table that refers to
 * itself would never end.
 */
#include "postgres.h"

#include "catalog/events.h"
#include "source/doubt.h"
#include "source/watch.h"

static bool
doubt_every_row(Table *table, bool secondhand, const char *reason, const char *detail)
{
	TableRecord *record = table->record;

	/*
	 * Return early for a table that is already in doubt, so that a run of such statements is cheap.
	 */
	if (table_is_retired(&record->life) ||
		(table_awaits_full_read(&record->life) && (secondhand || !record->life.secondhand)))
		return false;
	event_record_for(record, "recopy", reason, detail);
	table_doubt(record, secondhand, true);
	if (table->watch != NULL)
		watch_suspect_all(table->watch);
	return true;
}

bool
doubt_table(Table *table, const char *reason, const char *detail)
{
	return doubt_every_row(table, false, reason, detail);
}

void
doubt_children(Registry *registry, Table *table)
{
	const char *reason =
		psprintf("a cascade from %s may have been missed", table_label(table->record));
	ListCell *cell;

	registry_link(registry, table);
	foreach(cell, table->children)
	{
		Table *child = ((Link *) lfirst(cell))->child;

		doubt_every_row(child, true, reason, NULL);
		if (child->record->life.task != TASK_NONE &&
			!list_member_ptr(registry_descendants(registry, child), table))
			doubt_children_later(registry, child);
	}
}

void
doubt_children_later(Registry *registry, Table *table)
{
	if (table->record->life.doubts_children)
		return;
	registry_link(registry, table);
	if (table->children != NIL)
		table_doubt_children(table->record);
}

void
doubt_definition(Registry *registry, Table *table, LogPoint position, const char *reason,
				 const char *detail)
{
	TableRecord *record = table->record;

	if (record->life.redefine != REDEFINE_LOST)
		event_record_for(record, "recopy", reason, detail);
	table_lose_definition(record, position);
	table->lane = LANE_NONE;
	table->reads_wait_for = (LogPoint){0};
	registry_reload(registry, table->id);
}
