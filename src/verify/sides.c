/*
 * sides.c
 *		A MySQL table and its target, each read as the rows that the target should hold.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "commands/progress.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "base/compat.h"
#include "report/progress.h"
#include "verify/rendering.h"
#include "verify/sides.h"

#define NULL_HASH UINT64CONST(0x9E3779B97F4A7C15)

typedef struct SidesState
{
	Rendering *rendering;
	Lookup *by_key; /* for a mirror, */
	Sink *sink;		/* and for a target that keeps the past */
	MemoryContext row_context;
	int64 rows_read;
} SidesState;

typedef struct Visitor
{
	Sides *sides;
	RowVisitor *visit;
	void *arg;
} Visitor;

Sides *
sides_create(Origin *origin, const TableRecord *table)
{
	Sides *sides = palloc0(sizeof(Sides));
	SidesState *state = palloc0(sizeof(SidesState));
	const RowCodec *codec;
	StringInfoData list;

	sides->origin = origin;
	sides->shape = shape_create(table, table->definition, origin->server->version);
	sides->source = sides->shape->source;
	sides->mapping = sides->shape->target;
	sides->state = state;

	codec = &sides->mapping->codec;
	sides->type_lengths = palloc(codec->column_count * sizeof(int16));
	sides->type_by_value = palloc(codec->column_count * sizeof(bool));
	for (int i = 0; i < codec->column_count; i++)
		get_typlenbyval(codec->columns[i].type, &sides->type_lengths[i], &sides->type_by_value[i]);

	initStringInfo(&list);
	for (int i = 0; i < table->definition->column_count; i++)
		appendStringInfo(&list, "%s%s", i > 0 ? ", " : "",
						 sides->shape->used[i] ?
							 value_select_expression(&table->definition->columns[i]) :
							 "NULL");
	sides->select_list = list.data;
	state->rendering = rendering_create(sides->shape);
	if (mode_keeps_past(sides->shape->mode))
		state->sink = sink_create(sides->shape, WRITE_CAREFULLY);
	else
		state->by_key = lookup_prepare(sides->mapping, sides->mapping->key.includes, NULL, false);
	state->row_context = AllocSetContextCreate(CurrentMemoryContext, "row", ALLOCSET_DEFAULT_SIZES);
	return sides;
}

void
sides_open_snapshot(const Origin *origin, const TableRecord *table)
{
	connection_query(origin->connection, "START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY");

	/* Reading no rows takes the lock.  If the table is gone, the caller will find that out. */
	if (connection_try_query(origin->connection,
							 psprintf("SELECT 1 FROM %s LIMIT 0",
									  quote_mysql_table(table->database, table->name))) == NULL &&
		connection_error_number(origin->connection) == MYSQL_ERROR_LOCK_TIMEOUT)
		connection_raise(origin->connection);
}

static void
count_row(Sides *sides)
{
	CHECK_FOR_INTERRUPTS();
	pgstat_progress_update_param(PROGRESS_COPY_TUPLES_PROCESSED, ++sides->state->rows_read);
	progress_advance(1);
}

static MemoryContext
begin_row(Sides *sides)
{
	count_row(sides);
	MemoryContextReset(sides->state->row_context);
	return MemoryContextSwitchTo(sides->state->row_context);
}

static void
read_source(Sides *sides, const char *condition, RowVisitor *visit, void *arg)
{
	const SidesState *state = sides->state;
	const TableRecord *table = sides->source->table;
	Connection *connection = sides->origin->connection;
	ResultRow selected;

	connection_query(connection, "SET character_set_results = binary");
	connection_begin_rows(
		connection,
		psprintf("SELECT %s FROM %s WHERE (%s) AND (%s)",
				 sides->rendered ? rendering_select_list(state->rendering) : sides->select_list,
				 quote_mysql_table(table->database, table->name), condition,
				 sides->presence ? sides->presence : "TRUE"));
	while (connection_next_row(connection, &selected))
	{
		MemoryContext caller = begin_row(sides);
		Row *row = shape_row(sides->shape, sides->rendered ?
											   rendering_read(state->rendering, &selected) :
											   row_from_select(&sides->source->codec,
															   selected.values, selected.lengths));

		if (row != NULL)
			visit(arg, row);
		MemoryContextSwitchTo(caller);
	}
	connection_query(connection, "SET character_set_results = utf8mb4");
}

/* For the rows that the target takes MySQL to have now. */
static char *
target_query(const Shape *shape)
{
	Target *target = target_open(shape->target);
	StringInfoData rows;
	char *sql;

	initStringInfo(&rows);
	for (int i = 0; i < shape->data_count; i++)
		appendStringInfo(&rows, "%s %s", i > 0 ? "," : "SELECT", target_stored_sql(target, i));
	appendStringInfo(&rows, " FROM %s t WHERE %s", target_qualified_name(shape->target->relation),
					 target_own_rows_sql(shape->target->table));
	if (!mode_keeps_past(shape->mode))
		sql = rows.data;
	else if (shape->target->key.keyless)
		sql = psprintf("%1$s AND NOT " DELETED_COLUMN " EXCEPT ALL %1$s AND " DELETED_COLUMN,
					   rows.data);
	else
		sql = psprintf("%s AND %s", rows.data, sink_present_sql(shape, target));
	target_close(target);
	return sql;
}

