/*
 * outlet.c
 *		Where a table's shaped changes go: to its target, its history and its feed of events.
 */
#include "postgres.h"

#include "feed/outlet.h"
#include "relation/names.h"
#include "target/history.h"
#include "target/reshape.h"

static FeedPlace
place_of(const Stamp *stamp)
{
	return (FeedPlace){stamp->time,		stamp->gtid,	  stamp->file,
					   stamp->position, stamp->server_id, stamp->thread_id};
}

/*
 * Tells which MySQL column a field of the events comes from.  The field is described by that
 * column's MySQL type only if it has no transform and its Postgres type is the default one.  We
 * compare the types rather than test recipe->computed, because the option zero_dates also makes a
 * column computed, although its type stays the same.
 */
static FieldSource
field_source_of(const Shape *shape, int column)
{
	const Recipe *recipe = &shape->recipes[column];
	const ValueCodec *own = &shape->target->codec.columns[column];
	const ValueCodec *source;

	if (recipe->source_column < 0)
		return (FieldSource){own->column->name};
	source = &shape->source->codec.columns[recipe->source_column];
	return (FieldSource){source->column->name,
						 recipe->transform == NULL && own->type == source->type &&
								 (own->typmod == source->typmod || own->typmod < 0) ?
							 source :
							 NULL};
}

/*
 * Opens the table's feed, whose fields are named after the target's columns.  The columns that the
 * option system_columns adds are left out, since every event has that information anyway.  A column
 * that waits for a mend to fill it has a temporary name in the target ("pending", see
 * target/reshaping.c).  Its field gets the name that the column will have afterwards.
 */
static Feed *
open_feed(const Shape *shape)
{
	const Mapping *mapping = shape->target;
	List *names = list_copy(mapping->table->target_columns);
	FieldSource *field_sources = palloc(shape->data_count * sizeof(FieldSource));
	ListCell *cell;

	for (int i = 0; i < shape->data_count; i++)
		field_sources[i] = field_source_of(shape, i);
	foreach(cell, names)
	{
		int column = foreach_current_index(cell);

		if (column >= shape->data_count)
			lfirst(cell) = NULL;
		else if (column_is_pending(lfirst(cell)))
			lfirst(cell) =
				names_column(&mapping->table->options, mapping->definition->columns[column].name,
							 mapping->table->target_columns);
	}
	return feed_open(mapping, names, field_sources);
}

Outlet *
outlet_open(Shape *shape, WriteCare care)
{
	Outlet *outlet = palloc0(sizeof(Outlet));
	const TableRecord *table = shape->target->table;
	Shape *history = history_shape(shape);

	outlet->sink = sink_create(shape, care);
	if (history != NULL)
	{
		outlet->history = sink_create(history, care);
		batch_set_companion(outlet->sink->batch, outlet->history->batch);
	}

	/*
	 * The feed gets no events while the target still has values that a new mask is to replace,
	 * since an event could carry those values; see catalog/table_state.c.
	 */
	outlet->feed = table->options.feed && !table->life.has_originals ? open_feed(shape) : NULL;
	return outlet;
}

void
outlet_change(Outlet *outlet, Row *old, Row *new, const Stamp *stamp, bool sure)
{
	FeedOperation operation = old == NULL ? FEED_INSERT : new == NULL ? FEED_DELETE : FEED_UPDATE;
	FeedPlace place = place_of(stamp);

	if (old == NULL && new == NULL)
		return;
	if (outlet->feed != NULL && stamp->found_as != NULL && new != NULL)
		feed_emit(outlet->feed, FEED_SNAPSHOT, &place, new, NULL);
	else if (outlet->feed != NULL)
		feed_emit(outlet->feed, operation, &place, new, old);

	/*
	 * A mend may correct what only the mirror had wrong, such as a column with a new type.  The
	 * history then needs no new version.
	 */
	if (outlet->history != NULL &&
		!(stamp->found_as != NULL && operation == FEED_UPDATE && sink_holds(outlet->history, new)))
		sink_copy_change(outlet->history, old, new, stamp);
	sink_change(outlet->sink, old, new, stamp, sure);
}

void
outlet_resend(Outlet *outlet, const Row *row, const Stamp *stamp)
{
	FeedPlace place = place_of(stamp);

	if (outlet->feed != NULL)
		feed_emit(outlet->feed, FEED_SNAPSHOT, &place, row, NULL);
}

void
outlet_announce(const TableRecord *table, FeedOperation operation, const Stamp *stamp,
				const char *statement)
{
	FeedPlace place = place_of(stamp);

	if (table->options.feed)
		feed_emit_for_table(table, operation, &place, statement);
}
