/*
 * attempt.h
 *		Running a transaction of the stream worker until it succeeds or its table is set aside.
 */
#ifndef WORKER_ATTEMPT_H
#define WORKER_ATTEMPT_H

#include "worker/failure.h"
#include "worker/stream.h"

typedef struct Attempt
{
	Stream *stream;
	List *troubled;		  /* a table's id, once for each failed write to it */
	bool reads_rows;	  /* the work reads rows from MySQL */
	bool writes_suspects; /* the work is the second half of a refresh */
	bool set_aside;		  /* a failure has changed some table's state */
} Attempt;

/*
 * Runs `work` in a transaction.  Returns false if it failed and should be tried again; the registry
 * has then been reloaded.  Raises the error if no single table is to blame for it.
 */
extern bool attempt_run(Attempt *attempt, void (*work)(void *arg), void *arg);

/* Locks the source just before a commit, and raises if its configuration has changed. */
extern void attempt_confirm(const Stream *stream);

/*
 * Like attempt_confirm(), for a batch of rows of these tables.  Raises only after a call that
 * concerns one of the tables or stops the source.
 */
extern void attempt_confirm_rows(const Stream *stream, List *table_ids);

/*
 * Stops a table.  `error` is NULL if it has been recorded already.  This function and the next two
 * need a transaction.
 */
extern void attempt_stop_table(Stream *stream, Table *table, const ErrorData *error);

/* Runs `work` on a table in a subtransaction.  If that fails, sets the table aside. */
extern bool attempt_on_table(Stream *stream, Table *table, void (*work)(void *arg), void *arg);

/* Restores the rule that no table is ahead of its cascade parents. */
extern void attempt_hold_children_back(Stream *stream); /* may trim the registry */

#endif
