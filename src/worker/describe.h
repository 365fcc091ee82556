/*
 * describe.h
 *		Asking MySQL for the definition of a table that awaits one, and fitting its target to it.
 */
#ifndef WORKER_DESCRIBE_H
#define WORKER_DESCRIBE_H

#include "worker/stream.h"

/* Needs a transaction.  A table that fails is set aside. */
extern void describe_table(Stream *stream, Table *table);

/* The same for a table that was handed over.  If MySQL lacks it, it is left as it is. */
extern void describe_in_alter_worker(Stream *stream, TableRecord *record);

#endif
