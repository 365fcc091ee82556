/*
 * sides.c
 *		A MySQL table and its target, each read as the rows that the target should hold.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "commands/progress.h"
#include "common/hashfn.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "base/compat.h"
#include "target/lookup.h"
#include "target/relation.h"
#include "verify/rendering.h"
#include "verify/sides.h"

#define ROWS_PER_FETCH 100
#define NULL_HASH UINT64CONST(0x9E3779B97F4A7C15)

typedef struct SidesState
{
	Rendering *rendering;
	Lookup *by_key;
	MemoryContext row_context;
	int64 rows_read;
} SidesState;

Sides *
sides_create(Origin *origin, const TableRecord *table)
{
	Sides *sides = palloc0(sizeof(Sides));
	SidesState *state = palloc0(sizeof(SidesState));
	const RowCodec *codec;
	StringInfoData list;

	sides->origin = origin;
	sides->source = mapping_create(table, table->definition, origin->server->version);
	sides->mapping = sides->source;
	sides->state = state;

	codec = &sides->mapping->codec;
	sides->type_lengths = palloc(codec->column_count * sizeof(int16));
	sides->type_by_value = palloc(codec->column_count * sizeof(bool));
	for (int i = 0; i < codec->column_count; i++)
		get_typlenbyval(codec->columns[i].type, &sides->type_lengths[i], &sides->type_by_value[i]);

	initStringInfo(&list);
	for (int i = 0; i < table->definition->column_count; i++)
		appendStringInfo(&list, "%s%s", i > 0 ? ", " : "",
						 value_select_expression(&table->definition->columns[i]));
	sides->select_list = list.data;
	state->rendering = rendering_create(&sides->source->codec);
	state->by_key = lookup_prepare(sides->mapping, sides->mapping->key.includes, NULL, false);
	state->row_context = AllocSetContextCreate(CurrentMemoryContext, "row", ALLOCSET_DEFAULT_SIZES);
	return sides;
}

void
sides_open_snapshot(const Origin *origin, const TableRecord *table)
{
	connection_query(origin->connection, "START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY");

	/* Reading no rows takes the lock.  If the table is gone, the caller will find that out. */
	connection_try_query(
		origin->connection,
		psprintf("SELECT 1 FROM %s LIMIT 0", quote_mysql_table(table->database, table->name)));
}

static MemoryContext
begin_row(Sides *sides)
{
	CHECK_FOR_INTERRUPTS();
	pgstat_progress_update_param(PROGRESS_COPY_TUPLES_PROCESSED, ++sides->state->rows_read);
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

		visit(arg, sides->rendered ?
					   rendering_read(state->rendering, &selected) :
					   row_from_select(&sides->source->codec, selected.values, selected.lengths));
		MemoryContextSwitchTo(caller);
	}
	connection_query(connection, "SET character_set_results = utf8mb4");
}

static char *
target_query(const Target *target)
{
	const RowCodec *codec = &target->mapping->codec;
	StringInfoData sql;

	initStringInfo(&sql);
	for (int i = 0; i < codec->column_count; i++)
		appendStringInfo(
			&sql, "%s t.%s::%s", i > 0 ? "," : "SELECT", target_column_sql(target, i),
			format_type_with_typemod(codec->columns[i].type, codec->columns[i].typmod));
	appendStringInfo(&sql, " FROM %s t", target_qualified_name(target->mapping->relation));
	return sql.data;
}

static Row *
row_from_tuple(const Sides *sides, HeapTuple tuple, TupleDesc descriptor)
{
	Row *row = row_create(descriptor->natts);

	heap_deform_tuple(tuple, descriptor, row->values, row->nulls);
	for (int i = 0; i < descriptor->natts; i++)
		if (sides->type_lengths[i] == -1 && !row->nulls[i])
			row->values[i] = PointerGetDatum(PG_DETOAST_DATUM_PACKED(row->values[i]));
	return row;
}

static void
read_target(Sides *sides, RowVisitor *visit, void *arg)
{
	Target *target = target_open(sides->mapping);
	Portal cursor;

	SPI_connect();
	cursor = SPI_cursor_open_with_args(NULL, target_query(target), 0, NULL, NULL, NULL, false,
									   CURSOR_OPT_NO_SCROLL);
	for (SPI_cursor_fetch(cursor, true, ROWS_PER_FETCH); SPI_processed > 0;
		 SPI_cursor_fetch(cursor, true, ROWS_PER_FETCH))
	{
		SPITupleTable *fetched = SPI_tuptable;

		for (uint64 i = 0; i < fetched->numvals; i++)
		{
			MemoryContext caller = begin_row(sides);

			visit(arg, row_from_tuple(sides, fetched->vals[i], fetched->tupdesc));
			MemoryContextSwitchTo(caller);
		}
		SPI_freetuptable(fetched);
	}
	SPI_cursor_close(cursor);
	SPI_finish();
	target_close(target);
}

void
sides_scan(Sides *sides, Side side, RowVisitor *visit, void *arg)
{
	if (side == SIDE_SOURCE)
		read_source(sides, "TRUE", visit, arg);
	else
		read_target(sides, visit, arg);
}

static bool
append_key_condition(const Sides *sides, const Row *row, StringInfo sql)
{
	const RowKey *key = &sides->mapping->key;

	for (int i = 0; i < key->count; i++)
	{
		int column = key->columns[i];
		const char *condition =
			row->nulls[column] ?
				NULL :
				rendering_condition(&sides->source->codec.columns[column], row->values[column]);

		if (condition == NULL)
			return false;
		appendStringInfo(sql, "%s%s", i > 0 ? " AND " : "", condition);
	}
	return true;
}

bool
sides_can_fetch(const Sides *sides, const Row *key)
{
	const RowKey *kind = &sides->mapping->key;
	StringInfoData sql;

	/* MySQL may have no index for a key that is not its own. */
	if (kind->keyless || kind->declared)
		return false;
	initStringInfo(&sql);
	return append_key_condition(sides, key, &sql);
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

		foreach(row, lookup_rows(sides->state->by_key, lfirst(key)))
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

	for (int i = 0; i < sides->mapping->codec.column_count; i++)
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
