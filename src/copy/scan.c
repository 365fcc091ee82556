/*
 * scan.c
 *		Reading one MySQL table into a Postgres table, a chunk at a time.
 *
 * One query reads the whole table in the order of its key.  The last key of each chunk becomes a
 * condition in MySQL's own terms, so that only MySQL ever compares keys.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "copy/scan.h"
#include "target/blame.h"
#include "target/direct.h"
#include "target/rules.h"

#define CHUNK_BYTES ((size_t) 8 * 1024 * 1024)

/* So that a chunk of tiny rows is bounded too. */
#define ROW_OVERHEAD_BYTES 16

/* MySQL cannot read in the order of a prefix or a hash, and sorts long values by a part only. */
static const SchemaIndex *
ordering_index(const SchemaTable *definition)
{
	const SchemaIndex *key = schema_row_key(definition);

	if (key == NULL || key->long_hash)
		return NULL;
	for (int i = 0; i < key->part_count; i++)
		if (key->parts[i].prefix > 0)
			return NULL;
	return key;
}

bool
scan_can_resume(const SchemaTable *definition)
{
	return ordering_index(definition) != NULL;
}

bool
scan_is_finished(const char *resume)
{
	return resume != NULL && strcmp(resume, SCAN_FINISHED) == 0;
}

/* The last key of a chunk is stored, so it must have nothing to hide. */
static const SchemaIndex *
order_for(const Shape *shape)
{
	const SchemaTable *definition = shape->source->definition;
	const SchemaIndex *order = ordering_index(definition);

	for (int i = 0; order != NULL && i < order->part_count; i++)
		if (rules_hide_column(&shape->source->table->options,
							  definition->columns[order->parts[i].column].name))
			return NULL;
	return order;
}

TableScan *
scan_begin(Origin *origin, Shape *shape, const Stamp *stamp, const char *presence,
		   const char *resume)
{
	const SchemaTable *definition = shape->source->definition;
	TableScan *scan = palloc(sizeof(TableScan));
	StringInfoData sql;

	*scan = (TableScan){origin, shape, *stamp, resume, order_for(shape), links_of(shape)};
	initStringInfo(&sql);
	for (int i = 0; i < definition->column_count; i++)
		appendStringInfo(&sql, "%s %s", i > 0 ? "," : "SELECT",
						 shape->used[i] ? value_select_expression(&definition->columns[i]) :
										  "NULL");
	appendStringInfo(&sql, " FROM %s", quote_mysql_table(definition->database, definition->name));
	appendStringInfo(&sql, " WHERE (%s) AND (%s)", presence ? presence : "TRUE",
					 resume ? resume : "TRUE");
	for (int i = 0; scan->order != NULL && i < scan->order->part_count; i++)
		appendStringInfo(&sql, "%s %s%s", i > 0 ? "," : " ORDER BY",
						 value_key_expression(&definition->columns[scan->order->parts[i].column]),
						 scan->order->parts[i].descending ? " DESC" : "");

	/* Text comes in its own character set, to be converted just as the log's is. */
	connection_query(origin->connection, "SET character_set_results = binary,"
										 " sql_mode = 'ALLOW_INVALID_DATES'");
	connection_begin_rows(origin->connection, sql.data);
	return scan;
}

/* "a > 1 OR (a = 1 AND (b > 2))", which MySQL turns into ranges of the index. */
static char *
condition_after(const TableScan *scan, const ResultRow *row)
{
	char *condition = NULL;

	for (int i = scan->order->part_count - 1; i >= 0; i--)
	{
		const IndexPart *part = &scan->order->parts[i];
		const SchemaColumn *column = &scan->shape->source->definition->columns[part->column];
		const char *operand = value_key_expression(column);
		const char *literal =
			value_key_literal(column, row->values[part->column], row->lengths[part->column]);
		char *beyond = psprintf("%s %c %s", operand, part->descending ? '<' : '>', literal);

		condition = condition ?
						psprintf("%s OR (%s = %s AND (%s))", beyond, operand, literal, condition) :
						beyond;
	}
	return condition;
}

/* Converts the key alone first, so that it can be named if another column fails. */
static void
blame_row(Mapping *mapping, const ResultRow *source)
{
	char **values = palloc0(mapping->codec.column_count * sizeof(char *));
	Row *key = row_create(mapping->key.count);

	for (int i = 0; i < mapping->key.count; i++)
		values[mapping->key.columns[i]] = source->values[mapping->key.columns[i]];
	mapping_extract_key(mapping, row_from_select(&mapping->codec, values, source->lengths),
						key->values, key->nulls);
	blame.key = key->values;
	blame.key_nulls = key->nulls;
}

static DirectWriter *
open_writer(Target *target)
{
	if (!direct_can_write(target))
		raise_needs_copy("the target was changed while it was being loaded", false);
	return direct_open(target, false);
}

/* Returns whether the filter let the row in. */
static bool
load_row(TableScan *scan, DirectWriter *writer, DirectWriter *link_writer, Row *source)
{
	Row *row = shape_row(scan->shape, source);

	if (link_writer != NULL)
		direct_insert(link_writer, links_row(scan->links, source));
	if (row == NULL)
		return false;
	shape_stamp(scan->shape, row, &scan->stamp, "snapshot", false);
	mapping_record_altered(scan->shape->target, row);
	direct_insert(writer, row);
	return true;
}

int64
scan_load_chunk(TableScan *scan)
{
	Mapping *mapping = scan->shape->source;
	Connection *connection = scan->origin->connection;
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext row_context = AllocSetContextCreate(caller, "row", ALLOCSET_DEFAULT_SIZES);
	Target *target = target_open(scan->shape->stored);
	DirectWriter *writer = open_writer(target);
	Target *link_target = scan->links ? target_open(scan->links->mapping) : NULL;
	DirectWriter *link_writer = link_target ? open_writer(link_target) : NULL;
	ResultRow source;
	size_t bytes = 0;
	int64 count = 0;

	blame_rows_of(mapping);
	while (bytes < CHUNK_BYTES && connection_next_row(connection, &source))
	{
		size_t size = ROW_OVERHEAD_BYTES;

		CHECK_FOR_INTERRUPTS();
		MemoryContextSwitchTo(row_context);
		for (int i = 0; i < mapping->codec.column_count; i++)
			size += source.lengths[i];
		if (size >= CHUNK_BYTES && !mapping->key.keyless && scan->shape->plain)
			blame_row(mapping, &source);
		count += load_row(scan, writer, link_writer,
						  row_from_select(&mapping->codec, source.values, source.lengths));
		blame.key = NULL;
		MemoryContextSwitchTo(caller);
		MemoryContextReset(row_context);
		bytes += size;
	}

	if (bytes < CHUNK_BYTES)
	{
		scan->resume = SCAN_FINISHED;
		connection_query(connection, "SET character_set_results = utf8mb4, sql_mode = ''");
	}
	else
		scan->resume = scan->order ? condition_after(scan, &source) : NULL;
	if (link_target != NULL)
	{
		direct_close(link_writer);
		target_close(link_target);
	}
	direct_close(writer);
	target_close(target);
	MemoryContextDelete(row_context);
	return count;
}
