/*
 * general.c
 *		The writer for any kind of target, which runs set-based SQL.
 *
 * This writer goes through the executor, so it serves whatever direct.c cannot: targets with
 * triggers, casts, defaults or deferrable constraints, foreign tables, and Citus tables.  It is
 * also the second attempt after a direct write has failed.
 *
 * The changes are written in the steps of enum Step, each a statement over many rows: first all
 * deletes, then the updates, then inserts of the rows that no update found.  Deletes and updates
 * return the numbers of the changes whose rows they found.
 *
 * The changes reach a statement as a named tuplestore, the way transition tables reach a trigger.
 * Citus cannot plan a query over one.  So for a Citus table they are passed as array parameters,
 * which a CTE with the tuplestore's name unpacks.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "executor/tuptable.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/tuplestore.h"

#include "catalog/settings.h"
#include "relation/blame.h"
#include "types/equality.h"
#include "write/deferrable.h"
#include "write/general.h"
#include "write/remote.h"

#define ROWS_PER_STATEMENT 5000
#define TUPLESTORE_KB 16384

/* After the source's columns, the tuplestore has these. */
typedef enum ExtraColumn
{
	EXTRA_NUMBER,
	EXTRA_COUNT,
	EXTRA_ABSENT,
	EXTRA_COLUMN_COUNT
} ExtraColumn;

typedef enum Step
{
	STEP_DELETE,
	STEP_MAKE_WAY, /* see publication.c */
	STEP_UPDATE,
	STEP_FIND, /* sets `found` for rows whose change a trigger has skipped */
	STEP_INSERT
} Step;

typedef struct GeneralWriter
{
	Target *target;
	Mapping *mapping;
	const OrderItem *changes;
	bool trust_inserts;
	const UniqueKeys *traded;
	bool remote;
	bool distributed;
	bool checks_deferrable;
	List *written; /* the rows that deferrable_check_rows() is to check */
	MemoryContext context;
	EphemeralNamedRelationData input;
	int input_rows;
	bool input_is_partial;
	Row *scratch;
} GeneralWriter;

static void
describe_input(GeneralWriter *writer)
{
	const RowCodec *codec = &writer->mapping->codec;
	TupleDesc descriptor = CreateTemplateTupleDesc(codec->column_count + EXTRA_COLUMN_COUNT);
	AttrNumber number = 1;
	uint32 hash = 0;

	for (int i = 0; i < codec->column_count; i++)
	{
		TupleDescInitEntry(descriptor, number++, psprintf("c%d", i + 1), codec->columns[i].type,
						   codec->columns[i].typmod, 0);
		hash = hash_combine(hash, hash_combine(codec->columns[i].type, codec->columns[i].typmod));
	}
	TupleDescInitEntry(descriptor, number++, "number", INT4OID, -1, 0);
	TupleDescInitEntry(descriptor, number++, "count", INT8OID, -1, 0);
	TupleDescInitEntry(descriptor, number, "absent", BYTEAOID, -1, 0);

	/* Plans are cached by their SQL text, so the name has to change when the column types do. */
	writer->input.md.name = psprintf("changes_%08x", hash);
	writer->input.md.tupdesc = descriptor;
	writer->input.md.enrtype = ENR_NAMED_TUPLESTORE;
	writer->input.md.enrtuples = 1;
	writer->scratch = row_create(descriptor->natts);
}

static bool
step_takes(const GeneralWriter *writer, Step step, const Change *change)
{
	bool keyless = writer->mapping->key.keyless;

	switch (step)
	{
		case STEP_DELETE:
			return keyless ? change->count < 0 : change->count == 0;
		case STEP_MAKE_WAY:
			return writer->traded != NULL && step_takes(writer, STEP_UPDATE, change);
		case STEP_UPDATE:
			return !keyless && change->count > 0 &&
				   !(writer->trust_inserts && change->expectation == EXPECT_ABSENT);
		case STEP_FIND:
			return writer->target->watched && !keyless && !change->found &&
				   (change->count == 0 || step_takes(writer, STEP_UPDATE, change));
		case STEP_INSERT:
			return change->count > 0 && !change->found && !change_is_moot(writer->mapping, change);
	}
	pg_unreachable();
}

