/*
 * way_back.c
 *		Turning a source's targets into the tables of a destination of the same name.
 *
 * The slot is older than the cut-over, and the tables are published under the cut-over's locks.
 * So the application's first write is sent, and as both sides are equal nothing need be copied.
 */
#include "postgres.h"

#include "catalog/table.h"
#include "destination/destination.h"
#include "migrate/way_back.h"

struct WayBack
{
	const Dsn *dsn;
	const SourceRecord *source;
	Origin *server;
	const char *slot;
};

/* Writing a row back must give MySQL the row that it would have had. */
static void
check_reversible(const TableRecord *table)
{
	const TableOptions *options = &table->options;

	if (options->mode != MODE_MIRROR || !options->stream || options->transforms.names != NIL ||
		options->row_filter != NULL || options->source_column != NULL)
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("there is no way back for MySQL table %s", table_label(table)),
			errdetail("Its target is transformed, filtered, shared, not streamed or not a mirror."),
			errhint("Call mysql_cdc.remove_table() on it first, which keeps the target."));
}

static List *
list_publishings(List *tables)
{
	List *publishings = NIL;
	ListCell *cell;

	foreach(cell, tables)
	{
		const TableRecord *table = lfirst(cell);
		Publishing *publishing = palloc(sizeof(Publishing));

		check_reversible(table);
		*publishing = (Publishing){table->target, table->database, table->name};
		publishings = lappend(publishings, publishing);
	}
	return publishings;
}

WayBack *
way_back_check(const Dsn *dsn, const SourceRecord *source, List *tables)
{
	WayBack *way_back = palloc(sizeof(WayBack));

	*way_back = (WayBack){dsn, source, destination_check(dsn, source->owner)};
	destination_check_tables(way_back->server, source->owner, list_publishings(tables));
	return way_back;
}

void
way_back_reserve(WayBack *way_back)
{
	way_back->slot = destination_reserve_slot();
}

void
way_back_open(const WayBack *way_back, List *tables)
{
	const SourceRecord *source = way_back->source;
	int id = destination_create(source->name, way_back->dsn, source->owner, way_back->slot);

	destination_publish(id, way_back->server, list_publishings(tables));
}
