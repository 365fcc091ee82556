/*
 * arguments.h
 *		What the SQL-callable functions have in common.
 */
#ifndef API_ARGUMENTS_H
#define API_ARGUMENTS_H

#include "funcapi.h"

#include "catalog/table.h"
#include "source/upstream.h"

/* For a NULL argument, the first returns NULL, and the second raises an error that names it. */
extern char *argument_text(FunctionCallInfo fcinfo, int number);
extern char *argument_required(FunctionCallInfo fcinfo, int number, const char *name);

/* Runs a function whose statement may hold a password, keeping that statement out of the log. */
extern void call_discreetly(void (*function)(FunctionCallInfo), FunctionCallInfo fcinfo);

/* `kind` is "source" or "destination". */
extern void check_name_is_no_dsn(const char *name, const char *kind);

/* Without the spaces around it. */
extern char *trimmed(const char *text);

/* The source that the first argument names.  Raises if there is none. */
extern SourceRecord *argument_source(FunctionCallInfo fcinfo);

/*
 * Like argument_source(), but also checks that the caller owns the source, and locks it.  This is
 * for a call that may turn out to change nothing.  If it does change something, it must call
 * generation_advance().
 */
extern SourceRecord *argument_source_locked(FunctionCallInfo fcinfo);

/*
 * Like argument_source_locked(), but also has the stream worker start over when the transaction
 * ends.  With `interrupt`, all of the source's workers are stopped at once.
 */
extern SourceRecord *argument_source_to_change(FunctionCallInfo fcinfo, bool interrupt);

extern void source_check_owner(const SourceRecord *source);
extern Upstream *source_connect(SourceRecord *source);

/* Splits "name" or "database.name", either of which may be quoted.  The database may be NULL. */
extern TableName split_table_name(const char *text);

/* The replicated table that a name stands for.  Raises if there is none. */
extern TableRecord *find_replicated_table(const SourceRecord *source, const char *text);

/* Adds a row to a materialized result whose columns are all text.  A null pointer is NULL. */
extern void result_add_texts(ReturnSetInfo *result, const char *const *texts, int count);

#endif