static bool
step_updates(Step step)
{
	return step == STEP_MAKE_WAY || step == STEP_UPDATE;
}

static Row *
row_for_step(GeneralWriter *writer, Step step, Change *change)
{
	const RowKey *key = &writer->mapping->key;
	Row *row;

	if (step_updates(step))
		return change_row(writer->mapping, change);
	if (step == STEP_INSERT)
		return change_whole_row(writer->mapping, change);

	row = row_create_empty(writer->mapping->codec.column_count);
	for (int i = 0; i < key->count; i++)
	{
		row->values[key->columns[i]] = change->key[i];
		row->nulls[key->columns[i]] = change->key_nulls[i];
	}
	return row;
}

static void
add_input(GeneralWriter *writer, Step step, int number)
{
	Change *change = writer->changes[number].item;
	int count = writer->mapping->codec.column_count;
	Datum *values = writer->scratch->values;
	bool *nulls = writer->scratch->nulls;
	Row *row;

	blame_key(change->key, change->key_nulls);
	row = row_for_step(writer, step, change);
	memcpy(values, row->values, count * sizeof(Datum));
	memcpy(nulls, row->nulls, count * sizeof(bool));
	memset(nulls + count, false, EXTRA_COLUMN_COUNT * sizeof(bool));
	values[count + EXTRA_NUMBER] = Int32GetDatum(number);
	values[count + EXTRA_COUNT] = Int64GetDatum(-change->count);
	nulls[count + EXTRA_ABSENT] = !step_updates(step) || row->absent == NULL;
	if (!nulls[count + EXTRA_ABSENT])
	{
		values[count + EXTRA_ABSENT] =
			PointerGetDatum(cstring_to_text_with_len((const char *) row->absent, count));
		writer->input_is_partial = true;
	}

	for (int64 i = 0; i < (step == STEP_INSERT ? change->count : 1); i++)
		tuplestore_putvalues(writer->input.reldata, writer->input.md.tupdesc, values, nulls);
	writer->input_rows++;
}

/*
 * The join condition between the target and the changes.  A foreign data wrapper cannot push that
 * join down.  So for a foreign table we add "column = ANY (array)" for the key's columns, which the
 * wrapper can send to its server.
 */
static char *
key_match_sql(const GeneralWriter *writer)
{
	const Target *target = writer->target;
	const RowKey *key = &writer->mapping->key;
	char *sql = target_key_match_sql(target);

	for (int i = 0; writer->remote && !writer->distributed && i < key->count; i++)
	{
		int column = key->columns[i];
		Oid type = target_attribute(target, column)->atttypid;

		/* A cast of the whole array would keep the condition from being sent. */
		if (!type_is_array_domain(type) && type_is_built_in(type))
			sql = psprintf("%s AND t.%s = ANY (ARRAY(SELECT DISTINCT %s%s FROM %s c))", sql,
						   target_column_sql(target, column), target_value_sql(target, column),
						   type == VARCHAROID ? "::text" : "", writer->input.md.name);
	}
	return sql;
}

/* The statement returns the expression `number` for each change whose row the target has. */
static char *
find_statement(const GeneralWriter *writer, const char *number)
{
	return psprintf("SELECT %s FROM %s t, %s c WHERE %s", number,
					target_qualified_name(writer->mapping->relation), writer->input.md.name,
					key_match_sql(writer));
}

/*
 * Builds the statement of STEP_UPDATE.  It returns the number of each change whose row it has
 * found, or -1 if the change would alter a column that is GENERATED ALWAYS AS IDENTITY, which an
 * UPDATE cannot do.  If there is no column to set, `update` is NULL and the statement only finds
 * the rows.
 */
