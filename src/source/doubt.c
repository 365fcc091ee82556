/*
 * doubt.c
 *		What the stream does when the log does not say enough to keep a target right.
 *
 * A cascade is followed through the rows of the targets.  If it passes through a table whose rows
 * may be wrong, it may miss some, and so miss their children.  Doubt therefore spreads down the
 * foreign keys, but only where that may have happened.  It spreads when the parent has been mended,
 * as any earlier comparison of the children could be spoiled by the next cascade.
 *
 * Such doubt is "secondhand".  It spreads further in any case, since the log may have overwritten a
 * wrong row before it is compared, and left its children wrong.  But doubt that has come around a
 * cycle of foreign keys spreads only if the comparison finds a wrong row.  That is what lets the
 * mend of a table that refers to itself come to an end.
 */
#include "postgres.h"

#include "catalog/events.h"
#include "source/doubt.h"
#include "source/watch.h"

static bool
doubt_every_row(Table *table, bool secondhand, const char *reason, const char *detail)
{
	TableRecord *record = table->record;

	/* This is all that a statement costs for a table that is in doubt already. */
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
	table->gate = (LogPoint){0};
	registry_reload(registry, table->id);
}
