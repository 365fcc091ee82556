/*
 * sql.c
 *		Running SQL from C, and choosing whom it runs as.
 *
 * There are two kinds of statement.  A catalog query works on the extension's own tables.  It runs
 * as the bootstrap superuser, since users have no rights on those tables.  So nothing of a user's
 * may be part of its text: all values are passed as typed parameters.
 *
 * A statement on a target is built with quoted names, and may run a user's triggers or expressions.
 * It runs as the current role, which the caller sets by entering a RoleScope.  Leaving the scope
 * restores the former role and settings, and so does the abort that follows an error.
 */
#include "postgres.h"

#include "executor/tstoreReceiver.h"
#include "access/heaptoast.h"
#include "access/htup_details.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"
#include "utils/resowner.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "base/errcodes.h"
#include "catalog/oids.h"
#include "catalog/settings.h"
#include "catalog/sql.h"

#define MAX_PARAMETERS 24

/* Statements on targets come and go with their tables, so the cache is emptied at this size. */
#define MAX_KEPT_PLANS 1000

typedef struct KeptPlan
{
	uint64 hash;
	char *sql;
	SPIPlanPtr plan;
} KeptPlan;

static HTAB *kept_plans;

static void
become(RoleScope *scope, Oid role)
{
	GetUserIdAndSecContext(&scope->user, &scope->security_context);
	SetUserIdAndSecContext(role, scope->security_context | SECURITY_LOCAL_USERID_CHANGE |
									 SECURITY_RESTRICTED_OPERATION);
	scope->guc_level = NewGUCNestLevel();
}

static void
switch_role(RoleScope *scope, Oid role)
{
	become(scope, role);
	if (strcmp(namespace_search_path, SAFE_SEARCH_PATH) != 0)
		setting_for_level("search_path", SAFE_SEARCH_PATH);
}

void
role_scope_enter(RoleScope *scope, Oid role)
{
	/* The bootstrap superuser cannot be dropped, and so needs no lock. */
	if (role != BOOTSTRAP_SUPERUSERID)
		role_lock(role);
	switch_role(scope, role);
	settings_pin();
}

void
role_scope_enter_for_row(RoleScope *scope, Oid role)
{
	if (settings_are_pinned_for_worker())
		become(scope, role);
	else
		role_scope_enter(scope, role);
}

void
role_scope_leave(const RoleScope *scope)
{
	AtEOXact_GUC(false, scope->guc_level);
	SetUserIdAndSecContext(scope->user, scope->security_context);
}

static void
forget_plan(KeptPlan *kept)
{
	SPI_freeplan(kept->plan);
	pfree(kept->sql);
	hash_search(kept_plans, &kept->hash, HASH_REMOVE, NULL);
}

static SPIPlanPtr
kept_plan(const char *sql, int count, Oid *types)
{
	uint64 hash = hash_bytes_extended((const unsigned char *) sql, (int) strlen(sql), 0);
	KeptPlan *kept;
	SPIPlanPtr plan;
	char *kept_sql;

	if (kept_plans == NULL)
	{
		HASHCTL control = {.keysize = sizeof(uint64), .entrysize = sizeof(KeptPlan)};

		kept_plans = hash_create("mysql_cdc plans", 64, &control, HASH_ELEM | HASH_BLOBS);
	}
	kept = hash_search(kept_plans, &hash, HASH_FIND, NULL);
	if (kept != NULL && strcmp(kept->sql, sql) == 0)
		return kept->plan;
	if (kept != NULL)
		forget_plan(kept);

	if (hash_get_num_entries(kept_plans) >= MAX_KEPT_PLANS)
	{
		HASH_SEQ_STATUS scan;

		hash_seq_init(&scan, kept_plans);
		while ((kept = hash_seq_search(&scan)) != NULL)
			forget_plan(kept);
	}

	plan = SPI_prepare(sql, count, types);
	if (plan == NULL || SPI_keepplan(plan) != 0)
		elog(ERROR, "could not prepare statement: %s", SPI_result_code_string(SPI_result));
	kept_sql = MemoryContextStrdup(TopMemoryContext, sql);
	kept = hash_search(kept_plans, &hash, HASH_ENTER, NULL);
	kept->sql = kept_sql;
	kept->plan = plan;
	return plan;
}

