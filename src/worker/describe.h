/*
 * describe.h
 *		Asking MySQL for the definition of a table that awaits one, and fitting its target to it.
 */
#ifndef WORKER_DESCRIBE_H
#define WORKER_DESCRIBE_H

#include "worker/stream.h"

/* Needs a transaction.  A table that fails is set aside. */
extern void describe_table(Stream *stream, Table *table);

/*
 * Like describe_table(), for a table that was left to an alter worker.  Does nothing if MySQL lacks
 * the table.
 */
extern void describe_in_alter_worker(Stream *stream, TableRecord *record);

#endif