static void
visit_target_row(Row *row, void *arg)
{
	const Visitor *visitor = arg;

	count_row(visitor->sides);
	visitor->visit(visitor->arg, row);
}

void
sides_scan(Sides *sides, Side side, RowVisitor *visit, void *arg)
{
	if (side == SIDE_SOURCE)
		read_source(sides, "TRUE", visit, arg);
	else
		lookup_each(sides->mapping, target_query(sides->shape), visit_target_row,
					&(Visitor){sides, visit, arg});
}

/* MySQL's condition that one of its columns is as a key of the target says, or NULL. */
static const char *
column_condition(const Sides *sides, const Row *row, int source_column)
{
	const RowKey *key = &sides->mapping->key;

	for (int i = 0; i < key->count; i++)
	{
		int column = key->columns[i];

		if (sides->shape->mirrored[column] == source_column && !row->nulls[column])
			return rendering_condition(&sides->source->codec.columns[source_column],
									   row->values[column]);
	}
	return NULL;
}

/* By MySQL's own key, since it may have no index for another. */
static bool
append_key_condition(const Sides *sides, const Row *row, StringInfo sql)
{
	const SchemaIndex *own = schema_row_key(sides->source->definition);

	for (int i = 0; own != NULL && i < own->part_count; i++)
	{
		const char *condition = column_condition(sides, row, own->parts[i].column);

		if (condition == NULL)
			return false;
		appendStringInfo(sql, "%s%s", i > 0 ? " AND " : "", condition);
	}
	return own != NULL;
}

bool
sides_can_fetch(const Sides *sides, const Row *key)
{
	StringInfoData sql;

	initStringInfo(&sql);
	return !sides->mapping->key.keyless && append_key_condition(sides, key, &sql);
}

static List *
fetch_from_target(const Sides *sides, const Row *key)
{
	Row *row;

	if (sides->state->sink == NULL)
		return lookup_rows(sides->state->by_key, key);
	row = sink_fetch(sides->state->sink, key);
	return row ? list_make1(row) : NIL;
}

void
sides_fetch(Sides *sides, Side side, List *keys, RowVisitor *visit, void *arg)
{
	StringInfoData sql;
	ListCell *key;
	ListCell *row;

	if (side == SIDE_SOURCE)
	{
		initStringInfo(&sql);
		foreach(key, keys)
		{
			appendStringInfoString(&sql, sql.len > 0 ? " OR " : "");
			append_key_condition(sides, lfirst(key), &sql);
		}
		read_source(sides, sql.data, visit, arg);
		return;
	}
	foreach(key, keys)
	{
		MemoryContext caller = begin_row(sides);

		foreach(row, fetch_from_target(sides, lfirst(key)))
			visit(arg, lfirst(row));
		MemoryContextSwitchTo(caller);
	}
}

/* Of the bytes, since the types' own hashes overlook such things as the sign of a number. */
uint64
sides_hash_value(const Sides *sides, const Row *row, int column)
{
	Oid type = sides->mapping->codec.columns[column].type;
	int length = sides->type_lengths[column];
	Datum value = row->values[column];
	const void *bytes = DatumGetPointer(value);

	if (row->nulls[column])
		return NULL_HASH;

	/* Not every server prints the sign of zero. */
	if ((type == FLOAT4OID && DatumGetFloat4(value) == 0) ||
		(type == FLOAT8OID && DatumGetFloat8(value) == 0))
		return 0;
	if (sides->type_by_value[column])
	{
		bytes = &value;
		length = sizeof(value);
	}
	else if (length == -1)
	{
		length = VARSIZE_ANY_EXHDR(bytes);
		bytes = VARDATA_ANY(bytes);
	}
	return hash_bytes_extended(bytes, length, 0);
}

static uint64
hash_columns(const Sides *sides, const Row *row, const bool *chosen)
{
	uint64 hash = 0;

	for (int i = 0; i < sides->shape->data_count; i++)
	{
		uint64 value;

		if (chosen != NULL && !chosen[i])
			continue;
		value = sides_hash_value(sides, row, i);

		/* The hashes of rows get added up, so they must not be linear in those of their values. */
		hash = hash_bytes_extended((const unsigned char *) &value, sizeof(value), hash);
	}
	return hash;
}

uint64
sides_hash_key(const Sides *sides, const Row *row)
{
	return hash_columns(sides, row, sides->mapping->key.includes);
}

uint64
sides_hash_row(const Sides *sides, const Row *row)
{
	return hash_columns(sides, row, NULL);
}
