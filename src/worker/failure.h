/*
 * failure.h
 *		What an error means, for every kind of worker.
 */
#ifndef WORKER_FAILURE_H
#define WORKER_FAILURE_H

#include "datatype/timestamp.h"

#include "write/batch.h"

typedef enum Remedy
{
	REMEDY_START_OVER,	 /* the work is no longer wanted, and nothing has failed */
	REMEDY_RECONNECT,	 /* the source or destination as a whole is to be tried again */
	REMEDY_MORE_CARE,	 /* the table is to be written again at once, in the next slower way */
	REMEDY_LATER,		 /* the table is to be tried again at failure_retry_time() */
	REMEDY_FEWER_TABLES, /* the batch is to be tried again with some of its tables */
	REMEDY_MEND,
	REMEDY_REDEFINE,
	REMEDY_STOP /* the table, or the source if no table is to blame, needs a person */
} Remedy;

/*
 * Decides by the error and by the global `blame`.  `care` is how the table at fault was being
 * written.
 */
extern Remedy failure_decide(const ErrorData *error, WriteCare care);

extern TimestampTz failure_retry_time(void);

#endif
