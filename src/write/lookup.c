/*
 * lookup.c
 *		Reading rows back from a target, for what the log leaves unsaid.
 *
 * The log does not always hold all that we need.  A minimal row image omits columns, and the child
 * rows of a cascade are not logged at all.  The target has those values, so they are read from it.
 *
 * A Lookup is prepared once and then run for many values.  It scans an index directly where
 * index_lookup.c can, and otherwise runs a prepared query as the target's owner.  It sees what this
 * transaction has written, but not what still waits in a Batch.  For that, see batch_fetch() and
 * search.c.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "utils/tuplestore.h"
#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "relation/relation.h"
#include "types/equality.h"
#include "write/index_lookup.h"
#include "write/lookup.h"
#include "write/remote.h"
#include "base/collation.h"
#include "base/compat.h"
#include "relation/blame.h"

#define ROWS_PER_FETCH 200

/* A cascade holds one result for each level that it has gone down. */
#define RESULT_KILOBYTES 1024

struct Lookup
{
	Mapping *mapping;
	char *outputs;
	char *from; /* with its WHERE */
	char *sql;
	IndexLookup *by_index; /* used instead of `sql`, unless it is NULL */
	List *wanted;
	List *matched;
	Oid *types;
	TupleDesc descriptor; /* of the wanted columns */
};

struct LookupResult
{
	const Lookup *lookup;
	Tuplestorestate *rows;
	TupleTableSlot *slot;
	ItemPointerData places[NOTED_PLACES];
};

bool
lookup_column_is_loose(const SchemaColumn *column)
{
	return column->kind == COLUMN_CHAR || column->kind == COLUMN_VARCHAR;
}

uint32
lookup_collation_key(const text *value)
{
	StringInfoData key;

	initStringInfo(&key);
	collation_fold(VARDATA_ANY(value), VARSIZE_ANY_EXHDR(value), &key);
	return hash_bytes((const unsigned char *) key.data, key.len);
}

static char *
condition_sql(const Target *target, const bool *matched, bool loosely)
{
	const Mapping *mapping = target->mapping;
	StringInfoData sql;

	if (!loosely && memcmp(matched, mapping->key.includes, mapping->codec.column_count) == 0)
		return target_key_match_sql(target);

	initStringInfo(&sql);
	for (int i = 0; i < mapping->codec.column_count; i++)
	{
		const char *function = loosely && lookup_column_is_loose(&mapping->definition->columns[i]) ?
								   "mysql_cdc.collation_key" :
								   "";

		if (matched[i] && function[0] == '\0' && target_column_is_caseless(target, i))
			appendStringInfo(&sql, "%s%s", sql.len > 0 ? " AND " : "",
							 target_equal_sql(target, i,
											  psprintf("t.%s", target_column_sql(target, i)),
											  target_value_sql(target, i)));
		else if (matched[i])
			appendStringInfo(&sql, "%s%s(t.%s) = %s(%s)", sql.len > 0 ? " AND " : "", function,
							 target_column_sql(target, i), function, target_value_sql(target, i));
	}
	return sql.data;
}

Lookup *
lookup_prepare(Mapping *mapping, const bool *matched, const bool *wanted, bool loosely)
{
	Lookup *lookup = palloc0(sizeof(Lookup));
	Target *target = target_open(mapping);
	StringInfoData outputs;
	StringInfoData inputs;
	ListCell *cell;

	initStringInfo(&outputs);
	initStringInfo(&inputs);
	lookup->mapping = mapping;
	lookup->types = palloc(mapping->codec.column_count * sizeof(Oid));
	for (int i = 0; i < mapping->codec.column_count; i++)
	{
		const ValueCodec *codec = &mapping->codec.columns[i];
		const char *type = format_type_with_typemod(codec->type, -1);

		if (wanted == NULL || wanted[i])
		{
			appendStringInfo(&outputs, "%s%s", outputs.len > 0 ? ", " : "",
							 target_stored_sql(target, i));
			lookup->wanted = lappend_int(lookup->wanted, i);
		}
		if (matched[i])
		{
			lookup->types[list_length(lookup->matched)] = codec->type;
			lookup->matched = lappend_int(lookup->matched, i);
			appendStringInfo(&inputs, "%s$%d::%s AS c%d", inputs.len > 0 ? ", " : "",
							 list_length(lookup->matched), type, i + 1);
		}
	}
	lookup->outputs = outputs.data;
	lookup->from =
		psprintf("%s t, (SELECT %s) c WHERE %s", target_qualified_name(mapping->relation),
				 inputs.data, condition_sql(target, matched, loosely));
	lookup->sql = psprintf("SELECT %s FROM %s", lookup->outputs, lookup->from);
	lookup->by_index = index_lookup_prepare(target, lookup->matched, lookup->wanted, loosely);
	target_close(target);

	lookup->descriptor = CreateTemplateTupleDesc(list_length(lookup->wanted));
	foreach(cell, lookup->wanted)
		TupleDescInitEntry(lookup->descriptor, (AttrNumber) (foreach_current_index(cell) + 1), NULL,
						   mapping->codec.columns[lfirst_int(cell)].type, -1, 0);
	return lookup;
}

