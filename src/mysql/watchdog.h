/*
 * watchdog.h
 *		Breaks a blocking call of the client library, on an interrupt or on a silent link.
 */
#ifndef MYSQL_WATCHDOG_H
#define MYSQL_WATCHDOG_H

/*
 * Call these two around one library call that reads from `socket`.  Nothing in between may raise.
 */
extern void watchdog_enter(pgsocket socket, int patience_seconds);

/* Returns whether we shut the socket down because the server was silent for too long. */
extern bool watchdog_leave(void);

/*
 * Stops the timer.  watchdog_leave() leaves it running, so that a series of calls, such as one for
 * each row, need not set it each time.
 */
extern void watchdog_rest(void);

#endif