static char *
update_statement(const GeneralWriter *writer, const char *update)
{
	const char *renumbers = target_renumbers_sql(writer->target, writer->input_is_partial);
	const char *number =
		renumbers ? psprintf("CASE WHEN %s THEN -1 ELSE c.number END", renumbers) : "c.number";

	if (update == NULL)
		return find_statement(writer, number);
	return psprintf("%s FROM %s c WHERE %s RETURNING %s", update, writer->input.md.name,
					key_match_sql(writer), number);
}

/*
 * A statement that returns rows gives the numbers of the changes whose rows it found.  `update` is
 * the target_update_sql() for STEP_UPDATE.
 */
static char *
statement_for(const GeneralWriter *writer, Step step, const char *update)
{
	const Target *target = writer->target;
	const char *input = writer->input.md.name;
	const char *name = target_qualified_name(writer->mapping->relation);

	if (step == STEP_MAKE_WAY)
		return publication_make_way_sql(target, writer->traded, psprintf("%s c", input),
										writer->input_is_partial);
	if (step == STEP_INSERT)
		return psprintf("%s FROM %s c", target_insert_sql(target), input);
	if (step == STEP_UPDATE)
		return update_statement(writer, update);
	if (step == STEP_FIND)
		return find_statement(writer, "c.number");
	if (!writer->mapping->key.keyless)
		return psprintf("DELETE FROM %s t USING %s c WHERE %s RETURNING c.number", name, input,
						key_match_sql(writer));
	return psprintf("WITH chosen AS MATERIALIZED (SELECT c.number, c.count, m.* FROM %s c,"
					"  LATERAL (SELECT t.tableoid AS part, t.ctid AS place FROM %s t WHERE %s"
					"   LIMIT c.count) m),"
					" deleted AS (DELETE FROM %s t USING chosen m"
					"  WHERE t.ctid = m.place AND t.tableoid = m.part RETURNING m.number, m.count)"
					" SELECT number FROM deleted GROUP BY number, count HAVING count(*) = count",
					input, name, target_key_match_sql(target), name);
}

/* One text[] for each column of the tuplestore, since a column may itself hold arrays. */
static Datum *
input_as_arrays(const GeneralWriter *writer)
{
	TupleDesc descriptor = writer->input.md.tupdesc;
	TupleTableSlot *slot = MakeSingleTupleTableSlot(descriptor, &TTSOpsMinimalTuple);
	ArrayBuildState **states = palloc(descriptor->natts * sizeof(ArrayBuildState *));
	FmgrInfo *outputs = palloc(descriptor->natts * sizeof(FmgrInfo));
	Datum *arrays = palloc(descriptor->natts * sizeof(Datum));

	for (int i = 0; i < descriptor->natts; i++)
	{
		Oid function;
		bool is_varlena;

		getTypeOutputInfo(TupleDescAttr(descriptor, i)->atttypid, &function, &is_varlena);
		fmgr_info(function, &outputs[i]);
		states[i] = initArrayResult(TEXTOID, CurrentMemoryContext, false);
	}
	while (tuplestore_gettupleslot(writer->input.reldata, true, false, slot))
	{
		slot_getallattrs(slot);
		for (int i = 0; i < descriptor->natts; i++)
		{
			bool isnull = slot->tts_isnull[i];
			const char *text = isnull ? "" : OutputFunctionCall(&outputs[i], slot->tts_values[i]);

			accumArrayResult(states[i], CStringGetTextDatum(text), isnull, TEXTOID,
							 CurrentMemoryContext);
		}
	}
	ExecDropSingleTupleTableSlot(slot);
	for (int i = 0; i < descriptor->natts; i++)
		arrays[i] = makeArrayResult(states[i], CurrentMemoryContext);
	return arrays;
}

