/*
 * sql.h
 *		Running SQL from C, and choosing whom it runs as.
 */
#ifndef CATALOG_SQL_H
#define CATALOG_SQL_H

#include "access/htup.h"
#include "access/tupdesc.h"
#include "datatype/timestamp.h"
#include "nodes/params.h"
#include "nodes/pg_list.h"
#include "utils/queryenvironment.h"
#include "utils/tuplestore.h"

#include "base/position.h"
#include "schema/table.h"

/* A result, in the caller's memory context.  `count` is of the rows returned or else changed. */
typedef struct SqlRows
{
	int64 count;
	TupleDesc descriptor;
	HeapTuple *tuples;
} SqlRows;

/* Reads the columns of one row in order.  NULL reads as a null pointer, zero, false or NIL. */
typedef struct SqlRow
{
	const SqlRows *rows;
	int64 number;
	int next_column;
} SqlRow;

/* A parameter of catalog_query().  The param_*() functions make one of each type. */
typedef struct SqlParam
{
	Oid type; /* InvalidOid ends a list */
	Datum value;
	bool isnull;
} SqlParam;

typedef struct RoleScope
{
	Oid user;
	int security_context;
	int guc_level;
} RoleScope;

/*
 * Switches to `role` in a security-restricted operation, with a safe search_path and the settings
 * of settings.h.  That lasts until role_scope_leave() or an abort.
 */
extern void role_scope_enter(RoleScope *scope, Oid role);
extern void role_scope_leave(const RoleScope *scope);

/*
 * Like role_scope_enter(), but cheap enough to call for each row in a worker, whose settings are
 * pinned already.
 */
extern void role_scope_enter_for_row(RoleScope *scope, Oid role);

/*
 * Runs a constant statement on the extension's tables, as their owner.  Its parameters follow it:
 *
 *		catalog_query("SELECT ... WHERE id = $1 AND name = $2", param_int(id), param_text(name))
 */
#define catalog_query(...) CATALOG_QUERY(false, __VA_ARGS__, {InvalidOid})

/* The same, but it sees all that has committed, even under REPEATABLE READ or SERIALIZABLE. */
#define catalog_query_latest(...) CATALOG_QUERY(true, __VA_ARGS__, {InvalidOid})

#define CATALOG_QUERY(latest, sql, ...) catalog_run(sql, (const SqlParam[]){__VA_ARGS__}, latest)
extern SqlRows catalog_run(const char *sql, const SqlParam *params, bool latest);

extern SqlParam param_int(int value);
extern SqlParam param_int64(int64 value);
extern SqlParam param_bool(bool value);

/* These give NULL for InvalidOid, a time of zero, a null pointer and an invalid point. */
extern SqlParam param_oid(Oid value);
extern SqlParam param_time(TimestampTz value);
extern SqlParam param_text(const char *value);
extern SqlParam param_bytes(const Bytes *value);
extern SqlParam param_point(LogPoint value); /* a bigint[] of file and offset */

/* These give an empty array for NIL. */
extern SqlParam param_texts(List *values);
extern SqlParam param_ints(List *values);

/* Runs a statement once, as the current user. */
extern SqlRows sql_run(const char *format, ...) pg_attribute_printf(1, 2);

/* Runs a statement as the current user and keeps its plan.  `relation` may be NULL. */
extern SqlRows sql_run_prepared(const char *sql, int count, Oid *types, Datum *values,
								const char *nulls, EphemeralNamedRelation relation);

/* The same for a query whose rows go to a tuplestore.  Their values are not fetched from TOAST. */
extern void sql_store_prepared(const char *sql, Oid *types, ParamListInfo parameters,
							   Tuplestorestate *rows);

/* Runs `work` in a subtransaction.  Returns NULL, or its error after rolling it back. */
extern ErrorData *sql_attempt(void (*work)(void *arg), void *arg);

/* The same, but rolls it back in any case, which releases the locks that it took. */
extern ErrorData *sql_rehearse(void (*work)(void *arg), void *arg);

/* Whether an error is a lock timeout, a deadlock or the like, in Postgres or in MySQL. */
extern bool error_is_conflict(const ErrorData *error);

/* Whether an error may go away by itself, and is no fault of any one table. */
extern bool error_is_transient(const ErrorData *error);

static inline SqlRow
sql_row(const SqlRows *rows, int64 number)
{
	return (SqlRow){rows, number, 1};
}

extern Datum sql_next_datum(SqlRow *row, bool *isnull);
extern int sql_next_int(SqlRow *row);
extern int64 sql_next_int64(SqlRow *row); /* also a timestamp */
extern bool sql_next_bool(SqlRow *row);
extern Oid sql_next_oid(SqlRow *row);
extern char *sql_next_text(SqlRow *row);
extern Bytes sql_next_bytes(SqlRow *row);
extern LogPoint sql_next_point(SqlRow *row);
extern List *sql_next_texts(SqlRow *row);
extern List *sql_next_ints(SqlRow *row);

/* The index of a word in `choices`, which ends in a null pointer.  Raises if it is not there. */
extern int sql_choice(const char *word, const char *const *choices);
extern int sql_next_choice(SqlRow *row, const char *const *choices);

/* The first column of every row, which must be an integer. */
extern List *sql_ints(SqlRows rows);

/* A text[] as a list of strings, with null pointers for NULLs. */
extern List *text_array_to_list(Datum array);

#endif
