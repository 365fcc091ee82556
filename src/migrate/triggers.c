/*
 * triggers.c
 *		Looks for columns that a target's trigger should have filled, and has not.
 *
 * Our workers fire no ordinary triggers, so a column such as a search vector stays empty.  We
 * suspect a column if MySQL does not supply it, a trigger on INSERT mentions it, and some rows have
 * NULL or the default in it.  But the trigger may have meant to leave those rows like that.  So a
 * BEFORE trigger is run on them, in a subtransaction that is rolled back, to see whether it would
 * fill them.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_trigger.h"
#include "commands/trigger.h"
#include "executor/spi.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteHandler.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/ruleutils.h"

#include "migrate/gate.h"
#include "relation/names.h"

#define ROWS_PER_FETCH 100

typedef struct Trial
{
	const PlannedTable *table;
	Relation relation;
	Trigger *trigger;
	Form_pg_attribute attribute;
	const char *unfilled; /* a condition on "t" */
	bool fills;
} Trial;

/*
 * Whether a trigger's arguments or source text suggest that it sets a column.  For a BEFORE trigger
 * any mention counts.  An AFTER trigger can fill a column only by an UPDATE, so there we look for
 * "SET ... column =".
 */
static bool
mentions_column(const Trigger *trigger, const char *column)
{
	for (int i = 0; i < trigger->tgnargs; i++)
		if (strcmp(trigger->tgargs[i], column) == 0 && TRIGGER_FOR_BEFORE(trigger->tgtype))
			return true;
	return catalog_query("SELECT FROM pg_proc WHERE oid = $1 AND prosrc ~* format($3,"
						 " regexp_replace($2, '\\W', '\\\\\\&', 'g'))",
						 param_oid(trigger->tgfoid), param_text(column),
						 param_text(TRIGGER_FOR_BEFORE(trigger->tgtype) ?
										"(?<!\\w)%s(?!\\w)" :
										"\\mset\\M[^;]*(?<!\\w)%s\"?\\s*="))
			   .count > 0;
}

static char *
unfilled_sql(Relation relation, Form_pg_attribute attribute)
{
	const char *name = quote_identifier(NameStr(attribute->attname));
	Node *value = build_column_default(relation, attribute->attnum);

	if (value == NULL || contain_mutable_functions(value))
		return psprintf("t.%s IS NULL", name);
	return psprintf("t.%s IS NULL OR t.%s::text = (%s)::text", name, name,
					deparse_expression(value, NIL, false, true));
}

static bool
fills_row(const Trial *trial, FmgrInfo *function, HeapTuple row)
{
	TupleDesc descriptor = RelationGetDescr(trial->relation);
	Form_pg_attribute attribute = trial->attribute;
	TriggerData data = {
		.type = T_TriggerData,
		.tg_event = TRIGGER_EVENT_INSERT | TRIGGER_EVENT_ROW | TRIGGER_EVENT_BEFORE,
		.tg_relation = trial->relation,
		.tg_trigger = trial->trigger,
		.tg_trigtuple = row,
		.tg_trigslot = ExecStoreHeapTuple(
			row, MakeSingleTupleTableSlot(CreateTupleDescCopy(descriptor), &TTSOpsHeapTuple),
			false)};
	LOCAL_FCINFO(call, 0);
	HeapTuple result;
	Datum before;
	Datum after;
	bool was_null;
	bool is_null;

	InitFunctionCallInfoData(*call, function, 0, InvalidOid, (Node *) &data, NULL);
	result = (HeapTuple) DatumGetPointer(FunctionCallInvoke(call));
	if (result == NULL)
		return false;
	before = heap_getattr(row, attribute->attnum, descriptor, &was_null);
	after = heap_getattr(result, attribute->attnum, descriptor, &is_null);
	return !is_null &&
		   (was_null || !datum_image_eq(before, after, attribute->attbyval, attribute->attlen));
}

static void
try_trigger(void *arg)
{
	Trial *trial = arg;
	MemoryContext context;
	FmgrInfo function;
	RoleScope scope;
	Portal cursor;
	uint64 count;

	role_scope_enter(&scope, trial->table->owner);
	SPI_connect();
	context = AllocSetContextCreate(CurrentMemoryContext, "trial", ALLOCSET_DEFAULT_SIZES);
	fmgr_info(trial->trigger->tgfoid, &function);
	cursor =
		SPI_cursor_open_with_args(NULL,
								  psprintf("SELECT t.*::%s FROM %s t WHERE %s", trial->table->name,
										   trial->table->name, trial->unfilled),
								  0, NULL, NULL, NULL, false, 0);
	do
	{
		SPITupleTable *rows;

		SPI_cursor_fetch(cursor, true, ROWS_PER_FETCH);
		rows = SPI_tuptable;
		count = SPI_processed;
		for (uint64 i = 0; i < count && !trial->fills; i++)
		{
			MemoryContext caller = MemoryContextSwitchTo(context);
			bool isnull;
			HeapTupleHeader whole =
				DatumGetHeapTupleHeader(SPI_getbinval(rows->vals[i], rows->tupdesc, 1, &isnull));
			HeapTupleData row = {.t_len = HeapTupleHeaderGetDatumLength(whole), .t_data = whole};

			trial->fills = fills_row(trial, &function, &row);
			MemoryContextSwitchTo(caller);
			MemoryContextReset(context);
		}
		SPI_freetuptable(rows);
	} while (count > 0 && !trial->fills);
	SPI_cursor_close(cursor);
	SPI_finish();
	role_scope_leave(&scope);
}

