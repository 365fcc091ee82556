/*
 * outlet.c
 *		Where a table's shaped changes go: to its target, and to its feed of events.
 */
#include "postgres.h"

#include "stream/outlet.h"
#include "target/lookup.h"
#include "target/relation.h"

typedef struct Announcement
{
	Feed *feed;
	FeedPlace place;
} Announcement;

static FeedPlace
place_of(const Stamp *stamp)
{
	return (FeedPlace){stamp->time, stamp->gtid, stamp->file, stamp->position};
}

/* An event says by itself what the system columns do. */
static Feed *
open_feed(const Shape *shape, const Mapping *mapping)
{
	List *names = list_copy(mapping->table->target_columns);

	for (int i = shape->data_count; i < list_length(names); i++)
		lfirst(list_nth_cell(names, i)) = NULL;
	return feed_open(mapping, names);
}

Outlet *
outlet_open(Shape *shape, WriteCare care)
{
	Outlet *outlet = palloc(sizeof(Outlet));

	outlet->sink = sink_create(shape, care);
	outlet->feed = shape->target->table->options.feed ? open_feed(shape, shape->target) : NULL;
	return outlet;
}

void
outlet_change(Outlet *outlet, Row *old, Row *new, const Stamp *stamp, bool sure)
{
	FeedOperation operation = old == NULL ? FEED_INSERT : new == NULL ? FEED_DELETE : FEED_UPDATE;
	FeedPlace place = place_of(stamp);

	if (old == NULL && new == NULL)
		return;
	if (outlet->feed != NULL)
		feed_emit(outlet->feed, operation, &place, new, old);
	sink_change(outlet->sink, old, new, stamp, sure);
}

void
outlet_announce(const TableRecord *table, FeedOperation operation, const Stamp *stamp,
				const char *statement)
{
	FeedPlace place = place_of(stamp);

	if (table->options.feed)
		feed_emit_for_table(table, operation, &place, statement);
}

static void
announce_row(Row *row, void *arg)
{
	Announcement *announcement = arg;

	feed_emit(announcement->feed, FEED_SNAPSHOT, &announcement->place, row, NULL);
}

void
outlet_announce_copy(const Shape *shape, const Mapping *copied, const Stamp *stamp)
{
	if (copied->table->options.feed)
		lookup_each(copied,
					psprintf("SELECT %s FROM %s", target_column_list(copied->column_names, NULL),
							 target_qualified_name(copied->relation)),
					announce_row, &(Announcement){open_feed(shape, copied), place_of(stamp)});
}
