/*
 * comparison.c
 *		A published table and its table in MySQL, as the two sides of a comparison.
 *
 * This lets verify() use the comparison code of src/copy for a destination.  Each value on either
 * side is reduced to its "form", a string that is the same on both sides if the values agree; see
 * likeness.c.  The comparison sees rows of such strings, one for each column that is sent to MySQL.
 *
 * A form cannot be turned back into a Postgres value.  So a row cannot be fetched by its key, and
 * every read of a side scans the whole table.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "access/tupconvert.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "destination/comparison.h"
#include "destination/likeness.h"
#include "report/progress.h"

typedef struct PublishedSides
{
	Sides sides; /* must be first */
	const Outbound *outbound;
	Likeness **likenesses;
	TableScan *scan;

	/* The callback of the read that is in progress, and its argument. */
	RowVisitor *visit;
	void *arg;
} PublishedSides;

static void
visit_forms(const PublishedSides *both, const Bytes *forms)
{
	Row *row = row_create(both->outbound->column_count);

	CHECK_FOR_INTERRUPTS();
	for (int i = 0; i < both->outbound->column_count; i++)
	{
		row->nulls[i] = forms[i].data == NULL;
		row->values[i] =
			row->nulls[i] ?
				(Datum) 0 :
				PointerGetDatum(cstring_to_text_with_len(forms[i].data, forms[i].length));
	}
	progress_advance(1);
	both->visit(both->arg, row);
}

static void
visit_selected(void *arg, const ResultRow *selected)
{
	const PublishedSides *both = arg;
	Bytes *forms = palloc(both->outbound->column_count * sizeof(Bytes));

	for (int i = 0; i < both->outbound->column_count; i++)
		forms[i] =
			likeness_of_selected(both->likenesses[i], selected->values[i], selected->lengths[i]);
	visit_forms(both, forms);
}

static void
read_mysql(PublishedSides *both)
{
	const SchemaTable *definition = both->outbound->definition;

	both->scan->range = (KeyRange){0};
	do
		if (!scan_read(both->scan, definition, visit_selected, both))
			ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
					errmsg("MySQL table %s.%s was altered while it was being compared",
						   definition->database, definition->name),
					errhint("Call mysql_cdc.verify() again."));
	while (!both->scan->finished);
}

static void
visit_stored(const PublishedSides *both, TupleTableSlot *slot)
{
	const Outbound *outbound = both->outbound;
	Bytes *forms = palloc(outbound->column_count * sizeof(Bytes));
	Literals literals;

	slot_getallattrs(slot);
	literals = outbound_convert(outbound, slot->tts_values, slot->tts_isnull, NULL, NULL);
	for (int i = 0; i < outbound->column_count; i++)
		forms[i] = likeness_of_literal(both->likenesses[i], literals[i]);
	visit_forms(both, forms);
}

/* Visits each row of `relation`, which is the published table or one of its partitions. */
static void
read_relation(const PublishedSides *both, Relation relation, Snapshot snapshot)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext context = AllocSetContextCreate(caller, "row", ALLOCSET_DEFAULT_SIZES);
	TupleDesc descriptor = both->outbound->descriptor;
	const TupleConversionMap *map = convert_tuples_by_name(RelationGetDescr(relation), descriptor);
	TupleTableSlot *mapped = MakeSingleTupleTableSlot(descriptor, &TTSOpsVirtual);
	TupleTableSlot *slot = table_slot_create(relation, NULL);
	TableScanDesc scan = table_beginscan(relation, snapshot, 0, NULL);

	while (table_scan_getnextslot(scan, ForwardScanDirection, slot))
	{
		MemoryContextSwitchTo(context);
		visit_stored(both, map ? execute_attr_map_slot(map->attrMap, slot, mapped) : slot);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(context);
	}
	table_endscan(scan);
	ExecDropSingleTupleTableSlot(slot);
	ExecDropSingleTupleTableSlot(mapped);
	MemoryContextDelete(context);
}

static void
read_postgres(const PublishedSides *both)
{
	List *members = published_members(both->outbound->published->relation, AccessShareLock);
	Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
	ListCell *cell;

	foreach(cell, members)
	{
		Relation relation = table_open(lfirst_oid(cell), NoLock);

		if (relation->rd_rel->relkind == RELKIND_RELATION)
			read_relation(both, relation, snapshot);
		table_close(relation, NoLock);
	}
	UnregisterSnapshot(snapshot);
}

static void
read_side(Sides *sides, Side side, RowVisitor *visit, void *arg)
{
	PublishedSides *both = (PublishedSides *) sides;

	both->visit = visit;
	both->arg = arg;
	if (side == SIDE_SOURCE)
		read_postgres(both);
	else
		read_mysql(both);
}

/*
 * The comparison code needs a Shape to describe the rows that it is given.  This makes up a table
 * definition with a text or blob column for each form, and returns the Shape of that.
 */
static Shape *
shape_of_forms(const PublishedSides *both, TableRecord *table)
{
	const Outbound *outbound = both->outbound;
	SchemaTable *definition = palloc0(sizeof(SchemaTable));

	definition->column_count = outbound->column_count;
	definition->columns = palloc(outbound->column_count * sizeof(SchemaColumn));
	for (int i = 0; i < outbound->column_count; i++)
	{
		char *name = pstrdup(outbound->columns[i].column->name);
		bool is_text = likeness_is_text(both->likenesses[i]);

		definition->columns[i] = (SchemaColumn){name, is_text ? COLUMN_TEXT : COLUMN_BLOB,
												.length = 4, .charset = is_text ? "utf8mb4" : NULL};
		table->target_columns = lappend(table->target_columns, name);
		if (outbound->columns[i].in_key)
			table->options.key = lappend(table->options.key, name);
	}
	return shape_create(table, definition, 0);
}

Sides *
published_sides_create(Upstream *server, const PublishedRecord *published)
{
	PublishedSides *both = palloc0(sizeof(PublishedSides));
	Relation relation = table_open(published->relation, NoLock);
	const SchemaTable *definition = outbound_describe(server, published->database, published->name);
	const Outbound *outbound = both->outbound = outbound_create(published, relation, definition);
	TableRecord *table = palloc0(sizeof(TableRecord));
	int version = server->server->flavor.version;
	StringInfoData selected;
	Shape *shape;

	table_close(relation, NoLock);
	table->database = published->database;
	table->name = published->name;
	both->likenesses = palloc(outbound->column_count * sizeof(Likeness *));
	initStringInfo(&selected);
	for (int i = 0; i < outbound->column_count; i++)
	{
		both->likenesses[i] = likeness_create(outbound, &outbound->columns[i], version, false);
		appendStringInfo(&selected, "%s%s", i > 0 ? ", " : "",
						 likeness_select_sql(both->likenesses[i]));
	}
	both->scan = scan_create(server, shape_create(table, definition, version), selected.data);
	shape = shape_of_forms(both, table);
	both->sides = (Sides){.upstream = server,
						  .shape = shape,
						  .source = shape->source,
						  .mapping = shape->target,
						  .hasher = row_hasher_create(shape->target, shape->data_count),
						  .read = read_side};
	return &both->sides;
}