/*
 * The subquery keeps the casts to the mapped types away from all other rows.  In a history, an
 * older version may have a value that cannot be cast.
 */
void
lookup_take_last(Lookup *lookup, const char *column)
{
	lookup->by_index = NULL;
	lookup->sql = psprintf("SELECT %s FROM (SELECT t.* FROM %s ORDER BY t.%s DESC LIMIT 1) t",
						   lookup->outputs, lookup->from, quote_identifier(column));
}

static Row *
row_from_tuple(const Mapping *mapping, HeapTuple tuple, TupleDesc descriptor)
{
	Row *row = row_create(mapping->codec.column_count);

	memset(row->nulls, true, mapping->codec.column_count * sizeof(bool));
	heap_deform_tuple(tuple, descriptor, row->values, row->nulls);
	for (int i = 0; i < descriptor->natts; i++)
		if (!row->nulls[i] && TupleDescAttr(descriptor, i)->attlen == -1)
			row->values[i] = PointerGetDatum(PG_DETOAST_DATUM(row->values[i]));
	return row;
}

void
lookup_keys_sql(Mapping *mapping, char **from, char **condition)
{
	Target *target = target_open(mapping);
	const RowKey *key = &mapping->key;
	StringInfoData columns;

	initStringInfo(&columns);
	*condition = target_key_match_sql(target);
	for (int i = 0; i < key->count; i++)
	{
		int column = key->columns[i];
		Oid type = target_attribute(target, column)->atttypid;

		appendStringInfo(&columns, "%sunnest($%d)::%s AS c%d", i > 0 ? ", " : "", i + 1,
						 type_name_sql(mapping->codec.columns[column].type, -1), column + 1);

		/* The join cannot be pushed down to another server, but this condition can. */
		if (relation_is_remote(mapping->relation) && !type_is_array_domain(type))
			*condition = psprintf("%s AND t.%s = ANY ($%d::%s[])", *condition,
								  target_column_sql(target, column), i + 1,
								  type == VARCHAROID ? "text" : type_name_sql(type, -1));
	}
	*from = psprintf(", (SELECT %s) c", columns.data);
	target_close(target);
}

/* The keys go as one text[] for each of their columns, since a column may itself hold arrays. */
static Portal
open_cursor(const Mapping *mapping, const char *sql, List *keys)
{
	int count = keys != NIL ? mapping->key.count : 0;
	Datum *arrays = palloc(count * sizeof(Datum));
	Oid *types = palloc(count * sizeof(Oid));

	for (int i = 0; i < count; i++)
	{
		int column = mapping->key.columns[i];
		ArrayBuildState *texts = NULL;
		ListCell *cell;

		foreach(cell, keys)
		{
			const Row *key = lfirst(cell);
			bool isnull = key->nulls[column];
			const char *text =
				isnull ? "" : mapping_value_text(mapping, column, key->values[column]);

			texts = accumArrayResult(texts, CStringGetTextDatum(text), isnull, TEXTOID,
									 CurrentMemoryContext);
		}
		arrays[i] = makeArrayResult(texts, CurrentMemoryContext);
		types[i] = TEXTARRAYOID;
	}
	if (keys != NIL && !relation_is_remote(mapping->relation))
		target_prefer_indexes();
	return SPI_cursor_open_with_args(NULL, sql, count, types, arrays, NULL, false,
									 CURSOR_OPT_NO_SCROLL);
}