/* Takes the result out of SPI's memory, and ends the connection. */
static SqlRows
finish_statement(int status, MemoryContext caller)
{
	SqlRows rows = {.count = (int64) SPI_processed};

	if (status < 0)
		elog(ERROR, "could not run statement: %s", SPI_result_code_string(status));
	if (SPI_tuptable != NULL)
	{
		MemoryContext spi = MemoryContextSwitchTo(caller);

		rows.descriptor = CreateTupleDescCopy(SPI_tuptable->tupdesc);
		rows.tuples = palloc_extended(rows.count * sizeof(HeapTuple), MCXT_ALLOC_HUGE);
		for (int64 i = 0; i < rows.count; i++)
		{
			HeapTuple tuple = SPI_tuptable->vals[i];

			rows.tuples[i] = HeapTupleHasExternal(tuple) ?
								 toast_flatten_tuple(tuple, rows.descriptor) :
								 heap_copytuple(tuple);
		}
		MemoryContextSwitchTo(spi);
	}
	SPI_finish();
	return rows;
}

SqlRows
sql_run_prepared(const char *sql, int count, Oid *types, Datum *values, const char *nulls,
				 EphemeralNamedRelation relation)
{
	MemoryContext caller = CurrentMemoryContext;

	SPI_connect();
	if (relation != NULL)
		SPI_register_relation(relation);
	return finish_statement(SPI_execute_plan(kept_plan(sql, count, types), values, nulls, false, 0),
							caller);
}

void
sql_store_prepared(const char *sql, Oid *types, ParamListInfo parameters, Tuplestorestate *rows)
{
	MemoryContext caller = CurrentMemoryContext;
	SPIExecuteOptions options = {.params = parameters};

	SPI_connect();
	options.dest = CreateTuplestoreDestReceiver();
	SetTuplestoreDestReceiverParams(options.dest, rows, caller, false, NULL, NULL);
	finish_statement(
		SPI_execute_plan_extended(kept_plan(sql, parameters->numParams, types), &options), caller);
}

SqlRows
sql_run(const char *format, ...)
{
	MemoryContext caller = CurrentMemoryContext;
	StringInfoData sql;
	int needed = 0;

	SPI_connect();
	initStringInfo(&sql);
	do
	{
		va_list arguments;

		enlargeStringInfo(&sql, needed);
		va_start(arguments, format);
		needed = appendStringInfoVA(&sql, format, arguments);
		va_end(arguments);
	} while (needed != 0);
	return finish_statement(SPI_execute(sql.data, false, 0), caller);
}

static Datum
list_to_array(List *list, Oid element_type)
{
	ArrayBuildState *array = initArrayResult(element_type, CurrentMemoryContext, false);
	ListCell *cell;

	foreach(cell, list)
	{
		if (element_type == INT4OID)
			accumArrayResult(array, Int32GetDatum(lfirst_int(cell)), false, INT4OID,
							 CurrentMemoryContext);
		else
			accumArrayResult(array, lfirst(cell) ? CStringGetTextDatum(lfirst(cell)) : 0,
							 lfirst(cell) == NULL, TEXTOID, CurrentMemoryContext);
	}
	return makeArrayResult(array, CurrentMemoryContext);
}

SqlParam
param_int(int value)
{
	return (SqlParam){INT4OID, Int32GetDatum(value)};
}

SqlParam
param_int64(int64 value)
{
	return (SqlParam){INT8OID, Int64GetDatum(value)};
}

SqlParam
param_bool(bool value)
{
	return (SqlParam){BOOLOID, BoolGetDatum(value)};
}

SqlParam
param_oid(Oid value)
{
	return (SqlParam){OIDOID, ObjectIdGetDatum(value), !OidIsValid(value)};
}

SqlParam
param_time(TimestampTz value)
{
	return (SqlParam){TIMESTAMPTZOID, TimestampTzGetDatum(value), value == 0};
}

SqlParam
param_text(const char *value)
{
	return (SqlParam){TEXTOID, value ? CStringGetTextDatum(value) : 0, value == NULL};
}

