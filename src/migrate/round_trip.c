/*
 * round_trip.c
 *		Proves that a table's values come back from its target as MySQL has them.
 *
 * After a cut-over with a way back, the application's writes are sent to MySQL (way_back.c), and
 * every conversion has to be undone.  To test that, we read each of MySQL's rows, convert it as for
 * the target, convert it back as the way back would, and compare the result with the original.
 * Only MySQL is read, so the lag of replication does not matter.
 *
 * A column by which rows are found must come back exactly.  That is a column of the key, or any
 * column if the table has no key.  In any other column, an update leaves MySQL's value alone unless
 * it changes that column.  So there we accept a value that replication is known to alter, such as a
 * 2 that became true.
 *
 * A preparation that finds no failure stores a proof (gate.c).  The cut-over repeats the scan only
 * if the table or its options have changed since.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "catalog/events.h"
#include "copy/scan.h"
#include "destination/likeness.h"
#include "migrate/gate.h"
#include "migrate/round_trip.h"
#include "relation/relation.h"
#include "report/progress.h"
#include "schema/lexer.h"
#include "shape/conversion.h"
#include "shape/rules.h"

/* The most bytes of a value that a finding quotes. */
#define QUOTED_LENGTH 100

/* A column whose round trip is being tested. */
typedef struct Leg
{
	const OutboundColumn *column;
	int place; /* among the shape's columns */
	bool exact;
	Likeness *likeness;
	int64 failures;
	const char *example;
} Leg;

/* The test of one table. */
typedef struct Trip
{
	const TableRecord *table;
	const Outbound *outbound;
	Shape *shape;
	List *legs;
	int *attributes; /* for each of the shape's columns, its attribute number - 1 */
	bool *wanted;	 /* for each of the shape's columns, whether a leg needs it */
	MemoryContext context;
} Trip;

/*
 * Whether the types alone cannot guarantee that every value comes back.  A "faithful" conversion
 * keeps different values different, but only as MySQL's collation sees them.  That collation may
 * ignore case, so a text that became a uuid still has to be tested.
 */
static bool
is_in_doubt(const Trip *trip, const Leg *leg)
{
	const Recipe *recipe = &trip->shape->recipes[leg->place];
	const OutboundColumn *column = leg->column;
	ColumnKind kind = column->column->kind;

	if ((column->inverse != NULL && column->inverse->is_users) ||
		(leg->exact && altered_values_exist(trip->table->id, column->column->name)))
		return true;
	if (recipe->faithful)
		return recipe->computed && column->type == UUIDOID && column->column->charset != NULL;
	return leg->exact || !(column->type == JSONBOID || column_is_date(column->column) ||
						   (column->type == BOOLOID && kind <= COLUMN_DECIMAL));
}

static int
place_of_attribute(const Trip *trip, int attribute)
{
	int place = trip->shape->data_count - 1;

	while (place >= 0 && trip->attributes[place] != attribute)
		place--;
	return place;
}

/*
 * Chooses the columns to test.  The preparation has time for every converted column.  The cut-over
 * keeps the application waiting, so it tests only the columns that are in doubt.
 */
static void
choose_legs(Trip *trip, const Migration *plan)
{
	const Outbound *outbound = trip->outbound;

	for (int i = 0; i < outbound->column_count; i++)
	{
		const OutboundColumn *column = &outbound->columns[i];
		Leg leg = {column, place_of_attribute(trip, column->attribute),
				   column->in_key || outbound->key_count == 0};

		if (leg.place < 0 || !(is_in_doubt(trip, &leg) ||
							   (plan->is_preparing && trip->shape->recipes[leg.place].computed)))
			continue;
		leg.likeness =
			likeness_create(outbound, column, plan->upstream->server->flavor.version, leg.exact);
		trip->legs = lappend(trip->legs, memcpy(palloc(sizeof(Leg)), &leg, sizeof(Leg)));
		for (int place = 0; place < trip->shape->data_count; place++)
			trip->wanted[place] |=
				place == leg.place || bms_is_member(trip->attributes[place], column->inputs);
	}
}

/*
 * Returns the select list for MySQL.  It has the key and the inputs of the wanted columns, followed
 * by each leg's original value in the form in which it is compared.
 */
static char *
select_list(const Trip *trip)
{
	Shape *shape = trip->shape;
	const RowKey *key = &shape->source->key;
	StringInfoData list;
	ListCell *cell;

	for (int i = 0; i < shape->source->codec.column_count; i++)
	{
		shape->used[i] = !key->keyless && key->includes[i];
		for (int place = 0; place < shape->data_count; place++)
		{
			const Recipe *recipe = &shape->recipes[place];

			shape->used[i] |= trip->wanted[place] &&
							  (recipe->computed ? recipe->inputs[i] : recipe->source_column == i);
		}
	}
	initStringInfo(&list);
	appendStringInfoString(&list, scan_select_list(shape));
	foreach(cell, trip->legs)
		appendStringInfo(&list, ", %s", likeness_select_sql(((Leg *) lfirst(cell))->likeness));
	return list.data;
}

/* Lays a converted row out as the target stores it, where a column may have a wider type. */
static Row *
stored_row(const Trip *trip, const Row *shaped)
{
	TupleDesc descriptor = trip->outbound->descriptor;
	Row *row = row_create(descriptor->natts);

	memset(row->nulls, true, descriptor->natts);
	for (int i = 0; i < trip->shape->data_count; i++)
	{
		int at = trip->attributes[i];
		Form_pg_attribute attribute;
		Oid input;
		Oid parameter;

		if (!trip->wanted[i] || shaped->nulls[i])
			continue;
		attribute = TupleDescAttr(descriptor, at);
		row->nulls[at] = false;
		row->values[at] = shaped->values[i];
		if (attribute->atttypid == trip->shape->target->codec.columns[i].type)
			continue;
		getTypeInputInfo(getBaseType(attribute->atttypid), &input, &parameter);
		row->values[at] = OidInputFunctionCall(
			input, mapping_value_text(trip->shape->target, i, shaped->values[i]), parameter, -1);
	}
	return row;
}