static SqlRows
run_with_arrays(const GeneralWriter *writer, const char *statement)
{
	TupleDesc descriptor = writer->input.md.tupdesc;
	Oid *types = palloc(descriptor->natts * sizeof(Oid));
	StringInfoData sql;

	initStringInfo(&sql);
	appendStringInfo(&sql, "WITH %s AS MATERIALIZED (SELECT", writer->input.md.name);
	for (int i = 0; i < descriptor->natts; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(descriptor, i);

		types[i] = TEXTARRAYOID;
		appendStringInfo(&sql, "%s unnest($%d)::%s AS %s", i > 0 ? "," : "", i + 1,
						 format_type_with_typemod(attribute->atttypid, attribute->atttypmod),
						 NameStr(attribute->attname));
	}
	appendStringInfo(&sql, ") %s", statement);
	return sql_run_prepared(sql.data, descriptor->natts, types, input_as_arrays(writer), NULL,
							NULL);
}

static void
run_statement(GeneralWriter *writer, Step step)
{
	const char *update =
		step == STEP_UPDATE ? target_update_sql(writer->target, writer->input_is_partial) : NULL;
	const char *statement = statement_for(writer, step, update);
	bool inserts = step == STEP_INSERT || step == STEP_MAKE_WAY;
	bool notes_rows = writer->checks_deferrable && (inserts || update != NULL);
	SqlRows rows;

	if (notes_rows)
		statement = psprintf("%s%s " WRITTEN_ROW_COLUMNS, statement, inserts ? " RETURNING" : ",");
	if (writer->input_rows > 1)
		blame_key(NULL, NULL);
	rows = writer->distributed ? run_with_arrays(writer, statement) :
								 sql_run_prepared(statement, 0, NULL, NULL, NULL, &writer->input);
	for (int64 i = 0; !inserts && i < rows.count; i++)
	{
		SqlRow row = sql_row(&rows, i);
		int number = sql_next_int(&row);

		if (number < 0)
			target_refuse_renumbering(writer->target);
		((Change *) writer->changes[number].item)->found = true;
	}
	if (notes_rows)
	{
		MemoryContext caller = MemoryContextSwitchTo(writer->context);

		writer->written = deferrable_note_rows(writer->written, rows);
		MemoryContextSwitchTo(caller);
	}
	tuplestore_end(writer->input.reldata);
	writer->input_rows = 0;
	writer->input_is_partial = false;
}

void
general_write(Target *target, const OrderItem *changes, size_t count, bool trust_inserts,
			  const UniqueKeys *traded)
{
	GeneralWriter writer = {
		.target = target,
		.mapping = target->mapping,
		.changes = changes,
		.trust_inserts = trust_inserts,
		.traded = traded,
		.context = CurrentMemoryContext,
		.remote = relation_is_remote(target->mapping->relation),
		.distributed = relation_is_distributed(target->mapping->relation),
	};
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext row_context = AllocSetContextCreate(caller, "row", ALLOCSET_DEFAULT_SIZES);

	/* A nested loop would ask the other servers for all the rows once for each change. */
	if (writer.remote && !writer.distributed)
		setting_for_level("enable_nestloop", "off");
	else if (!writer.remote)
		target_prefer_indexes();
	writer.checks_deferrable = target->has_unchecked_indexes && !writer.distributed;
	describe_input(&writer);
	for (Step step = STEP_DELETE; step <= STEP_INSERT; step++)
	{
		for (size_t i = 0; i < count; i++)
		{
			CHECK_FOR_INTERRUPTS();
			if (step_takes(&writer, step, changes[i].item))
			{
				if (writer.input_rows == 0)
					writer.input.reldata = tuplestore_begin_heap(false, false, TUPLESTORE_KB);
				MemoryContextSwitchTo(row_context);
				add_input(&writer, step, (int) i);
			}

			/* STEP_MAKE_WAY is never split: rows that swap values must be in one statement. */
			if ((writer.input_rows == ROWS_PER_STATEMENT && step != STEP_MAKE_WAY) ||
				(i + 1 == count && writer.input_rows > 0))
			{
				MemoryContextSwitchTo(row_context);
				run_statement(&writer, step);
			}
			MemoryContextSwitchTo(caller);
			MemoryContextReset(row_context);
		}
	}
	MemoryContextDelete(row_context);
	deferrable_check_rows(writer.written);
}