void
lookup_each(const Mapping *mapping, const char *sql, List *keys, void (*visit)(Row *row, void *arg),
			void *arg)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "row", ALLOCSET_DEFAULT_SIZES);
	RoleScope scope;
	Portal portal;
	uint64 count;

	role_scope_enter(&scope, target_lock(mapping->table, mapping->relation, AccessShareLock));
	SPI_connect();
	blame_reading(true);
	portal = open_cursor(mapping, sql, keys);
	do
	{
		SPITupleTable *tuples;

		blame_reading(true); /* a visit may have made a lookup of its own */
		SPI_cursor_fetch(portal, true, ROWS_PER_FETCH);
		tuples = SPI_tuptable;
		count = SPI_processed;
		for (uint64 i = 0; i < count; i++)
		{
			MemoryContext spi = MemoryContextSwitchTo(context);

			CHECK_FOR_INTERRUPTS();
			visit(row_from_tuple(mapping, tuples->vals[i], tuples->tupdesc), arg);
			MemoryContextSwitchTo(spi);
			MemoryContextReset(context);
		}
		SPI_freetuptable(tuples);
	} while (count > 0);
	SPI_cursor_close(portal);
	blame_reading(false);
	SPI_finish();
	role_scope_leave(&scope);
	MemoryContextDelete(context);
}

static void
store_by_query(const Lookup *lookup, const Row *sought, Tuplestorestate *rows)
{
	const Mapping *mapping = lookup->mapping;
	ParamListInfo parameters = makeParamList(list_length(lookup->matched));
	RoleScope scope;
	ListCell *cell;

	foreach(cell, lookup->matched)
		parameters->params[foreach_current_index(cell)] =
			(ParamExternData){sought->values[lfirst_int(cell)], sought->nulls[lfirst_int(cell)],
							  PARAM_FLAG_CONST, lookup->types[foreach_current_index(cell)]};
	role_scope_enter(&scope, target_lock(mapping->table, mapping->relation, RowExclusiveLock));
	target_prefer_indexes();
	sql_store_prepared(lookup->sql, lookup->types, parameters, rows);
	role_scope_leave(&scope);
}

LookupResult *
lookup_store(const Lookup *lookup, const Row *sought)
{
	LookupResult *result = palloc(sizeof(LookupResult));

	*result = (LookupResult){lookup, tuplestore_begin_heap(false, false, RESULT_KILOBYTES),
							 MakeSingleTupleTableSlot(lookup->descriptor, &TTSOpsMinimalTuple)};
	blame_reading(true);
	if (lookup->by_index != NULL)
		index_lookup_store(lookup->by_index, sought, result->rows, lookup->descriptor,
						   result->places);
	else
		store_by_query(lookup, sought, result->rows);
	blame_reading(false);
	return result;
}

int64
lookup_count(const LookupResult *result)
{
	return tuplestore_tuple_count(result->rows);
}

Row *
lookup_next(LookupResult *result)
{
	const Lookup *lookup = result->lookup;
	Row *row = row_create_empty(lookup->mapping->codec.column_count);
	MemoryContext caller = MemoryContextSwitchTo(result->slot->tts_mcxt);
	ListCell *cell;

	if (!tuplestore_gettupleslot(result->rows, true, false, result->slot))
		elog(ERROR, "read past the end of a lookup's result");
	MemoryContextSwitchTo(caller);
	foreach(cell, lookup->wanted)
	{
		int place = foreach_current_index(cell);
		int column = lfirst_int(cell);

		row->values[column] = slot_getattr(result->slot, place + 1, &row->nulls[column]);
		if (!row->nulls[column] && TupleDescAttr(lookup->descriptor, place)->attlen == -1)
			row->values[column] = PointerGetDatum(PG_DETOAST_DATUM(row->values[column]));
		row->absent[column] = false;
	}
	return row;
}

const ItemPointerData *
lookup_place(const LookupResult *result, int64 number)
{
	return result->lookup->by_index != NULL && number < NOTED_PLACES ? &result->places[number] :
																	   NULL;
}

void
lookup_rewind(LookupResult *result)
{
	tuplestore_rescan(result->rows);
}

void
lookup_close(LookupResult *result)
{
	ExecDropSingleTupleTableSlot(result->slot);
	tuplestore_end(result->rows);
}

List *
lookup_rows(const Lookup *lookup, const Row *sought)
{
	LookupResult *result = lookup_store(lookup, sought);
	List *found = NIL;

	while (list_length(found) < lookup_count(result))
		found = lappend(found, row_copy(&lookup->mapping->codec, lookup_next(result)));
	lookup_close(result);
	return found;
}