SqlParam
param_bytes(const Bytes *value)
{
	if (value == NULL)
		return (SqlParam){BYTEAOID, 0, true};
	return (SqlParam){BYTEAOID,
					  PointerGetDatum(cstring_to_text_with_len(value->data, value->length))};
}

SqlParam
param_point(LogPoint value)
{
	Datum parts[] = {Int64GetDatum(value.file), Int64GetDatum((int64) value.offset)};
	ArrayType *array =
		construct_array(parts, 2, INT8OID, sizeof(int64), FLOAT8PASSBYVAL, TYPALIGN_DOUBLE);

	return (SqlParam){INT8ARRAYOID, PointerGetDatum(array), !point_is_valid(value)};
}

SqlParam
param_texts(List *values)
{
	return (SqlParam){TEXTARRAYOID, list_to_array(values, TEXTOID)};
}

SqlParam
param_ints(List *values)
{
	return (SqlParam){INT4ARRAYOID, list_to_array(values, INT4OID)};
}

/*
 * A cached plan stays in use while a catalog table grows from a few rows to tens of thousands, so
 * it must not rely on the table being small.  We therefore make sequential scans expensive.
 * Turning enable_seqscan off would not do: where such a scan is unavoidable, its huge penalty hides
 * all other costs from the planner.
 *
 * Bitmap scans are off because they do not mark dead index entries as plain index scans do, and our
 * partial indexes collect many dead entries.
 */
static void
prefer_index_scans(void)
{
	setting_for_level("seq_page_cost", "30");
	setting_for_level("enable_bitmapscan", "off");
	setting_for_level("jit", "off");
}

SqlRows
catalog_run(const char *sql, const SqlParam *params, bool latest)
{
	MemoryContext caller = CurrentMemoryContext;
	int count = 0;
	Oid parameter_types[MAX_PARAMETERS];
	Datum values[MAX_PARAMETERS];
	char nulls[MAX_PARAMETERS];
	RoleScope scope;
	SPIPlanPtr plan;
	SqlRows rows;

	for (; OidIsValid(params[count].type); count++)
	{
		Assert(count < MAX_PARAMETERS);
		parameter_types[count] = params[count].type;
		values[count] = params[count].value;
		nulls[count] = params[count].isnull ? 'n' : ' ';
	}

	/* Only a superuser can have created the extension, so we act as one to reach its tables. */
	PushActiveSnapshot(GetTransactionSnapshot()); /* a procedure has none after a commit */
	switch_role(&scope, BOOTSTRAP_SUPERUSERID);
	prefer_index_scans();
	SPI_connect();
	plan = kept_plan(sql, count, parameter_types);
	rows = finish_statement(SPI_execute_snapshot(plan, values, nulls,
												 latest ? GetLatestSnapshot() : InvalidSnapshot,
												 InvalidSnapshot, false, true, 0),
							caller);
	PopActiveSnapshot();
	role_scope_leave(&scope);
	return rows;
}

static ErrorData *
run_subtransaction(void (*work)(void *arg), void *arg, bool keep)
{
	MemoryContext context = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	ErrorData *volatile error = NULL;

	BeginInternalSubTransaction(NULL);
	MemoryContextSwitchTo(context);
	PG_TRY();
	{
		work(arg);
		if (keep)
			ReleaseCurrentSubTransaction();
		else
			RollbackAndReleaseCurrentSubTransaction();
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(context);
		error = CopyErrorData();
		FlushErrorState();
		RollbackAndReleaseCurrentSubTransaction();
	}
	PG_END_TRY();
	MemoryContextSwitchTo(context);
	CurrentResourceOwner = owner;
	return error;
}

ErrorData *
sql_attempt(void (*work)(void *arg), void *arg)
{
	return run_subtransaction(work, arg, true);
}

ErrorData *
sql_rehearse(void (*work)(void *arg), void *arg)
{
	return run_subtransaction(work, arg, false);
}

bool
error_is_conflict(const ErrorData *error)
{
	return error->sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE ||
		   ERRCODE_TO_CATEGORY(error->sqlerrcode) == ERRCODE_TRANSACTION_ROLLBACK;
}

