/*
 * redefine.c
 *		Giving a table another definition, and deciding what that means for its rows.
 *
 * The definition always changes at once, so that the log can go on being applied.  If the rows may
 * be wrong, they are mended afterwards, by comparing them with MySQL's under their key.  If the
 * target lacks the values of the new key, its rows are deleted and read anew instead.
 */
#include "postgres.h"

#include "catalog/events.h"
#include "follow/redefine.h"
#include "shape/source_key.h"
#include "target/adoption.h"
#include "target/history.h"
#include "target/links.h"
#include "target/past.h"
#include "write/sink.h"

/* A history keeps its rows in any case, as versions that have ended. */
static void
give_rows_up(TableRecord *table, const Shape *shape, const Stamp *stamp)
{
	TableMode mode = table->target_options.mode;

	if (mode == MODE_SOFT_DELETE)
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("the rows in the target of MySQL table %s lack its new key", table_label(table)),
			errdetail("Replacing them would erase the ones that are marked as deleted."),
			errhint("Remove the table, and add it again with another target."));
	if (mode != MODE_HISTORY)
	{
		if (mode != MODE_NONE)
			target_check_own_columns(table);
		table_replace_rows(table);
		return;
	}

	sink_remove_rows(shape_of_target(table), stamp, "gap");
	if (source_key_is_usable(shape))
		table_want_all_rows(table);
	else
		table_replace_rows(table);
}

static void
fit_link_table(Upstream *upstream, TableRecord *table, const Shape *shape)
{
	bool needed =
		!upstream->server->logs_cascades && links_are_needed(&table->options, table->definition);

	if (needed == OidIsValid(table->link_table))
		return;
	links_drop(table);
	if (needed)
		links_create(table, shape, table->life.task != TASK_LOAD);
	table_save_link_table(table);
}

static void
alter_targets(TableRecord *table, const Alteration *alteration, const ColumnFills *fills,
			  const Stamp *stamp)
{
	History *history =
		history_alter(table, alteration->table, alteration->old_places, fills, stamp);

	past_alter(table, alteration->table, alteration->old_places, fills, stamp);
	history_align(table, history, stamp);
}

void
redefine_table(Upstream *upstream, TableRecord *table, const Alteration *alteration,
			   const ColumnFills *fills, const Stamp *stamp)
{
	const TableLife *life = &table->life;
	bool had_feed = table->target_options.feed;
	bool had_rows = table->target_options.mode != MODE_NONE;
	const Shape *shape;

	if (past_retire_misfits(table, alteration->table, alteration->old_places, fills, stamp) !=
			NULL &&
		!table_awaits_full_read(life))
	{
		event_record_for(table, "recopy", "some values do not fit the new type of their column",
						 NULL);
		table_doubt(table, false, false);
	}
	if (life->task == TASK_NONE)
	{
		alter_targets(table, alteration, fills, stamp);
		return;
	}

	shape = shape_create(table, alteration->table, 0);
	if (target_keeps_originals(table, alteration->table, alteration->old_places, fills))
		table_note_originals(table);
	if (life->task == TASK_MEND &&
		!target_rows_can_be_paired(table, alteration->table, alteration->old_places, fills))
		give_rows_up(table, shape, stamp);
	if (!source_key_stays(table->definition, alteration->table, alteration->old_places) ||
		(life->reading && !life->whole && !source_key_is_usable(shape)))
		table_restart_task(table, false);

	/* If there are originals, table_finish_task() sees to a new feed's rows. */
	if (!life->first_fill &&
		((table->options.feed && !had_feed && !life->has_originals) || !had_rows))
		table_want_all_rows(table);

	alter_targets(table, alteration, fills, stamp);
	if (fills->guessed != NULL)
		fit_link_table(upstream, table, shape);
}

void
redefine_by_names(Upstream *upstream, TableRecord *table, SchemaTable *definition,
				  const Stamp *stamp)
{
	Alteration alteration = {.table = definition};
	ColumnFills fills;

	adoption_refit(table, definition);
	alteration.old_places = target_sources_by_names(table->definition, definition, &fills);
	redefine_table(upstream, table, &alteration, &fills, stamp);
}
