/*
 * time_limit.h
 *		Cancels a piece of work that lasts too long, as statement_timeout does a whole statement.
 */
#ifndef TARGET_TIME_LIMIT_H
#define TARGET_TIME_LIMIT_H

/* The work must run in a subtransaction, which stops the limit as its last act. */
extern void time_limit_start(long milliseconds);

/* Call this again after the subtransaction.  Returns whether the time ran out. */
extern bool time_limit_stop(void);

#endif