static const char *
quote_form(Bytes form)
{
	Bytes text;

	if (form.data == NULL)
		return "NULL";
	bytes_to_utf8(form, NULL, &text);
	return psprintf("\"%.*s\"", pg_mbcliplen(text.data, text.length, QUOTED_LENGTH), text.data);
}

static bool
is_hidden(const Trip *trip, const SchemaColumn *column)
{
	return rules_hide_column(&trip->table->options, column->name);
}

/* ", in the row with ..." if the row has a key that may be shown, and otherwise nothing. */
static const char *
describe_row(const Trip *trip, const Row *source)
{
	const Mapping *mapping = trip->shape->source;
	Row *key = row_create(mapping->key.count);

	for (int i = 0; i < mapping->key.count; i++)
		if (mapping->key.keyless ||
			is_hidden(trip, &mapping->definition->columns[mapping->key.columns[i]]))
			return "";
	mapping_extract_key(mapping, source, key->values, key->nulls);
	return psprintf(", in the row with %s", mapping_key_text(mapping, key->values, key->nulls));
}

/*
 * Describes a value that did not come back.  The text goes into errors and the server's log, so it
 * must not quote a column that the table's options hide.
 */
static char *
describe_failure(const Trip *trip, const Leg *leg, const Row *source, Bytes original,
				 Bytes returned)
{
	if (is_hidden(trip, leg->column->column))
		return psprintf("one would come back changed%s", describe_row(trip, source));
	return psprintf("%s would come back as %s%s", quote_form(original), quote_form(returned),
					describe_row(trip, source));
}

static bool
was_altered(const Row *shaped, int place)
{
	ListCell *cell;

	foreach(cell, shaped->altered)
	{
		if (((AlteredColumn *) lfirst(cell))->column == place)
			return true;
	}
	return false;
}

static void
visit_row(void *arg, const ResultRow *selected)
{
	Trip *trip = arg;
	RowCodec *codec = &trip->shape->source->codec;
	const Row *source = row_from_select(codec, selected->values, selected->lengths);
	const Row *shaped =
		trip->shape->plain ? source : shape_columns(trip->shape, source, trip->wanted);
	const Row *stored = stored_row(trip, shaped);
	ListCell *cell;

	foreach(cell, trip->legs)
	{
		Leg *leg = lfirst(cell);
		int at = codec->column_count + foreach_current_index(cell);
		Bytes original;
		Bytes returned;

		if (!leg->exact && was_altered(shaped, leg->place))
			continue;
		original = likeness_of_selected(leg->likeness, selected->values[at], selected->lengths[at]);
		returned = likeness_of_literal(
			leg->likeness, outbound_convert_column(leg->column, stored->values, stored->nulls));
		if (original.data == NULL || returned.data == NULL ?
				original.data == returned.data :
				original.length == returned.length &&
					memcmp(original.data, returned.data, original.length) == 0)
			continue;
		if (leg->failures++ == 0)
			leg->example = MemoryContextStrdup(
				trip->context, describe_failure(trip, leg, source, original, returned));
	}
	progress_advance(1);
}

static Finding *
report_leg(const Trip *trip, const Leg *leg)
{
	Finding *finding = palloc0(sizeof(Finding));

	finding->name = leg->column->column->name;
	finding->advice = psprintf(
		INT64_FORMAT
		" %s not survive the round trip: %s.  %sChange %s in MySQL, or give the column "
		"its way back with reverse_transforms.",
		leg->failures, leg->failures == 1 ? "value does" : "values do", leg->example,
		!leg->exact					  ? "" :
		trip->outbound->key_count > 0 ? "Rows are found by this column.  " :
										"Without a key, rows are found by all their values.  ",
		leg->failures == 1 ? "it" : "them");
	return finding;
}

List *
round_trip_prove(const Migration *plan, const TableRecord *table, const Outbound *outbound)
{
	Shape *shape = shape_create(table, table->definition, plan->upstream->server->flavor.version);
	Trip trip = {table, outbound, shape, .context = CurrentMemoryContext};
	const char *subject = psprintf("round trip %d", table->id);
	const char *basis = gate_activity(table->target, false);
	List *findings = NIL;
	TableScan *scan;
	ListCell *cell;

	trip.attributes = palloc(shape->data_count * sizeof(int));
	trip.wanted = palloc0(shape->data_count * sizeof(bool));
	target_close(target_open(shape->target));
	for (int i = 0; i < shape->data_count; i++)
		trip.attributes[i] = get_attnum(table->target, list_nth(table->target_columns, i)) - 1;
	choose_legs(&trip, plan);
	if (trip.legs == NIL || gate_has_proof(plan, subject, basis))
		return NIL;

	scan = scan_create(plan->upstream, shape, select_list(&trip));
	do
		if (!scan_read(scan, table->definition, visit_row, &trip))
			ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
					errmsg("MySQL table %s was altered meanwhile", table_label(table)),
					errhint("Call this again."));
	while (!scan->finished);
	foreach(cell, trip.legs)
	{
		if (((Leg *) lfirst(cell))->failures > 0)
			findings = lappend(findings, report_leg(&trip, lfirst(cell)));
	}
	if (findings == NIL)
		gate_keep_proof(plan, subject, basis);
	return findings;
}
