/*
 * process.h
 *		What all of our workers do alike: starting up, transactions, and catching errors.
 */
#ifndef WORKER_PROCESS_H
#define WORKER_PROCESS_H

#include "base/errcodes.h"
#include "catalog/source.h"
#include "catalog/table.h"

/* Connects to the database that the worker was started for, and returns its source's id. */
extern int process_start(Datum argument);

/*
 * Names the source in pg_stat_activity and in errors.  Errors also show `position`, unless it is
 * NULL.
 */
extern void process_identify(const SourceRecord *source, const SourcePosition *position);

/*
 * These begin and end a transaction, and keep the current memory context.  process_begin() raises
 * ERRCODE_SUPERSEDED if the extension is gone.  If `locked_source` is not 0, it first waits for any
 * configuring call on that source.
 */
extern void process_begin(int locked_source);
extern void process_commit(void);
extern void process_abort(void);

/*
 * Like process_begin(), for a transaction that seldom writes.  It omits the logical message that
 * keeps destinations from sending our changes back to MySQL, because that message uses up a
 * transaction id.  So the caller must call echo_mark_transaction() before it changes any rows of a
 * target.
 */
extern void process_begin_unmarked(int locked_source);

/* Runs `work`.  If that raises, aborts its transaction and returns the error; else NULL. */
extern ErrorData *process_try(void (*work)(void *arg), void *arg);

extern __attribute__((noreturn)) void raise_superseded(void);

/* Writes a caught error to the server's log. */
extern void process_log(const ErrorData *error);

/* Writes a caught error to the server's log, and stores it with the table for the views. */
extern void process_record_table_error(const TableRecord *table, const ErrorData *error);

/* Waits until the latch is set or the time has passed, and serves interrupts and reloads. */
extern void process_sleep(long milliseconds);
extern void process_serve_interrupts(void);

#endif