/*
 * Whether the trigger would fill the column in some row that lacks a value.  We assume that it
 * would if we cannot try it: if it is not a BEFORE ROW trigger, or if it fails, as it may without
 * the application's search_path.
 */
static bool
would_fill(Trial *trial)
{
	ErrorData *error;

	if (!TRIGGER_FOR_BEFORE(trial->trigger->tgtype) || !TRIGGER_FOR_ROW(trial->trigger->tgtype))
		return true;
	error = sql_rehearse(try_trigger, trial);
	if (error != NULL && error->sqlerrcode == ERRCODE_QUERY_CANCELED)
		ReThrowError(error);
	return error != NULL || trial->fills;
}

static void
inspect_column(Migration *plan, Trial trial)
{
	const PlannedTable *table = trial.table;
	const TableRecord *record = table->record;
	const char *trigger = quote_identifier(trial.trigger->tgname);
	Finding finding = {SEVERITY_BLOCKS, "unfilled column", record->database, record->name,
					   pstrdup(NameStr(trial.attribute->attname))};
	const char *remedy = psprintf("Give the column a transform, or run ALTER TABLE %s ENABLE "
								  "ALWAYS TRIGGER %s and fill it in the rows that are there.",
								  table->name, trigger);
	const char *rows;
	RoleScope scope;

	if (finding_is_left_out(plan, &finding))
		return;
	role_scope_enter(&scope, table->owner);
	trial.unfilled = unfilled_sql(trial.relation, trial.attribute);
	role_scope_leave(&scope);
	rows =
		gate_describe_rows(record->target, table->owner, gate_key_columns(table), trial.unfilled);
	if (rows != NULL && would_fill(&trial))
		finding.advice = psprintf("Trigger %s has not filled it in %s.  %s", trigger, rows, remedy);
	else if (trial.trigger->tgenabled == TRIGGER_FIRES_ON_ORIGIN)
	{
		finding.severity = SEVERITY_CHANGES;
		finding.advice = psprintf("Trigger %s does not fire for MySQL's changes, so the column may "
								  "be out of date.  %s",
								  trigger, remedy);
	}
	else
		return;
	finding_record(plan, finding);
}

/*
 * Reports a trigger of an adopted target that inserts rows, and has not fired during replication.
 * We cannot tell what the other table should hold, so the finding does not block.
 */
static void
note_insertions(Migration *plan, const PlannedTable *table, const Trigger *trigger)
{
	if (table->adopted && trigger->tgenabled == TRIGGER_FIRES_ON_ORIGIN &&
		catalog_query("SELECT FROM pg_proc WHERE oid = $1 AND prosrc ~* $2",
					  param_oid(trigger->tgfoid), param_text("\\minsert\\s+into\\M"))
				.count > 0)
		finding_add(
			plan, table, SEVERITY_CHANGES, "unfilled table", &(ShownPart){.name = trigger->tgname},
			"This trigger of the target inserts rows, and has not fired for MySQL's.  Unless "
			"the table that it fills is replicated too, fill that once writes have stopped.");
}

void
inspect_triggers(Migration *plan, PlannedTable *table)
{
	Relation relation = table_open(table->record->target, AccessShareLock);
	TriggerDesc *triggers = CopyTriggerDesc(relation->trigdesc);

	for (int t = 0; triggers != NULL && t < triggers->numtriggers; t++)
	{
		Trigger *trigger = &triggers->triggers[t];

		if (trigger->tgisinternal || trigger->tgenabled == TRIGGER_DISABLED ||
			!TRIGGER_FOR_INSERT(trigger->tgtype))
			continue;
		note_insertions(plan, table, trigger);
		for (int i = 0; i < RelationGetNumberOfAttributes(relation); i++)
		{
			Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(relation), i);
			const char *name = NameStr(attribute->attname);

			if (!attribute->attisdropped && !attribute->attgenerated &&
				!names_include(table->record->target_columns, name) &&
				mentions_column(trigger, name))
				inspect_column(plan, (Trial){table, relation, trigger, attribute});
		}
	}
	table_close(relation, NoLock);
}