bool
error_is_transient(const ErrorData *error)
{
	switch (ERRCODE_TO_CATEGORY(error->sqlerrcode))
	{
		case ERRCODE_CONNECTION_EXCEPTION:
		case ERRCODE_TRANSACTION_ROLLBACK:
		case ERRCODE_OPERATOR_INTERVENTION:
			return true;
		case ERRCODE_INSUFFICIENT_RESOURCES:
			return error->sqlerrcode != ERRCODE_OUT_OF_MEMORY;
		default:
			return error->sqlerrcode == ERRCODE_IO_ERROR ||
				   error->sqlerrcode == ERRCODE_NOT_IN_ARCHIVE;
	}
}

Datum
sql_next_datum(SqlRow *row, bool *isnull)
{
	int column = row->next_column++;

	return heap_getattr(row->rows->tuples[row->number], column, row->rows->descriptor, isnull);
}

static Datum
next_or_zero(SqlRow *row)
{
	bool isnull;
	Datum value = sql_next_datum(row, &isnull);

	return isnull ? (Datum) 0 : value;
}

int
sql_next_int(SqlRow *row)
{
	return DatumGetInt32(next_or_zero(row));
}

int64
sql_next_int64(SqlRow *row)
{
	bool isnull;
	Datum value = sql_next_datum(row, &isnull);

	return isnull ? 0 : DatumGetInt64(value);
}

bool
sql_next_bool(SqlRow *row)
{
	return DatumGetBool(next_or_zero(row));
}

Oid
sql_next_oid(SqlRow *row)
{
	return DatumGetObjectId(next_or_zero(row));
}

char *
sql_next_text(SqlRow *row)
{
	Datum value = next_or_zero(row);

	return value ? TextDatumGetCString(value) : NULL;
}

Bytes
sql_next_bytes(SqlRow *row)
{
	Datum value = next_or_zero(row);
	bytea *bytes;

	if (!value)
		return (Bytes){0};
	bytes = DatumGetByteaPP(value);
	return (Bytes){VARDATA_ANY(bytes), VARSIZE_ANY_EXHDR(bytes)};
}

LogPoint
sql_next_point(SqlRow *row)
{
	Datum value = next_or_zero(row);
	ArrayType *array;
	const int64 *parts;

	if (!value)
		return (LogPoint){0};
	array = DatumGetArrayTypeP(value);
	parts = (const int64 *) ARR_DATA_PTR(array);
	return (LogPoint){(uint32) parts[0], (uint64) parts[1]};
}

List *
text_array_to_list(Datum array)
{
	ArrayIterator iterator = array_create_iterator(DatumGetArrayTypeP(array), 0, NULL);
	List *list = NIL;
	Datum element;
	bool isnull;

	while (array_iterate(iterator, &element, &isnull))
		list = lappend(list, isnull ? NULL : TextDatumGetCString(element));
	return list;
}

List *
sql_next_texts(SqlRow *row)
{
	Datum value = next_or_zero(row);

	return value ? text_array_to_list(value) : NIL;
}

List *
sql_next_ints(SqlRow *row)
{
	Datum value = next_or_zero(row);
	ArrayIterator iterator;
	List *list = NIL;
	Datum element;
	bool isnull;

	if (!value)
		return NIL;
	iterator = array_create_iterator(DatumGetArrayTypeP(value), 0, NULL);
	while (array_iterate(iterator, &element, &isnull))
		list = lappend_int(list, DatumGetInt32(element));
	return list;
}

List *
sql_ints(SqlRows rows)
{
	List *list = NIL;

	for (int64 i = 0; i < rows.count; i++)
	{
		SqlRow row = sql_row(&rows, i);

		list = lappend_int(list, sql_next_int(&row));
	}
	return list;
}

int
sql_choice(const char *word, const char *const *choices)
{
	for (int i = 0; choices[i] != NULL; i++)
		if (strcmp(choices[i], word) == 0)
			return i;
	elog(ERROR, "unexpected value \"%s\" in the catalog of mysql_cdc", word);
}

int
sql_next_choice(SqlRow *row, const char *const *choices)
{
	return sql_choice(sql_next_text(row), choices);
}
